"""Builds the programs, and stages them, the library and the templates in the package.

The programs depend on the sources and the toolchain, not on where either lies.
"""

import filecmp
import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STAGED = ROOT / "provisioning/hushgate/_staged"
TARGET = "x86_64-unknown-linux-musl"
GRAMINE_TARGET = "x86_64-unknown-linux-gnu"
ENCLAVES = {name: f"hushgate-{name}" for name in ("evaluator", "ring-evaluator", "keeper")}
PROGRAMS = ENCLAVES | {"loader": "hushgate-loader"}
FOLDERS = {"library": "circuits/library", "templates": "image/templates"}
MUSL = {
    "libc.so": Path("/usr/lib/x86_64-linux-musl/libc.so"),
    "libc.copyright": Path("/usr/share/doc/musl/copyright"),
}


def ask(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True).strip()


def neutral_paths(manifests: list[Path], sysroot: Path) -> dict[Path, str]:
    """What stands for each folder of sources in panic messages. The last match wins."""
    commit = ask("rustc", "-vV").partition("commit-hash: ")[2].split()[0]
    registries = {path.parent.parent for path in manifests if "registry" in path.parts[-5:-4]}
    return {
        ROOT: "hushgate",
        sysroot / "lib/rustlib/src/rust": f"/rustc/{commit}",
        **dict.fromkeys(sorted(registries), "cargo"),
    }


def build(packages: Iterable[str], target: str = TARGET) -> Path:
    """Returns the folder that holds the programs."""
    workspace = json.loads(
        ask("cargo", "metadata", "--locked", "--format-version=1", f"--filter-platform={target}")
    )
    output = Path(workspace["target_directory"])
    sysroot = Path(ask("rustc", "--print", "sysroot"))
    # Dynamic linking asks for libgcc_s, which an enclave lacks; Rust's own unwinder stands in.
    unwinder = output / "unwinder/libgcc_s.a"
    place(sysroot / "lib/rustlib" / TARGET / "lib/self-contained/libunwind.a", unwinder)

    manifests = [Path(package["manifest_path"]) for package in workspace["packages"]]
    flags = ["-Ctarget-feature=-crt-static", "-Clinker=musl-gcc"] if target == TARGET else []
    flags += [f"-Lnative={unwinder.parent}"]
    flags += [f"--remap-path-prefix={a}={b}" for a, b in neutral_paths(manifests, sysroot).items()]
    settings = {"CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags), f"CC_{TARGET}": "musl-gcc"}
    command = ["cargo", "build", "--locked", "--profile=enclave", f"--target={target}"]
    # One at a time, so that the loader's needs add no feature to the evaluator's dependencies.
    for package in packages:
        subprocess.run([*command, "-p", package], cwd=ROOT, env=os.environ | settings, check=True)
    return output / target / "enclave"


def place(source: Path, target: Path) -> None:
    """Copies by renaming, so that a running program keeps the file it was started from."""
    if not (target.exists() and filecmp.cmp(source, target, shallow=False)):
        target.parent.mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(source, target.with_suffix(".new"))).replace(target)


def stage_for_gramine(package: str, built_as: str, name: str) -> None:
    """Gramine's packages bring only glibc, so an evaluator is linked against that too."""
    place(build([package], GRAMINE_TARGET) / built_as, STAGED / "glibc" / name)


def stage() -> None:
    if missing := [tool for tool in ("rustup", "musl-gcc") if not shutil.which(tool)]:
        raise SystemExit(
            f"Building Hushgate needs {' and '.join(missing)}. Install a wheel instead, or get "
            "Rust from https://rustup.rs and the Debian packages build-essential and musl-tools."
        )
    programs = build(PROGRAMS.values())
    for name, package in PROGRAMS.items():
        place(programs / package, STAGED / name)
    for name, package in ENCLAVES.items():
        stage_for_gramine(package, package, name)
    for name, source in MUSL.items():
        place(source, STAGED / name)
    for name, folder in FOLDERS.items():
        shutil.rmtree(STAGED / name, ignore_errors=True)
        shutil.copytree(ROOT / folder, STAGED / name, ignore=shutil.ignore_patterns("__pycache__"))


if __name__ == "__main__":
    stage()
