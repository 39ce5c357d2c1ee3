//! Tests of the evaluator on Fortran's expressions, which need no compiler.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result};

use super::eval::Evaluator;
use super::path::Slot;
use crate::base::source::Span;
use crate::compiler::lang::notation;
use crate::model::ir::{
    ArrayOrder, ArrayShape, Denoted, Expr, Extent, Float, LocalConstant, LowerBound, Module, Type,
};
use crate::model::recording::trace::Bytes;

/// Runs `work` at line 5, where `i` is 2, the dummy `x` is 1, the complex `z` is `(2, 3)`, `ok` is true,
/// and `a(0:2,5:6)` holds the numbers 0 to 5. The constant `dp` is 8 there, and 4 elsewhere.
fn at_stop<T>(work: impl FnOnce(&mut Evaluator) -> Result<T>) -> Result<T> {
    const A: u64 = 0x1000;
    let at = |line| Span { file: "a.f90".into(), line };
    let register =
        |value: u64, length| Slot::Value(Bytes { length, data: u128::from(value).to_le_bytes() });
    let variables = [
        ("i", Type::INT, register(2, 4)),
        ("#1", Type::LONG, register(1, 8)),
        ("x", Type::DOUBLE.pointer(), register(A + 8, 8)),
        ("z", Type::Complex(Float::Double), Slot::Home(A + 16)),
        ("ok", Type::Int { bytes: 4, signed: false }, register(1, 4)),
        ("a", Type::DOUBLE.array(Extent::Fixed(3)).array(Extent::Fixed(2)), Slot::Home(A)),
    ];
    let mut module = Module::default();
    let slots = HashMap::from(
        variables.map(|(name, ty, slot)| (module.add_variable(name, ty, at(1)), slot)),
    );
    let (order, lower_bounds) = (ArrayOrder::ColumnMajor, [0, 5].map(LowerBound::Fixed).into());
    module.variables[5].shape = ArrayShape { order, lower_bounds, ..ArrayShape::default() };
    module.local_constants =
        Vec::from([(8, 1, 9), (4, 10, 20)].map(|(value, first, last_line)| {
            let value = Expr::int(value, Type::INT);
            LocalConstant { name: "dp".into(), value, span: at(first), last_line }
        }));
    let memory: Vec<u8> = (0..6).flat_map(|number| f64::from(number).to_le_bytes()).collect();
    let mut read = |range: Range<u64>| {
        let bytes = memory.get((range.start - A) as usize..(range.end - A) as usize);
        Ok((bytes.context("out of range")?.to_vec(), false))
    };
    let scope = slots.keys().copied().collect();
    work(&mut Evaluator::new(&module, scope, slots, &mut read).at(&at(5)))
}

fn print(text: &str) -> Result<String> {
    at_stop(|evaluator| Ok(evaluator.value(text)?.show(notation::of_module(evaluator.module))))
}

#[test]
fn expressions_have_the_values_that_fortran_gives_them() {
    for (text, expected) in [
        ("A(I, 6) - x", "4.0"),
        ("7/i + mod(7, i) + i**3", "12"),
        ("1/3.0_dp", "0.3333333333333333"),
        ("ok .and. i .GE. 2", ".true."),
        ("ok", ".true."),
        ("z * (0, 1)", "(-3.0, 2.0)"),
        ("z%im", "3.0"),
        ("a(#1,5)", "1.0"),
        ("a", "[[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]]"),
        ("a(1:,6)", "[4.0, 5.0]"),
        ("a(i,:)", "[2.0, 5.0]"),
        ("a(2:0:-2,5)", "[2.0, 0.0]"),
        ("a(:,6) > 2 * a(:,5) + 2", "[.true., .false., .false.]"),
        ("a(2:1,:)", "[]"),
        ("lbound(a)", "[0, 5]"),
    ] {
        assert_eq!(print(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn an_expression_with_no_value_says_why() {
    for (text, reason) in [
        ("j + 1", "there is no `j` here"),
        ("f(i)", "there is no `f` here"),
        ("a[1]", "is not a Fortran expression"),
        ("", "is not a Fortran expression"),
        ("a(1)", "subscripts"),
        ("sum(a)", "needs a loop"),
        ("1 / (i - 2)", "division by zero"),
    ] {
        let error = print(text).unwrap_err().to_string();
        assert!(error.contains(reason), "{text}: {error}");
    }
}

#[test]
fn an_expression_is_shown_as_it_was_written() {
    for text in ["a(i-1,6)", "a(2*i+1,mod(i,2))", "x", "(x + z%im) * x", "ok .and. i /= 2"] {
        let shown = at_stop(|evaluator| {
            Ok(match evaluator.parse(text)? {
                Denoted::Place(place) => notation::show_place(evaluator.module, &place),
                Denoted::Value(value) => notation::show_expr(evaluator.module, &value),
            })
        });
        assert_eq!(shown.unwrap(), text.replace("z%im", "aimag(z)"));
    }
}
