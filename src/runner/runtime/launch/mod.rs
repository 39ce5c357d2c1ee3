//! One launch of a region: its captured variables on the device, and the running of its kernels.

mod aliasing;
mod batches;
mod binding;
mod binding_cache;
mod facts;
mod fault;
mod field;
mod kernels;
mod launcher;
mod members;
mod output;
pub mod probe;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub use self::aliasing::{AliasedTranslations, scalar_memory};
pub use self::batches::KernelCache;
pub use self::binding::{begin, end};
pub use self::binding_cache::BindingCache;
pub use self::fault::LaunchId;
pub use self::kernels::{CompiledModule, KernelCalls, ShapedKernel};
pub use self::launcher::{Launcher, Purpose};
use super::data::{Item, Mapping, Piece, Runs};
use crate::base::source::Span;
use crate::compiler::analysis::Shape;
use crate::compiler::codegen::Flavor;
use crate::device::Argument;
use crate::model::ir::{
    Capture, Counter, DataClause, Expr, Extent, Module, Operand, Region, Sharing, Sizes, Type,
    VarId, VarSet,
};
use crate::model::plan::{Binding, LoopNest, Need, Translated};

/// Identifies the code that a launch runs: the number of its region, and its aliased scalars.
pub type TranslationKey = (usize, VarSet);

#[derive(Clone)]
pub struct Launch<'p> {
    /// The region's number in the program.
    pub number: usize,
    /// The number of its device.
    pub device: usize,
    pub module: &'p Module,
    pub translated: &'p Translated,
    /// One for each capture.
    pub bound: Vec<Bound>,
    /// The device memory that the kernels may write.
    pub written: Vec<Range<u64>>,
    /// The device memory that the kernels may read or write.
    pub reached: Vec<Range<u64>>,
    /// Whether the checked kernels are confined to `reached`, even if they follow addresses in data.
    pub is_confined: bool,
    /// The directive's operands, followed by the addresses of the region's linked globals.
    pub(super) words: Vec<u64>,
    pub sizes: Sizes<u64>,
    /// Whether some written memory can be reached in two ways.
    pub aliased: bool,
    /// Pointers that the kernels may follow, and that lead to nothing on the device.
    pub(super) dangling: Vec<VarId>,
    /// The items that hold references for as long as the launch lasts.
    pub(super) held: Vec<Item>,
    /// The device allocations that last as long as the launch.
    pub(super) copies: Vec<u64>,
    /// The bytes at the start of the launch of each mapping that may hold descriptors, by its device
    /// address. Empty if results are never examined.
    pub descriptors: Arc<BTreeMap<u64, Vec<u8>>>,
}

/// A captured variable, as it has been found on the device.
#[derive(Clone, Default)]
pub struct Bound {
    /// The value of a scalar, or the device address of anything else.
    pub argument: Argument,
    /// The device memory that it is or points to.
    pub memory: Option<Range<u64>>,
    /// A host address in the mapping of that memory, if it has one.
    pub host: Option<u64>,
    pub access: Access,
}

/// What the program has promised that kernels do with some memory.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Access {
    #[default]
    ReadWrite,
    ReadOnly,
    WriteOnly,
}

/// The numbers of gangs in the second and third dimensions of a region, whose directive has these `operands`.
fn outer_gangs(region: &Region, operands: &[u64]) -> [u32; 2] {
    let count = |at: &Operand| (operands[at.0] as i64).clamp(1, u16::MAX.into()) as u32;
    [0, 1].map(|dimension| region.outer_gangs.get(dimension).map_or(1, count))
}

impl<'p> Launch<'p> {
    /// A `shape` whose gangs are all in the first dimension, with those laid out as the user has asked.
    pub fn with_outer_gangs(&self, shape: Shape) -> Shape {
        match outer_gangs(&self.translated.region, &self.words) {
            [1, 1] => shape,
            [y, z] => Shape { gangs: [(shape.gangs[0] / y / z).max(1), y, z], ..shape },
        }
    }

