//! Full disks, read-only folders and damaged builds.

use std::fs;
use std::process::{Command, Stdio};

use super::counting;
use crate::project::{Project, assert_has, cases, finish, script};

/// Runs a script that has mounts of its own, and `disk` as a small one. `gfx` is the program.
fn with_small_disk(project: &Project, script: &str) -> String {
    fs::create_dir_all(project.path("disk")).unwrap();
    let script = format!(
        "set -e; mount -t tmpfs -o size=8m none disk; gfx() {{ \"$0\" \"$@\" 2>&1 && echo exit 0 || echo exit $?; }}; {script}"
    );
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", &script]).arg(project.command("").get_program());
    command.current_dir(project.path("")).env_remove("GFXMATRIX_CACHE");
    finish(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap(), 0)
}

fn exits(printed: &str) -> Vec<&str> {
    printed.lines().filter_map(|line| line.strip_prefix("exit ")).collect()
}

#[test]
#[ignore = "needs mounts of its own"]
fn a_disk_that_fills_under_the_run_stops_it_and_it_can_be_resumed() {
    let fill = "[ $0 != 2 -o -e filled ] || { touch filled; cat /dev/zero > ../disk/filler; }; true";
    let project = Project::host_commands("", &counting(30, fill));
    let steps = "gfx run --out disk/out --jobs 1; rm disk/filler; gfx run --out disk/out --resume; cp -r disk/out out";
    let printed = with_small_disk(&project, steps);
    assert_eq!(exits(&printed), ["3", "0"], "{printed}");
    assert_has(&printed, "No space left on device");
    assert_eq!(project.stored("out").column("verdict"), ["pass"; 30]);
}

#[test]
#[ignore = "needs mounts of its own"]
fn a_full_cache_is_neither_a_build_error_nor_a_failure() {
    let project = Project::new(&["gfx942"], "", &cases(&["correct"], 8));
    let steps = "export GFXMATRIX_CACHE=disk; cat /dev/zero > disk/filler || true; \
                 gfx run --out out; gfx report out; rm disk/filler; gfx run --out out --resume";
    let printed = with_small_disk(&project, steps);
    assert_eq!(exits(&printed), ["3", "3", "0"], "{printed}");
    assert!(printed.contains("disk is full") || printed.contains("No space left"), "{printed}");
    assert!(!printed.contains("build-error"), "{printed}");
}

#[test]
#[ignore = "needs mounts of its own"]
fn a_case_that_fails_for_want_of_room_gets_no_verdict() {
    let project =
        Project::host_commands("", &script("writes", "cat /dev/zero > \"$GFXMATRIX_BUILD/filler\""));
    let steps =
        "mount -o remount,size=128m disk; export GFXMATRIX_CACHE=disk; gfx run --out out; gfx report out";
    let printed = with_small_disk(&project, steps);
    assert_eq!(exits(&printed), ["3", "3"], "{printed}");
    assert_has(&printed, "the disk is full");
    assert_eq!(project.stored("out").column("verdict"), ["not-run"]);
}

#[test]
#[ignore = "needs mounts of its own"]
fn a_read_only_folder_is_named() {
    let project = Project::new(&["gfx942"], "", &cases(&["correct"], 8));
    let steps = "cp -r matrix.toml demo disk; mount -o remount,ro disk; \
                 gfx run --out disk/out; gfx run --matrix disk --out a; \
                 export GFXMATRIX_CACHE=cache; gfx run --matrix disk; gfx run --matrix disk --out b; \
                 export GFXMATRIX_CACHE=disk; gfx run --out c";
    let printed = with_small_disk(&project, steps);
    assert_eq!(exits(&printed), ["3", "3", "3", "0", "3"], "{printed}");
    for part in ["disk/out: Read-only file system", "set GFXMATRIX_CACHE", "disk/reports/"] {
        assert_has(&printed, part);
    }
}

#[test]
fn a_damaged_program_in_the_cache_is_built_again() {
    // Like make, it trusts a file that is there.
    let build = r#"build = ['sh', '-c', 'echo "{build}" > where; [ -e "{build}/tool" ] || install tool.sh "{build}/tool"']"#;
    for inputs in ["inputs = 'tool.sh'", ""] {
        let project = Project::host_commands(
            "",
            &format!("{inputs}\n{build}\n[[case]]\nname = 'tool'\nrun = ['{{build}}/tool']"),
        );
        project.write("demo/tool.sh", "#!/bin/sh\n");
        project.run("", 0);
        fs::write(format!("{}/tool", project.read("demo/where").trim_end()), "#!/bin/sh\nexit 1").unwrap();
        project.run("", 0);
    }
}
