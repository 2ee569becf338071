//! Homomorphic evaluation, as a job whose ports hold ciphertexts and whose last input is the key.

use super::{port, sole_role};
use crate::manifest::{Function, Port};

/// Starts every value and key: what it is, its version, its parameters and whose it is.
pub const HEADER_BYTES: usize = 32;
/// For each wire.
pub const CIPHERTEXT_BYTES: usize = 3224;
pub const KEY_BYTES: usize = 13_219_904;
pub const KEY_PORT: &str = "evaluation_key";

/// The encrypted port's width must fit 32 bits.
const MAX_PORT_BITS: u32 = 1 << 17;

pub(super) fn check(function: &Function) -> Result<(), String> {
    let ports = || function.inputs.iter().chain(&function.outputs);
    if sole_role(ports()).is_none() {
        return Err(
            "under FHE all inputs and outputs must belong to one party, the key's holder, \
                    who could read anyone else's input from an output's noise"
                .into(),
        );
    }
    if function.inputs.iter().any(|port| port.name == KEY_PORT) {
        return Err(format!("under FHE the name {KEY_PORT} is taken"));
    }
    ports().find(|port| port.bits > MAX_PORT_BITS).map_or(Ok(()), |port| {
        Err(format!("under FHE a port has up to {MAX_PORT_BITS} bits, and {} has more", port.name))
    })
}

pub(super) fn carrier(function: &Function) -> Function {
    let owner = sole_role(&function.outputs).expect("the manifest was checked");
    let encrypted = |plain: &Port| {
        port(&plain.name, 8 * (HEADER_BYTES as u32 + plain.bits * CIPHERTEXT_BYTES as u32), owner)
    };
    let key = port(KEY_PORT, 8 * KEY_BYTES as u32, owner);
    Function {
        inputs: function.inputs.iter().map(encrypted).chain([key]).collect(),
        outputs: function.outputs.iter().map(encrypted).collect(),
        ..function.clone()
    }
}
