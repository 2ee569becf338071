"""What this installation's enclaves measure as, worked out here and never taken on trust."""

import hashlib
import re
import struct
from contextlib import suppress
from pathlib import Path
from string import Template

from hushgate import installation
from hushgate.attestation import cache, gramine_files, sizes
from hushgate.attestation.gramine_files import OFFSETS, PAL, Files, Package
from hushgate.errors import HushgateError
from hushgate.installation import Program

TEMPLATE = installation.TEMPLATES / "enclave.manifest.template"

# Beside the workers: Gramine's own three, and those that tick, sync and wait for quotes.
_THREADS = sizes.MOST_WORKERS + 6


def render(files: Files, program: bytes, size: int, keeper: str) -> bytes:
    """Gramine's manifest, byte for byte as its signer will write it out again.

    `keeper` is the measurement of the keepers that the program is to trust.
    """
    hashes = {
        re.split(r"\W", name)[0]: hashlib.sha256(content).hexdigest()
        for name, content in {**files, "program": program}.items()
    }
    text = re.sub(r"^#.*\n", "", TEMPLATE.read_text("utf-8"), flags=re.MULTILINE).lstrip()
    return (
        Template(text).substitute(hashes, size=size >> 20, threads=_THREADS, keeper=keeper).encode()
    )


def render_keeper(files: Files) -> bytes:
    """Keepers trust their own measurement, so this names none."""
    return render(files, _keepers_code(), sizes.KEEPER, "none")


def keeper_measurement(files: Files) -> str:
    return measure(files, render_keeper(files), sizes.KEEPER)


def simulated_keeper(*, for_gramine: bool = False) -> str:
    keeper = installation.KEEPER
    return _hash(installation.for_gramine(keeper) if for_gramine else keeper)


def _keepers_code() -> bytes:
    return installation.for_gramine(installation.KEEPER).read_bytes()


def can_measure() -> bool:
    try:
        return bool(gramine_files.installed())
    except HushgateError:
        return False


def measurements(program: Path, package: Package | None = None) -> dict[int, str]:
    """MRENCLAVE for each size, under the Gramine of `package` or else the installed one."""
    code = installation.for_gramine(program).read_bytes()
    files = None if package else gramine_files.read(gramine_files.installed())
    sources = [package.content()] if package else list((files or {}).values())
    shapes = repr((sizes.SIZES, sizes.KEEPER, _THREADS)).encode()
    recipe = [code, _keepers_code(), TEMPLATE.read_bytes(), shapes, *sources]
    digest = hashlib.sha256(b"".join(hashlib.sha256(it).digest() for it in recipe))
    name = f"measurements-{digest.hexdigest()}"
    found = re.findall("[0-9a-f]{64}", cache.read(name) or "")
    if len(found) != len(sizes.SIZES):
        files = package.files() if package else files or {}
        keeper = keeper_measurement(files)
        found = [measure(files, render(files, code, size, keeper), size) for size in sizes.SIZES]
        cache.write(name, "\n".join(found))
    return dict(zip(sizes.SIZES, found, strict=True))


def measure(files: Files, manifest: bytes, size: int) -> str:
    from hushgate.attestation import mrenclave

    try:
        return mrenclave.measure(manifest, files[PAL], files[OFFSETS], size, _THREADS)
    except (KeyError, ValueError, struct.error):
        raise HushgateError(
            f"this Gramine's enclave cannot be measured; use release {gramine_files.VERSION}"
        ) from None


def simulated_measurement(program: Program = "default") -> str:
    return _hash(installation.evaluator(program))


def trusted_measurements(
    *,
    on_hardware: bool,
    with_loader: bool,
    program: Program = "default",
    package: Package | None = None,
) -> list[str]:
    """What a quote may show, to be this installation's. The loader never shows a manifest.

    An enclave of any size will do. One that is too small is busy at times, but never wrong.
    """
    path = installation.evaluator(program)
    if on_hardware:
        return list(measurements(path, package).values()) if package or can_measure() else []
    paths = [path, *[installation.LOADER] * with_loader]
    # gramine-direct gives simulated evidence too.
    with suppress(HushgateError):
        paths.append(installation.for_gramine(path))
    return [_hash(it) for it in paths]


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
