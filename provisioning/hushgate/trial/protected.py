"""The demos and the rehearsal of one-time programs and homomorphic evaluation."""

import shutil
import tempfile
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from hushgate import installation, once
from hushgate.circuits.circuit import Circuit
from hushgate.errors import HushgateError
from hushgate.manifest import Function
from hushgate.party.client import Client
from hushgate.ports import Packed
from hushgate.trial.demo import Demo
from hushgate.trial.relay import Relay

COMPARISON = '''"""The millionaires' comparison, on signed 32-bit numbers."""

from hushgate.authoring import Int, function


@function
def compare(a: Int(32), b: Int(32)):
    return {"a_is_richer": a > b}
'''
_ONE_TIME = """
[functions.encrypt]
circuit = "aes.py"
protection = "one-time"
inputs = { key = "alice", block = "bob" }
outputs = { ciphertext = ["bob"] }
"""
_FHE = """
[functions.compare]
circuit = "compare.py"
protection = "fhe"
inputs = { a = "alice", b = "alice" }
outputs = { a_is_richer = ["alice"] }

# Faster than the defaults, for the sake of the evaluation key.
[network]
packets_per_second = 3000

[store]
tick_ms = 0.333
"""


class Protected(Demo):
    def perform(self, name: str) -> None:
        (self._fhe if name == "fhe" else self._one_time)()
        self._say("\nDone.")

    def _one_time(self) -> None:
        shutil.copyfile(installation.LIBRARY / "aes" / "aes.py", self._folder / "aes.py")
        about = "Alice lets Bob encrypt one block under her key, which no enclave ever has."
        key = "key=000102030405060708090a0b0c0d0e0f"
        block = "block=00112233445566778899aabbccddeeff"
        create = ["once", "create", "encrypt", "--circuit", "aes.py", "--input", key]
        redeem = ["once", "redeem", "aes.once", "--input"]
        with self._serving(about, _ONE_TIME, "alice", "bob") as relay:
            story = "garbles AES with her key, and leaves only its tokens with the evaluator"
            self._linked(relay, "alice", story, [*create, "-o", "aes.once"])
            self._linked(relay, "bob", "fixes his block, and gets its labels", [*redeem, block])
            try:
                self._linked(relay, "bob", "tries a second block", [*redeem, f"block={'00' * 16}"])
            except HushgateError as refusal:
                if "redeemed with a different input" not in str(refusal):
                    raise
                self._say(f"   | {str(refusal).splitlines()[-1]}")
            else:
                raise HushgateError("the evaluator has answered twice")
        self._heading("bob", "runs the program, after the evaluator has gone")
        self._command(["once", "run", "aes.once"], {})

    def _fhe(self) -> None:
        installation.evaluator("fhe")
        (self._folder / "compare.py").write_text(COMPARISON)
        about = "Alice has two numbers compared by an evaluator that sees only ciphertexts."
        jobs = {
            "first": (
                "makes her FHE key, stores its public part, and submits",
                2**31 - 1,
                -(2**31),
            ),
            "second": ("submits again; the evaluation key is in place", 3_900_000, 4_200_000),
        }
        with self._serving(about, _FHE, "alice") as relay:
            for job, (story, a, b) in jobs.items():
                values = ["--input", f"a={a}", "--input", f"b={b}"]
                self._linked(relay, "alice", story, ["submit", "compare", "--job", job, *values])

    def _serving(self, about: str, tables: str, *parties: str) -> AbstractContextManager[Relay]:
        caveat = "This is a rehearsal without SGX: the host could read the evaluator's memory."
        self._introduce(about, caveat)
        keys = [f'{name} = "{key}"' for name, key in self._keys(*parties).items()]
        text = "\n".join([keys[0], "[parties]", *keys[1:], tables])
        (self._folder / "deployment.toml").write_text(text)
        self._heading("provider", "builds the encrypted image of this deployment")
        for line in tables.strip().splitlines():
            self._say(f"   {line}".rstrip())
        self._build()
        # The software runtime would start no worker on a machine with one core.
        return self._provisioned(HUSHGATE_WORKERS="2")


def run_once(
    clients: Mapping[str, Client],
    function: Function,
    circuit: Circuit,
    data: Mapping[str, Mapping[str, Packed]],
) -> dict[str, dict[str, Packed]]:
    """Creates, redeems and runs one program. Returns the receiver's outputs, under its name."""
    (receiver,) = function.recipients()
    (sender,) = (role for role in clients if role != receiver and function.involves(role))
    with tempfile.TemporaryDirectory() as folder:
        path, answer = Path(folder, "program"), Path(folder, "answer")
        once.deposit(clients[sender], function, circuit, data.get(sender, {}), path)
        program = once.Program.read(path)
        program.redeem(clients[receiver], data[receiver], answer)
        return {receiver: program.run(answer)}
