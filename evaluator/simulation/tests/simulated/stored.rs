//! Promise 8: stored inputs belong to their owner, even against the provider and the disk.

use std::task::Poll;

use hushgate_link::{SecretKey, random_bytes};
use hushgate_memory_disk::MemoryDisk;
use hushgate_protocol::{messages::Terms, route::Route, sealing::Receipt};
use hushgate_store::{CHUNK_BYTES, Geometry, Lifetime, ObjectId, Store};

use hushgate_simulation::*;

const A: [(&str, usize); 1] = [("a", 128)];

/// The store as the provider can open it, with the key that it derived itself.
struct Provider {
    store: Store,
    disk: MemoryDisk,
}

impl Provider {
    fn open(mut disk: MemoryDisk) -> Self {
        let geometry = Geometry::new(1 << 20, 600_000, ms(1)).unwrap();
        Self { store: Store::open(&STORE_KEY, geometry, random_bytes(), &mut disk).unwrap(), disk }
    }

    fn until_ready(
        &mut self,
        mut poll: impl FnMut(&mut Store) -> Poll<Result<(), hushgate_store::Error>>,
    ) {
        while poll(&mut self.store).map(Result::unwrap).is_pending() {
            self.store.tick(&mut self.disk).unwrap();
        }
    }

    fn read(&mut self, id: &ObjectId) -> Vec<u8> {
        let mut content = vec![[0; CHUNK_BYTES]; self.store.find(id).unwrap().chunks as usize];
        let mut reader = self.store.reader(id).unwrap();
        content
            .iter_mut()
            .for_each(|chunk| self.until_ready(|store| store.read(&mut reader, chunk)));
        content.concat()
    }

    fn write(&mut self, id: ObjectId, receipt: &Receipt, content: &[u8]) {
        let (chunks, _) = content.as_chunks();
        let mut writer = self
            .store
            .create(id, &receipt.version.0, chunks.len() as u32, Lifetime::Durable)
            .unwrap();
        chunks.iter().for_each(|chunk| self.until_ready(|store| store.append(&mut writer, chunk)));
        let change = self.store.commit(writer).unwrap();
        self.until_ready(|_| change.poll());
    }
}

fn id(plan: &Plan, owner: &str, name: &str) -> ObjectId {
    ObjectId::new(plan.keys[owner].public().0, name).unwrap()
}

#[test]
fn an_input_outlives_a_crash_and_a_new_manifest_but_its_grant_does_not() {
    let (world, rows) = (World::serving(Plan::new()), pattern(16 * 40_000, 1));
    let mut alice = world.party("alice");
    let receipt = alice.put("table", &A, &rows).unwrap();
    let crashed = world.disk().crashed(3);
    alice.grant(&Peer::terms(&receipt, "xor", 1 << 20)).unwrap();

    let world = World::restarted(world.plan.clone().with("limits/links", 99), crashed);
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    assert_eq!(
        alice.list().iter().map(|it| (it.version, it.grant.is_some())).collect::<Vec<_>>(),
        [(receipt.version, false)]
    );
    assert_eq!(bob.list(), []);
    bob.submit_for("xor", "1", &[1; 16], 40_000).unwrap();
    assert_eq!(bob.status("xor", "1").missing, ["alice"]);
    alice.grant(&Peer::terms(&receipt, "xor", 40_000)).unwrap();
    assert!(bob.outputs("xor", "1").unwrap() == xor(&rows, &[1]));
}

#[test]
fn a_grant_holds_to_its_functions_jobs_and_rows() {
    let world = World::serving(
        Plan::new().with("functions/twin", Plan::new().manifest["functions"]["xor"].clone()),
    );
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    let receipt = alice.put("key", &A, &[1; 16]).unwrap();
    assert_refused(alice.grant(&Peer::terms(&receipt, "heavy", 5)), "another length or type");
    let terms = Terms {
        jobs: Some(["1", "2", "3"].map(String::from).into()),
        ..Peer::terms(&receipt, "xor", 5)
    };
    alice.grant(&terms).unwrap();
    for (function, id, rows, runs) in [
        ("twin", "1", 1, false),
        ("xor", "9", 1, false),
        ("xor", "1", 3, true),
        ("xor", "2", 3, false),
        ("xor", "3", 2, true),
    ] {
        bob.submit(function, id, &vec![2; 16 * rows]).unwrap();
        assert_eq!(bob.status(function, id).missing.is_empty(), runs, "{function} {id}");
        // Sending the grant again refills nothing.
        alice.grant(&terms).unwrap();
    }
    assert!(bob.status("xor", "2").detail.contains("exhausted"));
    assert_eq!(alice.list()[0].grant.as_ref().unwrap().rows_left, 0);
    assert_eq!(bob.outputs("xor", "3").unwrap(), [3; 32]);
}

