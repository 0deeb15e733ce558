use gfxmatrix_results::gate::{Decision, Demands, GatePolicy, Rule};
use gfxmatrix_results::{Evidence, Expectation, FindingKind, Level, Run, Status, Verdict};
use serde_json::{Value, json};

use crate::{Edit, pass, repeated, result, run};

fn decide(run: &Run, baseline: Option<&Run>, policy: Value) -> Decision {
    let demands =
        Demands { now: humantime::parse_rfc3339("2030-01-31T23:59:59Z").unwrap(), ..Demands::default() };
    Decision::new(run, baseline, &serde_json::from_value(policy).unwrap(), &demands)
}

fn rules(run: &Run, baseline: Option<&Run>, policy: Value) -> Vec<Rule> {
    decide(run, baseline, policy).refusals.iter().map(|refusal| refusal.rule).collect()
}

fn required(run: &Run, requirement: Value) -> Vec<Rule> {
    rules(run, None, json!({ "requirements": [requirement] }))
}

#[test]
fn the_defaults_are_safe() {
    let baseline = run([pass("a"), pass("b").on_gpu("A", 1.0)]);
    let with = |second: &[_]| rules(&run([&[pass("a")], second].concat()), Some(&baseline), json!({}));
    assert_eq!(with(&[pass("b").on_gpu("B", 9.0), pass("new")]), []);
    assert_eq!(with(&[]), [Rule::Vanished]);
    for (verdict, rule) in [
        (Verdict::Pass, Rule::Evidence),
        (Verdict::Built, Rule::Evidence),
        (Verdict::Skip, Rule::Skipped),
        (Verdict::Flaky, Rule::Failure),
        (Verdict::BuildError, Rule::Failure),
        (Verdict::InfraError, Rule::Incomplete),
        (Verdict::NotRun, Rule::Incomplete),
    ] {
        assert_eq!(with(&[result("b", verdict)]), [rule], "{verdict}");
    }
    assert_eq!(rules(&Run { seconds: None, ..baseline.clone() }, None, json!({})), [Rule::Incomplete]);
    assert_eq!(rules(&run([]), None, json!({})), [Rule::Incomplete]);
}

#[test]
fn losing_the_gpu_of_two_devices_or_a_check_is_weaker_evidence() {
    let both = run([pass("a"), pass("a").on_gpu("A", 1.0)]);
    assert_eq!(rules(&run([pass("a")]), Some(&both), json!({})), [Rule::Evidence]);
    let mut unchecked = both.clone();
    unchecked.header.policy.checks.insert(FindingKind::Race, Level::Off);
    assert_eq!(rules(&unchecked, Some(&both), json!({})), [Rule::Evidence]);
    assert_eq!(rules(&both, Some(&unchecked), json!({})), []);
}

#[test]
fn a_check_that_an_earlier_release_lacked_was_off_in_its_runs() {
    let earlier = |level| {
        let mut run = run([pass("a")]);
        run.header.policy.checks = [(FindingKind::Race, level)].into();
        run
    };
    assert_eq!(rules(&run([pass("a")]), Some(&earlier(Level::Error)), json!({})), []);
    assert_eq!(rules(&earlier(Level::Error), Some(&run([pass("a")])), json!({})), [Rule::Evidence]);
    assert_eq!(rules(&earlier(Level::Off), None, json!({})), [Rule::Evidence]);
}

#[test]
fn checks_may_not_be_off_or_lower_than_in_the_policy_or_the_baseline() {
    let with = |result, kinds: &[FindingKind], level| {
        let mut run = run([result]);
        run.header.policy.checks.extend(kinds.iter().map(|kind| (*kind, level)));
        run
    };
    let (strict, lenient) = (run([pass("a")]), with(pass("a"), &[FindingKind::Race], Level::Warning));
    assert_eq!(rules(&lenient, None, json!({})), []);
    assert_eq!(rules(&lenient, Some(&strict), json!({})), [Rule::Evidence]);
    let policy = GatePolicy { checks: [(FindingKind::Race, Level::Error)].into(), ..GatePolicy::default() };
    assert!(!Decision::new(&lenient, None, &policy, &Demands::default()).passed);
    assert!(Decision::new(&strict, None, &policy, &Demands::default()).passed);
    assert_eq!(rules(&with(pass("a"), FindingKind::ALL, Level::Off), None, json!({})), [Rule::Evidence]);
    assert_eq!(rules(&with(pass("a").on_gpu("A", 1.0), FindingKind::ALL, Level::Off), None, json!({})), []);
}

