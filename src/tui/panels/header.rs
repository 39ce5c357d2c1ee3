//! The top line: what is running and where, its state, and the totals.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use crate::recording::Outcome;
use crate::report::escape;
use crate::report::words::{self, Totals, counted};
use crate::tui::app::App;
use crate::tui::theme;

pub fn draw(frame: &mut Frame, area: Rect, app: &App) {
    let Totals { launches, checked, errors, warnings, notes, silenced, .. } =
        Totals::of(&app.recording);
    let device = app.recording.device.as_ref();
    let mut parts = vec![state(app)];
    parts.extend(device.map(|device| escape::line(words::device(device)).into()));
    parts.push(format!("{checked}/{launches} checked").into());
    let alarm = if errors > 0 { theme::BAD } else { theme::PLAIN };
    parts.push(Span::styled(counted(errors, "error"), alarm));
    if warnings > 0 {
        parts.push(Span::styled(counted(warnings, "warning"), theme::WARY));
    }
    if notes > 0 {
        parts.push(counted(notes, "note").into());
    }
    if silenced > 0 {
        parts.push(format!("{silenced} silenced").into());
    }
    let mut status = Line::default();
    for part in parts {
        status.extend([Span::styled(" · ", theme::FAINT), part]);
    }

    // The user knows what they ran, so the title is what gives way.
    let title = Line::styled(format!(" {}", escape::line(&app.title)), theme::STRONG);
    let room = usize::from(area.width).saturating_sub(status.width());
    let widths = [Constraint::Length(title.width().min(room) as u16), Constraint::Fill(1)];
    let [left, right] = Layout::horizontal(widths).areas(area);
    frame.render_widget(title, left);
    frame.render_widget(status, right);
}

fn state(app: &App) -> Span<'static> {
    let (words, style) = match &app.recording.outcome {
        None if app.stopping => ("stopping".into(), theme::NOTE),
        None if app.recording.started => ("running".into(), theme::NOTE),
        None => ("building".into(), theme::NOTE),
        Some(Outcome::Exited(0)) => ("finished".into(), theme::PLAIN),
        Some(Outcome::Exited(code)) => (format!("exit status {code}"), theme::BAD),
        Some(Outcome::Killed(signal)) => {
            (format!("killed by {}", words::signal(*signal)), theme::BAD)
        }
        Some(Outcome::Aborted) => ("aborted".into(), theme::BAD),
        Some(Outcome::TimedOut { .. }) => ("timed out".into(), theme::BAD),
        Some(Outcome::Interrupted { .. }) => ("interrupted".into(), theme::BAD),
        Some(Outcome::Failed(_)) => ("failed".into(), theme::BAD),
    };
    Span::styled(words, style)
}
