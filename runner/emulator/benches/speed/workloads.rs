//! The inputs and launches of the three kernels.

use gfxmatrix_emulator::Launch;
use gfxmatrix_testing::Random;

const WORKGROUPS: u32 = 64;
const MATRIX_WORDS: usize = 128 * 128;
const TREE_KEYS: usize = 4096;
const NO_NODE: u32 = u32::MAX;

pub struct Workload {
    pub name: &'static str,
    pub launch: Launch,
    pub input: Vec<u32>,
    pub output_words: usize,
    pub rounds: u32,
    /// Makes the kernel's arguments from the addresses of the input and the output, and the rounds.
    pub arguments: fn(u64, u64, u64) -> Vec<u64>,
}

impl Workload {
    pub fn items(&self) -> u32 {
        self.launch.grid[0] * self.launch.block[0]
    }

    pub fn alu(workgroups: u32) -> Self {
        Self {
            name: "alu",
            launch: Launch::new(workgroups, 64),
            input: vec![0],
            output_words: 2 * 64 * workgroups as usize,
            rounds: 1000,
            arguments: |_, output, rounds| vec![output, rounds],
        }
    }

    fn sgemm() -> Self {
        let mut random = Random(1);
        Self {
            name: "sgemm",
            launch: Launch::new(WORKGROUPS, 256),
            input: (0..2 * MATRIX_WORDS).map(|_| (random.below(999) as f32 / 7.0).to_bits()).collect(),
            output_words: MATRIX_WORDS,
            rounds: 0,
            arguments: |input, output, _| vec![input, input + 4 * MATRIX_WORDS as u64, output],
        }
    }

    pub fn tree(workgroups: u32) -> Self {
        Self {
            name: "tree",
            launch: Launch::new(workgroups, 64),
            input: search_tree(&mut Random(2)).into_flattened(),
            output_words: 64 * workgroups as usize,
            rounds: 50,
            arguments: |input, output, rounds| vec![input, output, rounds],
        }
    }

    pub fn all() -> [Self; 3] {
        [Self::alu(WORKGROUPS), Self::sgemm(), Self::tree(WORKGROUPS)]
    }
}

/// Random keys, inserted in their order with no balancing.
fn search_tree(random: &mut Random) -> Vec<[u32; 4]> {
    let mut nodes = Vec::<[u32; 4]>::new();
    for new in 0..TREE_KEYS as u32 {
        let (key, mut at) = (random.below(1 << 16) as u32, 0);
        while let Some(node) = nodes.get_mut(at as usize) {
            let child = &mut node[if key < node[0] { 1 } else { 2 }];
            at = *child;
            if at == NO_NODE {
                *child = new;
            }
        }
        nodes.push([key, NO_NODE, NO_NODE, random.bits() as u32]);
    }
    nodes
}
