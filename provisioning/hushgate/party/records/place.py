"""Finds a key's records by its public key, so that a link to it or a copy has the same budgets.

The records stay beside the key file that was first used, where a backup of that folder has them.
A note in the user's own state folder, named after the public key, says where that is.
"""

import os
from pathlib import Path

from hushgate import _native
from hushgate.errors import HushgateError
from hushgate.filesystem import make_private_folder, sync_folder
from hushgate.saving import replacing


class Place:
    def __init__(self, key_file: Path, public_key: str, state: Path | None) -> None:
        home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
        self._note = Path(home, "hushgate", _native.public_key_bytes(public_key).hex())
        self._is_named = state is not None
        noted = self._noted()
        beside = [Path(f"{it}.state") for it in (key_file, key_file.resolve())]
        found = [*dict.fromkeys(it.resolve() for it in (noted, *beside) if it and it.is_dir())]
        if noted and not (state or found):
            raise HushgateError(
                f"this key's records were in {noted}, which is gone. Restore that folder, or say "
                "where it is now with `state=`; in a new one, every allowance starts anew"
            )
        self.folder = state.absolute() if state else next(iter(found), beside[0].absolute())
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

    def _noted(self) -> Path | None:
        is_there = os.path.isfile(self._note)  # noqa: PTH113 - Path's raises for another's home
        return Path(os.fsdecode(self._note.read_bytes())) if is_there else None

    def _write_note(self) -> None:
        if (noted := self._noted()) and noted.is_dir():
            return
        try:
            make_private_folder(self._note.parent)
            with replacing(self._note, private=True) as file:
                file.write(bytes(self.folder.resolve()))
        except (OSError, HushgateError) as error:
            if not self._is_named:
                raise HushgateError(
                    f"{error}; without that note, a copy of this key would not find its records. "
                    "Set XDG_STATE_HOME to a folder that lasts, or always give `state=`"
                ) from None
