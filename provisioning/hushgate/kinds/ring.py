"""Joint statistics with one enclave for each party, which alone sees that party's rows."""

from collections.abc import Callable, Iterator

from hushgate.errors import HushgateError
from hushgate.kinds.statistics import Statistics


class Ring(Statistics):
    program = "ring"
    passes_rows_on = True

    def describe(self) -> Iterator[str]:
        yield from super().describe()
        yield f"Each party's own enclave sums its rows, and {self.function.finisher}'s finishes."
        yield "Broken, that one would learn the others' total, before any cell is hidden."

    def check_grant(self) -> None:
        raise HushgateError(f"{self.function.name} runs on a ring, which takes no stored inputs")

    def check_evaluator(self, party: str | None, is_own: Callable[[], bool]) -> None:
        """Decided by the party's own record: a rival's broken enclave would say anything."""
        if party in self.capacities and not is_own():
            raise HushgateError(
                f"{self.function.name} runs with one enclave for each party, and you have not "
                "joined with this one, so nothing was sent; if it is your own, run "
                "`hushgate ring join`"
            )
