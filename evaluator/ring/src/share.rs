//! One party's sums under masks. Only their layout and the number of parties are public.
//!
//! A sum travels in whole bytes and wraps there, so every bit of a share is uniformly random.

use std::{collections::VecDeque, sync::Arc};

use hushgate_core::{program::Totals, work::spend};
use hushgate_protocol::{Hash, manifest::Sum};
use ring::{aead, hmac};

const SUMS_PER_PIECE: usize = 256;

/// What a contributor shares with each of the others, for one boot of them all.
pub struct Masks {
    pub roster: Hash,
    /// Each key, and whether its mask is added: the other of the pair subtracts it.
    pub pairs: Vec<(hmac::Key, bool)>,
}

fn width(sum: &Sum) -> usize {
    sum.total_bits.div_ceil(8) as usize
}

/// Each key stream, and whether it is added.
pub struct Masking(Vec<(aead::LessSafeKey, bool)>);

impl Masking {
    /// The caller sees to it that `job` masks no other sums.
    pub fn new(masks: &Masks, job: &str) -> Self {
        let stream = |(pair, is_added): &(hmac::Key, bool)| {
            let key = hmac::sign(pair, job.as_bytes());
            let key = aead::UnboundKey::new(&aead::CHACHA20_POLY1305, key.as_ref());
            (aead::LessSafeKey::new(key.expect("a tag has a key's length")), *is_added)
        };
        Self(masks.pairs.iter().map(stream).collect())
    }

    pub async fn of(self, mut totals: Totals) -> VecDeque<Arc<Vec<u8>>> {
        let mut pieces = VecDeque::new();
        for (sum, totals) in totals.ports() {
            for totals in totals.chunks_mut(SUMS_PER_PIECE) {
                spend((500 + 20 * totals.len()) * (self.0.len() + 1)).await;
                for (stream, is_added) in &self.0 {
                    apply(stream, pieces.len() as u64, *is_added, totals);
                }
                let mut piece = Vec::with_capacity(totals.len() * width(sum));
                totals.iter().for_each(|total| piece.extend(&total.to_le_bytes()[..width(sum)]));
                pieces.push_back(Arc::new(piece));
            }
        }
        pieces
    }
}

/// The mask is ChaCha20's key stream, which is what encrypting zeros gives.
fn apply(stream: &aead::LessSafeKey, piece: u64, is_added: bool, totals: &mut [u128]) {
    let mut nonce = [0; aead::NONCE_LEN];
    nonce[..8].copy_from_slice(&piece.to_le_bytes());
    let mut masks = vec![[0; 16]; totals.len()];
    let nonce = aead::Nonce::assume_unique_for_key(nonce);
    let _tag = stream
        .seal_in_place_separate_tag(nonce, aead::Aad::empty(), masks.as_flattened_mut())
        .expect("a piece is far below the cipher's limit");
    for (total, mask) in totals.iter_mut().zip(masks.into_iter().map(u128::from_le_bytes)) {
        *total = if is_added { total.wrapping_add(mask) } else { total.wrapping_sub(mask) };
    }
}

/// A share that is arriving at the finisher.
pub struct Unpacking {
    pub totals: Totals,
    /// The port, the sum within it and the byte within that, which come next.
    next: (usize, usize, usize),
}

impl Unpacking {
    pub fn new(sums: &[Sum]) -> Self {
        Self { totals: Totals::new(sums), next: (0, 0, 0) }
    }

    pub fn bytes(sums: &[Sum]) -> u64 {
        sums.iter().map(|sum| u64::from(sum.count) * width(sum) as u64).sum()
    }

    pub fn receive(&mut self, mut bytes: &[u8]) {
        let (port, index, offset) = &mut self.next;
        while let Some((sum, totals)) = self.totals.ports().get_mut(*port) {
            for total in &mut totals[*index..] {
                while *offset < width(sum) {
                    let Some(byte) = bytes.split_off_first() else { return };
                    *total |= u128::from(*byte) << (8 * *offset);
                    *offset += 1;
                }
                (*index, *offset) = (*index + 1, 0);
            }
            (*port, *index) = (*port + 1, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use hushgate_core::work::at_once;

    use super::*;

    const SUMS: [Sum; 3] = [
        Sum { count: 700, bits: 3, total_bits: 5 },
        Sum { count: 1, bits: 64, total_bits: 128 },
        Sum { count: 512, bits: 20, total_bits: 27 },
    ];

    fn share(totals: &Totals, is_added: bool, job: &str) -> Vec<u8> {
        let pairs = vec![(hmac::Key::new(hmac::HMAC_SHA256, b"pair"), is_added)];
        let masking = Masking::new(&Masks { roster: Hash::default(), pairs }, job);
        at_once(masking.of(totals.clone())).iter().flat_map(|piece| piece.to_vec()).collect()
    }

    #[test]
    fn masks_cancel_across_pieces_and_widths() {
        let mut own = Totals::new(&SUMS);
        for (sum, totals) in own.ports() {
            totals.iter_mut().zip(1..).for_each(|(total, n)| *total = n * 7919 % (1 << sum.bits));
        }
        let mut added = Totals::new(&SUMS);
        for is_added in [true, false] {
            let (bytes, mut unpacking) = (share(&own, is_added, "job"), Unpacking::new(&SUMS));
            assert_eq!(bytes.len() as u64, Unpacking::bytes(&SUMS));
            bytes.chunks(7).for_each(|chunk| unpacking.receive(chunk));
            assert_ne!(unpacking.totals.pack(), own.pack());
            added.add(&unpacking.totals);
        }
        own.add(&own.clone());
        assert_eq!(added.pack(), own.pack());
    }

    #[test]
    fn no_stretch_of_a_mask_comes_twice() {
        let zeros = Totals::new(&SUMS);
        let bytes = [share(&zeros, true, "one"), share(&zeros, true, "two")].concat();
        let stretches: std::collections::BTreeSet<_> = bytes.windows(8).collect();
        assert_eq!(stretches.len(), bytes.len() - 7);
    }
}
