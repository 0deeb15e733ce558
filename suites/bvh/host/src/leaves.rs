//! The first steps of a build: pairs of triangles, their boxes, and their order along a Morton curve.

use gfxmatrix_device::{Arguments, Buffer, DeviceError, Launch};
use gfxmatrix_suite::Failure;
use gfxmatrix_suites_common::{Bounds, Kernels, Mesh};

use crate::tree::{Pair, SortKey};
use crate::{WORKGROUP_SIZE, one_thread_each, require};

// As in `library/bvh/morton.h` and `sort.h`.
const MORTON_BITS: u32 = 30;
const DIGITS: u32 = WORKGROUP_SIZE;
const SORT_TILE: u32 = 4 * WORKGROUP_SIZE;

pub struct Leaves {
    pub count: u32,
    pub vertices: Buffer,
    pub pairs: Buffer,
    pub boxes: Buffer,
    pub sorted: Buffer,
}

impl Leaves {
    pub fn build(kernels: &mut Kernels, mesh: &Mesh, pairing: bool) -> Result<Self, Failure> {
        let (pairs, count) = pair_triangles(kernels, mesh, pairing)?;
        let vertices = kernels.upload("vertices", &mesh.vertices)?;
        let boxes = kernels.allocate::<Bounds>("pair boxes", count)?;
        let scene = kernels.upload("scene bounds", &[[0_u32; 2]; 3])?;
        let arguments =
            Arguments::new().buffer(pairs).value(count).buffer(vertices).buffer(boxes).buffer(scene);
        kernels.launch("bound_pairs", one_thread_each(count), arguments)?;

        let keys = kernels.allocate::<SortKey>("keys", count)?;
        let arguments = Arguments::new().buffer(boxes).value(count).buffer(scene).buffer(keys);
        kernels.launch("assign_morton_codes", one_thread_each(count), arguments)?;
        let sorted = sort(kernels, keys, count)?;

        // A tree over badly sorted keys is only slow, so no later check would notice.
        let keys = kernels.download::<SortKey>(sorted, count)?;
        require(keys.is_sorted_by_key(|[code, _]| code), || "the Morton codes are not sorted".to_owned())?;
        Ok(Self { count, vertices, pairs, boxes, sorted })
    }
}

fn pair_triangles(kernels: &mut Kernels, mesh: &Mesh, pairing: bool) -> Result<(Buffer, u32), Failure> {
    let triangle_count = mesh.triangles.len() as u32;
    let triangles = kernels.upload("triangles", &mesh.triangles)?;
    let pairs = kernels.allocate::<Pair>("pairs", triangle_count)?;
    let counter = kernels.upload("pair count", &[0_u32])?;
    let input = Arguments::new().buffer(triangles).value(triangle_count).value(u32::from(pairing));
    kernels.launch("pair_triangles", one_thread_each(triangle_count), input.buffer(pairs).buffer(counter))?;
    let count = kernels.read(counter)?;
    require(count <= triangle_count, || {
        format!("pairing made {count} leaves of {triangle_count} triangles")
    })?;
    Ok((pairs, count))
}

/// Returns the buffer that ends up holding the sorted keys.
fn sort(kernels: &mut Kernels, mut keys: Buffer, count: u32) -> Result<Buffer, DeviceError> {
    let tiles = count.div_ceil(SORT_TILE).max(1);
    let launch = Launch::new(tiles, WORKGROUP_SIZE);
    let mut spare = kernels.allocate::<SortKey>("sorted keys", count)?;
    let digit_counts = kernels.allocate::<u32>("digit counts", tiles * DIGITS)?;
    let total = kernels.allocate::<u32>("key count", 1)?;
    for first_bit in (0..MORTON_BITS).step_by(DIGITS.ilog2() as usize) {
        let pass =
            Arguments::new().buffer(keys).value(count).value(first_bit).value(tiles).buffer(digit_counts);
        kernels.launch("count_digits", launch, pass.clone())?;
        exclusive_scan(kernels, digit_counts, tiles * DIGITS, total)?;
        kernels.launch("scatter_keys", launch, pass.buffer(spare))?;
        std::mem::swap(&mut keys, &mut spare);
    }
    Ok(keys)
}

pub fn exclusive_scan(
    kernels: &mut Kernels,
    values: Buffer,
    count: u32,
    total: Buffer,
) -> Result<(), DeviceError> {
    let arguments = Arguments::new().buffer(values).value(count).buffer(total);
    kernels.launch("exclusive_scan", Launch::new(1, WORKGROUP_SIZE), arguments)
}
