//! Joint statistics on a ring, as the core sees them.

use hushgate_core::{function::Runner, plain_placements, program::Program};
use hushgate_protocol::manifest::{Function, Placement, Sum};

/// The core's placements, and the ring, whose jobs run as any others do.
pub fn placements(function: &Function, program: &Program) -> Result<Option<Runner>, String> {
    sums_on_ring(function).map_or_else(|| plain_placements(function, program), |_| Ok(None))
}

/// The function's sums, if it is on the ring.
pub fn sums_on_ring(function: &Function) -> Option<&[Sum]> {
    function.program.only_sums().filter(|_| matches!(function.placement, Placement::Ring { .. }))
}
