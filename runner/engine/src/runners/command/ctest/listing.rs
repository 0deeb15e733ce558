//! Asks CTest for a build folder's tests, in the configuration that was built.

use std::path::{Path, PathBuf};

use gfxmatrix_config::{Error, Kind, Style, Template, Values, read_file};
use gfxmatrix_process::Worker;
use gfxmatrix_results::Verdict;
use itertools::Itertools;
use serde::Deserialize;

use super::{Properties, Test, hooks, order};
use crate::attempt::Attempt;
use crate::runners::command::{
    Group, Listed, MOST_FILE_BYTES, Session, Stage, Unlisted, failure, number_repeats,
};

#[derive(Deserialize)]
struct Listing {
    tests: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(default)]
    command: Vec<String>,
    #[serde(default)]
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: serde_json::Value,
}

fn read_tests(listing: &str, folder: &Path, config: &str) -> serde_json::Result<Vec<Test>> {
    // CTest's complaints about regular expressions come first.
    let start = listing.find("\n{").filter(|_| !listing.starts_with('{')).unwrap_or(0);
    let Listing { tests } = Listing::deserialize(&mut serde_json::Deserializer::from_str(&listing[start..]))?;
    let read = |Entry { name, command, properties }| {
        let properties = properties.into_iter().map(|property| (property.name, property.value));
        let mut properties: Properties = serde_json::from_value(properties.collect())?;
        properties.working_directory = folder.join(&properties.working_directory);
        Ok(Test { own_name: name.clone(), name, command, config: config.to_owned(), properties })
    };
    let mut tests: Vec<_> = tests.into_iter().map(read).collect::<serde_json::Result<_>>()?;
    number_repeats(tests.iter_mut().map(|test| &mut test.name));
    Ok(tests)
}

fn read_text(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&read_file(path, MOST_FILE_BYTES).ok()?).into_owned())
}

/// The configurations of a build folder, its default first, and whether its generator can have several.
fn configurations(folder: &Path) -> (Vec<String>, bool) {
    let cache = folder.ancestors().find_map(|it| read_text(&it.join("CMakeCache.txt"))).unwrap_or_default();
    let entry =
        |name: &str| cache.lines().find_map(|it| it.strip_prefix(name)?.strip_prefix(':')?.split_once('='));
    let value = |name| entry(name).map_or("", |(_, value)| value);
    if !value("CMAKE_GENERATOR").ends_with("Multi-Config") {
        return (vec![value("CMAKE_BUILD_TYPE").to_owned()], false);
    }
    let all =
        [value("CMAKE_DEFAULT_BUILD_TYPE")].into_iter().chain(value("CMAKE_CONFIGURATION_TYPES").split(';'));
    (all.filter(|name| !name.is_empty()).unique().map(str::to_owned).collect(), true)
}

/// The build folder, and the case's own choice of a configuration and of a resource specification.
fn keys(session: &Session, values: &Values) -> (PathBuf, Option<String>, Option<String>) {
    let Style::Ctest { folder, build_config, resource_spec_file } = &session.case.style else {
        unreachable!("only `ctest` cases have tests of CTest's")
    };
    let text = |key: &Option<Template>| key.as_ref().map(|template| values.text(template));
    (session.folder().join(values.text(folder)), text(build_config), text(resource_spec_file))
}

/// The case's resource specification, or else the project's `CTEST_RESOURCE_SPEC_FILE`.
pub(super) fn resource_spec_file(session: &Session, values: &Values) -> Option<PathBuf> {
    let (folder, _, own) = keys(session, values);
    own.map(|own| session.folder().join(own)).or_else(|| {
        let script = read_text(&folder.join("CTestTestfile.cmake"))?;
        let rest = script.lines().find_map(|line| line.strip_prefix("set(CTEST_RESOURCE_SPEC_FILE \""))?;
        Some(folder.join(rest.strip_suffix("\")")?))
    })
}

