"""Builds the two musl programs and stages them, the library and the templates in the package."""

import filecmp
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STAGED = ROOT / "provisioning/hushgate/_staged"
TARGET = "x86_64-unknown-linux-musl"
PROGRAMS = {"evaluator": "hushgate-evaluator", "loader": "hushgate-loader"}
FOLDERS = {"library": "circuits/library", "templates": "image/templates"}
MUSL = Path("/usr/lib/x86_64-linux-musl/libc.so")


def unwinder_folder() -> Path:
    """Dynamic linking asks for libgcc_s, which an enclave lacks; Rust's own unwinder stands in."""
    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], cwd=ROOT, text=True).strip()
    folder = ROOT / "target/unwinder"
    place(Path(sysroot, "lib/rustlib", TARGET, "lib/self-contained/libunwind.a"), folder / "libgcc_s.a")
    return folder


def build(package: str) -> Path:
    cargo_home = os.environ.get("CARGO_HOME", Path.home() / ".cargo")
    flags = [
        "-Ctarget-feature=-crt-static",
        "-Clinker=musl-gcc",
        f"-Lnative={unwinder_folder()}",
        f"--remap-path-prefix={cargo_home}=cargo",
        f"--remap-path-prefix={ROOT}=hushgate",
    ]
    settings = {"CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags), f"CC_{TARGET}": "musl-gcc"}
    command = ["cargo", "build", "--locked", "--profile=enclave", f"--target={TARGET}"]
    subprocess.run([*command, f"--package={package}"], cwd=ROOT, env=os.environ | settings, check=True)
    return ROOT / "target" / TARGET / "enclave" / package


def place(source: Path, target: Path) -> None:
    """Copies by renaming, so that a running program keeps the file it was started from."""
    if not (target.exists() and filecmp.cmp(source, target, shallow=False)):
        target.parent.mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(source, target.with_suffix(".new"))).replace(target)


def stage() -> None:
    for name, package in PROGRAMS.items():
        place(build(package), STAGED / name)
    place(MUSL, STAGED / "libc.so")
    for name, folder in FOLDERS.items():
        shutil.rmtree(STAGED / name, ignore_errors=True)
        shutil.copytree(ROOT / folder, STAGED / name, ignore=shutil.ignore_patterns("__pycache__"))


if __name__ == "__main__":
    stage()
