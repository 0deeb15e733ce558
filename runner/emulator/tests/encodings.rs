//! Executes single instructions: those that real libraries use, and random ones.

#[path = "../../isa/examples/generate_opcodes/probes.rs"]
#[expect(dead_code, reason = "only the candidates are needed")]
mod probes;

use std::collections::{BTreeMap, BTreeSet};

use gfxmatrix_emulator::{Error, Launch, Options, missing_instructions};
use gfxmatrix_isa::{Isa, Target, decode, mnemonics};
use gfxmatrix_testing::{Gpu, Random, campaign, compile, families, sample, target};

/// Some instructions, which `s_endpgm` follows.
type Slot = [u32; 4];

const SLOT_BYTES: usize = 32;
const MARKER: &[u8] = b"the slots start here";

/// Fills registers with a buffer's address, small numbers and large ones, then jumps to a slot.
const KERNEL: &str = r#"
KERNEL run(u64 address, u64 offset) {
    asm volatile(R"(
        .irp n, 16, 20, 48, 64, 80
        s_mov_b64 s[\n:\n+1], %0
        v_mov_b32 v[\n], s[\n]
        v_mov_b32 v[\n+1], s[\n+1]
        v_not_b32 v[\n+2], v0
        .endr
        s_getpc_b64 s[90:91]
    here:
        s_add_u32 s90, s90, %1
        s_addc_u32 s91, s91, 0
        s_add_u32 s90, s90, slots - here
        s_addc_u32 s91, s91, 0
        s_setpc_b64 s[90:91]
    slots:
        .ascii "the slots start here"
        .rept ROOM
        s_endpgm
        .endr
    )" :: "s"(address), "s"(u32(offset)) : "s16", "s17", "s20", "s21", "s90", "s91", "v90");
}
"#;

/// Gives how each slot's launch ended.
fn execute(target: &Target, slots: &[Slot]) -> Vec<Result<(), Error>> {
    let source = KERNEL.replace("ROOM", &(slots.len() * SLOT_BYTES / 4 + 8).to_string());
    let mut code = compile(&source, target, &["-g0", "-w"]);
    let start = code.windows(MARKER.len()).position(|bytes| bytes == MARKER).unwrap() + MARKER.len();
    for (place, slot) in code[start..].chunks_mut(SLOT_BYTES).zip(slots) {
        place[..size_of::<Slot>()].copy_from_slice(bytemuck::bytes_of(slot));
    }
    let mut gpu =
        Gpu::with_options(target, &code, Options { instruction_limit: Some(200), ..Options::default() });
    let buffer = gpu.allocate::<u8>("buffer", 256);
    let launch = Launch { dynamic_lds_bytes: 256, ..Launch::new(1, 40) };
    let offsets = (0..slots.len()).map(|index| (MARKER.len() + index * SLOT_BYTES) as u64);
    offsets.map(|offset| gpu.launch("run", launch, &[buffer, offset])).collect()
}

/// For each mnemonic, the encodings that the table generator tries. `s_nop` pads them.
fn encodings(isa: Isa) -> BTreeMap<&'static str, Vec<Slot>> {
    let mut encodings = BTreeMap::<_, Vec<_>>::new();
    let candidates = probes::for_generation(isa.generation()).into_iter().flat_map(|probe| probe.candidates);
    for words in candidates.chain([vec![0]]) {
        let slot: Slot = std::array::from_fn(|index| words.get(index).copied().unwrap_or(0xbf80_0000));
        if let Ok(instruction) = decode(isa, 64, bytemuck::bytes_of(&slot)) {
            encodings
                .entry(instruction.paired.as_ref().map_or(instruction.mnemonic, |paired| paired.mnemonic))
                .or_default()
                .push(slot);
        }
    }
    encodings
}

