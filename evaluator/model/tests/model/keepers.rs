//! Three or four keepers and two evaluators. The host decides which messages arrive, and when.
//!
//! Each keeper is a real [`hushgate_keeper::Group`]: Raft, its log, the rules of membership and the
//! deposit. Links and attestation are left out, and an evaluator is only the questions that it asks.

mod group;
mod writer;

use crate::replay::{Finding, assert_holds, counterexample};
use group::{Guard, Keepers, Start};

const FORKED: Finding = "two evaluators have the same batch acknowledged";
const LOST: Finding = "an acknowledged batch is lost while a majority lives";
const TAKEN_OVER: Finding = "the second evaluator has a batch acknowledged";
const TWO_LEADERS: Finding = "two keepers take themselves for the leader";
const REPLACED: Finding = "a new keeper has a vote";

fn check(depth: usize, mishaps: usize) {
    for (start, depth, situations) in [
        (Start::Settled, depth, [TAKEN_OVER, TWO_LEADERS]),
        (Start::Replacing, depth - 1, [REPLACED, TWO_LEADERS]),
    ] {
        assert_holds(
            Keepers { start, mishaps, removed: None },
            depth,
            &[FORKED, LOST],
            &situations,
        );
    }
}

#[test]
fn keepers_acknowledge_one_history_and_lose_none_of_it() {
    check(4, 1);
}

#[test]
#[ignore = "takes a minute"]
fn keepers_do_so_in_longer_runs() {
    check(5, 1);
}

#[test]
fn each_guard_of_the_keepers_is_needed() {
    for (guard, promise) in [
        (Guard::Majority, LOST),
        (Guard::Digest, LOST),
        (Guard::Holder, LOST),
        (Guard::Holder, FORKED),
    ] {
        counterexample(
            &Keepers { start: Start::Settled, mishaps: 0, removed: Some(guard) },
            4,
            promise,
        );
    }
}
