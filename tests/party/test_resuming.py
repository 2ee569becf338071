"""Once the keepers are lost, an owner unlocks what its records list as live, and pays again."""

import json
from dataclasses import replace
from decimal import Decimal

import hushgate
import pytest
from hushgate import once
from hushgate.link.connection import Connection
from hushgate.party import client, resuming
from hushgate.party.party import client_of

from tests.support import cutting
from tests.support.dishonest import GROUP_FUNCTIONS, ONE_TIME, RawClient, clone, frozen
from tests.support.sites import FUNCTIONS, NO_COVER, SMALL_STORE
from tests.support.studies import described


def states(party, **options):
    return {it.name: it.state for it in party.resume(**options)}


def keep_store(site):
    with frozen(site.process):
        site.copy_store("store.img", "older.img")


def put_older_store_back(site):
    site.kill()
    site.copy_store("older.img", "store.img")
    site.restart()


def test_a_survey_loses_no_answer_and_says_whose_is_locked(site):
    site.serve(described(site) + NO_COVER)
    for name, wage in (("alice", 10), ("bob", 20)):
        site.run(name, f"submit pay --job 1 --input wage={wage} --no-wait")
    site.restart()
    site.run("carol", "submit pay --job 1 --input wage=30 --no-wait")
    locked = "locked until its owner runs `hushgate resume`: the input of alice (you), bob\n"
    assert site.run("alice", "job status pay --job 1") == f"waiting for alice, bob; {locked}"
    assert site.run("alice", "job list") == f"pay --job 1: waiting for alice, bob; {locked}"
    assert "`hushgate resume`" in site.refused("alice", "submit pay --job 1 --input wage=10")

    assert "would be unlocked" in site.run("alice", "resume --dry-run")
    done = site.attempt("alice", "resume")
    assert done.stdout == "input to job pay/1: unlocked, for up to 10 more rows\n"
    assert "may be used a second time" in done.stderr
    assert "input of bob is there but locked" in site.refused("dave", "job close pay --job 1")
    # What was unlocked once is still the first evaluator's to seal.
    site.restart()
    for name in ("alice", "bob", "carol"):
        (item,) = json.loads(site.run(name, "resume --json"))["items"]
        assert (item["name"], item["state"], item["rows"]) == ("pay/1", "unlocked", 10)
    assert site.run("dave", "job result pay --job 1") == "staff = 3\ntotal = 60\n"
    assert site.run("alice", "resume") == ""


def test_a_second_use_is_charged_once_and_needs_room_in_the_allowance(site):
    with site.serve(described(site) + NO_COVER).party("alice") as alice, site.party("bob") as bob:
        alice.submit("heads", "1", {"wage": [1, 2]}, wait=False, dataset="staff")
        alice.inputs.put("rate", "add", {"a": 100})
        alice.inputs.grant("rate", ["add"], 5, allowance=6)
        bob.submit("add", "1", {"b": [1, 2]})
        bob.inputs.put("staff", "heads", {"wage": [5]})
        bob.inputs.grant("staff", ["heads"], epsilon=1.5, jobs=["other"])
    site.restart()
    assert "3 rows left for add, locked until you run" in site.run("alice", "inputs list")
    done = site.attempt("alice", "resume")
    assert done.returncode == 1 and done.stdout.count(": refused, for up to ") == 2
    assert "--allowance" in done.stdout and "--epsilon-allowance" in done.stdout
    with RawClient(site, "bob") as rival:
        assert rival.guesses("add/2", 1) == []
        # Its own keys open nothing of alice's.
        item = {
            "input": {"function": "heads", "id": "1", "member": None, "turn": None, "loan": None}
        }
        sealer = next(iter(rival.ask("GET", "locked")[1]["sealers"]))
        assert rival.ask("POST", "resume", rival.key.resuming(sealer, json.dumps(item)))[0] == 404

    with site.party("alice") as alice, site.party("bob") as bob:
        assert set(states(alice, allowance=8, epsilon_allowance=1, dry_run=True).values()) == {
            "unlocked"
        }
        assert set(states(alice).values()) == {"refused"}
        found = alice.resume(allowance=8, epsilon_allowance=1)
        assert [(it.name, it.state, it.rows, it.epsilon) for it in found] == [
            ("rate", "unlocked", 3, None),
            ("heads/1", "unlocked", 10, Decimal("0.5")),
        ]
        assert bob.result("add", "2")["total"] == [100]
        assert [it.rows_left for it in alice.inputs.list()] == [2]
        with pytest.raises(hushgate.HushgateError, match="allowance of 8 rows for rate is used up"):
            alice.inputs.grant("rate", ["add"], 1)
        with pytest.raises(hushgate.HushgateError, match="of which 1 is spent"):
            alice.submit("heads", "2", {"wage": [1, 2]}, wait=False, again=True)
        assert states(bob, epsilon_allowance=2.5) == {"staff": "refused"}
        (grant,) = bob.resume(epsilon_allowance=3)
        assert (grant.state, grant.rows, grant.epsilon) == ("unlocked", None, Decimal("1.5"))


