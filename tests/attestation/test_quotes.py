"""Real quotes, under Intel's root."""

import hashlib
import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import quote as escaped

import hushgate
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from hushgate.attestation.trust import Trust

from tests.support.paths import ROOT

MEASUREMENT = "33d8736db756ed4997e04ba358d27833188f1932ff7b1d156904d3f560452fbb"
STATUS, THEN = "ConfigurationAndSWHardeningNeeded", 1751000000
PLATFORMS = {"statuses": [STATUS], "advisories": ["INTEL-SA-00289"]}
TEST_COLLATERAL = ROOT / "evaluator/protocol/test-root/collateral.json"


@pytest.fixture
def dcap(shared):
    return shared / "dcap"


def test_the_real_quote_verifies_at_its_date_and_each_check_refuses_by_name(site, dcap):
    good = {
        "quote": dcap / "sgx_quote",
        "collateral": dcap / "sgx_quote_collateral.json",
        "measurement": MEASUREMENT,
        "at": THEN,
        "accept": STATUS,
    }

    def line(**changes):
        given = (f"--{name} {it}" for name, it in (good | changes).items() if it)
        return f"attest --accept INTEL-SA-00289 {' '.join(given)}"

    site.environment = partial(site.environment, ALLOW_SIMULATED="")

    report = json.loads(site.run("nobody", line() + " --json"))
    assert (report["simulated"], report["status"]) == (False, STATUS)
    assert bytes.fromhex(report["report_data"]).rstrip(b"\0") == b"Hello, world!"
    for changes, cause in [
        ({"at": None}, "xpired"),
        ({"at": 1700000000}, "does not verify"),
        ({"accept": None}, f"status is {STATUS}, and accepted are only: UpToDate"),
        ({"accept": "Fine"}, "no platform status"),
        ({"measurement": "0" * 64}, f"the measurement is {MEASUREMENT}"),
        ({"measurement": None}, f"the measurement is {MEASUREMENT}"),
        ({"collateral": None}, "needs Intel's collateral"),
        ({"collateral": TEST_COLLATERAL}, "does not verify"),
        ({"collateral": dcap / "LICENSE"}, "collateral cannot be read"),
        ({"quote": dcap / "LICENSE"}, "quote cannot be read"),
        (
            {"quote": dcap / "tdx_quote", "collateral": dcap / "tdx_quote_collateral.json"},
            "wrong kind",
        ),
    ]:
        assert cause in site.refused("nobody", line(**changes))


def test_any_changed_signed_byte_is_refused(dcap):
    quote, trust = (
        (dcap / "sgx_quote").read_bytes(),
        Trust([MEASUREMENT], dcap / "sgx_quote_collateral.json"),
    )
    # Header, report, signature, attestation key, the quoting enclave's report and its signature.
    for position in [*range(432), *range(436, 1012)]:
        changed = bytearray(quote)
        changed[position] ^= 1
        with pytest.raises(hushgate.AttestationError):
            trust.verify(bytes(changed), PLATFORMS, THEN)


def resigned(quote, changes):
    """Anyone can sign under the test root."""
    signed = bytearray(quote[:432])
    for position, content in changes.items():
        signed[position : position + len(content)] = content
    scalar = int.from_bytes(hashlib.sha256(b"hushgate test key: attestation").digest())
    signature = ec.derive_private_key(scalar, ec.SECP256R1()).sign(
        bytes(signed), ec.ECDSA(hashes.SHA256())
    )
    halves = b"".join(half.to_bytes(32) for half in utils.decode_dss_signature(signature))
    return bytes(signed) + quote[432:436] + halves + quote[500:]


def test_the_test_root_never_passes_for_intels_and_a_debug_enclave_is_refused(serving):
    serving.run("alice", "attest --save-quote saved")
    quote, platforms = (serving.folder / "saved").read_bytes(), {}
    lenient = Trust(collateral=TEST_COLLATERAL, allow_simulated=True)
    assert lenient.verify(resigned(quote, {}), platforms, None)["simulated"]
    with pytest.raises(hushgate.AttestationError, match="is simulated"):
        Trust(collateral=TEST_COLLATERAL).verify(quote, platforms, None)
    with pytest.raises(hushgate.AttestationError, match="does not verify"):
        lenient.verify(resigned(quote, {28: bytes(20)}), platforms, None)
    with pytest.raises(hushgate.AttestationError, match=r"(?i)debug"):
        lenient.verify(resigned(quote, {96: b"\x07"}), platforms, None)


@pytest.fixture
def pccs(dcap, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    saved = json.loads((dcap / "sgx_quote_collateral.json").read_text())

    def signed(field, name):
        return f'{{"{field}":{saved[name]},"signature":"{saved[f"{name}_signature"]}"}}'.encode()

    routes = {
        "pckcrl?ca=processor&encoding=der": (
            bytes.fromhex(saved["pck_crl"]),
            "SGX-PCK-CRL-Issuer-Chain",
            "pck_crl",
        ),
        "rootcacrl": (saved["root_ca_crl"].encode(), None, None),
        "tcb?fmspc=00A067110000": (
            signed("tcbInfo", "tcb_info"),
            "TCB-Info-Issuer-Chain",
            "tcb_info",
        ),
        "qe/identity": (
            signed("enclaveIdentity", "qe_identity"),
            "SGX-Enclave-Identity-Issuer-Chain",
            "qe_identity",
        ),
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if not (found := routes.get(self.path.removeprefix("/sgx/certification/v4/"))):
                return self.send_error(404)
            body, header, chain = found
            self.send_response(200)
            if header:
                self.send_header(header, escaped(saved[f"{chain}_issuer_chain"]))
            self.end_headers()
            self.wfile.write(body.replace(*server.tampering))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.tampering, server.url = (
            [],
            (b"", b""),
            f"http://127.0.0.1:{server.server_port}",
        )
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_collateral_comes_from_a_pccs_that_is_not_trusted_and_is_cached(dcap, pccs):
    def verify(url):
        return Trust([MEASUREMENT], url).verify((dcap / "sgx_quote").read_bytes(), PLATFORMS, THEN)

    with pytest.raises(hushgate.AttestationError, match="gave no collateral"):
        verify(f"{pccs.url}/elsewhere")
    pccs.tampering = (b'"OutOfDate"', b'"UpToDate"')
    with pytest.raises(hushgate.AttestationError, match="Signature is invalid"):
        verify(pccs.url)
    pccs.tampering, pccs.asked = (b"", b""), []
    assert [verify(pccs.url)["status"] for _ in range(2)] == [STATUS] * 2
    assert len(pccs.asked) == 4
