"""Installs into a fresh virtual environment, and runs the demo away from the checkout."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from hushgate import installation
from hushgate.attestation import measuring
from hushgate.attestation.gramine_files import Package
from hushgate.trial.local import clean_environment

from tests.support.mock_sgx import package_files, write_package
from tests.support.paths import ROOT

pytestmark = pytest.mark.slow

CIPHERTEXT = "69c4e0d86a7b0430d8cdb78070b4c55a"


def output(*command, folder, **settings):
    environment = clean_environment() | settings
    # Settings of the checkout's build, which would tie an installation to it.
    for name in ("PYO3_PYTHON", "CARGO_TARGET_DIR", "PYTHONPATH"):
        environment.pop(name, None)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install(source, folder):
    """Returns a way to run the installed command, with neither Rust nor the checkout at hand."""
    venv.create(folder / "venv", with_pip=True)
    pip = [folder / "venv/bin/pip", "install", "--quiet", "--no-compile"]
    output(*pip, "--constraint", ROOT / "requirements.lock", source, folder=folder)
    program = folder / "venv/bin/hushgate"
    return lambda *arguments: output(program, *arguments, folder=folder, PATH=os.defpath)


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """pip clones and builds a wheel from nothing. The repository holds the checkout as it is."""
    folder = tmp_path_factory.mktemp("git")
    output("git", "init", "--quiet", "repository", folder=folder)
    git = ["git", f"--git-dir={folder}/repository/.git", f"--work-tree={ROOT}"]
    output(*git, "add", "--all", folder=ROOT)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    output(*git, *author, "commit", "--quiet", "--no-gpg-sign", "--message=test", folder=ROOT)
    # At the priority of an evaluator's workers, which other tests need meanwhile.
    pip = ["nice", "-n", "10", sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps"]
    output(*pip, f"git+{(folder / 'repository').as_uri()}", folder=folder)
    (wheel,) = folder.glob("hushgate-*-abi3-*.whl")
    return install(wheel, folder)


def test_a_git_url_gives_a_wheel_with_a_working_demo(from_git):
    assert CIPHERTEXT in from_git("demo")


def test_a_build_in_another_folder_has_the_same_measurement(from_git, tmp_path):
    package = Package.of(*write_package(tmp_path / "gramine.deb", package_files()).values())
    named = [f"--gramine-package={package.path}", f"--gramine-sha256={package.sha256}"]
    theirs = from_git("measurement", "--runtime=gramine", *named).split()
    assert theirs == measuring.trusted_measurements(
        on_hardware=True, with_loader=False, package=package
    )
    assert from_git("measurement").strip() == measuring.simulated_measurement()
    for private in (ROOT, Path.home() / ".cargo", Path.home() / ".rustup"):
        assert bytes(private) not in installation.EVALUATOR.read_bytes()
        assert bytes(private) not in installation.for_gramine(installation.EVALUATOR).read_bytes()
