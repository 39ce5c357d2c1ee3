//! The intrinsic functions that multiply and rearrange arrays, and the choice among those that
//! [reduce](super::reduction) them.

use super::constant::{linear, offsets_at};
use super::intrinsics::Signatures;
use super::numeric_intrinsics::conjugate;
use super::operator::{arithmetic, is_numeric, number};
use super::types::{is_integer, is_logical, value_type};
use super::value::{Value, non_negative};
use super::{Lowerer, Result, ast};
use crate::model::ir::BinaryOp::{Add, And, Ge, Lt, Or, Rem, Sub};
use crate::model::ir::{Expr, Intrinsic, ReductionOp, Type};

pub const SIGNATURES: Signatures = &[
    "all mask dim?",
    "any mask dim?",
    "count mask dim? kind?",
    "cshift array shift dim?",
    "dot_product vector_a vector_b",
    "eoshift array shift boundary? dim?",
    "findloc array value dim? mask? kind? back?",
    "iall array dim? mask?",
    "iany array dim? mask?",
    "iparity array dim? mask?",
    "matmul matrix_a matrix_b",
    "maxloc array dim? mask? kind? back?",
    "maxval array dim? mask?",
    "minloc array dim? mask? kind? back?",
    "minval array dim? mask?",
    "norm2 x dim?",
    "pack array mask vector?",
    "parity mask dim?",
    "product array dim? mask?",
    "reshape source shape pad? order?",
    "spread source dim ncopies",
    "sum array dim? mask?",
    "transfer source mold",
    "transpose matrix",
    "unpack vector mask field",
];

/// `list` with `item` inserted at `position`.
fn inserted(list: &[Expr], position: usize, item: &Expr) -> Vec<Expr> {
    [&list[..position], std::slice::from_ref(item), &list[position..]].concat()
}

pub fn removed(list: &[Expr], position: usize) -> Vec<Expr> {
    [&list[..position], &list[position + 1..]].concat()
}

/// The elements along `dimension` that have the `others` offsets in the rest.
pub fn line(array: &Value, dimension: usize, others: &[Expr]) -> Value {
    let (array, others) = (array.clone(), others.to_vec());
    let extents = Vec::from_iter(array.extents.get(dimension).cloned());
    Value::computed(value_type(&array.ty), extents, move |this, at| match at {
        [at] => this.load(&array, &inserted(&others, dimension, at)),
        _ => this.load(&array, &[]),
    })
}