    /// A mapping as the region's `present` clause has it, if one gives its section. Another function
    /// may have made it, with names that mean nothing here.
    pub fn as_named_here(&self, mapping: &Mapping) -> Mapping {
        let names_it = |item: &&Item| {
            item.clause == DataClause::Present
                && item.text != item.name
                && matches!(&item.pieces[..], [only] if mapping.covers(&only.host))
        };
        let mut items = self.held.iter().filter(names_it);
        let (Some(Item { name, text, .. }), None) = (items.next(), items.next()) else {
            return mapping.clone();
        };
        let (name, text, span) = (name.clone(), text.clone(), self.translated.region.span.clone());
        Mapping { name, text, span: Some(span), by_call: false, ..mapping.clone() }
    }

    /// The scalars that the host uses later, and of which the region assigns a copy that no clause has asked for. Each
    /// comes with the line that first does so.
    pub fn assigned_copies(&self) -> impl Iterator<Item = (&Capture, &Span)> {
        let privates = &self.translated.region.privates;
        self.captures().filter_map(|(capture, binding, _)| {
            let is_lost = capture.sharing == Sharing::Private
                && capture.used_after
                && self.module[capture.var].ty.is_arithmetic()
                && privates.iter().all(|private| private.section.var != capture.var);
            Some((capture, binding.assigned.as_ref().filter(|_| is_lost)?))
        })
    }

    pub fn captures(&self) -> impl Iterator<Item = (&'p Capture, &'p Binding, &Bound)> {
        let Translated { region, schedule, .. } = self.translated;
        region
            .captures
            .iter()
            .zip(&schedule.bindings)
            .zip(&self.bound)
            .map(|((capture, binding), bound)| (capture, binding, bound))
    }

    pub(super) fn capture(&self, position: usize) -> (&'p Capture, &'p Binding, &Bound) {
        let Translated { region, schedule, .. } = self.translated;
        (&region.captures[position], &schedule.bindings[position], &self.bound[position])
    }

    pub fn translation_key(&self) -> TranslationKey {
        (self.number, self.translated.region.aliased_scalars.clone())
    }

    /// Whether the launch runs a translation for aliased scalars, in place of the plan's.
    pub fn has_aliased_scalars(&self) -> bool {
        !self.translated.region.aliased_scalars.is_empty()
    }

    /// Whether the program has a text of the region that one thread can run, to the same results.
    pub fn has_text(&self) -> bool {
        self.work_item().is_none() && !self.translated.region.has_own_reference
    }

    /// Where the host keeps a captured variable.
    pub fn host_address(&self, capture: &Capture) -> u64 {
        self.words[capture.address.0]
    }

    /// The [argument](Bound::argument) of a captured variable.
    pub fn argument(&self, var: VarId) -> Option<&Argument> {
        let positions = &self.facts().positions;
        let found = positions.binary_search_by_key(&var, |(var, _)| *var).ok()?;
        Some(&self.bound.get(positions[found].1)?.argument)
    }

    /// The value of an expression that the schedule has found to be known at launch.
    pub fn evaluate(&self, expr: &Expr) -> Option<i64> {
        expr.evaluate(&|var| {
            (!self.translated.region.aliased_scalars.contains(&var)).then_some(())?;
            Some(self.module[var].ty.wrap(self.argument(var)?.word() as i64))
        })
    }

    pub fn size_of(&self, expr: &Expr) -> Option<u64> {
        self.evaluate(expr).map(|value| value.max(0) as u64)
    }

    pub fn size(&self, ty: &Type) -> u64 {
        let size = self.module.size(ty).or_else(|| self.size_of(&self.module.size_expr(ty)?));
        size.unwrap_or(0)
    }

    /// The bytes of an object whose first element is at `address`.
    fn whole(&self, address: u64, ty: &Type) -> Piece {
        let (element, dimensions) = self.strides(ty);
        let first = Piece::whole(address, self.size(element));
        if dimensions.is_empty() {
            return first;
        }
        Piece::new(Runs::of_array(first.host, dimensions.into_iter()), address, None)
    }

