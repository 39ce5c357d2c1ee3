//! An array as a table of the device's numbers, with those that differ from the CPU's marked.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::{Line, Span, Text};

use super::{at_stop, map, number};
use crate::model::recording::replay::Cell;
use crate::ui::tui::app::App;
use crate::ui::tui::theme;
use crate::ui::tui::viewport::NUMBER_WIDTH;

const MARGIN: u16 = 6;

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let [table, bottom] = Layout::vertical([Fill(1), Length(1)]).areas(area);
    let [_, rows] = Layout::vertical([Length(1), Fill(1)]).areas(table);
    [_, app.viewport.table_area] = Layout::horizontal([Length(MARGIN), Fill(1)]).areas(rows);
    let known = map::known(app, app.answers.map().and(app.answers.table()));
    let Some(array) = at_stop(frame, area, app, known) else { return };

    let (margin, width) = (usize::from(MARGIN), usize::from(NUMBER_WIDTH));
    let index = |axis, offset, width: usize| {
        Span::styled(format!("{:>width$}", array.label(axis, offset)), theme::FAINT)
    };
    let selected = app.viewport.cell(array).map(|cell| (cell.row, cell.column));
    let shown = |cell: &Cell| {
        let text = format!("{}{}", if cell.error > 0.0 { "≠" } else { "" }, number(cell.device));
        let style = theme::value(cell.error > 0.0);
        let is_selected = selected == Some((cell.row, cell.column));
        Span::styled(format!("{text:>width$}"), if is_selected { style.reversed() } else { style })
    };
    let columns = array.grid.first().into_iter().flatten().map(|cell| index(1, cell.column, width));
    let mut text =
        Text::from(Line::from_iter([" ".repeat(margin).into()].into_iter().chain(columns)));
    for cells in &array.grid {
        let row = cells.first().map(|cell| index(0, cell.row, margin));
        text.push_line(Line::from_iter(row.into_iter().chain(cells.iter().map(shown))));
    }
    frame.render_widget(text, table);
    frame.render_widget(map::readout(app, array), bottom);
}
