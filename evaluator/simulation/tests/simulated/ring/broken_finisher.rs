//! A finisher that is not ours. It has alice's key, makes quotes at will, and keeps all it gets.

use std::{cell::RefCell, rc::Rc, time::Duration};

use hushgate_client::ring::{Greeting, roster};
use hushgate_link::{
    Address, Admission, Host, Listener, Node, Refusal,
    http::{Head, Response, Service},
};
use hushgate_protocol::messages::json;

use super::*;

const PORT: u16 = 9;

type Received = (PublicKey, AnyRoute, Vec<u8>);

struct Broken {
    plan: Plan,
    key: PublicKey,
    forgery: Forgery,
    credentials: BTreeMap<String, Credential>,
    received: Rc<RefCell<Vec<Received>>>,
}

impl Broken {
    fn roster(&self) -> Option<Hash> {
        let all = self.credentials.iter().map(|(party, it)| (party.clone(), it.evidence.evaluator));
        let all: BTreeMap<_, _> = all.chain([("alice".into(), self.key)]).collect();
        (all.len() == PARTIES.len()).then(|| roster(&all))
    }
}

impl Service for Broken {
    type Exchange = Received;

    fn admit(&self, _: &PublicKey) -> Result<Admission, Refusal> {
        Ok(Admission { rate: 1000, links_for_key: 8, links_in_all: 64, connections: 16 })
    }

    fn begin(&mut self, peer: &PublicKey, head: &Head) -> Result<Received, Response> {
        Ok((*peer, AnyRoute::parse(&head.method, &head.target).unwrap(), Vec::new()))
    }

    fn receive(&mut self, (_, _, body): &mut Received, bytes: &[u8]) -> usize {
        body.extend(bytes);
        bytes.len()
    }

    fn respond(&mut self, exchange: &mut Received) -> Option<Response> {
        self.received.borrow_mut().push(exchange.clone());
        let AnyRoute::Ring { request } = &exchange.1 else { panic!("{:?}", exchange.1) };
        Some(match request {
            Request::Greet { nonce } => json(&Greeting {
                credential: self.forgery.credential(&self.plan, self.key, *nonce),
                challenge: Hash::default(),
            }),
            Request::Present => {
                let credential: Credential = serde_json::from_slice(&exchange.2).unwrap();
                self.credentials.entry(credential.party.clone()).or_insert(credential);
                json(&())
            }
            Request::Standing => json(&Standing { roster: self.roster(), ..Standing::default() }),
            Request::Credentials => json(&self.credentials.values().collect::<Vec<_>>()),
            _ => json(&()),
        })
    }

    fn delivered(&mut self, _: Received) {}
}

struct Serving(Listener<Broken>);

impl Node for Serving {
    fn tick(&mut self, now: Duration, host: &mut dyn Host) {
        self.0.tick(now, host);
    }

    fn receive(&mut self, now: Duration, from: Address, datagram: &[u8], host: &mut dyn Host) {
        self.0.receive(now, from, datagram, host);
    }

    fn next_tick(&self, now: Duration) -> Duration {
        self.0.next_tick(now)
    }

    fn work(&mut self, now: Duration, _: Duration, deadline: Duration) {
        self.0.serve(now);
        self.0.prepare(now, deadline);
    }
}

/// Starts one, which passes off `planted` as siblings. Returns all that it receives.
fn start(world: &World, forgery: Forgery, planted: &[Forgery]) -> Rc<RefCell<Vec<Received>>> {
    let (secret, plan, received) = (SecretKey::generate(), world.plan.clone(), Rc::default());
    let plant = |it: &Forgery| {
        (it.party.into(), it.credential(&plan, SecretKey::generate().public(), Hash::default()))
    };
    let credentials = planted.iter().map(plant).collect();
    let service =
        Broken { plan, key: secret.public(), forgery, credentials, received: Rc::clone(&received) };
    world.with_node(PORT, Box::new(Serving(Listener::new(secret, service))));
    received
}

/// Chi-squared for 255 degrees of freedom, which chance takes out of range once in 10^8 times.
fn looks_uniform(words: impl Iterator<Item = u32>) -> bool {
    let mut counts = [0.0; 256];
    words.flat_map(u32::to_le_bytes).for_each(|byte| counts[usize::from(byte)] += 1.0);
    let mean = counts.iter().sum::<f64>() / 256.0;
    (140.0..410.0).contains(&counts.iter().map(|it| (it - mean).powi(2) / mean).sum::<f64>())
}

