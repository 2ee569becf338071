"""Missing values, groups and tidy tables, against pandas."""

import io
import json

import hushgate
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hushgate import authoring as hg
from hushgate.cli.circuit import circuit
from hushgate.errors import HushgateError

from tests.support.sites import SMALL_STORE

SOURCE = """
from hushgate.authoring import *

@statistics
def birds(
    mass: Maybe(Range(2000, 7000)),
    sex: Maybe(Category(["f", "m"])),
    nests: Category([0, 2, 5]),
    seen: Date("2020-01-01", "2022-12-31"),
):
    return {
        "rows": count(by=[sex, seen.year]),
        "weighed": count(mass, by=[sex, seen.year]),
        "mean": round(mean(mass, by=[sex, seen.year]), 2),
        "spread": round(std(mass, ddof=1, by=[sex, seen.year]), 2),
        "all": count(),
        "nests": total(nests, where=nests > 2),
        "either": count(where=(mass > 5000) | (sex == "f")),
        "neither": count(where=~((mass > 5000) & (sex == "f"))),
    }
"""


@pytest.fixture(scope="module")
def birds():
    exec(SOURCE, names := {})
    return names["birds"]


@pytest.fixture(scope="module")
def frame():
    rng, rows = np.random.default_rng(4), 300
    columns = {
        "mass": pd.Series(rng.integers(2000, 7001, rows), dtype="Int64").mask(
            rng.random(rows) < 0.2
        ),
        "sex": pd.array(rng.choice(["f", "m", None], rows), "string"),
        "nests": rng.choice([0, 2, 5], rows),
        "seen": np.datetime64("2020-01-01") + rng.integers(1096, size=rows).astype("m8[D]"),
    }
    return pd.DataFrame(columns)


def test_aggregates_skip_what_is_missing_as_pandas_does(birds, frame):
    tidy = birds.evaluate([frame[:100], frame[100:]]).tidy()
    grouped = frame.groupby(["sex", frame.seen.dt.year]).mass
    assert list(zip(tidy.sex, tidy.year, strict=True)) == grouped.size().index.tolist()
    assert tidy.rows.tolist() == grouped.size().tolist()
    assert tidy.weighed.tolist() == grouped.count().tolist()
    assert tidy["mean"].astype(float).tolist() == grouped.mean().round(2).tolist()
    assert tidy.spread.astype(float).tolist() == grouped.std().round(2).tolist()
    heavy, female = frame.mass > 5000, (frame.sex == "f").astype("boolean")
    ungrouped = [
        300,
        frame.nests[frame.nests > 2].sum(),
        (heavy | female).sum(),
        (~(heavy & female)).sum(),
    ]
    assert tidy[["all", "nests", "either", "neither"]].to_numpy().tolist() == [ungrouped] * 6


def test_the_command_gives_the_wide_row_or_the_tidy_table(birds, frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "birds.py").write_text(SOURCE)
    frame.to_csv("birds.csv")

    def printed(options):
        line = f"eval birds.py --table birds.csv {options}"
        return CliRunner().invoke(circuit, line, catch_exceptions=False).stdout

    expected = birds.evaluate([frame]).tidy()
    assert printed("").startswith(f"rows[sex=f, year=2020] = {expected.rows[0]}\n")
    assert pd.read_csv(io.StringIO(printed("--tidy"))).rows.tolist() == expected.rows.tolist()
    assert json.loads(printed("--tidy --json"))["year"] == [2020, 2021, 2022] * 2
    printed("--tidy --output tidy.xlsx")
    assert pd.read_excel("tidy.xlsx", engine="openpyxl").sex.tolist() == expected.sex.tolist()


def test_outputs_with_other_groups_share_a_tidy_table():
    @hg.statistics
    def f(v: hg.Category([1, 30]), x: hg.Range(0, 9)):
        rows = hg.count(by=v)
        return {
            "rows": hg.hide(rows, when=rows < 2),
            "bins": hg.histogram(x, [0, 5, 9]),
            "one": hg.count(by={"v": v, "odd": x % 2 == 1})[30, "true"],
        }

    results = f.evaluate([{"v": [1, 30, 30], "x": [2, 3, 8]}])
    assert results["rows"].tolist() == [None, 2]
    assert results.tidy().to_csv(index=False).splitlines() == [
        "group,rows,bins,one", "1,,,1", "30,2,,1", "0 to 5,,2,1", "5 to 9,,1,1"
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        (lambda v: hg.count(where=v > v.mean()), r"write mean\(x\)"),
        (lambda v: hg.mean((v - np.mean(v)) ** 2), r"write mean\(x\)"),
        (lambda v: hg.count(where=v == v.max()), r"write greatest\(x\)"),
        (lambda v: hg.total(v) // v.size, r"write count\(\)"),
        (lambda v: hg.total(hg.sum(v * 2)), r"write total\(x\)"),
        (lambda v: hg.count(where=(v > 3).any()), r"count\(where=x\)"),
        (lambda v: hg.count(where=v > v.std()), r"write std\(x\)"),
        (lambda v: np.median(v), r"write median\(x\)"),
    ],
)
def test_a_reduction_of_one_row_is_refused(formula, advice):
    @hg.statistics
    def mistaken(v: hg.Range(0, 99)):
        return formula(v)

    with pytest.raises(HushgateError, match=f"a parameter is one row.*{advice}"):
        mistaken.compile(100)


def test_reductions_of_a_rows_array_and_of_totals_stay():
    @hg.statistics
    def fine(v: hg.Range(0, 99)[2], kind: hg.Bool):
        return {"highs": hg.total(v.max()), "most": hg.count(by=kind).max().sum()}

    assert fine.evaluate([{"v": [[1, 5], [7, 2]], "kind": True}]) == {"highs": 12, "most": 2}


def test_the_standard_deviation_of_a_column():
    @hg.statistics
    def f(v: hg.Range(0, 99)):
        return {"a": round(hg.variance(v) ** 0.5, 2), "b": round(hg.mean(v) + 2 * hg.std(v), 2)}

    results = f.evaluate([{"v": [5, 9, 1, 7, 30]}])
    assert (float(results["a"]), float(results["b"])) == (10.15, 30.7)


def test_parties_submit_their_files_to_the_evaluator(site, birds, frame):
    site.write("birds.py", SOURCE)
    frame[:100].to_csv(site.folder / "alice.csv", sep=";", date_format="%d.%m.%Y", na_rep="NA")
    frame[100:].rename(columns={"mass": "Weight (g)"}).to_excel(site.folder / "bob.xlsx")
    site.write("bad.csv", "mass,sex,nests,seen\n1,x,0,2020-01-01\n")
    expected = birds.evaluate([frame]).tidy()
    outputs = ", ".join(f'{name} = ["alice", "bob"]' for name in expected.columns[2:])
    function = 'circuit = "birds.py"\nrows = { alice = 150, bob = 250 }'
    site.serve(f"[functions.birds]\n{function}\noutputs = {{ {outputs} }}{SMALL_STORE}")
    assert "2 problems" in site.refused("alice", "submit birds --job j --table bad.csv")
    site.run("alice", "submit birds --job j --table alice.csv --no-wait")
    with hushgate.connect(site.out / "manifest.json", **site.access("bob")) as bob:
        table = hushgate.Table(site.folder / "bob.xlsx", columns={"mass": "Weight (g)"})
        assert bob.submit("birds", "j", table).tidy().equals(expected)
    assert site.run("alice", "job result birds --job j --tidy") == expected.to_csv(index=False)
