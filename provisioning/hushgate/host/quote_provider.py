"""The settings of Intel's quote provider, read as its library reads them."""

import json
import re
from typing import Any

from hushgate.attestation.collateral import Source

SETTINGS_FILE = "etc/sgx_default_qcnl.conf"
_TEXT_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def collateral_source(text: str) -> Source | None:
    """The PCCS, unless another service is named. Certificates can also come from elsewhere."""
    settings = _settings(text)
    url = settings.get("collateral_service") or settings.get("pccs_url")
    if not isinstance(url, str):
        return None
    return Source(url, settings.get("use_secure_cert") in (False, "FALSE", "false"))


def _settings(text: str) -> dict[str, Any]:
    """The file is JSON with comments, or else lines of NAME=VALUE."""
    try:
        return dict(json.loads(_TEXT_OR_COMMENT.sub(r"\1", text)))
    except (ValueError, TypeError):
        lines = ("".join(line.split()).partition("=") for line in text.splitlines())
        return {name.lower(): value for name, _, value in lines if name.isupper()}
