//! With checks off a launch may use several threads. It must give the same, and stay within its buffers.

use std::num::NonZero;

use gfxmatrix_emulator::{Checks, Error, Launch, Options};
use gfxmatrix_testing::Gpu;

use crate::Kernels;

fn devices(threads: &[usize]) -> Vec<Gpu> {
    let mut devices = Vec::new();
    for kernels in ["gfx942", "gfx1100"].map(|name| Kernels::build("threads.hip", name, &[])) {
        for &threads in threads {
            let options = Options { checks: Checks::NONE, ..Options::default() };
            let mut gpu = Gpu::with_options(&kernels.target, &kernels.code, options);
            gpu.emulator.set_threads(NonZero::new(threads).unwrap());
            devices.push(gpu);
        }
    }
    devices
}

#[test]
fn threads_lose_no_atomic_and_no_byte() {
    let mut instructions = Vec::new();
    for mut gpu in devices(&[1, 3]) {
        let out = gpu.upload("out", &[0u32; 3]);
        gpu.run("count", Launch::new(20_000, 64), &[out]);
        assert_eq!(gpu.download::<u32>(out, 3), [20_000 * 64; 3]);

        let out = gpu.upload("out", &[0u8; 4097 + 4 * 4096]);
        gpu.run("interleave", Launch::new(64, 64), &[out]);
        let words = (0..4096u32).flat_map(|index| index.wrapping_mul(2_654_435_761).to_le_bytes());
        let expected: Vec<_> = (0..4096).map(|index| (index % 251) as u8).chain([0]).chain(words).collect();
        assert!(gpu.download::<u8>(out, expected.len()) == expected);
        instructions.push(gpu.emulator.executed_instructions());
    }
    assert_eq!((instructions[0], instructions[2]), (instructions[1], instructions[3]));
}

#[test]
fn workgroups_can_wait_for_each_other_across_threads() {
    for mut gpu in devices(&[3]) {
        let out = gpu.upload("out", &[0; 100]);
        gpu.run("chain", Launch::new(100, 64), &[out]);
        assert_eq!(gpu.download::<i32>(out, 100)[99], 5050);

        let out = gpu.upload("out", &[0; 2]);
        gpu.run("meet", Launch::new(500, 64), &[out, 500]);
        assert_eq!(gpu.download::<i32>(out, 2), [500; 2]);

        let out = gpu.upload("out", &[0]);
        let outcome = gpu.launch("wait_for_a_fault", Launch::new(100, 64), &[out]);
        assert!(
            matches!(&outcome, Err(Error::Fault { site, .. }) if site.workgroup == [1, 0, 0]),
            "{outcome:?}"
        );
    }
}

#[test]
fn one_instruction_can_reach_several_buffers() {
    let kernels = Kernels::build("threads.hip", "gfx942", &[]);
    let values: Vec<_> = (0..64).collect();
    let out =
        kernels.run("alternate", Launch::new(1, 64), &[("even", Some(&[7; 64])), ("odd", Some(&values))]);
    assert_eq!(out.clean(), Vec::from_iter((0..64).map(|lane| if lane % 2 == 1 { 3 * lane } else { lane })));
}

#[test]
fn a_kernel_cannot_reach_the_hosts_memory() {
    let host = vec![0x5eed; 64];
    for mut gpu in devices(&[1, 3]) {
        for way in 0..6 {
            let address = gpu.upload("address", &[host.as_ptr() as u64]);
            let outcome = gpu.launch("reach", Launch::new(64, 64), &[address, way]);
            assert!(matches!(outcome, Err(Error::Fault { .. })), "way {way}: {outcome:?}");
            assert_eq!(gpu.download::<u64>(address, 1), [host.as_ptr() as u64]);
        }
    }
    assert_eq!(std::hint::black_box(host), [0x5eed; 64]);
}
