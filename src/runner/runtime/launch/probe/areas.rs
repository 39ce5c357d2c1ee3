//! The ranges of device memory that a checked kernel may reach.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::Result;

use super::UncheckedReason;
use super::blocks::Blocks;
use super::log::{self, Origin, PRIVATE, Problem};
use crate::base::ranges::overlap;
use crate::compiler::analysis::Shape;
use crate::model::ir::{Kernel, Passing, Spread, ThreadScope, VarId};
use crate::runner::runtime::launch::Access;
use crate::runner::runtime::launch::facts::granule;
use crate::runner::runtime::queues::{Marks, Queues};
use crate::runner::runtime::{KernelCalls, Launch, Mapping, Memory, PresentTable};

/// A range of device memory that holds one mapping or one variable.
#[derive(Clone, Default)]
pub struct Area {
    pub range: Range<u64>,
    /// The private or local variable whose memory it is.
    pub temporary: Option<VarId>,
    pub access: Access,
    pub(super) may_be_written: bool,
    /// Whether no two iterations can share any of its bytes, so that it needs no shadow.
    pub(super) is_exclusive: bool,
    pub(super) shadow: u64,
    /// The base-2 logarithm of the bytes that share their shadow words.
    pub(super) shift: u32,
    /// The start of the whole mapping or variable, of which a parameter's area may be a part.
    origin: u64,
    pub(super) blocks: Option<Blocks>,
    pub(super) marks: Option<Marks>,
    instances: Option<Instances>,
}

/// The instances of a variable of which each gang, worker or lane has one.
#[derive(Clone, Copy)]
struct Instances {
    team: ThreadScope,
    stride: u64,
    bytes: u64,
}

/// Stands for the address of a thread's own variable, which an origin leaves out.
const PRIVATE_START: u64 = 1 << 12;

impl Area {
    fn private(launch: &Launch, var: VarId, start: u64) -> Self {
        let range = start..start + launch.size(&launch.module[var].ty);
        Self { range, temporary: Some(var), ..Self::default() }
    }

    /// The instance that holds `address`, or else the whole area.
    fn around(&self, address: u64) -> Self {
        let Some(Instances { stride, bytes, .. }) = self.instances else { return self.clone() };
        let start = address - (address - self.range.start) % stride;
        Self { range: start..start + bytes, ..self.clone() }
    }

    /// The area that a report names by its number.
    pub(super) fn reported(
        launch: &Launch,
        variables: &[VarId],
        areas: &[Self],
        report: &log::Report,
    ) -> Self {
        let &log::Report { problem, address, area: number, first: start, .. } = report;
        if number & PRIVATE != 0 {
            return Self::private(launch, variables[(number - PRIVATE) as usize], start);
        }
        let refusals = [Problem::Outside, Problem::Unmapped, Problem::Consequence];
        let is_outside = refusals.iter().any(|&refusal| refusal as u64 == problem);
        let area = &areas[number as usize];
        let inside = if is_outside { start } else { address };
        if area.range.contains(&inside) { area.around(inside) } else { area.clone() }
    }

    /// The area and the address of an origin. Device memory starts at `base`.
    pub(super) fn of_origin(
        launch: &Launch,
        variables: &[VarId],
        sorted: &BTreeMap<u64, Self>,
        base: u64,
        origin: &Origin,
    ) -> (Self, u64) {
        if let Some(var) = origin.private.map(|number| variables[number]) {
            return (Self::private(launch, var, PRIVATE_START), PRIVATE_START + origin.offset);
        }
        let address = base + origin.offset;
        let area = sorted.range(..=address).next_back().map(|(_, area)| area.around(address));
        (area.unwrap_or_default(), address)
    }

    /// The areas as the log lists them: one for each of the kernel's parameters, an empty one, and all in order.
    pub(super) fn listed(
        launch: &Launch,
        calls: &KernelCalls,
        kernel: &Kernel,
        sorted: &BTreeMap<u64, Self>,
    ) -> Vec<Self> {
        let of_parameters = kernel.parameters.iter().map(|parameter| {
            let bound = launch.captures().find(|(capture, ..)| capture.var == parameter.var);
            let (bound, access) =
                bound.map(|(.., bound)| (bound.memory.clone(), bound.access)).unwrap_or_default();
            let temporary = calls
                .temporaries
                .iter()
                .find(|(var, _)| *var == parameter.var)
                .map(|(_, memory)| memory.clone());
            let Some(range) = temporary.or(bound) else { return Self::default() };
            let whole = sorted
                .range(..=range.start)
                .next_back()
                .map(|(_, area)| area.clone())
                .filter(|whole| range.end <= whole.range.end)
                .unwrap_or_default();
            Self { range, access, ..whole }
        });
        of_parameters.chain([Self::default()]).chain(sorted.values().cloned()).collect()
    }

