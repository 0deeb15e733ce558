//! Renders a page as GitHub-flavoured Markdown.

use itertools::Itertools;

use crate::page::{Block, Page, Span, Tone};
use crate::printable;

impl Page {
    pub fn to_markdown(&self) -> String {
        self.markdown_blocks().join("\n\n") + "\n"
    }

    pub(crate) fn markdown_blocks(&self) -> impl Iterator<Item = String> {
        let block = |block: &Block| match block {
            Block::Heading(text) => format!("## {}", escape(text)),
            Block::Paragraph(text) => span(text),
            Block::Table(rows) => table(rows),
            Block::Layouts(layouts) => layouts[0].tables.iter().map(|rows| table(rows)).join("\n\n"),
            Block::Verbatim(lines) => fenced(&lines.iter().map(|line| printable(line)).join("\n")),
        };
        self.0.iter().map(block)
    }
}

fn table(rows: &[Vec<Span>]) -> String {
    let header = rows[0].iter().map(|title| escape(&title.1)).join(" | ");
    let rule = rows[0].iter().map(|_| "---").join(" | ");
    let body = rows[1..].iter().map(|row| row.iter().map(span).join(" | "));
    [header, rule].into_iter().chain(body).map(|row| format!("| {row} |")).join("\n")
}

fn fenced(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}

fn span(Span(tone, text): &Span) -> String {
    let stands_out = matches!(tone, Tone::Strong | Tone::Doubtful | Tone::Bad) && !text.trim().is_empty();
    if stands_out { format!("**{}**", escape(text)) } else { escape(text) }
}

/// Escapes what could start markup, a link or a list.
fn escape(text: &str) -> String {
    let text = printable(text.trim());
    let mut escaped = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let is_markup = match character {
            '-' | '+' => at == 0,
            '.' | ')' => before.ends_with("www") || before.bytes().all(|byte| byte.is_ascii_digit()),
            ':' => after.starts_with("//"),
            _ => r"\`*_[]<>|&~#$".contains(character),
        };
        escaped.extend(is_markup.then_some('\\'));
        escaped.push(character);
    }
    escaped
}
