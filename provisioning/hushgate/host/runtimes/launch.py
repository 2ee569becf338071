"""What the host is told about a deployment. The evaluator trusts none of it."""

import json
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hushgate import _native
from hushgate.attestation.sizes import GIB
from hushgate.deployment.layout import KEEPER_TOKEN, Layout
from hushgate.deployment.memory import Memory
from hushgate.errors import HushgateError
from hushgate.installation import PROGRAMS, Program
from hushgate.kinds.placement import program_for
from hushgate.manifest import Manifest
from hushgate.saving import update

_FILE = "launch.json"
_VERSION = 2
_SIZES = ("store_bytes", "journal_bytes", "memory_bytes", "uncounted_bytes", "least_bytes")
_BUILD_AGAIN = "the provider must build again with this release, and give you the new host folder"


@dataclass(frozen=True)
class Keepers:
    """Where a process finds keepers, and the token without which they turn it away."""

    addresses: Sequence[str] = ()
    token: str = ""

    def arguments(self) -> list[str]:
        listed = ["--keepers", ",".join(self.addresses)] * bool(self.addresses)
        return [*listed, *["--token", self.token] * bool(self.token)]


@dataclass(frozen=True)
class Launch:
    image: Path
    provider: str
    program: Program
    store_bytes: int
    journal_bytes: int
    """What the journal adds to the store's file."""
    memory_bytes: int
    uncounted_bytes: int
    least_bytes: int
    predates_keepers: bool = False
    """The evaluator in such an image knows none."""

    def memory_setting(self, total: int | None = None) -> dict[str, str]:
        """Holds the evaluator to `total` bytes, or to those that the build chose."""
        return {"HUSHGATE_MEMORY": str((total or self.memory_bytes) - self.uncounted_bytes)}

    def token(self) -> str:
        """A service of systemd's cannot read a private file, and is handed a copy."""
        folders = [os.environ.get("CREDENTIALS_DIRECTORY"), self.image.parent]
        for file in (Path(it, KEEPER_TOKEN) for it in folders if it):
            with suppress(FileNotFoundError):
                if token := file.read_text("ascii", "replace").strip():
                    return token
        raise HushgateError(
            f"{self.image.parent} has no {KEEPER_TOKEN}, by which keepers and evaluators know each "
            f"other; copy the whole host folder. If that has none, {_BUILD_AGAIN}"
        )

    @staticmethod
    def write(layout: Layout, manifest: Manifest, memory: Memory) -> None:
        if not layout.keeper_token.exists():
            update(layout.keeper_token, f"{secrets.token_hex(16)}\n", private=True)
        store = manifest.store_geometry().file_bytes
        journal = _native.journal_file_bytes(manifest.store.journal_bytes) if store else 0
        sizes = (store, journal, memory.total, memory.uncounted, memory.least)
        _save(layout.host, manifest.provider, program_for(manifest), sizes)

    @staticmethod
    def write_blank(host: Path, provider: str) -> None:
        """A folder with no deployment. Its evaluator can give quotes, and nothing else."""
        host.mkdir(parents=True)
        (host / "disk.img").touch()
        _save(host, provider, "default", (0, 0, GIB, GIB // 4, 0))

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
            if is_first := fields["version"] == 1:
                journal = _native.DEFAULT_JOURNAL_BYTES * bool(fields["store_bytes"])
                fields["journal_bytes"] = journal and _native.journal_file_bytes(journal)
                fields["memory_bytes"] += journal
            if (is_first or fields["version"] == _VERSION) and fields["program"] in PROGRAMS:
                sizes = {name: int(fields[name]) for name in _SIZES}
                provider, program = str(fields["provider"]), fields["program"]
                return Launch(image, provider, program, **sizes, predates_keepers=is_first)
        raise HushgateError(
            f"{path} is damaged, or from another release of Hushgate; {_BUILD_AGAIN}"
        )


def _save(host: Path, provider: str, program: Program, sizes: tuple[int, ...]) -> None:
    fields = {"version": _VERSION, "provider": provider, "program": program}
    text = json.dumps(fields | dict(zip(_SIZES, sizes, strict=True)), indent=2)
    update(host / _FILE, f"{text}\n")


def evaluator_arguments(provider: str, listen: str, image: str, store: str) -> list[str]:
    return ["--provider", provider, "--listen", listen, "--image", image, "--store", store]
