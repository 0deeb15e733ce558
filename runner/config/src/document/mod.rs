//! A TOML file as a tree that keeps each value's place, so that every mistake can be pointed at.

mod deserializer;
mod text;

use std::fmt::{self, Display};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::compiler::{Compiler, NoCompiler};
use crate::error::Error;
use crate::paths::for_display;
use crate::suggest::advice;

pub use deserializer::read_node;

const HELP: &str = "\nhelp: ";
/// What to suggest for a key that is missing.
const EXAMPLES: [(&str, &str); 10] = [
    ("targets", r#"["gfx942", "gfx1100"]"#),
    ("target", r#""gfx942""#),
    ("suites", r#"["suites/bvh"]"#),
    ("source", r#""kernels.hip""#),
    ("reason", r#""why this is so""#),
    ("rev", r#""TAG, BRANCH OR COMMIT""#),
    ("file", r#""{build}/PROGRAM""#),
    ("launch", r#"{ kernel = "NAME", grid = 1, block = 64 }"#),
    ("grid count", "1"),
    ("block", "64"),
];

/// A mistake in a configuration file. As an `Error`, it shows its file and line.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Mistake {
    node: Option<Node>,
    message: String,
}

impl Mistake {
    fn new(message: impl Display) -> Self {
        Self { node: None, message: message.to_string() }
    }

    fn missing(key: &str) -> Self {
        let example = EXAMPLES.iter().find(|(keys, _)| keys.split(' ').contains(key));
        let example = example.map_or_else(|| format!("{:?}", key.to_uppercase()), |it| it.1.to_owned());
        Self::new(format!("`{key}` is missing")).help(format!("add `{key} = {example}`"))
    }

    pub fn help(self, help: impl Display) -> Self {
        Self { message: format!("{}{HELP}{help}", self.parts().0), ..self }
    }

    fn parts(&self) -> (&str, &str) {
        self.message.split_at(self.message.find(HELP).unwrap_or(self.message.len()))
    }
}

impl From<Mistake> for Error {
    fn from(mistake: Mistake) -> Self {
        let Some(Node { document, span, .. }) = &mistake.node else { return Self::Usage(mistake.message) };
        let (path, (message, help)) = (for_display(&document.path).display().to_string(), mistake.parts());
        let mark = AnnotationKind::Primary.span(span.clone());
        let snippet = Snippet::source(&document.text).path(&path).annotation(mark);
        let report = [Level::ERROR.no_name().primary_title(message).element(snippet)];
        Self::Usage(Renderer::plain().render(&report) + help)
    }
}

pub type Result<T> = std::result::Result<T, Mistake>;

/// What reading a configuration asks of the machine.
#[derive(Clone, Copy)]
pub struct Resolver {
    /// The compiler to take if none is named.
    pub default_compiler: fn() -> std::result::Result<Compiler, NoCompiler>,
    /// The error completes a sentence that starts with the compiler's name.
    pub compiler_at: fn(&Path) -> std::result::Result<Compiler, String>,
    /// What a path that is written in a document from a bundle stands for. `None` for any other document.
    pub bundled_path: fn(&Path, &str) -> Option<PathBuf>,
}

struct Document {
    resolver: Resolver,
    path: PathBuf,
    text: String,
}

/// A value or a key in a document.
#[derive(Clone)]
pub struct Node {
    document: Arc<Document>,
    span: Range<usize>,
    value: Arc<Value>,
    /// Where the key is written that has this value, or the list that holds it.
    key: Range<usize>,
    /// The keys of this table that other types have taken already.
    taken: Vec<&'static str>,
}

pub enum Value {
    /// Or a date.
    Text(String),
    Integer(i128),
    Float(f64),
    Boolean(bool),
    Array(Vec<Node>),
    /// In the order written.
    Table(Vec<(Node, Node)>),
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin())
    }
}

impl Node {
    /// The top-level table of a file.
    pub fn load(path: &Path, resolver: Resolver) -> Result<Self> {
        let failed = |cause| Mistake::new(format!("cannot read {}: {cause}", for_display(path).display()));
        let text = text::read(path).map_err(failed)?;
        let (document, value) =
            (Document { resolver, path: path.to_owned(), text }, Value::Table(Vec::new()));
        let top =
            Self { document: document.into(), span: 0..0, value: value.into(), key: 0..0, taken: Vec::new() };
        let table = DeTable::parse(&top.document.text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let help = text::syntax_advice(&top.document.text, span.start);
            // The parser has two messages for its limit, and neither states it.
            let limit = error.message().contains("recursion").then_some("this is nested more than 80 deep");
            let mistake = Self { span, ..top.clone() }.error(limit.unwrap_or(error.message()));
            help.into_iter().fold(mistake, Mistake::help)
        })?;
        top.convert(&Spanned::new(0..0, DeValue::Table(table.into_inner())))
    }

    fn with(&self, span: Range<usize>, value: Value) -> Self {
        Self { span, value: value.into(), taken: Vec::new(), ..self.clone() }
    }

    fn convert(&self, parsed: &Spanned<DeValue>) -> Result<Self> {
        let too_large = || Self { span: parsed.span(), ..self.clone() }.out_of_range("is too large");
        let whole = |digits, radix| i128::from_str_radix(digits, radix).map_err(|_| too_large());
        let value = match parsed.get_ref() {
            DeValue::String(text) => Value::Text(text.to_string()),
            DeValue::Datetime(date) => Value::Text(date.to_string()),
            DeValue::Boolean(value) => Value::Boolean(*value),
            DeValue::Integer(it) => Value::Integer(whole(it.as_str(), it.radix())?),
            DeValue::Float(it) => Value::Float(it.as_str().parse().map_err(|_| too_large())?),
            DeValue::Array(items) => Value::Array(items.iter().map(|item| self.convert(item)).try_collect()?),
            DeValue::Table(table) => {
                let entries = table.iter().sorted_by_key(|(key, _)| key.span().start).map(|(key, value)| {
                    let name = self.with(key.span(), Value::Text(key.get_ref().to_string()));
                    Ok((name, Self { key: key.span(), ..self.clone() }.convert(value)?))
                });
                Value::Table(entries.collect::<Result<_>>()?)
            }
        };
        Ok(self.with(parsed.span(), value))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(self.clone())
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    pub fn error(&self, message: impl Display) -> Mistake {
        Mistake { node: Some(self.clone()), ..Mistake::new(message) }
    }

    /// For a value that is out of range. `complaint` completes a sentence that starts with the key.
    pub fn out_of_range(&self, complaint: impl Display) -> Mistake {
        self.error(format!("`{}` {complaint}", &self.document.text[self.key.clone()]))
    }

    pub fn mismatch(&self, wanted: &str) -> Mistake {
        let found = match self.value() {
            Value::Text(_) => "string",
            Value::Integer(_) => "integer",
            Value::Float(_) => "float",
            Value::Boolean(_) => "boolean",
            Value::Array(_) => "array",
            Value::Table(_) => "table",
        };
        self.error(format!("expected {wanted}, found this {found}"))
    }

    pub fn missing(&self, key: &str) -> Mistake {
        self.error(Mistake::missing(key))
    }

    /// For a key of this table that is neither taken nor among `others`.
    pub fn unknown(&self, key: &Self, others: &[&str]) -> Mistake {
        let name = key.as_str().unwrap_or_default();
        key.error(format!("unknown key `{name}`")).help(advice(name, self.taken.iter().chain(others)))
    }

    /// `file:line`, with the file's name only.
    pub fn origin(&self) -> String {
        let line = self.document.text[..self.span.start].split('\n').count();
        format!("{}:{line}", self.document.path.file_name().unwrap_or_default().display())
    }

    pub fn is_table(&self) -> bool {
        matches!(self.value(), Value::Table(_))
    }

    /// A table's keys and values, but for those that are taken.
    pub fn entries(&self) -> Result<impl Iterator<Item = &(Self, Self)>> {
        let Value::Table(entries) = self.value() else { return Err(self.mismatch("a table")) };
        Ok(entries.iter().filter(|(key, _)| !self.taken.iter().any(|it| key.as_str() == Some(it))))
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Value::Table(entries) = self.value() else { return None };
        entries.iter().find(|(name, _)| name.as_str() == Some(key)).map(|(_, value)| value)
    }

    /// This table, with those entries of `other` that it lacks and that are wanted.
    pub fn or(&self, other: &Self, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let is_added = |key: &str| self.get(key).is_none() && is_wanted(key);
        let added = other.entries()?.filter(|(key, _)| key.as_str().is_some_and(is_added));
        Ok(self.with(self.span.clone(), Value::Table(self.entries()?.chain(added).cloned().collect())))
    }

    /// A list's items. Any other value counts as a list of one.
    pub fn items(&self) -> &[Self] {
        if let Value::Array(items) = self.value() { items } else { std::slice::from_ref(self) }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::Text(text) = self.value() { Some(text) } else { None }
    }

    pub fn text(&self) -> Result<&str> {
        self.as_str().ok_or_else(|| self.mismatch("a string"))
    }

    /// The one of `keys` that this table has.
    pub fn one_of<'k>(&self, keys: &[&'k str]) -> Result<Option<&'k str>> {
        let mut present = keys.iter().filter_map(|key| Some((*key, self.get(key)?)));
        let Some((first, _)) = present.next() else { return Ok(None) };
        let Some((second, node)) = present.next() else { return Ok(Some(first)) };
        Err(node.error(format!("`{first}` and `{second}` cannot go together")))
    }

    pub fn resolver(&self) -> Resolver {
        self.document.resolver
    }

    /// Whether its file came out of a bundle, so that all it describes has been built.
    pub fn is_bundled(&self) -> bool {
        (self.resolver().bundled_path)(&self.document.path, ".").is_some()
    }

    /// The folder of the document.
    pub fn home(&self) -> &Path {
        self.document.path.parent().unwrap_or(&self.document.path)
    }

    /// A path written relative to the document. Links stay, since a program may act on its own name.
    pub fn written_path(&self) -> Result<PathBuf> {
        Ok(self.home().join(self.text()?))
    }

    /// The canonical form of a path that must exist.
    pub fn path(&self) -> Result<PathBuf> {
        if let Some(path) = (self.resolver().bundled_path)(&self.document.path, self.text()?) {
            return Ok(path);
        }
        let (written, path) = (self.text()?, self.written_path()?);
        path.canonicalize().map_err(|cause| {
            let error = self.error(format!("cannot open `{written}`: {cause}"));
            if written.contains(|it: char| it == '\\' || it.is_control()) {
                return error.help("separate folders with `/`");
            }
            let siblings = path.parent().and_then(|folder| folder.read_dir().ok());
            let names = siblings.into_iter().flatten().flatten().map(|entry| entry.file_name());
            let names = names.map(|name| Path::new(written).with_file_name(name).display().to_string());
            let advice = advice(written, names.sorted());
            error.help(format!("paths are relative to this file; {advice}"))
        })
    }

    pub fn folder(&self) -> Result<PathBuf> {
        Some(self.path()?).filter(|path| path.is_dir()).ok_or_else(|| self.error("this is not a folder"))
    }
}
