"""One-time programs, through the real evaluator. The garbling itself is tested in Rust."""

import json
import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import hushgate
import pytest
from hushgate import HushgateError, Refused, Restarted, installation, once
from hushgate.audit import checks, recording
from hushgate.link.connection import Connection
from hushgate.party.job import Job
from hushgate.party.party import client_of

from tests.support.random_circuits import random_circuit
from tests.support.sites import SMALL_STORE, Site

KEY, BLOCK = "000102030405060708090a0b0c0d0e0f", "00112233445566778899aabbccddeeff"
FIPS_197 = "69c4e0d86a7b0430d8cdb78070b4c55a"
SEEDS = range(6)


def marked(name, circuit, sender, receiver, output, more=""):
    return (
        f'\n[functions.{name}]\ncircuit = "{circuit}"\nprotection = "one-time"\n'
        f'inputs = {{ {sender} = "alice", {receiver} = "bob" }}\n'
        f'outputs = {{ {output} = ["bob"] }}\n{more}\n'
    )


ADD = marked("add", "sources.py:add", "a", "b", "total")


@pytest.fixture(scope="module")
def memory(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("once")) as site:
        shutil.copyfile(installation.LIBRARY / "aes" / "aes.py", site.folder / "aes.py")
        tables = ADD + marked("encrypt", "aes.py", "key", "block", "ciphertext")
        for seed in SEEDS:
            site.write(f"{seed}.txt", random_circuit(seed, 150, 12))
            tables += marked(f"random{seed}", f"{seed}.txt", "in0", "in1", "out0")
        private = 'private = { owner = "alice", gates = 500 }'
        tables += marked("hidden", "0.txt", "in0", "in1", "out0", private)
        tables += '[functions.plain]\ncircuit = "0.txt"\noutputs = { out0 = "bob" }\n'
        tables += 'inputs = { in0 = "bob", in1 = "bob" }\n'
        yield site.serve(tables + SMALL_STORE)


@pytest.fixture(scope="module")
def alice(memory):
    with memory.party("alice") as party:
        yield party


@pytest.fixture(scope="module")
def bob(memory):
    with memory.party("bob") as party:
        yield party


@pytest.fixture
def program(tmp_path):
    return tmp_path / "program"


@pytest.fixture
def answer(tmp_path):
    return tmp_path / "answer"


def create(site, sender, program):
    return once.create(sender, "add", site.folder / "deployment.toml", {"a": 1000}, program)


def carried(party, id):
    """The job itself, as a client that skips this package's checks would name it."""
    function = party.manifest.carrier(party.manifest.function("add"))
    return Job(function, client_of(party).identity.party, id, None)


def test_aes_gives_the_fips_197_answer_from_the_command_line(memory):
    memory.run("alice", f"once create encrypt --circuit aes.py --input key={KEY} -o aes.once")
    memory.run("bob", f"once redeem aes.once --input block={BLOCK}")
    printed = memory.run("nobody", "once run aes.once --json", ENDPOINT="", MANIFEST="")
    assert FIPS_197 in json.loads(printed)["ciphertext"]
    assert once.Program.read(memory.folder / "aes.once").garbled.table_bytes <= 210_000
    assert bytes.fromhex(KEY) not in (memory.folder / "aes.once").read_bytes()
    second = memory.refused("bob", f"once redeem aes.once --input block={KEY}")
    assert "redeemed with a different input" in second
    assert FIPS_197 in memory.run("bob", "once run aes.once")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("is_hidden", [False, True])
def test_random_circuits_agree_with_the_engine(
    memory, alice, bob, program, answer, seed, is_hidden
):
    circuit = hushgate.load_circuit(memory.folder / f"{seed}.txt")
    a, b = random.Random(seed).sample(range(1 << 12), 2)
    once.create(alice, "hidden" if is_hidden else f"random{seed}", circuit, {"in0": a}, program)
    once.redeem(bob, program, {"in1": b}, answer)
    assert once.run(program, answer) == circuit.evaluate(in0=a, in1=b)


def test_programs_of_hidden_functions_differ_only_in_random_bytes(memory, alice, tmp_path):
    for name in "12":
        once.create(alice, "hidden", memory.folder / f"{name}.txt", {"in0": 1}, tmp_path / name)
    first, second = (once.Program.read(tmp_path / name).garbled for name in "12")
    assert (first.netlist, len(first.to_bytes())) == (second.netlist, len(second.to_bytes()))


