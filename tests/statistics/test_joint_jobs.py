"""Joint statistics through the evaluator."""

from fractions import Fraction

import hushgate
import numpy as np
import pandas as pd
import pytest
from hushgate.link.connection import Connection
from hushgate.trial.rehearsal import rehearsing

SOURCE = """
from hushgate.authoring import *

@statistics
def study(age: Range(0, 119), stay: Range(0, 365)):
    return {
        "patients": count(),
        "mean_stay": round(mean(stay), 4),
        "stay_variance": round(variance(stay), 4),
        "ages": histogram(age, range(0, 121, 10)),
    }
"""
HOSPITALS = ("north", "south", "east", "west", "central")


def deployment(site, parties, capacity):
    site.write("study.py", SOURCE)
    rows = ", ".join(f"{name} = {capacity}" for name in parties)
    outputs = ", ".join(
        f'{name} = ["{parties[0]}"]' for name in ("patients", "mean_stay", "stay_variance", "ages")
    )
    return (
        f'[functions.study]\ncircuit = "study.py"\nrows = {{ {rows} }}\noutputs = {{ {outputs} }}\n'
    )


def table(seed, rows):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"age": rng.integers(0, 120, rows), "stay": rng.integers(0, 366, rows)})


def test_five_parties_with_200_000_rows_each_get_what_numpy_gives(site):
    parties = "".join(f'{name} = "{site.keygen(name)}"\n' for name in HOSPITALS)
    text = f'provider = "{site.keys["provider"]}"\n[parties]\n{parties}'
    text += deployment(site, HOSPITALS, 200_000)
    tables = {name: table(seed, 200_000) for seed, name in enumerate(HOSPITALS)}
    with rehearsing(site.write("deployment.toml", text)) as rehearsal:
        for name, rows in tables.items():
            rehearsal.parties[name].submit("study", "1", rows, wait=False)
        result = {
            name: it[0] for name, it in rehearsal.parties["north"].result("study", "1").items()
        }
    pooled = pd.concat(tables.values())
    stay = pooled["stay"].to_numpy()
    mean = Fraction(int(stay.sum()), len(stay))
    assert result["patients"] == 1_000_000
    assert result["mean_stay"] == round(mean, 4)
    assert result["stay_variance"] == round(
        Fraction(int((stay * stay).sum()), len(stay)) - mean**2, 4
    )
    assert float(result["stay_variance"]) == pytest.approx(stay.var(), abs=5.1e-5)
    assert result["ages"].tolist() == np.histogram(pooled["age"], range(0, 121, 10))[0].tolist()


def test_a_tables_length_stays_private_and_padding_counts_for_nothing(site, monkeypatch):
    site.serve(deployment(site, ("alice", "bob", "carol"), 500))
    sent, exchange = [], Connection.exchange

    def watching(self, *requests, **options):
        sent.extend(len(it.body) for it in requests if it.route == "submit")
        return exchange(self, *requests, **options)

    monkeypatch.setattr(Connection, "exchange", watching)
    for name, rows in (("bob", 500), ("carol", 0)):
        with site.party(name) as party:
            with pytest.raises(hushgate.HushgateError, match="row capacity is 500"):
                party.submit("study", "1", table(1, 501))
            party.submit("study", "1", table(1, rows), wait=False)
    assert sent == [2000, 2000]
    site.write("ward.csv", "Age;Stay\n34;2\n")
    assert "patients = 501\n" in site.run("alice", "submit study --job 1 --table ward.csv")
    assert "manifest's study" in site.run("bob", "manifest check out/manifest.json study.py")