#[test]
#[ignore = "needs GFXMATRIX_SAMPLES"]
fn every_instruction_of_real_libraries_is_supported() {
    let path = sample("../facts/instructions-in-real-libraries.txt");
    let text = std::fs::read_to_string(path).unwrap();
    let needed: BTreeSet<_> = text.split_whitespace().collect();
    let known: BTreeSet<_> = Isa::ALL.into_iter().flat_map(mnemonics).collect();
    assert_eq!(Vec::from_iter(needed.difference(&known)), [&""; 0]);
    for isa in Isa::ALL {
        let mut encodings = encodings(isa);
        // The message that frees registers, the workgroup's barrier, and waiting for it.
        for (name, operand) in [("s_sendmsg", 3), ("s_barrier_signal", 0xc1), ("s_barrier_wait", 0xffff)] {
            encodings.entry(name).and_modify(|slots| {
                slots.push([slots[0][0] | operand, slots[0][1], slots[0][1], slots[0][1]])
            });
        }
        // Before gfx11, only graphics shaders and trap handlers send messages.
        encodings.retain(|name, _| needed.contains(name) && (*name != "s_sendmsg" || isa >= Isa::Gfx1100));
        let names = encodings.iter().flat_map(|(name, slots)| slots.iter().map(move |_| name));
        let mut missing: BTreeSet<_> = encodings.keys().collect();
        let outcomes = execute(
            &target(&isa.name().replace("1010", "1011")),
            &encodings.values().flatten().copied().collect::<Vec<_>>(),
        );
        for (name, _) in
            names.zip(outcomes).filter(|(_, outcome)| !matches!(outcome, Err(Error::Unsupported { .. })))
        {
            missing.remove(name);
        }
        assert!(missing.is_empty(), "{isa:?} lacks {missing:?}");
    }
}

#[test]
fn random_bytes_never_panic() {
    for (target, seed) in families().flat_map(|target| campaign(1).map(move |seed| (target.clone(), seed))) {
        let mut random = Random(seed << 8 | u64::from(target.processor().unwrap().mach));
        let mut slots = Vec::new();
        for candidates in encodings(target.model().unwrap().isa).values() {
            slots.push([(); 4].map(|()| random.bits() as u32));
            for _ in 0..4 {
                let mut bits: u128 = bytemuck::cast(random.pick(candidates));
                for _ in 0..random.below(5) {
                    // Runs of ones reach the last registers and the largest offsets.
                    let (run, low) =
                        (if random.one_in(2) { 255 } else { random.bits() % 512 }, random.below(88));
                    bits = bits & !(255 << low) | u128::from(run) << low;
                }
                slots.push(bytemuck::cast(bits));
            }
        }
        let completed = execute(&target, &slots).iter().filter(|outcome| outcome.is_ok()).count();
        assert!(completed > slots.len() / 5, "{target}: only {completed} of {} ran", slots.len());
    }
}

#[test]
fn missing_instructions_are_listed_and_stop_a_launch() {
    let source = r#"
        DEVICE __attribute__((noinline)) void pause() { asm volatile("s_setkill 0\n s_setkill 0"); }
        KERNEL matrix(float *sums) { pause(); }"#;
    let target = target("gfx942");
    let code = compile(source, &target, &[]);
    let [missing] = &missing_instructions(&code).unwrap()[..] else { panic!("one instruction is missing") };
    assert_eq!((missing.what.as_str(), missing.count), ("`s_setkill`", 2));
    assert!(missing.function.contains("pause"));
    let mut gpu = Gpu::new(&target, &code);
    let sums = gpu.upload("sums", &[0f32; 256]);
    let stopped = gpu.launch("matrix", Launch::new(1, 64), &[sums]);
    assert!(
        matches!(stopped, Err(Error::Unsupported { what, site }) if what == missing.what && site.address == missing.address)
    );
    assert_eq!(
        missing_instructions(&compile("KERNEL plain(u32 *out) { *out = 1; }", &target, &[])).unwrap(),
        []
    );
}

#[test]
fn what_follows_a_trap_is_not_listed_as_missing() {
    for target in families() {
        let code = compile("KERNEL check(u32 *in) { if (in[THREAD]) __builtin_trap(); }", &target, &[]);
        assert_eq!(missing_instructions(&code).unwrap(), [], "{target}");
    }
}
