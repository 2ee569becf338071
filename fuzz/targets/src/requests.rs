//! Requests to the default evaluator, from two parties, a member and the provider.

use std::rc::Rc;

use hushgate_core::{Server, plain_placements};
use hushgate_link::{PublicKey, SecretKey};
use hushgate_protocol::{Hash, manifest::Port, messages::Terms, route::Route, sealing::Receipt};
use hushgate_simulation::{Machine, Peer, Plan, and_program, job};

use crate::{
    direct::{self, Direct},
    manifest::small_plan,
};

const ALICE: u8 = 0;
const BOB: u8 = 1;
const MEMBER: u8 = 2;
const PROVIDER: u8 = 3;

pub type Request = (u8, Route, Vec<u8>);

/// Alice stores one port's rows, and grants them. A grant's `id` serves only once.
fn granting(function: &str, port: &str, rows: u64, content: &[u8], id: u8) -> [Request; 2] {
    let (key, input, version) = ([7; 32], String::from("kept"), Hash([1; 32]));
    let bits = 8 * content.len() as u32 / rows as u32;
    let ports = vec![Port { name: port.into(), bits, kind: String::new(), roles: Vec::new() }];
    let receipt = Receipt { format: 1, name: input.clone(), version, ports, rows };
    let terms = Terms {
        id: Hash([id; 32]),
        rows_per_member: Some(5),
        jobs: Some(["1".into(), "2".into()].into()),
        ..Peer::terms(&receipt, function, 9)
    };
    [
        (
            ALICE,
            Route::PutInput { input: input.clone(), version },
            receipt.seal(&key).seal(0, content),
        ),
        (ALICE, Route::Grant { input }, terms.encode(&key).to_vec()),
    ]
}

fn segment(first_row: u64, rows: usize) -> Request {
    let route = Route::Stream { job: job("xor", "1"), ports: Vec::new(), batch: 300, first_row };
    (BOB, route, vec![5; 16 * rows])
}

pub fn conversations() -> Vec<Vec<Request>> {
    let submit = |who, function, bytes| {
        (
            who,
            Route::Submit { job: job(function, "1"), ports: Vec::new(), batch: None, turn: None },
            vec![1; bytes],
        )
    };
    let ask = |who, route| (who, route, Vec::new());
    let outputs = |who, name| ask(who, Route::Outputs { job: job(name, "1"), wait_seconds: 1 });
    let (input, group) = (|| String::from("kept"), || String::from("customers"));
    let [put, grant] = granting("xor", "a", 2, &[1; 32], 1);
    let [_, for_one_job] = granting("xor", "a", 2, &[1; 32], 2);
    let once = (
        ALICE,
        Route::SubmitStored { job: job("xor", "2"), input: input(), batch: None, turn: None },
        for_one_job.2,
    );
    let [put_program, grant_program] = granting("quote", "programming", 1, &and_program(true), 1);
    vec![
        vec![
            put,
            grant,
            submit(BOB, "xor", 32),
            outputs(BOB, "xor"),
            once,
            ask(ALICE, Route::ListInputs),
        ],
        vec![
            put_program,
            grant_program,
            submit(MEMBER, "quote", 4),
            outputs(MEMBER, "quote"),
            ask(ALICE, Route::Revoke { input: input() }),
            ask(ALICE, Route::DeleteInput { input: input() }),
        ],
        vec![
            submit(ALICE, "sum", 6),
            submit(BOB, "sum", 4),
            (
                BOB,
                Route::Submit {
                    job: job("xor", "1"),
                    ports: vec!["b".into()],
                    batch: None,
                    turn: None,
                },
                vec![1; 32],
            ),
            ask(ALICE, Route::Cancel { job: job("xor", "1") }),
            ask(MEMBER, Route::Quote { nonce: Hash::default() }),
            (PROVIDER, Route::RemoveMembers { group: group() }, vec![1; 32]),
            ask(PROVIDER, Route::ListMembers { group: group() }),
        ],
        vec![
            submit(ALICE, "xor", 16),
            (
                ALICE,
                Route::Submit {
                    job: job("xor", "1"),
                    ports: Vec::new(),
                    batch: None,
                    turn: Some(1),
                },
                vec![3; 16],
            ),
            ask(BOB, Route::ListJobs { function: "xor".into(), after: Hash::default() }),
            ask(BOB, Route::Open { job: job("xor", "2") }),
            submit(BOB, "xor", 16),
            ask(
                BOB,
                Route::Certificate { job: job("xor", "1"), note: Hash::default(), wait_seconds: 1 },
            ),
        ],
        vec![
            (
                ALICE,
                Route::Submit {
                    job: job("xor", "1"),
                    ports: Vec::new(),
                    batch: Some(300),
                    turn: None,
                },
                vec![1; 16],
            ),
            segment(0, 256),
            segment(0, 256),
            segment(256, 44),
        ],
    ]
}

pub fn seeds() -> Vec<Vec<u8>> {
    conversations().into_iter().map(direct::script).collect()
}

thread_local! {
    // No link is ever open here, so the disk would otherwise keep its idle rate.
    static PLAN: Plan = small_plan().with("store/slow_when_idle", false);
    static MEMBERS_KEY: PublicKey = SecretKey::generate().public();
}

pub fn run(input: &[u8]) -> bool {
    let (plan, member) = (PLAN.with(Clone::clone), MEMBERS_KEY.with(Clone::clone));
    let [alice, bob, provider] = ["alice", "bob", "provider"].map(|it| plan.keys[it].public());
    let server = Server::new(provider, Rc::new(Machine::new(&plan)), plain_placements);
    let mut evaluator = Direct::provisioned(server, |_| (), &plan);
    evaluator.ask(provider, Route::AddMembers { group: "customers".into() }, &member.0);
    evaluator.play(&[alice, bob, member, provider], input)
}
