"""A table that was stored for one query serves every other that declares it."""

import datetime
import itertools
import json
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hushgate import HushgateError, Table
from hushgate.kinds.part import Part
from hushgate.party.party import store_of
from hushgate.ports import Port
from hushgate.sql.query.source import Query
from hushgate.tables import records, stored

from tests.support.oracle import assert_same, duckdb_with
from tests.support.paths import FORMATS
from tests.support.sites import Site

SCHEMA = """CREATE TABLE t (id SMALLINT PRIMARY KEY, team ENUM ('b', 'a'), pay DECIMAL(5, 2),
    mail VARCHAR(40), day DATE, code VARCHAR(3), is_new BOOLEAN);"""
SELECTS = {
    "by_team": "SELECT team, sum(pay) FROM t GROUP BY team",
    "by_pay": "SELECT pay, count(*) FROM t GROUP BY pay",
    "digests": "SELECT count(DISTINCT mail) FROM t",
    "texts": "SELECT mail, max(id) FROM t GROUP BY mail",
    "by_all": "SELECT day, code, is_new, count(*) FROM t GROUP BY ALL",
    "roomy": "SELECT count(*), sum(pay) FROM t",
}
CAPACITIES = dict.fromkeys(SELECTS, 700) | {"roomy": 1500}


def made_up(count):
    rng, first = random.Random(0), datetime.date(1969, 12, 30)
    values = {
        "team": "ab",
        "pay": [Decimal(it) / 4 for it in range(-9, 9)],
        "mail": ["", "é", "b", "ab", "x" * 40, "x" * 39 + "a"],
        "day": [first + datetime.timedelta(it) for it in range(4)],
        "code": ["a", "ba", "ab"],
        "is_new": [True, False],
    }
    columns = {name: rng.choices([None, *own], k=count) for name, own in values.items()}
    return pd.DataFrame({"id": rng.sample(range(-999, 999), count)} | columns, dtype=object)


FRAME = made_up(600)


def record_for(select, schema=SCHEMA):
    return records.of(Query(schema + select).compile({"t": {"alice": 700}}).inputs[0])


def check(name, outputs, frame=FRAME):
    expected = duckdb_with(SCHEMA, {"t": frame.to_numpy().tolist()}).execute(SELECTS[name])
    found = outputs["result"].astype(object)
    rows = found.where(found.notna(), None).itertuples(index=False)
    assert_same([*rows], expected.fetchall(), is_ordered=False)


def test_each_view_gives_the_rows_that_a_job_would_send():
    def key(row):
        number = int.from_bytes(row.tobytes(), "little")
        bits = [(number >> at & 1) ^ it for *own, it in view.key for at in range(*own)]
        return bits[::-1]

    kinds, sorts = [*map(record_for, SELECTS.values())], set()
    for first, wanted in itertools.product(kinds, repeat=2):
        record, rows = stored.pack(first, Table.of(FRAME[:50]))
        assert record.fields == stored.pack(kinds[0], Table.of(FRAME[:1]))[0].fields
        view, sent = stored.view(record, wanted), records.pack(wanted, Table.of(FRAME[:50]))
        padded = np.vstack([view.of(rows), np.zeros_like(sent[:2])])
        found = np.array(sorted(padded, key=key, reverse=True))
        assert sorted(map(bytes, found[:50])) == sorted(map(bytes, sent))
        assert all(
            (found[:50, it] == sent[:, it]).all() for it in map(wanted.places.get, wanted.order)
        )
        assert not (view.key and first == wanted)
        sorts.add(bool(view.key))
    assert sorts == {True, False}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("DECIMAL(5, 2)", "DECIMAL(5, 1)", "declares no such column pay"),
        ("('b', 'a')", "('a', 'b')", "declares no such column team"),
        ("DECIMAL(5, 2)", "DECIMAL(5, 2) UNIQUE", "not declared unique in pay"),
    ],
)
def test_another_declaration_is_never_misread(old, new, cause):
    record, _ = stored.pack(record_for(SELECTS["by_team"]), Table.of(FRAME))
    with pytest.raises(HushgateError, match=cause):
        stored.view(record, record_for(SELECTS["by_team"], SCHEMA.replace(old, new)))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("stored")) as site:
        terms = '[store]\nsize = "4 MB"\n'
        for name, select in SELECTS.items():
            site.write(f"{name}.sql", SCHEMA + select)
            terms += f"""
                [functions.{name}]
                circuit = "{name}.sql"
                tables = {{ t = {{ alice = {CAPACITIES[name]} }} }}
                outputs = {{ result = ["alice", "bob"] }}
            """
        yield site.serve(terms)


def test_a_table_that_was_stored_for_one_query_gives_duckdbs_answer_to_the_others(study):
    FRAME.to_parquet(study.folder / "t.parquet")
    study.run("alice", "inputs put staff --function by_team --table t.parquet")
    with study.party("alice") as alice, study.party("bob") as bob:
        check("by_pay", alice.submit("by_pay", "own", stored=["staff"]))
        alice.inputs.grant("staff", [*SELECTS], rows=100_000)
        for name in SELECTS:
            check(name, bob.submit(name, "granted"))
        alice.inputs.delete("staff")


def test_what_a_query_cannot_read_is_refused_with_the_remedy(study):
    with study.party("alice") as alice:
        alice.inputs.put("few", "by_team", FRAME[["team", "pay"]])
        check("by_pay", alice.submit("by_pay", "few", stored=["few"]))
        with pytest.raises(HushgateError, match=r"without the column id.* store the table again"):
            alice.inputs.grant("few", ["by_pay", "texts"], rows=10_000)
        alice.inputs.put("few", "roomy", FRAME)
        with pytest.raises(HushgateError, match="padded to 1,500 rows, and your capacity there is"):
            alice.submit("by_pay", "long", stored=["few"])


def test_a_table_in_the_layout_of_one_plan_serves_the_queries_whose_columns_it_has(study):
    """Release 0.1.0 wrote the sample, for `by_team`. It must never be rewritten."""
    sample = json.loads((FORMATS / "stored-table.json").read_text())
    part = Part([Port(**sample["port"])], 700, bytes.fromhex(sample["rows"]))
    with study.party("alice") as alice:
        store_of(alice).put("old", part)
        for name in ("by_team", "by_pay", "roomy"):
            check(name, alice.submit(name, "old", stored=["old"]), made_up(30))
        with pytest.raises(HushgateError, match="store the table again, for digests"):
            alice.submit("digests", "old", stored=["old"])
