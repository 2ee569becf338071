//! Jobs whose outputs leave while rows still arrive, against a sender with a client of its own.

use hushgate_protocol::{messages::JobState, route::Route};

use hushgate_simulation::*;

const STEP: u64 = 256;
const ROWS: u64 = 3 * STEP + 5;

fn plan() -> Plan {
    Plan::new().with("functions/xor/policy/stream", true)
}

fn rows(seed: u64) -> Vec<u8> {
    pattern(16 * ROWS as usize, seed)
}

fn segment(rows: &[u8], index: u64) -> &[u8] {
    rows.chunks(16 * STEP as usize).nth(index as usize).unwrap()
}

fn send(peer: &mut Peer, id: &str, rows: &[u8], index: u64) -> hushgate_client::Reply {
    peer.stream(id, ROWS, index * STEP, segment(rows, index))
}

fn send_all(peer: &mut Peer, id: &str, rows: &[u8]) -> Vec<u8> {
    (0..4).flat_map(|index| send(peer, id, rows, index).unwrap()).collect()
}

#[test]
fn a_stream_meets_a_value_or_a_table_and_ends_as_any_job_does() {
    let world = World::serving(plan().with("functions/xor/outputs/0/roles", vec!["bob", "carol"]));
    let [mut alice, mut bob, mut carol] = ["alice", "bob", "carol"].map(|name| world.party(name));
    for (id, other) in [("value", vec![3; 16]), ("table", rows(2))] {
        alice.submit_for("xor", id, &other, ROWS as usize).unwrap();
        let expected = xor(&rows(1), &other);
        assert!(send_all(&mut bob, id, &rows(1)) == expected);
        assert!(carol.outputs("xor", id).unwrap() == expected);
        bob.submit("xor", id, &rows(1)).unwrap();
        assert!(bob.outputs("xor", id).unwrap() == expected);
        assert_refused(bob.submit("xor", id, &rows(3)), "different submission");
    }
}

#[test]
fn with_several_givers_only_the_manifest_allows_a_stream() {
    let world = World::serving(Plan::new());
    world.party("alice").submit_for("xor", "1", &[3; 16], ROWS as usize).unwrap();
    assert_refused(send(&mut world.party("bob"), "1", &rows(1), 0), "takes no stream");

    let world = World::serving(Plan::new().with("functions/xor/inputs/0/roles", vec!["bob"]));
    assert_eq!(world.party("bob").stream("1", ROWS, 0, &[7; 32 * 256]).unwrap(), [0; 16 * 256]);
}

#[test]
fn a_row_whose_output_has_left_is_never_given_anew() {
    let world = World::serving(plan());
    let (mut alice, mut bob, first, other) =
        (world.party("alice"), world.party("bob"), rows(1), rows(2));
    alice.submit("xor", "1", &rows(3)).unwrap();
    let seen = [0, 1].map(|index| send(&mut bob, "1", &first, index).unwrap());

    let mut again = world.party("bob");
    let (job, ports) = (job("xor", "1"), Vec::new());
    let replace = Route::Submit { job, ports, batch: None, turn: Some(1) };
    for (attempt, cause) in [
        (send(&mut again, "1", &other, 0), "given once"),
        (send(&mut again, "1", &other, 1), "given once"),
        (send(&mut again, "1", &first, 3), "in order"),
        (again.stream("1", ROWS, 0, &other[..16 * 300]), "segments of 256"),
        (again.stream("1", ROWS, 1, segment(&other, 0)), "segments of 256"),
        (again.stream("1", ROWS + 1, 0, segment(&other, 0)), "is being streamed"),
        (again.stream("1", ROWS, ROWS, segment(&other, 0)), "within a batch"),
        (again.submit("xor", "1", &other), "is being streamed"),
        (again.ask(replace, &other), "job 1"),
        (send(&mut alice, "1", &other, 2), "not a recipient"),
    ] {
        assert_refused(attempt, cause);
    }
    let whole = send_all(&mut again, "1", &first);
    assert!(whole.starts_with(&seen.concat()) && whole == xor(&first, &rows(3)));
}

#[test]
fn of_two_rivals_for_one_segment_only_one_is_run() {
    let world = World::serving(plan());
    let mut bob = world.party("bob");
    world.party("alice").submit_for("xor", "1", &[3; 16], ROWS as usize).unwrap();
    send(&mut bob, "1", &rows(1), 0).unwrap();
    let route = Route::Stream { job: job("xor", "1"), ports: vec![], batch: ROWS, first_row: STEP };
    let (mut slow, guess) = (world.stream(bob.index), rows(2));
    let request = [hushgate_client::head(&route, 4096, false).as_bytes(), &guess[..4096]].concat();
    std::io::Write::write_all(&mut slow, &request[..2000]).unwrap();
    world.pass(ms(50));
    send(&mut bob, "1", &rows(1), 1).unwrap();
    std::io::Write::write_all(&mut slow, &request[2000..]).unwrap();
    world.pass(ms(50));
    let mut reply = [0; 12];
    std::io::Read::read_exact(&mut slow, &mut reply).unwrap();
    assert_eq!(&reply, b"HTTP/1.1 409");
}

