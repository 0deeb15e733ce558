//! Damaged code objects, bundles and machine code give an error or a sound value: no panic, and little memory.
//! `GFXMATRIX_SEEDS=FIRST..END` tries other damage.

mod properties;

use std::io::Write;
use std::panic::catch_unwind;

use gfxmatrix_isa::{Bundle, CodeObject};
use gfxmatrix_testing::{Random, campaign, compile_file, llvm_tool, run, target};
use properties::{read_bundle, read_code_object, read_instruction};

const SOURCE: &str = "tests/damage/kernel.hip";
const MOST_MEMORY: u64 = 32 << 20;
const EDGES: [u64; 8] = [0, 1, 0x7f, 0xffff, 0x7fff_ffff, 0xffff_ffff, 1 << 63, u64::MAX];
const ZLIB: u16 = 0;
const ZSTD: u16 = 1;

fn code_object() -> Vec<u8> {
    compile_file(SOURCE, &target("gfx90a"), &[])
}

fn compile_hip(flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let (mut clang, output) = (llvm_tool("clang"), folder.path().join("output"));
    clang.args(["-x", "hip", "-nogpuinc", "-nogpulib", "-O2", "--offload-arch=gfx90a,gfx1100", "-c", SOURCE]);
    run(clang.args(flags).arg("-o").arg(&output));
    std::fs::read(output).unwrap()
}

/// In the third format, which has 64-bit sizes.
fn compressed(method: u16, stated_size: usize, stream: &[u8]) -> Vec<u8> {
    let numbers = [32 + stream.len() as u64, stated_size as u64, 0].map(u64::to_le_bytes);
    [b"CCOB\x03\0", &method.to_le_bytes()[..], numbers.as_flattened(), stream].concat()
}

fn damage(bytes: &mut Vec<u8>, random: &mut Random) {
    // Headers come first, and ELF's table of sections last.
    let near = random.below(bytes.len().min(1024));
    let anywhere = random.below(bytes.len());
    let at = random.pick(&[near, near % 64, bytes.len() - 1 - near, anywhere, anywhere]);
    let patch = match random.below(8) {
        0 => return bytes.truncate(at + 1),
        1 => bytes[anywhere..].iter().take(64).copied().collect(),
        2..5 => vec![bytes[at] ^ 1 << random.below(8)],
        _ => random.pick(&EDGES).to_le_bytes()[..random.pick(&[1, 2, 4, 8])].to_vec(),
    };
    let aligned = at - at % patch.len();
    bytes[aligned..].iter_mut().zip(patch).for_each(|(byte, new)| *byte = new);
}

#[track_caller]
fn with_little_memory<T>(what: &str, read: impl FnOnce() -> T) -> T {
    let mut result = None;
    let peak = allocation_counter::measure(|| result = Some(read())).bytes_max;
    assert!(peak <= MOST_MEMORY, "{what} took {peak} bytes");
    result.unwrap()
}

#[track_caller]
fn assert_survives_damage(whole: &[u8], read: fn(&[u8]) -> bool, count: u64) {
    assert!(read(whole));
    let outcomes = campaign(count).map(|seed| {
        let (mut bytes, mut random) = (whole.to_vec(), Random(seed));
        (0..=random.below(4)).for_each(|_| damage(&mut bytes, &mut random));
        let outcome = with_little_memory(&format!("seed {seed}"), || catch_unwind(|| read(&bytes)));
        outcome.unwrap_or_else(|_| panic!("seed {seed} panicked"))
    });
    let (accepted, refused): (Vec<bool>, Vec<bool>) = outcomes.partition(|is_accepted| *is_accepted);
    assert!(!accepted.is_empty() && !refused.is_empty(), "the damage is too heavy or too light");
}

#[test]
fn damaged_code_objects_are_read_safely() {
    assert_survives_damage(&code_object(), read_code_object, 10_000);
}

