//! The intrinsic functions that reduce an array, or each of its lines, to a value or a location.

use super::array_intrinsics::{line, removed};
use super::composite_intrinsics::narrowed;
use super::operator::is_numeric;
use super::types::{intrinsic_type, is_integer, is_logical, value_type};
use super::value::Value;
use super::{Lowerer, Result};
use crate::compiler::lang::fortran::syntax::Category;
use crate::model::ir::BinaryOp::{Add, And, BitAnd, BitOr, BitXor, Eq, Gt, Lt, Mul, Ne, Or};
use crate::model::ir::{Expr, Float, Intrinsic, Reduction, ReductionOp, Section, StmtKind, Type};

/// The most elements of a constant array that are reduced to a constant.
const LONGEST_CONSTANT: i64 = 64;

/// What is wanted of an array.
#[derive(Clone)]
enum Goal {
    Total(ReductionOp),
    /// The subscripts of the greatest or least element, or with no `order`, of one that is true.
    Location {
        order: Option<ReductionOp>,
        is_last: Expr,
        ty: Type,
    },
}

fn operator(name: &str, ty: &Type) -> Option<ReductionOp> {
    let is_ordered = is_numeric(ty) && !matches!(ty, Type::Complex(_));
    Some(match name {
        "sum" if is_numeric(ty) => ReductionOp::Binary(Add),
        "product" if is_numeric(ty) => ReductionOp::Binary(Mul),
        "maxval" | "maxloc" if is_ordered => ReductionOp::Max,
        "minval" | "minloc" if is_ordered => ReductionOp::Min,
        "all" if is_logical(ty) => ReductionOp::Binary(And),
        "any" if is_logical(ty) => ReductionOp::Binary(Or),
        "parity" if is_logical(ty) => ReductionOp::Binary(Ne),
        "iall" if is_integer(ty) => ReductionOp::Binary(BitAnd),
        "iany" if is_integer(ty) => ReductionOp::Binary(BitOr),
        "iparity" if is_integer(ty) => ReductionOp::Binary(BitXor),
        _ => return None,
    })
}

fn is_number(value: &Expr) -> Expr {
    value.clone().binary(Eq, value.clone())
}

