//! Runs a region's checked variant, and reads what its hooks have seen.
//!
//! The layout of the log is that of `acc_log` in `codegen/c/probe.h`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::kernels::{Calls, Compiled};
use super::launch::Access;
use super::words::{bytes, words};
use super::{Launch, Runtime};
use crate::codegen::{DEPTH, Flavor, Site};
use crate::ir::{Kernel, Module, Passing, Team, Type, VarId};

const REPORT_WORDS: usize = 6 + DEPTH;
const REPORTS: usize = 128;
const WITNESSES: usize = 16;
const COUNTS: usize = 7;
const UNORDERED: usize = COUNTS + (REPORTS + WITNESSES) * REPORT_WORDS;
const HEAD_WORDS: usize = UNORDERED + (1 << 10);
const AREAS_OFFSET: u64 = 8 * HEAD_WORDS as u64 + (4 << 13) + (2 << 16);
const AREA_WORDS: usize = 11;
/// `ACC_PRIVATE_AREA`.
const PRIVATE: u64 = 1 << 32;
/// A writer and two readers.
const SHADOW_BYTES: u64 = 24;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Problem {
    Outside,
    Unmapped,
    Unset,
    Old,
    Race,
    SameValue,
    /// An iteration read a scalar that it had not written.
    CarriedIn,
    /// An iteration wrote such a scalar.
    CarriedOut,
    /// Another queue may still be working on it.
    Unwaited,
    /// The work-item is at a barrier, or at the kernel's end, and its group's first is at another.
    Diverged,
    Misaligned,
    /// The buffer's flags do not allow it.
    Forbidden,
    /// A subscript, which stands for the address, lies outside an inner dimension of its array.
    PastDimension,
}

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

#[derive(Clone, Default)]
pub struct Area {
    pub range: Range<u64>,
    /// The private or local variable whose memory it is.
    pub temporary: Option<VarId>,
    pub access: Access,
    shadow: u64,
    shift: u64,
    /// For a work-group's local memory: how far apart the instances are, and their size.
    instances: Option<(u64, u64)>,
}

