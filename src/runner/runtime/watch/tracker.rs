//! What a checked run remembers of the host's memory and of the copies made.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rangemap::RangeSet;

use super::objects::Statics;
use super::states::{HostState, HostStates, Writer, are_all, parts};
use crate::base::source::Span;
use crate::model::ir::DataClause;
use crate::model::plan::Plan;
use crate::model::recording::{Cause, Frame, OtherStack};
use crate::runner::copy_counts::CopyCounts;
use crate::runner::runtime::stacks::DebugInfo;
use crate::runner::runtime::{AsyncOperation, HostStack, Mapping, StackTable, UnsetOrigin};

type Lazy<T> = LazyCell<T, Box<dyn FnOnce() -> T>>;
/// Names the element at an address. It may be given another name for the data, with the subscripts of the first
/// element by that name, and then answers only if the two count alike.
pub type ElementNames = Rc<dyn Fn(u64, Option<(&str, &[i64])>) -> Option<String>>;

pub struct Tracker {
    pub states: HostStates,
    pub lines: DebugInfo,
    stacks: Rc<StackTable>,
    pub(super) statics: Lazy<Statics>,
    /// Each device's histories, by their first host address. Those of one device do not overlap.
    histories: Vec<BTreeMap<u64, History>>,
    /// The number of the selected device.
    device: usize,
    /// Counts the changes to histories.
    changes: u64,
    /// The device addresses of the mappings in which the device may have stored pointers since a mapping
    /// last ended.
    pub(super) pointer_holders: BTreeSet<u64>,
    pub traffic: BTreeMap<TransferSite, TransferStats>,
    /// Some launch has run unchecked, so not every write on the device is known.
    pub has_gaps: bool,
}

/// What has happened to a range of host memory, for as long as its states may be reported.
#[derive(Clone, Default)]
pub struct History {
    pub host: Range<u64>,
    /// None for a scalar that a region has a private copy of.
    pub mapping: Option<Mapping>,
    pub name: String,
    /// The stack of the request that mapped it.
    pub mapped_by: HostStack,
    pub device_write: Option<DeviceWrite>,
    /// The mapping, as the region of `device_write` names it.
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
    /// The ranges that the host had not set when it was mapped, if nothing was copied in then.
    pub unset_on_host: Vec<Range<u64>>,
    /// The device had these very values when their last mapping ended.
    pub is_repeat: bool,
    /// Where the host copied the mapping's bytes to this range, if it is such a copy.
    pub copied_on_host: Option<Span>,
    /// Where a kernel had copied the unset values from that were copied back.
    pub unset_origin: Option<Arc<UnsetOrigin>>,
    /// For managed memory, the operation that an access has met.
    pub pending: Option<AsyncOperation>,
    /// Set once another object has begun in the memory while it was mapped.
    pub(super) reuse: Option<Reuse>,
    /// Tells the padding by its host address, if a launch has shown that there is any.
    pub(super) is_padding: Option<Rc<dyn Fn(u64) -> bool>>,
    /// Gives the element at a host address with the user's subscripts, by each name that a launch has
    /// known the data by.
    pub(super) elements: BTreeMap<String, ElementNames>,
    pub(super) is_mapped: bool,
    /// How many launches have used it, and how many library calls were near it at the last comparison.
    pub(super) launches: u64,
    pub(super) library_calls: u64,
    /// The values of `launches` and of [`HostStates::any_library_calls`] at that comparison.
    pub(super) compared_at: (u64, u64),
    /// When it last changed, by [`Tracker::changes`].
    pub(super) changed: u64,
}

/// The launch or the call that last wrote some data on the device.
#[derive(Clone)]
pub struct DeviceWrite {
    /// None for a call.
    pub region: Option<usize>,
    /// The line of the directive, or of a call that has none.
    pub construct: Span,
    /// A line there that writes.
    pub line: Span,
    pub stack: HostStack,
}

impl DeviceWrite {
    pub fn frames(&self, plan: &Plan) -> Vec<Frame> {
        match self.region.and_then(|region| plan.regions[region].as_ref()) {
            Some(launched) => self.stack.of_device_line(plan, launched, &self.line),
            None => self.stack.frames_at(&self.line),
        }
    }
}

