"""The path of a real machine, rehearsed: Gramine's evaluator, its quotes, a PCCS and a package."""

import json
import os
import subprocess
import threading
import tomllib
from contextlib import contextmanager

import hushgate
import pytest
from hushgate import installation
from hushgate.attestation import measuring
from hushgate.attestation.gramine_files import Package
from hushgate.attestation.sizes import GIB
from hushgate.attestation.trust import Trust
from hushgate.host.runtimes.launch import Launch, evaluator_arguments
from hushgate.trial.relay import Relay

from tests.support import commands, mock_sgx
from tests.support.mock_sgx import TODAYS
from tests.support.sites import FUNCTIONS, SMALL_STORE, Site, eventually, read_until

TABLE = """
[attestation]
statuses = ["ConfigurationAndSWHardeningNeeded"]
flags = ["SMT", "DynamicPlatform", "CachedKeys"]
advisories = ["INTEL-SA-00289"]
"""


class Machine(Site):
    """A site whose evaluator is Gramine's, and whose peers know only a PCCS and a package."""

    def access(self, name, **options):
        return super().access(name, **(self.trust | options))

    def line(self, command):
        named = (f"--{name.replace('_', '-')}={it}" for name, it in self.trust.items())
        return " ".join([command, "--allow-simulated", *named]).replace("=True", "")

    @contextmanager
    def evaluator(self):
        launch, store = Launch.read(self.out / "host"), self.folder / "store.img"
        store.write_bytes(b"")
        os.truncate(store, launch.store_bytes + launch.journal_bytes)
        arguments = evaluator_arguments(launch.provider, self.endpoint, launch.image, store)
        command = [installation.for_gramine(installation.EVALUATOR), *arguments]
        with subprocess.Popen(command, env=self.aesmd.settings | {"HUSHGATE_WORKERS": "1"}) as it:
            try:
                yield
            finally:
                it.kill()


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder, server = tmp_path_factory.mktemp("machine"), mock_sgx.Server()
    with pytest.MonkeyPatch.context() as patch, Machine(folder) as site:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        patch.setenv("no_proxy", "127.0.0.1")
        package = mock_sgx.write_package(folder / "gramine.deb", mock_sgx.package_files())
        sizes = measuring.measurements(installation.EVALUATOR, Package.of(*package.values()))
        with (
            mock_sgx.quoting_service(folder / "device", server, sizes[4 * GIB]) as site.aesmd,
            mock_sgx.pccs(folder, server.collateral()) as site.pccs,
        ):
            site.trust = {"collateral": site.pccs.url, "self_signed_pccs": True, **package}
            yield site


def test_one_refusal_gives_the_table_with_which_a_job_runs(machine):
    machine.build()
    with machine.evaluator():
        refusal = machine.refused("provider", machine.line("provision out"))
        for obstacle in (
            "accepted are only: UpToDate. No update or setting gives one of those",
            "The flag SMT is not accepted. The operator can",
            "The flag DynamicPlatform is not accepted. Intel sets it",
            "The flag CachedKeys is not accepted",
            "# INTEL-SA-00615: Gramine has the mitigation",
            "# INTEL-SA-00289: this build does not mitigate it",
        ):
            assert obstacle in refusal
        table = mock_sgx.table_in(refusal)
        assert tomllib.loads(table)["attestation"]["min_evaluation"] == TODAYS
        machine.build(FUNCTIONS + SMALL_STORE + table)
        assert "INTEL-SA-00289" in machine.run("alice", "manifest show out/manifest.json")
        machine.run("provider", machine.line("provision out"))
        assert machine.add("first") == [5]

        report = json.loads(machine.run("alice", machine.line("attest --json")))
        assert (report["evaluation"], report["measurement"]) == (TODAYS, machine.aesmd.measurement)
        assert report["simulated"]
        for options, cause in [
            ({"allow_simulated": False}, "is simulated"),
            ({"self_signed_pccs": False}, "self-signed certificate"),
            ({"min_evaluation": 99}, f"evaluation {TODAYS}, and the least accepted is 99"),
            ({"gramine_sha256": "0" * 64}, "has the SHA-256"),
            ({"gramine_package": None, "gramine_sha256": None}, "the measurement is"),
        ]:
            with pytest.raises(hushgate.HushgateError, match=cause):
                machine.party("alice", **options)


def test_a_certificate_carries_its_collateral_and_is_judged_by_newer_on_request(machine):
    machine.build(FUNCTIONS + SMALL_STORE + TABLE)
    with machine.evaluator():
        machine.provision().add("1")
        machine.run("bob", machine.line("job result add --job 1 --certificate proof.json"))
    package = {name: it for name, it in machine.trust.items() if name.startswith("gramine")}
    files = (machine.folder / "proof.json", machine.out / "manifest.json")
    proved = hushgate.verify(*files, allow_simulated=True, **package)
    assert proved.outputs["total"] == [5] and proved.collateral_issued
    assert proved.report["status"] == "ConfigurationAndSWHardeningNeeded"
    assert "collateral issued on" in machine.run("nobody", machine.line("verify proof.json"))
    for options, cause in [
        ({"min_evaluation": 99, **package}, "the least accepted is 99"),
        ({"collateral": machine.write("other.json", "{}"), **package}, "collateral"),
        ({}, "the measurement is"),
    ]:
        with pytest.raises(hushgate.HushgateError, match=cause):
            hushgate.verify(*files, allow_simulated=True, **options)


