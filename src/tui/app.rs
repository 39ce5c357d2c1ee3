//! The state of the interface, and how events and keys change it.
//!
//! Selections are linked: choosing a region or a finding brings the other panels along. Until the
//! user moves, the selection follows the run to its first error, or else its first warning.

use std::cmp::Reverse;

use crossterm::event::KeyEvent;

use super::cursor::{Cursor, Motion};
use super::keys::{self, Action};
use super::notice::Notice;
use super::panels::{Panel, output, preview, source};
use crate::recording::{Difference, Event, Recording, Severity};
use crate::report::entry::{self, Entry};

/// What only the owner of the session can do.
#[derive(Debug, PartialEq, Eq)]
pub enum Request {
    Interrupt,
    RunAgain,
    /// By their indices.
    Apply {
        finding: usize,
        cure: usize,
    },
    Undo,
    Quit,
}

#[derive(Default)]
pub struct App {
    pub title: String,
    pub recording: Recording,
    /// The rows of the findings panel.
    pub entries: Vec<Entry>,
    pub focus: Panel,
    pub source: source::State,
    pub regions: Cursor,
    pub findings: Cursor,
    pub detail: Cursor,
    pub elements: Cursor,
    pub output: output::State,
    pub help: bool,
    pub preview: Option<preview::State>,
    pub notice: Option<Notice>,
    pub can_undo: bool,
    /// The user has interrupted the run.
    pub stopping: bool,
    moved: bool,
}

impl App {
    pub fn new(title: &str) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub fn is_live(&self) -> bool {
        self.recording.outcome.is_none()
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.entries.get(self.findings.row)
    }

    pub fn difference(&self) -> Option<&Difference> {
        self.recording.findings.get(self.findings.row)?.difference.as_ref()
    }

    /// How many the selected finding has.
    pub fn cures(&self) -> usize {
        self.entry().map_or(0, |entry| entry.cures.len())
    }

