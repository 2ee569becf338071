"""What a review finds. Each leak here is first shown to be one, on honest rows."""

import json

import hushgate
import pytest
from hushgate import Manifest
from hushgate.deployment import comparing, findings
from hushgate.deployment.settings import Deployment
from hushgate.sql.query.source import Query

from tests.support.oracle import answer
from tests.support.paths import FORMATS
from tests.support.sites import SMALL_STORE

SCHEMA = """CREATE TABLE a (k INT PRIMARY KEY, weight INT NOT NULL, team ENUM ('x', 'y') NOT NULL);
CREATE TABLE b (k INT PRIMARY KEY, wage INT NOT NULL, bonus INT, dept ENUM ('x', 'y') NOT NULL);
CREATE TABLE slips (id INT PRIMARY KEY, k INT NOT NULL, name VARCHAR(9) NOT NULL, pay INT NOT NULL);
CREATE TABLE months (name VARCHAR(9), month INT, pay INT NOT NULL, PRIMARY KEY (name, month));
CREATE TABLE late (k INT PRIMARY KEY, fine INT NOT NULL, sick BOOLEAN NOT NULL, born DATE);
"""
SECRET = 777
ROWS = {
    "a": [(k, int(k == 3), "x") for k in range(5)],
    "b": [(k, SECRET if k == 3 else k, SECRET if k == 3 else None, "x") for k in range(5)],
    "slips": [(month, 3, "cy", SECRET) for month in range(12)],
    "months": [("cy", month, SECRET) for month in range(12)],
    "late": [(3, SECRET, True, None)],
}
GIVERS = {"a": "alice = 20", **dict.fromkeys(("b", "slips", "months", "late"), "bob = 20")}
FIVE, PEOPLE = "HAVING count(*) >= 5", "HAVING count(DISTINCT k) >= 5"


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


@pytest.mark.parametrize(
    ("select", "why"),
    [
        (f"SELECT avg(bonus) FROM b {FIVE}", "in which bonus is NULL"),
        (f"SELECT avg(bonus) FROM b {PEOPLE}", "in which bonus is NULL"),
        (f"SELECT sum(wage + bonus) / 2 FROM b {PEOPLE}", "in which bonus is NULL"),
        (f"SELECT sum(fine) FROM a LEFT JOIN late USING (k) {FIVE}", "in which fine is NULL"),
        (f"SELECT sum(fine) FROM a LEFT JOIN late USING (k) {PEOPLE}", "in which fine is NULL"),
        (
            f"SELECT sum(fine) FROM (SELECT k, fine FROM a LEFT JOIN late USING (k)) JOIN b "
            f"USING (k) {PEOPLE}",
            "in which fine is NULL",
        ),
        (f"SELECT avg(pay) FROM slips GROUP BY name {FIVE}", "one person can have many"),
        (f"SELECT avg(pay) FROM months GROUP BY name {FIVE}", "one person can have many"),
        (f"SELECT avg(pay) FROM slips {FIVE}", "one person can have many"),
        ("SELECT avg(pay) FROM slips GROUP BY k HAVING count(DISTINCT id) >= 5", "can have many"),
        (
            f"SELECT sum(fine * sick::INT) FROM late RIGHT JOIN a USING (k) {FIVE}",
            "a weight inside",
        ),
        (f"SELECT avg(pay) FROM months {FIVE}", "one person can have many"),
        (f"SELECT avg(pay) FROM slips WHERE name = 'cy' {FIVE}", "one person can have many"),
        (
            "SELECT avg(pay) FROM months GROUP BY name HAVING count(DISTINCT month) >= 5",
            "one person can have many",
        ),
        (f"SELECT avg(wage) FROM b JOIN slips USING (k) {FIVE}", "one person can have many"),
        (
            "SELECT avg(wage) FROM b JOIN slips USING (k) HAVING count(DISTINCT id) >= 5",
            "one person can have many",
        ),
        (f"SELECT sum(wage * weight) FROM a JOIN b USING (k) {PEOPLE}", "a weight inside"),
        (
            f"SELECT sum(z) FROM (SELECT k, wage * weight AS z FROM a JOIN b USING (k)) JOIN a "
            f"USING (k) {PEOPLE}",
            "a weight inside",
        ),
        (f"SELECT sum(CASE WHEN k = 3 THEN wage ELSE 0 END) FROM b {PEOPLE}", "a condition"),
        (f"SELECT sum(coalesce(bonus, 0)) FROM b {PEOPLE}", "a condition"),
        (f"SELECT sum(wage) FILTER (WHERE k = 3) FROM b {PEOPLE}", "only some of the rows"),
        (f"SELECT (SELECT sum(wage) FROM b WHERE k = 3) FROM b {PEOPLE}", "a subquery beside"),
        (
            "SELECT sum(wage) - sum(wage) FILTER (WHERE k <> 3) FROM b "
            "HAVING count(DISTINCT k) FILTER (WHERE k <> 3) >= 4",
            "can be subtracted",
        ),
        (
            "SELECT avg(wage) + stddev_pop(wage) FROM b WHERE k > 2 HAVING count(DISTINCT k) >= 2",
            "enough to solve",
        ),
        (f"SELECT sum(wage * (1 - (k - 3)::BOOLEAN::INT)) FROM b {PEOPLE}", "a condition"),
        (f"SELECT max(wage) FROM b {PEOPLE}", "one person's own value"),
        (f"SELECT max(wage), median(wage), min(wage) FROM b {PEOPLE}", "one person's own value"),
        ("SELECT sum(fine) FROM late HAVING count(*) >= 5 OR true", "no threshold"),
        ("SELECT sum(fine) FROM late HAVING count(*) <= 5", "no threshold"),
        (f"SELECT sum(fine) FROM late UNION ALL SELECT sum(k) FROM b {FIVE}", "about one person"),
    ],
)
def test_a_threshold_that_lets_one_persons_value_out_is_not_credited(site, select, why):
    rows = answer(SCHEMA + select, {name: {"one": own} for name, own in ROWS.items()})
    assert SECRET in [row[0] for row in rows]
    manifest = manifest_of(site, *query(select))
    (finding,) = (it for it in findings.of_manifest(manifest) if it.kind == "one_person")
    assert why in finding.text
    assert (finding.owners, finding.learners, finding.line) == (["bob"], ["alice"], 6)


