from typing import final

@final
class StoreGeometry:
    """A store's sizes and rates. A block is 4,096 bytes, read and then written."""

    def __new__(
        cls,
        usable_bytes: int,
        memory_bytes: int,
        tick_microseconds: int,
        blocks_per_tick: int = ...,
    ) -> StoreGeometry: ...

    file_bytes: int
    """The length of the file to preallocate, with zeros; two blocks, then two regions."""
    usable_bytes: int
    cache_bytes: int
    memory_bytes: int
    fits_in_cache: bool
    """Whether the cache holds the whole store, so that no read waits."""
    blocks_per_tick: int
    epoch_blocks: int
    epoch_ticks: int
    epoch_seconds: float
    sync_ticks: int
    sync_blocks: int
    """A sync follows each multiple of this many blocks into an epoch, and its last block."""
    read_bytes_per_second: float
    """The limit for objects that do not stay in the cache: one cache each epoch."""
    write_bytes_per_second: float

MOST_BLOCKS_PER_MILLISECOND: int
DEFAULT_JOURNAL_BYTES: int
JOURNAL_BLOCKS: tuple[int, int]
"""The fewest and the most that it can write at each of its ticks."""
JOURNAL_TICK_SECONDS: float

def journal_file_bytes(usable_bytes: int) -> int:
    """What a journal that holds so much adds to the store's file."""

def claimed_store_bytes(start: bytes) -> int | None:
    """Where the store ends and the journal begins, from the file's first two blocks."""
