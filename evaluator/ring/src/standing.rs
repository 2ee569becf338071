//! When a ring counts as broken, and what a party is then told.

use std::time::Duration;

use hushgate_client::ring::Standing;
use hushgate_protocol::messages::{Code, Refusal};

/// How long an enclave may be silent before it counts as dead. A slow link needs longer.
pub fn patience(rate: u32) -> Duration {
    Duration::from_secs(8) + Duration::from_secs(2000) / rate
}

/// Refuses for now, since a sum needs every enclave.
pub fn not_whole(Standing { missing, trouble, .. }: Standing) -> Refusal {
    let state = match missing.as_slice() {
        [] => "its enclaves have not all verified each other".into(),
        _ => format!("it lacks the enclave of {}", missing.join(", ")),
    };
    let cause = trouble.map(|trouble| format!(" ({trouble})")).unwrap_or_default();
    Code::Busy.because(format!(
        "the ring is not whole: {state}{cause}; each party runs `hushgate ring join` after its \
         enclave is provisioned"
    ))
}
