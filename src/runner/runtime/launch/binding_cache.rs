//! Keeps where each region's last launch has found its variables on the device.
//!
//! A launch that names the same host memory in the same present table finds them there again. Only
//! launches are kept that map nothing implicitly, and reach nothing but whole mappings of plain arrays.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Bound, Launch};
use crate::model::ir::Type;
use crate::model::plan::Need;
use crate::runner::runtime::PresentTable;

#[derive(Default)]
pub struct BindingCache {
    /// By the number of each region.
    last: BTreeMap<usize, Bindings>,
    /// The last launch's list, whose room the next one takes. It is too large for the allocator's quick paths.
    pub(super) spare: Vec<Bound>,
}

/// All that the bindings of a kept launch depend on.
#[derive(PartialEq)]
pub struct BindingKey(Vec<u64>);

struct Bindings {
    key: BindingKey,
    /// Each capture that is not passed by value, with its position.
    bound: Vec<(usize, Bound)>,
    written: Vec<Range<u64>>,
    reached: Vec<Range<u64>>,
    aliased: bool,
}

impl BindingKey {
    /// The key of a launch that has its clauses' items and its scalars' values, and is not yet bound. `tables`
    /// are hashes of the present table and of the open `data` blocks.
    pub fn of(tables: [u64; 2], launch: &Launch) -> Self {
        let mut words = Vec::with_capacity(2 * launch.bound.len() + 2);
        words.extend(tables);
        let types = || launch.captures().map(|(capture, ..)| &launch.module[capture.var].ty);
        // The extents of such an array are among the captures.
        let has_extents = types().any(|ty| ty.is_array() && launch.module.size(ty).is_none());
        for ((capture, _, bound), ty) in launch.captures().zip(types()) {
            words.push(launch.host_address(capture));
            if ty.is_pointer() || has_extents && ty.is_integer() {
                words.push(bound.argument.word());
            }
        }
        let pieces = launch.held.iter().flat_map(|item| &item.pieces);
        words.extend(pieces.flat_map(|piece| [piece.base, piece.host.start]));
        Self(words)
    }
}

impl BindingCache {
    /// Binds a launch as its region's last, if that had the same `key`. Returns whether it has.
    pub fn bind(&self, key: &BindingKey, launch: &mut Launch) -> bool {
        let Some(last) = self.last.get(&launch.number).filter(|last| last.key == *key) else {
            return false;
        };
        last.bound.iter().for_each(|(position, bound)| launch.bound[*position] = bound.clone());
        (launch.written, launch.reached) = (last.written.clone(), last.reached.clone());
        launch.aliased = last.aliased;
        true
    }

    /// Keeps the bindings of a launch that had this `key`, if nothing else can change them.
    pub fn keep(&mut self, key: BindingKey, present: &PresentTable, launch: &Launch) {
        let mut kept = Vec::new();
        for (position, (capture, binding, bound)) in launch.captures().enumerate() {
            let ty = &launch.module[capture.var].ty;
            if matches!(binding.need, Need::Value) && ty.is_arithmetic() {
                continue;
            }
            let is_plain = !binding.deep && holds_numbers(ty);
            let mapping = bound.host.and_then(|host| present.containing(host));
            let is_whole = mapping.is_some_and(|mapping| {
                let base = bound.argument.word().wrapping_sub(mapping.translate(0));
                mapping.parts.is_empty() && present.sections_of(base).nth(1).is_none()
            });
            if !(is_plain && is_whole) {
                return;
            }
            kept.push((position, bound.clone()));
        }
        let (written, reached) = (launch.written.clone(), launch.reached.clone());
        let bindings = Bindings { key, bound: kept, written, reached, aliased: launch.aliased };
        self.last.insert(launch.number, bindings);
    }
}

/// Whether a variable is a number or an array of numbers, or points to such.
fn holds_numbers(ty: &Type) -> bool {
    ty.element().unwrap_or(ty).innermost().is_arithmetic()
}