#[test]
fn revoking_replacing_or_deleting_ends_a_grant() {
    let world = World::serving(Plan::new());
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    for id in ["revoke", "replace", "delete"] {
        let receipt = alice.put("key", &A, &[1; 16]).unwrap();
        alice.grant(&Peer::terms(&receipt, "xor", 5)).unwrap();
        match id {
            "revoke" => drop(alice.ask(Route::Revoke { input: "key".into() }, &[]).unwrap()),
            "replace" => drop(alice.put("key", &A, &[2; 16]).unwrap()),
            _ => drop(alice.ask(Route::DeleteInput { input: "key".into() }, &[]).unwrap()),
        }
        bob.submit("xor", id, &[0; 16]).unwrap();
        assert_eq!(bob.status("xor", id).missing, ["alice"]);
        alice.ask(Route::Cancel { job: job("xor", id) }, &[]).unwrap();
    }
    assert_eq!(alice.list(), []);
}

#[test]
fn two_grants_never_cover_one_input_of_one_job() {
    let world = World::serving(Plan::new());
    let (mut alice, mut bob) = (world.party("alice"), world.party("bob"));
    let [first, second] = [("a", 1), ("b", 2)].map(|(name, it)| alice.put(name, &A, &[it; 16]));
    let terms = |receipt: &Result<Receipt, _>, jobs: &[&str]| Terms {
        jobs: (!jobs.is_empty()).then(|| jobs.iter().map(|it| it.to_string()).collect()),
        ..Peer::terms(receipt.as_ref().unwrap(), "xor", 5)
    };
    for (own, other) in [(&[][..], &[][..]), (&[], &["2"]), (&["1"], &[]), (&["1"], &["1", "2"])] {
        alice.grant(&terms(&first, own)).unwrap();
        assert_refused(alice.grant(&terms(&second, other)), "a is granted to xor already");
    }
    alice.grant(&terms(&second, &["2"])).unwrap();
    for (id, expected) in [("1", 1), ("2", 2)] {
        bob.submit("xor", id, &[0; 16]).unwrap();
        assert_eq!(bob.outputs("xor", id).unwrap(), [expected; 16]);
    }
}

#[test]
fn a_grant_for_a_function_with_noise_needs_an_epsilon() {
    let world = World::serving(Plan::new().with_noise());
    let mut bob = world.party("bob");
    let receipt = bob.put("ward", &[("value", 8), ("present", 1)], &[0; 600]).unwrap();
    let terms = Peer::terms(&receipt, "sum", 300);
    assert_refused(bob.grant(&terms), "needs `epsilon=`");
    bob.grant(&Terms { epsilon_millionths: Some(1), ..terms }).unwrap();
}

#[test]
fn an_input_stays_as_it_is_while_a_job_has_it() {
    let world = World::serving(Plan::new());
    let (mut alice, mut bob, input) = (world.party("alice"), world.party("bob"), || "x".into());
    for (id, bytes) in [("value", 16), ("table", 32)] {
        let receipt = alice.put("x", &A, &vec![1; bytes]).unwrap();
        alice.submit_stored("xor", id, &receipt).unwrap();
        let cause = format!("job xor/{id}");
        assert_refused(alice.ask(Route::Revoke { input: input() }, &[]), &cause);
        assert_refused(alice.ask(Route::DeleteInput { input: input() }, &[]), &cause);
        assert_refused(alice.put("x", &A, &vec![2; bytes]), &cause);
        bob.submit("xor", id, &vec![0; bytes]).unwrap();
        assert_eq!(bob.outputs("xor", id).unwrap(), vec![1; bytes]);
    }

    let receipt = alice.put("x", &A, &pattern(16 * 40_000, 1)).unwrap();
    alice.grant(&Peer::terms(&receipt, "xor", 40_000)).unwrap();
    bob.submit_for("xor", "granted", &[0; 16], 40_000).unwrap();
    assert_refused(alice.ask(Route::DeleteInput { input: input() }, &[]), "has started");
    assert!(bob.outputs("xor", "granted").unwrap() == pattern(16 * 40_000, 1));
    alice.ask(Route::DeleteInput { input: input() }, &[]).unwrap();
}

