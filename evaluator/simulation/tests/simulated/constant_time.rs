//! Promise 1, on the release machine code of the whole evaluator.
//!
//! Valgrind follows the marked bytes from the peer through both TCP stacks, WireGuard, the store
//! and the engine, and back to the peer. The outputs must still carry the marks.

use std::hint::black_box;

use hushgate_link::SecretKey;
use hushgate_probes::memcheck::{
    leaks_in, mark_public, mark_secret, secret_bytes, under_valgrind_with,
};
use hushgate_protocol::Hash;

use hushgate_simulation::*;

pub const OPTIONS: [&str; 1] =
    [concat!("--suppressions=", env!("CARGO_MANIFEST_DIR"), "/tests/simulated/accepted-bits.supp")];

pub fn secret(bytes: Vec<u8>) -> Vec<u8> {
    mark_secret(&bytes);
    bytes
}

#[test]
fn no_secret_decides_a_branch_or_an_address_from_packet_to_packet() {
    under_valgrind_with(&OPTIONS, || {
        let program = and_program(true);
        let plan = Plan::new()
            .with("functions/quote/policy/secret/commitment", Hash::of(&program).to_string())
            .with("functions/sum/tables/0/rows/alice", 600)
            .with("store/circuit_memory_bytes", 100_000)
            .with("functions/xor/policy/stream", true)
            .with("store/tick_microseconds", 10_000);
        let (world, key) = (World::serving(plan), SecretKey::generate());
        world.party("provider").enrol(&[&key]).unwrap();
        let [mut alice, mut bob, mut carol] =
            ["alice", "bob", "carol"].map(|name| world.party(name));
        let mut member = world.member(&key).unwrap();
        let mut outputs = Vec::new();
        let leaks = leaks_in(|| {
            for (function, bytes) in [("xor", 16), ("xor", 16 * 300), ("heavy", 8 * 3)] {
                let (id, rows) = (bytes.to_string(), secret(pattern(bytes, 1)));
                for _ in ["once", "and again"] {
                    alice.submit(function, &id, &rows).unwrap();
                }
                assert!(alice.submit(function, &id, &secret(pattern(bytes, 2))).is_err());
                bob.submit(function, &id, &rows).unwrap();
                outputs.push(bob.outputs(function, &id).unwrap());
            }

            alice.submit("sum", "1", &secret(pattern(2 * 600, 3))).unwrap();
            let receipt = bob
                .put("rows", &[("value", 8), ("present", 1)], &secret(pattern(2 * 300, 4)))
                .unwrap();
            bob.submit_stored("sum", "1", &receipt).unwrap();
            outputs.push(carol.outputs("sum", "1").unwrap()[..2].to_vec());

            let receipt = alice
                .put("tariff", &[("programming", 8 * program.len())], &secret(program.clone()))
                .unwrap();
            alice.grant(&Peer::terms(&receipt, "quote", 9)).unwrap();
            member.submit("quote", "1", &[6, 3]).unwrap();
            outputs.push(member.outputs("quote", "1").unwrap());

            alice.submit("xor", "stream", &secret(pattern(16 * 300, 5))).unwrap();
            for (first, rows) in [(0, 256), (0, 256), (256, 44)] {
                let rows = secret(pattern(16 * rows, 6));
                outputs.push(bob.stream("stream", 300, first, &rows).unwrap());
            }
        });
        assert_eq!(leaks, 0);
        assert!(outputs.iter().all(|output| secret_bytes(output) == output.len()));

        let planted = || _ = black_box(black_box(&[0_u8; 256])[usize::from(outputs[0][0])]);
        assert!(leaks_in(planted) > 0);
        mark_public(&outputs[4]);
        assert_eq!(outputs[4], [2]);
    });
}
