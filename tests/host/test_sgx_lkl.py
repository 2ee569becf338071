"""The real `sgx-lkl-run`, on a TAP device in a network namespace of the test's own."""

import json
import os
import random
import re
import shlex
import subprocess
import sys
import time
from collections import Counter

import pytest
from hushgate import keygen
from hushgate.host.runtimes import sgx_lkl

from tests.support import heavy_jobs, power_cuts
from tests.support.paths import ROOT
from tests.support.runtime_rig import AES_KEY, NO_STORE, Site

pytestmark = [
    pytest.mark.skipif(not sgx_lkl.launcher(), reason="no sgx-lkl-run on PATH or in SGX_LKL_RUN"),
    pytest.mark.skipif(os.geteuid() != 0, reason="a TAP device needs root"),
]

ENDPOINT, CONTROL = "10.0.1.1:51820", "10.0.1.1:56002"
RUNTIME = ("--runtime", "sgx-lkl")
CONTROL_KEY = re.compile(r"wg0 has public key (\S{44})")
SMALL_STORE = '[store]\nsize = "4 MiB"\n'
WITH_KEY = {"SGXLKL_HD_KEY": "out/provider/disk.img.key"}


@pytest.fixture
def site(tmp_path, request):
    """Its network is set up by the very commands that `run --print` gives."""
    tables = request.param(tmp_path) if hasattr(request, "param") else SMALL_STORE
    holder = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as namespace:
        namespace.stdout.readline()
        site = Site(tmp_path, ["nsenter", f"--net=/proc/{namespace.pid}/ns/net"], tables)
        printed = site.attempt("run", "out/host", "--listen", ENDPOINT, *RUNTIME, "--print").stdout
        for line in printed.splitlines():
            if line.startswith("ip "):
                subprocess.run([*site.prefix, *shlex.split(line)], check=True)
        yield site


def test_the_whole_job_with_the_disk_key_sent_by_remote_control(site):
    with site.running(ENDPOINT, *RUNTIME):
        key = site.await_log(CONTROL_KEY)[1]
        site.act("provider", "provision", "out", "--control", CONTROL, "--control-key", key)
        site.do_the_whole_job()
        assert "SIMULATION" in site.log()
    with site.running(ENDPOINT, *RUNTIME, **WITH_KEY) as process:
        site.act("provider", "provision", "out")
        site.use_the_stored_input("after-a-crash")
        site.act("provider", "stop", "out")
        assert process.wait(60) == 0


@pytest.mark.parametrize("site", [heavy_jobs.prepare], indirect=True)
def test_bursts_streams_and_regressions(site):
    with site.running(ENDPOINT, *RUNTIME, **WITH_KEY):
        site.act("provider", "provision", "out")
        heavy_jobs.run_at(site)


@pytest.mark.parametrize("site", [lambda _: NO_STORE], indirect=True)
def test_a_deployment_without_a_store_runs(site):
    with site.running(ENDPOINT, *RUNTIME, **WITH_KEY):
        site.act("provider", "provision", "out")
        site.encrypt("first", f"--input=key={AES_KEY}")


def test_provisioning_again_by_remote_control_leaves_the_evaluator_serving(site, tmp_path):
    with site.running(ENDPOINT, *RUNTIME):
        provision = ["provision", "out", "--control", CONTROL, "--control-key"]
        provision += [site.await_log(CONTROL_KEY)[1]]
        site.act("provider", *provision)
        for attempt in range(5):
            site.act("provider", *provision)
            site.encrypt(f"again-{attempt}", f"--input=key={AES_KEY}")
        # With the wrong endpoint it cannot see the evaluator, and the closed control has to hold.
        blind = ["--key=provider.key", "--endpoint=10.0.1.1:1", "--allow-simulated", "--timeout=3"]
        assert "no evaluator answers" in site.attempt(*provision, *blind).stderr
        site.encrypt("after-a-blind-one", f"--input=key={AES_KEY}")


def test_another_builds_folder_is_named_as_the_cause(site):
    assert site.attempt("build", "deployment.toml", "-o", "other").returncode == 0
    with site.running(ENDPOINT, *RUNTIME):
        control = ["--control", CONTROL, "--control-key", site.await_log(CONTROL_KEY)[1]]
        connect = ["--key=provider.key", "--endpoint", ENDPOINT, "--allow-simulated", "--timeout=5"]
        refused = site.attempt("provision", "other", *control, *connect)
        assert "the image is not that of other" in refused.stderr
        site.await_log(re.compile("could not start|The evaluator has ended"))


