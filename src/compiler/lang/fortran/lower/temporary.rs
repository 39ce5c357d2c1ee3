//! The temporary arrays that array syntax needs.
//!
//! A device allots a thread's arrays when a region starts, and `a(1:n)` may get its size later. But it
//! is no larger than `a`. So a temporary takes the most room that it can need, if that is little.

use super::constant::linear;
use super::value::{Memory, Value, non_negative};
use super::{Lowerer, Result};
use crate::model::ir::BinaryOp::{Add, Mul};
use crate::model::ir::{Denoted, Expr, ExprKind, Extent, Type};

/// The most elements of a temporary that is larger than it may need to be.
const ROOMIEST: i64 = 1024;

impl Lowerer<'_> {
    /// Notes that `extent` is no greater than `limit`, until the current statement ends.
    pub fn limit_extent(&mut self, extent: &Expr, limit: &Expr) {
        if let (None, Some(limit)) = (extent.constant(), self.limit_of(limit)) {
            self.body.extent_limits.push((extent.clone(), limit));
        }
    }

    /// The greatest value that an extent or a size can have.
    fn limit_of(&self, extent: &Expr) -> Option<i64> {
        let noted = self.body.extent_limits.iter().filter(|(other, _)| other == extent);
        let known = extent.constant().map(|it| it.max(0)).or(noted.map(|(_, limit)| *limit).max());
        known.or_else(|| match &extent.kind {
            ExprKind::Select(_, a, b) => Some(self.limit_of(a)?.max(self.limit_of(b)?)),
            ExprKind::Binary(Add, a, b) => self.limit_of(a)?.checked_add(self.limit_of(b)?),
            // A product of two negative numbers has no limit.
            ExprKind::Binary(Mul, a, b) if is_count(a) || is_count(b) => {
                self.limit_of(a)?.checked_mul(self.limit_of(b)?)
            }
            _ => None,
        })
    }

    /// A contiguous array with the shape and the bounds of `like`, and elements of type `element`.
    pub fn temporary_array(&mut self, element: &Type, like: &Value) -> Value {
        let size = like.size();
        let room =
            self.limit_of(&size).filter(|&room| room <= ROOMIEST && size.constant().is_none());
        let Some(room) = room else {
            let var = self.temporary_like("", element, like);
            return self.variable(var);
        };
        let var = self.ir.temporary(element.clone().array(Extent::Fixed(room.max(1) as u64)));
        let start = self.ir.module.load(var);
        let mut extents = Vec::new();
        for extent in &like.extents {
            let saved = self.ir.spill(non_negative(extent.clone()));
            self.limit_extent(&saved, extent);
            extents.push(saved);
        }
        Value {
            lower_bounds: like.lower_bounds.iter().map(|it| self.ir.spill(it.clone())).collect(),
            memory: Some(Memory::contiguous(self.ir.module.size(element).unwrap_or(0), &extents)),
            ..Value::array(element.clone(), extents.clone(), move |_, at| {
                Ok(Denoted::Place(start.clone().index(linear(at, &extents))))
            })
        }
    }

    /// A temporary with the elements of `value` where `mask` holds.
    pub fn evaluated(
        &mut self,
        value: &Value,
        like: &Value,
        mask: Option<&Value>,
    ) -> Result<Value> {
        let copy = self.temporary_array(&value.ty, like);
        self.copy(&copy, value, mask).map(|()| copy)
    }
}

/// Whether `value` is plainly not negative.
fn is_count(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Select(_, extent, _) => *value == non_negative((**extent).clone()),
        _ => value.constant().is_some_and(|it| it >= 0),
    }
}
