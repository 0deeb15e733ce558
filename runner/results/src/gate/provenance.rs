//! Is this the right run: of the right sources, recent, and of the whole matrix?

use std::time::Duration;

use itertools::Itertools;

use super::objection::Subject;
use super::results::first_line;
use super::{Demands, Objection, Rule};
use crate::Run;

pub(super) fn check(run: &Run, demands: &Demands) -> Vec<Objection<'static>> {
    let header = &run.header;
    let mut found = Vec::new();
    let mut object =
        |rule, fact: String, advice: &str| found.push(Objection::new(rule, Subject::default(), fact, advice));
    if let Some(wanted) = &demands.revision {
        let libraries =
            || run.builds.iter().filter_map(|build| Some((&build.library, build.library_source.as_ref()?)));
        let mut revisions =
            header.sources.revision.iter().chain(libraries().flat_map(|(_, it)| &it.revision));
        if !revisions.any(|revision| revision.starts_with(wanted)) {
            let tested = header.sources.revision.as_deref().map_or("no known commit", short);
            let advice = format!("check out {} and run the matrix again", short(wanted));
            object(Rule::Revision, format!("the run is of {tested}, not of {}", short(wanted)), &advice);
        }
        let mut movable = libraries().filter(|(_, source)| {
            source.reference.is_some() && source.revision.as_ref().is_none_or(|it| !it.starts_with(wanted))
        });
        if let (Err(cause), Some((library, _))) = (&demands.moved, movable.next()) {
            let fact =
                format!("cannot tell whether {library} has moved since the run: {}", first_line(cause));
            object(
                Rule::Revision,
                fact,
                "name a matrix that reaches it with --matrix, or set its `rev` to a commit",
            );
        }
        for (library, now) in demands.moved.iter().flatten() {
            // Whoever asks for the very commit that was tested does not care where its branch is.
            let mut tested =
                libraries().filter(|(name, _)| *name == library).flat_map(|(_, it)| &it.revision);
            if !tested.any(|revision| revision.starts_with(wanted)) {
                let fact = format!("{library} has moved to {} since the run", short(now));
                object(Rule::Revision, fact, "run the matrix again, or set its `rev` to a tag or a commit");
            }
        }
        let edited = libraries().filter(|(_, source)| source.edited).map(|(library, _)| &**library);
        for name in
            header.sources.edited.then_some("the matrix's repository").into_iter().chain(edited.unique())
        {
            object(
                Rule::Revision,
                format!("{name} was edited"),
                "commit the changes and run the matrix again",
            );
        }
    }
    if let Some(most) = demands.max_age {
        let starts = header.merged.iter().map(|part| &part.started).chain([&header.started]);
        let oldest = starts.map(|started| humantime::parse_rfc3339(started).ok()).min().flatten();
        let most_text = humantime::format_duration(most);
        match oldest.map(|started| demands.now.duration_since(started).unwrap_or_default()) {
            Some(age) if age <= most => {}
            Some(age) => {
                let unit = [86_400, 3600, 60].into_iter().find(|unit| age.as_secs() >= 3 * unit).unwrap_or(1);
                let age = humantime::format_duration(Duration::from_secs(age.as_secs() / unit * unit));
                object(
                    Rule::Age,
                    format!("the run is {age} old, and may be {most_text}"),
                    "run the matrix again",
                );
            }
            None => object(Rule::Age, "the run does not say when it started".into(), "run the matrix again"),
        }
    }
    if let Some(shard) = &header.shard {
        object(
            Rule::Partial,
            format!("the run is only {shard}"),
            "merge all shards, and gate the merged run",
        );
    }
    if let Some(earlier) = &header.rerun_of {
        object(Rule::Partial, format!("the run holds only what failed in {earlier}"), "run the whole matrix");
    }
    if !header.selection.is_empty() && !demands.partial {
        let filters =
            header.selection.iter().map(|(axis, globs)| format!("{axis} {}", globs.join(", "))).join(" and ");
        let advice = "run the whole matrix, or pass --partial to judge only that part";
        object(Rule::Partial, format!("the run was filtered to {filters}"), advice);
    }
    found
}

fn short(revision: &str) -> &str {
    revision.get(..12).unwrap_or(revision)
}
