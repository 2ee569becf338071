//! A function of the manifest as it is served, and the checks of what a party offers it.

use std::collections::BTreeSet;

use hushgate_protocol::{
    manifest::{Signature, Study, row_bytes},
    messages::{Code, Refusal},
};

use super::kind::{Kind, Offer};

pub struct Function {
    pub name: String,
    /// That of its jobs at this evaluator.
    pub signature: Signature,
    /// The group whose members each have jobs of their own.
    pub group: Option<String>,
    /// The memory that must be free before a job starts, beside that for its outputs.
    pub working_bytes: u64,
    pub study: Study,
    pub has_replicas: bool,
    /// Whether a party may read outputs while it still sends rows.
    pub streams: bool,
    pub kind: Box<dyn Kind>,
}

impl Function {
    /// Finds the named inputs, or without names all of `role`'s.
    pub fn resolve(&self, role: &str, names: &[String]) -> Result<Vec<usize>, Refusal> {
        let (inputs, function_name) = (&self.signature.inputs, &self.name);
        let find = |name: &String| match inputs.iter().position(|port| port.name == *name) {
            None => Err(Code::NotFound.because(format!("{function_name} has no input {name}"))),
            Some(index) if inputs[index].has(role) => Ok(index),
            Some(index) => Err(Code::Forbidden.because(format!(
                "input {name} belongs to {}, not to {role}",
                inputs[index].roles.join(", ")
            ))),
        };
        let ports: Vec<_> = match names {
            [] => (0..inputs.len()).filter(|&index| inputs[index].has(role)).collect(),
            _ => names.iter().map(find).collect::<Result<_, _>>()?,
        };
        if ports.is_empty() {
            return Err(
                Code::Forbidden.because(format!("{role} gives no input to {function_name}"))
            );
        }
        if ports.iter().collect::<BTreeSet<_>>().len() < ports.len() {
            return Err(Code::Invalid.because("an input is named twice"));
        }
        Ok(ports)
    }

    /// How many rows of `ports` there are in `bytes`.
    pub fn count_rows(&self, ports: &[usize], bytes: u64) -> Result<u64, Refusal> {
        let own = || ports.iter().map(|&index| &self.signature.inputs[index]);
        let row_bytes = row_bytes(own()) as u64;
        if bytes == 0 || !bytes.is_multiple_of(row_bytes) {
            let names = own().map(|port| port.name.as_str()).collect::<Vec<_>>().join(", ");
            return Err(Code::Invalid.because(format!(
                "the input for {names} has the wrong length: {bytes} bytes, where a row has {row_bytes}"
            )));
        }
        Ok(bytes / row_bytes)
    }

    pub fn check(&self, offer: &Offer) -> Result<(), Refusal> {
        let (rows, most) = (offer.rows, self.signature.max_rows);
        if self.kind.shares_rows() && rows > most {
            return Err(Code::Limit.because(format!(
                "{rows} rows are more than max_rows, which is {most} for {}",
                self.name
            )));
        }
        self.kind.check_offer(offer)
    }

    pub fn check_involved(&self, role: &str) -> Result<(), Refusal> {
        self.signature.involves(role).then_some(()).ok_or_else(|| {
            Code::Forbidden.because(format!("{role} takes no part in {}", self.name))
        })
    }

    pub fn check_recipient(&self, role: &str) -> Result<(), Refusal> {
        self.signature.is_recipient(role).then_some(()).ok_or_else(|| {
            Code::Forbidden
                .because(format!("{role} is not a recipient of any output of {}", self.name))
        })
    }

    pub fn check_replacement(&self) -> Result<(), Refusal> {
        if self.has_replicas {
            return Err(Code::Invalid.because("replicas take no replacement: one could start on the old input, and another on the new"));
        }
        self.kind.check_replacement()
    }

    /// What a job costs in privacy, in millionths, if it adds noise.
    pub fn epsilon(&self) -> Option<u64> {
        self.study.privacy.as_ref().map(|privacy| privacy.epsilon_millionths)
    }

    /// The rows that a job must have to take a part of `rows`, whose owner may have `stated` them.
    /// Each row of another party's is a guess at a single row, so by default that meets one.
    pub fn batch(&self, rows: u64, stated: Option<u64>) -> Result<Option<u64>, Refusal> {
        let most = self.signature.max_rows;
        let own = self.batch_of_table(rows);
        let is_guessed = most > 1 && self.signature.givers().len() > 1;
        let default = own.or(is_guessed.then_some(1));
        match stated {
            Some(batch) if !(1..=most).contains(&batch) => Err(Code::Limit.because(format!(
                "a batch of {} has from 1 to {most} rows (its max_rows), not {batch}",
                self.name
            ))),
            Some(batch) if own.is_some_and(|own| own != batch) => Err(Code::Invalid
                .because(format!("the batch is to have {batch} rows, and this input has {rows}"))),
            _ => Ok(stated.or(default).filter(|_| most > 1 && self.kind.shares_rows())),
        }
    }

    pub fn batch_of_table(&self, rows: u64) -> Option<u64> {
        (rows > 1 && self.kind.shares_rows()).then_some(rows)
    }
}
