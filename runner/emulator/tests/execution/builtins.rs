//! Integer instructions that programs reach through builtins or assembly.

use crate::model::{Case, Lane, check};
use gfxmatrix_instruction_tests::inputs::Kind;

/// The fields of a word, lowest first.
fn fields(word: u32, bits: u32, signed: bool) -> impl Iterator<Item = i64> {
    let range = 1i64 << bits;
    let field = move |index: u32| i64::from(word) / range.pow(index) % range;
    (0..32 / bits)
        .map(field)
        .map(move |field| if signed && field >= range / 2 { field - range } else { field })
}

fn saturated(value: i64, bits: u32, signed: bool) -> u32 {
    let least = if signed { -(1 << (bits - 1)) } else { 0 };
    (value.clamp(least, least + (1 << bits) - 1) & ((1 << bits) - 1)) as u32
}

fn first(word: u32, bits: u32, signed: bool) -> i64 {
    fields(word, bits, signed).next().unwrap()
}

fn dot_products() -> Vec<Case> {
    let forms = [
        ("v_dot2_i32_i16", "sdot2)(from_bits<i16x2>(a), from_bits<i16x2>(b)", 16, [true; 3]),
        ("v_dot2_u32_u16", "udot2)(from_bits<u16x2>(a), from_bits<u16x2>(b)", 16, [false; 3]),
        ("v_dot4_i32_i8", "sdot4)(a, b", 8, [true; 3]),
        ("v_dot4_u32_u8", "udot4)(a, b", 8, [false; 3]),
        ("v_dot8_i32_i4", "sdot8)(a, b", 4, [true; 3]),
        ("v_dot8_u32_u4", "udot8)(a, b", 4, [false; 3]),
        ("v_dot4_i32_iu8", "sudot4)(true, a, false, b", 8, [true, false, true]),
        ("v_dot8_i32_iu4", "sudot8)(false, a, true, b", 4, [false, true, true]),
    ];
    let sum = |lane: &Lane, bits, signed: [bool; 3]| {
        let [a, b, c] = lane.words();
        let products = fields(a, bits, signed[0]).zip(fields(b, bits, signed[1])).map(|(a, b)| a * b);
        products.sum::<i64>() + first(c, 32, signed[2])
    };
    let mut cases = Vec::new();
    for (name, call, bits, signed) in forms {
        cases.push(Case::exact(name, format!("AMD({call}, c, true)"), move |lane| {
            saturated(sum(lane, bits, signed), 32, signed[2])
        }));
        let text = if name.contains("iu") {
            format!("AMD({call}, c, false)")
        } else {
            format!("VECTOR(\"{name} %0, %1, %2, %3\")")
        };
        cases.push(Case::exact(name, text, move |lane| sum(lane, bits, signed) as u32));
    }
    for (name, bits) in [("v_dot2c_i32_i16", 16), ("v_dot4c_i32_i8", 8), ("v_dot8c_i32_i4", 4)] {
        cases.push(Case::exact(name, format!("VECTOR(\"{name} %0, %1, %2\")"), move |lane| {
            sum(lane, bits, [true; 3]) as u32
        }));
    }
    cases
}

fn differences() -> Vec<Case> {
    let total = |a, b, bits, skips_zero: bool| {
        let pairs = fields(a, bits, false).zip(fields(b, bits, false));
        pairs.map(|(a, b)| if skips_zero && b == 0 { 0 } else { (a - b).unsigned_abs() as u32 }).sum::<u32>()
    };
    let forms = [
        ("v_sad_u8", 8, 1),
        ("v_msad_u8", 8, 1),
        ("v_sad_hi_u8", 8, 65536),
        ("v_sad_u16", 16, 1),
        ("v_sad_u32", 32, 1),
    ];
    let mut cases = Vec::new();
    for (name, bits, scale) in forms {
        for (suffix, add) in [("", u32::wrapping_add as fn(u32, u32) -> u32), ("clamp", u32::saturating_add)]
        {
            cases.push(Case::exact(
                name,
                format!("VECTOR(\"{name} %0, %1, %2, %3 {suffix}\")"),
                move |lane| {
                    let [a, b, c] = lane.words();
                    add(c, scale * total(a, b, bits, name.contains('m')))
                },
            ));
        }
    }
    for name in ["v_qsad_pk_u16_u8", "v_mqsad_pk_u16_u8"] {
        cases.push(Case::exact(name, format!("AMD({})(A, b, C)", &name[2..]), move |lane| {
            let ([a, b, c], skips_zero) = (lane.wide(), name.contains('m'));
            let mut sums: [u16; 4] = bytemuck::cast(c);
            for (sum, window) in sums.iter_mut().zip(a.to_le_bytes().array_windows()) {
                *sum = sum.wrapping_add(total(u32::from_le_bytes(*window), b as u32, 8, skips_zero) as u16);
            }
            bytemuck::cast::<_, u64>(sums)
        }));
    }
    cases
}