#[test]
fn damaged_bundles_are_read_safely() {
    let plain = compile_hip(&["--offload-device-only"]);
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    zlib.write_all(&plain).unwrap();
    let zlib = compressed(ZLIB, plain.len(), &zlib.finish().unwrap());
    let zstd = compile_hip(&["--offload-device-only", "--offload-compress"]);
    assert!(plain.starts_with(b"__CLANG") && zstd.starts_with(b"CCOB"));
    for whole in [plain, zlib, zstd, compile_hip(&[]), code_object()] {
        assert_survives_damage(&whole, read_bundle, 2_000);
    }
}

#[test]
fn any_bytes_decode_to_an_instruction_or_an_error() {
    let decodes = |seed: &u64| {
        let mut random = Random(*seed);
        // Sparse bits reach the low opcodes, where most instructions are.
        let mask = if random.one_in(2) { random.bits() | 0xfc00_0000 } else { u64::MAX };
        let words = [random.bits() & mask, random.bits(), random.bits()].map(u64::to_le_bytes);
        read_instruction(&words.as_flattened()[..random.below(25)])
    };
    assert!(campaign(100_000).filter(decodes).count() > 0);
}

/// A zstd frame with a window of 128 MiB, whose blocks of four bytes each stand for 128 KiB of zeros.
fn zeros_in_zstd(size: usize) -> Vec<u8> {
    let blocks = b"\x02\0\x10\0".repeat((size >> 17) - 1);
    [&b"\x28\xb5\x2f\xfd\0\x88"[..], &blocks, b"\x03\0\x10\0"].concat()
}

#[test]
fn a_small_bundle_cannot_unpack_to_gigabytes() {
    let stream = zeros_in_zstd(4 << 30);
    for (stated, cause) in [(4 << 30, "1000 times its size"), (5 << 30, "more than 4 GiB"), (100, "window")] {
        let bytes = compressed(ZSTD, stated, &stream);
        let error = with_little_memory(cause, || Bundle::parse(&bytes).unwrap_err().to_string());
        assert!(error.contains(cause), "{error}");
    }
}

/// A real code object, with `copies` more program headers that all name one more note.
fn with_metadata(metadata: &[u8], copies: usize) -> Vec<u8> {
    let mut file = code_object();
    let own_headers = file[64..][..56 * usize::from(file[56])].to_vec();
    let pad = |file: &mut Vec<u8>| file.resize(file.len().next_multiple_of(8), 0);
    pad(&mut file);
    let start = file.len() as u64;
    file.extend([7, metadata.len() as u32, 32].map(u32::to_le_bytes).as_flattened());
    file.extend(b"AMDGPU\0\0".iter().chain(metadata));
    let header = [4, start, 0, 0, file.len() as u64 - start, 0, 4].map(u64::to_le_bytes);
    pad(&mut file);
    let (table, count) = (file.len() as u64, u16::from(file[56]) + copies as u16);
    file.extend(own_headers.into_iter().chain(header.as_flattened().repeat(copies)));
    file[32..40].copy_from_slice(&table.to_le_bytes());
    file[56..58].copy_from_slice(&count.to_le_bytes());
    file
}

#[test]
fn small_metadata_cannot_claim_gigabytes() {
    let one_kernel = b"\x81\xaeamdhsa.kernels\x91";
    let endless_lists = [one_kernel, &b"\x81\xa1x"[..], &b"\xdd\xff\xff\xff\xff".repeat(1000)].concat();
    let fields = b"\x84\xa7.symbol\xa1s\xb5.kernarg_segment_size\0\xb8.max_flat_workgroup_size\0\xa5.name";
    let long_name = [one_kernel, &fields[..], b"\xda\xff\xff", &[b'n'; 0xffff]].concat();
    for (file, cause) in
        [(with_metadata(&endless_lists, 1), "depth"), (with_metadata(&long_name, 2000), "overlap")]
    {
        let error = with_little_memory(cause, || CodeObject::parse(&file).unwrap_err().to_string());
        assert!(error.contains(cause), "{error}");
    }
}
