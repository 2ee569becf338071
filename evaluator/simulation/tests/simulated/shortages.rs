//! A host whose quotes do not come, and an enclave whose memory runs short.

use std::io::Write;

use hushgate_protocol::{
    Hash,
    messages::{Code, JobState},
    route::Route,
};

use hushgate_simulation::*;

const QUOTE: Route = Route::Quote { nonce: Hash([0; 32]) };

fn quotes_made(world: &World) -> usize {
    world.take_calls().into_iter().filter(|call| *call == Call::Quote).count()
}

#[test]
fn a_quote_that_hangs_is_refused_at_its_deadline_while_jobs_and_ticks_go_on() {
    let world = World::serving(Plan::new());
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    let stuck = world.state().machine.stuck_quotes.clone();
    stuck.replace(Some(Vec::new()));
    world.take_calls();
    let start = world.now();
    let refusal = alice.ask(QUOTE, &[]).unwrap_err();
    let waited = world.now() - start;
    assert_eq!(refusal.error, Code::Busy);
    assert!(waited >= seconds(10) && waited < seconds(11), "{waited:?}");
    let to_bob = Call::Send { port: bob.port(), bytes: hushgate_link::DATAGRAM_BYTES };
    let sent = world.take_calls().into_iter().filter(|call| *call == to_bob).count();
    assert!(sent.abs_diff(waited.as_millis() as usize) <= 1, "{sent} in {waited:?}");

    alice.submit("xor", "1", &[1; 16]).unwrap();
    bob.submit("xor", "1", &[2; 16]).unwrap();
    assert_eq!(bob.outputs("xor", "1").unwrap(), [3; 16]);
    // The device holds one report at a time, so nothing more is asked of it meanwhile.
    assert_refused(bob.ask(QUOTE, &[]), "doctor gramine");
    assert_eq!(quotes_made(&world), 0);
    // The late quote goes to nobody: attesting checks the nonce.
    stuck.take().unwrap().into_iter().for_each(|answer| answer());
    world.party("bob");
}

#[test]
fn a_key_gets_its_ration_of_quotes_and_no_more() {
    let world = World::serving(Plan::new());
    let alice = world.party("alice");
    let flood = hushgate_client::head(&QUOTE, 0, false).repeat(100);
    let mut streams = [(); 8].map(|()| world.stream(alice.index));
    streams.iter_mut().for_each(|stream| stream.write_all(flood.as_bytes()).unwrap());
    world.pass(seconds(1));
    world.take_calls();
    world.pass(seconds(5));
    assert_eq!(quotes_made(&world), 50);
    let start = world.now();
    world.party("bob");
    assert!(world.now() - start < ms(50));
}

#[test]
fn when_memory_is_short_new_work_is_busy_and_accepted_work_waits() {
    let world = World::serving(Plan::new());
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    let spare = world.state().machine.spare_memory.clone();
    alice.submit("xor", "1", &[1; 16]).unwrap();
    spare.set(Some(4 << 20));
    for id in ["1", "2"] {
        assert_eq!(bob.submit("xor", id, &[2; 16]).unwrap_err().error, Code::Busy);
    }
    assert_eq!(alice.status("xor", "1").state, JobState::Waiting);
    spare.set(Some(0));
    assert_refused(world.member(&world.plan.keys["bob"]), "busy");
    spare.set(None);
    bob.submit("xor", "1", &[2; 16]).unwrap();
    assert_eq!(bob.outputs("xor", "1").unwrap(), [3; 16]);
}

#[test]
fn an_upload_that_has_begun_counts_before_its_bytes_arrive() {
    let world = World::serving(Plan::new());
    let (alice, mut bob) = (world.party("alice"), world.party("bob"));
    world.state().machine.spare_memory.set(Some(40 << 20));
    let streams = ["1", "2", "3", "4", "5", "6"].map(|id| {
        let route =
            Route::Submit { job: job("xor", id), ports: Vec::new(), batch: None, turn: None };
        let mut stream = world.stream(alice.index);
        stream.write_all(hushgate_client::head(&route, 1_600_000, true).as_bytes()).unwrap();
        stream
    });
    world.pass(ms(20));
    let rows = vec![2; 640_000];
    assert_refused(bob.submit("xor", "7", &rows), "short of memory");
    drop(streams);
    world.pass(ms(20));
    bob.submit("xor", "7", &rows).unwrap();
}

#[test]
fn a_link_counts_with_its_windows_full_before_its_peer_fills_them() {
    let world = World::serving(Plan::new());
    world.pass(ms(100));
    world.state().machine.spare_memory.set(Some(3_000_000));
    let (_alice, bob) = (world.party("alice"), world.party("bob"));
    assert_refused(world.member(&world.plan.keys["carol"]), "busy");
    drop(bob);
    world.pass(ms(100));
    world.party("carol");
}
