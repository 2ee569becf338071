"""The operator's procedures, and each process dying at each stage."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hushgate.trial import local
from hushgate.trial.relay import Relay

from tests.support.paths import ROOT
from tests.support.sites import eventually, read_until


def stored_sum(site, job):
    site.run("alice", f"submit add --job {job} --stored rate --no-wait")
    return site.run("bob", f"submit add --job {job} --input b=2")


@pytest.fixture
def stocked(site):
    site.serve().run("alice", "inputs put rate --function add --input a=40")
    return site


def test_status_tells_nothing_of_jobs_and_stop_ends_the_evaluator(stocked):
    def status():
        return json.loads(stocked.run("provider", "status out --json")) | {"uptime_seconds": 0}

    before = status()
    assert stocked.add("1") == [5]
    assert status() == before
    assert (before["links"], before["store_fault"], before["is_journal_crowded"]) == (
        1,
        None,
        False,
    )
    assert "keepers         1, of which 1 can be reached\n" in stocked.run("provider", "status out")
    stocked.run("provider", "stop out")
    assert stocked.process.wait(30) == 0
    assert stored_sum(stocked.restart(), "2") == "total = 42\n"


def test_a_backup_restores_on_another_machine(stocked, tmp_path_factory):
    stocked.process.terminate()
    stocked.process.wait()
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    shutil.copytree(stocked.out / "host", elsewhere / "out/host")
    shutil.move(stocked.folder / "store.img", elsewhere)
    with local.running(elsewhere, stocked.endpoint):
        assert stored_sum(stocked.provision(), "1") == "total = 42\n"


def test_an_upgrade_is_built_into_the_same_folder_while_the_old_evaluator_serves(stocked):
    shutil.copy(stocked.out / "manifest.json", stocked.folder / "old.json")
    stocked.write(
        "sources.py", (stocked.folder / "sources.py").read_text().replace("a + b}", "a + b + 1}")
    )
    stocked.build()
    stocked.run("alice", "attest --manifest old.json")
    stocked.restart()
    assert "add has other terms" in stocked.refused("alice", "attest --manifest old.json")
    assert stored_sum(stocked, "1") == "total = 43\n"


def test_replacing_a_partys_key(stocked):
    stocked.run("alice", "inputs delete rate")
    shutil.copy(stocked.out / "manifest.json", stocked.folder / "old.json")
    (stocked.folder / "alice.key").rename(stocked.folder / "old.key")
    stocked.keys["alice"] = stocked.keygen("alice")
    stocked.build()
    stocked.restart()
    assert "does not admit this key" in stocked.refused("old", "attest --manifest old.json")
    stocked.run("alice", "inputs put rate --function add --input a=50")
    assert stored_sum(stocked, "1") == "total = 52\n"


def test_two_evaluators_never_share_a_store_or_a_port(stocked):
    assert "another evaluator is using" in stocked.refused(
        "host", f"run out/host --listen {local.free_endpoint()}"
    )
    assert "cannot listen" in stocked.refused(
        "host", f"run out/host --listen {stocked.endpoint} --store other.img"
    )


def test_a_full_disk_is_reported_at_the_start_and_leaves_no_store(site):
    site.build()
    (site.folder / "small").mkdir()
    script = 'mount -t tmpfs -o size=1m none small && "$@"; wc -c small/* || true'
    run = f"run out/host --listen {site.endpoint} --store small/store.img".split()
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "-"]
    command += [*local.HUSHGATE, *run]
    done = subprocess.run(command, cwd=site.folder, capture_output=True, text=True, timeout=60)
    if "unshare:" in done.stderr:
        pytest.skip("this machine allows no user namespace")
    assert "No space left" in done.stderr
    assert done.stdout in ("", "0 small/store.img\n")


def test_the_systemd_unit_is_valid(tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    unit = (ROOT / "image/templates/hushgate.service").read_text()
    command = Path(local.HUSHGATE[0]).with_name("hushgate")
    (tmp_path / "hushgate.service").write_text(
        unit.replace("/opt/hushgate/bin/hushgate", str(command))
    )
    done = subprocess.run(
        ["systemd-analyze", "verify", tmp_path / "hushgate.service"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


def after_datagrams(relay, count):
    first = len(relay.seen)
    eventually(lambda: len(relay.seen) >= first + count)


def kill_after(datagrams, site, actor, line):
    class Ending(Relay):
        """The command gets no further, however late the kill comes."""

        def passing(self, sighting, datagram):
            return super().passing(sighting, datagram) * (len(self.seen) <= datagrams)

    with (
        Ending(site.endpoint) as relay,
        site.spawn(actor, line, ENDPOINT=relay.endpoint) as command,
    ):
        eventually(lambda: len(relay.seen) >= datagrams or command.poll() is not None)
    assert command.returncode == -signal.SIGKILL


@pytest.mark.parametrize("datagrams", [1, 30, 80])
def test_a_provider_killed_at_any_stage_can_provision_again(site, datagrams):
    site.build()
    site.start()
    kill_after(datagrams, site, "provider", "provision out")
    assert site.provision().add("1") == [5]


@pytest.mark.parametrize(
    "stage", [("attesting", 10), ("sending", 500), ("fetching", 1500)], ids=lambda it: it[0]
)
def test_a_party_killed_at_any_stage_gets_its_result_by_asking_again(serving, stage):
    job, datagrams = stage
    np.save(serving.folder / "b.npy", np.arange(150_000))
    serving.run("alice", f"submit add --job {job} --input a=1 --batch 150000 --no-wait")
    line = f"submit add --job {job} --table b.npy --output {job}.npy"
    kill_after(datagrams, serving, "bob", line)
    serving.run("bob", line)
    assert np.array_equal(np.load(serving.folder / f"{job}.npy")["total"], np.arange(150_000) + 1)


@pytest.mark.parametrize(
    "line",
    [
        "submit add --job 1 --input a=1",
        "submit add --job 1 --table a.npy",
        "inputs put rate --function add --table a.npy",
    ],
    ids=["waiting", "sending", "storing"],
)
def test_an_evaluator_killed_under_a_party_ends_in_an_error_and_loses_nothing_stored(stocked, line):
    np.save(stocked.folder / "a.npy", np.arange(150_000))
    with (
        Relay(stocked.endpoint) as relay,
        stocked.spawn("alice", line, ENDPOINT=relay.endpoint) as alice,
    ):
        after_datagrams(relay, 400)
        stocked.restart()
        assert "has restarted" in alice.communicate(timeout=60)[1]
        assert alice.returncode == 1
    assert stored_sum(stocked, "2") == "total = 42\n"


def test_ctrl_c_leaves_no_output_behind_and_the_job_in_place(serving):
    with serving.spawn("bob", "submit add --job stopped --input b=1 --output total.csv") as bob:
        with serving.party("alice") as alice:
            eventually(lambda: alice.status("add", "stopped").missing == ["alice"])
        bob.send_signal(signal.SIGINT)
        assert "Traceback" not in bob.communicate(timeout=30)[1]
    assert not [it for it in serving.folder.iterdir() if "total" in it.name or "draft" in it.name]
    serving.run("alice", "submit add --job stopped --input a=1")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_ends_a_demo_with_no_process_or_file_left(tmp_path, number):
    def processes_there():
        folders = subprocess.run(
            ["find", "/proc", "-maxdepth", "2", "-name", "cwd", "-lname", f"{tmp_path}/*"],
            capture_output=True,
        )
        return folders.stdout.split()

    environment = local.clean_environment() | {"TMPDIR": str(tmp_path), "PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(
        [*local.HUSHGATE, "demo", "millionaires"],
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
    ) as demo:
        read_until(demo.stdout, "Provisioned")
        assert processes_there()
        demo.send_signal(number)
        assert demo.wait(30) != 0
    assert (processes_there(), list(tmp_path.iterdir())) == ([], [])
