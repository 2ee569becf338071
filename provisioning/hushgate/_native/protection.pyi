from collections.abc import Sequence
from typing import final

FHE_KEY_PORT: str
ONE_TIME_MEMORY: bytes
"""The netlist that the evaluator runs for every one-time program."""

@final
class OneTimeProgram:
    def __new__(cls, file: bytes) -> OneTimeProgram: ...
    @staticmethod
    def garble(
        note: bytes, netlist: bytes, values: Sequence[bytes | None]
    ) -> tuple[OneTimeProgram, bytearray]:
        """`values` has None for each of the receiver's ports. Also returns the tokens."""
    @property
    def note(self) -> bytes: ...
    @property
    def netlist(self) -> bytes: ...
    @property
    def receiver_ports(self) -> list[str]: ...
    @property
    def table_bytes(self) -> int: ...
    def to_bytes(self) -> bytes: ...
    @property
    def can_check_labels(self) -> bool: ...
    def answer_file(self, choices: bytes, answer: bytes) -> bytes:
        """Refuses an `answer` whose labels are not those of `choices`, a byte for each wire."""
    def run(self, answer_file: bytes) -> list[bytes]:
        """Each output port's packed value."""