def test_the_same_redemption_gets_the_same_answer_after_many_other_jobs(
    memory, alice, bob, program, answer
):
    create(memory, alice, program)
    once.redeem(bob, program, {"b": 7}, answer)
    first = answer.read_bytes()
    # More than the evaluator keeps of ordinary outputs that have been fetched.
    for batch in range(11):
        jobs = [
            Job.named(client_of(bob).identity, "plain", f"{batch}-{it}", None) for it in range(100)
        ]
        client_of(bob).connection.exchange(
            *(it.request("submit", bytes(4), ports=[]) for it in jobs)
        )
        client_of(bob).connection.exchange(*(it.request("outputs", wait_seconds=30) for it in jobs))
    assert bob.status("plain", "0-0").state == "released"
    once.redeem(bob, program, {"b": 7}, answer)
    assert answer.read_bytes() == first
    assert once.run(program, answer) == {"total": 1007}


def test_one_of_several_concurrent_redemptions_succeeds(memory, alice, program, tmp_path):
    create(memory, alice, program)
    together = threading.Barrier(4, timeout=60)

    def redeem(value):
        with memory.party("bob") as bob:
            together.wait()
            try:
                once.redeem(bob, program, {"b": value}, tmp_path / f"{value}")
            except Refused as refusal:
                return refusal.code
        return once.run(program, tmp_path / f"{value}")["total"] - value

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(redeem, range(4)), key=str) == [1000, *["conflict"] * 3]


def test_a_program_of_format_1_is_refused_unless_it_is_accepted(
    memory, alice, bob, program, answer
):
    create(memory, alice, program)
    content, fields, at = program.read_bytes(), [], 12
    while at < len(content):
        fields.append(content[at : at + 8 + int.from_bytes(content[at : at + 8], "little")])
        at += len(fields[-1])
    del fields[-2]  # The commitments.
    program.write_bytes(content[:8] + (1).to_bytes(4, "little") + b"".join(fields))
    for line in (
        f"once redeem {program} --input b=1 -o {answer}",
        f"once run {program} --answer {answer}",
    ):
        assert "--accept-uncommitted" in memory.refused("bob", line)
        printed = memory.run("bob", f"{line} --accept-uncommitted")
    assert printed == "total = 1001\n"


def test_no_label_is_given_for_a_part_of_the_input(memory, alice, bob, program, answer):
    job = carried(bob, create(memory, alice, program))
    with pytest.raises(Refused, match="All must agree"):
        client_of(bob).connection.exchange(job.request("submit", bytes(31), ports=[]))
    with pytest.raises(Refused, match="waiting for bob"):
        client_of(bob).connection.exchange(job.request("outputs", wait_seconds=0))
    once.redeem(bob, program, {"b": 1}, answer)
    assert once.run(program, answer) == {"total": 1001}


def test_only_the_sender_deposits_and_only_the_receiver_redeems(
    memory, alice, bob, program, answer
):
    id = create(memory, alice, program)
    with pytest.raises(HushgateError, match="its receiver redeems"):
        once.redeem(alice, program, {"b": 1}, answer)
    with pytest.raises(HushgateError, match="its sender creates"):
        create(memory, bob, answer)
    with memory.party("carol") as carol:
        for party, route, body, fields in [
            (alice, "submit", bytes(32), {"ports": ["choice"]}),
            (alice, "outputs", b"", {"wait_seconds": 0}),
            (bob, "submit", bytes(32 * 48), {"ports": ["token"]}),
            (carol, "submit", bytes(32), {"ports": []}),
            (carol, "outputs", b"", {"wait_seconds": 0}),
        ]:
            with pytest.raises(Refused) as refused:
                client_of(party).connection.exchange(
                    carried(party, id).request(route, body, **fields)
                )
            assert refused.value.code == "forbidden"


