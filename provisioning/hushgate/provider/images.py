"""The encrypted image in the host's folder, and the earlier ones that an evaluator may need."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from hushgate import _native, installation
from hushgate.deployment.layout import Layout
from hushgate.manifest.terms import Image
from hushgate.provider.history import History
from hushgate.provider.programs import digest
from hushgate.saving import update

_SCRATCH = "tmp"
_NEWEST_KEPT = 2


def write(layout: Layout, circuits: Mapping[str, bytes], evaluator: Path) -> Image:
    """Encryption is randomised, so an image is kept for as long as its content is right."""
    # What a killed build has left.
    for folder in layout.provider.glob(f"{_SCRATCH}{'?' * 8}/"):
        shutil.rmtree(folder)
    layout.earlier_images.mkdir(exist_ok=True)
    files = {"/app/evaluator": evaluator, "/lib/ld-musl-x86_64.so.1": installation.MUSL}
    content = [*map(digest, [*files.values(), layout.disk_key]), *sorted(circuits)]
    if layout.image_record.exists() and layout.image.exists():
        record = json.loads(layout.image_record.read_bytes())
        if record["file"] == digest(layout.image):
            if record["content"] == content:
                return Image(**record["image"])
            _keep(layout, Image(**record["image"]))
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=layout.provider) as name:
        scratch = Path(name)
        for hash, circuit in circuits.items():
            files[f"/app/circuits/{hash}"] = scratch / hash
            (scratch / hash).write_bytes(circuit)
        draft = scratch / "disk.img"
        root_hash, offset = _native.write_image(draft, layout.disk_key.read_bytes(), files, scratch)
        draft.replace(layout.image)
    image = {"root_hash": root_hash, "hash_offset": offset}
    record = {"version": 1, "content": content, "file": digest(layout.image), "image": image}
    update(layout.image_record, json.dumps(record))
    return Image(root_hash, offset)


def _keep(layout: Layout, image: Image) -> None:
    """An evaluator that restarts before the provider has amended it opens only an image it knows.

    That is the one last provisioned, unless another copy of this folder was used.
    """
    kept = layout.earlier_images / image.root_hash
    with suppress(FileExistsError):
        try:
            kept.hardlink_to(layout.image)
        except PermissionError:  # The file system has no links.
            shutil.copyfile(layout.image, kept)
    in_force = History(layout).last_provisioned()
    by_age = sorted(layout.earlier_images.iterdir(), key=lambda it: it.stat().st_mtime_ns)
    for file in by_age[:-_NEWEST_KEPT]:
        if not (in_force and file.name == in_force.image.root_hash):
            file.unlink()
