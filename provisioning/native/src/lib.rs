//! The one bridge from Python to the Rust crates. Each module registers its own names.

mod builder;
mod circuits;
mod client;
mod errors;
#[cfg(unix)]
mod image;
mod json;
mod manifest;
mod one_time_memory;
mod plans;
mod platforms;
mod protection;
mod replicas;
mod sgx_lkl;
mod store;

use errors::failure;
use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    builder::register(module)?;
    circuits::register(module)?;
    client::register(module)?;
    sgx_lkl::register(module)?;
    manifest::register(module)?;
    plans::register(module)?;
    platforms::register(module)?;
    protection::register(module)?;
    replicas::register(module)?;
    #[cfg(unix)]
    image::register(module)?;
    store::register(module)
}
