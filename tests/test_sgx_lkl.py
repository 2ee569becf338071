"""The real `sgx-lkl-run`, on a TAP device in a network namespace of the test's own."""

import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hushgate import keygen
from hushgate.runtimes import sgx_lkl
from runtime_rig import AES_KEY, Site

pytestmark = [
    pytest.mark.skipif(not sgx_lkl.launcher(), reason="no sgx-lkl-run on PATH or in SGX_LKL_RUN"),
    pytest.mark.skipif(os.geteuid() != 0, reason="a TAP device needs root"),
]

ENDPOINT, CONTROL = "10.0.1.1:51820", "10.0.1.1:56002"
RUNTIME = ("--runtime", "sgx-lkl")
CONTROL_KEY = re.compile(r"wg0 has public key (\S{44})")
WITH_KEY = {"SGXLKL_HD_KEY": "out/provider/disk.img.key"}


@pytest.fixture
def site(tmp_path):
    """Its network is set up by the very commands that `run --print` gives."""
    holder = ["unshare", "--net", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as namespace:
        namespace.stdout.readline()
        site = Site(tmp_path, ["nsenter", f"--net=/proc/{namespace.pid}/ns/net"])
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
    watcher = [*site.prefix, sys.executable, Path(__file__).with_name("watch_tap.py")]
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
