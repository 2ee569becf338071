"""The wheels of `make wheels` as parties, against an evaluator on this machine.

Windows runs under Wine and Linux on Arm under qemu-user. Nothing here can run macOS.
"""

import shutil
import subprocess
import sys
import zipfile

import pytest
from hushgate import installation, load_circuit
from hushgate.attestation import measuring

from tests.support.paths import ROOT
from tests.support.sites import FUNCTIONS, SMALL_STORE, Site, read_until

pytestmark = pytest.mark.wheels

SYSTEMS = ROOT / "target/systems"
PLATFORMS = ("manylinux_2_28_x86_64", "manylinux_2_28_aarch64", "win_amd64", "macosx_11_0_arm64")
# Rust's standard library asks Windows 10 for random bytes through a call that Wine 8 lacks.
RANDOM_BYTES = """
int SystemFunction036(void *, unsigned long);
__declspec(dllexport) int ProcessPrng(void *to, unsigned long long n) {
    return SystemFunction036(to, n);
}
"""
QUERY = """
[functions.teams]
circuit = "teams.sql"
tables = { people = { alice = 20, bob = 20 } }
outputs = { result = ["bob"] }

[functions.own]
circuit = "sources.py:add"
inputs = { a = "bob", b = "bob" }
outputs = { total = ["bob"] }
max_rows = 100000
"""
TEAMS = """
CREATE TABLE people (team VARCHAR(8) NOT NULL, pay DECIMAL(7, 2) NOT NULL);
SELECT team, sum(pay) AS pay FROM people GROUP BY team ORDER BY team
"""


def wheel(platform):
    (found,) = (ROOT / "dist").glob(f"hushgate-*{platform}.whl")
    return found


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def install(platform, folder, *more):
    """With the versions that a user would get."""
    tags = {platform, *(platform.replace("_2_28", it) for it in ("2014", "_2_17", "_2_27"))}
    options = ["--quiet", "--upgrade", "--only-binary=:all:", "--python-version=3.11"]
    options += [f"--target={folder}", *(f"--platform={tag}" for tag in tags)]
    run(sys.executable, "-m", "pip", "install", *options, wheel(platform), *more)


def linux(platform):
    install(platform, folder := SYSTEMS / "x86-64")
    return [sys.executable, "-S"], {"PYTHONPATH": str(folder)}


def arm(platform):
    if not (root := SYSTEMS / "arm").exists():
        packages = "--include=python3,libstdc++6"
        run(
            "mmdebstrap", "--quiet", "--variant=extract", "--arch=arm64", packages, "bookworm", root
        )
    install(platform, root / "packages")
    python = ["qemu-aarch64-static", "-L", root, root / "usr/bin/python3.11"]
    return python, {"PYTHONPATH": str(root / "packages")}


def windows(platform):
    if not (root := SYSTEMS / "windows").exists():
        if not shutil.which("micromamba"):
            pytest.skip("Python for Windows comes from conda-forge, which needs micromamba")
        options = ["--yes", "--quiet", "--platform=win-64", "--channel=conda-forge"]
        run("micromamba", "create", *options, f"--prefix={root}", "python=3.11")
    compiler = ["x86_64-w64-mingw32-gcc", "-shared", "-xc", "-", "-ladvapi32"]
    run(*compiler, "-o", root / "bcryptprimitives.dll", input=RANDOM_BYTES, text=True)
    # pip judges a dependency's system by the one that it runs on.
    install(platform, root / "Lib/site-packages", "pywin32", "colorama", "tzdata")
    settings = {"WINEPREFIX": str(SYSTEMS / "wine"), "WINEDEBUG": "-all"}
    settings |= {"WINEDLLOVERRIDES": "ucrtbase=n", "WINEPATH": str(root / "Library/bin")}
    return ["wine", root / "python.exe"], settings


@pytest.fixture(
    scope="module", params=zip(PLATFORMS, (linux, arm, windows), strict=False), ids=lambda it: it[0]
)
def laptop(request, tmp_path_factory):
    """A site at which bob's commands run on another system."""
    platform, prepare = request.param
    SYSTEMS.mkdir(parents=True, exist_ok=True)
    with Site(tmp_path_factory.mktemp("laptop")) as site:
        site.write("teams.sql", TEAMS)
        site.serve(FUNCTIONS + QUERY + SMALL_STORE)
        site.systems["bob"] = prepare(platform)
        yield site


@pytest.mark.parametrize("platform", PLATFORMS)
def test_every_wheel_carries_the_same_evaluator(platform):
    with zipfile.ZipFile(wheel(platform)) as archive:
        assert archive.read("hushgate/_staged/evaluator") == installation.EVALUATOR.read_bytes()
        assert any("hushgate/_native." in name for name in archive.namelist())


def test_it_expects_the_same_measurement(laptop):
    assert laptop.run("bob", "measurement").strip() == measuring.simulated_measurement()
    assert "submit" in laptop.run("bob", "--help")
    laptop.run("bob", "doctor party")
    if "qemu" in laptop.systems["bob"][0][0] or "wine" in laptop.systems["bob"][0][0]:
        assert "needs Linux on x86-64" in laptop.refused("bob", "build deployment.toml -o other")


def test_it_compiles_sources_to_the_same_hashes(laptop):
    for name in ("aes", "auction", "classifier", "insurance"):
        source = shutil.copy(installation.LIBRARY / name / f"{name}.py", laptop.folder)
        assert load_circuit(source).hash in laptop.run("bob", f"circuit info {name}.py")
    for source in ("sources.py:add", "teams.sql", "deployment.toml"):
        laptop.run("bob", f"manifest check out/manifest.json {source}")
    assert laptop.refused("bob", "manifest check out/manifest.json aes.py")


def test_it_submits_streams_stores_and_verifies(laptop):
    laptop.run("alice", "submit add --job 1 --input a=40 --no-wait")
    printed = laptop.run("bob", "submit add --job 1 --input b=2 --certificate sum.json")
    assert "42" in printed
    assert "42" in laptop.run("bob", "verify sum.json")

    laptop.write("rows.csv", "a,b\n" + "".join(f"{it},1\n" for it in range(40_000)))
    streamed = laptop.run("bob", "submit own --job 1 --table rows.csv").split()
    assert streamed == ["total", *(str(it + 1) for it in range(40_000))]

    laptop.write("people.csv", "team,pay\nrot,1.50\ngrün,2\n")
    laptop.run("alice", "submit teams --job 1 --table people=people.csv --no-wait")
    laptop.run("bob", "inputs put staff --function teams --table people=people.csv")
    result = laptop.run("bob", "submit teams --job 1 --stored staff")
    assert result.split() == ["team,pay", "grün,4.00", "rot,3.00"]


def test_it_holds_a_link_for_its_other_commands(laptop):
    laptop.run("bob", "keygen fresh.key")
    laptop.run("alice", "submit add --job 2 --input a=1 --no-wait")
    with laptop.spawn("bob", "connect") as held:
        read_until(held.stderr, "Holding")
        assert "held open already" in laptop.refused("bob", "connect")
        assert "7" in laptop.run("bob", "submit add --job 2 --input b=6")
    assert "held this key's link and has ended" in laptop.refused("bob", "job status add --job 2")
