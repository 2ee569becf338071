//! How `max_rows` is divided among replicas, which cannot count each other's rows.

use super::{Function, Manifest};

const REPLICAS: std::ops::RangeInclusive<u32> = 2..=64;

impl Manifest {
    /// The terms that one evaluator enforces. A row that goes to every replica of its job then
    /// meets no more than `max_rows` rows of a rival's in all.
    pub fn terms_for_one_evaluator(&self, function: Function) -> Function {
        Function { max_rows: function.max_rows / self.lanes(&function), ..function }
    }

    /// The most replicas that one job uses.
    fn lanes(&self, function: &Function) -> u64 {
        function.max_rows.min(self.replicas.unwrap_or(1).into())
    }

    pub(super) fn check_replicas(&self) -> Result<(), String> {
        let Some(replicas) = self.replicas else { return Ok(()) };
        if !REPLICAS.contains(&replicas) {
            return Err(format!("{replicas} replicas are outside 2 to {}", REPLICAS.end()));
        }
        if self.functions.values().any(|function| function.protection.is_some()) {
            return Err("a protected function needs a single evaluator, not replicas".into());
        }
        let is_uneven =
            |function: &Function| !function.max_rows.is_multiple_of(self.lanes(function));
        self.functions.iter().find(|(_, it)| is_uneven(it)).map_or(Ok(()), |(name, function)| {
            Err(format!(
                "function {name}: each of {replicas} replicas enforces an equal part of max_rows, \
                 so make it a multiple, such as {}",
                function.max_rows.next_multiple_of(replicas.into())
            ))
        })
    }
}
