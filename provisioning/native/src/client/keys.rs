//! A private key, and the messages that only its holder can make.

use hushgate_protocol::{
    Hash,
    manifest::Manifest,
    messages::{Provisioning, Terms},
    ring::Joining,
    sealing::Receipt,
};
use pyo3::{prelude::*, types::PyBytes};

use super::from_json;
use crate::failure;

#[pyclass(frozen)]
pub struct SecretKey(pub hushgate_link::SecretKey);

#[pymethods]
impl SecretKey {
    #[new]
    fn new(text: &str) -> PyResult<Self> {
        text.parse().map(Self).map_err(failure)
    }

    #[staticmethod]
    fn generate() -> Self {
        Self(hushgate_link::SecretKey::generate())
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

    fn seal<'py>(
        &self,
        py: Python<'py>,
        receipt: &str,
        rows: &[u8],
    ) -> PyResult<Bound<'py, PyBytes>> {
        let receipt: Receipt = from_json(receipt)?;
        receipt.check().map_err(failure)?;
        Ok(PyBytes::new(py, &py.detach(|| receipt.seal(&receipt.key(&self.0)).seal(0, rows))))
    }

    fn grant(&self, terms: &str) -> PyResult<Vec<u8>> {
        let terms: Terms = from_json(terms)?;
        terms.receipt.check().map_err(failure)?;
        Ok(terms.encode(&terms.receipt.key(&self.0)).to_vec())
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
