//! Bundles, shards, merging, Slurm, and runs that are cut short.

mod bundles;
mod disks;
mod failures;
mod journals;
mod kills;
mod repeats;
mod resume;
mod shards;
mod slurm;

use std::fs;

use crate::project::{Project, wait_for};

/// Cases `0` to `count - 1`. Each adds its name to `demo/ran`, prints it, and then runs `body`, with its name in `$0`.
fn counting(count: usize, body: &str) -> String {
    let script = format!("echo $0 >> ran; echo case $0; {body}");
    format!("[[case]]\nname = '{{n}}'\nn = '0..{}'\nrun = ['sh', '-c', {script:?}, '{{n}}']\n", count - 1)
}

/// Stands in for a gtest program with the tests `T.t0` to `T.t9`. Each adds its name to `demo/ran`.
const GTEST: &str = r#"
for word in "$@"; do
    case $word in
    --gtest_list_tests) echo T.; for n in 0 1 2 3 4 5 6 7 8 9; do echo "  t$n"; done; exit ;;
    --gtest_filter=*) tests=$(echo "${word#*=}" | tr : ' ') ;;
    esac
done
[ -z "$GTEST_TOTAL_SHARDS$GTEST_SHARD_INDEX" ] || exit 9
for test in $tests; do
    echo "[ RUN      ] $test"
    while [ -e "hold-$test" ]; do touch held; sleep 0.05; done
    echo "$test" >> ran
    [ -e "../break-$test" ] && echo "[  FAILED  ] $test (0 ms)" && code=1 && continue
    echo "[       OK ] $test (0 ms)"
done
exit ${code:-0}
"#;

fn with_gtest(matrix: &str, suite: &str) -> Project {
    let project = Project::host_commands(
        matrix,
        &format!("[[case]]\nname = 'unit'\ngtest = ['sh', 'unit.sh']\nbatch = 2\n{suite}"),
    );
    project.write("demo/unit.sh", GTEST);
    project
}

/// What has run so far, sorted.
fn ran(project: &Project) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_to_string(project.path("demo/ran")).unwrap_or_default().lines().map(str::to_owned).collect();
    names.sort();
    names
}

fn wait_for_file(project: &Project, name: &str) {
    wait_for(|| project.path(name).exists().then_some(()));
}

fn results_in_journal(project: &Project, run: &str) -> usize {
    let journal = fs::read_to_string(project.path(run).join("journal.jsonl")).unwrap_or_default();
    journal
        .split_inclusive('\n')
        .filter(|line| line.starts_with(r#"{"result":"#) && line.ends_with('\n'))
        .count()
}
