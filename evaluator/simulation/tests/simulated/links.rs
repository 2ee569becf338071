//! Promise 2, and what a link survives.

use std::time::Duration;

use hushgate_link::{DATAGRAM_BYTES, SecretKey};
use hushgate_protocol::route::Route;

use hushgate_simulation::*;

/// The times of the datagrams between two ports, which must all have the common size.
fn sends(world: &World, from: u16, to: u16, since: Duration) -> Vec<Duration> {
    let state = world.state();
    let own =
        state.wire.sent.iter().filter(|sent| sent.0 >= since && (sent.1, sent.2) == (from, to));
    own.inspect(|sent| assert_eq!(sent.3, DATAGRAM_BYTES)).map(|sent| sent.0).collect()
}

#[test]
fn each_end_sends_one_datagram_of_one_size_a_tick_busy_or_idle() {
    let world = World::serving(Plan::new().with("network/rates/bob", 250));
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    let start = world.now();
    world.pass(ms(500));
    let rows = pattern(16 * 10_000, 1);
    alice.submit("xor", "1", &rows).unwrap();
    bob.submit_for("xor", "1", &[3; 16], rows.len() / 16).unwrap();
    assert_eq!(bob.outputs("xor", "1").unwrap(), xor(&rows, &[3]));
    for (port, tick) in [(alice.port(), ms(1)), (bob.port(), ms(4))] {
        for times in [sends(&world, port, 1, start), sends(&world, 1, port, start)] {
            assert!(times.len() as u32 + 1 >= (world.now() - start).div_duration_f64(tick) as u32);
            assert!(times.windows(2).all(|pair| pair[1] - pair[0] == tick));
        }
    }
    assert_eq!(DATAGRAM_BYTES + 48, 1280);
}

#[test]
fn a_slow_link_loses_no_tick_to_rounds_that_are_late_by_less_than_its_period() {
    let world = World::serving(Plan::new().with("network/rates/bob", 100));
    let (bob, start) = (world.party("bob"), world.now());
    while world.now() < start + ms(1000) {
        let mut state = world.state();
        let before = state.evaluator.wakes;
        state.step();
        if state.evaluator.wakes != before {
            state.evaluator.wakes += Duration::from_micros(2300);
        }
    }
    let periods: Vec<_> =
        sends(&world, 1, bob.port(), start).iter().map(|time| time.as_millis() / 10).collect();
    assert!(periods.len() >= 99);
    assert!(periods.windows(2).all(|pair| pair[1] == pair[0] + 1), "{periods:?}");
}

#[test]
fn a_large_upload_keeps_seventy_percent_of_the_rate_at_five_percent_loss() {
    let world = World::serving(Plan::new());
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    world.set_network(Network { delay: ms(50), loss: 0.05, ..Network::default() });
    let (rows, start) = (pattern(1_600_000, 1), world.now());
    alice.submit_staying("xor", "1", &rows).unwrap();
    let share = rows.len() as f64 / 1200.0 / 1000.0 / (world.now() - start).as_secs_f64();
    println!("kept {share:.3} of the link's rate");
    assert!(share >= 0.7, "{share}");
    bob.submit_for("xor", "1", &[0; 16], rows.len() / 16).unwrap();
    assert!(bob.outputs("xor", "1").unwrap() == rows);
}

#[test]
fn a_small_job_takes_one_round_trip_and_five_ticks_or_nine_with_a_keeper() {
    let near = Duration::from_micros(500);
    for (delay, keepers, ticks) in [(near, vec![], 5), (ms(50), vec![], 5), (near, vec![21], 9)] {
        let world = World::serving(Plan { keepers, ..Plan::new() });
        let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
        world.set_network(Network { delay, ..Network::default() });
        alice.submit("heavy", "1", &[1; 8]).unwrap();
        let (job, start) = (job("heavy", "1"), world.now());
        let submit = staying("heavy", "1");
        let replies = bob
            .exchange(&[(submit, &[0xfe; 8]), (Route::Outputs { job, wait_seconds: 9 }, &[])])
            .unwrap();
        let expected = heavy_function(u64::from_le_bytes([1; 8]), u64::from_le_bytes([0xfe; 8]));
        assert_eq!(replies[1].as_ref().unwrap(), &expected.to_le_bytes());
        assert!(world.now() - start <= 2 * delay + ms(ticks), "{:?}", world.now() - start);
    }
}

#[test]
fn a_job_survives_reordering_duplicates_a_new_address_and_a_rekey() {
    let world = World::serving(Plan::new().slow());
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    world.set_network(Network {
        delay: ms(10),
        jitter: ms(60),
        loss: 0.02,
        duplication: 0.2,
        capacity: 0,
    });
    world.pass(seconds(115));
    let handshakes = || world.state().wire.sent.iter().filter(|sent| sent.3 == 92).count();
    let (rows, before) = (pattern(16 * 60_000, 2), handshakes());
    world.state().peers[alice.index].port = 900;
    alice.submit("xor", "1", &rows).unwrap();
    assert!(handshakes() >= before + 2, "both links rekeyed during the upload");
    bob.submit_for("xor", "1", &[9; 16], rows.len() / 16).unwrap();
    world.state().peers[bob.index].port = 901;
    assert!(bob.outputs("xor", "1").unwrap() == xor(&rows, &[9]));
    world.pass(seconds(200));
    assert_eq!(alice.status("xor", "2").missing, ["alice", "bob"]);
}

#[test]
fn one_key_can_hold_several_links() {
    let world = World::serving(Plan::new());
    let mut links = [world.party("alice"), world.party("alice")];
    links[0].submit("xor", "1", &[1; 16]).unwrap();
    assert_eq!(links[1].status("xor", "1").missing, ["bob"]);
    assert_eq!(links[0].status("xor", "1").missing, ["bob"]);
}

#[test]
fn those_who_are_not_connected_cost_no_traffic() {
    let world = World::serving(Plan::new());
    let members = [SecretKey::generate(), SecretKey::generate()];
    world.party("provider").enrol(&[&members[0], &members[1]]).unwrap();
    drop(world.member(&members[0]).unwrap());
    let vanishing = world.party("alice");
    world.state().peers[vanishing.index].wakes = Duration::MAX;
    world.pass(seconds(4));
    let sent = world.state().wire.sent.len();
    world.pass(seconds(1));
    assert_eq!(world.state().wire.sent.len(), sent);
}

#[test]
fn a_hello_is_never_answered_with_more_than_it_holds() {
    let world = World::unprovisioned(Plan::new(), 0);
    for length in 0..100 {
        let mut hello = b"hushgate\x01".to_vec();
        hello.resize(length, 0);
        let (now, before) = (world.now(), world.state().wire.sent.len());
        world.state().wire.send(now, 7, 1, &hello);
        world.pass(ms(11));
        let answered: usize = world.state().wire.sent[before + 1..].iter().map(|sent| sent.3).sum();
        assert_eq!(answered, if length < 64 { 0 } else { 64 });
    }
}
