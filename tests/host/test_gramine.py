"""Gramine's manifest and measurement. Those tests that need Gramine itself need no SGX."""

import hashlib
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import hushgate
import pytest
from hushgate import installation
from hushgate.attestation import gramine_files, measuring, mrenclave
from hushgate.attestation.gramine_files import Package
from hushgate.attestation.sizes import GIB, SIZES
from hushgate.audit import checks, recording
from hushgate.host.runtimes import gramine
from hushgate.host.runtimes.launch import Keepers, Launch
from hushgate.trial.hosting import Hosting
from hushgate.trial.local import free_endpoint

from tests.support import heavy_jobs, mock_sgx
from tests.support.runtime_rig import AES_KEY, NO_STORE, Site

RUNTIME = ("--runtime", "gramine")
PROGRAM = installation.for_gramine(installation.EVALUATOR)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"Gramine's {program} is absent")


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def measure(folder, files, compression="xz", program=installation.EVALUATOR):
    options = mock_sgx.write_package(folder / "gramine.deb", files, compression)
    return measuring.measurements(program, Package.of(*options.values()))


def test_the_manifest_asks_for_quotes_and_no_debugging_and_trusts_all_its_code():
    names = (gramine_files.LIBOS, *gramine_files.LIBRARIES)
    text = measuring.render(
        {name: name.encode() for name in names}, b"program", 4 * GIB, "ab"
    ).decode()
    manifest = tomllib.loads(text)
    sgx = manifest["sgx"]
    assert (sgx["remote_attestation"], sgx["debug"], sgx["enclave_size"]) == (
        "dcap",
        False,
        "4096M",
    )
    unmeasured = {"disk.img", "store.img", "earlier", "collateral.json"}
    assert {it.removeprefix("file:") for it in sgx["allowed_files"]} == unmeasured
    assert manifest["loader"]["env"]["HUSHGATE_KEEPER"] == "ab"
    assert {
        it["uri"]: it["sha256"] for it in [*sgx["trusted_files"], manifest["loader"]["entrypoint"]]
    } == {f"file:{name}": hashlib.sha256(name.encode()).hexdigest() for name in ("program", *names)}


@pytest.mark.parametrize("program", [installation.EVALUATOR, installation.KEEPER])
def test_gramines_programs_need_only_the_libraries_of_gramines_package(program):
    dump = subprocess.check_output(["objdump", "-p", installation.for_gramine(program)], text=True)
    assert {"libc.so.6"} <= {*re.findall(r"NEEDED +(\S+)", dump)} <= {*gramine_files.LIBRARIES}
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", dump))) <= 40


def test_the_containerfile_pins_the_package():
    text = (installation.TEMPLATES / "Containerfile").read_text()
    assert f"ARG GRAMINE={gramine_files.VERSION}\n" in text and "sha256sum --check" in text


def test_every_measured_file_and_the_size_change_the_measurement(tmp_path, monkeypatch):
    monkeypatch.setattr("hushgate.attestation.sizes.SIZES", SIZES[:2])
    files = mock_sgx.package_files()
    ours = measure(tmp_path, files)
    assert len({*ours.values()}) == 2 and measure(tmp_path, files, "zst") == ours
    for name, content in files.items():
        changed = (
            content[:8] + b"\1" + content[9:]
            if "offsets" not in name
            else content.replace(b"0x7", b"0x9")
        )
        assert (measure(tmp_path, files | {name: changed}) == ours) == ("direct" in name), name
    (tmp_path / "glibc").mkdir()
    (tmp_path / "glibc/other").write_bytes(PROGRAM.read_bytes() + b"\0")
    assert measure(tmp_path, files, program=tmp_path / "other") != ours
    monkeypatch.setattr(installation, "KEEPER", tmp_path / "other")
    assert measure(tmp_path, files) != ours
    with pytest.raises(hushgate.HushgateError, match=r"is not Gramine's \.deb package"):
        measure(tmp_path, {"usr/bin/other": b""})


