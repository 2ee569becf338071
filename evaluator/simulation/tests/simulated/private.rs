//! Private functions, and the members who use them.

use hushgate_link::SecretKey;
use hushgate_protocol::{
    Hash,
    messages::Terms,
    route::{JobName, Route},
};

use hushgate_simulation::*;

fn tariff(owner: &mut Peer, is_and: bool, rows: u64) -> Terms {
    let program = and_program(is_and);
    Peer::terms(
        &owner.put("tariff", &[("programming", 8 * program.len())], &program).unwrap(),
        "quote",
        rows,
    )
}

fn members<const N: usize>(world: &World) -> [Peer; N] {
    let keys = [(); N].map(|()| SecretKey::generate());
    world.party("provider").enrol(&keys.each_ref()).unwrap();
    keys.map(|key| world.member(&key).unwrap())
}

#[test]
fn a_members_jobs_and_outputs_are_its_own() {
    let world = World::serving(Plan::new());
    let mut alice = world.party("alice");
    let terms = tariff(&mut alice, true, 100);
    alice.grant(&terms).unwrap();
    let [mut first, mut second] = members(&world);
    first.submit("quote", "1", &[0b1100, 0b1010, 0xff, 0x81]).unwrap();
    second.submit("quote", "1", &[7, 5]).unwrap();
    assert_eq!(first.outputs("quote", "1").unwrap(), [0b1000, 0x81]);
    assert_eq!(second.outputs("quote", "1").unwrap(), [5]);

    let others = JobName { member: Some(first.key.public()), ..job("quote", "1") };
    let outputs = Route::Outputs { job: others, wait_seconds: 0 };
    assert_refused(second.ask(outputs.clone(), &[]), "are its own");
    assert_refused(alice.ask(outputs, &[]), "alice is not a recipient");
    assert_refused(second.submit("xor", "1", &[0; 16]), "takes no part");
    assert_refused(
        second.submit_ports("quote", "2", &["programming"], &and_program(false)),
        "belongs to alice",
    );
    assert_refused(second.put("mine", &[("a", 8)], &[1]), "only named parties");
}

#[test]
fn the_owner_can_send_a_programming_to_one_job_and_it_must_be_the_committed_one() {
    let (good, other) = (and_program(false), and_program(true));
    let world = World::serving(
        Plan::new().with("functions/quote/policy/secret/commitment", Hash::of(&good).to_string()),
    );
    let (mut alice, [mut member]) = (world.party("alice"), members(&world));
    assert_refused(alice.submit("quote", "1", &good), "name the member");
    let job = JobName { member: Some(member.key.public()), ..job("quote", "1") };
    let mut send = |program: &[u8]| {
        alice.ask(
            Route::Submit { job: job.clone(), ports: Vec::new(), batch: None, turn: None },
            program,
        )
    };
    assert_refused(send(&good[1..]), "programming has the wrong length");
    assert_refused(send(&good.repeat(2)), "once for all rows");
    assert_refused(send(&other), "commitment");
    send(&good).unwrap();
    member.submit("quote", "1", &[6, 3]).unwrap();
    assert_eq!(member.outputs("quote", "1").unwrap(), [5]);
    let terms = tariff(&mut alice, true, 9);
    assert_refused(alice.grant(&terms), "commitment");
}

#[test]
fn budgets_hold_for_each_member_and_in_total_even_if_one_is_enrolled_anew() {
    let world = World::serving(Plan::new());
    let mut alice = world.party("alice");
    let terms = Terms { rows_per_member: Some(3), ..tariff(&mut alice, true, 5) };
    assert_refused(
        alice.grant(&Terms { rows_per_member: None, ..terms.clone() }),
        "rows_per_member",
    );
    alice.grant(&terms).unwrap();
    let [mut first, mut second] = members(&world);
    assert_refused(first.submit("quote", "1", &[1; 8]), "exhausted for this member");
    first.submit("quote", "1", &[1; 6]).unwrap();

    let (key, mut provider) = (first.key.clone(), world.party("provider"));
    provider.ask(Route::RemoveMembers { group: "customers".into() }, &key.public().0).unwrap();
    let lost = first.exchange(&[(Route::Outputs { job: job("quote", "1"), wait_seconds: 0 }, &[])]);
    assert_refused(lost, "does not admit this key");
    assert_refused(world.member(&key), "does not admit this key");
    provider.enrol(&[&key]).unwrap();
    assert_refused(
        world.member(&key).unwrap().submit("quote", "2", &[1; 2]),
        "exhausted for this member",
    );

    assert_refused(second.submit("quote", "1", &[1; 6]), "exhausted in total");
    second.submit("quote", "1", &[1; 4]).unwrap();
    assert_eq!(second.outputs("quote", "1").unwrap(), [1, 1]);
    assert_refused(provider.enrol(&[&alice.key]), "already belongs to alice");
}
