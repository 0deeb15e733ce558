//! Finds what keeps two pieces of work from counting as one run.

use std::collections::BTreeMap;
use std::path::Path;

use gfxmatrix_config::Error;
use gfxmatrix_results::{Build, Header, Policy, redact};
use serde::Serialize;

pub fn refusal(folder: &Path, change: &str) -> Error {
    let (folder, help) = (folder.display(), "undo that, or start anew with another --out");
    Error::Usage(format!("cannot resume {folder}, since the plan has changed: {change}\nhelp: {help}"))
}

/// The first file that both list, with another digest. The compiler's own headers may differ among machines.
pub fn between_files(one: &BTreeMap<String, String>, other: &BTreeMap<String, String>) -> Option<String> {
    let own = one.iter().filter(|(file, _)| Path::new(file).is_relative());
    let mut differing = own.filter(|(file, digest)| other.get(*file).is_some_and(|it| it != *digest));
    differing.next().map(|(file, _)| format!("{file} differs"))
}

/// Covers the sources and the rules, but not which cells were chosen.
pub fn between_headers(one: &Header, other: &Header) -> Option<String> {
    let [old, new] = [one, other].map(|header| header.sources.revision.as_deref().unwrap_or("unknown"));
    let (Policy { seed, repeat, checks, .. }, theirs) = (&one.policy, &other.policy);
    let differences = [
        (one.version != other.version, format!("gfxmatrix is {} and {}", one.version, other.version)),
        (!checks.keys().eq(theirs.checks.keys()), "the releases of gfxmatrix differ".to_owned()),
        (old != new, format!("the revision is {old} and {new}")),
        (*seed != theirs.seed, format!("--seed is {seed} and {}", theirs.seed)),
        (*repeat != theirs.repeat, format!("--repeat is {repeat} and {}", theirs.repeat)),
        (one.policy.hunt != theirs.hunt, "--for or --until-failure differs".to_owned()),
        (*checks != theirs.checks, "the checks differ".to_owned()),
        (stored(&one.policy) != stored(&other.policy), "the policy differs".to_owned()),
    ];
    let first = differences.into_iter().find_map(|(differs, difference)| differs.then_some(difference));
    between_files(&one.sources.files, &other.sources.files).or(first)
}

pub fn between_libraries(one: &Build, other: &Build) -> Option<String> {
    let revision = |build: &Build| build.library_source.as_ref()?.revision.clone();
    let (ours, theirs) = revision(one).zip(revision(other)).filter(|_| one.library == other.library)?;
    (ours != theirs).then(|| format!("{} is at {ours} and at {theirs}", one.library))
}

/// For two builds of one recipe on one machine.
pub fn between_builds(one: &Build, other: &Build) -> Option<String> {
    let code =
        || (one.code != other.code).then(|| format!("the code of {} for {} differs", one.suite, one.target));
    between_files(&one.sources, &other.sources).or_else(|| between_libraries(one, other)).or_else(code)
}

/// As a journal would hold it, which is without credentials.
pub fn stored(value: &impl Serialize) -> String {
    redact(&serde_json::json!(value).to_string()).into_owned()
}
