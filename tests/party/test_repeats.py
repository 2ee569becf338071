"""A command that is cut can be repeated, and ends in the state of one clean run."""

import itertools
import shlex
import shutil
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import hushgate
import pytest
from hushgate import _native, once
from hushgate.trial.relay import Relay

from tests.support import cutting
from tests.support.dishonest import GROUP_FUNCTIONS, ONE_TIME, RawClient
from tests.support.sites import FUNCTIONS, SMALL_STORE, Site, read_until

TABLES, GROUPS = FUNCTIONS + GROUP_FUNCTIONS + ONE_TIME + SMALL_STORE, 'groups = ["customers"]'


@pytest.fixture(scope="module")
def serving(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("repeats")) as site:
        yield site.serve(TABLES, top=GROUPS)


def cut_and_repeated(site, actor, line_for, prepare=lambda name: None):
    """Yields a new name for each moment at which the command was killed, after its repeat."""
    settings = site.environment(actor)
    for cut in itertools.count():
        name = f"n{time.monotonic_ns()}"
        prepare(name)
        arguments = shlex.split(line_for(name))
        status = cutting.run(site.folder, settings, arguments, cut)
        if status != cutting.KILLED:
            assert (status, cut >= 2) == (0, True)
            return
        assert cutting.run(site.folder, settings, arguments) == 0, f"after cut {cut}"
        yield name


def listed(party, name):
    return [(it.state, it.rows_left) for it in party.inputs.list() if it.name == name]


def test_submit_and_cancel(serving):
    with serving.party("alice") as alice, serving.party("bob") as bob:

        def give(name):
            alice.submit("add", name, {"a": 1}, wait=False)

        submit = "submit add --job {0} --input b=2 --output {0}.csv".format
        for name in cut_and_repeated(serving, "bob", submit, give):
            assert (serving.folder / f"{name}.csv").read_text().split() == ["total", "3"]
        for name in cut_and_repeated(serving, "alice", "job cancel add --job {}".format, give):
            assert bob.status("add", name).state == "cancelled"


def test_replacing_closing_and_certifying(study):
    with study.party("alice") as alice, study.party("bob") as bob, study.party("dave") as dave:

        def give(name):
            for party in (alice, bob):
                party.submit("pay", name, {"wage": [1]}, wait=False, again=True)

        def close(name):
            give(name)
            dave.close_job("pay", name)

        replacing = "submit pay --job {} --input wage=7 --again --replace --no-wait".format
        for name in cut_and_repeated(study, "alice", replacing, give):
            dave.close_job("pay", name)
            assert dave.result("pay", name)["total"] == [8]
        for name in cut_and_repeated(study, "dave", "job close pay --job {}".format, give):
            assert dave.result("pay", name)["total"] == [2]
        saving = "job result pay --job {0} --certificate {0}.json".format
        for name in cut_and_repeated(study, "dave", saving, close):
            file = study.folder / f"{name}.json"
            assert hushgate.verify(file, dave.manifest, allow_simulated=True).job == name


def test_stored_inputs(serving):
    with serving.party("alice") as alice, serving.party("bob") as bob:

        def put(name):
            alice.inputs.put(name, "add", {"a": int(name[-9:])})

        def grant(name):
            put(name)
            alice.inputs.grant(name, ["add"], 5, jobs=[f"not-{name}"])

        for line, prepare, expected in [
            ("inputs put {} --function add --input a=40", grant, [("ok", None)]),
            ("inputs grant {0} --function add --rows 5 --job not-{0}", put, [("ok", 5)]),
            ("inputs revoke {}", grant, [("ok", None)]),
            ("inputs delete {}", grant, []),
            ("submit add --job {0} --stored {0} --no-wait", put, [("ok", None)]),
        ]:
            for name in cut_and_repeated(serving, "alice", line.format, prepare):
                assert listed(alice, name) == expected
                if line.startswith("submit"):
                    assert bob.submit("add", name, {"b": 0})["total"] == [int(name[-9:])]


