"""Each refusal names its cause, and the evaluator goes on serving."""

import json

import hushgate
import pytest
from hushgate.trial.relay import Relay


@pytest.fixture(autouse=True)
def still_serving(request):
    yield
    if "serving" in request.fixturenames:
        assert request.getfixturevalue("serving").add(f"after-{abs(hash(request.node.name))}") == [
            5
        ]


def nothing_was_submitted(site, job):
    with site.party("bob") as bob:
        return bob.status("add", job).missing == ["alice", "bob"]


def test_an_evaluator_that_cannot_be_trusted_gets_no_input(serving):
    line = "submit add --job untrusted --input a=1 --no-wait"
    assert "simulated" in serving.refused("alice", line, ALLOW_SIMULATED="")
    assert "the measurement is" in serving.refused("alice", f"{line} --measurement {'0' * 64}")
    terms = json.loads((serving.out / "manifest.json").read_text())
    terms["functions"]["add"]["outputs"][0]["roles"] = ["alice"]
    serving.write("other.json", json.dumps(terms, indent=2) + "\n")
    said = serving.refused("alice", f"{line} --manifest other.json")
    assert "add has other terms than in your manifest" in said and "left out" not in said
    assert nothing_was_submitted(serving, "untrusted")


def test_a_strangers_key(serving):
    public = serving.keygen("eve")
    assert public in serving.refused("eve", "submit add --job 1 --input a=1")
    forged = (serving.out / "manifest.json").read_text().replace(serving.keys["alice"], public)
    serving.write("forged.json", forged)
    assert "does not admit this key" in serving.refused("eve", "attest --manifest forged.json")
    assert "not the provider's key" in serving.refused("eve", "provision out")


def test_bad_input_is_refused_before_a_datagram_is_sent(serving):
    serving.write("many.csv", "a\n" + "true\n" * 2)
    serving.write("gap.csv", "a,note\n1,x\n,y\n")
    with Relay(serving.endpoint) as relay:
        for line, cause in [
            ("add --job 1 --input b=1", "input b belongs to bob, not to alice"),
            ("add --job 1 --input a=4294967296", "a: "),
            ("add --job 1", "no value for a"),
            ("add --job 1 --table gap.csv", "row 3"),
            ("add --job 'a b' --input a=1", "cannot name a job"),
            ("sub --job 1 --input a=1", "no function sub"),
            ("vote --job 1 --table many.csv", "2 rows are more than max_rows"),
        ]:
            message = serving.refused("alice", f"submit {line}", ENDPOINT=relay.endpoint)
            assert cause in message
            assert "4294967296" not in message
    assert relay.seen == []


def test_a_second_different_submission(serving):
    for _ in range(2):
        serving.run("alice", "submit add --job twice --input a=1 --no-wait")
    assert "different submission" in serving.refused("alice", "submit add --job twice --input a=2")
    assert serving.run("bob", "submit add --job twice --input b=1") == "total = 2\n"


def test_a_second_provisioning_with_another_manifest(serving):
    hushgate.build(serving.describe(top='groups = ["others"]'), serving.folder / "other")
    assert "nothing was amended" in serving.refused("provider", "provision other")


def test_a_missing_party_is_named_and_the_input_stays(serving):
    message = serving.run("bob", "submit add --job late --input b=1 --timeout 1", 75)
    assert "waiting for alice" in message
    serving.run("alice", "submit add --job late --input a=1")
    assert serving.run("bob", "job result add --job late") == "total = 2\n"


def test_a_cancelled_job(serving):
    with serving.party("bob") as bob:
        bob.submit("add", "off", {"b": 1}, wait=False)
        serving.run("bob", "job cancel add --job off")
        assert "cancelled" in serving.refused("alice", "submit add --job off --input a=1")
        with pytest.raises(hushgate.Refused, match="cancelled"):
            bob.result("add", "off")
        assert bob.status("add", "off").state == "cancelled"


def test_a_refusal_leaves_the_connection_usable(serving):
    with serving.party("alice") as alice, serving.party("bob") as bob:
        alice.submit("add", "rows", {"a": range(20_000)}, wait=False)
        for rows in (3, 30_000) * 10:
            with pytest.raises(hushgate.Refused, match="20000 rows"):
                bob.submit("add", "rows", {"b": range(rows)})
        assert bob.submit("add", "rows", {"b": 1}, batch=20_000)["total"][-1] == 20_000


def test_a_job_is_not_sent_to_a_restarted_evaluator_without_again(site):
    site.serve().run("alice", "submit add --job 1 --input a=1 --no-wait")
    site.kill()
    assert "no evaluator answered" in site.refused("alice", "attest --timeout 0.5")
    assert "not provisioned" in site.start().refused("alice", "attest")
    site.provision()
    assert "--again" in site.refused("alice", "submit add --job 1 --input a=1 --no-wait")
    assert "locked" in site.run("alice", "job status add --job 1")
    assert nothing_was_submitted(site, "1")
    site.run("alice", "submit add --job 1 --input a=1 --no-wait --again")
    assert site.run("bob", "submit add --job 1 --input b=1") == "total = 2\n"


def test_a_failed_provisioning_can_be_tried_again(site):
    site.build()
    site.start()
    key, image = site.out / "provider/disk.img.key", site.out / "host/disk.img"
    offset = int((site.out / "host/disk.img.hashoffset").read_text())
    for file, position, cause in [
        (key, 0, "disk key does not open"),
        (image, 4200, "damaged"),
        (image, offset + 600, "damaged"),
    ]:
        good = file.read_bytes()
        file.write_bytes(good[:position] + bytes([good[position] ^ 1]) + good[position + 1 :])
        assert cause in site.refused("provider", "provision out")
        file.write_bytes(good)
    assert site.provision().add("1") == [5]


def test_a_provider_that_comes_too_early_is_told_to_provision(site):
    site.build()
    assert "is not provisioned" in site.start().refused("provider", "status out")


def test_an_output_file_that_would_stay_empty_is_refused(serving):
    line = "submit add --job unsaved --input b=1 --no-wait --output total.csv"
    assert "job result" in serving.run("bob", line, 2)
