"""Fails if the files of a crate import each other in a circle. Cargo checks that between crates.

A re-export is no dependency: an import of it counts against the file that defines the item.
"""

import graphlib
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

Module = tuple[str, ...]


def paths(tree: str) -> Iterator[Module]:
    """Expands `a::{b, c::{self, d}}`."""
    prefixes: list[Module] = [()]
    path: Module = ()
    for token in re.findall(r"\w+|[{},*]", re.sub(r"\bas \w+", "", tree) + ","):
        if token == "{":
            prefixes.append(path)
        elif token in "},":
            if path != prefixes[-1]:
                yield tuple(part for part in path if part != "self")
            prefixes = prefixes[:-1] if token == "}" else prefixes
            path = prefixes[-1]
        else:
            path = (*path, token)


class Crate:
    def __init__(self, source: Path) -> None:
        self.texts: dict[Module, str] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            is_program = parts[0] == "bin" or (parts == ("main",) and (source / "lib.rs").exists())
            if not is_program:
                module = parts[:-1] if parts[-1] in ("lib", "main", "mod") else parts
                code = file.read_text().partition("#[cfg(test)]\nmod tests")[0]
                self.texts[module] = re.sub(r"//.*", "", code)

    def imports(self, module: Module) -> set[Module]:
        text = self.texts[module]
        trees = re.findall(r"^ *use ([\w:]*::[^;]*);", text, re.MULTILINE)
        trees += re.findall(r"(?<!use )\b(?:crate|super)(?:::\w+)+(?!::|\w)", text)
        homes = (self._home(module, path) for tree in trees for path in paths(tree))
        return {home for home in homes if home is not None and home != module}

    def _home(self, module: Module, path: Module) -> Module | None:
        """The file that defines what `path` names in `module`, if it is one of this crate's."""
        if path[0] not in ("crate", "super") and (*module, path[0]) not in self.texts:
            return None
        for part in path:
            if part in ("crate", "super"):
                module = () if part == "crate" else module[:-1]
            elif (*module, part) in self.texts:
                module = (*module, part)
            else:
                trees = re.findall(r"^(?:pub\S* )?use ([^;]*);", self.texts[module], re.MULTILINE)
                passed_on = [it for tree in trees for it in paths(tree) if it[-1] == part]
                return self._home(module, passed_on[0]) if passed_on else module
        return module


def circles() -> Iterator[str]:
    manifests = subprocess.check_output(["git", "ls-files", "*/Cargo.toml"], cwd=ROOT, text=True)
    for manifest in manifests.split():
        crate = Crate((ROOT / manifest).with_name("src"))
        try:
            graphlib.TopologicalSorter({it: crate.imports(it) for it in crate.texts}).prepare()
        except graphlib.CycleError as error:
            names = ("::".join(module) or "the root" for module in reversed(error.args[1]))
            yield f"{Path(manifest).parent}: {' imports '.join(names)}"


if __name__ == "__main__":
    raise SystemExit("\n".join(circles()) or None)
