"""What a party sends or stores in one request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hushgate import _native
from hushgate.ports import Packed, Port


@dataclass(frozen=True)
class Part:
    """Rows of some ports, side by side."""

    ports: list[Port]
    rows: int
    content: bytes
    """Its real rows. The others are zeros, which are made only as they are sent."""
    as_sent: "Part | None" = None
    """For a stored table, its rows as a job would send them. Records know both by one digest."""

    @property
    def row_bytes(self) -> int:
        return sum(port.byte_length for port in self.ports)

    @property
    def real_rows(self) -> int:
        return len(self.content) // self.row_bytes

    @property
    def body(self) -> bytes | _native.Padded:
        padding = (self.rows - self.real_rows) * self.row_bytes
        return _native.Padded(self.content, padding) if padding else self.content

    def digests(self, key: _native.SecretKey) -> tuple[str, str]:
        """Of its real rows: in any order, and in this one."""
        any_order, in_order = key.digests(self.content, self.row_bytes)
        return self.as_sent.digests(key)[0] if self.as_sent else any_order, in_order

    @staticmethod
    def of(ports: Sequence[Port], packed: Mapping[str, Packed], rows: int) -> "Part":
        columns = [packed[port.name] for port in ports]
        filled = [np.broadcast_to(column, (rows, column.shape[1])) for column in columns]
        return Part(list(ports), rows, np.hstack(filled).tobytes())

    @staticmethod
    def padded(ports: Sequence[Port], rows: Packed, capacity: int) -> "Part":
        """Filled up with rows of zeros."""
        return Part(list(ports), capacity, rows.tobytes())
