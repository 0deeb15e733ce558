//! The ways to launch a kernel.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use gfxmatrix_emulator::{Launch, LaunchCall};

use super::export::api;
use super::stream::hipEventRecord;
use crate::c::{Array, Out, Pointer};
use crate::graph::Attribute;
use crate::handles::Handle;
use crate::kernels::{Dim3, KernelCall, fitted, gather_arguments};
use crate::origin::{self, Frames};
use crate::queue::submit;
use crate::report;
use crate::runtime::Runtime;
use crate::status::{Result, Status, require};
use crate::work::Work;

const MOST_ARGUMENT_BYTES: usize = 4096;
/// A `hipLaunchAttributeID`.
pub const COOPERATIVE: u32 = 2;

/// What stands between `<<<` and `>>>`, until the kernel's stub asks for it.
struct Configuration {
    launch: Launch,
    stream: Handle,
    frames: Frames,
    /// From `hipSetupArgument`.
    arguments: Vec<u8>,
}

// It is never dropped, so that static destructors can still launch kernels.
thread_local!(static CONFIGURATIONS: RefCell<ManuallyDrop<Vec<Configuration>>> = RefCell::default());

/// `hipKernelNodeParams`, which holds all that the other calls take as arguments.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct KernelNode<List = Array<Pointer>> {
    pub block: Dim3,
    pub extra: List,
    pub function: u64,
    pub grid: Dim3,
    pub arguments: List,
    pub lds: u32,
}

/// `hipLaunchConfig_t`, and `HIP_LAUNCH_CONFIG`, which has a narrower size of LDS.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LaunchConfig<Lds> {
    grid: Dim3,
    block: Dim3,
    lds: Lds,
    stream: Handle,
    /// Each is an id, padding and a value.
    attributes: Array<[u32; 2 + size_of::<Attribute>() / 4]>,
    count: u32,
}

impl<Lds: TryInto<u32>> LaunchConfig<Lds> {
    fn launch(
        self,
        function: u64,
        arguments: Array<Pointer>,
        extra: Array<Pointer>,
        mut through: LaunchCall,
    ) -> Result {
        let Self { grid, block, lds, stream, attributes, count } = self;
        for [id, _, value, ..] in attributes.first(count as usize)? {
            match id {
                COOPERATIVE if value != 0 => through = LaunchCall::Cooperative,
                // The others that HIP knows are hints.
                0..=3 | 8..=10 => {}
                _ => return Err(report::unsupported(&format!("launch attribute {id}"))),
            }
        }
        let node =
            KernelNode { block, extra, function, grid, arguments, lds: lds.try_into().unwrap_or(u32::MAX) };
        submit(stream, |runtime| node.call(runtime, through).map(Work::Kernel))
    }
}

impl KernelNode {
    fn call(self, runtime: &mut Runtime, through: LaunchCall) -> Result<KernelCall> {
        let function = runtime.function(self.function)?;
        let arguments = gather_arguments(&function.kernel, self.arguments, self.extra)?;
        let launch = Launch { grid: self.grid.0, block: self.block.0, dynamic_lds_bytes: self.lds };
        let call = KernelCall { key: self.function, function, launch, through, arguments };
        call.check(&runtime.emulator).map(|()| call)
    }

    pub fn work(self, runtime: &mut Runtime) -> Result<Work> {
        self.call(runtime, LaunchCall::Runtime).map(Work::Kernel)
    }
}

fn narrow(lds: usize) -> u32 {
    lds.try_into().unwrap_or(u32::MAX)
}

fn pop_configuration() -> Result<Configuration> {
    let popped = CONFIGURATIONS.with_borrow_mut(|stack| stack.pop());
    popped.inspect(|it| origin::configure(it.frames)).ok_or(Status::MissingConfiguration)
}

fn between_events(start: Handle, stop: Handle, stream: Handle, launch: impl FnOnce() -> Result) -> Result {
    let record = |event| if event == 0 { Ok(()) } else { hipEventRecord(event, stream) };
    record(start).and_then(|()| launch()).and_then(|()| record(stop))
}

