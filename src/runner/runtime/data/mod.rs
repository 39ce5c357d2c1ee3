//! The data actions: mapping, unmapping, updating and attaching. Directives and API calls share them.

mod absent;
mod attachments;
mod blocks;
mod components;
mod interleaved;
mod packed;
mod present;
mod runs;
mod section;
pub mod transfer;

use std::collections::{HashMap, HashSet};

use anyhow::Result;

pub use self::absent::{not_present, not_updatable};
use self::attachments::Attachment;
pub use self::attachments::Attachments;
pub use self::blocks::{BlockKey, DataBlocks, enter_block, leave_block};
pub use self::interleaved::join;
pub use self::packed::copy_runs;
pub use self::present::{Mapping, Piece, PresentTable};
pub use self::runs::Runs;
pub use self::section::{evaluate_implicit_items, evaluate_items};
pub use self::transfer::DigestInput;
use super::location::fatal;
use super::queues::{self, SYNCHRONOUS};
use super::{Channel, Runtime, Validity};
use crate::base::source::Diagnostic;
use crate::model::ir::{DataClause, MapModifiers};
use crate::model::recording::Kind;

/// An item of a data clause, with the host's addresses worked out.
#[derive(Clone)]
pub struct Item {
    pub clause: DataClause,
    /// The item as the user wrote it.
    pub text: String,
    /// The variable that it is, or is reached through.
    pub name: String,
    /// A table of pointers comes before its rows.
    pub pieces: Vec<Piece>,
    /// The size of the descriptor that its pointer starts, or 0.
    pub descriptor_bytes: u64,
    pub modifiers: MapModifiers,
}

/// The reference count that a data action changes.
#[derive(Clone, Copy, PartialEq)]
pub enum Count {
    Structured,
    Dynamic,
    /// The dynamic count, which is set to zero.
    Finalize,
}

impl Count {
    pub fn dynamic(finalize: bool) -> Self {
        if finalize { Self::Finalize } else { Self::Dynamic }
    }
}

/// Maps, copies in and attaches `items`. Returns them with only the pieces that now hold a reference.
pub fn enter(runtime: &mut Runtime, mut items: Vec<Item>, count: Count) -> Result<Vec<Item>> {
    // One variable may stand in several clauses, so all are mapped before any is copied.
    let mut created = HashSet::new();
    for item in &mut items {
        // Most items name one array that is present.
        if let [piece] = &item.pieces[..]
            && item.clause != DataClause::Attach
            && let Some(mapping) = runtime.context.present.starting_with(piece)
        {
            mapping.add_reference(count);
            continue;
        }
        for piece in std::mem::take(&mut item.pieces) {
            let piece = runtime.present().sized(piece);
            let is_empty = piece.length() == 0 && !piece.is_unsized();
            if item.clause == DataClause::Attach || is_empty {
                item.pieces.push(piece);
                continue;
            }
            if find(runtime, item, &piece)?.is_none() {
                if (item.clause == DataClause::Present || item.modifiers.must_be_present)
                    && piece.base != 0
                {
                    item.pieces.push(piece);
                    return Err(not_present(runtime, item));
                }
                if piece.length() == 0 || piece.base == 0 || item.clause == DataClause::NoCreate {
                    continue;
                }
                map(runtime, item, &piece)?;
                created.insert(piece.host.start);
            }
            let mapping = runtime.context.present.containing_mut(piece.host.start);
            mapping
                .expect("it was found or mapped")
                .change_counts(&piece, |it| it.add_reference(count));
            item.pieces.push(piece);
        }
    }
    let may_be_new = |(item, piece): &(&Item, &Piece)| {
        (item.modifiers.always || !created.is_empty()) && piece.length() > 0
    };
    for (item, piece) in each_piece(&items).filter(may_be_new) {
        let mapping = runtime.present().containing(piece.host.start);
        let section = mapping.and_then(|mapping| mapping.section_at(piece.host.start));
        let Some(mapping) =
            section.filter(|it| item.modifiers.always || created.contains(&it.piece.host.start))
        else {
            continue;
        };
        let device = mapping.translate(piece.host.start);
        match item.clause {
            DataClause::Copy | DataClause::CopyIn => {
                transfer::copy_item(runtime, item, &piece.runs(), device, true)?
            }
            DataClause::Create { zero: true } | DataClause::CopyOut { zero: true } => piece
                .runs()
                .at(device)
                .iter()
                .try_for_each(|run| runtime.memory_mut().clear(run))?,
            _ => {}
        }
    }
    each_piece(&items)
        .try_for_each(|(item, piece)| attach(runtime, piece, item.descriptor_bytes))?;
    Ok(items)
}