def test_an_older_store_brings_back_nothing_that_was_withdrawn_replaced_or_used(site):
    with site.serve(FUNCTIONS + SMALL_STORE + NO_COVER).party("alice") as alice:
        for value, name in enumerate(("revoked", "regranted", "lent")):
            alice.inputs.put(name, "add", {"a": value})
        for name in ("revoked", "regranted"):
            alice.inputs.grant(name, ["add"], 9, jobs=[f"by-{name}"])
        jobs = ["cancelled", "replaced", "used", "waits"]
        for job in jobs:
            alice.submit("add", job, {"a": 7}, wait=False)
        alice.submit("add", "lent", stored=["lent"], wait=False)
        keep_store(site)
        alice.inputs.revoke("revoked")
        alice.inputs.grant("regranted", ["add"], 1, jobs=["by-regranted"])
        for job in ("cancelled", "lent"):
            alice.cancel("add", job)
        alice.submit("add", "replaced", {"a": 8}, wait=False, replace=True)
        alice.submit("add", "replaced", {"a": 8}, wait=False)
        site.run("bob", "submit add --job used --input b=0")
        assert alice.status("add", "used").state == "done"
        alice.submit("add", "later", {"a": 9}, wait=False)
    put_older_store_back(site)
    with site.party("alice") as alice, RawClient(site, "bob") as rival:
        found = {(it.name, it.state) for it in alice.resume()}
        withheld = ["revoked", "regranted", "add/cancelled", "add/replaced", "add/used", "add/lent"]
        assert found == {
            ("add/waits", "unlocked"),
            *((it, "withheld") for it in withheld),
            *((it, "missing") for it in ("regranted", "add/replaced", "add/later")),
        }
        tried = [*jobs, "lent", "later", "by-revoked", "by-regranted"]
        assert [it for it in tried if rival.guesses(f"add/{it}", 1)] == ["waits"]
    assert "add/later is missing" in site.refused("alice", "resume")


def test_what_is_locked_can_be_withdrawn_but_not_from_the_earlier_evaluator(site):
    with site.serve(FUNCTIONS + SMALL_STORE + NO_COVER).party("alice") as alice:
        alice.inputs.put("rate", "add", {"a": 1})
        alice.inputs.grant("rate", ["add"], 9, jobs=["granted"])
        alice.submit("add", "sent", {"a": 2}, wait=False)
    keep_store(site)
    with clone(site) as endpoint, site.party("alice", endpoint=endpoint) as alice:
        for line in ("inputs revoke rate", "job cancel add --job sent"):
            assert "has not confirmed" in site.refused("alice", line, ENDPOINT=endpoint)
        assert alice.resume() == [] and not alice.inputs.list()[0].functions
        with pytest.raises(
            hushgate.Restarted, match=r"may still run it.*says that it is cancelled"
        ):
            alice.status("add", "sent")
    with RawClient(site, "bob") as rival:
        assert rival.guesses("add/granted", 1) + rival.guesses("add/sent", 1) == [1, 2]
    put_older_store_back(site)
    with site.party("alice") as alice:
        assert states(alice) == {"rate": "withheld", "add/sent": "withheld"}
        alice.inputs.revoke("rate", assume_gone=True)
        alice.cancel("add", "sent", assume_gone=True)
        assert alice.resume() == []


