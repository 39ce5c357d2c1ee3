//! What a checked run remembers of the host's memory and of the copies made.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::host::{HostStates, Lines, State, parts};
use super::present::Mapping;
use crate::ir::DataClause;
use crate::source::Span;

pub struct Tracker {
    pub states: HostStates,
    pub lines: std::cell::LazyCell<Lines, Box<dyn FnOnce() -> Lines>>,
    /// By their first host address.
    histories: BTreeMap<u64, History>,
    pub traffic: BTreeMap<Route, Traffic>,
    /// Some launch has run unchecked, so not every write on the device is known.
    pub has_gaps: bool,
}

/// What has happened to a stretch of host memory, for as long as its states may be reported.
#[derive(Clone, Default)]
pub struct History {
    pub host: Range<u64>,
    /// None for a scalar that a region has a private copy of.
    pub mapping: Option<Mapping>,
    pub name: String,
    /// The region that last wrote it on the device, and a line there that does.
    pub device_write: Option<(usize, Span, Span)>,
    /// The mapping in that region's words.
    pub in_writer: Option<Mapping>,
    /// The directive that last copied it back, with the clause.
    pub copied_back: Option<(Span, DataClause)>,
    /// The directive that ended the mapping, with the clause.
    pub ended: Option<(Span, DataClause)>,
    /// The mapping before, if another directive ended it with newer values left on the device.
    pub dropped: Option<Box<History>>,
    /// The directive or call that last used the mapping, and whether it was asynchronous.
    pub last_use: Option<(Span, bool)>,
    /// The host has written some of it since it was mapped.
    pub host_wrote: bool,
    /// The device had these very values when their last mapping ended.
    pub is_repeat: bool,
    /// Its bytes when the mapping ended. A function's frame is reused without the hooks seeing it.
    pub(super) bytes: Option<Vec<u8>>,
}

/// One variable's copies in one direction at one directive.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Route {
    pub directive: Span,
    pub name: String,
    pub to_device: bool,
    pub clause: &'static str,
}

#[derive(Default)]
pub struct Traffic {
    /// The item as written.
    pub text: String,
    pub ends_dynamically: bool,
    /// The host's loop around the directive.
    pub repeated_by: Option<Span>,
    pub copies: u64,
    /// Those of the copies that changed nothing.
    pub idle: u64,
    pub bytes: u64,
    pub time: Duration,
}

impl Tracker {
    pub fn new(states: HostStates, lines: impl FnOnce() -> Lines + 'static) -> Self {
        Self {
            states,
            lines: std::cell::LazyCell::new(Box::new(lines)),
            histories: BTreeMap::new(),
            traffic: BTreeMap::new(),
            has_gaps: false,
        }
    }

    pub fn history(&self, address: u64) -> Option<&History> {
        self.histories
            .range(..=address)
            .next_back()
            .map(|(_, history)| history)
            .filter(|history| history.host.contains(&address))
    }

    pub(super) fn history_mut(&mut self, address: u64) -> Option<&mut History> {
        let start = self.history(address)?.host.start;
        self.histories.get_mut(&start)
    }

    pub(super) fn open(&mut self, history: History, state: State) {
        let from =
            self.history(history.host.start).map_or(history.host.start, |known| known.host.start);
        for (_, displaced) in
            self.histories.extract_if(from..history.host.end, |_, _| true).collect::<Vec<_>>()
        {
            self.states.set(displaced.host, State::Unwatched);
        }
        self.states.set(history.host.clone(), state);
        self.histories.insert(history.host.start, history);
    }

    /// Watches memory that no mapping holds. If its `bytes` are given, only while it still has them.
    pub fn watch(&mut self, host: Range<u64>, state: State, bytes: Option<Vec<u8>>) {
        self.open(History { host, bytes, ..History::default() }, state);
    }

    pub(super) fn mapped(&mut self, mapping: &Mapping) {
        let host = mapping.piece.host.clone();
        let known = self
            .history(host.start)
            .filter(|known| known.host == host && known.mapping.is_some())
            .cloned();
        let mut any = |wanted: &dyn Fn(u8) -> bool| {
            parts(host.clone())
                .any(|part| self.states.states(&part).iter().any(|&state| wanted(state)))
        };
        let is_repeat = known.is_some() && !any(&|state| state != State::Shared as u8);
        // A directive that maps the same input afresh each time round means to start over.
        let dropped = known.filter(|known| {
            matches!(mapping.clause, DataClause::Copy | DataClause::CopyIn)
                && known.mapping.as_ref().is_some_and(|before| before.span != mapping.span)
                && any(&|state| state == State::Behind as u8)
        });
        let history = History {
            host,
            name: mapping.name.clone(),
            is_repeat,
            mapping: Some(mapping.clone()),
            ..History::default()
        };
        match dropped {
            // The states stay, for the copy to pass them on to the device.
            Some(dropped) => {
                let dropped = Some(Box::new(History { dropped: None, ..dropped }));
                self.histories.insert(history.host.start, History { dropped, ..history });
            }
            None => self.open(history, State::Shared),
        }
    }
}
