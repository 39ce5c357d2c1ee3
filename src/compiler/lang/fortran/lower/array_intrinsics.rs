//! The intrinsic functions that reduce, multiply and rearrange arrays.

use super::constant::{linear, offsets_at};
use super::intrinsics::{Signatures, conjugate};
use super::operator::{arithmetic, is_numeric, number};
use super::types::{intrinsic_type, is_integer, is_logical, value_type};
use super::value::{Value, non_negative};
use super::{Lowerer, Result, ast};
use crate::compiler::lang::fortran::syntax::Category;
use crate::model::ir::BinaryOp::{
    Add, And, BitAnd, BitOr, BitXor, Eq, Ge, Gt, Lt, Mul, Ne, Or, Rem,
};
use crate::model::ir::{Expr, Float, Intrinsic, Reduction, ReductionOp, Section, StmtKind, Type};

pub const SIGNATURES: Signatures = &[
    "all mask dim?",
    "any mask dim?",
    "count mask dim? kind?",
    "cshift array shift dim?",
    "dot_product vector_a vector_b",
    "eoshift array shift boundary? dim?",
    "iall array dim? mask?",
    "iany array dim? mask?",
    "iparity array dim? mask?",
    "matmul matrix_a matrix_b",
    "maxloc array dim? mask?",
    "maxval array dim? mask?",
    "minloc array dim? mask?",
    "minval array dim? mask?",
    "norm2 x dim?",
    "parity mask dim?",
    "product array dim? mask?",
    "reshape source shape",
    "spread source dim ncopies",
    "sum array dim? mask?",
    "transfer source mold",
    "transpose matrix",
];

/// `list` with `item` inserted at `position`.
fn inserted(list: &[Expr], position: usize, item: &Expr) -> Vec<Expr> {
    [&list[..position], std::slice::from_ref(item), &list[position..]].concat()
}

fn removed(list: &[Expr], position: usize) -> Vec<Expr> {
    [&list[..position], &list[position + 1..]].concat()
}

/// The elements along `dimension` that have the `others` offsets in the rest.
fn line(array: &Value, dimension: usize, others: &[Expr]) -> Value {
    let (array, others) = (array.clone(), others.to_vec());
    let extents = Vec::from_iter(array.extents.get(dimension).cloned());
    Value::computed(value_type(&array.ty), extents, move |this, at| match at {
        [at] => this.load(&array, &inserted(&others, dimension, at)),
        _ => this.load(&array, &[]),
    })
}

