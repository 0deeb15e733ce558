//! Renders a page as HTML, and puts data where no text can end its element.

use itertools::Itertools;
use serde::Serialize;

use crate::page::{Block, Page, Span, Tone};
use crate::printable;

impl Page {
    pub(crate) fn to_html(&self) -> String {
        let block = |block: &Block| match block {
            Block::Heading(text) => format!("<h2>{}</h2>", escape(text)),
            Block::Paragraph(text) => element("p", "", text),
            Block::Table(rows) => table(rows),
            Block::Layouts(layouts) => layouts[0].tables.iter().map(|rows| table(rows)).join("\n"),
            Block::Verbatim(lines) if lines.is_empty() => String::new(),
            Block::Verbatim(lines) => format!("<pre>{}</pre>", lines.iter().map(|it| escape(it)).join("\n")),
        };
        self.0.iter().map(block).join("\n")
    }
}

fn table(rows: &[Vec<Span>]) -> String {
    let header = rows[0].iter().map(|title| format!("<th>{}</th>", escape(&title.1))).join("");
    // A narrow screen has no room for columns, so each cell carries its title.
    let cell = |(span, title): (&Span, &Span)| {
        element("td", &format!(" data-title=\"{}\"", escape(&title.1).replace('"', "&quot;")), span)
    };
    let row = |row: &Vec<Span>| format!("<tr>{}</tr>", row.iter().zip(&rows[0]).map(cell).join(""));
    let body = rows[1..].iter().map(row).join("\n");
    format!(
        "<div class=\"scroll\"><table class=\"records\"><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table></div>"
    )
}

fn element(tag: &str, attributes: &str, Span(tone, text): &Span) -> String {
    let class = match tone {
        Tone::Plain => "",
        Tone::Strong => " class=\"strong\"",
        Tone::Good => " class=\"good\"",
        Tone::Doubtful => " class=\"doubtful\"",
        Tone::Bad => " class=\"bad\"",
    };
    format!("<{tag}{class}{attributes}>{}</{tag}>", escape(text))
}

/// For an element's content, not for an attribute.
pub(super) fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// JSON holds `<` only within strings, where its escape means the same.
pub(super) fn script_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the page's data has only text keys").replace('<', "\\u003c")
}
