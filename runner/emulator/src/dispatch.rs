//! What the runtime and the hardware set up before a kernel's first instruction.

use std::array::from_fn;

use gfxmatrix_isa::{Kernel, Model, sgpr};

use crate::execute::control::hardware_registers;
use crate::execute::memory::scratch_base;
use crate::execute::{PRIVATE_APERTURE, SHARED_APERTURE};
use crate::lanes::low_bits;
use crate::register_pool;
use crate::wave::{ID_REGISTERS, MODE, SCRATCH_BASE, SINK, Wave};
use crate::{Launch, LaunchCall, Refusal};

const MOST_WORKGROUP_SIZE: u64 = 1024;
const MOST_ARGUMENT_BYTES: u32 = 1 << 20;
/// In workgroups. The runtime's own launches are held to the last two only on gfx12, where those ids have 16 bits.
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 1 << 16, 1 << 16];
/// HIP dispatches every grid in three.
const DIMENSIONS: u64 = 3;

/// The launch block holds a dispatch packet, a queue and the arguments.
const QUEUE_AT: usize = 64;
const ARGUMENTS_AT: usize = 512;
/// Scalar loads may run this far past the last argument.
const ARGUMENT_SLACK: usize = 64;

/// The compatibility prologue that firmware skips when it preloads arguments.
const PRELOAD_PROLOGUE_BYTES: u64 = 256;
/// A scratch descriptor at address 0: swizzled, unbounded, adding the lane's number.
const SCRATCH_DESCRIPTOR: [u32; 4] = [0, 1 << 31, u32::MAX, 1 << 23];

/// The hidden arguments that point to the hostcall buffer and to the heap.
pub const HOST_SERVICES: [&str; 2] = ["hidden_hostcall_buffer", "hidden_heap_v1"];

/// The hidden argument that points to a cooperative launch's counters. It is null in other launches.
const GRID_SYNC: &str = "hidden_multigrid_sync_arg";

/// A launch as its caller asks for it.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub kernel: &'a Kernel,
    pub launch: Launch,
    pub call: LaunchCall,
    pub arguments: &'a [u8],
    /// For each lane, if the compiler could not bound the call depth.
    pub stack_bytes: u32,
}

pub struct Dispatch {
    pub kernel: Kernel,
    pub launch: Launch,
    pub model: Model,
    /// Along each axis. The last workgroups are partial unless it is a multiple of their size.
    work_items: [u32; 3],
    stack_bytes: u32,
    services: [u64; 2],
    /// Only a cooperative launch has one.
    grid_sync: Option<u64>,
    block: Vec<u8>,
}

impl Dispatch {
    /// Gives the reason if a real runtime would refuse the launch.
    pub fn check(request: Request, model: Model) -> Result<(), (Refusal, String)> {
        Self::check_shape(request, model)?;
        let draft = Self::draft(request, model);
        let checked = draft.check_kernel().and_then(|()| draft.check_memory(request.arguments));
        checked.map_err(|reason| (Refusal::Other, reason))
    }

    /// For a launch that has passed `check`. `services` are the values of `HOST_SERVICES`.
    pub fn new(request: Request, model: Model, services: [u64; 2], grid_sync: Option<u64>) -> Self {
        let draft = Self { services, grid_sync, ..Self::draft(request, model) };
        Self { block: draft.launch_block(request.arguments), ..draft }
    }

    fn draft(Request { kernel, mut launch, call, stack_bytes, .. }: Request, model: Model) -> Self {
        let most = if let LaunchCall::Extended(items) = call { items } else { [u32::MAX; 3] };
        let work_items: [u32; 3] =
            from_fn(|axis| most[axis].clamp(1, launch.grid[axis] * launch.block[axis]));
        // HIP shrinks a workgroup that is larger than its grid.
        launch.block = from_fn(|axis| launch.block[axis].min(work_items[axis]));
        launch.grid = from_fn(|axis| work_items[axis].div_ceil(launch.block[axis]));
        Self {
            kernel: kernel.clone(),
            launch,
            model,
            work_items,
            stack_bytes,
            services: [0; 2],
            grid_sync: None,
            block: Vec::new(),
        }
    }

