"""What a review finds in a manifest. The cases for single queries are in sql/cases/review."""

import json

import hushgate
import pytest
from hushgate import Manifest
from hushgate.deployment import comparing, findings
from hushgate.deployment.settings import Deployment
from hushgate.sql.query.source import Query

from tests.support.paths import FORMATS
from tests.support.sites import SMALL_STORE

SCHEMA = """CREATE TABLE a (k INT PRIMARY KEY, weight INT NOT NULL, team ENUM ('x', 'y') NOT NULL);
CREATE TABLE b (k INT PRIMARY KEY, wage INT NOT NULL, bonus INT, dept ENUM ('x', 'y') NOT NULL);
CREATE TABLE late (k INT PRIMARY KEY, fine INT NOT NULL, sick BOOLEAN NOT NULL, born DATE);
"""
GIVERS = {"a": "alice = 20", **dict.fromkeys(("b", "late"), "bob = 20")}
FIVE = "HAVING count(*) >= 5"


def query(select, to='"alice"', more="", **givers):
    used = Query(SCHEMA + select).tables
    tables = ", ".join(f"{it} = {{ {(GIVERS | givers)[it]} }}" for it in used)
    terms = f'circuit = "f.sql"\ntables = {{ {tables} }}\noutputs = {{ result = [{to}] }}\n{more}'
    return {"f.sql": SCHEMA + select}, terms


def statistics(body, rows="bob = 20", more=""):
    source = f"""from hushgate.authoring import *
@statistics
def f(wage: Range(0, 999), dept: Category(["x", "y"])):
    return {body}
"""
    terms = f'circuit = "f.py"\nrows = {{ {rows} }}\noutputs = {{ result = "alice" }}\n{more}'
    return {"f.py": source}, terms


def described(site, files, terms):
    for name, text in files.items():
        site.write(name, text)
    return f"[functions.f]\n{terms}\n{SMALL_STORE}"


def manifest_of(site, files, terms):
    """Without an image, which takes time to make."""
    settings = Deployment.read(site.describe(described(site, files, terms)))
    image = json.loads((FORMATS / "out/manifest.json").read_text())["image"]
    return Manifest.of(settings.terms(settings.compile(site.folder)), image)


def found(site, files, terms):
    return findings.of_manifest(manifest_of(site, files, terms))


def kinds(site, files, terms):
    return sorted(it.kind for it in found(site, files, terms))


def test_two_queries_over_one_table_can_be_subtracted(site):
    files, terms = query(f"SELECT sum(fine) FROM late {FIVE}")
    files["g.sql"] = files["f.sql"].replace("HAVING", "WHERE fine < 700 HAVING")
    both = f"{terms}\n[functions.g]\n{terms.replace('f.sql', 'g.sql')}"
    assert kinds(site, files, both) == ["subtraction", "subtraction"]


def test_a_querys_flag_is_found_too(site):
    select = "SELECT avg(wage) FROM b HAVING count(DISTINCT k) >= 5"
    (flag,) = found(site, *query(select, b="bob = 9, carol = 9"))
    assert (flag.kind, flag.owners) == ("membership", ["bob", "carol"])


@pytest.mark.parametrize("rows", ["bob = 20", "alice = 9, bob = 9", "bob = 9, carol = 9"])
@pytest.mark.parametrize(
    ("select", "body"),
    [
        ("SELECT avg(wage) FROM b", "round(mean(wage))"),
        ("SELECT dept, avg(wage) FROM b GROUP BY dept", "round(mean(wage, by=dept))"),
        ("SELECT median(wage) FROM b", "median(wage)"),
    ],
)
def test_joint_statistics_get_the_findings_of_the_same_query(site, select, body, rows):
    ours, theirs = (
        [(it.kind, it.owners, it.learners) for it in found(site, *own)]
        for own in (statistics(body, rows), query(select, b=rows))
    )
    assert ours == theirs and "one_person" in [it[0] for it in ours]


FIT = "round(linear_regression(wage, [dept]).coefficients, 2)"
NOISE = "privacy = { epsilon = 1, rows_per_person = 1 }"


def test_a_fit_is_reviewed_and_noise_ends_the_findings(site):
    assert "one_person" in kinds(site, *statistics(FIT))
    assert kinds(site, *statistics("total(wage)", more=NOISE)) == []
    assert kinds(site, *query("SELECT count(*) FROM b", more=NOISE)) == []


def test_privacy_needs_the_rows_that_a_person_has(site):
    with pytest.raises(hushgate.HushgateError, match=r"epsilon = 0\.5, rows_per_person = 12"):
        manifest_of(site, *statistics("count()", more="privacy = { epsilon = 0.5 }"))


@pytest.mark.parametrize("body", ["round(mean(wage))", "median(wage)", FIT])
def test_a_new_party_is_not_called_a_new_computation(site, body):
    old, joined = (
        manifest_of(site, *statistics(body, it)) for it in ("bob = 9", "bob = 9, dave = 99")
    )
    said = "\n".join(comparing.changes(old, joined, "bob"))
    assert "HAS CHANGED" not in said and "manifest check" in said
    other = manifest_of(site, *statistics(body.replace("wage", "wage + 1"), "bob = 9"))
    assert "WHAT IT COMPUTES HAS CHANGED" in "\n".join(comparing.changes(old, other, "bob"))


def test_another_releases_query_is_shown_and_said_to_be_unchecked(site):
    text = manifest_of(site, *query("SELECT sum(wage) FROM b")).content.decode()
    forged = text.replace("sum(wage)", "count(*)").replace(hushgate._native.VERSION, "0.1.0")
    site.write("old.json", forged)
    shown = site.run("bob", "manifest show old.json")
    assert "provider's word" in shown and "compiles here" not in shown
    assert "WARNING: nothing shows that f runs the query that is listed" in shown


def said(site, actor, line):
    with site.spawn(actor, line) as process:
        return process.communicate(timeout=60)


def test_each_command_prints_the_findings_that_concern_its_reader(site):
    site.serve(described(site, *query("SELECT wage FROM a JOIN b USING (k)")))
    listed = json.loads(site.run("bob", "manifest show out/manifest.json --json"))["findings"]
    assert [it["kind"] for it in listed] == ["raw_values", "membership", "one_person"]
    assert listed[0] == {
        "kind": "raw_values",
        "function": "f",
        "owners": ["bob"],
        "learners": ["alice"],
        "where": "line 4, column 8 of the query",
        "line": 4,
        "columns": ["b.wage"],
        "text": "f can show alice raw values of b: wage.",
    }
    warning = "WARNING: f can show alice raw values of b: wage. See line 4, column 8"
    assert warning in site.run("bob", "manifest check out/manifest.json f.sql")
    assert "WARNING" not in site.run("alice", "manifest check out/manifest.json f.sql")
    site.write("a.csv", "k\n1\n")
    site.write("b.csv", "k,wage\n1,5\n")
    submit = "submit f --job 1 --table b.csv --no-wait"
    assert [warning in said(site, "bob", submit)[1] for _ in "12"] == [True, False]
    result, news = said(site, "alice", "submit f --job 1 --table a.csv --certificate c.json")
    assert result == "wage\n5\n" and "raw values" not in news
    assert warning in site.run("dave", "verify c.json")