@pytest.mark.parametrize(
    "select",
    [
        f"SELECT dept, avg(wage), stddev(wage), count(*) FROM b GROUP BY dept {PEOPLE}",
        f"SELECT sick, avg(abs(fine)) FROM late GROUP BY sick {FIVE}",
        f"SELECT wage > 500, count(*) FROM b GROUP BY 1 {PEOPLE}",
        "FROM (SELECT sum(fine), count(*) AS n FROM late GROUP BY year(born)) WHERE n >= 5",
        "SELECT avg(bonus), sum(wage) FROM b HAVING count(bonus) > 4",
        f"SELECT avg(bonus) FROM b WHERE bonus IS NOT NULL {PEOPLE}",
        f"SELECT sum(wage * bonus) / 12 FROM b WHERE bonus > 0 {PEOPLE}",
        f"SELECT team, sum(wage) FROM a JOIN b USING (k) GROUP BY team {PEOPLE}",
        f"SELECT dept, sum(pay) FROM b JOIN slips USING (k) GROUP BY dept {PEOPLE}",
        "SELECT sum(fine) FROM a LEFT JOIN late USING (k) HAVING 5 <= count(fine)",
        "SELECT avg(pay) FROM months HAVING count(DISTINCT name) BETWEEN 5 AND 99",
        "SELECT sum(fine) FILTER (WHERE k > 1) FROM late HAVING count(*) FILTER (WHERE k > 1) >= 5",
        f"SELECT avg(z) FROM (SELECT k, sum(pay) AS z FROM slips GROUP BY k) {FIVE}",
        f"WITH g AS (SELECT dept, sum(wage) AS z FROM b GROUP BY dept {PEOPLE}) FROM g WHERE z > 0",
        f"SELECT count(*) FROM a WHERE k IN (SELECT k FROM b) {PEOPLE}",
    ],
)
def test_a_threshold_on_the_people_that_each_total_takes_is_credited(site, select):
    assert found(site, *query(select)) == []


