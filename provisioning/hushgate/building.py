"""From deployment.toml to an encrypted image and its manifest."""

import hashlib
import json
import secrets
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hushgate import _native, installation, runtimes
from hushgate.deployment import Compiled, Deployment
from hushgate.errors import HushgateError
from hushgate.keys import read_key, write_secret
from hushgate.layout import Layout
from hushgate.manifest import Function, Manifest
from hushgate.replicas import kubernetes
from hushgate.saving import update

_NO_IMAGE = {"root_hash": "00" * 32, "hash_offset": 0}
_MIB = 1 << 20


@dataclass(frozen=True)
class Footprint:
    """What one of the evaluator's circuits costs."""

    function: str
    gates: int
    bytes: int
    is_streamed: bool


@dataclass(frozen=True)
class Build:
    manifest: Manifest
    circuits: list[Footprint]
    image_bytes: int
    changed: bool


def build(deployment: Path | str, out: Path | str = "out") -> Build:
    """Writes `out/host` for the cloud, `out/provider` to keep secret, and `out/manifest.json`.

    Keys are kept, no store is touched, and nothing is written if nothing has changed.
    """
    return build_from(Deployment.read(Path(deployment)), Path(deployment), Layout(Path(out)))


def build_from(settings: Deployment, path: Path, layout: Layout) -> Build:
    """`path` is the file that `settings` stand for."""
    _refuse_private_keys(settings, path)
    compiled = settings.compile(path.parent)
    terms = settings.terms(compiled)
    try:
        draft = Manifest.of(terms, _NO_IMAGE)
        evaluator = installation.evaluator(with_fhe=draft.has_fhe)
        footprints = _footprints(draft, compiled)
        _fit_store(terms, footprints)
    except HushgateError as error:
        raise HushgateError(f"{path}: {error}") from None

    layout.host.mkdir(parents=True, exist_ok=True)
    layout.provider.mkdir(mode=0o700, exist_ok=True)
    if not layout.disk_key.exists():
        write_secret(layout.disk_key, secrets.token_bytes(64))
    image = _image(layout, compiled, evaluator)
    manifest = Manifest.of(terms, image)
    update(layout.host / "disk.img.roothash", f"{image['root_hash']}\n")
    update(layout.host / "disk.img.hashoffset", f"{image['hash_offset']}\n")
    runtimes.write_launch_files(layout, manifest)
    kubernetes.write(layout, manifest, settings.kubernetes)
    changed = update(layout.manifest, manifest.content.decode())
    return Build(manifest, footprints, layout.image.stat().st_size, changed)


def _refuse_private_keys(settings: Deployment, path: Path) -> None:
    """The two kinds of key look alike, and a manifest is published."""
    listed = {"provider": settings.provider, **settings.parties}
    for file in path.parent.glob("*.key"):
        try:
            key = read_key(file)
        except (HushgateError, OSError):
            continue
        for name in (name for name, text in listed.items() if text == key.reveal()):
            raise HushgateError(
                f"{path}: {name} has the private key of {file}; its public key is {key.public}"
            )


def _footprints(manifest: Manifest, compiled: dict[str, Compiled]) -> list[Footprint]:
    """Circuits stay in memory while they fit, in the order in which the evaluator loads them."""
    footprints, seen, room = [], set(), manifest["store"]["circuit_memory_bytes"]
    for name, function in manifest.functions.items():
        programs = [circuit.program for circuit in compiled[name].circuits]
        for program in (
            [it for it in programs if it.hash not in seen] if programs else [_universal(function)]
        ):
            length = len(program.netlist)
            seen.add(program.hash)
            footprints.append(Footprint(name, program.gates, length, is_streamed=length > room))
            room -= length if length <= room else 0
    return footprints


def _universal(function: Function) -> _native.Program:
    inputs, outputs = (
        [(p.name, p.bits, p.kind) for p in side] for side in (function.inputs(), function.outputs())
    )
    return function.size_class().circuit(inputs, outputs)


def _fit_store(terms: dict[str, Any], footprints: list[Footprint]) -> None:
    # Sealing adds a tag to each 4 KiB, and each circuit has a record and a last, partial chunk.
    streamed = sum(it.bytes + it.bytes // 256 + 12_000 for it in footprints if it.is_streamed)
    size = Manifest.of(terms, _NO_IMAGE)["store"]["bytes"]
    if "bytes" not in terms["store"]:
        terms["store"]["bytes"] = size + -(-streamed // _MIB) * _MIB
    elif size < streamed:
        raise HushgateError(
            f"the circuits that do not fit store.circuit_memory need {streamed:,} bytes of the "
            f"store, and store.size is {size:,}; raise either"
        )
    Manifest.of(terms, _NO_IMAGE).store_geometry()


def _image(layout: Layout, compiled: dict[str, Compiled], evaluator: Path) -> dict[str, Any]:
    """Encryption is randomised, so an image is kept for as long as its content is right."""
    circuits = {it.hash: it for function in compiled.values() for it in function.circuits}
    files = {
        "/app/evaluator": evaluator,
        "/lib/ld-musl-x86_64.so.1": installation.MUSL,
    }
    content = [*map(_digest, [*files.values(), layout.disk_key]), *sorted(circuits)]
    if layout.image_record.exists() and layout.image.exists():
        record = json.loads(layout.image_record.read_bytes())
        if (record["content"], record["file"]) == (content, _digest(layout.image)):
            return dict(record["image"])
    with tempfile.TemporaryDirectory(dir=layout.provider) as name:
        scratch = Path(name)
        for digest, circuit in circuits.items():
            files[f"/app/circuits/{digest}"] = scratch / digest
            (scratch / digest).write_bytes(circuit.netlist)
        draft = scratch / "disk.img"
        root_hash, offset = _native.write_image(draft, layout.disk_key.read_bytes(), files, scratch)
        draft.replace(layout.image)
    image = {"root_hash": root_hash, "hash_offset": offset}
    record = {"version": 1, "content": content, "file": _digest(layout.image), "image": image}
    update(layout.image_record, json.dumps(record))
    return image


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