#[test]
fn one_version_or_toolchain_does_not_speak_for_another() {
    let of = |library: &str, toolchain: &str, expect: Option<Verdict>| {
        let skipped = result("a", Verdict::Skip).with(|cell, _| {
            (cell.library, cell.toolchain) = (library.into(), toolchain.into());
            cell.expect = expect.map(|it| Expectation { verdict: vec![it], ..Expectation::default() });
        });
        run([pass("a"), skipped])
    };
    for (mut run, is_idle) in [
        (of("x@2", "clang-21", None), true),
        (of("x@1", "clang-22", None), true),
        (of("", "clang-22", None), true),
        (of("x@2", "clang-21", Some(Verdict::Fail)), true),
        (of("x@2", "clang-21", Some(Verdict::Skip)), false),
        (of("", "clang-21", None), false),
    ] {
        let refusals = Vec::from_iter(is_idle.then_some(Rule::Evidence));
        assert_eq!(rules(&run, None, json!({})), []);
        assert_eq!(required(&run, json!({ "evidence": "emulated" })), refusals);
        run.header.targets[0].required_evidence = Evidence::Emulated;
        assert_eq!((run.status() == Status::Incomplete, rules(&run, None, json!({}))), (is_idle, refusals));
    }
    let mut run = of("x@2", "clang-21", None);
    run.header.targets[0].required_evidence = Evidence::Emulated;
    let waived = |library| rules(&run, None, json!({ "waivers": [{ "scope": { "library": [library] } }] }));
    assert_eq!([waived("x@2"), waived("x@1")], [vec![], vec![Rule::Evidence]]);
}

#[test]
fn many_failures_are_one_line() {
    let failing = (0..500).map(|at| result(&format!("c{at}"), Verdict::Fail));
    let decision = decide(&run(failing), None, json!({}));
    let line = "failure: s x@1 c0 on gfx942 (clang-21) gave fail, and 499 more (c1, c2, c3, c4, ...) on gfx942; \
                fix it (`gfxmatrix replay` reruns it), or waive it with a reason";
    assert_eq!(Vec::from_iter(decision.refusals.iter().map(ToString::to_string)), [line]);
    assert_eq!(decision.refusals[0].facts.len(), 500);
}

#[test]
fn what_is_required_must_have_run() {
    let run = run([
        pass("a"),
        result("a", Verdict::Skip).on("gfx90a"),
        pass("b").on("gfx90a").with(|it, _| it.suite = "t".into()),
    ]);
    assert_eq!(required(&run, json!({ "scope": { "target": ["gfx9*"] } })), []);
    for scope in [
        json!({ "target": ["gfx950"] }),
        json!({ "target": ["gfx9*"], "suite": ["s"] }),
        json!({ "suite": ["s", "u"] }),
        json!({ "library": ["x@1", "x@2"] }),
        json!({ "case": ["nope"] }),
    ] {
        assert_eq!(required(&run, json!({ "scope": scope })), [Rule::Missing], "{scope}");
    }
}

#[test]
fn evidence_is_demanded_target_by_target() {
    let policy = json!({ "requirements": [
        { "evidence": "emulated" },
        { "evidence": "hardware", "scope": { "target": ["gfx942"] } },
    ]});
    let (on_gpu, elsewhere) = (pass("a").on_gpu("A", 1.0), pass("a").on("gfx1100"));
    assert_eq!(rules(&run([on_gpu.clone(), pass("a"), elsewhere.clone()]), None, policy.clone()), []);
    assert_eq!(
        rules(&run([on_gpu.clone(), pass("b"), elsewhere.clone()]), None, policy.clone()),
        [Rule::Evidence]
    );
    let unlaunched = elsewhere.with(|_, outcome| outcome.evidence = Evidence::Compiled);
    assert_eq!(rules(&run([on_gpu, unlaunched]), None, policy), [Rule::Evidence]);
}

