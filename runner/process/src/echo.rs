//! Shows what cases print while they run. It is still captured, since verdicts depend on it.

use std::sync::OnceLock;

static SINK: OnceLock<fn(&str)> = OnceLock::new();

/// From now on, `sink` gets whole lines, without the last line break.
pub fn echo_to(sink: fn(&str)) {
    SINK.get_or_init(|| sink);
}

pub fn echo(lines: impl ToString) {
    SINK.get().into_iter().for_each(|sink| sink(&lines.to_string()));
}

pub(crate) fn is_on() -> bool {
    SINK.get().is_some()
}
