//! The present table: which host memory has a copy on the device.
//!
//! Mappings overlap neither on the host nor on the device.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use super::attachments::{Attachment, Attachments};
use super::{Count, Runs};
use crate::base::source::Span;
use crate::model::ir::{DataClause, MapModifiers};

/// A part of the host memory that a clause names, within one array or object.
#[derive(Clone, Debug)]
pub struct Piece {
    pub host: Range<u64>,
    /// Its own bytes, unless all of `host` are.
    pub runs: Option<Runs>,
    /// The pointer through which it was named. That lies outside a section that does not start at 0.
    pub base: u64,
    /// The address of that pointer, if the pointer is inside other data.
    pub slot: Option<u64>,
}

#[derive(Clone)]
pub struct Mapping {
    pub piece: Piece,
    /// The device address of the piece's first byte.
    pub device: u64,
    /// The size of the host's object from the piece's base on, if that is known.
    pub host_bytes: Option<u64>,
    /// The size of the descriptor that the piece's pointer starts, or 0.
    pub descriptor_bytes: u64,
    /// The two reference counts of the OpenACC specification.
    pub structured: u64,
    pub dynamic: u64,
    /// Whether the program has supplied the device memory, and will free it.
    pub borrowed: bool,
    /// Whether an API call has made the mapping, so that no directive can name it by its text.
    pub by_call: bool,
    /// Whether a declaration has made the mapping, so that the program need not end it.
    pub by_declaration: bool,
    /// The item as the user wrote it, its variable, its clause and its line.
    pub text: String,
    pub name: String,
    pub clause: DataClause,
    pub span: Option<Span>,
    /// If it has gaps, the sections in it. They share no byte, and its counts are the sums of theirs.
    pub parts: Vec<Mapping>,
}

#[derive(Default)]
pub struct PresentTable {
    /// By their first host address. The indices below hold such addresses.
    mappings: BTreeMap<u64, Mapping>,
    /// The mappings that were named through each pointer value, the latest last.
    by_base: HashMap<u64, Vec<u64>>,
    /// The latest mapping that was named through the pointer in each slot.
    by_slot: BTreeMap<u64, u64>,
    by_device: BTreeMap<u64, u64>,
    /// The exclusive or of the mappings' hashes.
    layout: u64,
    pub attachments: Attachments,
    /// The start and end of each block of device memory that the program has allocated for itself.
    pub user_blocks: BTreeMap<u64, u64>,
}

impl Piece {
    pub fn whole(start: u64, length: u64) -> Self {
        Self { host: start..start.saturating_add(length), runs: None, base: start, slot: None }
    }

    pub fn new(runs: Runs, base: u64, slot: Option<u64>) -> Self {
        Self { host: runs.hull(), runs: Some(runs).filter(Runs::has_gaps), base, slot }
    }

    pub fn runs(&self) -> Runs {
        self.runs.clone().unwrap_or(self.host.clone().into())
    }

    /// The piece for a pointer with no section.
    pub fn pointee(base: u64, slot: Option<u64>) -> Self {
        Self { host: 0..0, runs: None, base, slot }
    }

    pub fn is_unsized(&self) -> bool {
        self.host == (0..0)
    }

    pub fn length(&self) -> u64 {
        self.host.end - self.host.start
    }
}

impl Mapping {
    fn place_hash(&self) -> u64 {
        let Piece { host, base, slot, .. } = &self.piece;
        let place = (host, base, slot, self.device, self.parts.is_empty());
        BuildHasherDefault::<DefaultHasher>::new().hash_one(place)
    }

    /// The device address for a host address, which may lie outside the mapping as a section's base does.
    pub fn translate(&self, host: u64) -> u64 {
        self.device.wrapping_add(host.wrapping_sub(self.piece.host.start))
    }

    /// Whether it is a block of the managed heap, which has the same address on both sides.
    pub fn is_managed(&self) -> bool {
        self.device == self.piece.host.start
    }

    /// Whether its memory is the program's own or managed. That cannot move, and so takes no parts.
    pub fn is_fixed(&self) -> bool {
        self.borrowed || self.is_managed()
    }

    pub fn device_range(&self) -> Range<u64> {
        self.device..self.device + self.piece.length()
    }

    pub fn covers(&self, host: &Range<u64>) -> bool {
        self.piece.host.start <= host.start && host.end <= self.piece.host.end
    }

    pub(super) fn add_reference(&mut self, count: Count) {
        match count {
            Count::Structured => self.structured += 1,
            Count::Dynamic | Count::Finalize => self.dynamic += 1,
        }
    }

    pub(super) fn drop_reference(&mut self, count: Count, modifiers: MapModifiers) {
        // A declaration's reference, and that of the program's own memory, last.
        let may_end_construct = modifiers.ends_any_reference && !self.by_declaration;
        match count {
            _ if modifiers.ends_any_reference && self.borrowed => {}
            _ if may_end_construct && modifiers.finalize => {
                (self.structured, self.dynamic) = (0, 0)
            }
            Count::Dynamic if may_end_construct && self.dynamic == 0 => {
                self.structured = self.structured.saturating_sub(1)
            }
            Count::Structured => self.structured = self.structured.saturating_sub(1),
            Count::Dynamic => self.dynamic = self.dynamic.saturating_sub(1),
            Count::Finalize => self.dynamic = 0,
        }
    }

