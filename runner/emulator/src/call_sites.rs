//! Keeps the interpreter's indirect branches predictable.
//!
//! Hosts that guard against Spectre, as most virtual machines do, predict that an indirect branch goes where it
//! went last time, and a miss costs more than most instructions do. Conditional branches are predicted from
//! history everywhere. So each operation is called from a site of its own, which conditional branches reach,
//! and the enums of the inner loop have scattered discriminants, so that LLVM makes no jump table of them.

use std::sync::atomic::{AtomicU8, Ordering};

#[derive(Clone, Copy)]
pub struct CallSite(u8);

impl CallSite {
    /// Operations that are first used together get different sites.
    pub fn next() -> Self {
        static USED: AtomicU8 = AtomicU8::new(0);
        Self(USED.fetch_add(1, Ordering::Relaxed))
    }

    #[inline(always)]
    pub fn call<R>(self, operation: impl FnOnce() -> R) -> R {
        macro_rules! branch {
            ($site:expr;) => {{
                let result = operation();
                keep_apart::<{ $site }>();
                result
            }};
            ($site:expr; $bit:literal $($rest:literal)*) => {
                if self.0 & $bit == 0 { branch!($site; $($rest)*) } else { branch!($site | $bit; $($rest)*) }
            };
        }
        branch!(0; 1 2 4 8 16)
    }
}

/// Without this, LLVM merges the sites again.
#[inline(always)]
#[expect(unsafe_code)]
fn keep_apart<const SITE: u8>() {
    // SAFETY: the assembly is only a comment.
    unsafe { std::arch::asm!("/* {} */", const SITE, options(nomem, nostack, preserves_flags)) }
}
