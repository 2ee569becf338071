//! WireGuard keys, written as `wg` writes them.

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_STANDARD};
use gotatun::x25519;
use ring::{hkdf, rand};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

#[derive(Debug, thiserror::Error)]
#[error("a key is 44 characters of base64, as `hushgate keygen` and `wg` write them")]
pub struct KeyError;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey(pub [u8; 32]);

/// With its public key, which is slow to compute.
#[derive(Clone)]
pub struct SecretKey(pub(crate) x25519::StaticSecret, PublicKey);

impl SecretKey {
    pub fn generate() -> Self {
        let mut bytes = Zeroizing::new(random_bytes::<32>());
        bytes[0] &= 0b1111_1000;
        bytes[31] = bytes[31] & 0b0111_1111 | 0b0100_0000;
        Self::from_bytes(*bytes)
    }

    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        let secret = x25519::StaticSecret::from(bytes);
        let public = PublicKey(x25519::PublicKey::from(&secret).to_bytes());
        Self(secret, public)
    }

    pub fn to_bytes(&self) -> [u8; 32] {
        self.0.to_bytes()
    }

    pub fn public(&self) -> PublicKey {
        self.1
    }

    pub fn reveal(&self) -> Zeroizing<String> {
        Zeroizing::new(BASE64_STANDARD.encode(self.0.as_bytes()))
    }

    /// A symmetric key for one `purpose` and `subject`, which says nothing about this key.
    pub fn derive(&self, purpose: &str, subject: &[u8]) -> Zeroizing<[u8; 32]> {
        derive(self.0.as_bytes(), purpose, subject)
    }

    /// The same, of which the holder of `other` can derive an equal one.
    pub fn agree(&self, other: &PublicKey, purpose: &str, subject: &[u8]) -> Zeroizing<[u8; 32]> {
        derive(self.0.diffie_hellman(&other.0.into()).as_bytes(), purpose, subject)
    }
}

fn derive(secret: &[u8; 32], purpose: &str, subject: &[u8]) -> Zeroizing<[u8; 32]> {
    let mut derived = Zeroizing::new([0; 32]);
    hkdf::Salt::new(hkdf::HKDF_SHA256, purpose.as_bytes())
        .extract(secret)
        .expand(&[subject], hkdf::HKDF_SHA256)
        .and_then(|material| material.fill(&mut *derived))
        .expect("HKDF can give one hash's length");
    derived
}

pub fn random_bytes<const N: usize>() -> [u8; N] {
    rand::generate(&rand::SystemRandom::new()).expect("the system gives randomness").expose()
}

fn decode(text: &str) -> Result<[u8; 32], KeyError> {
    let bytes = Zeroizing::new(BASE64_STANDARD.decode(text.trim()).map_err(|_| KeyError)?);
    bytes.as_slice().try_into().map_err(|_| KeyError)
}

impl FromStr for SecretKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        decode(text).map(Self::from_bytes)
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        decode(text).map(Self)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&BASE64_STANDARD.encode(self.0))
    }
}

impl TryFrom<String> for PublicKey {
    type Error = KeyError;

    fn try_from(text: String) -> Result<Self, KeyError> {
        text.parse()
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}
