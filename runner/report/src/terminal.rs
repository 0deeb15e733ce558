//! Renders a page for a terminal.

use anstyle::{AnsiColor, Style};
use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use crate::page::{Block, Layout, Page, Span, Tone};

/// The narrowest terminal that the layouts are made for.
pub(crate) const COLUMNS: usize = 80;
const GAP: &str = "  ";
const INDENT: &str = "    ";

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
    /// For a file or a pipe, in which a table's row stays on one line. The caller strips the ANSI colours.
    pub fn to_terminal(&self) -> String {
        self.render(COLUMNS, usize::MAX)
    }

    /// A wider terminal gets fuller tables.
    pub fn to_terminal_of(&self, columns: usize) -> String {
        self.render(columns, columns)
    }

    fn render(&self, columns: usize, table_columns: usize) -> String {
        let mut lines = Vec::new();
        for block in &self.0 {
            if !lines.is_empty() && !matches!(block, Block::Verbatim(_)) {
                lines.push(String::new());
            }
            match block {
                Block::Heading(text) => lines.push(paint(Style::new().bold().underline(), text)),
                Block::Paragraph(Span(tone, text)) => lines.push(paint(style(*tone), text)),
                Block::Table(rows) => lines.extend(folded(rows, table_columns)),
                Block::Layouts(layouts) => lines.extend(fitting(layouts, columns)),
                Block::Verbatim(text) => {
                    lines.extend(text.iter().map(|line| format!("{INDENT}{}", printable(line))))
                }
            }
        }
        lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
    }
}

/// Keeps the leading columns that fit. The other cells follow their row, each after its title.
fn folded(rows: &[Vec<Span>], columns: usize) -> Vec<String> {
    let widths = widths(rows);
    let kept = (2..=widths.len()).rfind(|count| breadth(&widths[..*count]) <= columns).unwrap_or(1);
    let heads = rows.iter().map(|row| row.iter().take(kept).cloned().collect()).collect_vec();
    let mut lines = Vec::new();
    for (at, (head, row)) in table(&heads).zip(rows).enumerate() {
        lines.push(head);
        for (title, cell) in
            rows[0].iter().zip(row).skip(kept).filter(|(_, cell)| at > 0 && !cell.1.is_empty())
        {
            let text = format!("{}: {}", title.1, cell.1);
            let pieces = packed(&text, " ", columns.saturating_sub(INDENT.len()));
            lines.extend(pieces.iter().map(|piece| format!("{INDENT}{}", paint(style(cell.0), piece))));
        }
    }
    lines
}

/// Breaks lines only after `separator`.
fn packed(text: &str, separator: &str, room: usize) -> Vec<String> {
    let joined = text.split_inclusive(separator).map(str::to_owned).coalesce(|line, item| {
        let both = format!("{line}{item}");
        if printable(both.trim_end()).width() <= room { Ok(both) } else { Err((line, item)) }
    });
    joined.map(|line| line.trim_end().to_owned()).collect()
}

/// The first layout that fits, or else the last.
fn fitting(layouts: &[Layout], columns: usize) -> Vec<String> {
    let lay_out = |layout: &Layout| {
        let fitted = |rows: &Vec<_>| if layout.wraps { wrapped(rows, columns) } else { rows.clone() };
        layout.tables.iter().map(fitted).collect_vec()
    };
    let fits = |tables: &Vec<Vec<_>>| tables.iter().all(|rows| breadth(&widths(rows)) <= columns);
    let tables = layouts.iter().map(lay_out).find_or_last(fits).unwrap_or_default();
    tables.iter().map(|rows| table(rows).collect_vec()).collect_vec().join(&String::new())
}

/// Narrows one column after another, each time the one that costs the fewest lines.
fn wrapped(rows: &[Vec<Span>], columns: usize) -> Vec<Vec<Span>> {
    let within = |rooms: &[usize]| rows.iter().flat_map(|row| wrapped_row(row, rooms)).collect_vec();
    let narrowest = within(&vec![0; rows[0].len()]);
    let least = widths(&narrowest);
    if breadth(&least) > columns {
        return narrowest;
    }
    let mut best = rows.to_vec();
    loop {
        let rooms = widths(&best);
        let narrower = |column: usize| {
            let mut rooms = rooms.clone();
            rooms[column] -= 1;
            within(&rooms)
        };
        let open = (0..rooms.len()).filter(|at| breadth(&rooms) > columns && rooms[*at] > least[*at]);
        match open.sorted_by_key(|at| rooms[*at]).rev().map(narrower).min_by_key(Vec::len) {
            Some(better) => best = better,
            None => return best,
        }
    }
}

/// Lines break only after a comma, so that a count stays with its word.
fn wrapped_row(row: &[Span], rooms: &[usize]) -> Vec<Vec<Span>> {
    let lines = |(Span(tone, text), room): (&Span, &usize)| {
        packed(text, ", ", *room).into_iter().map(|line| Span(*tone, line)).collect_vec()
    };
    let cells = row.iter().zip(rooms).map(lines).collect_vec();
    let line = |at: usize| cells.iter().map(|cell| cell.get(at).cloned().unwrap_or_default()).collect();
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(line).collect()
}

fn width(span: &Span) -> usize {
    printable(&span.1).width()
}

fn widths(rows: &[Vec<Span>]) -> Vec<usize> {
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(width).max().unwrap_or(0);
    (0..rows[0].len()).map(widest).collect()
}

fn breadth(widths: &[usize]) -> usize {
    widths.iter().sum::<usize>() + GAP.len() * (widths.len() - 1)
}

fn table(rows: &[Vec<Span>]) -> impl Iterator<Item = String> {
    let widths = widths(rows);
    let pad = |(span, room): (&Span, &usize)| paint(style(span.0), &span.1) + &" ".repeat(room - width(span));
    rows.iter().map(move |row| row.iter().zip(&widths).map(pad).join(GAP))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_table_folds_on_a_terminal_but_not_in_a_pipe() {
        let mut page = Page::default();
        let rows = [["a", "fail", "one two three four"], ["b", "pass", ""]];
        page.table(["Case", "New", "Message"], rows.map(|row| row.map(Span::from).to_vec()));
        let lines = |text: String| {
            anstream::adapter::strip_str(&text).to_string().lines().map(str::trim_end).join("|")
        };
        assert_eq!(
            lines(page.to_terminal_of(20)),
            "Case  New|a     fail|    Message: one two|    three four|b     pass"
        );
        assert_eq!(
            lines(page.to_terminal()),
            "Case  New   Message|a     fail  one two three four|b     pass"
        );
    }
}
