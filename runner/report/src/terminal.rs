//! Renders a page for a terminal.

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use crate::page::{Block, Page, Span, Tone};

/// Spells out what a terminal would act on or XML forbids: control characters, line ends included,
/// marks that reorder text, and noncharacters.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_printable(character) { shown.push(character) } else { shown.extend(character.escape_default()) }
    }
    shown
}

pub(crate) fn is_printable(character: char) -> bool {
    !character.is_control()
        && !matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

impl Page {
    /// With ANSI colours, which the caller strips if the output is not a terminal.
    pub fn to_terminal(&self) -> String {
        let mut lines = Vec::new();
        for block in &self.0 {
            if !lines.is_empty() && !matches!(block, Block::Verbatim(_)) {
                lines.push(String::new());
            }
            match block {
                Block::Heading(text) => lines.push(paint(Style::new().bold().underline(), text)),
                Block::Paragraph(Span(tone, text)) => lines.push(paint(style(*tone), text)),
                Block::Table(rows) => lines.extend(table(rows)),
                Block::Verbatim(text) => {
                    lines.extend(text.iter().map(|line| format!("    {}", printable(line))))
                }
            }
        }
        lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
    }
}

fn table(rows: &[Vec<Span>]) -> impl Iterator<Item = String> {
    let width = |span: &Span| printable(&span.1).width();
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(width).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(widest).collect();
    let pad =
        move |(span, room): (&Span, &usize)| paint(style(span.0), &span.1) + &" ".repeat(room - width(span));
    rows.iter().map(move |row| row.iter().zip(&widths).map(pad).join("  "))
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => Style::new(),
        Tone::Strong => Style::new().bold(),
        Tone::Good => AnsiColor::Green.on_default(),
        Tone::Doubtful => AnsiColor::Yellow.on_default(),
        Tone::Bad => AnsiColor::Red.on_default().bold(),
    }
}

fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}