def test_only_what_went_to_its_sealer_is_unlocked(site, monkeypatch):
    """Whoever writes the store can seal anything under a key of its own, to any party."""
    site.serve(FUNCTIONS + SMALL_STORE + NO_COVER)
    for name, port in (("alice", "a"), ("bob", "b"), ("carol", "c")):
        site.run(name, f"submit vote --job 1 --input {port}=true" + " --no-wait" * (port != "c"))
    with site.party("alice") as alice:
        alice.submit("add", "1", {"a": 1}, wait=False)
        alice.inputs.put("rate", "mix", {"a": bytes(32)})
        alice.inputs.grant("rate", ["mix"], 9)
    routes, listing, exchange = [], client.list_locked, Connection.exchange

    def forged(connection):
        return [replace(it, sealer=site.keys["provider"]) for it in listing(connection)]

    def noting(self, *requests, **options):
        routes.extend(it.route for it in requests)
        return exchange(self, *requests, **options)

    with site.restart().party("alice") as alice, site.party("dave") as dave:
        with monkeypatch.context() as patch:
            for module in (client, resuming):
                patch.setattr(module, "list_locked", forged)
            patch.setattr(Connection, "exchange", noting)
            assert "unlocked" not in [it.state for it in alice.resume()]
            with pytest.raises(hushgate.AttestationError, match="which you have not attested"):
                dave.result("vote", "1")
            with pytest.raises(hushgate.Restarted, match="sent to another evaluator"):
                alice.result("vote", "1")
            assert "list_locked" in routes and "resume" not in routes
        # Dave never spoke to the evaluator that ran it.
        assert dave.result("vote", "1")["all"] == [True]
        for _ in ("once", "and again"):
            assert alice.result("vote", "1")["carried"] == [True]


def test_a_forged_list_lowers_no_charge_and_spares_no_second_run_its_consent(site, monkeypatch):
    with site.serve(FUNCTIONS + SMALL_STORE + NO_COVER).party("alice") as alice:
        alice.inputs.put("rate", "add", {"a": 1})
        alice.inputs.grant("rate", ["add"], 3, allowance=7)
        alice.submit("vote", "1", {"a": True}, wait=False)
    listing = client.list_locked

    def with_decoys(connection):
        grants = [it for it in listing(connection) if it.kind == "grant"]
        spent = [replace(it, grant={**it.grant, "rows_left": 0}) for it in grants]
        return [*grants, *spent, *(replace(it, stored_input="other") for it in spent)]

    def as_outputs(connection):
        return [replace(it, kind="outputs") for it in listing(connection) if it.kind == "input"]

    with site.restart().party("alice") as alice:
        monkeypatch.setattr(client, "list_locked", as_outputs)
        with pytest.raises(hushgate.Restarted, match="is locked"):
            alice.result("vote", "1")
        with pytest.raises(hushgate.Restarted, match="again=True"):
            alice.submit("vote", "1", {"a": True}, wait=False)
        # Nor does a cancellation here pass for the end of the job where it was sent.
        forged = as_outputs(client_of(alice).connection)
        monkeypatch.setattr(client, "list_locked", lambda _: forged)
        with RawClient(site, "alice") as own:
            assert own.ask("DELETE", "jobs/vote/1")[0] == 200
        with pytest.raises(hushgate.Restarted, match="may still run it"):
            alice.result("vote", "1")
        monkeypatch.setattr(resuming, "list_locked", with_decoys)
        assert states(alice)["other"] == "withheld"
        alice.inputs.grant("rate", ["add"], 5)
        assert [it.rows_left for it in alice.inputs.list()] == [1]


def test_a_dry_run_adds_up_the_charges(site):
    with site.serve(described(site) + NO_COVER).party("alice") as alice:
        for job in ("1", "2"):
            rows = {"wage": [1, 2]}
            alice.submit("heads", job, rows, wait=False, again=True, epsilon_allowance=1.5)
    with site.restart().party("alice") as alice:
        expected = {"heads/1": "unlocked", "heads/2": "refused"}
        assert states(alice, dry_run=True) == states(alice) == expected


def test_the_wrong_manifest_ends_no_input(site):
    site.serve(FUNCTIONS + SMALL_STORE + NO_COVER)
    site.run("alice", "submit add --job 1 --input a=1 --no-wait")
    other = FUNCTIONS.replace('total = ["bob"]', 'total = ["bob", "dave"]')
    hushgate.build(site.describe(other + SMALL_STORE + NO_COVER), site.folder / "other")
    for _ in ("while it waits", "and once it is locked"):
        said = site.attempt("alice", "resume", MANIFEST="other/manifest.json").stdout
        assert "add/1: refused: it was sent under other terms" in said
        site.restart()
    assert "add/1: unlocked" in site.run("alice", "resume")


