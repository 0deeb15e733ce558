//! Each check finds its faults in compiled kernels, and stays silent on correct ones.

mod bounds;
mod diagnosis;
mod hand_overs;
mod hazards;
mod idioms;
mod independent;
mod limits;
mod livelock;
mod ordered;
mod ordering;
mod patterns;
mod polls;
mod replays;
mod reported;
mod sharing;
mod threads;
mod undefined;
mod unwritten;
mod warm;

use std::collections::BTreeSet;
use std::sync::Mutex;

use gfxmatrix_emulator::{BackEnd, DeviceCache, Error, Finding, FindingKind, Launch, Options};
use gfxmatrix_isa::Target;
use gfxmatrix_testing::{Gpu, compile_file, target};

/// One target for each kind of cache, counter and scratch addressing.
const TARGETS: [&str; 7] = ["gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100:wave64", "gfx1201", "gfx1250"];
const INSTRUCTION_LIMIT: u64 = 50_000_000;

/// A file under `kernels/`, built for one target.
struct Kernels {
    target: Target,
    code: Vec<u8>,
    source: String,
    /// Only the reference starts without what earlier devices have left.
    cache: Mutex<DeviceCache>,
}

/// A buffer argument, by name: its words, or `None` and 64 words that nothing has written.
type Argument<'a> = (&'a str, Option<&'a [i32]>);

struct Outcome {
    result: Result<(), Error>,
    findings: Vec<Finding>,
    /// The last argument's words.
    out: Vec<i32>,
    instructions: u64,
    is_independent: bool,
    is_reordered: bool,
}

impl Kernels {
    fn build(file: &str, name: &str, flags: &[&str]) -> Self {
        let (path, target) =
            (format!("{}/tests/checks/kernels/{file}", env!("CARGO_MANIFEST_DIR")), target(name));
        Self {
            code: compile_file(&path, &target, flags),
            source: std::fs::read_to_string(path).unwrap(),
            target,
            cache: Mutex::default(),
        }
    }

    fn for_each_target(file: &str) -> impl Iterator<Item = Self> {
        TARGETS.into_iter().map(move |name| Self::build(file, name, &[]))
    }

    fn run(&self, kernel: &str, launch: Launch, arguments: &[Argument]) -> Outcome {
        self.run_with(Options::default(), kernel, launch, arguments)
    }

    fn run_with(&self, options: Options, kernel: &str, launch: Launch, arguments: &[Argument]) -> Outcome {
        println!("{kernel} on {}, seed {}", self.target, options.seed);
        let [reference, eager] = [BackEnd::Interpreter, BackEnd::Eager]
            .map(|back_end| self.run_once(Options { back_end, ..options }, kernel, launch, arguments));
        let shown =
            |it: &Outcome| (it.result.is_ok(), format!("{:?}", it.findings), it.out.clone(), it.instructions);
        let kinds =
            |it: &Outcome| BTreeSet::from_iter(it.findings.iter().map(|finding| finding.kind.to_string()));
        // In another order, waves poll more or less often, and a fault shows elsewhere.
        if !eager.is_reordered {
            assert_eq!(shown(&eager), shown(&reference), "the back ends differ");
        } else if eager.is_independent {
            assert_eq!((kinds(&eager), &eager.out), (kinds(&reference), &reference.out));
        } else {
            let (own, theirs) = (kinds(&eager), kinds(&reference));
            assert!(own == theirs || !own.is_disjoint(&theirs), "{own:?} and {theirs:?}");
        }
        reference
    }

    fn run_once(&self, options: Options, kernel: &str, launch: Launch, arguments: &[Argument]) -> Outcome {
        let options =
            Options { instruction_limit: options.instruction_limit.or(Some(INSTRUCTION_LIMIT)), ..options };
        let is_warm = options.back_end != BackEnd::Interpreter;
        let cache = is_warm.then(|| std::mem::take(&mut *self.cache.lock().unwrap()));
        let mut gpu = Gpu::with_cache(&self.target, &self.code, options, cache);
        let place = |(name, words): &Argument| match words {
            Some(words) => gpu.upload(name, words),
            None => gpu.allocate::<i32>(name, 64),
        };
        let addresses: Vec<_> = arguments.iter().map(place).collect();
        let result = gpu.launch(kernel, launch, &addresses);
        let out = gpu.download(
            addresses[addresses.len() - 1],
            arguments[arguments.len() - 1].1.map_or(64, <[_]>::len),
        );
        let outcome = Outcome {
            result,
            findings: gpu.emulator.take_findings(),
            out,
            instructions: gpu.emulator.executed_instructions(),
            is_independent: gpu.emulator.independent_launches() != 0,
            is_reordered: gpu.emulator.reordered_launches() != 0,
        };
        if is_warm {
            *self.cache.lock().unwrap() = gpu.emulator.into_cache();
        }
        outcome
    }

    /// The number of the first line that contains `text`.
    fn line(&self, text: &str) -> u32 {
        1 + self.source.lines().position(|line| line.contains(text)).unwrap() as u32
    }
}

impl Outcome {
    #[track_caller]
    fn clean(self) -> Vec<i32> {
        assert!(self.result.is_ok() && self.findings.is_empty(), "{:?} {:#?}", self.result, self.findings);
        self.out
    }

    #[track_caller]
    fn first(&self, kind: FindingKind) -> &Finding {
        let found = self.findings.iter().find(|finding| finding.kind == kind && !finding.is_suspicion);
        found.unwrap_or_else(|| panic!("no {kind} in {:?} {:#?}", self.result, self.findings))
    }

    /// The kernel went on to its end, and this was all that was found.
    #[track_caller]
    fn only(&self, kind: FindingKind) -> &Finding {
        assert!(self.result.is_ok() && self.findings.len() == 1, "{:?} {:#?}", self.result, self.findings);
        self.first(kind)
    }
}

fn line(finding: &Finding) -> u32 {
    finding.site.source.as_ref().unwrap().line
}

fn place(finding: &Finding) -> (&str, i64) {
    finding.place.as_ref().map(|place| (place.buffer.as_str(), place.offset)).unwrap()
}

fn seeded(seed: u64) -> Options {
    Options { seed, ..Options::default() }
}
