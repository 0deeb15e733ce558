//! Tries the suspects of a launch that has ended, by replaying it from the memory that it started with.
//!
//! The first replay holds the earlier access until another wave comes to the later one. If none does, something
//! orders them. Otherwise two more replays stop both waves there, and differ only in which goes first.

use std::sync::PoisonError;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Emulator;
use super::launching::Setup;
use crate::checks::{Doubt, Evidence, LaunchState, Moment, Pair, Steering, Suspect, Watch};
use crate::execute::Stop;
use crate::execute::memory::Space;
use crate::launch::{Context, Event, Grid, Hostcall, Stopped};
use crate::position::{Sources, WaveId};

/// All in wave instructions. Suspects that are new get this many times the launch's length, and a fixed amount.
const LENGTHS_FOR_NEW_SUSPECTS: u64 = 3;
const LEAST_BUDGET: u64 = 2_000_000;
/// What it costs to set a replay up.
const OVERHEAD: u64 = 10_000;
/// Beyond twice what the launch took, a replay that has not got to its goal never will.
const SLACK: u64 = 50_000;
const SLICE: u64 = 2_000;
/// A load that waits has repeated at least this often.
const LEAST_REPEATS: u64 = 8;
/// A result counts as fixed if this many other schedules give it too.
const CONTROLS: u64 = 4;

/// What earlier launches have shown. Addresses are on the device.
#[derive(Default)]
pub struct Precedents {
    evidence: FxHashMap<[u64; 2], Evidence>,
    waiting_loads: FxHashSet<u64>,
    /// What has been spent on trying suspects again. Each launch that has any pays off a quarter of its length.
    debt: u64,
}

#[derive(Clone, Copy)]
enum Script {
    InOrder,
    Swapped,
    /// This side goes on for as long as it can, before the other does.
    RunsOn(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Memory(u64),
    Crash,
    Waits,
}

#[derive(Clone, Copy)]
struct Played {
    outcome: Outcome,
    trace: u64,
    may_vary: bool,
}

struct Trials<'a> {
    emulator: &'a mut Emulator,
    setup: &'a Setup,
    /// The most that a whole replay, and one wave that runs on, may execute.
    deadline: u64,
    patience: u64,
    spent: u64,
}

/// Without the `grid` of a complete launch, nothing is replayed.
pub fn try_suspects(
    emulator: &mut Emulator,
    setup: &Setup,
    checks: &mut LaunchState,
    grid: Option<&mut Grid>,
) {
    let suspects = checks.take_suspects(&setup.dispatch);
    if suspects.is_empty() {
        return;
    }
    let (length, longest_wave) = grid.as_ref().map_or((0, 0), |grid| (grid.executed(), grid.longest_wave()));
    let mut precedents = std::mem::take(&mut emulator.precedents);
    precedents.debt = precedents.debt.saturating_sub(length / 4);
    let mut trials = Trials {
        emulator,
        setup,
        deadline: 2 * length + SLACK,
        patience: 2 * longest_wave + SLACK / 8,
        spent: 0,
    };
    let budget = if grid.is_some() { LENGTHS_FOR_NEW_SUSPECTS * length + LEAST_BUDGET } else { 0 };
    let is_settled = |suspect| precedents.settles(suspect, setup);
    let mut verdicts = match budget > 0 && !suspects.iter().all(is_settled) {
        true => trials.rolled_back(checks, |trials, is_ready| {
            precedents.judge_all(&suspects, trials, if is_ready { budget } else { 0 })
        }),
        false => precedents.judge_all(&suspects, &mut trials, 0),
    };
    // A load that one replay has shown to wait is a poll, whichever store it meets. And beside a proved race,
    // suspicions are only noise.
    let has_proof = verdicts.iter().any(|(_, (_, evidence))| *evidence == Evidence::OtherResult);
    verdicts.retain(|(suspect, (pair, evidence))| {
        !precedents.waits(suspect, setup)
            && (!has_proof || (pair.doubt, *evidence) != (Doubt::Open, Evidence::Unclear))
    });
    emulator.with_context(setup, Some(checks), |Context { checks, memory, .. }| {
        for (suspect, (pair, evidence)) in verdicts {
            checks.iter_mut().for_each(|checks| checks.report(suspect, pair, evidence, memory.exclusive()));
        }
    });
    emulator.precedents = precedents;
}

