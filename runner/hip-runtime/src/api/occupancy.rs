//! A kernel's attributes and occupancy. Each call takes a host stub or a function's handle alike.

use super::export::api;
use crate::c::Out;
use crate::occupancy::Occupancy;
use crate::properties::Properties;
use crate::runtime::with;
use crate::status::{Result, Status, require};

/// `hipFuncAttribute`.
const MOST_DYNAMIC_LDS: i32 = 8;
const CARVEOUT: i32 = 9;

/// `hipFuncAttributes`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    binary_version: i32,
    cache_mode: i32,
    constant_bytes: usize,
    scratch_bytes: usize,
    most_dynamic_lds_bytes: i32,
    most_workgroup_size: i32,
    registers: i32,
    carveout: i32,
    ptx_version: i32,
    lds_bytes: usize,
}

fn attributes(function: u64) -> Result<Attributes> {
    with(|runtime| {
        let (kernel, model) = (&runtime.function(function)?.kernel, runtime.emulator.model());
        let [major, minor] = Properties { target: &runtime.target, model, device: 0 }.version();
        Ok(Attributes {
            binary_version: (major * 10 + minor) as i32,
            scratch_bytes: kernel.descriptor.scratch_bytes() as usize,
            most_dynamic_lds_bytes: model.lds_bytes.saturating_sub(kernel.descriptor.lds_bytes()) as i32,
            most_workgroup_size: kernel.max_workgroup_size as i32,
            registers: kernel.resources.vgprs as i32,
            lds_bytes: kernel.descriptor.lds_bytes() as usize,
            ..Attributes::default()
        })
    })
}

fn ask<T>(function: u64, question: impl FnOnce(Occupancy) -> T) -> Result<T> {
    with(|runtime| {
        let kernel = &runtime.function(function)?.kernel;
        Ok(question(Occupancy { kernel, model: runtime.emulator.model() }))
    })
}

fn active_workgroups(count: Out<u32>, function: u64, size: i32, lds: usize) -> Result {
    require(size > 0, Status::InvalidValue)?;
    count.set(ask(function, |occupancy| occupancy.workgroups(size as u32, lds))?)
}

/// The largest workgroup among those that keep the most work-items resident. A limit of 0 is none.
fn best_shape(grid: Out<u32>, size: Out<u32>, function: u64, lds: usize, limit: u32) -> Result {
    ask(function, |occupancy| {
        let most = occupancy.kernel.max_workgroup_size.min(if limit == 0 { u32::MAX } else { limit });
        let step = occupancy.kernel.descriptor.wave_size().min(most).max(1);
        let sizes = (step..=most).step_by(step as usize);
        let best = sizes.max_by_key(|size| size * occupancy.workgroups(*size, lds)).unwrap_or(step);
        grid.set(occupancy.on_device(best, lds)).and(size.set(best))
    })?
}

api!(
    fn hipFuncGetAttributes(answer: Out<Attributes>, function: u64) -> Result {
        answer.set(attributes(function)?)
    }
    fn hipFuncGetAttribute(answer: Out<i32>, which: u32, function: u64) -> Result {
        let all = attributes(function)?;
        let in_order = [
            all.most_workgroup_size,
            all.lds_bytes as i32,
            all.constant_bytes as i32,
            all.scratch_bytes as i32,
            all.registers,
            all.ptx_version,
            all.binary_version,
            all.cache_mode,
            all.most_dynamic_lds_bytes,
            all.carveout,
        ];
        answer.set(*in_order.get(which as usize).ok_or(Status::InvalidValue)?)
    }
    fn hipFuncSetAttribute(function: u64, which: i32, value: i32) -> Result {
        let most = attributes(function)?.most_dynamic_lds_bytes;
        require(
            which == CARVEOUT || which == MOST_DYNAMIC_LDS && (0..=most).contains(&value),
            Status::InvalidValue,
        )
    }
    fn hipFuncSetCacheConfig(function: u64, _choice: i32) -> Result {
        attributes(function).map(drop)
    }
    fn hipFuncSetSharedMemConfig(function: u64, _choice: i32) -> Result {
        attributes(function).map(drop)
    }
    fn hipOccupancyMaxActiveBlocksPerMultiprocessor(
        count: Out<u32>,
        function: u64,
        size: i32,
        lds: usize,
    ) -> Result {
        active_workgroups(count, function, size, lds)
    }
    fn hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        count: Out<u32>,
        function: u64,
        size: i32,
        lds: usize,
    ) -> Result {
        active_workgroups(count, function, size, lds)
    }
    fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
        count: Out<u32>,
        function: u64,
        size: i32,
        lds: usize,
    ) -> Result {
        active_workgroups(count, function, size, lds)
    }
    fn hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        count: Out<u32>,
        function: u64,
        size: i32,
        lds: usize,
    ) -> Result {
        active_workgroups(count, function, size, lds)
    }
    fn hipOccupancyMaxPotentialBlockSize(
        grid: Out<u32>,
        size: Out<u32>,
        function: u64,
        lds: usize,
        limit: u32,
    ) -> Result {
        best_shape(grid, size, function, lds, limit)
    }
    fn hipModuleOccupancyMaxPotentialBlockSize(
        grid: Out<u32>,
        size: Out<u32>,
        function: u64,
        lds: usize,
        limit: u32,
    ) -> Result {
        best_shape(grid, size, function, lds, limit)
    }
    fn hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
        grid: Out<u32>,
        size: Out<u32>,
        function: u64,
        lds: usize,
        limit: u32,
    ) -> Result {
        best_shape(grid, size, function, lds, limit)
    }
    fn hipOccupancyAvailableDynamicSMemPerBlock(
        bytes: Out<usize>,
        function: u64,
        count: i32,
        size: i32,
    ) -> Result {
        require(count > 0 && size > 0, Status::InvalidValue)?;
        bytes.set(ask(function, |it| {
            let count = it.workgroups(size as u32, 0).clamp(1, count as u32);
            (it.model.lds_bytes / count).saturating_sub(it.kernel.descriptor.lds_bytes()) as usize
        })?)
    }
);
