//! Whether the host may still want a scalar after a region.
//!
//! Host code is not lowered, so this reads its statements: a variable is dead if an assignment is sure
//! to come before each later read of it.

use std::rc::Rc;

use crate::compiler::directive::ClauseKind;
use crate::compiler::lang::fortran::scope::Symbol;
use crate::compiler::lang::fortran::syntax::{Expr, Node, Statement};

#[derive(Clone, Copy, PartialEq)]
enum FirstUse {
    /// Some path reads it before assigning it.
    Read,
    /// Every path assigns it first.
    Assigned,
    Neither,
}

/// `ancestors` are the constructs around `region`, outermost first.
pub fn is_used_after(symbol: &Symbol, ancestors: &[Rc<Node>], region: &Node) -> bool {
    let (declared, name, owner) = (symbol.variable(), &symbol.name, &symbol.scope);
    let is_result =
        owner.header.as_ref().is_some_and(|header| header.result.as_ref() == Some(name));
    let outlives =
        symbol.is_static() || declared.is_dummy || is_result || declared.initial.is_some();
    let has_other_name = declared.selector.is_some()
        || ["save", "target", "pointer", "volatile"].iter().any(|it| declared.has(it));
    let is_elsewhere =
        owner.node.contained().any(|procedure| procedure.names().any(|it| it == name));
    if outlives || has_other_name || is_elsewhere {
        return true;
    }
    // After a jump, any statement may be the next.
    if owner.node.descendants().any(|node| !node.statement.targets().is_empty()) {
        let is_resumed = |node: &Node| {
            let labelled = (0..node.body.len()).filter(|&at| node.body[at].label.is_some());
            labelled
                .into_iter()
                .any(|at| reads_from(name, &ancestors_of(&owner.node, node), node.body[at].first))
        };
        if owner.node.descendants().any(is_resumed) {
            return true;
        }
    }
    let ancestors: Vec<&Node> = ancestors.iter().map(Rc::as_ref).collect();
    reads_from(name, &ancestors, region.last + 1)
}

/// The constructs from `root` down to `node`, with both.
fn ancestors_of<'n>(root: &'n Node, node: &Node) -> Vec<&'n Node> {
    let inwards = |outer: &&'n Node| {
        let mut children = outer.children().filter(|_| !std::ptr::eq(*outer, node));
        children.find(|child| (child.first..=child.last).contains(&node.first)).map(Rc::as_ref)
    };
    std::iter::successors(Some(root), inwards).collect()
}

/// Whether the code from the logical `line` on, which is in these constructs, may read `name`.
fn reads_from(name: &str, ancestors: &[&Node], line: usize) -> bool {
    for outer in ancestors.iter().rev() {
        let rest = &outer.body[outer.body.partition_point(|node| node.first < line)..];
        let is_loop = matches!(outer.statement, Statement::Do(..));
        match in_sequence(name, rest) {
            FirstUse::Read => return true,
            FirstUse::Assigned if !rest.iter().any(|node| skips(node)) => return false,
            _ if is_loop && first_use(name, outer) == FirstUse::Read => return true,
            _ => {}
        }
    }
    false
}

fn skips(node: &Node) -> bool {
    node.descendants()
        .any(|node| matches!(node.statement.action(), Statement::Exit(_) | Statement::Cycle(_)))
}

fn in_sequence(name: &str, nodes: &[Rc<Node>]) -> FirstUse {
    nodes
        .iter()
        .map(|node| first_use(name, node))
        .find(|it| *it != FirstUse::Neither)
        .unwrap_or(FirstUse::Neither)
}

fn first_use(name: &str, node: &Node) -> FirstUse {
    let reads = |expr: &Expr| expr.names().any(|it| it == name);
    let is_read = match (&node.statement, node.directive()) {
        (_, Some(pragma)) => {
            let mut clauses =
                pragma.clauses.iter().filter(|it| !matches!(it.kind, ClauseKind::Private(_)));
            clauses.any(|clause| clause.arguments.iter().any(reads))
        }
        (Statement::Assignment(Expr::Name(target), value), _) if target == name => {
            return if reads(value) { FirstUse::Read } else { FirstUse::Assigned };
        }
        (Statement::LogicalIf(test, action), _)
            if let Statement::Assignment(Expr::Name(_), value) = &**action =>
        {
            reads(test) || reads(value)
        }
        // These may name it in a namelist, or in text that was not understood.
        (Statement::Unknown, _) => true,
        (Statement::Io { items, keyword: "write", control }, _) if items.is_empty() => {
            control.len() > 1 && matches!(control[1], Expr::Name(_) | Expr::Keyword(..))
        }
        (statement, _) => statement.exprs().into_iter().any(reads),
    };
    if is_read || node.counter() == Some(name) {
        return if is_read { FirstUse::Read } else { FirstUse::Assigned };
    }
    let own = (!matches!(node.statement, Statement::SelectCase(_)))
        .then(|| in_sequence(name, &node.body));
    let paths: Vec<FirstUse> =
        own.into_iter().chain(node.arms.iter().map(|arm| first_use(name, arm))).collect();
    let is_default = |node: &Node| {
        matches!(&node.statement, Statement::Else(None))
            || matches!(&node.statement, Statement::Case(values) if values.is_empty())
    };
    let is_branch = matches!(node.statement, Statement::Else(_) | Statement::Case(_));
    let is_sure = is_branch || node.arms.iter().any(|arm| is_default(arm));
    match () {
        () if paths.contains(&FirstUse::Read) => FirstUse::Read,
        () if is_sure && paths.iter().all(|it| *it == FirstUse::Assigned) => FirstUse::Assigned,
        () => FirstUse::Neither,
    }
}
