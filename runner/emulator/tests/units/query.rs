//! Puts one query to the ray unit.

use gfxmatrix_emulator::{BackEnd, Error, Launch, Options};
use gfxmatrix_testing::{Gpu, compile_file, target};

pub const NONE: u32 = u32::MAX;

// Descriptor fields.
pub const BVH: u128 = 8 << 124;
pub const ALL_MEMORY: u128 = ((1 << 42) - 1) << 64;
pub const TRIANGLES_FIRST: u128 = 1 << 52;
pub const SORTED: u128 = 1 << 63;
pub const COMPRESSED: u128 = 1 << 115;
pub const SORT_EIGHT: u128 = 1 << 117;
pub const INSTANCES: u128 = 1 << 118;
pub const POINTER_FLAGS: u128 = 1 << 119;
pub const WEIGHTS: u128 = 1 << 120;
pub const USUAL: u128 = BVH | ALL_MEMORY | SORTED | WEIGHTS;

#[derive(Clone)]
pub struct Query {
    /// A kernel of `query.hip`. The 32-bit ones get the tree's address in the descriptor, the others in the pointer.
    pub form: &'static str,
    pub descriptor: u128,
    pub tree: Vec<u32>,
    /// Relative to the tree. Only `dual` uses the second.
    pub nodes: [u32; 2],
    /// Bits 63:54 of the pointer.
    pub flags: u64,
    pub mask: u32,
    pub extent: f32,
    pub origin: [f32; 3],
    pub direction: [f32; 3],
}

impl Query {
    /// A ray from the origin along x.
    pub fn new(form: &'static str, tree: &[u32], node: u32) -> Self {
        Self {
            form,
            descriptor: USUAL,
            tree: tree.to_vec(),
            nodes: [node, NONE],
            flags: 0,
            mask: 0xff,
            extent: 100.0,
            origin: [0.0; 3],
            direction: [1.0, 0.0, 0.0],
        }
    }

    pub fn flipping(&self, bits: u128) -> Self {
        Self { descriptor: self.descriptor ^ bits, ..self.clone() }
    }
}

pub fn floats(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

/// The second device tries each launch as independent workgroups.
pub struct Unit(Gpu, Gpu);

impl Query {
    fn put_to(&self, gpu: &mut Gpu) -> Result<Vec<u32>, Error> {
        let tree = gpu.upload("tree", &self.tree);
        let (base, pointer, count) = match self.form {
            "bvh" | "bvh_a16" => (tree >> 8, self.nodes[0].into(), 4),
            "bvh8" | "dual" => (0, tree / 8, 16),
            _ => (0, tree / 8 + u64::from(self.nodes[0]), 4),
        };
        let mut operands = bytemuck::cast::<_, [u32; 4]>(self.descriptor | u128::from(base)).to_vec();
        for [x, y, z] in [self.origin, self.direction, self.direction.map(f32::recip)] {
            operands.extend(floats(&[x, y, z, 0.0]));
        }
        operands.extend(bytemuck::cast::<_, [u32; 2]>(pointer | self.flags << 54));
        operands.extend([self.nodes[0], self.nodes[1], self.extent.to_bits(), self.mask, 0, 0]);
        let buffers = [gpu.upload("operands", &operands), gpu.allocate::<u32>("out", count)];
        gpu.launch(self.form, Launch::new(1, 1), &buffers)?;
        Ok(gpu.download(buffers[1], count))
    }
}

impl Unit {
    pub fn of(name: &str) -> Self {
        let (target, eager) = (target(name), Options { back_end: BackEnd::Eager, ..Options::default() });
        let code = compile_file("tests/units/query.hip", &target, &[]);
        Self(Gpu::new(&target, &code), Gpu::with_options(&target, &code, eager))
    }

    /// Four words, or ten and then the ray.
    pub fn attempt(&mut self, query: &Query) -> Result<Vec<u32>, Error> {
        let [words, twins] = [&mut self.0, &mut self.1].map(|gpu| query.put_to(gpu));
        assert_eq!(words.as_ref().ok(), twins.as_ref().ok());
        words
    }

    #[track_caller]
    pub fn ask(&mut self, query: &Query) -> Vec<u32> {
        let words = self.attempt(query).unwrap();
        let findings = self.0.emulator.take_findings();
        assert!(findings.is_empty(), "{findings:#?}");
        assert_ne!(self.1.emulator.independent_launches(), 0);
        words
    }

    /// The one finding, as `kind: message`.
    #[track_caller]
    pub fn finding(&mut self, query: &Query) -> String {
        self.attempt(query).unwrap();
        let [finding] = &self.0.emulator.take_findings()[..] else { panic!("one finding is due") };
        assert_eq!(self.1.emulator.take_findings().len(), 1);
        format!("{:?}: {}", finding.kind, finding.message)
    }

    #[track_caller]
    pub fn assert_unsupported(&mut self, query: &Query, part: &str) {
        let outcome = self.attempt(query);
        assert!(
            matches!(&outcome, Err(Error::Unsupported { what, .. }) if what.contains(part)),
            "{outcome:?}"
        );
    }
}
