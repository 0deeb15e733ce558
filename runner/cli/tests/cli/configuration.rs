//! Mistakes in the configuration and on the command line, and the forms that are accepted.

use crate::project::{Project, assert_has, cases};

#[track_caller]
fn assert_refused(project: &Project, parts: &[&str]) {
    let printed = project.call("list", 2);
    parts.iter().for_each(|part| assert_has(&printed, part));
}

#[test]
fn a_mistake_is_shown_in_its_line() {
    let printed = Project::new(&["gfx942", "gfx9a0"], "", &cases(&["correct"], 8)).call("run", 2);
    let expected = r#"error: unknown target `gfx9a0`; did you mean `gfx90a`?
 --> matrix.toml:1:22
  |
1 | targets = ["gfx942", "gfx9a0"]
  |                      ^^^^^^^^
"#;
    assert_eq!(printed, expected);
}

#[test]
fn mistakes_in_the_matrix_get_a_line_and_advice() {
    for (text, place, advice) in [
        ("timout = 3", "3:1", "did you mean `timeout`?"),
        ("timeout = \"soon\"", "3:11", "\"1m 30s\""),
        ("timeout = 0", "3:11", "above zero"),
        ("timeout = 30s", "3:11", ""),
        ("[target.gfx924]", "3:9", "did you mean `gfx942`?"),
        ("[target.gfx942]\nevidence = \"emulatd\"", "4:12", "did you mean `emulated`?"),
        ("[checks]\nstale-red = \"off\"", "4:1", "did you mean `stale-read`?"),
        ("[checks]\nrace = false", "4:8", "`error`, `warning`, `off`"),
        ("[[expect]]\ncase = \"x\"", "3:1", "add `reason ="),
        ("[[expect]]\nreason = \"r\"\nrepeat = 0", "5:10", "`repeat` must be between 1 and"),
        ("[[expect]]\nreason = \"r\"\ntarget = []", "5:10", "empty"),
        ("[[suppress]]\nreason = \"r\"", "3:1", "every finding"),
        ("[library.other.v1]", "3:10", "no suite uses"),
        ("[toolchain.t]\ncompiler = \"no-such-clang\"", "4:12", "not on PATH"),
    ] {
        let project = Project::new(&["gfx942"], text, &cases(&["correct"], 8));
        assert_refused(&project, &[&format!("matrix.toml:{place}"), advice]);
    }
}

#[test]
fn mistakes_in_a_suite_get_a_line_and_advice() {
    for (text, place, advice) in [
        ("", "1:1", "no cases"),
        ("[[case]]\nname = \"x\"\ncount = [1, 2]", "6:8", "put `{count}` in the name"),
        ("[[case]]\nname = \"{cont}\"\ncount = 1", "6:8", "did you mean `count`?"),
        ("[[case]]\nname = \"{count}\"\ncount = \"9..1\"", "7:9", "empty"),
        ("[[case]]\nname = \"{count}\"\ncount = \"1..9999999999\"", "5:1", "at most"),
        ("[[case]]\nname = \"x\"\ncount = -1", "7:9", "small whole number"),
        ("library = \"l\"\n[versions.5.7]\n[[case]]\nname = \"x\"", "6:13", "in quotes"),
        (
            "library = \"l\"\n[versions.a]\ninclude = \"erly\"\n[[case]]\nname = \"x\"",
            "7:11",
            "did you mean `early`?",
        ),
    ] {
        assert_refused(&Project::new(&["gfx942"], "", text), &[&format!("demo/suite.toml:{place}"), advice]);
    }
}

#[test]
fn a_selection_that_matches_nothing_is_bad_usage() {
    let project = Project::new(&["gfx90a", "gfx1100:wave64"], "", &cases(&["correct"], 8));
    assert_has(&project.call("run --target gfx9a0", 2), "did you mean `gfx90a`?");
    assert_has(&project.call("run --case correct --case corect", 2), "did you mean `correct`?");
    assert_has(&project.call("list --target gfx1100", 2), "no target matches `gfx1100`");
    assert_eq!(project.call("list --target 'GFX9[0-4]A'", 0).lines().count(), 2);
    project.call("run --repeat 0", 2);
    assert_has(&Project::empty().call("run", 2), "gfxmatrix init");
}

#[test]
fn files_from_windows_are_read_alike() {
    let project = Project::new(&["gfx942"], "", "[[case]]\nname = \"n{count}\"\ncount = [1, \"3..4\"]");
    let plain = project.call("list", 0);
    for name in ["matrix.toml", "demo/suite.toml"] {
        project.write(name, &format!("\u{feff}{}", project.read(name).replace('\n', "\r\n")));
    }
    assert_eq!(project.call("list", 0), plain);
    assert_eq!(
        plain.lines().skip(1).map(|line| line.split_whitespace().nth(1).unwrap()).collect::<Vec<_>>(),
        ["n1", "n3", "n4"]
    );
}

#[test]
fn the_nearest_timeout_applies_however_it_is_written() {
    let suite = r#"
        [[case]]
        name = "inherited"
        kernel = "counts"
        [[case]]
        name = "own"
        kernel = "counts"
        timeout = "0m 30MS""#;
    let messages = |matrix, suite: &str| {
        Project::new(&["gfx942"], matrix, suite).run("", 1).column("message").join(", ")
    };
    assert_eq!(messages("timeout = 0.01", suite), "still running after 10ms, still running after 30ms");
    let suite = format!("timeout = \"0.02\"\n{suite}");
    assert_eq!(messages("timeout = 30", &suite), "still running after 20ms, still running after 30ms");
}
