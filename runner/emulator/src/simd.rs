//! Compiles lane loops twice, and picks the copy with vector instructions if this processor has them.
//! Both copies come from one source and give the same bits.

use crate::lanes::Row;

/// Works on the rows that its second argument names, in the given lanes, and gives a flag for each lane.
pub type RowLoop<Operands> = dyn Fn(&mut [Row], &Operands, u32) -> u32 + Send + Sync;

/// Marks a function as one that may use every extension that `has_wide_vectors` checks.
macro_rules! wide {
    ($item:item) => {
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,f16c,bmi1,bmi2,lzcnt,popcnt"))]
        $item
    };
}

pub(crate) use wide;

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

#[cfg(target_arch = "x86_64")]
wide! {
    fn call_wide<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
}

#[cfg(target_arch = "x86_64")]
wide! {
    /// A closure has the extensions of the function that makes it.
    fn boxed_wide<Operands>(work: impl Fn(&mut [Row], &Operands, u32) -> u32 + Send + Sync + 'static) -> Box<RowLoop<Operands>> {
        Box::new(move |rows, operands, lanes| work(rows, operands, lanes))
    }
}

/// Starts loading the values into the host's cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    prefetch_bytes(values.as_ptr().cast(), size_of_val(values));
}

#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch_bytes(start: *const i8, count: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in (0..count).step_by(64).map(|offset| start.wrapping_add(offset)) {
        // SAFETY: every x86-64 processor has the instruction, which changes nothing and never faults.
        unsafe { std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line) };
    }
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

    pub fn is_wide(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return self.wide;
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// Only code that is inlined into `work` benefits.
    #[inline(always)]
    #[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
    pub fn call<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if self.wide {
            // SAFETY: `detect` saw every feature that `call_wide` is compiled for.
            return unsafe { call_wide(work) };
        }
        work()
    }

    /// As `call`, but chooses once for all calls. There are hundreds of these loops, and x86-64 without AVX2 is
    /// rare, so it gets no copy of its own.
    #[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
    pub fn boxed<Operands>(
        self,
        work: impl Fn(&mut [Row], &Operands, u32) -> u32 + Send + Sync + 'static,
    ) -> Option<Box<RowLoop<Operands>>> {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: `detect` saw every feature that `boxed_wide` and its closure are compiled for.
        return self.wide.then(|| unsafe { boxed_wide(work) });
        #[cfg(not(target_arch = "x86_64"))]
        Some(Box::new(work))
    }
}
