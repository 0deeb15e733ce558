//! Completions and man pages.

use std::process::Command;

use gfxmatrix_testing::run;

use crate::project::{Project, assert_has};

/// As `--help` lists them.
fn commands(project: &Project) -> Vec<String> {
    let help = project.call("--help", 0);
    let rows =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<_> = rows.filter_map(|row| row.split_whitespace().next()).map(str::to_owned).collect();
    assert!(names.contains(&"run".to_owned()), "{help}");
    names
}

#[test]
fn bash_completes_the_commands_of_the_help_and_their_flags() {
    let project = Project::empty();
    project.write("script", &project.call("completions bash", 0));
    let complete = |words: &[&str]| {
        let ask = r#". "$0"; COMP_WORDS=(gfxmatrix "$@"); COMP_CWORD=$#
            _gfxmatrix gfxmatrix "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; printf '%s\n' "${COMPREPLY[@]}""#;
        let offered = run(Command::new("bash").args(["-c", ask]).arg(project.path("script")).args(words));
        String::from_utf8(offered).unwrap().lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let offered: Vec<_> = complete(&[""]).into_iter().filter(|word| !word.starts_with('-')).collect();
    assert_eq!(offered, commands(&project));
    assert_eq!(complete(&["run", "--targ"]), ["--target"]);
    assert_eq!(complete(&["run", "--device", "ha"]), ["hardware"]);
}

#[test]
fn scripts_are_the_same_in_github_actions() {
    let project = Project::empty();
    let there = run(project.command("completions zsh").env("GITHUB_ACTIONS", "true"));
    assert_eq!(String::from_utf8(there).unwrap(), project.call("completions ZSH", 0));
}

#[test]
fn each_command_has_a_man_page() {
    let project = Project::empty();
    project.call("man --out 'man pages/man1'", 0);
    let page = |name: &str| project.read(&format!("man pages/man1/{name}.1"));
    assert_eq!(page("gfxmatrix"), project.call("man", 0));
    for command in commands(&project).iter().filter(|command| *command != "help") {
        assert_has(&page("gfxmatrix"), &format!("gfxmatrix\\-{command}(1)"));
        assert_has(&page(&format!("gfxmatrix-{command}")), ".SH SYNOPSIS");
    }
    assert_has(&page("gfxmatrix-run"), r"\-\-target");
    assert_has(&project.call("man --out 'man pages/man1/gfxmatrix.1'", 3), "gfxmatrix.1");
}

#[test]
fn the_command_reference_is_current() {
    let reference = Project::empty().call("man --markdown", 0);
    assert_has(&reference, "| `--seed <N>` | Fixes the wave schedules. Default: `0`. |");
    assert_has(&reference, "### prune");
    let stored = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/commands.md"));
    assert!(stored.unwrap() == reference, "run `make reference`");
}
