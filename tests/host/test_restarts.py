"""What `run` and `keeper` do when processes die, and when stores are moved, copied or put back."""

import lzma
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from types import SimpleNamespace

import hushgate
import numpy as np
import pytest
from hushgate import _native
from hushgate.host import supervising
from hushgate.host.runtimes.command import Command
from hushgate.link import probing
from hushgate.trial import local
from hushgate.trial.relay import Relay

from tests.support import commands, power_cuts
from tests.support.dishonest import RawClient, frozen, rows
from tests.support.keepers import Keepers
from tests.support.paths import FORMATS
from tests.support.sites import FUNCTIONS, NO_COVER, SOURCES, Site, eventually

SMALL = '\n[store]\nsize = "2 MiB"\njournal = "2 MiB"\ntick_ms = 10\n'
TABLES = FUNCTIONS + SMALL + NO_COVER
RING_SOURCE = """
from hushgate.authoring import *

@statistics
def sum_of(x: UInt(16)):
    return {"total": total(x)}
"""
RING = """
[functions.sum]
circuit = "sum.py"
placement = "ring"
rows = { alice = 2, bob = 2, carol = 2 }
outputs = { total = ["bob"] }
"""


def give(site, job, a, **options):
    with site.party("alice", **options) as alice:
        alice.submit("add", job, {"a": a}, wait=False)


def finish(site, job, b, **options):
    with site.party("bob", **options) as bob:
        return bob.submit("add", job, {"b": b})["total"].tolist()


def await_log(site, text):
    eventually(lambda: text in site.log())


def copy_of_store(site, name):
    """In a folder of its own, as on another machine."""
    folder = local.host_folder(site.folder, name)
    with frozen(site.process):
        shutil.copyfile(site.folder / "store.img", folder / "store.img")
    return folder


@contextmanager
def serving_at(folder, keepers):
    endpoint = local.free_endpoint()
    with commands.evaluator(folder, endpoint, keepers.addresses) as service:
        assert probing.answers(endpoint, 60), service.log.read_text()
        yield endpoint


class TestWithItsOwnKeeper:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        with Site(tmp_path_factory.mktemp("alone")) as site:
            yield site.serve(TABLES)

    def test_a_killed_evaluator_is_replaced_with_no_provider(self, site):
        give(site, "killed", 40)
        assert finish(site.crash(), "killed", 2) == [42]
        assert "The evaluator has ended by signal 9. Starting another" in site.log()

    def test_a_signal_restarts_the_evaluator_alone(self, site):
        give(site, "reloaded", 40)
        evaluator, keeper = site.process.pid, local.keeper_of(site.process.command.pid)
        site.process.command.send_signal(signal.SIGUSR1)
        eventually(lambda: site.process.pid != evaluator)
        assert finish(site, "reloaded", 2) == [42]
        assert local.keeper_of(site.process.command.pid) == keeper

    def test_a_stale_store_is_refused_until_the_right_one_is_back(self, site):
        older, store = copy_of_store(site, "older") / "store.img", site.folder / "store.img"
        give(site, "later", 40)
        with frozen(site.process.command):
            site.process.send_signal(signal.SIGKILL)
            store.rename(site.folder / "right.img")
            older.rename(store)
        await_log(site, "store.img is stale")
        (site.folder / "right.img").rename(store)
        assert finish(site, "later", 2) == [42]

    def test_a_build_that_is_not_yet_provisioned_keeps_no_evaluator_from_restarting(self, site):
        give(site, "rebuilt", 40)
        reviewed = shutil.copy(site.out / "manifest.json", site.folder / "reviewed.json")
        site.write("sources.py", SOURCES.replace("a == b", "a != b"))
        assert site.build(TABLES).manifest.image != hushgate.Manifest.load(reviewed).image
        site.crash()
        with hushgate.connect(reviewed, **site.access("bob")) as bob:
            assert bob.submit("add", "rebuilt", {"b": 2})["total"].tolist() == [42]

    def test_a_dead_keeper_is_replaced_and_the_provider_is_called(self, site):
        site.provision()
        give(site, "locked", 40)
        os.kill(local.keeper_of(site.process.command.pid), signal.SIGKILL)
        await_log(site, "has lost a majority of its keepers")
        with site.provision().party("bob") as bob:
            assert bob.status("add", "locked").locked == ["alice"]
        give(site, "after", 1)
        assert finish(site.crash(), "after", 2) == [3]

    def test_an_amendment_that_needs_a_new_key_gets_a_new_evaluator(self, site):
        site.build(f'{TABLES}\n[attestation]\nflags = ["SMT"]')
        assert site.provision().add("renewed") == [5]
        assert "An amendment needs a new evaluator" in site.log()


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="a disk of its own needs root")
def test_a_full_disk_is_named_and_costs_nothing_once_there_is_room(site):
    site.build(TABLES)
    with power_cuts.Disk(site.folder).powered() as disk, site:
        (site.folder / "store.img").symlink_to(store := disk / "store.img")
        give(site.start().provision(), "full", 40)
        with frozen(site.process):
            # As on a file system that allocates anew for each write.
            subprocess.run(["fallocate", "--dig-holes", store], check=True)
            with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
                while filler.write(bytes(4096)):
                    pass
        await_log(site, "The evaluator cannot write to store.img")
        (disk / "filler").unlink()
        eventually(lambda: probing.answers(site.endpoint, 1))
        assert finish(site, "full", 2) == [42]