    /// The type under an array's strided dimensions, and the length and stride of each, outermost first.
    pub fn strides<'t>(&self, mut ty: &'t Type) -> (&'t Type, Vec<(u64, i64)>) {
        let value = |var| self.evaluate(&self.module.load(var)).unwrap_or(0);
        let mut dimensions = Vec::new();
        while let Type::Array(element, Extent::Strided { length, stride }) = ty {
            dimensions.push((value(*length).max(0) as u64, value(*stride)));
            ty = element;
        }
        (ty, dimensions)
    }

    /// The captures that the CPU's run of the region finds in the image.
    pub fn by_address(&self) -> VarSet {
        let captured = self.captures().map(|(capture, ..)| capture.var);
        captured.filter(|&var| self.is_by_address(var)).collect()
    }

    pub(super) fn is_by_address(&self, var: VarId) -> bool {
        let is_mapping = (self.captures()).any(|(capture, binding, _)| {
            capture.var == var && matches!(binding.need, Need::Mapping | Need::Copy(None))
        });
        is_mapping || !self.module[var].ty.is_scalar()
    }

    /// The operands that the program has given the directive.
    pub(super) fn operands(&self) -> &[u64] {
        &self.words[..self.words.len() - self.translated.region.linked.len()]
    }

    /// Whether the region may use an address that is kept in data or in a number. That may lead anywhere.
    pub fn follows_addresses(&self) -> bool {
        self.captures().any(|(_, binding, _)| binding.deep) || self.facts().makes_addresses
    }

    /// The variant of the kernels that makes no checks, and suits this launch.
    pub fn plain_flavor(&self) -> Flavor {
        if self.aliased { Flavor::General } else { Flavor::Fast }
    }

    /// The iterations of the region's loops, as far as their bounds are known at launch. No clause
    /// changes this number.
    pub fn iterations(&self) -> u64 {
        self.iterations_of(&self.facts().nests)
    }

    fn iterations_of(&self, nests: &[LoopNest]) -> u64 {
        let of_nest = |LoopNest { trips, inner }: &LoopNest| {
            let trips = trips.as_ref().and_then(|trips| self.size_of(trips));
            trips.unwrap_or(1).saturating_mul(self.iterations_of(inner).max(1))
        };
        nests.iter().map(of_nest).fold(0, u64::saturating_add)
    }

    /// None if the count depends on data, or on a variable that the region changes.
    pub fn trips(&self, counter: &Counter) -> Option<u64> {
        let changed = &self.facts().changed;
        let value = |var| self.evaluate(&self.module.load(var)).filter(|_| !changed.contains(&var));
        counter.trips().evaluate(&value).map(|trips| trips.max(0) as u64)
    }

    /// The host memory that a private copy of a captured variable stands for. `pointer` is the
    /// address of element 0, which matters only for a `section`.
    pub(super) fn original(
        &self,
        capture: &Capture,
        pointer: u64,
        section: Option<&(Expr, Expr)>,
    ) -> Piece {
        let ty = &self.module[capture.var].ty;
        match section.and_then(|(start, length)| self.evaluate(start).zip(self.evaluate(length))) {
            Some((start, length)) => {
                self.elements(pointer, ty, start, start.saturating_add(length))
            }
            None => Piece::whole(self.host_address(capture), self.size(ty)),
        }
    }

    /// The bytes from element `first` of a pointer up to element `end`.
    fn elements(&self, pointer: u64, ty: &Type, first: i64, end: i64) -> Piece {
        let stride = ty.element().map_or(1, |element| self.size(element)) as i64;
        let at = |index: i64| pointer.wrapping_add_signed(index.wrapping_mul(stride));
        Piece::new((at(first)..at(end).max(at(first))).into(), pointer, None)
    }
}
