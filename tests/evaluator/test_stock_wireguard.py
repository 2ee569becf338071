"""wireguard-go, wg and curl as a party, in a network namespace of the test's own."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import handshakes
from tests.support.sites import shell_environment

JOB = r"""
set -euo pipefail
trap 'kill $(jobs -p) ${crowd-} 2>/dev/null || true' EXIT
mount -t tmpfs none /run
ip link set lo up
export HUSHGATE_ENDPOINT=127.0.0.2:51820 HUSHGATE_MANIFEST=out/manifest.json
export HUSHGATE_ALLOW_SIMULATED=1
hushgate run out/host --listen 0.0.0.0:51820 &
hushgate provision out --key provider.key
hushgate wg-config --key bob.key -o hushgate.conf
hushgate attest --key bob.key --tunnel hushgate.conf && exit 1
if [ -n "$CROWD" ]; then exec 3< <($CROWD 51820); crowd=$!; read -r <&3; fi

LOG_LEVEL=verbose wireguard-go --foreground hushgate >wireguard.log 2>&1 &
timeout 30 sh -c 'until wg show hushgate >/dev/null 2>&1; do sleep 0.1; done'
wg setconf hushgate <(wg-quick strip ./hushgate.conf)
ip address add "$(sed -n 's/^Address = //p' hushgate.conf)" dev hushgate
ip link set hushgate mtu 1200 up
ip route add "$(sed -n 's/^AllowedIPs = //p' hushgate.conf)" dev hushgate

hushgate submit add --job by-curl --input a=40 --no-wait --key alice.key
hushgate submit add --job by-submit --input a=40 --batch 100000 --no-wait --key alice.key
curl="curl --silent --show-error --fail-with-body --noproxy * --max-time 60 --interface hushgate"
set -f
printf '\x02\x00\x00\x00' | $curl -X PUT --data-binary @- http://10.77.0.1/v1/jobs/add/by-curl/inputs
$curl 'http://10.77.0.1/v1/jobs/add/by-curl/outputs?wait=30' | od -An -tu1
hushgate submit add --job by-submit --table b.csv --key bob.key --tunnel hushgate.conf | tail -n 1
$curl -X PUT --data-binary xxxx 'http://10.77.0.1/v1/jobs/add/other/inputs?port=a' || true
wg show hushgate endpoints >endpoints
"""


@pytest.mark.parametrize("is_crowded", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_stock_peer_completes_a_job_with_curl_and_with_submit(site, is_crowded):
    if os.geteuid() != 0 or not os.access("/dev/net/tun", os.W_OK):
        pytest.skip("a TUN device needs root")
    if missing := [it for it in ("wireguard-go", "wg", "ip") if not shutil.which(it)]:
        pytest.skip(f"{', '.join(missing)} is not installed")
    site.build()
    site.write("b.csv", "b\n" + "".join(f"{number}\n" for number in range(100_000)))
    command = ["unshare", "--net", "--mount", "bash", "-c", JOB]
    done = subprocess.run(
        command,
        cwd=site.folder,
        env=shell_environment() | {"CROWD": f"{sys.executable} {handshakes.__file__}" * is_crowded},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    *_, by_curl, by_submit, others = done.stdout.splitlines()
    assert (by_curl.split(), by_submit) == (["42", "0", "0", "0", "0"], "100039")
    assert "belongs to alice, not to bob" in others
    assert "cannot be reached through the interface hushgate" in done.stderr
    # A peer follows the address from which it is answered.
    assert "127.0.0.2:51820" in (site.folder / "endpoints").read_text()
    assert ("cookie" in (site.folder / "wireguard.log").read_text()) == is_crowded
    assert done.stderr.count("not shaped") >= 2
    assert (site.folder / "hushgate.conf").stat().st_mode & 0o077 == 0


def test_no_file_is_written_for_an_evaluator_that_fails_attestation(serving):
    assert "simulated" in serving.refused("bob", "wg-config", ALLOW_SIMULATED="")
    assert not (serving.folder / "hushgate.conf").exists()
