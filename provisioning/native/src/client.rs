//! Keys, links, attestation and requests.

mod attested;
mod body;
mod descriptor;
mod keys;
mod session;

use hushgate_client::{
    Evidence, certificate,
    verifier::{self, Policy},
};
use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    manifest::Platforms,
    messages::{Ending, GRANTS_PER_REVOCATION, MAX_WAIT_SECONDS, MEMBERS_PER_REQUEST, Sealer},
};
use pyo3::prelude::*;

use crate::{
    failure,
    json::{from_json, to_json},
};
use attested::Attested;
pub use keys::SecretKey;

pyo3::import_exception!(hushgate.errors, AttestationError);

fn untrusted(error: impl ToString) -> PyErr {
    AttestationError::new_err(error.to_string())
}

fn policy(text: &str) -> PyResult<Policy> {
    let policy: Policy = from_json(text)?;
    verifier::check_names(&policy.platforms).map_err(failure)?;
    Ok(policy)
}

#[pyfunction]
fn attest(evidence: &str, manifest: Option<&[u8]>, policy_text: &str) -> PyResult<Attested> {
    let proof =
        verifier::attest(&from_json(evidence)?, manifest.map(Hash::of), &policy(policy_text)?);
    proof.map(Attested).map_err(untrusted)
}

/// Checks that `key` was a trusted evaluator's, and was shared with no machine that `policy` refuses.
#[pyfunction]
fn attest_sealer(key: &str, sealer: &str, policy_text: &str) -> PyResult<String> {
    let (Sealer { platforms, quote }, policy) = (from_json(sealer)?, policy(policy_text)?);
    let least = Platforms { min_evaluation: None, ..policy.platforms.clone() };
    if !from_json::<Platforms>(&platforms)?.is_within(&least) {
        return Err(untrusted("that evaluator's manifest accepted machines that yours does not"));
    }
    let (evaluator, nonce) = (key.parse().map_err(failure)?, Sealer::nonce(&platforms));
    let proof = verifier::attest(&Evidence { evaluator, nonce, quote }, None, &policy);
    to_json(proof.map_err(untrusted)?.report())
}

#[pyfunction]
fn verify_quote(quote: &[u8], policy_text: &str) -> PyResult<String> {
    to_json(&verifier::verify(quote, &policy(policy_text)?).map_err(untrusted)?)
}

#[pyfunction]
fn verify_certificate(
    issued: &str,
    outputs: &[u8],
    signature: &[u8],
    manifest: &[u8],
    policy_text: &str,
) -> PyResult<String> {
    let (issued, policy) = (from_json(issued)?, policy(policy_text)?);
    let report = certificate::verify(&issued, outputs, signature, Hash::of(manifest), &policy);
    to_json(&report.map_err(untrusted)?)
}

#[pyfunction]
fn quote_platform(quote: &[u8]) -> PyResult<Option<(String, String)>> {
    verifier::platform(quote).map_err(untrusted)
}

/// The `[attestation]` table that accepts the machine of a verified report, and no worse one.
#[pyfunction]
fn accepting_table(report: &str) -> PyResult<String> {
    Ok(from_json::<verifier::Platform>(report)?.accepting(&Default::default()))
}

#[pyfunction]
fn claimed_manifest(evidence: &str) -> PyResult<Option<String>> {
    Ok(from_json::<Evidence>(evidence)?.claimed_manifest().map(|hash| hash.to_string()))
}

#[pyfunction]
fn check_name(what: &str, name: &str) -> PyResult<()> {
    hushgate_protocol::check_name(what, name).map_err(failure)
}

#[pyfunction]
fn public_key_bytes(text: &str) -> PyResult<[u8; 32]> {
    text.parse::<PublicKey>().map(|key| key.0).map_err(failure)
}

#[pyfunction]
fn link_cadence(rate: u32) -> (usize, usize) {
    let cadence = hushgate_link::Cadence(rate);
    (cadence.burst(), cadence.window_bytes())
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("EVALUATOR_ADDRESS", hushgate_link::EVALUATOR_ADDRESS.ip().to_string())?;
    module.add("PEER_ADDRESS", hushgate_link::PEER_ADDRESS.to_string())?;
    module.add("DATAGRAM_BYTES", hushgate_link::DATAGRAM_BYTES)?;
    module.add("PAYLOAD_BYTES", hushgate_link::PAYLOAD_BYTES)?;
    module.add_function(wrap_pyfunction!(link_cadence, module)?)?;
    module.add("GRANTS_PER_REVOCATION", GRANTS_PER_REVOCATION)?;
    module.add("MAX_WAIT_SECONDS", MAX_WAIT_SECONDS)?;
    module.add("MEMBERS_PER_REQUEST", MEMBERS_PER_REQUEST)?;
    module.add("SIGNATURE_BYTES", hushgate_protocol::certificate::SIGNATURE_BYTES)?;
    module.add("EXIT_RENEWING", Ending::Renewing as u8)?;
    module.add("EXIT_STALE_STORE", Ending::StaleStore as u8)?;
    module.add("EXIT_SUPERSEDED", Ending::Superseded as u8)?;
    module.add("EXIT_KEEPERS_LOST", Ending::KeepersLost as u8)?;
    module.add("EXIT_DISK_FAILED", Ending::DiskFailed as u8)?;
    module.add_function(wrap_pyfunction!(attest_sealer, module)?)?;
    module.add_class::<Attested>()?;
    module.add_class::<body::Padded>()?;
    module.add_class::<keys::SecretKey>()?;
    module.add_class::<session::Session>()?;
    module.add_class::<session::Tunnel>()?;
    module.add_function(wrap_pyfunction!(accepting_table, module)?)?;
    module.add_function(wrap_pyfunction!(attest, module)?)?;
    module.add_function(wrap_pyfunction!(check_name, module)?)?;
    module.add_function(wrap_pyfunction!(claimed_manifest, module)?)?;
    module.add_function(wrap_pyfunction!(public_key_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(quote_platform, module)?)?;
    module.add_function(wrap_pyfunction!(verify_certificate, module)?)?;
    module.add_function(wrap_pyfunction!(verify_quote, module)?)
}
