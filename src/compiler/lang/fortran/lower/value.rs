//! What an expression of any rank denotes.
//!
//! The IR has no array expressions. So an array is a shape and a way to emit any one element, and an
//! operation on arrays only composes those. Code appears when an assignment or a reduction loops over
//! the result.

use std::rc::Rc;

use super::types::value_type;
use super::{Lowerer, Result};
use crate::model::ir::BinaryOp::{Gt, Mul, Ne};
use crate::model::ir::{ArrayShape, Denoted, EqualExtents, Expr, Extent, Module, Place, Type};

/// Emits the element at these offsets, which count from 0 and come in Fortran's order.
pub type Element = Rc<dyn Fn(&mut Lowerer, &[Expr]) -> Result<Denoted>>;

#[derive(Clone)]
pub struct Value {
    /// The type of an element.
    pub ty: Type,
    /// Of type `LONG`, as are bounds and strides. That of an empty section may be negative.
    pub extents: Vec<Expr>,
    pub lower_bounds: Vec<Expr>,
    pub element: Element,
    /// None unless it is in memory, at regular steps.
    pub memory: Option<Memory>,
    /// Whether it is present, allocated or associated, if it may not be.
    pub exists: Option<Expr>,
    pub is_polymorphic: bool,
    /// Its last extent is unknown.
    pub is_assumed_size: bool,
}

#[derive(Clone)]
pub struct Memory {
    pub byte_strides: Vec<Expr>,
    pub contiguity: Contiguity,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Contiguity {
    Contiguous,
    /// It depends on what the array is associated with.
    Unknown,
    /// The designator itself leaves gaps.
    Gaps,
}

/// The extent as `size` gives it.
pub fn non_negative(extent: Expr) -> Expr {
    extent.clone().binary(Gt, Expr::long(0)).select(extent, Expr::long(0))
}

pub fn is_not_null(pointer: Expr) -> Expr {
    let null = Expr::long(0).convert(&pointer.ty);
    pointer.binary(Ne, null)
}

/// The element at `offsets` of the array whose first row `start` points to.
pub fn element_at(start: Expr, offsets: &[Expr]) -> Place {
    let (last, inner) = offsets.split_last().expect("an array has a dimension");
    inner.iter().rev().fold(start.index(last.clone()), |row, at| row.load().index(at.clone()))
}

/// The extents of an array's type, in Fortran's order.
pub fn dimensions(ty: &Type) -> Vec<Extent> {
    let Type::Array(element, extent) = ty else { return Vec::new() };
    [dimensions(element), vec![*extent]].concat()
}

/// The type of an array with these extents, in Fortran's order.
pub fn array_type(element: &Type, extents: impl IntoIterator<Item = Extent>) -> Type {
    extents.into_iter().fold(element.clone(), Type::array)
}

impl Memory {
    pub fn contiguous(element_bytes: u64, extents: &[Expr]) -> Self {
        let step = |next: &mut Expr, extent: &Expr| {
            Some(std::mem::replace(next, next.clone().binary(Mul, extent.clone())))
        };
        let byte_strides = extents.iter().scan(Expr::long(element_bytes as i64), step).collect();
        Self { byte_strides, contiguity: Contiguity::Contiguous }
    }
}

impl Value {
    pub fn array(
        ty: Type,
        extents: Vec<Expr>,
        element: impl Fn(&mut Lowerer, &[Expr]) -> Result<Denoted> + 'static,
    ) -> Self {
        Self {
            ty,
            lower_bounds: vec![Expr::long(1); extents.len()],
            extents,
            element: Rc::new(element),
            memory: None,
            exists: None,
            is_polymorphic: false,
            is_assumed_size: false,
        }
    }

    /// An array that is computed, and has no place.
    pub fn computed(
        ty: Type,
        extents: Vec<Expr>,
        element: impl Fn(&mut Lowerer, &[Expr]) -> Result<Expr> + 'static,
    ) -> Self {
        Self::array(ty, extents, move |this, at| element(this, at).map(Denoted::Value))
    }

    pub fn scalar(value: Expr) -> Self {
        Self::computed(value.ty.clone(), Vec::new(), move |_, _| Ok(value.clone()))
    }

    pub fn denoted(denoted: Denoted) -> Self {
        Self::array(denoted.ty().clone(), Vec::new(), move |_, _| Ok(denoted.clone()))
    }

    /// The object that a variable or a field holds or points to.
    pub fn object(module: &Module, place: Place, shape: &ArrayShape) -> Self {
        let rank = shape.lower_bounds.len();
        let Type::Pointer(target) = place.ty.clone() else {
            return Self::in_memory(module, place.clone(), dimensions(&place.ty), shape);
        };
        let mut extents = dimensions(&target);
        let is_assumed_size = extents.len() < rank;
        extents.extend(is_assumed_size.then_some(Extent::Unknown));
        let exists = Some(is_not_null(place.clone().load()));
        let whole = if is_assumed_size { place } else { place.load().index(Expr::long(0)) };
        Self { exists, is_assumed_size, ..Self::in_memory(module, whole, extents, shape) }
    }

