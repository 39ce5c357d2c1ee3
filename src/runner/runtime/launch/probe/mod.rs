//! Runs a region's checked variant, and reads what its hooks have seen.

mod areas;
mod blocks;
mod log;
mod shadow;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use rangemap::RangeSet;
use zerocopy::{FromZeros, IntoBytes};

pub use self::areas::Area;
use self::areas::{find_exclusive, mark_areas, may_write, reachable_areas};
use self::blocks::{Blocks, allocate_shadows};
pub use self::log::Problem;
use self::log::{
    AREAS, CLOCK_BYTES, FIRST_REPORT, LogHeader, Origin, REPORTS, SLOTS, WITNESSES, ZEROS,
};
use self::shadow::ShadowLayout;
use super::fault::explain_fault;
use super::{CompiledModule, KernelCalls, Launch, LaunchId, Launcher};
use crate::base::ranges::set_of;
use crate::compiler::codegen::{DEPTH, Flavor, Site};
use crate::model::ir::{Kernel, ThreadScope, VarId};
use crate::model::plan::KernelFacts;
use crate::runner::runtime::queues::{AsyncOperation, PendingOperations, Use};

/// The first occurrence of a problem at one site of a checked kernel.
#[derive(Clone)]
pub struct ProbeReport {
    pub problem: Problem,
    pub site: usize,
    /// If the site is in a routine, the calls that led there, for [`Site::calls`].
    pub call: usize,
    /// For an unset or a stale value, these say where it was read, which may be before it is used.
    pub address: u64,
    pub area: Area,
    /// The site that read an unset or a stale value. None for a scalar that was never assigned.
    pub read_site: Option<usize>,
    /// Where an unset value has been copied to.
    pub target: Option<Area>,
    pub iteration: [i64; DEPTH],
    /// For a race, the other access: its site, and its call and iteration once those are known.
    pub other_site: usize,
    pub other_call: Option<usize>,
    pub other_iteration: Option<[i64; DEPTH]>,
    /// Whether the two accesses of a race are in different gangs.
    pub across_gangs: bool,
    /// For a race within a group of work-items, the site of the last barrier between the two accesses.
    pub barrier: Option<usize>,
    /// The operation that was not waited for.
    pub pending: Option<AsyncOperation>,
    /// The extent of the dimension that a subscript has left.
    pub extent: u64,
    kernel: usize,
    other_word: u64,
}

/// Why some of a launch's accesses were not checked.
#[derive(Clone, Copy, PartialEq)]
pub enum UncheckedReason {
    OutOfMemory,
    TooManySites,
    TooManyReports,
    TooManyBarriers,
    /// The launch has overwritten memory of which no copy was kept, so it cannot be repeated.
    InputsLost,
}

/// What the checked variant of a launch has seen.
pub struct Observations {
    compiled: Arc<CompiledModule>,
    pub reports: Vec<ProbeReport>,
    /// The first report of [`Problem::NonFinite`], which is no fault of the launch, and so not in `reports`.
    pub non_finite: Option<ProbeReport>,
    /// The memory in which bytes have become newer than the host's, with the site of one such write.
    pub renewed: Vec<(Range<u64>, usize)>,
    /// The part of `renewed` that the launch's variables did not predict, so `Launch::written` lacks it.
    pub unpredicted_writes: Vec<(Range<u64>, usize)>,
    /// The memory that may have been written: the flagged blocks of large areas, and all of small ones.
    pub written: RangeSet<u64>,
    /// The blocks in which no race could be seen.
    pub unshadowed: RangeSet<u64>,
    pub unchecked: Option<UncheckedReason>,
    /// Unset local memory has been read, and the results have proved not to depend on it.
    pub ignores_unset_locals: bool,
    /// The checked kernels' time, on a GPU.
    pub time_ns: u64,
}

/// Why the checked variant is being run.
pub enum Pass<'a> {
    First,
    /// A run from the same inputs, which leaves the validity of the program's data alone.
    Repeat,
    /// A repeat that fills in the other parties of these observations' races.
    Witness(&'a mut Observations),
}

