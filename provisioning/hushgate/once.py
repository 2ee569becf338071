"""One-time programs: a garbled function that its receiver can run on one input, offline.

    once.create(alice, "encrypt", "aes.py", {"key": key}, "encrypt.once")
    once.redeem(bob, "encrypt.once", {"block": block}, "encrypt.answer")
    once.run("encrypt.once", "encrypt.answer")["ciphertext"]

The evaluator is the one-time memory. It sees the receiver's input, never the program or the output.
"""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from pydantic import BaseModel, ValidationError

from hushgate import _native, tables
from hushgate.authoring.sources import compiled
from hushgate.circuits import universal
from hushgate.circuits.circuit import Circuit, Source
from hushgate.circuits.program import Run
from hushgate.deployment.reviewing import require_own_files
from hushgate.deployment.settings import Deployment
from hushgate.errors import HushgateError, Refused, Restarted
from hushgate.kinds import placement, secret
from hushgate.manifest import Function
from hushgate.party import Party
from hushgate.party.client import Client
from hushgate.party.identity import Identity
from hushgate.party.job import Job
from hushgate.party.party import client_of
from hushgate.party.records.live import Given
from hushgate.party.sending import Sending
from hushgate.ports import Packed, packing
from hushgate.saving import replacing

__all__ = ["create", "redeem", "run"]

_SECOND_RUN = "a second program from the sender would be a second run on its input"


def create(
    party: Party, function: str, circuit: Source, inputs: Mapping[str, Any], program: Path | str
) -> str:
    """Garbles `circuit` with the sender's inputs, deposits its tokens and writes `program`.

    `circuit` is the function's source, or the deployment file. Returns the ID of the tokens' job.
    """
    client = client_of(party)
    target = as_sender(client.identity, function)
    packed = tables.pack(client.identity.ports_to_give(target), inputs)
    return deposit(client, target, circuit, packed, Path(program)).note.job


def redeem(
    party: Party,
    program: Path | str,
    inputs: Mapping[str, Any],
    answer: Path | str,
    *,
    accept_uncommitted: bool = False,
) -> None:
    """Fixes the receiver's input for good, and writes the `answer` that `run` needs."""
    loaded = Program.read(program, accept_uncommitted=accept_uncommitted)
    loaded.redeem(client_of(party), tables.pack(loaded.inputs, inputs), Path(answer))


def run(
    program: Path | str, answer: Path | str, *, accept_uncommitted: bool = False
) -> dict[str, Any]:
    """The value of each output. This needs no key and no network."""
    loaded = Program.read(program, accept_uncommitted=accept_uncommitted)
    packed = loaded.run(Path(answer))
    return {port.name: port.decode_one(packed[port.name]) for port in loaded.outputs}


class Note(BaseModel):
    """Where a program's tokens are."""

    function: str
    job: str
    evaluator: str


class Program:
    def __init__(self, garbled: _native.OneTimeProgram) -> None:
        self.garbled, self._circuit = garbled, Circuit(garbled.netlist)
        self.note = Note.model_validate_json(garbled.note)
        self.inputs = [it for it in self._circuit.inputs if it.name in garbled.receiver_ports]
        self.outputs = self._circuit.outputs

    @staticmethod
    def read(path: Path | str, *, accept_uncommitted: bool = False) -> "Program":
        try:
            garbled = _native.OneTimeProgram(Path(path).read_bytes())
            if not (garbled.can_check_labels or accept_uncommitted):
                raise HushgateError(
                    "this program has format 1, with no commitments to its labels, so a broken "
                    "evaluator could make it run on another input than yours. Whoever can alter a "
                    "new program can give it that format. If its sender confirms that an old "
                    "release made it, pass `accept_uncommitted=True`"
                )
            return Program(garbled)
        except HushgateError as error:
            raise HushgateError(f"{path}: {error}") from None
        except ValidationError:
            raise HushgateError(
                f"{path} is damaged: it does not say where its tokens are"
            ) from None

    def redeem(self, client: Client, packed: Mapping[str, Packed], answer: Path) -> None:
        job = self._job(client)
        if tables.row_count(packed) != 1:
            raise HushgateError("a one-time program takes one row; k uses are k programs")
        wires = [packing.to_wires(packed[port.name], port.bits)[0] for port in self.inputs]
        choices = np.concatenate(wires).astype(np.uint8)
        submission = job.request("submit", choices.tobytes(), ports=[])
        # Opened first, so that a place that cannot be written does not cost the one use.
        with replacing(answer, private=True) as file:
            try:
                first = [] if self._was_redeemed_earlier(client, job) else [submission]
                (rows,) = client.wait(job, first, len(choices)).values()
            except Refused as refusal:
                raise _explained(refusal, client, job) from None
            file.write(self.garbled.answer_file(choices.tobytes(), rows.tobytes()))

    def run(self, answer: Path) -> dict[str, Packed]:
        try:
            values = self.garbled.run(answer.read_bytes())
        except HushgateError as error:
            raise HushgateError(f"{answer}: {error}") from None
        return {
            port.name: np.frombuffer(value, np.uint8).reshape(1, -1)
            for port, value in zip(self.outputs, values, strict=True)
        }

    def _was_redeemed_earlier(self, client: Client, job: Job) -> bool:
        """Before the keepers were lost. It fails if the tokens are not to be had here."""
        if self.note.evaluator == client.connection.evaluator:
            return False
        status, sender = client.status(job), placement.opener(self._function(client))
        if sender in status.locked:
            raise Restarted(
                "this program's tokens are locked, as the evaluator has lost its keepers; "
                f"{sender} unlocks them with `hushgate resume`"
            )
        if sender in status.missing:
            raise Restarted(
                "this program's tokens went to another evaluator, and this one does not have "
                f"them; if that one still runs, {_SECOND_RUN}"
            )
        return status.state == "done"

    def _function(self, client: Client) -> Function:
        return _one_time(client.identity, self.note.function)

    def _job(self, client: Client) -> Job:
        function = self._function(client)
        role = client.identity.role_in(function)
        if not function.outputs(role):
            raise HushgateError(f"{role} is the sender of {function.name}; its receiver redeems it")
        if not _is_circuit_of(function, self._circuit) or self.inputs != function.inputs(role):
            raise HushgateError(f"the program's circuit is not the manifest's for {function.name}")
        return Job(client.identity.manifest.carrier(function), role, self.note.job)


