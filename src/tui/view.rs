//! Lays the panels out, and draws the frames around them.
//!
//! A large terminal shows every panel. In a small one the last three share a frame, as tabs.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders};

use super::app::App;
use super::panels::{Panel, footer, header, help, preview};
use super::theme;

const TABS: [Panel; 3] = [Panel::Detail, Panel::Elements, Panel::Output];

pub fn draw(frame: &mut Frame, app: &mut App) {
    let notice =
        app.notice.as_ref().map(|notice| notice.rows(frame.area().width)).unwrap_or_default();
    let heights = [Length(1), Fill(1), Length(notice.height().min(3) as u16), Length(1)];
    let [top, body, aside, bottom] = Layout::vertical(heights).areas(frame.area());
    header::draw(frame, top, app);
    match (body.width, body.height) {
        (130.., 28..) => large(frame, body, app),
        (60.., 14..) => small(frame, body, app),
        _ => framed(frame, body, app, &[app.focus], app.focus),
    }
    preview::draw(frame, body, app);
    frame.render_widget(notice, aside);
    footer::draw(frame, bottom, app);
    if app.help {
        help::draw(frame, frame.area());
    }
}

fn large(frame: &mut Frame, body: Rect, app: &mut App) {
    let [left, right] = Layout::horizontal([Fill(7), Fill(5)]).spacing(2).areas(body);
    let [source, output] = Layout::vertical([Fill(1), Percentage(25)]).areas(left);
    let most = body.height / 4;
    let [regions, findings, detail, elements] = Layout::vertical([
        list_height(app.recording.regions.len() + 3, most),
        list_height(app.entries.len() + 2, most),
        Fill(1),
        Fill(1),
    ])
    .areas(right);
    let areas = [source, regions, findings, detail, elements, output];
    for (panel, area) in Panel::ALL.into_iter().zip(areas) {
        framed(frame, area, app, &[panel], panel);
    }
}

fn small(frame: &mut Frame, body: Rect, app: &mut App) {
    let rows = (app.recording.regions.len() + 2).max(app.entries.len() + 1);
    let [source, lists, tabs] =
        Layout::vertical([Fill(1), list_height(rows, body.height * 2 / 7), Fill(1)]).areas(body);
    let [regions, findings] = Layout::horizontal([Fill(4), Fill(3)]).spacing(1).areas(lists);
    for (panel, area) in Panel::ALL.into_iter().zip([source, regions, findings]) {
        framed(frame, area, app, &[panel], panel);
    }
    framed(frame, tabs, app, &TABS, front_tab(app));
}

/// The tab that goes with the focus: a finding's detail if one is at hand, and else the output.
fn front_tab(app: &App) -> Panel {
    match app.focus {
        tab if TABS.contains(&tab) => tab,
        Panel::Regions if app.gravest_finding(app.regions.row).is_none() => Panel::Output,
        _ if app.entries.is_empty() => Panel::Output,
        _ => Panel::Detail,
    }
}

fn list_height(wanted: usize, most: u16) -> Constraint {
    Length(wanted.max(4).min(most.into()) as u16)
}

/// Draws `front` under a rule that names all of `tabs`. A box would cost rows that 80x24 lacks.
fn framed(frame: &mut Frame, area: Rect, app: &mut App, tabs: &[Panel], front: Panel) {
    let mut title = Line::default();
    for &tab in tabs {
        let style = match tab {
            _ if tab == app.focus => theme::FOCUS.bold(),
            _ if tab == front => theme::STRONG.not_dim(),
            _ => theme::FAINT,
        };
        title.extend([Span::raw("─"), Span::styled(format!(" {} ", tab.title(app)), style)]);
    }
    let block = Block::new().borders(Borders::TOP).border_style(theme::FAINT).title(title);
    let inner = block.inner(area);
    frame.render_widget(block, area);
    if !inner.is_empty() {
        front.draw(frame, inner, app);
    }
}
