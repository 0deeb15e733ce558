//! The `keep` parameter: which of a case's numbered items remain, written "0-11,14".

use std::fmt;
use std::ops::Range;

use gfxmatrix_suite::{ParameterError, Parameters};

const KEY: &str = "keep";
const NOTHING: &str = "none";
/// Bounds the candidates of one shrinking step. Each step that succeeds makes the pieces finer.
const MOST_PIECES: u32 = 1024;

/// Ascending runs that do not touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection(Vec<Range<u32>>);

impl Selection {
    /// All `total` items, unless `keep` says otherwise.
    pub fn from_parameters(parameters: &Parameters, total: u32) -> Result<Self, ParameterError> {
        let Some(value) = parameters.0.get(KEY) else {
            return Ok(Self::from_runs(std::iter::once(0..total)));
        };
        let text = value.to_string();
        let parts = text.split(',').map(str::trim).filter(|part| !part.eq_ignore_ascii_case(NOTHING));
        let mut runs = parts.map(|part| parse_run(part, total)).collect::<Result<Vec<_>, _>>()?;
        runs.sort_by_key(|run| run.start);
        Ok(Self::from_runs(runs))
    }

    fn from_runs(ascending: impl IntoIterator<Item = Range<u32>>) -> Self {
        let mut runs: Vec<Range<u32>> = Vec::new();
        for run in ascending.into_iter().filter(|run| !run.is_empty()) {
            match runs.last_mut() {
                Some(last) if run.start <= last.end => last.end = last.end.max(run.end),
                _ => runs.push(run),
            }
        }
        Self(runs)
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    pub fn items(&self) -> impl Iterator<Item = u32> {
        self.0.iter().cloned().flatten()
    }

    pub fn pick<T: Copy>(&self, all: &[T]) -> Vec<T> {
        self.items().map(|item| all[item as usize]).collect()
    }

    /// `parameters` less one half of the items, then less one quarter, and so on down to single ones.
    pub fn smaller(&self, parameters: &Parameters) -> Vec<Parameters> {
        let items: Vec<_> = self.items().collect();
        let mut cuts = Vec::new();
        let mut piece = items.len().div_ceil(2);
        while piece > 0 && items.len().div_ceil(piece) <= MOST_PIECES as usize {
            cuts.extend(items.chunks(piece).rev().map(|dropped| dropped[0]..dropped[dropped.len() - 1] + 1));
            piece = if piece == 1 { 0 } else { piece.div_ceil(2) };
        }
        cuts.iter().map(|cut| parameters.with(KEY, self.without(cut).to_string().as_str())).collect()
    }

    fn without(&self, cut: &Range<u32>) -> Self {
        let sides = |run: &Range<u32>| [run.start..run.end.min(cut.start), run.start.max(cut.end)..run.end];
        Self::from_runs(self.0.iter().flat_map(sides))
    }
}

fn parse_run(text: &str, total: u32) -> Result<Range<u32>, ParameterError> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let message = match (first.trim().parse::<u32>(), last.trim().parse::<u32>()) {
        (Ok(first), Ok(last)) if first <= last && last < total => return Ok(first..last + 1),
        (Ok(first), Ok(last)) if first <= last => {
            format!("`{KEY}` names number {last}, but there are only {total}, numbered from 0")
        }
        _ => format!("`{KEY}` must be like \"0-11,14\" or \"{NOTHING}\"; `{text}` is not a number or a run"),
    };
    Err(ParameterError::new(KEY, message))
}

/// The items must ascend.
impl FromIterator<u32> for Selection {
    fn from_iter<I: IntoIterator<Item = u32>>(items: I) -> Self {
        Self::from_runs(items.into_iter().map(|item| item..item + 1))
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spell = |run: &Range<u32>| match run.len() {
            1 => run.start.to_string(),
            _ => format!("{}-{}", run.start, run.end - 1),
        };
        let runs: Vec<_> = self.0.iter().map(spell).collect();
        f.write_str(&if runs.is_empty() { NOTHING.to_owned() } else { runs.join(",") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keep(text: &str) -> Result<Selection, ParameterError> {
        Selection::from_parameters(&Parameters::default().with(KEY, text), 20)
    }

    fn cuts(text: &str) -> Vec<String> {
        keep(text).unwrap().smaller(&Parameters::default()).iter().map(|cut| cut.0[KEY].to_string()).collect()
    }

    #[test]
    fn runs_are_sorted_and_joined() {
        assert_eq!(keep("14, 3 - 5,0-3,6").unwrap().to_string(), "0-6,14");
        assert_eq!(keep("none").unwrap().count(), 0);
    }

    #[test]
    fn mistakes_are_named() {
        assert!(keep("3-20").unwrap_err().message.contains("only 20"));
        for text in ["5-3", "a", "1,,2", "", "-1", "1..3"] {
            assert!(keep(text).unwrap_err().message.contains("is not a number or a run"), "{text}");
        }
    }

    #[test]
    fn shrinking_drops_halves_and_then_every_single_item() {
        assert_eq!(cuts("1-3,9"), ["1-2", "3,9", "1-3", "1-2,9", "1,3,9", "2-3,9"]);
        assert_eq!(cuts("4"), ["none"]);
        assert!(cuts("none").is_empty());
    }
}
