//! Lists of patterns in which `*` matches any text, `/` included, `?` one character and `[a-c]` one of a set.

use gfxmatrix_isa::Target;
use gfxmatrix_results::gate::Glob;

/// Matches what any of its patterns does. An empty list matches everything.
#[derive(Clone, Debug, Default)]
pub struct Globs(pub(crate) Vec<Glob>);

impl Globs {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(patterns.into_iter().map(|pattern| pattern.as_ref().to_owned().into()).collect())
    }

    /// Patterns for target names, which have one canonical spelling.
    pub fn for_targets(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::new(patterns.into_iter().map(|pattern| target_pattern(pattern.as_ref())))
    }

    pub fn matches(&self, name: &str) -> bool {
        Glob::any(&self.0, name)
    }
}

pub(crate) fn target_pattern(pattern: &str) -> String {
    Target::parse_unlisted(pattern).map_or_else(|_| pattern.to_lowercase(), |it| it.to_string())
}
