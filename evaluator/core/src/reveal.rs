//! The one place where the core lets a secret decide a branch.

use std::hint::black_box;

use subtle::ConstantTimeEq;

/// Makes public whether two hashes are equal, and nothing else about them. The branch is taken
/// here, so that the check of the machine code can allow this function and no other.
#[inline(never)]
pub fn reveal_equality(first: &[u8], second: &[u8]) -> bool {
    if first.ct_eq(second).into() {
        return black_box(true);
    }
    false
}
