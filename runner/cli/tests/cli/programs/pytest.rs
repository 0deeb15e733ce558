//! pytest's tests as results of their own.

use gfxmatrix_testing::llvm_tool;

use super::gtest::outcomes;
use crate::project::{Project, assert_has};

const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/fixture/hip/explained.hip");
const HIP: &str = "-x hip -nogpuinc -nogpulib -no-hip-rt -fhip-new-launch-api -O1 -gline-tables-only {flags}";

fn pytest(matrix: &str, suite: &str, case: &str, tests: &str) -> Project {
    let suite = format!("{suite}\n[[case]]\nname = 'unit'\npytest = 'pytest-3 -x'\n{case}");
    let project = Project::commands(&["gfx942"], matrix, &suite);
    project.write("demo/test_it.py", &format!("import ctypes, os, pytest\n{tests}"));
    project
}

#[test]
fn each_test_gets_its_own_launches_and_findings() {
    let clang = llvm_tool("clang++");
    let clang = clang.get_program().display();
    let build =
        format!("build = \"{clang} {HIP} -shared -fPIC '{KERNELS}' -o {{build}}/kernels.so -lamdhip64\"");
    let tests = "
@pytest.mark.parametrize('part', 'gqG')
def test_device(part): ctypes.CDLL(os.environ['KERNELS']).run(ord(part))
def test_host(): pass
";
    let case = "env = { KERNELS = '{build}/kernels.so', PYTHONUNBUFFERED = 1 }";
    let run = pytest("[checks]\napi = 'off'\nleak = 'off'", &build, case, tests).run("", 1);
    assert_eq!(
        run.rows(&["case", "verdict", "evidence"]),
        [
            "unit/test_it.py::test_device[g] pass emulated",
            "unit/test_it.py::test_device[q] fail emulated",
            "unit/test_it.py::test_device[G] pass emulated",
            "unit/test_it.py::test_host pass compiled",
        ]
    );
    assert_eq!(run.findings(), ["", "out-of-bounds:9", "", ""]);
}

#[test]
fn every_way_to_end_gives_its_verdict() {
    let tests = "
@pytest.fixture
def broken(): raise OSError('no device')
def test_fails(): print('chatter'); assert 1 + 1 == 3
def test_aborts(): os.abort()
def test_leaves(): pytest.exit('enough', 0)
def test_unstarted(broken): pass
@pytest.mark.xfail(reason='known')
def test_xfails(): assert False
@pytest.mark.parametrize('text', ['a:b-*', 'x (y'])
def test_names(text): pass
def test_excluded(): assert False
";
    let project = pytest("", "", "exclude = '*excluded'", tests);
    project.write("demo/test_absent.py", "import pytest\npytest.importorskip('absent')");
    let run = project.run("", 1);
    assert_eq!(
        outcomes(&run),
        [
            "test_absent.py skip",
            "test_it.py::test_fails fail",
            "test_it.py::test_aborts crash",
            "test_it.py::test_leaves fail",
            "test_it.py::test_unstarted fail not-started",
            "test_it.py::test_xfails skip",
            "test_it.py::test_names[a:b-*] pass",
            "test_it.py::test_names[x (y] pass",
        ]
    );
    assert_has(run.column("message")[0], "could not import 'absent'");
    assert_has(run.column("message")[1].lines().next().unwrap(), "assert (1 + 1) == 3");
}

#[test]
fn a_module_that_cannot_be_imported_fails_the_case() {
    let run = pytest("", "", "", "import absent").run("", 1);
    assert_has(run.column("message")[0], "cannot list the tests");
    assert_has(run.column("message")[0], "No module named 'absent'");
}

#[test]
fn tests_that_the_configuration_drops_are_skipped() {
    let tests = ["kept", "slow", "named", "hooked"].map(|name| format!("def test_{name}(): pass\n"));
    let project = pytest("[target.gfx942]\nevidence = 'compiled'", "", "", &tests.concat());
    let options = "-k 'not slow' --deselect test_it.py::test_named --ignore gpu --ignore absent";
    project.write("demo/pytest.ini", &format!("[pytest]\naddopts = {options}"));
    project.write("demo/gpu/test_gpu.py", "import absent");
    let hook =
        "def pytest_collection_modifyitems(items): items[:] = [it for it in items if 'hook' not in it.name]";
    project.write("demo/conftest.py", hook);
    assert_eq!(
        project.run("", 0).rows(&["case", "verdict"]),
        [
            "unit/test_it.py::test_slow skip",
            "unit/test_it.py::test_named skip",
            "unit/test_it.py::test_hooked skip",
            "unit/gpu skip",
            "unit/test_it.py::test_kept pass",
        ]
    );
    project.write("demo/pytest.ini", "[pytest]\naddopts = -k nothing --ignore gpu");
    assert_has(project.run("", 1).column("message")[0], "cannot list the tests");
}

#[test]
fn a_known_failure_does_not_cover_what_keeps_a_test_from_starting() {
    let tests = "import subprocess, unittest
def test_known(): assert False
def test_data(): open('absent')
def test_name(): from os import absent
def test_module(): import absent
def test_library(): ctypes.CDLL('libabsent.so')
def test_program(): subprocess.run(['./absent'])
def test_shell(): assert os.system('./absent') == 0
class Unready(unittest.TestCase):
    def setUp(self): raise OSError('no data')
    def test_it(self): pass
class Untidy(unittest.TestCase):
    def tearDown(self): raise OSError('leak')
    def test_it(self): pass
";
    let run = pytest("[[expect]]\ncase = 'unit/*'\nverdict = 'fail'\nreason = 'r'", "", "", tests).run("", 1);
    let causes = Vec::from_iter(run.results().iter().map(|it| it["attempts"][0]["cause"].as_str()));
    assert_eq!(causes, [&[None][..], &[Some("not-started"); 7], &[Some("outside-test")]].concat());
    assert!(run.column("message").iter().all(|message| !message.contains("%]")));
}

#[test]
fn a_wrapper_may_call_pytest_twice() {
    let project = Project::host_commands("", "[[case]]\nname = 'unit'\npytest = 'sh both'");
    project.write("demo/test_a.py", "def test_one(): pass\ndef test_two(): assert False");
    project.write("demo/test_b.py", "def test_three(): pass");
    let call = |words| format!("pytest-3 {words} \"$@\"\n");
    project.write("demo/both", &["test_a.py -k one", "test_a.py -k two", "test_b.py"].map(call).concat());
    assert_eq!(
        outcomes(&project.run("", 1)),
        ["test_a.py::test_two fail", "test_a.py::test_one pass", "test_b.py::test_three pass"]
    );
    project.write("demo/both", &["absent.py", "test_b.py"].map(call).concat());
    assert_has(&project.run("", 1).printed, "exit code 4, but its wrapper went on");
    project.write("demo/both", &["test_a.py -k none", "test_b.py"].map(call).concat());
    project.run("", 0);
    project.write("demo/both", &format!("python3 -m absent \"$@\"\n{}", call("test_b.py")));
    assert_has(&project.run("", 1).printed, "No module named absent");
}