@pytest.mark.parametrize(
    "select",
    [
        "SELECT a.k, weight FROM a JOIN b USING (k)",
        "SELECT b.k FROM a, b WHERE a.k = b.k",
        "SELECT k FROM a WHERE k IN (SELECT k FROM b)",
        "SELECT k FROM b WHERE k IN (SELECT k FROM a)",
        "SELECT k FROM b WHERE EXISTS (SELECT * FROM a WHERE a.k = b.k)",
        "SELECT k, k IN (SELECT k FROM b) FROM a",
        "SELECT a.k, b.k FROM a LEFT JOIN b ON a.k = b.k",
        "SELECT k FROM b INTERSECT SELECT k FROM a",
        "SELECT k FROM a EXCEPT SELECT k FROM b",
    ],
)
def test_ones_own_matching_rows_show_membership_and_no_raw_values(site, select):
    (finding,) = found(site, *query(select))
    assert (finding.kind, finding.columns, finding.owners) == ("membership", ["b.k"], ["bob"])


@pytest.mark.parametrize(
    ("select", "to", "columns"),
    [
        ("SELECT wage FROM a JOIN b USING (k)", "alice", ["b.wage"]),
        ("SELECT b.k FROM b LEFT JOIN a ON a.k = b.k", "alice", ["b.k"]),
        ("SELECT b.k FROM a FULL JOIN b ON a.k = b.k", "alice", ["b.k"]),
        ("SELECT k FROM b WHERE k NOT IN (SELECT k FROM a)", "alice", ["b.k"]),
        ("SELECT k FROM b ANTI JOIN a USING (k)", "alice", ["b.k"]),
        ("SELECT k FROM b WHERE k IN (SELECT k FROM a) OR k > 0", "alice", ["b.k"]),
        ("SELECT k FROM b EXCEPT SELECT k FROM a", "alice", ["b.k"]),
        ("SELECT k FROM a UNION SELECT k FROM b", "alice", ["b.k"]),
        ("SELECT a.k FROM a JOIN b USING (k) WHERE weight < wage", "alice", ["b.wage"]),
        ("SELECT a.k FROM a JOIN b USING (k) WHERE team = dept", "alice", ["b.dept"]),
        ("SELECT a.k FROM a JOIN b USING (k)", "carol", ["a.k", "b.k"]),
        ("SELECT name FROM slips GROUP BY name " + FIVE, "alice", ["slips.name"]),
    ],
)
def test_raw_values_are_still_found(site, select, to, columns):
    raw = [it for it in found(site, *query(select, f'"{to}"')) if it.kind == "raw_values"]
    assert [column for it in raw for column in it.columns] == columns


def test_a_threshold_on_ones_own_rows_hides_no_key_of_the_others(site):
    select = "SELECT born, sum(pay) FROM late JOIN slips USING (k) GROUP BY born "
    (finding,) = found(site, *query(select + "HAVING count(DISTINCT id) >= 5", slips="alice = 9"))
    assert (finding.kind, finding.columns) == ("raw_values", ["late.born"])


def test_two_queries_over_one_table_can_be_subtracted(site):
    files, terms = query(f"SELECT sum(fine) FROM late {FIVE}")
    files["g.sql"] = files["f.sql"].replace("HAVING", "WHERE fine < 700 HAVING")
    both = f"{terms}\n[functions.g]\n{terms.replace('f.sql', 'g.sql')}"
    assert kinds(site, files, both) == ["subtraction", "subtraction"]


def test_a_recipients_own_rows_and_the_flag_are_found_too(site):
    select = f"SELECT avg(wage), sum(bonus) FROM b WHERE bonus > 0 {FIVE}"
    assert kinds(site, *query(select, b="alice = 9, bob = 9, carol = 9")) == ["subtraction"]
    assert kinds(site, *query(select, '"dave"', b="alice = 9, bob = 9")) == []
    assert kinds(site, *query(select, '"bob"')) == []
    (flag,) = found(site, *query(select.replace("*", "DISTINCT k"), b="bob = 9, carol = 9"))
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
        "where": "line 6, column 8 of the query",
        "line": 6,
        "columns": ["b.wage"],
        "text": "f can show alice raw values of b: wage.",
    }
    warning = "WARNING: f can show alice raw values of b: wage. See line 6, column 8"
    assert warning in site.run("bob", "manifest check out/manifest.json f.sql")
    assert "WARNING" not in site.run("alice", "manifest check out/manifest.json f.sql")
    site.write("a.csv", "k\n1\n")
    site.write("b.csv", "k,wage\n1,5\n")
    submit = "submit f --job 1 --table b.csv --no-wait"
    assert [warning in said(site, "bob", submit)[1] for _ in "12"] == [True, False]
    result, news = said(site, "alice", "submit f --job 1 --table a.csv --certificate c.json")
    assert result == "wage\n5\n" and "raw values" not in news
    assert warning in site.run("dave", "verify c.json")