#[test]
fn a_rolled_back_disk_is_reported_to_the_owner() {
    let world = World::serving(Plan::new());
    let mut alice = world.party("alice");
    let empty = world.disk();
    alice.put("key", &A, &[1; 16]).unwrap();
    let earlier = world.disk();
    let terms = Peer::terms(&alice.put("key", &A, &[2; 16]).unwrap(), "xor", 1);
    assert_refused(
        World::restarted(world.plan.clone(), earlier).party("alice").grant(&terms),
        "is stale",
    );
    assert_refused(
        World::restarted(world.plan.clone(), empty).party("alice").grant(&terms),
        "is missing",
    );
}

#[test]
fn a_full_store_refuses_the_new_input_and_keeps_the_old() {
    let world = World::serving(Plan::new());
    let (mut alice, mut bob, rows) =
        (world.party("alice"), world.party("bob"), pattern(16 * 40_000, 1));
    let receipt = alice.put("table", &A, &rows).unwrap();
    assert_refused(alice.put("table", &A, &pattern(16 * 40_000, 2)), "the store is full");
    alice.submit_stored("xor", "1", &receipt).unwrap();
    bob.submit_for("xor", "1", &[0; 16], 40_000).unwrap();
    assert!(bob.outputs("xor", "1").unwrap() == rows);
}

#[test]
fn the_provider_cannot_read_a_stored_input_or_use_it_under_its_own_manifest() {
    let (world, rows) = (World::serving(Plan::new()), pattern(16 * 1000, 1));
    let receipt = world.party("alice").put("table", &A, &rows).unwrap();
    let mut provider = Provider::open(world.disk());
    let sealed = provider.read(&id(&world.plan, "alice", "table"));
    assert!(sealed.len() >= rows.len());
    assert!(!sealed.windows(16).any(|window| rows.chunks(16).take(20).any(|row| row == window)));

    // It names a key of its own "alice", files the input under it, and knows the receipt.
    let mut plan = world.plan.clone();
    plan.keys.insert("alice", SecretKey::generate());
    let plan = plan.clone().with("parties/alice", plan.keys["alice"].public().to_string());
    provider.write(id(&plan, "alice", "table"), &receipt, &sealed);
    let world = World::restarted(plan, provider.disk);
    assert_refused(world.party("alice").submit_stored("xor", "1", &receipt), "cannot be read");
    assert_eq!(world.party("bob").status("xor", "1").missing, ["alice", "bob"]);
}

#[test]
fn the_provider_cannot_change_reorder_or_swap_a_stored_input() {
    const SEALED_CHUNK: usize = 4096 + 16;
    let world = World::serving(Plan::new());
    let mut alice = world.party("alice");
    let receipt = alice.put("table", &A, &pattern(16 * 1024, 1)).unwrap();
    alice.put("other", &A, &pattern(16 * 1024, 2)).unwrap();
    let mut provider = Provider::open(world.disk());
    let [good, other] =
        ["table", "other"].map(|name| provider.read(&id(&world.plan, "alice", name)));
    let (mut flipped, mut reordered) = (good.clone(), good.clone());
    flipped[3 * SEALED_CHUNK + 5] ^= 1;
    reordered[SEALED_CHUNK..3 * SEALED_CHUNK].rotate_left(SEALED_CHUNK);
    let shortened = good[..2 * CHUNK_BYTES].to_vec();
    for (content, is_good) in
        [(good, true), (flipped, false), (reordered, false), (other, false), (shortened, false)]
    {
        provider.write(id(&world.plan, "alice", "table"), &receipt, &content);
        let world = World::restarted(world.plan.clone(), provider.disk.clone());
        let mut bob = world.party("bob");
        bob.submit_for("xor", "1", &[0; 16], 1024).unwrap();
        let outcome = world
            .party("alice")
            .submit_stored("xor", "1", &receipt)
            .and_then(|_| bob.outputs("xor", "1"));
        match is_good {
            true => assert!(outcome.unwrap() == pattern(16 * 1024, 1)),
            false => assert_refused(outcome, "cannot be read"),
        }
    }
}
