"""Gramine's own tools on the template. Nothing here needs SGX, so nothing here takes a quote."""

import re
import shutil
import subprocess
import tomllib

import pytest
from hushgate import installation, runtimes
from hushgate.runtimes import gramine
from hushgate.trial.local import free_endpoint
from runtime_rig import Site

RUNTIME = ("--runtime", "gramine")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"Gramine's {program} is absent")


def test_the_template_asks_for_quotes_and_no_debugging():
    sgx = tomllib.loads(gramine.TEMPLATE.read_text())["sgx"]
    assert (sgx["remote_attestation"], sgx["debug"]) == ("dcap", False)
    assert sgx["allowed_files"] == ["file:disk.img", "file:store.img"]


@needs("gramine-direct")
def test_the_whole_job_without_sgx(tmp_path):
    site, endpoint = Site(tmp_path / "it's a {{ folder }}"), free_endpoint()
    with site.running(endpoint, *RUNTIME, "--direct"):
        site.act("provider", "provision", "out")
        site.do_the_whole_job()
        assert "SIMULATION" in site.log()
    subprocess.run(
        ["gramine-manifest-check", site.folder / "store.img.gramine/evaluator.manifest"], check=True
    )
    with site.running(endpoint):
        site.act("provider", "provision", "out")
        site.use_the_stored_input("under-another-runtime")


@needs("gramine-sgx-sign")
def test_one_measurement_for_any_deployment_and_another_for_other_code(tmp_path):
    ours = runtimes.measurement("gramine")
    assert re.fullmatch("[0-9a-f]{64}", ours)
    assert runtimes.trusted_measurements(on_hardware=True, with_loader=True) == [ours]
    for name in ("one", "two"):
        folder = Site(tmp_path / name).folder
        prepared = runtimes.prepare(folder / "out/host", free_endpoint(), folder / name, "gramine")
        assert ours in prepared.notice

    (tmp_path / "changed").write_bytes(installation.EVALUATOR.read_bytes() + b"\0")
    assert gramine.measurement(tmp_path / "changed") != ours


@needs("gramine-sgx")
@pytest.mark.skipif(gramine.SGX_DEVICE.exists(), reason="this machine has SGX")
def test_a_machine_without_sgx_never_falls_back_to_simulation(tmp_path):
    refused = Site(tmp_path).attempt("run", "out/host", "--listen", free_endpoint(), *RUNTIME)
    assert refused.returncode == 1 and "offers no SGX" in refused.stderr
