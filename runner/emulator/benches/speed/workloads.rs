//! The inputs and launches of the kernels.

use gfxmatrix_emulator::Launch;
use gfxmatrix_testing::Random;

const SIDE: u32 = 2048;
const COUNT: u32 = SIDE * SIDE;
const TREE_KEYS: usize = 4096;
const NO_NODE: u32 = u32::MAX;

/// The shapes that libraries are made of. The headline is their geometric mean.
pub const TYPICAL: [&str; 5] = ["stream", "stencil", "reduce", "bodies", "matrix"];
pub const OTHERS: [&str; 11] = [
    "gather",
    "histogram",
    "scan",
    "transpose",
    "rank",
    "compact",
    "total",
    "clocked",
    "alu",
    "sgemm",
    "tree",
];
/// Those that are also run on all cores.
pub const LARGE: [&str; 4] = ["alu", "tree", "stream", "bodies"];

pub struct Workload {
    pub name: &'static str,
    pub launch: Launch,
    pub inputs: Vec<Vec<u32>>,
    /// The kernel gets its inputs as f16, which holds them exactly. C gets f32.
    pub takes_halves: bool,
    pub output_words: usize,
    /// The last argument.
    pub size: Option<u32>,
    agreement: Agreement,
}

/// How the kernel's output must agree with C's.
enum Agreement {
    Exact,
    /// It is floats, which the two may add in different orders.
    Approximate,
    InAnyOrder,
}

impl Workload {
    fn exact(name: &'static str, launch: Launch, inputs: Vec<Vec<u32>>, output_words: u32) -> Self {
        let output_words = output_words as usize;
        Self {
            name,
            launch,
            inputs,
            takes_halves: false,
            output_words,
            size: None,
            agreement: Agreement::Exact,
        }
    }

    fn sized(self, size: u32) -> Self {
        Self { size: Some(size), ..self }
    }

    fn approximate(self) -> Self {
        Self { agreement: Agreement::Approximate, ..self }
    }

    /// A large one has enough workgroups for many threads.
    pub fn new(name: &'static str, wave_size: u32, is_large: bool) -> Self {
        let floats = |seed, count| random(seed, count, |it| (it.below(1024) as f32 / 512.0 - 1.0).to_bits());
        let words = || random(3, COUNT, |it| it.bits() as u32);
        let plane = |[x, y]: [u32; 2], [width, height]: [u32; 2]| Launch {
            grid: [x, y, 1],
            block: [width, height, 1],
            dynamic_lds_bytes: 0,
        };
        let each_takes = |values: u32| Launch::new(COUNT / values / 256, 256);
        let work = |launch, inputs, output_words| Self::exact(name, launch, inputs, output_words);
        let groups = if is_large { 1024 } else { 64 };
        match name {
            "stream" => work(each_takes(1), vec![floats(1, COUNT), floats(2, COUNT)], COUNT),
            "stencil" => {
                work(plane([SIDE / 32, SIDE / 8], [32, 8]), vec![floats(1, COUNT)], COUNT).sized(SIDE)
            }
            "reduce" | "clocked" => work(each_takes(8), vec![floats(1, COUNT)], COUNT / 2048).approximate(),
            "bodies" => {
                let (pulled, pulling) = if is_large { (16384, 512) } else { (2048, 2048) };
                let launch = Launch::new(pulled / 256, 256);
                work(launch, vec![floats(1, 3 * pulled)], pulled).sized(pulling).approximate()
            }
            "matrix" => {
                let (side, count) = (512, 512 * 512);
                let launch = plane([side / 16; 2], [wave_size, 1]);
                let product = work(launch, vec![floats(1, count), floats(2, count)], count);
                Self { takes_halves: true, ..product.sized(side).approximate() }
            }
            "gather" => {
                let indices = random(4, COUNT / 4, |it| it.bits() as u32 % COUNT);
                work(Launch::new(COUNT / 4 / 256, 256), vec![words(), indices], COUNT / 4)
            }
            "histogram" => work(each_takes(16), vec![words()], 256),
            "scan" => work(each_takes(1), vec![words()], COUNT),
            "transpose" => work(plane([SIDE / 32; 2], [32, 8]), vec![floats(1, COUNT)], COUNT).sized(SIDE),
            "rank" => work(each_takes(4), vec![words()], COUNT),
            "compact" => {
                Self { agreement: Agreement::InAnyOrder, ..work(each_takes(1), vec![words()], COUNT + 2) }
            }
            "total" => work(each_takes(8), vec![words()], 2 + COUNT / 2048).sized(COUNT / 2048),
            "alu" => work(Launch::new(groups, 64), vec![], 2 * 64 * groups).sized(1000),
            "sgemm" => {
                let factor = |seed| random(seed, 128 * 128, |it| (it.below(999) as f32 / 7.0).to_bits());
                work(Launch::new(64, 256), vec![factor(1), factor(2)], 128 * 128)
            }
            "tree" => {
                let nodes = search_tree(&mut Random(2)).into_flattened();
                work(Launch::new(groups, 64), vec![nodes], 64 * groups).sized(50)
            }
            _ => unreachable!("there is no workload {name}"),
        }
    }

    pub fn items(&self) -> u32 {
        self.launch.grid.iter().chain(&self.launch.block).product()
    }

    pub fn agree(&self, expected: &[u32], got: &[u32]) -> bool {
        let is_near = |(a, b): (&u32, &u32)| {
            let (a, b) = (f32::from_bits(*a), f32::from_bits(*b));
            (a - b).abs() <= 1e-3 * (1.0 + a.abs())
        };
        let sorted = |words: &[u32]| {
            let mut words = words.to_vec();
            words.sort_unstable();
            words
        };
        match self.agreement {
            Agreement::Exact => expected == got,
            Agreement::Approximate => expected.iter().zip(got).all(is_near),
            Agreement::InAnyOrder => sorted(expected) == sorted(got),
        }
    }
}

fn random(seed: u64, count: u32, draw: impl Fn(&mut Random) -> u32) -> Vec<u32> {
    let mut random = Random(seed);
    (0..count).map(|_| draw(&mut random)).collect()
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