impl Lowerer<'_> {
    /// None if the arguments do not suit.
    pub fn array_intrinsic(
        &mut self,
        name: &str,
        arguments: &[Option<&ast::Expr>],
    ) -> Result<Option<Value>> {
        let values = arguments.iter().map(|it| it.map(|it| self.value(it)).transpose());
        let mut values = values.collect::<Result<Vec<_>>>()?;
        let Some(array) = values.remove(0) else { return Ok(None) };
        Ok(match (name, &values[..]) {
            ("transfer", [Some(mold)]) => self.transfer(&array, mold)?,
            ("spread", [Some(dimension), Some(copies)]) => {
                let Some(at) = self.dimension(Some(dimension), array.rank() + 1)? else {
                    return Ok(None);
                };
                let extents = inserted(&array.extents, at, &self.scalar_integer(copies)?);
                Some(Value::computed(value_type(&array.ty), extents, move |this, all| {
                    this.load(&array, &removed(all, at))
                }))
            }
            _ if array.rank() == 0 || array.is_assumed_size => None,
            ("transpose", []) => (array.rank() == 2).then(|| {
                let extents = array.extents.iter().rev().cloned().collect();
                Value::computed(value_type(&array.ty), extents, move |this, at| {
                    this.load(&array, &[at[1].clone(), at[0].clone()])
                })
            }),
            ("reshape", [Some(shape), pad, order]) => {
                self.reshaped(array, shape, pad.clone(), order.as_ref())?
            }
            ("cshift", [Some(shift), dimension]) => {
                self.shifted(array, shift, dimension.as_ref(), None)?
            }
            ("eoshift", [Some(shift), boundary, dimension]) if array.ty.is_arithmetic() => {
                let boundary = boundary
                    .clone()
                    .unwrap_or(Value::scalar(Expr::long(0).convert(&value_type(&array.ty))));
                self.shifted(array, shift, dimension.as_ref(), Some(boundary))?
            }
            ("pack", [Some(mask), None]) => Some(self.packed(&array, mask)?),
            ("unpack", [Some(mask), Some(field)]) => Some(self.unpacked(&array, mask, field)?),
            ("dot_product", [Some(other)]) if array.rank() == 1 => {
                Some(Value::scalar(self.inner_product(array, other.clone(), true)?))
            }
            ("matmul", [Some(other)]) => self.matrix_product(array, other.clone())?,
            _ => self.reducing_intrinsic(name, array, &values)?,
        })
    }

    fn scalar_integer(&mut self, value: &Value) -> Result<Expr> {
        self.load(value, &[]).and_then(|it| self.converted(it, &Type::LONG))
    }

    /// The position of a constant `dim`, which is the first by default.
    pub fn dimension(&mut self, dimension: Option<&Value>, rank: usize) -> Result<Option<usize>> {
        let number = dimension.map_or(Ok(Expr::long(1)), |it| self.load(it, &[]))?.constant();
        Ok(number
            .filter(|number| (1..=rank as i64).contains(number))
            .map(|number| number as usize - 1))
    }

    fn reshaped(
        &mut self,
        source: Value,
        shape: &Value,
        pad: Option<Value>,
        order: Option<&Value>,
    ) -> Result<Option<Value>> {
        let extents = self.items(shape)?.into_iter().map(|it| self.converted(it, &Type::LONG));
        let extents = extents.collect::<Result<Vec<_>>>()?;
        let natural = Vec::from_iter(0..extents.len());
        let order: Vec<usize> = match order {
            Some(order) => {
                let numbers = self.items(order)?.into_iter().filter_map(|it| it.constant());
                numbers.map(|number| (number as usize).wrapping_sub(1)).collect()
            }
            None => natural.clone(),
        };
        if order.len() != extents.len() || !natural.iter().all(|at| order.contains(at)) {
            return Ok(None);
        }
        Ok(Some(Value::computed(value_type(&source.ty), extents.clone(), move |this, at| {
            let permuted = |list: &[Expr]| Vec::from_iter(order.iter().map(|&it| list[it].clone()));
            let position = linear(&permuted(at), &permuted(&extents));
            let from_source = |this: &mut Lowerer| {
                this.load(&source, &offsets_at(position.clone(), &source.extents))
            };
            let Some(pad) = &pad else { return from_source(this) };
            let beyond = position.clone().binary(Sub, source.size()).binary(Rem, pad.size());
            let from_pad = |this: &mut Lowerer| this.load(pad, &offsets_at(beyond, &pad.extents));
            this.either(position.clone().binary(Lt, source.size()), from_source, from_pad)
        })))
    }

    /// Emits `body` for the offsets of each true element of `mask`, with the number of those before
    /// it. Returns the number of all.
    fn for_each_selected(
        &mut self,
        extents: &[Expr],
        mask: &Value,
        body: impl FnOnce(&mut Self, &[Expr], Expr) -> Result<()>,
    ) -> Result<Expr> {
        let count = self.variable_for(&Expr::long(0));
        let so_far = self.ir.module.load(count);
        self.in_element_order(extents, |this, at| {
            this.masked(Some(mask), at, |this| {
                body(this, at, so_far.clone())?;
                this.store(this.ir.module.place(count), so_far.clone().binary(Add, Expr::long(1)))
            })
        })?;
        Ok(so_far)
    }

    fn packed(&mut self, array: &Value, mask: &Value) -> Result<Value> {
        let room = Value {
            extents: vec![array.size()],
            lower_bounds: vec![Expr::long(1)],
            ..array.clone()
        };
        let result = self.temporary_array(&array.ty, &room);
        let count = self.for_each_selected(&array.extents, mask, |this, at, position| {
            let (element, place) = (this.load(array, at)?, this.place(&result, &[position])?);
            this.store(place, element)
        })?;
        self.limit_extent(&count, &array.size());
        Ok(Value::computed(value_type(&array.ty), vec![count], move |this, at| {
            this.load(&result, at)
        }))
    }

    fn unpacked(&mut self, vector: &Value, mask: &Value, field: &Value) -> Result<Value> {
        let result = self.evaluated(field, mask, None)?;
        self.for_each_selected(&mask.extents, mask, |this, at, position| {
            let (element, place) = (this.load(vector, &[position])?, this.place(&result, at)?);
            this.store(place, element)
        })?;
        self.elementwise(vec![result], |_, x| Ok(x[0].clone()))
    }

    fn inner_product(&mut self, mut left: Value, right: Value, conjugates: bool) -> Result<Expr> {
        if conjugates && matches!(left.ty, Type::Complex(_)) {
            left = self.elementwise(vec![left], |_, x| Ok(conjugate(x[0].clone())))?;
        }
        let (times, plus) = if is_logical(&left.ty) { (".and.", Or) } else { ("*", Add) };
        let products = self.operation(times, vec![left, right])?;
        self.folded(ReductionOp::Binary(plus), &products, None)
    }

    fn matrix_product(&mut self, left: Value, right: Value) -> Result<Option<Value>> {
        if !matches!((left.rank(), right.rank()), (2, 2) | (2, 1) | (1, 2)) {
            return Ok(None);
        }
        let rows = left.rank() - 1;
        let extents = [&left.extents[..rows], &right.extents[1..]].concat();
        let element = move |this: &mut Lowerer, at: &[Expr]| {
            this.inner_product(line(&left, rows, &at[..rows]), line(&right, 0, &at[rows..]), false)
        };
        let (_, first) = self.collect(|this| element(this, &vec![Expr::long(0); extents.len()]))?;
        Ok(Some(Value::computed(first.ty, extents, element)))
    }

    /// `eoshift` if there is a `boundary`, and otherwise `cshift`.
    fn shifted(
        &mut self,
        array: Value,
        shift: &Value,
        dimension: Option<&Value>,
        boundary: Option<Value>,
    ) -> Result<Option<Value>> {
        let Some(along) =
            self.dimension(dimension, array.rank())?.filter(|_| is_integer(&shift.ty))
        else {
            return Ok(None);
        };
        let (shift, length) = (shift.clone(), non_negative(array.extents[along].clone()));
        Ok(Some(Value::computed(value_type(&array.ty), array.extents.clone(), move |this, at| {
            let others = removed(at, along);
            let source = arithmetic(at[along].clone(), Add, this.load(&shift, &others)?);
            let Some(boundary) = &boundary else {
                let wrapped = source
                    .binary(Rem, length.clone())
                    .binary(Add, length.clone())
                    .binary(Rem, length.clone());
                return this.load(&array, &inserted(&others, along, &wrapped));
            };
            let is_inside = source
                .clone()
                .binary(Ge, number(0, &source))
                .binary(And, source.clone().binary(Lt, length.clone()));
            let inside = |this: &mut Lowerer| this.load(&array, &inserted(&others, along, &source));
            this.either(is_inside, inside, |this| this.load(boundary, &others))
        })))
    }

    /// Reads a number's bits as a number of the same size.
    fn transfer(&mut self, source: &Value, mold: &Value) -> Result<Option<Value>> {
        let size = |value: &Value| {
            self.ir.module.size(&value.ty).filter(|_| value.rank() == 0 && is_numeric(&value.ty))
        };
        let Some(bytes) = size(source).filter(|&bytes| size(mold) == Some(bytes)) else {
            return Ok(None);
        };
        let (value, unsigned) =
            (self.load(source, &[])?, Type::Int { bytes: bytes as u8, signed: false });
        Ok(match (&source.ty, &mold.ty) {
            (from, to) if from == to => Some(value),
            (Type::Float(_), Type::Int { .. }) => Some(
                Expr::intrinsic(Intrinsic::FloatToBits, vec![value], unsigned).convert(&mold.ty),
            ),
            (Type::Int { .. }, Type::Float(_)) => Some(Expr::intrinsic(
                Intrinsic::BitsToFloat,
                vec![value.convert(&unsigned)],
                mold.ty.clone(),
            )),
            _ => None,
        }
        .map(Value::scalar))
    }
}