    /// The area's entry in the log. A repeat must not change the validity of the program's data.
    pub(super) fn logged(&self, memory: &Memory, is_repeat: bool) -> log::Area {
        let &Area {
            range: Range { start, end }, temporary, access, shadow, shift, instances, ..
        } = self;
        let blocks = self.blocks.clone().unwrap_or_default();
        let (marks, group_flags) = self.marks.as_ref().map_or((0, 0), Marks::origins);
        let validity = memory.validity(start);
        let validity = validity.filter(|_| !is_repeat || temporary.is_some()).unwrap_or(0);
        let is_plain = validity != 0 && shadow == 0 && marks == 0 && access != Access::WriteOnly;
        let uses = memory.use_marks(start);
        let is_shadowed =
            validity != 0 && shadow != 0 && blocks.slots == 0 && marks == 0 && uses == [0; 2];
        let is_rewritable = self.is_exclusive && is_plain && uses == [0; 2];
        let Instances { team, stride, bytes: instance_bytes } =
            instances.unwrap_or(Instances { team: ThreadScope::Gang, stride: 0, bytes: 0 });
        log::Area {
            start,
            end,
            validity,
            shadow,
            shift: shift.into(),
            origin: self.origin,
            block_shift: blocks.shift.into(),
            written: blocks.flags,
            slots: blocks.slots,
            renewed: 0,
            marks,
            group_flags,
            plain_bytes: if is_plain && instances.is_none() { end - start } else { 0 },
            shadowed_bytes: if is_shadowed && instances.is_none() { end - start } else { 0 },
            rewritable_bytes: if is_rewritable { end - start } else { 0 },
            stride,
            instance_bytes,
            team: team as u64,
            forbidden: match access {
                Access::ReadWrite => 0,
                Access::WriteOnly => 1,
                Access::ReadOnly => 2,
            },
            is_exclusive: self.is_exclusive.into(),
            is_temporary: temporary.is_some().into(),
            uses,
        }
    }
}

/// The areas that a kernel may reach, by their starts. They have no shadows yet.
pub(super) fn reachable_areas(
    memory: &Memory,
    present: &PresentTable,
    launch: &Launch,
    calls: &KernelCalls,
    (kernel, smallest_store): (&Kernel, u64),
    unchecked: &mut Option<UncheckedReason>,
) -> BTreeMap<u64, Area> {
    let instances = |var: VarId| {
        let parameter = kernel.parameters.iter().find(|parameter| parameter.var == var)?;
        let Passing::Scratch { per: team, bytes } = &parameter.passing else { return None };
        let stride = launch.size_of(bytes).filter(|&bytes| bytes > 0)?;
        let bytes = launch.local_instances(var).map_or(stride, |(_, bytes)| bytes);
        Some(Instances { team: *team, stride, bytes })
    };
    let area = |range: Range<u64>, temporary: Option<VarId>| {
        let instances = temporary.and_then(instances);
        (range.start, Area { origin: range.start, range, temporary, instances, ..Area::default() })
    };
    let around = |range: &Range<u64>| {
        let mapping = present.at_device(range.start).filter(|mapping| !mapping.borrowed);
        mapping.map(Mapping::device_range).or_else(|| memory.data(range.start))
    };
    let mut areas: BTreeMap<u64, Area> = if launch.work_item().is_some() {
        // A work-item can name only its arguments, whose sizes are known to the byte.
        launch.reached.iter().map(|range| area(range.clone(), None)).collect()
    } else if !launch.is_confined && launch.follows_addresses() {
        all_data(memory, present).map(|range| area(range, None)).collect()
    } else {
        launch.reached.iter().filter_map(around).map(|range| area(range, None)).collect()
    };
    areas.extend(calls.temporaries.iter().map(|(var, memory)| area(memory.clone(), Some(*var))));

    let written = launch.captures().filter(|(_, binding, _)| binding.written);
    let finest = written
        .map(|(capture, ..)| granule(launch.module, &launch.module[capture.var].ty, 0))
        .min()
        .unwrap_or(1);
    let is_shared = |var: VarId| {
        let parameter = kernel.parameters.iter().find(|parameter| parameter.var == var);
        parameter.is_some_and(|parameter| {
            matches!(
                parameter.passing,
                Passing::Address
                    | Passing::Scratch { per: ThreadScope::Worker | ThreadScope::Gang, .. }
            )
        })
    };
    for area in areas.values_mut() {
        let size = match area.temporary {
            Some(var) if is_shared(var) => granule(launch.module, &launch.module[var].ty, 0),
            None if may_write(launch, &area.range) => finest,
            _ => continue,
        };
        (area.may_be_written, area.shift) = (true, size.min(smallest_store).ilog2());
        area.blocks = Blocks::of(&area.range).filter(|_| area.temporary.is_none());
    }
    let is_used = |area: &&Area| area.may_be_written || is_in(&launch.reached, &area.range);
    let lacks_validity =
        |area: &Area| !area.range.is_empty() && memory.validity(area.range.start).is_none();
    if areas.values().filter(is_used).any(lacks_validity) {
        *unchecked = Some(UncheckedReason::OutOfMemory);
    }
    areas
}