impl History {
    /// The element at `address` by the data's own name, if a launch has shown its layout. `first` are the
    /// subscripts of its first element, if they are known.
    pub fn element(&self, address: u64, first: Option<&[i64]>) -> Option<String> {
        let renamed = |names: &ElementNames| names(address, Some((&self.name, first?)));
        let own = self.elements.get(&self.name).and_then(|names| names(address, None));
        own.or_else(|| self.elements.values().find_map(renamed))
    }

    /// The element at `address` by a region's name for the data.
    pub fn element_in_region(&self, address: u64) -> Option<String> {
        let writers = self.in_writer.as_ref().and_then(|mapping| self.elements.get(&mapping.name));
        writers.into_iter().chain(self.elements.values()).find_map(|names| names(address, None))
    }

    pub fn mapping_stack(&self) -> Option<OtherStack> {
        self.mapped_by.other_at("the mapping", self.mapping.as_ref()?.span.as_ref()?)
    }

    /// The cause of the faults that come from `what` has happened to this data.
    pub fn cause(&self, what: impl Hash) -> Cause {
        let origin = self.mapping.as_ref().map(|mapping| &mapping.span);
        Cause::new((&self.name, origin, self.mapped_by.frames(), what))
    }

    /// The history of the one section at `address`, among those that share a mapping.
    pub(super) fn of_section_at(&self, address: u64) -> Self {
        let whole = self.mapping.as_ref().filter(|mapping| mapping.parts.len() > 1);
        let Some(part) = whole.and_then(|whole| whole.section_at(address)) else {
            return self.clone();
        };
        Self {
            name: part.name.clone(),
            mapping: Some(part.clone()),
            in_writer: None,
            ..self.clone()
        }
    }

    /// Whether the host had a value for this byte that the mapping could have copied in.
    pub fn had_value(&self, address: u64) -> bool {
        !self.unset_on_host.iter().any(|range| range.contains(&address))
    }
}

/// The lines at which a mapped object ended, and another began in its memory.
#[derive(Clone)]
pub struct Reuse {
    pub ended: Option<Span>,
    pub begun: Option<Span>,
}

/// One variable's copies in one direction at one directive.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct TransferSite {
    pub directive: Span,
    pub name: String,
    pub to_device: bool,
    pub clause: DataClause,
}

/// The sums over the copies of one [`TransferSite`].
#[derive(Default)]
pub struct TransferStats {
    /// The item as written.
    pub text: String,
    pub ends_dynamically: bool,
    /// The stack of the first copy.
    pub stack: HostStack,
    /// The host's loop around the directive.
    pub repeated_by: Option<Span>,
    pub counts: CopyCounts,
    pub time: Duration,
}

/// The starts of the histories that share a byte with `host`.
fn starts_within(histories: &BTreeMap<u64, History>, host: &Range<u64>) -> Vec<u64> {
    let before = histories.range(..host.end).rev();
    before
        .take_while(|(_, history)| history.host.end > host.start)
        .map(|(start, _)| *start)
        .collect()
}

fn containing(histories: &BTreeMap<u64, History>, address: u64) -> Option<&History> {
    let (_, history) = histories.range(..=address).next_back()?;
    history.host.contains(&address).then_some(history)
}

impl Tracker {
    /// `files` are the names that spans use.
    pub fn new(
        states: HostStates,
        stacks: Rc<StackTable>,
        executable: PathBuf,
        files: Vec<Arc<str>>,
    ) -> Self {
        Self {
            states,
            lines: DebugInfo::new(executable.clone(), files),
            stacks,
            statics: LazyCell::new(Box::new(move || Statics::new(&executable))),
            histories: vec![BTreeMap::new()],
            device: 0,
            changes: 0,
            pointer_holders: BTreeSet::new(),
            traffic: BTreeMap::new(),
            has_gaps: false,
        }
    }

    pub fn select_device(&mut self, device: usize) {
        self.device = device;
        self.histories.resize_with(self.histories.len().max(device + 1), BTreeMap::new);
    }

    /// The line at which the host last wrote, or freed, at or near `address`.
    pub fn writer(&self, address: u64) -> Option<Span> {
        let (code, stack) = self.last_write(address)?;
        self.lines.line_of_call(code).or_else(|| stack.frames().into_iter().find_map(|it| it.span))
    }

