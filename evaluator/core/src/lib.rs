//! The evaluator, without I/O: provisioning, then jobs. [`Evaluator`] is a link node, and all else
//! that it needs from the machine comes through a [`Platform`].
//!
//! The modules are listed from the bottom up: each uses only those above it in this file. What is
//! public is for the programs that are built around the core, such as the ring's.

mod platform;

pub mod reveal;

pub mod work;

mod storage;

pub mod evaluation;

pub mod access;

pub mod jobs;

pub mod kinds;

pub mod quotes;

mod signer;

mod deployment;

mod boot;

pub mod exchange;

mod unfinished;

mod server;

mod routes;

mod evaluator;

pub use deployment::Deployment;
pub use evaluator::{Evaluator, Program};
pub use hushgate_image_reader::Source;
pub use hushgate_store::Disk;
pub use platform::{Cover, Platform, wipe_stack};
pub use server::Server;
