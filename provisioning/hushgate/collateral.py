"""Intel's signed statements about a platform, from a file or a PCCS.

The verifier checks all of it against Intel's root, so neither a PCCS nor the cache is trusted.
"""

import json
import os
import re
from datetime import UTC, datetime, timedelta
from email.message import Message
from pathlib import Path
from urllib.parse import unquote

from hushgate.errors import AttestationError
from hushgate.saving import update

_TIMEOUT_SECONDS = 20
_MOST_BYTES = 4 << 20
# Collateral is valid for a month, but a revocation should not take that long to be noticed.
_CACHE_FOR = timedelta(days=1)


def obtain(source: Path | str, fmspc: str, authority: str) -> str:
    """The collateral as JSON, in the form that dcap-qvl saves."""
    if not str(source).startswith(("https://", "http://")):
        return Path(source).read_text("utf-8-sig", "replace")
    cached = _cache(fmspc, authority)
    if not _is_fresh(cached):
        text = json.dumps(_download(str(source), fmspc, authority))
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.unlink(missing_ok=True)
        update(cached, text)
    return cached.read_text()


def forget(fmspc: str, authority: str) -> None:
    """Drops what is cached, so that collateral which did not verify is not tried again."""
    _cache(fmspc, authority).unlink(missing_ok=True)


def _cache(fmspc: str, authority: str) -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hushgate"
    return folder / f"collateral-{fmspc}-{authority}.json"


def _is_fresh(cached: Path) -> bool:
    written = datetime.fromtimestamp(cached.stat().st_mtime if cached.exists() else 0, UTC)
    return datetime.now(UTC) < written + _CACHE_FOR


def _download(url: str, fmspc: str, authority: str) -> dict[str, str]:
    base = url.rstrip("/").removesuffix("/sgx/certification/v4") + "/sgx/certification/v4"
    try:
        revocations, headers = _get(f"{base}/pckcrl?ca={authority}&encoding=der")
        collateral = {
            "pck_crl": revocations.hex(),
            "pck_crl_issuer_chain": unquote(headers.get("SGX-PCK-CRL-Issuer-Chain", "")),
            "root_ca_crl": _get(f"{base}/rootcacrl")[0].decode().strip(),
        }
        for name, route, field, header in (
            ("tcb_info", f"tcb?fmspc={fmspc}", "tcbInfo", "TCB-Info-Issuer-Chain"),
            ("qe_identity", "qe/identity", "enclaveIdentity", "SGX-Enclave-Identity-Issuer-Chain"),
        ):
            body, headers = _get(f"{base}/{route}")
            collateral[name] = _signed_text(body.decode(), field)
            collateral[f"{name}_signature"] = json.loads(body)["signature"]
            collateral[f"{name}_issuer_chain"] = unquote(headers.get(header, ""))
    except (OSError, ValueError, KeyError, IndexError) as error:
        raise AttestationError(f"the PCCS at {url} gave no collateral: {error}") from None
    return collateral


def _get(url: str) -> tuple[bytes, Message]:
    from urllib.request import urlopen

    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
        return response.read(_MOST_BYTES), response.headers


def _signed_text(document: str, field: str) -> str:
    """The signature covers the field's exact characters, so it must not be written anew."""
    rest = re.split(rf'"{field}"\s*:\s*', document, maxsplit=1)[1]
    return rest[: json.JSONDecoder().raw_decode(rest)[1]]
