//! A function of the manifest as it is served, and the checks of what a party offers it.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
    rc::Rc,
};

use hushgate_link::PublicKey;
use hushgate_protocol::{
    Hash,
    manifest::{self, Manifest, Placement, Port, row_bytes},
    messages::{Code, Refusal},
    require,
};

use crate::{
    program::{OutputRows, Part, Program},
    reveal::reveal_equality,
    work::{Outcome, Pieces, Work},
};

/// Runs a job in place of the program, for a placement that the core does not have.
pub type Runner = Box<dyn Fn(Vec<Part>) -> Work<Outcome<OutputRows>>>;

pub type Functions = BTreeMap<String, Rc<Function>>;

#[derive(Default)]
pub struct Function {
    pub name: Rc<str>,
    /// Names its terms.
    pub hash: Hash,
    /// It has had other terms under this evaluator's key, so a request must say which it means.
    pub is_amended: bool,
    /// An amendment has changed or removed it. It takes no more inputs.
    pub is_retired: Cell<bool>,
    /// The named parties among its recipients.
    pub recipients: BTreeMap<Rc<str>, PublicKey>,
    /// Those of its jobs at this evaluator.
    pub terms: manifest::Function,
    /// The group whose members each have jobs of their own.
    pub group: Option<String>,
    pub program: Rc<Program>,
    pub runner: Option<Runner>,
}

impl Deref for Function {
    type Target = manifest::Function;

    fn deref(&self) -> &Self::Target {
        &self.terms
    }
}

impl Function {
    pub fn new(manifest: &Manifest, name: &str, program: Program, runner: Option<Runner>) -> Self {
        let (listed, hash) =
            (&manifest.functions[name], manifest.terms_of(name).unwrap_or_default());
        let (mut terms, group) = (listed.carrier(), manifest.group_of(listed).map(String::from));
        terms.max_rows /= manifest.lanes(&terms);
        let recipients = manifest.parties.iter().filter(|it| terms.is_recipient(it.0));
        let recipients = recipients.map(|(role, key)| (role.as_str().into(), *key)).collect();
        Self {
            name: name.into(),
            hash,
            recipients,
            terms,
            group,
            program: program.into(),
            runner,
            ..Self::default()
        }
    }

