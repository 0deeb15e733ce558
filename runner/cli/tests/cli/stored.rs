//! `replay` and `shrink`.

use crate::project::{Project, assert_has, cases, files_in, offered_flags};

#[test]
fn replay_reruns_the_failing_attempt_of_a_flaky_result() {
    let project = Project::new(&["gfx942"], "", &cases(&["races", "correct"], 65));
    let run = project.run("--repeat 300", 1);
    let printed = project.call(&format!("replay {}", run.folder), 1);
    assert_has(&printed, &format!("fail, with seed {}", run.results()[0]["seed"]));
    assert_has(&printed, "Reproduced exactly.\nThe sources have not changed");
    project.call("replay run-0 --case correct", 0);
}

#[test]
fn replay_names_what_has_changed() {
    let project = Project::new(&["gfx942", "gfx1100"], "", &cases(&["correct"], 8));
    project.write("demo/late/factor.h", "#define FACTOR 4");
    project.run("", 1);
    assert_has(&project.call("replay run-0", 2), "2 results match");
    project.write("demo/late/factor.h", "#define FACTOR 3");
    let printed = project.call("replay run-0 --target gfx942", 0);
    assert_has(&printed, "Did not reproduce");
    assert_has(&printed, "Changed since the run: demo/late/factor.h, the compiled code");
    assert_has(&project.call("shrink run-0 --target gfx942", 1), "nothing to shrink");
}

#[test]
fn shrink_saves_a_minimal_case_that_can_be_run() {
    let project = Project::new(&["gfx942"], "", &cases(&["wrong", "correct"], 100));
    let suite = project.read("demo/suite.toml");
    project.write("demo/cases/shrunk-wrong-1.toml", "# mine");
    project.run("", 1);
    let printed = project.call("shrink run-0", 0);
    assert_has(&printed, "Shrank 100 values to 21 values");

    let run = project.run(offered_flags(&printed), 1);
    assert_eq!(run.results()[0]["parameters"]["count"], 21);
    assert_has(&project.call("shrink run-1", 0), "No case smaller than 21 values");
    assert_eq!(
        [project.read("demo/suite.toml"), project.read("demo/cases/shrunk-wrong-1.toml")],
        [&suite, "# mine"]
    );
    assert_eq!(files_in(&project.path("demo/cases"), "toml").len(), 2);
    assert_has(&project.call("shrink run-0 --case correct", 2), "did not fail");
}
