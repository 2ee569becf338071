"""Gramine's evaluator under a cap on its address space, which is what an enclave's size is."""

import json
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection

import hushgate
import pytest
from hushgate import installation
from hushgate.attestation import sizes
from hushgate.deployment import memory
from hushgate.host.runtimes.launch import Launch, evaluator_arguments
from hushgate.link.keys import read_key
from hushgate.link.own import OwnLink

from tests.support.sites import Site

MIB = 1 << 20
SOURCES = """
from hushgate.authoring import *

@function
def grow(a: Bytes(64), b: UInt(8)):
    return {f"copy{index}": a for index in range(16)} | {"b": b}
"""
# A job of 4,096 rows holds 256 KiB of one party's input, and then 4 MiB of output.
FUNCTIONS = "".join(
    f"""
[functions.{name}]
circuit = "sources.py:grow"
inputs = {{ a = "{name}", b = "{other}" }}
outputs = {{ {", ".join(f'copy{index} = ["{other}"]' for index in range(16))}, b = ["{other}"] }}
max_rows = 4096
"""
    for name, other in (("alice", "bob"), ("bob", "alice"), ("guests", "alice"))
)
LIMITS = """
[limits]
links = 16
members = 1000
open_jobs = 100
jobs = 400
group_jobs = 800
held_bytes = "{held} MiB"
member_held_bytes = "8 MiB"
group_held_bytes = "16 MiB"

[store]
size = "1 MiB"
journal = "{journal} MiB"
journal_blocks = 160
"""
ROWS = bytes(64 * 4096)


class Link:
    """A client of its own, which opens all the connections that it may."""

    def __init__(self, stack, site, name, connections, patience=120):
        key = read_key(site.folder / f"{name}.key")
        self.name, self._stack, self._patience = name, stack, patience
        self._functions = hushgate.Manifest.load(site.out / "manifest.json").functions
        self._link = stack.enter_context(closing(OwnLink(key, site.endpoint, site.rate, 60)))
        self.connections = [self._connect() for _ in range(connections)]
        for connection in self.connections:
            self.ask("GET", "inputs", connection=connection)

    def _connect(self):
        connection = self._stack.enter_context(closing(HTTPConnection("10.77.0.1")))
        connection.auto_open, connection.sock = False, socket.socket(fileno=self._link.stream())
        connection.sock.settimeout(self._patience)
        return connection

    def ask(self, method, route, body=None, connection=None):
        """The refusal's code and message, or nothing."""
        connection = connection or self.connections[0]
        if method == "PUT":
            route += f"?stays&terms={self._functions[route.split('/')[1]].terms_hash}"
        connection.request(method, f"/v1/{route}", body)
        answer = json.loads(connection.getresponse().read())
        return "error" in answer and f"{answer['error']}: {answer['message']}"

    def until_refused(self, method, route, body=None):
        for number in range(100_000):
            if refusal := self.ask(method, route.format(f"{id(self)}-{number}"), body):
                return refusal
        raise AssertionError("there is no limit")


def built(folder, held, rate=1000):
    """Its journal is large enough not to be the first limit."""
    site = Site(folder)
    site.rate = rate
    site.write("sources.py", SOURCES)
    top = f'groups = ["guests"]\nnetwork.packets_per_second = {rate}'
    text = site.describe(
        FUNCTIONS + LIMITS.format(held=held, journal=min(16 * held, 512)), top
    ).read_text()
    site.write("deployment.toml", re.sub(r"(carol|dave) = .*\n", "", text))
    return site, hushgate.build(folder / "deployment.toml", site.out).memory


@contextmanager
def capped(site, cap):
    """As `run` starts it under Gramine, with the most workers. Gramine itself takes half of the
    runtime's share, so the cap is that much less."""
    launch, store = Launch.read(site.out / "host"), site.folder / "store.img"
    with store.open("wb") as file:
        file.truncate(launch.store_bytes + launch.journal_bytes)
    arguments = evaluator_arguments(launch.provider, site.endpoint, launch.image, store)
    settings = {
        "HUSHGATE_WORKERS": str(sizes.MOST_WORKERS),
        "HUSHGATE_MEMORY": str(cap - launch.uncounted_bytes),
        "MALLOC_ARENA_MAX": "1",
    }
    program, limit = (
        installation.for_gramine(installation.EVALUATOR),
        cap - memory.RUNTIME_BYTES // 2,
    )
    with subprocess.Popen(["prlimit", f"--as={limit}", program, *arguments], env=settings) as it:
        try:
            site.provision()
            yield it
            assert it.poll() is None
        finally:
            it.kill()


