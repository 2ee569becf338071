import json
import stat

import hushgate
import pytest
from hushgate import _native, loading
from hushgate.circuits.circuit import Circuit
from hushgate.deployment.settings import FunctionSettings
from hushgate.provider.costs import costs

from tests.support.sites import FUNCTIONS, SMALL_STORE, SOURCES


def snapshot(folder):
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes())
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_building_again_changes_nothing_and_a_change_keeps_the_key_and_the_store(site):
    first = site.build()
    site.write("store.img", "a store")
    before = snapshot(site.out)
    assert (first.changed, site.build().changed) == (True, False)
    assert snapshot(site.out) == before

    second = site.build(FUNCTIONS.replace("200000", "7") + SMALL_STORE)
    assert second.manifest.image == first.manifest.image
    assert second.manifest.hash != first.manifest.hash
    third = site.build(FUNCTIONS.split("[functions.vote]")[0])
    assert third.manifest.image != first.manifest.image
    key = site.out / "provider/disk.img.key"
    assert key.read_bytes() == before[key][1]
    assert (site.folder / "store.img").read_text() == "a store"


def test_a_damaged_image_is_built_anew(site):
    first = site.build()
    (site.out / "host/disk.img").write_bytes(b"damaged")
    assert site.build().manifest.image != first.manifest.image


def test_the_hosts_folder_holds_no_key_and_the_providers_is_private(site):
    site.build()
    key = (site.out / "provider/disk.img.key").read_bytes()
    for file in [
        site.out / "manifest.json",
        *(it for it in (site.out / "host").rglob("*") if it.is_file()),
    ]:
        assert key not in file.read_bytes()
        assert key.hex().encode() not in file.read_bytes()
    assert stat.S_IMODE((site.out / "provider").stat().st_mode) == 0o700


