//! What the evaluator and its peers say to each other, and what they check before they say it.

pub mod client;
pub mod evidence;
pub mod manifest;
pub mod messages;
pub mod protection;
pub mod ring;
pub mod route;
pub mod sealing;
pub mod verifier;

use std::fmt;

use ::ring::digest;
use serde::{Deserialize, Serialize};

/// A SHA-256 hash, or any other 32 bytes that are written in hex.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hash(#[serde(with = "hex")] pub [u8; 32]);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        digest::digest(&digest::SHA256, bytes).into()
    }
}

impl From<digest::Digest> for Hash {
    fn from(digest: digest::Digest) -> Self {
        Self(std::array::from_fn(|index| digest.as_ref()[index]))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&hex::encode(self.0))
    }
}

/// Refuses a name that would need quoting in a URL, a file name or a shell.
pub fn check_name(what: &str, name: &str) -> Result<(), String> {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    if is_plain && name.len() <= 64 {
        return Ok(());
    }
    Err(format!(
        "{name:?} cannot name {what}: use up to 64 of A-Z, a-z, 0-9, '.', '_' and '-', \
         starting with a letter or digit"
    ))
}
