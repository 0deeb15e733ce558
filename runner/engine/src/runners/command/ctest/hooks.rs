//! The commands that CTest runs before and after all tests. They become a fixture that every test requires.

use std::path::Path;
use std::{fs, io};

use super::Test;

const BEFORE: &str = "CTEST_CUSTOM_PRE_TEST";
const AFTER: &str = "CTEST_CUSTOM_POST_TEST";
const FIXTURE: &str = "CTEST_CUSTOM";

impl Test {
    pub(super) fn is_hook(&self) -> bool {
        self.own_name == BEFORE || self.is_last_hook()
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

/// Leaves the tests' output where hooks look for CTest's log, which has the longer name until CTest ends.
pub(super) fn write_log(folder: &Path, output: &str) -> io::Result<()> {
    let logs = folder.join("Testing/Temporary");
    fs::create_dir_all(&logs)?;
    ["LastTest.log", "LastTest.log.tmp"].iter().try_for_each(|name| fs::write(logs.join(name), output))
}
