"""What the host is told about a deployment. None of it is secret, and the evaluator trusts none."""

import json
from dataclasses import dataclass
from pathlib import Path

from hushgate.errors import HushgateError
from hushgate.layout import Layout
from hushgate.manifest import Manifest
from hushgate.saving import update

_FILE = "launch.json"
_VERSION = 1
# The program, its links' buffers and the engine's scratch.
_BASE_MEMORY_BYTES = 128 << 20


@dataclass(frozen=True)
class Launch:
    image: Path
    provider: str
    store_bytes: int
    memory_bytes: int
    has_fhe: bool = False

    @staticmethod
    def write(layout: Layout, manifest: Manifest) -> None:
        fields = {
            "version": _VERSION,
            "provider": manifest.provider,
            "store_bytes": manifest.store_geometry().file_bytes,
            "memory_bytes": memory_bytes(manifest),
            "has_fhe": manifest.has_fhe,
        }
        update(layout.host / _FILE, json.dumps(fields, indent=2) + "\n")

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
            return Launch(
                image, str(fields["provider"]), store, memory, bool(fields.get("has_fhe"))
            )
        except (ValueError, KeyError, TypeError):
            raise HushgateError(f"{path} is damaged; copy it from the build again") from None


def memory_bytes(manifest: Manifest) -> int:
    """For runtimes with a fixed heap: enough for one party to hold all that it may."""
    held = manifest["store"]["circuit_memory_bytes"] + manifest["limits"]["held_bytes"]
    return int(_BASE_MEMORY_BYTES + manifest.store_geometry().memory_bytes + held)


def evaluator_arguments(provider: str, listen: str, image: str, store: str) -> list[str]:
    return ["--provider", provider, "--listen", listen, "--image", image, "--store", store]
