"""The package's shape: what a party loads, and what a new kind of job takes."""

import re
import subprocess
import sys
from pathlib import Path

import hushgate
from hushgate.trial import local

SUBMITTING = """
import sys, hushgate
with hushgate.connect("out/manifest.json", key="alice.key", endpoint=sys.argv[1],
                      allow_simulated=True) as alice:
    alice.submit("add", "light", {"a": 1}, wait=False)
print(*(name.split(".")[1] for name in sys.modules if name.startswith("hushgate.")))
"""


def test_a_party_that_submits_loads_no_compiler_and_no_launcher(serving):
    command = [sys.executable, "-c", SUBMITTING, serving.endpoint]
    loaded = set(subprocess.check_output(command, cwd=serving.folder, text=True).split())
    assert "party" in loaded
    assert not loaded & {"authoring", "sql", "host", "provider", "cli", "trial"}


def test_nor_does_the_command(serving):
    line = "submit add --job lighter --input a=1 --no-wait"
    settings = serving.environment("alice") | {"PYTHONPROFILEIMPORTTIME": "1"}
    command = [*local.HUSHGATE, *line.split()]
    done = subprocess.run(command, cwd=serving.folder, env=settings, capture_output=True, text=True)
    loaded = set(re.findall(r" hushgate\.(\w+)", done.stderr))
    assert (done.returncode, "party" in loaded) == (0, True)
    assert not loaded & {"authoring", "sql", "host", "provider", "trial"}


def test_few_modules_are_outside_a_folder():
    assert len(list(Path(hushgate.__file__).parent.glob("*.py"))) <= 8


def test_every_public_name_can_be_imported():
    assert {"build", "provision", "connect", "load_circuit"} < {*hushgate.__all__}
    assert all(getattr(hushgate, name) for name in hushgate.__all__)
