//! A function that is itself a secret: its last input is a programming for a universal circuit.

use serde::{Deserialize, Serialize};

use crate::{
    Hash,
    manifest::{
        rules::{
            Rules, Surroundings, ensure, one_owner_for_each_input, outputs_fit_a_secret_function,
        },
        signature::Signature,
    },
};

/// Random bytes that end a programming, so that its commitment hides it.
pub const SALT_BYTES: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Private {
    pub gates: u32,
    /// The hash of the only salted programming that is accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commitment: Option<Hash>,
    /// Lets outputs go to others than a sole data party.
    #[serde(default)]
    pub share_outputs: bool,
}

impl Rules for Private {
    fn check(&self, signature: &Signature, around: &Surroundings) -> Result<(), String> {
        one_owner_for_each_input(signature)?;
        let [data @ .., programming] = signature.inputs.as_slice() else { return Ok(()) };
        let owner = &programming.roles[0];
        ensure!(around.group != Some(owner), "its owner must be a named party");
        ensure!(!data.is_empty(), "it has no input but its programming");
        outputs_fit_a_secret_function(signature, owner, "private function", self.share_outputs)
    }
}
