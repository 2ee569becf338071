//! Many XOR sums at once, sharing what they have in common (Paar's greedy method).

use std::collections::BTreeMap;

use crate::{Logic, Wire};

/// The search is cubic, so a large map is cut into tiles of this many sums and wires.
const TILE_SUMS: usize = u64::BITS as usize;
const TILE_WIRES: usize = 32;

/// A wire, and a bit for each sum that still needs it.
type Column = (Wire, u64);

/// The XOR of each list of wires.
pub fn parities(logic: &mut Logic, sums: &[Vec<Wire>]) -> Vec<Wire> {
    let mut results = vec![Wire::ZERO; sums.len()];
    for (sums, results) in sums.chunks(TILE_SUMS).zip(results.chunks_mut(TILE_SUMS)) {
        for tile in columns(sums).chunks(TILE_WIRES) {
            for (wire, users) in share_pairs(logic, tile.to_vec()) {
                for (_, result) in
                    results.iter_mut().enumerate().filter(|(i, _)| users >> i & 1 == 1)
                {
                    *result = logic.xor(*result, wire);
                }
            }
        }
    }
    results
}

/// In order of first use, so that one map costs the same whichever wires it is given.
fn columns(sums: &[Vec<Wire>]) -> Vec<Column> {
    let (mut columns, mut positions) = (Vec::<Column>::new(), BTreeMap::new());
    for (index, sum) in sums.iter().enumerate() {
        for &wire in sum {
            let position = *positions.entry(wire).or_insert(columns.len());
            if position == columns.len() {
                columns.push((wire, 0));
            }
            columns[position].1 ^= 1 << index;
        }
    }
    columns
}

fn share_pairs(logic: &mut Logic, mut columns: Vec<Column>) -> Vec<Column> {
    loop {
        let pairs = (0..columns.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
        let shared = pairs.map(|(i, j)| (i, j, columns[i].1 & columns[j].1));
        match shared.max_by_key(|&(.., users)| users.count_ones()) {
            Some((i, j, users)) if users.count_ones() > 1 => {
                columns[i].1 ^= users;
                columns[j].1 ^= users;
                columns.push((logic.xor(columns[i].0, columns[j].0), users));
                columns.retain(|&(_, users)| users != 0);
            }
            _ => return columns,
        }
    }
}
