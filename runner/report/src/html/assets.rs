//! The page's styles and scripts, which are compiled into the program.

use itertools::Itertools;

macro_rules! files {
    ($($name:literal),*) => { &[$(include_str!(concat!("../../web/src/", $name))),*] };
}

const STYLES: &[&str] =
    files!["base.css", "frame.css", "overview.css", "results.css", "stacks.css", "charts.css", "narrow.css"];

/// Each comes after those whose constants it needs at once.
const MODULES: &[&str] = files![
    "dom.js",
    "table.js",
    "data.js",
    "route.js",
    "badges.js",
    "marks.js",
    "search.js",
    "filter.js",
    "filterbar.js",
    "grid.js",
    "decisions.js",
    "overview.js",
    "sweeps.js",
    "history.js",
    "stacks.js",
    "findings.js",
    "neighbours.js",
    "detail.js",
    "results.js",
    "compare.js",
    "about.js",
    "keys.js",
    "theme.js",
    "visits.js",
    "main.js"
];

pub(super) fn style() -> String {
    STYLES.concat()
}

/// Joins the modules into one by dropping their imports and exports, so that building needs no bundler.
pub(super) fn script() -> String {
    let without_imports = |mut module: &'static str| {
        while let Some((before, import)) = module.split_once("\nimport ") {
            debug_assert!(before.lines().all(|line| line.is_empty() || line.starts_with("//")));
            module = import.split_once(';').map_or("", |(_, rest)| rest);
        }
        module
    };
    MODULES.iter().copied().map(without_imports).join("").replace("\nexport ", "\n")
}
