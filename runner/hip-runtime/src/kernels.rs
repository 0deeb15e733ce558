//! Prepares and runs kernel launches.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use gfxmatrix_emulator::{Emulator, Error, Launch, LaunchCall, Refusal};
use gfxmatrix_exec_protocol::{Event, Launched, ProblemKind};
use gfxmatrix_isa::{Kernel, Target};

use crate::c::{Array, Pointer, aborts, library};
use crate::memory::Allocations;
use crate::modules::Function;
use crate::occupancy::Occupancy;
use crate::report;
use crate::status::{Result, Status, require};
use crate::version::major_version;

pub const MOST_WORKGROUP_SIZE: u32 = 1024;

/// Once a kernel has faulted under HIP 7, every call of every thread gives this.
pub static DEVICE_FAULT: OnceLock<Status> = OnceLock::new();

/// The keys in a launch's `extra` list.
const BUFFER_POINTER: u64 = 1;
const BUFFER_SIZE: u64 = 2;
const END: u64 = 3;

#[repr(C)]
#[derive(Clone, Copy)]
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
    pub fn check(&self, emulator: &Emulator, target: &Target) -> Result {
        let Self { function, launch, through, arguments, .. } = self;
        let Err(error) = emulator.check_launch(&function.kernel, *launch, *through, arguments) else {
            return self.check_residency(emulator, target);
        };
        report::problem(ProblemKind::Refused, error.to_string());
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
    fn check_residency(&self, emulator: &Emulator, target: &Target) -> Result {
        if self.through != LaunchCall::Cooperative {
            return Ok(());
        }
        let (Launch { grid, block, dynamic_lds_bytes }, kernel) = (self.launch, &self.function.kernel);
        let occupancy = Occupancy { kernel, target, model: emulator.model() };
        let most = occupancy.on_device(block.iter().product(), dynamic_lds_bytes as usize);
        let count: u128 = grid.map(u128::from).iter().product();
        require(count <= most.into(), Status::CooperativeLaunchTooLarge).inspect_err(|_| {
            let message = format!(
                "cooperative launch of `{}` refused: it has {count} workgroups, and {most} fit on the device",
                kernel.name
            );
            report::problem(ProblemKind::Refused, message);
        })
    }

    /// A fault or a trap ends as it does under ROCm. A proved hang aborts, since it would never return.
    pub fn run(&self, emulator: &mut Emulator, allocations: &Allocations) -> Result {
        let Self { function, launch, through, arguments, .. } = self;
        let Function { module, kernel, .. } = &**function;
        DEVICE_FAULT.get().map_or(Ok(()), |status| Err(*status))?;
        emulator.kernel(*module, &kernel.name).ok_or(Status::InvalidDeviceFunction)?;
        if !function.is_reported.swap(true, Ordering::Relaxed) {
            let wave_size = kernel.descriptor.wave_size();
            report::event(&Event::Kernel(Launched { name: kernel.name.clone(), wave_size }));
        }
        report::event(&Event::Launch);
        let before = emulator.executed_instructions();
        let outcome = allocations.with_mirrors(emulator, |emulator| {
            library::with_default_floats(|| {
                aborts::while_emulating(|| {
                    emulator.launch_through(*module, &kernel.name, *launch, *through, arguments)
                })
            })
        });
        let instructions = emulator.executed_instructions() - before;
        report::event(&Event::Executed { kernel: kernel.name.clone(), instructions });
        emulator.take_findings().into_iter().for_each(report::finding);
        let Err(error) = outcome? else { return Ok(()) };
        let message = error.to_string();
        let status = match error {
            Error::Trap { site } => {
                report::trap(&site, message);
                Status::LaunchFailure
            }
            Error::Fault { .. } => {
                report::problem(ProblemKind::Fault, message);
                Status::IllegalAddress
            }
            Error::Hang { .. } => {
                report::problem(ProblemKind::Hang, message);
                library::abort()
            }
            Error::Unsupported { .. } => {
                report::problem(ProblemKind::Unsupported, message);
                return Err(Status::NotSupported);
            }
            // The launch was accepted, so a GPU would have run it.
            other => {
                report::problem(ProblemKind::Internal, report::our_fault(&message));
                return Err(other.into());
            }
        };
        if major_version() < 7
            || std::env::var("HIP_SKIP_ABORT_ON_GPU_ERROR").is_ok_and(|it| it == "0" || it == "false")
        {
            library::abort()
        }
        // On a GPU the launch has returned by then, and only later calls fail.
        DEVICE_FAULT.get_or_init(|| status);
        Ok(())
    }
}
