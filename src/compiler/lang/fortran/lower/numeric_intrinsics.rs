//! The elemental intrinsic functions on numbers.

use std::str::FromStr;

use super::intrinsics::Signatures;
use super::operator::{arithmetic, common_type, is_numeric, negated, number, real_constant};
use super::types::{intrinsic_type, is_integer, is_logical};
use super::{Lowerer, composite_intrinsics, inquiry};
use crate::compiler::lang::fortran::syntax::Category;
use crate::model::ir::BinaryOp::{Add, And, Eq, Gt, Lt, Mul, Ne, Rem, Sub};
use crate::model::ir::{Expr, Intrinsic, Type, UnaryOp};

/// The functions of one argument that the C library has.
#[rustfmt::skip]
pub const MATHEMATICS: [&str; 24] = [
    "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh",
    "tanh", "asinh", "acosh", "atanh", "erf", "erfc", "gamma", "log_gamma", "bessel_j0",
    "bessel_j1", "bessel_y0", "bessel_y1",
];

pub const SIGNATURES: Signatures = &[
    "abs a",
    "acosd x",
    "aimag z",
    "aint a kind?",
    "anint a kind?",
    "asind x",
    "atan2 y x",
    "atan2d y x",
    "atand x",
    "bessel_jn n x",
    "bessel_yn n x",
    "ceiling a kind?",
    "cmplx x y? kind?",
    "conjg z",
    "cosd x",
    "cotan x",
    "cotand x",
    "dble a",
    "dcmplx x y?",
    "dim x y",
    "dprod x y",
    "erfc_scaled x",
    "exponent x",
    "floor a kind?",
    "fraction x",
    "hypot x y",
    "ieee_is_finite x",
    "int a kind?",
    "isnan x",
    "logical l kind?",
    "merge tsource fsource mask",
    "mod a p",
    "modulo a p",
    "nearest x s",
    "nint a kind?",
    "real a kind?",
    "rrspacing x",
    "scale x i",
    "set_exponent x i",
    "sign a b",
    "sind x",
    "spacing x",
    "tand x",
];

pub fn library(function: Intrinsic, arguments: &[Expr]) -> Expr {
    let ty = common_type(arguments.iter().map(|argument| &argument.ty));
    let constant: Option<fn(f64) -> f64> = match function {
        Intrinsic::Sqrt => Some(f64::sqrt),
        Intrinsic::Exp => Some(f64::exp),
        Intrinsic::Log => Some(f64::ln),
        Intrinsic::Log10 => Some(f64::log10),
        Intrinsic::Tan => Some(f64::tan),
        Intrinsic::Trunc => Some(f64::trunc),
        Intrinsic::Sin => Some(f64::sin),
        Intrinsic::Cos => Some(f64::cos),
        Intrinsic::Asin => Some(f64::asin),
        Intrinsic::Acos => Some(f64::acos),
        Intrinsic::Atan => Some(f64::atan),
        Intrinsic::Abs => Some(f64::abs),
        Intrinsic::Floor => Some(f64::floor),
        Intrinsic::Ceil => Some(f64::ceil),
        Intrinsic::Round => Some(f64::round),
        _ => None,
    };
    match constant.zip(real_constant(&arguments[0])) {
        Some((function, value)) => Expr::float(function(value), ty),
        None => Expr::intrinsic(
            function,
            arguments.iter().map(|it| it.clone().convert(&ty)).collect(),
            ty,
        ),
    }
}

pub fn absolute(value: Expr) -> Expr {
    match value.ty {
        Type::Complex(float) => Expr::intrinsic(Intrinsic::Abs, vec![value], Type::Float(float)),
        Type::Float(_) => library(Intrinsic::Abs, &[value]),
        _ => value.clone().binary(Lt, number(0, &value)).select(negated(value.clone()), value),
    }
}

pub fn conjugate(value: Expr) -> Expr {
    Expr::complex(value.clone().unary(UnaryOp::Real), negated(value.unary(UnaryOp::Imaginary)))
}

