//! Sections that lie in each other's gaps, as two rows of a column-major array do.
//!
//! The device keeps a section's gaps, so such sections become the [parts](Mapping::parts) of one
//! mapping. That moves to a larger allocation if a new part reaches beyond it.

use anyhow::Result;

use super::{Mapping, Piece};
use crate::runner::runtime::Runtime;

/// Adds `part`, which has no device memory yet, to the mappings between whose bytes it lies.
pub fn add_part(runtime: &mut Runtime, part: Mapping) -> Result<()> {
    let old: Vec<Mapping> = runtime.present().within(&part.piece.host).cloned().collect();
    let ranges = old.iter().map(|mapping| &mapping.piece.host);
    let host = ranges
        .fold(part.piece.host.clone(), |all, it| all.start.min(it.start)..all.end.max(it.end));
    let first = old.last().expect("a mapping overlaps the part");
    let mut whole = Mapping {
        device: first.translate(host.start),
        piece: Piece { host: host.clone(), ..first.piece.clone() },
        parts: Vec::new(),
        ..first.clone()
    };
    let moves = first.piece.host != host;
    if moves {
        whole.device = super::allocate(runtime, &part.name, whole.piece.length(), whole.device)?;
        move_data(runtime, &old, &whole)?;
    }
    let parts = old.iter().rev().flat_map(Mapping::sections).chain([&part]);
    let placed =
        |it: &Mapping| Mapping { device: whole.translate(it.piece.host.start), ..it.clone() };
    whole.parts = parts.map(placed).collect();
    whole.count_parts();

    runtime.if_watched(|watch| watch.widen_mapping(&whole))?;
    let context = &mut runtime.context;
    for (slot, pointer) in context.present.merge(whole).into_iter().filter(|_| moves) {
        if let Some(holder) = context.present.containing(slot) {
            context.memory.upload(holder.translate(slot), &pointer.to_ne_bytes())?;
        }
    }
    Ok(())
}

/// Copies the `old` mappings' data and validity to their places in `whole`, and frees them.
fn move_data(runtime: &mut Runtime, old: &[Mapping], whole: &Mapping) -> Result<()> {
    runtime.queues().wait_for(&[])?;
    for mapping in old {
        let (to, from) = (whole.translate(mapping.piece.host.start), mapping.device);
        let memory = runtime.memory_mut();
        let marks = memory.validity(to).zip(memory.validity(from));
        for (to, from) in marks.into_iter().chain([(to, from)]) {
            memory.device.copy(to, from, mapping.piece.length())?;
        }
        // Other queues are not ordered after this one.
        memory.device.barrier()?;
        runtime.queues().free_when_idle(from)?;
    }
    Ok(())
}