    /// Takes in a batch of the run's events, and says whether there were any.
    pub fn absorb(&mut self, events: impl IntoIterator<Item = Event>) -> bool {
        let mut any = false;
        for event in events {
            any = true;
            let mut output_end = self.recording.output.len();
            match &event {
                Event::Source(file, _) => self.source.offer(file),
                Event::Output(bytes) => output_end += bytes.len(),
                _ => {}
            }
            self.recording.apply(event);
            self.output.discard(output_end - self.recording.output.len());
        }
        if any {
            self.entries = entry::all(&self.recording);
            if !self.moved {
                self.follow_run();
            }
        }
        any
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Request> {
        let action = keys::action(key);
        // Any key closes the help, and only a call to stop does more.
        if std::mem::take(&mut self.help) && action != Some(Action::Interrupt) {
            return None;
        }
        let action = action?;
        self.notice = None;
        // A preview lasts only as long as the keys are meant for it.
        let preview = self.preview.take();
        match action {
            Action::Preview | Action::Apply if self.cures() == 0 => {
                self.notice = Some(Notice::plain(match self.entry() {
                    Some(_) => {
                        "No directive is known to mend this; the detail says what to change."
                    }
                    None => "There is no finding to mend.",
                }));
                return None;
            }
            Action::Preview => {
                let cure = preview.map_or(0, |shown| (shown.cure + 1) % self.cures());
                self.preview = Some(preview::State { cure, ..Default::default() });
            }
            Action::Apply => {
                let cure = preview.map_or(0, |shown| shown.cure);
                return Some(Request::Apply { finding: self.findings.row, cure });
            }
            Action::Undo => return Some(Request::Undo),
            Action::Move(motion) if let Some(mut preview) = preview => {
                preview.cursor.step(motion, usize::MAX);
                self.preview = Some(preview);
            }
            Action::Back if preview.is_some() => {}
            Action::Quit => return Some(Request::Quit),
            Action::RunAgain => return Some(Request::RunAgain),
            Action::Interrupt if self.is_live() => {
                self.stopping = true;
                return Some(Request::Interrupt);
            }
            Action::Interrupt => return Some(Request::Quit),
            Action::Help => {
                self.help = true;
                return None;
            }
            Action::NextPanel => self.focus = self.focus.after(1),
            Action::PreviousPanel => self.focus = self.focus.after(Panel::ALL.len() - 1),
            Action::Move(motion) => self.step(motion),
            Action::Open => self.open(),
            Action::Back if self.focus == Panel::Findings || self.entries.is_empty() => {
                self.focus = Panel::Regions;
            }
            Action::Back => self.focus = Panel::Findings,
        }
        self.moved = true;
        None
    }

    fn follow_run(&mut self) {
        let first = |severity| self.entries.iter().position(|entry| entry.severity == severity);
        match first(Severity::Error).or_else(|| first(Severity::Warning)) {
            Some(first) => {
                self.select_entry(first);
                self.focus = Panel::Findings;
            }
            None => self.select_region(0),
        }
    }

    fn step(&mut self, motion: Motion) {
        match self.focus {
            Panel::Source => self.source.step(motion, &self.recording),
            Panel::Regions => {
                self.regions.step(motion, self.recording.regions.len());
                self.select_region(self.regions.row);
            }
            Panel::Findings => {
                self.findings.step(motion, self.entries.len());
                self.select_entry(self.findings.row);
            }
            // Its length depends on the width, so drawing sets the bound.
            Panel::Detail => self.detail.step(motion, usize::MAX),
            Panel::Elements => {
                let len = self.difference().map_or(0, |difference| difference.elements.len());
                self.elements.step(motion, len);
            }
            Panel::Output => self.output.step(motion, &self.recording.output),
        }
    }

    /// Goes one step deeper: from a region to its finding, its elements, and the line that wrote them.
    fn open(&mut self) {
        match self.focus {
            Panel::Source => self.open_line(),
            Panel::Regions => {
                self.select_region(self.regions.row);
                let found = self.gravest_finding(self.regions.row).is_some();
                self.focus = if found { Panel::Findings } else { Panel::Source };
            }
            Panel::Findings | Panel::Detail if self.difference().is_some() => {
                self.select_entry(self.findings.row);
                self.focus = Panel::Elements;
            }
            Panel::Findings | Panel::Detail | Panel::Elements => {
                let writer = self.difference().and_then(|difference| difference.writer.as_ref());
                let span =
                    writer.map(|writer| &writer.span).or_else(|| self.entry()?.span.as_ref());
                if let Some(span) = span.cloned() {
                    self.source.show(&span);
                    self.focus = Panel::Source;
                }
            }
            Panel::Output => {}
        }
    }

    fn open_line(&mut self) {
        let Some(here) = self.source.place() else { return };
        let entry = self.entries.iter().position(|entry| {
            entry.span.iter().chain(entry.labels.iter().map(|(span, _)| span)).any(|s| *s == here)
        });
        if let Some(entry) = entry {
            self.select_entry(entry);
            self.focus = Panel::Findings;
        } else if let Some(region) = source::region_at(&self.recording, &here) {
            self.select_region(region);
            self.focus = Panel::Regions;
        }
    }

    fn select_region(&mut self, index: usize) {
        if let Some(finding) = self.gravest_finding(index) {
            self.select_entry(finding);
        }
        if let Some(region) = self.recording.regions.get(index) {
            self.regions.row = index;
            self.source.show(&region.span);
        }
    }

    fn select_entry(&mut self, index: usize) {
        self.findings.row = index;
        (self.detail, self.elements) = Default::default();
        if let Some(region) = self.recording.findings.get(index).and_then(|found| found.region) {
            self.regions.row = region;
        }
        if let Some(span) = self.entries.get(index).and_then(|entry| entry.span.as_ref()) {
            self.source.show(span);
        }
    }

    /// A region's first error, or else its first note.
    pub fn gravest_finding(&self, region: usize) -> Option<usize> {
        let findings = self.recording.findings.iter().enumerate();
        findings
            .filter(|(_, finding)| finding.region == Some(region))
            .min_by_key(|(_, finding)| Reverse(finding.severity))
            .map(|(index, _)| index)
    }
}
