//! The start and end of a launch: mapping its data, finding each captured variable on the device, and
//! releasing all that afterwards.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use anyhow::{Context, Result};

use super::binding_cache::BindingKey;
use super::members::{gather, mapped_members};
use super::{Bound, Launch, aliasing, outer_gangs};
use crate::base::ranges::overlap;
use crate::model::ir::{
    Capture, DataClause, Extent, Module, Sharing, Sizes, StmtKind, Type, VarId, statements,
};
use crate::model::plan::{Binding, Need, Translated};
use crate::runner::runtime::data::{self, Count, Item, Piece, transfer};
use crate::runner::runtime::devices::DeviceContext;
use crate::runner::runtime::profile::CopyReason;
use crate::runner::runtime::{Mapping, PresentTable, Runtime, portability, queues};

/// Prepares a launch of the region of this `number`. `items` are those of its data clauses, and
/// the others its directive's [`members`](crate::model::ir::Directive::members) and
/// [`implicit`](crate::model::ir::Directive::implicit) ones.
pub fn begin<'p>(
    runtime: &mut Runtime<'p>,
    number: usize,
    translated: &'p Translated,
    [items, members, reached]: [Vec<Item>; 3],
    mut words: Vec<u64>,
    sizes: Sizes<u64>,
) -> Result<Launch<'p>> {
    let module = &runtime.plan.modules[translated.module];
    for &key in &translated.region.linked {
        words.push(linked_address(runtime, key)?);
    }
    let all_gangs = |first| {
        outer_gangs(&translated.region, &words)
            .into_iter()
            .fold(first, |all: u64, count| all.saturating_mul(count.into()))
    };
    let sizes = Sizes { gangs: sizes.gangs.map(all_gangs), ..sizes };
    let held = data::enter(runtime, items, Count::Structured)?;
    let bound = read_scalars(runtime, module, translated, &words)?;
    let mut launch = Launch {
        number,
        device: runtime.device_number(),
        module,
        translated,
        bound,
        written: Vec::new(),
        reached: Vec::new(),
        is_confined: false,
        words,
        sizes,
        aliased: false,
        dangling: Vec::new(),
        held,
        copies: Vec::new(),
        descriptors: Default::default(),
    };

    let DeviceContext { present, managed, bindings, .. } = &runtime.context;
    let may_repeat = members.is_empty() && reached.is_empty() && managed.is_empty();
    let key = may_repeat
        .then(|| BindingKey::of([present.layout(), runtime.data_blocks.sections()], &launch));
    if !key.as_ref().is_some_and(|key| bindings.bind(key, &mut launch)) {
        launch = bind_afresh(runtime, launch, [members, reached], key)?;
    }
    if !runtime.context.queues.streams.overlaps() {
        launch.descriptors = read_descriptors(runtime, &launch)?.into();
    }

    let scalars = &mut runtime.context.memory.scalars;
    // A pointer in device memory may lead anywhere.
    if launch.captures().any(|(_, binding, _)| binding.deep && binding.written) {
        scalars.clear();
    }
    launch.written.iter().for_each(|range| scalars.forget(range.clone()));
    Ok(launch)
}

/// Binds a launch that the cache cannot, and keeps its bindings there under any `key`.
fn bind_afresh<'p>(
    runtime: &mut Runtime<'p>,
    mut launch: Launch<'p>,
    [members, reached]: [Vec<Item>; 2],
    key: Option<BindingKey>,
) -> Result<Launch<'p>> {
    let named = launch.held.len();
    let reachable = bind_all(runtime, &mut launch, members, reached)?;
    let aliased = aliasing::aliased_scalars(runtime, &launch, &reachable);
    if let Some(key) = key.filter(|_| aliased.is_empty() && launch.held.len() == named) {
        runtime.context.bindings.keep(key, &runtime.context.present, &launch);
    }
    if let Some((module, translated)) = aliasing::translation(runtime, &launch, aliased) {
        launch = Launch {
            module,
            translated,
            bound: read_scalars(runtime, module, translated, &launch.words)?,
            written: Vec::new(),
            reached: Vec::new(),
            aliased: true,
            dangling: Vec::new(),
            ..launch
        };
        bind_all(runtime, &mut launch, Vec::new(), Vec::new())?;
    }
    Ok(launch)
}