def test_a_grant_under_an_allowance(serving):
    with serving.party("alice") as alice:

        def put(name):
            alice.inputs.put(name, "add", {"a": int(name[-9:])})

        line = "inputs grant {0} --function add --rows 5 --allowance 5 --job not-{0}".format
        for name in cut_and_repeated(serving, "alice", line, put):
            assert listed(alice, name) == [("ok", 5)]


def programs_waiting(site, receiver):
    with closing(sqlite3.connect(site.folder / "alice.key.state/sent.sqlite")) as records:
        jobs = records.execute("SELECT job FROM jobs WHERE job LIKE 'garbled/%'").fetchall()
    return [receiver.status(*job.split("/")).missing for (job,) in jobs].count(["bob"])


def test_one_time_programs(serving):
    folder = serving.folder
    with serving.party("alice") as alice, serving.party("bob") as bob:
        create = "once create garbled --circuit sources.py:add --input a=40 -o {}".format
        for name in cut_and_repeated(serving, "alice", create):
            assert programs_waiting(serving, bob) == 1
            once.redeem(bob, folder / name, {"b": 2}, folder / "answer")
            assert once.run(folder / name, folder / "answer") == {"total": 42}

        def give(name):
            once.create(alice, "garbled", folder / "deployment.toml", {"a": 40}, folder / name)

        for name in cut_and_repeated(serving, "bob", "once redeem {} --input b=2".format, give):
            assert once.run(folder / name, folder / f"{name}.answer") == {"total": 42}
    assert list(folder.glob(".*draft")) == []


def test_members(serving):
    keys = {}

    def make(name):
        keys[name] = _native.SecretKey.generate().public
        serving.write(f"{name}.csv", f"{name},{keys[name]}\n")

    def enrol(name):
        make(name)
        provider.add_members("customers", {keys[name]: name})

    with serving.provider() as provider:
        add = "members add out customers --file {}.csv".format
        for name in cut_and_repeated(serving, "provider", add, make):
            assert provider.members("customers")[keys[name]] == name
        for name in cut_and_repeated(
            serving, "provider", "members remove out customers {}".format, enrol
        ):
            assert keys[name] not in provider.members("customers")


def test_provision(site):
    members = {_native.SecretKey.generate().public for _ in range(300)}
    with site.serve(TABLES, top=GROUPS).provider() as provider:
        provider.add_members("customers", members)

    def boot(_):
        site.kill()
        site.start()

    for _ in cut_and_repeated(site, "provider", lambda _: "provision out", boot):
        with site.provider() as provider:
            assert provider.members("customers").keys() == members


def test_provision_trusts_the_measurement_that_the_command_prints(site):
    site.build()
    measurement = site.start().run("provider", "measurement").strip()
    assert "the measurement is" in site.refused(
        "provider", f"provision out --measurement {'0' * 64}"
    )
    assert measurement in site.run("provider", f"provision out --measurement {measurement}")


def test_stop_after_a_rebuild_ends_this_folders_evaluator_and_no_other(site):
    site.serve()
    hushgate.build(site.describe(TABLES, top=GROUPS), site.folder / "other")
    assert "enforces the manifest" in site.refused("provider", "stop other")
    site.build(TABLES, top=GROUPS)
    site.run("provider", "stop out")
    assert site.process.wait(30) == 0


def test_a_dead_upload_gives_its_room_to_its_repeat(site):
    site.serve(FUNCTIONS.replace("200000", "50000") + SMALL_STORE + "[limits]\nheld_bytes = 300000")
    with RawClient(site, "alice") as dead, site.party("alice") as alice:
        stalled = [
            dead.stall(f"inputs/large?version={'0' * 64}", 600_000),
            dead.stall("jobs/add/1/inputs?port=a", 200_000),
        ]
        alice.inputs.put("large", "add", {"a": range(50_000)})
        alice.submit("add", "1", {"a": range(50_000)}, wait=False)
        assert listed(alice, "large") == [("ok", None)]
        for connection in stalled:
            connection.close()