/// The result for an empty array. Fortran's extremes are finite.
fn neutral(op: ReductionOp, ty: &Type) -> Expr {
    let huge = if ty.float() == Some(Float::Single) { f32::MAX.into() } else { f64::MAX };
    match (op, ty) {
        (ReductionOp::Max, Type::Float(_)) => Expr::float(-huge, ty.clone()),
        (ReductionOp::Min, Type::Float(_)) => Expr::float(huge, ty.clone()),
        _ => op.identity(ty),
    }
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
                let extents =
                    inserted(&array.extents, at, &self.load(copies, &[])?.convert(&Type::LONG));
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
            ("reshape", [Some(shape)]) if is_integer(&shape.ty) => {
                let extents: Vec<Expr> =
                    self.items(shape)?.into_iter().map(|it| it.convert(&Type::LONG)).collect();
                Some(Value::computed(value_type(&array.ty), extents.clone(), move |this, at| {
                    this.load(&array, &offsets_at(linear(at, &extents), &array.extents))
                }))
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
            ("dot_product", [Some(other)]) if array.rank() == 1 => {
                Some(Value::scalar(self.inner_product(array, other.clone(), true)?))
            }
            ("matmul", [Some(other)]) => self.matrix_product(array, other.clone())?,
            ("count", [dimension, kind]) => {
                let kind = kind
                    .as_ref()
                    .map(|kind| self.load(kind, &[]))
                    .transpose()?
                    .and_then(|kind| kind.constant());
                let ty = kind.map_or(self.default_type(Category::Integer), |kind| {
                    intrinsic_type(Category::Integer, kind)
                });
                let ones = self
                    .elementwise(vec![array], move |this, x| this.converted(x[0].clone(), &ty))?;
                self.reduction("sum", ones, dimension.as_ref(), None)?
            }
            ("norm2", [dimension]) if matches!(array.ty, Type::Float(_)) => {
                let squares = self.operation("*", vec![array.clone(), array])?;
                let sums = self.reduction("sum", squares, dimension.as_ref(), None)?;
                let root = |_: &mut Lowerer, x: &[Expr]| {
                    Ok(Expr::intrinsic(Intrinsic::Sqrt, x.to_vec(), x[0].ty.clone()))
                };
                sums.map(|sums| self.elementwise(vec![sums], root)).transpose()?
            }
            (_, [Some(mask), None]) if is_logical(&mask.ty) => {
                self.reduction(name, array, None, Some(mask.clone()))?
            }
            (_, [dimension, mask @ ..]) => {
                self.reduction(name, array, dimension.as_ref(), mask.first().cloned().flatten())?
            }
            _ => None,
        })
    }

    /// The position of a constant `dim`, which is the first by default.
    fn dimension(&mut self, dimension: Option<&Value>, rank: usize) -> Result<Option<usize>> {
        let number = dimension.map_or(Ok(Expr::long(1)), |it| self.load(it, &[]))?.constant();
        Ok(number
            .filter(|number| (1..=rank as i64).contains(number))
            .map(|number| number as usize - 1))
    }

    fn reduction(
        &mut self,
        name: &str,
        array: Value,
        dimension: Option<&Value>,
        mask: Option<Value>,
    ) -> Result<Option<Value>> {
        let ty = value_type(&array.ty);
        let is_ordered = is_numeric(&ty) && !matches!(ty, Type::Complex(_));
        let op = match name {
            "sum" if is_numeric(&ty) => ReductionOp::Binary(Add),
            "product" if is_numeric(&ty) => ReductionOp::Binary(Mul),
            "maxval" | "maxloc" if is_ordered => ReductionOp::Max,
            "minval" | "minloc" if is_ordered => ReductionOp::Min,
            "all" if ty == Type::Bool => ReductionOp::Binary(And),
            "any" if ty == Type::Bool => ReductionOp::Binary(Or),
            "parity" if ty == Type::Bool => ReductionOp::Binary(Ne),
            "iall" if is_integer(&ty) => ReductionOp::Binary(BitAnd),
            "iany" if is_integer(&ty) => ReductionOp::Binary(BitOr),
            "iparity" if is_integer(&ty) => ReductionOp::Binary(BitXor),
            _ => return Ok(None),
        };
        let (finds_place, integer) = (name.ends_with("loc"), self.default_type(Category::Integer));
        let whole = move |this: &mut Lowerer, array: &Value, mask: Option<&Value>| match finds_place
        {
            true => this.location(op, array, mask),
            false => Ok(vec![this.folded(op, array, mask)?]),
        };
        let Some(at) = self.dimension(dimension, array.rank())? else { return Ok(None) };
        if dimension.is_none() || array.rank() == 1 {
            let mut results = whole(self, &array, mask.as_ref())?;
            return Ok(match finds_place && dimension.is_none() {
                true => Some(Value::list(integer, vec![Expr::long(results.len() as i64)], results)),
                false => results.pop().map(Value::scalar),
            });
        }
        Ok(Some(Value::computed(
            if finds_place { integer } else { ty },
            removed(&array.extents, at),
            move |this, others| {
                let mask = mask.as_ref().map(|mask| line(mask, at, others));
                Ok(whole(this, &line(&array, at, others), mask.as_ref())?.swap_remove(0))
            },
        )))
    }

    fn folded(&mut self, op: ReductionOp, array: &Value, mask: Option<&Value>) -> Result<Expr> {
        let start = neutral(op, &value_type(&array.ty));
        // A short integer constant, such as an extent, must stay a constant.
        if mask.is_none()
            && is_integer(&array.ty)
            && array.size().constant().is_some_and(|size| size <= 16)
        {
            let (effects, items) = self.collect(|this| this.items(array))?;
            if effects.is_empty() && items.iter().all(|item| item.constant().is_some()) {
                return Ok(items.into_iter().fold(start, |total, item| op.combine(total, item)));
            }
        }
        let total = self.variable_for(&start);
        let reduction = Reduction { op, section: Section::whole(total) };
        self.for_each_element(&array.extents, Some(reduction), |this, at| {
            this.masked(mask, at, |this| {
                let element = this.load(array, at)?;
                this.store(
                    this.ir.module.place(total),
                    op.combine(this.ir.module.load(total), element),
                )
            })
        })?;
        Ok(self.ir.module.load(total))
    }

    /// The subscripts, from 1, of the first greatest or least element. They are 0 if there is none.
    fn location(
        &mut self,
        op: ReductionOp,
        array: &Value,
        mask: Option<&Value>,
    ) -> Result<Vec<Expr>> {
        let zero = Expr::int(0, self.default_type(Category::Integer));
        let best = self.variable_for(&neutral(op, &array.ty));
        let place: Vec<_> = array.extents.iter().map(|_| self.variable_for(&zero)).collect();
        let outer = std::mem::replace(&mut self.body.finds_parallelism, false);
        let outcome = self.for_each_element(&array.extents, None, |this, at| {
            this.masked(mask, at, |this| {
                let element = this.load(array, at).map(|element| this.ir.spill(element))?;
                let (module, span) = (&this.ir.module, &this.ir.span);
                let is_better = element
                    .clone()
                    .binary(if op == ReductionOp::Max { Gt } else { Lt }, module.load(best));
                let subscripts =
                    at.iter().map(|it| it.clone().binary(Add, Expr::long(1)).convert(&zero.ty));
                let updates = place.iter().copied().zip(subscripts).chain([(best, element)]);
                let updates = updates.map(|(var, value)| module.assign(var, value, span)).collect();
                let condition =
                    module.load(place[0]).binary(Eq, zero.clone()).binary(Or, is_better);
                this.ir.emit(StmtKind::If(condition, updates, Vec::new()));
                Ok(())
            })
        });
        self.body.finds_parallelism = outer;
        outcome.map(|()| place.into_iter().map(|var| self.ir.module.load(var)).collect())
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
            let result = this.load(boundary, &others).map(|outside| this.variable_for(&outside))?;
            let is_inside = source
                .clone()
                .binary(Ge, number(0, &source))
                .binary(And, source.clone().binary(Lt, length.clone()));
            this.masked(Some(&Value::scalar(is_inside)), &[], |this| {
                let element = this.load(&array, &inserted(&others, along, &source))?;
                this.store(this.ir.module.place(result), element)
            })?;
            Ok(this.ir.module.load(result))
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
