//! Prepares kernel launches, and reports how they end.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use gfxmatrix_emulator::{Emulator, Error, Launch, LaunchCall, Refusal, Running};
use gfxmatrix_exec_protocol::{Event, Launched, ProblemKind};
use gfxmatrix_findings::short_name;
use gfxmatrix_isa::Kernel;

use crate::c::{Array, Pointer, library};
use crate::modules::Function;
use crate::occupancy::Occupancy;
use crate::status::{Result, Status, require};
use crate::stream_name::StreamName;
use crate::version::major_version;
use crate::{report, trace};

pub const MOST_WORKGROUP_SIZE: u32 = 1024;

/// Once a kernel has faulted under HIP 7, every call of every thread gives this.
pub static DEVICE_FAULT: OnceLock<Status> = OnceLock::new();

/// The keys in a launch's `extra` list.
const BUFFER_POINTER: u64 = 1;
const BUFFER_SIZE: u64 = 2;
const END: u64 = 3;

#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Dim3(pub [u32; 3]);

#[derive(Clone)]
pub struct KernelCall {
    /// The stub or the handle by which the program named the function.
    pub key: u64,
    pub function: Arc<Function>,
    pub launch: Launch,
    pub through: LaunchCall,
    pub arguments: Vec<u8>,
}

/// Copies the arguments, from a pointer to each or from the one buffer that `extra` names.
pub fn gather_arguments(kernel: &Kernel, each: Array<Pointer>, extra: Array<Pointer>) -> Result<Vec<u8>> {
    require(each.is_null() || extra.is_null(), Status::InvalidValue)?;
    if !extra.is_null() {
        let keys = [0, 2, 4].map(|index| move || extra.get(index).map(Pointer::address));
        for (key, expected) in keys.into_iter().zip([BUFFER_POINTER, BUFFER_SIZE, END]) {
            require(key()? == expected, Status::InvalidValue)?;
        }
        return Ok(fitted(kernel, extra.get(1)?.bytes(extra.get(3)?.read()?)?));
    }
    let mut block = fitted(kernel, &[]);
    for (index, argument) in kernel.arguments.iter().filter(|argument| !argument.is_hidden()).enumerate() {
        let size = argument.size as usize;
        block[argument.offset as usize..][..size].copy_from_slice(each.get(index)?.bytes(size)?);
    }
    Ok(block)
}

/// `bytes`, cut or padded to the length of the kernel's explicit arguments.
pub fn fitted(kernel: &Kernel, bytes: &[u8]) -> Vec<u8> {
    let explicit = kernel.arguments.iter().filter(|argument| !argument.is_hidden());
    let needed = explicit.map(|argument| (argument.offset + argument.size) as usize).max().unwrap_or(0);
    bytes.iter().copied().chain(std::iter::repeat(0)).take(needed).collect()
}

impl KernelCall {
    /// Refuses what a real runtime would, with its code.
    pub fn check(&self, emulator: &Emulator) -> Result {
        let Self { function, launch, through, arguments, .. } = self;
        let Err(error) = emulator.check_launch(&function.kernel, *launch, *through, arguments) else {
            return self.check_residency(emulator);
        };
        report::problem(ProblemKind::Refused, describe(&error));
        Err(match (error, through) {
            (Error::Refused { cause: Refusal::LargestGrid, .. }, LaunchCall::Runtime) => {
                Status::InvalidConfiguration
            }
            (Error::Refused { cause: Refusal::Shape, .. }, LaunchCall::Runtime) if major_version() != 6 => {
                Status::InvalidConfiguration
            }
            (Error::Refused { cause: Refusal::LaunchBounds, .. }, _) => Status::LaunchFailure,
            (Error::Refused { cause: Refusal::Shape, .. }, LaunchCall::Cooperative) => {
                Status::InvalidConfiguration
            }
            (_, LaunchCall::Cooperative) if launch.dynamic_lds_bytes > emulator.model().lds_bytes => {
                Status::CooperativeLaunchTooLarge
            }
            _ => Status::InvalidValue,
        })
    }

