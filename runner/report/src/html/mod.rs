//! `index.html`: one file that holds its data, styles and scripts, and asks the network for nothing.

mod assets;
mod attachments;
mod columns;
mod decisions;
mod markup;
mod overview;
mod rows;

use std::collections::HashMap;
use std::io;
use std::path::Path;

use gfxmatrix_results::Run;
use gfxmatrix_results::compare::ChangeKind;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::decisions::RUNS_IN_CHARTS;
use self::markup::{escape, script_json};
use crate::page::{Block, Page, Span};
use crate::{hardware, ladder, summary};

const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'; base-uri 'none'";

/// The HTML report of the run that is stored in a folder.
pub struct Html<'a> {
    run: &'a Run,
    folder: &'a Path,
    /// The entries of `Report` in `web/src/types.d.ts`.
    data: Value,
    pages: Vec<(&'static str, Page)>,
    /// The page's title: the run's verdict, unless a decision matters more.
    headline: String,
    /// What the gate and the comparison say, for a reader without scripts.
    decisions: Page,
    /// For each result, its place among the trends.
    trend_places: HashMap<usize, usize>,
    /// For each result that differs from its baseline, the kind of change.
    changes: HashMap<usize, ChangeKind>,
}

#[derive(Serialize)]
struct Data {
    #[serde(flatten)]
    rest: Value,
    results: rows::Table,
}

impl<'a> Html<'a> {
    pub fn new(run: &'a Run, folder: &'a Path) -> Self {
        let mut data = json!({
            "status": run.status(),
            "verdict": summary::verdict(run),
            "selection": summary::limits(run),
            "seconds": run.seconds,
            "header": run.header,
            "parts": summary::parts(run),
            "gpus": hardware::inventory(run),
            "ladders": ladder::climbs(run),
        });
        columns::keep_digits(&mut data);
        Self {
            run,
            folder,
            data,
            pages: overview::pages(run),
            headline: summary::verdict(run),
            decisions: Page::default(),
            trend_places: HashMap::new(),
            changes: HashMap::new(),
        }
    }

    /// The file appears whole or not at all.
    pub fn write(self, path: &Path) -> io::Result<()> {
        crate::replace(path, |sink| sink.write_all(self.render().as_bytes()))
    }

    pub fn render(self) -> String {
        let Self { run, folder, mut data, pages, headline, decisions: mut plain, trend_places, changes } =
            self;
        let causes = overview::causes(run);
        let results = rows::table(run, folder, &run.results.iter().collect_vec(), |place| {
            let trend = trend_places.get(&place).copied();
            let cause = causes.of_result[place].as_deref();
            vec![("cause", cause.into()), ("trend", trend.into()), ("change", json!(changes.get(&place)))]
        });
        data["causes"] = causes.listed.into();
        if !plain.0.is_empty() {
            plain.heading("The tests");
        }
        plain.0.extend(summary::step_summary(run).0);
        // It stands above them all.
        plain.0.retain(|block| !matches!(block, Block::Paragraph(Span(_, text)) if *text == headline));
        let template =
            |(name, page): &(_, Page)| format!("<template id=\"{name}\">{}</template>", page.to_html());
        format!(
            include_str!("../../web/src/index.html"),
            policy = POLICY,
            title = escape(&headline),
            style = assets::style(),
            summary = plain.to_html(),
            templates = pages.iter().filter(|(_, page)| !page.0.is_empty()).map(template).join("\n"),
            data = script_json(&Data { rest: data, results }),
            script = assets::script(),
        )
    }
}
