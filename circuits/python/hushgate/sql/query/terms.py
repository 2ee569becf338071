"""A query as a function of a manifest."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from hushgate.circuits.privacy import Privacy
from hushgate.errors import HushgateError
from hushgate.manifest import Function, port_terms
from hushgate.sql.query.plan import RESULT, Capacities, Plan
from hushgate.sql.query.source import Query

_log = logging.getLogger("hushgate")


def compile_terms(
    query: Query,
    tables: Capacities,
    outputs: Mapping[str, Sequence[str]],
    join_rows: int | None,
    max_rows: int | None,
    privacy: Privacy | None = None,
) -> tuple[dict[str, Any], Plan]:
    """From a deployment's settings to the manifest's entry."""
    if [*outputs] != [RESULT]:
        raise HushgateError(f'a query has one output, as in outputs = {{ {RESULT} = ["alice"] }}')
    capacities: dict[str, Mapping[str, int]] = {}
    for name, rows in tables.items():
        if (own := query.table_named(name)) in capacities:
            raise HushgateError(f"tables names {own} twice")
        capacities |= {own: rows} if own else {}
    plan = query.compile(capacities, join_rows, max_rows, privacy)
    if join_rows and not plan.expanded_joins:
        _log.warning("%s needs no join_rows: each of its joins is bounded or fused.", query.title)
    return _terms(query, plan, capacities, outputs[RESULT], join_rows, privacy), plan


def feeding(
    entry: Mapping[str, Any], plan: Plan, passes: Mapping[str, Any], outputs: Sequence[Any]
) -> dict[str, Any]:
    """A query's entry, once its result goes to joint statistics and stays in memory for them."""
    working = entry["query"]["working_bytes"] + plan.result_rows * plan.output.byte_length
    return {
        **entry,
        "query": entry["query"] | {"working_bytes": working},
        "passes": {**passes, "query_rows": plan.result_rows},
        "outputs": outputs,
        "max_rows": 1,
    }


def recompiled(query: Query, function: Function) -> Plan | None:
    """Its plan, if all of the function's terms, but for its text, are those of this query."""
    listed, recipients = function.terms["query"], function.roles("outputs").get(RESULT, [])
    if {*query.tables} != listed["tables"].keys():
        return None
    join_rows, privacy = listed.get("join_rows"), Privacy.of(function.terms)
    passes = function.terms.get("passes", {})
    rows = passes.get("query_rows", function.max_rows)
    plan = query.compile(listed["tables"], join_rows, rows, privacy)
    own = _terms(query, plan, listed["tables"], recipients, join_rows, privacy)
    if passes:
        own = feeding(own, plan, passes, function.terms["outputs"])
    own |= {"quorum": function.quorum} if function.quorum else {}
    own["query"]["sql"] = listed["sql"]
    return plan if own == function.terms else None


def _terms(
    query: Query,
    plan: Plan,
    capacities: Capacities,
    recipients: Sequence[str],
    join_rows: int | None,
    privacy: Privacy | None,
) -> dict[str, Any]:
    terms = {"tables": capacities, "working_bytes": plan.checked.working_bytes, "sql": query.text}
    return {
        "circuit": plan.hash,
        "inputs": [{**port_terms(it), "roles": sorted(capacities[it.name])} for it in plan.inputs],
        "outputs": [{**port_terms(plan.output), "roles": [*recipients]}],
        "max_rows": plan.result_rows,
        "query": terms | ({"join_rows": join_rows} if join_rows and plan.expanded_joins else {}),
    } | ({"privacy": privacy.terms(plan.errors)} if privacy else {})