/// One kernel's part in a [`Pass`].
struct KernelPass<'a> {
    position: usize,
    kernel: &'a Kernel,
    is_repeat: bool,
    window: &'a RangeSet<u64>,
    witnesses: Vec<&'a mut ProbeReport>,
}

impl ProbeReport {
    /// For [`Problem::PastBounds`]: the number of the site's dimension, its extent and its lower bound.
    pub fn dimension(&self) -> (usize, i64, i64) {
        (self.extent as u8 as usize, (self.extent >> 8) as i64, self.other_word as i64)
    }

    pub fn at_site(&self, site: usize) -> Self {
        Self { site, ..self.clone() }
    }

    pub fn is_race(&self) -> bool {
        matches!(self.problem, Problem::Race | Problem::SameValue)
    }
}

impl Observations {
    pub fn sites(&self) -> &[Site] {
        &self.compiled.sites
    }
}

impl Launcher<'_> {
    /// Runs the checked variant of a launch. In large areas, it looks for races only within `window`.
    /// Each byte of local memory starts as `local_fill`.
    pub fn probe(
        &mut self,
        launch: &Launch,
        pass: Pass,
        window: &RangeSet<u64>,
        local_fill: u8,
    ) -> Result<Observations> {
        let mut calls = self.calls(launch, Flavor::Checked, true)?;
        let mut seen = Observations {
            compiled: calls.compiled.clone(),
            reports: Vec::new(),
            non_finite: None,
            renewed: Vec::new(),
            unpredicted_writes: Vec::new(),
            written: RangeSet::new(),
            unshadowed: RangeSet::new(),
            unchecked: Site::overflow(&calls.compiled.sites)
                .then_some(UncheckedReason::TooManySites),
            ignores_unset_locals: false,
            time_ns: 0,
        };
        for (_, memory) in &calls.temporaries {
            self.queues.memory.track(memory.start, memory.end - memory.start)?;
            if launch.work_item().is_some() {
                self.queues.memory.device.fill(
                    memory.start,
                    local_fill,
                    memory.end - memory.start,
                )?;
            }
        }
        let is_repeat = !matches!(pass, Pass::First);
        let mut races: Vec<&mut ProbeReport> = match pass {
            Pass::Witness(earlier) => {
                earlier.reports.iter_mut().filter(|report| report.is_race()).collect()
            }
            _ => Vec::new(),
        };
        races.sort_by_key(|race| race.problem);
        for (position, kernel) in launch.translated.schedule.checked_kernels.iter().enumerate() {
            let in_kernel = races.iter_mut().filter(|race| race.kernel == position);
            let witnesses = in_kernel.take(WITNESSES).map(|race| &mut **race).collect();
            let pass = KernelPass { position, kernel, is_repeat, window, witnesses };
            self.probe_kernel(launch, &mut calls, pass, &mut seen)?;
        }
        if Site::overflow(seen.sites()) {
            seen.written.extend(set_of(launch.written.clone()));
        }
        seen.unpredicted_writes = seen.renewed.clone();
        seen.unpredicted_writes.retain(|(range, _)| !may_write(launch, range));
        seen.unpredicted_writes.sort_by_key(|(range, _)| range.start);
        seen.unpredicted_writes.dedup_by_key(|(range, _)| range.start);
        self.finish_calls(launch, calls, false)?;
        Ok(seen)
    }

    fn probe_kernel(
        &mut self,
        launch: &Launch,
        calls: &mut KernelCalls,
        KernelPass { position, kernel, is_repeat, window, witnesses }: KernelPass,
        seen: &mut Observations,
    ) -> Result<()> {
        let memory = &*self.queues.memory;
        let KernelFacts { smallest_access, smallest_store, has_epochs, ref exclusive } =
            launch.facts().kernels[position];
        let stores = (kernel, smallest_store);
        let mut sorted =
            reachable_areas(memory, self.present, launch, calls, stores, &mut seen.unchecked);
        let (shape, sites) = (calls.list[position].shape, calls.compiled.sites.len());
        if !is_repeat {
            find_exclusive(launch, (kernel, shape), exclusive, &mut sorted);
        }
        let is_serial = !self.assumptions_hold(launch, kernel);
        let layout = ShadowLayout::new(launch, (kernel, has_epochs), shape, sites, is_serial);

        let area_count = kernel.parameters.len() + 1 + sorted.len();
        let flags_at = AREAS + (area_count * size_of::<log::Area>()) as u64;
        let flag_count: u64 =
            sorted.values().flat_map(|area| &area.blocks).map(Blocks::count).sum();
        let seen_at = flags_at + flag_count.next_multiple_of(8);
        let clocks_at = seen_at + (4 * sites as u64).next_multiple_of(8);
        let clocks = SLOTS + 2 * shape.gang_count() + shape.count(ThreadScope::Lane);
        let end = clocks_at + u64::from(calls.compiled.synchronizes) * clocks * CLOCK_BYTES;
        let log = self.queues.memory.allocate(end)?;
        let mut next_flags = log + flags_at;
        for blocks in sorted.values_mut().flat_map(|area| &mut area.blocks) {
            blocks.flags = next_flags;
            next_flags += blocks.count();
        }
        let mark_shift = smallest_access.ilog2();
        if !is_repeat {
            mark_areas(&mut self.queues, launch, &mut sorted, mark_shift, &mut seen.unchecked)?;
        }
        let shadows = allocate_shadows(self.queues.memory, &mut sorted, window, seen)?;
        let areas = Area::listed(launch, calls, kernel, &sorted);
        let mut table: Vec<_> =
            areas.iter().map(|area| area.logged(self.queues.memory, is_repeat)).collect();
        if !witnesses.is_empty() {
            table.iter_mut().for_each(|area| area.shadowed_bytes = 0);
        }
        let addresses = self.queues.memory.device.addresses();
        let mut header = LogHeader {
            witness_count: witnesses.len() as u64,
            area_count: areas.len() as u64,
            first_sorted: kernel.parameters.len() as u64,
            memory_start: addresses.start,
            memory_end: addresses.end,
            mark_shift: mark_shift.into(),
            seen: log + seen_at,
            clocks: log + clocks_at,
            shifts: layout.shifts,
            ..LogHeader::new_zeroed()
        };
        for (race, slot) in witnesses.iter().zip(&mut header.witnesses) {
            (slot.address, slot.first) = (race.address, race.other_word);
        }
        let device = &mut self.queues.memory.device;
        device.fill(log + ZEROS, 0, end - ZEROS)?;
        device.upload(log, header.as_bytes())?;
        device.upload(log + AREAS, table.as_bytes())?;

        let call = &mut calls.list[position];
        call.arguments.push(log.into());
        device.start_clock()?;
        let time = device
            .launch(call.kernel, call.shape, &mut call.arguments)
            .and_then(|()| device.finish());
        seen.time_ns += time
            .map_err(|error| explain_fault(self.plan, vec![LaunchId::of(launch)], error))?
            .map_or(0, |time| time.as_nanos() as u64);

        let device = &mut self.queues.memory.device;
        device.download(log, header.as_mut_bytes())?;
        let mut returned = vec![0; (seen_at - AREAS) as usize];
        device.download(log + AREAS, &mut returned)?;
        let (entries, flags) = returned.split_at((flags_at - AREAS) as usize);
        table.as_mut_bytes().copy_from_slice(entries);
        let mut reports =
            vec![log::Report::new_zeroed(); REPORTS.min(header.report_count as usize)];
        if !reports.is_empty() {
            device.download(log + FIRST_REPORT, reports.as_mut_bytes())?;
        }
        let decoder = LogDecoder {
            launch,
            variables: &calls.compiled.variables,
            areas: &areas,
            sorted: &sorted,
            base: addresses.start,
            layout,
            pending: &self.queues.state.pending,
            mark_shift,
        };
        // A subscript that has left its dimension may have led to another iteration's element.
        if reports.iter().any(|report| report.problem != Problem::NonFinite as u64) {
            let exclusive = sorted.values().filter(|area| area.is_exclusive);
            seen.unshadowed.extend(set_of(exclusive.map(|area| area.range.clone())));
        }
        for report in &reports {
            match decoder.report(report, position)? {
                report if report.problem != Problem::NonFinite => seen.reports.push(report),
                report => drop(seen.non_finite.get_or_insert(report)),
            }
        }
        seen.unchecked = (seen.unchecked)
            .or((header.is_out_of_epochs != 0).then_some(UncheckedReason::TooManyBarriers))
            .or((header.report_count > REPORTS as u64).then_some(UncheckedReason::TooManyReports));
        for (race, witness) in witnesses.into_iter().zip(&header.witnesses) {
            let found =
                (witness.problem != 0).then_some((witness.call as usize, witness.iteration));
            (race.other_call, race.other_iteration) = found.unzip();
        }
        for (area, logged) in areas.iter().zip(&table).filter(|(area, _)| area.temporary.is_none())
        {
            let site = (logged.renewed as usize).checked_sub(1);
            seen.renewed.extend(site.map(|site| (area.range.clone(), site)));
        }
        for area in sorted.values().filter(|area| area.may_be_written && area.temporary.is_none()) {
            seen.written.extend(match &area.blocks {
                Some(blocks) => {
                    set_of(blocks.flagged(&flags[(blocks.flags - log - flags_at) as usize..]))
                }
                None => set_of([area.range.clone()]),
            });
        }
        shadows.into_iter().for_each(|shadow| self.queues.memory.free(shadow));
        sorted.values().flat_map(|area| &area.marks).try_for_each(|marks| {
            marks.collect(self.queues.memory, &mut self.queues.state.pending)
        })?;
        self.queues.memory.free(log);
        Ok(())
    }
}

