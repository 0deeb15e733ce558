//! `suite.toml`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use gfxmatrix_suite::Driver;

use super::cases::CaseReader;
use super::{CaseSpec, Document, Drivers, Node, Result, Version, library};

/// The folder, beside `suite.toml`, whose `.toml` files hold more cases.
pub(crate) const EXTRA_CASES: &str = "cases";
const KEYS: &[&str] = &["name", "kind", "library", "source", "include", "timeout", "versions", "case"];

pub(crate) struct Suite {
    pub name: String,
    pub driver: &'static dyn Driver,
    pub folder: PathBuf,
    /// The files that describe it.
    pub files: Vec<PathBuf>,
    pub source: PathBuf,
    pub include: Vec<PathBuf>,
    pub library: Option<String>,
    pub versions: Vec<Version>,
    pub cases: Vec<CaseSpec>,
}

impl Suite {
    /// `item` is the entry in the matrix's `suites`: a folder, or the file itself.
    pub(super) fn load(item: Node, matrix: Node, timeout: Duration, drivers: Drivers) -> Result<Self> {
        let path = item.path()?;
        let file = if path.is_dir() { path.join("suite.toml") } else { path };
        if !file.exists() {
            return Err(item.error("this folder has no suite.toml"));
        }
        Document::read(&file)?.parse(|top| Self::read(top, &file, matrix, timeout, drivers))
    }

    fn read(top: Node, file: &Path, matrix: Node, timeout: Duration, drivers: Drivers) -> Result<Self> {
        top.allow_keys(KEYS)?;
        let name = top.require("name", r#""NAME""#)?.name()?;
        let kinds: Vec<_> = drivers.iter().map(|driver| Kind(*driver)).collect();
        let Kind(driver) = top.require("kind", r#""KIND""#)?.among("kind", &kinds)?;
        let source = top.require("source", r#""kernels.hip""#)?.path()?;
        let folder = file.parent().unwrap_or(file).to_owned();
        let timeout = top.optional("timeout", Node::duration)?.unwrap_or(timeout);

        let mut reader = CaseReader::new(driver, &folder, timeout);
        reader.read(top)?;
        let mut files = extra_case_files(&folder);
        for extra in &files {
            Document::read(extra)?.parse(|top| top.allow_keys(&["case"]).and_then(|()| reader.read(top)))?;
        }
        files.push(file.to_owned());
        let cases = reader.finish();
        if cases.is_empty() {
            return Err(top.error("this suite has no cases").help("add a `[[case]]`"));
        }
        Ok(Self {
            name,
            driver,
            folder,
            files,
            source,
            include: top.each("include", Node::folder)?,
            library: top.optional("library", Node::name)?,
            versions: library::read_versions(top, matrix)?,
            cases,
        })
    }
}

#[derive(Clone, Copy)]
struct Kind(&'static dyn Driver);

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.kind())
    }
}

fn extra_case_files(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.join(EXTRA_CASES).read_dir().into_iter().flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    files.sort();
    files
}