    /// The workgroups of a cooperative launch wait for each other, so all must fit on the device at once.
    fn check_residency(&self, emulator: &Emulator) -> Result {
        if self.through != LaunchCall::Cooperative {
            return Ok(());
        }
        let (Launch { grid, block, dynamic_lds_bytes }, kernel) = (self.launch, &self.function.kernel);
        let occupancy = Occupancy { kernel, model: emulator.model() };
        let most = occupancy.on_device(block.iter().product(), dynamic_lds_bytes as usize);
        let count: u128 = grid.map(u128::from).iter().product();
        require(count <= most.into(), Status::CooperativeLaunchTooLarge).inspect_err(|_| {
            let message = format!(
                "cooperative launch of `{}` refused: it has {count} workgroups, and {most} fit on the device",
                short_name(&kernel.name)
            );
            report::problem(ProblemKind::Refused, message);
        })
    }

    /// Tells the runner when the launch is queued, so that one that never runs is missed.
    pub fn announce(&self, stream: &StreamName) {
        let Function { kernel, is_reported, .. } = &*self.function;
        if !is_reported.swap(true, Ordering::Relaxed) {
            let wave_size = kernel.descriptor.wave_size();
            report::event(&Event::Kernel(Launched { name: kernel.name.clone(), wave_size }));
        }
        report::event(&Event::Launch);
        trace::line(|| {
            let (name, Launch { grid, block, dynamic_lds_bytes }) = (short_name(&kernel.name), self.launch);
            format!(
                "queued `{name}` on {stream}: grid {grid:?}, block {block:?}, {dynamic_lds_bytes} bytes of dynamic LDS"
            )
        });
    }

    pub fn report_end(&self, instructions: u64) {
        report::event(&Event::Executed { kernel: self.function.kernel.name.clone(), instructions });
    }

    pub fn start(&self, emulator: &mut Emulator) -> std::result::Result<Running, Error> {
        let Self { function, launch, through, arguments, .. } = self;
        emulator.start(function.module, &function.kernel.name, *launch, *through, arguments)
    }

    /// The arguments that may be pointers.
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.arguments.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
    }

    /// Whether the emulator may spread it over threads.
    pub fn is_large(&self) -> bool {
        let [groups, size] =
            [self.launch.grid, self.launch.block].map(|it| it.into_iter().fold(1, u32::saturating_mul));
        groups > 1 && groups.saturating_mul(size.div_ceil(self.function.kernel.descriptor.wave_size())) >= 32
    }
}

/// The error's own words, with the kernel's short name.
pub fn describe(error: &Error) -> String {
    let word = |part: &str| if part.starts_with("_Z") { short_name(part) } else { part.to_owned() };
    error.to_string().split('`').map(word).collect::<Vec<_>>().join("`")
}

/// Gives the status of a fault or a trap, which the device does not survive. Any other failure is an `Err`.
pub fn report_failure(error: Error, hint: Option<String>) -> Result<Status> {
    let message = describe(&error);
    match error {
        Error::Trap { .. } => {
            report::settled_problem(ProblemKind::Trap, message);
            Ok(Status::LaunchFailure)
        }
        Error::Fault { .. } => {
            report::problem(
                ProblemKind::Fault,
                hint.map_or(message.clone(), |hint| format!("{message}; {hint}")),
            );
            Ok(Status::IllegalAddress)
        }
        Error::Unsupported { .. } => {
            report::problem(ProblemKind::Unsupported, message);
            Err(Status::NotSupported)
        }
        // The launch was accepted, so a GPU would have run it.
        other => {
            report::problem(ProblemKind::Internal, report::our_fault(&message));
            Err(other.into())
        }
    }
}

/// Ends as ROCm does after a fault or a trap.
pub fn lose_device(status: Status) {
    if major_version() < 7
        || std::env::var("HIP_SKIP_ABORT_ON_GPU_ERROR").is_ok_and(|it| it == "0" || it == "false")
    {
        library::abort()
    }
    DEVICE_FAULT.get_or_init(|| status);
}