def test_one_that_keeps_dying_is_started_ever_less_often(monkeypatch):
    now, starts = 0.0, []
    monkeypatch.setattr(supervising, "time", SimpleNamespace(monotonic=lambda: now))

    def prepare():
        starts.append(now)
        return nullcontext(Command(["/bin/sh", "-c", "kill -KILL $$"], {}, ""))

    with supervising.Supervised("evaluator", prepare) as supervised:
        while now < 120:
            supervised.tend()
            if starts[-1] == now:
                supervised.replace(eventually(supervised.tend))
            now += 0.125
    pauses = np.diff(starts)
    assert pauses[0] < 0.2 and (np.diff(pauses) >= 0).all() and pauses[-1] == 30


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_run(site, ending):
    site.build(TABLES)
    command = site.start().process.command
    children = [site.process.pid, local.keeper_of(command.pid)]
    command.send_signal(ending)
    assert command.wait(30) != 0
    eventually(lambda: not any(map(commands.is_running, children)))


def test_a_host_folder_and_a_store_from_before_keepers_survive_a_crash(tmp_path):
    shutil.copytree(FORMATS / "out", tmp_path / "out")
    image = tmp_path / "out/host/disk.img"
    image.write_bytes(lzma.decompress(image.with_suffix(".img.xz").read_bytes()))
    shutil.copytree(FORMATS / "owner.key.state", tmp_path / "owner.key.state")
    shutil.copy(FORMATS / "launch-1.json", tmp_path / "out/host/launch.json")
    for name in ("store.img", "provider.key", "owner.key"):
        shutil.copyfile(FORMATS / name, tmp_path / name)
        (tmp_path / name).chmod(0o600)
    access = {"endpoint": local.free_endpoint(), "allow_simulated": True, "timeout": 60}
    with commands.evaluator(tmp_path, access["endpoint"]) as service:
        hushgate.provision(tmp_path / "out", key=tmp_path / "provider.key", **access)
        local.crash(service.command.pid)
        manifest = tmp_path / "out/manifest.json"
        with hushgate.connect(manifest, key=tmp_path / "owner.key", **access) as owner:
            assert [(it.name, it.state) for it in owner.inputs.list()] == [("rate", "ok")]


def test_what_cannot_start_is_an_error_and_is_not_tried_for_ever(site):
    site.build(TABLES)
    assert probing.answers(site.start().endpoint, 60)
    for line in ("run out/host --store other.img", "keeper out/host"):
        refusal = site.refused("host", f"{line} --listen {site.endpoint}")
        assert "cannot listen on" in refusal and "could not start" in refusal
    elsewhere = f"--listen {local.free_endpoint()}"
    assert "on SGX hardware" in site.refused("host", f"keeper out/host {elsewhere} --collateral c")
    (site.out / "host/keepers.token").unlink()
    assert "has no keepers.token" in site.refused("host", f"keeper out/host {elsewhere}")
    site.build(f"{FUNCTIONS}\n[store]\nsize = 0")
    with_keeper = f"run out/host {elsewhere} --keeper {site.endpoint}"
    assert "leave out --keeper" in site.refused("host", with_keeper)


class Cuttable(Relay):
    is_cut = False

    def passing(self, sighting, datagram):
        return [] if self.is_cut else [datagram]


def test_an_evaluator_that_is_kept_from_hearing_of_its_copy_releases_no_output(site):
    terms = site.build(TABLES).manifest.functions["add"].terms_hash
    with Keepers(site, 1) as keepers, Cuttable(keepers.addresses[0]) as relay:
        site.start([relay.endpoint]).provision()
        for job in ("control", "secret"):
            give(site, job, 40)
        with RawClient(site, "bob") as bob:

            def guess(job):
                """Gives the connection on which the outputs are to come."""
                target = f"jobs/add/{job}/inputs?terms={terms}&stays"
                assert bob.ask("PUT", target, rows(1))[0] == 200
                (asking := bob.connection()).request("GET", f"/v1/jobs/add/{job}/outputs?wait=30")
                return closing(asking)

            with guess("control") as asking:
                assert asking.getresponse().read() == (41).to_bytes(5, "little")
            relay.is_cut = True
            with serving_at(copy_of_store(site, "clone"), keepers) as endpoint:
                assert finish(site, "secret", 2, endpoint=endpoint) == [42]
                # The first still takes a second guess. It cannot tell that it is not the only one.
                with guess("secret") as asking, pytest.raises(TimeoutError):
                    asking.sock.settimeout(1)
                    asking.getresponse()


