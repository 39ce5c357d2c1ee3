//! The parts of the screen, one to a file, and the little drawing that they share.
//!
//! A panel draws inside the area that it is given, and changes nothing but its own scrolling.

mod detail;
mod elements;
mod findings;
pub mod footer;
pub mod header;
pub mod help;
pub mod output;
pub mod preview;
mod regions;
pub mod source;
mod table;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::widgets::{Block, Padding, Paragraph, Wrap};

use super::app::App;
use super::theme;
use crate::report::escape;
use crate::source::Span;

/// The panels that can have the focus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Panel {
    Source,
    #[default]
    Regions,
    Findings,
    Detail,
    Elements,
    Output,
}

impl Panel {
    /// In the order of their declaration, which Tab follows.
    pub const ALL: [Self; 6] =
        [Self::Source, Self::Regions, Self::Findings, Self::Detail, Self::Elements, Self::Output];

    pub fn after(self, steps: usize) -> Self {
        Self::ALL[(self as usize + steps) % Self::ALL.len()]
    }

    pub fn title(self, app: &App) -> String {
        let position = |name: &str, row: usize, len: usize| match len {
            0 => name.into(),
            _ => format!("{name} {}/{len}", row + 1),
        };
        match self {
            Self::Source => app.source.place().map_or("Source".into(), |at| escape::line(&at.file)),
            Self::Regions => position("Regions", app.regions.row, app.recording.regions.len()),
            Self::Findings => position("Findings", app.findings.row, app.entries.len()),
            Self::Detail => "Detail".into(),
            Self::Elements => elements::title(app),
            Self::Output => "Output".into(),
        }
    }

    pub fn draw(self, frame: &mut Frame, area: Rect, app: &mut App) {
        let draw = match self {
            Self::Source => source::draw,
            Self::Regions => regions::draw,
            Self::Findings => findings::draw,
            Self::Detail => detail::draw,
            Self::Elements => elements::draw,
            Self::Output => output::draw,
        };
        draw(frame, area, app);
    }
}

/// Says why a panel is empty.
fn placeholder(frame: &mut Frame, area: Rect, text: &str) {
    let text = Paragraph::new(escape::line(text)).style(theme::FAINT).wrap(Wrap { trim: true });
    frame.render_widget(text.block(Block::new().padding(Padding::horizontal(1))), area);
}

/// A place without its folders, for which a list has no room.
fn short_place(span: &Span) -> String {
    let name = span.file.rsplit('/').next().unwrap_or_default();
    format!("{}:{}", escape::line(name), span.line)
}