api!(
    fn __hipPushCallConfiguration(grid: Dim3, block: Dim3, lds: usize, stream: Handle) -> Result {
        let launch = Launch { grid: grid.0, block: block.0, dynamic_lds_bytes: narrow(lds) };
        let configuration = Configuration { launch, stream, frames: origin::frames(), arguments: Vec::new() };
        CONFIGURATIONS.with_borrow_mut(|stack| stack.push(configuration));
        Ok(())
    }
    fn __hipPopCallConfiguration(
        grid: Out<Dim3>,
        block: Out<Dim3>,
        lds: Out<usize>,
        stream: Out<Handle>,
    ) -> Result {
        let Configuration { launch, stream: chosen, .. } = pop_configuration()?;
        grid.set(Dim3(launch.grid))?;
        block.set(Dim3(launch.block))?;
        lds.set(launch.dynamic_lds_bytes as usize)?;
        stream.set(chosen)
    }
    fn hipLaunchKernel(
        function: u64,
        grid: Dim3,
        block: Dim3,
        arguments: Array<Pointer>,
        lds: usize,
        stream: Handle,
    ) -> Result {
        let node = KernelNode { block, extra: Array::NULL, function, grid, arguments, lds: narrow(lds) };
        submit(stream, |runtime| node.work(runtime))
    }
    fn hipExtLaunchKernel(
        function: u64,
        grid: Dim3,
        block: Dim3,
        arguments: Array<Pointer>,
        lds: usize,
        stream: Handle,
        start: Handle,
        stop: Handle,
    ) -> Result {
        between_events(start, stop, stream, || hipLaunchKernel(function, grid, block, arguments, lds, stream))
    }
    fn hipConfigureCall(grid: Dim3, block: Dim3, lds: usize, stream: Handle) -> Result {
        __hipPushCallConfiguration(grid, block, lds, stream)
    }
    fn hipSetupArgument(value: Pointer, bytes: usize, offset: usize) -> Result {
        require(offset.saturating_add(bytes) <= MOST_ARGUMENT_BYTES, Status::InvalidValue)?;
        CONFIGURATIONS.with_borrow_mut(|stack| {
            let arguments = &mut stack.last_mut().ok_or(Status::MissingConfiguration)?.arguments;
            arguments.resize(arguments.len().max(offset + bytes), 0);
            value.bytes(bytes).map(|value| arguments[offset..][..bytes].copy_from_slice(value))
        })
    }
    fn hipLaunchByPtr(key: u64) -> Result {
        let Configuration { launch, stream, arguments, .. } = pop_configuration()?;
        submit(stream, |runtime| {
            let function = runtime.function(key)?;
            let arguments = fitted(&function.kernel, &arguments);
            let call = KernelCall { key, function, launch, through: LaunchCall::Runtime, arguments };
            call.check(&runtime.emulator).map(|()| Work::Kernel(call))
        })
    }
    fn hipModuleLaunchKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        x: u32,
        y: u32,
        z: u32,
        lds: u32,
        stream: Handle,
        arguments: Array<Pointer>,
        extra: Array<Pointer>,
    ) -> Result {
        let (grid, block) = (Dim3([grid_x, grid_y, grid_z]), Dim3([x, y, z]));
        let node = KernelNode { block, extra, function, grid, arguments, lds };
        submit(stream, |runtime| node.call(runtime, LaunchCall::Module).map(Work::Kernel))
    }
    /// The grid is counted in work-items, and need not be a multiple of the workgroup if the kernel allows that.
    fn hipExtModuleLaunchKernel(
        function: Handle,
        items_x: u32,
        items_y: u32,
        items_z: u32,
        x: u32,
        y: u32,
        z: u32,
        lds: usize,
        stream: Handle,
        arguments: Array<Pointer>,
        extra: Array<Pointer>,
        start: Handle,
        stop: Handle,
    ) -> Result {
        let (items, block) = ([items_x, items_y, items_z], Dim3([x, y, z]));
        let grid = Dim3(std::array::from_fn(|axis| items[axis].div_ceil(block.0[axis].max(1))));
        let node = KernelNode { block, extra, function, grid, arguments, lds: narrow(lds) };
        let work = |runtime: &mut Runtime| node.call(runtime, LaunchCall::Extended(items)).map(Work::Kernel);
        between_events(start, stop, stream, || submit(stream, work))
    }
    fn hipLaunchCooperativeKernel(
        function: u64,
        grid: Dim3,
        block: Dim3,
        arguments: Array<Pointer>,
        lds: u32,
        stream: Handle,
    ) -> Result {
        let node = KernelNode { block, extra: Array::NULL, function, grid, arguments, lds };
        submit(stream, |runtime| node.call(runtime, LaunchCall::Cooperative).map(Work::Kernel))
    }
    fn hipModuleLaunchCooperativeKernel(
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        x: u32,
        y: u32,
        z: u32,
        lds: u32,
        stream: Handle,
        arguments: Array<Pointer>,
    ) -> Result {
        hipLaunchCooperativeKernel(
            function,
            Dim3([grid_x, grid_y, grid_z]),
            Dim3([x, y, z]),
            arguments,
            lds,
            stream,
        )
    }
    fn hipLaunchKernelExC(
        config: Array<LaunchConfig<usize>>,
        function: u64,
        arguments: Array<Pointer>,
    ) -> Result {
        config.get(0)?.launch(function, arguments, Array::NULL, LaunchCall::Runtime)
    }
    fn hipDrvLaunchKernelEx(
        config: Array<LaunchConfig<u32>>,
        function: Handle,
        arguments: Array<Pointer>,
        extra: Array<Pointer>,
    ) -> Result {
        config.get(0)?.launch(function, arguments, extra, LaunchCall::Module)
    }
);
