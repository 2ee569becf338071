"""Intel's signed statements about a platform, from a file, a PCCS or Intel's own service.

The verifier checks all of it against Intel's root, so no server, connection or cache is trusted.
"""

import hashlib
import json
import re
from dataclasses import dataclass
from datetime import timedelta
from email.message import Message
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from hushgate.attestation import cache
from hushgate.errors import AttestationError, HushgateError
from hushgate.saving import update

ROOT_CRL = "https://certificates.trustedservices.intel.com/IntelSGXRootCA.der"
"""As Intel's root certificate names it. A server's copy of that could name any address."""

_ROUTES = "/sgx/certification/v4"
_TIMEOUT_SECONDS = 20
_MOST_BYTES = 4 << 20
# Collateral is valid for a month, but a revocation should not take that long to be noticed.
_CACHE_FOR = timedelta(days=1)

Platform = tuple[str, str]
"""A processor model's FMSPC, and the authority that issues its certificates."""


@dataclass(frozen=True)
class Source:
    """A file or a URL. `self_signed` leaves the server's TLS certificate unchecked."""

    place: Path | str
    self_signed: bool = False

    @property
    def is_server(self) -> bool:
        return str(self.place).startswith(("https://", "http://"))

    def absolute(self) -> "Source":
        return self if self.is_server else Source(Path(self.place).absolute())

    def obtain(self, platform: Platform, least_evaluation: int = 0) -> str:
        """The collateral as JSON, in the form that dcap-qvl saves."""
        if not self.is_server:
            return _from_file(Path(self.place), platform)
        cached = cache.read(self._cache_name(platform), _CACHE_FOR)
        if cached and evaluation(cached) >= least_evaluation:
            return cached
        text = self._download(platform, "")
        if evaluation(text) < least_evaluation:
            # Intel serves each new evaluation as "early" long before it becomes the standard one.
            try:
                text = self._download(platform, "update=early")
            except AttestationError:
                return text
        cache.write(self._cache_name(platform), text)
        return text

    def forget(self, platform: Platform) -> None:
        """Drops what is cached, so that collateral which did not verify is not tried again."""
        cache.remove(self._cache_name(platform))

    def reach(self) -> None:
        """Fails unless the server gives the one statement that is the same for all machines."""
        try:
            _signed_text(self._get("qe/identity")[0].decode(), "enclaveIdentity")
        except _FAILURES as error:
            raise self._failure(error) from None

    def _cache_name(self, platform: Platform) -> str:
        server = hashlib.sha256(str(self.place).encode()).hexdigest()[:16]
        return f"collateral-{'-'.join(platform)}-{server}.json"

    def _download(self, platform: Platform, edition: str) -> str:
        fmspc, authority = platform
        try:
            revocations, headers = self._get(f"pckcrl?ca={authority}&encoding=der")
            collateral = {
                "pck_crl": revocations.hex(),
                "pck_crl_issuer_chain": unquote(headers.get("SGX-PCK-CRL-Issuer-Chain", "")),
                "root_ca_crl": self._root_revocations(),
            }
            for name, route, field, header in (
                ("tcb_info", f"tcb?fmspc={fmspc}&", "tcbInfo", "TCB-Info"),
                ("qe_identity", "qe/identity?", "enclaveIdentity", "SGX-Enclave-Identity"),
            ):
                body, headers = self._get((route + edition).rstrip("?&"))
                collateral[name] = _signed_text(body.decode(), field)
                collateral[f"{name}_signature"] = json.loads(body)["signature"]
                chain = headers.get(f"{header}-Issuer-Chain", "")
                collateral[f"{name}_issuer_chain"] = unquote(chain)
        except _FAILURES as error:
            raise self._failure(error) from None
        return json.dumps(collateral)

    def _root_revocations(self) -> str:
        from urllib.error import HTTPError

        try:
            return self._get("rootcacrl")[0].decode().strip()
        except HTTPError as error:
            # Intel's own service has no such route.
            if error.code != 404:
                raise
        return _get(ROOT_CRL, self_signed=self.self_signed)[0].hex()

    def _get(self, route: str) -> tuple[bytes, Message]:
        base = str(self.place).rstrip("/").removesuffix(_ROUTES)
        return _get(f"{base}{_ROUTES}/{route}", self_signed=self.self_signed)

    def _failure(self, error: Exception) -> AttestationError:
        hint = (
            "; a PCCS is installed with a self-signed certificate, which is safe to accept since "
            "Intel signs the collateral: pass `self_signed_pccs=True`"
        )
        return AttestationError(
            f"the PCCS at {self.place} gave no collateral: {error}"
            + hint * ("CERTIFICATE_VERIFY_FAILED" in str(error))
        )


def save(text: str, path: Path) -> None:
    """Adds to the file, in place of what it had for the same processor model."""
    try:
        earlier = _entries(json.loads(path.read_text("utf-8-sig"))) if path.exists() else []
        kept = [it for it in earlier if _subject(it) != _subject(json.loads(text))]
    except _FAILURES:
        raise HushgateError(f"{path} holds something else than collateral; name another") from None
    update(path, json.dumps([*kept, json.loads(text)] if kept else json.loads(text)) + "\n")


_FAILURES = (OSError, ValueError, KeyError, IndexError, TypeError, RecursionError)


def _from_file(path: Path, platform: Platform) -> str:
    """A file holds the collateral of one processor model, or a list for several."""
    text = path.read_text("utf-8-sig", "replace")
    if not text.lstrip().startswith("["):
        return text
    try:
        found = {_subject(entry): entry for entry in json.loads(text)}
    except _FAILURES as error:
        raise AttestationError(f"the collateral cannot be read: {path}: {error}") from None
    if platform not in found:
        raise AttestationError(
            f"{path} has no collateral for this machine's processor (FMSPC {platform[0]}); "
            "save that machine's into it too"
        )
    return json.dumps(found[platform])


def _entries(saved: Any) -> list[Any]:
    return saved if isinstance(saved, list) else [saved]


def _subject(entry: Any) -> Platform:
    is_platform_ca = b"PCK Platform CA" in bytes.fromhex(entry["pck_crl"])
    fmspc = str(json.loads(entry["tcb_info"])["fmspc"]).upper()
    return fmspc, "platform" if is_platform_ca else "processor"


def evaluation(text: str) -> int:
    """Only for choosing what to fetch or say. The verifier reads the number itself."""
    try:
        signed = (json.loads(json.loads(text)[name]) for name in ("tcb_info", "qe_identity"))
        return min(int(it["tcbEvaluationDataNumber"]) for it in signed)
    except (*_FAILURES, OverflowError):
        return 0


def _get(url: str, *, self_signed: bool) -> tuple[bytes, Message]:
    import ssl
    from http.client import HTTPException
    from urllib.request import urlopen

    import certifi

    context = ssl.create_default_context()
    # Beside the system's roots, of which python.org's Python for macOS has none.
    context.load_verify_locations(certifi.where())
    if self_signed:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS, context=context) as response:
            return response.read(_MOST_BYTES), response.headers
    except HTTPException as error:
        raise OSError(f"its answer is not HTTP ({type(error).__name__})") from None


def _signed_text(document: str, field: str) -> str:
    """The signature covers the field's exact characters, so it must not be written anew."""
    rest = re.split(rf'"{field}"\s*:\s*', document, maxsplit=1)[1]
    return rest[: json.JSONDecoder().raw_decode(rest)[1]]
