//! The compute regions, each with its verdict, launches and time.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::table::{self, Column, Fit};
use super::{Panel, placeholder, short_place};
use crate::ui::report::escape;
use crate::ui::report::words::{self, Totals};
use crate::ui::tui::app::App;
use crate::ui::tui::theme;

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let recording = &app.recording;
    if recording.regions.is_empty() {
        let reason = match (recording.started, app.is_live()) {
            (true, _) => "The program has no OpenACC compute regions or OpenCL kernels.",
            (false, true) => "Building…",
            (false, false) => "The program was not started.",
        };
        return placeholder(frame, area, reason);
    }

    let regions = || recording.regions.iter();
    let tallies = || regions().map(|region| region.tally);
    let verdicts = (0..recording.regions.len()).map(|region| {
        let mark = theme::verdict(recording.verdict(region));
        Span::styled(format!("{mark} {}", words::region_verdict(recording, region)), mark.style)
    });
    let mut columns = vec![
        Column::new("region", regions().map(|region| short_place(&region.span))).fit(Fit::Cut),
        Column::new("construct", regions().map(|r| escape::line(&r.title()))).fit(Fit::Drop),
        Column::new("verdict", verdicts),
        Column::new("checked", tallies().map(|t| format!("{}/{}", t.checked, t.launches)))
            .numeric(),
    ];
    let totals = Totals::of(recording);
    if totals.examined > totals.checked {
        let examined = tallies().map(|tally| tally.examined().to_string());
        columns.push(Column::new("examined", examined).numeric().fit(Fit::Drop));
    }
    if totals.on_host > 0 {
        let runs = tallies().map(|tally| tally.on_host.to_string());
        columns.push(Column::new("on host", runs).numeric().fit(Fit::Drop));
    }
    if words::is_timed(recording) {
        columns.push(Column::new("time", tallies().map(|t| words::time(t.time_ns))).numeric());
    }
    table::draw(frame, area, columns, &mut app.cursors.regions, app.focus == Panel::Regions);
}
