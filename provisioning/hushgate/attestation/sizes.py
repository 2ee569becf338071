"""The shapes that an enclave can have. They are part of its measurement."""

GIB = 1 << 30
SIZES = tuple(count * GIB for count in (1, 2, 4, 8, 16, 32))
"""SGX needs a power of two, and each size has a measurement of its own."""
SIZES_IN_WORDS = "1, 2, 4, 8, 16 or 32 GiB"
KEEPER = GIB // 2
MOST_WORKERS = 16


def enclave_for(needed: int) -> int | None:
    return next((size for size in SIZES if size >= needed), None)
