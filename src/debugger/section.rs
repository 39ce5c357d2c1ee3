//! Arrays that an expression describes element by element, such as Fortran's sections.

use std::ops::Range;

use anyhow::{Context, Result};

use super::eval::Evaluator;
use super::path::Slot;
use super::value::Value;
use crate::compiler::lang::notation::ArrayExpr;
use crate::model::ir::Denoted;
use crate::model::recording::trace::Bytes;

/// Where the elements of an array lie.
pub struct Placement {
    /// The address of the first element, and the size of each.
    pub origin: u64,
    pub size: u64,
    /// In bytes, for each dimension.
    pub strides: Vec<i64>,
}

impl Placement {
    /// The memory from the lowest element to the highest, if the first dimensions have these
    /// `extents` and the others have one element.
    pub fn span(&self, extents: &[u64]) -> Range<u64> {
        if extents.contains(&0) {
            return self.origin..self.origin;
        }
        let (mut start, mut end) = (self.origin, self.origin.saturating_add(self.size));
        for (extent, stride) in extents.iter().zip(&self.strides) {
            let reach = (extent - 1).saturating_mul(stride.unsigned_abs());
            match *stride < 0 {
                true => start = start.saturating_sub(reach),
                false => end = end.saturating_add(reach),
            }
        }
        start..end
    }
}

impl Evaluator<'_> {
    /// None for an extent that the program has not declared.
    pub fn known_extents(&mut self, array: &ArrayExpr) -> Result<Vec<Option<u64>>> {
        let extent = |extent: &Option<_>| {
            extent.as_ref().map(|extent| Ok(self.integer(extent)? as u64)).transpose()
        };
        array.extents.iter().map(extent).collect()
    }

    pub fn extents(&mut self, array: &ArrayExpr) -> Result<Vec<u64>> {
        let extents: Option<_> = self.known_extents(array)?.into_iter().collect();
        extents.context("the array's size is not declared; give its last subscript a range")
    }

    fn select(&mut self, array: &ArrayExpr, offsets: &[u64]) {
        for (&var, &offset) in array.offsets.iter().zip(offsets) {
            let bytes = Bytes { length: 8, data: u128::from(offset).to_le_bytes() };
            self.slots.insert(var, Slot::Value(bytes));
        }
    }

    pub fn placement(&mut self, array: &ArrayExpr) -> Result<Placement> {
        let (Denoted::Place(element), Some(_)) = (&array.element, &array.section) else {
            anyhow::bail!("that is not an array or a section in memory")
        };
        let mut address = |moved: Option<usize>| {
            let offsets = (0..array.offsets.len()).map(|at| u64::from(Some(at) == moved));
            self.select(array, &Vec::from_iter(offsets));
            self.address(element)
        };
        let origin = address(None)?;
        let stride = |at| Ok(address(Some(at))?.wrapping_sub(origin) as i64);
        let strides = (0..array.offsets.len()).map(stride).collect::<Result<_>>()?;
        Ok(Placement { origin, size: self.size(&element.ty)?, strides })
    }

    /// The elements, with the last dimension outermost. `room` counts the numbers that may still be
    /// shown.
    pub fn elements(&mut self, array: &ArrayExpr, room: &mut usize) -> Result<Value> {
        let extents = self.extents(array)?;
        if extents.contains(&0) {
            return Ok(Value::Group(Vec::new(), false));
        }
        // One read serves all the elements that are shown, if they lie close together.
        if let Ok(placement) = self.placement(array) {
            let mut left = *room as u64;
            let shown = extents.iter().map(|&extent| {
                let count = extent.min(left.max(1));
                left = left.div_ceil(extent);
                count
            });
            self.read_ahead(placement.span(&Vec::from_iter(shown)));
        }
        self.elements_within(array, &extents, &mut vec![0; extents.len()], room)
    }

    /// The elements in the first dimensions, which have these `extents`.
    fn elements_within(
        &mut self,
        array: &ArrayExpr,
        extents: &[u64],
        offsets: &mut [u64],
        room: &mut usize,
    ) -> Result<Value> {
        let Some((&extent, inner)) = extents.split_last() else {
            self.select(array, offsets);
            // An element with no number in it takes room too.
            let most = room.saturating_sub(1);
            let element = self.single(array.element.clone(), room);
            *room = most.min(*room);
            return element;
        };
        let mut items = Vec::new();
        for offset in 0..extent {
            if *room == 0 {
                return Ok(Value::Group(items, true));
            }
            offsets[inner.len()] = offset;
            items.push((None, self.elements_within(array, inner, offsets, room)?));
        }
        Ok(Value::Group(items, false))
    }
}