fn saturating_products() -> [Case; 6] {
    let forms = [
        ("v_mad_u32_u24", "%1, %2, %3", 24, 32),
        ("v_mad_i32_i24", "%1, %2, %3", 24, 32),
        ("v_mul_u32_u24", "%1, %2", 24, 32),
        ("v_mul_i32_i24", "%1, %2", 24, 32),
        ("v_pk_mad_u16", "%1, %2, %3", 16, 16),
        ("v_pk_mad_i16", "%1, %2, %3", 16, 16),
    ];
    forms.map(|(name, sources, bits, width)| {
        Case::exact(
            name,
            format!("VECTOR(\"{name} %0, {sources} clamp\") << {0} >> {0}", 32 - width),
            move |lane| {
                let ([a, b, c], signed) = (lane.words(), name.contains("_i"));
                let addend = if name.contains("mad") { first(c, width, signed) } else { 0 };
                saturated(first(a, bits, signed) * first(b, bits, signed) + addend, width, signed)
            },
        )
    })
}

fn packing() -> Vec<Case> {
    let mut cases = Vec::new();
    for (letter, signed) in [('u', false), ('i', true)] {
        let pair = move |values: [i64; 2], bits| {
            saturated(values[0], bits, signed) | saturated(values[1], bits, signed) << bits
        };
        let floats = |lane: &Lane| [0, 1].map(|index| f64::from(f32::from_bits(lane.words()[index])));
        cases.extend([
            Case::exact("", format!("AMD(cvt_pk_{letter}16)(a, b)"), move |lane| {
                pair([0, 1].map(|index| first(lane.words()[index], 32, signed)), 16)
            }),
            Case::exact("", format!("AMD(cvt_pknorm_{letter}16)(x, y)"), move |lane| {
                let most = if signed { 32767.0 } else { 65535.0 };
                pair(floats(lane).map(|value| (value * most).clamp(-most, most).round_ties_even() as i64), 16)
            })
            .of(Kind::Single),
            Case::exact(
                ["v_cvt_pk_u16_f32", "v_cvt_pk_i16_f32"][usize::from(signed)],
                format!("VECTOR(\"v_cvt_pk_{letter}16_f32 %0, %1, %2\")"),
                move |lane| pair(floats(lane).map(|value| value as i64), 16),
            )
            .of(Kind::Single),
            Case::exact(
                ["v_ashr_pk_u8_i32", "v_ashr_pk_i8_i32"][usize::from(signed)],
                format!("u16(AMD(ashr_pk_{letter}8_i32)(a, b, c))"),
                move |lane| {
                    pair(
                        [0, 1].map(|index| first(lane.words()[index], 32, true) >> (lane.words()[2] % 32)),
                        8,
                    )
                },
            ),
        ]);
    }
    cases
}