    /// Its parts, or else itself.
    pub fn sections(&self) -> &[Self] {
        if self.parts.is_empty() { std::slice::from_ref(self) } else { &self.parts }
    }

    /// None in a gap.
    pub fn section_at(&self, host: u64) -> Option<&Self> {
        self.sections().iter().find(|section| section.piece.runs().contains(host))
    }

    /// The positions of the sections that share bytes with `piece`, each with the number of those.
    fn sharing(&self, piece: &Piece) -> Vec<(usize, u64)> {
        let (runs, sections) = (piece.runs(), self.sections().iter().enumerate());
        let same = sections.clone().find(|(_, section)| section.piece.runs() == runs);
        let shared = |(at, section): (usize, &Self)| (at, section.piece.runs().shared_bytes(&runs));
        match same {
            Some(same) => vec![shared(same)],
            None => sections.map(shared).filter(|(_, bytes)| *bytes > 0).collect(),
        }
    }

    /// The sections that hold some of `piece`.
    pub(super) fn holders(&self, piece: &Piece) -> impl Iterator<Item = &Self> {
        self.sharing(piece).into_iter().map(|(at, _)| &self.sections()[at])
    }

    /// How many of the bytes of `piece` it holds.
    pub fn shared_bytes(&self, piece: &Piece) -> u64 {
        // Every launch asks this several times for each array, and few arrays have gaps.
        if self.parts.is_empty() && self.piece.runs.is_none() && piece.runs.is_none() {
            let (ours, theirs) = (&self.piece.host, &piece.host);
            return ours.end.min(theirs.end).saturating_sub(ours.start.max(theirs.start));
        }
        self.sharing(piece).into_iter().map(|(_, bytes)| bytes).sum()
    }

    /// Changes the counts of the sections that hold some of `piece`.
    pub(super) fn change_counts(&mut self, piece: &Piece, change: impl Fn(&mut Self)) {
        if self.parts.is_empty() {
            return change(self);
        }
        self.sharing(piece).into_iter().for_each(|(at, _)| change(&mut self.parts[at]));
        self.count_parts();
    }

    pub(super) fn is_in_use_at(&self, piece: &Piece) -> bool {
        if self.parts.is_empty() {
            return self.is_in_use();
        }
        self.holders(piece).any(Self::is_in_use)
    }

    pub(super) fn count_parts(&mut self) {
        self.structured = self.parts.iter().map(|part| part.structured).sum();
        self.dynamic = self.parts.iter().map(|part| part.dynamic).sum();
    }

    /// A borrowed mapping stays in use until the program itself ends it.
    pub(super) fn is_in_use(&self) -> bool {
        self.structured + self.dynamic > 0 || self.borrowed
    }
}

impl PresentTable {
    /// A hash of the extents and places of all mappings. It comes back when a construct maps the same again.
    pub fn layout(&self) -> u64 {
        self.layout
    }

    pub fn insert(&mut self, mapping: Mapping) {
        self.layout ^= mapping.place_hash();
        let Piece { host, base, slot, .. } = &mapping.piece;
        self.by_base.entry(*base).or_default().push(host.start);
        self.by_device.insert(mapping.device, host.start);
        self.by_slot.extend(slot.map(|slot| (slot, host.start)));
        self.mappings.insert(host.start, mapping);
    }

    pub fn remove(&mut self, start: u64) -> Option<Mapping> {
        self.take(start).inspect(|mapping| self.attachments.forget(mapping.piece.host.clone()))
    }

    /// Puts `whole` in place of the mappings within it. Returns the slot and the new device value of
    /// each pointer that is attached to it.
    pub(super) fn merge(&mut self, whole: Mapping) -> Vec<(u64, u64)> {
        while let Some(old) = self.overlapping(&whole.piece.host) {
            self.take(old.piece.host.start);
        }
        let pointers = self.attachments.retarget(&whole);
        self.insert(whole);
        pointers
    }

    fn take(&mut self, start: u64) -> Option<Mapping> {
        let mapping = self.mappings.remove(&start)?;
        self.layout ^= mapping.place_hash();
        let Piece { base, slot, .. } = &mapping.piece;
        let mut siblings = self.by_base.remove(base).unwrap_or_default();
        siblings.retain(|&sibling| sibling != start);
        self.by_base.extend((!siblings.is_empty()).then_some((*base, siblings)));
        self.by_device.remove(&mapping.device);
        slot.and_then(|slot| self.by_slot.remove(&slot));
        Some(mapping)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.values()
    }

    pub fn containing(&self, address: u64) -> Option<&Mapping> {
        self.overlapping(&(address..address.saturating_add(1)))
    }

