"""The provider's list of members, which each provisioning replays."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from hushgate import _native
from hushgate.errors import HushgateError
from hushgate.loading import read_text
from hushgate.saving import locked, update

Groups = dict[str, dict[str, str]]
"""For each group, its members' names by public key."""

_MOST_BYTES = 256 << 20
_KEY = re.compile(r"[A-Za-z0-9+/]{43}=")
_SEPARATOR = re.compile(rf'([,;\t])[" ]*{_KEY.pattern}|{_KEY.pattern}[" ]*([,;\t])')


@dataclass
class Lists:
    enrolled: Groups = field(default_factory=dict)
    removed: Groups = field(default_factory=dict)
    """Kept so that a removal that was cut short can be repeated, also by name."""


class MemberList:
    def __init__(self, file: Path) -> None:
        self._file = file

    def read(self) -> Lists:
        if not self._file.exists():
            return Lists()
        try:
            saved = json.loads(self._file.read_bytes())
            if saved["version"] == 1:
                return Lists(dict(saved["groups"]), dict(saved.get("removed", {})))
        except (ValueError, KeyError, TypeError):
            raise HushgateError(f"{self._file} is damaged; restore it from a backup") from None
        raise HushgateError(f"{self._file} was written by a newer release of Hushgate")

    @contextmanager
    def editing(self) -> Iterator[Lists]:
        with locked(self._file.with_suffix(".lock")):
            lists = self.read()
            yield lists
            saved = {"version": 1, "groups": lists.enrolled, "removed": lists.removed}
            update(self._file, json.dumps(saved, indent=1) + "\n", private=True)


def read_members(path: Path) -> dict[str, str]:
    """Names by key, from lines that each hold one public key; a name is the first other cell.

    Lines above the first key are a title or a header, unless they hold a damaged key.
    """
    if path.suffix.lower() == ".key":
        raise HushgateError(
            f"{path} looks like a private key; `hushgate pubkey` gives its public key"
        )
    lines = read_text(path, _MOST_BYTES, "a list of members").split("\n")
    members: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        keys = _KEY.findall(line)
        beside_key = _SEPARATOR.search(line)
        separator = beside_key[1] or beside_key[2] if beside_key else ",;"[";" in line]
        cells = next(csv.reader([_KEY.sub("", line)], delimiter=separator, skipinitialspace=True))
        name = next(filter(None, (" ".join(cell.split()) for cell in cells)), "")
        is_heading = not members and not re.search(r"[A-Za-z0-9+/]{30}", line)
        if line.lstrip().startswith("#") or (not keys and (not name or is_heading)):
            continue
        if len(keys) != 1 or not re.search(rf"(?<![A-Za-z0-9+/]){re.escape(keys[0])}", line):
            raise HushgateError(f"{path}, line {number}: expected one public key of 44 characters")
        if line.count('"') % 2 or re.search(r"[\x00-\x1f]", name):
            raise HushgateError(
                f"{path}, line {number}: the name has a line break, a control character or a "
                "stray quote; remove it"
            )
        _native.public_key_bytes(keys[0])
        members[keys[0]] = name
    if not members:
        raise HushgateError(f"{path} holds no public key")
    return members