#[test]
fn skips_canaries_and_second_devices_are_not_more_cases() {
    let canary = result("c", Verdict::Fail)
        .with(|cell, _| (cell.canary, cell.expect) = (true, Some(Expectation::default())));
    let run = run([pass("a"), pass("a").on_gpu("A", 1.0), result("b", Verdict::Skip), canary]);
    assert_eq!(required(&run, json!({ "min_cases": 1 })), []);
    assert_eq!(required(&run, json!({ "min_cases": 2 })), [Rule::Cases]);
}

#[test]
fn a_flake_rate_is_judged_by_its_upper_bound() {
    let policy = json!({ "requirements": [{ "max_flake_rate": 0.01 }] });
    let judge = |failures, runs| rules(&run([repeated("a", failures, runs)]), None, policy.clone());
    assert_eq!([judge(0, 299), judge(2, 1000)], [[]; 2]);
    assert_eq!([judge(0, 1), judge(0, 298), judge(5, 1000)], [[Rule::FlakeRate]; 3]);
    assert_eq!(judge(1000, 1000), [Rule::Failure]);
    assert_eq!(decide(&run([pass("a")]), None, policy).refusals[0].advice, "run with --repeat 299");
}

#[test]
fn time_budgets_keep_gpu_time_apart() {
    let slow = repeated("a", 0, 4).with(|_, outcome| outcome.seconds = 8.0);
    let (emulated, on_gpu) = (run([slow.clone()]), run([slow.on_gpu("A", 0.5)]));
    for (budget, kept) in [
        (json!({ "seconds": 2.0, "gpu_seconds": 0.5, "run_seconds": 100.0 }), true),
        (json!({ "seconds": 1.9 }), false),
        (json!({ "gpu_seconds": 0.4 }), false),
        (json!({ "run_seconds": 99.0 }), false),
        (json!({ "gpu_seconds": 9.0, "kernel": ["misspelt"] }), false),
    ] {
        assert_eq!(decide(&on_gpu, None, json!({ "budgets": [budget] })).passed, kept, "{budget}");
    }
    let decision = decide(&emulated, None, json!({ "budgets": [{ "gpu_seconds": 9.0 }] }));
    assert!(decision.refusals[0].summary.contains("measured no GPU time"));
}

#[test]
fn a_waiver_covers_what_it_names_until_its_day_is_over() {
    let mut run = run([result("a", Verdict::Fail), pass("b")]);
    let judge = |run: &Run, waiver: Value| decide(run, None, json!({ "waivers": [waiver] }));
    assert!(judge(&run, json!({ "scope": { "case": ["a"] }, "expires": "2030-01-31" })).passed);
    let expired = judge(&run, json!({ "scope": { "case": ["a"] }, "expires": "2030-01-30" }));
    assert!(expired.refusals[0].advice.ends_with("expired on 2030-01-30"));
    for other in [json!({ "scope": { "case": ["b"] } }), json!({ "rule": ["vanished"] })] {
        let decision = judge(&run, other);
        assert!(!decision.passed && decision.warnings[0].contains("excuses nothing"));
    }
    run.header.selection.insert("case".into(), vec!["?".into()]);
    assert_eq!(judge(&run, json!({})).refusals[0].rule, Rule::Partial);
}

#[test]
fn a_pass_names_the_failures_that_ship_with_it() {
    let known = result("a", Verdict::Fail).with(|cell, _| cell.expect = Some(Expectation::default()));
    let policy = json!({ "requirements": [{ "max_flake_rate": 0.01 }] });
    let decision = decide(&run([known, repeated("b", 1, 1000)]), Some(&run([pass("a")])), policy);
    let warnings = [
        "ships though it is flaky: s x@1 b on gfx942 (clang-21)",
        "passed in the baseline, and is now a known failure: s x@1 a on gfx942 (clang-21)",
    ];
    assert_eq!((decision.passed, decision.warnings), (true, warnings.map(String::from).into()));
}

