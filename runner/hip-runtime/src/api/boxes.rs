//! Copies in two and three dimensions.

use super::copy::{ANY_DIRECTION, batch, check_direction};
use super::device::check_device;
use super::export::api;
use crate::c::{Array, Out, Pointer};
use crate::handles::Handle;
use crate::queue::submit;
use crate::runtime::Runtime;
use crate::status::{Result, Status, require};
use crate::streams::SYNCHRONOUS;
use crate::transfers::{Extent, Region};
use crate::version::major_version;
use crate::work::Work;

/// `hipPitchedPtr`. What we hand to the program has a plain address.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Pitched<P = Pointer> {
    pub start: P,
    pub pitch: usize,
    pub width: usize,
    pub rows: usize,
}

/// One side of `hipMemcpy3DParms`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Side<P = Pointer> {
    array: Handle,
    position: [usize; 3],
    memory: Pitched<P>,
}

/// `hipMemcpy3DParms`. Along a row it counts an array's elements, and otherwise bytes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Copy3D<P = Pointer> {
    from: Side<P>,
    to: Side<P>,
    extent: Extent,
    direction: i32,
}

/// `hipMemcpy3DPeerParms`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PeerCopy {
    from: Side,
    from_device: i32,
    to: Side,
    to_device: i32,
    extent: Extent,
}

/// One side of a driver call's copy. `Position` starts with bytes and rows, and `Pitch` with bytes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct DriverSide<const POSITION: usize, const PITCH: usize> {
    position: [usize; POSITION],
    memory_type: i32,
    host: Pointer,
    device: Pointer,
    array: Handle,
    pitch: [usize; PITCH],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct DriverCopy<const POSITION: usize, const PITCH: usize, const EXTENT: usize> {
    from: DriverSide<POSITION, PITCH>,
    to: DriverSide<POSITION, PITCH>,
    extent: [usize; EXTENT],
}

/// `hip_Memcpy2D` and `HIP_MEMCPY3D`.
type DriverCopy2D = DriverCopy<2, 1, 2>;
pub type DriverCopy3D = DriverCopy<4, 2, 3>;

/// `hipMemcpy3DOperand`: a pointer with its elements in a row and rows in a slice, or an array with a position.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Operand {
    kind: i32,
    start: Pointer,
    numbers: [usize; 3],
}

/// `hipMemcpy3DBatchOp`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct BatchedCopy {
    from: Operand,
    to: Operand,
    extent: Extent,
    hints: [u32; 2],
}

/// Where a copy starts. The position is in bytes, rows and slices.
#[derive(Clone, Copy)]
pub enum Corner {
    Memory(Pitched, [usize; 3]),
    Array(Handle, [usize; 3]),
}

impl Pitched {
    pub fn region(self, runtime: &Runtime, [x, y, z]: [usize; 3]) -> Region {
        let strides = [self.pitch, self.pitch.wrapping_mul(self.rows)];
        let offset = x.wrapping_add(y.wrapping_mul(strides[0])).wrapping_add(z.wrapping_mul(strides[1]));
        Region { start: runtime.place(self.start.offset(offset)), strides }
    }
}

impl Corner {
    pub fn rows(start: Pointer, pitch: usize) -> Self {
        Self::Memory(Pitched { start, pitch, width: pitch, rows: 1 }, [0; 3])
    }

    fn region(self, runtime: &mut Runtime, extent: Extent) -> Result<Region> {
        match self {
            Self::Memory(memory, position) => Ok(memory.region(runtime, position)),
            Self::Array(array, position) => runtime.images.arrays.get(array)?.region(position, extent),
        }
    }
}

pub fn copying(
    runtime: &mut Runtime,
    to: Corner,
    from: Corner,
    extent: Extent,
    direction: i32,
) -> Result<Work> {
    check_direction(direction)?;
    let (to, from) = (to.region(runtime, extent)?, from.region(runtime, extent)?);
    runtime.copying(to, from, extent, direction)
}

/// The bytes of an element of the first that is an array, or else 1.
fn element_bytes(runtime: &mut Runtime, arrays: [Handle; 2]) -> Result<usize> {
    let first = arrays.into_iter().find(|array| *array != 0);
    first.map_or(Ok(1), |array| Ok(runtime.images.arrays.get(array)?.image.format.bytes()))
}

fn in_bytes([x, y, z]: [usize; 3], element_bytes: usize) -> [usize; 3] {
    [x.saturating_mul(element_bytes), y, z]
}

impl Copy3D {
    pub fn work(self, runtime: &mut Runtime) -> Result<Work> {
        let element = element_bytes(runtime, [self.to.array, self.from.array])?;
        let [to, from] = [self.to, self.from].map(|Side { array, position, memory }| match array {
            0 => Ok(Corner::Memory(memory, position)),
            _ => require(memory.start.is_null(), Status::InvalidValue)
                .map(|()| Corner::Array(array, in_bytes(position, element))),
        });
        copying(runtime, to?, from?, Extent(in_bytes(self.extent.0, element)), self.direction)
    }
}

impl Copy3D<u64> {
    pub fn of(work: &Work) -> Option<Self> {
        let Work::Copy { to, from, extent: extent @ Extent([width, rows, _]), direction } = *work else {
            return None;
        };
        let [to, from] = [to, from].map(|Region { start, strides: [pitch, slice] }| {
            let (pitch, rows) = (pitch.max(width), rows.max(slice / pitch.max(1)));
            Side {
                array: 0,
                position: [0; 3],
                memory: Pitched { start: start.address(), pitch, width, rows },
            }
        });
        Some(Self { from, to, extent, direction })
    }
}

