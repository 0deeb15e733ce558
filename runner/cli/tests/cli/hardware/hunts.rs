//! `--until-failure`, `--for`, and repeats in several job slots.

use rustix::process::{Pid, Signal, kill_process};

use super::host::{BUILT, GTESTS, Host, MI300, address};
use crate::project::{Project, assert_has, finish, script, wait_for};

#[test]
fn a_hunt_gives_the_rate_of_each_device_even_if_it_is_interrupted() {
    let host = Host::kernels(&[MI300; 2], &["gfx942"], "", &["one"]);
    host.afflict(1, "rare");
    let runner = host.start("run --out out --for 2h");
    let launches = |gpu| host.log("launch").iter().filter(|launch| launch.0 == gpu).count();
    wait_for(|| (launches(0) > 50 && launches(1) > 50).then_some(()));
    kill_process(Pid::from_child(&runner), Signal::INT).unwrap();
    let (printed, run) = (finish(runner, 1), host.stored("out"));
    let (result, used) = (&run.results()[0], run.results()[0]["devices"].as_array().unwrap());
    for (gpu, share) in [(0, 0), (1, 1)] {
        let used = used.iter().find(|used| used["device"] == address(gpu)).unwrap();
        assert_eq!(used["failures"], used["runs"].as_u64().unwrap() / 5 * share);
        assert_has(&printed, &address(gpu));
    }
    assert!(result["verdict"] == "flaky" && result["rate"]["estimate"].as_f64().unwrap() > 0.0, "{result}");
}

#[test]
fn until_failure_ends_the_whole_run_and_keeps_the_failing_attempts_files() {
    let program = BUILT.join("program");
    let body = format!(
        "cd \"$GFXMATRIX_WORK\"; mkdir deep; echo $GFXMATRIX_SEED >deep/seed; '{}' linked",
        program.display()
    );
    let host = Host::commands(
        2,
        "",
        &(script("sound", "true") + &script("hunted", &body) + "emulator.skip = 'no code'"),
    );
    host.afflict(1, "wrong");
    let run = host.run("--until-failure", 1);
    let hunted = &run.results()[1];
    assert_eq!(
        host.read(&format!("out/{}/deep/seed", hunted["kept"].as_str().unwrap())),
        format!("{}\n", hunted["seed"])
    );
    assert_eq!((&hunted["failures"], &hunted["rate"]), (&1.into(), &serde_json::Value::Null));
}

#[test]
fn a_hunt_repeats_gtests_within_their_process() {
    let host = Host::commands(
        1,
        "",
        &format!("[[case]]\nname = 'unit'\ngtest = [{:?}]\nemulator.skip = 'no code'", *GTESTS),
    );
    // Only a process's fifth launch goes wrong.
    host.afflict(0, "rare");
    assert_eq!(host.run("--until-failure", 1).column("verdict"), ["pass", "flaky", "pass"]);
}

#[test]
fn a_hunt_on_the_emulator_ends_with_its_time_or_its_count() {
    let project = Project::host_commands("", &(script("one", "true") + &script("two", "true")));
    assert_eq!(project.run("--for 200ms", 0).column("verdict"), ["pass"; 2]);
    let run = project.run("--until-failure --repeat 7 --jobs 3", 0);
    assert!(run.results().iter().all(|result| result["runs"] == 7), "{}", run.json);
    assert_has(&project.call("run --for 0", 2), "a time above zero");
}

#[test]
fn the_repeats_of_one_case_fill_idle_slots_and_end_as_in_order() {
    let by_seed = "echo $GFXMATRIX_SEED; test $((GFXMATRIX_SEED % 3)) != 1";
    let outcome = |body: &str, jobs| {
        let run = Project::host_commands("", &(script("one", body) + "emulator.overlap = true"))
            .run(&format!("--repeat 12 --jobs {jobs}"), 1);
        ["verdict", "runs", "failures", "seed", "message", "attempts"]
            .map(|key| run.results()[0][key].clone())
    };
    // The first attempt ends only after the last, so others must run beside it.
    let overtaken = format!(
        "echo >>begun; while [ $GFXMATRIX_SEED = 0 ] && [ $(wc -l <begun) -lt 12 ]; do sleep 0.05; done; {by_seed}"
    );
    assert_eq!(outcome(&overtaken, 3), outcome(by_seed, 1));
}

#[test]
fn a_command_runs_beside_itself_only_if_it_allows_that() {
    let project = Project::host_commands("", &script("one", "mkdir mine && sleep 0.05 && rmdir mine"));
    assert_eq!(project.run("--repeat 6 --jobs 3", 0).results()[0]["runs"], 6);
}