    fn check_shape(
        Request { kernel, launch, call, .. }: Request,
        model: Model,
    ) -> Result<(), (Refusal, String)> {
        let Launch { grid, block, .. } = launch;
        let size = block.iter().fold(1u64, |size, extent| size.saturating_mul((*extent).into()));
        let bound = MOST_WORKGROUP_SIZE.min(kernel.max_workgroup_size.into());
        let is_limited = |axis: usize| {
            call == LaunchCall::Module || axis > 0 && model.isa.capabilities().workgroup_ids_in_temporaries
        };
        let misshapen =
            |reason: &str| Err((Refusal::Shape, format!("grid {grid:?} of workgroups {block:?} {reason}")));
        if grid.contains(&0) || block.contains(&0) {
            misshapen("is empty")
        } else if (0..3).any(|axis| grid[axis].checked_mul(block[axis]).is_none()) {
            misshapen("has 2^32 or more work-items along one axis")
        } else if (0..3).any(|axis| is_limited(axis) && grid[axis] > LARGEST_GRID[axis]) {
            let reason =
                format!("grid {grid:?} of workgroups {block:?} exceeds the largest grid, {LARGEST_GRID:?}");
            Err((Refusal::LargestGrid, reason))
        } else if size > bound {
            let cause = if size > MOST_WORKGROUP_SIZE { Refusal::Shape } else { Refusal::LaunchBounds };
            Err((cause, format!("{size} work-items in a workgroup, and the kernel allows {bound}")))
        } else {
            Ok(())
        }
    }

    fn check_kernel(&self) -> Result<(), String> {
        let (items, block) = (self.work_items, self.launch.block);
        if self.kernel.has_uniform_workgroups && (0..3).any(|axis| !items[axis].is_multiple_of(block[axis])) {
            Err(format!(
                "the kernel needs whole workgroups, and {items:?} work-items are no multiple of {block:?}"
            ))
        } else if self.wave_size() == 32 && !self.model.isa.capabilities().wave32 {
            Err(format!("the kernel is built for 32 lanes, which {} lacks", self.model.isa.name()))
        } else {
            Ok(())
        }
    }

    fn check_memory(&self, arguments: &[u8]) -> Result<(), String> {
        let explicit = self.kernel.arguments.iter().filter(|argument| !argument.is_hidden());
        let needed = explicit.map(|argument| (argument.offset + argument.size) as usize).max().unwrap_or(0);
        let (lds, scratch) = (self.lds_bytes(), self.kernel.descriptor.scratch_bytes());
        let most_scratch = self.model.most_scratch_bytes();
        if lds > self.model.lds_bytes as usize {
            Err(format!("{lds} bytes of LDS, and {} has {}", self.model.isa.name(), self.model.lds_bytes))
        } else if scratch > most_scratch {
            Err(format!("{scratch} bytes of scratch for each lane, and the most is {most_scratch}"))
        } else if self.kernel.argument_bytes > MOST_ARGUMENT_BYTES {
            Err(format!(
                "{} bytes of arguments, and the most is {MOST_ARGUMENT_BYTES}",
                self.kernel.argument_bytes
            ))
        } else if !(needed..=needed.next_multiple_of(16)).contains(&arguments.len()) {
            Err(format!("{} bytes of arguments, and the kernel takes {needed}", arguments.len()))
        } else {
            Ok(())
        }
    }

    pub fn wave_size(&self) -> u32 {
        self.kernel.descriptor.wave_size()
    }

    pub fn extents_of(&self, workgroup: [u32; 3]) -> [u32; 3] {
        let full = self.launch.block;
        from_fn(|axis| full[axis].min(self.work_items[axis] - workgroup[axis] * full[axis]))
    }

    pub fn waves_in(&self, workgroup: [u32; 3]) -> usize {
        self.extents_of(workgroup).iter().product::<u32>().div_ceil(self.wave_size()) as usize
    }

    /// The most that any has.
    pub fn waves_per_workgroup(&self) -> usize {
        self.launch.block.iter().product::<u32>().div_ceil(self.wave_size()) as usize
    }

    pub fn workgroup_count(&self) -> u64 {
        self.launch.grid.iter().fold(1, |count, extent| count.saturating_mul((*extent).into()))
    }

    pub fn workgroup_id(&self, index: u64) -> [u32; 3] {
        coordinates(index, self.launch.grid)
    }

    /// The workgroup and the index in it, for a wave's number in the order of dispatch.
    pub fn place_of_wave(&self, number: u32) -> ([u32; 3], usize) {
        let (number, count) = (number as usize, self.waves_per_workgroup());
        (self.workgroup_id((number / count) as u64), number % count)
    }

    pub fn lds_bytes(&self) -> usize {
        self.kernel.descriptor.lds_bytes() as usize + self.launch.dynamic_lds_bytes as usize
    }

    pub fn scratch_per_lane(&self) -> usize {
        let descriptor = &self.kernel.descriptor;
        descriptor.scratch_bytes().max(if descriptor.uses_dynamic_stack() { self.stack_bytes } else { 0 })
            as usize
    }

    pub fn scratch_per_wave(&self) -> usize {
        self.scratch_per_lane() * self.wave_size() as usize
    }

