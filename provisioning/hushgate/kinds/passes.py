"""Joint statistics that take several passes, over the parties' own rows or over a query's."""

from collections.abc import Iterator
from dataclasses import replace

from hushgate.circuits.passes import count_passes
from hushgate.kinds.query import Query
from hushgate.kinds.statistics import NO_KEYS, Statistics
from hushgate.manifest import Function
from hushgate.manifest.disclosure import Disclosure


class Passes(Statistics):
    def describe(self) -> Iterator[str]:
        yield f"Joint statistics {_in_passes(self.function)}"

    def held_bytes(self) -> int:
        return max(self.capacities.values()) * self.function.row_bytes("inputs")

    def reserved_bytes(self) -> int:
        return sum(self.capacities.values()) * self.function.row_bytes("inputs")


class QueryPasses(Query):
    def describe(self) -> Iterator[str]:
        yield from self._text()
        yield "Its rows stay in the evaluator, as those of joint statistics."
        yield f"They run {_in_passes(self.function)}"
        yield "Only their source says what the outputs show; `hushgate manifest check` proves one."
        if causes := self._plan and self._plan.flag_causes:
            yield "All outputs are hidden if"
            yield from (f"  {cause.text};" for cause in causes)

    def describe_rows(self) -> str:
        return f"Row capacities of {self._listed_capacities()}."

    def _disclosures(self) -> Iterator[Disclosure]:
        """The query's rows reach nobody. The totals over them are those of joint statistics."""
        for it in super()._disclosures():
            yield replace(it, weakness=NO_KEYS, is_per_person=False, raw=[], extremes=[])


def _in_passes(function: Function) -> str:
    terms = function.terms["passes"]
    count = count_passes(terms["steps"])
    return f"in {count} pass{'es' * (count != 1)}, finished by circuit {terms['finish']['circuit']}"
