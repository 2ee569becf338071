"""A key has one set of records, wherever its file lies and whichever release wrote them."""

import json
import shutil
import sqlite3
from contextlib import closing

import hushgate
import pytest
from hushgate import HushgateError, Restarted
from hushgate.party.identity import Identity

from tests.support.paths import ROOT
from tests.support.sites import Site

SAMPLE = ROOT / "tests/formats/records-2"
"""Alice has spent 0.5 of 1 on payroll, and 0.5 on interns with no allowance. She has stored Rates
and spare, and granted 20 rows of Rates."""
PAYROLL, INTERNS = {"wage": [3, 2, 1]}, {"wage": [4, 5]}


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with Site(tmp_path) as site:
        shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
        hushgate.build(tmp_path / "deployment.toml", site.out)
        yield site.start().provision()


def give(site, key, job, rows, **options):
    with site.party(key, state=options.pop("state", None)) as party:
        party.submit("heads", job, rows, wait=False, **options)


def is_spent(site, key, rows, most):
    with pytest.raises(HushgateError, match=f"would pass the allowance of {most} "):
        give(site, key, "more", rows)
    return True


def test_what_version_2_has_recorded_still_counts(old):
    with old.party("alice") as alice:
        inputs = alice.inputs
        assert [(it.name, it.state) for it in inputs.list()] == [("Rates", "ok"), ("spare", "ok")]
        with pytest.raises(Restarted, match="sent to another evaluator"):
            alice.submit("heads", "1", PAYROLL)
        with pytest.raises(Restarted, match="granted to another evaluator"):
            inputs.grant("Rates", ["pay"], 20)
        with pytest.raises(Restarted, match="has not confirmed"):
            inputs.revoke("Rates")
        assert inputs.grant("Rates", ["pay"], 20, allowance=30, jobs=["one"]) == 10
        inputs.grant("spare", ["pay"], 10, jobs=["two"])
        with old.party("bob") as bob:
            assert bob.submit("pay", "two", {"wage": 100})["total"] == [117]
    give(old, "alice", "3", PAYROLL)
    assert is_spent(old, "alice", PAYROLL, 1) and is_spent(old, "alice", INTERNS, 0.5)
    with pytest.raises(HushgateError, match="you have interns, payroll, rates, spare"):
        give(old, "alice", "4", {"wage": [1, 2]})


@pytest.mark.parametrize("version", [3, 4])
def test_what_later_versions_have_recorded_still_counts(old, version):
    """Since the other sample, alice has spent the rest on payroll, and granted spare twice.

    With version 4 she has also given it to a job that waits.
    """
    shutil.copy(
        SAMPLE.with_name(f"records-{version}.sqlite"), old.folder / "alice.key.state/sent.sqlite"
    )
    assert is_spent(old, "alice", PAYROLL, 1) and is_spent(old, "alice", INTERNS, 0.5)
    with old.party("alice") as alice:
        # The first grant of spare was replaced, so it is not missed.
        missed = [it.name for it in alice.resume()]
        assert missed == ["pay/proved", "pay/waits"] * (version == 4) + ["Rates", "spare"]
        assert alice.inputs.grant("spare", ["pay"], 20, again=True) == 10


def test_an_older_copy_of_the_records_revives_nothing(old):
    with old.party("alice") as alice:
        alice.submit("pay", "1", stored=["spare"], wait=False)
        shutil.copytree(old.folder / "alice.key.state", old.folder / "copy.key.state")
        alice.cancel("pay", "1")
        alice.inputs.revoke("Rates", assume_gone=True)
    shutil.copy(old.folder / "alice.key", old.folder / "copy.key")
    records = Identity(old.out / "manifest.json", old.folder / "copy.key", None).records
    assert records.grants.holders("Rates") and records.jobs.holders("pay/1")
    assert records.live.inputs() == [] and "Rates" not in [it.name for it in records.live.grants()]


