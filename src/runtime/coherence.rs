//! Keeps track, byte by byte, of which side holds the newer value.
//!
//! Each side notes its own writes: the host in its [`State`]s, the device in its [`Validity`]. The
//! one is told of the other's only when it is about to look, and a write that leaves the two sides
//! equal does not count.

use std::ops::Range;

use anyhow::Result;

use super::host::{State, parts};
use super::memory::Validity;
use super::present::Mapping;
use super::transfer::patch;
use super::{History, Launch, Observations, Runtime, pieces};
use crate::ir::{DataClause, DataItem, Sharing};
use crate::source::Span;

/// The most of a host range that is kept to tell, later, whether it is still the same variable.
const REMEMBERED: u64 = 1 << 20;
const PAGE: u64 = 4096;

impl Runtime<'_> {
    /// The line at which the host last wrote at or near `address`.
    pub fn host_writer(&self, address: u64) -> Option<Span> {
        let tracker = self.tracker.as_ref()?;
        tracker.lines.of_call(tracker.states.writer(address)?)
    }

    /// What the clauses of the directive in hand name.
    pub fn items_in_hand(&self) -> &[DataItem] {
        self.directive.map_or(&[], |directive| &directive.items)
    }

    /// Notes that the request in hand uses the mapping of a host address.
    fn note_use(&mut self, address: u64) {
        if let Some(history) =
            self.tracker.as_mut().and_then(|tracker| tracker.history_mut(address))
        {
            history.last_use =
                self.span.clone().map(|span| (span, self.seat.queues.own().is_some()));
        }
    }

    /// The same for all that a launch is given, and what is attached to that.
    fn note_uses(&mut self, launch: &Launch) {
        let mut used = Vec::new();
        for (_, binding, bound) in launch.captures().filter(|_| self.tracker.is_some()) {
            let own =
                bound.memory.as_ref().and_then(|memory| self.seat.present.at_device(memory.start));
            let links = own
                .filter(|_| binding.deep)
                .into_iter()
                .flat_map(|own| self.seat.present.links(own));
            used.extend(
                links.map(|(.., target)| target).chain(own).map(|own| own.piece.host.start),
            );
        }
        used.into_iter().for_each(|address| self.note_use(address));
    }

    /// Calls `merge` with the host's state and the device's validity for each part of a mapped
    /// range. It returns whether it has changed the validity.
    fn merge(
        &mut self,
        host: Range<u64>,
        device: u64,
        mut merge: impl FnMut(&mut [u8], &mut [u8]) -> bool,
    ) -> Result<()> {
        let (Some(tracker), Some(marks)) = (&mut self.tracker, self.seat.memory.validity(device))
        else {
            return Ok(());
        };
        for (offset, length) in pieces(host.end - host.start) {
            let (start, validity) = (host.start + offset, &mut self.channel.staging()[..length]);
            self.seat.memory.device.download(marks + offset, validity)?;
            for part in parts(start..start + length as u64) {
                let own = &mut validity[(part.start - start) as usize..(part.end - start) as usize];
                if merge(tracker.states.states(&part), own) {
                    self.seat.memory.device.upload(marks + (part.start - host.start), own)?;
                }
            }
        }
        Ok(())
    }

    /// For each byte of a part of a mapping, whether the aligned word around it is the same on both sides.
    fn agreement(&mut self, part: &Range<u64>, device: u64) -> Result<Vec<bool>> {
        let mut theirs = vec![0; (part.end - part.start) as usize];
        self.seat.memory.download(device, &mut theirs)?;
        let own = self.channel.read(part.start, theirs.len())?;
        patch(&self.seat.present.attachments, part.start, own, |attachment| {
            attachment.device_value
        });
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
            let mappings: Vec<Mapping> = self.seat.present.within(&dirty).cloned().collect();
            for mapping in mappings {
                let part = dirty.start.max(mapping.piece.host.start)
                    ..dirty.end.min(mapping.piece.host.end);
                let Some(written) = self.stretch(&part, State::Written) else { continue };
                if let Some(history) =
                    self.tracker.as_mut().and_then(|tracker| tracker.history_mut(written.start))
                {
                    history.host_wrote = true;
                }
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
        self.note_uses(launch);
        let write = |line: &Span| {
            Some((launch.number, launch.translated.region.span.clone(), line.clone()))
        };
        for (range, site) in &seen.renewed {
            let Some(host) = self.seat.present.host_range(range) else { continue };
            self.merge(host.clone(), range.start, |states, validity| {
                for (state, validity) in states.iter_mut().zip(validity) {
                    if *validity == Validity::New as u8 && *state != State::Arriving as u8 {
                        *state = State::Behind as u8;
                    }
                }
                false
            })?;
            if let Some(history) =
                self.tracker.as_mut().and_then(|tracker| tracker.history_mut(host.start))
            {
                history.device_write = write(&seen.sites()[*site].span);
                history.in_writer = history.mapping.as_ref().map(|own| launch.in_own_words(own));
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
                (&binding.assigned, &mut self.tracker, self.seat.present.containing(address))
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
        self.note_uses(launch);
        self.push_host_writes()?;
        for range in launch.written.iter().filter(|_| self.seat.memory.tracks).collect::<Vec<_>>() {
            self.seat.memory.invalidate(range.start);
            self.seat.memory.mark(range.clone(), Validity::Shared)?;
        }
        self.tracker.iter_mut().for_each(|tracker| tracker.has_gaps = true);
        Ok(())
    }

    /// Before a copy to the device. Returns whether it will change nothing.
    pub(super) fn before_upload(&mut self, host: Range<u64>, device: u64) -> Result<bool> {
        self.note_use(host.start);
        self.push_host_writes()?;
        let mut idle = true;
        self.merge(host, device, |_, validity| {
            idle &= validity.iter().all(|&own| own == Validity::Shared as u8);
            false
        })?;
        Ok(idle)
    }

    /// A mapping's first copy passes on what an earlier mapping has left stale. An update does not,
    /// since it may be meant to undo the device's writes.
    pub(super) fn after_upload(
        &mut self,
        host: Range<u64>,
        device: u64,
        is_first: bool,
    ) -> Result<()> {
        let history = self.tracker.as_ref().and_then(|tracker| tracker.history(host.start));
        if is_first && history.is_some_and(|history| history.dropped.is_some()) {
            self.merge(host.clone(), device, |states, validity| {
                let behind =
                    states.iter().zip(validity).filter(|(state, _)| **state == State::Behind as u8);
                behind.for_each(|(_, validity)| *validity = Validity::Old as u8);
                true
            })?;
        }
        self.tracker.iter_mut().for_each(|tracker| tracker.states.set(host.clone(), State::Shared));
        Ok(())
    }

    /// Before a copy to the host. Returns whether it will change nothing.
    pub(super) fn before_download(
        &mut self,
        host: Range<u64>,
        device: u64,
        clause: DataClause,
    ) -> Result<bool> {
        self.note_use(host.start);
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
            if same && *state == State::Behind as u8 {
                *state = State::Shared as u8;
            }
        }
        Ok(())
    }

    /// Before a mapping ends. What the host must not read stays so.
    pub(super) fn before_unmap(&mut self, start: u64, clause: DataClause) -> Result<()> {
        let Some(mapping) =
            self.seat.present.containing(start).filter(|_| self.tracker.is_some()).cloned()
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
        if let Some(mapping) = self.seat.present.containing(address).cloned() {
            let part = parts(mapping.piece.host.clone()).find(|part| part.contains(&address));
            part.map_or(Ok(()), |part| self.settle(&mapping, &part))?;
        }
        let Some(tracker) = &mut self.tracker else { return Ok(None) };
        let Some(history) = tracker.history(address).filter(|_| self.stand_ins.is_empty()).cloned()
        else {
            return Ok(None);
        };
        if let Some(bytes) = &history.bytes {
            // The page is known to exist, and a long read of it then costs one request.
            let around = |address: u64, size: u64| {
                let start = address / size * size;
                start.max(history.host.start)..(start + size).min(history.host.end)
            };
            let page = around(address, PAGE);
            let now = self.channel.read(page.start, (page.end - page.start) as usize)?;
            let then = &bytes[(page.start - history.host.start) as usize..];
            for (at, _) in page.zip(now.iter().zip(then)).filter(|(_, (now, then))| now != then) {
                tracker.states.set(around(at, 8), State::Unwatched);
            }
        }
        use State::*;
        Ok([Leaving, Arriving, Behind, Garbage, Clobbered, Lost]
            .into_iter()
            .find(|&state| tracker.states.is(address, state))
            .map(|state| (state, history)))
    }
}
