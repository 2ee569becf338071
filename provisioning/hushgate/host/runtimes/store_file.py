"""The host's file for the store. It is made or lengthened as needed, and never overwritten."""

import logging
import os
import tempfile
from array import array
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hushgate import _native
from hushgate.errors import HushgateError
from hushgate.filesystem import lock, rename
from hushgate.host.runtimes import command
from hushgate.host.runtimes.launch import Launch

NAME_IN_DISK = "store.img"

_SUPERBLOCK_BYTES = 8192
_EXT4_MAGIC_OFFSET, _EXT4_MAGIC = 1080, b"\x53\xef"
# What the kernel inside SGX-LKL knows, whatever this machine's defaults are.
_EXT4_FEATURES = "none,has_journal,extent,filetype,flex_bg,large_file,sparse_super"
_EXT4_OPTIONS = "-q -F -t ext4 -b 4096 -m 0 -N 64 -J size=4 -E nodiscard"
_EXT4_OVERHEAD_BYTES = 16 << 20
# FS_IOC_GETFLAGS, FS_IOC_SETFLAGS and FS_SYNC_FL of <linux/fs.h>.
_GET_FLAGS, _SET_FLAGS, _SYNCHRONOUS = 0x80086601, 0x40086602, 0x8
_NEW = "Starting with a new, empty store: %s"

_log = logging.getLogger("hushgate")


@contextmanager
def plain(path: Path, launch: Launch) -> Iterator[int | None]:
    """Locks the file that the evaluator reads and writes itself, unless there is to be no store."""
    if launch.store_bytes == 0:
        yield None
        return
    with locked(path) as descriptor:
        if _is_ext4(descriptor):
            raise HushgateError(
                f"{path} is an ext4 disk, as the sgx-lkl runtime uses; take the store out of it "
                f"with `debugfs -R 'dump {NAME_IN_DISK} NEW' FILE`, or give another `store=`"
            )
        if is_blank(descriptor):
            _allocate(descriptor, path, launch.store_bytes + launch.journal_bytes)
            os.fsync(descriptor)
            # The evaluator syncs the content, and cannot reach the folder that holds the name.
            rename(path.resolve(), path.resolve())
            _log.info(_NEW, path.absolute())
        else:
            _grow(descriptor, path, launch)
        yield descriptor


def is_blank(descriptor: int) -> bool:
    return not any(os.pread(descriptor, _SUPERBLOCK_BYTES, 0))


def _grow(descriptor: int, path: Path, launch: Launch) -> None:
    """Makes room for the journal, which follows the store. The store itself keeps its size."""
    found = _native.claimed_store_bytes(os.pread(descriptor, _SUPERBLOCK_BYTES, 0))
    if found is None:
        _log.warning("%s is not a store, or is damaged. It is left as it is.", path)
        return
    if found != launch.store_bytes:
        _log.warning(
            f"The store in {path} keeps its size of {found:,} bytes; the deployment asks for "
            f"{launch.store_bytes:,}. To change it, start a new store and put the inputs again."
        )
    # A file that was cut short is left so: the evaluator says what is wrong with it.
    if found <= os.fstat(descriptor).st_size < found + launch.journal_bytes:
        _allocate(descriptor, path, found + launch.journal_bytes)
        os.fsync(descriptor)


@contextmanager
def disk(path: Path, launch: Launch, *, durable: bool) -> Iterator[int]:
    """Locks an ext4 disk that holds that file, since SGX-LKL takes no other kind."""
    size = launch.store_bytes + launch.journal_bytes
    with ExitStack() as stack:
        descriptor = stack.enter_context(locked(path))
        if not _is_ext4(descriptor):
            if os.fstat(descriptor).st_size:
                raise HushgateError(
                    f"{path} is not an ext4 disk, which SGX-LKL needs; give another `store=`"
                )
            draft = path.resolve().with_name(f".{path.resolve().name}.draft")
            descriptor = stack.enter_context(locked(draft))
            _make_disk(descriptor, draft, path.resolve(), size)
            _log.info(_NEW, path.absolute())
        _ready_disk(descriptor, path, size, durable=durable)
        yield descriptor


