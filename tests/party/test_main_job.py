import json
import os
import subprocess
import sys

import hushgate
import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hushgate import installation
from hushgate.trial import example, local

from tests.support.paths import ROOT
from tests.support.sites import run_script

KEY, BLOCK = "0x000102030405060708090a0b0c0d0e0f", "0x00112233445566778899aabbccddeeff"
FIPS_197 = "0x69c4e0d86a7b0430d8cdb78070b4c55a"


def test_aes_gives_the_standards_answer_to_its_recipient_alone(site, shared):
    site.describe(f"""
        [functions.encrypt]
        circuit = "{shared}/circuits/bristol_fashion/aes_128.txt"
        inputs = {{ in0 = "alice", in1 = "bob" }}
        outputs = {{ out0 = ["bob"] }}
        max_rows = 100000

        [network]
        packets_per_second = 1000
    """)
    site.run("provider", "build deployment.toml -o out")
    site.start().run("provider", "provision out")
    with site.spawn("alice", f"submit encrypt --job 1 --input in0={KEY} --json") as alice:
        bobs = site.run("bob", f"submit encrypt --job 1 --input in1={BLOCK} --json")
        assert (json.loads(bobs), alice.communicate()[0]) == ({"out0": FIPS_197}, "{}\n")
    assert "not a recipient" in site.refused("alice", "job result encrypt --job 1")

    blocks = np.random.default_rng(1).bytes(16 * 100_000)
    site.write("blocks.csv", "in1\n" + "".join(f"0x{it}\n" for it in blocks.hex(" ", 16).split()))
    site.run("alice", f"submit encrypt --job 2 --input in0={KEY} --batch 100000 --no-wait")
    heading, *rows = site.run("bob", "submit encrypt --job 2 --table blocks.csv").split()
    expected = (
        Cipher(algorithms.AES(bytes.fromhex(KEY[2:])), modes.ECB()).encryptor().update(blocks)
    )
    assert heading == "out0"
    assert b"".join(int(row, 0).to_bytes(16) for row in rows) == expected


def test_three_parties_and_a_recipient_who_gives_nothing(serving):
    serving.run("alice", "submit vote --job 1 --input a=true --no-wait")
    assert serving.run("dave", "job status vote --job 1") == "waiting for bob, carol\n"
    serving.run("bob", "submit vote --job 1 --input b=false --no-wait")
    assert serving.run("carol", "submit vote --job 1 --input c=true") == "carried = true\n"
    assert serving.run("dave", "job result vote --job 1") == "all = false\n"
    assert serving.run("alice", "job result vote --job 1 --json") == '{"carried": true}\n'


def test_the_api_takes_and_returns_arrays(serving):
    a, b = np.random.default_rng(2).integers(0, 1 << 32, (2, 5000))
    with serving.party("alice") as alice, serving.party("bob") as bob:
        assert alice.submit("add", "arrays", {"a": a}, wait=False) == {}
        assert np.array_equal(bob.submit("add", "arrays", {"b": b})["total"], a + b)
        assert bob.result("add", "arrays")["total"].shape == (5000,)
        assert alice.status("add", "arrays").state == "done"
        assert bob.report["simulated"]


def test_every_use_of_simulation_says_so(serving):
    for line in ("attest", "job status add --job any", "inputs list"):
        with serving.spawn("alice", line) as process:
            assert "nothing is protected from the host" in process.communicate()[1]
    assert "SIMULATION" in (serving.folder / "host.log").read_text()


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(it, marks=[] if it in ("aes", "insurance") else pytest.mark.slow)
        for it in example.names()
    ],
)
def test_each_demo_runs_without_privileges_and_leaves_nothing_at_home(name, tmp_path):
    # A user namespace in which root is a plain user takes its capabilities away.
    as_user = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    home = {"HOME": str(tmp_path), "XDG_STATE_HOME": "", "XDG_CACHE_HOME": ""}
    command = [*as_user, *local.HUSHGATE, "demo", name]
    story = subprocess.check_output(command, env=os.environ | home, text=True)
    assert list(tmp_path.iterdir()) == []
    assert "rehearsal without SGX" in story
    assert story.count("datagrams of 1,232 bytes each") >= 3
    assert {"aes": FIPS_197, "insurance": "premium = "}.get(name, "Done.") in story
    if name == "insurance":
        assert "WARNING" not in story


def test_the_commands_that_init_prints_work_as_written(tmp_path):
    folder = "it's a $(trial)"
    printed = subprocess.check_output([*local.HUSHGATE, "init", folder], cwd=tmp_path, text=True)
    assert run_script(printed, tmp_path).count("richer = alice") == 2
    again = subprocess.run([*local.HUSHGATE, "init", folder], cwd=tmp_path, capture_output=True)
    assert b"not empty" in again.stderr


def test_the_providers_script(site):
    site.build()
    script = [
        sys.executable,
        ROOT / "scripts/provision.py",
        "deployment.toml",
        "provider.key",
        site.endpoint,
    ]
    site.start()
    refused = subprocess.run(script, cwd=site.folder, capture_output=True, text=True)
    assert refused.returncode == 1
    assert "--allow-simulated" in refused.stderr
    said = subprocess.check_output([*script, "--allow-simulated"], cwd=site.folder, text=True)
    assert hushgate.Manifest.load(site.out / "manifest.json").hash in said
    assert site.add("1") == [5]


def test_the_loader_runs_the_evaluator_that_is_in_the_image(site, monkeypatch, tmp_path):
    altered = tmp_path / "altered"
    altered.write_bytes(installation.EVALUATOR.read_bytes() + b"altered")
    with monkeypatch.context() as patch:
        patch.setattr(installation, "EVALUATOR", altered)
        site.build()
    digest = subprocess.check_output(["sha256sum", altered], text=True)[:64]
    with pytest.raises(hushgate.AttestationError, match=f"the measurement is {digest}"):
        site.start().provision()
    site.provision(measurements=[digest])
    assert digest in site.refused("alice", "attest")
    assert digest in site.run("alice", f"attest --measurement {digest}")