/// Where the host keeps a routine's global, or the device a string constant.
fn linked_address(runtime: &mut Runtime, key: u64) -> Result<u64> {
    let Some(bytes) = runtime.plan.strings.get(&key) else {
        let address = runtime.environment.exported.get(&key).copied();
        return address.context("a region ran before the file with its routine was started");
    };
    if let Some(&address) = runtime.context.strings.get(&key) {
        return Ok(address);
    }
    let address =
        runtime.queues().allocate_with(|memory| memory.allocate_data(bytes.len() as u64))?;
    runtime.context.memory.upload(address, bytes)?;
    runtime.context.strings.insert(key, address);
    Ok(address)
}

/// Maps what no clause has, and finds each capture on the device. Returns the result of [`find_reached`].
fn bind_all(
    runtime: &mut Runtime,
    launch: &mut Launch,
    mut members: Vec<Item>,
    reached: Vec<Item>,
) -> Result<Vec<Range<u64>>> {
    let mut implicit: Vec<Item> = (launch.captures())
        .filter_map(|(capture, binding, bound)| {
            implicit_item(runtime, launch, capture, binding, bound)
        })
        .collect();
    let present = runtime.present();
    let is_absent = |piece: &Piece| {
        present.holding(piece).or_else(|| present.containing(piece.slot?)).is_none()
    };
    members.retain(|member| member.pieces.iter().all(is_absent));
    portability::check_implicit(runtime, launch, &implicit, &members);
    implicit.append(&mut members);
    hold(runtime, launch, implicit)?;
    for item in reached {
        let is_absent = |piece| runtime.present().holding(piece).is_none();
        if item.clause == DataClause::Attach || item.pieces.iter().all(is_absent) {
            hold(runtime, launch, vec![item])?;
        }
    }
    gather(runtime, launch)?;
    for position in 0..launch.bound.len() {
        launch.bound[position] = bind(runtime, launch, position)?;
    }
    let reachable = find_reached(runtime.present(), launch);
    if !runtime.is_serial {
        runtime.heap().share_with_launch(launch)?;
    }
    Ok(reachable)
}

/// Maps `items` for the launch, and attaches the pointers in them through which sections were mapped earlier.
fn hold(runtime: &mut Runtime, launch: &mut Launch, items: Vec<Item>) -> Result<()> {
    for item in data::enter(runtime, items, Count::Structured)? {
        let members = mapped_members(runtime, &item)?;
        launch.held.extend(data::enter(runtime, vec![members], Count::Structured)?);
        launch.held.push(item);
    }
    Ok(())
}

pub fn end(runtime: &mut Runtime, launch: Launch) -> Result<()> {
    runtime.context.bindings.spare = launch.bound;
    launch.copies.into_iter().try_for_each(|copy| runtime.queues().free_when_idle(copy))?;
    data::exit(runtime, &launch.held, Count::Structured)
}

/// The value of [`Launch::descriptors`].
fn read_descriptors(runtime: &mut Runtime, launch: &Launch) -> Result<BTreeMap<u64, Vec<u8>>> {
    let layouts = launch.module.records.iter().filter_map(|record| record.layout.as_ref().ok());
    let has_any = layouts.flat_map(|layout| &layout.fields).any(|field| field.shape.is_stored());
    let DeviceContext { present, memory, .. } = &mut runtime.context;
    let reached = launch.reached.iter().filter(|_| has_any);
    let mappings = reached.filter_map(|range| present.at_device(range.start));
    let holders = mappings.filter(|mapping| present.links(mapping).next().is_some());
    holders.map(|holder| Ok((holder.device, memory.read(&holder.device_range())?))).collect()
}

