//! Sorting, merging and routing, as networks. Keys fall: the greatest comes first, so rows of zeros
//! end up last.
//!
//! Two rows can meet only if they have the same lane in two groups. So before a stage on a bit of
//! the row's number that says its lane, that bit is traded for one that says its group.

use std::sync::Arc;

use hushgate_engine::sliced::Lanes;

use crate::{
    crew::Host,
    kernels::{self, Action, lanes_with},
    network::{self, Stage, position_bits},
    pace::spend,
    table::{LANE_BITS, NEW_PLANE_NANOSECONDS, Table, collect, concatenate},
};

/// Sorts runs whose lengths are powers of two, and merges them, so that no padding is sorted.
pub async fn sort(host: &impl Host, table: Table, key_bits: usize) -> Table {
    let (length, mut groups, mut sorted) = (table.len(), table.into_iter(), Table::new());
    for bits in (1..=length.ilog2() as usize).filter(|bits| length >> bits & 1 == 1) {
        let run = collect(1 << bits, groups.by_ref()).await;
        let run = network::run(host, run, &bitonic_sort(bits, key_bits)).await;
        sorted = if sorted.is_empty() { run } else { merge(host, run, sorted, key_bits).await };
    }
    sorted
}

/// Sorts by any planes, each listed once. The last matters most, and some are inverted.
pub async fn sort_by(host: &impl Host, table: Table, mut order: Vec<(usize, bool)>) -> Table {
    let (key_bits, mut back) = (order.len(), vec![None; table[0].len()]);
    order
        .iter()
        .enumerate()
        .for_each(|(at, &(plane, inverted))| back[plane] = Some((at, inverted)));
    let place = |(plane, known): (usize, Option<_>)| {
        order.extend(known.is_none().then_some((plane, false)));
        known.unwrap_or((order.len() - 1, false))
    };
    let back: Vec<_> = back.into_iter().enumerate().map(place).collect();
    rearrange(sort(host, rearrange(table, &order).await, key_bits).await, &back).await
}

async fn rearrange(mut table: Table, order: &[(usize, bool)]) -> Table {
    for group in &mut table {
        let plane = |&(at, inverted): &(usize, bool)| {
            Lanes(group[at].0.map(|it| if inverted { !it } else { it }))
        };
        *group = order.iter().map(plane).collect();
        spend(order.len() * NEW_PLANE_NANOSECONDS).await;
    }
    table
}

/// Both tables must be sorted. One of them backwards after the other is a bitonic sequence.
pub async fn merge(host: &impl Host, first: Table, second: Table, key_bits: usize) -> Table {
    let (longer, mut shorter) =
        if first.len() < second.len() { (second, first) } else { (first, second) };
    for group in &mut shorter {
        kernels::reverse(Arc::make_mut(group));
        spend(50 + 8 * group.len()).await;
    }
    let shorter = collect(shorter.len(), shorter.into_iter().rev()).await;
    let table = concatenate(longer, shorter).await;
    let bits = LANE_BITS + position_bits(table.len());
    let order = Action::Order { key_bits, reversed: Lanes::ZERO };
    network::run(host, table, &butterfly((0..bits).rev(), |_| order)).await
}

/// Moves each row that has a 1 in plane 0 to the place in the planes after it, which counts from
/// the table's end. The rows keep their order. They must either go to the table's first places or,
/// to `spread` them, come from there.
pub async fn route(host: &impl Host, table: Table, spread: bool) -> Table {
    let bits = LANE_BITS + position_bits(table.len());
    let order = (0..bits).map(|bit| if spread { bits - 1 - bit } else { bit });
    network::run(host, table, &butterfly(order, |bit| Action::Steer { plane: 1 + bit })).await
}

/// One stage for each bit of the row's number. The lane bits must come one after the other.
fn butterfly(bits: impl Iterator<Item = usize>, action: impl Fn(usize) -> Action) -> Vec<Stage> {
    let (mut stages, mut trades) = (Vec::new(), Vec::new());
    for bit in bits {
        if bit < LANE_BITS {
            trades.push(Stage::new(0, Action::Trade { lane_bit: bit }));
            stages.extend(trades.last());
        }
        stages.push(Stage::new(bit.saturating_sub(LANE_BITS), action(bit)));
        if trades.len() == LANE_BITS {
            stages.extend(trades.drain(..).rev());
        }
    }
    stages
}

/// Where a bit of the row's number is held: below [`LANE_BITS`] in the lane, and from there on in
/// the group's position.
type Place = usize;

enum Move {
    Compare { place: Place, reversed_by: Option<Place> },
    Trade { lane: Place, place: Place },
}

/// Batcher's network for `2 ^ group_bits` groups. It uses the low bits of the row's number most, so
/// these start out in the position, and the lanes have the high ones. That saves two thirds of the
/// trades.
fn bitonic_sort(group_bits: usize, key_bits: usize) -> Vec<Stage> {
    let bits = LANE_BITS + group_bits;
    let mut held: Vec<usize> = (0..bits).map(|place| (place + group_bits) % bits).collect();
    let place_of = |held: &[usize], bit| held.iter().position(|&it| it == bit);
    let (mut moves, mut last) = (Vec::new(), LANE_BITS);
    for (phase, bit) in (1..=bits).flat_map(|phase| (0..phase).rev().map(move |bit| (phase, bit))) {
        match place_of(&held, bit).expect("each bit is held") {
            // The bit that was just used is the one that will be needed last.
            lane @ ..LANE_BITS => {
                moves.push(Move::Trade { lane, place: last });
                held.swap(lane, last);
            }
            place => last = place,
        }
        moves.push(Move::Compare { place: last, reversed_by: place_of(&held, phase) });
    }
    for lane in 0..LANE_BITS {
        let stray = (LANE_BITS..bits).find(|&place| held[place] < LANE_BITS);
        if let Some(place) = stray.filter(|_| held[lane] >= LANE_BITS) {
            moves.push(Move::Trade { lane, place });
            held.swap(lane, place);
        }
    }
    // The rows come in any order, so each place may as well be named for the bit that it ends with.
    let position = |place: Place| held[place] - LANE_BITS;
    let stage = |step: Move| match step {
        Move::Trade { lane, place } => {
            Stage::new(position(place), Action::Trade { lane_bit: held[lane] })
        }
        Move::Compare { place, reversed_by } => {
            let (reversed, turned_by) = match reversed_by {
                None => (Lanes::ZERO, 0),
                Some(lane @ ..LANE_BITS) => (lanes_with(held[lane]), 0),
                Some(other) => (Lanes::ZERO, 1 << position(other)),
            };
            Stage { turned_by, ..Stage::new(position(place), Action::Order { key_bits, reversed }) }
        }
    };
    moves.into_iter().map(stage).collect()
}
