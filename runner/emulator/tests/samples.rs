//! The three benchmark kernels, on every family, against plain Rust.

use gfxmatrix_emulator::Launch;
use gfxmatrix_testing::{Gpu, Random, compile_file, families, sample};

const NO_NODE: u32 = u32::MAX;

fn on_every_family(name: &str, test: impl Fn(&mut Gpu)) {
    let path = sample(&format!("kernels/{name}.hip"));
    for target in families() {
        test(&mut Gpu::new(&target, &compile_file(&path, &target, &["-w"])));
    }
}

fn first_state(thread: u32) -> u32 {
    thread.wrapping_mul(2_654_435_761).wrapping_add(1)
}

#[test]
#[ignore = "needs GFXMATRIX_SAMPLES"]
fn alu() {
    let reference = |thread: u32| {
        let (mut hash, mut sum, mut chain) = (first_state(thread), thread, [thread as f32, 1.0, 2.0, 3.0]);
        for _ in 0..20 {
            hash ^= hash << 13;
            hash ^= hash >> 17;
            hash ^= hash << 5;
            sum = sum.wrapping_mul(1_664_525).wrapping_add(hash);
            let mut carried = f32::from(hash as u8);
            for (link, factor) in chain.iter_mut().zip([0.5, 0.25, 0.125, 0.75]) {
                *link = link.mul_add(factor, carried);
                carried = *link;
            }
        }
        [sum, chain[3].to_bits()]
    };
    let expected: Vec<_> = (0..128).map(reference).collect();
    on_every_family("alu", |gpu| {
        let out = gpu.allocate::<[u32; 2]>("out", 128);
        gpu.run("alu", Launch::new(2, 64), &[out, 20]);
        assert_eq!(gpu.download::<[u32; 2]>(out, 128), expected, "{}", gpu.target);
    });
}

#[test]
#[ignore = "needs GFXMATRIX_SAMPLES"]
fn sgemm() {
    let mut random = Random(1);
    let [a, b] = [(); 2].map(|()| Vec::from_iter((0..128 * 128).map(|_| random.below(999) as f32 / 7.0)));
    let product =
        |at: usize| (0..128).fold(0.0, |sum, k| a[at / 128 * 128 + k].mul_add(b[k * 128 + at % 128], sum));
    let expected: Vec<f32> = (0..16 * 128).map(product).collect();
    on_every_family("sgemm", |gpu| {
        let buffers = [gpu.upload("a", &a), gpu.upload("b", &b), gpu.allocate::<f32>("c", 16 * 128)];
        gpu.run("sgemm", Launch::new(8, 256), &buffers);
        assert!(gpu.download::<f32>(buffers[2], 16 * 128) == expected, "{}", gpu.target);
    });
}

#[test]
#[ignore = "needs GFXMATRIX_SAMPLES"]
fn tree() {
    let mut random = Random(2);
    let child = |index: u32| if index < 200 { index } else { NO_NODE };
    let node = |at: u32| [random.below(1 << 16) as u32, child(2 * at + 1), child(2 * at + 2), at * 7919];
    let nodes: Vec<_> = (0..200).map(node).collect();
    let reference = |thread: u32| {
        let (mut state, mut sum) = (first_state(thread), 0u32);
        for _ in 0..30 {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let mut at = 0;
            while let Some(&[key, left, right, value]) = nodes.get(at as usize) {
                (sum, at) = match (state >> 16).cmp(&key) {
                    std::cmp::Ordering::Equal => (sum + value, NO_NODE),
                    std::cmp::Ordering::Less => (sum + 1, left),
                    std::cmp::Ordering::Greater => (sum ^ value, right),
                };
            }
        }
        sum
    };
    let expected: Vec<_> = (0..128).map(reference).collect();
    on_every_family("tree", |gpu| {
        let (nodes, out) = (gpu.upload("nodes", &nodes), gpu.allocate::<u32>("out", 128));
        gpu.run("tree", Launch::new(2, 64), &[nodes, out, 30]);
        assert_eq!(gpu.download::<u32>(out, 128), expected, "{}", gpu.target);
    });
}
