//! A report's content, apart from its markup. Every string here is plain text; the renderers escape it.

use gfxmatrix_results::Status;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Tone {
    #[default]
    Plain,
    Strong,
    Good,
    Doubtful,
    Bad,
}

impl From<Status> for Tone {
    fn from(status: Status) -> Self {
        match status {
            Status::Passed => Self::Good,
            Status::Incomplete => Self::Doubtful,
            Status::Failed => Self::Bad,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Span(pub Tone, pub String);

impl<T: ToString> From<T> for Span {
    fn from(text: T) -> Self {
        Self(Tone::Plain, text.to_string())
    }
}

#[derive(Debug)]
pub(crate) enum Block {
    Heading(String),
    Paragraph(Span),
    /// The first row is the header.
    Table(Vec<Vec<Span>>),
    /// Lines in a fixed-width font, which belong to the paragraph before them.
    Verbatim(Vec<String>),
    /// The same content in several forms, the fullest first. A terminal shows the first that fits it.
    Layouts(Vec<Layout>),
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub tables: Vec<Vec<Vec<Span>>>,
    /// A list in a cell may take several lines.
    pub wraps: bool,
}

impl Layout {
    pub fn with_table(
        mut self,
        header: impl IntoIterator<Item = impl ToString>,
        rows: impl IntoIterator<Item = Vec<Span>>,
    ) -> Self {
        self.tables.push(headed(header, rows));
        self
    }

    pub fn wrapping() -> Self {
        Self { tables: Vec::new(), wraps: true }
    }
}

fn headed(
    header: impl IntoIterator<Item = impl ToString>,
    rows: impl IntoIterator<Item = Vec<Span>>,
) -> Vec<Vec<Span>> {
    let header = header.into_iter().map(|title| Span(Tone::Strong, title.to_string())).collect();
    [header].into_iter().chain(rows).collect()
}

#[derive(Debug, Default)]
pub struct Page(pub(crate) Vec<Block>);

impl Page {
    pub(crate) fn heading(&mut self, text: impl Into<String>) {
        self.0.push(Block::Heading(text.into()));
    }

    pub(crate) fn paragraph(&mut self, tone: Tone, text: impl Into<String>) {
        self.0.push(Block::Paragraph(Span(tone, text.into())));
    }

    pub(crate) fn table(
        &mut self,
        header: impl IntoIterator<Item = impl ToString>,
        rows: impl IntoIterator<Item = Vec<Span>>,
    ) {
        self.0.push(Block::Table(headed(header, rows)));
    }

    pub(crate) fn layouts(&mut self, layouts: impl IntoIterator<Item = Layout>) {
        self.0.push(Block::Layouts(layouts.into_iter().collect()));
    }

    pub(crate) fn verbatim(&mut self, lines: Vec<String>) {
        self.0.push(Block::Verbatim(lines));
    }
}
