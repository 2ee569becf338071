"""Homomorphic evaluation. The slow tests need the opt-in build, which `make test-slow` makes."""

import hashlib
import json
import random
import subprocess

import hushgate
import numpy as np
import pytest
from hushgate import HushgateError, Refused, installation, tables
from hushgate.audit import checks, recording
from hushgate.kinds.part import Part
from hushgate.link.connection import Connection
from hushgate.party import fhe
from hushgate.party.job import Job
from hushgate.party.party import client_of, evaluators_of, store_of
from hushgate.trial import local
from hushgate.trial.protected import COMPARISON

from tests.support.paths import FORMATS
from tests.support.random_circuits import random_circuit
from tests.support.sites import NO_COVER, Site

LEAST, MOST = -(2**31), 2**31 - 1
SEEDS = (1, 2)
SAMPLES = FORMATS / "fhe-version-1"
COMPARE = """
[functions.compare]
circuit = "compare.py"
protection = "fhe"
inputs = { a = "alice", b = "alice" }
outputs = { a_is_richer = ["alice"] }
"""
# Cover work on the idle workers would take the cores from the one that has a gate to run.
FAST = NO_COVER + "packets_per_second = 4000\n[store]\ntick_ms = 0.25\n"
EDGES = """
from hushgate.authoring import *

@function
def edges(a: Bool, b: Bool):
    return {"same": a, "inverse": ~b, "never": a ^ a, "always": a | ~a}
"""


def marked(name, circuit, inputs, outputs):
    owned = [", ".join(f'{port} = "alice"' for port in side) for side in (inputs, outputs)]
    return (
        f'\n[functions.{name}]\ncircuit = "{circuit}"\nprotection = "fhe"\n'
        f"inputs = {{ {owned[0]} }}\noutputs = {{ {owned[1]} }}\n"
    )


@pytest.fixture
def site(site):
    site.write("compare.py", COMPARISON)
    return site


@pytest.mark.parametrize(
    "change", [('b = "alice"', 'b = "bob"'), ('["alice"]', '["bob"]'), ('"]', '", "bob"]')]
)
def test_everything_must_belong_to_one_owner(site, change):
    with pytest.raises(HushgateError, match="must belong to one party"):
        site.build(COMPARE.replace(*change))


def test_without_the_opt_in_build_the_tools_say_how_to_get_it(site, monkeypatch):
    monkeypatch.setattr(installation, "FHE_EVALUATOR", site.folder / "absent")
    with pytest.raises(HushgateError, match=r"patent licence.*make fhe"):
        site.build(COMPARE)


def test_the_default_evaluator_refuses_the_mode_and_has_none_of_its_library(site, monkeypatch):
    monkeypatch.setattr(installation, "FHE_EVALUATOR", installation.EVALUATOR)
    with pytest.raises(Refused, match='built without the placement "fhe"'):
        site.serve(COMPARE)
    assert b"tfhe" not in installation.EVALUATOR.read_bytes()


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("fhe")) as site:
        site.write("compare.py", COMPARISON)
        site.write("edges.py", EDGES)
        text = COMPARE + marked("edges", "edges.py", "ab", ["same", "inverse", "never", "always"])
        # The last one is longer than the window in which gates run out of order.
        for seed, gates in zip(SEEDS, (150, 1500), strict=True):
            site.write(f"{seed}.txt", random_circuit(seed, gates, 11))
            text += marked(f"random{seed}", f"{seed}.txt", ["in0", "in1"], ["out0"])
        site.build(text + FAST)
        yield site.start(HUSHGATE_WORKERS="3").provision(timeout=300)


@pytest.fixture
def alice(blind):
    with blind.party("alice", timeout=600) as party:
        yield party


def prepared(party, id, a=1, b=2):
    """The client, and a job of ciphertexts with its inputs."""
    client, owner = client_of(party), evaluators_of(party)
    job = Job.named(client.identity, "compare", id)
    owner.offer_key(job)
    packed = tables.pack(job.function.inputs(), {"a": a, "b": b})
    return client, owner.carried(job), owner.encrypt(job, packed)


