//! The intrinsic procedures: how a reference finds one, and the elemental numeric functions.

use std::str::FromStr;

use super::operator::{arithmetic, common_type, is_numeric, negated, number, real_constant};
use super::procedure::in_order;
use super::types::{intrinsic_type, is_integer, is_logical};
use super::value::Value;
use super::{Lowerer, Result, array_intrinsics, ast, bit_intrinsics, inquiry};
use crate::compiler::lang::fortran::syntax::Category;
use crate::model::ir::BinaryOp::{Add, And, Div, Eq, Gt, Lt, Mul, Ne, Rem, Sub};
use crate::model::ir::{Expr, Float, Intrinsic, Type, UnaryOp};

/// Intrinsics, each written as its name and then those of its dummies. `?` marks an optional one.
pub type Signatures = &'static [&'static str];

const MATHEMATICS: [&str; 24] = [
    "sqrt",
    "exp",
    "log",
    "log10",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "acosh",
    "atanh",
    "erf",
    "erfc",
    "gamma",
    "log_gamma",
    "bessel_j0",
    "bessel_j1",
    "bessel_y0",
    "bessel_y1",
];

const NUMERIC: Signatures = &[
    "abs a",
    "aimag z",
    "aint a kind?",
    "anint a kind?",
    "atan2 y x",
    "bessel_jn n x",
    "bessel_yn n x",
    "ceiling a kind?",
    "cmplx x y? kind?",
    "conjg z",
    "dble a",
    "dcmplx x y?",
    "dim x y",
    "dprod x y",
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
    "scale x i",
    "set_exponent x i",
    "sign a b",
];

/// The specific names of Fortran 77 and of gfortran, after the generic that each stands for.
const SPECIFICS: Signatures = &[
    "abs iabs dabs cabs cdabs zabs",
    "acos dacos",
    "aimag imag dimag",
    "aint dint",
    "anint dnint",
    "asin dasin",
    "atan datan",
    "atan2 datan2",
    "conjg dconjg",
    "cos dcos ccos",
    "cosh dcosh",
    "dble dfloat dreal",
    "dim idim ddim",
    "erf derf",
    "erfc derfc",
    "exp dexp cexp cdexp zexp",
    "gamma dgamma",
    "iand and",
    "ieor xor",
    "int ifix idint",
    "ior or",
    "isnan ieee_is_nan",
    "log alog dlog clog",
    "log10 alog10 dlog10",
    "max max0 amax1 dmax1",
    "min min0 amin1 dmin1",
    "mod amod dmod",
    "nint idnint",
    "real float sngl",
    "shifta rshift",
    "shiftl lshift",
    "sign isign dsign",
    "sin dsin csin",
    "sinh dsinh",
    "sqrt dsqrt csqrt cdsqrt zsqrt",
    "tan dtan",
    "tanh dtanh",
];

const SUBROUTINES: [&str; 12] = [
    "abort",
    "cpu_time",
    "date_and_time",
    "execute_command_line",
    "exit",
    "flush",
    "move_alloc",
    "mvbits",
    "random_number",
    "random_seed",
    "sleep",
    "system_clock",
];

fn generic(name: &str) -> &str {
    let mut lists = SPECIFICS.iter().map(|list| list.split(' '));
    lists.find_map(|mut list| list.next().filter(|_| list.any(|it| it == name))).unwrap_or(name)
}

fn dummies(table: Signatures, name: &str) -> Option<Vec<&'static str>> {
    let mut lists = table.iter().map(|list| list.split(' '));
    lists.find_map(|mut list| (list.next() == Some(name)).then(|| list.collect()))
}

pub fn is_intrinsic(name: &str) -> bool {
    let name = generic(name);
    let tables =
        [NUMERIC, bit_intrinsics::SIGNATURES, inquiry::SIGNATURES, array_intrinsics::SIGNATURES];
    matches!(name, "max" | "min")
        || MATHEMATICS.contains(&name)
        || tables.iter().any(|it| dummies(it, name).is_some())
}

pub fn is_subroutine(name: &str) -> bool {
    SUBROUTINES.contains(&name)
}

