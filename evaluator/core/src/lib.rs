//! The evaluator, without I/O: provisioning, then jobs. [`Evaluator`] is a link node, and all else
//! that it needs from the machine comes through a [`Platform`].
//!
//! The modules are listed from the bottom up: each uses only those above it in this file. What is
//! public is for the programs that are built around the core, such as the ring's.

mod platform;

pub mod reveal;

pub mod work;

pub mod request;

mod storage;

pub mod quotas;

mod vault;

pub mod program;

pub mod function;

pub mod ledger;

pub mod quotes;

mod signer;

mod served;

mod base;

mod deployment;

mod boot;

mod server;

mod routes;

mod evaluator;

pub use deployment::Deployment;
pub use evaluator::{Evaluator, Process, Serving};
pub use hushgate_image_reader::Source;
pub use hushgate_store::Disk;
pub use platform::{Cover, Platform, wipe_stack};
pub use routes::Routes;
pub use served::{Placements, plain_placements};
pub use server::Server;