impl<const POSITION: usize, const PITCH: usize, const EXTENT: usize> DriverCopy<POSITION, PITCH, EXTENT> {
    pub fn work(self, runtime: &mut Runtime) -> Result<Work> {
        let three =
            |numbers: &[usize], rest| std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(rest));
        let extent @ [width, height, _] = three(&self.extent, 1);
        // HIP 6 renumbered `hipMemoryType`.
        let types = if major_version() < 6 { [0, 2, 1, 3] } else { [1, 10, 2, 11] };
        let [to, from] = [self.to, self.from].map(|side| {
            let (position, [pitch, rows, _]) = (three(&side.position, 0), three(&side.pitch, 0));
            let (pitch, rows) =
                (if pitch == 0 { width } else { pitch }, if rows == 0 { height } else { rows });
            let memory = |start| Ok(Corner::Memory(Pitched { start, pitch, width, rows }, position));
            match types.iter().position(|known| *known == side.memory_type) {
                Some(0) => memory(side.host),
                Some(1) => Ok(Corner::Array(side.array, position)),
                Some(_) => memory(side.device),
                None => Err(Status::InvalidValue),
            }
        });
        copying(runtime, to?, from?, Extent(extent), ANY_DIRECTION)
    }
}

impl BatchedCopy {
    fn work(self, runtime: &mut Runtime) -> Result<Work> {
        const POINTER: i32 = 1;
        const ARRAY: i32 = 2;
        let arrays =
            [self.to, self.from].map(|side| if side.kind == ARRAY { side.start.address() } else { 0 });
        let element = element_bytes(runtime, arrays)?;
        let extent @ [width, height, _] = in_bytes(self.extent.0, element);
        let [to, from] = [self.to, self.from].map(|Operand { kind, start, numbers }| {
            let numbers @ [pitch, rows, _] = in_bytes(numbers, element);
            let (pitch, rows) =
                (if pitch == 0 { width } else { pitch }, if rows == 0 { height } else { rows });
            match kind {
                POINTER => Ok(Corner::Memory(Pitched { start, pitch, width, rows }, [0; 3])),
                ARRAY => Ok(Corner::Array(start.address(), numbers)),
                _ => Err(Status::InvalidValue),
            }
        });
        copying(runtime, to?, from?, Extent(extent), ANY_DIRECTION)
    }
}

api!(
    fn hipMemcpy2DAsync(
        to: Pointer,
        to_pitch: usize,
        from: Pointer,
        from_pitch: usize,
        width: usize,
        rows: usize,
        kind: i32,
        stream: Handle,
    ) -> Result {
        check_direction(kind)?;
        require(width <= to_pitch.min(from_pitch), Status::InvalidPitchValue)?;
        let (to, from) = (Corner::rows(to, to_pitch), Corner::rows(from, from_pitch));
        submit(stream, |runtime| copying(runtime, to, from, Extent([width, rows, 1]), kind))
    }
    fn hipMemcpy2D(
        to: Pointer,
        to_pitch: usize,
        from: Pointer,
        from_pitch: usize,
        width: usize,
        rows: usize,
        kind: i32,
    ) -> Result {
        hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, rows, kind, SYNCHRONOUS)
    }
    fn hipMemcpy3DAsync(copy: Array<Copy3D>, stream: Handle) -> Result {
        submit(stream, |runtime| copy.get(0)?.work(runtime))
    }
    fn hipMemcpy3D(copy: Array<Copy3D>) -> Result {
        hipMemcpy3DAsync(copy, SYNCHRONOUS)
    }
    fn hipMemcpy3DPeerAsync(copy: Array<PeerCopy>, stream: Handle) -> Result {
        let PeerCopy { from, from_device, to, to_device, extent } = copy.get(0)?;
        check_device(to_device).and(check_device(from_device))?;
        submit(stream, |runtime| Copy3D { from, to, extent, direction: ANY_DIRECTION }.work(runtime))
    }
    fn hipMemcpy3DPeer(copy: Array<PeerCopy>) -> Result {
        hipMemcpy3DPeerAsync(copy, SYNCHRONOUS)
    }
    fn hipMemcpy3DBatchAsync(
        count: usize,
        copies: Array<BatchedCopy>,
        failed: Out<usize>,
        flags: u64,
        stream: Handle,
    ) -> Result {
        require(flags == 0, Status::InvalidValue)?;
        batch(count, failed, stream, |runtime, at| copies.get(at)?.work(runtime))
    }
    fn hipMemcpyParam2DAsync(copy: Array<DriverCopy2D>, stream: Handle) -> Result {
        submit(stream, |runtime| copy.get(0)?.work(runtime))
    }
    fn hipMemcpyParam2D(copy: Array<DriverCopy2D>) -> Result {
        hipMemcpyParam2DAsync(copy, SYNCHRONOUS)
    }
    fn hipDrvMemcpy2DUnaligned(copy: Array<DriverCopy2D>) -> Result {
        hipMemcpyParam2D(copy)
    }
    fn hipDrvMemcpy3DAsync(copy: Array<DriverCopy3D>, stream: Handle) -> Result {
        submit(stream, |runtime| copy.get(0)?.work(runtime))
    }
    fn hipDrvMemcpy3D(copy: Array<DriverCopy3D>) -> Result {
        hipDrvMemcpy3DAsync(copy, SYNCHRONOUS)
    }
);
