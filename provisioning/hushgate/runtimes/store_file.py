"""The host's file for the store. It is made if it is missing, and never overwritten."""

import fcntl
import logging
import os
import tempfile
from pathlib import Path

from hushgate.errors import HushgateError
from hushgate.runtimes import command

NAME_IN_DISK = "store.img"

_SUPERBLOCK_BYTES = 8192
_EXT4_MAGIC_OFFSET, _EXT4_MAGIC = 1080, b"\x53\xef"
# What the kernel inside SGX-LKL knows, whatever this machine's defaults are.
_EXT4_FEATURES = "none,has_journal,extent,filetype,flex_bg,large_file,sparse_super"
_EXT4_OPTIONS = "-q -F -t ext4 -b 4096 -m 0 -N 64 -J size=4 -E nodiscard"
_EXT4_OVERHEAD_BYTES = 16 << 20
_NEW = "Starting with a new, empty store: %s"

_log = logging.getLogger("hushgate")


def claim_plain(path: Path, size: int) -> None:
    """A file that the evaluator reads and writes itself."""
    descriptor = _lock(path)
    if _is_ext4(descriptor):
        raise HushgateError(
            f"{path} is an ext4 disk, as the sgx-lkl runtime uses; take the store out of it with "
            f"`debugfs -R 'dump {NAME_IN_DISK} NEW' FILE`, or give another --store"
        )
    if not any(os.pread(descriptor, _SUPERBLOCK_BYTES, 0)):
        _allocate(descriptor, path, size)
        _log.info(_NEW, path.absolute())
    elif (found := os.fstat(descriptor).st_size) != size:
        _log.warning(
            f"{path} keeps its size of {found:,} bytes; the deployment asks for {size:,}. "
            "To change it, start a new store and put the inputs again."
        )


def claim_disk(path: Path, size: int) -> None:
    """An ext4 disk that holds that file, since SGX-LKL takes no other kind."""
    descriptor = _lock(path)
    if _is_ext4(descriptor):
        return
    if os.fstat(descriptor).st_size:
        raise HushgateError(
            f"{path} is not an ext4 disk, which the sgx-lkl runtime needs; give another --store"
        )
    try:
        _allocate(descriptor, path, size + size // 64 + _EXT4_OVERHEAD_BYTES)
        with tempfile.TemporaryDirectory() as tree:
            with Path(tree, NAME_IN_DISK).open("wb") as store:
                store.truncate(size)
            options = [*_EXT4_OPTIONS.split(), "-O", _EXT4_FEATURES, "-d", tree]
            command.output("mke2fs", *options, path.absolute(), remedy="install e2fsprogs")
    except BaseException:
        os.ftruncate(descriptor, 0)
        raise
    _log.info(_NEW, path.absolute())


def _lock(path: Path) -> int:
    """The lock passes to the runtime that replaces this process, and ends with it."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise HushgateError(f"another evaluator is using {path}") from None
    os.set_inheritable(descriptor, True)
    return descriptor


def _is_ext4(descriptor: int) -> bool:
    return os.pread(descriptor, len(_EXT4_MAGIC), _EXT4_MAGIC_OFFSET) == _EXT4_MAGIC


def _allocate(descriptor: int, path: Path, size: int) -> None:
    before = os.fstat(descriptor).st_size
    try:
        os.posix_fallocate(descriptor, 0, size)
    except OSError as error:
        os.ftruncate(descriptor, before)
        raise HushgateError(f"{path} needs {size:,} bytes: {error.strerror}") from None
