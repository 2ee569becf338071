//! Measures a 300 MiB store with 48 MiB of memory, on a real file, with ticks back to back.
//!
//! `cargo run --release --package hushgate-store --example benchmark`

use std::error::Error;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use hushgate_store::{Block, CHUNK_BYTES, Disk, Geometry, Lifetime, ObjectId, Store};

const TICK: Duration = Duration::from_micros(100);
const CHUNKS: u32 = (256 << 20) / CHUNK_BYTES as u32;

/// A file that keeps count of the time spent in it.
struct TimedFile(File, Duration);

impl TimedFile {
    fn timed(&mut self, call: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        let start = Instant::now();
        let outcome = call(&self.0);
        self.1 += start.elapsed();
        outcome
    }
}

impl Disk for TimedFile {
    fn read(&mut self, offset: u64, block: &mut Block) -> io::Result<()> {
        self.timed(|file| file.read_exact_at(block, offset))
    }

    fn write(&mut self, offset: u64, block: &Block) -> io::Result<()> {
        self.timed(|file| file.write_all_at(block, offset))
    }

    fn sync(&mut self) -> io::Result<()> {
        self.timed(File::sync_data)
    }
}

fn open(geometry: Geometry, boot: u8, disk: &mut TimedFile) -> Result<Store, Box<dyn Error>> {
    let start = Instant::now();
    let store = Store::open(&[0; 32], geometry, [boot; 32], disk)?;
    println!("{} MiB, boot {boot}: {:.2?}", geometry.usable_bytes() >> 20, start.elapsed());
    Ok(store)
}

fn empty_file(geometry: Geometry) -> io::Result<TimedFile> {
    let file = tempfile::tempfile()?;
    file.set_len(geometry.file_bytes())?;
    Ok(TimedFile(file, Duration::ZERO))
}

/// Ticks until `done`, prints the store's own time in a tick, and returns the number of ticks.
fn phase(
    name: &str,
    store: &mut Store,
    disk: &mut TimedFile,
    mut done: impl FnMut(&mut Store) -> bool,
) -> Result<f64, Box<dyn Error>> {
    let mut nanoseconds = Vec::new();
    while !done(store) {
        disk.1 = Duration::ZERO;
        let start = Instant::now();
        store.tick(disk)?;
        nanoseconds.push((start.elapsed() - disk.1).as_nanos() as u32);
    }
    nanoseconds.sort_unstable();
    let ticks = nanoseconds.len() as f64;
    let [median, rare] = [0.5, 0.999].map(|share| nanoseconds[(share * ticks) as usize]);
    println!("{name}: {ticks} ticks of {median} ns (median), {rare} ns (99.9%) without the disk");
    Ok(ticks)
}

fn main() -> Result<(), Box<dyn Error>> {
    let small = Geometry::new(16 << 20, 20 << 20, TICK)?;
    let mut disk = empty_file(small)?;
    open(small, 1, &mut disk)?;
    open(small, 2, &mut disk)?;

    let geometry = Geometry::new(300 << 20, 48 << 20, TICK)?;
    let mut disk = empty_file(geometry)?;
    let mut store = open(geometry, 1, &mut disk)?;
    let mut idle = 0..geometry.epoch_ticks();
    phase("idle", &mut store, &mut disk, |_| idle.next().is_none())?;

    let (id, mut chunk) = (ObjectId::new([0; 32], "input")?, [1; CHUNK_BYTES]);
    let (mut writer, mut left) =
        (store.create(id.clone(), &[], CHUNKS, Lifetime::Durable)?, CHUNKS);
    let writing = phase("write", &mut store, &mut disk, |store| {
        left -= u32::from(store.append(&mut writer, &chunk).is_ready());
        left == 0
    })?;
    let change = store.commit(writer)?;
    phase("commit", &mut store, &mut disk, |_| change.poll().is_ready())?;

    drop(store);
    let mut store = open(geometry, 2, &mut disk)?;
    let mut reader = store.reader(&id)?;
    let reading = phase("read", &mut store, &mut disk, |store| {
        let _ = store.read(&mut reader, &mut chunk).map(|read| read.expect("it is intact"));
        reader.position() == CHUNKS
    })?;

    // The scheme's limit: cache size over store size, times one block a tick.
    let limit = geometry.cache_bytes() as f64 / geometry.usable_bytes() as f64 * 4096.0;
    for (name, ticks) in [("write", writing), ("read", reading)] {
        let each_tick = f64::from(CHUNKS) * CHUNK_BYTES as f64 / ticks;
        let megabytes = each_tick / TICK.as_secs_f64() / 1e6;
        println!("{name}: {:.2} of the limit; {megabytes:.1} MB/s at {TICK:?}", each_tick / limit);
    }
    let status = fs::read_to_string("/proc/self/status")?;
    println!("{}", status.lines().find(|line| line.starts_with("VmHWM")).unwrap_or_default());
    Ok(())
}
