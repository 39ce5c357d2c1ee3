//! Keeps track, byte by byte, of which side holds the newer value.
//!
//! Each side notes its own writes: the host in its [`State`]s, the device in its [`Validity`]. The
//! one is told of the other's only when it is about to look, and a write that leaves the two sides
//! equal does not count.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;

use super::data::patch;
use super::host::{HostStates, Lines, State, parts};
use super::memory::Validity;
use super::present::Mapping;
use super::{Launch, Observations, Runtime};
use crate::ir::{DataClause, Sharing};
use crate::source::Span;

/// The most of a host range that is kept to tell, later, whether it is still the same variable.
const REMEMBERED: u64 = 1 << 20;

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
    /// The directive that last copied it back, with the clause.
    pub copied_back: Option<(Span, DataClause)>,
    /// The directive that ended the mapping, with the clause.
    pub ended: Option<(Span, DataClause)>,
    /// The device had these very values when their last mapping ended.
    pub is_repeat: bool,
    /// Its bytes when the mapping ended. A function's frame is reused without the hooks seeing it.
    bytes: Option<Vec<u8>>,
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

    fn history_mut(&mut self, address: u64) -> Option<&mut History> {
        let start = self.history(address)?.host.start;
        self.histories.get_mut(&start)
    }

    fn open(&mut self, history: History, state: State) {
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

    pub(super) fn mapped(&mut self, mapping: &Mapping) {
        let known = self
            .history(mapping.piece.host.start)
            .filter(|known| known.host == mapping.piece.host && known.mapping.is_some());
        let is_repeat = known.is_some()
            && parts(mapping.piece.host.clone()).all(|part| {
                self.states.states(&part).iter().all(|&state| state == State::Shared as u8)
            });
        let (host, name) = (mapping.piece.host.clone(), mapping.name.clone());
        self.open(
            History { host, name, is_repeat, mapping: Some(mapping.clone()), ..History::default() },
            State::Shared,
        );
    }
}

