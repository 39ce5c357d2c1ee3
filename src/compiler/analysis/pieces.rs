//! Cuts a region into the pieces that become its kernels.

use super::facts::RegionFacts;
use super::flow;
use super::nest::is_parallel;
use crate::base::source::Span;
use crate::model::ir::{
    Block, Expr, GangMode, Module, Region, Sharing, Stmt, StmtKind, Use, VarSet, changed,
    has_jumps, mentioned,
};

/// With [`GangMode::PerNest`], each parallel nest is a piece, and so is the code between two of
/// them. Also returns the variables that are declared between the pieces.
pub fn split(
    module: &Module,
    (region, facts): (&Region, &RegionFacts),
    body: Block,
) -> (Vec<Block>, VarSet) {
    if region.policy.gangs != GangMode::PerNest || has_jumps(&body) {
        return (vec![body], VarSet::new());
    }
    let mut pieces: Vec<Block> = Vec::new();
    let mut top_level = VarSet::new();
    for stmt in body.into_iter().flat_map(|stmt| unnested(module, facts, stmt)) {
        match (&stmt.kind, pieces.last_mut()) {
            (StmtKind::Declare(var), _) => drop(top_level.insert(*var)),
            (_, Some(last)) if !is_nest(facts, &stmt) && !is_nest(facts, &last[0]) => {
                last.push(stmt)
            }
            _ => pieces.push(vec![stmt]),
        }
    }
    (pieces, top_level)
}

/// Whether a statement is a parallel nest, perhaps under conditions that the region cannot change.
pub fn is_nest(facts: &RegionFacts, stmt: &Stmt) -> bool {
    match &stmt.kind {
        StmtKind::If(condition, then, otherwise) => {
            matches!((&then[..], &otherwise[..]), ([only], []) | ([], [only]) if is_nest(facts, only))
                && facts.is_invariant(condition)
        }
        _ => is_parallel(stmt),
    }
}

/// A condition around all of a kernel's code, and the value with which that runs.
pub struct Guard {
    pub condition: Expr,
    pub holds: bool,
    pub span: Span,
}

/// Takes the conditions off a piece that [is a nest](is_nest), and returns them from the outermost.
pub fn take_guards(piece: &mut Block) -> Vec<Guard> {
    let mut guards = Vec::new();
    while let Some(Stmt { kind: StmtKind::If(condition, then, otherwise), span }) =
        piece.pop_if(|last| matches!(last.kind, StmtKind::If(..)))
    {
        guards.push(Guard { condition, holds: !then.is_empty(), span });
        piece.extend(then.into_iter().chain(otherwise));
    }
    guards
}

/// Repeats an `if` whose condition the region cannot change for each statement of its branches, if that
/// lets a nest among them have a kernel of its own.
fn unnested(module: &Module, facts: &RegionFacts, stmt: Stmt) -> Block {
    let StmtKind::If(condition, then, otherwise) = &stmt.kind else { return vec![stmt] };
    let is_movable = |stmt: &Stmt| match stmt.kind {
        StmtKind::Declare(var) => module.size(&module[var].ty).is_some(),
        _ => true,
    };
    let can_split = |branch: &Block| !has_jumps(branch) && branch.iter().all(is_movable);
    if !(facts.is_invariant(condition) && can_split(then) && can_split(otherwise)) {
        return vec![stmt];
    }
    let mut split = Block::new();
    for (branch, holds) in [(then, true), (otherwise, false)] {
        for inner in branch.iter().flat_map(|inner| unnested(module, facts, inner.clone())) {
            let guarded = |then, otherwise| StmtKind::If(condition.clone(), then, otherwise);
            split.push(match inner.kind {
                StmtKind::Declare(_) => inner,
                _ if holds => guarded(vec![inner], Block::new()).at(&stmt.span),
                _ => guarded(Block::new(), vec![inner]).at(&stmt.span),
            });
        }
    }
    if split.iter().any(|stmt| is_nest(facts, stmt)) { split } else { vec![stmt] }
}

/// Takes out of memory the scalars whose values never enter or leave a piece.
pub fn localize(module: &Module, pieces: &mut [Block], in_memory: &mut VarSet, results: &VarSet) {
    let mut local: VarSet =
        (&*in_memory - results).into_iter().filter(|&var| module[var].ty.is_scalar()).collect();
    for piece in pieces.iter() {
        local = &local - &flow::from_entry(piece, &local).read;
        // An extent is read wherever its array is indexed.
        local = &local - &(&mentioned(piece) - &changed(piece));
    }
    for piece in pieces {
        for var in &local & &mentioned(piece) {
            piece.insert(0, StmtKind::Declare(var).at(&module[var].span));
        }
    }
    *in_memory = &*in_memory - &local;
}

/// The region's own copies of the host's variables that several gangs share, since no clause gives each its own.
pub fn shared_copies(module: &Module, region: &Region) -> VarSet {
    let mut written = shared_writes(&region.body, 0);
    written.extend(region.reductions.iter().map(|reduction| reduction.section.var));
    written.retain(|var| region.privates.iter().all(|private| private.section.var != *var));
    let copies = region.captures.iter().filter(|capture| capture.sharing == Sharing::Private);
    let copies = copies.map(|capture| capture.var).filter(|&var| !module[var].ty.is_pointer());
    copies
        .filter(|var| region.policy.gangs == GangMode::Redundant && written.contains(var))
        .collect()
}

/// The variables that `block` changes other than as a loop's private copies. Its outer loops, to the depth of
/// `collapsed`, belong to a directive around it.
fn shared_writes(block: &[Stmt], collapsed: usize) -> VarSet {
    let mut found = VarSet::new();
    for stmt in block {
        let (parts, clauses) = (stmt.parts(), stmt.loop_clauses());
        let is_loop = matches!(stmt.kind, StmtKind::For(_));
        let inner = clauses.map_or(collapsed.saturating_sub(is_loop.into()), |it| it.collapsed);
        let mut nested: VarSet =
            parts.blocks.into_iter().flat_map(|it| shared_writes(it, inner)).collect();
        if !is_loop || (clauses.is_none() && collapsed == 0) {
            nested.extend(parts.sets);
        }
        clauses
            .iter()
            .flat_map(|it| &it.privates)
            .for_each(|it| _ = nested.remove(&it.section.var));
        let changed = stmt.uses().into_iter().filter(|(_, how)| *how != Use::Read);
        found.extend(nested.into_iter().chain(changed.filter_map(|(place, _)| place.owner())));
    }
    found
}
