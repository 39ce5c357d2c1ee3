//! The intrinsic functions that ask about an object's type, shape or status, and not its value.

use super::intrinsics::Signatures;
use super::types::{intrinsic_type, is_integer, kind_of};
use super::value::{Value, non_negative};
use super::{Lowerer, Result, ast};
use crate::compiler::lang::fortran::syntax::Category;
use crate::model::ir::BinaryOp::{Add, Gt, Mul, Sub};
use crate::model::ir::{Expr, Float, Type};

pub const SIGNATURES: Signatures = &[
    "allocated array",
    "associated pointer",
    "bit_size i",
    "digits x",
    "epsilon x",
    "huge x",
    "kind x",
    "lbound array dim? kind?",
    "loc x",
    "maxexponent x",
    "sizeof x",
    "c_sizeof x",
    "minexponent x",
    "precision x",
    "present a",
    "radix x",
    "range x",
    "rank a",
    "selected_int_kind r",
    "selected_real_kind p? r?",
    "shape source kind?",
    "size array dim? kind?",
    "storage_size a",
    "tiny x",
    "ubound array dim? kind?",
];

/// The kinds of integers with their decimal ranges, and those of reals with their precisions and ranges.
const INTEGERS: [(i64, i64); 5] = [(1, 2), (2, 4), (4, 9), (8, 18), (16, 38)];
const REALS: [(i64, i64, i64); 4] = [(4, 6, 37), (8, 15, 307), (10, 18, 4931), (16, 33, 4931)];

/// The number of binary digits of a real type.
pub fn digits(ty: &Type) -> i64 {
    if ty.float() == Some(Float::Single) { 24 } else { 53 }
}

/// The least positive normal number of a real type.
pub fn tiny(ty: &Type) -> Expr {
    let is_single = ty.float() == Some(Float::Single);
    Expr::float(if is_single { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }, ty.clone())
}

/// A property of the model of a type's numbers.
fn property(name: &str, ty: &Type, integer: &Type) -> Option<Expr> {
    let (kind, is_single) = (kind_of(ty)?, ty.float() == Some(Float::Single));
    let real = |single: f32, double| {
        Some(Expr::float(if is_single { single.into() } else { double }, ty.clone()))
    };
    let either = |single, double| if is_single { single } else { double };
    let model = REALS.iter().find(|it| it.0 == kind);
    let value = match name {
        "kind" => kind,
        "radix" => 2,
        "bit_size" => return Some(Expr::int(8 * kind, ty.clone())),
        "huge" if is_integer(ty) => {
            return Some(Expr::int(i64::MAX >> (64 - 8 * kind), ty.clone()));
        }
        "digits" if is_integer(ty) => 8 * kind - 1,
        "range" if is_integer(ty) => INTEGERS.iter().find(|it| it.0 == kind)?.1,
        _ if ty.float().is_none() => return None,
        "huge" => return real(f32::MAX, f64::MAX),
        "tiny" => return Some(tiny(ty)),
        "epsilon" => return real(f32::EPSILON, f64::EPSILON),
        "digits" => digits(ty),
        "maxexponent" => either(128, 1024),
        "minexponent" => either(-125, -1021),
        "precision" => model?.1,
        _ => model?.2,
    };
    Some(Expr::int(value, integer.clone()))
}