def as_sender(identity: Identity, name: str) -> Function:
    function = _one_time(identity, name)
    if function.outputs(role := identity.role_in(function)):
        raise HushgateError(f"{role} is the receiver of {name}; its sender creates the programs")
    return function


def deposit(
    client: Client, function: Function, source: Source, packed: Mapping[str, Packed], path: Path
) -> Program:
    """The sender never writes the tokens down, so only its own `resume` gives them to a second
    evaluator."""
    role = client.identity.role_in(function)
    if tables.row_count(packed) != 1:
        raise HushgateError("a one-time program takes one row; k uses are k programs")
    if path.exists():
        raise HushgateError(f"{path} exists, and a program is never overwritten")
    client.require_journal("a program's tokens cannot wait")
    client.require_terms(function)
    values = {name: rows.tobytes() for name, rows in packed.items()}
    circuit = _load(source, function)
    if function.is_private:
        part = secret.programming(function, role, client.identity.key, circuit)
        values[part.ports[0].name] = part.content[: -_native.SALT_BYTES]
        circuit = _universal(function)
    elif not _is_circuit_of(function, circuit):
        raise HushgateError(
            f"that circuit, with its ports, is not the manifest's for {function.name}; "
            "if its ports are reshaped, give the deployment file instead"
        )
    job = Job(client.identity.manifest.carrier(function), role, secrets.token_hex(16))
    note = Note(function=function.name, job=job.id, evaluator=client.connection.evaluator)
    records, live = client.identity.records.jobs, client.identity.records.live
    if orphan := records.unwritten_program(path):
        # A cut attempt may have left tokens, which no program can use and which take up room.
        live.end_job(str(replace(job, id=orphan)))
        with suppress(Refused):
            client.connection.exchange(replace(job, id=orphan).request("cancel"))
    records.record(str(job), client.connection.evaluator, again=False)
    records.set_unwritten_program(path, job.id)
    live.give(Given(str(job), note.evaluator, None, function.terms_hash, 1, {}))
    # With the tokens, the program shows the sender's input.
    with replacing(path, private=True) as file:
        garbled, tokens = _native.OneTimeProgram.garble(
            note.model_dump_json().encode(),
            circuit.netlist,
            [values.get(port.name) for port in circuit.inputs],
        )
        try:
            file.write(garbled.to_bytes())
            file.flush()
            submission = job.request("submit", cast(bytes, tokens), ports=[])
            Sending(client.connection, client.served, job, [submission]).leave(client.timeout)
            records.set_unwritten_program(path, None)
        finally:
            tokens[:] = bytes(len(tokens))
    return Program(garbled)


def _one_time(identity: Identity, name: str) -> Function:
    function = identity.manifest.function(name)
    if function.placement != "one-time":
        raise HushgateError(f'{name} is not marked protection = "one-time"; use `hushgate submit`')
    return function


def _load(source: Source, function: Function) -> Circuit:
    if not isinstance(source, Path | str) or Path(source).suffix != ".toml":
        return compiled(source)
    settings = Deployment.read(Path(source)).functions.get(function.name)
    if settings is None:
        raise HushgateError(f"{source} has no function {function.name}")
    require_own_files(settings, Path(source).parent)
    return settings.load(Path(source).parent)


def _universal(function: Function) -> Circuit:
    ports = function.inputs(), function.outputs()
    return universal.universal_circuit(*ports, function.size_class().gates)


def _is_circuit_of(function: Function, circuit: Circuit) -> bool:
    """The evaluator never sees this circuit, so nobody else compares it with the listed ports."""
    if function.is_private:
        return circuit.hash == _universal(function).hash
    return function.program.finish == Run(circuit.hash) and function.has_ports(
        circuit.inputs, circuit.outputs
    )


def _explained(refusal: Refused, client: Client, job: Job) -> Refused:
    if refusal.code not in ("conflict", "gone"):
        return refusal
    state = client.status(job).state
    causes = {
        "cancelled": "this program was withdrawn",
        "expired": "this program's tokens have expired",
        "released": "this program was redeemed, and the answer has expired",
        "running": "this program was redeemed with a different input",
        "done": "this program was redeemed with a different input",
    }
    if state not in causes:
        return refusal
    return Refused(f"{causes[state]}; a program runs once", refusal.code)
