"""A disk that can lose its power: ext4 on a loop device, of which only what was written is kept."""

import ctypes
import shutil
import subprocess
from contextlib import contextmanager


@contextmanager
def mounted(image, folder):
    folder.mkdir(exist_ok=True)
    subprocess.run(["mount", "-o", "loop", image, folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Disk:
    def __init__(self, folder):
        self.folder, self.image, self.boots = folder, folder / "device-0", 0
        with self.image.open("wb") as device:
            device.truncate(96 << 20)
        subprocess.run(["mke2fs", "-q", "-t", "ext4", "-b", "4096", self.image], check=True)

    @contextmanager
    def powered(self):
        """At the end, whatever is only in the page cache above the device is lost."""
        self.boots += 1
        survivor = self.folder / f"device-{self.boots}"
        with mounted(self.image, self.folder / f"mount-{self.boots}") as folder:
            yield folder
            shutil.copyfile(self.image, survivor)
        self.image.unlink()
        self.image = survivor


def write_back_part(file, random):
    """As the host's kernel may have done when the power goes: some pages, and not the others."""
    write_and_wait, size = 7, file.stat().st_size
    with file.open("rb") as opened:
        for _ in range(8):
            start, length = (ctypes.c_int64(random.randrange(size) // n) for n in (1, 8))
            ctypes.CDLL(None).sync_file_range(opened.fileno(), start, length, write_and_wait)
