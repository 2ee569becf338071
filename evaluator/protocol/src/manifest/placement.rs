//! Where a function runs, and what its jobs then carry.

use serde::{Deserialize, Serialize};

use super::port::{Port, sole_role};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, tag = "mode", rename_all = "kebab-case")]
pub enum Placement {
    /// In one enclave, or in each of the manifest's replicas.
    Single {},
    /// Each party's own enclave adds up its rows, and the enclave of `finisher` finishes.
    Ring { finisher: String },
    /// The receiver runs it garbled. The evaluator is only its one-time memory.
    OneTime {},
    /// On ciphertexts. The memory is for the expanded key and the running job.
    Fhe { memory_bytes: u64 },
}

impl Default for Placement {
    fn default() -> Self {
        Self::Single {}
    }
}

pub const LABEL_BITS: u32 = 128;
/// The hash of the circuit that picks a label from a token, for each of the receiver's input wires.
pub const ONE_TIME_MEMORY: &str =
    "1c8852364b2f93f7e105e316319125c39adf3c6015b9db14bd5847ce7782e652";

/// Starts every encrypted value and key: what it is, its version, its parameters and whose it is.
pub const HEADER_BYTES: usize = 32;
/// For each wire.
pub const CIPHERTEXT_BYTES: usize = 3224;
pub const KEY_BYTES: usize = 13_219_904;
pub const KEY_PORT: &str = "evaluation_key";

/// The sender and the receiver of a one-time program with these ports.
pub(super) fn two_parties<'a>(inputs: &'a [Port], outputs: &'a [Port]) -> Option<[&'a str; 2]> {
    let receiver = sole_role(outputs)?;
    let sender = sole_role(inputs.iter().filter(|port| !port.has(receiver)))?;
    inputs.iter().any(|port| port.has(receiver)).then_some([sender, receiver])
}

/// The inputs and outputs of the one-time memory.
pub fn token_ports([sender, receiver]: [&str; 2]) -> (Vec<Port>, Vec<Port>) {
    let (token, choice) =
        (Port::untyped("token", 3 * LABEL_BITS, sender), Port::untyped("choice", 1, receiver));
    (vec![token, choice], vec![Port::untyped("answer", 2 * LABEL_BITS, receiver)])
}

pub(super) fn encrypted(plain: &Port) -> Port {
    let bytes = HEADER_BYTES as u32 + plain.bits * CIPHERTEXT_BYTES as u32;
    Port::untyped(&plain.name, 8 * bytes, &plain.roles[0])
}