def test_a_certificates_holder_cannot_choose_a_date_with_an_older_evaluation(machine, monkeypatch):
    machine.build(FUNCTIONS + SMALL_STORE + TABLE)
    with machine.evaluator():
        machine.provision().add("dated")
        machine.run("bob", machine.line("job result add --job dated --certificate dated.json"))
    package = {name: it for name, it in machine.trust.items() if name.startswith("gramine")}
    files = (machine.folder / "dated.json", machine.out / "manifest.json")
    # As for a verifier on a later day. The certificate's own date is judged in Rust, as before.
    monkeypatch.setattr(hushgate._native, "least_evaluation", lambda _: TODAYS + 1)
    with pytest.raises(hushgate.AttestationError, match=r"the least today.*min_evaluation="):
        hushgate.verify(*files, allow_simulated=True, **package)
    assert hushgate.verify(*files, allow_simulated=True, min_evaluation=TODAYS, **package).outputs


def test_quotes_that_are_slow_fail_or_hang_hold_up_no_tick_and_no_job(machine):
    machine.build(FUNCTIONS + SMALL_STORE + TABLE + "[network]\npackets_per_second = 200\n")
    aesmd = machine.aesmd
    with machine.evaluator(), Relay(machine.endpoint) as relay:
        aesmd.delay = 0.3
        machine.provision()
        with machine.party("alice", endpoint=relay.endpoint) as alice, machine.party("bob") as bob:
            aesmd.delay, aesmd.fails = 0, True
            with pytest.raises(hushgate.Unavailable, match=r"gave no quote.*doctor gramine"):
                machine.party("carol")

            aesmd.fails, asked, refusals = False, aesmd.asked, []
            aesmd.awake.clear()
            carol = threading.Thread(
                target=lambda: refusals.append(machine.refused("carol", machine.line("attest")))
            )
            carol.start()
            eventually(lambda: aesmd.asked > asked)
            first = len(relay.seen)
            # The link, the disk and the engine all go on while the device is stuck.
            alice.inputs.put("kept", "add", {"a": 40})
            alice.submit("add", "stuck", stored=["kept"], wait=False)
            assert bob.submit("add", "stuck", {"b": 2})["total"].tolist() == [42]
            carol.join()
            assert "no quote within 10s" in refusals[0]
            # Both ends skip the ticks that a crowded machine costs them, so they are compared.
            ways = [it.inbound for it in relay.seen[first:]]
            assert ways.count(False) > 0.8 * ways.count(True) > 0
            assert aesmd.asked == asked + 1
        aesmd.awake.set()
        assert machine.add("after") == [5]


def test_the_test_root_passes_for_intels_under_no_options(machine):
    server, measurement = mock_sgx.Server(), machine.aesmd.measurement
    platforms, trust = (
        tomllib.loads(TABLE)["attestation"],
        Trust(allow_simulated=True, **machine.trust),
    )
    assert trust.verify(server.quote(measurement), platforms, None)["simulated"]
    with pytest.raises(hushgate.AttestationError, match="does not verify"):
        trust.verify(server.quote(measurement, mark=bytes(20)), platforms, None)


def test_commands_on_a_held_link_ask_the_pccs_for_nothing(machine):
    machine.build(FUNCTIONS + SMALL_STORE + TABLE)
    with machine.evaluator():
        machine.provision()
        with machine.spawn("carol", machine.line("connect")) as held:
            read_until(held.stderr, "Holding")
            machine.run("carol", machine.line("attest"))
            (cached,) = (machine.folder / "cache/hushgate").glob("collateral-*")
            os.utime(cached, (0, 0))
            asked = len(machine.pccs.asked)
            machine.run("carol", machine.line("attest"))
            assert len(machine.pccs.asked) == asked
            held.terminate()
            held.wait()
        machine.run("carol", machine.line("attest"))
        assert len(machine.pccs.asked) > asked


@pytest.mark.slow
@pytest.mark.parametrize(
    ("is_pinned", "cause"), [(True, "is simulated"), (False, "its measurement is 0000")]
)
def test_run_gives_both_enclaves_collateral_and_a_keeper_must_be_the_pinned_one_on_real_sgx(
    machine, tmp_path, is_pinned, cause
):
    """No mock can take the last step: an enclave trusts only quotes under Intel's root."""
    machine.build(FUNCTIONS + SMALL_STORE + TABLE)
    package = [f"--{name.replace('_', '-')}={it}" for name, it in [*machine.trust.items()][2:]]
    pinned = machine.run("alice", " ".join(["measurement --runtime gramine --keeper", *package]))
    measurement = pinned.strip() if is_pinned else "0" * 64
    line = ["run", machine.out / "host", "--listen", machine.endpoint, "--runtime", "gramine"]
    line += ["--collateral", machine.pccs.url, "--self-signed-pccs"]
    with mock_sgx.quoting_service(tmp_path / "device", mock_sgx.Server(), measurement) as keepers:
        settings = mock_sgx.install(tmp_path, machine.aesmd, keepers) | {"HUSHGATE_WORKERS": "1"}
        log, pretend = tmp_path / "host.log", mock_sgx.pretend_device_and_signer
        with commands.Service(line, tmp_path, log, settings, pretend):
            for folder in ("store.img.gramine", "store.img.gramine/keeper"):
                file = tmp_path / folder / "collateral.json"
                eventually(lambda file=file: file.exists() and "tcb_info" in file.read_text())
            with pytest.raises(hushgate.HushgateError, match=f"is not trusted: .*{cause}"):
                machine.provision()


def test_an_enclave_takes_none_of_gramines_devices_for_its_store(machine):
    store = "/dev/attestation/user_report_data"
    arguments = evaluator_arguments(machine.keys["provider"], machine.endpoint, "disk.img", store)
    command = [installation.for_gramine(installation.EVALUATOR), *arguments]
    done = subprocess.run(command, env=machine.aesmd.settings, capture_output=True, timeout=60)
    assert b"must be store.img" in done.stderr
