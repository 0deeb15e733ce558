//! A finding's stacks as lines of text, with a caret under each source line.

use gfxmatrix_results::{Finding, Frame};

/// A longer stack loses its middle.
const MOST_FRAMES: usize = 8;
const INDENT: &str = "  ";
const MISSING: &str = " (no such file where it ran)";

/// The kind and the place. A result's stored message has no mark, since `replay` compares it.
pub fn marked_site(finding: &Finding) -> String {
    let mark = if finding.stack.first().is_some_and(|frame| frame.is_missing) { MISSING } else { "" };
    format!("{} at {}{mark}", finding.kind, finding.location())
}

pub fn headline(finding: &Finding) -> String {
    format!("{}: {}", marked_site(finding), finding.message)
}

pub fn explanation(finding: &Finding) -> Vec<String> {
    let mut lines = stack(&finding.stack);
    for related in &finding.related {
        lines.push(format!("{}:", related.what));
        lines.extend(stack(&related.stack).iter().map(|line| format!("{INDENT}{line}")));
    }
    lines
}

fn stack(frames: &[Frame]) -> Vec<String> {
    let (mut lines, hidden) = (Vec::new(), MOST_FRAMES / 2..frames.len().saturating_sub(MOST_FRAMES / 2));
    for (at, frame) in frames.iter().enumerate() {
        if hidden.len() < 2 || !hidden.contains(&at) {
            lines.push(format!("{} {}", if at == 0 { "at" } else { "from" }, place(frame)));
            lines.extend(source(frame));
        } else if at == hidden.start {
            lines.push(format!("... {} more calls", hidden.len()));
        }
    }
    lines
}

fn place(Frame { function, file, line, column, address, is_missing, .. }: &Frame) -> String {
    let numbers: String = line.iter().chain(column).map(|number| format!(":{number}")).collect();
    let address = address.map(|address| format!("+{address:#x}")).unwrap_or_default();
    let function = if function.is_empty() { String::new() } else { format!(" in {function}") };
    format!("{file}{numbers}{address}{function}{}", if *is_missing { MISSING } else { "" })
}

fn source(frame: &Frame) -> Vec<String> {
    let Some(text) = &frame.text else { return Vec::new() };
    let before = frame.column.and_then(|column| text.get(..column.checked_sub(1)? as usize));
    let caret =
        before.map(|before| format!("{INDENT}| {}^", " ".repeat(before.trim_start().chars().count())));
    [format!("{INDENT}| {}", text.trim_start().replace('\t', " "))].into_iter().chain(caret).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caret_stands_under_its_byte() {
        let at = |column| source(&Frame { text: Some("\t é =\tp[i];".into()), column, ..Frame::default() });
        assert_eq!(at(Some(8)), ["  | é = p[i];", "  |     ^"]);
        for column in [None, Some(0), Some(4), Some(99)] {
            assert_eq!(at(column), ["  | é = p[i];"]);
        }
    }

    #[test]
    fn a_headline_marks_a_missing_file() {
        let of = |is_missing| {
            let frame = Frame { file: "a".into(), line: Some(4), is_missing, ..Frame::default() };
            headline(&Finding::new(gfxmatrix_results::FindingKind::Race, vec![frame], "b".into()))
        };
        assert_eq!([of(false), of(true)], ["race at a:4: b", "race at a:4 (no such file where it ran): b"]);
    }

    #[test]
    fn a_deep_stack_keeps_both_ends() {
        let frame =
            |line| Frame { file: "a".into(), line: Some(line), is_missing: line == 20, ..Frame::default() };
        assert_eq!(
            stack(&Vec::from_iter((1..=20).map(frame)))[3..].join(", "),
            "from a:4, ... 12 more calls, from a:17, from a:18, from a:19, from a:20 (no such file where it ran)"
        );
    }
}