/// What the numbers in one kernel's log stand for.
struct LogDecoder<'a> {
    launch: &'a Launch<'a>,
    variables: &'a [VarId],
    areas: &'a [Area],
    sorted: &'a BTreeMap<u64, Area>,
    /// Where device memory starts.
    base: u64,
    layout: ShadowLayout,
    pending: &'a PendingOperations,
    mark_shift: u32,
}

impl LogDecoder<'_> {
    fn unwaited_operation(&self, logged: &log::Report) -> Option<AsyncOperation> {
        let start = logged.address >> self.mark_shift << self.mark_shift;
        let element = start..start.saturating_add(1 << self.mark_shift);
        self.pending.conflict(&element, Use::from_repr(logged.first as u8)?).cloned()
    }

    fn report(&self, logged: &log::Report, kernel: usize) -> Result<ProbeReport> {
        let problem = Problem::from_repr(logged.problem).context("the log was overwritten")?;
        let locate = |origin: &Origin| {
            Area::of_origin(self.launch, self.variables, self.sorted, self.base, origin)
        };
        let has_origin = matches!(problem, Problem::Unset | Problem::Old | Problem::UnsetCopied);
        let origin = has_origin.then(|| Origin::from(logged.first));
        let target = (problem == Problem::UnsetCopied).then(|| locate(&logged.second.into()).0);
        let (area, address) = origin.as_ref().map_or_else(
            || (Area::reported(self.launch, self.variables, self.areas, logged), logged.address),
            locate,
        );
        Ok(ProbeReport {
            problem,
            site: logged.site as usize,
            call: logged.call as usize,
            address,
            area,
            read_site: origin.and_then(|origin| origin.site),
            iteration: logged.iteration,
            other_site: if target.is_some() { 0 } else { self.layout.site(logged.second) },
            other_call: None,
            other_iteration: None,
            across_gangs: self.layout.is_across_gangs(logged.first, logged.second),
            barrier: (logged.barrier >> 32 > self.layout.epoch(logged.second))
                .then_some(logged.barrier as u32 as usize),
            target,
            pending: (problem == Problem::Unwaited)
                .then(|| self.unwaited_operation(logged))
                .flatten(),
            extent: logged.first,
            kernel,
            other_word: logged.second,
        })
    }
}