/// What the suite's last `--config` names.
fn built_config(session: &Session, values: &Values) -> Option<String> {
    let Kind::Command(suite) = &session.setting.recipe.suite.kind else { return None };
    let line = suite.build.commands.iter().flat_map(|line| values.words(line)).join(" ");
    let words = line.split([' ', '=']).tuple_windows();
    words.filter(|(flag, _)| *flag == "--config").last().map(|(_, name)| name.to_owned())
}

pub(super) fn list(session: &Session, worker: &mut Worker, config: &str) -> Listed<Vec<Test>> {
    let stage = Stage::new(session)?;
    let ((folder, ..), mut words) = (keys(session, &stage.context.values), stage.words());
    words.extend(["-C", config].map(str::to_owned).into_iter().filter(|_| !config.is_empty()));
    let mut list_in = |stage: &Stage, place: &Path| {
        read_tests(&stage.listing(worker, words.clone(), place)?, &folder, config).map_err(failure)
    };
    let mut ignored = Vec::new();
    if hooks::may_be_in(&folder) {
        let stage = Stage::new(session)?;
        let stand_in = stage.work.path();
        hooks::write_stand_in(stand_in, &folder).map_err(Error::io(stand_in))?;
        let mut tests = list_in(&stage, stand_in)?;
        // Commands that only come first may as well run now, which lets the tests overlap.
        if tests.iter().any(Test::is_last_hook) {
            hooks::make_fixture(&mut tests);
            return Ok(tests);
        }
        ignored = tests;
    }
    let tests = list_in(&stage, &folder)?;
    ignored.retain(|it| it.properties.disabled && tests.iter().all(|test| test.own_name != it.own_name));
    Ok(tests.into_iter().chain(ignored).collect())
}

pub fn discover(session: &Session, worker: &mut Worker) -> Listed<Vec<Group>> {
    let stage = Stage::new(session)?;
    let (folder, chosen, _) = keys(session, &stage.context.values);
    if !folder.is_dir() {
        return Err(failure(format!("there is no folder {}", folder.display())));
    }
    if let Some(objection) =
        folder.join("CTestTestfile.cmake").canonicalize().ok().and_then(|it| stage.objection_to(&it))
    {
        return Err(Unlisted::Failed(Attempt::new(Verdict::InfraError, objection).into()));
    }
    let (known, is_multi_config) = configurations(&folder);
    let is_known = |name: &String| known.iter().any(|known| known.eq_ignore_ascii_case(name));
    let chosen = chosen.or_else(|| built_config(session, &stage.context.values).filter(is_known));
    if let Some(name) = chosen.as_ref().filter(|name| is_multi_config && !is_known(name)) {
        return Err(failure(format!("the build has no configuration {name}, only {}", known.join(", "))));
    }
    // If nothing says which configuration was built, it is the first in which the fewest programs are missing.
    let lack = |tests: &Vec<Test>| {
        (tests.iter().filter(|it| it.command.is_empty()).count(), tests.iter().all(Test::is_hook))
    };
    let listings =
        chosen.map_or(known, |it| vec![it]).into_iter().map(|config| list(session, worker, &config));
    let tests =
        listings.min_by_key(|it| it.as_ref().map_or((usize::MAX, true), lack)).unwrap_or(Ok(Vec::new()))?;
    let labels = tests.iter().flat_map(|test| &test.properties.labels).map(String::as_str).collect_vec();
    session.warn_of_unmatched(&tests.iter().map(|test| test.name.as_str()).collect_vec(), &labels);
    let is_selected = |test: &Test| session.selects(&test.name, &test.properties.labels);
    if !tests.iter().any(|test| is_selected(test) && !test.is_hook()) {
        return Err(failure(format!("CTest lists {}, and the case selects none", tests.len())));
    }
    order::groups(tests, &|test| is_selected(test) && session.wants(&test.name)).map_err(failure)
}