/// Fetches the value of every captured scalar and pointer, in one exchange with the program.
fn read_scalars(
    runtime: &mut Runtime,
    module: &Module,
    translated: &Translated,
    words: &[u64],
) -> Result<Vec<Bound>> {
    let captures = &translated.region.captures;
    let length = |capture: &Capture| {
        let ty = Some(&module[capture.var].ty).filter(|ty| ty.is_scalar());
        ty.and_then(|ty| module.size(ty)).unwrap_or(0)
    };
    // A scalar may be named by its device address.
    let is_on_device = |runtime: &Runtime, capture: &Capture| {
        runtime.memory().allocation(words[capture.address.0]).is_some()
            && !runtime.is_serial
            && !runtime.context.is_managed(words[capture.address.0])
    };
    let read = |capture: &Capture| {
        let length = Some(length(capture)).filter(|&it| it > 0 && !is_on_device(runtime, capture));
        (words[capture.address.0], length.unwrap_or(0))
    };
    let reads = Vec::from_iter(captures.iter().map(read));
    let mut queues = runtime.queues();
    for &(address, length) in &reads {
        queues.wait_for_downloads(&(address..address.saturating_add(length)), None)?;
    }
    let mut bound = std::mem::take(&mut runtime.context.bindings.spare);
    bound.clear();
    bound.resize(captures.len(), Bound::default());
    runtime.channel.read_scalars(&reads, bound.iter_mut().map(|it| &mut it.argument))?;
    for ((capture, binding), index) in captures.iter().zip(&translated.schedule.bindings).zip(0..) {
        let argument = &mut bound[index].argument;
        let address = words[capture.address.0];
        let (_, read_bytes) = reads[index];
        if read_bytes == 0 && length(capture) > 0 {
            read_device_scalar(runtime, address, &mut argument.0[..length(capture) as usize])?;
        } else if let (Need::Value, Sharing::Mapped) = (&binding.need, capture.sharing)
            && let Some(mapping) = runtime.present().holding(&Piece::whole(address, 1))
        {
            let (device, length) = (mapping.translate(address), length(capture));
            // A serial run keeps the host's value.
            if !runtime.is_serial {
                read_device_scalar(runtime, device, &mut argument.0[..length as usize])?;
            }
            let name = &module[capture.var].name;
            queues::check_use(
                runtime,
                name,
                "is read by the region",
                device..device + length,
                false,
            );
        }
    }
    Ok(bound)
}

fn read_device_scalar(runtime: &mut Runtime, address: u64, value: &mut [u8]) -> Result<()> {
    let context = &mut runtime.context;
    // Checks and trials change device memory without telling the cache, but they wait anyway.
    let cached = context.memory.scalars.get(address, value.len());
    if let Some(cached) = cached.filter(|_| context.queues.streams.overlaps()) {
        value.copy_from_slice(cached);
        return Ok(());
    }
    context.memory.device.download(address, value)?;
    // Another queue may be about to write it.
    if runtime.queues().are_done(&[])? {
        runtime.context.memory.scalars.insert(address, value);
    }
    Ok(())
}

/// The item that the implicit data rules give a capture, if it needs one.
fn implicit_item(
    runtime: &Runtime,
    launch: &Launch,
    capture: &Capture,
    binding: &Binding,
    bound: &Bound,
) -> Option<Item> {
    let variable = &launch.module[capture.var];
    let piece = match &binding.need {
        Need::Mapping if !is_unsized(&variable.ty) => {
            let whole = launch.whole(launch.host_address(capture), &variable.ty);
            // An array may be at a device address already.
            runtime.memory().allocation(whole.base).is_none().then_some(())?;
            // A section of an array stands for the array.
            runtime.present().holding(&whole).is_none().then_some(whole)?
        }
        Need::Pointee { followed: true, footprint }
            if launch.translated.region.policy.maps_pointees
                || runtime.plan.needs_unified_memory =>
        {
            let pointer = bound.argument.word();
            if pointee(runtime.present(), launch, &variable.ty, pointer).is_some()
                || runtime.memory().allocation(pointer).is_some()
            {
                return None;
            }
            let ranges = (footprint.iter().flatten())
                .filter_map(|(first, last)| launch.evaluate(first).zip(launch.evaluate(last)));
            let touched = ranges
                .filter(|(first, last)| first <= last)
                .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
            // A guard may be what keeps an index from going below zero.
            let touched = touched.map(|(first, last)| {
                launch.elements(pointer, &variable.ty, first.max(0), last.saturating_add(1))
            });
            let declared =
                capture.declared_bytes.map(|bytes| Piece::whole(pointer, launch.words[bytes.0]));
            match (touched, declared) {
                (Some(touched), Some(Piece { host: Range { end, .. }, .. })) => Piece {
                    host: touched.host.start.min(end)..touched.host.end.min(end),
                    ..touched
                },
                (touched, declared) => touched.or(declared)?,
            }
        }
        _ => return None,
    };
    let clause = match binding.written {
        _ if let Some(clause) = capture.implicit_clause => clause,
        _ if launch.translated.region.default_present
            && !variable.ty.is_arithmetic()
            && !capture.in_routine
            && !is_reduced(launch, capture.var) =>
        {
            DataClause::Present
        }
        true => DataClause::Copy,
        false => DataClause::CopyIn,
    };
    Some(Item {
        clause,
        text: variable.name.clone(),
        name: variable.name.clone(),
        pieces: vec![piece],
        descriptor_bytes: 0,
        modifiers: Default::default(),
    })
}

