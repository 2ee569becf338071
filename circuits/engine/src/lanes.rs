//! One wire's value in many rows, and the instructions that work on it.

use std::array::from_fn;
use std::hint::black_box;
use std::ops::{BitAnd, BitXor};

/// How many rows are evaluated at once, as one group.
pub const LANES: usize = 256;

/// Row `r` of a group is bit `r / 4` of word `r % 4`.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
pub(crate) struct Lanes(pub [u64; 4]);

impl Lanes {
    pub const ZERO: Self = Self([0; 4]);
    pub const ONES: Self = Self([u64::MAX; 4]);

    /// Gives every row the lowest bit of `word`.
    #[inline(always)]
    pub fn broadcast(word: u64) -> Self {
        // A compiler that knows the mask has only two values may branch on it.
        Self([black_box((word & 1).wrapping_neg()); 4])
    }

    #[inline(always)]
    pub fn map(self, change: impl Fn(u64) -> u64) -> Self {
        Self(from_fn(|word| change(self.0[word])))
    }
}

impl BitAnd for Lanes {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitXor for Lanes {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        Self(from_fn(|word| self.0[word] ^ other.0[word]))
    }
}

/// The ways to run gates, slowest first. All give the same results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Path {
    /// The interpreter, for any processor.
    Portable,
    /// The interpreter with AVX2.
    Vector,
    /// Generated AVX2 code for the blocks that have it, and `Vector` for the rest.
    Generated,
}

impl Path {
    pub const ALL: [Self; 3] = [Self::Portable, Self::Vector, Self::Generated];

    /// The fastest path that this processor has.
    pub fn best() -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            return Self::Generated;
        }
        Self::Portable
    }

    /// Runs `kernel`, which must be inlined, compiled for this path's instructions.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub(crate) fn run<T>(self, kernel: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if self.min(Self::best()) > Self::Portable {
            #[target_feature(enable = "avx2")]
            fn with_avx2<T>(kernel: impl FnOnce() -> T) -> T {
                kernel()
            }
            // SAFETY: `best` found AVX2.
            return unsafe { with_avx2(kernel) };
        }
        kernel()
    }
}