impl Lowerer<'_> {
    /// An argument, in a form that is cheap to repeat unless the intrinsic uses it only once.
    pub fn argument_of(&mut self, name: &str, value: &Expr) -> Expr {
        let passes_reals =
            MATHEMATICS.contains(&name) || matches!(name, "abs" | "max" | "min" | "sign");
        match name {
            "merge" | "real" | "dble" | "int" | "mod" | "iand" | "ior" | "ieor" => value.clone(),
            _ if passes_reals && matches!(value.ty, Type::Float(_)) => value.clone(),
            "leadz" => self.ir.repeatable(value.clone()),
            _ => self.repeatable(value.clone()),
        }
    }

    pub fn numeric(&mut self, name: &str, values: &[Expr], kind: Option<i64>) -> Option<Expr> {
        use Intrinsic::*;
        let typed = |category| {
            kind.map_or(self.default_type(category), |kind| intrinsic_type(category, kind))
        };
        let to = |value: Expr, ty: Type| ty.is_arithmetic().then(|| value.convert(&ty));
        let (integer, double) = (typed(Category::Integer), self.default_type(Category::Double));
        let is_real = |value: &Expr| matches!(value.ty, Type::Float(_));
        let is_complex = |value: &Expr| matches!(value.ty, Type::Complex(_));
        let exponent = |x: &Expr| {
            let exponent = Expr::intrinsic(Ilogb, vec![x.clone()], Type::INT)
                .binary(Add, Expr::int(1, Type::INT));
            x.clone().binary(Eq, number(0, x)).select(Expr::int(0, Type::INT), exponent)
        };
        let scaled = |x: &Expr, power: Expr| {
            Expr::intrinsic(Ldexp, vec![x.clone(), power.convert(&Type::INT)], x.ty.clone())
        };
        Some(match (name, values) {
            ("merge", [a, b, mask]) if mask.ty == Type::Bool && a.ty == b.ty => {
                mask.clone().select(a.clone(), b.clone())
            }
            ("logical", [value]) if is_logical(&value.ty) => value.clone(),
            _ if !values.iter().all(|value| is_numeric(&value.ty)) => return None,
            ("abs", [a]) => absolute(a.clone()),
            ("int", [a]) => to(a.clone(), integer)?,
            ("real", [a]) if is_complex(a) && kind.is_none() => a.clone().unary(UnaryOp::Real),
            ("real", [a]) => to(a.clone(), typed(Category::Real))?,
            ("dble", [a]) => to(a.clone(), double)?,
            ("aimag", [z]) if is_complex(z) => z.clone().unary(UnaryOp::Imaginary),
            ("conjg", [z]) if is_complex(z) => conjugate(z.clone()),
            ("cmplx" | "dcmplx", [x, imaginary @ ..]) => {
                let ty = typed(if name == "cmplx" {
                    Category::Complex
                } else {
                    Category::DoubleComplex
                });
                let part = Type::Float(ty.float()?);
                imaginary.first().map_or(x.clone().convert(&ty), |y| {
                    Expr::complex(x.clone().convert(&part), y.clone().convert(&part))
                })
            }
            (_, [x]) if MATHEMATICS.contains(&name) && x.ty.float().is_some() => {
                let name = name.replace("log_gamma", "lgamma").replace("bessel_", "");
                let function =
                    Intrinsic::from_str(if name == "gamma" { "tgamma" } else { &name }).ok()?;
                match is_real(x) || matches!(function, Sqrt | Exp | Log | Sin | Cos | Sinh | Cosh) {
                    true => library(function, values),
                    false => self.complex_function(function, x)?,
                }
            }
            _ if values.iter().any(is_complex) => return None,
            ("max" | "min", [_, _, ..]) => self.extremum(name == "max", values),
            ("mod", [a, p]) if is_real(a) => library(Fmod, &[a.clone(), p.clone()]),
            ("mod", [a, p]) if is_integer(&p.ty) => arithmetic(a.clone(), Rem, p.clone()),
            ("modulo", [a, p]) => {
                let rest = self.numeric("mod", values, None).map(|rest| self.repeatable(rest))?;
                let (p, zero) = (p.clone().convert(&rest.ty), number(0, &rest));
                let differ = a
                    .clone()
                    .binary(Lt, number(0, a))
                    .binary(Ne, p.clone().binary(Lt, zero.clone()));
                rest.clone()
                    .binary(Ne, zero)
                    .binary(And, differ)
                    .select(rest.clone().binary(Add, p), rest)
            }
            ("sign", [a, _]) if is_real(a) => library(Copysign, values).convert(&a.ty),
            ("sign", [a, b]) => b
                .clone()
                .binary(Lt, number(0, b))
                .select(negated(absolute(a.clone())), absolute(a.clone())),
            ("dim", [x, y]) => {
                let difference = arithmetic(x.clone(), Sub, y.clone());
                arithmetic(x.clone(), Gt, y.clone())
                    .select(difference.clone(), number(0, &difference))
            }
            ("bessel_jn" | "bessel_yn", [n, x]) if is_real(x) => {
                let arguments = vec![n.clone().convert(&Type::INT), x.clone()];
                Expr::intrinsic(if name == "bessel_jn" { Jn } else { Yn }, arguments, x.ty.clone())
            }
            (_, [x, ..]) if !is_real(x) => return None,
            ("dprod", [x, y]) => to(x.clone(), double.clone())?.binary(Mul, to(y.clone(), double)?),
            ("atan2", [_, _]) => library(Atan2, values),
            ("hypot", [_, _]) => library(Hypot, values),
            ("nint", [_]) => to(library(Round, values), integer)?,
            ("floor", [_]) => to(library(Floor, values), integer)?,
            ("ceiling", [_]) => to(library(Ceil, values), integer)?,
            ("aint" | "anint", [a]) => {
                let ty = if kind.is_some() { typed(Category::Real) } else { a.ty.clone() };
                to(library(if name == "aint" { Trunc } else { Round }, values), ty)?
            }
            ("isnan", [x]) => x.clone().binary(Ne, x.clone()),
            ("ieee_is_finite", [x]) => {
                absolute(x.clone()).binary(Lt, Expr::float(f64::INFINITY, x.ty.clone()))
            }
            ("spacing", [x]) => {
                let (digits, tiny) = (inquiry::digits(&x.ty), inquiry::tiny(&x.ty));
                let step = scaled(&number(1, x), arithmetic(exponent(x), Sub, Expr::long(digits)));
                x.clone().binary(Eq, number(0, x)).select(tiny.clone(), library(Max, &[step, tiny]))
            }
            ("rrspacing", [x]) => {
                let digits = Expr::long(inquiry::digits(&x.ty));
                scaled(&absolute(x.clone()), arithmetic(digits, Sub, exponent(x)))
            }
            ("exponent", [x]) => exponent(x).convert(&integer),
            ("fraction", [x]) => scaled(x, negated(exponent(x))),
            ("scale", [x, i]) => scaled(x, i.clone()),
            ("set_exponent", [x, i]) => scaled(x, arithmetic(i.clone(), Sub, exponent(x))),
            ("nearest", [x, s]) => {
                let infinity = Expr::float(f64::INFINITY, x.ty.clone());
                let direction = library(Copysign, &[infinity, s.clone()]).convert(&x.ty);
                library(Nextafter, &[x.clone(), direction])
            }
            _ => composite_intrinsics::real_function(name, values)?,
        })
    }

    /// The first operand is compared last, since a reduction puts its variable there.
    fn extremum(&mut self, is_greatest: bool, values: &[Expr]) -> Expr {
        let ty = common_type(values.iter().map(|value| &value.ty));
        let values = values.iter().rev().map(|value| value.clone().convert(&ty));
        let pick = |others: Expr, value: Expr| match (real_constant(&value), real_constant(&others))
        {
            (Some(a), Some(b)) => {
                Expr::float(if is_greatest { a.max(b) } else { a.min(b) }, ty.clone())
            }
            _ if ty.float().is_some() => {
                library(if is_greatest { Intrinsic::Max } else { Intrinsic::Min }, &[value, others])
            }
            _ => {
                let others = self.repeatable(others);
                value
                    .clone()
                    .binary(if is_greatest { Gt } else { Lt }, others.clone())
                    .select(value, others)
            }
        };
        values.reduce(pick).expect("there are at least two values")
    }
}