/// The mapping that a pointer leads to. The mapping of an array member stands for its struct.
fn pointee<'r>(
    present: &'r PresentTable,
    launch: &Launch,
    ty: &Type,
    pointer: u64,
) -> Option<&'r Mapping> {
    present.pointed_to(pointer).or_else(|| {
        let last = launch.module.fields(ty.element()?).last()?;
        present.overlapping(&Piece::whole(pointer, last.offset + launch.size(&last.ty).max(1)).host)
    })
}

/// Chooses among the sections that are mapped through `base`, for the capture at `position`: the one
/// that the region's clause names, or that its loops reach, or that a `data` block around it names.
fn section_of<'r>(
    runtime: &'r Runtime,
    launch: &Launch,
    position: usize,
    base: u64,
) -> Option<&'r Mapping> {
    let present = runtime.present();
    let named_in = |items: &[Item]| {
        let items = items.iter().filter(|item| item.clause != DataClause::Attach);
        let piece = items.flat_map(|item| &item.pieces).find(|piece| piece.base == base)?;
        present.containing(piece.host.start)
    };
    named_in(&launch.held).or_else(|| {
        let in_block = || runtime.data_blocks.innermost(launch.device, named_in);
        if present.sections_of(base).nth(1).is_none() {
            // A block may name a part that was mapped through another pointer.
            return in_block().filter(|mapping| mapping.piece.base != base);
        }
        let (capture, binding, _) = launch.capture(position);
        let reached = binding.lengths.iter().find_map(|length| {
            let (ty, end) = (&launch.module[capture.var].ty, launch.evaluate(length)?);
            let last = launch.elements(base, ty, end.saturating_sub(1), end);
            present.containing(last.host.start).filter(|mapping| mapping.piece.base == base)
        });
        reached.or_else(in_block)
    })
}

/// Finds the capture at `position` on the device.
fn bind(runtime: &mut Runtime, launch: &mut Launch, position: usize) -> Result<Bound> {
    let (capture, binding, bound) = launch.capture(position);
    let ty = &launch.module[capture.var].ty;
    let (address, value) = (launch.host_address(capture), bound.argument.word());
    let present = runtime.present();
    let (mapping, base) = match &binding.need {
        Need::Value | Need::Pointee { .. }
            if ty.is_pointer() && runtime.memory().allocation(value).is_some() =>
        {
            let mapped = present.at_device(value).map(Mapping::device_range);
            let memory = mapped.or_else(|| runtime.memory().data(value));
            return Ok(Bound { memory, ..bound.clone() });
        }
        Need::Value => return Ok(bound.clone()),
        Need::Mapping
            if present.containing(address).is_none()
                && runtime.memory().allocation(address).is_some() =>
        {
            let mapped = present.at_device(address).map(Mapping::device_range);
            let memory = mapped.or_else(|| runtime.memory().data(address));
            return Ok(Bound { argument: address.into(), memory, ..Bound::default() });
        }
        Need::Mapping if is_unsized(ty) => {
            let section = section_of(runtime, launch, position, address);
            (section.or_else(|| present.pointed_to(address)), address)
        }
        Need::Mapping => {
            let Range { start, end } = launch.whole(address, ty).host;
            let whole = start..end.max(start + 1);
            let section = section_of(runtime, launch, position, address);
            let section = section.filter(|section| overlap(&section.piece.host, &whole));
            (section.or_else(|| present.overlapping(&whole)), address)
        }
        Need::Pointee { .. } => {
            let section = section_of(runtime, launch, position, value);
            (section.or_else(|| pointee(present, launch, ty, value)), value)
        }
        Need::Copy(section) => {
            let piece = launch.original(capture, value, section.as_ref());
            return private_copy(runtime, launch, capture.var, piece);
        }
    };
    let Some(mapping) = mapping else {
        let bound = bound.clone();
        if matches!(binding.need, Need::Pointee { followed: true, .. }) {
            launch.dangling.push(capture.var);
        }
        return Ok(bound);
    };
    let (device, mut memory) = (mapping.translate(base), mapping.device_range());
    if matches!(binding.need, Need::Mapping) && !is_unsized(ty) {
        let whole = launch.whole(device, ty).host;
        memory = memory.start.max(whole.start)..memory.end.min(whole.end);
    }
    Ok(Bound {
        argument: device.into(),
        memory: Some(memory),
        host: Some(mapping.piece.host.start),
        ..Bound::default()
    })
}

