//! What an admitted peer gains by requests that our own client never makes: nothing.

use std::io::{Read, Write};

use hushgate_protocol::{Hash, route::Route};

use hushgate_simulation::*;

fn put(name: impl ToString) -> Route {
    Route::PutInput { input: name.to_string(), version: Hash::default() }
}

#[test]
fn a_flood_of_quote_requests_costs_one_quote_a_round_and_others_get_their_turn() {
    let world = World::serving(Plan::new());
    let alice = world.party("alice");
    let flood =
        hushgate_client::head(&Route::Quote { nonce: Hash::default() }, 0, false).repeat(100);
    let mut streams = [(); 8].map(|()| world.stream(alice.index));
    streams.iter_mut().for_each(|stream| stream.write_all(flood.as_bytes()).unwrap());
    world.pass(ms(20));
    let start = world.now();
    world.party("bob");
    assert!(world.now() - start < ms(50));
    let calls = world.take_calls();
    let rounds = calls.split(|call| matches!(call, Call::Wait(_)));
    let quotes = rounds.map(|round| round.iter().filter(|call| **call == Call::Quote).count());
    assert_eq!(quotes.max(), Some(1));
}

#[test]
fn one_party_cannot_fill_the_stores_catalog_with_empty_inputs() {
    let plan = Plan::new().with("store/bytes", 2 << 20).with("store/tick_microseconds", 100_000);
    let world = World::serving(plan.with("network/packets_per_second", 10));
    let mut alice = world.party("alice");
    for number in 0..256 {
        alice.ask(put(number), &[]).unwrap();
    }
    assert_refused(alice.ask(put("more"), &[]), "limit of 256 stored inputs");
    alice.ask(put(7), &[1]).unwrap();
    world.party("bob").ask(put("more"), &[]).unwrap();
}

#[test]
fn the_largest_length_under_the_largest_limit_is_refused() {
    let world = World::serving(Plan::new().with("limits/stored_bytes", u64::MAX));
    let alice = world.party("alice");
    let mut streams = [(); 2].map(|()| world.stream(alice.index));
    for (stream, (bytes, answer)) in streams.iter_mut().zip([(1, "100"), (usize::MAX, "413")]) {
        let mut status = [0; 12];
        stream.write_all(hushgate_client::head(&put("x"), bytes, true).as_bytes()).unwrap();
        stream.read_exact(&mut status).unwrap();
        assert!(status.ends_with(answer.as_bytes()));
    }
}

/// `curl` sends its body if the go-ahead is a second late, and the host can make it late.
#[test]
fn a_refused_body_that_comes_anyway_never_reaches_the_parser() {
    let world = World::serving(Plan::new());
    let alice = world.party("alice");
    let secret = hushgate_client::head(&Route::ListInputs, 0, false);
    let refused =
        Route::Submit { job: job("unknown", "1"), ports: Vec::new(), batch: None, turn: None };
    let mut stream = world.stream(alice.index);
    stream
        .write_all((hushgate_client::head(&refused, secret.len(), true) + &secret).as_bytes())
        .unwrap();
    world.pass(ms(20));
    let mut answers = [0; 1000];
    let length = stream.read(&mut answers).unwrap();
    let answers = str::from_utf8(&answers[..length]).unwrap();
    assert!(answers.starts_with("HTTP/1.1 404"));
    assert_eq!(answers.matches("HTTP/1.1").count(), 1);
}
