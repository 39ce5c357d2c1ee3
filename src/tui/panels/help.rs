//! The keys and the meaning of the marks, over the other panels.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Block, Clear, Padding, Paragraph};

use crate::recording::{Severity, Verdict};
use crate::report::words;
use crate::tui::keys::BINDINGS;
use crate::tui::theme;

pub fn draw(frame: &mut Frame, area: Rect) {
    use Verdict::*;
    let mut text = Text::default();
    for binding in BINDINGS {
        let keys = Span::styled(format!("{:12}", binding.label()), theme::STRONG);
        text.push_line(vec![keys, binding.help.into()]);
    }
    let verdicts = [Right, Rounding, Wrong, Unsupported, Unchecked, NotRun];
    let severities = [Severity::Error, Severity::Warning, Severity::Note]
        .map(|s| (theme::severity(s), s.name()));
    let label = (Span::raw("→"), "part of the selected finding");
    text.push_line("");
    text.push_line(legend(verdicts.map(|v| (theme::verdict(v), words::verdict(v)))));
    text.push_line(legend(severities.into_iter().chain([label])));

    let block =
        Block::bordered().title(" Help: any key closes it ").padding(Padding::horizontal(1));
    let (width, height) = (text.width() as u16 + 4, text.height() as u16 + 2);
    let area = area.centered(Constraint::Length(width), Constraint::Length(height));
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(text).block(block), area);
}

fn legend(marks: impl IntoIterator<Item = (Span<'static>, &'static str)>) -> Line<'static> {
    marks.into_iter().flat_map(|(mark, meaning)| [mark, format!(" {meaning}  ").into()]).collect()
}
