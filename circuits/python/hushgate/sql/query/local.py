"""Runs a query on this machine, in the clear, by the plan that an evaluator would have."""

import os
import re
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hushgate.errors import HushgateError
from hushgate.ports import Packed
from hushgate.ports.types.record import FLAGGED
from hushgate.sql.query.plan import Plan
from hushgate.sql.query.source import Query
from hushgate.tables import Table, records

if TYPE_CHECKING:
    import pandas

_FIRST_JOIN_ROWS, _MOST_JOIN_ROWS = 1 << 16, 1 << 26
_BENCH_SECONDS = 3.0
_SQL = re.compile(r"[;\n]|^\s*(create|select|with)\s(?!.*\.sql$)", re.IGNORECASE)


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    rows: dict[str, dict[str, Packed]]
    """By party, then by table."""
    result: Packed

    def seconds(self, most_runs: int = 9) -> float:
        """One thread's median processor time, from packed rows in any order to the result."""
        rng, times = np.random.default_rng(0), list[float]()
        kinds = {it.name: records.of(it) for it in self.plan.inputs}
        mixed = {
            party: {name: it.take(rng.permutation(len(it)), axis=0) for name, it in own.items()}
            for party, own in self.rows.items()
        }
        while sum(times) < _BENCH_SECONDS and len(times) < most_runs:
            start = time.thread_time()
            self.plan.run(
                {
                    party: {name: records.in_order(kinds[name], it) for name, it in own.items()}
                    for party, own in mixed.items()
                }
            )
            times.append(time.thread_time() - start)
        return statistics.median(times)


def evaluate_query(source: Path | str, tables: Mapping[str, Any]) -> "pandas.DataFrame":
    """Runs SQL text, or a file of it, here and in the clear.

    Each table is a data frame, a file or a `Table`.
    """
    is_text = isinstance(source, str) and _SQL.search(source) and not os.path.isfile(source)  # noqa: PTH113
    query = Query.of_text(f"{source}") if is_text else Query.read(Path(source))
    given = {own: [Table.of(it)] for name, it in tables.items() if (own := query.table_named(name))}
    outcome = run(query, given)
    return records.frame(records.of(outcome.plan.output), outcome.result)


def sketch(query: Query, rows: int = 1000) -> Plan:
    """As if one party gave this many rows of each table, and no join had more."""
    return query.compile({it: {"1": rows} for it in query.tables}, rows)


def run(query: Query, tables: Mapping[str, Sequence[Table]], plan: Plan | None = None) -> Outcome:
    """Each part of a table is one party's, with just the capacity that it needs.

    `plan` is any of the query's, which says how to read the tables.
    """
    if missing := [it for it in query.tables if it not in tables]:
        raise HushgateError(f"no table was given for {', '.join(missing)}")
    ports, rows = (plan or sketch(query)).inputs, dict[str, dict[str, Packed]]()
    capacities: dict[str, dict[str, int]] = {it.name: {} for it in ports}
    for port in ports:
        for party, table in enumerate(tables[port.name], 1):
            packed = records.pack(records.of(port), table)
            rows.setdefault(f"{party}", {})[port.name] = packed
            capacities[port.name][f"{party}"] = max(len(packed), 1)
    join_rows = _FIRST_JOIN_ROWS
    while True:
        plan = query.compile(capacities, join_rows)
        for old, new in zip(ports, plan.inputs, strict=True):
            if [it.travels for it in records.of(old).fields] != [
                it.travels for it in records.of(new).fields
            ]:
                return run(query, tables, plan)
            for own in (it for it in rows.values() if old != new and new.name in it):
                own[new.name] = records.in_order(records.of(new), own[new.name])
        ports, result = plan.inputs, plan.run(rows)
        if not result[0, -1] & FLAGGED:
            return Outcome(plan, rows, result)
        if join_rows >= min(max(plan.expanded_joins, default=0), _MOST_JOIN_ROWS):
            causes = (it.text for it in plan.flag_causes if not it.is_misconduct)
            raise HushgateError(f"the query gives no rows, since {', or '.join(causes)}")
        join_rows *= 4
