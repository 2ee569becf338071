//! Checks a quote. Only this module can make the [`Attested`] that a client needs.

use dcap_qvl::{
    QuoteCollateralV3,
    policy::{PckCertFlag, QuoteClaims, QuotePolicy},
    quote::Quote,
    verify::QuoteVerifier,
};
use hushgate_link::PublicKey;
use serde::{Deserialize, Serialize};

use crate::{
    Hash,
    evidence::{self, Evidence},
    manifest::Platforms,
};

const TEST_ROOT: &[u8] = include_bytes!("../test-root/root.der");
const TEST_COLLATERAL: &str = include_str!("../test-root/collateral.json");

/// What the asker trusts. Nothing in it may come from the evaluator or its host.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub measurements: Vec<Hash>,
    pub allow_simulated: bool,
    pub platforms: Platforms,
    /// Intel's signed statements about the platform, as JSON.
    pub collateral: Option<String>,
    pub unix_time: u64,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AttestationError {
    #[error("the quote cannot be read: {0}")]
    Unreadable(String),
    #[error("the quote is of the wrong kind: it is from a TDX machine, not an SGX enclave")]
    WrongKind,
    #[error(
        "the evidence is simulated: there is no enclave, and nothing is protected from the host; \
         for a rehearsal with no real secrets, pass --allow-simulated"
    )]
    Simulated,
    #[error(
        "a hardware quote needs Intel's collateral; pass --collateral with a file or a PCCS's URL"
    )]
    NoCollateral,
    #[error("the collateral cannot be read: {0}")]
    BadCollateral(String),
    #[error("the quote does not verify: {0}")]
    Rejected(String),
    #[error(
        "the platform's status is {actual}, and accepted are only: {accepted}; \
         its operator can update it"
    )]
    Status { actual: String, accepted: String },
    #[error("the platform has the flag {0}, which is not accepted")]
    Flag(&'static str),
    #[error(
        "the measurement is {actual}, and trusted are only: {trusted}; install the release \
         that the evaluator runs, or pass --measurement if you have reason to trust it"
    )]
    Measurement { actual: Hash, trusted: String },
    #[error("the quote is not fresh: it was made for another nonce, or another link's keys")]
    Replayed,
    #[error("the evaluator is not provisioned; ask the provider to run `hushgate provision`")]
    Unprovisioned,
    #[error(
        "the evaluator is already provisioned, with the manifest {0}; \
         it takes one manifest per boot, so restart it to provision it again"
    )]
    AlreadyProvisioned(Hash),
    #[error(
        "the evaluator enforces the manifest {actual}, and yours is {expected}; \
         ask the provider for the one in force, and review it"
    )]
    Manifest { actual: Hash, expected: Hash },
}

/// What a genuine quote says.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub simulated: bool,
    pub measurement: Hash,
    pub status: String,
    pub advisories: Vec<String>,
    #[serde(with = "hex")]
    pub report_data: [u8; 64],
}

/// Proof that the holder of one WireGuard key runs trusted code under the expected manifest.
///
/// ```compile_fail
/// # use hushgate_protocol::verifier::{Attested, Report};
/// fn forge(evaluator: hushgate_link::PublicKey, report: Report) -> Attested {
///     Attested { evaluator, report }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Attested {
    evaluator: PublicKey,
    report: Report,
}

impl Attested {
    pub fn evaluator(&self) -> PublicKey {
        self.evaluator
    }

    pub fn report(&self) -> &Report {
        &self.report
    }
}

/// Checks a live evaluator's evidence. Without a `manifest` it must be unprovisioned.
pub fn attest(
    evidence: &Evidence,
    manifest: Option<Hash>,
    policy: &Policy,
) -> Result<Attested, AttestationError> {
    let report = verify(&evidence.quote, policy)?;
    if report.report_data[..32] != evidence::binding(&evidence.evaluator, &evidence.nonce).0 {
        return Err(AttestationError::Replayed);
    }
    let actual = Hash(std::array::from_fn(|index| report.report_data[32 + index]));
    match (manifest, actual == Hash::default()) {
        (None, false) => Err(AttestationError::AlreadyProvisioned(actual)),
        (Some(_), true) => Err(AttestationError::Unprovisioned),
        (Some(expected), _) if expected != actual => {
            Err(AttestationError::Manifest { actual, expected })
        }
        _ => Ok(Attested { evaluator: evidence.evaluator, report }),
    }
}

