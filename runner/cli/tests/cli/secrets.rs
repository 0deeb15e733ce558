//! What must not leave the machine: credentials in URLs, and files that are kept out of git.

use std::fs;
use std::process::Command;

use crate::libraries::shell;
use crate::project::{Project, assert_has, finish, script};

const TOKEN: &str = "MADEUP-TOKEN";
const HOST: &str = "https://ci:MADEUP-TOKEN@git.example.invalid/";

/// The files under these folders that hold `text`.
fn holding(project: &Project, text: &str, folders: &[&str]) -> String {
    let found =
        Command::new("grep").args(["-rlF", text]).args(folders).current_dir(project.path("")).output();
    let found = found.unwrap();
    String::from_utf8([found.stdout, found.stderr].concat()).unwrap()
}

#[test]
fn credentials_in_urls_are_neither_stored_nor_printed() {
    let matrix =
        format!("[library.x.dev]\ngit = '{HOST}x'\nrev = 'main'\n[toolchain.own]\nflags = ['-DFROM={HOST}']");
    let suite = format!(
        "library = 'x'\nenv = {{ FROM = '{HOST}' }}\nbuild = ['sh', '-c', 'echo $FROM > \"{{build}}/from\"']\n\
         [[case]]\nname = 'gets {{url}}'\nurl = '{HOST}'\n\
         run = ['sh', '-c', 'echo $FROM | tee \"{{work}}/from\"; case $0 in *TOKEN*) exit 1; esac', '{{url}}']"
    );
    let project = Project::host_commands(&matrix, &suite);
    project.write("x/a.h", "");
    project.write("inner/b.h", "");
    shell(
        &project,
        "for it in inner x; do (cd $it; git init -qb main; git add .; git commit -qm one); done
         cd x; git -c protocol.file.allow=always submodule -q add ../inner; git commit -qm two",
    );
    // Git finds that host in the project's own folder.
    let call = |line: &str, code| {
        let mut command = project.command(line);
        command
            .env("GIT_CONFIG_COUNT", "1")
            .env("GIT_ALLOW_PROTOCOL", "file")
            .env("GIT_CONFIG_VALUE_0", HOST);
        command.env("GIT_CONFIG_KEY_0", format!("url.{}.insteadOf", project.path("").display()));
        let printed = finish(command.spawn().unwrap(), code);
        assert!(!printed.contains(TOKEN), "{printed}");
        printed
    };
    call("run --out a --shard 1/1", 1);
    call("run --out a --shard 1/1 --resume", 1);
    call("run --out b --until-failure --repeat 2", 1);
    assert_has(&call("replay a", 1), "Reproduced");
    call("list", 0);
    call("build --bundle bundle", 0);
    call("bisect --json answer.json --out c", 1);
    project.write("matrix.toml", &project.read("matrix.toml").replace("'main'", "'gone'"));
    assert_has(&call("run --out d", 1), "https://***@git.example.invalid/x has no revision `gone`");
    project.write("matrix.toml", &project.read("matrix.toml").replace("git =", "gti ="));
    call("list", 2);
    assert_eq!(
        holding(
            &project,
            TOKEN,
            &["a", "b", "c", "d", "answer.json", "bundle/objects", "bundle/bundle.json"]
        ),
        ""
    );
    assert_eq!(holding(&project, TOKEN, &[".gfxmatrix-cache/git"]), "");
}

#[test]
fn a_bundle_that_had_to_mask_what_a_case_runs_cannot_pass() {
    let check = format!("case {HOST} in *UP-*) exit 1; esac");
    for (case, file, verdict) in
        [("sh a.sh", "a.sh", "infra-error"), (&check, "a.md", "infra-error"), ("sh b.sh", "a.sh", "pass")]
    {
        let project = Project::host_commands("", &script("c", case));
        project.write(&format!("demo/{file}"), &check);
        project.write("demo/b.sh", &format!("# see {HOST}"));
        project.call("build --bundle bundle", 0);
        assert_eq!(
            project.run("--bundle bundle", if verdict == "pass" { 0 } else { 3 }).column("verdict"),
            [verdict]
        );
    }
}

#[test]
fn a_bundle_takes_a_masked_variable_from_the_machine_or_cannot_pass() {
    let suite = format!("env.FROM = '{HOST}'\n{}", script("c", "case $FROM in *UP-*) exit 1; esac"));
    let project = Project::host_commands("", &suite);
    project.call("build --bundle bundle", 0);
    assert_has(&project.run("--bundle bundle", 3).printed, "lacks the credentials in `env.FROM`");
    for (value, code) in [(HOST, 1), ("https://ci:other@elsewhere.invalid/", 3)] {
        finish(project.command("run --bundle bundle").env("FROM", value).spawn().unwrap(), code);
    }
}

