//! Deals parallel loops out to gangs, workers and vector lanes.
//!
//! Levels that the user names are honoured. The innermost parallel loop also takes the threads that
//! no outer one has, so none stands idle. Where the choice is ours, the lanes go to the loop along
//! which memory is contiguous.

use super::access::{Step, accesses};
use super::builder::{Builder, Goal};
use super::forms::Forms;
use crate::ir::{
    Axis, BinaryOp, Block, Construct, Counter, Expr, For, Levels, LoopClauses, LoopMode, Partition,
    Spread, Stmt, StmtKind, Team, VarSet, changed, statements,
};
use crate::source::Span;

/// The threads that are free at some point of a kernel.
#[derive(Clone, Copy)]
pub struct Free {
    pub gangs: bool,
    /// The kernel is one loop nest, which may therefore shape the grid as it likes.
    pub grid: bool,
    pub team: Team,
}

/// Perfectly nested parallel loops that are scheduled as one.
pub struct Nest {
    pub counters: Vec<Counter>,
    pub directives: Vec<Option<Span>>,
    pub clauses: LoopClauses,
    pub body: Block,
}

fn parallel(stmt: &Stmt) -> Option<(&For, &LoopClauses)> {
    let StmtKind::For(counted) = &stmt.kind else { return None };
    let clauses =
        counted.clauses.as_ref().filter(|clauses| clauses.mode == LoopMode::Independent)?;
    Some((counted, clauses))
}

pub fn is_parallel(stmt: &Stmt) -> bool {
    parallel(stmt).is_some()
}