    /// `whole` is the object, or the pointer to an array of assumed size.
    fn in_memory(module: &Module, whole: Place, extents: Vec<Extent>, shape: &ArrayShape) -> Self {
        if extents.is_empty() {
            return Self::denoted(Denoted::Place(whole));
        }
        let length = |extent: &Extent| match *extent {
            Extent::Fixed(length) => Expr::long(length as i64),
            Extent::Runtime(length) | Extent::Strided { length, .. } => module.load(length),
            Extent::Unknown => Expr::long(0),
        };
        let stride = |extent: &Extent| match *extent {
            Extent::Strided { stride, .. } => Some(module.load(stride)),
            _ => None,
        };
        let (start, lengths) = (whole.load(), Vec::from_iter(extents.iter().map(length)));
        let ty = start.ty.element().map_or(Type::Void, |row| row.innermost().clone());
        let memory = match extents.iter().map(stride).collect() {
            Some(byte_strides) => Memory { byte_strides, contiguity: Contiguity::Unknown },
            None => Memory::contiguous(module.size(&ty).unwrap_or(0), &lengths),
        };
        Self {
            lower_bounds: shape.lower_bounds.iter().filter_map(|bound| bound.expr()).collect(),
            memory: Some(memory),
            ..Self::array(ty, lengths, move |_, at| {
                Ok(Denoted::Place(element_at(start.clone(), at)))
            })
        }
    }

    pub fn rank(&self) -> usize {
        self.extents.len()
    }

    pub fn size(&self) -> Expr {
        let extents = self.extents.iter().cloned().map(non_negative);
        extents.fold(Expr::long(1), |size, extent| size.binary(Mul, extent))
    }
}

impl Lowerer<'_> {
    /// An element. A scalar is the same at all offsets.
    pub fn element(&mut self, value: &Value, offsets: &[Expr]) -> Result<Denoted> {
        match value.rank() {
            0 => (value.element)(self, &[]),
            rank if rank == offsets.len() => (value.element)(self, offsets),
            _ => Err(self.unsupported("an array of this rank in this place")),
        }
    }

    pub fn load(&mut self, value: &Value, offsets: &[Expr]) -> Result<Expr> {
        Ok(self.element(value, offsets)?.value().convert(&value_type(&value.ty)))
    }

    pub fn place(&mut self, value: &Value, offsets: &[Expr]) -> Result<Place> {
        match self.element(value, offsets)? {
            Denoted::Place(place) => Ok(place),
            Denoted::Value(_) => Err(self.unsupported("a change of this object")),
        }
    }

    /// Applies `operation` to scalars, or to the corresponding elements of arrays.
    pub fn elementwise(
        &mut self,
        operands: Vec<Value>,
        operation: impl Fn(&mut Lowerer, &[Expr]) -> Result<Expr> + 'static,
    ) -> Result<Value> {
        let extents = common_extents(&operands);
        operands.iter().for_each(|operand| self.note_conformance(&extents, &operand.extents));
        let mut ty = None;
        if !extents.is_empty() {
            let placeholders: Vec<Expr> = operands.iter().map(|it| self.placeholder(it)).collect();
            ty = Some(self.collect(|this| operation(this, &placeholders))?.1.ty);
        }
        let element = move |this: &mut Lowerer, at: &[Expr]| {
            let values: Result<Vec<_>> = operands.iter().map(|it| this.load(it, at)).collect();
            operation(this, &values?)
        };
        match ty {
            Some(ty) => Ok(Value::computed(ty, extents, element)),
            None => element(self, &[]).map(Value::scalar),
        }
    }

    /// Records for the checks that two operands of the current statement must have one shape.
    pub fn note_conformance(&mut self, first: &[Expr], second: &[Expr]) {
        for (dimension, (a, b)) in first.iter().zip(second).enumerate().filter(|(_, (a, b))| a != b)
        {
            let (span, extents) = (self.ir.span.clone(), [a.clone(), b.clone()]);
            self.body.uses.equal_extents.push(EqualExtents { span, dimension, extents });
        }
    }

    /// An expression with the type of the value's elements, for code that will be thrown away.
    pub fn placeholder(&mut self, value: &Value) -> Expr {
        let var = self.ir.module.add_variable("", value_type(&value.ty), self.ir.span.clone());
        self.ir.module.load(var)
    }

    /// The value in a form that is cheap to repeat. Short expressions stay as they are, so that loops
    /// stay perfectly nested and reductions recognisable.
    pub fn repeatable(&mut self, value: Expr) -> Expr {
        if value.descendants().nth(24).is_none() { value } else { self.ir.spill(value) }
    }
}

/// The extents that conformable operands share. Constant ones are preferred.
pub fn common_extents(operands: &[Value]) -> Vec<Expr> {
    let arrays = operands.iter().filter(|operand| operand.rank() > 0);
    let best = arrays.min_by_key(|array| array.size().constant().is_none());
    best.map(|array| array.extents.clone()).unwrap_or_default()
}
