//! The interface driven by the shared fixture's events and by keys, on a terminal in memory.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use insta::assert_snapshot;
use proptest::prelude::*;
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::app::{App, Request};
use super::keys::BINDINGS;
use super::panels::Panel;
use super::view;
use crate::recording::Event;
use crate::report::fixture;

fn app(events: impl IntoIterator<Item = Event>) -> App {
    let mut app = App::new("heat.c");
    app.absorb(events);
    app
}

/// The heat run up to its first error, and the events that follow.
fn before_the_error() -> (App, Vec<Event>) {
    let mut events = fixture::heat_events();
    let rest = events.split_off(7);
    (app(events), rest)
}

fn draw(app: &mut App, width: u16, height: u16) -> Terminal<TestBackend> {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| view::draw(frame, app)).unwrap();
    terminal
}

fn screen(app: &mut App, width: u16, height: u16) -> String {
    draw(app, width, height).backend().to_string()
}

fn press(app: &mut App, keys: &[KeyCode]) {
    for &key in keys {
        screen(app, 80, 24);
        assert_eq!(app.press(key.into()), None);
    }
}

fn line(app: &App) -> u32 {
    app.source.place().unwrap().line
}

#[test]
fn first_error_at_80x24() {
    assert_snapshot!(screen(&mut app(fixture::heat_events()), 80, 24));
}

#[test]
fn first_error_at_160x50() {
    assert_snapshot!(screen(&mut app(fixture::heat_events()), 160, 50));
}

#[test]
fn running_on_the_emulator() {
    let mut app = app(fixture::heat_events().into_iter().take(4));
    app.absorb([Event::Device(fixture::emulator()), Event::Output(b"step 1\n".into())]);
    assert_snapshot!(screen(&mut app, 80, 24));
}

#[test]
fn failed_build() {
    assert_snapshot!(screen(&mut app(fixture::failed_build()), 80, 24));
}

#[test]
fn control_characters_are_shown_as_text() {
    assert_snapshot!(screen(&mut app(fixture::with_controls()), 130, 30));
}

#[test]
fn a_preview_shows_each_cure_in_turn_and_apply_takes_the_one_shown() {
    let mut app = app(fixture::cured_events());
    press(&mut app, &[KeyCode::Char('p')]);
    assert_snapshot!(screen(&mut app, 80, 24));
    press(&mut app, &[KeyCode::Char('p'), KeyCode::Down]);
    assert!(screen(&mut app, 80, 24).contains("#pragma acc atomic"));
    assert_eq!(app.press(KeyCode::Char('a').into()), Some(Request::Apply { finding: 0, cure: 1 }));
}

#[test]
fn a_finding_without_a_cure_says_so() {
    let mut app = app(fixture::heat_events());
    press(&mut app, &[KeyCode::Char('a')]);
    assert!(screen(&mut app, 80, 24).contains("No directive is known"));
}

#[test]
fn help() {
    let mut app = app(fixture::heat_events());
    press(&mut app, &[KeyCode::Char('?')]);
    assert_snapshot!(screen(&mut app, 80, 24));
    press(&mut app, &[KeyCode::Char('q')]);
    assert!(!app.help);
}

#[test]
fn enter_leads_from_a_region_to_the_line_that_wrote() {
    let mut app = app(fixture::heat_events());
    press(&mut app, &[KeyCode::Esc, KeyCode::Home, KeyCode::Down, KeyCode::Enter, KeyCode::Enter]);
    assert_snapshot!(screen(&mut app, 80, 24));
    press(&mut app, &[KeyCode::Enter]);
    assert_eq!((app.focus, line(&app)), (Panel::Source, 24));
}

#[test]
fn the_first_error_is_jumped_to_unless_the_user_has_moved() {
    let (mut app, rest) = before_the_error();
    assert_eq!(line(&app), 11);
    app.absorb(rest);
    assert_eq!((app.focus, app.findings.row, line(&app)), (Panel::Findings, 1, 21));

    let (mut app, rest) = before_the_error();
    press(&mut app, &[KeyCode::End]);
    app.absorb(rest);
    assert_eq!((app.focus, line(&app)), (Panel::Regions, 41));
}

#[test]
fn control_c_interrupts_a_live_run_and_quits_a_finished_one() {
    let control_c = KeyEvent::new(KeyCode::Char('c'), KeyModifiers::CONTROL);
    let (mut app, rest) = before_the_error();
    assert_eq!(app.press(control_c), Some(Request::Interrupt));
    assert!(screen(&mut app, 80, 24).contains("stopping"));
    app.absorb(rest);
    assert_eq!(app.press(control_c), Some(Request::Quit));
}

#[test]
fn output_is_followed_until_the_user_scrolls() {
    let steps =
        |range: std::ops::Range<u32>| range.map(|n| Event::Output(format!("<{n}>\n").into()));
    let mut app = app(steps(0..100));
    assert!(screen(&mut app, 80, 24).contains("<99>"));
    press(&mut app, &[KeyCode::BackTab, KeyCode::BackTab, KeyCode::Up]);
    app.absorb(steps(100..200));
    let held = screen(&mut app, 80, 24);
    assert!(held.contains("<98>") && !held.contains("<99>"), "{held}");
    press(&mut app, &[KeyCode::End]);
    app.absorb(steps(200..300));
    assert!(screen(&mut app, 80, 24).contains("<299>"));
}

fn any_key() -> impl Strategy<Value = KeyEvent> {
    let bound = BINDINGS.iter().flat_map(|binding| binding.keys).copied();
    prop::sample::select(bound.chain([KeyCode::F(1).into()]).collect::<Vec<_>>())
}

fn any_size() -> impl Strategy<Value = (u16, u16)> {
    prop_oneof![(0..8u16, 0..8u16), (0..200u16, 0..60u16)]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn any_size_and_key_order_is_survived(
        run in 0..4usize,
        steps in prop::collection::vec((0..3usize, any_key(), prop::option::of(any_size())), 0..40),
    ) {
        let runs = [fixture::heat_events, fixture::failed_build, fixture::with_controls, fixture::cured_events];
        let mut events = runs[run]().into_iter();
        let mut app = App::new("heat.c");
        for (arrivals, key, size) in steps {
            app.absorb(events.by_ref().take(arrivals));
            app.press(key);
            if let Some((width, height)) = size {
                let terminal = draw(&mut app, width, height);
                let cells = &terminal.backend().buffer().content;
                prop_assert!(!cells.iter().any(|cell| cell.symbol().contains(char::is_control)));
            }
        }
    }
}
