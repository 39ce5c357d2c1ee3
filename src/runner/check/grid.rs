//! Where the elements of an array lie whose type alone does not tell: one with strides, or one whose
//! bounds are in a descriptor.

use crate::compiler::lang::notation::Selector;
use crate::model::ir::{ArrayOrder, Field, LowerBound, Type, Variable};
use crate::runner::runtime::Launch;

#[derive(Clone)]
pub struct Grid {
    pub element_bytes: i64,
    /// From the longest stride to the shortest. Empty if the bounds are unknown.
    axes: Vec<Axis>,
}

#[derive(Clone)]
struct Axis {
    /// The position of its subscript, as users write them.
    position: usize,
    lower_bound: i64,
    length: i64,
    stride: i64,
}

impl Grid {
    fn new(element_bytes: u64, mut axes: Vec<Axis>) -> Self {
        axes.sort_by_key(|axis| std::cmp::Reverse(axis.stride.unsigned_abs()));
        Self { element_bytes: element_bytes.max(1) as i64, axes }
    }

    /// Adjacent elements whose subscripts are unknown.
    pub fn unknown(element_bytes: u64) -> Self {
        Self::new(element_bytes, Vec::new())
    }

    /// The grid of a strided variable.
    pub fn of_variable(launch: &Launch, Variable { ty, shape, .. }: &Variable) -> Self {
        let (element, mut dimensions) = launch.strides(ty);
        if shape.order == ArrayOrder::ColumnMajor {
            dimensions.reverse();
        }
        let axes = dimensions.into_iter().enumerate().map(|(position, (length, stride))| {
            let bound =
                shape.lower_bounds.get(position).and_then(|it| launch.evaluate(&it.expr()?));
            Axis { position, lower_bound: bound.unwrap_or(0), length: length as i64, stride }
        });
        Self::new(launch.size(element), axes.collect())
    }

    /// The grid of the column-major array that the pointer at the device's `slot` leads to. The slot
    /// is at `offset` in a value of type `holder`. None if no bounds are stored with it.
    pub fn of_descriptor(launch: &Launch, holder: &Type, offset: i64, slot: u64) -> Option<Self> {
        let (fields, pointer) = field_at(launch, holder, offset)?;
        let (start, bytes) = launch.descriptors.range(..=slot).next_back()?;
        let word = |field: usize| {
            let at = slot - start + fields.get(field)?.offset - fields[pointer].offset;
            Some(i64::from_ne_bytes(*bytes.get(at as usize..)?.first_chunk()?))
        };
        let Field { ty, shape, .. } = &fields[pointer];
        let element_bytes = launch.size(ty.element()?.innermost());
        let is_contiguous = *shape.lower_bounds.first()? == LowerBound::Stored(pointer + 1);
        let (mut axes, mut next) = (Vec::new(), element_bytes as i64);
        for (position, bound) in shape.lower_bounds.iter().enumerate() {
            let LowerBound::Stored(at) = *bound else { return None };
            let lower_bound = word(at)?;
            let length = word(at + 1)?.checked_sub(lower_bound)?.checked_add(1)?.max(0);
            let stride =
                if is_contiguous { next } else { word(at - 1)?.checked_mul(word(pointer + 1)?)? };
            next = stride.checked_mul(length)?;
            axes.push(Axis { position, lower_bound, length, stride });
        }
        Some(Self::new(element_bytes, axes))
    }

    pub fn has_gaps(&self) -> bool {
        let mut next = self.element_bytes;
        let mut axes = self.axes.iter().rev().filter(|axis| axis.length > 1);
        axes.any(|axis| {
            std::mem::replace(&mut next, axis.stride.abs() * axis.length) != axis.stride.abs()
        })
    }

    /// How many of its elements a range of so many `bytes` has.
    pub fn count(&self, bytes: u64) -> u64 {
        let all = self.axes.iter().map(|axis| axis.length as u64).reduce(u64::saturating_mul);
        all.unwrap_or(u64::MAX).min(bytes / self.element_bytes as u64)
    }

    /// Where the byte at `offset` from the first element lies in its own. None if no element has it.
    /// Appends the element's subscripts to `path`.
    pub fn find(&self, offset: i64, mut path: Option<&mut Vec<Selector>>) -> Option<i64> {
        if self.axes.is_empty() {
            return Some(offset.rem_euclid(self.element_bytes));
        }
        let before = self.axes.iter().map(|axis| axis.stride.min(0).wrapping_mul(axis.length - 1));
        let mut rest = before.fold(offset, i64::wrapping_sub);
        let first = path.as_ref().map_or(0, |path| path.len());
        path.iter_mut().for_each(|path| path.resize(first + self.axes.len(), Selector::Target));
        for Axis { position, lower_bound, length, stride } in &self.axes {
            let step = if *length > 1 { rest.checked_div_euclid(stride.abs())? } else { 0 };
            (0..*length).contains(&step).then_some(())?;
            rest -= step * stride.abs();
            let index = if *stride < 0 { length - 1 - step } else { step };
            path.iter_mut()
                .for_each(|it| it[first + position] = Selector::Index(lower_bound + index));
        }
        (0..self.element_bytes).contains(&rest).then_some(rest)
    }
}

/// The innermost field at `offset` in an array of `ty`, as its record's fields and its position.
fn field_at<'p>(launch: &Launch<'p>, ty: &Type, offset: i64) -> Option<(&'p [Field], usize)> {
    let ty = ty.innermost();
    let (fields, offset) =
        (launch.module.fields(ty), offset.rem_euclid(launch.size(ty).max(1) as i64));
    let position = fields.iter().rposition(|field| field.offset as i64 <= offset)?;
    let field = &fields[position];
    field_at(launch, &field.ty, offset - field.offset as i64).or(Some((fields, position)))
}
