//! The side of the protocol that dials an evaluator: a party's, a provider's, or that of an enclave
//! on a ring. It checks a quote, and only then makes requests. The default evaluator has none of it.

mod any_route;
mod body;
pub mod certificate;
mod exchange;
#[cfg(not(target_os = "linux"))]
mod portable;
pub mod replicas;
pub mod ring;
mod target;
mod tunnel;
#[cfg(windows)]
mod windows_stream;

#[cfg(unix)]
pub use std::os::unix::net::UnixStream as LocalStream;

pub use any_route::AnyRoute;
pub use body::Body;
pub use exchange::{Client, Reply, Unattested, Watcher, head};
pub use hushgate_link::{Destination, DialError, Dialer, Shortfall};
pub use hushgate_verifier::{self as verifier, Evidence};
pub use tunnel::Tunnel;
#[cfg(windows)]
pub use windows_stream::LocalStream;
