//! The provider has the journal's key. Before it provisions, it and the host can put anything there.

use hushgate_journal::{Change, Journal};
use hushgate_protocol::{messages::JobState, route::Route, sealing::keyed};
use hushgate_simulation::*;
use ring::hmac;

/// The number of `Subject::Facts` in the ledger's records.
const FACTS: u8 = 7;

#[test]
fn a_spoilt_page_makes_no_successor_forget_that_a_job_has_ended() {
    let plan = Plan { keepers: vec![21], ..Plan::new() };
    let cancel = |world: &World, id| {
        world.party("alice").ask(Route::Cancel { job: job("xor", id) }, &[]).unwrap();
    };
    let world = World::serving(plan.clone());
    cancel(&world, "earlier");

    let machine = world.state().machine.clone();
    let mut found = Journal::recover(Box::new(machine), &STORE_KEY, None).unwrap();
    let (tag, rest) = found.records[&[0; 16]].split_at(16);
    let salt = hmac::Key::new(hmac::HMAC_SHA256, &rest[..32]);
    let key_of = |tag: &[u8], page: u8| keyed::<16>(&salt, &[b"record", &[FACTS], tag, &[page]]);
    // What is appended to this cannot be read. It goes wherever the next pages might.
    let spoilt = [&found.records[&key_of(tag, 1)][..], &[0xff]].concat();
    let keys = (1..5).flat_map(|page| [tag, &[], &[0; 16]].map(|tag| key_of(tag, page)));
    found.journal.resize(0);
    found.journal.commit(keys.map(|key| Change::Put(key, spoilt.clone(), Vec::new())).collect());
    found.journal.found(&[0; 32]).unwrap();

    let world = World::restarted(plan, world.disk());
    cancel(&world, "later");
    world.replace_evaluator();
    for id in ["earlier", "later"] {
        assert_eq!(world.party("bob").status("xor", id).state, JobState::Cancelled);
    }
}