/// Checks a quote's signatures, platform and measurement, but not what it binds.
pub fn verify(quote: &[u8], policy: &Policy) -> Result<Report, AttestationError> {
    parse(quote)?;
    let simulated = evidence::claims_to_be_simulated(quote);
    let (verifier, collateral) = match (simulated, &policy.collateral) {
        (true, _) if !policy.allow_simulated => return Err(AttestationError::Simulated),
        (true, _) => (QuoteVerifier::new(TEST_ROOT.into()), TEST_COLLATERAL),
        (false, Some(collateral)) => (QuoteVerifier::new_prod(), collateral.as_str()),
        (false, None) => return Err(AttestationError::NoCollateral),
    };
    let collateral: QuoteCollateralV3 = serde_json::from_str(collateral)
        .map_err(|error| AttestationError::BadCollateral(error.to_string()))?;
    // This checks signatures, dates, revocation and the debug bit. The platform is judged below,
    // where the message can name what is accepted.
    let now = policy.unix_time;
    let claims = verifier
        .verify_with_policy(quote, collateral, now, &QuotePolicy::claims_only(now))
        .map_err(|error| AttestationError::Rejected(format!("{error:#}")))?;
    if claims.earliest_expiration_date < now {
        return Err(AttestationError::Rejected("the collateral has expired".into()));
    }
    check_platform(&claims, &policy.platforms)?;
    let enclave = claims.report.as_sgx().ok_or(AttestationError::WrongKind)?;
    let measurement = Hash(enclave.mr_enclave);
    if !policy.measurements.contains(&measurement) {
        return Err(AttestationError::Measurement {
            actual: measurement,
            trusted: list(&policy.measurements),
        });
    }
    Ok(Report {
        simulated,
        measurement,
        status: claims.tcb.status.to_string(),
        advisories: claims.tcb.advisory_ids.clone(),
        report_data: enclave.report_data,
    })
}

/// What selects a hardware quote's collateral: its FMSPC in hex, and its issuing authority.
pub fn platform(quote: &[u8]) -> Result<(String, String), AttestationError> {
    let quote = parse(quote)?;
    let fmspc = dcap_qvl::intel::quote_fmspc(&quote).map_err(unreadable)?;
    let authority = dcap_qvl::intel::quote_ca(&quote).map_err(unreadable)?;
    Ok((hex::encode_upper(fmspc), authority.as_id_str().into()))
}

fn parse(quote: &[u8]) -> Result<Quote, AttestationError> {
    let quote = Quote::parse(quote).map_err(unreadable)?;
    if quote.report.is_sgx() { Ok(quote) } else { Err(AttestationError::WrongKind) }
}

fn unreadable(error: impl std::fmt::Display) -> AttestationError {
    AttestationError::Unreadable(format!("{error:#}").replace(['\n', '\t'], " "))
}

fn check_platform(claims: &QuoteClaims, accepted: &Platforms) -> Result<(), AttestationError> {
    let actual = claims.tcb.status.to_string();
    if !(accepted.statuses.contains(&actual) && Platforms::STATUSES.contains(&actual.as_str())) {
        return Err(AttestationError::Status { actual, accepted: list(&accepted.statuses) });
    }
    let pck = &claims.platform.pck;
    let flags = [pck.smt_enabled, pck.dynamic_platform, pck.cached_keys];
    for (name, flag) in Platforms::FLAGS.into_iter().zip(flags) {
        if flag == PckCertFlag::True && !accepted.flags.iter().any(|it| it == name) {
            return Err(AttestationError::Flag(name));
        }
    }
    Ok(())
}

fn list(items: &[impl ToString]) -> String {
    let items: Vec<_> = items.iter().map(ToString::to_string).collect();
    if items.is_empty() { "(none)".into() } else { items.join(", ") }
}
