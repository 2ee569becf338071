//! The store's geometry.

use std::{num::NonZeroU16, time::Duration};

use hushgate_protocol::manifest::Store;
use hushgate_store::{CHUNK_BYTES, Geometry};
use pyo3::prelude::*;

use crate::failure;

#[pyclass(frozen, get_all)]
#[derive(Default)]
struct StoreGeometry {
    file_bytes: u64,
    usable_bytes: u64,
    cache_bytes: u64,
    memory_bytes: u64,
    fits_in_cache: bool,
    blocks_per_tick: u32,
    epoch_blocks: u32,
    epoch_ticks: u32,
    epoch_seconds: f64,
    sync_blocks: u32,
    sync_ticks: u32,
    /// One cache of content each epoch: the limit for an object that does not stay in the cache.
    read_bytes_per_second: f64,
    /// Into an empty store. The rate falls with the free room, to a ninth of this.
    write_bytes_per_second: f64,
}

#[pymethods]
impl StoreGeometry {
    #[new]
    #[pyo3(signature = (usable_bytes, memory_bytes, tick_microseconds, blocks_per_tick = NonZeroU16::MIN))]
    fn new(
        usable_bytes: u64,
        memory_bytes: u64,
        tick_microseconds: u64,
        blocks_per_tick: NonZeroU16,
    ) -> PyResult<Self> {
        if usable_bytes == 0 {
            return Ok(Self::default());
        }
        let tick = Duration::from_micros(tick_microseconds);
        let geometry = Geometry::new(usable_bytes, memory_bytes, tick).map_err(failure)?;
        let geometry = geometry.with_blocks_per_tick(blocks_per_tick);
        Ok(Self {
            file_bytes: geometry.file_bytes(),
            usable_bytes: geometry.usable_bytes(),
            cache_bytes: geometry.cache_bytes(),
            memory_bytes: geometry.memory_bytes(),
            fits_in_cache: geometry.fits_in_cache(),
            blocks_per_tick: geometry.blocks_per_tick(),
            epoch_blocks: geometry.epoch_blocks(),
            epoch_ticks: geometry.epoch_ticks(),
            epoch_seconds: geometry.epoch().as_secs_f64(),
            sync_blocks: geometry.sync_blocks(),
            sync_ticks: geometry.sync_ticks(),
            read_bytes_per_second: geometry.cache_bytes() as f64 / geometry.epoch().as_secs_f64(),
            write_bytes_per_second: CHUNK_BYTES as f64 * f64::from(geometry.blocks_per_tick())
                / tick.as_secs_f64(),
        })
    }
}

/// What a journal that holds so much adds to the store's file.
#[pyfunction]
fn journal_file_bytes(usable_bytes: u64) -> u64 {
    hushgate_journal::file_bytes(usable_bytes)
}

/// Where the store ends whose file begins with these two blocks, if they are a store's.
#[pyfunction]
fn claimed_store_bytes(start: &[u8]) -> Option<u64> {
    start.as_chunks().0.iter().take(2).find_map(hushgate_store::claim_of)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("MOST_BLOCKS_PER_MILLISECOND", Store::MOST_BLOCKS_PER_MILLISECOND)?;
    module.add("JOURNAL_TICK_SECONDS", Store::JOURNAL_TICK.as_secs_f64())?;
    module.add("JOURNAL_BLOCKS", Store::JOURNAL_BLOCKS.into_inner())?;
    module.add("DEFAULT_JOURNAL_BYTES", Store::default().journal_bytes)?;
    module.add_function(wrap_pyfunction!(journal_file_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(claimed_store_bytes, module)?)?;
    module.add_class::<StoreGeometry>()
}
