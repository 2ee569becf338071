//! Hands out slots so that the busiest values get the quickest ones.

use hushgate_netlist::HOT_SLOTS;

/// A value that lives this briefly will hardly leave its register.
const FLEETING_GATES: u32 = 8;
/// A value that lives longer than this would waste a hot slot.
const SHORT_LIVED_GATES: u32 = 500;

pub struct Slots {
    first_hot: u32,
    /// A bit for each hot slot that is free. The low ones are the quickest.
    free_hot: u64,
    /// The last freed is reused first, while it is still in the cache.
    free: Vec<u32>,
    count: u32,
}

impl Slots {
    pub fn new(port_slots: u32) -> Self {
        const { assert!(HOT_SLOTS == u64::BITS) };
        let count = port_slots + HOT_SLOTS;
        Self { first_hot: port_slots, free_hot: u64::MAX, free: Vec::new(), count }
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// A slot for a value that lives for `lifetime` gates.
    pub fn take(&mut self, lifetime: u32) -> u32 {
        if self.free_hot == 0 || lifetime > SHORT_LIVED_GATES {
            return self.free.pop().unwrap_or_else(|| {
                self.count += 1;
                self.count - 1
            });
        }
        let fleeting = lifetime < FLEETING_GATES;
        let hot = if fleeting { self.free_hot.ilog2() } else { self.free_hot.trailing_zeros() };
        self.free_hot ^= 1 << hot;
        self.first_hot + hot
    }

    pub fn release(&mut self, slot: u32) {
        match slot.checked_sub(self.first_hot) {
            Some(hot @ ..HOT_SLOTS) => self.free_hot |= 1 << hot,
            _ => self.free.push(slot),
        }
    }
}