impl Area {
    /// The area that a report's words name. Of local memory, that is the instance in question.
    fn reported(launch: &Launch, areas: &[Self], words: &[u64]) -> Self {
        let (is_outside, address, number, start) =
            (words[0] == Problem::Outside as u64, words[2], words[3], words[4]);
        if number & PRIVATE != 0 {
            let var = VarId((number - PRIVATE) as usize);
            let range = start..start + launch.size(&launch.module[var].ty);
            return Self { range, temporary: Some(var), ..Self::default() };
        }
        let area = areas[number as usize].clone();
        let Some((stride, bytes)) = area.instances else { return area };
        let start =
            if is_outside { start } else { address - (address - area.range.start) % stride };
        Self { range: start..start + bytes, ..area }
    }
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
            self.memory.track(memory.start, memory.end - memory.start)?;
            if launch.work_item().is_some() {
                self.memory.device.fill(memory.start, blank, memory.end - memory.start)?;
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
        let own = kernel.parameters.iter().map(|parameter| {
            let bound = launch.captures().find(|(capture, ..)| capture.var == parameter.var);
            let (bound, access) =
                bound.map(|(.., bound)| (bound.memory.clone(), bound.access)).unwrap_or_default();
            let temporary = calls
                .temporaries
                .iter()
                .find(|(var, _)| *var == parameter.var)
                .map(|(_, memory)| memory.clone());
            let Some(range) = temporary.or(bound) else { return Area::default() };
            let whole = sorted
                .range(..=range.start)
                .next_back()
                .map(|(_, area)| area.clone())
                .filter(|whole| range.end <= whole.range.end)
                .unwrap_or_default();
            let skipped = if whole.shadow == 0 {
                0
            } else {
                ((range.start - whole.range.start) >> whole.shift) * SHADOW_BYTES
            };
            Area { range, access, shadow: whole.shadow + skipped, ..whole }
        });
        let areas: Vec<Area> =
            own.chain([Area::default()]).chain(sorted.values().cloned()).collect();

        let addresses = self.memory.device.addresses();
        let mut head = vec![
            0,
            witnesses.len() as u64,
            areas.len() as u64,
            kernel.parameters.len() as u64,
            addresses.start,
            addresses.end,
        ];
        head.push(self.queues.own().map_or(0, |own| own.tag().into()));
        head.resize(HEAD_WORDS, 0);
        for tag in self.queues.unordered().map(|operation| usize::from(operation.tag())) {
            head[UNORDERED + tag / 64] |= 1 << (tag % 64);
        }
        for (race, slot) in
            witnesses.iter().zip(head[COUNTS + REPORTS * REPORT_WORDS..].chunks_mut(REPORT_WORDS))
        {
            (slot[2], slot[4]) = (race.address, race.other_word);
        }
        let mut table = Vec::new();
        for Area { range, temporary, access, shadow, shift, instances } in &areas {
            let tags = if self.queues.is_idle() || temporary.is_some() {
                None
            } else {
                self.memory.tags(range.start)?
            };
            let (validity, tags) =
                (self.memory.validity(range.start).unwrap_or(0), tags.unwrap_or(0));
            let forbidden = match access {
                Access::ReadWrite => 0,
                Access::WriteOnly => 1,
                Access::ReadOnly => 2,
            };
            let is_plain = validity != 0 && *shadow == 0 && tags == 0 && forbidden != 1;
            let plain = if is_plain && instances.is_none() { range.end - range.start } else { 0 };
            let (stride, bytes) = instances.unwrap_or_default();
            table.extend([range.start, range.end, validity, *shadow, *shift, 0, tags, plain]);
            table.extend([stride, bytes, forbidden]);
        }
        let log = self.memory.allocate(AREAS_OFFSET + 8 * table.len() as u64)?;
        let device = &mut self.memory.device;
        device.fill(log, 0, AREAS_OFFSET)?;
        device.upload(log, &bytes(&head))?;
        device.upload(log + AREAS_OFFSET, &bytes(&table))?;

        let call = &mut calls.list[position];
        call.arguments.push(log.into());
        device.start_clock()?;
        let time = device
            .launch(call.kernel, call.shape, &mut call.arguments)
            .and_then(|()| device.finish());
        seen.time_ns += time
            .map_err(|error| self.faulted(launch, error))?
            .map_or(0, |time| time.as_nanos() as u64);

        let thread_bits = if call.shape.lanes > 1024 { 12 } else { 10 };
        let head = self.words(log, UNORDERED)?;
        let iteration = |words: &[u64]| std::array::from_fn(|depth| words[6 + depth] as i64);
        let mut entries = head[COUNTS..].chunks(REPORT_WORDS);
        for words in entries.clone().take(REPORTS.min(head[0] as usize)) {
            use Problem::*;
            seen.reports.push(Report {
                problem: [
                    Outside,
                    Unmapped,
                    Unset,
                    Old,
                    Race,
                    SameValue,
                    CarriedIn,
                    CarriedOut,
                    Unwaited,
                    Diverged,
                    Misaligned,
                    Forbidden,
                    PastDimension,
                ][words[0] as usize],
                site: words[1] as usize,
                address: words[2],
                area: Area::reported(launch, &areas, words),
                iteration: iteration(words),
                other_site: (words[5] >> 3) as usize % (1 << 13),
                other_iteration: None,
                across_gangs: (words[4] ^ words[5]) >> (38 + thread_bits) != 0,
                tag: words[4] as u16,
                extent: words[4],
                kernel: position,
                other_word: words[5],
            });
        }
        for (race, words) in witnesses.into_iter().zip(entries.by_ref().skip(REPORTS)) {
            race.other_iteration = (words[0] != 0).then(|| iteration(words));
        }
        for (area, words) in
            areas.iter().zip(self.words(log + AREAS_OFFSET, table.len())?.chunks(AREA_WORDS))
        {
            seen.renewed.extend(
                (words[5] != 0 && area.temporary.is_none())
                    .then(|| (area.range.clone(), words[5] as usize - 1)),
            );
        }
        sorted
            .values()
            .filter(|area| area.shadow != 0)
            .for_each(|area| self.memory.free(area.shadow));
        self.memory.free(log);
        Ok(())
    }

