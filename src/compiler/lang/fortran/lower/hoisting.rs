//! The integers that the host evaluates for a region, because a launch must know them and device code
//! cannot tell them in time.

use super::value::Value;
use super::{Lowerer, Result, ast};
use crate::model::ir::{Expr, Type, VarId};

/// An integer expression of host code, and the variable through which a region captures its value.
pub struct Hoisted {
    pub text: String,
    pub var: VarId,
    /// The text is the region's own, and the CPU's run of the region must take the same value.
    pub is_written: bool,
}

impl Lowerer<'_> {
    /// Whether `expr` means the same at the directive as at the current statement.
    fn is_invariant(&self, expr: &ast::Expr) -> bool {
        let is_fixed =
            |name: &str| self.binding(name).is_none() && !self.body.assigned.contains(name);
        self.body.prologues.is_empty() && expr.names().all(is_fixed)
    }

    fn hoist(&mut self, text: String, is_written: bool) -> Expr {
        let known = self.body.uses.hoisted.iter().find(|it| it.text == text).map(|it| it.var);
        let var = known.unwrap_or_else(|| {
            let var = self.ir.module.add_variable("", Type::LONG, self.ir.span.clone());
            self.body.uses.hoisted.push(Hoisted { text, var, is_written });
            var
        });
        self.ir.module.load(var)
    }

    /// A bound of a loop. The host evaluates one that calls a type-bound function, as in nvfortran's
    /// programs, where such a function need be no routine.
    pub fn loop_bound(&mut self, bound: &ast::Expr) -> Result<Expr> {
        let scope = self.body.scope.clone();
        let is_invariant = self.is_invariant(bound);
        let mut is_binding = |part: &ast::Expr| match part {
            ast::Expr::Apply(callee, arguments)
                if let ast::Expr::Member(object, name) = &**callee =>
            {
                let ty = self.designator_type(&scope, object);
                arguments.is_empty()
                    && object.as_name().is_some()
                    && ty.is_ok_and(|ty| self.component(&ty.element, name).is_err())
            }
            _ => false,
        };
        match is_invariant && bound.descendants().any(&mut is_binding) {
            true => Ok(self.hoist(bound.to_string(), true)),
            false => self.scalar(bound),
        }
    }

    /// `array`, which is what `designator` denotes, with extents that can size a temporary. Those of
    /// a component are in device memory, so the host evaluates them where the statement is sure to run.
    pub fn with_launch_extents(&mut self, designator: &ast::Expr, array: &Value) -> Value {
        let parts =
            std::iter::successors(Some(designator), |part| part.operands().first().copied());
        let mut subscripts = parts.flat_map(|part| part.subscripted().1);
        let is_known = self.body.prologues.is_empty()
            && self.body.constructs.is_empty()
            && self.body.first_own_binding != usize::MAX;
        let is_host = designator.root().is_some_and(|root| self.binding(root).is_none());
        if !(is_known && is_host && subscripts.all(|subscript| self.is_invariant(subscript))) {
            return array.clone();
        }
        let extent = |(dimension, extent): (usize, &Expr)| match extent
            .uses()
            .all(|(it, _)| it.as_variable().is_some())
        {
            true => extent.clone(),
            false => self.hoist(format!("accscope_size({designator},{dimension},8)"), false),
        };
        let extents = (1..).zip(&array.extents).map(extent).collect();
        Value { extents, lower_bounds: vec![Expr::long(1); array.rank()], ..array.clone() }
    }
}
