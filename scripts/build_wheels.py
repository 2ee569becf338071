"""Builds the wheels for every system that a party can use, into `dist`.

MinGW links for Windows, and Zig for the others. All carry the same staged programs, so that every
party expects the same measurement.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from front_ends import complete

ROOT = Path(__file__).resolve().parent.parent
ZIG = "ziglang==0.15.2"
# NumPy and Arrow need this glibc too.
LINUX = ["--zig", "--compatibility=manylinux_2_28"]
TARGETS = {
    "x86_64-unknown-linux-gnu": LINUX,
    "aarch64-unknown-linux-gnu": LINUX,
    "aarch64-apple-darwin": ["--zig"],
    "x86_64-pc-windows-gnu": [],
}


def build_wheels(targets: list[str]) -> None:
    tools = Path(sys.executable).parent
    settings = {name: value for name, value in os.environ.items() if name != "PYO3_PYTHON"}
    settings["PATH"] = os.pathsep.join([str(tools), *os.get_exec_path()])
    subprocess.run([tools / "pip", "install", "--quiet", ZIG], check=True)
    subprocess.run(["rustup", "target", "add", *targets], cwd=ROOT, check=True)
    for target in targets:
        options = ["--release", f"--target={target}", *TARGETS[target]]
        command = [str(tools / "maturin"), "build", f"--target-dir={ROOT}/target/wheels", *options]
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run([*command, f"--out={scratch}"], cwd=ROOT, env=settings, check=True)
            (wheel,) = Path(scratch).glob("*.whl")
            complete(wheel, ROOT / "dist")


if __name__ == "__main__":
    build_wheels(sys.argv[1:] or list(TARGETS))