    /// All data on the device by its start, with fresh shadow memory for what the kernel may write.
    fn areas(
        &mut self,
        launch: &Launch,
        calls: &Calls,
        kernel: &Kernel,
        incomplete: &mut bool,
    ) -> Result<BTreeMap<u64, Area>> {
        let area = |range: Range<u64>, temporary: Option<VarId>| {
            let instances = temporary.and_then(|var| launch.local_instances(var));
            (range.start, Area { range, temporary, instances, ..Area::default() })
        };
        let mut areas: BTreeMap<u64, Area> =
            self.memory.tracked().map(|range| area(range, None)).collect();
        for mapping in self.present.iter().filter(|mapping| !mapping.borrowed) {
            self.memory
                .allocation(mapping.device)
                .and_then(|allocation| areas.remove(&allocation.start));
            areas.extend([area(mapping.device_range(), None)]);
        }
        // A work-item can name only its arguments, whose sizes are known to the byte.
        if launch.work_item().is_some() {
            areas = launch.reached.iter().map(|range| area(range.clone(), None)).collect();
        }
        areas
            .extend(calls.temporaries.iter().map(|(var, memory)| area(memory.clone(), Some(*var))));

        let written = launch.captures().filter(|(_, binding, _)| binding.written);
        let finest = written
            .map(|(capture, ..)| granule(launch.module, &launch.module[capture.var].ty, 0))
            .min()
            .unwrap_or(1);
        // A work-item may write smaller parts through a cast.
        let item = launch.work_item().map_or(&[][..], |item| &item.body);
        let stores = launch.module.reachable(item).filter_map(|stmt| stmt.parts().place);
        let stored = stores.filter(|place| place.owner().is_none());
        let stored = stored.map(|place| granule(launch.module, &place.ty, 3)).min().unwrap_or(8);
        let is_shared = |var: VarId| {
            let parameter = kernel.parameters.iter().find(|parameter| parameter.var == var);
            parameter.is_some_and(|parameter| {
                matches!(
                    parameter.passing,
                    Passing::Address | Passing::Scratch { per: Team::Worker | Team::Gang, .. }
                )
            })
        };
        for area in areas.values_mut() {
            let Range { start, end } = area.range;
            let size = match area.temporary {
                Some(var) if is_shared(var) => granule(launch.module, &launch.module[var].ty, 0),
                None if may_write(launch, &area.range) => finest,
                _ => continue,
            };
            let size = size.min(stored);
            let bytes = (end - start).div_ceil(size) * SHADOW_BYTES;
            match self.memory.try_allocate(bytes)? {
                Some(shadow) => {
                    self.memory.device.fill(shadow, 0, bytes)?;
                    (area.shadow, area.shift) = (shadow, size.ilog2().into());
                    *incomplete |= self.memory.validity(start).is_none();
                }
                None => *incomplete = true,
            }
        }
        Ok(areas)
    }

    fn words(&mut self, address: u64, count: usize) -> Result<Vec<u64>> {
        let mut raw = vec![0; 8 * count];
        self.memory.device.download(address, &mut raw)?;
        Ok(words(&raw))
    }
}

fn may_write(launch: &Launch, range: &Range<u64>) -> bool {
    let next = launch.written.partition_point(|written| written.end <= range.start);
    launch.written.get(next).is_some_and(|written| written.start < range.end)
}

/// The size of the smallest number in a type, or in what it points to within a few steps.
fn granule(module: &Module, ty: &Type, depth: usize) -> u64 {
    match ty {
        Type::Array(element, _) => granule(module, element, depth),
        Type::Pointer(target) if depth < 3 => granule(module, target, depth + 1),
        Type::Record(_) => module
            .fields(ty)
            .iter()
            .map(|field| granule(module, &field.ty, depth))
            .min()
            .unwrap_or(8),
        _ => module.align(ty).unwrap_or(1).min(8),
    }
}
