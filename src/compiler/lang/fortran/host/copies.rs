//! Which lines of host code may only copy the values that they load.
//!
//! Copying an unset value is no fault. The host's hooks see a load and a later store, but not what
//! happens to the value between them, so that is read from the syntax.

use std::collections::BTreeSet;

use super::HostWalker;
use crate::base::source::Span;
use crate::compiler::lang::fortran::syntax::{Expr, Node, Statement};
use crate::model::ir::Copying;

/// The intrinsics that only rearrange the elements of their first argument.
const MOVERS: [&str; 7] =
    ["cshift", "eoshift", "pack", "reshape", "spread", "transfer", "transpose"];

/// The subscripts and arguments in all parts of a designator.
fn subscripts(designator: &Expr) -> Vec<&Expr> {
    match designator {
        Expr::Apply(array, list) => list.iter().chain(subscripts(array)).collect(),
        Expr::Member(outer, _) => subscripts(outer),
        _ => Vec::new(),
    }
}

fn is_in_memory(expr: &Expr) -> bool {
    matches!(expr, Expr::Apply(..) | Expr::Member(..))
}

impl HostWalker<'_> {
    /// Lists the lines directly inside `node` that may only copy. Any other uses what it loads.
    pub(super) fn note_copies(&mut self, node: &Node) {
        // A compiler loads an expression once for all its reads nearby, so one that is used is no copy.
        let statements = node.body.iter().map(|it| &it.statement);
        let uses = statements.flat_map(|statement| match (self.copy(statement), statement) {
            (Some((to, from)), _) => [subscripts(to), subscripts(from)].concat(),
            (_, Statement::Assignment(to, from)) => [subscripts(to), vec![from]].concat(),
            _ => statement.exprs(),
        });
        let uses = uses.flat_map(Expr::descendants).filter(|it| it.root().is_some());
        let used: BTreeSet<String> =
            uses.filter(|it| !self.is_array(it)).map(Expr::to_string).collect();
        for statement in &node.body {
            let copying = self.copying(&statement.statement, &used);
            let first = &self.source.lines[statement.first];
            // gfortran gives a statement any of its lines.
            for line in (first.span.line..=first.last_line).filter(|_| copying != Copying::Never) {
                let span = Span { line, ..first.span.clone() };
                let known = self.unit.host_copies.entry(span).or_insert(copying);
                *known = if *known == copying { copying } else { Copying::Perhaps };
            }
        }
    }

    fn copying(&self, statement: &Statement, used: &BTreeSet<String>) -> Copying {
        let action = match statement.action() {
            Statement::Where(_, Some(action)) | Statement::Forall(_, Some(action)) => action,
            action => action,
        };
        let Some((to, from)) = self.copy(action) else {
            return match action {
                // The arguments of a call are packed, and `source=` is copied.
                Statement::Call(_) | Statement::Allocate(_) => Copying::Perhaps,
                Statement::Assignment(_, value) if self.is_rearranged(value) => Copying::Only,
                _ => Copying::Never,
            };
        };
        let is_used = |expr: &Expr| used.contains(&expr.to_string());
        let parts = subscripts(to).into_iter().chain(subscripts(from)).flat_map(Expr::descendants);
        let loads_more = !std::ptr::eq(action, statement) || parts.into_iter().any(is_in_memory);
        match () {
            () if is_used(from) || (to.as_name().is_some() && is_used(to)) => Copying::Never,
            () if loads_more => Copying::Perhaps,
            () => Copying::Only,
        }
    }

    /// The two sides of an assignment whose value is a variable or a part of one.
    fn copy<'s>(&self, statement: &'s Statement) -> Option<(&'s Expr, &'s Expr)> {
        let Statement::Assignment(to, from) = statement else { return None };
        self.is_variable(from).then_some((to, from))
    }

    fn is_variable(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Apply(array, _) if array.as_name().is_some() => self.is_array(array),
            _ => expr.root().is_some(),
        }
    }

    /// Whether `value` has the elements of a variable in another order.
    fn is_rearranged(&self, value: &Expr) -> bool {
        let (function, [source, ..]) = value.subscripted() else { return false };
        function.as_name().is_some_and(|name| MOVERS.contains(&name))
            && (self.is_variable(source) || self.is_rearranged(source))
    }

    fn is_array(&self, expr: &Expr) -> bool {
        let symbol = expr.as_name().and_then(|name| self.lowerer.scopes.lookup(&self.scope, name));
        symbol.is_some_and(|symbol| !symbol.variable().dimensions.is_empty())
    }
}
