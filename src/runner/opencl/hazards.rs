//! Commands that use the same bytes of a buffer with nothing to order them.
//!
//! Which bytes a kernel reads is not known, and pipelines give kernels and copies different parts of
//! one buffer. So a kernel's read counts only against a write of the whole buffer.

use std::ops::Range;

use super::commands::Command;
use super::order::Stamp;
use crate::ranges::overlap;
use crate::recording::{Finding, Kind};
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

/// What commands have lately done to one buffer.
#[derive(Default)]
pub struct Touches(Vec<Touch>);

struct Touch {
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

impl Touches {
    /// The finding is for an earlier command that this one clashes with. `name` is the buffer's.
    pub fn add(
        &mut self,
        name: &str,
        command: &Command,
        range: Range<u64>,
        how: Use,
    ) -> Option<Finding> {
        let new = Touch { range, how, stamp: command.stamp, span: command.span.clone() };
        let mut unordered = self.0.iter().filter(|old| !command.clock.has(old.stamp));
        let finding = unordered.find(|old| old.spoils(&new) || new.spoils(old)).map(|old| {
            let verb = |how: Use| if how == Use::Write { "writes" } else { "reads" };
            let own = verb(how);
            let message =
                format!("this command {own} `{name}` while another may still be working on it");
            Finding {
                variable: Some(name.into()),
                labels: vec![(old.span.clone(), format!("this one {} it", verb(old.how)))],
                notes: vec!["Put the earlier command's event in the later one's wait list.".into()],
                ..Finding::new(Kind::MissingWait, new.span.clone(), message)
            }
        });
        self.0.retain(|old| {
            !(command.clock.has(old.stamp) && old.range == new.range && old.how == how)
        });
        self.0.drain(..self.0.len().saturating_sub(REMEMBERED));
        self.0.push(new);
        finding
    }
}
