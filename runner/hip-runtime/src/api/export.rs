//! How a call is exported, and how its answer reaches C.

use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gfxmatrix_exec_protocol::ProblemKind;

use crate::c::{Text, process};
use crate::kernels::DEVICE_FAULT;
use crate::queue::ending;
use crate::status::{Result, Status};
use crate::streams::IS_PER_THREAD;
use crate::{calls, report, runtime, trace};

/// Defines safe functions, and exports each under the prefix that the shims jump to, so that no name clashes.
/// Each also gets the twin that a program calls if it is built for a default stream in each thread.
macro_rules! api {
    ($($(#[$meta:meta])* fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $answer:ty)? $body:block)*) => {$(
        $(#[$meta])*
        #[allow(non_snake_case, clippy::too_many_arguments)]
        pub fn $name($($argument: $type),*) $(-> $answer)? $body

        #[allow(unsafe_code, unused_parens)]
        const _: () = {
            #[unsafe(export_name = concat!("emulated_", stringify!($name)))]
            #[inline(never)]
            extern "C" fn exported($($argument: $type),*) -> <($($answer)?) as $crate::api::export::Answer>::C {
                $crate::origin::enter(stringify!($name));
                let traced = $crate::trace::is_on()
                    .then(|| $crate::trace::call(stringify!($name), &[$((stringify!($argument), &$argument)),*]));
                $crate::api::export::guard(stringify!($name), traced, || $name($($argument),*))
            }

            #[unsafe(export_name = concat!("emulated_", stringify!($name), "_spt"))]
            extern "C" fn per_thread($($argument: $type),*) -> <($($answer)?) as $crate::api::export::Answer>::C {
                let _default = $crate::api::export::PerThreadStream::choose();
                exported($($argument),*)
            }
        };
    )*};
}
pub(crate) use api;

/// While it lives, stream 0 is the thread's own.
pub struct PerThreadStream;

impl PerThreadStream {
    pub fn choose() -> Self {
        IS_PER_THREAD.set(true);
        Self
    }
}

impl Drop for PerThreadStream {
    fn drop(&mut self) {
        IS_PER_THREAD.set(false);
    }
}

/// What a call gives, and how C gets it.
pub trait Answer: Sized {
    type C;
    /// What every call of this type gives now, without running.
    fn forced() -> Option<Self> {
        None
    }
    fn into_c(self, call: &str) -> Self::C;
    fn after_panic() -> Self;
    fn for_trace(&self) -> String;
}

macro_rules! plain_answers {
    ($($type:ty),*) => {$(
        impl Answer for $type {
            type C = Self;
            fn into_c(self, _: &str) -> Self {
                self
            }
            fn after_panic() -> Self {
                Self::default()
            }
            fn for_trace(&self) -> String {
                format!("{self:?}")
            }
        }
    )*};
}
plain_answers!((), u16, i32, u64, f32, *const c_char, super::device::ChannelFormat);

impl Answer for Result {
    type C = i32;

    fn forced() -> Option<Self> {
        DEVICE_FAULT.get().copied().map(Err)
    }

    fn into_c(self, call: &str) -> i32 {
        calls::conclude(call, self)
    }

    fn after_panic() -> Self {
        Err(Status::Unknown)
    }

    fn for_trace(&self) -> String {
        self.map_or_else(|status| format!("hipError{status:?}"), |()| "hipSuccess".to_owned())
    }
}

/// No panic may unwind into C. `traced` is the call with its arguments, if there is a trace.
pub fn guard<A: Answer>(name: &str, traced: Option<String>, call: impl FnOnce() -> A) -> A::C {
    // A box would not do: memory that runs out counts as our fault only under the device's lock.
    let mut call = Some(call);
    guard_any(name, traced, &mut || call.take().map_or_else(A::after_panic, |call| call()))
}

/// Compiled once for each type of answer, and not for each export.
#[inline(never)]
fn guard_any<A: Answer>(name: &str, traced: Option<String>, call: &mut dyn FnMut() -> A) -> A::C {
    let answer = catch_unwind(AssertUnwindSafe(|| A::forced().unwrap_or_else(call))).unwrap_or_else(|_| {
        report::problem(ProblemKind::Internal, report::our_fault(&format!("the runtime panicked in {name}")));
        A::after_panic()
    });
    traced
        .into_iter()
        .for_each(|call| trace::line(|| format!("{call} = {}", answer.for_trace()).replace(" = ()", "")));
    answer.into_c(name)
}

/// The shims call this for each name that has no export here. It gives a value of that call's type.
#[expect(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn gfxmatrix_hip_lacks(name: Text) -> u64 {
    let name = name.text().unwrap_or_default();
    let status = guard(&name, trace::is_on().then(|| format!("{name}(...)")), || -> Result {
        Err(report::unsupported(&name))
    });
    match name.as_str() {
        "hipApiName" | "hipGetCmdName" | "amd_dbgapi_get_build_name" | "amd_dbgapi_get_git_hash" => {
            c"".as_ptr() as u64
        }
        _ => status as u64,
    }
}

/// Each shim calls this when it is loaded.
#[expect(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn gfxmatrix_hip_loaded() {
    runtime::ON_START.get_or_init(|| ending::install);
    process::around_forks(ending::before_fork, ending::in_forked_child);
}
