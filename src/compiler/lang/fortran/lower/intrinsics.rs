//! The intrinsic procedures: how a reference finds one.

use super::numeric_intrinsics::{self, MATHEMATICS};
use super::procedure::in_order;
use super::value::Value;
use super::{Lowerer, Result, array_intrinsics, ast, bit_intrinsics, inquiry};
use crate::model::ir::Expr;

/// Intrinsics, each written as its name and then those of its dummies. `?` marks an optional one.
pub type Signatures = &'static [&'static str];

/// The specific names of Fortran 77 and of gfortran, after the generic that each stands for.
const SPECIFICS: Signatures = &[
    "abs iabs dabs cabs cdabs zabs",
    "acos dacos",
    "aimag imag dimag imagpart",
    "aint dint",
    "anint dnint",
    "asin dasin",
    "atan datan",
    "atan2 datan2",
    "conjg dconjg",
    "cos dcos ccos cdcos zcos",
    "cosh dcosh",
    "cotan dcotan",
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
    "log alog dlog clog cdlog zlog",
    "log10 alog10 dlog10",
    "log_gamma lgamma algama dlgama",
    "max max0 amax1 dmax1",
    "min min0 amin1 dmin1",
    "mod amod dmod",
    "nint idnint",
    "real float sngl realpart",
    "scale ieee_scalb",
    "shifta rshift",
    "shiftl lshift",
    "sign isign dsign ieee_copy_sign",
    "sin dsin csin cdsin zsin",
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
    let tables = [
        numeric_intrinsics::SIGNATURES,
        bit_intrinsics::SIGNATURES,
        inquiry::SIGNATURES,
        array_intrinsics::SIGNATURES,
    ];
    matches!(name, "max" | "min" | "ieee_value")
        || MATHEMATICS.contains(&name)
        || tables.iter().any(|it| dummies(it, name).is_some())
}

pub fn is_subroutine(name: &str) -> bool {
    SUBROUTINES.contains(&name)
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
        let value = if let ("ieee_value", [mold, class]) = (name, list) {
            self.ieee_value(mold.keyword_and_value().1, class.keyword_and_value().1)?
        } else if let Some(dummies) = dummies(inquiry::SIGNATURES, name) {
            self.inquiry(name, &ordered(dummies)?)?
        } else if let Some(dummies) = dummies(array_intrinsics::SIGNATURES, name) {
            self.array_intrinsic(name, &ordered(dummies)?)?
        } else if is_intrinsic(name) {
            let listed = dummies(numeric_intrinsics::SIGNATURES, name)
                .or(dummies(bit_intrinsics::SIGNATURES, name));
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

    pub fn intrinsic_subroutine(&mut self, name: &str, list: &[ast::Expr]) -> Result<()> {
        let call = |name: &str, arguments: &[&ast::Expr]| {
            ast::Expr::Apply(
                ast::Expr::Name(name.into()).into(),
                arguments.iter().copied().cloned().collect(),
            )
        };
        match (name, list) {
            ("abort", []) => {
                self.abort();
                Ok(())
            }
            ("exit", _) => self.exit_silently(list.first()),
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
