"""A secure sum with one shipped evaluator for each party."""

import itertools
import json

import hushgate
import numpy as np
import pytest
from hushgate.host.runtimes.launch import Launch
from hushgate.link.connection import Connection

from benchmarks.cluster import Cluster
from tests.support import cutting
from tests.support.sites import NO_COVER, SMALL_STORE, Site, eventually

VECTOR = """
@statistics
def of_{length}(x: UInt(16)[{length}]):
    return {{"total": total(x)}}
"""
# Few ticks, so that nine evaluators leave a small machine some time.
QUIET = f"{SMALL_STORE}tick_ms = 10{NO_COVER}packets_per_second = 500\n"
THREE = ["north", "east", "south"]


def describe(site, parties, lengths=(3,), placements=("ring",), top=""):
    sources = "".join(VECTOR.format(length=length) for length in lengths)
    site.write("vectors.py", f"from hushgate.authoring import *\n{sources}")
    lines = [f'provider = "{site.keys["provider"]}"', top, "[parties]"]
    lines += [f'{name} = "{site.keygen(name)}"' for name in [*parties, "ministry"]]
    for length in lengths:
        for placement in placements:
            lines += [
                f"[functions.{placement}_{length}]",
                f'circuit = "vectors.py:of_{length}"',
                f'placement = "{placement}"',
                f"rows = {{ {', '.join(f'{name} = 2' for name in parties)} }}",
                f"outputs = {{ total = {json.dumps([*parties, 'ministry'])} }}",
            ]
    return site.write("deployment.toml", "\n".join([*lines, QUIET]))


@pytest.mark.parametrize(
    ("count", "lengths"),
    [
        (3, (1, 1000)),
        (8, (1, 300)),
        pytest.param(8, (10_000,), marks=pytest.mark.slow),
    ],
)
def test_the_sum_is_numpys_and_the_single_enclaves(site, count, lengths):
    names, rng = [f"p{index}" for index in reversed(range(count))], np.random.default_rng(count)
    hushgate.build(describe(site, names, lengths, ("ring", "single")), site.out)
    with Cluster(site.folder, names) as cluster:
        parties = cluster.serve().form_ring()
        tables = {it: rng.integers(0, 1 << 16, (count, 2, it)) for it in lengths}
        for index, name in enumerate(names):
            with cluster.party(name, names[1]) as at_one:
                for length, table in tables.items():
                    table[:, :, 0] = 0xFFFF
                    parties[name].submit(f"ring_{length}", "1", {"x": table[index]}, wait=False)
                    at_one.submit(f"single_{length}", "1", {"x": table[index]}, wait=False)
        with cluster.party("ministry", names[0]) as ministry:
            for length, table in tables.items():
                totals = [it.result(f"ring_{length}", "1") for it in [*parties.values(), ministry]]
                totals.append(parties[names[1]].result(f"single_{length}", "1"))
                for found in totals:
                    assert np.array_equal(found["total"][0], table.sum(axis=(0, 1)))


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("ring")) as site, Cluster(site.folder, THREE) as cluster:
        hushgate.build(describe(site, THREE), site.out)
        yield site, cluster, cluster.serve().form_ring()


def test_no_row_leaves_for_an_enclave_that_the_party_has_not_joined(three, monkeypatch):
    _, cluster, _ = three
    with pytest.raises(hushgate.HushgateError, match="is east's; give your own"):
        cluster.join("south", "east")
    with cluster.party("south", "east") as south:
        monkeypatch.setattr(Connection, "exchange", lambda *_, **__: pytest.fail("it was sent"))
        with pytest.raises(hushgate.HushgateError, match="you have not joined with this one"):
            south.submit("ring_3", "astray", {"x": [[1, 2, 3]]})
        with pytest.raises(hushgate.HushgateError, match="takes no stored inputs"):
            south.inputs.grant("table", ["ring_3"], 2)


def test_a_ring_lists_and_certifies_a_job_and_takes_no_replacement(three):
    site, _, parties = three
    east = parties["east"]
    east.submit("ring_3", "study", {"x": [[1, 2, 3]]}, wait=False)
    listed = {it.id: it.status.missing for it in parties["south"].jobs()}
    assert listed["study"] == ["north", "south"]
    for name in ("east", "north"):
        with pytest.raises(hushgate.Refused, match="a ring takes no replacement"):
            parties[name].submit("ring_3", "study", {"x": [[0, 0, 0]]}, replace=True)
    for name in ("north", "south"):
        parties[name].submit("ring_3", "study", {"x": [[1, 1, 1]]}, wait=False)
    east.certificate("ring_3", "study").save(site.folder / "proof.json")
    proved = hushgate.verify(site.folder / "proof.json", east.manifest, allow_simulated=True)
    assert proved.outputs["total"].tolist() == [[3, 4, 5]]


