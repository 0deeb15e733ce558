//! Compiles lane loops twice, and picks the copy with vector instructions if this processor has them.
//! Both copies come from one source and give the same bits.

/// Marks a function as one that may use every extension that `has_wide_vectors` checks.
macro_rules! wide {
    ($item:item) => {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt")]
        $item
    };
}

#[cfg(target_arch = "x86_64")]
fn has_wide_vectors() -> bool {
    use std::arch::is_x86_feature_detected as has;
    has!("avx2")
        && has!("fma")
        && has!("f16c")
        && has!("bmi1")
        && has!("bmi2")
        && has!("lzcnt")
        && has!("popcnt")
}

wide! {
    fn call_wide<A, B, C, D, R>(a: A, b: B, c: C, d: D, work: impl FnOnce(A, B, C, D) -> R) -> R {
        work(a, b, c, d)
    }
}

/// Not inlined, so that choosing a copy takes a jump and no stack frame.
#[inline(never)]
fn call_portable<A, B, C, D, R>(a: A, b: B, c: C, d: D, work: impl FnOnce(A, B, C, D) -> R) -> R {
    work(a, b, c, d)
}

/// A capability: only `detect` makes one that is wide.
#[derive(Clone, Copy)]
pub struct Simd {
    #[cfg(target_arch = "x86_64")]
    wide: bool,
}

impl Simd {
    #[cfg(test)]
    pub const PORTABLE: Self = Self {
        #[cfg(target_arch = "x86_64")]
        wide: false,
    };

    #[inline]
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        static WIDE: std::sync::LazyLock<bool> = std::sync::LazyLock::new(has_wide_vectors);
        Self {
            #[cfg(target_arch = "x86_64")]
            wide: *WIDE,
        }
    }

    /// Only code that is inlined into `work` benefits.
    #[inline(always)]
    pub fn call<R>(self, work: impl FnOnce() -> R) -> R {
        self.call_with(
            ((), (), (), ()),
            #[inline(always)]
            |(), (), (), ()| work(),
        )
    }

    /// As `call`. Arguments stay in registers, where what a closure captures would go through memory.
    #[inline(always)]
    #[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
    pub fn call_with<A, B, C, D, R>(
        self,
        (a, b, c, d): (A, B, C, D),
        work: impl FnOnce(A, B, C, D) -> R,
    ) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.wide {
            // SAFETY: `detect` saw every feature that `call_wide` is compiled for.
            return unsafe { call_wide(a, b, c, d, work) };
        }
        call_portable(a, b, c, d, work)
    }
}