impl Builder<'_> {
    pub(super) fn distribute(&mut self, block: Block, free: Free) -> Block {
        let mut result = Block::new();
        for mut stmt in block {
            let free = Free { grid: free.grid && is_parallel(&stmt), ..free };
            if let Some(scheduled) = self.partition(&stmt, free) {
                result.extend(scheduled);
                continue;
            }
            for inner in stmt.parts_mut().blocks {
                *inner = self.distribute(std::mem::take(inner), Free { grid: false, ..free });
            }
            if let StmtKind::For(counted) = &mut stmt.kind
                && let Some(clauses) = counted.clauses.take()
            {
                let privates: Vec<_> = clauses
                    .privates
                    .into_iter()
                    .filter(|private| private.section.var != counted.counter.var)
                    .collect();
                result.extend(self.privatize(&privates, &mut counted.body, &stmt.span).0);
            }
            result.push(stmt);
        }
        result
    }

    /// `None` if the statement is not a parallel loop, or no threads are left for it.
    fn partition(&mut self, stmt: &Stmt, free: Free) -> Option<Block> {
        let (counted, clauses) = parallel(stmt)?;
        let mut nest = self.gather(counted, clauses);
        let spread = self.spread(&nest, free)?;
        let team = match spread {
            Spread { lanes: true, .. } => Team::Lane,
            Spread { workers: true, .. } => Team::Worker,
            _ => free.team,
        };
        let sizes = nest.clauses.sizes.and_then(|size| self.facts.at_launch(size));
        self.kernel.counts_gangs |= sizes.gangs.is_some();
        let has_grid =
            free.grid && spread.gangs.is_some() && spread.lanes && !self.kernel.counts_gangs;
        // The checks name an iteration by its loops' own counters, and need no more than `collapse`.
        let is_tiled = self.goal == Goal::Speed
            && spread == Spread { gangs: Some(0), workers: true, lanes: true }
            && nest.clauses.tile.len() == nest.counters.len()
            && nest.counters.len() <= 3;
        let is_ours = has_grid && nest.clauses.levels == Levels::default();
        let mut axes = if (is_ours || is_tiled) && nest.counters.len() > 1 {
            self.grid(&nest)
        } else {
            vec![Axis { counters: nest.counters.clone(), spread }]
        };
        if axes.len() > 1 {
            axes.iter_mut()
                .filter(|axis| axis.spread.lanes)
                .for_each(|axis| self.align(axis, &mut nest.body, &stmt.span));
        }
        if is_tiled {
            axes = self.tile(axes, &mut nest, has_grid, &stmt.span);
        }
        self.kernel.sizes = std::mem::take(&mut self.kernel.sizes).or(sizes);
        for axis in &axes {
            let trips =
                axis.counters.iter().map(Counter::trips).reduce(|a, b| a.binary(BinaryOp::Mul, b));
            self.kernel
                .axes
                .push((axis.spread, trips.and_then(|trips| self.facts.at_launch(&trips))));
        }
        let body = self.distribute(nest.body, Free { gangs: false, grid: false, team });
        let unroll = spread.gangs.is_none() || is_tiled || !nest.clauses.reductions.is_empty();
        let partition = Partition {
            axes,
            directives: nest.directives,
            carried: Vec::new(),
            team,
            prologue: Block::new(),
            body,
            unroll,
        };
        Some(self.with_clauses(partition, &nest.clauses, free.team, &stmt.span))
    }

    fn gather(&self, outer: &For, clauses: &LoopClauses) -> Nest {
        let mut nest = Nest {
            counters: vec![outer.counter.clone()],
            directives: vec![clauses.directive.clone()],
            clauses: clauses.clone(),
            body: outer.body.clone(),
        };
        loop {
            let is_code = |stmt: &&Stmt| !matches!(stmt.kind, StmtKind::Declare(_));
            let [only] = nest.body.iter().filter(is_code).collect::<Vec<_>>()[..] else {
                return nest;
            };
            let StmtKind::For(inner) = &only.kind else { return nest };
            let mut varying = changed(&nest.body);
            varying.extend(nest.counters.iter().map(|counter| counter.var));
            let Counter { start, bound, step, .. } = &inner.counter;
            let rectangular = [start, bound, step]
                .iter()
                .flat_map(|expr| expr.variables())
                .all(|var| !varying.contains(&var));
            let collapsed = nest.counters.len() <= clauses.collapsed;
            let joining = parallel(only).map(|(_, own)| own).filter(|own| {
                // Under `parallel`, one gang loop in another has a dimension of the gangs to itself.
                let are_dimensions = self.region.construct == Construct::Parallel
                    && own.levels.gang
                    && nest.clauses.levels == Levels { gang: true, ..Levels::default() };
                let are_open = [own.levels, nest.clauses.levels] == [Levels::default(); 2];
                (are_open || are_dimensions)
                    && own.reductions == nest.clauses.reductions
                    && nest.clauses.privates.iter().all(|private| self.is_scalar(&private.section))
            });
            if !rectangular || (!collapsed && joining.is_none()) {
                return nest;
            }
            if let Some(own) = joining {
                nest.clauses.privates.retain(|outer| {
                    own.privates.iter().all(|own| own.section.var != outer.section.var)
                });
                nest.clauses.privates.extend(own.privates.clone());
                nest.clauses.levels = own.levels;
            }
            nest.counters.push(inner.counter.clone());
            nest.directives.push(joining.unwrap_or(clauses).directive.clone());
            nest.body = inner.body.clone();
        }
    }

    fn spread(&self, nest: &Nest, free: Free) -> Option<Spread> {
        let inner: Vec<_> = statements(&nest.body).filter_map(parallel).collect();
        let inner_asks =
            |level: fn(&Levels) -> bool| inner.iter().any(|(_, clauses)| level(&clauses.levels));
        let asked = nest.clauses.levels;
        let (gangs, workers, lanes) = if asked != Levels::default() {
            let implied =
                self.region.construct == Construct::Kernels && !inner_asks(|levels| levels.gang);
            (
                asked.gang || implied,
                asked.worker || asked.vector,
                asked.vector || (asked.worker && inner.is_empty()),
            )
        } else if inner_asks(|levels| levels.gang) {
            return None;
        } else if inner.is_empty()
            || (!inner_asks(|levels| levels.worker || levels.vector)
                && self.suits_lanes(nest, &inner))
        {
            (true, true, true)
        } else {
            // Workers would share what the user has made private to a gang.
            let alone = inner_asks(|levels| levels.worker)
                || (free.gangs && (self.has_gang_storage || self.goal == Goal::Exposure));
            (true, !alone, false)
        };
        let spread = Spread {
            gangs: (gangs && free.gangs).then_some(0),
            workers: workers && free.team == Team::Gang,
            lanes: lanes && free.team != Team::Lane,
        };
        (spread.gangs.is_some() || spread.workers || spread.lanes).then_some(spread)
    }

    /// Whether the lanes are better spent on the nest than on the parallel loops inside it.
    fn suits_lanes(&self, nest: &Nest, inner: &[(&For, &LoopClauses)]) -> bool {
        let innermost: Vec<&For> = inner
            .iter()
            .map(|(counted, _)| *counted)
            .filter(|counted| !statements(&counted.body).any(is_parallel))
            .collect();
        let inside: usize = innermost
            .iter()
            .map(|counted| self.scattered(&counted.counter, &counted.body, &counted.body))
            .sum();
        let outside = |counter: &Counter| {
            innermost
                .iter()
                .map(|counted| self.scattered(counter, &nest.body, &counted.body))
                .sum::<usize>()
        };
        let all_scalar =
            nest.clauses.privates.iter().all(|private| self.is_scalar(&private.section));
        self.goal == Goal::Speed
            && all_scalar
            && !self.has_gang_storage
            && nest.counters.iter().any(|counter| outside(counter) <= inside)
    }

    /// How many of the accesses in `part` of a loop's body jump about as its counter steps.
    fn scattered(&self, counter: &Counter, body: &[Stmt], part: &[Stmt]) -> usize {
        let forms = Forms::new(self.module, &[body]);
        let mut irregular = VarSet::new();
        for stmt in statements(body) {
            let parts = stmt.parts();
            let mut reads = parts.exprs.iter().flat_map(|expr| expr.variables());
            if reads.any(|var| var == counter.var || irregular.contains(&var)) {
                irregular.extend(
                    parts
                        .sets
                        .into_iter()
                        .copied()
                        .chain(parts.place.and_then(|place| place.as_variable())),
                );
            }
        }
        irregular.insert(counter.var);
        let is_scattered = |path: &[Step]| {
            let last = path.iter().rposition(|step| matches!(step, Step::At(_)));
            path.iter().enumerate().any(|(position, step)| {
                let Step::At(subscript) = step else { return false };
                subscript.linear_in(counter.var).is_none_or(|(slope, rest)| {
                    let reach = i64::from(Some(position) == last);
                    forms.depends_on(&rest, &irregular)
                        || slope.as_constant().is_none_or(|slope| slope.abs() > reach)
                })
            })
        };
        accesses(&forms, part).iter().filter(|access| is_scattered(&access.path)).count()
    }

    /// Gives each loop a dimension of the grid, which saves dividing a collapsed counter.
    fn grid(&self, nest: &Nest) -> Vec<Axis> {
        let (outer, inner) = nest.counters.split_at(nest.counters.len() - 2);
        let mut groups = vec![outer.to_vec(), vec![inner[0].clone()], vec![inner[1].clone()]];
        groups.retain(|group| !group.is_empty());
        let mut order: Vec<usize> = (0..groups.len()).rev().collect();
        order.sort_by_key(|&axis| {
            self.scattered(&groups[axis][groups[axis].len() - 1], &nest.body, &nest.body)
        });
        let axis = |(position, counters): (usize, Vec<Counter>)| {
            let dimension = order.iter().position(|&axis| axis == position);
            Axis {
                counters,
                spread: Spread {
                    gangs: dimension,
                    workers: dimension == Some(1),
                    lanes: dimension == Some(0),
                },
            }
        };
        groups.into_iter().enumerate().map(axis).collect()
    }

    /// A stencil's loop starts just past the edge. Starting it at 0, with the first lanes idle, keeps
    /// each warp within whole cache lines.
    fn align(&self, axis: &mut Axis, body: &mut Block, span: &Span) {
        if let [counter] = &mut axis.counters[..]
            && matches!(
                (counter.start.constant(), counter.test, counter.step.constant()),
                (Some(1..=8), BinaryOp::Lt | BinaryOp::Le, Some(1))
            )
        {
            let zero = Expr::int(0, counter.start.ty.clone());
            let inside = self
                .module
                .load(counter.var)
                .binary(BinaryOp::Ge, std::mem::replace(&mut counter.start, zero));
            *body = vec![StmtKind::If(inside, std::mem::take(body), Block::new()).at(span)];
        }
    }

    /// A loop over `count` values that all threads of a gang share.
    pub(super) fn gang_wide(counter: Counter, prologue: Block, body: Block, span: &Span) -> Stmt {
        let axes = vec![Axis {
            counters: vec![counter],
            spread: Spread { gangs: None, workers: true, lanes: true },
        }];
        StmtKind::Partition(Box::new(Partition {
            axes,
            directives: Vec::new(),
            carried: Vec::new(),
            team: Team::Lane,
            prologue,
            body,
            unroll: false,
        }))
        .at(span)
    }
}