#[test]
fn a_stream_that_cannot_begin_leaves_no_trace() {
    let world = World::serving(plan());
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    assert_refused(send(&mut bob, "1", &rows(1), 0), "all other inputs");
    let receipt = alice.put("table", &[("a", 128)], &rows(2)).unwrap();
    alice.grant(&Peer::terms(&receipt, "xor", ROWS)).unwrap();
    assert_refused(send(&mut bob, "1", &rows(1), 0), "no stored table");
    bob.submit("xor", "1", &rows(3)).unwrap();
    assert!(bob.outputs("xor", "1").unwrap() == xor(&rows(3), &rows(2)));

    let stated =
        Route::Submit { job: job("xor", "2"), ports: Vec::new(), batch: Some(300), turn: None };
    alice.ask(stated, &[3; 16]).unwrap();
    assert_refused(send(&mut bob, "2", &rows(1), 0), "are for 300 rows");
}

#[test]
fn a_stream_spends_a_grant_for_all_its_rows_and_does_not_outlive_it() {
    let world = World::serving(plan());
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    let receipt = alice.put("key", &[("a", 128)], &[3; 16]).unwrap();
    alice.grant(&Peer::terms(&receipt, "xor", 2 * ROWS - 1)).unwrap();
    send(&mut bob, "1", &rows(1), 0).unwrap();
    assert_refused(send(&mut bob, "2", &rows(1), 0), "rows");
    alice.ask(Route::Revoke { input: "key".into() }, &[]).unwrap();
    assert_eq!(alice.status("xor", "1").state, JobState::Failed);
    assert_refused(send(&mut bob, "1", &rows(1), 1), "a grant that it used has ended");
}

#[test]
fn a_stream_that_is_cancelled_or_runs_out_of_time_does_not_pass_for_unused() {
    let world = World::serving(plan().with("limits/keep_seconds", 2));
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    for id in ["cancelled", "expired"] {
        alice.submit_for("xor", id, &[3; 16], ROWS as usize).unwrap();
        send(&mut bob, id, &rows(1), 0).unwrap();
    }
    alice.ask(Route::Cancel { job: job("xor", "cancelled") }, &[]).unwrap();
    world.pass(seconds(3));
    for (id, cause) in [("cancelled", "alice cancelled it"), ("expired", "its time ran out")] {
        assert_refused(send(&mut bob, id, &rows(1), 1), cause);
        assert!(alice.status("xor", id).detail.contains("count the other inputs as used"));
    }
}

#[test]
fn memory_is_set_aside_for_a_segment_that_has_only_been_announced() {
    let world = World::serving(plan());
    let bob = world.party("bob");
    let machine = world.state().machine.clone();
    let route = Route::Stream { job: job("xor", "1"), ports: vec![], batch: 60_000, first_row: 0 };
    let (mut stream, head) =
        (world.stream(bob.index), hushgate_client::head(&route, 800_000, false));
    world.pass(ms(50));
    let before = hushgate_core::work::memory::spare(&machine);
    std::io::Write::write_all(&mut stream, head.as_bytes()).unwrap();
    world.pass(ms(50));
    assert_eq!(before - hushgate_core::work::memory::spare(&machine), 800_000);
}

#[test]
fn a_long_stream_holds_none_of_its_rows_and_keeps_its_outputs() {
    let (total, step) = (1_100_000, 50_000);
    let plan = plan()
        .with("functions/xor/max_rows", total)
        .with_large_journal()
        .with("limits/held_bytes", 16 * total)
        .with("network/packets_per_second", 100_000);
    let world = World::serving(plan);
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    alice.submit_for("xor", "1", &[3; 16], total as usize).unwrap();
    // This takes most of the room that bob has for inputs.
    bob.submit("xor", "open", &vec![0; 16 * 900_000]).unwrap();
    let mut seen = Vec::new();
    for first in (0..total).step_by(step) {
        let rows = pattern(16 * step, first);
        seen.extend(bob.stream("1", total, first, &rows).unwrap());
        assert!(seen.ends_with(&xor(&rows, &[3])));
    }
    world.pass(ms(10));
    assert!(bob.outputs("xor", "1").unwrap() == seen);
}
