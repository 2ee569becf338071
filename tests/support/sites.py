"""A deployment in a folder, driven through the real commands and the real evaluator."""

import os
import shlex
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import hushgate
from hushgate.link import probing
from hushgate.trial import local

from tests.support import commands

SOURCES = """
from hushgate.authoring import *

@function
def add(a: UInt(32), b: UInt(32)):
    return {"total": a + b}

@function
def mix(a: Bytes(32), b: Bytes(32)):
    return {"same": a == b}

@function
def vote(a: Bool, b: Bool, c: Bool):
    return {"carried": a + b + c >= 2, "all": a & b & c}
"""

FUNCTIONS = """
[functions.add]
circuit = "sources.py:add"
inputs = { a = "alice", b = "bob" }
outputs = { total = ["bob"] }
max_rows = 200000

[functions.mix]
circuit = "sources.py:mix"
inputs = { a = "alice", b = "bob" }
outputs = { same = ["bob"] }
max_rows = 1000

[functions.vote]
circuit = "sources.py:vote"
inputs = { a = "alice", b = "bob", c = "carol" }
outputs = { carried = ["alice", "bob", "carol"], all = ["dave"] }
"""
SMALL_STORE = '\n[store]\nsize = "2 MiB"\n'
# Cover work takes a core, which a test with many evaluators cannot give to each.
NO_COVER = "\n[network]\ncover_work = false\n"
PARTIES = ("alice", "bob", "carol", "dave")


class Site:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"
        self.endpoint = local.free_endpoint()
        self.keys = {name: self.keygen(name) for name in ("provider", *PARTIES)}
        self._running = ExitStack()
        # By actor: another Python to run its commands, and the settings that this needs.
        self.systems = {}
        self.write("sources.py", SOURCES)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def keygen(self, name):
        return hushgate.keygen(self.folder / f"{name}.key")

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def describe(self, tables=FUNCTIONS + SMALL_STORE, top=""):
        parties = "".join(f'{name} = "{self.keys[name]}"\n' for name in PARTIES)
        text = f'provider = "{self.keys["provider"]}"\n{top}\n[parties]\n{parties}{tables}'
        return self.write("deployment.toml", text)

    def build(self, *tables, **top):
        return hushgate.build(self.describe(*tables, **top), self.out)

    def start(self, keepers=(), **settings):
        """Without the addresses of `keepers`, the evaluator has one of its own."""
        running = commands.evaluator(self.folder, self.endpoint, keepers, **settings)
        self.process = self._running.enter_context(running)
        return self

    def kill(self):
        """As a power cut would."""
        self._running.close()

    def access(self, name, **options):
        key = self.folder / f"{name}.key"
        return {
            "key": key,
            "endpoint": self.endpoint,
            "allow_simulated": True,
            "timeout": 60,
        } | options

    def provision(self, **options):
        hushgate.provision(self.out, **self.access("provider", **options))
        return self

    def serve(self, *tables, **top):
        self.build(*tables, **top)
        return self.start().provision()

    def restart(self):
        """The keeper is lost too, so all that waited is locked."""
        self.kill()
        return self.start().provision()

    def crash(self):
        """The evaluator alone dies. The next has taken over, with the same key, on return."""
        local.crash(self.process.command.pid)
        assert probing.answers(self.endpoint, 60), self.log()
        return self

    def log(self):
        return (self.folder / "host.log").read_text()

    def party(self, name, **options):
        return hushgate.connect(self.out / "manifest.json", **self.access(name, **options))

    def provider(self):
        return hushgate.manage(self.out, **self.access("provider"))

    def add(self, job, a=2, b=3):
        with self.party("alice") as alice, self.party("bob") as bob:
            alice.submit("add", job, {"a": a}, wait=False)
            return bob.submit("add", job, {"b": b})["total"].tolist()

    def environment(self, actor, **settings):
        settings = {
            "KEY": f"{actor}.key",
            "ENDPOINT": self.endpoint,
            "MANIFEST": "out/manifest.json",
            "ALLOW_SIMULATED": "1",
            "TIMEOUT": "60",
            **settings,
        }
        return local.clean_environment() | {f"HUSHGATE_{k}": v for k, v in settings.items()}

    @contextmanager
    def spawn(self, actor, line, **settings):
        python, needed = self.systems.get(actor, (None, {}))
        environment = self.environment(actor, **settings) | needed
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [*([*python, "-m", "hushgate"] if python else local.HUSHGATE), *shlex.split(line)]
        with subprocess.Popen(command, cwd=self.folder, env=environment, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def attempt(self, actor, line, **settings):
        if actor not in self.systems:
            return commands.run(shlex.split(line), self.folder, self.environment(actor, **settings))
        with self.spawn(actor, line, **settings) as process:
            printed = process.communicate(timeout=120)
        return subprocess.CompletedProcess(line, process.returncode, *printed)

    def run(self, actor, line, status=0, **settings):
        """What a command prints or, if it is to fail, its message."""
        done = self.attempt(actor, line, **settings)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stderr if status else done.stdout

    def refused(self, actor, line, **settings):
        return self.run(actor, line, 1, **settings)

    def copy_store(self, source, target):
        shutil.copyfile(self.folder / source, self.folder / target)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return outcome


def read_until(stream, text):
    for line in stream:
        if text in line:
            return line
    raise AssertionError(f"the command ended without saying {text!r}")


def shell_environment():
    """With this checkout's `hushgate` first on the path."""
    folder = Path(local.HUSHGATE[0]).parent
    return local.clean_environment() | {"PATH": f"{folder}:{os.environ['PATH']}"}


def run_script(script, folder):
    """Runs shell commands, and ends whatever they leave in the background."""
    script = "set -euo pipefail\ntrap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + script
    script = script.replace("127.0.0.1:51820", local.free_endpoint())
    done = subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        env=shell_environment(),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
