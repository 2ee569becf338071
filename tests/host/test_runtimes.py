"""`run`, `measurement` and `doctor`, as far as they go without SGX-LKL or Gramine installed."""

import hashlib
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile

import pytest
from hushgate import installation, keygen
from hushgate.attestation import measuring
from hushgate.host.runtimes import command, software
from hushgate.host.runtimes.launch import Launch
from hushgate.trial.local import free_endpoint

from tests.support.paths import FORMATS
from tests.support.runtime_rig import NO_STORE, Site
from tests.support.sites import shell_environment

SGX_LKL = ("--listen", "10.0.1.1:51820", "--runtime", "sgx-lkl")
# So that these tests pass on any file system.
UNDER_SGX_LKL = (*SGX_LKL, "--accept-power-cut-loss")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"))


def run(site, store, *options, **settings):
    options = options or ("--listen", free_endpoint(), "--print")
    return site.attempt("run", "out/host", "--store", store, *options, **settings)


def store_bytes(site):
    launch = Launch.read(site.folder / "out/host")
    return launch.store_bytes + launch.journal_bytes


def test_only_the_provider_s_files_hold_the_disk_key(site):
    key = (site.folder / "out/provider/disk.img.key").read_bytes()
    files = [path for path in (site.folder / "out").rglob("*") if path.is_file()]
    holders = [
        it for it in files if key in it.read_bytes() or key.hex().encode() in it.read_bytes()
    ]
    assert len(holders) == 3
    assert all(it.parent.name == "provider" and it.stat().st_mode & 0o077 == 0 for it in holders)


def test_a_store_is_made_once_and_never_changed(site, tmp_path):
    store = tmp_path / "store"
    assert run(site, store).returncode == 0
    assert store.stat().st_blocks * 512 >= store.stat().st_size == store_bytes(site)
    store.write_bytes(b"somebody's data")
    assert "is not a store" in run(site, store).stderr
    assert "not an ext4 disk" in run(site, store, *UNDER_SGX_LKL, "--print").stderr
    assert store.read_bytes() == b"somebody's data"


def test_an_older_store_grows_for_its_journal_and_keeps_its_size_and_content(site, tmp_path):
    before = (FORMATS / "store.img").read_bytes()
    (store := tmp_path / "store").write_bytes(before)
    assert "keeps its size" in run(site, store).stderr
    added = Launch.read(site.folder / "out/host").journal_bytes
    assert store.read_bytes() == before + bytes(added)


def test_sgx_lkls_disk_grows_with_the_journal(tmp_path):
    disk, line = tmp_path / "disk", (*UNDER_SGX_LKL, "--print")
    small = Site(tmp_path / "small", tables='[store]\nsize = "1 MiB"\njournal = "2 MiB"\n')
    assert run(small, disk, *line).returncode == 0
    large = Site(tmp_path / "large", tables='[store]\nsize = "1 MiB"\njournal = "20 MiB"\n')
    assert run(large, disk, *line).returncode == 0
    listing = [command.find("dumpe2fs"), "-h", disk]
    free = re.search(r"Free blocks: +(\d+)", subprocess.check_output(listing, text=True))[1]
    assert int(free) * 4096 > store_bytes(large)


