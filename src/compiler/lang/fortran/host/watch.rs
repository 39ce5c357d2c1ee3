//! What instrumented host code must tell the host watch, beyond the accesses that its hooks see.

use std::rc::Rc;

use super::HostWalker;
use super::site::{address_of, element_bytes, lone_call};
use crate::compiler::lang::fortran::lower::Storage;
use crate::compiler::lang::fortran::scope::Variable;
use crate::compiler::lang::fortran::syntax::{DoControl, Expr, Node, Statement, TypeSpec};

/// Compilers copy or fill no more elements than this without a call.
const SMALL: u64 = 1024;

/// Whether a variable is an array that may be on its procedure's stack.
fn is_local_array(variable: &Variable) -> bool {
    let is_unsized =
        |it: &Expr| it.descendants().any(|it| matches!(it, Expr::Star | Expr::Invalid(_)));
    let is_elsewhere = variable.is_dummy
        || variable.is_deferred()
        || variable.is_constant()
        || variable.has("save")
        || variable.initial.is_some()
        || variable.common.is_some();
    !is_elsewhere && !variable.dimensions.is_empty() && !variable.dimensions.iter().any(is_unsized)
}

/// The name of the array, if `designator` is all of one.
fn whole_array(designator: &Expr) -> Option<&str> {
    let (array, subscripts) = designator.subscripted();
    let is_all =
        |it: &Expr| matches!(it, Expr::Triplet(parts) if parts.iter().all(Option::is_none));
    array.as_name().filter(|_| subscripts.iter().all(is_all))
}

impl HostWalker<'_> {
    /// Prepares the statements directly inside `node`, whose scope is the current one.
    pub(super) fn watch_body(&mut self, node: &Rc<Node>) {
        if !self.is_watched {
            return;
        }
        self.note_copies(node);
        if matches!(node.statement, Statement::Procedure(_) | Statement::Block) {
            self.announce_locals(node);
        }
        if self.allows_blocks() {
            node.body.iter().for_each(|statement| self.expose_assignment(statement));
        }
    }

    /// Whether a `block` may stand among the current construct's statements.
    pub(super) fn allows_blocks(&self) -> bool {
        let is_masked =
            |it: &Rc<Node>| matches!(it.statement, Statement::Where(..) | Statement::Forall(..));
        let is_workshare = |it: &Rc<Node>| {
            let text = &self.source.lines[it.first].text;
            matches!(it.statement, Statement::OtherPragma)
                && String::from_utf8_lossy(text).to_ascii_lowercase().contains("workshare")
        };
        let mut around = self.ancestors.iter().flat_map(|outer| &outer.body);
        !self.ancestors.iter().any(is_masked) && !around.any(is_workshare)
    }

    /// Whether the current statement may call only pure procedures.
    pub(super) fn must_be_pure(&self) -> bool {
        let mut headers = self.scope.outwards().filter_map(|scope| scope.header.as_ref());
        headers.any(|header| header.is_pure || header.is_elemental)
            || self
                .ancestors
                .iter()
                .any(|it| matches!(it.statement, Statement::Do(_, DoControl::Concurrent(_))))
    }

    /// Tells `shim/watch/objects.c` where the local arrays of a procedure or a `block` lie.
    fn announce_locals(&mut self, node: &Node) {
        let Some(first) = self.first_executable().filter(|_| !self.must_be_pure()) else { return };
        let specifications = node.body.iter().take_while(|it| it.first < first.first);
        let Some(last) =
            specifications.filter(|it| !matches!(it.statement, Statement::OtherPragma)).last()
        else {
            return;
        };
        // Another tool's directive may belong with the specifications, or with the first statement.
        let lines = &self.source.lines;
        let between =
            self.source.text.get(lines[last.last].range.end..lines[first.first].range.start);
        if between.is_some_and(|text| text.contains(&b'$'))
            || matches!(first.statement, Statement::Unknown)
            || node.body.iter().any(|it| matches!(it.statement, Statement::Entry))
        {
            return;
        }
        let result = self.scope.header.as_ref().and_then(|header| header.result.as_ref());
        let locals = self
            .scope
            .variables
            .iter()
            .filter(|(name, it)| Some(*name) != result && is_local_array(it));
        let calls = locals.map(|(name, variable)| {
            // A derived type may have default values.
            let is_set = u8::from(matches!(variable.ty, Some(TypeSpec::Derived { .. })));
            let size = format!("accscope_size({name},kind=8)*{}", element_bytes(name));
            (
                &variable.span,
                format!("accscope_local_array({},{size},{is_set}_4)", address_of(name)),
            )
        });
        for (span, call) in calls {
            self.rewrite.before(first.first, span, lone_call(&call));
        }
    }

    /// gfortran fills or copies a whole array by `memset` or `memcpy`, and for a small one it expands
    /// that with no hooks. A step that it does not know makes it use a loop.
    fn expose_assignment(&mut self, node: &Node) {
        let Statement::Assignment(target, value) = node.statement.action() else { return };
        let is_simple = matches!(
            value,
            Expr::Number(..) | Expr::Logical(_) | Expr::Complex(..) | Expr::Constructor(..)
        ) || whole_array(value).is_some();
        // A `block` would take a variable that is typed implicitly for its own.
        let is_declared = |name| self.lowerer.scopes.lookup(&self.scope, name).is_some();
        let is_simple = is_simple && value.names().all(is_declared);
        let Some(name) = whole_array(target).filter(|_| is_simple) else { return };
        let symbol = self.lowerer.scopes.lookup(&self.scope, name);
        let Some(symbol) = symbol.filter(|it| !it.variable().dimensions.is_empty()) else { return };
        let Ok(ty) = self.lowerer.object_type(&symbol) else { return };
        let is_small = match &ty.storage {
            Storage::Constant(bounds) => {
                bounds.iter().fold(1, |size: u64, (_, extent)| size.saturating_mul(*extent))
                    <= SMALL
            }
            // Inlining may make the bounds constant.
            storage => *storage == Storage::Explicit,
        };
        if is_small && ty.element.is_arithmetic() && !symbol.variable().is_constant() {
            let before = ["block", "use accscope_runtime"].map(String::from).into();
            self.rewrite.surround(node, before, vec!["end block".into()]);
            let stepped = format!("{name}(::accscope_unit_step(){})=", ",:".repeat(ty.rank - 1));
            self.rewrite.substitute(node.first..=node.last, &format!("{target}="), &stepped);
        }
    }
}
