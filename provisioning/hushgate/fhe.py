"""The owner's side of homomorphic evaluation: its key, and what goes into and out of a job."""

import logging
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from hushgate import _native, installation, tables
from hushgate.contributions import Part
from hushgate.errors import HushgateError
from hushgate.keys import write_secret
from hushgate.ports import Packed

if TYPE_CHECKING:
    from hushgate.party import Job, Party

STORED_KEY = "fhe-evaluation-key"
_KEY_FILE = "fhe.key"
# The evaluation key guards no rival's secret, so its grant needs no budget.
_ANY_ROWS = 1 << 62

_log = logging.getLogger("hushgate")


class Owner:
    """A party's side of one job. Its FHE key is made on first use, beside its other records."""

    def __init__(self, party: "Party", job: "Job") -> None:
        self._party, self._job = party, job
        self._key_file = party._identity.records.folder / _KEY_FILE
        self.carried = replace(job, function=party.manifest.carrier(job.function))

    def submit(self, packed: Mapping[str, Packed], *, wait: bool, again: bool) -> dict[str, Packed]:
        if not packed:
            return self.result() if wait else {}
        if tables.row_count(packed) != 1:
            raise HushgateError("under FHE a job has one row")
        self.offer_key()
        encrypted = self.encrypt(packed)
        return self.decrypt(
            self._party._submit(self.carried, encrypted, (), None, wait=wait, again=again)
        )

    def result(self) -> dict[str, Packed]:
        return self.decrypt(self._party._result(self.carried))

    def encrypt(self, packed: Mapping[str, Packed]) -> dict[str, Packed]:
        return self._convert("encrypt", "inputs", packed)

    def decrypt(self, packed: Mapping[str, Packed]) -> dict[str, Packed]:
        return self._convert("decrypt", "outputs", packed)

    def offer_key(self) -> None:
        """Stores the evaluation key unless it is there, and grants it once in each boot."""
        records, inputs = self._party._identity.records, self._party.inputs
        if not self._key_file.exists():
            secret = _tool("keygen")
            records.create()
            records.discard(STORED_KEY)
            write_secret(self._key_file, secret)
            _log.info("Made your FHE key, %s. Outputs cannot be read without it.", self._key_file)
        held = next((it for it in inputs.list() if it.name == STORED_KEY), None)
        if held and held.state == "ok" and held.functions:
            return
        if held is None or held.state != "ok":
            if held:
                # Replacing it in one step would take twice the room.
                inputs.delete(STORED_KEY)
            key = _tool("evaluation-key", given=self._secret())
            _log.info("Storing your evaluation key, %.1f MB. This happens once.", len(key) / 1e6)
            ports = self.carried.function.inputs()
            inputs._store(
                STORED_KEY, Part([it for it in ports if it.name == _native.FHE_KEY_PORT], 1, key)
            )
        functions = self._party.manifest.functions.values()
        own = [
            it.name for it in functions if it.protection == "fhe" and it.involves(self._job.role)
        ]
        inputs.grant(STORED_KEY, own, _ANY_ROWS, again=True)

    def _convert(self, command: str, side: str, packed: Mapping[str, Packed]) -> dict[str, Packed]:
        bits = {port["name"]: port["bits"] for port in self._job.function.terms[side]}
        converted = {
            name: _tool(command, str(bits[name]), given=self._secret() + rows.tobytes())
            for name, rows in packed.items()
        }
        return {name: np.frombuffer(it, np.uint8).reshape(1, -1) for name, it in converted.items()}

    def _secret(self) -> bytes:
        if not self._key_file.exists():
            raise HushgateError(f"your FHE key, {self._key_file}, is missing; restore it")
        return self._key_file.read_bytes()


def _tool(*arguments: str, given: bytes = b"") -> bytes:
    tool = installation.opted_in(installation.FHE_OWNER)
    done = subprocess.run([installation.MUSL, tool, *arguments], input=given, capture_output=True)
    if done.returncode:
        raise HushgateError(done.stderr.decode().strip())
    return done.stdout
