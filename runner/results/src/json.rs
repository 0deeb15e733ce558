//! `results.json`, and its JSON Schema.

use std::io;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Serialize;

use crate::{Build, CaseResult, Disagreement, FORMAT, Gap, Header, Run, Status};

/// A run of gfxmatrix. Later versions may add fields to format 1, and come with their own schema.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "results.json")]
struct Stored<'run> {
    #[schemars(extend("const" = FORMAT))]
    format: u32,
    status: Status,
    /// Null if the run was killed.
    seconds: Option<f64>,
    run: &'run Header,
    gaps: Vec<Gap>,
    warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    disagreements: Vec<Disagreement<'run>>,
    results: &'run [CaseResult],
    builds: &'run [Build],
}

/// A field that has a default is optional, since runs of an earlier version may lack it.
pub fn results_schema() -> Schema {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<Stored>()
}

impl Run {
    pub fn write_json(&self, mut sink: impl io::Write) -> io::Result<()> {
        let Self { header: run, builds, results, seconds, .. } = self;
        let (status, gaps, warnings, disagreements) =
            (self.status(), self.gaps(), self.warnings(), self.disagreements());
        let stored = Stored {
            format: FORMAT,
            status,
            seconds: *seconds,
            run,
            gaps,
            warnings,
            disagreements,
            results,
            builds,
        };
        serde_json::to_writer_pretty(&mut sink, &stored)?;
        sink.write_all(b"\n")
    }
}