def test_the_commands_explain_the_ring(three):
    site, cluster, _ = three
    east = {"ENDPOINT": cluster.endpoints["east"]}
    assert site.run("east", "ring status", **east) == "This enclave is east's. The ring is whole.\n"
    assert "where north's enclave is" in site.refused("east", "ring join", **east)
    assert "gives rows to no function" in site.refused("ministry", "ring join", **east)
    assert "north's finishes" in site.run("east", "manifest show")
    joining = f"ring join --finisher {cluster.endpoints['north']} --min-evaluation 99"
    joining += " --allow-simulated"
    assert "--min-evaluation would not hold" in site.refused("east", joining, **east)


def test_a_ring_has_a_program_of_its_own(three):
    site, _, parties = three
    own, default = (site.run("east", f"measurement {it}").strip() for it in ("--ring", ""))
    assert parties["north"].report["measurement"] == own != default
    assert Launch.read(site.out / "host").program == "ring"


@pytest.mark.slow
def test_a_join_that_is_cut_can_be_repeated(site):
    hushgate.build(describe(site, THREE), site.out)
    with Cluster(site.folder, THREE) as cluster:
        cluster.serve().form_ring()
        settings = site.environment("south", ENDPOINT=cluster.endpoints["south"])
        line = ["ring", "join", "--finisher", cluster.endpoints["north"]]
        for cut in itertools.count():
            cluster.kill("south")
            cluster.serve("south")
            if (status := cutting.run(site.folder, settings, line, cut)) != cutting.KILLED:
                break
            assert cutting.run(site.folder, settings, line) == 0, f"after cut {cut}"
            eventually(lambda: cutting.run(site.folder, settings, ["ring", "status"]) == 0)
        assert (status, cut >= 3) == (0, True)


def test_an_enclave_that_loses_its_keepers_ends_the_job_and_can_be_replaced(three):
    _, cluster, parties = three
    for name in THREE[:2]:
        parties[name].submit("ring_3", "doomed", {"x": [[1, 2, 3]]}, wait=False)
    cluster.kill("south")
    cluster.serve("south").join("south")
    for name in THREE[:2]:
        with pytest.raises(hushgate.Refused, match="south's enclave"):
            parties[name].result("ring_3", "doomed")
    parties["south"] = cluster.party("south")
    with parties["south"]:
        for name in reversed(THREE):
            parties[name].submit("ring_3", "next", {"x": [[1, 2, 3]]}, wait=False)
        assert parties["south"].result("ring_3", "next")["total"].tolist() == [[3, 6, 9]]


@pytest.mark.parametrize(
    ("parties", "top", "cause"),
    [(THREE[:2], "", "3 to 32 parties"), (THREE, "replicas = 2", "cannot have replicas")],
)
def test_a_ring_that_cannot_work_is_not_built(site, parties, top, cause):
    with pytest.raises(hushgate.HushgateError, match=cause):
        hushgate.build(describe(site, parties, top=top), site.out)


def test_only_joint_statistics_go_on_a_ring(site):
    file = site.describe()
    file.write_text(file.read_text().replace("max_rows = 1000\n", 'placement = "ring"\n'))
    with pytest.raises(hushgate.HushgateError, match="mix: it cannot run on a ring"):
        hushgate.build(file, site.out)


@pytest.mark.slow
def test_the_demo_gives_the_single_enclaves_result(site):
    def outputs(name):
        lines = site.run("nobody", f"demo {name}").splitlines()
        start = next(index for index, it in enumerate(lines) if it.startswith("   | patients"))
        return lines[start : start + 15]

    assert outputs("ring") == outputs("hospitals")


def test_another_partys_enclave_cannot_give_epsilon_back(site):
    file = describe(site, THREE)
    noise = "privacy = { epsilon = 1, rows_per_person = 1 }\nplacement"
    hushgate.build(site.write(file.name, file.read_text().replace("placement", noise)), site.out)
    with Cluster(site.folder, THREE) as cluster:
        east, rows = cluster.serve().form_ring()["east"], {"x": [[1, 2, 3], [4, 5, 6]]}
        east.submit("ring_3", "1", rows, wait=False)
        east.cancel("ring_3", "1")
        with pytest.raises(hushgate.HushgateError, match="would pass the allowance of 1"):
            east.submit("ring_3", "2", rows, wait=False)
