"""The programs of a folder's last build, kept so that a new release changes no terms by itself."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from hushgate import _native
from hushgate.authoring import sources
from hushgate.authoring.confinement.trust import is_trusted
from hushgate.circuits.circuit import Circuit
from hushgate.deployment.layout import Layout
from hushgate.deployment.settings import Compiled, Deployment, FunctionSettings
from hushgate.errors import HushgateError
from hushgate.loading import sources_read
from hushgate.manifest import Manifest
from hushgate.manifest.terms import Terms
from hushgate.saving import replacing, update

_VERSION = 1


@dataclass(frozen=True)
class Programs:
    compiled: dict[str, Compiled]
    origins: dict[str, str | None]
    """A hash of each function's settings and sources, unless not all sources are known."""
    kept: list[str]
    """The functions that this release would compile otherwise."""
    compiler: str

    @staticmethod
    def compile(settings: Deployment, folder: Path) -> "Programs":
        compiled, origins = {}, {}
        for name, function in settings.functions.items():
            with sources_read() as read:
                compiled[name] = settings.compile_one(name, folder)
            origins[name] = _origin(function, read)
        return Programs(compiled, origins, [], _native.VERSION)

    def or_those_of(self, layout: Layout) -> "Programs":
        """With the earlier program of each function whose settings and sources are unchanged."""
        try:
            record = json.loads(layout.program_record.read_bytes())
            earlier, kept = Manifest(record["manifest"].encode()), {}
            for name, origin in self.origins.items():
                is_unchanged = origin and origin == record["functions"].get(name, {}).get("origin")
                if is_unchanged and _differs(self.compiled[name].terms, name, earlier):
                    kept[name] = _loaded(layout, earlier, name, record["functions"][name]["files"])
        except FileNotFoundError:
            if not layout.program_record.exists():
                return self
            raise _damaged(layout) from None
        except (ValueError, KeyError, TypeError, AttributeError, HushgateError):
            raise _damaged(layout) from None
        # Parties check a program with the release that the manifest names.
        compiler = earlier.compiler if kept else self.compiler
        return Programs(self.compiled | kept, self.origins, [*kept], compiler)

    def save(self, layout: Layout, manifest: Manifest) -> None:
        """`provision` sends a serving evaluator the files that it lacks from here."""
        layout.programs.mkdir(exist_ok=True)
        for hash, content in self.files.items():
            if not _is_whole(layout.programs / hash):
                with replacing(layout.programs / hash, private=False) as file:
                    file.write(content)
        functions = {
            name: {"origin": self.origins[name], "files": [*it.files]}
            for name, it in self.compiled.items()
        }
        record = {
            "version": _VERSION,
            "manifest": manifest.content.decode(),
            "functions": functions,
        }
        update(layout.program_record, json.dumps(record))
        for unused in (it for it in layout.programs.iterdir() if it.name not in self.files):
            unused.unlink()

    @property
    def files(self) -> Mapping[str, bytes]:
        return {hash: it for own in self.compiled.values() for hash, it in own.files.items()}


def _origin(function: FunctionSettings, read: list[Path]) -> str | None:
    is_code = sources.file_of(function.circuit).suffix.lower() in (".py", ".v", ".sv")
    if is_code and is_trusted():
        return None  # It can read any file, unnoticed.
    settings = function.model_dump(mode="json", exclude_defaults=True)
    return hashlib.sha256(json.dumps([settings, sorted({*map(digest, read)})]).encode()).hexdigest()


def _differs(terms: Terms, name: str, earlier: Manifest) -> bool:
    if terms == earlier.functions[name].terms:
        return False
    document = structs.replace(earlier.document, functions={name: terms})
    try:
        anew = Manifest.of(structs.asdict(document), earlier.image)
    except HushgateError:
        return True
    return anew.functions[name].terms != earlier.functions[name].terms


def _loaded(layout: Layout, earlier: Manifest, name: str, hashes: list[str]) -> Compiled:
    if not all(_is_whole(layout.programs / it) for it in hashes):
        raise _damaged(layout)
    terms, files = earlier.functions[name].terms, {it: layout.programs / it for it in hashes}
    plan = files.pop(terms.program.plan.file).read_bytes() if terms.program.plan else None
    return Compiled(terms, [Circuit(it.read_bytes()) for it in files.values()], kept_plan=plan)


def _damaged(layout: Layout) -> HushgateError:
    return HushgateError(
        f"the programs that the last build kept in {layout.provider} are damaged; put a backup in "
        "their place, or pass `recompile=True`, which may change functions' terms"
    )


def _is_whole(file: Path) -> bool:
    return file.is_file() and digest(file) == file.name


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
