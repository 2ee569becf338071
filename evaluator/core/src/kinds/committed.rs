//! A circuit on each row, of which one input is secret, serves all rows, and may be committed to.

use hushgate_protocol::{
    Hash,
    messages::{Code, Refusal},
};

use crate::{
    jobs::{Kind, Offer, Part, Run},
    reveal::reveal_equality,
};

pub struct Committed {
    pub rows: Box<dyn Kind>,
    /// That input's index, and what a refusal calls it.
    pub input: usize,
    pub name: &'static str,
    pub commitment: Option<Hash>,
}

impl Kind for Committed {
    fn run(&self, parts: Vec<Part>, rows: u64) -> Run {
        self.rows.run(parts, rows)
    }

    fn check_offer(&self, offer: &Offer) -> Result<(), Refusal> {
        if offer.ports.contains(&self.input) && (offer.rows, offer.ports.len()) != (1, 1) {
            let cause = format!("a {} is given by itself, once for all rows", self.name);
            return Err(Code::Invalid.because(cause));
        }
        Ok(())
    }

    /// Only whether the hashes are equal is public.
    fn check_content(&self, ports: &[usize], hash: &Hash) -> Result<(), Refusal> {
        let commitment = self.commitment.filter(|_| ports == [self.input]);
        if commitment.is_some_and(|it| !reveal_equality(&it.0, &hash.0)) {
            let cause = format!("the {} does not match the manifest's commitment", self.name);
            return Err(Code::Forbidden.because(cause));
        }
        Ok(())
    }
}