    /// The stack of that write.
    pub fn writer_stack(&self, address: u64) -> Vec<Frame> {
        let frames =
            |(code, stack): (u64, HostStack)| stack.around(self.lines.frames_of_call(code));
        self.last_write(address).map(frames).unwrap_or_default()
    }

    fn last_write(&self, address: u64) -> Option<(u64, HostStack)> {
        Some(match self.states.writer(address)? {
            Writer::Code(code) => (code, HostStack::Unknown),
            Writer::Stack(number) => (self.stacks.writing_code(number)?, self.stacks.stack(number)),
        })
    }

    /// The line at which the host wrote the byte at `address`, if it has since the last copy.
    pub fn writer_since_copy(&self, address: u64) -> Option<Span> {
        let is = |state| self.states.is(address, state);
        self.writer(address).filter(|_| is(HostState::Written) || is(HostState::Ahead))
    }

    /// The history of `address` on the selected device.
    pub fn history(&self, address: u64) -> Option<&History> {
        containing(&self.histories[self.device], address)
    }

    pub fn history_mut(&mut self, address: u64) -> Option<&mut History> {
        let start = self.history(address)?.host.start;
        let history = self.histories[self.device].get_mut(&start)?;
        self.changes += 1;
        history.changed = self.changes;
        Some(history)
    }

    /// Each device that has a history of an address, from the one that changed last.
    pub(super) fn histories_at(&self, address: u64) -> Vec<(usize, &History)> {
        let all = self.histories.iter().enumerate();
        let mut found: Vec<_> = all
            .filter_map(|(device, histories)| Some((device, containing(histories, address)?)))
            .collect();
        found.sort_by_key(|(_, history)| std::cmp::Reverse(history.changed));
        found
    }

    pub(super) fn has_history(&self, host: &Range<u64>) -> bool {
        self.histories.iter().any(|histories| !starts_within(histories, host).is_empty())
    }

    /// Takes `host` out of the histories, but for those of the mappings that `stay`, by their device.
    /// Returns the ranges of the mappings that stay.
    fn displace(&mut self, host: &Range<u64>, stay: impl Fn(usize) -> bool) -> Vec<Range<u64>> {
        let mut stayed = Vec::new();
        for (device, histories) in self.histories.iter_mut().enumerate() {
            for start in starts_within(histories, host) {
                if histories[&start].is_mapped && stay(device) {
                    stayed.push(histories[&start].host.clone());
                    continue;
                }
                let Some(old) = histories.remove(&start) else { continue };
                for rest in [old.host.start..host.start, host.end..old.host.end] {
                    if !rest.is_empty() && old.mapping.is_some() {
                        let kept = History { host: rest.clone(), ..old.clone() };
                        histories.insert(rest.start, kept);
                    } else if !rest.is_empty() {
                        self.states.clear(rest);
                    }
                }
            }
        }
        stayed
    }

    fn insert(&mut self, history: History) {
        self.changes += 1;
        let history = History { changed: self.changes, ..history };
        self.histories[self.device].insert(history.host.start, history);
    }

    /// Starts a history in place of any others of its memory, whose bytes get `state`.
    pub(super) fn open(&mut self, history: History, state: HostState) {
        let device = self.device;
        self.displace(&history.host, |other| other != device);
        self.states.set(history.host.clone(), state);
        self.insert(history);
    }

    /// Watches memory that no mapping holds. Its `bytes` are needed if any is to be `Garbage`.
    pub fn watch(&mut self, host: Range<u64>, state: HostState, bytes: Option<Vec<u8>>) {
        self.open(History { host: host.clone(), ..History::default() }, state);
        bytes.inspect(|bytes| self.states.remember(host.start, bytes, state));
    }

    /// The program's code at `caller` has begun a new object at `host`, so all that was known of that
    /// memory is about another.
    pub(super) fn begin_object(&mut self, host: &Range<u64>, caller: u64) {
        for mapped in self.displace(host, |_| true) {
            let address = mapped.start.max(host.start);
            let reuse = Reuse {
                ended: self.writer(address).filter(|_| self.states.is(address, HostState::Freed)),
                begun: self.lines.line_of_call(caller),
            };
            for history in
                self.histories.iter_mut().filter_map(|histories| histories.get_mut(&mapped.start))
            {
                history.reuse.get_or_insert(reuse.clone());
            }
        }
        self.states.clear(host.clone());
    }

