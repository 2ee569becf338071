//! Links that send many datagrams at each tick.

use std::time::Duration;

use hushgate_client::Shortfall;
use hushgate_link::{DATAGRAM_BYTES, PAYLOAD_BYTES};

use hushgate_simulation::*;

fn world_at(rate: u32) -> World {
    let plan = Plan::new().with("network/packets_per_second", rate).with_large_journal();
    World::serving(plan.with("functions/xor/max_rows", 1_000_000))
}

/// When each tick was, and how many datagrams it had.
fn ticks(world: &World, (from, to): (u16, u16), since: Duration) -> Vec<(Duration, usize)> {
    let state = world.state();
    let own = state.wire.sent.iter().filter(|it| it.0 >= since && (it.1, it.2) == (from, to));
    let times: Vec<_> = own.inspect(|it| assert_eq!(it.3, DATAGRAM_BYTES)).map(|it| it.0).collect();
    times.chunk_by(|a, b| a == b).map(|burst| (burst[0], burst.len())).collect()
}

fn shortfall(world: &World) -> Option<Shortfall> {
    world.state().peers.last().unwrap().node.shortfall()
}

#[test]
fn each_tick_sends_the_same_number_of_datagrams_busy_or_idle() {
    for (rate, burst) in [(20_001, 11), (40_000, 20), (200_000, 100)] {
        let world = world_at(rate);
        let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
        let (start, rows) = (world.now() + ms(1), pattern(16 * 100_000, 1));
        world.pass(ms(30));
        alice.submit_staying("xor", "1", &rows).unwrap();
        bob.submit_for("xor", "1", &[3; 16], rows.len() / 16).unwrap();
        assert!(bob.outputs("xor", "1").unwrap() == xor(&rows, &[3]));
        let period = seconds(burst as u64) / rate;
        for port in [alice.port(), bob.port()] {
            for ticks in [(port, 1), (1, port)].map(|ends| ticks(&world, ends, start)) {
                assert!(period * (ticks.len() as u32 + 2) > world.now() - start);
                assert!(ticks.iter().all(|tick| tick.1 == burst));
                assert!(ticks.windows(2).all(|pair| pair[1].0 - pair[0].0 == period));
            }
        }
    }
}

#[test]
fn an_upload_keeps_most_of_a_high_rate_with_and_without_loss() {
    for (loss, least) in [(0.0, 0.9), (0.05, 0.7)] {
        let world = world_at(200_000);
        let mut alice = world.party("alice");
        world.set_network(Network { delay: ms(1), loss, ..Network::default() });
        let (rows, start) = (pattern(16_000_000, 1), world.now());
        alice.submit_staying("xor", "1", &rows).unwrap();
        let packets = (rows.len() / PAYLOAD_BYTES) as f64;
        let share = packets / 200_000.0 / (world.now() - start).as_secs_f64();
        assert!(share >= least, "{share} at a loss of {loss}");
        let mut bob = world.party("bob");
        bob.submit_for("xor", "1", &[0; 16], rows.len() / 16).unwrap();
        assert!(bob.outputs("xor", "1").unwrap() == rows);
    }
}

#[test]
fn a_path_that_cannot_carry_the_rate_is_named_with_what_it_carries() {
    let world = world_at(40_000);
    let mut bob = world.party("bob");
    world.set_network(Network { loss: 0.1, ..Network::default() });
    world.pass(seconds(2));
    assert_eq!(shortfall(&world), None);
    world.set_network(Network { capacity: 25, ..Network::default() });
    world.pass(seconds(2));
    let Shortfall { rate, carried } = shortfall(&world).unwrap();
    assert!(rate == 40_000 && carried.abs_diff(25_000) < 2500, "{carried}");
    bob.submit("xor", "1", &pattern(16 * 50_000, 1)).unwrap();
    world.set_network(Network::default());
    world.pass(seconds(2));
    assert_eq!(shortfall(&world), None);
}

#[test]
fn an_evaluator_cannot_make_a_peer_send_bursts_that_it_did_not_expect() {
    let world = World::serving(Plan::new().with("network/rates/bob", 200_000));
    let (mut bob, start) = (world.party("bob"), world.now() + ms(2));
    bob.submit("xor", "1", &pattern(16 * 10_000, 1)).unwrap();
    let ticks = ticks(&world, (bob.port(), 1), start);
    assert!(ticks.len() > 100 && ticks.iter().all(|tick| tick.1 == 1));
}
