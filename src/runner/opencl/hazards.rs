//! Commands that use the same bytes of a buffer with nothing to order them.
//!
//! Which bytes a kernel reads is not known, and pipelines give kernels and copies different parts of
//! one buffer. So a kernel's read counts only against a write of the whole buffer.

use std::ops::Range;

use super::buffers::{Buffer, overlap};
use super::commands::Command;
use super::order::Stamp;
use crate::recording::{Finding, Kind};
use crate::runner::Server;
use crate::source::Span;

/// How many unfinished touches of a buffer are remembered.
const REMEMBERED: usize = 64;
/// A write may leave so many bytes at either end as they were, and still count as one of the whole.
const SLACK: u64 = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Read,
    Write,
    /// Of some part of the range.
    KernelRead,
}

pub struct Touch {
    range: Range<u64>,
    how: Use,
    stamp: Stamp,
    span: Span,
}

impl Touch {
    fn spoils(&self, other: &Self) -> bool {
        let (own, its) = (&self.range, &other.range);
        let covers = own.start <= its.start + SLACK && own.end + SLACK >= its.end;
        self.how == Use::Write && overlap(own, its) && (other.how != Use::KernelRead || covers)
    }
}

impl Server<'_> {
    /// `range` is in the buffer's store.
    pub(super) fn touch(
        &mut self,
        command: &Command,
        buffer: &Buffer,
        range: Range<u64>,
        how: Use,
    ) {
        // A user event orders commands by what the host does later.
        if self.checks.is_none() || self.opencl.queues.has_had_gates {
            return;
        }
        let new = Touch { range, how, stamp: command.stamp, span: command.span.clone() };
        let store = self.opencl.buffers.store(buffer);
        let mut unordered = store.touches.iter().filter(|old| !command.clock.has(old.stamp));
        if let Some(old) = unordered.find(|old| old.spoils(&new) || new.spoils(old)) {
            let verb = |how: Use| if how == Use::Write { "writes" } else { "reads" };
            let (name, own) = (&store.name, verb(how));
            let message =
                format!("this command {own} `{name}` while another may still be working on it");
            self.runtime.findings.push(Finding {
                variable: Some(name.clone()),
                labels: vec![(old.span.clone(), format!("this one {} it", verb(old.how)))],
                notes: vec!["Put the earlier command's event in the later one's wait list.".into()],
                ..Finding::new(Kind::MissingWait, new.span.clone(), message)
            });
        }
        store.touches.retain(|old| {
            !(command.clock.has(old.stamp) && old.range == new.range && old.how == how)
        });
        store.touches.drain(..store.touches.len().saturating_sub(REMEMBERED));
        store.touches.push(new);
    }
}
