//! A host or a peer that misbehaves leads to the right result or a clear error.

use std::{io::Write, time::Duration};

use hushgate_protocol::{messages::Ending, route::Route};
use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

use hushgate_simulation::*;

fn assert_serves(world: &World, id: &str) {
    world.party("alice").submit("xor", id, &[1; 16]).unwrap();
    let mut bob = world.party("bob");
    bob.submit("xor", id, &[2; 16]).unwrap();
    assert_eq!(bob.outputs("xor", id).unwrap(), [3; 16]);
}

#[test]
fn a_clock_that_jumps_stalls_or_runs_back_loses_no_job() {
    let lies: [fn(Duration) -> Duration; 4] = [
        |now| now + seconds(1 << 40),
        |_| seconds(5),
        |now| seconds(1000) - now,
        |now| now + seconds(now.as_secs() % 2 * 1_000_000),
    ];
    for lie in lies {
        let world = World::serving(Plan::new());
        let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
        alice.submit("xor", "1", &[1; 16]).unwrap();
        world.state().lie = Box::new(lie);
        world.pass(seconds(4));
        bob.submit("xor", "1", &[2; 16]).unwrap();
        assert_eq!(bob.outputs("xor", "1").unwrap(), [3; 16]);
    }
}

#[test]
fn a_path_that_drops_everything_for_a_minute_only_delays_an_upload() {
    let world = World::serving(Plan::new().slow());
    let (alice, rows) = (world.party("alice"), pattern(16 * 20_000, 1));
    let mut stream = world.stream(alice.index);
    let head = hushgate_client::head(
        &Route::Submit { job: job("xor", "1"), ports: Vec::new(), batch: None, turn: None },
        rows.len(),
        false,
    );
    stream.write_all(&[head.as_bytes(), &rows[..200_000]].concat()).unwrap();
    world.set_network(Network { loss: 1.0, ..Network::default() });
    world.pass(seconds(60));
    world.set_network(Network::default());
    stream.write_all(&rows[200_000..]).unwrap();
    let mut bob = world.party("bob");
    bob.submit_for("xor", "1", &[0; 16], rows.len() / 16).unwrap();
    assert!(bob.outputs("xor", "1").unwrap() == rows);
}

#[test]
fn a_path_that_stays_dead_or_a_restart_ends_a_wait_with_its_cause() {
    let waiting = [(Route::Outputs { job: job("xor", "1"), wait_seconds: 60 }, [].as_slice())];
    let world = World::serving(Plan::new().slow());
    let mut bob = world.party("bob");
    world.set_network(Network { loss: 1.0, ..Network::default() });
    assert_refused(bob.exchange(&waiting), "out of reach for too long");

    let world = World::serving(Plan::new());
    let mut bob = world.party("bob");
    world.replace_evaluator();
    assert_refused(bob.exchange(&waiting), "another evaluator has taken the place");
}

#[test]
fn a_failed_disk_ends_the_evaluator_and_loses_nothing() {
    let world = World::serving(Plan::new());
    let receipt = world.party("alice").put("key", &[("a", 128)], &[1; 16]).unwrap();
    world.state().machine.disk.borrow_mut().fails_after = Some(30);
    world.pass(seconds(60));
    assert_eq!(world.ending(), Some(Ending::DiskFailed));
    let restarted = World::restarted(world.plan.clone(), world.disk().crashed(1));
    restarted.party("alice").grant(&Peer::terms(&receipt, "xor", 1)).unwrap();
}

#[test]
fn short_reads_stop_the_store_or_the_boot_with_their_cause() {
    let world = World::serving(Plan::new());
    let mut short = world.disk();
    short.bytes.truncate(500_000);
    world.state().machine.disk.replace(short.clone());
    assert_refused(world.party("alice").put("key", &[("a", 128)], &[1; 16]), "disk failed");
    world.state().machine.disk.replace(short);
    world.replace_evaluator();
    assert_refused(world.provision(&world.plan), "shorter");
}

#[test]
fn a_changed_disk_fails_a_streamed_circuit_and_never_gives_a_wrong_result() {
    let world = World::serving(
        Plan::new().with("store/circuit_memory_bytes", 100_000).with("store/memory_bytes", 300_000),
    );
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    world.state().machine.disk.borrow_mut().bytes[8192..]
        .iter_mut()
        .step_by(40_001)
        .for_each(|byte| *byte ^= 1);
    alice.submit("heavy", "1", &[1; 8]).unwrap();
    bob.submit("heavy", "1", &[1; 8]).unwrap();
    assert_refused(bob.outputs("heavy", "1"), "the streamed circuit cannot be read");
    assert_serves(&world, "resident");
}

#[test]
fn junk_datagrams_and_junk_requests_harm_nobody() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let world = World::serving(Plan::new());
    for seed in 0..3000 {
        let mut junk =
            pattern(*[0, 3, 32, 64, 92, 148, 1232, 2000].choose(&mut random).unwrap(), seed);
        junk.iter_mut()
            .zip([random.random_range(0..6), 0, 0, 0])
            .for_each(|(byte, kind)| *byte = kind);
        let now = world.now();
        world.state().wire.send(now, 7, 1, &junk);
    }
    let words = [
        "GET ",
        "PUT ",
        "DELETE ",
        "/v1/",
        "jobs/xor/1",
        "inputs",
        "/outputs",
        "/grant",
        "?wait=",
        "?member=",
        "%",
        "-1",
        "/",
        " HTTP/1.1\r\n",
        "Content-Length: ",
        "16",
        "18446744073709551616",
        "Expect: x",
        "\r\n",
        "\r\n\r\n",
        "\0",
    ];
    let carol = world.party("carol");
    let mut half_open = Vec::new();
    for number in 0..300 {
        let request: String =
            (0..random.random_range(1..14)).map(|_| *words.choose(&mut random).unwrap()).collect();
        let mut stream = world.stream(carol.index);
        // Refused once carol has all the connections that a link may have.
        let _ = stream.write_all(request.as_bytes());
        world.pass(ms(8));
        half_open.extend((number % 15 == 0).then_some(stream));
    }
    assert_serves(&world, "1");
}

#[test]
fn the_provider_can_stop_the_evaluator() {
    let world = World::serving(Plan::new());
    let mut provider = world.party("provider");
    assert_eq!(world.ending(), None);
    provider.ask(Route::Stop, &[]).unwrap();
    world.pass(ms(10));
    assert_eq!(world.ending(), Some(Ending::Stopped));
}
