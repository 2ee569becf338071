"""What `build` chooses where a deployment says nothing: memory, and the store's speed."""

import json

import hushgate
import numpy as np
import pytest
from hushgate._native import SecretKey
from hushgate.attestation.sizes import GIB
from hushgate.host.runtimes.gramine import enclave_size
from hushgate.host.runtimes.launch import Launch

from tests.support.sites import FUNCTIONS

SURVEY = """
from hushgate.authoring import *

@statistics
def survey(role: UInt(4), wage: UInt(20)):
    return {"staff": count(by=role), "mean_wage": round(mean(wage, by=role))}
"""
ADD, _, VOTE = FUNCTIONS.split("\n\n")


def survey(site, count, extra=""):
    """Its parties are the site's, and as many others as it takes."""
    site.write("survey.py", SURVEY)
    others = {f"firm{number}": SecretKey.generate().public for number in range(count - 4)}
    rows = ", ".join(f"{name} = 1000" for name in ["alice", "bob", "carol", "dave", *others])
    return site.build(
        "".join(f'{name} = "{key}"\n' for name, key in others.items())
        + f'[functions.survey]\ncircuit = "survey.py"\nrows = {{ {rows} }}\n'
        + f'outputs = {{ staff = "alice", mean_wage = "alice" }}\n{extra}'
    )


@pytest.mark.parametrize(("parties", "gib"), [(30, 1), (1000, 8)])
def test_a_survey_fits_a_small_enclave_with_no_setting_changed(site, parties, gib):
    needed = survey(site, parties).memory
    assert sum(needed.parts.values()) <= needed.total == gib * GIB
    assert enclave_size(Launch.read(site.out / "host")) == gib * GIB


def test_the_provider_can_choose_the_memory_and_the_evaluator_is_held_to_it(site):
    first = site.build(VOTE).manifest.hash
    chosen = site.build(f'{VOTE}\n[limits]\nmemory = "600 MiB"')
    assert (chosen.memory.total, chosen.manifest.hash) == (600 << 20, first)
    script = site.run("nobody", f"run out/host --listen {site.endpoint} --print")
    assert f"HUSHGATE_MEMORY={(600 << 20) - chosen.memory.uncounted} " in script
    with pytest.raises(hushgate.HushgateError, match=r"limits.memory is .* raise that"):
        site.build(f'{VOTE}\n[limits]\nmemory = "100 MiB"')


@pytest.mark.parametrize(
    ("tables", "blocks_per_second"),
    [
        (VOTE, 50),
        (ADD.replace("200000", "40000"), 200),
        (ADD, 1000),
        (f"{VOTE}\n[store]\ntick_ms = 2", 500),
        (f"{VOTE}\n[store]\nblocks_per_tick = 3", 3000),
        (f'{VOTE}\n[store]\nsize = "256 MiB"', 1000),
        (f"{VOTE}\n[store]\ncircuit_memory = 0", 1000),
    ],
)
def test_the_disk_is_as_fast_as_the_inputs_need(site, tables, blocks_per_second):
    store = site.build(tables).manifest.store_geometry()
    assert round(store.epoch_blocks / store.epoch_seconds) == blocks_per_second


def test_build_prints_what_the_disk_and_the_cover_work_cost(site):
    site.describe(VOTE)
    said = site.run("provider", "build deployment.toml -o out")
    assert "17.69 GB a day while any party's link is open, and 353.9 MB a day while none" in said
    assert "24 core-hours a day" in said


def test_a_store_of_20_gib_gets_the_memory_and_the_rate_to_be_read(site):
    built = site.build(f'{VOTE}\n[store]\nsize = "20 GiB"')
    store = built.manifest.store_geometry()
    assert store.usable_bytes >= 20 * GIB and built.memory.total == 2 * GIB
    assert store.epoch_seconds <= 600 and store.read_bytes_per_second > 1e6


def test_a_manifest_with_another_speed_is_the_deployments_unless_that_states_one(site):
    terms = json.loads(site.build(VOTE).manifest.content)
    terms["store"]["tick_microseconds"] = 1000
    site.write("earlier.json", json.dumps(terms))
    site.run("bob", "manifest check earlier.json deployment.toml")
    site.describe(f"{VOTE}\n[store]\ntick_ms = 20")
    assert "in: store" in site.refused("bob", "manifest check earlier.json deployment.toml")


@pytest.mark.parametrize(
    ("tables", "mib", "blocks"),
    [
        (VOTE, 16, 2),
        (ADD, 27, 3),
        (ADD.replace("200000", "2000000") + "\n[network]\npackets_per_second = 10000", 146, 29),
        (f'{ADD}\n[store]\njournal = "3 MiB"\njournal_blocks = 9', 3, 9),
    ],
)
def test_the_journal_follows_the_capacities_and_counts_as_memory(site, tables, mib, blocks):
    built = site.build(tables)
    store = built.manifest.store
    assert (store.journal_bytes, store.journal_blocks) == (mib << 20, blocks)
    assert built.memory.parts["journal"] > store.journal_bytes
    assert Launch.read(site.out / "host").journal_bytes > 2 * store.journal_bytes


def test_a_journal_needs_a_store(site):
    assert site.build(f"{VOTE}\n[store]\nsize = 0").memory.parts["journal"] == 0
    with pytest.raises(hushgate.HushgateError, match="there is no journal"):
        site.build(f'{VOTE}\n[store]\nsize = 0\njournal = "3 MiB"')


def test_the_default_journal_holds_four_of_the_largest_jobs_and_names_its_setting_when_full(site):
    tables = ADD + "\n[network]\npackets_per_second = 20000\ncover_work = false\n"
    rows = np.arange(200_000)
    with site.serve(tables).party("alice") as alice, site.party("bob") as bob:
        for job in "1234":
            alice.submit("add", job, {"a": rows + int(job)}, wait=False)
            bob.submit("add", job, {"b": rows + int(job)}, wait=False)
        assert bob.result("add", "4")["total"][-1] == 2 * (199_999 + 4)
        with pytest.raises(hushgate.Refused, match=r"raise store\.journal"):
            for job in range(5, 50):
                alice.submit("add", f"{job}", {"a": rows + job}, wait=False)
