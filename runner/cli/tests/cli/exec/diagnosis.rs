//! The diagnosis of code that is compiled at run time.

use super::{assert_says, build, exec, findings};

#[test]
fn the_diagnosis_names_every_cause_and_changes_no_verdict() {
    let project = build("diagnosed.cpp", "-O1", "-lamdhip64 -lhiprtc");
    assert_says(&exec(&project, "--target gfx942 -- ./program", 1), "--diagnose");
    assert!(findings(&project).is_empty());
    assert!(!exec(&project, "--target gfx942 -- ./program anyway", 0).contains("--diagnose"));

    let causes = "index:8 lane-mask:4 lane-mask:5 overflow:7 shift:6";
    let sorted = |mut found: Vec<String>| {
        found.sort();
        found.join(" ")
    };
    assert_says(&exec(&project, "--target gfx942 --diagnose -- ./program anyway", 0), "assumes 32 lanes");
    let found =
        findings(&project).into_iter().map(|it| format!("{}:{}", it["kind"].as_str().unwrap(), it["line"]));
    assert_eq!(sorted(found.collect()), causes);
    assert_says(&exec(&project, "--target gfx942 --diagnose -- true", 0), "the diagnosis found nothing");

    project.write("matrix.toml", "targets = 'gfx942'\nsuites = '.'");
    project
        .write("suite.toml", "name = 's'\nkind = 'command'\n[[case]]\nname = 'c'\nrun = '{suite}/program'");
    let run = project.run("", 1);
    let found = run.results()[0]["findings"].as_array().unwrap().iter();
    assert_eq!(
        sorted(found.map(|it| format!("{}:{}", it["kind"].as_str().unwrap(), it["line"])).collect()),
        causes
    );
}
