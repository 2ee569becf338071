"""The earlier builds of one folder, whose evaluators may still be running."""

from contextlib import suppress

from hushgate.deployment.layout import Layout
from hushgate.errors import HushgateError
from hushgate.manifest import Manifest
from hushgate.saving import update


class History:
    def __init__(self, layout: Layout) -> None:
        self._current, self._folder = layout.manifest, layout.provider / "history"

    def keep_unless(self, new: Manifest) -> None:
        """Keeps the folder's manifest, before `new` takes its place."""
        with suppress(FileNotFoundError, HushgateError):
            if (old := Manifest.load(self._current)).hash != new.hash:
                self._folder.mkdir(exist_ok=True)
                update(self._folder / f"{old.hash}.json", old.content.decode())

    def manifest(self, hash: str) -> Manifest | None:
        file = self._folder / f"{hash}.json"
        return Manifest.load(file) if file.exists() else None

    def keep_measurement(self, manifest: Manifest, measurement: str) -> None:
        """A later release measures otherwise, and must still be able to stop this evaluator."""
        # Provisioning does not need a folder that it can write to.
        with suppress(OSError):
            self._folder.mkdir(exist_ok=True)
            update(self._folder / f"{manifest.hash}.{measurement}", "")

    def last_provisioned(self) -> Manifest | None:
        """From this folder, as far as it knows."""
        notes = self._folder.glob(f"*.{'?' * 64}")
        if not (last := max(notes, key=lambda it: it.stat().st_mtime_ns, default=None)):
            return None
        with suppress(FileNotFoundError, HushgateError):
            if (current := Manifest.load(self._current)).hash == last.stem:
                return current
        return self.manifest(last.stem)

    def measurements(self, manifest: Manifest) -> list[str]:
        """Those that the provider accepted when it provisioned `manifest`."""
        return [it.suffix[1:] for it in self._folder.glob(f"{manifest.hash}.{'?' * 64}")]
