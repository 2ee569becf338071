"""The life of a study: lists, quorums, replacements, jobs that grants cover, and a new manifest."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import hushgate
import pytest
from hushgate import HushgateError, Refused, Restarted

from tests.support.dishonest import GROUP_FUNCTIONS, RawClient, clone, rows
from tests.support.sites import FUNCTIONS, PARTIES, SMALL_STORE
from tests.support.studies import STUDIES, described, wages


@pytest.fixture
def they(study):
    with ExitStack() as stack:
        yield SimpleNamespace(**{it: stack.enter_context(study.party(it)) for it in PARTIES})


def give(party, job, *numbers, again=True, **options):
    party.submit("pay", job, {"wage": list(numbers)}, wait=False, again=again, **options)


def total(party, job):
    return party.result("pay", job)["total"][0]


def listed(party, job):
    return [(it.status.state, it.status.missing) for it in party.jobs() if it.id == job]


def test_a_list_shows_what_waits_and_what_holds_results(study, they):
    give(they.alice, "listed", 1)
    for party in (they.alice, they.bob, they.dave):
        assert listed(party, "listed") == [("waiting", ["bob", "carol"])]
    assert "pay --job listed: waiting for bob, carol" in study.run("dave", "job list")
    give(they.bob, "listed", 2)
    give(they.carol, "listed", 3)
    assert total(they.carol, "listed") == 6
    assert listed(they.alice, "listed") == []
    assert listed(they.dave, "listed") == [("done", [])]
    they.dave.result("pay", "listed")
    assert listed(they.dave, "listed") == listed(they.carol, "listed") == []


def test_a_list_has_every_job_of_many_pages_and_none_for_a_stranger(study, they):
    for number in range(45):
        give(they.alice, f"page-{number}", number)
    assert len([it for it in they.bob.jobs("pay") if it.id.startswith("page-")]) == 45
    for number in range(45):
        they.alice.cancel("pay", f"page-{number}")
    assert not [it for it in they.bob.jobs() if it.id.startswith("page-")]
    with RawClient(study, "carol") as carol, RawClient(study, "provider") as provider:
        assert carol.ask("GET", "jobs/heads")[0] == provider.ask("GET", "jobs/pay")[0] == 403


def test_a_member_sees_only_its_own_jobs_and_an_owner_none_that_its_grant_serves(site):
    site.serve(GROUP_FUNCTIONS + SMALL_STORE, top='groups = ["customers"]')
    with site.provider() as provider:
        provider.add_members("customers", [site.keygen("one"), site.keygen("two")])
    with site.party("alice") as alice, site.party("one") as one, site.party("two") as two:
        one.submit("offer", "1", {"b": 1}, wait=False)
        assert [len(it.jobs()) for it in (alice, one, two)] == [1, 1, 0]
        alice.inputs.put("a", "offer", {"a": 5})
        alice.inputs.grant("a", ["offer"], 10, rows_per_member=10)
        one.submit("offer", "2", {"b": 1}, wait=False)
        assert total_of(one.result("offer", "1")) == 6
        assert [[it.id for it in party.jobs()] for party in (alice, one, two)] == [[], ["2"], []]


def total_of(outputs):
    return outputs["total"][0]


def test_a_mistyped_id_is_pointed_out(study, they):
    give(they.alice, "march", 1)
    study.write("one.csv", "wage\n5\n")
    said = {}
    for job in ("marhc", "march"):
        with study.spawn(
            "bob", f"submit pay --job {job} --table one.csv --no-wait --again"
        ) as command:
            said[job] = command.communicate()[1]
    assert "wait for you: " in said["marhc"] and "march" in said["marhc"]
    assert "wait for you" not in said["march"]


def test_a_recipient_closes_a_job_once_it_has_its_quorum(study, they):
    give(they.alice, "quorum", 10, 20)
    with pytest.raises(Refused, match="quorum of 2 parties, and has 1; missing are bob, carol"):
        they.dave.close_job("pay", "quorum")
    give(they.bob, "quorum", 3)
    with RawClient(study, "bob") as bob:
        assert bob.ask("POST", "jobs/pay/quorum/close")[0] == 403
        assert bob.ask("POST", "jobs/add/quorum/close")[1]["message"].startswith(
            "add has no quorum"
        )
    for _ in ("once", "and again"):
        assert "2 of 3 parties took part; absent: carol" in study.run(
            "dave", "job close pay --job quorum"
        )
    with pytest.raises(Refused, match="closed before your input was there"):
        give(they.carol, "quorum", 100)
    assert total(they.dave, "quorum") == 33
    assert they.dave.status("pay", "quorum").took_part == ["alice", "bob"]
    assert they.alice.status("pay", "quorum").took_part == []


def test_one_party_can_leave_a_job_with_a_quorum_but_not_end_it(study, they):
    for party, wage in ((they.alice, 1), (they.bob, 2)):
        give(party, "left", wage)
    assert study.run("bob", "job cancel pay --job left") == ""
    they.bob.inputs.put("late", "pay", {"wage": [2]})
    they.bob.inputs.grant("late", ["pay"], 10, jobs=["left"], again=True)
    with pytest.raises(Refused, match="you have withdrawn"):
        give(they.bob, "left", 2)
    give(they.carol, "left", 4)
    assert they.dave.close_job("pay", "left").took_part == ["alice", "carol"]
    assert total(they.dave, "left") == 5
    they.bob.inputs.delete("late")
    give(they.alice, "deserted", 1)
    for party, state in ((they.bob, "waiting"), (they.carol, "cancelled")):
        party.cancel("pay", "deserted")
        assert they.dave.status("pay", "deserted").state == state


def test_only_a_grant_that_names_the_job_joins_a_partial_one(study, they):
    for party, wage in ((they.alice, 7), (they.bob, 50)):
        party.inputs.put("rows", "pay", {"wage": [wage]})
        party.inputs.grant("rows", ["pay"], 100, again=True)
    give(they.carol, "standing", 0)
    assert total(they.carol, "standing") == 57
    they.bob.inputs.revoke("rows")
    with RawClient(study, "carol") as carol:
        carol.ask("PUT", "jobs/pay/partial/inputs", wages(0))
        assert carol.ask("POST", "jobs/pay/partial/close")[0] == 409
        they.alice.inputs.grant("rows", ["pay"], 100, jobs=["partial"], again=True)
        assert carol.ask("POST", "jobs/pay/partial/close")[1]["took_part"] == ["alice", "carol"]
    assert total(they.carol, "partial") == 7
    assert they.alice.inputs.list()[0].rows_left == 90
    for party in (they.alice, they.bob):
        party.inputs.delete("rows")


def tables(team, wage, id):
    return {"staff": {"id": [id], "team": [team]}, "pay": {"id": [id], "wage": [wage]}}


def by_team(party, job):
    return party.result("teams", job)["result"].values.tolist()


def test_a_query_runs_without_the_absent_and_without_half_of_a_partys_tables(study, they):
    they.alice.submit("teams", "half", tables("a", 5, 1), wait=False, again=True)
    with RawClient(study, "bob") as bob:
        row = they.bob.manifest.function("teams").inputs()[1]
        only_pay = hushgate.tables.pack([row], {"pay": {"id": [1], "wage": [100]}})["pay"]
        content = only_pay.tobytes().ljust(5 * row.byte_length, b"\0")
        assert bob.ask("PUT", "jobs/teams/half/inputs?port=pay", content)[0] == 200
    assert they.dave.close_job("teams", "half").took_part == ["alice"]
    assert by_team(they.dave, "half") == [["a", 5]]


def test_an_input_is_replaced_until_the_job_starts_and_never_after(they):
    with pytest.raises(Refused, match="no input of alice's to replace"):
        give(they.alice, "mended", 1, replace=True)
    give(they.alice, "mended", 100)
    for wage in (50, 1, 1):
        give(they.alice, "mended", wage, replace=True)
    with pytest.raises(Refused, match="different submission"):
        give(they.alice, "mended", 100)
    give(they.bob, "mended", 2)
    give(they.carol, "mended", 4)
    give(they.alice, "mended", 1, replace=True)
    with pytest.raises(Refused, match="has started"):
        give(they.alice, "mended", 9, replace=True)
    assert total(they.dave, "mended") == 7


def test_a_cut_or_late_replacement_leaves_the_input_that_stands(study, they):
    with RawClient(study, "alice") as alice:
        alice.ask("PUT", "jobs/pay/cut/inputs", wages(1))
        assert alice.ask("PUT", "jobs/pay/cut/replace/5/inputs", wages(10))[0] == 200
        assert alice.ask("PUT", "jobs/pay/cut/replace/4/inputs", wages(20))[0] == 409
        assert alice.ask("PUT", "jobs/pay/cut/replace/5/inputs", wages(30))[0] == 409
        stalled = alice.stall("jobs/pay/cut/replace/6/inputs", 20)
        stalled.sock.sendall(wages(40)[:19])
        give(they.bob, "cut", 0)
        they.dave.close_job("pay", "cut")
        stalled.sock.sendall(b"\0")
        assert stalled.sock.recv(100).startswith(b"HTTP/1.1 409")
    assert total(they.dave, "cut") == 10


def test_several_tables_are_replaced_all_at_once_or_not_at_all(study, they):
    for job in ("whole", "halved"):
        they.alice.submit("teams", job, tables("a", 5, 1), wait=False, again=True)
    they.alice.submit("teams", "whole", tables("b", 6, 2), wait=False, replace=True, again=True)
    with RawClient(study, "alice") as alice:
        empty = bytes(5 * they.alice.manifest.function("teams").inputs()[1].byte_length)
        answer = alice.ask("PUT", "jobs/teams/halved/replace/1/inputs?port=pay", empty)[1]
        assert "not whole" in answer["detail"]
    for job, expected in (("whole", [["b", 6]]), ("halved", [["a", 5]])):
        they.dave.close_job("teams", job)
        assert by_team(they.dave, job) == expected


def test_a_replacement_cannot_get_round_a_stated_batch_or_reach_a_clone(study, they):
    they.carol.submit("vote", "v", {"c": True}, wait=False)
    they.alice.submit("add", "batch", {"a": 5}, batch=2, wait=False)
    they.alice.submit("add", "batch", {"a": 6}, wait=False, replace=True)
    with RawClient(study, "bob") as bob:
        assert bob.ask("PUT", "jobs/add/batch/inputs", rows(1, 2, 3))[0] == 409
        assert bob.guesses("add/batch", 2) == [6, 7]
    with (
        clone(study) as endpoint,
        study.party("carol", endpoint=endpoint) as carol,
        pytest.raises(Restarted),
    ):
        carol.submit("vote", "v", {"c": False}, wait=False, replace=True)


def test_a_stored_input_can_take_the_place_of_a_sent_one(they):
    give(they.alice, "swapped", 1)
    they.alice.inputs.put("better", "pay", {"wage": [9]})
    they.alice.submit("pay", "swapped", stored=["better"], wait=False, replace=True, again=True)
    give(they.bob, "swapped", 0)
    they.dave.close_job("pay", "swapped")
    assert total(they.dave, "swapped") == 9
    they.alice.inputs.delete("better")


def test_only_a_recipients_submit_opens_a_job_that_grants_cover(study, they):
    for party, wage in ((they.alice, 1), (they.bob, 2), (they.carol, 4)):
        party.inputs.put("all", "pay", {"wage": [wage]})
        party.inputs.grant("all", ["pay"], 20, jobs=["covered", "by-a-giver", "third"], again=True)
    assert study.run("dave", "job result pay --job covered", 75, TIMEOUT="1")
    assert they.dave.status("pay", "covered").state == "waiting"
    with RawClient(study, "bob") as bob:
        assert bob.ask("POST", "jobs/pay/covered/open")[0] == 403
    assert "total = 7" in study.run("dave", "submit pay --job covered")
    assert "total = 7" in study.run("carol", "submit pay --job by-a-giver")
    with pytest.raises(Refused, match="exhausted"):
        they.dave.submit("pay", "third")
    for party in (they.alice, they.bob, they.carol):
        party.inputs.delete("all")


def test_a_one_time_program_is_neither_listed_nor_replaced(site):
    function = FUNCTIONS.partition("max_rows")[0] + 'protection = "one-time"\n'
    site.serve(function + SMALL_STORE)
    site.run("alice", "once create add --circuit sources.py:add --input a=5 -o program")
    with RawClient(site, "bob") as bob:
        assert bob.ask("GET", "jobs/add")[1]["jobs"] == []
        answer = bob.ask("PUT", "jobs/add/1/replace/1/inputs", rows(1))[1]
        assert "takes no replacement" in answer["message"]


def test_replicas_refuse_a_replacement_and_close_and_certify_a_job(site):
    site.serve(described(site, STUDIES.partition("[functions.teams]")[0]), top="replicas = 2")
    with RawClient(site, "alice") as alice:
        alice.ask("PUT", "jobs/pay/1/inputs", wages(1))
        assert (
            "replicas take no"
            in alice.ask("PUT", "jobs/pay/1/replace/1/inputs", wages(2))[1]["message"]
        )
    with clone(site) as second:
        both = {"endpoint": [site.endpoint, second]}
        with site.party("alice", **both) as alice, site.party("dave", **both) as dave:
            alice.submit("heads", "may", {"wage": [1]}, wait=False)
            assert listed(dave, "may") == [("waiting", ["bob"])]
            assert dave.close_job("heads", "may").took_part == ["alice"]
            assert dave.certificate("heads", "may").took_part == ["alice"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("quorum = 2", "quorum = 4", "from 1 to 3"),
        ("quorum = 2", 'quorum = 2\nplacement = "ring"', "a ring cannot have a quorum"),
        ("max_rows = 1000", "quorum = 1", "only joint statistics"),
        (
            "max_rows = 1000",
            "privacy = { epsilon = 1, rows_per_person = 1 }",
            "only joint statistics",
        ),
        ("epsilon = 0.5", "epsilon = 0", "above 0"),
        ("epsilon = 0.5", "epsilon = 0.0000001", "six places"),
        ("epsilon = 0.5", "epsilon = nan", "above 0"),
        ("epsilon = 0.5", "epsilon = 51", "protects nobody"),
    ],
)
def test_terms_that_cannot_hold_are_refused(site, old, new, cause):
    with pytest.raises(HushgateError, match=cause):
        site.build(described(site).replace(old, new))


def test_the_manifest_shows_the_terms_and_warns(study):
    shown = study.run("alice", "manifest show")
    for words in (
        "once 2 of the 3 parties have given",
        "1 colluding party learns the last one's part",
        "two results of pay over different parties can be subtracted",
        "staff: a count is within 6",
        "Certificates are on",
    ):
        assert words in shown


def test_a_late_joiner_costs_a_short_review_and_the_records_refuse_the_same_rows(site):
    early = STUDIES.partition("[functions.heads]")[0].replace("quorum = 2", "") + FUNCTIONS
    site.serve(described(site, early.replace("bob = 10, carol", "carol")))
    old = site.write("old.json", (site.out / "manifest.json").read_text())
    with site.party("alice") as alice:
        give(alice, "1", 1, 2, again=False)
        give(alice, "2", 2, 1, again=False)
    site.kill()
    site.serve(described(site, early.replace("max_rows = 1000", "max_rows = 9")))
    with site.party("alice") as alice:
        with pytest.raises(HushgateError, match="went to job pay/1, whose parties can differ"):
            give(alice, "3", 2, 1, again=False)
        give(alice, "3", 2, 1)
    shown = site.run("carol", f"manifest diff {old} out/manifest.json")
    assert "bob now gives" in shown and "so learn the part of bob" in shown
    assert "Function mix differs, and you take no part in it." in shown
    assert "max_rows, from 1,000 to 9" in site.run(
        "alice", f"manifest diff {old} out/manifest.json"
    )
    assert "WHAT IT COMPUTES" not in shown
    assert "the same" in site.run("alice", f"manifest diff {old} {old}")


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, it in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(it, (*path, key))
    else:
        yield path, value


def test_no_change_of_a_term_is_left_out_of_the_diff(study):
    from hushgate.deployment.comparing import changes

    text, tried = (study.out / "manifest.json").read_text(), 0
    old = hushgate.Manifest(text.encode())
    for path, value in leaves(json.loads(text)):
        terms = place = json.loads(text)
        for key in path[:-1]:
            place = place[key]
        other = {"dave": "alice", "alice": "dave", "bob": "dave", "carol": "dave"}.get(
            value, "ab" * 32
        )
        place[path[-1]] = value + 1 if isinstance(value, int) else other
        try:
            lines = changes(old, hushgate.Manifest(json.dumps(terms).encode()), None)
        except HushgateError:
            continue
        tried += 1
        news = [it for it in lines if not it.startswith("Function") and "the same." not in it]
        assert news or path[0] == "image", path
    assert tried > 60


def test_the_survey_demo(site):
    told = site.run("alice", "demo survey")
    assert "27 of 30 parties took part" in told and "Replaced your input" in told
    assert told.count("The evaluator has ended by signal 9") == 2
    assert "fits no enclave" not in told
    assert told.index("stops the evaluator") < told.index("These are organiser's outputs")
