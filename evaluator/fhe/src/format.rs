//! Values and keys as bytes: a header, then a fixed number of little-endian words.
//!
//! No length or dimension is read from the bytes, so nobody can make the library allocate or panic.

use hushgate_protocol::manifest::placement::{CIPHERTEXT_BYTES, HEADER_BYTES};
use tfhe::{
    boolean::prelude::{BooleanParameters, Ciphertext, DEFAULT_PARAMETERS},
    core_crypto::prelude::{CiphertextModulus, LweCiphertext},
};

pub const PARAMETERS: BooleanParameters = DEFAULT_PARAMETERS;
const VERSION: u32 = 1;
/// Stands for [`PARAMETERS`].
const PARAMETER_SET: u32 = 1;
/// The library encodes true as an eighth of the torus, and false as its negative.
const TRUE: u32 = 1 << 29;
const _: () = assert!(CIPHERTEXT_BYTES == 4 * (PARAMETERS.lwe_dimension.0 + 1));

/// Random. It tells a mix-up of keys, which would otherwise decrypt to noise.
pub type KeyId = [u8; 16];

pub struct Kind {
    magic: &'static [u8; 8],
    name: &'static str,
}

pub const VALUE: Kind = Kind { magic: b"\x89HUSHFHC", name: "a ciphertext" };
pub const EVALUATION_KEY: Kind = Kind { magic: b"\x89HUSHFHE", name: "an evaluation key" };
pub const SECRET_KEY: Kind = Kind { magic: b"\x89HUSHFHS", name: "a secret FHE key" };

impl Kind {
    pub fn header(&self, id: &KeyId) -> Vec<u8> {
        [&self.magic[..], &VERSION.to_le_bytes(), &PARAMETER_SET.to_le_bytes(), id].concat()
    }

    /// Whose it is, and its body, which has `body_bytes`.
    pub fn open<'a>(
        &self,
        bytes: &'a [u8],
        body_bytes: usize,
    ) -> Result<(KeyId, &'a [u8]), String> {
        let name = self.name;
        let (header, body) = bytes
            .split_first_chunk::<HEADER_BYTES>()
            .filter(|(header, _)| header.starts_with(self.magic))
            .ok_or_else(|| format!("it is not {name}"))?;
        if header[8..12] != VERSION.to_le_bytes() {
            return Err(format!("it is {name} of another version than {VERSION}"));
        }
        if header[12..16] != PARAMETER_SET.to_le_bytes() {
            return Err(format!("it is {name} for other parameters than set {PARAMETER_SET}"));
        }
        if body.len() != body_bytes {
            return Err(format!("it is {name} of {} bytes, not of {body_bytes}", body.len()));
        }
        Ok((*header.last_chunk().expect("the header is longer"), body))
    }
}

/// One ciphertext for each of a port's `bits` wires.
pub fn read_value(bytes: &[u8], bits: usize, key: &KeyId) -> Result<Vec<Ciphertext>, String> {
    let (id, body) = VALUE.open(bytes, bits * CIPHERTEXT_BYTES)?;
    if id != *key {
        return Err("it is encrypted under another key".into());
    }
    let read = |bytes| LweCiphertext::from_container(words(bytes), CiphertextModulus::new_native());
    Ok(body.chunks(CIPHERTEXT_BYTES).map(read).map(Ciphertext::Encrypted).collect())
}

/// A constant has the size of any other ciphertext.
pub fn write_wire(wire: &Ciphertext) -> Vec<u8> {
    match wire {
        Ciphertext::Encrypted(ciphertext) => bytes(ciphertext.as_ref()),
        Ciphertext::Trivial(value) => {
            let body = if *value { TRUE } else { TRUE.wrapping_neg() };
            [&[0; CIPHERTEXT_BYTES - 4][..], &body.to_le_bytes()].concat()
        }
    }
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

pub fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
