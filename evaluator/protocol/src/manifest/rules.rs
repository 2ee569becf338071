//! What each kind of function has to say about its own terms.

use std::collections::BTreeSet;

use super::signature::Signature;
use crate::Hash;

pub const MAX_ROWS: u64 = 1 << 40;

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)+));
        }
    };
}
pub(super) use ensure;

/// What a function's rules need to know of the rest of its manifest.
pub struct Surroundings<'a> {
    /// The group that takes part in the function, if one does.
    pub group: Option<&'a str>,
    pub has_replicas: bool,
    pub has_quorum: bool,
}

pub trait Rules {
    fn check(&self, signature: &Signature, surroundings: &Surroundings) -> Result<(), String>;

    /// Where jobs take something else than the function's own values: the ports that carry it, and
    /// the circuit that the evaluator loads. The function must have been checked.
    fn carrier(&self, _: &Signature) -> Option<(Signature, Hash)> {
        None
    }

    /// Whether each party gives rows of its own, so that a job makes sense without some of them.
    fn pools_rows(&self) -> bool {
        false
    }

    /// The memory that must be free before a job starts, beside that for its outputs.
    fn working_bytes(&self) -> u64 {
        0
    }
}

pub fn one_owner_for_each_input(signature: &Signature) -> Result<(), String> {
    for port in &signature.inputs {
        ensure!(port.roles.len() == 1, "input {} needs exactly one owner", port.name);
    }
    Ok(())
}

/// Whoever chooses what a function computes can make it copy any input to any output.
pub fn outputs_fit_a_secret_function(
    signature: &Signature,
    owner: &str,
    what: &str,
    share_outputs: bool,
) -> Result<(), String> {
    let data_parties: BTreeSet<_> =
        signature.givers().into_iter().filter(|role| *role != owner).collect();
    for port in &signature.outputs {
        let name = &port.name;
        ensure!(
            !port.has(owner),
            "{owner} owns the {what}, so it cannot receive output {name}: \
             the {what} could copy the others' inputs to it"
        );
        let is_sole = data_parties.len() == 1
            && port.roles.iter().all(|it| data_parties.contains(it.as_str()));
        ensure!(
            is_sole || share_outputs,
            "output {name} goes to others than a sole data party, and a {what} can copy its \
             inputs to its outputs; if that is accepted, set share_outputs = true"
        );
    }
    Ok(())
}

/// For the kinds whose secrets outlast a broken enclave.
pub fn fit_for_protection(signature: &Signature, around: &Surroundings) -> Result<(), String> {
    ensure!(signature.max_rows == 1, "a protected function takes one row for each job");
    ensure!(around.group.is_none(), "a protected function needs named parties, not a group");
    ensure!(!around.has_replicas, "a protected function needs a single evaluator, not replicas");
    Ok(())
}