def test_the_enclaves_of_a_ring_share_a_keeper_and_rejoin_after_a_crash(site):
    names = ("alice", "bob", "carol")
    site.write("sum.py", RING_SOURCE)
    site.build(RING + SMALL + NO_COVER + "packets_per_second = 500\n")
    endpoints = {name: local.free_endpoint() for name in names}
    with Keepers(site, 1) as keepers, ExitStack() as stack:
        services = {}
        for name, endpoint in endpoints.items():
            folder = local.host_folder(site.folder, name)
            service = commands.evaluator(folder, endpoint, keepers.addresses)
            services[name] = stack.enter_context(service)
            site.provision(endpoint=endpoint)
            finisher = None if name == "alice" else endpoints["alice"]
            access = site.access(name, endpoint=endpoint)
            hushgate.join_ring(site.out / "manifest.json", finisher=finisher, **access)

        def submit(name, job, value):
            with site.party(name, endpoint=endpoints[name]) as party:
                party.submit("sum", job, {"x": [value]}, wait=False)

        for victim in ("bob", "alice"):
            submit("alice", victim, 1)
            submit("bob", victim, 2)
            local.crash(services[victim].command.pid)
            submit("carol", victim, 3)
            with site.party("bob", endpoint=endpoints["bob"]) as bob:
                assert bob.result("sum", victim)["total"].tolist() == [6]


class TestWithThreeKeepers:
    """Each test leaves an evaluator at the site for the next."""

    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, tmp_path_factory):
        with Site(tmp_path_factory.mktemp("three")) as site, ExitStack() as stack:
            site.build(TABLES)
            site.keepers = stack.enter_context(Keepers(site))
            yield site.start(site.keepers.addresses).provision()

    def test_each_keeper_in_turn_can_be_lost(self, site):
        assert site.keepers.are_whole()
        assert not local.descendants(site.process.command.pid).keys() - {site.process.pid}
        give(site, "outlasts", 40)
        for lose, index in [(site.keepers.crash, 0), (site.keepers.replace, 1)]:
            await_keepers = lose(index)
            assert site.add(f"without-{index}") == [5]
            await_keepers()
        # Only keepers that came later are left to know of the job.
        site.keepers.services[2].kill()
        assert finish(site.crash(), "outlasts", 2) == [42]
        site.keepers.replace(2)()

    def test_a_store_moves_to_another_machine_and_back_and_the_old_copy_is_stale(self, site):
        give(site, "moved", 40)
        site.process.terminate()
        site.process.wait(30)
        elsewhere = local.host_folder(site.folder, "elsewhere")
        shutil.copyfile(site.folder / "store.img", elsewhere / "store.img")
        with serving_at(elsewhere, site.keepers) as endpoint:
            assert finish(site, "moved", 2, endpoint=endpoint) == [42]
            give(site, "moved-back", 1, endpoint=endpoint)
        assert site.start(site.keepers.addresses).process.wait(60) == _native.EXIT_STALE_STORE
        assert "store.img is stale" in site.log()
        shutil.copyfile(elsewhere / "store.img", site.folder / "store.img")
        assert finish(site.start(site.keepers.addresses), "moved-back", 2) == [3]

    def test_an_evaluator_that_another_has_taken_over_from_ends_for_good(self, site):
        give(site, "taken-over", 40)
        folder = local.host_folder(site.folder, "clone")
        with frozen(site.process):
            shutil.copyfile(site.folder / "store.img", folder / "store.img")
            with serving_at(folder, site.keepers) as endpoint:
                assert finish(site, "taken-over", 2, endpoint=endpoint) == [42]
        assert site.process.wait(60) == _native.EXIT_SUPERSEDED
        assert "another evaluator has taken over" in site.log()
        shutil.copyfile(folder / "store.img", site.folder / "store.img")
        site.start(site.keepers.addresses)

    def test_when_a_majority_is_lost_what_waited_is_locked_until_its_owner_resumes(self, site):
        give(site, "majority", 40)
        for index in range(3):
            site.keepers.services[index].kill()
        for index in range(3):
            site.keepers.start(index)
        await_log(site, "has lost a majority of its keepers")
        with site.provision().party("bob") as bob:
            assert bob.status("add", "majority").locked == ["alice"]
        site.run("alice", "resume")
        assert finish(site, "majority", 2) == [42]
        assert site.keepers.are_whole()
