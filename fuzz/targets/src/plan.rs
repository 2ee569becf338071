//! A query's plan. Any that passes the checks must run, and at one cost whatever its tables hold.

use std::{convert::Infallible, pin::pin};

use hushgate_simulation::{pattern, query::query_plan};
use hushgate_tables::{Host, Plan, pace::advance};

/// Larger plans are valid, and only slow.
const MOST_BYTES: u64 = 16 << 20;

pub fn seeds() -> Vec<Vec<u8>> {
    vec![query_plan([1, 513]), query_plan([1500, 9])]
}

pub fn run(file: &[u8]) -> bool {
    let Ok(plan) = Plan::parse(file) else { return false };
    if plan.working_bytes() <= MOST_BYTES {
        let [first, second] = [1, 2].map(|seed| {
            let mut budget = u64::MAX;
            let run = hushgate_tables::run(&plan, Noise { seed, written: 0 });
            let Ok(host) = advance(pin!(run), &mut budget).unwrap();
            assert_eq!(host.written, plan.result_rows * plan.result_bits().div_ceil(8));
            budget
        });
        assert_eq!(first, second);
    }
    true
}

struct Noise {
    seed: u64,
    written: usize,
}

impl Host for Noise {
    type Error = Infallible;

    fn read(
        &mut self,
        _: usize,
        target: &mut Vec<u8>,
        length: usize,
        _: &mut u64,
    ) -> Option<Result<(), Infallible>> {
        target.extend(pattern(length, self.seed));
        Some(Ok(()))
    }

    fn write(&mut self, rows: Vec<u8>) {
        self.written += rows.len();
    }
}
