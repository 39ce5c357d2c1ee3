//! The highlighted source, with findings, regions and their verdicts in the gutter.

use std::collections::HashMap;
use std::sync::Arc;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Paragraph;

use super::{Panel, placeholder};
use crate::recording::Recording;
use crate::source::Span as Place;
use crate::tui::app::App;
use crate::tui::cursor::{Cursor, Motion};
use crate::tui::{highlight, theme};

#[derive(Default)]
pub struct State {
    file: Option<Arc<str>>,
    cursor: Cursor,
    column: u16,
    /// The files shown so far.
    highlighted: HashMap<Arc<str>, Vec<Line<'static>>>,
}

impl State {
    /// Notes that a file's text has arrived, and shows it if there is nothing better.
    pub fn offer(&mut self, file: &Arc<str>) {
        self.highlighted.remove(file);
        self.file.get_or_insert_with(|| file.clone());
    }

    pub fn show(&mut self, place: &Place) {
        self.file = Some(place.file.clone());
        self.cursor.jump(place.line.saturating_sub(1) as usize);
        self.column = 0;
    }

    /// The line under the cursor.
    pub fn place(&self) -> Option<Place> {
        Some(Place { file: self.file.clone()?, line: self.cursor.row as u32 + 1 })
    }

    pub fn step(&mut self, motion: Motion, recording: &Recording) {
        if let Some(text) = self.file.as_ref().and_then(|file| recording.sources.get(file)) {
            self.cursor.step(motion, text.lines().count());
            self.column = motion.pan(self.column);
        }
    }
}

/// The region whose lines include `place`.
pub fn region_at(recording: &Recording, place: &Place) -> Option<usize> {
    recording.regions.iter().position(|region| {
        region.span.file == place.file
            && (region.span.line..=region.last_line).contains(&place.line)
    })
}

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let Some(here) = app.source.place() else {
        return placeholder(frame, area, if app.is_live() { "Building…" } else { "No source." });
    };
    let Some(text) = app.recording.sources.get(&here.file) else {
        return placeholder(frame, area, &format!("The source of {here} is not available."));
    };
    let State { highlighted, cursor, .. } = &mut app.source;
    let lines = highlighted.entry(here.file.clone()).or_insert_with(|| highlight::lines(text));
    let digits = lines.len().to_string().len();
    let window = cursor.window(lines.len(), area.height);
    let code = Text::from(lines[window.clone()].to_vec());
    let gutter: Text = window
        .map(|row| {
            let place = Place { file: here.file.clone(), line: row as u32 + 1 };
            margin(app, &place, digits, row == app.source.cursor.row)
        })
        .collect();

    let widths = [Constraint::Length(gutter.width() as u16), Constraint::Fill(1)];
    let [left, right] = Layout::horizontal(widths).spacing(1).areas(area);
    let hidden = code.width().saturating_sub(right.width.into());
    app.source.column = hidden.min(app.source.column.into()) as u16;
    frame.render_widget(gutter, left);
    frame.render_widget(Paragraph::new(code).scroll((0, app.source.column)), right);
}

/// One line of the gutter: the cursor and the number, a finding's mark, and a region's mark.
fn margin(app: &App, place: &Place, digits: usize, current: bool) -> Line<'static> {
    let (pointer, style) = match (current, app.focus) {
        (true, Panel::Source) => ("▸", theme::FOCUS),
        (true, _) => ("▸", theme::STRONG),
        (false, _) => (" ", theme::FAINT),
    };
    Line::from(vec![
        Span::styled(format!("{pointer}{:digits$}", place.line), style),
        Span::raw(" "),
        finding_mark(app, place),
        Span::raw(" "),
        region_mark(&app.recording, place),
    ])
}

fn finding_mark(app: &App, place: &Place) -> Span<'static> {
    let here = app.entries.iter().filter(|entry| entry.span.as_ref() == Some(place));
    if let Some(severity) = here.map(|entry| entry.severity).max() {
        return theme::severity(severity);
    }
    match app.entry() {
        Some(entry) if entry.labels.iter().any(|(at, _)| at == place) => {
            theme::severity(entry.severity).content("→")
        }
        _ => Span::raw(" "),
    }
}

/// The verdict at a region's directive, and a bracket in its colour down to its last line.
fn region_mark(recording: &Recording, place: &Place) -> Span<'static> {
    let Some(index) = region_at(recording, place) else { return Span::raw(" ") };
    let region = &recording.regions[index];
    let mark = theme::verdict(recording.verdict(index));
    match place.line {
        line if line == region.span.line => mark,
        line if line == region.last_line => mark.content("└"),
        _ => mark.content("│"),
    }
}