    /// How many workgroups fit on the device at once, by wave slots, registers and LDS.
    pub fn residency(&self) -> usize {
        if self.grid_sync.is_some() {
            return self.workgroup_count() as usize;
        }
        self.model.resident_workgroups(&self.kernel, self.waves_per_workgroup(), self.lds_bytes())
    }

    /// To be copied into device memory.
    pub fn block(&self) -> &[u8] {
        &self.block
    }

    fn launch_block(&self, arguments: &[u8]) -> Vec<u8> {
        let mut block = vec![0; ARGUMENTS_AT + self.kernel.argument_bytes as usize + ARGUMENT_SLACK];
        block[ARGUMENTS_AT..][..arguments.len()].copy_from_slice(arguments);
        let mut put = |at: usize, bytes: usize, value: u64| {
            block[at..][..bytes].copy_from_slice(&value.to_le_bytes()[..bytes])
        };
        put(2, 2, DIMENSIONS);
        for axis in 0..3 {
            put(4 + 2 * axis, 2, self.launch.block[axis].into());
            put(12 + 4 * axis, 4, self.work_items[axis].into());
        }
        put(24, 4, self.scratch_per_lane() as u64);
        put(28, 4, self.lds_bytes() as u64);
        put(QUEUE_AT + 64, 4, SHARED_APERTURE >> 32);
        put(QUEUE_AT + 68, 4, PRIVATE_APERTURE >> 32);
        for argument in self.kernel.arguments.iter().filter(|argument| argument.is_hidden()) {
            put(
                ARGUMENTS_AT + argument.offset as usize,
                argument.size.min(8) as usize,
                self.hidden(&argument.kind),
            );
        }
        block
    }

    /// Global offsets are zero, and so are pointers to services that the emulator lacks.
    fn hidden(&self, kind: &str) -> u64 {
        let axis = ["_x", "_y", "_z"].iter().position(|suffix| kind.ends_with(suffix));
        match (kind, axis) {
            (_, Some(axis)) if kind.starts_with("hidden_block_count") => {
                (self.work_items[axis] / self.launch.block[axis]).into()
            }
            (_, Some(axis)) if kind.starts_with("hidden_remainder") => {
                (self.work_items[axis] % self.launch.block[axis]).into()
            }
            (_, Some(axis)) if kind.starts_with("hidden_group_size") => self.launch.block[axis].into(),
            (GRID_SYNC, _) => self.grid_sync.unwrap_or(0),
            ("hidden_grid_dims", _) => DIMENSIONS,
            ("hidden_dynamic_lds_size", _) => self.launch.dynamic_lds_bytes.into(),
            ("hidden_shared_base", _) => SHARED_APERTURE >> 32,
            ("hidden_private_base", _) => PRIVATE_APERTURE >> 32,
            _ => HOST_SERVICES.iter().position(|it| *it == kind).map_or(0, |index| self.services[index]),
        }
    }

    /// `block_address` is where `block` was copied.
    pub fn start_wave(&self, block_address: u64, workgroup: [u32; 3], index: usize) -> Wave {
        let mut wave = self.wave_template(block_address, self.extents_of(workgroup), index);
        self.workgroup_ids(workgroup).into_iter().for_each(|(register, id)| wave.set_scalar(register, id));
        self.set_hardware_ids(&mut wave, workgroup, index);
        wave
    }

    /// A wave at its start, with nothing that tells its workgroup from others of those extents.
    pub fn wave_template(&self, block_address: u64, extents: [u32; 3], index: usize) -> Wave {
        let descriptor = &self.kernel.descriptor;
        let has = self.model.isa.capabilities();
        let has_prologue = has.preload_prologue && !descriptor.preloaded_arguments().is_empty();
        let skipped = if has_prologue { PRELOAD_PROLOGUE_BYTES } else { 0 };
        let mut wave = Wave::new(self.kernel.entry.wrapping_add(skipped), self.wave_size());
        wave.rows = register_pool::take();
        wave.reserve_registers(self.kernel.resources.vgprs);
        let ieee_mode = if self.model.isa.capabilities().ieee_mode_bits { descriptor.ieee_mode() } else { 0 };
        wave.set_scalar(MODE, descriptor.float_mode() | ieee_mode);
        wave.scalars
            .iter_mut()
            .zip(self.user_sgprs(block_address))
            .take(32)
            .for_each(|(slot, value)| *slot = value);
        self.set_wave_number(&mut wave, extents, index as u32);
        self.set_work_item_ids(&mut wave, extents, index as u32 * self.wave_size());
        wave
    }

