//! The bottom line: the main keys, and why the emulator stands in for a GPU.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::report::escape;
use crate::tui::app::App;
use crate::tui::keys::{Action, BINDINGS};
use crate::tui::theme;

pub fn draw(frame: &mut Frame, area: Rect, app: &App) {
    let mut hints: Vec<_> = BINDINGS
        .iter()
        .filter(|binding| match binding.action {
            Action::Interrupt => app.is_live(),
            Action::Preview | Action::Apply => app.cures() > 0,
            Action::Undo => app.can_undo,
            _ => true,
        })
        .filter_map(|binding| Some((binding.label(), binding.hint?)))
        .map(|(keys, hint)| {
            [Span::styled(format!(" {keys}"), theme::STRONG), Span::raw(format!(" {hint} "))]
        })
        .collect();
    // Help and quit come last, and are the last to go.
    while hints.iter().flatten().map(Span::width).sum::<usize>() > area.width.into() {
        hints.remove(0);
    }
    let line: Line = hints.into_iter().flatten().collect();

    if let Some(reason) = app.recording.device.as_ref().and_then(|device| device.fallback.as_ref())
    {
        let reason = Line::styled(format!(" emulator: {} ", escape::line(reason)), theme::FAINT);
        if line.width() + reason.width() <= area.width.into() {
            frame.render_widget(reason.right_aligned(), area);
        }
    }
    frame.render_widget(line, area);
}
