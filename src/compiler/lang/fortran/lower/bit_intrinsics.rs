//! The intrinsic functions on bits. Each works on 64 of them, and wraps its result to its type.

use super::intrinsics::Signatures;
use super::operator::common_type;
use super::types::{is_integer, kind_of};
use crate::model::ir::BinaryOp::{self, BitAnd, BitOr, BitXor, Ge, Gt, Le, Lt, Ne, Shl, Shr, Sub};
use crate::model::ir::{Expr, Intrinsic, Type, UnaryOp};

pub const SIGNATURES: Signatures = &[
    "bge i j",
    "bgt i j",
    "ble i j",
    "blt i j",
    "btest i pos",
    "dshiftl i j shift",
    "dshiftr i j shift",
    "iand i j",
    "ibclr i pos",
    "ibits i pos len",
    "ibset i pos",
    "ieor i j",
    "ior i j",
    "ishft i shift",
    "ishftc i shift size?",
    "leadz i",
    "merge_bits i j mask",
    "not i",
    "popcnt i",
    "poppar i",
    "shifta i shift",
    "shiftl i shift",
    "shiftr i shift",
    "trailz i",
];

fn word(value: i64) -> Expr {
    Expr::int(value, Type::SIZE)
}

/// The bits of an integer, with zeros above them.
fn bits(value: &Expr) -> Expr {
    let bytes = kind_of(&value.ty).unwrap_or(8) as u8;
    value.clone().convert(&Type::Int { bytes, signed: false }).convert(&Type::SIZE)
}

/// Shifts by any count from 0 to 64.
fn shifted(bits: Expr, direction: BinaryOp, count: Expr) -> Expr {
    count.clone().binary(Ge, Expr::long(64)).select(word(0), bits.binary(direction, count))
}

/// A word whose lowest `count` bits are set.
fn ones(count: Expr) -> Expr {
    shifted(word(1), Shl, count).binary(Sub, word(1))
}

fn not(bits: Expr) -> Expr {
    bits.unary(UnaryOp::Complement)
}

fn population(bits: Expr) -> Expr {
    Expr::intrinsic(Intrinsic::Popcount, vec![bits], Type::INT)
}

/// None unless `name` is one of these functions, and the `values` suit it.
pub fn apply(name: &str, values: &[Expr]) -> Option<Expr> {
    let i = values.first().filter(|_| values.iter().all(|value| is_integer(&value.ty)))?;
    let width = Expr::long(8 * kind_of(&i.ty)?);
    let count = |value: &Expr| value.clone().convert(&Type::LONG);
    let both = |op, j: &Expr| {
        let ty = common_type([&i.ty, &j.ty]);
        Some(i.clone().convert(&ty).binary(op, j.clone().convert(&ty)))
    };
    let result = match (name, &values[1..]) {
        ("iand", [j]) => return both(BitAnd, j),
        ("ior", [j]) => return both(BitOr, j),
        ("ieor", [j]) => return both(BitXor, j),
        ("bge", [j]) => return Some(bits(i).binary(Ge, bits(j))),
        ("bgt", [j]) => return Some(bits(i).binary(Gt, bits(j))),
        ("ble", [j]) => return Some(bits(i).binary(Le, bits(j))),
        ("blt", [j]) => return Some(bits(i).binary(Lt, bits(j))),
        ("btest", [at]) => {
            return Some(
                bits(i).binary(Shr, count(at)).binary(BitAnd, word(1)).binary(Ne, word(0)),
            );
        }
        ("popcnt", []) => return Some(population(bits(i))),
        ("poppar", []) => return Some(population(bits(i)).binary(BitAnd, Expr::int(1, Type::INT))),
        ("trailz", []) => {
            let below = not(bits(i)).binary(BitAnd, bits(i).binary(Sub, word(1)));
            return Some(population(below.binary(BitAnd, ones(width))));
        }
        ("leadz", []) => {
            let spread =
                |bits: Expr, by| bits.clone().binary(BitOr, bits.binary(Shr, Expr::long(by)));
            let filled = [1, 2, 4, 8, 16, 32].into_iter().fold(bits(i), spread);
            return Some(width.convert(&Type::INT).binary(Sub, population(filled)));
        }
        ("not", []) => not(bits(i)),
        ("ibset", [at]) => bits(i).binary(BitOr, word(1).binary(Shl, count(at))),
        ("ibclr", [at]) => bits(i).binary(BitAnd, not(word(1).binary(Shl, count(at)))),
        ("ibits", [at, length]) => {
            shifted(bits(i), Shr, count(at)).binary(BitAnd, ones(count(length)))
        }
        ("shiftl", [by]) => shifted(bits(i), Shl, count(by)),
        ("shiftr", [by]) => shifted(bits(i), Shr, count(by)),
        ("shifta", [by]) => count(i)
            .binary(Shr, count(by).binary(Gt, Expr::long(63)).select(Expr::long(63), count(by))),
        ("ishft", [by]) => {
            let rightwards = shifted(bits(i), Shr, count(by).unary(UnaryOp::Negate));
            count(by).binary(Lt, Expr::long(0)).select(rightwards, shifted(bits(i), Shl, count(by)))
        }
        ("ishftc", [by, size @ ..]) => {
            let size = size.first().map_or(width, count);
            let left = count(by)
                .binary(Lt, Expr::long(0))
                .select(count(by).binary(BinaryOp::Add, size.clone()), count(by));
            let (mask, right) = (ones(size.clone()), size.binary(Sub, left.clone()));
            let field = bits(i).binary(BitAnd, mask.clone());
            let turned =
                shifted(field.clone(), Shl, left).binary(BitOr, shifted(field, Shr, right));
            turned.binary(BitAnd, mask.clone()).binary(BitOr, bits(i).binary(BitAnd, not(mask)))
        }
        ("dshiftl" | "dshiftr", [j, by]) => {
            let rest = width.binary(Sub, count(by));
            let (left, right) =
                if name == "dshiftl" { (count(by), rest) } else { (rest, count(by)) };
            shifted(bits(i), Shl, left).binary(BitOr, shifted(bits(j), Shr, right))
        }
        ("merge_bits", [j, mask]) => bits(i)
            .binary(BitAnd, bits(mask))
            .binary(BitOr, bits(j).binary(BitAnd, not(bits(mask)))),
        _ => return None,
    };
    Some(result.convert(&i.ty))
}