def test_build_prints_the_costs(site):
    site.describe(
        FUNCTIONS + '[store]\nsize = "64 MiB"\nmemory = "8 MiB"\ntick_ms = '
        "0.1\ncircuit_memory = 0\n[network.rates]\nbob = 100"
    )
    printed = site.run("provider", "build deployment.toml")
    for text in (
        "streamed from the store",
        "epoch: 1.",
        "MB/s out",
        "3.539 TB a day",
        "bob: 100 packets a second, 10.64 GB a day",
    ):
        assert text in printed


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("max_rows = 1000", "max_row = 1000", "functions.mix.max_row is not a known key"),
        ("max_rows = 1000", "max_rows = 0", "functions.mix.max_rows"),
        ('a = "alice", b = "bob" }', 'a = "alice" }', "input b is assigned to nobody"),
        ('a = "alice", b = "bob" }', 'a = "alice", x = "bob" }', "no input x; it has a, b"),
        ('total = ["bob"]', 'total = ["eve"]', "eve, who is no party"),
        ("sources.py:add", "absent.txt", "no such file"),
        ("[functions.add]", '[functions."a/b"]', "cannot name a function"),
        ("[functions.add]", "[functions.add", "not valid TOML.*line"),
        ('size = "2 MiB"', 'size = "plenty"', "store.size"),
        ('size = "2 MiB"', 'size = "1,5 GiB"', "store.size: write one number"),
        ('size = "2 MiB"', 'size = "2 MiB + 4 GiB"', "store.size: write one number"),
        ('size = "2 MiB"', 'size = "2 GiB"\nmemory = "1 MiB"', "at least"),
        ('size = "2 MiB"', "size = 1\ncircuit_memory = 0", "raise either"),
        ("[store]", "[network]\npackets_per_second = 5\n[store]", "outside 10 to"),
        ("[store]", '[attestation]\nstatuses = ["Revoked"]\n[store]', "no platform status"),
        ("[store]", '[limits]\nheld_bytes = "1 kB"\n[store]', "held_bytes"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(site, old, new, cause):
    with pytest.raises(hushgate.HushgateError, match=cause):
        site.build((FUNCTIONS + SMALL_STORE).replace(old, new))
    assert not site.out.exists()


def test_a_private_key_in_place_of_a_public_one_is_refused_and_not_echoed(site):
    secret = (site.folder / "alice.key").read_text().strip()
    site.keys["alice"], public = secret, site.keys["alice"]
    site.describe()
    message = site.refused("provider", "build deployment.toml")
    assert public in message
    assert secret not in message
    site.keys["alice"] = "alice.key"
    with pytest.raises(hushgate.HushgateError, match=r"parties\.alice.*not a file's name"):
        site.build()


def test_a_deployment_file_as_windows_saves_it_gives_the_same_manifest(site):
    clean, path = site.build().manifest.hash, site.folder / "deployment.toml"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert hushgate.build(path, site.out).manifest.hash == clean


def test_keygen_prints_only_the_public_key_and_never_overwrites(site):
    public = site.run("new", "keygen new.key")
    secret = (site.folder / "new.key").read_text()
    assert (len(public), len(secret), site.run("new", "pubkey new.key")) == (45, 45, public)
    assert stat.S_IMODE((site.folder / "new.key").stat().st_mode) == 0o600
    assert "never overwritten" in site.refused("new", "keygen new.key")
    assert (site.folder / "new.key").read_text() == secret


def test_a_party_can_review_the_manifest_and_recompile_its_sources(site):
    site.build(
        FUNCTIONS + '[attestation]\nstatuses = ["UpToDate", "SWHardeningNeeded"]\nflags = ["SMT"]'
    )
    shown = site.run("alice", "manifest show")
    assert "Output all, to dave" in shown
    assert shown.count("WARNING") == 2
    assert "status SWHardeningNeeded" in shown
    check = "manifest check out/manifest.json"
    assert "manifest's add" in site.run("alice", f"{check} sources.py:add")
    assert "add, mix, vote" in site.run("alice", f"{check} deployment.toml")
    assert "does not compile to function mix" in site.refused(
        "alice", f"{check} sources.py:add --function mix"
    )
    site.write("sources.py", (site.folder / "sources.py").read_text().replace(">= 2", ">= 1"))
    assert "differs from deployment.toml in: function vote" in site.refused(
        "alice", f"{check} deployment.toml"
    )


def test_a_providers_text_cannot_rewrite_the_review(site):
    terms = json.loads(site.build().manifest.content)
    terms["compiler"] = "total\x1b[2K\rnothing"
    site.write("hostile.json", json.dumps(terms))
    assert "total\\x1b[2K\\rnothing" in site.run("alice", "manifest show hostile.json")


def test_a_rehearsal_plays_every_party_with_made_up_or_given_data(site):
    site.describe()
    assert "vote: dave receives" in site.run("provider", "rehearse deployment.toml")
    site.write("b.csv", "mine\n1\n2\n")
    line = "rehearse --function add --input a=40 --table bob=b.csv --column bob.b=mine"
    assert "--seed would have no effect" in site.run("provider", f"{line} --seed 1", 2)
    given = site.run("provider", line)
    assert "total\n41\n42\n" in given
    assert not site.out.exists()


QUERY = """
[functions.count]
circuit = "count.sql"
tables = { t = { alice = 10, bob = 10 } }
outputs = { result = ["bob"] }
"""
WITH_A_PART = """
from hushgate.authoring import *

inner = subcircuit("sources.py:add")

@function
def twice(a: UInt(32), b: UInt(32)):
    return {"total": inner(a=a, b=b) * 2}
"""


def upgrade(monkeypatch):
    """To a release that compiles every function otherwise: it reads other text for each file."""
    original = FunctionSettings.compile

    def compile(self, folder):
        original(self, folder)
        other = folder / "as-compiled"
        other.mkdir(exist_ok=True)
        for source in [*folder.glob("*.py"), *folder.glob("*.sql")]:
            text = source.read_text().replace("a + b", "a ^ b").replace("a == b", "a != b")
            (other / source.name).write_text(text.replace("n > 1", "n > 2"))
        with loading.sources_read():
            return original(self, other)

    monkeypatch.setattr(FunctionSettings, "compile", compile)
    monkeypatch.setattr(_native, "VERSION", "99.0.0")


def terms_of(built):
    return {name: it.terms_hash for name, it in built.manifest.functions.items()}


def test_an_upgrade_changes_no_terms_until_a_source_or_setting_changes(site, monkeypatch):
    site.write("count.sql", "CREATE TABLE t (n INT NOT NULL); SELECT count(*) FROM t WHERE n > 1")
    add, mix, _ = FUNCTIONS.split("\n\n")
    site.write("twice.py", WITH_A_PART)
    twice = add.replace("functions.add", "functions.twice").replace("sources.py:add", "twice.py")
    tables = f"{add}\n{mix}\n{twice}\n{QUERY}"
    first = site.build(tables)
    upgrade(monkeypatch)

    second = site.build(tables)
    assert second.kept == ["add", "mix", "twice", "count"] and not second.changed
    assert "--recompile" in "".join(costs(second, site.out))
    kept = site.out / "provider/programs" / second.manifest.functions["add"].program.finish.circuit
    assert Circuit(kept.read_bytes()).evaluate(a=3, b=3) == {"total": 6}

    third = site.build(tables.replace("max_rows = 1000\n", "max_rows = 999\n"))
    assert third.kept == ["add", "twice", "count"]
    assert third.manifest.compiler == first.manifest.compiler
    # A file that is read only by way of another counts too.
    site.write("sources.py", (site.folder / "sources.py").read_text() + "# Edited.\n")
    fourth = site.build(tables)
    assert fourth.kept == ["count"]
    same = terms_of(fourth).items() & terms_of(first).items()
    assert [name for name, _ in same] == ["count"]

    (site.out / "provider/programs" / fourth.manifest.functions["count"].program.plan.file).unlink()
    with pytest.raises(hushgate.HushgateError, match=r"damaged.*recompile=True"):
        site.build(tables)
    fifth = hushgate.build(site.folder / "deployment.toml", site.out, recompile=True)
    assert (fifth.kept, fifth.manifest.compiler) == ([], "99.0.0")
    assert not terms_of(fifth).items() & terms_of(first).items()


def test_the_token_is_private_and_lasts_and_only_a_few_earlier_images_do(site):
    images = [site.serve().build().manifest.image.root_hash]
    token = site.out / "host/keepers.token"
    before = token.read_text()
    for number in range(4):
        site.write("sources.py", SOURCES.replace("a + b}", f"a + b + {number + 1}}}"))
        images.append(site.build().manifest.image.root_hash)
    assert (token.read_text(), stat.S_IMODE(token.stat().st_mode)) == (before, 0o600)
    assert {it.name for it in (site.out / "host/earlier").iterdir()} == {images[0], *images[2:4]}
