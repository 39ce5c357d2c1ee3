//! Atomic updates that all go to one place, and whose old values are unused.

use std::path::Path;

use super::Advice;
use super::run::{ProfiledRegion, ProfiledRun};
use crate::base::source::Span;
use crate::compiler::analysis::update_operator;
use crate::compiler::directive::{ClauseKind, DirectiveKind, NewClause};
use crate::compiler::edit::typed::operator;
use crate::compiler::lang::language_of;
use crate::compiler::lang::notation;
use crate::model::ir::{Place, ReductionOp, Sharing, Stmt, StmtKind, VarId, changed, statements};
use crate::model::recording::{Change, Fix};

pub fn advise(run: &ProfiledRun) -> Vec<Advice> {
    let mut list = Vec::new();
    for profiled in &run.regions {
        let shared = profiled
            .region
            .captures
            .iter()
            .filter(|capture| capture.sharing != Sharing::Private && !capture.in_routine);
        list.extend(shared.filter_map(|capture| reduce(run, profiled, capture.var)));
    }
    list
}

fn reduce(run: &ProfiledRun, profiled: &ProfiledRegion, var: VarId) -> Option<Advice> {
    let body = &profiled.region.body;
    let users: Vec<&Stmt> = statements(body).filter(|stmt| stmt.uses_variable(var)).collect();
    let (place, op) = update(profiled, users.first()?)?;
    let is_target = place.owner().or_else(|| place.inputs().first()?.as_variable()) == Some(var);
    (is_target && users.iter().all(|stmt| update(profiled, stmt) == Some((place, op))))
        .then_some(())?;
    let mut directives = Vec::new();
    parallel_loops(body, var, false, &mut directives)?;

    let (text, symbol) =
        (notation::show_place(profiled.module, place), operator(&users[0].span, op));
    let message =
        format!("the iterations take turns to update `{text}`, which a reduction would spare them");
    let at = &users[0].span;
    let mut advice = profiled.advice(at, message, profiled.excess_ns())?;
    advice.evidence.push(format!("The region does nothing with `{text}` but atomic `{symbol}`."));
    let atomics: Option<Vec<Span>> =
        users.iter().map(|stmt| directive_above(run, &stmt.span)).collect();
    let reduction = |item: &str| NewClause::new(ClauseKind::Reduction(op), item);
    match atomics.filter(|_| place.as_variable().is_some()) {
        Some(atomics) => {
            let clause = reduction(&text);
            let added = directives.iter().map(|directive| clause.add_to(directive));
            let removed = atomics.into_iter().map(|directive| Change::Remove { directive });
            let title = format!("use `{}` in place of `atomic`", clause.text(at));
            advice.fix = Some(Fix::new(title, added.chain(removed)));
        }
        None => {
            let clause = reduction("...").text(at);
            advice.help =
                Some(format!("reduce into a scalar with `{clause}`, and update `{text}` once"))
        }
    }
    Some(advice)
}

/// The place and the operator, if the statement folds a value into one fixed place and no more.
fn update<'a>(profiled: &ProfiledRegion, stmt: &'a Stmt) -> Option<(&'a Place, ReductionOp)> {
    let StmtKind::Atomic { place, old, value: Some(value) } = &stmt.kind else { return None };
    let (body, inputs) = (&profiled.region.body, place.inputs());
    let varying = changed(body);
    let mut reads = inputs.iter().flat_map(|input| input.uses());
    let is_fixed =
        reads.all(|(read, _)| read.as_variable().is_some_and(|var| !varying.contains(&var)));
    let is_captured = statements(body).filter(|other| other.uses_variable(*old)).count() > 1;
    (is_fixed && !is_captured)
        .then_some((place, update_operator(&profiled.module.place(*old), value)?))
}

/// Collects the directives of the parallel loops that use `var`. Fails if it is used outside them,
/// where each gang would add its own share.
fn parallel_loops<'a>(
    block: &'a [Stmt],
    var: VarId,
    inside: bool,
    found: &mut Vec<&'a Span>,
) -> Option<()> {
    let holds_use =
        |stmt: &&Stmt| statements(std::slice::from_ref(stmt)).any(|inner| inner.uses_variable(var));
    for stmt in block.iter().filter(holds_use) {
        if !inside && matches!(stmt.kind, StmtKind::Atomic { .. }) {
            return None;
        }
        let directive = stmt.parallel_clauses().and_then(|clauses| clauses.directive.as_ref());
        found.extend(directive);
        for inner in stmt.parts().blocks {
            parallel_loops(inner, var, inside || directive.is_some(), found)?;
        }
    }
    Some(())
}

/// The atomic directive on the line above a statement. The IR keeps only the statement's line.
fn directive_above(run: &ProfiledRun, statement: &Span) -> Option<Span> {
    let line = statement.line - 1;
    let source = run.recording.sources.get(&statement.file)?;
    let above = source.lines().nth((line as usize).checked_sub(1)?)?;
    let kind = language_of(Path::new(&*statement.file)).directive_on(above)?;
    (kind == DirectiveKind::Atomic).then(|| Span { file: statement.file.clone(), line })
}
