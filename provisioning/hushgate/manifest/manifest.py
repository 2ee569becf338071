"""A manifest, as the tools read it. Its rules are the evaluator's own, in Rust."""

import hashlib
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hushgate import _native
from hushgate.errors import HushgateError
from hushgate.loading import read_at_most
from hushgate.manifest.function import Function

_MOST_BYTES = 4 << 20


class Manifest:
    """Who takes part, what they compute, and who learns what."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.hash = hashlib.sha256(content).hexdigest()
        self._terms: dict[str, Any] = json.loads(_native.checked_manifest(content))
        self.provider: str = self._terms["provider"]
        self.parties: dict[str, str] = self._terms["parties"]
        self.groups: list[str] = self._terms["groups"]
        self.replicas: int = self._terms.get("replicas", 1)
        self.has_certificates: bool = self._terms.get("certificates", True)
        kinds = _native.function_kinds(content)
        self.functions = {
            name: Function(name, terms, kinds[name], self._terms["compiler"])
            for name, terms in self._terms["functions"].items()
        }
        self.has_fhe = any(it.kind == "fhe" for it in self.functions.values())

    @staticmethod
    def of(terms: Mapping[str, Any], image: Mapping[str, Any]) -> "Manifest":
        """Writes one, with every default spelled out."""
        text = _native.checked_manifest(json.dumps({**terms, "image": image}).encode())
        return Manifest(f"{text}\n".encode())

    @staticmethod
    def load(source: "Manifest | Path | str") -> "Manifest":
        if isinstance(source, Manifest):
            return source
        try:
            # Undoes a byte-order mark and CRLF, which `build` never writes.
            content = read_at_most(Path(source), _MOST_BYTES, "a manifest")
            return Manifest(
                io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read().encode()
            )
        except HushgateError as error:
            raise HushgateError(f"{source}: {error}") from None

    def __getitem__(self, section: str) -> Any:
        """A section of the file, such as "store" or "limits", with its defaults filled in."""
        return self._terms[section]

    def function(self, name: str) -> Function:
        if name not in self.functions:
            known = ", ".join(self.functions)
            raise HushgateError(f"the manifest has no function {name}; it has {known}")
        return self.functions[name]

    def carrier(self, function: Function) -> Function:
        """The ordinary function whose jobs carry a protected one's tokens or ciphertexts."""
        return Function(function.name, json.loads(_native.carrier(self.content, function.name)))

    def party_of(self, key: str) -> str | None:
        return next((name for name, listed in self.parties.items() if listed == key), None)

    def group_of(self, function: Function) -> str | None:
        return next((group for group in self.groups if function.involves(group)), None)

    def rate(self, role: str | None) -> int:
        network = self["network"]
        return int(network["rates"].get(role, network["packets_per_second"]))

    @property
    def has_store(self) -> bool:
        return bool(self["store"]["bytes"])

    def store_geometry(self) -> _native.StoreGeometry:
        """All its figures are zero if there is no store."""
        store = self["store"]
        blocks = store.get("blocks_per_tick", 1)
        return _native.StoreGeometry(
            store["bytes"], store["memory_bytes"], store["tick_microseconds"], blocks
        )