PUT_FOR_EVER = f"""
import hushgate, itertools, sys
access = dict(key="alice.key", endpoint="{ENDPOINT}", allow_simulated=True, timeout=60)
with hushgate.connect("out/manifest.json", **access) as alice:
    for name in (f"{{sys.argv[1]}}-{{count}}" for count in itertools.count()):
        alice.inputs.put(name, "encrypt", {{"key": bytes.fromhex("{AES_KEY}")}})
        print(name, flush=True)
"""


def survive_power_cuts(site, cuts, *options):
    """Stores inputs until the power goes, again and again. Fails if one that was taken is lost."""
    disk, chance, acknowledged = power_cuts.Disk(site.folder), random.Random(), []
    for cut in range(cuts + 1):
        with disk.powered() as folder:
            store = ("--store", str(folder / "store"))
            with site.running(ENDPOINT, *RUNTIME, *store, *options, **WITH_KEY) as launcher:
                if cut % 3 == 1 and cut < cuts:
                    # While it boots, or recovers from the last cut.
                    with site.starting("provider", "provision", "out"):
                        time.sleep(chance.uniform(1, 4))
                        launcher.kill()
                    continue
                site.act("provider", "provision", "out")
                said = site.attempt("inputs", "list", "--json", **site.access("alice")).stdout
                kept = {it["name"] for it in json.loads(said)["inputs"] if it["state"] == "ok"}
                assert {*acknowledged} <= kept, "inputs are lost"
                if acknowledged:
                    site.encrypt(f"job-{cut}", f"--stored={acknowledged[-1]}")
                putting = [*site.prefix, sys.executable, "-c", PUT_FOR_EVER, f"cut-{cut}"]
                with subprocess.Popen(putting, cwd=site.folder, stdout=subprocess.PIPE) as party:
                    first = party.stdout.readline()
                    time.sleep(chance.uniform(0, 2))
                    launcher.kill()
                    party.kill()
                    acknowledged += (first + party.stdout.read()).decode().split()
                assert first
            power_cuts.write_back_part(folder / "store", chance)
    return len(acknowledged)


@pytest.mark.slow
def test_power_cuts_lose_no_acknowledged_input_and_leave_a_store_that_opens(site):
    cuts = int(os.environ.get("POWER_CUTS", 6))
    print(survive_power_cuts(site, cuts), "inputs were kept through", cuts, "cuts")


@pytest.mark.slow
def test_those_power_cuts_do_lose_inputs_once_the_operator_accepts_that(site):
    with pytest.raises(AssertionError, match=r"inputs are lost|the store"):
        survive_power_cuts(site, 3, "--accept-power-cut-loss")


def test_a_wrong_control_key_is_named_and_can_be_put_right(site):
    with site.running(ENDPOINT, *RUNTIME):
        key = site.await_log(CONTROL_KEY)[1]
        provision = ["provision", "out", "--control", CONTROL, "--control-key"]
        connect = ["--key=provider.key", "--endpoint", ENDPOINT, "--allow-simulated", "--timeout=1"]
        refused = site.attempt(*provision, keygen(site.folder / "other.key"), *connect)
        assert "--control-key is the key it printed" in refused.stderr
        site.act("provider", *provision, key)


def test_the_tap_device_carries_one_size_at_no_more_than_the_rate(site):
    """A loaded machine skips ticks, so only the upper bound is exact."""
    watcher = [*site.prefix, sys.executable, ROOT / "tests/support/watch_tap.py"]
    with site.running(ENDPOINT, *RUNTIME, **WITH_KEY):
        site.act("provider", "provision", "out")
        with subprocess.Popen(watcher, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watch:
            watch.stdout.readline()
            site.encrypt("watched", f"--input=key={AES_KEY}")
            site.attempt(
                *("job", "result", "encrypt", "--job=never", "--key=bob.key", "--timeout=3"),
                *("--endpoint", ENDPOINT, "--manifest=out/manifest.json", "--allow-simulated"),
            )
            seen = [line.split() for line in watch.communicate()[0].decode().splitlines()]
    assert {size for *_, size in seen} == {"1232"}
    for source in ("10.0.1.1", "10.0.1.254"):
        links = Counter((port, int(float(at))) for at, by, port, _ in seen if by == source)
        # The TAP device may hand over a few packets late, and so in the next second.
        assert links.total() > 100 and max(links.values()) < 1100


@pytest.mark.slow
def test_the_hosts_trace_is_the_same_idle_and_busy(site):
    judge = (
        "from hushgate.audit import checks, recording; from hushgate.trial.hosting import Hosting\n"
        "recorded = recording.record(None, 6, Hosting('sgx-lkl'))\n"
        "print(*checks.judge(recorded), *checks.measurements(recorded), sep='\\n')"
    )
    said = subprocess.check_output([*site.prefix, sys.executable, "-c", judge], text=True)
    print(said)
    assert (said.count("holds=True"), said.count("holds=False")) == (3, 0)
