//! The journal on a disk in memory, beside a plain model of what it should hold.

mod rig;

mod format;
mod model;
mod obliviousness;
mod power_cuts;
mod tampering;
