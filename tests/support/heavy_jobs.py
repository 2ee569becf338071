"""A stream on a link that sends bursts, a table from a fast store, and a regression.

It runs as a program, so that it can be in the evaluator's network namespace.
"""

import subprocess
import sys

import hushgate
import numpy as np

ROWS, PEOPLE = 1_000_000, 2000
TABLES = f"""
[functions.flip]
circuit = "heavy.py:flip"
inputs = {{ n = "bob" }}
outputs = {{ flipped = ["bob"] }}
max_rows = {ROWS}

[functions.slope]
circuit = "heavy.py:slope"
rows = {{ alice = {PEOPLE}, bob = {PEOPLE} }}
outputs = {{ line = ["bob"] }}

[network]
rates = {{ bob = 24000 }}

[store]
size = "32 MiB"
blocks_per_tick = 4
"""
SOURCE = """
from hushgate.authoring import Range, UInt, function, linear_regression, statistics

@function
def flip(n: UInt(32)):
    return {"flipped": n ^ 0xFFFFFFFF}

@statistics
def slope(y: Range(0, 1000), x: Range(0, 100)):
    return {"line": linear_regression(y, [x]).coefficients}
"""


def prepare(folder):
    """Returns what the deployment file needs besides."""
    (folder / "heavy.py").write_text(SOURCE)
    return TABLES


def run_at(site):
    subprocess.run(
        [*site.prefix, sys.executable, __file__, site.endpoint], cwd=site.folder, check=True
    )


def main(endpoint):
    def party(name):
        access = {"endpoint": endpoint, "allow_simulated": True, "timeout": 120}
        return hushgate.connect("out/manifest.json", key=f"{name}.key", **access)

    chance = np.random.default_rng(0)
    n = chance.integers(0, 1 << 32, ROWS, dtype=np.uint32)
    x = chance.integers(0, 100, (2, PEOPLE))
    y = 7 * x + chance.integers(0, 200, x.shape)
    with party("alice") as alice, party("bob") as bob:
        assert np.array_equal(bob.submit("flip", "streamed", {"n": n})["flipped"], ~n)
        bob.inputs.put("table", "flip", {"n": n})
        assert np.array_equal(bob.submit("flip", "stored", stored=["table"])["flipped"], ~n)
        alice.submit("slope", "fit", {"y": y[0], "x": x[0]}, wait=False)
        line = bob.submit("slope", "fit", {"y": y[1], "x": x[1]})["line"]
    assert np.allclose(line.astype(float), np.polyfit(x.ravel(), y.ravel(), 1)[::-1], atol=1e-4)


if __name__ == "__main__":
    main(sys.argv[1])
