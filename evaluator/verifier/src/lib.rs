//! Checks a quote. Only this crate can make the [`Attested`] that a client needs.

mod evaluations;
mod evidence;
mod names;
mod platform;

use dcap_qvl::{
    QuoteCollateralV3, TcbInfo, policy::QuotePolicy, quote::Quote, verify::QuoteVerifier,
};
pub use evaluations::least_evaluation;
use hushgate_link::PublicKey;
pub use names::{FLAGS, STATUSES, check_names};
use platform::list;
pub use platform::{MITIGATED, Platform, Unfit};
use serde::{Deserialize, Serialize};

use crate::evidence::claims_to_be_simulated;
pub use crate::evidence::{Evidence, claimed_report};

use hushgate_protocol::{Hash, evidence::binding, manifest::Platforms};

/// The FMSPC of the runtimes that have no platform. Their collateral is built in.
const NO_PLATFORM: [u8; 6] = [0; 6];
const TEST_ROOT: &[u8] = include_bytes!("../../protocol/test-root/root.der");
const TEST_COLLATERAL: &str = include_str!("../../protocol/test-root/collateral.json");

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
         for a rehearsal with no real secrets, pass `allow_simulated=True`"
    )]
    Simulated,
    #[error(
        "a hardware quote needs Intel's collateral; pass `collateral=` with a file or a PCCS's URL"
    )]
    NoCollateral,
    #[error("the collateral cannot be read: {0}")]
    BadCollateral(String),
    #[error("the quote does not verify: {0}")]
    Rejected(String),
    #[error(
        "the quote carries no certificates (its certification data is of type {0}), so its host \
         has no working quote provider; the operator must install libsgx-dcap-default-qpl, name \
         a PCCS in /etc/sgx_default_qcnl.conf and restart aesmd"
    )]
    Uncertified(u16),
    #[error(
        "the collateral is of TCB evaluation {found}, and on this date the least accepted is \
         {least}: it misses flaws that Intel has found since; take collateral from \
         https://api.trustedservices.intel.com, or have the PCCS refreshed"
    )]
    Outdated { found: u32, least: u32 },
    #[error("{0}")]
    Unfit(Unfit),
    #[error(
        "the measurement is {actual}, and trusted are only: {trusted}; install the release \
         that the evaluator runs and, for real SGX, pass `gramine_package=` with the host's \
         Gramine; or pass `measurements=` if you have reason to trust it"
    )]
    Measurement { actual: Hash, trusted: String },
    #[error("the quote is not fresh: it was made for another nonce, or another link's keys")]
    Replayed,
    #[error("the evaluator is not provisioned; ask the provider to run `hushgate provision`")]
    Unprovisioned,
    #[error("the evaluator is already provisioned, with the manifest {0}")]
    AlreadyProvisioned(Hash),
    #[error(
        "the evaluator enforces the manifest {actual}, and yours is {expected}; \
         `hushgate manifest fetch` gets the one in force, and shows what has changed"
    )]
    Manifest { actual: Hash, expected: Hash },
}

/// What a genuine quote says.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub simulated: bool,
    pub measurement: Hash,
    #[serde(flatten)]
    pub platform: Platform,
    #[serde(with = "hex")]
    pub report_data: [u8; 64],
}

/// Proof that the holder of one WireGuard key runs trusted code under the expected manifest.
///
/// ```compile_fail
/// # use hushgate_verifier::{Attested, Report};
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
    if report.report_data[..32] != binding(&evidence.evaluator, &evidence.nonce).0 {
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
    let (platform, simulated) = (platform(quote)?, claims_to_be_simulated(quote));
    // The mark picks the root, so nothing under the test root is ever reported as genuine.
    let verifier = match simulated {
        true if !policy.allow_simulated => return Err(AttestationError::Simulated),
        true => QuoteVerifier::new(TEST_ROOT.into()),
        false => QuoteVerifier::new_prod(),
    };
    let (collateral, least_today) = match platform {
        None => (TEST_COLLATERAL, 0),
        Some(_) => (
            policy.collateral.as_deref().ok_or(AttestationError::NoCollateral)?,
            least_evaluation(policy.unix_time),
        ),
    };
    let bad = |error: serde_json::Error| AttestationError::BadCollateral(error.to_string());
    let mut collateral: QuoteCollateralV3 = serde_json::from_str(collateral).map_err(bad)?;
    // A saved file may hold one machine's certificates, which would override the quote's own.
    collateral.pck_certificate_chain = None;
    let tcb_info = collateral.tcb_info.clone();
    // This checks signatures, dates, revocation and the debug bit. The platform is judged below,
    // where the message can name what is accepted.
    let now = policy.unix_time;
    let claims = verifier
        .verify_with_policy(quote, collateral, now, &QuotePolicy::claims_only(now))
        .map_err(|error| AttestationError::Rejected(format!("{error:#}")))?;
    if claims.earliest_expiration_date < now {
        return Err(AttestationError::Rejected("the collateral has expired".into()));
    }
    let enclave = claims.report.as_sgx().ok_or(AttestationError::WrongKind)?;
    let (measurement, platform) = (Hash(enclave.mr_enclave), Platform::of(&claims));
    if platform.evaluation < least_today {
        return Err(AttestationError::Outdated { found: platform.evaluation, least: least_today });
    }
    let stranger = (!policy.measurements.contains(&measurement)).then(|| {
        AttestationError::Measurement { actual: measurement, trusted: list(&policy.measurements) }
    });
    let levels = serde_json::from_str::<TcbInfo>(&tcb_info).map_err(bad)?.tcb_levels;
    if let Some(mut unfit) = platform.judge(&policy.platforms, &levels) {
        unfit.obstacles.extend(stranger.map(|it| format!("No table mends this: {it}.")));
        return Err(AttestationError::Unfit(unfit));
    }
    let report = Report { simulated, measurement, platform, report_data: enclave.report_data };
    stranger.map_or(Ok(report), Err)
}

/// What selects a quote's collateral: its FMSPC in hex, and its issuing authority. The simulated
/// quotes of the runtimes have neither.
pub fn platform(quote: &[u8]) -> Result<Option<(String, String)>, AttestationError> {
    let parsed = Quote::parse(quote).map_err(unreadable)?;
    if !parsed.report.is_sgx() {
        return Err(AttestationError::WrongKind);
    }
    if let kind @ 1..=3 = parsed.inner_cert_type() {
        return Err(AttestationError::Uncertified(kind));
    }
    let fmspc = dcap_qvl::intel::quote_fmspc(&parsed).map_err(unreadable)?;
    let authority = dcap_qvl::intel::quote_ca(&parsed).map_err(unreadable)?;
    let has_none = fmspc == NO_PLATFORM && claims_to_be_simulated(quote);
    Ok((!has_none).then(|| (hex::encode_upper(fmspc), authority.as_id_str().into())))
}

fn unreadable(error: impl std::fmt::Display) -> AttestationError {
    AttestationError::Unreadable(format!("{error:#}").replace(['\n', '\t'], " "))
}
