//! Each limit refuses by name, gives room back, and leaves the others unharmed.

use std::io::{Read, Write};

use hushgate_link::SecretKey;
use hushgate_protocol::route::Route;

use hushgate_simulation::*;

fn small() -> Plan {
    Plan::new().with("functions/xor/max_rows", 1000).with("functions/heavy/max_rows", 1000)
}

#[test]
fn open_jobs_and_job_ids() {
    let world = World::serving(Plan::new().with("limits/open_jobs", 2).with("limits/jobs", 4));
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    for id in ["1", "2"] {
        alice.submit("xor", id, &[1; 16]).unwrap();
    }
    assert_refused(alice.submit("xor", "3", &[1; 16]), "open_jobs of 2");
    bob.submit("xor", "1", &[1; 16]).unwrap();
    bob.outputs("xor", "1").unwrap();
    alice.ask(Route::Cancel { job: job("xor", "2") }, &[]).unwrap();
    world.pass(ms(10));
    for id in ["3", "4"] {
        alice.submit("xor", id, &[1; 16]).unwrap();
    }
    assert_refused(alice.ask(Route::Cancel { job: job("xor", "5") }, &[]), "limit jobs of 4");
    bob.submit("xor", "5", &[1; 16]).unwrap();
}

#[test]
fn held_bytes_are_refused_before_they_are_sent_and_given_back() {
    let world = World::serving(Plan::new().with("limits/held_bytes", 2_000_000));
    let (mut alice, rows) = (world.party("alice"), vec![1; 1_600_000]);
    alice.submit("xor", "1", &rows).unwrap();
    let start = world.now();
    assert_refused(alice.submit("xor", "2", &rows), "held_bytes of 2000000");
    assert!(world.now() - start <= ms(5));
    world.party("bob").submit("xor", "2", &rows).unwrap();
    alice.ask(Route::Cancel { job: job("xor", "1") }, &[]).unwrap();
    alice.submit("xor", "3", &rows).unwrap();
}

#[test]
fn a_job_whose_inputs_and_outputs_each_fit_the_limit_runs() {
    let world = World::serving(small().with("limits/held_bytes", 16_000));
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    alice.submit("xor", "1", &[1; 16_000]).unwrap();
    bob.submit("xor", "1", &[2; 16_000]).unwrap();
    assert_eq!(bob.outputs("xor", "1").unwrap(), [3; 16_000]);
}

#[test]
fn stored_bytes_members_and_request_sizes() {
    let world =
        World::serving(small().with("limits/stored_bytes", 50_000).with("limits/members", 1));
    let (mut alice, mut provider) = (world.party("alice"), world.party("provider"));
    alice.put("one", &[("a", 128)], &[0; 32_000]).unwrap();
    assert_refused(alice.put("two", &[("a", 128)], &[0; 32_000]), "stored_bytes of 50000");
    assert_refused(alice.put("one", &[("a", 128)], &[1; 32_000]), "stored_bytes of 50000");
    alice.put("one", &[("a", 128)], &[1; 3200]).unwrap();
    alice.put("two", &[("a", 128)], &[0; 32_000]).unwrap();
    world.party("bob").put("two", &[("b", 128)], &[0; 32_000]).unwrap();
    assert_refused(
        provider.enrol(&[&SecretKey::generate(), &SecretKey::generate()]),
        "members of 1",
    );
    assert_refused(
        alice.ask(Route::Grant { input: "one".into() }, &[0; 70_000]),
        "limit of 65536 bytes",
    );

    let huge = hushgate_client::head(
        &Route::PutInput { input: "x".into(), version: Default::default() },
        usize::MAX,
        true,
    );
    for (request, answer) in [(huge, "413"), (format!("GET /{}", "x".repeat(20_000)), "400")] {
        let (mut stream, mut status) = (world.stream(alice.index), [0; 12]);
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_exact(&mut status).unwrap();
        assert!(status.ends_with(answer.as_bytes()));
    }
}

