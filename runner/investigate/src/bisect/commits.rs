//! A library version's git history. All of it is read from a mirror in the cache, never from the user's checkout.

use std::path::{Path, PathBuf};

use gfxmatrix_build::check_out;
use gfxmatrix_build::sources::{ask_git, tracking_repository};
use gfxmatrix_config::{Error, Matrix, Result, Source, Template, Values, Version, bail};

pub(super) struct Repository {
    /// A URL, or the top of a working tree.
    url: String,
    /// The version as the matrix has it.
    version: Version,
    mirror: PathBuf,
    /// The commit of the newer end.
    pub newest: String,
}

fn folder_of(template: &Template) -> PathBuf {
    Values::default().text(template).into()
}

impl Repository {
    pub fn of(matrix: &Matrix, version: &Version, newest: Option<&str>) -> Result<Self> {
        let top_of = |folder: &Path| Some(tracking_repository(folder)?.display().to_string());
        let (url, usual) = match &version.source {
            Source::Git(url, rev) => (Some(url.clone()), &**rev),
            Source::Folder(folder) => (top_of(folder), "HEAD"),
            Source::Listed => (version.include.iter().find_map(|it| top_of(&folder_of(it))), "HEAD"),
            Source::Prefix(_) => (None, ""),
        };
        let help = "give it `git` and `rev`, or a folder that git tracks; or select several versions to search among them";
        let Some(url) = url else { bail!(Usage, "{} has no git history\nhelp: {help}", version.label) };
        let (newest, tree) = check_out(matrix, &url, newest.unwrap_or(usual))?;
        Ok(Self { url, version: version.clone(), mirror: tree.with_file_name("mirror"), newest })
    }

    pub fn resolve(&self, matrix: &Matrix, revision: &str) -> Result<String> {
        Ok(check_out(matrix, &self.url, revision)?.0)
    }

    fn ask(&self, arguments: &[&str]) -> Result<String> {
        let answer = ask_git(&self.mirror, &[&["--git-dir=."], arguments].concat());
        let failed = || format!("`git {}` failed in {}", arguments.join(" "), self.mirror.display());
        answer.ok_or_else(failed).map_err(Error::Infrastructure)
    }

    pub fn parents(&self, commit: &str) -> Result<Vec<String>> {
        Ok(self.ask(&["rev-parse", &format!("{commit}^@")])?.lines().map(str::to_owned).collect())
    }

    /// `newest` and its first parents, oldest first, back to the first that `known` descends from.
    /// It is empty if that is `newest` itself.
    pub fn line(&self, known: Option<&str>, newest: &str) -> Result<Vec<String>> {
        let range = known.map_or(newest.to_owned(), |known| format!("{known}..{newest}"));
        let listed = self.ask(&["rev-list", "--first-parent", "--reverse", &range, "--"])?;
        let parents = listed.lines().next().map(|oldest| self.parents(oldest)).transpose()?;
        Ok(parents.into_iter().flatten().take(1).chain(listed.lines().map(str::to_owned)).collect())
    }

    /// Its subject, author and day.
    pub fn describe(&self, commit: &str) -> Result<String> {
        self.ask(&["log", "-1", "--no-show-signature", "--format=%s (%an, %as)", commit, "--"])
    }

    /// The version as it was at `commit`. Its label is its own, so that it shares no build folder with another.
    pub fn version_at(&self, matrix: &Matrix, commit: &str) -> Result<Version> {
        let library = self.version.label.split('@').next().unwrap_or_default();
        let mut version = Version { label: format!("{library}@{}", &commit[..12]), ..self.version.clone() };
        let (_, tree) = check_out(matrix, &self.url, commit)?;
        let moved = |it: &Path| it.strip_prefix(&self.url).map_or(it.to_owned(), |inner| tree.join(inner));
        match &mut version.source {
            Source::Git(_, rev) => commit.clone_into(rev),
            Source::Folder(folder) | Source::Prefix(folder) => *folder = moved(folder),
            Source::Listed => {
                let folders = version.include.iter_mut().chain(&mut version.lib);
                folders.for_each(|template| *template = Template::literal(&moved(&folder_of(template))));
            }
        }
        Ok(version)
    }
}
