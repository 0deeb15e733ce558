//! A device that starts with an earlier one's cache must end as one without.

use gfxmatrix_emulator::{BackEnd, Checks, DeviceCache, Launch, Options};
use gfxmatrix_testing::Gpu;

use crate::{Kernels, seeded};

#[test]
fn a_seed_gives_the_same_run_whatever_has_run_before() {
    let zeros = Some(&[0; 4096][..]);
    for (file, names) in [
        ("spinning.hip", ["waits_for_nobody", "spins_through_barriers", "toggles_own_word"]),
        ("sharing.hip", ["with_both_fences", "without_acquire", "without_release"]),
    ] {
        let kernels = Kernels::build(file, "gfx942", &[]);
        let arguments = [("data", zeros), ("flags", zeros), ("out", zeros)];
        let arguments = if file == "spinning.hip" { &arguments[2..] } else { &arguments };
        for back_end in [BackEnd::Adaptive, BackEnd::Eager] {
            let run = |number: usize| {
                let options = Options { back_end, ..seeded(number as u64) };
                let it = kernels.run_once(options, names[number % 3], Launch::new(8, 128), arguments);
                (format!("{:?} {:?}", it.result, it.findings), it.out, it.instructions)
            };
            let warm = Vec::from_iter((0..9).map(run));
            for (number, warm) in warm.into_iter().enumerate() {
                *kernels.cache.lock().unwrap() = DeviceCache::default();
                assert_eq!(run(number), warm);
            }
        }
    }
}

#[test]
fn no_byte_of_an_earlier_device_is_left() {
    let (kernels, mut cache) = (Kernels::build("sharing.hip", "gfx942", &[]), DeviceCache::default());
    let options = Options { checks: Checks::NONE, ..Options::default() };
    for bytes in [100, 5000, 5000, 1 << 20, 100, 1 << 20] {
        let mut gpu = Gpu::with_cache(&kernels.target, &kernels.code, options, Some(cache));
        let buffers = ["freed", "kept"].map(|name| gpu.allocate::<u8>(name, bytes));
        for buffer in buffers {
            assert!(gpu.download::<u8>(buffer, bytes) == vec![0; bytes]);
            gpu.emulator.write(buffer, &vec![1; bytes]).unwrap();
        }
        gpu.emulator.free(buffers[0]).unwrap();
        cache = gpu.emulator.into_cache();
    }
}