impl Lowerer<'_> {
    /// `others` are the arguments after the `array`. None if they do not suit.
    pub fn reducing_intrinsic(
        &mut self,
        name: &str,
        array: Value,
        others: &[Option<Value>],
    ) -> Result<Option<Value>> {
        let (sought, mut others) = (others.first().cloned().flatten(), others.to_vec());
        others.drain(..usize::from(name == "findloc"));
        // In `sum(a, mask)` there is no `dim`.
        if matches!(&others[..], [Some(mask), .., None] if is_logical(&mask.ty)) {
            others.rotate_right(1);
        }
        let other = |at: usize| others.get(at).and_then(Option::as_ref);
        let (dimension, op) = (other(0), operator(name, &array.ty));
        match name {
            "count" => {
                let Some(ty) = self.integer_type(other(1))? else { return Ok(None) };
                let ones = self
                    .elementwise(vec![array], move |this, x| this.converted(x[0].clone(), &ty))?;
                self.reduction(Goal::Total(ReductionOp::Binary(Add)), ones, dimension, None)
            }
            "norm2" if matches!(array.ty, Type::Float(_)) => self.norm(array, dimension),
            "findloc" | "maxloc" | "minloc" => {
                let array = match sought.filter(|_| name == "findloc") {
                    Some(sought) if is_logical(&sought.ty) => {
                        self.operation(".eqv.", vec![array, sought])?
                    }
                    Some(sought) => self.operation("==", vec![array, sought])?,
                    None if op.is_some() => array,
                    None => return Ok(None),
                };
                let Some(ty) = self.integer_type(other(2))? else { return Ok(None) };
                let is_last = other(3).map_or(Ok(Expr::long(0)), |back| self.load(back, &[]))?;
                let goal = Goal::Location {
                    order: op,
                    is_last: self.converted(is_last, &Type::Bool)?,
                    ty,
                };
                self.reduction(goal, array, dimension, other(1).cloned())
            }
            _ => op.map_or(Ok(None), |op| {
                self.reduction(Goal::Total(op), array, dimension, other(1).cloned())
            }),
        }
    }

    /// The type that a `kind` argument asks for.
    fn integer_type(&mut self, kind: Option<&Value>) -> Result<Option<Type>> {
        let Some(kind) = kind else { return Ok(Some(self.default_type(Category::Integer))) };
        let ty = self.load(kind, &[])?.constant().map(|it| intrinsic_type(Category::Integer, it));
        Ok(ty.filter(is_integer))
    }

    /// Sums the squares in double precision, where those of single precision cannot overflow.
    fn norm(&mut self, array: Value, dimension: Option<&Value>) -> Result<Option<Value>> {
        let ty = array.ty.clone();
        let squares = self.elementwise(vec![array], |this, x| {
            let element = this.repeatable(x[0].clone().convert(&Type::DOUBLE));
            Ok(element.clone().binary(Mul, element))
        })?;
        let sums =
            self.reduction(Goal::Total(ReductionOp::Binary(Add)), squares, dimension, None)?;
        let root = move |_: &mut Lowerer, x: &[Expr]| {
            Ok(narrowed(Expr::intrinsic(Intrinsic::Sqrt, x.to_vec(), Type::DOUBLE), &ty))
        };
        sums.map(|sums| self.elementwise(vec![sums], root)).transpose()
    }

    fn reduction(
        &mut self,
        goal: Goal,
        array: Value,
        dimension: Option<&Value>,
        mask: Option<Value>,
    ) -> Result<Option<Value>> {
        let (ty, gives_subscripts) = match &goal {
            Goal::Total(_) => (value_type(&array.ty), false),
            Goal::Location { ty, .. } => (ty.clone(), dimension.is_none()),
        };
        let whole = move |this: &mut Lowerer, array: &Value, mask: Option<&Value>| match &goal {
            Goal::Total(op) => Ok(vec![this.folded(*op, array, mask)?]),
            Goal::Location { order, is_last, ty } => {
                this.location(*order, is_last, ty, array, mask)
            }
        };
        let Some(at) = self.dimension(dimension, array.rank())? else { return Ok(None) };
        if dimension.is_none() || array.rank() == 1 {
            let mut results = whole(self, &array, mask.as_ref())?;
            return Ok(match gives_subscripts {
                true => Some(Value::list(ty, vec![Expr::long(results.len() as i64)], results)),
                false => results.pop().map(Value::scalar),
            });
        }
        Ok(Some(Value::computed(ty, removed(&array.extents, at), move |this, others| {
            let mask = mask.as_ref().map(|mask| line(mask, at, others));
            Ok(whole(this, &line(&array, at, others), mask.as_ref())?.swap_remove(0))
        })))
    }

    pub fn folded(&mut self, op: ReductionOp, array: &Value, mask: Option<&Value>) -> Result<Expr> {
        let ty = value_type(&array.ty);
        if !ty.is_arithmetic() {
            return Err(self.unsupported("a reduction of this type"));
        }
        if let Some(items) = mask.is_none().then(|| self.constant_items(array)).flatten() {
            return Ok(items
                .into_iter()
                .fold(op.identity(&ty), |total, item| op.combine(total, item)));
        }
        let total = (op, self.variable_for(&op.identity(&ty)));
        // The extreme of reals depends on what there was: 0 for nothing, 1 for only NaN, 2 for a number.
        let is_extreme = ty.float().is_some() && !matches!(op, ReductionOp::Binary(_));
        let seen =
            is_extreme.then(|| (ReductionOp::Max, self.variable_for(&Expr::int(0, Type::INT))));
        let reductions = [total].into_iter().chain(seen);
        let clauses =
            reductions.clone().map(|(op, var)| Reduction { op, section: Section::whole(var) });
        self.for_each_element(&array.extents, clauses, |this, at| {
            this.masked(mask, at, |this| {
                let element = this.load(array, at)?;
                let mut terms = vec![if is_extreme { this.ir.spill(element) } else { element }];
                let sort = |element| {
                    is_number(element).convert(&Type::INT).binary(Add, Expr::int(1, Type::INT))
                };
                terms.extend(is_extreme.then(|| sort(&terms[0])));
                reductions.zip(terms).try_for_each(|((op, var), term)| {
                    this.store(
                        this.ir.module.place(var),
                        op.combine(this.ir.module.load(var), term),
                    )
                })
            })
        })?;
        let total = self.ir.module.load(total.1);
        let Some((_, seen)) = seen else { return Ok(total) };
        let huge = if ty.float() == Some(Float::Single) { f32::MAX.into() } else { f64::MAX };
        let of_nothing = Expr::float(if op == ReductionOp::Max { -huge } else { huge }, ty.clone());
        let has_seen = |sort| self.ir.module.load(seen).binary(Eq, Expr::int(sort, Type::INT));
        Ok(has_seen(2).select(total, has_seen(1).select(Expr::float(f64::NAN, ty), of_nothing)))
    }

    /// The elements of a short array of constant integers, such as extents, whose total must be constant.
    fn constant_items(&mut self, array: &Value) -> Option<Vec<Expr>> {
        array
            .size()
            .constant()
            .filter(|&size| size <= LONGEST_CONSTANT && array.ty.is_integer())?;
        let first = vec![Expr::long(0); array.rank()];
        self.collect(|this| this.load(array, &first)).ok()?.1.constant()?;
        let (effects, items) = self.collect(|this| this.items(array)).ok()?;
        (effects.is_empty() && items.iter().all(|item| item.constant().is_some())).then_some(items)
    }

    /// Subscripts that count from 1. They are 0 if no element qualifies.
    fn location(
        &mut self,
        order: Option<ReductionOp>,
        is_last: &Expr,
        ty: &Type,
        array: &Value,
        mask: Option<&Value>,
    ) -> Result<Vec<Expr>> {
        let zero = Expr::int(0, ty.clone());
        let best = self.variable_for(&Expr::long(0).convert(&value_type(&array.ty)));
        let place: Vec<_> = array.extents.iter().map(|_| self.variable_for(&zero)).collect();
        self.in_element_order(&array.extents, |this, at| {
            this.masked(mask, at, |this| {
                let element = this.load(array, at).map(|element| this.ir.spill(element))?;
                let (module, span) = (&this.ir.module, &this.ir.span);
                let is_first = module.load(place[0]).binary(Eq, zero.clone());
                let compare = |op| element.clone().binary(op, module.load(best));
                let condition = match order {
                    None => element.clone().binary(And, is_first.binary(Or, is_last.clone())),
                    Some(order) => {
                        let is_better = compare(if order == ReductionOp::Max { Gt } else { Lt });
                        let ends_nan = module
                            .load(best)
                            .binary(Ne, module.load(best))
                            .binary(And, is_number(&element));
                        let is_later_tie = is_last.clone().binary(And, compare(Eq));
                        [is_better, ends_nan, is_later_tie]
                            .into_iter()
                            .fold(is_first, |a, b| a.binary(Or, b))
                    }
                };
                let subscripts =
                    at.iter().map(|it| it.clone().binary(Add, Expr::long(1)).convert(ty));
                let updates = place.iter().copied().zip(subscripts).chain([(best, element)]);
                let updates = updates.map(|(var, value)| module.assign(var, value, span)).collect();
                this.ir.emit(StmtKind::If(condition, updates, Vec::new()));
                Ok(())
            })
        })?;
        Ok(place.into_iter().map(|var| self.ir.module.load(var)).collect())
    }
}
