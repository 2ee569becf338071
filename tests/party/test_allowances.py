"""A party that gives no option spends one use of a table, and no other name or form refills it."""

import logging
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd
import pytest
from hushgate import HushgateError, Refused, Restarted

from benchmarks.cluster import Cluster
from tests.support.dishonest import clone
from tests.support.sites import FUNCTIONS, SMALL_STORE, Site

SOURCE = """
from hushgate.authoring import *

@statistics
def noised(wage: Range(0, 200)):
    return {"total": total(wage)}

@statistics
def exact(wage: Range(0, 200), age: Range(0, 99)):
    return {"total": total(wage), "age": total(age)}
"""
QUERY = """
CREATE TABLE staff (id SMALLINT PRIMARY KEY);
CREATE TABLE claims (id SMALLINT PRIMARY KEY);
SELECT count(*) AS n FROM staff JOIN claims USING (id)
"""
TABLES = """
[functions.noised]
circuit = "study.py:noised"
rows = { alice = 10, bob = 10 }
outputs = { total = "bob" }
privacy = { epsilon = 1, rows_per_person = 1 }

[functions.exact]
circuit = "study.py:exact"
rows = { alice = 10, bob = 10 }
outputs = { total = "bob", age = "bob" }

[functions.partial]
circuit = "study.py:exact"
rows = { alice = 10, bob = 10 }
outputs = { total = "bob", age = "bob" }
quorum = 1

[functions.joined]
circuit = "joined.sql"
tables = { staff = { alice = 5 }, claims = { alice = 5 } }
outputs = { result = "bob" }
privacy = { epsilon = 1, rows_per_person = 1 }
"""
PAYROLL = "wage,age,a\n10,30,10\n20,40,20\n30,50,30\n"
UNKNOWN, EXACT = "do not recognise", "adds no noise, so nothing was sent"


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("allowances")) as site:
        site.write("study.py", SOURCE)
        site.write("joined.sql", QUERY)
        yield site.serve(TABLES + FUNCTIONS + SMALL_STORE)


@pytest.fixture
def office(shared_site, request, monkeypatch, tmp_path):
    """Alice with empty records, and IDs of her own for this test's jobs."""
    site = shared_site
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    shutil.rmtree(site.folder / "alice.key.state", ignore_errors=True)
    with site.party("alice") as site.alice:
        site.job = lambda name: f"{request.node.name[5:45].replace('[', '-')}-{name}"
        site.payroll = site.write("payroll.csv", PAYROLL)
        site.give = lambda function, job, rows, **options: site.alice.submit(
            function, site.job(job), rows, wait=False, **options
        )
        yield site
        for it in site.alice.inputs.list():
            site.alice.inputs.delete(it.name, assume_gone=True)


@contextmanager
def refusing(words):
    with pytest.raises(HushgateError, match=words):
        yield


def test_the_first_use_sets_the_allowance_and_its_repeat_is_free(office, caplog):
    caplog.set_level(logging.INFO, "hushgate")
    for _ in ("once", "and again"):
        office.give("noised", 1, office.payroll)
    assert caplog.text.count("spent on payroll is now 1, which is all its allowance") == 1
    with refusing("would pass the allowance of 1 for payroll"):
        office.give("noised", 2, office.payroll)
    office.give("noised", 2, office.payroll, epsilon_allowance=3)
    office.give("noised", 3, office.payroll)
    with refusing("allowance of 3 for payroll, of which 3 is spent"):
        office.give("noised", 4, office.payroll)


def test_a_grant_needs_its_epsilon_and_the_first_sets_the_allowance(office):
    inputs = office.alice.inputs
    inputs.put("staff", "noised", office.payroll)
    with refusing("needs `epsilon=`"):
        inputs.grant("staff", ["noised"], 1000)
    inputs.grant("staff", ["noised"], epsilon=2)
    with refusing("allowance of 2"):
        inputs.grant("staff", ["noised"], epsilon=1)
    with refusing("allowance of 2"):
        office.give("noised", 1, office.payroll)


