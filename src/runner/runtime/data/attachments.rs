//! The pointers inside mapped data that have been attached to other mapped data.
//!
//! An attached pointer has one value on the host and another on the device, and copies keep both.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Mapping;

#[derive(Clone, Copy)]
pub struct Attachment {
    /// Zero for a pointer that was not attached, but found to lead to managed memory.
    pub count: u64,
    pub host_value: u64,
    pub device_value: u64,
    /// A host address inside the mapping that the pointer leads to.
    pub target: u64,
    /// The size of the descriptor that the pointer starts, or 0.
    pub descriptor_bytes: u64,
}

/// By the host address of the pointer, its *slot*.
#[derive(Default)]
pub struct Attachments(BTreeMap<u64, Attachment>);

impl Attachments {
    /// Adds a reference to `new`, whose count is ignored. Returns whether the device's pointer must be set.
    pub fn attach(&mut self, slot: u64, new: Attachment) -> bool {
        let new = Attachment { count: 0, ..new };
        let attachment = self.0.entry(slot).or_insert(new);
        if attachment.device_value != new.device_value {
            *attachment = new;
        }
        attachment.count += 1;
        attachment.count == 1
    }

    /// Drops one reference, or all if `finalize`. Returns the attachment if that has ended it.
    pub fn detach(&mut self, slot: u64, finalize: bool) -> Option<Attachment> {
        match self.0.get_mut(&slot) {
            None | Some(Attachment { count: 0, .. }) => None,
            Some(Attachment { count: count @ 2.., .. }) if !finalize => {
                *count -= 1;
                None
            }
            Some(_) => self.0.remove(&slot),
        }
    }

    /// Records a `pointer` to the managed block at `target`, unless the slot is attached.
    pub fn note_managed(&mut self, slot: u64, pointer: u64, target: u64) {
        let found = Attachment {
            count: 0,
            host_value: pointer,
            device_value: pointer,
            target,
            descriptor_bytes: 0,
        };
        self.0.entry(slot).or_insert(found);
    }

    /// Follows a mapping that has moved. Returns the slot and the new value of each pointer to it.
    pub fn retarget(&mut self, moved: &Mapping) -> Vec<(u64, u64)> {
        let pointers = self.0.iter_mut().filter(|(_, it)| moved.piece.host.contains(&it.target));
        let follow = |(slot, attachment): (&u64, &mut Attachment)| {
            attachment.device_value = moved.translate(attachment.host_value);
            (*slot, attachment.device_value)
        };
        pointers.map(follow).collect()
    }

    pub fn forget_managed(&mut self) {
        self.0.retain(|_, attachment| attachment.count > 0);
    }

    pub fn forget(&mut self, host: Range<u64>) {
        self.0.extract_if(host, |_, _| true).for_each(drop);
    }

    pub fn contains(&self, slot: u64) -> bool {
        self.0.contains_key(&slot)
    }

    /// The pointers in `host` with their slots, including those to managed memory.
    pub fn within(&self, host: Range<u64>) -> impl Iterator<Item = (u64, &Attachment)> {
        self.0.range(host).map(|(&slot, attachment)| (slot, attachment))
    }

    /// The pointers in `host` with their slots, but for those to managed memory.
    pub fn attached(&self, host: Range<u64>) -> impl Iterator<Item = (u64, &Attachment)> {
        self.within(host).filter(|(_, attachment)| attachment.count > 0)
    }

    /// A copy of the part for `host`.
    pub fn snapshot(&self, host: Range<u64>) -> Self {
        Self(self.within(host).map(|(slot, attachment)| (slot, *attachment)).collect())
    }

    /// Puts the device's pointers in `bytes`, which are a copy of the host's memory from `start` on.
    pub fn use_device_values(&self, start: u64, bytes: &mut [u8]) {
        self.patch(start, bytes, |attachment, _| attachment.device_value)
    }

    /// Puts the host's pointers in `bytes`, which are to be stored in its memory from `start` on.
    pub fn use_host_values(&self, start: u64, bytes: &mut [u8]) {
        self.patch(start, bytes, |attachment, _| attachment.host_value)
    }

    /// Replaces each attached pointer in `bytes`. `value` is given its attachment and its present value.
    pub fn patch(&self, start: u64, bytes: &mut [u8], value: impl Fn(&Attachment, u64) -> u64) {
        for (slot, attachment) in self.attached(start..start + bytes.len() as u64) {
            if let Some(pointer) = bytes[(slot - start) as usize..].first_chunk_mut() {
                *pointer = value(attachment, u64::from_ne_bytes(*pointer)).to_ne_bytes();
            }
        }
    }
}