/// Detaches `items` and drops their references. Copies out and unmaps those that have none left.
pub fn exit(runtime: &mut Runtime, items: &[Item], count: Count) -> Result<()> {
    let slots = each_piece(items).filter_map(|(_, piece)| piece.slot);
    detach(runtime, slots, count == Count::Finalize)?;
    let mut released = Vec::new();
    for (item, piece) in each_piece(items) {
        if matches!(item.clause, DataClause::Attach | DataClause::Detach) {
            continue;
        }
        if let Some(mapping) = runtime.context.present.starting_with(piece) {
            mapping.drop_reference(count, item.modifiers);
            if !mapping.is_in_use() || item.modifiers.always || item.clause != DataClause::Present {
                released.push((item, piece.clone()));
            }
            continue;
        }
        let piece = runtime.present().sized(piece.clone());
        if find(runtime, item, &piece)?.is_none() {
            match item.modifiers.must_be_present && piece.length() > 0 {
                true => return Err(not_present(runtime, item)),
                false => continue,
            }
        }
        let mapping = runtime.context.present.containing_mut(piece.host.start);
        mapping
            .expect("it was found")
            .change_counts(&piece, |it| it.drop_reference(count, item.modifiers));
        released.push((item, piece));
    }
    let mut ended = Vec::new();
    for (item, piece) in released {
        let mapping = runtime.present().containing(piece.host.start);
        let is_ending = mapping.is_some_and(|it| !it.is_in_use_at(&piece));
        let Some(mapping) = mapping.filter(|_| is_ending || item.modifiers.always) else {
            continue;
        };
        let (start, device) = (mapping.piece.host.start, mapping.translate(piece.host.start));
        if matches!(item.clause, DataClause::Copy | DataClause::CopyOut { .. }) {
            transfer::copy_item(runtime, item, &piece.runs(), device, false)?;
        }
        ended.extend(is_ending.then_some((start, item)));
    }
    for (start, item) in ended {
        if let Some(rest) =
            runtime.context.present.containing_mut(start).filter(|it| it.is_in_use())
        {
            let ended: Vec<_> = rest.parts.extract_if(.., |part| !part.is_in_use()).collect();
            for part in ended {
                runtime
                    .memory_mut()
                    .mark_runs(&part.piece.runs().at(part.device), Validity::Unset)?;
            }
            continue;
        }
        runtime.if_watched(|watch| watch.before_unmap(start, item.clause))?;
        if let Some(mapping) = runtime.context.present.remove(start) {
            queues::check_use(runtime, &item.name, "is unmapped", mapping.device_range(), true);
            runtime.queues().free_when_idle(mapping.device)?;
        }
    }
    Ok(())
}

pub fn update(runtime: &mut Runtime, items: &[Item], if_present: bool) -> Result<()> {
    for (item, piece) in each_piece(items) {
        let piece = runtime.present().sized(piece.clone());
        let to_device = item.clause != DataClause::UpdateHost;
        match find(runtime, item, &piece)?.map(|mapping| mapping.translate(piece.host.start)) {
            Some(device) => transfer::copy_item(runtime, item, &piece.runs(), device, to_device)?,
            None if (if_present && !item.modifiers.must_be_present) || piece.length() == 0 => {}
            None => return Err(not_updatable(runtime, item)),
        }
    }
    Ok(())
}

/// Drops all dynamic references on the selected device, with no copy back.
pub fn shut_down(runtime: &mut Runtime) -> Result<()> {
    queues::enqueue(runtime, SYNCHRONOUS, Some(&[]))?;
    let items = runtime.present().iter().map(|mapping| Item {
        clause: DataClause::Delete,
        text: mapping.text.clone(),
        name: mapping.name.clone(),
        pieces: mapping.sections().iter().map(|section| section.piece.clone()).collect(),
        descriptor_bytes: 0,
        modifiers: Default::default(),
    });
    let items: Vec<_> = items.collect();
    exit(runtime, &items, Count::Finalize)
}

/// The mapping that holds `piece`. Fails if a mapping holds only a part of it.
fn find<'r>(runtime: &'r Runtime, item: &Item, piece: &Piece) -> Result<Option<&'r Mapping>> {
    let fixed = || runtime.present().within(&piece.host).find(|mapping| mapping.is_fixed());
    match runtime.present().holding(piece).or_else(fixed).filter(|_| piece.length() > 0) {
        Some(whole) if whole.shared_bytes(piece) < piece.runs().bytes() && !whole.is_managed() => {
            let mapping = whole.holders(piece).next().unwrap_or(whole);
            let message = format!("`{}` is only partly present on the device", item.text);
            let mut finding = runtime.location.finding(Kind::NotPresent, message);
            finding.variable = Some(item.name.clone());
            let label = format!(
                "`{}` was mapped here, with {} bytes",
                mapping.text,
                mapping.piece.runs().bytes()
            );
            finding.labels.extend(mapping.span.clone().map(|span| (span, label)));
            Err(fatal(finding))
        }
        found => Ok(found),
    }
}

