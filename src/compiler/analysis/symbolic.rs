//! Expressions in a form that can be compared: definitions substituted, sums multiplied out.

use std::cell::RefCell;

use super::definitions::Definitions;
use super::poly::{Atom, Poly};
use crate::model::ir::{
    BinaryOp, Counter, Expr, ExprKind, Module, Stmt, Type, UnaryOp, VarId, VarSet,
};

/// Multiplication stops at this many atoms, since a polynomial can grow without bound.
const MAX_SIZE: usize = 200;

/// Converts expressions to polynomials and back. Only polynomials from one context can be compared.
pub struct SymbolicContext<'a> {
    pub module: &'a Module,
    pub definitions: Definitions,
    opaque: RefCell<Vec<Expr>>,
}

impl<'a> SymbolicContext<'a> {
    /// A context that substitutes the definitions in each of `blocks`, which are nested.
    pub fn new(module: &'a Module, blocks: &[&[Stmt]]) -> Self {
        Self { module, definitions: Definitions::new(blocks), opaque: RefCell::default() }
    }

    pub fn is_defined(&self, var: VarId) -> bool {
        self.definitions.has(var)
    }

    pub fn expand(&self, expr: &Expr) -> Expr {
        self.definitions.expand(expr)
    }

    pub fn poly(&self, expr: &Expr) -> Poly {
        self.multiply_out(&self.expand(expr))
    }

    fn multiply_out(&self, expr: &Expr) -> Poly {
        let poly = |operand: &Expr| self.multiply_out(operand);
        let result = match &expr.kind {
            ExprKind::Int(value) => Some(Poly::constant(*value)),
            ExprKind::Load(place) => place.as_variable().map(|var| Poly::atom(Atom::Var(var))),
            ExprKind::Cast(operand)
                if operand.ty.is_integer() && matches!(expr.ty, Type::Int { bytes: 4 | 8, .. }) =>
            {
                Some(poly(operand))
            }
            ExprKind::Unary(UnaryOp::Negate, operand) => Some(&Poly::default() - &poly(operand)),
            ExprKind::Binary(BinaryOp::Add, a, b) => Some(&poly(a) + &poly(b)),
            ExprKind::Binary(BinaryOp::Sub, a, b) => Some(&poly(a) - &poly(b)),
            ExprKind::Binary(BinaryOp::Mul, a, b) => Some(&poly(a) * &poly(b)),
            ExprKind::Binary(BinaryOp::Shl, a, b) => b
                .constant()
                .filter(|count| (0..32).contains(count))
                .map(|count| &poly(a) * &Poly::constant(1 << count)),
            _ => None,
        };
        result.filter(|poly| poly.atoms().count() < MAX_SIZE).unwrap_or_else(|| {
            let mut opaque = self.opaque.borrow_mut();
            let number = opaque.iter().position(|known| known == expr).unwrap_or_else(|| {
                opaque.push(expr.clone());
                opaque.len() - 1
            });
            Poly::atom(Atom::Opaque(number))
        })
    }

    pub fn atom(&self, atom: Atom) -> Expr {
        match atom {
            Atom::Var(var) => self.module.load(var),
            Atom::Opaque(number) => self.opaque.borrow()[number].clone(),
        }
    }

    pub fn expr(&self, poly: &Poly) -> Expr {
        let term = |(atoms, coefficient): (&[Atom], i64)| {
            let factors = atoms.iter().map(|&atom| self.atom(atom).convert(&Type::LONG));
            factors.fold(Expr::long(coefficient), |product, factor| {
                product.binary(BinaryOp::Mul, factor)
            })
        };
        // The constant comes first among the terms, and reads best last.
        let terms: Vec<_> = poly.terms().collect();
        terms.into_iter().rev().fold(Expr::long(0), |sum, (atoms, coefficient)| match coefficient {
            ..0 => sum.binary(BinaryOp::Sub, term((atoms, coefficient.wrapping_neg()))),
            _ => sum.binary(BinaryOp::Add, term((atoms, coefficient))),
        })
    }

    /// Whether the value of `poly` depends on one of `variables`.
    pub fn depends_on(&self, poly: &Poly, variables: &VarSet) -> bool {
        poly.atoms().any(|atom| self.atom(atom).variables().any(|var| variables.contains(&var)))
    }

    /// Bounds on the values that `poly` takes inside these loops, which come outermost first.
    pub fn range(&self, poly: &Poly, loops: &[&Counter]) -> Option<(Poly, Poly)> {
        let extreme = |direction: i64| {
            loops.iter().rev().try_fold(poly.clone(), |poly, counter| {
                let (slope, rest) = poly.linear_in(counter.var)?;
                let end = match slope.sign()? * direction {
                    0 => return Some(poly),
                    1 => self.ends(counter)?.1,
                    _ => self.ends(counter)?.0,
                };
                Some(&(&slope * &end) + &rest)
            })
        };
        Some((extreme(-1)?, extreme(1)?))
    }

    /// The least and the greatest value of a counter.
    fn ends(&self, counter: &Counter) -> Option<(Poly, Poly)> {
        let (start, bound, one) =
            (self.poly(&counter.start), self.poly(&counter.bound), Poly::constant(1));
        Some(match (counter.test, counter.step.constant()) {
            (BinaryOp::Lt, _) | (BinaryOp::Ne, Some(1)) => (start, &bound - &one),
            (BinaryOp::Le, _) => (start, bound),
            (BinaryOp::Gt, _) | (BinaryOp::Ne, Some(-1)) => (&bound + &one, start),
            (BinaryOp::Ge, _) => (bound, start),
            _ => return None,
        })
    }
}

/// An integer expression with its like terms collected.
pub fn simplified(module: &Module, expr: &Expr) -> Expr {
    let symbolic = SymbolicContext::new(module, &[]);
    symbolic.expr(&symbolic.poly(expr))
}
