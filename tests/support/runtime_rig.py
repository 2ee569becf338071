"""One deployment, and the whole job on it, for the tests of each runtime."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

from hushgate import build, installation, keygen
from hushgate.trial.local import HUSHGATE, clean_environment

from tests.support import commands

AES_KEY, BLOCK = "000102030405060708090a0b0c0d0e0f", "00112233445566778899aabbccddeeff"
CIPHERTEXT = "0x69c4e0d86a7b0430d8cdb78070b4c55a"
NO_STORE = "[store]\nsize = 0\n"
DEPLOYMENT = """
provider = "{provider}"
parties = {{ alice = "{alice}", bob = "{bob}" }}

[functions.encrypt]
circuit = {aes}
inputs = {{ key = "alice", block = "bob" }}
outputs = {{ ciphertext = ["bob"] }}
max_rows = 100000

[functions.secret]
circuit = "and.txt"
private = {{ owner = "alice", gates = 8 }}
inputs = {{ in0 = "bob", in1 = "bob" }}
outputs = {{ out0 = ["bob"] }}

[functions.common]
circuit = "common.sql"
tables = {{ a = {{ alice = 3000 }}, b = {{ bob = 1000 }} }}
outputs = {{ result = ["bob"] }}
"""
COMMON = """
CREATE TABLE a (n SMALLINT NOT NULL);
CREATE TABLE b (n SMALLINT NOT NULL);
SELECT median(n) AS middle FROM a WHERE n IN (SELECT 2 * n FROM b)
"""


class Site:
    """A built deployment in `folder`. Commands run there, each behind `prefix`."""

    def __init__(self, folder, prefix=(), tables=""):
        self.folder, self.prefix, self.endpoint = folder, list(prefix), None
        self._has_store = tables != NO_STORE
        folder.mkdir(exist_ok=True)
        keys = {name: keygen(folder / f"{name}.key") for name in ("provider", "alice", "bob")}
        aes = json.dumps(str(installation.LIBRARY / "aes/aes.py"))
        (folder / "deployment.toml").write_text(DEPLOYMENT.format(aes=aes, **keys) + tables)
        for gate in ("AND", "XOR"):
            (folder / f"{gate.lower()}.txt").write_text(f"1 3\n2 1 1\n1 1\n\n2 1 0 1 2 {gate}\n")
        (folder / "common.sql").write_text(COMMON)
        (folder / "n.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(1000)))
        build(folder / "deployment.toml", folder / "out")

    def attempt(self, *arguments, **settings):
        if not self.prefix:
            return commands.run(arguments, self.folder, clean_environment() | settings)
        return subprocess.run(
            [*self.prefix, *HUSHGATE, *arguments],
            cwd=self.folder,
            env=clean_environment() | settings,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def act(self, who, *arguments):
        """Runs one of a party's or the provider's commands, which must succeed."""
        done = self.attempt(*arguments, **self.access(who))
        assert done.returncode == 0, done.stderr + self.log()
        return done.stdout

    def access(self, who):
        return {
            "HUSHGATE_KEY": f"{who}.key",
            "HUSHGATE_ENDPOINT": self.endpoint,
            "HUSHGATE_MANIFEST": "out/manifest.json",
            "HUSHGATE_ALLOW_SIMULATED": "1",
            "HUSHGATE_TIMEOUT": "60",
        }

    @contextmanager
    def starting(self, who, *arguments):
        """A command that is killed at the end, wherever it has got to."""
        command, settings = [*self.prefix, *HUSHGATE, *arguments], self.access(who)
        with subprocess.Popen(command, cwd=self.folder, env=clean_environment() | settings) as it:
            try:
                yield it
            finally:
                it.kill()

    def log(self):
        return (self.folder / "host.log").read_text()

    def await_log(self, pattern):
        deadline = time.monotonic() + 60
        while not (found := pattern.search(self.log())):
            assert time.monotonic() < deadline, self.log()
            time.sleep(0.05)
        return found

    @contextmanager
    def running(self, endpoint, *options, **settings):
        """The evaluator and its keeper are killed at the end, as by a power cut."""
        self.endpoint = endpoint
        command = [*self.prefix, *HUSHGATE, "run", "out/host", "--listen", endpoint, *options]
        with (
            (self.folder / "host.log").open("wb") as log,
            subprocess.Popen(
                command,
                cwd=self.folder,
                env=clean_environment() | settings,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            ) as process,
        ):
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def encrypt(self, job, *alices):
        submit = ("submit", "encrypt", "--job", job)
        with ExitStack() as stack:
            if self._has_store:
                self.act("alice", *submit, "--no-wait", *alices)
            else:
                stack.enter_context(self.starting("alice", *submit, *alices))
            said = self.act("bob", *submit, "--json", f"--input=block={BLOCK}")
        assert json.loads(said) == {"ciphertext": CIPHERTEXT}

    def do_the_whole_job(self):
        """AES, a private function that is not the outline's, a query, and a stored input."""
        self.encrypt("direct", f"--input=key={AES_KEY}")
        self.act("alice", "submit", "secret", "--job=private", "--program=xor.txt", "--no-wait")
        said = self.act(
            "bob", "submit", "secret", "--job=private", "--json", "--input=in0=1", "--input=in1=0"
        )
        assert json.loads(said) == {"out0": 1}
        self.act("alice", "submit", "common", "--job=query", "--table=n.csv", "--no-wait")
        said = self.act("bob", "submit", "common", "--job=query", "--table=n.csv")
        assert said == "middle\n499.000000\n"
        self.act("alice", "inputs", "put", "kept", "--function=encrypt", f"--input=key={AES_KEY}")
        self.use_the_stored_input("stored")

    def use_the_stored_input(self, job):
        self.encrypt(job, "--stored=kept")
