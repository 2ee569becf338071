//! A served model: a public circuit, whose owner's secret parameters decide what it computes.

use serde::{Deserialize, Serialize};

use super::{
    Kind,
    kinds::one_time::OneTime,
    rules::{ensure, outputs_fit_a_secret_function},
    signature::Signature,
};
use crate::Hash;

/// The name of the input that holds them.
pub const PARAMETERS: &str = "parameters";

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    /// The hash of the only parameters that are accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commitment: Option<Hash>,
    /// Lets outputs go to others than a sole data party.
    #[serde(default)]
    pub share_outputs: bool,
}

impl Model {
    /// The index of its parameters among the inputs.
    pub fn parameters(signature: &Signature) -> Option<usize> {
        signature.inputs.iter().position(|port| port.name == PARAMETERS)
    }

    /// The rules of the function's kind have been checked, so each input has one owner.
    pub(super) fn check(&self, signature: &Signature, kind: &Kind) -> Result<(), String> {
        let is_plain = matches!(kind, Kind::Rows(_));
        ensure!(
            is_plain || matches!(kind, Kind::OneTime(OneTime::Circuit(_)) | Kind::Fhe(_)),
            "only a public circuit on each row can be a model"
        );
        let index = Self::parameters(signature).ok_or("a model needs the input parameters")?;
        let owner = &signature.inputs[index].roles[0];
        let owned = signature.inputs.iter().filter(|port| port.has(owner)).count();
        if self.commitment.is_some() {
            ensure!(is_plain, "nobody could check a commitment to a protected model; leave it out");
            ensure!(
                owned == 1 && signature.inputs.len() > 1,
                "with a commitment, {owner} must give the parameters and no other input"
            );
        }
        if owned == signature.inputs.len() {
            return Ok(());
        }
        outputs_fit_a_secret_function(signature, owner, "model", self.share_outputs)
    }
}
