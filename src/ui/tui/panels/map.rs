//! An array as a heat map of its error or its values, as the launch leaves it.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Color;
use ratatui::text::{Line, Span};

use super::{at_stop, number};
use crate::debugger::Array;
use crate::model::recording::replay::Cell;
use crate::ui::report::{escape, words};
use crate::ui::tui::answers::Known;
use crate::ui::tui::app::App;
use crate::ui::tui::viewport::{self, MapMode};
use crate::ui::tui::{heat, theme};

/// The share of the scale at which errors start, so that the least stands out from none.
const LEAST_ERROR: f64 = 0.3;
/// The columns for the indices of rows.
const MARGIN: u16 = 6;

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let [top, middle, axis, bottom] =
        Layout::vertical([Length(1), Fill(1), Length(1), Length(1)]).areas(area);
    let [rows, pixels, _] = Layout::horizontal([Length(MARGIN), Fill(1), Length(1)]).areas(middle);
    app.viewport.map_area = pixels;
    let Some(array) = at_stop(frame, area, app, known(app, app.answers.map())) else { return };
    let scale = Scale::new(array, app.viewport.mode);
    frame.render_widget(caption(app, &scale), top);
    frame.render_widget(readout(app, array), bottom);
    if pixels.is_empty() {
        return;
    }

    let (height, width) = (2 * usize::from(pixels.height), usize::from(pixels.width));
    heat::paint(frame.buffer_mut(), pixels, |y, x| {
        let cells = array.grid.get(y * array.grid.len() / height);
        let cell = cells.and_then(|cells| cells.get(x * cells.len() / width));
        cell.map_or(heat::color(0.0), |cell| scale.color(cell))
    });
    let (shown_rows, shown_columns) = &array.shown;
    let label =
        |axis, offset| Line::styled(format!("{} ", array.label(axis, offset)), theme::FAINT);
    let last = Rect { y: rows.bottom() - 1, height: 1, ..rows };
    frame.render_widget(label(0, shown_rows.end.saturating_sub(1)).right_aligned(), last);
    frame.render_widget(label(0, shown_rows.start).right_aligned(), rows);
    let axis = Rect { x: pixels.x, width: pixels.width + 1, ..axis }.intersection(axis);
    frame.render_widget(label(1, shown_columns.start), axis);
    frame.render_widget(label(1, shown_columns.end.saturating_sub(1)).right_aligned(), axis);

    if let Some([row, column]) = app.viewport.cursor()
        && let Some(y) = viewport::part(row, shown_rows, pixels.height.into())
        && let Some(x) = viewport::part(column, shown_columns, width)
    {
        heat::pin(frame.buffer_mut(), (pixels.x + x as u16, pixels.y + y as u16).into(), "+");
    }
}

/// The array, unless there is none to ask for.
pub fn known<'a>(app: &App, array: Known<'a, Array>) -> Known<'a, Array> {
    match app.viewport.name() {
        None if app.jobs.current().is_none() => Err("Type `:array NAME` to see an array."),
        _ => array,
    }
}

/// The element at the cursor, on both sides.
pub fn readout(app: &App, array: &Array) -> Line<'static> {
    let (Some(name), Some(cell)) = (app.viewport.element(array), app.viewport.cell(array)) else {
        return Line::default();
    };
    let mut values = format!(" = {}", number(cell.device));
    if cell.error > 0.0 {
        values +=
            &format!(" ≠ CPU {}, off by {}", number(cell.reference), words::error(cell.error));
    }
    let name = Span::styled(format!(" {}", escape::line(&name)), theme::STRONG);
    Line::from(vec![name, Span::styled(values, theme::value(cell.error > 0.0))])
}

fn caption(app: &App, scale: &Scale) -> Line<'static> {
    let name = escape::line(&app.viewport.name().unwrap_or_default());
    let mut line = Line::from(Span::styled(format!(" {name}"), theme::STRONG));
    line.extend(app.viewport.plane.map(|(_, planes)| Span::raw(format!(" of {planes} planes"))));
    if app.viewport.zoom > 0 {
        line.push_span(format!(" ×{}", 1u64 << app.viewport.zoom));
    }
    let swatch = |share| heat::pixels(heat::color(share), heat::color(share));
    let (least, text): (_, fn(f64) -> String) = match scale.mode {
        MapMode::Error => (LEAST_ERROR, words::error),
        _ => (0.0, number),
    };
    line.push_span([" error: ", " on the device: ", " on the CPU: "][scale.mode as usize]);
    if scale.mode == MapMode::Error {
        line.extend([swatch(0.0), " none  ".into()]);
    }
    if let Some((low, high)) = scale.range {
        line.push_span(format!("{} ", text(low)));
        line.extend(heat::scale(least));
        line.push_span(format!(" {}  ", text(high)));
    }
    if scale.has_non_finite {
        line.extend([swatch(f64::NAN), " not finite".into()]);
    }
    line
}

/// From the numbers in view to colours: errors by their logarithm, and values as they are.
struct Scale {
    mode: MapMode,
    /// The least and the greatest finite number, without errors of zero.
    range: Option<(f64, f64)>,
    has_non_finite: bool,
}

impl Scale {
    fn new(array: &Array, mode: MapMode) -> Self {
        let values = || array.grid.iter().flatten().map(|cell| value(cell, mode));
        let finite = values().filter(|&it| it.is_finite() && (it > 0.0 || mode != MapMode::Error));
        let range = finite.map(|it| (it, it)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        Self { mode, range, has_non_finite: values().any(|value| !value.is_finite()) }
    }

    fn color(&self, cell: &Cell) -> Color {
        let (value, (low, high)) = (value(cell, self.mode), self.range.unwrap_or_default());
        // Halved, so that the difference of two finite numbers is finite.
        let share = |of: fn(f64) -> f64| match of(high) - of(low) {
            0.0 => 1.0,
            spread => (of(value) - of(low)) / spread,
        };
        heat::color(match self.mode {
            _ if !value.is_finite() => f64::NAN,
            MapMode::Error if value == 0.0 => 0.0,
            MapMode::Error => LEAST_ERROR + (1.0 - LEAST_ERROR) * share(f64::ln),
            _ => share(|value| value / 2.0),
        })
    }
}

fn value(cell: &Cell, mode: MapMode) -> f64 {
    [cell.error, cell.device, cell.reference][mode as usize]
}