def test_measurements_are_cached_and_a_cache_that_others_can_write_is_not_believed(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("hushgate.attestation.sizes.SIZES", SIZES[:1])
    ours = measure(tmp_path, mock_sgx.package_files())
    monkeypatch.setattr(mrenclave, "measure", lambda *_: "f" * 64)
    assert measure(tmp_path, mock_sgx.package_files()) == ours
    (cached,) = (tmp_path / "cache/hushgate").iterdir()
    cached.chmod(0o666)
    assert measure(tmp_path, mock_sgx.package_files()) == {GIB: "f" * 64}


def test_what_fits_no_enclave_or_its_threads_is_refused_before_a_store_is_made(site):
    site.describe('[limits]\nheld_bytes = "64 GiB"\n' + ADD_MANY)
    assert "WARNING: this fits no enclave" in site.run("provider", "build deployment.toml")
    run = f"run out/host --listen {free_endpoint()} --runtime gramine"
    assert "the largest enclave has 32" in site.refused("host", run)
    assert "before its first job" in site.refused("host", f"{run} --enclave-gib 1")
    assert "0 to 16 workers" in site.refused("host", f"{run} --enclave-gib 32", WORKERS="17")
    assert not (site.folder / "store.img").exists()


ADD_MANY = """
[functions.add]
circuit = "sources.py:add"
inputs = { a = "alice", b = "bob" }
outputs = { total = ["bob"] }
max_rows = 200000000
"""


@pytest.mark.parametrize("size", ["0", '"4 MiB"'])
def test_every_file_that_gramine_mounts_exists_and_serves_one_evaluator(
    tmp_path, monkeypatch, size
):
    paths = {name: tmp_path / name for name in (gramine_files.LIBOS, *gramine_files.LIBRARIES)}
    for name, path in paths.items():
        path.write_bytes(name.encode())
    monkeypatch.setattr(gramine_files, "installed", lambda _: paths)
    Site(tmp_path, tables=f"[store]\nsize = {size}\n")
    arguments = (Launch.read(tmp_path / "out/host"), free_endpoint(), tmp_path / "store")
    with gramine.evaluator(*arguments, Keepers(), direct=True) as evaluator:
        keeper = gramine.keeper(free_endpoint(), Keepers(), tmp_path / "keeper", direct=True)
        for folder in (keeper.folder, evaluator.folder):
            manifest = tomllib.loads((folder / "program.manifest").read_text())
            mounts = [it["uri"].removeprefix("file:") for it in manifest["fs"]["mounts"]]
            assert mounts and all((folder / it).exists() for it in mounts)
        pinned = manifest["loader"]["env"]["HUSHGATE_KEEPER"]
        assert pinned == hashlib.sha256((keeper.folder / "program").read_bytes()).hexdigest()
        assert (tmp_path / "store").exists() == (size != "0")
        with pytest.raises(hushgate.HushgateError, match="another evaluator is using"):
            gramine.evaluator(*arguments, Keepers(), direct=True).__enter__()


@needs("gramine-direct")
def test_a_deployment_without_a_store_runs(tmp_path):
    site = Site(tmp_path, tables=NO_STORE)
    with site.running(free_endpoint(), *RUNTIME, "--direct"):
        site.act("provider", "provision", "out")
        site.encrypt("first", f"--input=key={AES_KEY}")


@needs("gramine-direct")
def test_the_whole_job_without_sgx(tmp_path):
    site, endpoint = Site(tmp_path / "it's a {{ folder }}"), free_endpoint()
    with site.running(endpoint, *RUNTIME, "--direct"):
        site.act("provider", "provision", "out")
        site.do_the_whole_job()
        assert "SIMULATION" in site.log()
    subprocess.run(
        ["gramine-manifest-check", site.folder / "store.img.gramine/program.manifest"], check=True
    )
    with site.running(endpoint):
        site.act("provider", "provision", "out")
        site.use_the_stored_input("under-another-runtime")


@needs("gramine-direct")
def test_bursts_streams_and_regressions_without_sgx(tmp_path):
    site = Site(tmp_path, tables=heavy_jobs.prepare(tmp_path))
    with site.running(free_endpoint(), *RUNTIME, "--direct"):
        site.act("provider", "provision", "out")
        heavy_jobs.run_at(site)


@needs("gramine-sgx-sign")
@pytest.mark.parametrize("size", SIZES)
def test_our_measurement_is_that_of_gramines_signer(tmp_path, size):
    line = [
        "run",
        "out/host",
        "--listen",
        free_endpoint(),
        *RUNTIME,
        f"--enclave-gib={size // GIB}",
    ]
    site = Site(tmp_path)
    assert site.attempt(*line, "--print").returncode == 0
    folder = site.folder / "store.img.gramine"
    # MRENCLAVE's place in a SIGSTRUCT.
    signed = (folder / "program.sig").read_bytes()[960:992].hex()
    assert measuring.measurements(installation.EVALUATOR)[size] == signed
    assert signed in measuring.trusted_measurements(on_hardware=True, with_loader=True)
    of_keeper = (folder / "keeper/program.sig").read_bytes()[960:992].hex()
    assert site.attempt("measurement", *RUNTIME, "--keeper").stdout == f"{of_keeper}\n"
    if package := os.environ.get("GRAMINE_PACKAGE"):
        digest = hashlib.sha256(Path(package).read_bytes()).hexdigest()
        options = [f"--gramine-package={package}", f"--gramine-sha256={digest}"]
        said = site.attempt("measurement", *line[-3:], *options, PATH=os.devnull)
        assert said.stdout == f"{signed}\n"


@needs("gramine-sgx")
@pytest.mark.skipif(gramine.SGX_DEVICE.exists(), reason="this machine has SGX")
def test_a_machine_without_sgx_never_falls_back_to_simulation(tmp_path):
    refused = Site(tmp_path).attempt("run", "out/host", "--listen", free_endpoint(), *RUNTIME)
    assert refused.returncode == 1 and "offers no SGX" in refused.stderr


@needs("gramine-direct")
def test_the_host_sees_each_sync_and_no_work():
    recorded = recording.record(None, 1, Hosting("gramine", direct=True))
    assert [finding for finding in checks.judge(recorded) if not finding.holds] == []
    assert any(call.name == "fdatasync" for call in recorded.calls)
