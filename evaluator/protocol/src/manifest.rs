//! The one document that an evaluator enforces. Its hash is that of its bytes, as they stand.

mod check;
mod function;
pub mod kinds;
mod model;
mod replicas;
mod rules;
mod settings;
mod signature;
mod study;

use std::collections::BTreeMap;

pub use function::Function;
use function::Written;
use hushgate_link::PublicKey;
pub use kinds::{Kind, private::SALT_BYTES};
pub use model::Model;
use serde::{Deserialize, Serialize};
pub use settings::{Image, Limits, Network, Platforms, Store};
pub use signature::{Port, Signature, row_bytes};
pub use study::{Privacy, Study};

pub const VERSION: u32 = 1;
/// The evaluator refuses a longer manifest before reading it.
pub const MAX_BYTES: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ManifestError(String);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub version: u32,
    /// The release of the tools that compiled the circuits.
    pub compiler: String,
    pub provider: PublicKey,
    pub parties: BTreeMap<String, PublicKey>,
    /// Roles whose members the provider enrols while the evaluator runs.
    #[serde(default)]
    pub groups: Vec<String>,
    pub functions: BTreeMap<String, Function>,
    pub image: Image,
    #[serde(default)]
    pub network: Network,
    #[serde(default)]
    pub store: Store,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub attestation: Platforms,
    /// How many evaluators share the work, if more than one does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replicas: Option<u32>,
    /// Whether recipients can have their results signed. They can unless this is false.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificates: Option<bool>,
}

impl Manifest {
    /// Reads a manifest and checks all that can be checked without its circuits.
    pub fn parse(bytes: &[u8]) -> Result<Self, ManifestError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        #[derive(Deserialize)]
        struct Functions {
            functions: BTreeMap<String, Written>,
        }
        let unreadable = |error| ManifestError(format!("this is not a valid manifest: {error}"));
        let Versioned { version } = serde_json::from_slice(bytes).map_err(unreadable)?;
        if version != VERSION {
            return Err(ManifestError(format!(
                "the manifest has version {version}, and this release reads version {VERSION}"
            )));
        }
        // By themselves first, so that a mixture of kinds is refused under its function's name.
        let Functions { functions } = serde_json::from_slice(bytes).map_err(unreadable)?;
        for (name, written) in functions {
            Function::try_from(written)
                .map_err(|cause| ManifestError(format!("function {name}: {cause}")))?;
        }
        let manifest: Self = serde_json::from_slice(bytes).map_err(unreadable)?;
        manifest.check().map_err(ManifestError)?;
        Ok(manifest)
    }

    pub fn rate(&self, role: &str) -> u32 {
        *self.network.rates.get(role).unwrap_or(&self.network.packets_per_second)
    }

    /// The finishing party, and all parties in order, if each has an enclave of its own.
    pub fn ring(&self) -> Option<(&String, Vec<&String>)> {
        self.rings().next()
    }

    fn rings(&self) -> impl Iterator<Item = (&String, Vec<&String>)> {
        self.functions.values().filter_map(|function| match &function.kind {
            Kind::Statistics(terms) => {
                Some((terms.finisher.as_ref()?, terms.rows.keys().collect()))
            }
            _ => None,
        })
    }

    /// The group whose members each have jobs of their own for `function`.
    pub fn group_of(&self, function: &Function) -> Option<&str> {
        self.groups.iter().map(String::as_str).find(|group| function.involves(group))
    }
}
