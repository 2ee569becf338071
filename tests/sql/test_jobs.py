"""A query from its source to its result: the commands, the Python calls, and the review."""

import json
import os
import subprocess
import sys
from decimal import Decimal

import hushgate
import pandas as pd
import pytest
from hushgate import HushgateError, installation

from tests.support.sites import SMALL_STORE, Site

COST = (installation.LIBRARY / "claims/claims.sql").read_text().replace(">= 5", ">= 2")
FUNCTION = """
[functions.cost]
circuit = "cost.sql"
tables = { patients = { alice = 10 }, claims = { alice = 1, bob = 600, carol = 4 } }
outputs = { result = ["alice", "dave"] }
"""
FILES = {
    "cost.sql": COST,
    "patients.csv": "id,diagnosis,age\nZA,asthma,30\n007,asthma,41\n7,fracture,52\nx,asthma,\n",
    "bob.csv": "patient,paid,cost\nZA,2026-02-01,10.10\n007,2026-02-02,\nx,2026-02-03,99\n",
    "carol.csv": "cost,patient,paid\n20.25,007,2026-03-01\n5,7,2026-03-01\n",
    "none.csv": "patient,paid,cost\n",
}
ANSWER = "diagnosis,people,typical\nasthma,2,15.17\n"
ALICES = "--table patients=patients.csv --table claims=none.csv"
ALL = "--table patients=patients.csv --table claims=bob.csv --table claims=carol.csv"


def furnished(site):
    for name, text in FILES.items():
        site.write(name, text)
    return site


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("study")) as made:
        yield furnished(made).serve(FUNCTION + SMALL_STORE)


def test_submit_and_job_result_print_what_circuit_eval_does(study):
    study.run("bob", "submit cost --job 1 --table bob.csv --no-wait")
    study.run("carol", "submit cost --job 1 --table claims=carol.csv --no-wait")
    assert study.run("alice", f"submit cost --job 1 {ALICES}") == ANSWER
    assert study.run("dave", "job result cost --job 1") == ANSWER
    assert study.run("dave", f"circuit eval cost.sql {ALL}") == ANSWER
    expected = {"diagnosis": ["asthma"], "people": [2], "typical": ["15.17"]}
    assert json.loads(study.run("dave", "job result cost --job 1 --json")) == expected
    study.run("dave", "job result cost --job 1 --output cost.parquet")
    assert pd.read_parquet(study.folder / "cost.parquet")["typical"].tolist() == [Decimal("15.17")]


def test_data_frames_stored_tables_and_grants(study):
    study.run("bob", "inputs put bills --function cost --table bob.csv")
    study.run("bob", "inputs grant bills --function cost --rows 600 --job 2 --job 3")
    study.run("alice", "inputs put people --function cost --table patients=patients.csv")
    frame = pd.read_csv(study.folder / "carol.csv", dtype={"patient": str})
    with study.party("alice") as alice, study.party("carol") as carol:
        carol.submit("cost", "2", frame, wait=False)
        found = alice.submit("cost", "2", {"claims": frame[:0]}, stored=["people"])["result"]
        assert found.to_csv(index=False) == ANSWER
        assert found["people"].dtype == "int64"
        carol.submit("cost", "3", {"claims": frame}, wait=False)
        assert "budget" in carol.status("cost", "3").detail
    tables = {"patients": study.folder / "patients.csv", "Claims": frame}
    assert hushgate.evaluate_query(study.folder / "cost.sql", tables).empty


@pytest.mark.parametrize(
    ("who", "options", "cause"),
    [
        ("alice", "--table patients.csv", "say which table"),
        ("alice", "--table patients=patients.csv", "no table was given for claims"),
        ("alice", "--table patients=patients.csv --table claims=bob.csv", "row capacity is 1"),
        ("bob", "--table patients=patients.csv", "not a table to give here"),
        ("bob", "--table bob.csv --table bob.csv", "gives claims twice"),
        ("bob", "--table bob.csv --batch 2", "leave out --batch"),
        ("bob", "--input cost=5", "takes no --input"),
        ("bob", "--table patients.csv", "no column is named patient"),
    ],
)
def test_what_does_not_fit_is_refused_before_anything_is_sent(study, who, options, cause):
    assert cause in study.refused(who, f"submit cost --job bad {options}", ENDPOINT="127.0.0.1:9")


def test_a_table_that_breaks_its_declaration_is_refused_with_its_rows(study):
    study.write("bad.csv", "id,diagnosis,age\na,asthma,121\n,gout,3\nthirteen-long,asthma,4\n")
    said = study.refused("alice", "circuit check cost.sql --table patients=bad.csv")
    for words in ("row 2, column age", "row 3, column diagnosis", "NOT NULL", "up to 12 bytes"):
        assert words in said
    study.write("bad.csv", "id,diagnosis,age\nsecret,asthma,1\nb,asthma,9\nsecret,asthma,4\n")
    said = study.refused("alice", "circuit check cost.sql --table patients=bad.csv")
    assert "row 4, column id: an earlier row has the same value" in said and "secret" not in said