def test_the_keepers_unit_is_valid_and_is_the_one_that_the_evaluators_names(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    units = {it.name: it.read_text() for it in installation.TEMPLATES.glob("*.service")}
    for name, text in units.items():
        (tmp_path / name).write_text(text.replace("/opt/hushgate/bin/hushgate", "/bin/true"))
    verifying = ["systemd-analyze", "verify", *(tmp_path / it for it in units)]
    done = subprocess.run(verifying, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    (address,) = re.findall(r"--keeper ([\d.:]+)", units["hushgate.service"])
    assert f"--listen {address}" in units["hushgate-keeper.service"]


def test_two_evaluators_cannot_share_a_store(site):
    with site.running(free_endpoint()):
        site.await_log(re.compile("SIMULATION"))
        assert "another evaluator is using store.img" in run(site, "store.img").stderr


def test_the_disk_for_sgx_lkl_holds_an_empty_store(site, tmp_path):
    disk, inside = tmp_path / "disk", tmp_path / "inside"
    assert run(site, disk, *UNDER_SGX_LKL, "--print").returncode == 0
    subprocess.run([command.find("e2fsck"), "-fn", disk], check=True, capture_output=True)
    dump = [command.find("debugfs"), "-R", "dump store.img inside", disk]
    subprocess.run(dump, cwd=tmp_path, check=True, capture_output=True)
    assert inside.read_bytes() == bytes(store_bytes(site))
    assert "is an ext4 disk" in run(site, disk).stderr


def test_a_disk_that_was_made_for_no_store_is_not_taken_for_one(site, tmp_path):
    disk, line = tmp_path / "disk", (*UNDER_SGX_LKL, "--print")
    without = Site(tmp_path, tables=NO_STORE)
    assert run(without, disk, *line).returncode == 0
    assert run(without, disk, *line).returncode == 0
    assert "has no room for a store" in run(site, disk, *line).stderr


def test_sgx_lkls_disk_is_synchronous_or_the_operator_has_accepted_that_it_is_not(site, tmp_path):
    def is_synchronous(disk):
        return "S" in subprocess.check_output([command.find("lsattr"), disk], text=True).split()[0]

    line, disk = (*SGX_LKL, "--print"), tmp_path / "disk"
    with tempfile.TemporaryDirectory(dir="/dev/shm") as in_memory:
        refused = run(site, f"{in_memory}/disk", *line)
        assert refused.returncode == 1 and "--accept-power-cut-loss" in refused.stderr
        accepted = run(site, f"{in_memory}/disk", *line, "--accept-power-cut-loss")
        assert accepted.returncode == 0 and "A power cut can lose" in accepted.stderr
    if "chattr +S" in run(site, disk, *line).stderr:
        pytest.skip("the temporary folder's file system has no such attribute")
    assert is_synchronous(disk)
    assert run(site, disk, *line, "--accept-power-cut-loss").returncode == 0
    assert not is_synchronous(disk)


def test_the_printed_line_gives_a_shell_every_setting_as_text(site, tmp_path):
    launcher, store = tmp_path / "launcher", tmp_path / "it's $(a) store"
    launcher.write_text('#!/bin/sh\necho "$1"; env\n')
    launcher.chmod(0o755)
    settings = {"SGX_LKL_RUN": str(launcher), "SGXLKL_HEAP": "1G", "SGXLKL_TAP": "tap7"}
    *set_up, line = run(site, store, *UNDER_SGX_LKL, "--print", **settings).stdout.splitlines()
    assert "ip address add 10.0.1.254/24 dev tap7" in set_up
    assert set_up[-1].endswith(" &") and "keeper --listen 10.0.1.254:51820" in set_up[-1]
    image, *seen = subprocess.check_output(["sh", "-c", line], text=True).splitlines()
    assert image == str(site.folder / "out/host/disk.img")
    assert {f"SGXLKL_HDS={store}:/store:0", "SGXLKL_HEAP=1G", "SGXLKL_REMOTE_CONFIG=1"} <= {*seen}


@pytest.mark.parametrize(
    ("store", "options", "settings", "cause"),
    [
        ("a", UNDER_SGX_LKL, {"SGX_LKL_RUN": "/absent"}, "/absent is not installed"),
        ("a", UNDER_SGX_LKL, {"SGX_LKL_RUN": "true", "SGXLKL_TAP": "absent"}, "no TAP device"),
        ("a", (*UNDER_SGX_LKL, "--keeper", "127.0.0.1:1"), {}, "leave out --keeper"),
        ("a,b", UNDER_SGX_LKL, {}, "colon or a comma"),
        ("a", ("--listen", "127.0.0.1:1", "--runtime", "sgx-lkl"), {}, "address of its own"),
        ("a", ("--listen", "127.0.0.1:1", "--direct"), {}, "--direct is for the runtime gramine"),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(site, tmp_path, store, options, settings, cause):
    refused = run(site, tmp_path / store, *options, **settings)
    assert refused.returncode == 1 and cause in refused.stderr


def test_a_folder_that_is_not_a_host_s_is_refused(site, tmp_path):
    listen = ("--listen", free_endpoint())
    assert "as in out/host" in site.attempt("run", "out", *listen).stderr
    host = shutil.copytree(site.folder / "out/host", tmp_path / "host")
    whole = json.loads((host / "launch.json").read_text())
    changes = ({"version": 3}, {"program": None}, {"least_bytes": None})
    for text in ("[", *(json.dumps(whole | it) for it in changes)):
        (host / "launch.json").write_text(text)
        assert "damaged, or from another release" in site.attempt("run", host, *listen).stderr


def test_the_disk_key_is_not_sent_to_sgx_lkl_without_allow_simulated(site, tmp_path):
    with socket.socket(type=socket.SOCK_DGRAM) as control:
        control.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{control.getsockname()[1]}"
        provision = [
            "provision",
            "out",
            "--key=provider.key",
            "--endpoint",
            address,
            "--timeout=0.2",
        ]
        provision += ["--control", address, "--control-key", keygen(tmp_path / "key")]
        assert "SGX-LKL cannot attest" in site.attempt(*provision).stderr
        with pytest.raises(BlockingIOError):
            control.recv(2048, socket.MSG_DONTWAIT)
        assert "did not answer" in site.attempt(*provision, "--allow-simulated").stderr
        assert len(control.recv(2048, socket.MSG_DONTWAIT)) == 148  # WireGuard's first message


def test_a_simulated_measurement_is_the_program_s_hash_and_no_hardware_s(site):
    digest = hashlib.sha256(installation.EVALUATOR.read_bytes()).hexdigest()
    assert site.attempt("measurement", "--runtime", "sgx-lkl").stdout == f"{digest}\n"
    assert measuring.trusted_measurements(on_hardware=False, with_loader=False)[0] == digest
    assert digest not in measuring.trusted_measurements(on_hardware=True, with_loader=True)


def test_the_doctor_names_what_is_missing_and_fails_only_for_a_named_role(site):
    assert site.attempt("doctor", "party", "provider", "software").returncode == 0
    bare = {"PATH": os.devnull, "SGX_LKL_RUN": "/absent"}
    everything = site.attempt("doctor", "--json", **bare)
    found = json.loads(everything.stdout)
    assert everything.returncode == 0 and found["party"] == []
    assert found["verilog"] == ["yosys: apt install yosys"]
    assert found["sgx-lkl"][0].startswith("sgx-lkl-run: ")
    assert site.attempt("doctor", "party", "gramine", **bare).returncode == 1


def test_workers_keep_within_the_quota_of_every_control_group_above(tmp_path):
    files = {
        "proc/self/cgroup": "0::/pod/evaluator\n",
        "sys/fs/cgroup/pod/cpu.max": "350000 100000\n",
        "sys/fs/cgroup/pod/evaluator/cpu.max": "max 100000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(software.quotas(tmp_path)) == [3]


@pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root")
def test_gramine_takes_no_wildcard_on_an_interface_with_two_addresses(site):
    run = "hushgate run out/host --runtime gramine --print --listen"
    script = f"""
        ip link set lo up
        ip address add 10.9.0.1/24 dev lo; {run} 0.0.0.0:51820
        ip address add 10.9.0.2/24 dev lo; {run} 0.0.0.0:51820; {run} 10.9.0.2:51820
    """
    command = ["unshare", "--net", "bash", "-c", script]
    done = subprocess.run(
        command, cwd=site.folder, env=shell_environment(), capture_output=True, text=True
    )
    assert done.stderr.count("the parties dial") == 1
    assert "lo has the addresses 10.9.0.1, 10.9.0.2" in done.stderr