/// Allocates the device's copy of `piece`, and adds it to the present table with no references.
fn map(runtime: &mut Runtime, item: &Item, piece: &Piece) -> Result<()> {
    let host_bytes = runtime.if_watched(|watch| watch.check_section(item, piece))?;
    let mut mapping = Mapping {
        piece: piece.clone(),
        device: 0,
        host_bytes,
        descriptor_bytes: item.descriptor_bytes,
        structured: 0,
        dynamic: 0,
        borrowed: false,
        by_call: runtime.location.directive.is_none(),
        by_declaration: runtime.location.directive.is_some_and(|it| it.is_declaration),
        text: item.text.clone(),
        name: item.name.clone(),
        clause: item.clause,
        span: runtime.location.span.clone(),
        parts: Vec::new(),
    };
    if runtime.present().overlapping(&piece.host).is_some() {
        return interleaved::add_part(runtime, mapping);
    }
    // Element 0 is aligned, wherever the section starts, as it is when all of an array is mapped.
    let offset = piece.host.start.wrapping_sub(piece.base);
    mapping.device = allocate(runtime, &item.name, piece.length(), offset)?;
    if piece.runs.is_some() {
        mapping.parts.push(mapping.clone());
        mapping.piece.runs = None;
    }
    runtime.if_watched(|watch| watch.begin_mapping(&mapping))?;
    runtime.context.present.insert(mapping);
    Ok(())
}

/// Allocates `size` bytes for the variable `name`, at an address that is aligned as `like` is.
fn allocate(runtime: &mut Runtime, name: &str, size: u64, like: u64) -> Result<u64> {
    let lead = like % 256;
    let size = size.saturating_add(lead);
    let start = runtime.queues().allocate_with(|memory| memory.allocate_data(size));
    start.map(|start| start + lead).map_err(|error| match error.downcast::<Diagnostic>() {
        Ok(no_room) => runtime.location.place(no_room).underline(name).into(),
        Err(error) => error,
    })
}

/// Attaches the pointer through which `piece` is named, if both it and its target are present.
/// The rest of a descriptor of this size is copied with it.
pub fn attach(runtime: &mut Runtime, piece: &Piece, descriptor_bytes: u64) -> Result<()> {
    let context = &mut runtime.context;
    // The host sees a pointer in managed memory too, so that cannot be changed.
    let Some(slot) = piece.slot.filter(|&slot| !context.is_managed(slot)) else { return Ok(()) };
    let present = &mut context.present;
    let target = present.containing(piece.host.start).or_else(|| present.pointed_to(piece.base));
    let Some(target) = present.containing(slot).and(target) else { return Ok(()) };
    let device_value = target.translate(piece.base);
    let attachment = Attachment {
        count: 1,
        host_value: piece.base,
        device_value,
        target: target.piece.host.start,
        descriptor_bytes,
    };
    if present.attachments.attach(slot, attachment) {
        set_pointer(runtime, slot, device_value, descriptor_bytes)?;
    }
    Ok(())
}

/// A pointer whose count falls to zero takes the value that the host's pointer has now.
pub fn detach(
    runtime: &mut Runtime,
    slots: impl Iterator<Item = u64>,
    finalize: bool,
) -> Result<()> {
    let context = &mut runtime.context;
    let (detached, ended): (Vec<_>, Vec<_>) = slots
        .filter_map(|slot| Some((slot, context.present.attachments.detach(slot, finalize)?)))
        .unzip();
    let values = read_pointers(&mut runtime.channel, &detached)?;
    (detached.into_iter().zip(ended))
        .try_for_each(|(slot, it)| set_pointer(runtime, slot, values[&slot], it.descriptor_bytes))
}

/// Gives the device's copy of the pointer at `slot` a `value`, and the rest of the host's descriptor.
fn set_pointer(runtime: &mut Runtime, slot: u64, value: u64, descriptor_bytes: u64) -> Result<()> {
    let (context, mut bytes) = (&mut runtime.context, value.to_ne_bytes().to_vec());
    let Some(holder) = context.present.containing(slot) else { return Ok(()) };
    if descriptor_bytes > 8 && holder.covers(&(slot..slot + descriptor_bytes)) {
        bytes.extend(runtime.channel.read_all(slot + 8, descriptor_bytes - 8)?);
    }
    context.memory.upload(holder.translate(slot), &bytes)
}

/// The pointers that the host keeps in `slots`. Consecutive slots are read at once.
pub fn read_pointers(channel: &mut Channel, slots: &[u64]) -> Result<HashMap<u64, u64>> {
    let mut pointers = HashMap::new();
    for table in slots.chunk_by(|slot, next| slot + 8 == *next) {
        let bytes = channel.read_all(table[0], 8 * table.len() as u64)?;
        let values = bytes.as_chunks().0.iter().map(|bytes| u64::from_ne_bytes(*bytes));
        pointers.extend(table.iter().copied().zip(values));
    }
    Ok(pointers)
}

fn each_piece(items: &[Item]) -> impl Iterator<Item = (&Item, &Piece)> {
    items.iter().flat_map(|item| item.pieces.iter().map(move |piece| (item, piece)))
}
