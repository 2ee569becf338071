//! A secret key's file, a ciphertext, and the start of an evaluation key.

use std::sync::LazyLock;

use hushgate_fhe::{
    format::{self, EVALUATION_KEY, VALUE},
    keys::{self, SecretKey},
};
use hushgate_protocol::manifest::placement::{CIPHERTEXT_BYTES, HEADER_BYTES, KEY_BYTES};

use crate::overlay;

const ID: format::KeyId = [3; 16];
static KEY: LazyLock<SecretKey> = LazyLock::new(SecretKey::generate);

pub fn seeds() -> Vec<Vec<u8>> {
    let value = [VALUE.header(&ID), format::write_wire(&KEY.client.encrypt(true))].concat();
    vec![KEY.to_bytes(), value, EVALUATION_KEY.header(&ID)]
}

pub fn run(input: &[u8]) -> bool {
    if let Ok(key) = SecretKey::parse(input) {
        assert_eq!(key.to_bytes(), input);
        return true;
    }
    let bits = input.len().saturating_sub(HEADER_BYTES) / CIPHERTEXT_BYTES;
    if let Ok(wires) = format::read_value(input, bits, &ID) {
        wires.iter().for_each(|wire| _ = KEY.client.decrypt(wire));
        assert!(
            wires.iter().flat_map(format::write_wire).eq(input[HEADER_BYTES..].iter().copied())
        );
        return true;
    }
    // Behind its header a key is any words at all, so nothing is left to parse there.
    let mut key = vec![0; KEY_BYTES];
    overlay(&mut key, input);
    keys::id_of(&key).is_ok()
}
