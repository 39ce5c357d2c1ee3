//! Runs a region's checked variant, and reads what its hooks have seen.

mod areas;
mod log;

use std::mem::offset_of;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use zerocopy::{FromZeros, IntoBytes};

use self::areas::{Area, may_write};
pub use self::log::Problem;
use self::log::{AREAS, Head, WITNESSES};
use super::kernels::{Calls, Compiled};
use super::{Launch, Runtime};
use crate::codegen::{DEPTH, Flavor, Site};
use crate::ir::Kernel;

/// The first time that a site had a problem.
#[derive(Clone)]
pub struct Report {
    pub problem: Problem,
    pub site: usize,
    pub address: u64,
    pub area: Area,
    pub iteration: [i64; DEPTH],
    /// For a race, the other access: its site, and its iteration once that is known.
    pub other_site: usize,
    pub other_iteration: Option<[i64; DEPTH]>,
    /// The two are in different gangs.
    pub across_gangs: bool,
    /// That of the operation which was not waited for.
    pub tag: u16,
    /// Of the dimension that a subscript has left.
    pub extent: u64,
    kernel: usize,
    other_word: u64,
}

pub struct Observations {
    compiled: Arc<Compiled>,
    pub reports: Vec<Report>,
    /// The memory in which bytes have become newer than the host's, with the site of one such write.
    pub renewed: Vec<(Range<u64>, usize)>,
    /// The same, for memory that the kernels have written and that `Launch::written` leaves out.
    pub unforeseen: Vec<(Range<u64>, usize)>,
    /// The device had no room for some of the checks.
    pub incomplete: bool,
    /// Unset local memory has been read, and the results have proved not to depend on it.
    pub ignores_blanks: bool,
    /// The checked kernels' time, on a GPU.
    pub time_ns: u64,
}

impl Observations {
    pub fn sites(&self) -> &[Site] {
        &self.compiled.sites
    }
}

impl Runtime<'_> {
    /// With `earlier` observations of the same inputs, it only fills in the other parties of their races.
    /// Local memory starts with `blank` in each byte.
    pub fn probe(
        &mut self,
        launch: &Launch,
        earlier: Option<&mut Observations>,
        blank: u8,
    ) -> Result<Observations> {
        let mut calls = self.calls(launch, Flavor::Checked, true)?;
        let mut seen = Observations {
            compiled: calls.compiled.clone(),
            reports: Vec::new(),
            renewed: Vec::new(),
            unforeseen: Vec::new(),
            incomplete: false,
            ignores_blanks: false,
            time_ns: 0,
        };
        for (_, memory) in &calls.temporaries {
            self.seat.memory.track(memory.start, memory.end - memory.start)?;
            if launch.work_item().is_some() {
                self.seat.memory.device.fill(memory.start, blank, memory.end - memory.start)?;
            }
        }
        let mut races: Vec<&mut Report> = earlier
            .into_iter()
            .flat_map(|earlier| &mut earlier.reports)
            .filter(|report| report.other_word != 0)
            .collect();
        for (position, kernel) in launch.translated.schedule.probes.iter().enumerate() {
            let witnesses = races
                .iter_mut()
                .filter(|race| race.kernel == position)
                .take(WITNESSES)
                .map(|race| &mut **race)
                .collect();
            self.probe_kernel(launch, &mut calls, (position, kernel), witnesses, &mut seen)?;
        }
        seen.unforeseen = seen.renewed.clone();
        seen.unforeseen.retain(|(range, _)| !may_write(launch, range));
        seen.unforeseen.sort_by_key(|(range, _)| range.start);
        seen.unforeseen.dedup_by_key(|(range, _)| range.start);
        self.finish_calls(launch, calls, false)?;
        Ok(seen)
    }

    fn probe_kernel(
        &mut self,
        launch: &Launch,
        calls: &mut Calls,
        (position, kernel): (usize, &Kernel),
        witnesses: Vec<&mut Report>,
        seen: &mut Observations,
    ) -> Result<()> {
        let sorted = self.areas(launch, calls, kernel, &mut seen.incomplete)?;
        let areas = Area::listed(launch, calls, kernel, &sorted);
        let mut table = areas.iter().map(|area| self.logged(area)).collect::<Result<Vec<_>>>()?;

        let addresses = self.seat.memory.device.addresses();
        let mut head = Head {
            witness_count: witnesses.len() as u64,
            area_count: areas.len() as u64,
            first_sorted: kernel.parameters.len() as u64,
            memory_start: addresses.start,
            memory_end: addresses.end,
            own_tag: self.seat.queues.own().map_or(0, |own| own.tag().into()),
            ..Head::new_zeroed()
        };
        for tag in self.seat.queues.unordered().map(|operation| usize::from(operation.tag())) {
            head.unordered[tag / 64] |= 1 << (tag % 64);
        }
        for (race, slot) in witnesses.iter().zip(&mut head.witnesses) {
            (slot.address, slot.own) = (race.address, race.other_word);
        }
        let log = self.seat.memory.allocate(AREAS + table.as_bytes().len() as u64)?;
        let device = &mut self.seat.memory.device;
        device.fill(log, 0, AREAS)?;
        device.upload(log, head.as_bytes())?;
        device.upload(log + AREAS, table.as_bytes())?;

        let call = &mut calls.list[position];
        call.arguments.push(log.into());
        device.start_clock()?;
        let time = device
            .launch(call.kernel, call.shape, &mut call.arguments)
            .and_then(|()| device.finish());
        seen.time_ns += time
            .map_err(|error| self.faulted(launch, error))?
            .map_or(0, |time| time.as_nanos() as u64);

        let device = &mut self.seat.memory.device;
        device.download(log, &mut head.as_mut_bytes()[..offset_of!(Head, unordered)])?;
        device.download(log + AREAS, table.as_mut_bytes())?;
        for report in head.reports.iter().take(head.report_count as usize) {
            seen.reports.push(Report {
                problem: Problem::from_repr(report.problem).context("the log was overwritten")?,
                site: report.site as usize,
                address: report.address,
                area: Area::reported(launch, &areas, report),
                iteration: report.iteration,
                other_site: report.other_site(),
                other_iteration: None,
                across_gangs: report.is_across_gangs(call.shape.lanes.into()),
                tag: report.own as u16,
                extent: report.own,
                kernel: position,
                other_word: report.other,
            });
        }
        for (race, witness) in witnesses.into_iter().zip(&head.witnesses) {
            race.other_iteration = (witness.problem != 0).then_some(witness.iteration);
        }
        for (area, logged) in areas.iter().zip(&table).filter(|(area, _)| area.temporary.is_none())
        {
            let site = (logged.renewed as usize).checked_sub(1);
            seen.renewed.extend(site.map(|site| (area.range.clone(), site)));
        }
        sorted
            .values()
            .filter(|area| area.shadow != 0)
            .for_each(|area| self.seat.memory.free(area.shadow));
        self.seat.memory.free(log);
        Ok(())
    }
}