/// Notes the areas that a kernel of this shape reaches only through its `exclusive` arrays, if at all.
pub(super) fn find_exclusive(
    launch: &Launch,
    (kernel, shape): (&Kernel, Shape),
    exclusive: &BTreeMap<VarId, Vec<Spread>>,
    areas: &mut BTreeMap<u64, Area>,
) {
    if launch.aliased || launch.follows_addresses() {
        return;
    }
    let is_exclusive = |var| {
        exclusive.get(&var).is_some_and(|spreads| shape.is_spanned_by(spreads))
            || kernel.parameters.iter().all(|parameter| parameter.var != var)
    };
    for area in areas.values_mut().filter(|area| area.may_be_written && area.temporary.is_none()) {
        let mut reaching = launch.captures().filter(|(.., bound)| {
            bound.memory.as_ref().is_some_and(|memory| overlap(memory, &area.range))
        });
        area.is_exclusive = reaching.all(|(capture, ..)| is_exclusive(capture.var));
    }
}

/// Each mapping's device memory, and all other data that the program has allocated.
fn all_data(memory: &Memory, present: &PresentTable) -> impl Iterator<Item = Range<u64>> {
    let mappings = || present.iter().filter(|mapping| !mapping.borrowed);
    let allocations = mappings().filter_map(|mapping| memory.allocation(mapping.device));
    let mapped: HashSet<u64> = allocations.map(|allocation| allocation.start).collect();
    let others = memory.tracked().filter(move |range| !mapped.contains(&range.start));
    others.chain(mappings().map(Mapping::device_range))
}

/// Gives marks to the areas in which the launch may meet another queue's work, now or later.
pub(super) fn mark_areas(
    queues: &mut Queues,
    launch: &Launch,
    areas: &mut BTreeMap<u64, Area>,
    shift: u32,
    unchecked: &mut Option<UncheckedReason>,
) -> Result<()> {
    // An address that is kept in data may lead anywhere.
    let is_open = launch.captures().any(|(_, binding, _)| binding.deep);
    for area in areas.values_mut().filter(|area| area.temporary.is_none()) {
        let is_reached = is_in(&launch.reached, &area.range);
        if (is_reached || is_open) && Marks::are_needed(&queues.state.pending, &area.range) {
            area.marks = Marks::new(queues.memory, &queues.state.pending, &area.range, shift)?;
            *unchecked = unchecked.or(area.marks.is_none().then_some(UncheckedReason::OutOfMemory));
        }
    }
    Ok(())
}

pub(super) fn may_write(launch: &Launch, range: &Range<u64>) -> bool {
    is_in(&launch.written, range)
}

/// Whether `range` shares a byte with one of some `sorted` ranges.
fn is_in(sorted: &[Range<u64>], range: &Range<u64>) -> bool {
    let next = sorted.partition_point(|other| other.end <= range.start);
    sorted.get(next).is_some_and(|other| overlap(other, range))
}
