"""What the host is told about a deployment. None of it is secret, and the evaluator trusts none."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hushgate import kinds
from hushgate.attestation.sizes import GIB
from hushgate.deployment.layout import Layout
from hushgate.deployment.memory import Memory
from hushgate.errors import HushgateError
from hushgate.installation import PROGRAMS, Program
from hushgate.manifest import Manifest
from hushgate.saving import update

_FILE = "launch.json"
_VERSION = 1


@dataclass(frozen=True)
class Launch:
    image: Path
    provider: str
    store_bytes: int
    memory_bytes: int
    program: Program = "default"
    # The defaults are for folders that were built before these two were written.
    uncounted_bytes: int = GIB // 4
    least_bytes: int = 0

    def memory_setting(self, total: int | None = None) -> dict[str, str]:
        """Holds the evaluator to `total` bytes, or to those that the build chose."""
        return {"HUSHGATE_MEMORY": str((total or self.memory_bytes) - self.uncounted_bytes)}

    @staticmethod
    def write(layout: Layout, manifest: Manifest, memory: Memory) -> None:
        fields = {
            "version": _VERSION,
            "provider": manifest.provider,
            "store_bytes": manifest.store_geometry().file_bytes,
            "memory_bytes": memory.total,
            "uncounted_bytes": memory.uncounted,
            "least_bytes": memory.least,
            "has_fhe": manifest.has_fhe,
            "program": kinds.program_for(manifest),
        }
        update(layout.host / _FILE, json.dumps(fields, indent=2) + "\n")

    @staticmethod
    def write_blank(host: Path, provider: str) -> None:
        """A folder with no deployment. Its evaluator can give quotes, and nothing else."""
        host.mkdir(parents=True)
        (host / "disk.img").touch()
        fields = {
            "program": "default",
            "store_bytes": 1,
            "memory_bytes": GIB,
            "uncounted_bytes": GIB // 4,
            "least_bytes": 0,
        }
        update(host / _FILE, json.dumps({"version": _VERSION, "provider": provider, **fields}))

    @staticmethod
    def read(host: Path) -> "Launch":
        path, image = host / _FILE, host / "disk.img"
        for needed in (path, image):
            if not needed.is_file():
                raise HushgateError(
                    f"{host} has no {needed.name}; give the host folder of a build, as in out/host"
                )
        try:
            fields = json.loads(path.read_bytes())
            if fields["version"] != _VERSION:
                raise HushgateError(f"{path} is from another release of Hushgate; install that one")
            store, memory = (int(fields[name]) for name in ("store_bytes", "memory_bytes"))
            provider = str(fields["provider"])
            program = PROGRAMS[PROGRAMS.index(fields.get("program") or _guess(host, fields))]
            if "least_bytes" not in fields:
                return Launch(image, provider, store, max(memory, 2 * GIB), program)
            uncounted, least = int(fields["uncounted_bytes"]), int(fields["least_bytes"])
            return Launch(image, provider, store, memory, program, uncounted, least)
        except (ValueError, KeyError, TypeError):
            raise HushgateError(f"{path} is damaged; copy it from the build again") from None


def _guess(host: Path, fields: dict[str, Any]) -> Program:
    """For a folder from before the ring had a program of its own. Only its manifest tells."""
    if (manifest := host.absolute().parent / "manifest.json").is_file() and not fields.get(
        "has_fhe"
    ):
        with suppress(HushgateError):
            if (terms := Manifest.load(manifest)).provider == fields["provider"]:
                return kinds.program_for(terms)
    return "fhe" if fields.get("has_fhe") else "default"


def evaluator_arguments(provider: str, listen: str, image: str, store: str) -> list[str]:
    return ["--provider", provider, "--listen", listen, "--image", image, "--store", store]