    /// What is left of one after a restart: enough for its recipients to fetch what has run.
    pub fn retired<'a>(name: &str, hash: Hash, recipients: impl Iterator<Item = &'a str>) -> Self {
        let outputs = recipients.map(|role| Port::untyped("", 0, role)).collect();
        let terms = manifest::Function { outputs, ..Default::default() };
        Self { name: name.into(), hash, is_retired: true.into(), terms, ..Self::default() }
    }

    /// `reviewed` is the hash that a request names. Without one, its caller has attested some
    /// manifest of this evaluator's, and so all must have had the same terms.
    pub fn check_terms(&self, reviewed: Option<Hash>) -> Outcome {
        let is_meant = reviewed.map_or(!self.is_amended, |hash| hash == self.hash);
        (is_meant && !self.is_retired.get()).then_some(()).ok_or_else(|| amended(&self.name))
    }

    /// All rows of a role's first output, then of its second, and so on.
    pub fn share(&self, role: &str, outputs: &OutputRows) -> Pieces {
        let mut share = Pieces::default();
        self.outputs
            .iter()
            .zip(outputs)
            .filter(|it| it.0.has(role))
            .for_each(|it| share.append(it.1));
        share
    }

    /// Dropping the work frees, and so wipes, the inputs.
    pub fn run(&self, parts: Vec<Part>, rows: u64, seed: [u8; 32]) -> Work<Outcome<OutputRows>> {
        match &self.runner {
            Some(runner) => runner(parts),
            None => Box::pin(self.program.clone().run(parts, rows, seed)),
        }
    }

    /// Finds the named inputs, or without names all of `role`'s.
    pub fn resolve(&self, role: &str, names: &[String]) -> Outcome<Vec<usize>> {
        let (inputs, function) = (&self.inputs, &self.name);
        let find = |name: &String| {
            let index = inputs.iter().position(|port| port.name == *name);
            let index = index
                .ok_or_else(|| Code::NotFound.because(format!("{function} has no input {name}")))?;
            let owners = inputs[index].roles.join(", ");
            require!(
                inputs[index].has(role),
                Forbidden,
                "input {name} belongs to {owners}, not to {role}"
            );
            Ok(index)
        };
        let ports: Vec<_> = match names {
            [] => (0..inputs.len()).filter(|&index| inputs[index].has(role)).collect(),
            _ => names.iter().map(find).collect::<Outcome<_>>()?,
        };
        require!(!ports.is_empty(), Forbidden, "{role} gives no input to {function}");
        require!(
            BTreeSet::from_iter(&ports).len() == ports.len(),
            Invalid,
            "an input is named twice"
        );
        Ok(ports)
    }

    pub fn row_bytes(&self, ports: &[usize]) -> usize {
        row_bytes(ports.iter().map(|&index| &self.inputs[index]))
    }

    pub fn output_bytes(&self, rows: u64) -> u64 {
        rows.saturating_mul(row_bytes(&self.outputs) as u64)
    }

    /// How many rows of `ports` there are in `bytes`.
    pub fn count_rows(&self, ports: &[usize], bytes: u64) -> Outcome<u64> {
        let (names, row) =
            (ports.iter().map(|&it| &*self.inputs[it].name), self.row_bytes(ports) as u64);
        require!(
            bytes > 0 && bytes.is_multiple_of(row),
            Invalid,
            "the input for {} has the wrong length: {bytes} bytes, where a row has {row}",
            Vec::from_iter(names).join(", ")
        );
        Ok(bytes / row)
    }

    /// The rows to which `role` pads the table that `ports` are, if they are one.
    pub fn capacity(&self, role: &str, ports: &[usize]) -> Option<u64> {
        let table =
            self.tables.iter().find(|it| it.inputs.contains(&self.inputs[ports[0]].name))?;
        let has_all = ports.iter().all(|&port| table.inputs.contains(&self.inputs[port].name));
        table.rows.get(role).copied().filter(|_| has_all && ports.len() == table.inputs.len())
    }

    /// Checks what `role` is about to give. All of it is public.
    pub fn check_offer(&self, role: &str, ports: &[usize], rows: u64) -> Outcome {
        let (name, most) = (&self.name, self.max_rows);
        if !self.is_row_wise() {
            let capacity = self.capacity(role, ports);
            let rest = capacity.map_or(String::new(), |rows| format!(" of {rows} rows"));
            require!(
                capacity == Some(rows),
                Invalid,
                "{role} must give one table at a time, all inputs at once, padded to its \
                 capacity{rest}"
            );
            return Ok(());
        }
        require!(
            rows <= most,
            Limit,
            "{rows} rows are more than max_rows, which is {most} for {name}"
        );
        if let Some((what, _)) = self.secret_among(ports) {
            require!(
                (rows, ports.len()) == (1, 1),
                Invalid,
                "a {what} is given by itself, once for all rows"
            );
        }
        Ok(())
    }

    /// Only whether the hash is the committed one is public.
    pub fn check_content(&self, ports: &[usize], hash: &Hash) -> Outcome {
        if let Some((what, Some(commitment))) = self.secret_among(ports) {
            let is_committed = reveal_equality(&commitment.0, &hash.0);
            require!(
                is_committed,
                Forbidden,
                "the {what} does not match the manifest's commitment"
            );
        }
        Ok(())
    }

    /// A secret input that must serve all rows: what it is, and its commitment.
    fn secret_among(&self, ports: &[usize]) -> Option<(&str, Option<Hash>)> {
        let secret = self.policy.secret.as_ref()?;
        ports.iter().find(|&&port| self.inputs[port].name == secret.input)?;
        match self.terms.program.universal {
            Some(_) => Some(("programming", secret.commitment)),
            None => secret.commitment.map(|hash| ("model", Some(hash))),
        }
    }

    pub fn check_involved(&self, role: &str) -> Outcome {
        require!(self.involves(role), Forbidden, "{role} takes no part in {}", self.name);
        Ok(())
    }

    pub fn check_recipient(&self, role: &str) -> Outcome {
        let name = &self.name;
        require!(
            self.is_recipient(role),
            Forbidden,
            "{role} is not a recipient of any output of {name}"
        );
        Ok(())
    }

    /// What a job costs in privacy, in millionths, if it adds noise.
    pub fn epsilon(&self) -> Option<u64> {
        self.policy.privacy.as_ref().map(|privacy| privacy.epsilon_millionths)
    }

    /// The receiver has no other way to the job's ID than the program's file, and none to its
    /// answer if that is lost. So such a job is not listed, and its outputs stay until they expire.
    pub fn is_one_time(&self) -> bool {
        self.placement == Placement::OneTime {}
    }

    /// The rows that a job must have to take a part of `rows`, whose owner may have `stated` them.
    /// Each row of another party's is a guess at a single row, so by default that meets one.
    pub fn batch(&self, rows: u64, stated: Option<u64>) -> Outcome<Option<u64>> {
        let (name, most, own) = (&self.name, self.max_rows, self.batch_of_table(rows));
        if let Some(batch) = stated {
            let (is_possible, is_own) =
                ((1..=most).contains(&batch), own.unwrap_or(batch) == batch);
            require!(
                is_possible,
                Limit,
                "a batch of {name} has from 1 to {most} rows (its max_rows), not {batch}"
            );
            require!(
                is_own,
                Invalid,
                "the batch is to have {batch} rows, and this input has {rows}"
            );
        }
        let default = own.or((self.owners().len() > 1).then_some(1));
        Ok(stated.or(default).filter(|_| most > 1 && self.is_row_wise()))
    }

    pub fn batch_of_table(&self, rows: u64) -> Option<u64> {
        (rows > 1 && self.is_row_wise()).then_some(rows)
    }
}

pub fn amended(function: &str) -> Refusal {
    Code::Amended.because(format!(
        "the provider has changed or removed {function}, so nothing was accepted, and inputs that \
         waited for it were dropped; `hushgate manifest fetch` shows what has changed"
    ))
}