def _ready_disk(descriptor: int, path: Path, size: int, *, durable: bool) -> None:
    """SGX-LKL passes no sync on to the host. So if the disk is to be `durable`, the host's file
    system is told to finish each write to it before it takes the next.
    """
    if size == 0:
        return  # The runtime mounts the disk, and the evaluator never opens the file in it.
    if os.fstat(descriptor).st_size <= _EXT4_OVERHEAD_BYTES:
        raise HushgateError(
            f"{path} has no room for a store, as when it was made for a deployment without one; "
            "give another `store=`"
        )
    if os.fstat(descriptor).st_size < _disk_bytes(size):
        _grow_disk(descriptor, path, size)
    if not durable:
        _set_synchronous(descriptor, False)
        _log.warning("A power cut can lose acknowledged inputs, or make %s unusable.", path)
    elif not _set_synchronous(descriptor, True):
        raise HushgateError(
            f"SGX-LKL never syncs its disk, and {path} cannot be given the attribute that makes up "
            "for it (`chattr +S`), so a power cut could lose acknowledged inputs or the whole "
            "store; keep it in a file of your own on ext4 or XFS, or pass "
            "`accept_power_cut_loss=True`"
        )
    # What an earlier run left unwritten, or a copy that was just made.
    os.fsync(descriptor)


def _disk_bytes(size: int) -> int:
    return size + size // 64 + _EXT4_OVERHEAD_BYTES


def _grow_disk(descriptor: int, path: Path, size: int) -> None:
    """The file in it grows as the journal is written."""
    length = f"{-(-_disk_bytes(size) // 4096) * 4}K"
    command.output("e2fsck", "-f", "-p", path, remedy="install e2fsprogs", accepted=(0, 1))
    command.output("resize2fs", path, length, remedy="install e2fsprogs")
    _allocate(descriptor, path, os.fstat(descriptor).st_size)


def _make_disk(descriptor: int, draft: Path, path: Path, size: int) -> None:
    """It gets its name only when it is whole, so that no power cut leaves half a disk."""
    try:
        os.ftruncate(descriptor, 0)
        _allocate(descriptor, path, _disk_bytes(size))
        with tempfile.TemporaryDirectory() as tree:
            with Path(tree, NAME_IN_DISK).open("wb") as store:
                store.truncate(size)
            options = [*_EXT4_OPTIONS.split(), "-O", _EXT4_FEATURES, "-d", tree]
            command.output("mke2fs", *options, draft, remedy="install e2fsprogs")
        os.fsync(descriptor)
        rename(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _set_synchronous(descriptor: int, is_wanted: bool) -> bool:
    """Says whether the file has the attribute now. Some file systems drop it without an error."""
    import fcntl  # Windows has none, and lists this command in its help.

    flags = array("l", [0])
    try:
        fcntl.ioctl(descriptor, _GET_FLAGS, flags)
        if bool(flags[0] & _SYNCHRONOUS) != is_wanted:
            fcntl.ioctl(descriptor, _SET_FLAGS, array("l", [flags[0] ^ _SYNCHRONOUS]))
            fcntl.ioctl(descriptor, _GET_FLAGS, flags)
    except OSError:
        return False
    return bool(flags[0] & _SYNCHRONOUS)


@contextmanager
def locked(path: Path) -> Iterator[int]:
    """A process that is given the descriptor holds the lock until it ends."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            lock(descriptor, wait=False)
        except BlockingIOError:
            raise HushgateError(f"another evaluator is using {path}") from None
        yield descriptor
    finally:
        os.close(descriptor)


def _is_ext4(descriptor: int) -> bool:
    return os.pread(descriptor, len(_EXT4_MAGIC), _EXT4_MAGIC_OFFSET) == _EXT4_MAGIC


def _allocate(descriptor: int, path: Path, size: int) -> None:
    before = os.fstat(descriptor).st_size
    try:
        os.posix_fallocate(descriptor, 0, size)
    except OSError as error:
        os.ftruncate(descriptor, before)
        raise HushgateError(f"{path} needs {size:,} bytes: {error.strerror}") from None
