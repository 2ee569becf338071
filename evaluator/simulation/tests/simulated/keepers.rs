//! Promise 12 while keepers live, and what they deny a host that copies or rolls back the store.

use std::io::Write;

use hushgate_protocol::{
    Hash,
    messages::{Ending, JobState, Status, Terms},
    route::Route,
};
use hushgate_simulation::*;

fn kept_by(keepers: &[u16]) -> World {
    World::serving(Plan { keepers: keepers.into(), ..Plan::new() })
}

fn live_keepers(world: &World) -> (usize, usize) {
    let reply = world.party("provider").ask(Route::Status, &[]).unwrap();
    let status: Status = serde_json::from_slice(&reply).unwrap();
    (status.keepers, status.live_keepers)
}

/// Says whether any answer comes to a request that is sent by hand, within half a minute.
fn is_answered(peer: &Peer, request: &str) -> bool {
    let mut stream = peer.world.stream(peer.index);
    stream
        .write_all(format!("{request} HTTP/1.1\r\ncontent-length: 0\r\n\r\n").as_bytes())
        .unwrap();
    peer.world.pass(seconds(30));
    stream.has_bytes()
}

#[test]
fn three_keepers_outlive_the_loss_of_each_in_turn() {
    let world = kept_by(&[21, 22, 23]);
    assert_eq!(live_keepers(&world), (3, 3));
    for (port, other) in [(21, 22), (22, 23), (23, 21)] {
        let id = port.to_string();
        world.stop(port);
        world.party("alice").submit("xor", &id, &[1; 16]).unwrap();
        world.replace_evaluator();
        let mut bob = world.party("bob");
        bob.submit("xor", &id, &[3; 16]).unwrap();
        assert_eq!(bob.outputs("xor", &id).unwrap(), [2; 16]);
        world.start_keeper(port, KEEPER, &[other]);
        world.pass(seconds(9));
        assert_eq!(live_keepers(&world), (3, 3), "after replacing {port}");
    }
}

#[test]
fn a_keeper_with_other_code_gets_no_secret_and_no_vote() {
    let world = World::unprovisioned(Plan { keepers: vec![21], ..Plan::new() }, 0);
    world.start_keeper(21, Hash([1; 32]), &[]);
    assert_refused(world.provision(&world.plan), "is not trusted");

    let world = kept_by(&[21]);
    for port in [22, 23] {
        world.start_keeper(port, Hash([1; 32]), &[21]);
    }
    world.pass(seconds(5));
    assert_eq!(live_keepers(&world), (1, 1));
    for port in [24, 25] {
        world.start_keeper(port, KEEPER, &[21]);
    }
    world.pass(seconds(5));
    assert_eq!(live_keepers(&world), (3, 3));
}

#[test]
fn an_evaluator_with_other_code_takes_nothing_over() {
    let world = kept_by(&[21]);
    let other = world.with_copy(2, world.disk(), Some((Hash([1; 32]), true)));
    assert!(other.member(&world.plan.keys["alice"]).is_err_and(|it| it.contains("provisioned")));
    world.party("alice").submit("xor", "1", &[1; 16]).unwrap();
    assert_eq!(world.ending(), None);
}

#[test]
fn of_two_evaluators_on_copies_of_a_store_only_one_gives_an_output() {
    let world = kept_by(&[21]);
    world.party("alice").submit("xor", "1", &[1; 16]).unwrap();
    let mut bob = world.party("bob");
    let outputs = "GET /v1/jobs/xor/1/outputs";
    // The host hides the keeper from the first, which so does not hear that it was replaced.
    world.state().wire.cuts.push((1, 21));
    world.pass(ms(100));
    let copy = world.with_copy(2, world.disk(), None);
    let mut again = copy.party("bob");
    bob.submit_staying("xor", "1", &[3; 16]).unwrap();
    again.submit_staying("xor", "1", &[5; 16]).unwrap();
    assert_eq!(again.outputs("xor", "1").unwrap(), [4; 16]);
    world.state().wire.cuts.clear();
    assert!(!is_answered(&bob, outputs) && is_answered(&again, outputs));
    assert_eq!(world.ending(), Some(Ending::Superseded));
}

#[test]
fn an_older_store_is_named_stale_and_does_not_unseat_the_evaluator() {
    let world = kept_by(&[21]);
    let older = world.disk();
    world.party("alice").submit("xor", "1", &[1; 16]).unwrap();
    world.with_copy(2, older.clone(), None);
    world.pass(seconds(1));
    world.party("alice").submit("xor", "2", &[1; 16]).unwrap();

    let current = world.state().machine.disk.replace(older);
    world.replace_evaluator();
    world.pass(seconds(1));
    assert_eq!(world.ending(), Some(Ending::StaleStore));
    world.state().machine.disk.replace(current);
    world.replace_evaluator();
    assert_eq!(world.party("bob").status("xor", "2").missing, ["bob"]);
}

#[test]
fn nothing_is_acknowledged_without_a_majority_and_all_goes_on_when_it_is_back() {
    let world = kept_by(&[21, 22, 23]);
    let mut alice = world.party("alice");
    alice.submit("xor", "1", &[1; 16]).unwrap();
    assert!(is_answered(&alice, "DELETE /v1/jobs/xor/2"));
    world.state().wire.cuts = vec![(22, 1), (22, 21), (22, 23), (23, 1), (23, 21)];
    assert!(!is_answered(&alice, "DELETE /v1/jobs/xor/3"));
    assert_eq!(world.ending(), Some(Ending::KeepersLost));
    world.state().wire.cuts.clear();
    world.replace_evaluator();
    world.pass(seconds(15));
    let mut bob = world.party("bob");
    assert_eq!(bob.status("xor", "1").missing, ["bob"]);
    assert_eq!(bob.status("xor", "2").state, JobState::Cancelled);
}

