"""Where `build` puts what. The host's folder holds nothing that is secret from the host."""

from dataclasses import dataclass
from pathlib import Path

KEEPER_TOKEN = "keepers.token"
EARLIER_IMAGES = "earlier"


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def manifest(self) -> Path:
        return self.root / "manifest.json"

    @property
    def host(self) -> Path:
        return self.root / "host"

    @property
    def image(self) -> Path:
        return self.host / "disk.img"

    @property
    def earlier_images(self) -> Path:
        """By root hash. An evaluator that restarts before it is amended needs its own."""
        return self.host / EARLIER_IMAGES

    @property
    def keeper_token(self) -> Path:
        return self.host / KEEPER_TOKEN

    @property
    def provider(self) -> Path:
        return self.root / "provider"

    @property
    def disk_key(self) -> Path:
        return self.provider / "disk.img.key"

    @property
    def image_record(self) -> Path:
        return self.provider / "image.json"

    @property
    def programs(self) -> Path:
        """The image's circuits and plans, by hash."""
        return self.provider / "programs"

    @property
    def program_record(self) -> Path:
        return self.provider / "programs.json"

    @property
    def member_list(self) -> Path:
        return self.provider / "members.json"