    pub fn containing_mut(&mut self, address: u64) -> Option<&mut Mapping> {
        let (_, mapping) = self.mappings.range_mut(..=address).next_back()?;
        mapping.piece.host.contains(&address).then_some(mapping)
    }

    /// The mapping with no gaps of which `piece` is the start, or all.
    pub(super) fn starting_with(&mut self, piece: &Piece) -> Option<&mut Mapping> {
        let Range { start, end } = piece.host;
        let mapping = self.mappings.get_mut(&start)?;
        (start < end && end <= mapping.piece.host.end && mapping.parts.is_empty())
            .then_some(mapping)
    }

    /// The mapping that holds all of `host`.
    pub fn covering(&self, host: &Range<u64>) -> Option<&Mapping> {
        let piece = Piece::new(host.clone().into(), host.start, None);
        let has_all = |mapping: &&Mapping| mapping.shared_bytes(&piece) == piece.length();
        self.containing(host.start).filter(has_all)
    }

    /// The last of the mappings that hold some of `piece`, other than in their gaps.
    pub fn holding(&self, piece: &Piece) -> Option<&Mapping> {
        self.within(&piece.host).find(|mapping| mapping.shared_bytes(piece) > 0)
    }

    /// The last of the mappings that share a byte with `host`.
    pub fn overlapping(&self, host: &Range<u64>) -> Option<&Mapping> {
        self.within(host).next()
    }

    /// All the mappings that share a byte with `host`, the last first.
    pub fn within(&self, host: &Range<u64>) -> impl Iterator<Item = &Mapping> + use<'_> {
        let (before, start) = (self.mappings.range(..host.end).rev(), host.start);
        before.map(|(_, mapping)| mapping).take_while(move |mapping| mapping.piece.host.end > start)
    }

    /// The host's counterpart of device memory that lies in one mapping. Managed memory has none.
    pub fn host_range(&self, device: &Range<u64>) -> Option<Range<u64>> {
        let mapping = self
            .at_device(device.start)
            .filter(|mapping| device.end <= mapping.device_range().end && !mapping.is_managed())?;
        let start = mapping.piece.host.start + (device.start - mapping.device);
        Some(start..start + (device.end - device.start))
    }

    /// The mapping whose device memory holds `address`.
    pub fn at_device(&self, address: u64) -> Option<&Mapping> {
        self.overlapping_device(&(address..address.saturating_add(1)))
    }

    /// The last of the mappings whose device memory shares a byte with `device`.
    pub fn overlapping_device(&self, device: &Range<u64>) -> Option<&Mapping> {
        let (_, start) = self.by_device.range(..device.end).next_back()?;
        self.mappings.get(start).filter(|mapping| mapping.device_range().end > device.start)
    }

    /// The mapping that a pointer with this value is meant to index.
    pub fn pointed_to(&self, pointer: u64) -> Option<&Mapping> {
        self.sections_of(pointer).next().or_else(|| self.containing(pointer))
    }

    /// Whether `device` is the device's counterpart of the `host` pointer. That may point into a mapping,
    /// just past its end, or at the base of its section.
    pub fn translates(&self, host: u64, device: u64) -> bool {
        let near = self.within(&(host.saturating_sub(1)..host.saturating_add(1)));
        near.chain(self.sections_of(host)).any(|mapping| mapping.translate(host) == device)
    }

    /// Gives a pointer with no section the extent of the mapping that it points into.
    pub(super) fn sized(&self, piece: Piece) -> Piece {
        match piece.is_unsized().then(|| self.pointed_to(piece.base)).flatten() {
            Some(mapping) => {
                let section = mapping.section_at(piece.base).unwrap_or(&mapping.sections()[0]);
                Piece::new(section.piece.runs(), piece.base, piece.slot)
            }
            None => piece,
        }
    }

    /// The mappings that were named through a pointer with this value, the latest first.
    pub fn sections_of(&self, pointer: u64) -> impl Iterator<Item = &Mapping> {
        let starts = self.by_base.get(&pointer).into_iter().flatten().rev();
        starts.filter_map(|start| self.mappings.get(start))
    }

    /// The mappings that were named through pointers kept in `host`.
    pub fn named_from(&self, host: Range<u64>) -> impl Iterator<Item = &Mapping> {
        self.by_slot.range(host).filter_map(|(_, start)| self.mappings.get(start))
    }

    /// Each pointer in `mapping` that is attached, with its address on the device and its target.
    pub fn links<'a>(
        &'a self,
        mapping: &'a Mapping,
    ) -> impl Iterator<Item = (u64, &'a Attachment, &'a Mapping)> {
        self.attachments.within(mapping.piece.host.clone()).filter_map(|(slot, attachment)| {
            Some((mapping.translate(slot), attachment, self.containing(attachment.target)?))
        })
    }

    /// The block that the program has allocated for itself, and that holds the device's `address`.
    pub fn user_block_at(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &end) = self.user_blocks.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }
}
