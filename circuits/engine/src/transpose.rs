//! Moves bits between packed rows and wires, for up to 64 wires and one group of rows at a time.
//! Only the counts of rows and wires, and the stride, are public.

use crate::lanes::Lanes;

pub const TILE_WIRES: usize = 64;

/// Holds either a word for each of 256 rows, or 256 rows for each of 64 wires.
pub type Tile = [Lanes; TILE_WIRES];

/// Fills `wires` from `rows` values that lie `stride` bytes apart.
#[inline(always)]
pub fn load(packed: &[u8], stride: usize, rows: usize, tile: &mut Tile, wires: &mut [Lanes]) {
    let width = wires.len().div_ceil(8);
    if stride == 0 || rows == 1 {
        let word = read_word(packed, width);
        for (index, wire) in wires.iter_mut().enumerate() {
            *wire = Lanes::broadcast(word >> index);
        }
        return;
    }
    for row in 0..rows {
        tile[row / 4].0[row % 4] = read_word(&packed[row * stride..], width);
    }
    transpose(tile);
    wires.copy_from_slice(&tile[..wires.len()]);
}

/// Writes `wires` as `rows` values that lie `stride` bytes apart.
#[inline(always)]
pub fn store(wires: &[Lanes], tile: &mut Tile, rows: usize, stride: usize, packed: &mut [u8]) {
    let width = wires.len().div_ceil(8);
    if rows == 1 {
        let word = wires.iter().rev().fold(0, |word, wire| word << 1 | wire.0[0] & 1);
        return write_word(word, width, packed);
    }
    tile[..wires.len()].copy_from_slice(wires);
    tile[wires.len()..].fill(Lanes::ZERO);
    transpose(tile);
    for row in 0..rows {
        write_word(tile[row / 4].0[row % 4], width, &mut packed[row * stride..]);
    }
}

/// The low `width` bytes of the result are the value. The others are whatever follows it.
#[inline(always)]
fn read_word(packed: &[u8], width: usize) -> u64 {
    match packed.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => packed[..width].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[inline(always)]
fn write_word(word: u64, width: usize, packed: &mut [u8]) {
    if width == 8 {
        return packed[..8].copy_from_slice(&word.to_le_bytes());
    }
    for (index, byte) in packed[..width].iter_mut().enumerate() {
        *byte = (word >> (8 * index)) as u8;
    }
}

/// Transposes four 64 by 64 bit matrices, one in each word. Eight wires fit in registers, so each
/// pass over the tile does three of the six rounds.
#[inline(always)]
fn transpose(tile: &mut Tile) {
    for first in 0..8 {
        three_rounds::<8>(tile, first);
    }
    for first in 0..8 {
        three_rounds::<1>(tile, 8 * first);
    }
}

#[inline(always)]
fn three_rounds<const STEP: usize>(tile: &mut Tile, first: usize) {
    let mut eight: [Lanes; 8] = std::array::from_fn(|index| tile[first + index * STEP]);
    for (distance, lows) in [(4, [0, 1, 2, 3]), (2, [0, 1, 4, 5]), (1, [0, 2, 4, 6])] {
        let shift = distance * STEP;
        let low_halves = u64::MAX / ((1 << shift) + 1);
        for low in lows {
            let high = low + distance;
            let moved =
                (eight[low].map(|word| word >> shift) ^ eight[high]) & Lanes([low_halves; 4]);
            eight[high] = eight[high] ^ moved;
            eight[low] = eight[low] ^ moved.map(|word| word << shift);
        }
    }
    for (index, lanes) in eight.into_iter().enumerate() {
        tile[first + index * STEP] = lanes;
    }
}
