//! A summary of the host code around a directive, which tells advice what may be reordered.

use std::rc::Rc;

use super::mentions::Reader;
use super::{inner_scope, is_region};
use crate::base::source::Span;
use crate::compiler::lang::fortran::scope::{Scope, Scopes};
use crate::compiler::lang::fortran::syntax::{Expr, Node, Source, Statement};
use crate::model::ir::{HostCode, HostContext, MemberSyntax};

/// `ancestors` lead from the program unit to the parent of the directive `node`, which is in `scope`.
pub fn host_context(
    source: &Source,
    scopes: &Scopes,
    scope: &Rc<Scope>,
    ancestors: &[Rc<Node>],
    node: &Node,
) -> HostContext {
    let summarizer = Summarizer { source, scopes };
    let outer = ancestors.iter().rfind(|outer| matches!(outer.statement, Statement::Do(..)));
    let repetition = outer.map(|outer| {
        let around = scope.outwards().find(|it| it.is_unit() || it.node.first < outer.first);
        (source.lines[outer.last].last_line, summarizer.summarize([outer], around.unwrap_or(scope)))
    });
    let next = ancestors.last().and_then(|parent| summarizer.next_directive(parent, node, scope));
    HostContext { next, repetition }
}

struct Summarizer<'a> {
    source: &'a Source,
    scopes: &'a Scopes<'a>,
}

impl Summarizer<'_> {
    fn next_directive(
        &self,
        parent: &Node,
        node: &Node,
        scope: &Rc<Scope>,
    ) -> Option<(Span, HostCode)> {
        let is_directive = |node: &Node| node.directive().is_some() || is_region(self.source, node);
        let later = &parent.body[parent.body.partition_point(|it| it.first <= node.first)..];
        let next = later.iter().position(|later| later.descendants().any(is_directive))?;
        let between = || self.summarize(&later[..next], scope);
        is_directive(&later[next]).then(|| (later[next].span.clone(), between()))
    }

    fn summarize<'n>(
        &self,
        nodes: impl IntoIterator<Item = &'n Rc<Node>>,
        scope: &Rc<Scope>,
    ) -> HostCode {
        let (mut code, mut loop_ends) = (HostCode::default(), Vec::new());
        let mut pending: Vec<_> = nodes.into_iter().map(|node| (node, scope.clone())).collect();
        while let Some((node, scope)) = pending.pop() {
            if is_region(self.source, node) {
                continue;
            }
            if let Statement::Do(Some(label), _) = node.statement {
                loop_ends.push(label);
            }
            let is_format = matches!(node.statement, Statement::Format(_));
            code.is_opaque |= node.label.is_some_and(|it| !is_format && !loop_ends.contains(&it));
            if node.directive().is_none() {
                self.add(&mut code, &node.statement, &scope);
            }
            let inner = inner_scope(self.scopes, node, &scope);
            pending.extend(node.children().map(|child| (child, inner.clone())));
        }
        code
    }

    fn add(&self, code: &mut HostCode, statement: &Statement, scope: &Rc<Scope>) {
        use Statement::*;
        let mut reader = Reader::new(self.scopes, scope);
        reader.read_statement(statement);
        let (mentions, calls) = reader.finish();
        code.names.extend(statement.exprs().into_iter().flat_map(Expr::names).map(String::from));
        for mention in mentions {
            let Some(root) = MemberSyntax::Percent.identifiers(&mention.name).next() else {
                continue;
            };
            let variable = self.scopes.lookup(scope, root).map(|symbol| symbol.variable());
            let may_alias = variable.is_some_and(|variable| {
                variable.has("pointer") || variable.selector.is_some() || variable.is_equivalenced
            });
            code.is_indirect |= may_alias || !mention.subscripts.is_empty();
            code.names.insert(root.into());
            code.assigned.extend(mention.writes.then(|| root.into()));
        }
        code.is_opaque |= !calls.is_empty() || !statement.targets().is_empty();
        match statement.action() {
            Exit(_) | Cycle(_) => code.skips = true,
            Declaration(it) => code.assigned.extend(it.entities.iter().map(|it| it.name.clone())),
            Io { keyword: "write" | "flush", .. } => {}
            Io { .. } | Return | Stop { .. } | Entry | Unknown => code.is_opaque = true,
            PointerAssignment(..) | Allocate(_) => code.is_opaque = true,
            _ => {}
        }
    }
}