impl Lowerer<'_> {
    /// None if the arguments do not suit.
    pub fn inquiry(
        &mut self,
        name: &str,
        arguments: &[Option<&ast::Expr>],
    ) -> Result<Option<Value>> {
        let integer = self.default_type(Category::Integer);
        let value = match (name, arguments) {
            ("selected_int_kind" | "selected_real_kind", _) => {
                let wanted: Option<Vec<i64>> =
                    arguments.iter().map(|it| it.map_or(Some(0), |it| self.constant(it))).collect();
                let kind = wanted.map(|wanted| match wanted[..] {
                    [digits, range] => {
                        REALS.iter().find(|it| it.1 >= digits && it.2 >= range).map(|it| it.0)
                    }
                    _ => INTEGERS.iter().find(|it| it.1 >= wanted[0]).map(|it| it.0),
                });
                kind.map(|kind| Expr::int(kind.unwrap_or(-1), integer))
            }
            ("allocated" | "associated" | "present", &[Some(object)]) => {
                let exists = self.value(object)?.exists;
                let flag =
                    self.body.uses.objects.iter().find(|it| Some(&*it.name) == object.as_name());
                let flag = flag
                    .and_then(|it| it.exists)
                    .filter(|_| object.as_name().is_some_and(|it| self.binding(it).is_none()));
                self.body
                    .uses
                    .inquiries
                    .extend(flag.map(|flag| (format!("{name}({object})"), flag)));
                exists
            }
            ("loc", &[Some(object)]) => {
                let object = self.value(object)?;
                Some(self.first_address(&object)?.convert(&Type::LONG))
            }
            ("sizeof" | "c_sizeof", &[Some(object)]) => {
                let object = self.value(object)?;
                let bytes = self
                    .ir
                    .module
                    .size(&object.ty)
                    .filter(|_| object.ty != Type::Bool)
                    .unwrap_or(4);
                Some(object.size().binary(Mul, Expr::long(bytes as i64)))
            }
            ("shape" | "size" | "lbound" | "ubound", &[Some(array), ref dimension @ .., kind]) => {
                let kind = kind.map_or(Some(integer), |it| {
                    Some(intrinsic_type(Category::Integer, self.constant(it)?))
                });
                let Some(ty) = kind.filter(is_integer) else { return Ok(None) };
                return self.array_inquiry(name, array, dimension.first().copied().flatten(), ty);
            }
            (_, &[Some(object)]) => {
                let (scope, bindings) = (self.body.scope.clone(), self.body.bindings.clone());
                let (_, value) = self.in_new_body(&scope, |this| {
                    this.with_bindings(bindings, |this| this.value(object))
                })?;
                match name {
                    "rank" => Some(Expr::int(value.rank() as i64, integer)),
                    "storage_size" => self
                        .ir
                        .module
                        .size(&value.ty)
                        .map(|bytes| Expr::int(8 * bytes as i64, integer)),
                    _ => property(name, &value.ty, &integer),
                }
            }
            _ => None,
        };
        Ok(value.map(Value::scalar))
    }

    /// None unless the `class` is the constant for a NaN, an infinity or a zero.
    pub fn ieee_value(&mut self, mold: &ast::Expr, class: &ast::Expr) -> Result<Option<Value>> {
        let value = match self.constant(class) {
            Some(1 | 2) => f64::NAN,
            Some(3) => f64::NEG_INFINITY,
            Some(6) => -0.0,
            Some(7) => 0.0,
            Some(10) => f64::INFINITY,
            _ => return Ok(None),
        };
        let Value { ty, extents, .. } = self.value(mold)?;
        let is_real = matches!(ty, Type::Float(_));
        Ok(is_real.then(|| {
            Value::computed(ty.clone(), extents, move |_, _| Ok(Expr::float(value, ty.clone())))
        }))
    }

    fn array_inquiry(
        &mut self,
        name: &str,
        array: &ast::Expr,
        dimension: Option<&ast::Expr>,
        ty: Type,
    ) -> Result<Option<Value>> {
        let array = self.value(array)?;
        let answers = array.extents.iter().zip(&array.lower_bounds).map(|(extent, lower)| {
            let is_filled = extent.clone().binary(Gt, Expr::long(0));
            let upper = lower.clone().binary(Sub, Expr::long(1)).binary(Add, extent.clone());
            match name {
                "lbound" if array.is_assumed_size || lower.constant() == Some(1) => lower.clone(),
                "lbound" => is_filled.select(lower.clone(), Expr::long(1)),
                "ubound" => is_filled.select(upper, Expr::long(0)),
                _ => non_negative(extent.clone()),
            }
            .convert(&ty)
        });
        let mut answers: Vec<Expr> = answers.collect();
        let is_partial = answers.pop_if(|_| array.is_assumed_size && name != "lbound").is_some();
        let list = Value::list(ty.clone(), vec![Expr::long(answers.len() as i64)], answers);
        Ok(match dimension {
            Some(dimension) => {
                let at = self.long(dimension)?.binary(Sub, Expr::long(1));
                let is_outside = at.constant().is_some_and(|at| Some(at) >= list.size().constant());
                (!is_outside).then(|| self.load(&list, &[at])).transpose()?.map(Value::scalar)
            }
            None if is_partial => None,
            None if name == "size" => Some(Value::scalar(array.size().convert(&ty))),
            None => Some(list),
        })
    }
}