fn bit_tricks() -> Vec<Case> {
    let joined = |lane: &Lane| u64::from(lane.words()[0]) << 32 | u64::from(lane.words()[1]);
    let scalar =
        |text: &str| format!("({{ u64 d; asm(\"{text}\" : \"=s\"(d) : \"s\"(U), \"s\"(u) : \"scc\"); d; }})");
    let from_bits = |bit: fn(u64, u32) -> bool| {
        move |lane: &Lane| (0..64).map(|index| u64::from(bit(lane.wave[0][2], index)) << index).sum::<u64>()
    };
    vec![
        Case::exact("v_alignbyte_b32", "AMD(alignbyte)(a, b, c & 3)", move |lane| {
            (joined(lane) >> (lane.words()[2] % 4 * 8)) as u32
        }),
        Case::exact("v_perm_b32", "AMD(perm)(a, b, c & 0x1f0f0f0f)", move |lane| {
            let mut choices = joined(lane).to_le_bytes().to_vec();
            choices.extend([15, 31, 47, 63].map(|bit| 255 * (joined(lane) >> bit & 1) as u8));
            choices.push(0);
            let selectors = (lane.words()[2] & 0x1f0f_0f0f).to_le_bytes();
            u32::from_le_bytes(
                selectors.map(|selector| choices.get(usize::from(selector)).copied().unwrap_or(255)),
            )
        }),
        Case::exact("v_lerp_u8", "AMD(lerp)(a, b, c)", |lane| {
            let [a, b, c] = lane.words().map(|word| word.to_le_bytes().map(u32::from));
            u32::from_le_bytes([0, 1, 2, 3].map(|at| ((a[at] + b[at] + (c[at] & 1)) >> 1) as u8))
        }),
        Case::exact("v_bfe_i32", "AMD(sbfe)(a, b % 16, c % 17)", |lane| {
            let [a, b, c] = lane.words();
            if c % 17 == 0 { 0 } else { first(a >> (b % 16), c % 17, true) as u32 }
        }),
        Case::exact("v_prng_b32", "AMD(prng_b32)(a)", |lane| {
            let doubled = 2 * u64::from(lane.words()[0]);
            doubled.min(doubled ^ 0x1_0000_00c5)
        }),
        Case::exact(
            "s_wqm_b64",
            scalar("s_wqm_b64 %0, %1"),
            from_bits(|mask, bit| mask >> (bit / 4 * 4) & 15 != 0),
        ),
        Case::exact(
            "s_quadmask_b64",
            scalar("s_quadmask_b64 %0, %1"),
            from_bits(|mask, bit| bit < 16 && mask >> (4 * bit) & 15 != 0),
        ),
        Case::exact(
            "s_bitreplicate_b64_b32",
            scalar("s_bitreplicate_b64_b32 %0, %2"),
            from_bits(|mask, bit| mask >> (bit / 2) & 1 != 0),
        ),
    ]
}

/// Reads the word of `U` that `u` picks, and writes it over the other one.
fn indexed_scalars() -> Case {
    let expression = r#"({ u64 d = U; asm("s_and_b32 m0, %1, 1 \n s_nop 0 \n s_movrels_b32 s42, s40 \n"
        "s_xor_b32 m0, m0, 1 \n s_nop 0 \n s_movreld_b32 s40, s42" : "+{s[40:41]}"(d) : "s"(u) : "s42", "m0", "scc"); d; })"#;
    Case::exact("s_movrels_b32", expression, |lane| {
        let uniform = lane.wave[0][2];
        (uniform >> (uniform % 2 * 32) & 0xffff_ffff) * 0x1_0000_0001
    })
}

fn buffers_and_clocks() -> [Case; 3] {
    let load = "AMD(raw_buffer_load_b32)(AMD(make_buffer_rsrc)((void *)&in[3 * GROUP * GROUP_SIZE], 0, 100, 0x31027000), 24 * lane, 0, 0)";
    let advances = |clock: &str| {
        let expression =
            format!(r#"({{ u64 start = {clock}(); asm volatile("s_nop 0"); u32({clock}() != start); }})"#);
        Case::exact("", expression, |_| true)
    };
    [
        // A load beyond the descriptor's 100 bytes gives zero, and is no finding.
        Case::exact("", load, |lane| if lane.number < 5 { lane.words()[0] } else { 0 }),
        advances("__builtin_readcyclecounter"),
        advances("__builtin_readsteadycounter"),
    ]
}

#[test]
fn integer_builtins() {
    let groups = [dot_products(), differences(), saturating_products().into(), packing(), bit_tricks()];
    check(
        &Vec::from_iter(groups.into_iter().flatten().chain([indexed_scalars()]).chain(buffers_and_clocks())),
        &[],
        8,
    );
}