@pytest.mark.slow
class TestOptInBuild:
    @pytest.mark.parametrize(
        ("a", "b"),
        [
            (MOST, LEAST),
            (LEAST, LEAST),
            (MOST, MOST - 1),
            (-1, 0),
        ],
    )
    def test_the_comparison_is_right_at_the_ends_of_the_range(self, alice, a, b):
        outputs = alice.submit("compare", f"ends{a}_{b}", {"a": a, "b": b})
        assert outputs["a_is_richer"].tolist() == [a > b]

    @pytest.mark.parametrize("seed", SEEDS)
    def test_random_circuits_agree_with_the_engine(self, blind, alice, seed):
        inputs = dict(
            zip(("in0", "in1"), random.Random(seed).sample(range(1 << 11), 2), strict=True)
        )
        expected = hushgate.load_circuit(blind.folder / f"{seed}.txt").evaluate(inputs)["out0"]
        assert alice.submit(f"random{seed}", "job", inputs)["out0"].tolist() == [expected]

    def test_constants_and_bare_wires_can_be_outputs(self, blind):
        blind.run("alice", "submit edges --job edges --input a=1 --input b=1 --no-wait")
        outputs = json.loads(blind.run("alice", "job result edges --job edges --json"))
        assert outputs == {"same": True, "inverse": False, "never": False, "always": True}

    def test_only_ciphertexts_travel_and_the_key_only_once(self, alice, monkeypatch):
        prepared(alice, "unused")
        sent, exchange = [], Connection.exchange

        def watching(self, *requests, **options):
            sent.extend(it.body for it in requests if it.body)
            return exchange(self, *requests, **options)

        monkeypatch.setattr(Connection, "exchange", watching)
        for job in ("one", "two"):
            alice.submit("compare", job, {"a": 0, "b": 0})
        first, second = (np.frombuffer(body, np.uint8) for body in sent)
        assert np.mean(first == second) < 0.01
        with pytest.raises(HushgateError, match="runs under FHE"):
            alice.inputs.put("plain", "compare", {"a": 1})

    @pytest.mark.parametrize("change", [-3224, -1, 1])
    def test_a_ciphertext_of_the_wrong_size_is_refused(self, alice, change):
        client, job, encrypted = prepared(alice, "size")
        body = (encrypted["a"].tobytes() + b"\0")[: encrypted["a"].size + change]
        with pytest.raises(Refused, match="wrong length"):
            client.connection.exchange(job.request("submit", body, ports=["a"]))

    @pytest.mark.parametrize(
        ("offset", "cause"),
        [
            (0, "not a ciphertext"),
            (8, "another version"),
            (12, "other parameters"),
            (16, "another key"),
        ],
    )
    def test_a_ciphertext_of_the_wrong_kind_is_refused(self, alice, offset, cause):
        client, job, encrypted = prepared(alice, f"kind{offset}")
        encrypted["b"] = encrypted["b"].copy()
        encrypted["b"][0, offset] ^= 2
        with pytest.raises(Refused, match=f"input b is refused.*{cause}"):
            client.submit(job, encrypted)

    def test_the_measurement_is_its_own(self, blind, alice):
        assert alice.report["measurement"] == blind.run("alice", "measurement --fhe").strip()
        default = hashlib.sha256(installation.EVALUATOR.read_bytes()).hexdigest()
        with pytest.raises(hushgate.AttestationError, match="the measurement is"):
            blind.party("alice", measurements=[default])
        assert b"tfhe" in installation.FHE_EVALUATOR.read_bytes()

    def test_a_key_of_other_parameters_is_refused_and_a_new_key_takes_over(self, blind):
        with blind.party("alice", state=blind.folder / "new", timeout=600) as alice:
            client, job, encrypted = prepared(alice, "old-key")
            port = job.function.inputs()[-1]
            key = bytearray(fhe._tool("evaluation-key", given=evaluators_of(alice)._secret()))
            key[12] = 2
            alice.inputs.delete(fhe.STORED_KEY)
            store_of(alice).put(fhe.STORED_KEY, Part([port], 1, bytes(key)))
            with pytest.raises(Refused, match=r"evaluation_key is refused.*other parameters"):
                client.submit(job, encrypted, [fhe.STORED_KEY])
            alice.inputs.delete(fhe.STORED_KEY)
            assert alice.submit("compare", "new-key", {"a": 2, "b": 1})["a_is_richer"].all()

    def test_the_stored_key_outlasts_a_restart(self, blind):
        with blind.party("alice", timeout=600) as alice:
            prepared(alice, "unused")
            receipt = store_of(alice).receipt(fhe.STORED_KEY)
        blind.kill()
        with blind.start(HUSHGATE_WORKERS="1").provision().party("alice", timeout=600) as alice:
            assert alice.submit("compare", "restarted", {"a": 2, "b": 1})["a_is_richer"].all()
            assert store_of(alice).receipt(fhe.STORED_KEY) == receipt

    @pytest.mark.parametrize(
        ("more", "workers", "cause"),
        [
            ("", "0", "needs worker threads"),
            ('fhe_memory = "100 MB"', "1", "fhe_memory is 100000000"),
        ],
    )
    def test_it_is_refused_without_threads_or_memory(self, site, more, workers, cause):
        site.build(COMPARE + more)
        with pytest.raises(Refused, match=cause):
            site.start(HUSHGATE_WORKERS=workers).provision()

    def test_a_key_and_a_ciphertext_of_version_1_still_decrypt(self):
        given = (SAMPLES / "secret").read_bytes() + (SAMPLES / "five").read_bytes()
        assert fhe._tool("decrypt", "3", given=given) == b"\5"

    def test_the_audit_passes_while_jobs_run(self, site, caplog):
        recorded = recording.record(site.describe(COMPARE), 3)
        # The audit presumes links that last, and an overloaded machine can lose one.
        if "Reconnecting" in caplog.text:
            recorded = recording.record(site.folder / "deployment.toml", 3)
        assert all(phase.jobs for phase in recorded.phases[1:])
        assert [finding for finding in checks.judge(recorded) if not finding.holds] == []

    def test_the_demo(self):
        said = subprocess.check_output([*local.HUSHGATE, "demo", "fhe"], text=True)
        results = [line for line in said.lower().splitlines() if "| a_is_richer" in line]
        assert ["true" in line for line in results] == [True, False]
