//! Lists of patterns in which `*` matches any text, `/` included, and `?` one character.

use gfxmatrix_isa::Target;
use wildmatch::WildMatch;

/// Matches what any of its patterns does. An empty list matches everything.
#[derive(Clone, Debug, Default)]
pub(crate) struct Globs(Vec<WildMatch>);

impl Globs {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(patterns.into_iter().map(|pattern| WildMatch::new(pattern.as_ref())).collect())
    }

    /// Patterns for target names, which have one canonical spelling.
    pub fn for_targets(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::new(patterns.into_iter().map(|pattern| {
            let pattern = pattern.as_ref();
            Target::parse_unlisted(pattern).map_or_else(|_| pattern.to_lowercase(), |it| it.to_string())
        }))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, text: &str) -> bool {
        self.is_empty() || self.0.iter().any(|pattern| pattern.matches(text))
    }
}
