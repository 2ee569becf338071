import json

import hushgate
import pytest
from hushgate.provider.member_list import read_members

from tests.support.dishonest import frozen
from tests.support.sites import SMALL_STORE, Site

TARIFF = """
from hushgate.authoring import *

@function
def tariff(age: UInt(7), claims: UInt(3)):
    return {{"premium": typed({}, UInt(12))}}
"""
QUOTE = """
[functions.quote]
circuit = "outline.py"
inputs = { age = "customers", claims = "customers" }
outputs = { premium = ["customers"] }
max_rows = 10
private = { owner = "alice", gates = 300 }
"""
COMMITTED = QUOTE.replace("300", f'300, commitment = "{"ab" * 32}"')
GROUPS = 'groups = ["customers"]'


def write_sources(site):
    for name, body in [
        ("outline", "age * 0"),
        ("tariff", "3 * age + 100 * claims"),
        ("other", "age + claims"),
        ("large", "age * age * age * age % 4093"),
    ]:
        site.write(f"{name}.py", TARIFF.format(body))


@pytest.fixture(scope="module")
def insurer(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("insurer")) as site:
        write_sources(site)
        commitment = site.run("alice", "commitment tariff.py --gates 300").strip()
        site.serve(
            QUOTE.replace("300", f'300, commitment = "{commitment}"') + SMALL_STORE, top=GROUPS
        )
        site.keys |= {name: site.keygen(name) for name in ("erin", "frank", "grace")}
        site.write(
            "members.csv",
            "name,key\n" + "".join(f"{it},{site.keys[it]}\n" for it in ("erin", "frank", "grace")),
        )
        site.run("provider", "members add out customers --file members.csv")
        yield site


def test_only_the_committed_function_of_the_right_size_and_ports_is_taken(insurer):
    put = "inputs put wrong --function quote --program"
    assert "needs" in insurer.refused("alice", f"{put} large.py")
    assert "must be those in the manifest" in insurer.refused("alice", f"{put} sources.py:add")
    assert "commitment" in insurer.refused("alice", f"{put} other.py")
    assert "takes no part" in insurer.refused("bob", f"{put} tariff.py")


def test_the_owner_sends_its_function_to_one_members_job(insurer):
    job = f"quote --job direct --member {insurer.keys['grace']}"
    insurer.run("alice", f"submit {job} --program tariff.py --no-wait")
    assert (
        insurer.run("grace", "submit quote --job direct --input age=30 --input claims=2")
        == "premium = 290\n"
    )
    assert "not a recipient" in insurer.refused("alice", f"job result {job}")
    assert "are its own" in insurer.refused("erin", f"job result {job}")


def test_a_stored_tariff_quotes_members_within_their_budgets(insurer):
    insurer.run("alice", "inputs put tariff --function quote --program tariff.py")
    insurer.run("alice", "inputs grant tariff --function quote --rows 5 --rows-per-member 3")
    with insurer.party("erin") as erin, insurer.party("frank") as frank:
        assert erin.submit("quote", "1", {"age": [20, 40, 127], "claims": 7})[
            "premium"
        ].tolist() == [760, 820, 1081]
        with pytest.raises(hushgate.Refused, match="exhausted for this member"):
            erin.submit("quote", "2", {"age": 1, "claims": 1})
        with pytest.raises(hushgate.Refused, match="exhausted in total"):
            frank.submit("quote", "1", {"age": [1, 2, 3], "claims": 1})
        assert frank.submit("quote", "1", {"age": 1, "claims": 1})["premium"].tolist() == [103]


def test_a_removed_member_stays_out_and_the_others_come_back_after_a_restart(insurer):
    with frozen(insurer.process):
        insurer.copy_store("store.img", "older.img")
    insurer.run("provider", "members remove out customers frank")
    assert "already the party alice" in insurer.refused(
        "provider", f"members add out customers {insurer.keys['alice']}"
    )
    assert "no group clients" in insurer.refused("provider", "members list out clients")
    for moment in ("now", "from an older store"):
        if moment != "now":
            insurer.kill()
            insurer.copy_store("older.img", "store.img")
            insurer.restart()
        listed = json.loads(insurer.run("provider", "members list out customers --json"))
        assert listed == {insurer.keys[name]: name for name in ("erin", "grace")}
        assert "does not admit this key" in insurer.refused("frank", "attest")


