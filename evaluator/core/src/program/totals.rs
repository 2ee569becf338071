//! The running sums of a pass over rows. Only their layout and the number of rows are public.

use hushgate_protocol::manifest::Sum;

use crate::work::spend;

#[derive(Clone)]
pub struct Totals(Vec<(Sum, Vec<u128>)>);

impl Totals {
    pub fn new(sums: &[Sum]) -> Self {
        Self(sums.iter().map(|sum| (*sum, vec![0; sum.count as usize])).collect())
    }

    /// The memory that totals of this layout take.
    pub fn held_bytes(sums: &[Sum]) -> u64 {
        sums.iter().map(|sum| size_of::<u128>() as u64 * u64::from(sum.count)).sum()
    }

    pub(super) fn bits_of_row(sum: &Sum) -> u64 {
        u64::from(sum.count) * u64::from(sum.bits)
    }

    pub(super) fn packed_bytes(sum: &Sum) -> usize {
        (sum.count as usize * sum.total_bits as usize).div_ceil(8)
    }

    /// `ports` has the packed rows of each of a circuit's outputs.
    pub(super) async fn add_rows(&mut self, ports: &[Vec<u8>], rows: usize) {
        for row in 0..rows {
            spend(10 + 3 * self.add_row(ports, row)).await;
        }
    }

    /// Adds one row of a circuit's outputs, and says how many numbers that was.
    fn add_row(&mut self, outputs: &[Vec<u8>], row: usize) -> usize {
        let mut added = 0;
        for ((sum, totals), output) in self.0.iter_mut().zip(outputs) {
            let bits = sum.bits as usize;
            let packed = &output[row * (bits * totals.len()).div_ceil(8)..];
            for (index, total) in totals.iter_mut().enumerate() {
                *total = total.wrapping_add(read_bits(packed, index * bits, bits));
            }
            added += totals.len();
        }
        added
    }

    pub fn add(&mut self, other: &Self) {
        let own = self.0.iter_mut().flat_map(|(_, totals)| totals);
        for (total, more) in own.zip(other.0.iter().flat_map(|(_, totals)| totals)) {
            *total = total.wrapping_add(*more);
        }
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|it| &it.1).flat_map(|total| total.to_le_bytes()).collect()
    }

    pub(super) fn from_bytes(sums: &[Sum], bytes: &[u8]) -> Option<Self> {
        let mut totals = Self::new(sums);
        for (total, bytes) in totals.0.iter_mut().flat_map(|it| &mut it.1).zip(bytes.as_chunks().0)
        {
            *total = u128::from_le_bytes(*bytes);
        }
        (bytes.len() as u64 == Self::held_bytes(sums)).then_some(totals)
    }

    pub fn ports(&mut self) -> &mut [(Sum, Vec<u128>)] {
        &mut self.0
    }

    /// As a variable holds them: each sum's totals side by side, from a whole byte on.
    pub fn pack(&self) -> Vec<u8> {
        let mut row = Vec::new();
        for (sum, totals) in &self.0 {
            let (start, bits) = (row.len(), sum.total_bits as usize);
            row.resize(start + Self::packed_bytes(sum), 0);
            for (index, total) in totals.iter().enumerate() {
                // A ring's masked shares add up to the total only within its own bits.
                let within_bits = total & (u128::MAX >> (128 - bits));
                write_bits(&mut row[start..], index * bits, within_bits);
            }
        }
        row
    }
}

/// The number in `count` bits, up to 64, from bit `first` on.
fn read_bits(packed: &[u8], first: usize, count: usize) -> u128 {
    let rest = &packed[first / 8..];
    let window = rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    });
    (u128::from_le_bytes(window) >> (first % 8)) & ((1 << count) - 1)
}

/// `value` fits its field, so the rest of it is zeros.
fn write_bits(packed: &mut [u8], first: usize, value: u128) {
    let shift = first % 8;
    // What the shift pushes out of the top byte goes into a seventeenth.
    let top_byte = value >> 120;
    let spill = ((top_byte << shift) >> 8) as u8;
    let bytes = (value << shift).to_le_bytes().into_iter().chain([spill]);
    for (target, byte) in packed[first / 8..].iter_mut().zip(bytes) {
        *target |= byte;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_cross_byte_boundaries_and_reach_the_top_bit() {
        let mut totals = Totals::new(&[Sum { count: 3, bits: 5, total_bits: 7 }]);
        let rows =
            [[31 | 1 << 5 | 20 << 10, 31 | 2 << 5 | 21 << 10].map(u16::to_le_bytes).concat()];
        totals.add_row(&rows, 0);
        totals.add_row(&rows, 1);
        assert_eq!(totals.pack(), (62_u32 | 3 << 7 | 41 << 14).to_le_bytes()[..3]);

        let mut packed = [0; 17];
        write_bits(&mut packed, 3, u128::MAX);
        assert_eq!((packed[0], packed[8], packed[16]), (0b1111_1000, 0xff, 0b111));
    }
}