#[test]
fn all_that_it_receives_is_uniformly_random_but_for_the_total() {
    const JOBS: usize = 1000;
    let world = World::unprovisioned(plan(), 0);
    let received = start(&world, Forgery::perfect(&world.plan, "alice"), &[]);
    let mut parties = [1, 2, 3].map(|index| {
        let mut party =
            world.with_evaluator(1 + index as u16, None).provisioned().party(PARTIES[index]);
        claim(&mut party, PORT).unwrap();
        party
    });
    // The same rows in every job, so a mask that is weak or used twice shows at once.
    for id in 0..JOBS {
        for (party, value) in parties.iter_mut().zip([0, 1, 200]) {
            give(party, &id.to_string(), value).unwrap();
        }
    }
    assert_refused(give(&mut parties[0], "0", 1), "different submission");

    let shares = parties.each_ref().map(|party| {
        let received = received.borrow();
        let own: Vec<_> = received.iter().filter(|it| it.0 == party.evaluator()).collect();
        assert!(matches!(own[0].1, AnyRoute::Ring { request: Request::Greet { .. } }));
        assert_eq!((own[0].2.len(), &own[1].1), (0, &ring(Request::Present)));
        let bodies = own[2..].iter().map(|it| it.2.clone()).filter(|body| !body.is_empty());
        bodies.map(|body| u32::from_le_bytes(body.try_into().unwrap())).collect::<Vec<_>>()
    });
    assert!(shares.iter().all(|own| own.len() == JOBS));
    let combined = |weights: [i32; 3]| {
        let term = move |sum: u32, (own, weight): (u32, i32)| {
            sum.wrapping_add(own.wrapping_mul(weight as u32))
        };
        let shares = &shares;
        (0..JOBS).map(move |job| shares.iter().map(|it| it[job]).zip(weights).fold(0, term))
    };
    assert!(combined([1, 1, 1]).all(|total| total == 201));
    assert!(!looks_uniform(combined([1, 1, 1])));
    for mut weights in [[1, 0, 0], [1, 1, 0], [1, -1, 0]] {
        for _ in 0..3 {
            weights.rotate_left(1);
            assert!(looks_uniform(combined(weights)), "{weights:?}");
        }
    }
}

/// What bob's enclave sends to such a finisher, and why it then takes no rows.
fn outcome(
    world: &World,
    bob: &mut Peer,
    own: Forgery,
    planted: &[Forgery],
) -> (Vec<AnyRoute>, Result<(), String>) {
    let received = start(world, own, planted);
    claim(bob, PORT).unwrap();
    world.pass(ms(500));
    let (trouble, reply) = (standing(bob).trouble, give(bob, "1", 1));
    let routes: Vec<_> = received.borrow().iter().map(|it| it.1.clone()).collect();
    let has_share =
        routes.iter().any(|it| matches!(it, AnyRoute::Ring { request: Request::Share { .. } }));
    assert_eq!((reply.is_ok(), has_share), (trouble.is_none(), trouble.is_none()));
    (routes, trouble.map_or(Ok(()), Err))
}

#[test]
fn one_that_does_not_verify_gets_nothing_but_a_nonce() {
    let world = World::serving(plan());
    let mut bob = world.party("bob");
    for (forgery, cause) in Forgery::flawed(&world.plan, "alice") {
        let (routes, reply) = outcome(&world, &mut bob, forgery, &[]);
        let is_greeting = |it| matches!(it, &AnyRoute::Ring { request: Request::Greet { .. } });
        assert!(!routes.is_empty() && routes.iter().all(is_greeting));
        assert_refused(reply, cause);
    }
}

/// With enclaves of its own in the other seats, it would know all of bob's masks.
#[test]
fn it_cannot_stand_in_for_another_partys_enclave() {
    let world = World::serving(plan());
    let mut bob = world.party("bob");
    let [alice, carol, dave] =
        ["alice", "carol", "dave"].map(|it| Forgery::perfect(&world.plan, it));
    let [measurement, manifest, _, voucher] = Forgery::flawed(&world.plan, "carol");
    let by_alice = (Forgery { key: alice.key.clone(), ..carol.clone() }, "carol has not vouched");
    for (planted, cause) in [measurement, manifest, voucher, by_alice] {
        assert_refused(outcome(&world, &mut bob, alice.clone(), &[planted, dave.clone()]).1, cause);
    }
    outcome(&world, &mut bob, alice, &[carol, dave]).1.unwrap();
}