fn address(setup: &Setup, pc: u32) -> u64 {
    setup.code.own.base + u64::from(pc)
}

impl Precedents {
    fn waits(&self, suspect: &Suspect, setup: &Setup) -> bool {
        let mut loads = suspect.pairs[0].sides.iter().filter(|side| side.decides);
        loads.any(|side| self.waiting_loads.contains(&address(setup, side.pc)))
    }

    fn known(&self, suspect: &Suspect, setup: &Setup) -> Option<Evidence> {
        let known = || self.evidence.get(&suspect.pcs.map(|pc| address(setup, pc))).copied();
        self.waits(suspect, setup).then_some(Evidence::Waits).or_else(known)
    }

    fn settles(&self, suspect: &Suspect, setup: &Setup) -> bool {
        self.known(suspect, setup).is_some_and(|known| known >= Evidence::Waits || self.debt >= LEAST_BUDGET)
    }

    /// Leaves out those whose source lines have a proved race already, as unrolled code has many.
    fn judge_all<'s>(
        &mut self,
        suspects: &'s [Suspect],
        trials: &mut Trials,
        budget: u64,
    ) -> Vec<(&'s Suspect, (&'s Pair, Evidence))> {
        let (sources, mut proved) = (Sources::new(&trials.setup.code), FxHashSet::default());
        let judge = |suspect: &'s Suspect| {
            let lines = suspect.pcs.map(|pc| sources.locate(pc.into()).ok_or(pc));
            let verdict = (!proved.contains(&lines)).then(|| self.judge(suspect, trials, budget))?;
            proved.extend((verdict.1 == Evidence::OtherResult).then_some(lines));
            Some((suspect, verdict))
        };
        suspects.iter().filter_map(judge).collect()
    }

    fn judge<'s>(&mut self, suspect: &'s Suspect, trials: &mut Trials, budget: u64) -> (&'s Pair, Evidence) {
        let setup = trials.setup;
        let known = self.known(suspect, setup);
        if trials.spent >= budget || self.settles(suspect, setup) {
            return (&suspect.pairs[0], known.unwrap_or(Evidence::Unclear));
        }
        let (before, mut gravest) = (trials.spent, (&suspect.pairs[0], Evidence::Ordered));
        for (index, pair) in suspect.pairs.iter().enumerate() {
            if index > 0 && (gravest.1 >= Evidence::Waits || trials.spent >= LEAST_BUDGET) {
                break;
            }
            let evidence = trials.try_pair(pair);
            gravest = if evidence > gravest.1 { (pair, evidence) } else { gravest };
        }
        if known.is_some() {
            self.debt += trials.spent - before;
        }
        if gravest.1 == Evidence::Waits {
            let loads = gravest.0.sides.iter().filter(|side| side.decides);
            self.waiting_loads.extend(loads.map(|side| address(setup, side.pc)));
        }
        self.evidence.insert(suspect.pcs.map(|pc| address(setup, pc)), gravest.1);
        gravest
    }
}

