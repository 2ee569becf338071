//! The names in a manifest's `attestation` terms.

use hushgate_client::verifier;
use pyo3::prelude::*;

#[pyfunction]
fn least_evaluation(unix_time: u64) -> u32 {
    verifier::least_evaluation(unix_time)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(least_evaluation, module)?)?;
    module.add("PLATFORM_STATUSES", verifier::STATUSES)?;
    module.add("PLATFORM_FLAGS", verifier::FLAGS)?;
    module.add("MITIGATED_ADVISORIES", verifier::MITIGATED)
}
