"""Finds a key's records by its public key, so that a link to it or a copy has the same budgets.

The records stay beside the key file that was first used, where a backup of that folder has them.
A note in the user's own state folder, named after the public key, says where that is.
"""

import os
from contextlib import suppress
from pathlib import Path

from hushgate import _native
from hushgate.errors import HushgateError
from hushgate.filesystem import make_private_folder, sync_folder
from hushgate.saving import replacing

_MERGED = "merged"
"""Marks a folder whose records were added to the key's own, and have not been kept up since."""


class Place:
    def __init__(self, key_file: Path, public_key: str, state: Path | None) -> None:
        home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
        self._note = Path(home, "hushgate", _native.public_key_bytes(public_key).hex())
        self._is_named = state is not None
        noted, beside = (
            _path_in(self._note),
            [Path(f"{it}.state") for it in (key_file, key_file.resolve())],
        )
        if not (noted and noted.is_dir()):
            noted = next(filter(None, (_path_in(it / _MERGED) for it in beside)), noted)
            beside = [it for it in beside if not (it / _MERGED).exists()]
        found = [*dict.fromkeys(it.resolve() for it in (noted, *beside) if it and it.is_dir())]
        if noted and not (state or found):
            raise HushgateError(
                f"this key's records were in {noted}, which is gone. Restore that folder, or say "
                "where it is now with `state=`; in a new one, every allowance starts anew"
            )
        self.folder = (
            state.absolute() if state else next(iter(found), Path(f"{key_file}.state").absolute())
        )
        self.others = [] if state else found[1:]
        """More records of this key, such as those that a copy of it has gathered."""
        if self.folder.is_dir():
            self._write_note()

    def create(self) -> Path:
        if not self.folder.is_dir():
            try:
                make_private_folder(self.folder)
                sync_folder(self.folder.parent)
            except OSError as error:
                raise HushgateError(
                    f"{error}; name a folder for this key's records with `state=`"
                ) from None
            self._write_note()
        return self.folder

    def mark_merged(self, other: Path) -> None:
        """A read-only one is most likely a backup, and may stand in for lost records."""
        if _path_in(other / _MERGED) != self.folder:
            with suppress(OSError, HushgateError), replacing(other / _MERGED, private=True) as file:
                file.write(bytes(self.folder))

    def _write_note(self) -> None:
        if (noted := _path_in(self._note)) and noted.is_dir():
            return
        try:
            (self.folder / _MERGED).unlink(missing_ok=True)
            make_private_folder(self._note.parent)
            with replacing(self._note, private=True) as file:
                file.write(bytes(self.folder.resolve()))
        except (OSError, HushgateError) as error:
            if not self._is_named:
                raise HushgateError(
                    f"{error}; without that note, a copy of this key would not find its records. "
                    "Set XDG_STATE_HOME to a folder that lasts, or always give `state=`"
                ) from None


def _path_in(note: Path) -> Path | None:
    is_there = os.path.isfile(note)  # noqa: PTH113 - Path's raises in another user's home
    return Path(os.fsdecode(note.read_bytes())) if is_there else None
