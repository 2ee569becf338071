//! All that the core needs from the machine, beside datagrams and the clock.

use std::{io, sync::mpsc};

use hushgate_image_reader::Source;
use hushgate_keeping::{Setting, Surroundings};
use hushgate_protocol::Hash;
use hushgate_store::Disk;

/// Gives a worker its own cover work, of which each call does some microseconds.
pub type Cover = Box<dyn Fn() -> Box<dyn FnMut()> + Send + Sync>;

pub trait Platform {
    /// Starts on a quote, and returns at once. The next is asked for only after this has arrived.
    fn quote(&self, report_data: [u8; 64]) -> mpsc::Receiver<io::Result<Vec<u8>>>;
    /// This program's own. Never from a quote: the host supplies those.
    fn measurement(&self) -> Hash;
    fn surroundings(&self) -> &dyn Surroundings;
    /// Where the keepers are, if there are any, and the measurement that they must have.
    fn keepers(&self) -> Option<(Setting, Hash)>;
    /// Tells the operator why the evaluator does not serve yet. It is never called after that.
    fn tell(&self, news: &str);
    /// The image with this root hash, if the host has kept it, and otherwise its newest.
    fn open_image(&self, root_hash: Hash) -> io::Result<Box<dyn Source>>;
    /// The store and the journal each open it, and get the same file.
    fn open_store(&self) -> io::Result<Box<dyn Disk>>;
    /// Boot is over: from here on the host interface is the narrow one.
    fn confine(&self) -> io::Result<()>;
    /// How many more bytes can safely be allocated.
    fn spare_memory(&self) -> u64;
    /// How many threads [`spawn`](Self::spawn) has. None is enough.
    fn workers(&self) -> usize;
    fn spawn(&self, task: Box<dyn FnOnce() + Send>);
    /// Called once, at the end of boot.
    fn set_cover(&self, cover: Cover);
    /// While this is on, workers without a task do the cover work.
    fn cover(&self, is_on: bool);
    /// Called at boot only, for the seed of all noise and of the journal's inner keys.
    fn noise_seed(&self) -> [u8; 32] {
        hushgate_link::random_bytes()
    }
    /// Wipes and gives back large blocks that were freed, for about `nanoseconds`, which it spends.
    fn release_memory(&self, _nanoseconds: &mut u64) {}
}

/// Hashes and ciphers leave copies of their input in frames that have returned.
pub fn wipe_stack() {
    zeroize::zeroize_stack::<{ 48 << 10 }>();
}
