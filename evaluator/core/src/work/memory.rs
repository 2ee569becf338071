//! An enclave's memory is fixed, and an allocation that fails ends the evaluator with all its jobs.
//! So work is refused as busy while there is still some left. All sizes here are public.

use std::cell::Cell;

use hushgate_protocol::{messages::Refusal, require, sizes::KEPT_FOR_LINKS_BYTES};

use crate::Platform;

thread_local! {
    static PROMISED: Cell<u64> = const { Cell::new(0) };
}

/// Memory that accepted work has yet to allocate, such as the rest of an upload.
#[derive(Default)]
pub struct Promise(u64);

impl Promise {
    pub fn new(bytes: u64) -> Self {
        PROMISED.set(PROMISED.get() + bytes);
        Self(bytes)
    }

    /// This many of the bytes are allocated now.
    pub fn redeem(&mut self, bytes: u64) {
        let bytes = bytes.min(self.0);
        self.0 -= bytes;
        PROMISED.set(PROMISED.get() - bytes);
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        self.redeem(self.0);
    }
}

pub fn spare(platform: &dyn Platform) -> u64 {
    platform.spare_memory().saturating_sub(PROMISED.get())
}

/// Refuses unless a job can have `bytes` more.
pub fn check(platform: &dyn Platform, bytes: u64) -> Result<(), Refusal> {
    require!(
        spare(platform) >= bytes.saturating_add(KEPT_FOR_LINKS_BYTES),
        Busy,
        "busy, retry: the evaluator is short of memory until waiting jobs end and their outputs \
         are fetched; its operator can give it more"
    );
    Ok(())
}
