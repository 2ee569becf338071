"""The owner's side of homomorphic evaluation: its key, and what goes into and out of a job."""

import logging
import subprocess
from dataclasses import replace

import numpy as np

from hushgate import _native, installation, tables
from hushgate.errors import HushgateError
from hushgate.kinds.part import Part
from hushgate.link.keys import write_secret
from hushgate.party.client import Client
from hushgate.party.evaluators import Columns, Evaluators, Run
from hushgate.party.job import Job
from hushgate.party.records.merging import FHE_KEY
from hushgate.party.store import Store
from hushgate.party.stored_inputs import ANY_ROWS, StoredInputs
from hushgate.ports import Packed, Port
from hushgate.saving import locked

STORED_KEY = "fhe-evaluation-key"

_log = logging.getLogger("hushgate")


class Homomorphic(Evaluators):
    """Encrypts the jobs of FHE functions. Its key is made on first use, beside its records."""

    def __init__(self, first: Client) -> None:
        super().__init__(first)
        self._identity, self._key_file = first.identity, first.identity.records.folder / FHE_KEY

    def run(
        self, job: Job, inputs: Columns, action: Run, *, gives: bool = False, again: bool = False
    ) -> Columns:
        if job.function.placement != "fhe":
            return action(self.first, job, inputs)
        if tables.row_count(inputs) != 1:
            raise HushgateError("under FHE a job has one row")
        if inputs:
            with locked(self._identity.records.create() / "fhe.lock"):
                self.offer_key(job)
        outputs = action(self.first, self.carried(job), self.encrypt(job, inputs))
        return self._convert("decrypt", job.function.outputs(), outputs)

    def carried(self, job: Job) -> Job:
        """The ordinary job whose ports hold this one's ciphertexts."""
        return replace(job, function=self._identity.manifest.carrier(job.function))

    def encrypt(self, job: Job, packed: Columns) -> dict[str, Packed]:
        return self._convert("encrypt", job.function.inputs(), packed)

    def offer_key(self, job: Job) -> None:
        """Stores the evaluation key unless it is there, and grants it unless its grant stands."""
        self.first.require_terms(job.function)
        inputs = StoredInputs(store := Store(self))
        if not self._key_file.exists():
            secret = _tool("keygen")
            self._identity.records.receipts.discard(STORED_KEY)
            write_secret(self._key_file, secret)
            _log.info("Made your FHE key, %s. Outputs cannot be read without it.", self._key_file)
        held = next((it for it in inputs.list() if it.name == STORED_KEY), None)
        if (
            held
            and held.state == "ok"
            and job.function.name in held.functions
            and not held.is_locked
        ):
            return
        if held is None or held.state != "ok":
            if held:
                # Replacing it in one step would take twice the room.
                inputs.delete(STORED_KEY, assume_gone=True)
            key = _tool("evaluation-key", given=self._secret())
            _log.info("Storing your evaluation key, %.1f MB. This happens once.", len(key) / 1e6)
            ports = self.carried(job).function.inputs()
            port = next(it for it in ports if it.name == _native.FHE_KEY_PORT)
            store.put(STORED_KEY, Part([port], 1, key), assume_gone=True)
        functions = filter(self.first.refresh().has_terms_of, self._identity.functions())
        own = [it.name for it in functions if it.placement == "fhe"]
        # The evaluation key guards no secret from other parties, so its grant needs no budget.
        inputs.grant(STORED_KEY, own, ANY_ROWS, again=True)

    def _convert(self, command: str, ports: list[Port], packed: Columns) -> dict[str, Packed]:
        bits = {port.name: port.bits for port in ports}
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
    installation.require_server("homomorphic evaluation")
    tool = installation.opted_in(installation.FHE_OWNER)
    done = subprocess.run([installation.MUSL, tool, *arguments], input=given, capture_output=True)
    if done.returncode:
        raise HushgateError(done.stderr.decode().strip())
    return done.stdout