def test_info_bench_and_rehearse(study):
    facts = json.loads(study.run("dave", "circuit info cost.sql --rows 100000 --json"))
    assert max(it["rows"] for it in facts["steps"]) == 2 * 100_352
    assert "join on id" in study.run("dave", "circuit info cost.sql")
    assert json.loads(study.run("dave", f"circuit bench cost.sql {ALL} --json"))["seconds"] > 0
    assert "equals that of the source" in study.run("dave", "rehearse")
    files = "--table patients=patients.csv --table alice.claims=none.csv --table bob=bob.csv"
    assert ANSWER in study.run("dave", f"rehearse {files} --table carol=carol.csv --na bob=text")


def test_show_prints_the_query_and_check_knows_it(study):
    shown = study.run("bob", "manifest show out/manifest.json")
    assert "| GROUP BY diagnosis HAVING" in shown
    assert "patients.age, of alice: decides only which rows count" in shown
    assert "claims.cost, of alice, bob and carol: as a minimum, a maximum or a quantile" in shown
    assert "a quantile of cost in cost is one person's own value, which reaches dave" in shown
    for source in ("cost.sql", "deployment.toml"):
        assert "matches" in study.run("bob", f"manifest check out/manifest.json {source}")
    study.write("other.sql", COST.replace(">= 18", ">= 17"))
    assert "does not compile to" in study.refused(
        "bob", "manifest check out/manifest.json other.sql"
    )


@pytest.mark.parametrize(("old", "new"), [(">= 2", ">= 9"), ('\\"age\\"', '\\"salary\\"')])
def test_show_refuses_a_manifest_whose_text_or_ports_are_not_its_plans(study, old, new):
    study.write("forged.json", (study.out / "manifest.json").read_text().replace(old, new))
    assert "would run something else" in study.refused("bob", "manifest show forged.json")


def test_a_carriage_return_cannot_hide_part_of_a_query_in_a_comment(study):
    text = (study.out / "manifest.json").read_text().replace("\\nWHERE", " -- \\rWHERE")
    study.write("forged.json", text)
    assert "carriage return" in study.refused("bob", "manifest show forged.json")


SCHEMA = "CREATE TABLE a (k INT PRIMARY KEY, v INT); CREATE TABLE b (k INT, w INT, x INT);"
TWO = """
[functions.f]
circuit = "f.sql"
tables = { a = { alice = 10 }, b = { bob = 10 } }
outputs = { result = "alice" }
"""
SUM = "SELECT sum(w) FROM a JOIN b USING (k) HAVING count(*) > 4"
PAIRS = "SELECT w FROM a JOIN b ON v = x"


@pytest.mark.parametrize(
    ("select", "terms", "top", "cause"),
    [
        (PAIRS, TWO, "", "line 1, column 1.. neither side|join_rows = N"),
        (SUM, TWO, "replicas = 2", "cannot have replicas"),
        (SUM, TWO + 'placement = "ring"', "", "cannot run on a ring"),
        (SUM, TWO + 'protection = "fhe"', "", "under FHE"),
        (SUM, TWO.replace("bob", "crowd"), 'groups = ["crowd"]', "named parties"),
        (SUM, TWO.replace("result", "sum"), "", "one output"),
        (SUM, TWO.replace(", b = { bob = 10 }", ""), "", "no party gives b"),
        (SUM, TWO.replace("b = {", "c = {"), "", "has no table c"),
        (SUM, TWO + "[limits]\nheld_bytes = 50", "", "held_bytes is 50"),
        (SUM, TWO.replace("10", "1000000000"), "", "fits no enclave"),
    ],
)
def test_what_build_refuses(site, select, terms, top, cause):
    site.write("f.sql", SCHEMA + select)
    with pytest.raises(HushgateError, match=cause):
        site.build(terms, top=top)
    assert not site.out.exists()


def test_large_tables_raise_a_partys_limit(site):
    site.write("f.sql", SCHEMA + SUM)
    built = site.build(TWO.replace("bob = 10", "bob = 50000000"))
    assert built.manifest.limits.held_bytes == 50_000_000 * 11


def test_a_plan_does_not_depend_on_the_process_that_compiles_it(tmp_path):
    select = """SELECT v, count(DISTINCT w), (SELECT max(k) FROM b c WHERE c.w = v)
        FROM a JOIN b ON v = x GROUP BY v"""
    (tmp_path / "f.sql").write_text(SCHEMA + select)
    command = [sys.executable, "-m", "hushgate", "circuit", "info", tmp_path / "f.sql", "--json"]
    runs = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": it}) for it in "123"
    )
    assert len({json.loads(it)["hash"] for it in runs}) == 1
