//! The mathematical functions that no device's library has, as formulas of those that each has.

use super::Lowerer;
use super::numeric_intrinsics::library;
use super::operator::{arithmetic, negated, number};
use crate::model::ir::BinaryOp::{Add, Div, Eq, Gt, Lt, Mul, Sub};
use crate::model::ir::Intrinsic::{self, *};
use crate::model::ir::{Expr, Type, UnaryOp};

/// From here on `exp(x*x)` is near to overflow, and a few terms of a series give `erfc_scaled`.
const ASYMPTOTIC: f64 = 25.0;
/// From here on the real part of a complex `tanh` is 1 or -1.
const SATURATED: f64 = 20.0;

fn double(value: f64) -> Expr {
    Expr::float(value, Type::DOUBLE)
}

fn call(function: Intrinsic, argument: &Expr) -> Expr {
    library(function, std::slice::from_ref(argument))
}

/// A result that was computed in double precision. The host computes it in `ty`, with that type's errors.
pub fn narrowed(value: Expr, ty: &Type) -> Expr {
    Expr::intrinsic(Approximate, vec![value.convert(ty), Expr::float(0.0, ty.clone())], ty.clone())
}

/// The sine of an angle in degrees that is `quarters` right angles more than `angle`. It is exact at
/// the multiples of 90.
fn sine_of_degrees(angle: &Expr, quarters: f64) -> Expr {
    let angle = library(Fmod, &[angle.clone(), double(360.0)]).binary(Add, double(90.0 * quarters));
    let halves = call(Round, &angle.clone().binary(Div, double(180.0)));
    let rest = angle.binary(Sub, halves.clone().binary(Mul, double(180.0)));
    let is_even = library(Fmod, &[halves, double(2.0)]).binary(Eq, double(0.0));
    // gfortran's sine of 180 is -0, but its cosine of 90 is 0.
    let opposite =
        if quarters == 0.0 { negated(rest.clone()) } else { double(0.0).binary(Sub, rest.clone()) };
    let rest = is_even.select(rest, opposite);
    let is_thirty = call(Abs, &rest).binary(Eq, double(30.0));
    let sine = call(Sin, &rest.clone().binary(Mul, double(1_f64.to_radians())));
    is_thirty.select(library(Copysign, &[double(0.5), rest]), sine)
}

fn scaled_erfc(x: &Expr) -> Expr {
    let square = x.clone().binary(Mul, x.clone());
    let term = |rest: Expr, odd: i32| {
        let ratio = double(0.5 * f64::from(odd)).binary(Div, square.clone());
        double(1.0).binary(Sub, ratio.binary(Mul, rest))
    };
    let series = (1..=13).rev().step_by(2).fold(double(1.0), term);
    let far = series.binary(Div, x.clone().binary(Mul, double(std::f64::consts::PI.sqrt())));
    // The product's rounding error would be magnified by the exponential.
    let error = library(Fma, &[x.clone(), x.clone(), negated(square.clone())]);
    let near =
        call(Exp, &square).binary(Mul, call(Erfc, x)).binary(Mul, double(1.0).binary(Add, error));
    x.clone().binary(Lt, double(ASYMPTOTIC)).select(near, far)
}

/// None unless `name` is one of these functions. Each is computed in double precision.
pub fn real_function(name: &str, values: &[Expr]) -> Option<Expr> {
    let wide: Vec<Expr> = values.iter().map(|value| value.clone().convert(&Type::DOUBLE)).collect();
    let degrees = |function| library(function, &wide).binary(Mul, double(1_f64.to_degrees()));
    let result = match (name, &wide[..]) {
        ("cotan", [x]) => double(1.0).binary(Div, call(Tan, x)),
        ("sind", [x]) => sine_of_degrees(x, 0.0),
        ("cosd", [x]) => sine_of_degrees(x, 1.0),
        ("tand", [x]) => sine_of_degrees(x, 0.0).binary(Div, sine_of_degrees(x, 1.0)),
        ("cotand", [x]) => sine_of_degrees(x, 1.0).binary(Div, sine_of_degrees(x, 0.0)),
        ("asind", [_]) => degrees(Asin),
        ("acosd", [_]) => degrees(Acos),
        ("atand", [_]) => degrees(Atan),
        ("atan2d", [_, _]) => degrees(Atan2),
        ("erfc_scaled", [x]) => scaled_erfc(x),
        _ => return None,
    };
    Some(narrowed(result, &values[0].ty))
}

fn parts(z: &Expr) -> (Expr, Expr) {
    (z.clone().unary(UnaryOp::Real), z.clone().unary(UnaryOp::Imaginary))
}

/// Multiplies by `i`, or by `-i`, with no change to the signs of zeros.
fn turned(z: &Expr, is_clockwise: bool) -> Expr {
    let (x, y) = parts(z);
    if is_clockwise { Expr::complex(y, negated(x)) } else { Expr::complex(negated(y), x) }
}

fn product(a: &Expr, b: &Expr) -> Expr {
    a.clone().binary(Mul, b.clone())
}

impl Lowerer<'_> {
    /// The tangents and the inverse functions of a complex number. The inverses follow Kahan's "Branch
    /// Cuts for Complex Elementary Functions".
    pub fn complex_function(&mut self, function: Intrinsic, z: &Expr) -> Option<Expr> {
        let (x, y) = parts(z);
        let one = number(1, &x);
        let (above, below) =
            (one.clone().binary(Add, x.clone()), one.clone().binary(Sub, x.clone()));
        let mut root = |x: Expr, y: Expr| parts(&self.ir.spill(call(Sqrt, &Expr::complex(x, y))));
        let result = match function {
            Tan | Atan | Asinh => {
                let partner = match function {
                    Tan => Tanh,
                    Atan => Atanh,
                    _ => Asin,
                };
                let argument = self.ir.spill(turned(z, false));
                return Some(turned(&self.complex_function(partner, &argument)?, true));
            }
            Tanh => {
                let is_far = arithmetic(call(Abs, &x), Gt, double(SATURATED));
                let far = Expr::complex(library(Copysign, &[one, x.clone()]), number(0, &x));
                is_far.select(far, call(Sinh, z).binary(Div, call(Cosh, z)))
            }
            Atanh => {
                let (square, half) = (product(&y, &y), Expr::float(0.5, x.ty.clone()));
                let distance = product(&below, &below).binary(Add, square.clone());
                let logarithm = call(Log1p, &product(&number(4, &x), &x).binary(Div, distance));
                let across = product(&above, &below).binary(Sub, square);
                let angle = library(Atan2, &[product(&number(2, &y), &y), across]);
                Expr::complex(product(&product(&half, &half), &logarithm), product(&half, &angle))
            }
            Asin | Acos => {
                let ((a, b), (c, d)) = (root(below, negated(y.clone())), root(above, y));
                let height = call(Asinh, &product(&a, &d).binary(Sub, product(&b, &c)));
                match function {
                    Asin => Expr::complex(
                        library(Atan2, &[x, product(&a, &c).binary(Sub, product(&b, &d))]),
                        height,
                    ),
                    _ => Expr::complex(
                        product(&number(2, &x), &library(Atan2, &[a, c])),
                        negated(height),
                    ),
                }
            }
            Acosh => {
                let ((a, b), (c, d)) =
                    (root(x.clone().binary(Sub, one), y.clone()), root(above, y));
                let length = call(Asinh, &product(&a, &c).binary(Add, product(&b, &d)));
                Expr::complex(length, product(&number(2, &x), &library(Atan2, &[b, c])))
            }
            _ => return None,
        };
        Some(self.ir.spill(result))
    }
}
