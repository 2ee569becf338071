"""Matches ports to columns by name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from hushgate.errors import HushgateError
from hushgate.ports import Port

_IGNORED = re.compile(r"[\s_\-\ufeff\u200b]+")


class Header:
    """A row of titles, in which letter case, spaces, hyphens and underscores do not count."""

    def __init__(self, titles: Sequence[object]) -> None:
        self.titles = ["" if title is None else str(title).strip() for title in titles]
        self._positions = defaultdict(list)
        for position, title in enumerate(self.titles):
            self._positions[_folded(title)].append(position)

    def missing(self, ports: Sequence[Port]) -> list[str]:
        """For each port that cannot be filled, the first title that it lacks."""
        lacking = (next((n for n in self._wanted(p) if not self.has(n)), None) for p in ports)
        return [name for name in lacking if name is not None]

    def columns(self, ports: Sequence[Port]) -> list[list[int]]:
        """For each port its one column, or the column of each of its elements."""
        if missing := self.missing(ports):
            raise HushgateError(f"no column is named {', '.join(missing)}")
        wanted = [self._wanted(port) for port in ports]
        claimed = {name for names in wanted for name in names}
        found = [[self._position(name, claimed) for name in names] for names in wanted]
        if len({position for positions in found for position in positions}) < len(claimed):
            raise HushgateError("one column fits two inputs; spell their names exactly")
        return found

    def cell_port(self, port: Port) -> Port:
        """What one cell holds: the port's whole value, or one element of it."""
        return Port.typed(port.name, port.type.element) if self._is_spread(port) else port

    def _wanted(self, port: Port) -> list[str]:
        return port.element_names() if self._is_spread(port) else [port.name]

    def _is_spread(self, port: Port) -> bool:
        if not port.type.shape or self.has(port.name):
            return False
        start = _folded(port.name) + "["
        return any(title.startswith(start) for title in self._positions)

    def has(self, name: str) -> bool:
        return _folded(name) in self._positions

    def _position(self, name: str, claimed: set[str]) -> int:
        similar = self._positions[_folded(name)]
        found = [p for p in similar if self.titles[p] == name or self.titles[p] not in claimed]
        if len(found) > 1:
            raise HushgateError(
                f"columns {found[0] + 1} and {found[1] + 1} are both named {name}; rename one"
            )
        return (found or similar)[0]


def _folded(title: str) -> str:
    return _IGNORED.sub("", unicodedata.normalize("NFKC", title).casefold())