def test_a_cut_delete_raises_no_alarm_of_rollback(serving):
    settings = serving.environment("carol")
    for cut in itertools.count():
        serving.run("carol", "inputs put gone --function vote --input c=true")
        status = cutting.run(serving.folder, settings, ["inputs", "delete", "gone"], cut)
        assert "missing" not in serving.run("carol", "inputs list")
        if status != cutting.KILLED:
            break
    assert (status, cut >= 2) == (0, True)


def test_a_build_clears_what_a_killed_one_has_left(site):
    def files():
        return sorted(it.relative_to(site.out) for it in site.out.rglob("*"))

    site.build()
    clean = files()
    shutil.rmtree(site.out)
    with site.spawn("provider", "build deployment.toml") as build:
        while not list(site.out.glob("provider/*/*")):
            assert build.poll() is None
    build.wait()
    site.build()
    assert files() == clean


def test_a_party_that_only_receives_is_told_that_the_store_has_lost_its_job(site):
    site.serve().run("alice", "submit vote --job 1 --input a=true --no-wait")
    assert site.run("dave", "job status vote --job 1") == "waiting for bob, carol\n"
    site.kill()
    (site.folder / "store.img").unlink()
    site.restart()
    for line in ("job status vote --job 1", "job result vote --job 1 --timeout 1"):
        assert "under way at another evaluator" in site.refused("dave", line)
    assert "no input for it has reached" in site.run("dave", "job status vote --job never-asked")
    assert "waiting for alice" in site.run("dave", "submit vote --job 1 --again --timeout 0", 75)


def test_more_commands_than_a_held_link_has_connections_wait_their_turn(serving):
    def command(number):
        with serving.party("carol") as carol:
            time.sleep(0.5)
            return carol.status("vote", f"queued-{number}").state

    with serving.spawn("carol", "connect") as held, ThreadPoolExecutor(40) as pool:
        read_until(held.stderr, "Holding")
        try:
            assert list(pool.map(command, range(40))) == ["waiting"] * 40
        finally:
            held.terminate()
            held.wait()


def test_threads_can_share_a_party(serving):
    with (
        serving.party("alice") as alice,
        serving.party("bob") as bob,
        ThreadPoolExecutor(24) as pool,
    ):
        totals = pool.map(lambda it: bob.submit("add", f"t{it}", {"b": it})["total"][0], range(24))
        for number in range(24):
            alice.submit("add", f"t{number}", {"a": 100}, wait=False)
        assert list(totals) == list(range(100, 124))


def test_every_wait_ends_with_the_timeout(site):
    """Without the timeout, each of these waits for twenty seconds or more."""
    site.serve(FUNCTIONS + '[store]\nsize = "2 MiB"\ntick_ms = 100')
    with site.spawn("bob", "connect") as held, site.party("alice", timeout=1) as alice:
        read_until(held.stderr, "Holding")
        held.send_signal(signal.SIGSTOP)
        site.process.send_signal(signal.SIGSTOP)
        with pytest.raises(hushgate.Unavailable, match="has not answered for 5 s"):
            alice.inputs.put("rate", "add", {"a": 1})
        with pytest.raises(hushgate.Unavailable, match=r"has had no link for 0\.5 s"):
            site.party("bob", timeout=0.5)


def test_a_path_that_drops_full_datagrams_is_named(serving):
    class Narrow(Relay):
        def passing(self, sighting, datagram):
            return [datagram] if len(datagram) <= 1172 else []

    with Narrow(serving.endpoint) as relay:
        assert "MTU is too small" in serving.refused(
            "dave", "attest --timeout 2", ENDPOINT=relay.endpoint
        )


def test_stop(site):
    site.build()
    settings = site.environment("provider")
    for cut, statuses in ((0, {0}), (1, {0, 1})):
        site.restart()
        assert cutting.run(site.folder, settings, ["stop", "out"], cut) == cutting.KILLED
        assert cutting.run(site.folder, settings, ["stop", "out", "--timeout", "2"]) in statuses
        assert site.process.wait(30) == 0
