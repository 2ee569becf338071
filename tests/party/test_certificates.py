"""Promise 11: a result can be proved, offline, and nothing else can."""

import hashlib
import json
import shutil

import hushgate
import pytest
from hushgate import AttestationError, HushgateError

from tests.support.dishonest import RawClient, clone
from tests.support.paths import ROOT
from tests.support.sites import FUNCTIONS, SMALL_STORE


def run_job(study, job, wage, **where):
    for name in ("alice", "bob"):
        with study.party(name, **where) as party:
            party.submit("pay", job, {"wage": [wage, 1]}, wait=False, again=True)
    with study.party("dave", **where) as dave:
        dave.close_job("pay", job)
        return json.loads(dave.certificate("pay", job).content)


@pytest.fixture(scope="module")
def fields(study):
    return run_job(study, "proved", 177)


def verify(study, fields, **options):
    file = study.write("certificate.json", json.dumps(fields))
    return hushgate.verify(file, study.out / "manifest.json", **{"allow_simulated": True} | options)


def test_an_outsider_reads_the_outputs_and_the_terms(study, fields):
    assert (fields["outputs"], fields["took_part"]) == (
        {"staff": [4], "total": [356]},
        ["alice", "bob"],
    )
    result = study.run("dave", "job result pay --job proved --certificate saved.json")
    shown = study.run("nobody", "verify saved.json", ENDPOINT="")
    assert shown.startswith(result)
    for words in (
        f"alice: {study.keys['alice']}",
        "Absent: carol",
        "SIMULATED",
        "proves one run",
        "chose the date",
    ):
        assert words in shown
    assert json.loads(study.run("nobody", "verify saved.json --json")) == {"staff": 4, "total": 356}
    assert "--allow-simulated" in study.refused("nobody", "verify saved.json", ALLOW_SIMULATED="0")
    with pytest.raises(AttestationError, match="trusted are only"):
        verify(study, fields, measurements=["00" * 32])


def test_it_has_one_recipients_outputs_and_nothing_that_depends_on_an_input(study, fields):
    with study.party("carol") as carol:
        assert json.loads(carol.certificate("pay", "proved").content)["outputs"] == {"total": [356]}
    with RawClient(study, "alice") as alice:
        assert alice.ask("GET", f"jobs/pay/proved/certificate?note={'00' * 32}")[0] == 403
    other = run_job(study, "other", 3)
    differing = {name for name in fields if fields[name] != other[name]}
    assert differing - {"date"} == {"job", "outputs", "packed_outputs", "signature"}


def flipped(text, at=-1):
    return f"{text[:at]}{int(text[at], 16) ^ 1:x}{text[at:][1:]}"


def test_a_change_of_any_field_is_refused(study, fields):
    assert verify(study, fields).outputs["total"] == [356]
    changes = [
        ("format", 1),
        ("format", 3),
        ("manifest_text", fields["manifest_text"] + " "),
        ("manifest_text", None),
        ("function", "heads"),
        ("job", "other"),
        ("member", study.keys["bob"]),
        ("recipient", "carol"),
        ("took_part", ["alice", "bob", "carol"]),
        ("outputs", {"staff": [4], "total": [357]}),
        ("outputs", {"staff": [4.0], "total": [356]}),
        ("outputs", {**fields["outputs"], "more": [1]}),
        ("date", "2026-12-01T00:00:00Z"),
        ("collateral", "{}"),
        ("comment", "approved"),
        *(
            (it, flipped(fields[it]))
            for it in ("manifest", "signer", "signature", "packed_outputs")
        ),
        *(("quote", flipped(fields["quote"], at)) for at in range(1, len(fields["quote"]), 199)),
    ]
    assert {name for name, _ in changes} >= fields.keys()
    for name, value in changes:
        with pytest.raises(HushgateError):
            verify(study, fields | {name: value})
    twice = study.write("twice.json", '{"job": "other", ' + json.dumps(fields)[1:])
    assert "a field twice" in study.refused("nobody", f"verify {twice}")


def test_another_manifest_and_a_key_without_a_quote_are_refused(study, fields):
    text, file = fields["manifest_text"], study.write("own.json", json.dumps(fields))
    for name, cause in (("bob", "other terms for pay"), ("provider", "another provider's")):
        other = study.write(
            "other.json", text.replace(study.keys[name], study.keygen(f"new-{name}"))
        )
        with pytest.raises(AttestationError, match=cause):
            hushgate.verify(file, other, allow_simulated=True)
    named = {
        "manifest": hashlib.sha256(f"{text} ".encode()).hexdigest(),
        "manifest_text": f"{text} ",
    }
    with pytest.raises(AttestationError):
        verify(study, fields | named)
    with clone(study) as endpoint:
        elsewhere = run_job(study, "at-a-clone", 5, endpoint=endpoint)
    with RawClient(study, "dave") as dave:
        asked_for = dave.ask("GET", f"quote?nonce={elsewhere['signer']}")[1].hex()
    for quote in (fields["quote"], asked_for):
        with pytest.raises(AttestationError, match="does not vouch for its signing key"):
            verify(study, elsewhere | {"quote": quote})


def test_submit_saves_one_for_a_batch_and_for_a_query(study):
    study.run("alice", "submit add --job sum --input a=5 --batch 2 --no-wait")
    study.write("b.csv", "b\n1\n2\n")
    assert "choose another name" in study.refused(
        "bob", "submit add --job sum --table b.csv --certificate b.csv"
    )
    printed = study.run("bob", "submit add --job sum --table b.csv --certificate sum.json")
    assert printed == "total\n6\n7\n" and study.run("nobody", "verify sum.json").startswith(printed)
    with study.party("alice") as alice, study.party("dave") as dave:
        alice.submit(
            "sizes", "1", {"people": {"team": ["a"]}}, wait=False, epsilon_allowance="none"
        )
        dave.certificate("sizes", "1").save(study.folder / "sizes.json")
        proved = hushgate.verify(study.folder / "sizes.json", dave.manifest, allow_simulated=True)
        assert proved.outputs["result"].equals(dave.result("sizes", "1")["result"])


def test_a_deployment_can_turn_them_off(site):
    site.serve(FUNCTIONS + SMALL_STORE, top="certificates = false")
    site.add("1")
    assert "Certificates are off" in site.run("bob", "manifest show")
    assert "turns certificates off" in site.refused("bob", "job result add --job 1 --certificate c")
    with RawClient(site, "bob") as bob:
        assert bob.ask("GET", f"jobs/add/1/certificate?note={'00' * 32}")[0] == 403


def test_the_sample_of_format_1_still_verifies(tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/study", tmp_path / "study")
    trust = {
        "measurements": [(folder / "measurement").read_text().strip()],
        "allow_simulated": True,
    }
    proved = hushgate.verify(folder / "certificate.json", folder / "manifest.json", **trust)
    assert (proved.took_part, proved.outputs["total"].tolist()) == (["alice", "bob"], [356])


def test_the_sample_of_format_2_still_verifies():
    file = ROOT / "tests/formats/certificate-2.json"
    manifest = hushgate.Manifest(json.loads(file.read_text())["manifest_text"].encode())
    measurements = file.with_suffix(".measurement").read_text().split()
    proved = hushgate.verify(file, manifest, measurements=measurements, allow_simulated=True)
    assert proved.outputs["total"].tolist() == [117]
