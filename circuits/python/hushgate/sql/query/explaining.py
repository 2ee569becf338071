"""What a query can show to whom, in plain words and as findings."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from hushgate.manifest.disclosure import Datum, Disclosure, Spot
from hushgate.manifest.findings import Finding, listed
from hushgate.sql.analyses.lineage import Reach
from hushgate.sql.logical.errors import Place
from hushgate.sql.logical.schema import Declared
from hushgate.sql.query.plan import Capacities, Plan
from hushgate.sql.query.source import Query
from hushgate.sql.review.view import View
from hushgate.tables import records

_WAYS = {
    Reach.RAW: "as raw values, or what is worked out from one row's",
    Reach.EXTREME: "as a minimum, a maximum or a quantile, which can be one row's own value",
    Reach.SUMMARY: "through counts and sums",
}


class Exposure:
    def __init__(
        self, function: str, query: Query, capacities: Capacities, recipients: Sequence[str]
    ) -> None:
        self._function, self._query, self._lineage = function, query, query.lineage
        self._capacities, self._recipients = capacities, recipients

    def lines(self, plan: Plan) -> Iterator[str]:
        yield f"What can reach {listed(self._recipients)}"
        for table, port in zip(self._lineage.tables, plan.inputs, strict=True):
            givers = listed(self._capacities[table.name])
            digests = [it.name for it in records.of(port).fields if it.travels == "as digest"]
            sent = {it.name for it in records.of(port).sent}
            for column in (it for it in table.columns if it.name in sent):
                noised = ["only through counts and sums that have noise"] * bool(plan.errors)
                digest = " It is sent as a digest." * (column.name in digests)
                ways = "; ".join(noised or self._ways(column))
                yield f"  {column}, of {givers}: {ways}.{digest}"
            if unused := [it.name for it in table.columns if it.name not in sent]:
                yield f"  Not sent from {table.name}: {', '.join(unused)}."
        threshold = min((it.threshold for it in self._views), key=lambda it: it.least)
        if threshold.least > 1 and not plan.errors:
            yield (
                f"Each total takes at least {threshold.least:,} different values of "
                f"{threshold.counted}. Check that those are different people. A party can make up "
                "rows to reach that number."
            )
        if plan.flag_causes:
            yield "The recipients alone also see a flag, which leaves no rows. It is set if"
            yield from (f"  {cause.text};" for cause in plan.flag_causes)
            yield "  and it does not say which."

    def disclosures(self) -> Iterator[Disclosure]:
        for view, learners in self._views.items():
            if view.foreign:
                yield Disclosure(
                    self._function,
                    learners,
                    {it: [*self._capacities[it]] for it in view.foreign},
                    self._spot(view.threshold.place),
                    view.threshold.weakness,
                    view.is_per_person,
                    *(self._data(view, it) for it in (view.raw, view.extremes, view.matched)),
                )

    def flag_findings(self, plan: Plan) -> Iterator[Finding]:
        owners = sorted({it for own in self._capacities.values() for it in own})
        learners = [it for it in self._recipients if [it] != owners]
        for cause in (it for it in plan.flag_causes if learners and not it.is_misconduct):
            yield Finding(
                "membership",
                self._function,
                [it for it in owners if [it] != learners],
                learners,
                "the query's flag",
                f"the flag of {self._function} can tell {listed(learners)} whether another party "
                f"has a key, by choosing rows so that {cause.text} only then.",
            )

    @cached_property
    def _views(self) -> dict[View, list[str]]:
        """Recipients that give to the same tables, and are alone in the same, learn the same."""
        standings: dict[tuple[frozenset[str], ...], list[str]] = {}
        for name in self._recipients:
            given = frozenset(table for table, own in self._capacities.items() if name in own)
            alone = frozenset(it for it in given if len(self._capacities[it]) == 1)
            standings.setdefault((given, alone), []).append(name)
        query = self._query
        return query.worked_out(
            lambda: {View(query.logical, query.lineage, *it): own for it, own in standings.items()}
        )

    def _ways(self, column: Declared) -> Iterator[str]:
        views = [it for it in self._views if column.table in it.foreign]
        view = max(views or self._views, key=lambda it: it.reach(column))
        if reach := view.reach(column):
            titles = (it.name for it, own in view.outputs(column) if own == reach)
            yield f"{_WAYS[reach]}, in {', '.join(titles)}"
        elif view.threshold.least > 1 or not views:
            yield "decides only which rows count"
        else:
            yield "decides which rows count, which the result can show for one person"
        probes = sorted({f"{it}" for own in views for it in own.probes(column)})
        if reach < Reach.RAW and probes:
            yield f"it is compared with {listed(probes)}, from which a recipient can work it out"
        if not reach and column in self._lineage.ordering:
            yield "it orders the result's rows"

    def _data(self, view: View, columns: Sequence[Declared]) -> list[Datum]:
        return [Datum(it.table, it.name, self._spot(view.place_of(it))) for it in columns]

    def _spot(self, place: Place) -> Spot:
        line, column = self._query.line_and_column(place or self._query.logical.place or 0)
        return Spot(f"line {line}, column {column} of the query", line)
