//! Operations between lanes, against the descriptions in AMD's manuals.

use gfxmatrix_isa::{Generation, Isa, Target};

use crate::model::{Case, Lane, check};

fn isa(target: &Target) -> Isa {
    target.model().unwrap().isa
}

impl Lane<'_> {
    fn first_operand_of(&self, lane: usize) -> u32 {
        self.wave[lane][0] as u32
    }

    fn if_active(&self, lane: usize) -> Option<u32> {
        self.is_active(lane).then(|| self.first_operand_of(lane))
    }

    fn active_lanes(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.wave.len()).filter(|lane| self.is_active(*lane))
    }

    fn uniform(&self) -> u32 {
        self.wave[0][2] as u32
    }

    /// The lane that a byte address names. RDNA 1 to 3 permute within 32 lanes.
    fn addressed(&self, by: usize) -> usize {
        let named = (self.wave[by][1] >> 2) as usize % self.wave.len();
        match self.generation {
            Generation::Gfx10 | Generation::Gfx11 => by & 32 | named & 31,
            _ => named,
        }
    }
}

#[test]
fn votes_reads_and_permutes() {
    let odd = |lane: &Lane| lane.active_lanes().map(|other| (lane.wave[other][0] & 1) << other).sum::<u64>();
    let cases = [
        Case::exact("", "AMD(ballot_w64)(a & 1)", odd),
        Case::exact("", "AMD(read_exec)()", |lane| lane.active),
        Case::exact("", "AMD(wavefrontsize)()", |lane| lane.wave.len() as u64),
        Case::exact("v_mbcnt_hi_u32_b32", "AMD(mbcnt_hi)(b, AMD(mbcnt_lo)(a, c))", |lane| {
            let [low, high, start] = lane.words();
            let below = (0..lane.number).map(|other| [low, high][other / 32] >> (other % 32) & 1);
            start.wrapping_add(below.sum())
        })
        .only(|target| target.wave_size() == 64),
        Case::exact("v_mbcnt_lo_u32_b32", "AMD(mbcnt_lo)(~0u, 0)", |lane| lane.number.min(32) as u64),
        Case::exact("v_readfirstlane_b32", "AMD(readfirstlane)(a)", |lane| {
            lane.first_operand_of(lane.active_lanes().next().unwrap())
        }),
        Case::exact("v_readlane_b32", "AMD(readlane)(a, u % GROUP_SIZE)", |lane| {
            lane.first_operand_of(lane.uniform() as usize % lane.wave.len())
        }),
        Case::exact(
            "v_writelane_b32",
            r#"({ asm("v_writelane_b32 %0, %1, 21" : "+v"(a) : "s"(u)); a; })"#,
            |lane| {
                if lane.number == 21 { lane.uniform() } else { lane.words()[0] }
            },
        ),
        Case::exact("", "AMD(wave_reduce_max_u32)(a, 0)", |lane| {
            lane.active_lanes().map(|other| lane.first_operand_of(other)).max().unwrap()
        }),
        Case::exact("ds_bpermute_b32", "AMD(ds_bpermute)(b, a)", |lane| {
            lane.if_active(lane.addressed(lane.number)).unwrap_or(0)
        }),
        Case::exact("ds_bpermute_b32", "AMD(ds_bpermute)(4 * (lane & 47) + 20, a)", |lane| {
            lane.if_active((lane.number & 47) + 5).unwrap_or(0)
        }),
        Case::exact("ds_bpermute_fi_b32", "AMD(ds_bpermute_fi_b32)(b, a)", |lane| {
            lane.first_operand_of(lane.addressed(lane.number))
        }),
        Case::exact("ds_permute_b32", "AMD(ds_permute)(b, a)", |lane| {
            let sender = lane.active_lanes().rfind(|sender| lane.addressed(*sender) == lane.number);
            sender.map_or(0, |sender| lane.first_operand_of(sender))
        }),
        Case::exact("v_permlane64_b32", "AMD(permlane64)(a)", |lane| lane.first_operand_of(lane.number ^ 32))
            .only(|target| target.wave_size() == 64),
    ];
    check(
        &Vec::from_iter(cases.into_iter().chain(swizzles()).chain(row_permutes()).chain(row_swaps())),
        &[],
        8,
    );
}

fn swizzles() -> impl Iterator<Item = Case> {
    type Source = fn(usize) -> usize;
    let patterns: [(u16, Source); 7] = [
        (0x801b, |lane| lane / 4 * 4 + [3, 2, 1, 0][lane % 4]),
        (0x80a5, |lane| lane / 4 * 4 + [1, 1, 2, 2][lane % 4]),
        (0x401f, |lane| lane ^ 16),
        (0x1c1f, |lane| lane / 8 * 8 + 7 - lane % 8),
        (0x00b8, |lane| lane / 8 * 8 + 5),
        (0xc020, |lane| lane / 32 * 32 + (lane + 1) % 32),
        (0xc460, |lane| lane / 32 * 32 + (lane + 29) % 32),
    ];
    patterns.into_iter().map(|(pattern, source)| {
        let expression = format!("AMD(ds_swizzle)(a, {pattern})");
        Case::exact("ds_swizzle_b32", expression, move |lane| {
            lane.if_active(source(lane.number)).unwrap_or(0)
        })
    })
}