#[test]
fn a_run_that_is_repeated_after_a_crash_draws_the_same_noise() {
    let plan = Plan { keepers: vec![21], ..Plan::new() }.with_noise();
    let world = World::serving(plan.with("functions/sum/tables/0/rows/alice", 300));
    let run = |id| {
        for party in ["alice", "bob"] {
            world.party(party).submit("sum", id, &[7, 1].repeat(300)).unwrap();
        }
        world.party("carol").outputs("sum", id).unwrap()
    };
    let (first, second) = (run("1"), run("2"));
    world.replace_evaluator();
    assert!(first != second && world.party("carol").outputs("sum", "1").unwrap() == first);
}

#[test]
fn an_input_for_which_the_journal_has_no_room_is_refused() {
    let plan = Plan { keepers: vec![21], ..Plan::new() }.with("store/journal_bytes", 2 << 20);
    let world = World::serving(plan);
    let (mut alice, rows) = (world.party("alice"), pattern(16 * 40_000, 1));
    for id in ["1", "2"] {
        alice.submit("xor", id, &rows).unwrap();
    }
    assert_refused(alice.submit("xor", "3", &rows), "the journal has no room");
    world.replace_evaluator();
    let mut bob = world.party("bob");
    assert_eq!(bob.status("xor", "3").missing, ["alice", "bob"]);
    bob.submit_for("xor", "2", &[0; 16], 40_000).unwrap();
    assert!(bob.outputs("xor", "2").unwrap() == rows);
}

/// Alice stays, and leaves before her long rows are on disk. Their outputs have left by then.
#[test]
fn a_job_that_has_given_outputs_takes_only_the_same_rows_again() {
    let plan = Plan { keepers: vec![21], ..Plan::new() }.with("store/journal_blocks", 2);
    let world = World::serving(plan.with("network/packets_per_second", 10_000));
    let (mut alice, mut bob, rows) =
        (world.party("alice"), world.party("bob"), pattern(16 * 50_000, 1));
    bob.submit_for("xor", "1", &[0; 16], 50_000).unwrap();
    let other = alice.put("other", &[("a", 128)], &[0; 32]).unwrap();
    alice.submit_staying("xor", "1", &rows).unwrap();
    world.pass(ms(50));
    assert_eq!(bob.status_staying("xor", "1").state, JobState::Done);
    world.replace_evaluator();
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    assert!(bob.status("xor", "1").detail.contains("must send the same input again"));
    assert_refused(alice.submit("xor", "1", &pattern(16 * 50_000, 2)), "different submission");
    assert!(alice.submit_stored("xor", "1", &other).is_err());
    alice.submit("xor", "1", &rows).unwrap();
    assert!(bob.outputs("xor", "1").unwrap() == rows);
}

#[test]
fn outputs_from_a_stored_table_leave_only_when_no_crash_can_have_it_read_again() {
    let plan = Plan { keepers: vec![21], ..Plan::new() }.with("store/journal_blocks", 2);
    let world = World::serving(plan.with("network/packets_per_second", 10_000));
    let (mut alice, mut bob, rows) =
        (world.party("alice"), world.party("bob"), pattern(16 * 10_000, 1));
    let receipt = alice.put("table", &[("a", 128)], &rows).unwrap();
    alice.submit_stored("xor", "1", &receipt).unwrap();
    bob.submit_for("xor", "1", &[0; 16], 10_000).unwrap();
    let mut stream = world.stream(bob.index);
    stream.write_all(b"GET /v1/jobs/xor/1/outputs?wait=30 HTTP/1.1\r\n\r\n").unwrap();
    while !stream.has_bytes() {
        world.pass(ms(1));
    }
    world.replace_evaluator();
    let mut alice = world.party("alice");
    alice.ask(Route::DeleteInput { input: "table".into() }, &[]).unwrap();
    assert!(world.party("bob").outputs("xor", "1").unwrap() == rows);
}

#[test]
fn a_superseded_evaluator_reports_no_removal_and_no_end() {
    let world = kept_by(&[21]);
    let (provider, mut alice) = (world.party("provider"), world.party("alice"));
    alice.submit("xor", "1", &[1; 16]).unwrap();
    world.state().wire.cuts.push((1, 21));
    world.pass(ms(100));
    world.with_copy(2, world.disk(), None).party("bob");
    assert!(!is_answered(&provider, "DELETE /v1/members/customers"));
    assert!(!is_answered(&alice, "DELETE /v1/jobs/xor/1"));
    assert!(!is_answered(&alice, "GET /v1/jobs/xor/1?stays"));
}

#[test]
fn many_short_outputs_do_not_fill_the_journal_for_good() {
    let plan = Plan { keepers: vec![21], ..Plan::new() }.with("store/journal_bytes", 2 << 20);
    let world = World::serving(plan.with("network/packets_per_second", 10_000));
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    let receipt = alice.put("key", &[("a", 128)], &[1; 16]).unwrap();
    alice.grant(&Terms { rows_per_member: None, ..Peer::terms(&receipt, "xor", 1 << 20) }).unwrap();
    for id in (0..600).map(|it| it.to_string()) {
        bob.submit("xor", &id, &[3; 16 * 500]).unwrap();
        assert_eq!(bob.outputs("xor", &id).unwrap(), [2; 16 * 500]);
    }
}