#[test]
fn a_bundle_that_had_to_mask_what_the_steps_wrote_cannot_pass() {
    for (file, code) in [("address", 3), ("CMakeCache.txt", 0)] {
        let build = format!("build = ['sh', '-c', 'echo {HOST} > \"{{build}}/{file}\"']\n");
        let project = Project::host_commands("", &(build + &script("c", "cat \"{build}\"/*")));
        project.call("build --bundle bundle", 0);
        project.run("--bundle bundle", code);
    }
}

#[test]
fn a_bundle_leaves_out_hidden_and_ignored_files_unless_they_are_named() {
    let kept = [
        "demo/.named",
        "demo/named.key",
        "demo/tracked.key",
        "demo/data/big",
        "demo/.set/a",
        "x/lib/libx.so",
    ];
    let left = ["demo/.env", "demo/.aws/login", "demo/own.key", "demo/inputs/.env", "demo/data/.env"];
    let matrix = "bundle = ['demo/.named', 'demo/data']\n[library.x.v]\npath = 'x'";
    let suite = "library = 'x'\ninputs = 'inputs'\n\
                 build = [['touch', '{build}/.made'], ['cp', '-r', '.', '{build}/copy']]\n\
                 [[case]]\nname = 'named'\nrun = ['ls', 'named.key', '.set']\n";
    let project =
        Project::host_commands(matrix, &(suite.to_owned() + &script("made", "ls \"{build}/.made\"")));
    kept.iter().chain(&left).for_each(|file| project.write(file, &format!("inside {file}")));
    project.write(".gitignore", "*.key\n*.so\n/demo/data/\n");
    shell(
        &project,
        "git init -q; git add -f demo/tracked.key; cd demo; ln -s .env a; ln -s .aws b; ln -s own.key c",
    );
    project.call("build --bundle bundle", 0);
    let is_held = |file: &&str| !holding(&project, &format!("inside {file}"), &["bundle/objects"]).is_empty();
    assert_eq!(kept.into_iter().chain(left).filter(is_held).collect::<Vec<_>>(), kept);
    fs::remove_dir_all(project.path("demo")).unwrap();
    project.run("--bundle bundle", 0);
}

#[test]
fn a_bundle_holds_the_copies_and_test_folders_that_cases_name() {
    let suite = "build = 'cp data {build}'\n[[case]]\nname = 'a'\nrun = 'cat {build}/data'\n\
                 [[case]]\nname = 'b'\nctest = 'made'";
    let project = Project::host_commands("", suite);
    project.write("demo/made/CTestTestfile.cmake", "add_test(t true)");
    shell(&project, "git init -q; echo 1 > demo/data; printf 'data\\nmade' > .gitignore");
    project.call("build --bundle bundle", 0);
    assert_eq!(project.run("--bundle bundle", 0).column("verdict"), ["pass"; 2]);
}

#[test]
fn the_gate_follows_a_bundles_library_to_its_repository_or_refuses() {
    let matrix = "[library.x.v]\ngit = 'https://git.example.invalid/x'\nrev = 'main'";
    let project = Project::host_commands(matrix, &("library = 'x'\n".to_owned() + &script("c", "true")));
    let commit = "git add .; git -c user.name=a -c user.email=a@example.invalid commit -qm x";
    project.write(".gitignore", "/x\n/bundle\n/out\n");
    shell(&project, &format!("git init -q; {commit}; git init -qb main x; cd x; touch a; {commit}"));
    let call = |line: &str, code| {
        let mut command = project.command(line);
        command.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_VALUE_0", "https://git.example.invalid/");
        command.env("GIT_CONFIG_KEY_0", format!("url.{}.insteadOf", project.path("").display()));
        finish(command.spawn().unwrap(), code)
    };
    call("build --bundle bundle", 0);
    call("run --bundle bundle --out out", 0);
    call("gate out --revision HEAD", 0);
    shell(&project, &format!("cd x; touch b; {commit}"));
    assert_has(&call("gate out --revision HEAD", 1), "x@v has moved");
    fs::remove_dir_all(project.path("x")).unwrap();
    assert_has(&call("gate out --revision HEAD", 1), "cannot tell whether x@v has moved");
}
