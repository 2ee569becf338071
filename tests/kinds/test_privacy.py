"""Promise 10: noise is drawn inside, and its privacy loss is charged before an output leaves."""

import json
import statistics
from decimal import Decimal

import pytest
from hushgate import HushgateError, Refused
from hushgate.party.party import store_of

from tests.support.dishonest import RawClient, clone
from tests.support.studies import STUDIES, described

HEADS = "[functions.heads]" + STUDIES.split("[functions.heads]")[1].split("[functions.teams]")[0]


def test_a_grant_of_200_gives_exactly_400_answers_of_the_right_variance(study):
    with study.party("alice") as alice, study.party("bob") as bob, study.party("dave") as dave:
        for party in (alice, bob):
            party.inputs.put("staff", "heads", {"wage": [1] * 10})
        alice.inputs.grant("staff", ["heads"], epsilon=200)
        bob.inputs.grant("staff", ["heads"], epsilon=1000)
        answers = [int(dave.submit("heads", f"{it}")["staff"][0]) for it in range(400)]
        with pytest.raises(Refused, match="does not cover this job's epsilon"):
            dave.submit("heads", "400")
        assert alice.inputs.list()[0].epsilon_left == 0
        assert [dave.result("heads", f"{it}")["staff"][0] for it in range(390, 400)] == answers[
            390:
        ]
        for party in (alice, bob):
            party.inputs.delete("staff")
    # Each fails by chance less than once in a million runs.
    assert abs(statistics.mean(answers) - 20) < 0.8 and 4 < statistics.variance(answers) < 14


def test_a_query_has_new_noise_on_every_label_in_every_job(study):
    with study.party("alice") as alice, study.party("dave") as dave:
        alice.inputs.put("people", "sizes", {"people": {"team": ["a"] * 10}}, dataset="teams")
        alice.inputs.grant("people", ["sizes"], epsilon="30.2")
        frames = [dave.submit("sizes", f"{it}")["result"] for it in range(60)]
        assert alice.inputs.list()[0].epsilon_left == Decimal("0.2")
        assert "0.2 epsilon left for sizes" in study.run("alice", "inputs list")
        alice.inputs.delete("people")
    assert all(it["team"].tolist() == ["a", "b", "c"] for it in frames)
    a, b, c = zip(*(it["n"].tolist() for it in frames), strict=True)
    assert b != c and [round(statistics.mean(it) / 5) for it in (a, b, c)] == [2, 0, 0]
    assert all(1 < statistics.variance(it) < 30 for it in (a, b, c))


def test_a_job_without_noise_cannot_use_a_grant_of_epsilon(study):
    with study.party("alice") as alice, RawClient(study, "alice") as own:
        alice.inputs.put("raw", "heads", {"wage": [1]})
        with pytest.raises(HushgateError, match="pay adds no noise"):
            alice.inputs.grant("raw", ["heads", "pay"], epsilon=1)
        receipt = store_of(alice).receipt("raw")
        terms = {"id": "01" * 32, "receipt": receipt, "rows": 99, "epsilon_millionths": 10**6}
        for functions, status in ((["heads", "pay"], 400), (["heads"], 200)):
            grant = own.key.grant(json.dumps(terms | {"functions": functions}))
            assert own.ask("PUT", "inputs/raw/grant", grant)[0] == status
        alice.inputs.delete("raw")


def test_nothing_refills_an_allowance(site):
    site.serve(described(site, STUDIES))
    site.write("payroll.csv", "wage\n1\n2\n")

    def is_refused(action):
        with pytest.raises(HushgateError, match="would pass the allowance of 2"):
            action()

    with site.party("alice") as alice:
        alice.inputs.put("first", "heads", {"wage": [2, 1]})
        alice.inputs.grant("first", ["heads"], epsilon=1, epsilon_allowance=2)
        alice.inputs.revoke("first")
        for _ in ("once", "and again"):
            site.run("alice", "submit heads --job 1 --table payroll.csv --no-wait --again")
        is_refused(lambda: alice.inputs.grant("first", ["heads"], epsilon=1))
        alice.inputs.grant("first", ["heads"], epsilon=0.5, again=True)
        alice.inputs.delete("first")
    site.write("payroll.csv", "wage\n1\n3\n")
    assert "allowance of 2" in site.refused("alice", "submit heads --job 2 --table payroll.csv")
    with clone(site, store=None) as endpoint, site.party("alice", endpoint=endpoint) as alice:
        is_refused(lambda: alice.submit("heads", "1", {"wage": [1, 2]}, again=True))
        for name, rows in (("first", [7]), ("second", [1, 2])):
            alice.inputs.put(name, "heads", {"wage": rows})
            is_refused(lambda: alice.inputs.grant(name, ["heads"], epsilon=0.5, again=True))  # noqa: B023
        with pytest.raises(HushgateError, match="pay adds no noise, so nothing was sent"):
            alice.submit("pay", "exact", {"wage": [1, 2]}, wait=False)
        with pytest.raises(HushgateError, match="pay adds no noise, so nothing was sent"):
            alice.inputs.grant("second", ["pay"], 10, again=True)
        alice.inputs.grant("second", ["pay"], 10, again=True, epsilon_allowance="none")
        alice.submit("heads", "3", {"wage": [8]}, wait=False)
        assert [(it.id, it.status.missing) for it in alice.jobs()] == [("3", ["bob"])]


def test_manifest_check_proves_that_the_noise_is_in_the_circuit(study, site):
    site.build(described(site, STUDIES.replace("epsilon = 0.5", "epsilon = 40")))
    weak, claimed = (json.loads((it.out / "manifest.json").read_text()) for it in (site, study))
    for name, source in (("heads", "study.py:heads"), ("sizes", "sizes.sql")):
        checking = f"manifest check out/manifest.json {source} --function {name}"
        assert "matches" in study.run("alice", checking)
        weak["functions"][name]["policy"]["privacy"] = claimed["functions"][name]["policy"][
            "privacy"
        ]
        (site.out / "manifest.json").write_text(json.dumps(weak))
        assert "does not compile" in site.refused("alice", checking)
    claimed["functions"]["heads"]["policy"]["privacy"]["errors"] = ["staff: exact"]
    (site.out / "manifest.json").write_text(json.dumps(claimed))
    assert "does not compile" in site.refused(
        "alice", "manifest check out/manifest.json study.py:heads"
    )


def test_build_and_rehearse_show_the_error(site):
    site.describe(described(site, HEADS))
    for command in ("build deployment.toml", "rehearse"):
        assert "95 times in 100,\n" in (shown := site.run("alice", command))
        assert "staff: a count is within 6" in shown
    assert "without noise, nobody receives\nstaff = 20" in shown