#[test]
fn suites_that_need_no_device_do_not_lack_evidence() {
    let compiled = |suite: &str, expect, message: &str| {
        pass("a").with(|cell, outcome| {
            (cell.suite, cell.expect) = (suite.into(), expect);
            (outcome.evidence, outcome.runs, outcome.message) = (Evidence::Compiled, 0, message.into());
        })
    };
    let declared = Expectation { verdict: vec![Verdict::Pass], ..Expectation::default() };
    let run = run([pass("a"), compiled("host", Some(declared), ""), compiled("rules", None, "it holds")]);
    assert_eq!(required(&run, json!({ "evidence": "emulated" })), []);
    assert_eq!(required(&run, json!({ "scope": { "suite": ["rules"] } })), []);
    let refusals = decide(&run, None, json!({ "requirements": [{ "evidence": "hardware" }] })).refusals;
    assert_eq!(
        Vec::from_iter(refusals.iter().map(|it| &it.summary)),
        ["s on gfx942 was emulated, and needs hardware evidence"]
    );
}

#[test]
fn a_finding_may_be_hidden_only_by_a_suppression_that_the_policy_has() {
    let rule = json!({ "kind": [], "kernel": ["*"], "file": [], "reason": "r", "origin": "m:1" });
    let mut hiding = run([pass("a").with(|_, outcome| outcome.suppressed = [0].into())]);
    hiding.header.policy.suppressions = vec![serde_json::from_value(rule).unwrap()];
    for (suppressions, passes) in [(Vec::new(), false), (hiding.header.policy.suppressions.clone(), true)] {
        let policy = GatePolicy { suppressions: Some(suppressions), ..GatePolicy::default() };
        assert_eq!(Decision::new(&hiding, None, &policy, &Demands::default()).passed, passes);
    }
    let warnings = decide(&hiding, Some(&run([pass("a")])), json!({})).warnings;
    assert_eq!(warnings, ["the suppression at m:1 is new, and hid a finding"]);
}

#[test]
fn other_versions_neither_block_nor_speak_for_the_one_that_is_judged() {
    let of = |library: &str, suite: &str, case: &str, verdict| {
        result(case, verdict).with(|cell, _| (cell.library, cell.suite) = (library.into(), suite.into()))
    };
    let others = [
        of("x@2", "s", "a", Verdict::Fail),
        of("x@2", "t", "b", Verdict::Pass),
        of("y@1", "u", "c", Verdict::Fail),
    ];
    let judge = |mut baseline: Option<Run>, policy: Value| {
        let mut run = run([&[pass("a")], &others[..]].concat());
        let mut policy: GatePolicy = serde_json::from_value(policy).unwrap();
        gfxmatrix_results::gate::keep_libraries(&["x@1".into()], &mut run, baseline.as_mut(), &mut policy)
            .unwrap();
        rules(&run, baseline.as_ref(), json!(policy))
    };
    let require = |requirement: Value| judge(None, json!({ "requirements": [requirement] }));
    assert_eq!(require(json!({"scope": {"suite": ["s", "u"], "library": ["x@1", "x@2"]}})), []);
    assert_eq!(require(json!({"scope": {"suite": ["u"]}, "evidence": "hardware"})), []);
    assert_eq!(require(json!({"scope": {"suite": ["s", "u"]}, "evidence": "hardware"})), [Rule::Evidence]);
    assert_eq!(require(json!({"scope": {"suite": ["t"]}})), [Rule::Missing]);
    assert_eq!(require(json!({"scope": {"suite": ["misspelt"]}})), [Rule::Missing]);
    assert_eq!(require(json!({"min_cases": 2})), [Rule::Cases]);
    let budget =
        |suite: &str| judge(None, json!({ "budgets": [{"scope": {"suite": [suite]}, "seconds": 1.0}] }));
    assert_eq!([budget("u"), budget("misspelt")], [vec![], vec![Rule::Budget]]);
    let older = ["a", "b"].map(|case| of("x@0", "s", case, Verdict::Pass));
    assert_eq!(judge(Some(run(older)), json!({})), [Rule::Vanished]);
}