fn library(function: Intrinsic, arguments: &[Expr]) -> Expr {
    let ty = common_type(arguments.iter().map(|argument| &argument.ty));
    let constant: Option<fn(f64) -> f64> = match function {
        Intrinsic::Sqrt => Some(f64::sqrt),
        Intrinsic::Exp => Some(f64::exp),
        Intrinsic::Log => Some(f64::ln),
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
    /// None if no intrinsic function has this name.
    pub fn intrinsic(&mut self, written: &str, list: &[ast::Expr]) -> Result<Option<Value>> {
        let name = if (written, list.len()) == ("atan", 2) { "atan2" } else { generic(written) };
        let misuse = self.unsupported(format!("`{written}` with these arguments"));
        let ordered = |dummies: Vec<&str>| {
            let names: Vec<&str> = dummies.iter().map(|it| it.trim_end_matches('?')).collect();
            let ordered = in_order(&names, list.iter().map(ast::Expr::keyword_and_value));
            let is_complete = |it: &Vec<Option<_>>| {
                it.iter().zip(&dummies).all(|(it, name)| it.is_some() || name.ends_with('?'))
            };
            ordered.filter(is_complete).ok_or(misuse.clone())
        };
        let value = if let Some(dummies) = dummies(inquiry::SIGNATURES, name) {
            self.inquiry(name, &ordered(dummies)?)?
        } else if let Some(dummies) = dummies(array_intrinsics::SIGNATURES, name) {
            self.array_intrinsic(name, &ordered(dummies)?)?
        } else if is_intrinsic(name) {
            let listed = dummies(NUMERIC, name).or(dummies(bit_intrinsics::SIGNATURES, name));
            let has_kind = listed.as_ref().is_some_and(|dummies| dummies.last() == Some(&"kind?"));
            let mut arguments = match listed {
                Some(dummies) => ordered(dummies)?,
                None => list.iter().map(|it| Some(it.keyword_and_value().1)).collect(),
            };
            let kind = arguments
                .pop_if(|_| has_kind)
                .flatten()
                .map(|kind| self.constant(kind).ok_or(misuse.clone()));
            let (kind, name, misuse) = (kind.transpose()?, name.to_owned(), misuse.clone());
            let operands =
                arguments.into_iter().flatten().map(|it| self.value(it)).collect::<Result<_>>()?;
            Some(self.elementwise(operands, move |this, values| {
                let values: Vec<Expr> =
                    values.iter().map(|it| this.argument_of(&name, it)).collect();
                let value = this
                    .numeric(&name, &values, kind)
                    .or_else(|| bit_intrinsics::apply(&name, &values));
                value.ok_or(misuse.clone())
            })?)
        } else {
            return Ok(None);
        };
        value.ok_or(misuse).map(Some)
    }

    /// An argument, in a form that is cheap to repeat unless the intrinsic uses it only once.
    fn argument_of(&mut self, name: &str, value: &Expr) -> Expr {
        let is_used_once = name == "merge"
            || (matches!(value.ty, Type::Float(_)) && !matches!(name, "modulo" | "isnan" | "dim"));
        if is_used_once { value.clone() } else { self.repeatable(value.clone()) }
    }

    fn numeric(&mut self, name: &str, values: &[Expr], kind: Option<i64>) -> Option<Expr> {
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
                let is_available = is_real(x) || matches!(function, Sqrt | Exp | Log | Sin | Cos);
                is_available.then(|| library(function, values))?
            }
            _ if values.iter().any(is_complex) => return None,
            ("max" | "min", [_, _, ..]) => self.extremum(name == "max", values),
            ("mod", [a, p]) if is_real(a) => library(Fmod, &[a.clone(), p.clone()]),
            ("mod", [a, p]) if is_integer(&p.ty) => arithmetic(a.clone(), Rem, p.clone()),
            ("modulo", [a, p]) => {
                let rest = self.numeric("mod", values, None).map(|rest| self.ir.spill(rest))?;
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
            ("exponent", [x]) => exponent(x).convert(&integer),
            ("fraction", [x]) => scaled(x, negated(exponent(x))),
            ("scale", [x, i]) => scaled(x, i.clone()),
            ("set_exponent", [x, i]) => scaled(x, arithmetic(i.clone(), Sub, exponent(x))),
            ("nearest", [x, s]) => {
                let direction = s
                    .clone()
                    .convert(&x.ty)
                    .binary(Div, Expr::float(0.0, Type::Float(Float::Single)).convert(&x.ty));
                library(Nextafter, &[x.clone(), direction])
            }
            _ => return None,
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

    pub fn intrinsic_subroutine(&mut self, name: &str, list: &[ast::Expr]) -> Result<()> {
        let call = |name: &str, arguments: &[&ast::Expr]| {
            ast::Expr::Apply(
                ast::Expr::Name(name.into()).into(),
                arguments.iter().copied().cloned().collect(),
            )
        };
        match (name, list) {
            ("abort" | "exit", _) => self.stop(name == "abort", list.first()),
            ("mvbits", [from, from_position, length, to, to_position]) => {
                let ones = call(
                    "ibits",
                    &[&call("not", &[&call("ieor", &[to, to])]), &ast::Expr::integer(0), length],
                );
                let [bits, mask] = [call("ibits", &[from, from_position, length]), ones]
                    .map(|it| call("shiftl", &[&it, to_position]));
                self.assignment(to, &call("merge_bits", &[&bits, to, &mask]), None)
            }
            _ => Err(self.unsupported(format!("`{name}`"))),
        }
    }
}
