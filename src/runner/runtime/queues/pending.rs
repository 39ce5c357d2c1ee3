//! The asynchronous operations that a checked run must take to be still under way.
//!
//! An operation is pending until the host has waited for it, and is ordered before another only through
//! their queues. The memory that each uses is kept to the byte, so that only real overlaps count. When
//! the host waits, the footprints of the completed operations are dropped.

use std::ops::Range;

use rangemap::RangeSet;

use super::footprints::{BLOCK, ByteSet, Footprint, Footprints, Use};
use super::names::QueueNames;
use crate::base::ranges::overlap;
use crate::base::source::Span;
use crate::runner::ordering::{Clock, QueueOrder, Stamp};
use crate::runner::runtime::{HostStack, HostState, HostStates};

#[derive(Clone)]
pub struct AsyncOperation {
    /// Counts all asynchronous operations, from 1.
    pub(super) serial: u64,
    pub(super) stamp: Stamp,
    pub queue: i32,
    pub span: Option<Span>,
    pub stack: HostStack,
}

#[derive(Default)]
pub struct PendingOperations {
    order: QueueOrder<i32>,
    footprints: Footprints,
    /// The operations that some queue has been told to wait for.
    awaited: Clock,
    last_serial: u64,
    /// The current operation if it is asynchronous, and all that is complete once it is.
    current: Option<(AsyncOperation, Clock)>,
    /// The device memory that the current launch has used, if that is wanted even of a synchronous one.
    pub(super) launch_uses: Option<Vec<(Use, Range<u64>)>>,
}

impl PendingOperations {
    /// The operations that are complete once `queues` are empty.
    pub(super) fn work_in(&self, queues: &[i32], names: &QueueNames) -> Clock {
        let mut work = if queues.is_empty() { self.order.all() } else { Clock::default() };
        for queue in queues.iter().filter_map(|&queue| names.resolve(queue)) {
            work.join(&self.order.when_drained(queue));
        }
        work
    }

    /// Starts an operation on `queue`, which waits for the operations in `after`.
    pub(super) fn begin_async(
        &mut self,
        queue: i32,
        after: &Clock,
        span: Option<Span>,
        stack: HostStack,
    ) {
        self.awaited.join(after);
        self.last_serial += 1;
        let (stamp, clock) = self.order.enqueue(queue, after);
        self.current =
            Some((AsyncOperation { serial: self.last_serial, stamp, queue, span, stack }, clock));
    }

    /// Starts a synchronous operation, before which the host waits for the operations in `after`.
    /// The host may use the bytes of their copies again, which are those outside the `device` range.
    pub(super) fn begin_sync(
        &mut self,
        after: Option<&Clock>,
        device: &Range<u64>,
        states: &mut HostStates,
    ) {
        self.current = None;
        let Some(after) = after else { return };
        let done = self.footprints.take(|operation| after.has(operation.stamp));
        for copy in done.iter().filter(|footprint| !device.contains(&footprint.block)) {
            for range in copy.ranges() {
                states.replace(
                    range,
                    &[HostState::Leaving, HostState::Arriving],
                    HostState::Shared,
                );
            }
            self.guard_host_bytes(copy.block..copy.block + BLOCK, HostState::Shared, states);
        }
        // No later operation can conflict with an earlier one now, so the clocks can start afresh.
        if self.footprints.is_empty() {
            (self.order, self.awaited) = Default::default();
        }
    }

    /// Whether the current operation is asynchronous.
    pub fn is_async(&self) -> bool {
        self.current.is_some()
    }

    /// The queue of the current operation, if it is asynchronous.
    pub(super) fn queue(&self) -> Option<i32> {
        self.current.as_ref().map(|(operation, _)| operation.queue)
    }

    /// Whether [`Self::record`] has a use for what the current launch reads and writes.
    pub(super) fn records_uses(&self) -> bool {
        self.is_async() || self.launch_uses.is_some()
    }

    /// Whether no pending operation uses any memory.
    pub fn is_empty(&self) -> bool {
        self.footprints.is_empty()
    }

    /// The uses of `range` by pending operations that nothing orders before the current one.
    pub(super) fn unordered(&self, range: &Range<u64>) -> impl Iterator<Item = &Footprint> {
        self.footprints.within(range.clone()).filter(|footprint| {
            self.current.as_ref().is_none_or(|(_, clock)| !clock.has(footprint.operation.stamp))
        })
    }

    /// A pending operation that forbids the current one to use `range` in this way.
    pub fn conflict(&self, range: &Range<u64>, how: Use) -> Option<&AsyncOperation> {
        let found = self.unordered(range).find(|footprint| footprint.how.conflicts_with(how));
        found.map(|footprint| &footprint.operation)
    }

    /// The parts of `range` that the current operation must not read.
    pub fn unordered_writes(&self, range: &Range<u64>) -> RangeSet<u64> {
        let writes = self.unordered(range).filter(|footprint| footprint.writes());
        writes.flat_map(|footprint| ranges_within(footprint, range)).collect()
    }

    /// A pending copy that uses a byte of the host's memory, preferably one that writes it.
    pub fn copy_using(&self, address: u64) -> Option<&AsyncOperation> {
        let copies = self.footprints.within(address..address + 1);
        copies
            .max_by_key(|copy| (copy.how as u8, copy.operation.serial))
            .map(|copy| &copy.operation)
    }

    /// Keeps the host off the bytes of `range` that pending operations use. Only bytes in the `free`
    /// state or in `Leaving` change.
    pub fn guard_host_bytes(&self, range: Range<u64>, free: HostState, states: &mut HostStates) {
        for footprint in self.footprints.within(range.clone()) {
            let state = if footprint.writes() { HostState::Arriving } else { HostState::Leaving };
            for part in ranges_within(footprint, &range) {
                states.replace(part, &[free, HostState::Leaving], state);
            }
        }
    }

    /// Records a use by the current operation, and returns a pending operation that it conflicts with.
    pub fn access(&mut self, range: &Range<u64>, writes: bool) -> Option<AsyncOperation> {
        let how = if writes { Use::Write } else { Use::Read };
        let conflict = self.conflict(range, how).cloned();
        if let Some((operation, _)) = &self.current {
            self.footprints.add_range(operation, how, range, &self.awaited);
        }
        conflict
    }

    /// Records that the current launch uses some `bytes` of one block.
    pub(super) fn record(&mut self, how: Use, block: u64, bytes: ByteSet) {
        if let Some(uses) = &mut self.launch_uses {
            uses.extend(bytes.ranges(block).map(|range| (how, range)));
        }
        if let Some((operation, _)) = &self.current {
            let footprint = Footprint { operation: operation.clone(), how, block, bytes };
            self.footprints.add(footprint, &self.awaited);
        }
    }

    /// Forgets the uses of device memory that is being freed.
    pub(super) fn forget(&mut self, range: &Range<u64>) {
        self.footprints.forget(range);
    }
}

fn ranges_within(footprint: &Footprint, range: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let used = footprint.ranges().filter(move |used| overlap(used, range));
    used.map(move |used| used.start.max(range.start)..used.end.min(range.end))
}
