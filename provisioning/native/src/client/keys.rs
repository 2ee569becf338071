//! A private key, and the messages that only its holder can make.

use std::num::NonZeroUsize;

use curve25519_dalek::MontgomeryPoint;
use hushgate_client::ring::Joining;
use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    manifest::Manifest,
    messages::{Provisioning, Terms},
    sealing::{Receipt, SharedKey},
};
use pyo3::{prelude::*, pybacked::PyBackedBytes};
use ring::hmac;
use zeroize::Zeroizing;

use super::body::Padded;
use crate::{failure, json::from_json};

#[pyclass(frozen)]
pub struct SecretKey(pub hushgate_link::SecretKey);

/// X25519 ignores three low bits and two high ones, which key generators set as it would.
fn is_clamped(key: &[u8; 32]) -> bool {
    key[0] & 0b0000_0111 == 0 && key[31] & 0b1100_0000 == 0b0100_0000
}

impl SecretKey {
    fn bytes(&self) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(self.0.reveal().parse::<PublicKey>().expect("both are written alike").0)
    }
}

#[pymethods]
impl SecretKey {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        text.parse().map(Self).map_err(failure)
    }

    /// Makes a pair in which neither key can be taken for the other kind.
    #[staticmethod]
    fn generate() -> Self {
        loop {
            let key = Self(hushgate_link::SecretKey::generate());
            if !key.looks_public() && !is_clamped(&key.0.public().0) {
                return key;
            }
        }
    }

    /// Every public key does, and one private key in sixteen of those that `wg genkey` makes.
    #[getter]
    fn looks_public(&self) -> bool {
        MontgomeryPoint(*self.bytes()).to_edwards(0).is_some_and(|point| point.is_torsion_free())
            && self.bytes()[31] < 0x80
    }

    /// Every key from `keygen` or `wg genkey` does, and one public key in sixteen.
    #[getter]
    fn looks_private(&self) -> bool {
        is_clamped(&self.bytes())
    }

    /// Two keyed digests of packed rows: one that ignores their order, and one that does not.
    fn digests(&self, py: Python, rows: &[u8], row_bytes: NonZeroUsize) -> (String, String) {
        let key = |purpose| hmac::Key::new(hmac::HMAC_SHA256, &*self.0.derive(purpose, &[]));
        let (of_row, of_all) = (key("hushgate row digest 1"), key("hushgate rows digest 1"));
        py.detach(|| {
            // A sum of keyed hashes cannot be made to collide without the key.
            let sum = rows.chunks(row_bytes.get()).fold(0_u128, |sum, row| {
                let tag = hmac::sign(&of_row, row);
                sum.wrapping_add(u128::from_le_bytes(std::array::from_fn(|at| tag.as_ref()[at])))
            });
            (format!("{sum:032x}"), hex::encode(hmac::sign(&of_all, rows)))
        })
    }

    #[getter]
    fn public(&self) -> String {
        self.0.public().to_string()
    }

    fn reveal(&self) -> String {
        self.0.reveal().to_string()
    }

    fn provisioning(&self, disk_key: &[u8], manifest: &[u8]) -> PyResult<Vec<u8>> {
        let disk_key =
            disk_key.try_into().map_err(|_| failure("a disk key has exactly 64 bytes"))?;
        let store_key = &self.0.derive("hushgate store 1", &[]);
        Ok(Provisioning { disk_key, store_key, manifest }.encode().to_vec())
    }

    fn seal(&self, receipt: &str, content: PyBackedBytes) -> PyResult<Padded> {
        let receipt: Receipt = from_json(receipt)?;
        receipt.check().map_err(failure)?;
        let padding = receipt.plain_bytes().checked_sub(content.len() as u64);
        let padding = padding.ok_or_else(|| failure("there are more rows than the receipt has"))?;
        Ok(Padded { content, padding, seal: Some(receipt.seal(&receipt.key(&self.0))) })
    }

    fn grant(&self, terms: &str) -> PyResult<Vec<u8>> {
        let terms: Terms = from_json(terms)?;
        terms.receipt.check().map_err(failure)?;
        Ok(terms.encode(&terms.receipt.key(&self.0)).to_vec())
    }

    /// The body that unlocks an item, which the evaluator with the key `sealer` has sealed.
    fn resuming(&self, sealer: &str, item: &str) -> PyResult<Vec<u8>> {
        let shared = SharedKey::between(&self.0, &sealer.parse().map_err(failure)?);
        Ok([&shared.of(&from_json(item)?), item.as_bytes()].concat())
    }

    fn joining(&self, manifest: &[u8], terms: &str) -> PyResult<Vec<u8>> {
        let parsed = Manifest::parse(manifest).map_err(failure)?;
        Ok(from_json::<Joining>(terms)?.encode(&self.0, &parsed, &Hash::of(manifest)).to_vec())
    }

    fn salted(&self, programming: &[u8]) -> Vec<u8> {
        let salt = self.0.derive("hushgate programming salt 1", &Hash::of(programming).0);
        [programming, salt.as_slice()].concat()
    }
}
