//! Functions whose secrets outlast a broken enclave.
//!
//! The manifest lists such a function as its parties mean it. Its jobs are ordinary jobs of a
//! stand-in, the [carrier](Function::carrier), whose ports hold tokens or ciphertexts.

pub mod fhe;
pub mod once;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::manifest::{Function, Manifest, Port};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, tag = "mode", rename_all = "kebab-case")]
pub enum Protection {
    OneTime,
    Fhe {
        /// For the expanded key and the ciphertexts of the running job.
        memory_bytes: u64,
    },
}

impl Protection {
    pub(crate) fn check(self, function: &Function, manifest: &Manifest) -> Result<(), String> {
        if function.max_rows != 1 || function.statistics.is_some() {
            return Err("a protected function takes one row for each job, and no statistics".into());
        }
        if manifest.group_of(function).is_some() {
            return Err("a protected function needs named parties, not a group".into());
        }
        match self {
            Self::OneTime => once::check(function),
            Self::Fhe { .. } => fhe::check(function),
        }
    }
}

impl Function {
    /// The ports that this function's jobs take and give. The manifest must have been checked.
    pub fn carrier(&self) -> Self {
        match self.protection {
            None => self.clone(),
            Some(Protection::OneTime) => once::carrier(self),
            Some(Protection::Fhe { .. }) => fhe::carrier(self),
        }
    }

    /// The function whose circuit the evaluator loads. It never has a one-time program's own.
    pub fn evaluated(&self) -> Cow<'_, Self> {
        if self.is_one_time() { Cow::Owned(self.carrier()) } else { Cow::Borrowed(self) }
    }

    pub fn is_one_time(&self) -> bool {
        self.protection == Some(Protection::OneTime)
    }
}

fn port(name: &str, bits: u32, role: &str) -> Port {
    Port { name: name.into(), bits, kind: String::new(), roles: vec![role.into()] }
}

/// The role that all of these ports are assigned to, and to nobody else.
fn sole_role<'a>(ports: impl IntoIterator<Item = &'a Port>) -> Option<&'a str> {
    let mut roles = ports.into_iter().flat_map(|port| &port.roles);
    roles.next().filter(|first| roles.all(|role| role == *first)).map(String::as_str)
}