def test_a_link_or_a_copy_of_a_key_has_its_budgets(old):
    (old.folder / "link.key").symlink_to("alice.key")
    shutil.copy(old.folder / "alice.key", old.folder / "copy.key")
    give(old, "link", "3", PAYROLL)
    assert all(is_spent(old, it, PAYROLL, 1) for it in ("alice", "link", "copy"))
    assert [it.name for it in old.folder.glob("*.state")] == ["alice.key.state"]


def test_records_that_a_copy_has_gathered_are_added(old):
    shutil.copy(old.folder / "alice.key", old.folder / "new.key")
    give(old, "new", "3", PAYROLL, epsilon_allowance=5)
    before = (old.folder / "alice.key.state/sent.sqlite").read_bytes()
    for key in ("alice", "new", "alice"):
        assert is_spent(old, key, PAYROLL, 1) and is_spent(old, key, INTERNS, 0.5)
    with old.party("new") as alice:
        assert alice.inputs.grant("Rates", ["pay"], 20, allowance=30) == 10
        alice.inputs.delete("spare")
    assert old.run("alice", "inputs list").count("\n") == 1
    assert (old.folder / "alice.key.state/sent.sqlite").read_bytes() == before


def test_a_copied_folder_that_has_fallen_behind_does_not_pass_for_the_records(old):
    old.run("alice", "inputs list")
    shutil.copy(old.folder / "alice.key", old.folder / "copy.key")
    shutil.copytree(old.folder / "alice.key.state", old.folder / "copy.key.state")
    give(old, "copy", "3", PAYROLL)
    shutil.rmtree(old.folder / "state")
    assert is_spent(old, "copy", PAYROLL, 1)
    shutil.rmtree(old.folder / "alice.key.state")
    assert "alice.key.state, which is gone" in old.refused("copy", "inputs list")


def test_records_are_followed_when_they_move_and_missed_when_they_go(old):
    give(old, "alice", "3", PAYROLL)
    (old.folder / "alice.key.state").rename(old.folder / "elsewhere")
    assert "alice.key.state, which is gone" in old.refused("alice", "inputs list")
    old.run("alice", "inputs list --state elsewhere")
    assert is_spent(old, "alice", PAYROLL, 1)


def test_a_note_that_cannot_be_written_is_an_error_unless_the_records_are_named(old):
    nowhere = {"XDG_STATE_HOME": str(old.write("a-file", ""))}
    old.systems["alice"] = (None, nowhere)
    assert "Set XDG_STATE_HOME" in old.refused("alice", "inputs list")
    assert "Rates: ok" in old.run("alice", "inputs list --state alice.key.state")


def test_a_receipt_is_known_by_its_own_name_and_not_by_its_files(old):
    """On Windows and macOS, storing `rates` put its receipt into the file of `Rates`."""
    receipts = old.folder / "alice.key.state/receipts"
    (receipts / "spare.json").rename(receipts / "SPARE.json")
    shutil.copy(receipts / "Rates.json", receipts / "Rates copy.json")
    with old.party("alice") as alice, old.party("bob") as bob:
        alice.inputs.delete("Rates", assume_gone=True)
        alice.inputs.put("Spare", "pay", {"wage": [50, 50]}, dataset="other")
        shutil.rmtree(receipts)
        for name, total in (("spare", 17), ("Spare", 100)):
            alice.submit("pay", name, stored=[name], wait=False)
            assert bob.submit("pay", name, {"wage": 0})["total"] == [total]


def test_a_damaged_receipt_stops_the_upgrade_and_changes_nothing(old):
    state = old.folder / "alice.key.state"
    whole = (state / "receipts/spare.json").read_text()
    (state / "receipts/spare.json").write_text(whole[:50])
    assert "spare.json is not a receipt" in old.refused("alice", "inputs list")
    with closing(sqlite3.connect(state / "sent.sqlite")) as records:
        assert records.execute("PRAGMA user_version").fetchone() == (2,)
    (state / "receipts/spare.json").write_text(whole)
    identity = Identity(old.out / "manifest.json", old.folder / "alice.key", None)
    assert identity.records.receipts.get("spare") == json.loads(whole)