    /// What depends on where the wave runs.
    pub fn set_hardware_ids(&self, wave: &mut Wave, workgroup: [u32; 3], index: usize) {
        let number = workgroup
            .iter()
            .zip(self.launch.grid)
            .rfold(0u64, |outer, (id, extent)| outer.wrapping_mul(extent.into()).wrapping_add((*id).into()));
        let waves = self.waves_per_workgroup() as u32;
        hardware_registers::set_ids(wave, &self.model, number, waves, index as u32);
        if self.model.isa.capabilities().addressable_scratch {
            let number = (number as u32).wrapping_mul(waves).wrapping_add(index as u32);
            wave.set_pair(SCRATCH_BASE, scratch_base(number));
        }
    }

    fn user_sgprs(&self, block_address: u64) -> impl Iterator<Item = u32> {
        let words =
            |value: u64, count: usize| [value as u32, (value >> 32) as u32, 0, 0].into_iter().take(count);
        let pointer = |at: usize| words(block_address + at as u64, 2);
        let values = [
            SCRATCH_DESCRIPTOR.into_iter().take(4),
            pointer(0),
            pointer(QUEUE_AT),
            pointer(ARGUMENTS_AT),
            words(0, 2),
            words(0, 2),
            words(self.scratch_per_lane() as u64, 1),
        ];
        let descriptor = &self.kernel.descriptor;
        let enabled = values.into_iter().zip(descriptor.user_sgpr_enables()).filter(|(_, enabled)| *enabled);
        let (words, _) = self.block[ARGUMENTS_AT..].as_chunks();
        let preloaded = descriptor
            .preloaded_arguments()
            .map(|word| words.get(word).map_or(0, |w| u32::from_le_bytes(*w)));
        enabled.flat_map(|(words, _)| words).chain(preloaded)
    }

    /// Registers and their values. An id that the kernel does not ask for goes to the sink.
    pub fn workgroup_ids(&self, id @ [x, y, z]: [u32; 3]) -> [(u8, u32); 3] {
        if self.model.isa.capabilities().workgroup_ids_in_temporaries {
            return [(sgpr::TTMP0 + 9, x), (sgpr::TTMP0 + 7, y & 0xffff | z << 16), (SINK, 0)];
        }
        let is_enabled = |axis| self.kernel.descriptor.enables_workgroup_id(axis);
        from_fn(|axis| (if is_enabled(axis) { self.system_sgpr(axis) } else { SINK }, id[axis]))
    }

    /// The register after the user's, and after the workgroup's ids along that many axes.
    fn system_sgpr(&self, axes: usize) -> u8 {
        let descriptor = &self.kernel.descriptor;
        descriptor.user_sgpr_count() as u8
            + (0..axes).filter(|axis| descriptor.enables_workgroup_id(*axis)).count() as u8
    }

    /// The wave's scratch offset would follow. It is zero, as every other register is.
    fn set_wave_number(&self, wave: &mut Wave, extents: [u32; 3], index: u32) {
        if self.model.isa.capabilities().workgroup_ids_in_temporaries {
            wave.set_scalar(sgpr::TTMP0 + 8, index << 25);
        } else if self.kernel.descriptor.enables_workgroup_info() {
            let waves = extents.iter().product::<u32>().div_ceil(self.wave_size());
            wave.set_scalar(self.system_sgpr(3), u32::from(index == 0) << 31 | index << 20 | waves);
        }
    }

    fn set_work_item_ids(&self, wave: &mut Wave, extents: [u32; 3], first: u32) {
        let lanes = (extents.iter().product::<u32>() - first).min(self.wave_size());
        let axes = self.kernel.descriptor.work_item_id_axes();
        wave.set_mask(sgpr::EXEC, low_bits(lanes));
        wave.provide_registers(ID_REGISTERS);
        let (mut ids, is_packed) =
            (coordinates(first.into(), extents), self.model.isa.capabilities().packed_work_item_ids);
        for lane in 0..lanes as usize {
            let shown: [u32; 3] = from_fn(|axis| if axis < axes { ids[axis] } else { 0 });
            if is_packed {
                wave.set_vector(0, lane, shown[0] | shown[1] << 10 | shown[2] << 20);
            } else {
                (0..).zip(shown).for_each(|(register, id)| wave.set_vector(register, lane, id));
            }
            ids = match ids {
                [x, y, z] if x + 1 < extents[0] => [x + 1, y, z],
                [_, y, z] if y + 1 < extents[1] => [0, y + 1, z],
                [_, _, z] => [0, 0, z + 1],
            };
        }
    }
}

fn coordinates(index: u64, [width, height, _]: [u32; 3]) -> [u32; 3] {
    let (width, height) = (u64::from(width), u64::from(height));
    if index < width {
        [index as u32, 0, 0]
    } else {
        [index % width, index / width % height, index / width / height].map(|c| c as u32)
    }
}
