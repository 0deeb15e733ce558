//! Findings, their levels and suppressions, repeats and the shift diagnosis.

use serde_json::json;

use crate::project::{Project, assert_has, cases, line_with};

fn overrunning(matrix: &str) -> Project {
    Project::new(&["gfx942"], matrix, &cases(&["overruns"], 70))
}

#[test]
fn a_finding_fails_its_case_and_is_folded_across_attempts() {
    let run = overrunning("").run("--repeat 3", 1);
    let result = &run.results()[0];
    assert_eq!((&result["verdict"], &result["failures"]), (&json!("fail"), &json!(3)));
    let [finding] = &result["findings"].as_array().unwrap()[..] else { panic!("{result}") };
    let fields = ["kind", "kernel", "file", "line", "workgroup", "wave", "lane", "buffer", "offset", "count"];
    let line = line_with("one too many");
    let expected =
        json!(["out-of-bounds", "overruns", "demo/kernels.hip", line, [1, 0, 0], 0, 6, "out", 280, 3]);
    assert_eq!(json!(fields.map(|field| &finding[field])), expected);
}

#[test]
fn a_check_can_be_a_warning_or_off() {
    let run = overrunning("[checks]\nout-of-bounds = \"warning\"").run("", 0);
    assert_eq!(run.results()[0]["findings"][0]["level"], "warning");
    assert_has(&run.printed, "Warning: out-of-bounds at demo/kernels.hip:");
    for run in
        [overrunning("[checks]\nout-of-bounds = \"off\"").run("", 0), overrunning("").run("--checks none", 0)]
    {
        assert_eq!(run.results()[0]["findings"], json!([]));
    }
}

#[test]
fn a_suppression_needs_all_its_keys_to_match_and_an_unused_one_is_reported() {
    let rule = |kind, kernel, file| {
        format!("[[suppress]]\nkind = {kind:?}\nkernel = {kernel:?}\nfile = {file:?}\nreason = \"r\"\n")
    };
    let misses = rule("race", "*", "*")
        + &rule("out-of-bounds", "other", "*")
        + &rule("out-of-bounds", "*", "nels.hip");
    overrunning(&misses).run("", 1);
    let run = overrunning(&(misses + &rule("out-of-bounds", "over*", "kernels.hip"))).run("", 0);
    assert_eq!(run.json["warnings"].as_array().unwrap().len(), 3);
    assert_has(&run.printed, "matrix.toml:3: unused suppression");
}

#[test]
fn a_proved_hang_is_not_a_timeout() {
    let run = Project::new(&["gfx942"], "", &cases(&["spins"], 8)).run("", 1);
    assert_eq!(run.column("verdict"), ["hang"]);
    assert_eq!(run.results()[0]["findings"][0]["kind"], "livelock");
}

#[test]
fn repeats_give_a_rate_or_the_rate_that_they_rule_out() {
    let project = Project::new(&["gfx942"], "", &cases(&["races", "correct"], 65));
    let run = project.run("--repeat 300", 1);
    assert_eq!(run.column("verdict"), ["flaky", "pass"]);
    let flaky = &run.results()[0];
    let rate = ["low", "estimate", "high"].map(|key| flaky["rate"][key].as_f64().unwrap());
    assert!(rate.is_sorted() && rate[1] == flaky["failures"].as_f64().unwrap() / 300.0, "{flaky}");
    assert_has(&run.printed, "95% interval");
    assert_has(&run.printed, "rules out a failure rate above 0.99%");

    assert_eq!(project.run("--repeat 300", 1).results()[0]["attempts"], flaky["attempts"]);
    assert_eq!(project.run(&format!("--case races --seed {}", flaky["seed"]), 1).column("verdict"), ["fail"]);
}

#[test]
fn a_failure_is_traced_to_the_line_that_overshifts() {
    let suite = cases(&["overshifts", "traps", "wrong"], 64);
    let run = Project::new(&["gfx942"], "", &suite).run("", 1);
    assert_eq!(run.column("verdict"), ["fail", "crash", "fail"]);
    let finding = &run.results()[0]["findings"][0];
    assert_eq!(
        json!([finding["kind"], finding["line"], finding["lane"]]),
        json!(["shift", line_with("too far"), 32])
    );
    assert_eq!([&run.results()[1]["findings"], &run.results()[2]["findings"]], [&json!([]); 2]);

    let run = Project::new(&["gfx942"], "[checks]\nshift = \"off\"", &suite).run("--case overshifts", 1);
    assert_eq!(run.results()[0]["findings"], json!([]));
}

#[test]
fn an_overshift_is_found_inside_a_loop_that_never_ends() {
    let run = Project::new(&["gfx942"], "", &cases(&["overshifts_and_spins"], 64)).run("", 1);
    assert_eq!(run.column("verdict"), ["hang"]);
    let finding = run.results()[0]["findings"].as_array().unwrap().last().unwrap();
    assert_eq!(json!([finding["kind"], finding["line"]]), json!(["shift", line_with("never set")]));
}
