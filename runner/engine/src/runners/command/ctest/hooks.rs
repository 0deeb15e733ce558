//! The commands that CTest runs before and after all tests. They become a fixture that every test requires.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use gfxmatrix_results::Verdict;

use super::Test;
use crate::attempt::Attempt;

const BEFORE: &str = "CTEST_CUSTOM_PRE_TEST";
const AFTER: &str = "CTEST_CUSTOM_POST_TEST";
const FIXTURE: &str = "CTEST_CUSTOM";

impl Test {
    pub(super) fn is_hook(&self) -> bool {
        self.own_name == BEFORE || self.is_last_hook()
    }

    pub(super) fn is_logged(&self) -> bool {
        self.properties.fixtures_required.iter().any(|name| name == FIXTURE)
    }

    pub(super) fn is_last_hook(&self) -> bool {
        self.own_name == AFTER
    }
}

pub(super) fn may_be_in(folder: &Path) -> bool {
    ["CTestCustom.cmake", "CTestCustom.ctest"].iter().any(|name| folder.join(name).exists())
}

/// CTest runs the hooks even when it only lists tests. In `stand_in` it lists them with the tests of `folder` instead.
pub(super) fn write_stand_in(stand_in: &Path, folder: &Path) -> io::Result<()> {
    let folder = folder.to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#).replace('$', r"\$");
    let write = |name| {
        let variables = format!("set(gfxmatrix_folder \"{folder}\")\nset(gfxmatrix_role {name})\n");
        fs::write(stand_in.join(name), variables + include_str!("hooks.cmake"))
    };
    write("CTestCustom.cmake").and_then(|()| write("CTestTestfile.cmake"))
}

pub(super) fn make_fixture(tests: &mut [Test]) {
    for Test { own_name, properties, .. } in tests {
        let fixtures = match own_name.as_str() {
            BEFORE => &mut properties.fixtures_setup,
            AFTER => &mut properties.fixtures_cleanup,
            _ => &mut properties.fixtures_required,
        };
        fixtures.push(FIXTURE.to_owned());
    }
}

/// Leaves CTest's log where hooks look for it, which has the longer name until CTest ends. Each test comes with the
/// file of its whole output.
pub(super) fn write_log(folder: &Path, tests: &[(&Test, &Attempt, PathBuf)]) -> io::Result<()> {
    let (logs, rule) = (folder.join("Testing/Temporary"), "-".repeat(58));
    fs::create_dir_all(&logs)?;
    let mut log = File::create(logs.join("LastTest.log"))?;
    for ((Test { own_name, command, properties, .. }, attempt, output), number) in tests.iter().zip(1..) {
        let (place, command) = (format!("{number}/{}", tests.len()), command.join("\" \""));
        writeln!(log, "{place} Testing: {own_name}\n{place} Test: {own_name}\nCommand: \"{command}\"")?;
        writeln!(log, "Directory: {}\nOutput:\n{rule}", properties.working_directory.display())?;
        File::open(output).map_or(Ok(0), |mut output| io::copy(&mut output, &mut log))?;
        let word = if attempt.verdict == Verdict::Pass { "Passed" } else { "Failed" };
        writeln!(
            log,
            "<end of output>\nTest time = {:6.2} sec\n{rule}\nTest {word}.\n{rule}\n",
            attempt.seconds
        )?;
    }
    fs::copy(logs.join("LastTest.log"), logs.join("LastTest.log.tmp")).map(drop)
}
