//! The host's memory that a copy has not finished with, or has filled with unset values.
//!
//! A program that accscope has compiled reports its own accesses, to the byte. In any other, the whole
//! pages of such memory are guarded.

use std::ops::Range;

use anyhow::Result;

use super::api::Word;
use super::commands::Command;
use super::copies::Copy;
use super::order::Stamp;
use crate::ranges::overlap;
use crate::recording::{Change, Cure, Finding, Kind};
use crate::runner::Server;
use crate::runtime::{HostAccess, State, Validity};
use crate::source::Span;

/// How many loans are followed at once, and how many copies of unset values.
const REMEMBERED: usize = 256;

#[derive(Default)]
pub struct Loans {
    open: Vec<Loan>,
    unset: Vec<Loan>,
}

#[derive(Clone)]
struct Loan {
    host: Range<u64>,
    to_device: bool,
    stamp: Stamp,
    span: Span,
    name: String,
    /// The stretches of the host's memory that get values which nothing wrote.
    unset: Vec<Range<u64>>,
}

impl Loans {
    pub fn is_arriving(&self, host: &Range<u64>) -> bool {
        self.open.iter().any(|loan| !loan.to_device && overlap(&loan.host, host))
    }
}

impl Server<'_> {
    /// Follows the host's side of a copy or, if it is not the `programs_own` memory, of a mapping.
    pub(super) fn lend(
        &mut self,
        command: &Command,
        copy: &Copy,
        programs_own: bool,
    ) -> Result<()> {
        if self.checks.is_none() {
            return Ok(());
        }
        let Copy { buffer, host, to_device, .. } = copy;
        let unset = if programs_own && !to_device { self.unset(copy)? } else { Vec::new() };
        let loan = Loan {
            host: host.clone(),
            to_device: *to_device,
            stamp: command.stamp,
            span: command.span.clone(),
            name: self.opencl.buffers.store(buffer).name.clone(),
            unset,
        };
        let mut others =
            self.opencl.loans.open.iter().filter(|other| !command.clock.has(other.stamp));
        let clashes =
            |other: &&Loan| overlap(&other.host, host) && !(other.to_device && *to_device);
        if let Some(other) = others
            .find(clashes)
            .cloned()
            .filter(|_| programs_own && !self.opencl.queues.has_had_gates)
        {
            let finding = self.missing_wait(&other, command.span.clone(), "this command uses");
            self.runtime.findings.push(finding);
        }
        if command.blocks {
            return self.settle(loan);
        }
        match &mut self.runtime.tracker {
            Some(tracker) => {
                let state = if *to_device { State::Leaving } else { State::Arriving };
                tracker.watch(host.clone(), state, None)
            }
            None if programs_own => self.guard(command, &loan)?,
            None => {}
        }
        self.opencl.loans.open.push(loan);
        if self.opencl.loans.open.len() > REMEMBERED {
            let oldest = self.opencl.loans.open.remove(0);
            self.settle(Loan { unset: Vec::new(), ..oldest })?;
        }
        Ok(())
    }

    /// The runtime must be done with the pages first, since it may not touch them either.
    fn guard(&mut self, command: &Command, loan: &Loan) -> Result<()> {
        let (stores, queues) = (&self.opencl.buffers.stores, &self.opencl.queues);
        let is_shared = stores.values().any(|store| store.is_shared);
        let has_rival = self.opencl.loans.open.iter().any(|other| overlap(&other.host, &loan.host));
        if !is_shared && !has_rival && !queues.has_had_gates && !self.opencl.has_callbacks {
            self.on_object("clFinish", command.queue)?;
            let Range { start, end } = loan.host;
            let arguments = [start, end - start, loan.to_device.into()];
            self.link().invoke("accscope_guard", &mut arguments.map(Word))?;
        }
        Ok(())
    }

    /// Lifts the guards of memory that the runtime is about to be given.
    pub(super) fn unguard(&mut self, host: &Range<u64>) -> Result<()> {
        if self.opencl.loans.open.iter().any(|loan| overlap(&loan.host, host)) {
            self.link()
                .invoke("accscope_unguard", &mut [Word(host.start), Word(host.end - host.start)])?;
        }
        Ok(())
    }

    fn unset(&mut self, Copy { buffer, range, host, .. }: &Copy) -> Result<Vec<Range<u64>>> {
        const UNSET: u8 = Validity::Unset as u8;
        let validity =
            self.validity(buffer, range.start).filter(|_| self.runtime.tracker.is_some());
        let Some(validity) = validity else { return Ok(Vec::new()) };
        let mut marks = vec![0; (range.end - range.start) as usize];
        self.runtime.seat.memory.device.download(validity, &mut marks)?;
        let (mut stretches, mut start) = (Vec::new(), host.start);
        if marks.contains(&UNSET) {
            for run in marks.chunk_by(|a, b| a == b) {
                stretches.extend((run[0] == UNSET).then(|| start..start + run.len() as u64));
                start += run.len() as u64;
            }
        }
        Ok(stretches)
    }

    /// Gives the program back the memory of the copies that it has now waited for.
    pub(super) fn release_host_memory(&mut self) -> Result<()> {
        let (open, host) = (&self.opencl.loans.open, &self.opencl.schedule.host);
        let ended: Vec<Loan> = open.iter().filter(|loan| host.has(loan.stamp)).cloned().collect();
        ended.iter().try_for_each(|loan| self.unguard(&loan.host))?;
        self.opencl.loans.open.retain(|loan| !self.opencl.schedule.host.has(loan.stamp));
        ended.into_iter().try_for_each(|loan| self.settle(loan))
    }

    fn settle(&mut self, loan: Loan) -> Result<()> {
        let Loans { open, unset } = &mut self.opencl.loans;
        let is_lent = open.iter().any(|other| overlap(&other.host, &loan.host));
        let Some(tracker) = self.runtime.tracker.as_mut().filter(|_| !is_lent) else {
            return Ok(());
        };
        // A write by code that is not watched shows only in the bytes.
        let length = loan.host.end - loan.host.start;
        let bytes =
            loan.unset.first().map(|_| self.runtime.channel.read_all(loan.host.start, length));
        tracker.watch(loan.host.clone(), State::Unwatched, bytes.transpose()?);
        loan.unset.iter().for_each(|stretch| tracker.states.set(stretch.clone(), State::Garbage));
        unset.retain(|other| !overlap(&other.host, &loan.host));
        unset.drain(..unset.len().saturating_sub(REMEMBERED));
        unset.extend(Some(loan).filter(|loan| !loan.unset.is_empty()));
        Ok(())
    }

    /// What is wrong with an access that the program has reported, if OpenCL has to do with it.
    pub(in crate::runner) fn host_used(&mut self, access: &HostAccess) -> Option<Finding> {
        let Loans { open, unset } = &self.opencl.loans;
        let loans = if access.state == State::Garbage { unset } else { open };
        let loan = loans.iter().rfind(|loan| loan.host.contains(&access.address))?.clone();
        if access.state != State::Garbage {
            return Some(self.missing_wait(&loan, access.span.clone(), "the host uses"));
        }
        let (name, offset) = (loan.name, access.address - loan.host.start);
        let message = format!("the host reads a value from `{name}` that nothing wrote");
        Some(Finding {
            variable: Some(name),
            labels: vec![(loan.span, format!("it is byte {offset} of what this copies back"))],
            ..Finding::new(Kind::Uninitialized, access.span.clone(), message)
        })
    }

    /// The program has touched a guarded page, at a line that is not known.
    pub(super) fn guard_touched(&mut self, address: u64) {
        let loan = self.opencl.loans.open.iter().find(|loan| loan.host.contains(&address)).cloned();
        let finding = loan.map(|loan| self.missing_wait(&loan, loan.span.clone(), "the host uses"));
        self.runtime.findings.extend(finding);
    }

    fn missing_wait(&mut self, loan: &Loan, span: Span, deed: &str) -> Finding {
        let Loan { name, span: copy, to_device, .. } = loan;
        let way = if *to_device { "is being copied to" } else { "is being filled from" };
        let label = "this does not block, and nothing has waited for it";
        let cure = self.line(copy).and_then(|(start, line)| {
            let start = start + line.find("CL_FALSE")?;
            let bytes = start..start + "CL_FALSE".len();
            let change = Change::Replace { line: copy.clone(), bytes, text: "CL_TRUE".into() };
            Some(Cure { title: "make the copy block".into(), changes: vec![change] })
        });
        Finding {
            variable: Some(name.clone()),
            labels: Vec::from_iter((*copy != span).then(|| (copy.clone(), label.into()))),
            notes: vec!["Wait for the copy's event or finish its queue first.".into()],
            cures: Vec::from_iter(cure),
            ..Finding::new(Kind::MissingWait, span, format!("{deed} memory that {way} `{name}`"))
        }
    }
}
