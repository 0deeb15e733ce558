//! Works out from the command line which cell to try, and on which versions.

use gfxmatrix_config::{DeviceChoice, Error, Globs, Matrix, Plan, Profile, Result, Selection, Version, bail};
use itertools::Itertools;

use super::Request;

const MOST_LISTED: usize = 10;

pub(super) struct Subject {
    /// An index into the matrix's suites.
    pub suite: usize,
    /// Its `library` is still open.
    pub selection: Selection,
    pub device: DeviceChoice,
    /// From good to bad. With only one, its history is searched.
    pub versions: Vec<Version>,
}

pub(crate) fn too_many(what: &str, flags: &str, names: impl ExactSizeIterator<Item = String>) -> Error {
    let (count, listed) = (names.len(), names.take(MOST_LISTED).join("\n  "));
    Error::Usage(format!("{count} {what} match; pick one with {flags}. Among them:\n  {listed}"))
}

impl Subject {
    pub fn find(matrix: &Matrix, flags: &Profile, request: &Request) -> Result<Self> {
        let (mut selection, device) = (flags.selection.clone(), flags.device.unwrap_or_default());
        if matches!(device, DeviceChoice::Both | DeviceChoice::GpuAndEmulator) {
            bail!(Usage, "bisect tries one cell; choose --device emulator or hardware");
        }
        let ends = [&request.good, &request.bad];
        let is_label = |end: &&String| matrix.versions().any(|version| version.label == **end);
        let named_ends = ends.into_iter().flatten().filter(is_label).cloned().collect_vec();

        let named = [&selection.library[..], &named_ends].concat();
        if !named_ends.is_empty() {
            selection.library = named.clone();
        }
        let plan = Plan::new(matrix, &selection, device)?;
        let places = plan.cells().map(|cell| (&cell.suite, &cell.case, &cell.target)).unique().collect_vec();
        let [(suite, _, target)] = places[..] else {
            let names = places.iter().map(|(suite, case, target)| format!("{suite} {case} on {target}"));
            return Err(too_many("cells", "--suite, --case and --target", names));
        };
        let at = matrix.suites.iter().position(|it| it.name == *suite).unwrap_or_default();
        if matrix.suites[at].library.is_none() {
            bail!(Usage, "suite `{suite}` has no `library`, so there is nothing to search");
        }

        let globs = Globs::new(&flags.selection.library);
        let is_wanted = |it: &&Version| named.contains(&it.label) || (!it.canary && globs.matches(&it.label));
        let mut versions: Vec<_> = matrix.suites[at].versions.iter().filter(is_wanted).cloned().collect();
        if versions.is_empty() {
            bail!(Usage, "only canaries match; name one in full with --library");
        }
        if versions.len() > 1 || !named_ends.is_empty() {
            let [good, bad] = ends.map(|end| end.as_deref().map(|end| place(&versions, end)).transpose());
            let usual = super::in_order([0, versions.len() - 1], request.fixed);
            let (good, bad) = (good?.unwrap_or(usual[0]), bad?.unwrap_or(usual[1]));
            versions = versions[good.min(bad)..=good.max(bad)].to_vec();
            if good > bad {
                versions.reverse();
            } else if good == bad {
                bail!(Usage, "the good and the bad end are both {}", versions[0].label);
            }
        }
        let selection = Selection { suite: vec![suite.clone()], target: vec![target.clone()], ..selection };
        Ok(Self { suite: at, selection, device, versions })
    }

    /// Each commit gets a label of its own. So this settles now what the matrix says of the version's label.
    pub fn free_from_label(&mut self, matrix: &mut Matrix, label: &str) -> Result<()> {
        self.selection.library = vec![label.to_owned()];
        let plan = Plan::new(matrix, &self.selection, self.device)?;
        self.selection.toolchain = plan.cells().map(|cell| cell.toolchain.clone()).collect();
        matrix.toolchains.iter_mut().for_each(|toolchain| toolchain.stack.libraries.clear());
        matrix.includes.clear();
        matrix.excludes.clear();
        Ok(())
    }
}

fn place(versions: &[Version], name: &str) -> Result<usize> {
    let is_it =
        |it: &Version| it.label == name || it.label.split_once('@').is_some_and(|(_, rest)| rest == name);
    let listed = versions.iter().map(|version| &version.label).join(", ");
    let help = "to search the git history of one, pick it with --library";
    let unknown = || Error::Usage(format!("`{name}` is none of the versions {listed}\nhelp: {help}"));
    versions.iter().position(is_it).ok_or_else(unknown)
}