impl Runtime<'_> {
    /// The line at which the host last wrote at or near `address`.
    pub fn host_writer(&self, address: u64) -> Option<Span> {
        let tracker = self.tracker.as_ref()?;
        tracker.lines.of_call(tracker.states.writer(address)?)
    }

    /// Calls `merge` with the host's state and the device's validity for each part of a mapped
    /// range. It returns whether it has changed the validity.
    fn merge(
        &mut self,
        host: Range<u64>,
        device: u64,
        mut merge: impl FnMut(&mut [u8], &mut [u8]) -> bool,
    ) -> Result<()> {
        let (Some(tracker), Some(marks)) = (&mut self.tracker, self.memory.validity(device)) else {
            return Ok(());
        };
        for part in parts(host.clone()) {
            let validity = &mut self.channel.staging()[..(part.end - part.start) as usize];
            self.memory.device.download(marks + (part.start - host.start), validity)?;
            if merge(tracker.states.states(&part), validity) {
                self.memory.device.upload(marks + (part.start - host.start), validity)?;
            }
        }
        Ok(())
    }

    /// For each byte of a part of a mapping, whether the aligned word around it is the same on both sides.
    fn agreement(&mut self, part: &Range<u64>, device: u64) -> Result<Vec<bool>> {
        let mut theirs = vec![0; (part.end - part.start) as usize];
        self.memory.device.download(device, &mut theirs)?;
        let own = self.channel.read(part.start, theirs.len())?;
        patch(&self.present.attachments, part.start, own, |attachment| attachment.device_value);
        let lead = (part.start.wrapping_neg() % 8).min(part.end - part.start) as usize;
        let words = [(&own[..lead], &theirs[..lead])]
            .into_iter()
            .chain(own[lead..].chunks(8).zip(theirs[lead..].chunks(8)));
        Ok(words.flat_map(|(a, b)| std::iter::repeat_n(a == b, a.len())).collect())
    }

    /// The stretch of `part` from its first byte in this state to its last.
    fn stretch(&mut self, part: &Range<u64>, state: State) -> Option<Range<u64>> {
        let states = Some(self.tracker.as_mut()?.states.states(part))
            .filter(|states| states.contains(&(state as u8)))?;
        let (first, last) = (
            states.iter().position(|&own| own == state as u8)?,
            states.iter().rposition(|&own| own == state as u8)?,
        );
        Some(part.start + first as u64..part.start + last as u64 + 1)
    }

    /// Tells the device of the host's writes.
    pub fn push_host_writes(&mut self) -> Result<()> {
        for dirty in
            self.tracker.as_mut().map(|tracker| tracker.states.take_dirty()).unwrap_or_default()
        {
            let mappings: Vec<Mapping> = self.present.within(&dirty).cloned().collect();
            for mapping in mappings {
                let part = dirty.start.max(mapping.piece.host.start)
                    ..dirty.end.min(mapping.piece.host.end);
                let Some(written) = self.stretch(&part, State::Written) else { continue };
                let device = mapping.translate(written.start);
                let same = self.agreement(&written, device)?;
                self.merge(written, device, |states, validity| {
                    for ((state, validity), same) in states
                        .iter_mut()
                        .zip(validity)
                        .zip(&same)
                        .filter(|((state, _), _)| **state == State::Written as u8)
                    {
                        *state = State::Ahead as u8;
                        if *validity != Validity::Unset as u8 {
                            *validity = if *same { Validity::Shared } else { Validity::Old } as u8;
                        }
                    }
                    true
                })?;
            }
        }
        Ok(())
    }

    /// Tells the host of a launch's writes.
    pub fn pull_device_writes(&mut self, launch: &Launch, seen: &Observations) -> Result<()> {
        let write = |line: &Span| {
            Some((launch.number, launch.translated.region.span.clone(), line.clone()))
        };
        for (range, site) in &seen.renewed {
            let Some(host) = self.present.host_range(range) else { continue };
            self.merge(host.clone(), range.start, |states, validity| {
                for (state, validity) in states.iter_mut().zip(validity) {
                    let is_arriving = *state == State::Arriving as u8;
                    *state = if *validity == Validity::New as u8 && !is_arriving {
                        State::Behind as u8
                    } else {
                        *state
                    };
                }
                false
            })?;
            if let Some(history) =
                self.tracker.as_mut().and_then(|tracker| tracker.history_mut(host.start))
            {
                history.device_write = write(&seen.sites()[*site].span);
            }
        }
        Ok(())
    }

    /// Watches the scalars of which a launch has assigned private copies, but for those `reported`.
    pub fn watch_lost_writes(&mut self, launch: &Launch, reported: &[&str]) {
        let write = |line: &Span| {
            Some((launch.number, launch.translated.region.span.clone(), line.clone()))
        };
        for (capture, binding, bound) in launch
            .captures()
            .filter(|(capture, ..)| capture.sharing == Sharing::Private && capture.used_after)
        {
            let (variable, address) =
                (&launch.module[capture.var], launch.words[capture.address.0]);
            if let (Some(line), Some(tracker), None) =
                (&binding.assigned, &mut self.tracker, self.present.containing(address))
                && variable.ty.is_arithmetic()
                && !reported.contains(&variable.name.as_str())
                && launch
                    .translated
                    .region
                    .privates
                    .iter()
                    .all(|private| private.section.var != capture.var)
            {
                let bytes = bound.argument.0[..launch.size(&variable.ty) as usize].to_vec();
                let host = address..address + bytes.len() as u64;
                tracker.open(
                    History {
                        host,
                        name: variable.name.clone(),
                        device_write: write(line),
                        bytes: Some(bytes),
                        ..History::default()
                    },
                    State::Lost,
                );
            }
        }
    }

    /// After a launch that nothing has watched, all that it may have written counts as current.
    pub fn assume_coherent(&mut self, launch: &Launch) -> Result<()> {
        self.push_host_writes()?;
        for range in launch.written.iter().filter(|_| self.memory.tracks).collect::<Vec<_>>() {
            self.memory.invalidate(range.start);
            self.memory.mark(range.clone(), Validity::Shared)?;
        }
        self.tracker.iter_mut().for_each(|tracker| tracker.has_gaps = true);
        Ok(())
    }

    /// Before a copy to the device. Returns whether it will change nothing.
    pub(super) fn before_upload(&mut self, host: Range<u64>, device: u64) -> Result<bool> {
        self.push_host_writes()?;
        let mut idle = true;
        self.merge(host, device, |states, validity| {
            idle &= validity.iter().all(|&own| own == Validity::Shared as u8);
            states.fill(State::Shared as u8);
            false
        })?;
        Ok(idle)
    }

    /// The same for a copy to the host.
    pub(super) fn before_download(
        &mut self,
        host: Range<u64>,
        device: u64,
        clause: DataClause,
    ) -> Result<bool> {
        self.push_host_writes()?;
        let mut idle = true;
        self.merge(host.clone(), device, |states, validity| {
            let is_idle = validity.iter().all(|&own| own == Validity::Shared as u8);
            for (state, validity) in states.iter_mut().zip(validity) {
                let (unset, old) =
                    (*validity == Validity::Unset as u8, *validity == Validity::Old as u8);
                *state = if unset {
                    State::Garbage
                } else if old {
                    State::Clobbered
                } else {
                    State::Shared
                } as u8;
                *validity = if unset { Validity::Unset } else { Validity::Shared } as u8;
            }
            idle &= is_idle;
            !is_idle
        })?;
        if let Some(history) =
            self.tracker.as_mut().and_then(|tracker| tracker.history_mut(host.start))
        {
            history.copied_back = self.span.clone().map(|span| (span, clause));
        }
        Ok(idle)
    }

    /// Stops doubting the bytes that the device has rewritten with the values they had.
    fn settle(&mut self, mapping: &Mapping, part: &Range<u64>) -> Result<()> {
        let Some(behind) = self.stretch(part, State::Behind) else { return Ok(()) };
        let same = self.agreement(&behind, mapping.translate(behind.start))?;
        for (state, same) in
            self.tracker.iter_mut().flat_map(|tracker| tracker.states.states(&behind)).zip(same)
        {
            *state =
                if same && *state == State::Behind as u8 { State::Shared as u8 } else { *state };
        }
        Ok(())
    }

    /// Before a mapping ends. What the host must not read stays so.
    pub(super) fn before_unmap(&mut self, start: u64, clause: DataClause) -> Result<()> {
        let Some(mapping) =
            self.present.containing(start).filter(|_| self.tracker.is_some()).cloned()
        else {
            return Ok(());
        };
        let host = mapping.piece.host.clone();
        parts(host.clone()).try_for_each(|part| self.settle(&mapping, &part))?;
        let doubtful = [State::Behind, State::Garbage, State::Clobbered];
        let keeps = mapping.piece.length() <= REMEMBERED
            && parts(host.clone())
                .any(|part| doubtful.iter().any(|&state| self.stretch(&part, state).is_some()));
        let bytes = if keeps {
            Some(self.channel.read_all(host.start, mapping.piece.length())?)
        } else {
            None
        };
        let Some(tracker) = &mut self.tracker else { return Ok(()) };

        if let Some(history) = tracker.history_mut(start) {
            (history.ended, history.bytes) = (self.span.clone().map(|span| (span, clause)), bytes);
        }
        Ok(())
    }

    /// The state that forbids a host access, unless a closer look shows that nothing is wrong.
    pub(super) fn confirm(&mut self, address: u64) -> Result<Option<(State, History)>> {
        if let Some(mapping) = self.present.containing(address).cloned() {
            let part = parts(mapping.piece.host.clone()).find(|part| part.contains(&address));
            part.map_or(Ok(()), |part| self.settle(&mapping, &part))?;
        }
        let Some(tracker) = &mut self.tracker else { return Ok(None) };
        let Some(history) = tracker.history(address).filter(|_| self.stand_ins.is_empty()).cloned()
        else {
            return Ok(None);
        };
        if let Some(bytes) = &history.bytes {
            let word =
                (address & !7).max(history.host.start)..((address | 7) + 1).min(history.host.end);
            let then = &bytes[(word.start - history.host.start) as usize
                ..(word.end - history.host.start) as usize];
            if self.channel.read(word.start, then.len())? != then {
                tracker.states.set(word, State::Unwatched);
            }
        }
        use State::*;
        Ok([Leaving, Arriving, Behind, Garbage, Clobbered, Lost]
            .into_iter()
            .find(|&state| tracker.states.is(address, state))
            .map(|state| (state, history)))
    }
}
