//! Starts and combines the chunks' values of a reduced scalar.

use crate::model::ir::BinaryOp::{Add, And, BitAnd, BitOr, BitXor, Mul, Or};
use crate::model::ir::{Float, ReductionOp};
use crate::model::value::{Number, Scalar};

/// Turns the scalar's value in `bytes` into the one that each chunk starts from. It stays as it is
/// where folding it in again changes nothing.
pub fn start(op: ReductionOp, scalar: Scalar, bytes: &mut [u8]) {
    match op {
        ReductionOp::Binary(Add | BitXor) => write(scalar, Number::Int(0), bytes),
        ReductionOp::Binary(Mul) => write(scalar, Number::Int(1), bytes),
        _ => {}
    }
}

/// Folds the `partials` into the scalar in `bytes`. None if one is not finite, since the order of the
/// operations may then decide the result.
pub fn combine(
    op: ReductionOp,
    scalar: Scalar,
    bytes: &mut [u8],
    mut partials: impl Iterator<Item = Number>,
) -> Option<()> {
    use Number::{Float, Int};
    use ReductionOp::{Binary, Max, Min};
    let initial = scalar.read(bytes);
    let total = partials.try_fold(initial, |total, partial| {
        Some(match (op, total, partial) {
            (Max | Min, ..) if partial == initial => total,
            (_, _, Float(b)) if !b.is_finite() => return None,
            (Max, Float(a), Float(b)) => Float(a.max(b)),
            (Min, Float(a), Float(b)) => Float(a.min(b)),
            (Binary(Add), Float(a), Float(b)) => Float(a + b),
            (Binary(Mul), Float(a), Float(b)) => Float(a * b),
            (Max, Int(a), Int(b)) => Int(a.max(b)),
            (Min, Int(a), Int(b)) => Int(a.min(b)),
            (Binary(Add), Int(a), Int(b)) => Int(a.wrapping_add(b)),
            (Binary(Mul), Int(a), Int(b)) => Int(a.wrapping_mul(b)),
            (Binary(BitAnd), Int(a), Int(b)) => Int(a & b),
            (Binary(BitOr), Int(a), Int(b)) => Int(a | b),
            (Binary(BitXor), Int(a), Int(b)) => Int(a ^ b),
            (Binary(And), Int(0), _) => total,
            (Binary(And | Or), ..) if partial == initial => total,
            (Binary(And | Or), ..) => partial,
            _ => return None,
        })
    })?;
    write(scalar, total, bytes);
    Some(())
}

fn write(scalar: Scalar, number: Number, bytes: &mut [u8]) {
    let raw = match (scalar, number) {
        (Scalar::Float(Float::Single), _) => (number.real() as f32).to_bits().into(),
        (Scalar::Int { .. }, Number::Int(value)) => value,
        _ => number.real().to_bits().into(),
    };
    bytes.iter_mut().zip(raw.to_le_bytes()).take(scalar.size()).for_each(|(to, from)| *to = from);
}
