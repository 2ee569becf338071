"""What the host is told about a deployment. None of it is secret, and the evaluator trusts none."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hushgate.attestation.sizes import GIB
from hushgate.deployment.layout import Layout
from hushgate.deployment.memory import Memory
from hushgate.errors import HushgateError
from hushgate.installation import PROGRAMS, Program
from hushgate.kinds.placement import program_for
from hushgate.manifest import Manifest
from hushgate.saving import update

_FILE = "launch.json"
_VERSION = 1
_SIZES = ("store_bytes", "memory_bytes", "uncounted_bytes", "least_bytes")


@dataclass(frozen=True)
class Launch:
    image: Path
    provider: str
    program: Program
    store_bytes: int
    memory_bytes: int
    uncounted_bytes: int
    least_bytes: int

    def memory_setting(self, total: int | None = None) -> dict[str, str]:
        """Holds the evaluator to `total` bytes, or to those that the build chose."""
        return {"HUSHGATE_MEMORY": str((total or self.memory_bytes) - self.uncounted_bytes)}

    @staticmethod
    def write(layout: Layout, manifest: Manifest, memory: Memory) -> None:
        sizes = (manifest.store_geometry().file_bytes, memory.total, memory.uncounted, memory.least)
        _save(layout.host, manifest.provider, program_for(manifest), sizes)

    @staticmethod
    def write_blank(host: Path, provider: str) -> None:
        """A folder with no deployment. Its evaluator can give quotes, and nothing else."""
        host.mkdir(parents=True)
        (host / "disk.img").touch()
        _save(host, provider, "default", (1, GIB, GIB // 4, 0))

    @staticmethod
    def read(host: Path) -> "Launch":
        path, image = host / _FILE, host / "disk.img"
        for needed in (path, image):
            if not needed.is_file():
                raise HushgateError(
                    f"{host} has no {needed.name}; give the host folder of a build, as in out/host"
                )
        with suppress(ValueError, KeyError, TypeError):
            fields = json.loads(path.read_bytes())
            if fields["version"] == _VERSION and fields["program"] in PROGRAMS:
                sizes = (int(fields[name]) for name in _SIZES)
                return Launch(image, str(fields["provider"]), fields["program"], *sizes)
        raise HushgateError(
            f"{path} is damaged, or from another release of Hushgate; the provider must build "
            "again with this release, and give you the new host folder"
        )


def _save(host: Path, provider: str, program: Program, sizes: tuple[int, ...]) -> None:
    fields = {"version": _VERSION, "provider": provider, "program": program}
    text = json.dumps(fields | dict(zip(_SIZES, sizes, strict=True)), indent=2)
    update(host / _FILE, f"{text}\n")


def evaluator_arguments(provider: str, listen: str, image: str, store: str) -> list[str]:
    return ["--provider", provider, "--listen", listen, "--image", image, "--store", store]