def test_a_replacement_that_is_refused_leaves_the_input_live(site, monkeypatch):
    exchange = Connection.exchange

    def without_room(self, *requests, **options):
        if requests[0].route != "submit":
            return exchange(self, *requests, **options)
        refusal = hushgate.Refused("the journal has no room", "full")
        refusal.request = requests[0]
        raise refusal

    with site.serve(FUNCTIONS + SMALL_STORE + NO_COVER).party("alice") as alice:
        alice.submit("add", "1", {"a": 1}, wait=False)
        with monkeypatch.context() as patch, pytest.raises(hushgate.Refused, match="no room"):
            patch.setattr(Connection, "exchange", without_room)
            alice.submit("add", "1", {"a": 2}, wait=False, replace=True)
    with site.restart().party("alice") as alice:
        assert states(alice) == {"add/1": "unlocked"}
    assert site.run("bob", "submit add --job 1 --input b=0") == "total = 1\n"


def test_members_and_one_time_programs_resume_too(site):
    site.serve(GROUP_FUNCTIONS + ONE_TIME + SMALL_STORE + NO_COVER, top='groups = ["customers"]')
    with site.provider() as provider:
        provider.add_members("customers", [erin := site.keygen("erin")])
    site.run("erin", "submit offer --job 1 --input b=2 --no-wait")
    source, answer = site.folder / "deployment.toml", site.folder / "answer"
    waiting, redeemed = site.folder / "waiting", site.folder / "redeemed"
    with site.party("alice") as alice, site.party("bob") as bob:
        for program in (waiting, redeemed):
            once.create(alice, "garbled", source, {"a": 40}, program)
        once.redeem(bob, redeemed, {"b": 1}, answer)
    with site.restart().party("alice") as alice, site.party("bob") as bob:
        with pytest.raises(hushgate.Restarted, match="alice unlocks them with `hushgate resume`"):
            once.redeem(bob, waiting, {"b": 2}, answer)
        (tokens,) = alice.resume()
        assert tokens.state == "unlocked" and "on a second input" in tokens.detail
        for program, value in ((waiting, 2), (redeemed, 1)):
            once.redeem(bob, program, {"b": value}, answer)
            assert once.run(program, answer) == {"total": 40 + value}
        assert "offer/1: unlocked" in site.run("erin", "resume")
        alice.submit("offer", "1", {"a": 1}, member=erin, wait=False)
    assert site.run("erin", "job result offer --job 1") == "total = 3\n"


def test_a_resume_that_is_cut_can_be_repeated_and_pays_once(site):
    """It is cut around each of four items. The query's two tables are one each."""
    with site.serve(described(site) + NO_COVER).party("alice") as alice:
        tables = {"staff": {"id": [1], "team": ["a"]}, "pay": {"id": [1], "wage": [9]}}
        alice.submit("teams", "1", tables, wait=False)
        alice.inputs.put("rate", "add", {"a": 100})
        alice.inputs.grant("rate", ["add"], 5)
        alice.submit("heads", "1", {"wage": [1, 2]}, wait=False, dataset="heads")
    settings = site.restart().environment("alice")
    arguments = ["resume", "--allowance", "10", "--epsilon-allowance", "1"]
    # After the manifest and the list, 4 is just before an item's key is sent and 5 just after.
    for cut in (1, 3, *(4, 5) * 4):
        assert cutting.run(site.folder, settings, arguments, cut) == cutting.KILLED
    assert cutting.run(site.folder, settings, arguments) == 0
    with site.party("alice") as alice, site.party("dave") as dave:
        assert alice.resume() == []
        assert alice.status("heads", "1").missing == ["bob"]
        assert [(it.rows_left, it.is_locked) for it in alice.inputs.list()] == [(5, False)]
        dave.close_job("teams", "1")
        assert dave.result("teams", "1")["result"]["total"].tolist() == [9]
        with pytest.raises(hushgate.HushgateError, match="of which 1 is spent"):
            alice.submit("heads", "2", {"wage": [1, 2]}, wait=False, again=True)
