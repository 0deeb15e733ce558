//! Text with `{placeholders}`, and the values that fill them.

use std::collections::BTreeMap;
use std::path::Path;

use gfxmatrix_isa::Target;
use gfxmatrix_results::shell_word;
use itertools::Itertools;

/// Known as soon as the target is.
pub const TARGET_NAMES: &[&str] = &["root", "target", "arch", "processor", "wave"];
/// Known to a case, beside its parameters and all that its suite knows.
pub const CASE_NAMES: &[&str] = &["work", "seed"];

pub fn library_names() -> Vec<&'static str> {
    [TARGET_NAMES, &["compiler", "flags", "rocm", "source", "build", "prefix"]].concat()
}

pub fn suite_names() -> Vec<&'static str> {
    [&library_names()[..], &["suite", "library", "include", "lib", "cache"]].concat()
}

#[derive(Clone, Debug)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Name(String),
}

impl Template {
    /// Only braces around a name are special, so scripts keep theirs. `${name}` is the shell's too.
    pub fn parse(mut text: &str) -> Self {
        let mut pieces = Vec::new();
        while let Some((before, after)) = text.split_once('{') {
            pieces.push(Piece::Text(before.to_owned()));
            let escaped = after.strip_prefix('{').and_then(leading_name);
            let escaped = escaped.and_then(|(name, rest)| Some((name, rest.strip_prefix('}')?)));
            let (piece, rest) = match (escaped, leading_name(after)) {
                (Some((name, rest)), _) => (Piece::Text(format!("{{{name}}}")), rest),
                (_, Some((name, rest))) if !before.ends_with('$') => (Piece::Name(name.to_owned()), rest),
                _ => (Piece::Text("{".to_owned()), after),
            };
            pieces.push(piece);
            text = rest;
        }
        pieces.push(Piece::Text(text.to_owned()));
        pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
        Self(pieces)
    }

    pub fn literal(path: &Path) -> Self {
        Self(vec![Piece::Text(path.display().to_string())])
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| if let Piece::Name(name) = piece { Some(&**name) } else { None })
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.names().contains(name)
    }
}

fn leading_name(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_once('}').filter(|_| text.starts_with(char::is_alphabetic))?;
    name.chars().all(|it| it.is_alphanumeric() || it == '_').then_some((name, rest))
}

#[derive(Clone, Debug, Default)]
pub struct Values {
    texts: BTreeMap<String, String>,
    /// `{flags}` stands for several words.
    flags: Vec<String>,
}

impl Values {
    pub fn for_target(root: &Path, target: &Target) -> Self {
        let mut values = Self::default();
        values.set("root", root.display());
        values.set("target", target);
        values.set("arch", target.target_id());
        values.set("processor", target.processor_name());
        values.set("wave", target.wave_size());
        values
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.texts.insert(name.to_owned(), value.to_string());
    }

    pub fn add_flags(&mut self, flags: impl IntoIterator<Item = String>) {
        self.flags.extend(flags);
        // Scripts use `$GFXMATRIX_FLAGS` without `eval`, so `=` and `,` alone must not bring quotes.
        let word = |flag: &String| match flag.replace(['=', ','], "_") {
            plain if shell_word(&plain) == plain => flag.clone(),
            _ => shell_word(flag),
        };
        self.set("flags", self.flags.iter().map(word).join(" "));
    }

    pub fn all(&self) -> impl Iterator<Item = (&String, &String)> {
        self.texts.iter()
    }

    pub fn text(&self, template: &Template) -> String {
        let part = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Name(name) => self.texts.get(name).cloned().unwrap_or_default(),
        };
        template.0.iter().map(part).collect()
    }

    /// A name without a value stays as it is written, so that the text names no file by chance.
    pub fn partial_text(&self, template: &Template) -> String {
        let unknown = template.names().map(|name| (name.to_owned(), format!("{{{name}}}")));
        Self { texts: unknown.chain(self.texts.clone()).collect(), flags: Vec::new() }.text(template)
    }

    pub fn words(&self, templates: &[Template]) -> Vec<String> {
        let fill = |template: &Template| match &template.0[..] {
            [Piece::Name(name)] if name == "flags" => self.flags.clone(),
            _ => vec![self.text(template)],
        };
        templates.iter().flat_map(fill).collect()
    }
}
