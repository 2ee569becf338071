//! Who gives a function what, and who receives what.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// One input or output of a function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Port {
    pub name: String,
    pub bits: u32,
    /// The port's type, which only the tools interpret.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// Who gives an input, or who receives an output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<String>,
}

impl Port {
    pub fn untyped(name: &str, bits: u32, role: &str) -> Self {
        Self { name: name.into(), bits, kind: String::new(), roles: vec![role.into()] }
    }

    pub fn bytes(&self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    pub fn has(&self, role: &str) -> bool {
        self.roles.iter().any(|own| own == role)
    }

    pub fn to_netlist(&self) -> hushgate_netlist::Port {
        hushgate_netlist::Port { name: self.name.clone(), bits: self.bits, kind: self.kind.clone() }
    }
}

/// Inputs to which several parties each give rows of their own.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub inputs: Vec<String>,
    /// The number of rows to which each party pads.
    pub rows: BTreeMap<String, u64>,
}

/// The length of one packed row of these ports.
pub fn row_bytes<'a>(ports: impl IntoIterator<Item = &'a Port>) -> usize {
    ports.into_iter().map(Port::bytes).sum()
}

/// The role that all of these ports are assigned to, and to nobody else.
pub(super) fn sole_role<'a>(ports: impl IntoIterator<Item = &'a Port>) -> Option<&'a str> {
    let mut roles = ports.into_iter().flat_map(|port| &port.roles);
    roles.next().filter(|first| roles.all(|role| role == *first)).map(String::as_str)
}
