"""`doctor gramine` on made-up machines, each of which lacks one thing."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from hushgate import installation
from hushgate.attestation import measuring
from hushgate.attestation.collateral import Source
from hushgate.attestation.sizes import GIB
from hushgate.host.host_checks import Machine
from hushgate.trial.local import HUSHGATE, clean_environment

from tests.support import mock_sgx

QCNL = "etc/sgx_default_qcnl.conf"
SETTINGS = """{{
  // As Intel ships it, with comments.
  "pccs_url": "{}/sgx/certification/v4/"
  ,"use_secure_cert": false
  //,"collateral_service": "https://example.org/"
}}"""
LAUNCHER = '#!/bin/sh\nLIBPAL_PATH={}/usr/lib/x86_64-linux-gnu/gramine/sgx/libpal.so\necho "{}"\n'


@pytest.fixture
def pccs(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with mock_sgx.pccs(tmp_path, mock_sgx.Server().collateral()) as server:
        yield server


@pytest.fixture
def ready(tmp_path, pccs, monkeypatch):
    root = tmp_path / "root"
    files = mock_sgx.package_files() | {
        "usr/bin/gramine-sgx": LAUNCHER.format(root, "Gramine 1.9 (1.9)").encode(),
        "dev/sgx_enclave": b"",
        "dev/sgx_provision": b"",
        "proc/cpuinfo": b"flags : sgx sgx_lc",
        "proc/7/comm": b"chronyd\n",
        "etc/chrony/chrony.conf": b"# makestep 1 3\nleapsecmode slew\n",
        "sys/devices/system/node/node0/x86/sgx_total_bytes": b"%d\n" % (2 * GIB),
        "sys/devices/system/node/node1/x86/sgx_total_bytes": b"%d\n" % (2 * GIB),
        "usr/lib/x86_64-linux-gnu/libdcap_quoteprov.so.1": b"",
        "var/run/aesmd/pid": b"",
        QCNL: SETTINGS.format(pccs.url).encode(),
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    (root / "usr/bin/gramine-sgx").chmod(0o755)
    monkeypatch.setenv("PATH", str(root / "usr/bin"))
    # A socket's path has a limit of about 100 bytes.
    monkeypatch.chdir(root)
    with socket.socket(socket.AF_UNIX) as aesmd:
        aesmd.bind("var/run/aesmd/aesm.socket")
        aesmd.listen()
        yield Machine(Path())


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"usr/bin/gramine-sgx": None}, "install the package gramine=1.9"),
        ({"usr/bin/gramine-sgx": ("1.9 (", "1.7 (")}, "Gramine 1.9, not Gramine 1.7"),
        ({"usr/lib/x86_64-linux-gnu/gramine/runtime/glibc/libc.so.6": None}, "lacks"),
        ({"dev/sgx_enclave": None}, "CONFIG_X86_SGX"),
        ({"dev/sgx_enclave": None, "proc/cpuinfo": (" sgx sgx_lc", "")}, "SGX on in its BIOS"),
        ({"dev/sgx_enclave": None, "proc/cpuinfo": ("sgx_lc", "")}, "Flexible Launch Control"),
        ({"sys/devices/system/node/node1/x86/sgx_total_bytes": None}, "4 GiB of enclave memory"),
        ({"var/run/aesmd/aesm.socket": None}, "systemctl restart aesmd"),
        ({"usr/lib/x86_64-linux-gnu/libdcap_quoteprov.so.1": None}, "libsgx-dcap-default-qpl"),
        ({QCNL: None}, 'set "pccs_url"'),
        ({QCNL: ("false", "true")}, 'set "use_secure_cert": false'),
        ({QCNL: ("/v4/", "/v3/")}, "a PCCS that answers"),
        ({"proc/7/comm": ("chronyd", "systemd-timesyn")}, "replace systemd-timesyncd by chrony"),
        ({"etc/chrony/chrony.conf": ("# ", "")}, "delete `makestep`"),
        ({"etc/chrony/chrony.conf": ("slew", "system")}, "add `leapsecmode slew`"),
    ],
)
def test_each_missing_link_is_named_with_its_remedy(ready, changes, advice):
    assert list(ready.lacks(4 * GIB)) == []
    for name, change in changes.items():
        Path(name).write_text(Path(name).read_text().replace(*change)) if change else Path(
            name
        ).unlink()
    (line,) = ready.lacks(4 * GIB)
    assert advice in line


@pytest.mark.parametrize(
    "settings",
    [
        '{"pccs_url": "https://127.0.0.1:1/", "collateral_service": "@", "use_secure_cert": false}',
        '{/* no\nPCCS */"collateral_service": "@", "use_secure_cert": false}',
        "# PCCS_URL=https://127.0.0.1:1/\nPCCS_URL = @\nUSE_SECURE_CERT=FALSE\n",
    ],
)
def test_collateral_comes_from_where_intels_library_takes_it(ready, pccs, settings):
    Path(QCNL).write_text(settings.replace("@", pccs.url))
    assert (ready.pccs(), list(ready.lacks())) == (Source(pccs.url, self_signed=True), [])


def test_collateral_that_is_given_needs_no_setting(ready, pccs):
    Path(QCNL).write_text('{"local_cache_only": true}')
    assert list(ready.lacks(pccs=Source(pccs.url, self_signed=True))) == []


# In a mount namespace of its own, the machine gains what `doctor` looks for.
PRETEND = """
set -e
mount -t tmpfs none dev
for it in null random urandom; do touch dev/$it; mount --bind /dev/$it dev/$it; done
touch dev/sgx_enclave; mount --move dev /dev
mount -t overlay -o lowerdir=$PWD/etc:/etc none /etc
mount -t tmpfs none /usr/local/lib; touch /usr/local/lib/libdcap_quoteprov.so.1
mount -t tmpfs none /run; ln -s "$PWD/device" /run/aesmd
exec "$@"
"""
AS_GRAMINE = """#!/bin/sh
{pal}
[ "$1" = --version ] && exec {real} --version
shift; LD_PRELOAD={LD_PRELOAD} MOCK_ATTESTATION={MOCK_ATTESTATION} exec ./program "$@"
"""


@pytest.mark.slow
@pytest.mark.skipif(not measuring.can_measure(), reason="Gramine is absent")
@pytest.mark.skipif(os.geteuid() != 0, reason="a mount namespace needs root")
def test_the_first_hour_on_a_ready_machine(tmp_path, pccs):
    """All is real but the device, the quoting service, the PCCS and `gramine-sgx` itself."""
    real, measurement = (
        Path(shutil.which("gramine-sgx")),
        measuring.measurements(installation.EVALUATOR)[GIB],
    )
    with mock_sgx.quoting_service(tmp_path / "device", mock_sgx.Server(), measurement) as aesmd:
        for name in ("bin", "dev", "etc"):
            (tmp_path / name).mkdir()
        (tmp_path / "lib").symlink_to(real.resolve().parents[1] / "lib")
        (tmp_path / QCNL).write_text(SETTINGS.format(pccs.url))
        (pal,) = (it for it in real.read_text().splitlines() if it.startswith("LIBPAL_PATH="))
        (tmp_path / "bin/gramine-sgx").write_text(
            AS_GRAMINE.format(pal=pal, real=real, **aesmd.settings)
        )
        (tmp_path / "bin/gramine-sgx").chmod(0o755)

        def hushgate(line):
            command = ["unshare", "--mount", "sh", "-c", PRETEND, "sh", *HUSHGATE, *line.split()]
            settings = clean_environment() | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
            done = subprocess.run(
                command, cwd=tmp_path, env=settings, capture_output=True, text=True, timeout=600
            )
            print(done.stdout, done.stderr)
            return done

        found = json.loads(hushgate("doctor gramine --json").stdout)
        assert [it.split(":")[0] for it in found["gramine"]] == ["a quote under Intel's root"]
        assert 'advisories = ["INTEL-SA-00289", "INTEL-SA-00615"]' in found["attestation"]
        # An enclave takes no quote under the test root for a keeper's, so a demo ends there.
        demo = hushgate("demo --runtime gramine")
        assert "rehearsal without SGX" in demo.stdout and "real enclave." not in demo.stdout
        assert demo.returncode == 1 and "no keeper has taken the journal" in demo.stderr
        aesmd.fails = True
        assert "journalctl -u aesmd" in hushgate("doctor gramine").stdout