    /// Watches a copy that the host has made of the bytes at `source`, as far as it is not watched yet.
    pub(super) fn watch_copy(&mut self, mut host: Range<u64>, source: u64, span: Option<Span>) {
        let origin = self.histories_at(source).first().map(|(_, history)| (*history).clone());
        for histories in &self.histories {
            let next = histories.range(host.start + 1..).next();
            host.end = next.map_or(host.end, |(start, _)| host.end.min(*start));
        }
        if self.histories_at(host.start).iter().any(|(_, history)| history.is_mapped) {
            return self.states.replace(host, &[HostState::Unwatched], HostState::Shared);
        }
        let (copied_on_host, origin) = (span, origin.unwrap_or_default());
        let history = History { host, copied_on_host, is_mapped: false, reuse: None, ..origin };
        self.open(history, HostState::Shared);
    }

    /// Joins the histories of the mappings that `mapping` has taken in. Returns the ranges that no
    /// mapping had before.
    pub(super) fn widen_mapping(&mut self, mapping: &Mapping) -> Vec<Range<u64>> {
        let host = mapping.piece.host.clone();
        let mapped: RangeSet<u64> = self.displace(&host, |_| true).into_iter().collect();
        let added: Vec<_> = mapped.gaps(&host).collect();
        added.iter().for_each(|range| self.states.set(range.clone(), HostState::Shared));
        let histories = &mut self.histories[self.device];
        let old =
            starts_within(histories, &host).into_iter().filter_map(|it| histories.remove(&it));
        let latest = old.max_by_key(|history| history.changed).unwrap_or_default();
        let (name, mapping) = (mapping.name.clone(), Some(mapping.clone()));
        self.insert(History { host, name, mapping, is_repeat: false, dropped: None, ..latest });
        added
    }

    /// Starts the history of a new mapping, which inherits what earlier ones have left stale or unset.
    pub fn begin_mapping(&mut self, mapping: &Mapping, stack: &HostStack) {
        let host = mapping.piece.host.clone();
        let earlier =
            self.histories_at(host.start).into_iter().find(|(_, history)| !history.is_mapped);
        let before = earlier.map(|(_, history)| history.clone());
        let is_whole = |history: &History| history.host == host && history.copied_on_host.is_none();
        let known = before.clone().filter(|known| {
            is_whole(known)
                && known.mapping.as_ref().is_some_and(|mapping| mapping.piece.host == host)
        });
        let is_repeat = known.is_some()
            && self.history(host.start).is_some()
            && parts(host.clone())
                .all(|part| are_all(self.states.states(&part), HostState::Shared as u8));
        // A directive that maps the same input afresh each time round means to start over.
        let dropped = known.filter(|known| {
            matches!(mapping.clause, DataClause::Copy | DataClause::CopyIn)
                && known.mapping.as_ref().is_some_and(|before| before.span != mapping.span)
                && self.states.has(host.clone(), HostState::Behind)
        });
        let has_garbage = self.states.has(host.clone(), HostState::Garbage);
        let (unset, device) = (before.filter(|_| has_garbage), self.device);
        let mut elsewhere = self.displace(&host, |other| other != device);
        // What another device has mapped keeps its states. So does what was dropped, for the copy to
        // pass them on to the device.
        elsewhere.extend(dropped.is_some().then(|| host.clone()));
        elsewhere.sort_by_key(|range| range.start);
        let mut start = host.start;
        for kept in elsewhere.into_iter().chain(Some(host.end..host.end)) {
            self.states.update_parts(start..kept.start, |_, states, _| match has_garbage {
                true => (states.iter_mut().filter(|state| **state != HostState::Garbage as u8))
                    .for_each(|state| *state = HostState::Shared as u8),
                false => states.fill(HostState::Shared as u8),
            });
            start = start.max(kept.end).min(host.end);
        }
        self.insert(History {
            host,
            name: mapping.name.clone(),
            mapped_by: stack.clone(),
            is_repeat,
            is_mapped: true,
            mapping: Some(mapping.clone()),
            copied_back: unset.as_ref().and_then(|history| history.copied_back.clone()),
            unset_origin: unset.and_then(|history| history.unset_origin),
            dropped: dropped.map(|history| Box::new(History { dropped: None, ..history })),
            ..History::default()
        });
    }
}