def test_build_refuses_outputs_that_could_carry_an_input_away(site):
    write_sources(site)
    to = 'premium = ["customers"]'
    with pytest.raises(hushgate.HushgateError, match="alice owns the private function"):
        site.build(
            QUOTE.replace(to, 'premium = ["alice"]').replace("300", "300, share_outputs = true"),
            top=GROUPS,
        )
    for shared in (
        COMMITTED.replace(to, 'premium = ["customers", "bob"]'),
        COMMITTED.replace('claims = "customers"', 'claims = "bob"'),
    ):
        with pytest.raises(hushgate.HushgateError, match="share_outputs"):
            site.build(shared, top=GROUPS)
        site.build(shared.replace("300", "300, share_outputs = true"), top=GROUPS)
        assert "WARNING: quote is secret and its outputs are shared" in site.run(
            "bob", "manifest show"
        )


def test_a_group_is_offered_only_a_committed_function(insurer, site):
    write_sources(site)
    with pytest.raises(hushgate.HushgateError, match="needs a commitment"):
        site.build(QUOTE, top=GROUPS)
    # As a provider with a build of its own would make it.
    terms = json.loads((insurer.out / "manifest.json").read_text())
    del terms["functions"]["quote"]["policy"]["secret"]["commitment"]
    with insurer.party("erin") as erin:
        erin.manifest.functions.update(hushgate.Manifest(json.dumps(terms).encode()).functions)
        with pytest.raises(hushgate.HushgateError, match="needs a commitment"):
            erin.submit("quote", "unbound", {"age": 1, "claims": 1})


def test_the_build_does_not_depend_on_the_secret_function(site):
    write_sources(site)
    manifests = {
        site.build(COMMITTED.replace("outline", it), top=GROUPS).manifest.hash
        for it in ("outline", "tariff", "other")
    }
    assert len(manifests) == 1


@pytest.mark.parametrize(
    "text",
    [
        "{0} Erin Doe\n{1} Frank\n",
        "Erin\xa0Doe,{0},,checked\nFrank,{1},2,\n",
        "\ufeffOur customers\r\n\r\nName;Key\r\nErin Doe;{0}\r\n;\r\nFrank;{1}\r\n",
        '"name","key"\n"Erin Doe","{0}"\n# left in May\n"Frank" , "{1}"',
    ],
)
def test_a_members_file_as_people_save_it(site, text):
    keys = site.keys["alice"], site.keys["bob"]
    assert read_members(site.write("members.csv", text.format(*keys))) == dict(
        zip(keys, ("Erin Doe", "Frank"), strict=True)
    )


@pytest.mark.parametrize(
    "text", ["{0}\nFrank\n", "name\n{0:.40}\n{1}\n", "{0}\n{0},{1}\n", "{0}\nx{1}\n"]
)
def test_a_line_without_one_whole_key_is_named(site, text):
    with pytest.raises(hushgate.HushgateError, match="line 2"):
        read_members(site.write("members.csv", text.format(site.keys["alice"], site.keys["bob"])))


def test_no_source_passes_for_a_private_function(insurer):
    said = insurer.refused("erin", "manifest check out/manifest.json outline.py")
    assert "has the ports of quote, but that function is private" in said


def test_a_private_key_is_not_enrolled(insurer):
    assert "private key" in insurer.refused("provider", "members add out customers --file erin.key")


def test_a_rehearsal_runs_the_owners_function_in_place_of_the_outline(insurer):
    values = "--input age=10 --input claims=2"
    assert "premium = 230" in insurer.run("alice", f"rehearse --program tariff.py {values}")
