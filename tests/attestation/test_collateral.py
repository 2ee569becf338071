"""Where collateral comes from, and what the terms of [attestation] make of it."""

import base64
import json
import re
import ssl
import struct
import tomllib
from datetime import datetime
from functools import partial

import hushgate
import pytest
from hushgate.attestation import collateral
from hushgate.attestation.trust import Trust

from tests.support import mock_sgx
from tests.support.mock_sgx import TODAYS
from tests.support.sites import FUNCTIONS, SMALL_STORE

REAL = "33d8736db756ed4997e04ba358d27833188f1932ff7b1d156904d3f560452fbb"
THEN, OURS = 1751000000, "ab" * 32
STATUS = "ConfigurationAndSWHardeningNeeded"
UNLISTED = {"statuses": [STATUS], "flags": ["SMT", "DynamicPlatform", "CachedKeys"]}
ANY = UNLISTED | {"advisories": ["INTEL-SA-00289"]}


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def real(shared, tmp_path):
    """Intel's own quote, and a PCCS that serves its collateral."""
    saved = json.loads((shared / "dcap/sgx_quote_collateral.json").read_text())
    with mock_sgx.pccs(tmp_path, saved) as server:
        server.quote = shared / "dcap/sgx_quote"
        yield server


def verify(server, place, platforms=ANY, **options):
    trust = Trust([OURS], place, allow_simulated=True, **options)
    return trust.verify(server.quote(OURS), platforms, None)


def test_the_real_quote_is_refused_with_a_table_and_passes_with_it(site, real):
    line = f"attest --quote {real.quote} --at {THEN} --measurement {REAL} --collateral {real.url}"
    site.environment = partial(site.environment, ALLOW_SIMULATED="")
    assert "--self-signed-pccs" in site.refused("nobody", line)
    line += " --self-signed-pccs"
    refusal = site.refused("nobody", line)
    assert "the best that Intel lists for this processor is SWHardeningNeeded" in refusal
    table = mock_sgx.table_in(refusal)
    assert tomllib.loads(table)["attestation"]["advisories"] == ["INTEL-SA-00289", "INTEL-SA-00615"]

    assert site.build(FUNCTIONS + SMALL_STORE + table).manifest.attestation["advisories"]
    said = site.run("nobody", f"{line} --accept-table deployment.toml")
    assert "under Intel's root" in said and ["evaluation", "17"] in map(
        str.split, said.splitlines()
    )
    assert "00289 is not" in site.refused(
        "nobody", f"{line} --accept {STATUS} --accept INTEL-SA-00615"
    )
    assert "least accepted is 18" in site.refused("nobody", f"{line} --min-evaluation 18")


def test_each_obstacle_says_who_can_mend_it_and_all_come_at_once(real):
    terms = {"statuses": ["SWHardeningNeeded"], "advisories": [], "min_evaluation": 18}
    with pytest.raises(hushgate.AttestationError) as refusal:
        Trust([OURS], real.url, self_signed_pccs=True).verify(real.quote.read_bytes(), terms, THEN)
    for obstacle in (
        "accepted are only: SWHardeningNeeded. The operator can mend that",
        "INTEL-SA-00289 is not accepted. The operator can remove it",
        "INTEL-SA-00615 is not accepted. Nobody can remove it",
        "least accepted is 18. You can mend that",
        f"No table mends this: the measurement is {REAL}",
    ):
        assert obstacle in str(refusal.value)


def test_intels_own_service_has_no_route_for_the_roots_list(real, monkeypatch, shared):
    root = real.collateral["pck_crl_issuer_chain"].split("CERTIFICATE-----")[-2].split("-----")[0]
    assert collateral.ROOT_CRL.encode() in base64.b64decode(root)
    monkeypatch.setattr(collateral, "ROOT_CRL", f"{real.url}/root.der")
    real.is_intels, trust = True, Trust([REAL], real.url, self_signed_pccs=True)
    assert not trust.verify(real.quote.read_bytes(), ANY, THEN)["simulated"]
    assert "/root.der" in real.asked


def test_a_python_without_root_certificates_still_has_the_public_ones(monkeypatch):
    """As python.org's for macOS is installed."""
    contexts = []

    def urlopen(_, timeout, context):
        contexts.append(context)
        raise OSError("nothing is sent")

    monkeypatch.setenv("SSL_CERT_FILE", "/nonexistent")
    monkeypatch.setenv("SSL_CERT_DIR", "/nonexistent")
    monkeypatch.setattr("urllib.request.urlopen", urlopen)
    assert not ssl.create_default_context().get_ca_certs()
    with pytest.raises(hushgate.AttestationError, match="nothing is sent"):
        collateral.Source("https://127.0.0.1:1").reach()
    assert len(contexts[0].get_ca_certs()) > 50 and contexts[0].verify_mode == ssl.CERT_REQUIRED


def test_only_advisories_that_are_listed_or_mitigated_are_accepted(tmp_path):
    server = mock_sgx.Server()
    file = mock_sgx.saved(tmp_path / "collateral", server.collateral())
    assert verify(server, file)["advisories"] == ["INTEL-SA-00289", "INTEL-SA-00615"]
    for listed, refused in [
        ({}, ["00289"]),
        ({"advisories": ["INTEL-SA-00615"]}, ["00289"]),
        ({"advisories": []}, ["00289", "00615"]),
    ]:
        with pytest.raises(hushgate.AttestationError) as refusal:
            verify(server, file, UNLISTED | listed)
        assert re.findall(r"SA-(\d+) is not accepted", str(refusal.value)) == refused


