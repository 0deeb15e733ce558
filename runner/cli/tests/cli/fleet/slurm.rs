//! `--executor slurm`, against a stand-in that can be told to misbehave. `scripts/test-fleet` uses a real Slurm.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Child;

use super::kills::wait_until_nothing_runs_in;
use super::{counting, ran, results_in_journal, wait_for_file, with_gtest};
use crate::project::{Project, Run, assert_has, finish, wait_for};

const QUICK: &str = "[slurm]\npoll = '50ms'\n";
const HELD: &str = "while [ $0 = 2 -a -e \"$MOCK_SLURM/hold\" -a $SLURMD_NODENAME = node1 ]; do touch \"$MOCK_SLURM/held\"; sleep 0.05; done";

struct Cluster(Project);

impl Cluster {
    fn new(project: Project, fates: &[&str]) -> Self {
        project.write("mock/fates", &fates.iter().map(|fate| format!("{fate}\n")).collect::<String>());
        for name in ["sbatch", "squeue", "scancel"] {
            symlink(
                concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fleet/mock-slurm"),
                project.path("mock").join(name),
            )
            .unwrap();
        }
        // Jobs run in a copy of the suite, which they all share.
        let suite = project.read("demo/suite.toml").replace(">> ran", r#">> \"$MOCK_SLURM/../demo/ran\""#);
        project.write("demo/suite.toml", &suite);
        Self(project)
    }

    fn counting(settings: &str, body: &str, fates: &[&str]) -> Self {
        Self::new(Project::host_commands(&format!("{QUICK}{settings}"), &counting(4, body)), fates)
    }

    fn start(&self, flags: &str) -> Child {
        let mut command = self.0.command(&format!("run --executor slurm --out out {flags}"));
        let path = format!("{}:{}", self.0.path("mock").display(), self.0.search_path);
        command.env("HIP_VISIBLE_DEVICES", "7");
        command.env("PATH", path).env("MOCK_SLURM", self.0.path("mock")).spawn().unwrap()
    }

    /// Returns once two cases are done, and the third waits on the first node.
    fn start_held(&self) -> Child {
        self.0.write("mock/hold", "");
        let runner = self.start("");
        wait_for_file(&self.0, "mock/held");
        wait_for(|| (results_in_journal(&self.0, "out") == 2).then_some(()));
        runner
    }

    #[track_caller]
    fn finish(&self, runner: Child, code: i32) -> Run {
        let printed = finish(runner, code);
        wait_until_nothing_runs_in(&self.0);
        Run { printed, ..self.0.stored("out") }
    }

    fn submitted(&self) -> Vec<String> {
        self.0.read("mock/submitted").lines().map(str::to_owned).collect()
    }

    fn set_state(&self, job: usize, state: &str) {
        self.0.write(&format!("mock/state-{job}"), state);
    }

    fn wait_for_polls(&self, count: usize) {
        let polls = || self.0.read("mock/polls").len();
        let before = polls();
        wait_for(|| (polls() >= before + count).then_some(()));
    }
}

fn hosts(run: &Run) -> Vec<&str> {
    run.results().iter().map(|result| result["attempts"][0]["host"].as_str().unwrap()).collect()
}

#[test]
fn each_target_gets_its_batches_and_its_own_request() {
    let matrix = r#"
        target = { gfx942.evidence = "compiled", gfx90a.evidence = "compiled", gfx950.evidence = "compiled" }
        [slurm]
        poll = "50ms"
        batch = 2
        account = "ci"
        gres = "gpu:2"
        time = "1h 30s"
        memory = "16 GiB"
        args = "--qos=night --comment 'two words'"
        [slurm.emulator]
        partition = "cpu"
        cpus = 8
        [slurm.target.gfx950]
        partition = "gpu"
        constraint = "mi355&ib"
        time = "1-00:00:00"
        batch = 10
        args = ["--exclusive"]"#;
    let project = Project::commands(
        &["gfx942", "gfx90a", "gfx950"],
        matrix,
        &counting(3, "[ $0 != 1 -a -z \"$HIP_VISIBLE_DEVICES\" ]"),
    );
    let cluster = Cluster::new(project, &["", "", "", "", "refuse Invalid feature specification"]);
    let run = cluster.finish(cluster.start("--seed 5"), 1);
    assert_eq!(run.column("verdict").join(" "), "pass fail pass pass fail pass not-run not-run not-run");
    assert_eq!(
        run.column("message")[8],
        "Slurm refused the job: sbatch: error: Invalid feature specification"
    );
    assert_eq!(run.results()[0]["seed"], 5);
    assert_eq!(cluster.0.read(&format!("out/{}", run.results()[4]["log"].as_str().unwrap())), "case 1\n");
    assert!(!cluster.0.path("out/slurm").exists());
    let requests: Vec<_> = cluster
        .submitted()
        .iter()
        .map(|it| it.split(" --parsable --no-requeue").next().unwrap().to_owned())
        .collect();
    let cpu =
        "--partition=cpu --account=ci --time=61 --mem=16G --cpus-per-task=8 --qos=night --comment two words";
    let gpu = "--partition=gpu --constraint=mi355&ib --gres=gpu:2 --account=ci --time=1-00:00:00 --mem=16G --qos=night --comment two words --exclusive";
    assert_eq!(requests, [cpu, cpu, cpu, cpu, gpu]);
}

#[test]
fn unknown_states_and_a_silent_controller_do_not_end_a_job() {
    let cluster = Cluster::counting(
        "",
        HELD,
        &["refuse Socket timed out on send/recv operation", "run-as CONFIGURING"],
    );
    cluster.0.write("demo/suite.toml", &cluster.0.read("demo/suite.toml").replace("node1", "node2"));
    let runner = cluster.start_held();
    for state in ["SOME_NEW_STATE", "COMPLETING", "SUSPENDED", "REQUEUE_HOLD", ""] {
        cluster.set_state(2, state);
        cluster.wait_for_polls(9);
    }
    cluster.0.write("mock/controller-down", "");
    std::thread::sleep(std::time::Duration::from_millis(600));
    fs::remove_file(cluster.0.path("mock/hold")).unwrap();
    assert_eq!(hosts(&cluster.finish(runner, 0)), ["node2"; 4]);
    assert_eq!(cluster.submitted().len(), 2);
    assert!(!cluster.0.path("mock/cancelled").exists());
}

#[test]
fn a_limit_on_submitted_jobs_is_waited_for() {
    let limits = ["QOSGrpSubmitJobsLimit", "AssocGrpSubmitJobsLimit", "AssocMaxSubmitJobLimit"];
    let fates = limits.map(|limit| format!("refuse {limit}"));
    let cluster = Cluster::counting("", "", &fates.each_ref().map(String::as_str));
    assert_eq!(hosts(&cluster.finish(cluster.start(""), 0)), ["node4"; 4]);
}

#[test]
fn time_in_the_queue_is_bounded_apart_from_time_on_a_node() {
    for state in ["PENDING", "SOME_NEW_STATE"] {
        let cluster = Cluster::counting("queue_timeout = '300ms'", "", &[&format!("stay {state}")]);
        let run = cluster.finish(cluster.start(""), 3);
        assert_eq!(run.column("verdict"), ["not-run"; 4]);
        assert_has(run.column("message")[0], &format!("within 300ms ({state}: None)"));
        assert_eq!(cluster.0.read("mock/cancelled"), "1\n");
    }
    // The second batch waits for longer than that, but behind a job of our own.
    let cluster = Cluster::counting("queue_timeout = '2s'\nbatch = 3\nmax_jobs = 1", HELD, &[]);
    let runner = cluster.start_held();
    std::thread::sleep(std::time::Duration::from_millis(2500));
    fs::remove_file(cluster.0.path("mock/hold")).unwrap();
    assert_eq!(hosts(&cluster.finish(runner, 0)), ["node1", "node1", "node1", "node2"]);
}

#[test]
fn a_lost_nodes_cells_run_elsewhere_and_count_once() {
    let cluster = Cluster::counting("", HELD, &[]);
    let runner = cluster.start_held();
    // The job itself lives on, as it does when only its node's daemon has died.
    cluster.set_state(1, "NODE_FAIL");
    let run = cluster.finish(runner, 0);
    assert_has(&run.printed, "job 1 on node1 was lost (NODE_FAIL)");
    assert_has(&cluster.submitted()[1], "--exclude=node1");
    assert_eq!(hosts(&run), ["node1", "node1", "node2", "node2"]);
    assert_eq!(ran(&cluster.0), ["0", "1", "2", "2", "3"]);
    assert_eq!(results_in_journal(&cluster.0, "out"), 4);
}

#[test]
fn a_job_that_runs_out_of_time_hands_on_the_rest_of_its_tests() {
    let project = with_gtest(&format!("{QUICK}retries = 0"), "");
    let held = r#"[ $test = T.t4 -a $SLURMD_NODENAME = node1 ]"#;
    project.write("demo/unit.sh", &project.read("demo/unit.sh").replace(r#"[ -e "hold-$test" ]"#, held));
    let cluster = Cluster::new(project, &[]);
    let runner = cluster.start("");
    wait_for(|| (results_in_journal(&cluster.0, "out") == 4).then_some(()));
    cluster.set_state(1, "TIMEOUT");
    assert_eq!(hosts(&cluster.finish(runner, 0)), [&["node1"; 4][..], &["node2"; 6]].concat());
    assert_eq!(results_in_journal(&cluster.0, "out/parts/2"), 6);
}

#[test]
fn a_node_without_the_promised_gpu_is_avoided_unless_it_is_the_only_one() {
    let cluster = Cluster::counting(
        "retries = 1\n[slurm.target.gfx942]",
        "",
        &["", "refuse Requested node configuration is not available"],
    );
    let run = cluster.finish(cluster.start(""), 3);
    assert_eq!((run.column("verdict"), ran(&cluster.0).len()), (vec!["infra-error"; 4], 0));
    let avoids = |line: &String| line.contains("--gres=gpu:1 --exclude=node1");
    assert_eq!(cluster.submitted().iter().map(avoids).collect::<Vec<_>>(), [false, true, false]);
}

#[test]
fn retries_come_to_an_end() {
    let cluster = Cluster::counting("", "", &["vanish", "stay COMPLETED", "stay FAILED"]);
    let run = cluster.finish(cluster.start(""), 3);
    assert_eq!((run.column("verdict"), cluster.submitted().len()), (vec!["not-run"; 4], 3));
    assert_has(run.column("message")[0], "do the nodes share");
    assert_eq!(cluster.finish(cluster.start("--resume"), 0).column("verdict"), ["pass"; 4]);
}

#[test]
fn an_interrupt_cancels_the_jobs_and_a_kill_leaves_them_to_reattach() {
    let cluster = Cluster::counting("", HELD, &[]);
    let mut runner = cluster.start_held();
    runner.kill().unwrap();
    runner.wait().unwrap();
    let runner = cluster.start("--resume");
    cluster.wait_for_polls(3);
    rustix::process::kill_process(rustix::process::Pid::from_child(&runner), rustix::process::Signal::INT)
        .unwrap();
    let run = cluster.finish(runner, 3);
    assert_has(&run.printed, "reattached");
    assert_eq!(
        (run.column("verdict"), cluster.submitted().len()),
        (vec!["pass", "pass", "not-run", "not-run"], 1)
    );
    assert_has(&cluster.0.read("mock/cancelled"), "--name=gfxmatrix-");
    assert_eq!(hosts(&cluster.finish(cluster.start("--resume"), 0)), ["node1", "node1", "node2", "node2"]);
}

#[test]
fn settings_that_cannot_work_are_explained() {
    for (settings, cause) in [
        ("time = 30", "minutes to Slurm"),
        ("memory = '1.5G'", "whole amount"),
        ("args = '--array=1-4'", "could not follow a job that has `--array`"),
        ("partiton = 'p'", "partition"),
        ("[slurm.target.gfx90a]", "not in `targets`"),
    ] {
        assert_has(&Cluster::counting(settings, "", &[]).0.call("list", 2), cause);
    }
    let Cluster(project) = Cluster::counting("", "", &[]);
    let bare = project.command("run --executor slurm").env("PATH", "").spawn().unwrap();
    assert_has(&finish(bare, 3), "needs `sbatch`");
}

#[test]
fn failing_fast_cancels_the_jobs() {
    let body = format!("{HELD}; [ $0 != 1 ]");
    let cluster = Cluster::counting("[profile.quick]\ncase = '[012]'\nfail_fast = true", &body, &[]);
    cluster.0.write("mock/hold", "");
    let run = cluster.finish(cluster.start("--profile quick -j1"), 1);
    assert_eq!(run.column("verdict"), ["pass", "fail", "not-run"]);
}