def test_no_other_name_or_form_takes_a_table_past_its_allowance(office):
    office.give("noised", "first", office.payroll)
    disguises = [
        office.write("copy.csv", PAYROLL),
        pd.read_csv(office.payroll),
        office.write("less.csv", PAYROLL.rpartition("30,50")[0]),
        office.write("one.csv", PAYROLL.partition("20,40")[0]),
    ]
    for number, rows in enumerate(disguises):
        with refusing(f"{UNKNOWN}.*you have payroll"):
            office.give("exact", number, rows)
        with refusing(EXACT):
            office.give("exact", number, rows, dataset="Payroll")
        with refusing("allowance of 1" if number < 2 else UNKNOWN):
            office.give("noised", number, rows, epsilon_allowance=None if number < 2 else 9)
        office.alice.inputs.put("stored", "exact", rows)
        with refusing(UNKNOWN):
            office.alice.inputs.grant("stored", ["exact"], 10)
        with refusing(UNKNOWN):
            office.alice.submit("exact", office.job(number), stored=["stored"])
    with refusing(UNKNOWN):
        office.give("add", 1, disguises[0])
    for function in ("exact", "add"):
        with refusing(EXACT):
            office.give(function, "named", office.payroll)
    assert [it.id for it in office.alice.jobs() if office.job("") in it.id] == [office.job("first")]


def test_a_table_that_was_seen_before_the_allowance_is_not_thereby_recognised(office):
    draft = office.write("draft.csv", PAYROLL.rpartition("30,50")[0])
    office.give("noised", "draft", draft)
    office.alice.cancel("noised", office.job("draft"))
    office.give("noised", 1, office.payroll)
    with refusing(UNKNOWN):
        office.give("exact", 1, draft)


def test_a_changed_row_does_not_hide_a_second_job(office):
    office.give("partial", 1, office.payroll)
    office.write("payroll.csv", PAYROLL.rpartition("30,50")[0])
    office.give("partial", 1, office.payroll, replace=True)
    office.write("payroll.csv", PAYROLL.replace("30,50", "31,50"))
    with refusing("can subtract"):
        office.give("partial", 2, office.payroll)


def test_a_new_dataset_is_named_once_and_single_values_need_none(office):
    office.give("noised", 1, office.payroll)
    office.write("other.csv", "wage,age\n1,2\n3,4\n")
    line = f"submit exact --job {office.job('{}')} --table other.csv --no-wait".format
    assert "--dataset" in office.refused("alice", line(1))
    office.run("alice", f"{line(1)} --dataset suppliers")
    office.run("alice", line(2))
    # A file of that name could now hold anything.
    office.write("other.csv", PAYROLL)
    assert UNKNOWN in office.refused("alice", line(3))
    office.give("add", 1, {"a": 5})
    office.give("exact", 4, {"wage": 5, "age": 6})
    office.alice.inputs.put("rate", "add", {"a": 5})
    office.alice.inputs.grant("rate", ["add"], 5, jobs=["none"])
    with refusing("is for a table"):
        office.give("add", 2, {"a": 5}, dataset="rates")


def test_an_allowance_is_not_set_while_an_exact_grant_stands(office, monkeypatch):
    inputs = office.alice.inputs
    inputs.put("payroll", "exact", office.payroll)
    inputs.grant("payroll", ["exact"], 100)
    # Another deployment may have a function of the same name that does add noise.
    functions = office.alice.manifest.functions
    with monkeypatch.context() as patch, refusing("Revoke payroll first"):
        patch.setitem(functions, "exact", functions["noised"])
        office.give("noised", 1, office.payroll)
    for allowance in (None, 5):
        with refusing("Revoke payroll first"):
            office.give("noised", 1, office.payroll, epsilon_allowance=allowance)
    inputs.revoke("payroll")
    office.give("noised", 1, office.payroll)
    with refusing(EXACT):
        inputs.grant("payroll", ["exact"], 100)


def test_an_allowance_of_rows_outlasts_a_changed_row_and_a_forgotten_option(office):
    inputs = office.alice.inputs

    def grant(name, rows, **options):
        inputs.put(name, "add", {"a": rows})
        return inputs.grant(name, ["add"], 6, jobs=[name], **options)

    assert grant("first", [1, 2, 3], allowance=10) == 6
    with refusing(UNKNOWN):
        grant("second", [1, 2, 4], allowance=10)
    assert grant("second", [1, 2, 4], dataset="first") == 4
    with refusing("allowance of 10 rows for first is used up"):
        grant("first", [1, 2, 5])
    assert grant("third", [7, 8, 9], dataset="others") == 6


def test_replicas_judge_a_table_whole(tmp_path):
    with Site(tmp_path) as site, Cluster(tmp_path, "01") as cluster:
        site.build(top="replicas = 2")
        with cluster.serve().replicas("alice") as alice:
            alice.inputs.put("rate", "add", {"a": 1})
            alice.inputs.grant("rate", ["add"], 2, allowance=2)
            with refusing(UNKNOWN):
                alice.submit("add", "1", {"a": [5, 6]}, wait=False)
            alice.submit("add", "1", {"a": [5, 6, 7]}, wait=False, dataset="prices")