impl Trials<'_> {
    /// Calls `act` on the device as the launch found it, where nothing that a replay does reaches the host.
    /// It is told whether that could be arranged.
    fn rolled_back<T>(&mut self, checks: &mut LaunchState, act: impl FnOnce(&mut Self, bool) -> T) -> T {
        let emulator = &mut *self.emulator;
        let shared = emulator.checks.host_visible_among(checks.undo.buffers());
        let Some(stand_ins) = emulator.memory.stand_in_for(&shared) else { return act(self, false) };
        let hostcall = emulator.hostcall.as_ref().map(Hostcall::without_effects);
        let hostcall = std::mem::replace(&mut emulator.hostcall, hostcall);
        let wave_sync = *emulator.memory.wave_sync.get_mut().unwrap_or_else(PoisonError::into_inner);
        let clock = emulator.executed;
        checks.undo.exchange(&mut emulator.memory);
        let result = act(self, true);
        let emulator = &mut *self.emulator;
        checks.undo.exchange(&mut emulator.memory);
        emulator.memory.dismiss(stand_ins);
        (emulator.hostcall, emulator.memory.wave_sync, emulator.executed) =
            (hostcall, wave_sync.into(), clock);
        result
    }

    fn try_pair(&mut self, pair: &Pair) -> Evidence {
        let moments = match self.find_meeting(pair) {
            Some(Some(second)) => [pair.sides[0].moment, second],
            Some(None) => return Evidence::Ordered,
            None => return Evidence::Unclear,
        };
        self.compare_orders(pair, moments).unwrap_or(Evidence::Unclear)
    }

    fn compare_orders(&mut self, pair: &Pair, moments: [Moment; 2]) -> Option<Evidence> {
        let mut play = |script, variation| self.play(pair, moments, script, variation);
        let runs_on = pair.sides.iter().position(|side| side.decides).map(Script::RunsOn);
        let runs_on = runs_on.and_then(|script| Some((script, play(script, 0)?)));
        match runs_on {
            Some((_, Played { outcome: Outcome::Waits, .. })) => return Some(Evidence::Waits),
            _ if pair.doubt == Doubt::Slight => return None,
            _ => {}
        }
        let (kept, swapped) = (play(Script::InOrder, 0)?, play(Script::Swapped, 0)?);
        // One swap may be overwritten, or may not matter. Holding an access back for long changes more.
        let unplayed = (0..2).filter(|side| !pair.sides[*side].decides);
        let later = unplayed.map(Script::RunsOn).filter_map(|script| Some((script, play(script, 0)?)));
        let mut others = std::iter::once((Script::Swapped, swapped)).chain(runs_on).chain(later);
        let Some((script, other)) = others.find(|(_, other)| other.outcome != kept.outcome) else {
            return Some(Evidence::SameResult);
        };
        // Where the swap has changed the schedule too, that alone may have changed the result.
        let mut is_kept = |script, variation| play(script, variation).map(|it| it.outcome == kept.outcome);
        let is_proved = other.trace == kept.trace
            || !kept.may_vary
            || (1..=CONTROLS).all(|variation| {
                is_kept(Script::InOrder, variation) == Some(true) && is_kept(script, variation) == Some(false)
            });
        is_proved.then_some(Evidence::OtherResult)
    }

    /// The access of another wave that comes while the pair's first is held. `None` if the replay went another way.
    fn find_meeting(&mut self, pair: &Pair) -> Option<Option<Moment>> {
        let (first, count) = (pair.sides[0].moment, self.setup.dispatch.waves_per_workgroup() as u32);
        let own_workgroup = first.wave / count * count..first.wave / count * count + count;
        let waves = if pair.space == Space::Lds { own_workgroup } else { 0..u32::MAX };
        let watch = Watch { space: pair.space, place: pair.place, waves, pc: Some(pair.sides[1].pc) };
        let deadline = self.deadline;
        let (met, ..) = self.replay(&[first], |grid, context| {
            hold(grid, context, deadline)?;
            steering(context).watch = Some(watch);
            while steering(context).first_seen.is_none() && grid.executed() < deadline {
                if !matches!(grid.run(context, grid.executed() + SLICE), Ok(Event::Paused)) {
                    break;
                }
            }
            Some(steering(context).first_seen)
        });
        met
    }

    /// A `variation` other than 0 changes the schedule from the meeting on.
    fn play(&mut self, pair: &Pair, moments: [Moment; 2], script: Script, variation: u64) -> Option<Played> {
        let (deadline, patience) = (self.deadline, self.patience);
        let (outcome, digest, trace, may_vary) = self.replay(&moments, |grid, context| {
            let held = [hold(grid, context, 2 * deadline)?, hold(grid, context, 2 * deadline)?];
            grid.vary_schedule(variation);
            let met = match script {
                Script::RunsOn(side) => {
                    let waves = moments[side].wave..moments[side].wave + 1;
                    steering(context).watch =
                        Some(Watch { space: pair.space, place: pair.place, waves, pc: None });
                    let waits = waits(grid, context, held[side], (grid.executed() + deadline, patience));
                    if pair.sides[side].decides && matches!(waits, Ok(true)) {
                        return Some(Some(Outcome::Waits));
                    }
                    waits.map(|_| grid.release(held[1 - side]))
                }
                _ => grid.step_both(context, held, matches!(script, Script::Swapped)),
            };
            match met.and_then(|()| grid.run(context, grid.executed() + 2 * deadline)) {
                Ok(Event::Idle) => Some(None),
                Err(Stopped(Stop::Fault { .. } | Stop::Trap, _)) => Some(Some(Outcome::Crash)),
                _ => None,
            }
        });
        Some(Played { outcome: outcome?.unwrap_or(Outcome::Memory(digest)), trace, may_vary })
    }

    /// Also gives the digest of what the replay changed, its trace, and whether its result may vary.
    fn replay<T>(
        &mut self,
        holds: &[Moment],
        act: impl FnOnce(&mut Grid, &mut Context) -> T,
    ) -> (T, u64, u64, bool) {
        let (emulator, setup) = (&mut *self.emulator, self.setup);
        (emulator.executed, emulator.memory.wave_sync) = (setup.clock, (*setup.wave_sync).into());
        let own_buffers = emulator.own_buffers(setup);
        let mut checks = emulator.checks.start_replay(&setup.dispatch, &setup.code, holds.to_vec());
        let mut grid = Grid::new(emulator.options.seed, setup.number);
        grid.start_with(setup.script.clone());
        let (result, may_vary) = emulator.with_context(setup, Some(&mut checks), |context| {
            (act(&mut grid, context), steering(context).may_vary)
        });
        let digest = checks.undo.digest(&emulator.memory, &own_buffers);
        checks.undo.exchange(&mut emulator.memory);
        self.spent += grid.executed() + OVERHEAD;
        (result, digest, grid.trace(), may_vary)
    }
}