def all_links(stack, site, name):
    return [Link(stack, site, name, 16 if number < 4 else 2, 30) for number in range(32)]


@pytest.mark.slow
def test_one_party_at_all_its_limits_fits_the_builds_figure(tmp_path):
    site, needed = built(tmp_path, held=16, rate=100)
    with (
        capped(site, sum(needed.parts.values())),
        ExitStack() as stack,
        ThreadPoolExecutor(32) as pool,
    ):
        guests = [f"guest-{number}" for number in range(16)]
        keys = [
            *map(site.keygen, guests),
            *(hushgate._native.SecretKey.generate().public for _ in range(984)),
        ]
        with site.provider() as provider:
            provider.add_members("guests", keys)
        with site.party("alice") as alice, site.party("bob") as bob:
            for party, name in ((alice, "alice"), (bob, "bob")):
                with pytest.raises(hushgate.Refused, match="stored_bytes"):
                    for number in range(256):
                        party.inputs.put(f"kept-{number}", name, {"a": [bytes(64)] * 4096})
            alice.inputs.delete("kept-0")
            alice.inputs.put("b", "guests", {"b": 1})
            alice.inputs.grant("b", functions=["guests"], rows=1 << 40, rows_per_member=1 << 40)
        members = [Link(stack, site, name, 4) for name in guests]
        with pytest.raises(hushgate.Unavailable, match="busy"):
            Link(stack, site, guests[0], 4)
        links = {"alice": all_links(stack, site, "alice"), "bob": [Link(stack, site, "bob", 2)]}

        # Jobs run until their unfetched outputs are at the limit; the inputs behind them then wait.
        for name, other in (("alice", "bob"), ("bob", "alice")):
            for number in range(8):
                assert not links[name][0].ask("PUT", f"jobs/{name}/run-{number}/inputs", ROWS)
                assert not links[other][0].ask(
                    "PUT", f"jobs/{name}/run-{number}/batch/4096/inputs", b"\1"
                )

        def fill(link):
            function = link.name if link.name in links else "guests"
            return link.until_refused("PUT", f"jobs/{function}/{{}}/inputs", ROWS)

        refusals = list(pool.map(fill, [*links["alice"][:8], *members]))
        for name, other in (("alice", "bob"), ("bob", "alice")):
            refusals += [links[name][0].until_refused("PUT", f"jobs/{other}/{{}}/inputs", b"\1")]
            refusals += [links[name][0].until_refused("DELETE", f"jobs/{name}/ended-{{}}")]
        refusals += pool.map(lambda it: it.until_refused("DELETE", "jobs/guests/ended-{}"), members)
        reached = {re.search(r"the limit (\w+)|$", it)[1] or it for it in refusals}
        assert reached == {"held_bytes", "group_held_bytes", "open_jobs", "jobs", "group_jobs"}


def test_an_enclave_that_is_too_small_is_busy_and_still_gives_its_outputs(tmp_path):
    site, needed = built(tmp_path, held=2048)
    assert needed.total > 3 * needed.least
    with capped(site, needed.least), ExitStack() as stack:
        alice, bob = (Link(stack, site, name, 1) for name in ("alice", "bob"))
        # One row of alice's serves all of bob's, so little traffic fills the memory with outputs.
        for number in range(100):
            refusal = alice.ask("PUT", f"jobs/alice/{number}/batch/4096/inputs", bytes(64))
            if refusal := refusal or bob.ask("PUT", f"jobs/alice/{number}/inputs", bytes(4096)):
                break
            bob.ask("GET", f"jobs/alice/{number}?wait=2")
        assert refusal.startswith("busy: ") and "short of memory" in refusal and number > 10
        # Links may take what is left, and are then turned away too.
        with pytest.raises(hushgate.Unavailable, match="busy"):
            for name in ("alice", "bob") * 7:
                with suppress(OSError):
                    Link(stack, site, name, 16, patience=3)
        bob.connections[0].request("GET", "/v1/jobs/alice/0/outputs")
        assert len(bob.connections[0].getresponse().read()) == 4096 * (16 * 64 + 1)
