"""Results as Python's calls give them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hushgate.ports import Packed, Port
from hushgate.ports.tidying import tidy
from hushgate.ports.types import Number
from hushgate.tables import records

if TYPE_CHECKING:
    import pandas


class Outputs(dict[str, Any]):
    """Values by output name. A query has one output, `result`, which is a data frame."""

    def __init__(
        self, ports: Sequence[Port], packed: Mapping[str, Packed], *, one_row: bool = False
    ) -> None:
        self._ports, self.packed = [port for port in ports if port.name in packed], packed
        decode = Port.decode_one if one_row else Port.decode
        if record := records.record_of(self._ports):
            super().__init__({name: records.frame(record, rows) for name, rows in packed.items()})
        else:
            super().__init__({port.name: decode(port, packed[port.name]) for port in self._ports})

    def tidy(self) -> "pandas.DataFrame":
        """A data frame with a row for each group, under its label. What is hidden is missing."""
        import pandas

        from hushgate.ports.series import Decimals

        ports, packed = tidy(self._ports, self.packed)
        columns = {}
        for port in ports:
            values = port.decode(packed[port.name])
            elements = values.reshape(len(values), -1).T
            for name, column in zip(port.element_names(), elements, strict=True):
                is_decimal = isinstance(port.type, Number) and port.type.places
                columns[name] = Decimals(column) if is_decimal else pandas.array(column.tolist())
        return pandas.DataFrame(columns)
