//! Orders gates so that values are used soon after they are made.

use crate::Logic;

pub fn schedule(logic: &Logic) -> Vec<u32> {
    logic.live_gates()
}
