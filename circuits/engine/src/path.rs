//! Chooses the instructions at run time.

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
}

/// Calls a kernel, which must be `#[inline(always)]`, with the vector type that `$path` selects.
macro_rules! on_path {
    ($path:expr, $($kernel:ident)::+($($argument:expr),*)) => {
        match $path.min($crate::Path::best()) {
            #[cfg(target_arch = "x86_64")]
            #[allow(unsafe_code)]
            // SAFETY: `best` found AVX2.
            $crate::Path::Vector | $crate::Path::Generated => unsafe {
                $crate::avx2::enabled(
                    #[inline(always)]
                    || $($kernel)::+::<$crate::avx2::Avx2>($($argument),*),
                )
            },
            _ => $($kernel)::+::<$crate::lanes::Lanes>($($argument),*),
        }
    };
}

pub(crate) use on_path;
