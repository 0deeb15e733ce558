//! What goes into `index.html`, and to GitHub. `scripts/test-report` tests the page itself, in a browser.

mod github;

use std::fs;

use serde_json::{Value, json};

use crate::project::{Project, assert_has, script};

const OVERRUN: &str = "    out[threadIdx.x] = 1; // <one> too many";

/// A kernel suite whose only case overruns its buffer, on line 2 of `demo/k.hip`.
fn overrunning() -> Project {
    let project = Project::commands(&["gfx942"], "", "");
    project.write(
        "demo/suite.toml",
        "name = 'demo'\nkind = 'kernel'\nsource = 'k.hip'\n[[case]]\nname = 'a,b: 100%'\n\
         launch = { kernel = 'fill', grid = 1, block = 3, arguments = ['out'] }\n\
         buffers.out = { type = 'u32', expect = [1, 1] }\n",
    );
    project.write(
        "demo/k.hip",
        &format!("extern \"C\" __global__ void fill(unsigned* out) {{\n{OVERRUN}\n}}\n"),
    );
    project
}

/// The table of results that the page holds.
fn table(project: &Project, run: &str) -> Value {
    let page = project.read(&format!("{run}/index.html"));
    let data = page.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0;
    serde_json::from_str::<Value>(data).unwrap()["results"].take()
}

/// The second line of each excerpt.
fn shown_lines(project: &Project, run: &str) -> Vec<Value> {
    table(project, run)["excerpts"].as_object().unwrap().values().map(|it| it["lines"][1].clone()).collect()
}

fn edit_journal(project: &Project, edit: impl Fn(&mut Value)) {
    let edited = |line: &str| {
        let mut event = serde_json::from_str(line).unwrap();
        edit(&mut event);
        format!("{event}\n")
    };
    let journal: String = project.read("run-0/journal.jsonl").lines().map(edited).collect();
    project.write("run-0/journal.jsonl", &journal);
}

#[test]
fn source_lines_are_always_those_that_the_run_compiled() {
    let project = overrunning();
    project.run("", 1);
    assert_eq!(shown_lines(&project, "run-0"), [OVERRUN]);

    project.write("demo/k.hip", "// edited\n// since\n// then\n");
    project.call("report run-0", 1);
    assert_eq!(shown_lines(&project, "run-0"), [OVERRUN]);

    project.call("merge --out merged run-0", 1);
    assert_eq!(shown_lines(&project, "merged"), [OVERRUN]);

    fs::remove_file(project.path("run-0/sources.json")).unwrap();
    project.call("report run-0", 1);
    assert!(shown_lines(&project, "run-0").is_empty());

    fs::remove_dir_all(project.path("demo")).unwrap();
    project.call("report merged", 1);
    assert_eq!(shown_lines(&project, "merged"), [OVERRUN]);
}

#[test]
fn a_file_without_a_digest_shows_only_if_it_is_older_than_the_run() {
    let project = overrunning();
    project.run("", 1);
    fs::remove_file(project.path("run-0/sources.json")).unwrap();
    for (started, lines) in [("2001-01-01T00:00:00Z", &[][..]), ("2201-01-01T00:00:00Z", &[OVERRUN])] {
        edit_journal(&project, |event| {
            if let Some(build) = event.get_mut("built") {
                build["sources"] = json!({});
            } else if let Some(start) = event.get_mut("started") {
                start["header"]["started"] = started.into();
            }
        });
        project.call("report run-0", 1);
        assert_eq!(shown_lines(&project, "run-0"), lines);
    }
}

#[test]
fn a_long_log_keeps_its_start_and_its_end() {
    let project = Project::host_commands("", &script("loud", "echo first; seq 20000; echo last; exit 1"));
    let run = project.run("", 1);
    let logs = &table(&project, "run-0")["logs"];
    let log = logs[run.column("log")[0]].as_str().unwrap();
    assert!(log.contains("first\n1\n") && log.contains("20000\nlast") && !log.contains("\n9000\n"));
    assert_has(log, "bytes left out");
}

#[test]
fn a_log_outside_the_run_stays_out_of_the_page() {
    let project = Project::host_commands("", &script("fails", "echo said; exit 1"));
    project.run("", 1);
    project.write("private.txt", "not for the report");
    std::os::unix::fs::symlink(project.path("private.txt"), project.path("run-0/logs/link")).unwrap();
    for name in ["../private.txt", project.path("private.txt").to_str().unwrap(), "logs/link", "logs"] {
        edit_journal(&project, |event| {
            event.pointer_mut("/result/outcome/log").into_iter().for_each(|log| *log = name.into());
        });
        assert_has(&project.call("report run-0", 1), name);
        assert_eq!(table(&project, "run-0")["logs"], json!({}));
    }
}