fn row_permutes() -> Vec<Case> {
    let forms = [
        ("v_permlane16_b32", "permlane16)(b, a, u, 0x13579bdf"),
        ("v_permlanex16_b32", "permlanex16)(b, a, u, 0x13579bdf"),
        ("v_permlane16_var_b32", "permlane16_var)(b, a, c"),
        ("v_permlanex16_var_b32", "permlanex16_var)(b, a, c"),
    ];
    let mut cases = Vec::new();
    for (name, call) in forms {
        for (fetches, zeroes) in [(false, false), (false, true), (true, false)] {
            cases.push(Case::exact(name, format!("AMD({call}, {fetches}, {zeroes})"), move |lane| {
                let selects = 0x1357_9bdf << 32 | u64::from(lane.uniform());
                let select =
                    if name.contains("var") { lane.wide()[2] } else { selects >> (lane.number % 16 * 4) };
                let row = (lane.number / 16) ^ usize::from(name.contains('x'));
                let source = 16 * row + select as usize % 16;
                let otherwise = if zeroes { 0 } else { lane.words()[1] };
                if fetches {
                    lane.first_operand_of(source)
                } else {
                    lane.if_active(source).unwrap_or(otherwise)
                }
            }));
        }
    }
    cases
}

fn row_swaps() -> [Case; 2] {
    [("v_permlane16_swap_b32", 16), ("v_permlane32_swap_b32", 32)].map(|(name, run)| {
        Case::new(
            name,
            format!("__builtin_bit_cast(u64, AMD(permlane{run}_swap)(a, b, false, false))"),
            move |lane, actual| {
                let ([a, b, _], partner) =
                    (lane.words(), lane.wave[lane.number ^ run].map(|word| word as u32));
                let pair = if lane.number / run % 2 == 1 { [partner[1], b] } else { [a, partner[0]] };
                // The manual does not say what an inactive partner gives.
                !lane.is_active(lane.number ^ run) || [actual as u32, (actual >> 32) as u32] == pair
            },
        )
    })
}

/// From a lane's place in its group, the place that it reads, which may lie outside.
type Movement = fn(i32) -> i32;
/// The `dpp_ctrl` field, the group's size, the row mask, the movement, and the targets that have it.
type Control = (u32, i32, u32, Movement, fn(&Target) -> bool);

const ANY: fn(&Target) -> bool = |_| true;
const GFX9: fn(&Target) -> bool = |target| isa(target).generation() == Generation::Gfx9;
const RDNA: fn(&Target) -> bool = |target| !GFX9(target);
const CONTROLS: [Control; 16] = [
    (0x04e, 4, 0xf, |place| [2, 3, 0, 1][place as usize], ANY),
    (0x0f4, 4, 0x5, |place| [0, 1, 3, 3][place as usize], ANY),
    (0x103, 16, 0xf, |place| place + 3, ANY),
    (0x111, 16, 0xf, |place| place - 1, ANY),
    (0x118, 16, 0xe, |place| place - 8, ANY),
    (0x125, 16, 0xf, |place| (place - 5).rem_euclid(16), ANY),
    (0x130, 64, 0xf, |place| place + 1, GFX9),
    (0x134, 64, 0xf, |place| (place + 1) % 64, GFX9),
    (0x138, 64, 0xf, |place| place - 1, GFX9),
    (0x13c, 64, 0xf, |place| (place - 1).rem_euclid(64), GFX9),
    (0x140, 16, 0xf, |place| 15 - place, ANY),
    (0x141, 8, 0xf, |place| 7 - place, ANY),
    (0x142, 32, 0xa, |_| 15, GFX9),
    (0x143, 64, 0xc, |_| 31, GFX9),
    (0x157, 16, 0xf, |_| 7, |target| isa(target) >= Isa::Gfx90a),
    (0x16b, 16, 0xf, |place| place ^ 11, RDNA),
];

#[test]
fn data_parallel_primitives() {
    let mut cases = Vec::new();
    for (control, size, rows, movement, applies) in CONTROLS {
        let moved = move |lane: &Lane, old: u32, banks: u32, zeroes: bool| {
            let (number, place) = (lane.number as i32, movement(lane.number as i32 % size));
            let source =
                (0..size).contains(&place).then(|| lane.if_active((number - number % size + place) as usize));
            let is_enabled = rows >> (number / 16) & 1 != 0 && banks >> (number % 16 / 4) & 1 != 0;
            if is_enabled { source.flatten().unwrap_or(if zeroes { 0 } else { old }) } else { old }
        };
        let call =
            |old, banks, zeroes| format!("AMD(update_dpp)({old}, a, {control}, {rows}, {banks}, {zeroes})");
        let forms = [
            Case::exact("", call("b", 15, false), move |lane| moved(lane, lane.words()[1], 15, false)),
            Case::exact("", call("b", 6, true), move |lane| moved(lane, lane.words()[1], 6, true)),
            // The compiler folds this one into the addition.
            Case::exact("", call("0u", 13, false) + " + b", move |lane| {
                moved(lane, 0, 13, false).wrapping_add(lane.words()[1])
            }),
        ];
        cases.extend(forms.map(|case| case.only(applies)));
    }
    let eights = Case::new("", "AMD(mov_dpp8)(a, 017203456)", |lane, actual| {
        let source = lane.number / 8 * 8 + [6, 5, 4, 3, 0, 2, 7, 1][lane.number % 8];
        u64::from(lane.if_active(source).unwrap_or(0)) == actual
    });
    cases.push(eights.only(RDNA));
    check(&cases, &[], 8);
}