fn steering<'c>(context: &'c mut Context) -> &'c mut Steering {
    context.checks.as_mut().and_then(|checks| checks.steering()).expect("a replay is steered")
}

/// Runs until the next wave is held. The caches only served to bring the replay here.
fn hold(grid: &mut Grid, context: &mut Context, deadline: u64) -> Option<WaveId> {
    let Ok(Event::Held(wave)) = grid.run(context, deadline) else { return None };
    context.checks.iter_mut().for_each(|checks| checks.drop_caches());
    Some(wave)
}

/// Releases a wave, and says whether it is still reading the watched place when the time is up.
fn waits(
    grid: &mut Grid,
    context: &mut Context,
    wave: WaveId,
    (deadline, patience): (u64, u64),
) -> Result<bool, Stopped> {
    let start = grid.executed_by(wave).unwrap_or(0);
    let (mut seen, mut last_read) = (0, start);
    grid.release(wave);
    while let Event::Paused = grid.run(context, grid.executed() + SLICE)? {
        // It may pass barriers while it waits for another workgroup.
        let executed = grid.executed_by(wave);
        if std::mem::replace(&mut seen, steering(context).seen) != seen {
            last_read = executed.unwrap_or(last_read);
        }
        if grid.executed() > deadline || executed.is_some_and(|executed| executed > start + patience) {
            return Ok(seen >= LEAST_REPEATS && executed.is_some_and(|it| it < last_read + patience / 2));
        }
    }
    Ok(false)
}
