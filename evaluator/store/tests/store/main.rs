//! The store, driven through its public interface on a disk in memory.

mod crashes;
mod format;
mod objects;
mod obliviousness;
mod rig;
mod tampering;
mod workload;
