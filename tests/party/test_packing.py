"""The step that follows maturin, on a wheel that is made here without a Rust build."""

import os
import shutil
import subprocess
import sys

from scripts.front_ends import complete
from tests.support.paths import ROOT

TAG = "cp311-abi3-linux_x86_64"
COMPILING = """
import hushgate
from hushgate import installation
hushgate.load_circuit(installation.LIBRARY / "millionaires/millionaires.py")
print(*hushgate.__path__)
"""


def test_a_completed_wheel_needs_no_checkout_and_keeps_its_programs_executable(tmp_path):
    files, installed = tmp_path / "files", tmp_path / "installed"
    caches = shutil.ignore_patterns("__pycache__", "*evaluator")
    shutil.copytree(ROOT / "provisioning/hushgate", files / "hushgate", ignore=caches)
    (about := files / "hushgate-1.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: hushgate\nVersion: 1\n")
    (about / "WHEEL").write_text(f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {TAG}\n")
    subprocess.run([sys.executable, "-m", "wheel", "pack", files], cwd=tmp_path, check=True)

    wheel = complete(tmp_path / f"hushgate-1-{TAG}.whl", tmp_path / "dist")
    assert wheel == tmp_path / f"dist/hushgate-1-{TAG}.whl"
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-compile"]
    subprocess.run([*pip, f"--target={installed}", wheel], check=True)
    assert os.access(installed / "hushgate/_staged/loader", os.X_OK)
    said = subprocess.check_output([sys.executable, "-c", COMPILING], cwd=installed, text=True)
    assert said.split() == [str(installed / "hushgate")]
