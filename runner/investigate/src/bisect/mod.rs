//! Finds the commit, or the listed version, of a library with which one cell began to fail, or ceased to.

mod commits;
mod search;
mod subject;
mod trials;

use std::num::NonZero;
use std::path::PathBuf;

use gfxmatrix_config::{Emulation, Error, Matrix, Profile, Result, bail};
use gfxmatrix_results::{Evidence, FindingKind, Level, Rate, Status};
use itertools::Itertools;
use serde::Serialize;

use commits::Repository;
use search::{Boundary, Search, Tell};
use subject::Subject;
use trials::Trials;

pub use search::Record;
pub(crate) use subject::too_many;

// The comments on the fields are the help text.
#[derive(clap::Args)]
pub struct Request {
    /// Find the revision that cured the fault. The defaults of --good and --bad change places
    #[arg(long)]
    pub fixed: bool,
    /// A git revision, or a listed version, with which the cell passes [default: the oldest]
    #[arg(long, value_name = "REV")]
    pub good: Option<String>,
    /// One with which it fails [default: the version's own revision, or the last version]
    #[arg(long, value_name = "REV")]
    pub bad: Option<String>,
    /// Attempts at each revision [default: enough for the failure rate that the bad end shows]
    #[arg(long, value_name = "N")]
    pub repeat: Option<NonZero<u32>>,
    #[command(flatten)]
    pub emulation: Emulation,
    /// Keep the runs of each revision in this folder
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Revision {
    /// A commit's hash, or a version's label.
    pub revision: String,
    /// A commit's subject, author and day.
    pub description: Option<String>,
    #[serde(flatten)]
    pub record: Record,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Conclusion {
    Found,
    /// The culprit is among revisions that cannot be tested.
    Ambiguous,
    GoodEndFails,
    BadEndPasses,
    BadEndUntestable,
}

#[derive(Clone, Debug, Serialize)]
pub struct Bisection {
    pub conclusion: Conclusion,
    pub case: Option<String>,
    pub target: String,
    pub evidence: Option<Evidence>,
    /// Oldest first. The last is the earliest that behaves as the newer end does, or an end that was not as claimed.
    pub suspects: Vec<Revision>,
    pub last_good: Option<Revision>,
    /// In place of `last_good`, when a fix was sought.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_bad: Option<Revision>,
    /// The most that the chance is that the good revision next to the turn has the fault too, and passed by luck.
    pub miss: Option<f64>,
    pub tried: Vec<Revision>,
}

impl Bisection {
    pub fn status(&self) -> Status {
        match self.conclusion {
            Conclusion::Found => Status::Passed,
            Conclusion::GoodEndFails | Conclusion::BadEndPasses => Status::Failed,
            Conclusion::Ambiguous | Conclusion::BadEndUntestable => Status::Incomplete,
        }
    }
}

/// A label, or the start of a hash.
pub fn short(revision: &str) -> &str {
    if revision.contains('@') { revision } else { revision.get(..12).unwrap_or(revision) }
}

/// `flags` select the cell and its device.
pub fn bisect(mut matrix: Matrix, flags: &Profile, request: &Request, tell: Tell) -> Result<Bisection> {
    if matrix.bundle.is_some() {
        bail!(Usage, "bisect must build, so it needs a matrix and not a bundle");
    }
    let mut subject = Subject::find(&matrix, flags, request)?;
    // Any failure is bad, declared or not. The shift diagnosis changes no verdict, and costs a build.
    matrix.expects.clear();
    matrix.checks.insert(FindingKind::Shift, Level::Off);
    let (repository, line) = match &subject.versions[..] {
        [only] => {
            let label = only.label.clone();
            let [(older, old), (newer, new)] =
                in_order([(&request.good, "good"), (&request.bad, "bad")], request.fixed);
            let repository = Repository::of(&matrix, only, newer.as_deref())?;
            let older = older.as_ref().map(|older| repository.resolve(&matrix, older)).transpose()?;
            let line = in_order(repository.line(older.as_deref(), &repository.newest)?, request.fixed);
            if line.is_empty() {
                bail!(Usage, "the {new} end must have commits that the {old} end lacks");
            }
            subject.free_from_label(&mut matrix, &label)?;
            (Some(repository), line)
        }
        versions => (None, versions.iter().map(|version| version.label.clone()).collect()),
    };
    let scratch = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let folder = request.out.clone().unwrap_or_else(|| scratch.path().to_owned());
    let trials = Trials { matrix, subject, repository, request, folder, order: Vec::new(), cell: None };
    let mut search = Search::new(trials, request.repeat.map(NonZero::get), tell);
    let mut found = (search.find(&line)?, line);
    while let Some(inner) = search.enter_merge(&found)? {
        found = inner;
    }
    search.conclude(found)
}

/// Turns the order of time into that from good to bad, or back.
fn in_order<T, Line: AsMut<[T]>>(mut line: Line, is_fix: bool) -> Line {
    if is_fix {
        line.as_mut().reverse();
    }
    line
}

/// A line of revisions, and where it turns bad.
type Found = (Boundary, Vec<String>);

impl Search<'_, Trials<'_>> {
    /// If a merge is to blame, searches the branch that it took in. If that is sound, the merge stays to blame.
    fn enter_merge(&mut self, (turn, line): &Found) -> Result<Option<Found>> {
        let (Boundary::Between(Some(good), bad), Some(repository)) = (turn, &self.probe.repository) else {
            return Ok(None);
        };
        let is_fix = self.probe.request.fixed;
        let [before, merge] = in_order([&line[*good], &line[*bad]], is_fix);
        let parents = if good + 1 == *bad { repository.parents(merge)? } else { Vec::new() };
        let branches = parents.iter().skip(1).map(|tip| repository.line(Some(before), tip));
        for branch in branches.collect::<Result<Vec<_>, _>>()? {
            if branch.last().map_or(Ok(is_fix), |tip| self.is_bad(tip))? == is_fix {
                continue;
            }
            let branch = in_order(branch, is_fix);
            if let turn @ Boundary::Between(good, _) = self.find(&branch)?
                && (good.is_some() || !is_fix)
            {
                return Ok(Some((turn, branch)));
            }
        }
        Ok(None)
    }

    fn conclude(&self, (turn, line): Found) -> Result<Bisection> {
        let last = line.len() - 1;
        let is_untestable = self.record(&line[last]).skipped.is_some();
        let (conclusion, good, mut suspects) = match turn {
            Boundary::Between(good, bad) if good.map(|it| it + 1) == Some(bad) => {
                (Conclusion::Found, good, bad..=bad)
            }
            Boundary::Between(good, bad) => {
                (Conclusion::Ambiguous, good, good.map_or(0, |good| good + 1)..=bad)
            }
            Boundary::FirstIsBad => (Conclusion::GoodEndFails, None, 0..=0),
            Boundary::LastIsNotBad if is_untestable => (Conclusion::BadEndUntestable, None, last..=last),
            Boundary::LastIsNotBad => (Conclusion::BadEndPasses, None, last..=last),
        };
        let describe = |revision: &String| {
            let description = self.probe.repository.as_ref().map(|it| it.describe(revision)).transpose()?;
            let record = self.record(revision);
            Ok::<_, Error>(Revision { revision: revision.clone(), description, record })
        };
        let (bad, is_fix) = (*suspects.end(), self.probe.request.fixed);
        let has_fix = is_fix && matches!(turn, Boundary::Between(..));
        if has_fix {
            suspects = good.unwrap_or(0)..=bad - 1;
        }
        let Record { failures, runs, .. } = self.record(&line[bad]);
        let miss =
            |good: usize| (1.0 - Rate::new(failures, runs).low).powf(self.record(&line[good]).runs.into());
        Ok(Bisection {
            conclusion,
            case: self.probe.cell.as_ref().map(|(cell, _)| cell.case.clone()),
            target: self.probe.subject.selection.target.concat(),
            evidence: self.probe.cell.as_ref().map(|(_, evidence)| *evidence),
            last_good: good.filter(|_| !is_fix).map(|good| describe(&line[good])).transpose()?,
            last_bad: has_fix.then(|| describe(&line[bad])).transpose()?,
            miss: good.map(miss),
            suspects: in_order(line[suspects].to_vec(), is_fix).iter().map(describe).try_collect()?,
            tried: self.probe.order.iter().map(describe).try_collect()?,
        })
    }
}
