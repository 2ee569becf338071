//! What a quote binds, and the simulated quotes of a machine without SGX.

use hushgate_link::PublicKey;
use ring::{rand::SystemRandom, signature};

use crate::Hash;

/// Stands in a simulated quote's header, where Intel's quoting enclave puts its own ID.
pub const SIMULATED: &[u8; 20] = b"HUSHGATE SIMULATION\0";
pub const USER_DATA: std::ops::Range<usize> = 28..48;
/// What a quote's header has as the maker of the quoting enclave.
const INTEL_VENDOR_ID: [u8; 16] = 0x939a_7233_f79c_4ca9_940a_0db3_957f_0607_u128.to_be_bytes();
/// The attestation key, the quoting enclave's report and the certificates under the test root.
const CERTIFICATION: &[u8] = include_bytes!("../test-root/certification.bin");
/// The test attestation key is this text's hash: anyone can make a simulated quote.
const TEST_KEY_SEED: &[u8] = b"hushgate test key: attestation";

/// What an enclave that attests another needs from the machine.
pub trait Surroundings {
    /// Simulated evidence is accepted only by a process that is itself simulated.
    fn is_simulated(&self) -> bool;
    /// Intel's current statements about this machine.
    fn collateral(&self) -> Option<String>;
    fn unix_time(&self) -> u64;
}

/// The nonce that the quote route binds. It includes the key of the link that asked, so that nobody
/// can answer a party with a quote that it fetched over a link of its own.
pub fn asked_by(asker: &PublicKey, nonce: &Hash) -> Hash {
    Hash::of(&[b"hushgate asker 1".as_slice(), &asker.0, &nonce.0].concat())
}

/// The first half of a quote's report data. The second is the manifest's hash.
pub fn binding(evaluator: &PublicKey, nonce: &Hash) -> Hash {
    Hash::of(&[b"hushgate quote 1".as_slice(), &evaluator.0, &nonce.0].concat())
}

pub fn report_data(evaluator: &PublicKey, nonce: &Hash, manifest: &Hash) -> [u8; 64] {
    let halves = [binding(evaluator, nonce).0, manifest.0];
    std::array::from_fn(|index| halves[index / 32][index % 32])
}

/// A version 3 DCAP quote under the test root. It proves nothing.
pub fn simulate(measurement: &Hash, report_data: &[u8; 64]) -> Vec<u8> {
    const REPORT: usize = 48;
    const INITIALISED_64_BIT: u8 = 0b101;
    let mut quote = vec![0; REPORT + 384];
    quote[..4].copy_from_slice(&[3, 0, 2, 0]);
    quote[12..28].copy_from_slice(&INTEL_VENDOR_ID);
    quote[USER_DATA].copy_from_slice(SIMULATED);
    quote[REPORT + 48] = INITIALISED_64_BIT;
    quote[REPORT + 64..][..32].copy_from_slice(&measurement.0);
    quote[REPORT + 320..].copy_from_slice(report_data);

    let random = SystemRandom::new();
    let public = [&[4], &CERTIFICATION[..64]].concat();
    let signature = signature::EcdsaKeyPair::from_private_key_and_public_key(
        &signature::ECDSA_P256_SHA256_FIXED_SIGNING,
        &Hash::of(TEST_KEY_SEED).0,
        &public,
        &random,
    )
    .expect("the test key matches its certification")
    .sign(&random, &quote)
    .expect("the system gives randomness");
    quote.extend((64 + CERTIFICATION.len() as u32).to_le_bytes());
    [&quote, signature.as_ref(), CERTIFICATION].concat()
}
