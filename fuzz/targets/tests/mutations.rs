//! Each fuzz target on its seeds, and on seeded mutations of them.

use std::{panic, sync::mpsc, thread, time::Duration};

use hushgate_fuzz_targets::TARGETS;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const EXTREMES: [&[u8]; 6] =
    [&[0; 4], &[0xff; 4], &[0xff; 8], b"0", b"4294967295", b"18446744073709551615"];

fn mutate(input: &mut Vec<u8>, random: &mut ChaCha8Rng) {
    let [at, from] = [(); 2].map(|()| random.random_range(0..input.len()));
    let piece = match random.random_range(0..4) {
        0 => vec![input[at] ^ 1 << random.random_range(0..8)],
        1 => vec![random.random()],
        2 => EXTREMES[random.random_range(0..EXTREMES.len())].to_vec(),
        _ => input[from..].iter().copied().take(random.random_range(1..16)).collect(),
    };
    let replaced = if random.random_bool(0.7) { piece.len() } else { random.random_range(0..8) };
    input.splice(at..input.len().min(at + replaced), piece);
}

#[test]
fn seeds_are_accepted_and_no_mutation_breaks_a_target() {
    for target in TARGETS {
        let (name, seeds, mut random) =
            (target.name, (target.seeds)(), ChaCha8Rng::seed_from_u64(1));
        for (number, seed) in seeds.iter().enumerate() {
            assert!((target.run)(seed), "{name} refuses its seed {number}");
        }
        let mut refused = 0;
        for seed in seeds.iter().cycle().take(target.quick_runs) {
            let mut input = seed.clone();
            (0..random.random_range(1..4)).for_each(|_| mutate(&mut input, &mut random));
            let accepted = panic::catch_unwind(|| (target.run)(&input))
                .unwrap_or_else(|_| panic!("{name} fails on b\"{}\"", input.escape_ascii()));
            refused += usize::from(!accepted);
        }
        assert!(refused > 0, "{name} refuses nothing");
    }
}

#[test]
fn a_luks_header_cannot_ask_for_hours_of_key_derivation() {
    let image = TARGETS.iter().find(|target| target.name == "image").unwrap();
    let seed = (image.seeds)().remove(0);
    let json = seed.utf8_chunks().next().unwrap().valid();
    let slow = json.replace("\"iterations\":1000", "\"iterations\":4294967295");
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send((image.run)(slow.as_bytes())));
    assert_eq!(receiver.recv_timeout(Duration::from_secs(30)), Ok(false));
}