/// Makes the original of a private array, which `firstprivate` copies from and the CPU works on.
fn private_copy(
    runtime: &mut Runtime,
    launch: &mut Launch,
    var: VarId,
    piece: Piece,
) -> Result<Bound> {
    let device = runtime.queues().allocate_with(|memory| memory.allocate_data(piece.length()))?;
    launch.copies.push(device);
    let mut parameters =
        launch.translated.schedule.kernels.iter().flat_map(|kernel| &kernel.parameters);
    if piece.base != 0 && parameters.any(|parameter| parameter.var == var) {
        let name = &launch.module[var].name;
        transfer::copy(runtime, name, CopyReason::Firstprivate, piece.host.clone(), device, true)?;
        runtime.if_watched(|watch| watch.pass_unset_to_copy(piece.host.clone(), device))?;
    }
    let base = device.wrapping_sub(piece.host.start.wrapping_sub(piece.base));
    Ok(Bound {
        argument: base.into(),
        memory: Some(device..device + piece.length()),
        ..Bound::default()
    })
}

/// Works out the memory that a launch may reach and write, and whether any of that is aliased. Returns
/// a range for each way in which it reaches memory.
fn find_reached(present: &PresentTable, launch: &mut Launch) -> Vec<Range<u64>> {
    let mut reached: Vec<(Range<u64>, bool)> = Vec::with_capacity(launch.bound.len());
    for (_, binding, bound) in launch.captures() {
        reached.extend(bound.memory.clone().map(|memory| (memory, binding.written)));
        let root = bound.host.filter(|_| binding.deep).and_then(|host| present.containing(host));
        let Some(root) = root else { continue };
        let (mut pending, mut seen) = (vec![root], HashSet::from([root.device]));
        while let Some(mapping) = pending.pop() {
            for (_, _, target) in present.links(mapping) {
                reached.push((target.device_range(), binding.written));
                pending.extend(seen.insert(target.device).then_some(target));
            }
        }
    }
    reached.sort_by_key(|(memory, _)| memory.start);
    let mut previous: Option<(u64, bool)> = None;
    for (memory, written) in reached.iter().cloned() {
        let shared = previous.filter(|&(end, _)| memory.start < end);
        launch.aliased |= shared.is_some_and(|(_, other)| written || other);
        previous =
            Some(shared.map_or((memory.end, written), |(end, other)| {
                (end.max(memory.end), written || other)
            }));
        if written {
            append(&mut launch.written, memory.clone());
        }
        append(&mut launch.reached, memory);
    }
    reached.into_iter().map(|(memory, _)| memory).collect()
}

/// A `reduction` clause implies `copy`, whatever the default.
fn is_reduced(launch: &Launch, var: VarId) -> bool {
    let region = &launch.translated.region;
    let on_loops = statements(&region.body).filter_map(|stmt| match &stmt.kind {
        StmtKind::For(counted) => counted.clauses.as_ref(),
        _ => None,
    });
    let mut reductions = on_loops.flat_map(|clauses| &clauses.reductions).chain(&region.reductions);
    reductions.any(|reduction| reduction.section.var == var)
}

fn is_unsized(ty: &Type) -> bool {
    matches!(ty, Type::Array(_, Extent::Unknown))
}

/// Adds a range that starts no earlier than the others, and merges it with the last if they overlap.
fn append(ranges: &mut Vec<Range<u64>>, range: Range<u64>) {
    match ranges.last_mut() {
        Some(last) if range.start < last.end => last.end = last.end.max(range.end),
        _ => ranges.push(range),
    }
}