def test_the_sender_sends_only_tokens_and_keeps_none(memory, alice, program, monkeypatch):
    sent, exchange = [], Connection.exchange

    def watching(self, *requests, **options):
        sent.extend((it.body, bytes(it.body)) for it in requests)
        return exchange(self, *requests, **options)

    monkeypatch.setattr(Connection, "exchange", watching)
    create(memory, alice, program)
    ((buffer, tokens),) = sent
    assert buffer == bytes(32 * 48) != tokens
    files = [program, *(it for it in memory.folder.rglob("*") if it.is_file())]
    for content in (file.read_bytes() for file in files):
        assert not any(tokens[start : start + 16] in content for start in (0, 16, 32))


def test_a_sender_can_withdraw_a_program(memory, alice, bob, program, answer):
    alice.cancel("add", create(memory, alice, program))
    with pytest.raises(Refused, match="was withdrawn"):
        once.redeem(bob, program, {"b": 1}, answer)
    assert not answer.exists()


def test_mistakes_do_not_use_a_program_up(memory, alice, bob, program, answer):
    with pytest.raises(HushgateError, match="not the manifest's"):
        once.create(alice, "add", memory.folder / "0.txt", {"a": 1}, program)
    create(memory, alice, program)
    with pytest.raises(HushgateError, match="never overwritten"):
        create(memory, alice, program)
    with pytest.raises(HushgateError, match="does not exist"):
        once.redeem(bob, program, {"b": 1}, answer / "below")
    with pytest.raises(HushgateError, match="one row"):
        once.redeem(bob, program, {"b": [1, 2]}, answer)
    once.redeem(bob, program, {"b": 3}, answer)
    assert once.run(program, answer) == {"total": 1003}
    program.write_bytes(program.read_bytes()[:-32] + bytes(32))
    with pytest.raises(HushgateError, match="was changed"):
        once.run(program, answer)


def test_the_senders_input_cannot_be_sent_in_the_clear_by_mistake(alice):
    with pytest.raises(HushgateError, match="use `hushgate once`"):
        alice.submit("add", "plain", {"a": 1})
    with pytest.raises(HushgateError, match="use `hushgate once`"):
        alice.inputs.put("plain", "add", {"a": 1})


def test_an_older_store_revives_no_tokens_without_their_sender(site, tmp_path, answer):
    site.serve(ADD + SMALL_STORE)
    used, unused = tmp_path / "used", tmp_path / "unused"
    with site.party("alice") as alice, site.party("bob") as bob:
        ids = [create(site, alice, program) for program in (used, unused)]
        site.copy_store("store.img", "before.img")
        once.redeem(bob, used, {"b": 1}, answer)
    site.kill()
    site.copy_store("before.img", "store.img")
    with site.restart().party("bob") as bob:
        for program, id in zip((used, unused), ids, strict=True):
            with pytest.raises(Restarted, match="tokens are locked"):
                once.redeem(bob, program, {"b": 2}, answer)
            job = carried(bob, id)
            with pytest.raises(Refused, match="waiting for alice"):
                client_of(bob).connection.exchange(
                    job.request("submit", bytes(32), ports=[]),
                    job.request("outputs", wait_seconds=0),
                )
    assert once.run(used, answer) == {"total": 1001}


def test_tokens_expire(site, program, answer):
    site.serve(ADD + SMALL_STORE + "[limits]\nkeep_seconds = 1\n")
    with site.party("alice") as alice, site.party("bob") as bob:
        id = create(site, alice, program)
        while bob.status("add", id).state == "waiting":
            time.sleep(0.1)
        with pytest.raises(Refused, match="have expired"):
            once.redeem(bob, program, {"b": 1}, answer)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (('["bob"]', '["bob", "alice"]'), "two parties"),
        (('["bob"]', '["carol"]'), "two parties"),
        (('"alice"', '"bob"'), "two parties"),
        (("protection", "max_rows = 2\nprotection"), "one row"),
        (("one-time", "twice"), "one-time"),
    ],
)
def test_unsound_deployments_are_refused(site, change, cause):
    with pytest.raises(HushgateError, match=cause):
        site.build(ADD.replace(*change))


@pytest.mark.slow
def test_the_audit_passes_while_programs_are_redeemed(site):
    recorded = recording.record(site.describe(ADD + SMALL_STORE), 1)
    assert all(phase.jobs for phase in recorded.phases[1:])
    assert [finding for finding in checks.judge(recorded) if not finding.holds] == []


@pytest.mark.slow
def test_the_demo(site):
    assert FIPS_197 in site.run("nobody", "demo one-time")