@pytest.mark.parametrize(
    ("date", "least"),
    [("2025-06-25", 17), ("2026-02-20", 18), ("2026-08-01", 19), ("2026-10-01", 20)],
)
def test_the_date_of_the_check_sets_the_least_evaluation_whatever_the_terms(tmp_path, date, least):
    server, at = mock_sgx.Server(), int(datetime.fromisoformat(f"{date}T00:00Z").timestamp())

    def check(evaluation):
        file = mock_sgx.saved(tmp_path / "collateral", server.collateral(evaluation))
        trust = Trust([OURS], file, allow_simulated=True, min_evaluation=1)
        return trust.verify(server.quote(OURS), ANY | {"min_evaluation": 1}, at)

    assert check(least)["evaluation"] == least
    with pytest.raises(hushgate.AttestationError, match=f"this date the least accepted is {least}"):
        check(least - 1)


def test_a_lagging_pccs_is_refused_with_no_option_given(tmp_path):
    server = mock_sgx.Server()
    with mock_sgx.pccs(tmp_path, server.collateral(TODAYS - 1)) as pccs:
        with pytest.raises(hushgate.AttestationError, match="have the PCCS refreshed"):
            verify(server, pccs.url, self_signed_pccs=True)
        pccs.early = server.collateral(TODAYS)
        assert verify(server, pccs.url, self_signed_pccs=True)["evaluation"] == TODAYS


@pytest.mark.parametrize(
    ("option", "settings"),
    [
        ("--collateral saved.json", {}),
        ("", {"COLLATERAL": "saved.json"}),
        ("", {"GRAMINE_PACKAGE": "sources.py", "GRAMINE_SHA256": "0" * 64}),
        ("", {"MIN_EVALUATION": "20"}),
    ],
)
def test_a_rehearsals_variable_is_refused_beside_a_hardware_setting(site, option, settings):
    refusal = site.refused("bob", f"submit add --job 1 --input b=2 {option}", **settings)
    assert "unset HUSHGATE_ALLOW_SIMULATED" in refusal


def test_a_bare_number_is_no_advisory(site):
    with pytest.raises(hushgate.HushgateError, match="615 is no advisory"):
        site.build(FUNCTIONS + '[attestation]\nadvisories = ["615"]')


def test_a_least_evaluation_fetches_the_early_set_and_refuses_a_lagging_pccs(tmp_path):
    server = mock_sgx.Server()
    with mock_sgx.pccs(tmp_path, server.collateral(97)) as pccs:

        def evaluation(terms=ANY, **options):
            return verify(server, pccs.url, terms, self_signed_pccs=True, **options)["evaluation"]

        assert evaluation() == 97
        for terms, given in ((98, None), (None, 98), (98, 1), (1, 98)):
            with pytest.raises(hushgate.AttestationError, match="least accepted is 98"):
                evaluation(ANY | {"min_evaluation": terms}, min_evaluation=given)
        pccs.tampering = (b'Number":97', b'Number":98')
        with pytest.raises(hushgate.AttestationError, match="Signature is invalid"):
            evaluation(min_evaluation=98)
        pccs.tampering, pccs.early = (b"", b""), server.collateral(98)
        assert evaluation(min_evaluation=98) == 98


def test_one_saved_file_serves_every_replica(site, tmp_path):
    first, second = mock_sgx.Server(), mock_sgx.Server(number=2)
    other_model, file = mock_sgx.Server("00806F050000", 3), tmp_path / "collateral.json"
    mock_sgx.saved(file, first.collateral() | {"pck_certificate_chain": first.certificates})
    assert verify(first, file) and verify(second, file)

    (tmp_path / "quote").write_bytes(other_model.quote(OURS))
    accepted = " ".join(f"--accept {it}" for it in (STATUS, *ANY["flags"], *ANY["advisories"]))
    with mock_sgx.pccs(tmp_path, other_model.collateral()) as pccs:
        line = f"attest --quote quote --measurement {OURS} {accepted} --collateral {pccs.url}"
        for _ in range(2):
            site.run(
                "nobody", f"{line} --self-signed-pccs --allow-simulated --save-collateral {file}"
            )
    assert len(json.loads(file.read_text())) == 2
    assert verify(second, file) and verify(other_model, file)
    with pytest.raises(hushgate.AttestationError, match="no collateral for this machine"):
        verify(mock_sgx.Server("00906ED50000", 4), file)


def test_a_quote_without_certificates_names_the_missing_quote_provider(tmp_path):
    server = mock_sgx.Server()
    chain = struct.pack("<HI", 5, len(server.certificates)) + server.certificates.encode()
    encrypted_identity = struct.pack("<HI", 3, 404) + bytes(404)
    server.certification = server.certification.replace(chain, encrypted_identity)
    with pytest.raises(hushgate.AttestationError, match=r"type 3.*libsgx-dcap-default-qpl"):
        verify(server, None)


def test_an_option_that_could_do_nothing_is_refused():
    for options, cause in [
        ({"self_signed_pccs": True, "collateral": "saved.json"}, "no https:// PCCS"),
        ({"gramine_package": "gramine.deb"}, "go together"),
    ]:
        with pytest.raises(hushgate.HushgateError, match=cause):
            Trust(**options)