#[test]
fn members_past_the_limit_of_links_are_told_to_retry_and_parties_still_get_in() {
    let world = World::serving(Plan::new().with("limits/links", 2));
    let keys = [(); 3].map(|()| SecretKey::generate());
    world.party("provider").enrol(&keys.each_ref()).unwrap();
    let (first, _second) = (world.member(&keys[0]).unwrap(), world.member(&keys[1]).unwrap());
    assert_refused(world.member(&keys[2]), "busy, retry");
    assert_eq!(world.party("alice").status("xor", "1").missing.len(), 2);
    drop(first);
    world.member(&keys[2]).unwrap();
}

#[test]
fn members_together_have_limits_of_their_own() {
    let world = World::serving(
        Plan::new().with("limits/group_jobs", 3).with("limits/group_held_bytes", 2500),
    );
    let keys = [(); 3].map(|()| SecretKey::generate());
    world.party("provider").enrol(&keys.each_ref()).unwrap();
    let [mut first, mut second, mut third] = keys.map(|key| world.member(&key).unwrap());
    first.submit("quote", "1", &[1, 2]).unwrap();
    second.submit("quote", "1", &[1, 2]).unwrap();
    assert_refused(third.submit("quote", "1", &[1, 2]), "group_held_bytes");
    for member in [&mut first, &mut third] {
        member.ask(Route::Cancel { job: job("quote", "1") }, &[]).unwrap();
    }
    assert_refused(third.submit("quote", "2", &[1, 2]), "group_jobs of 3");
    world.party("alice").submit("xor", "1", &[1; 16]).unwrap();
}

#[test]
fn a_peer_that_never_reads_its_answer_loses_the_connection() {
    let world = World::serving(Plan::new().slow());
    let mut bob = world.party("bob");
    world.party("alice").submit_for("xor", "1", &[1; 16], 20_000).unwrap();
    bob.submit("xor", "1", &vec![1; 320_000]).unwrap();
    let (mut stream, mut answer) = (world.stream(bob.index), Vec::new());
    let route = Route::Outputs { job: job("xor", "1"), wait_seconds: 9 };
    stream.write_all(hushgate_client::head(&route, 0, false).as_bytes()).unwrap();
    world.pass(seconds(160));
    stream.read_to_end(&mut answer).unwrap();
    assert!(answer.len() < 320_000);
}

#[test]
fn one_partys_long_jobs_do_not_hold_up_anothers_short_one() {
    let plan = Plan::new().with("network/packets_per_second", 10_000).with_large_journal();
    let world = World::serving(plan);
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    let ids: Vec<_> = (0..12).map(|number| number.to_string()).collect();
    for id in &ids {
        alice.submit("heavy", id, &vec![1; 800_000]).unwrap();
    }
    for id in &ids {
        bob.submit_for("heavy", id, &[1; 8], 100_000).unwrap();
    }
    let start = world.now();
    bob.submit_staying("xor", "short", &[1; 16]).unwrap();
    alice.submit_staying("xor", "short", &[1; 16]).unwrap();
    bob.outputs("xor", "short").unwrap();
    assert!(world.now() - start < ms(3));
    assert_eq!(bob.status("heavy", "11").state, hushgate_protocol::messages::JobState::Running);
}

#[test]
fn a_key_has_thirty_two_links_and_is_told_how_to_run_more_commands() {
    let world = World::serving(Plan::new().slow());
    let mut links: Vec<_> = (0..32).map(|_| world.party("alice")).collect();
    links[31].submit("xor", "1", &[1; 16]).unwrap();
    let key = &world.plan.keys["alice"];
    assert_refused(world.member(key), "limit of 32 links");
    assert_refused(world.member(key), "hushgate connect");
    assert_eq!(world.party("bob").status("xor", "1").missing, ["bob"]);
    links.pop();
    world.pass(ms(100));
    world.member(key).unwrap();
}