def test_a_person_in_two_tables_is_charged_for_both(office):
    tables = {"staff": {"id": [1, 2]}, "claims": {"id": [2, 3]}}
    office.give("joined", 1, tables)
    for table, ids in (("staff", [7]), ("claims", [8])):
        office.alice.inputs.put(table, "joined", {table: {"id": ids}}, dataset=table)
        with refusing(f"allowance of 1 for {table}, of which 1 is spent"):
            office.alice.inputs.grant(table, ["joined"], epsilon=1)
    with refusing("an epsilon of 2 would pass the allowance of 3 for people, of which 2 is"):
        office.give("joined", 2, tables, dataset="people", epsilon_allowance=3)


def test_each_table_pays_for_both_if_the_noise_hides_a_person_in_only_one(office):
    functions = office.alice.manifest.functions
    functions["joined"] = replace(functions["joined"], compiler="0.1.0")
    with refusing("an epsilon of 2 would pass the allowance of 1 for staff"):
        office.give("joined", 1, {"staff": {"id": [1]}, "claims": {"id": [2]}}, epsilon_allowance=1)


def test_rows_go_to_no_second_job_whose_parties_can_differ(office):
    for job in (1, 2):
        office.give("exact", job, office.payroll)
    with refusing("went to job exact/.*can subtract"):
        office.give("partial", 1, office.payroll)
    office.give("partial", 1, office.payroll, again=True)
    office.give("partial", 1, office.payroll)
    with refusing("went to job partial/"):
        office.give("exact", 3, office.payroll)
    office.alice.inputs.put("other", "partial", {"wage": [1, 2], "age": [3, 4]})
    with refusing("can subtract"):
        office.alice.inputs.grant("other", ["partial"], 20, jobs=["one", "two"])
    office.alice.inputs.grant("other", ["partial"], 20, jobs=["one"])


def test_an_empty_table_makes_no_quorum(office):
    empty = {"wage": [], "age": []}
    with refusing("would still count towards the quorum"):
        office.give("partial", 1, empty)
    office.alice.inputs.put("empty", "partial", empty)
    with refusing("would still count towards the quorum"):
        office.alice.inputs.grant("empty", ["partial"], 10, jobs=[office.job(1)])
    with office.party("bob") as bob, pytest.raises(Refused, match="and has 0"):
        bob.close_job("partial", office.job(1))
    office.give("exact", 1, empty)


def test_what_was_refused_counts_as_neither_sent_nor_spent(office, caplog):
    caplog.set_level(logging.INFO, "hushgate")
    office.alice.cancel("noised", office.job("void"))
    with pytest.raises(Refused, match="was cancelled"):
        office.give("noised", "void", office.payroll)
    for name, rows in (("first", [1, 2]), ("second", [3, 4])):
        office.alice.inputs.put(name, "noised", {"wage": rows}, dataset=name)
    assert "epsilon spent" not in caplog.text
    office.alice.inputs.grant("first", ["noised"], epsilon=1, jobs=["none"])
    with pytest.raises(Refused, match="first is granted to noised already"):
        office.alice.inputs.grant("second", ["noised"], epsilon=1)
    assert "spent on second" not in caplog.text
    office.alice.inputs.grant("second", ["noised"], epsilon=1, jobs=["other"])

    office.give("noised", 1, office.payroll, dataset="payroll")
    with refusing("nothing was sent"):
        office.give("noised", 2, office.payroll)
    with clone(office, store=None) as endpoint, office.party("alice", endpoint=endpoint) as alice:
        for job in ("void", 2):
            alice.submit("noised", office.job(job), office.payroll, wait=False, epsilon_allowance=3)


def test_only_a_cancellation_where_the_job_waits_gives_its_epsilon_back(office):
    office.give("noised", "mistyped", office.payroll)
    with (
        clone(office) as endpoint,
        office.party("alice", endpoint=endpoint) as alice,
        pytest.raises(Restarted),
    ):
        alice.cancel("noised", office.job("mistyped"))
    with refusing("allowance of 1"):
        office.give("noised", "meant", office.payroll)
    office.alice.cancel("noised", office.job("mistyped"))
    office.give("noised", "meant", office.payroll)
    with office.party("bob") as bob:
        bob.submit("noised", office.job("meant"), {"wage": [1, 2]})
    with pytest.raises(Refused, match="past cancelling"):
        office.alice.cancel("noised", office.job("meant"))
    with refusing("allowance of 1"):
        office.give("noised", "more", office.payroll)
