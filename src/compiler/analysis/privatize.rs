//! Turns `private` and `reduction` clauses into variables and statements.
//!
//! A reduction has up to three stages: each lane or worker folds its iterations into a private
//! accumulator, the threads of a gang combine theirs, and the last gang to finish combines the
//! gangs'.

use super::builder::KernelBuilder;
use super::facts::SchedulingGoal;
use crate::base::source::Span;
use crate::model::ir::{
    Axis, BinaryOp, Block, Counter, Expr, ExprKind, Extent, Initial, LoopClauses, Partition, Place,
    Private, Reduction, ReductionOp, Section, Spread, Stmt, StmtKind, ThreadScope, Type, UnaryOp,
    Use, VarId, rename, used,
};

impl KernelBuilder<'_> {
    pub(super) fn is_scalar(&self, section: &Section) -> bool {
        section.range.is_none() && self.module[section.var].ty.is_scalar()
    }

    /// Makes `body` use copies of `privates`. Returns what must run before it first does, and the
    /// copies that are [carried](Initial::Carried).
    pub(super) fn privatize(
        &mut self,
        privates: &[Private],
        body: &mut Block,
        span: &Span,
    ) -> (Block, Vec<VarId>) {
        let (mut prologue, mut carried) = (Block::new(), Vec::new());
        for Private { section, initial } in privates {
            let copy = self.copy_of(section, &mut prologue, span);
            rename(body, section.var, copy.var);
            if *initial != Initial::Nothing {
                let fill = self.for_each(section, span, |this, index| {
                    vec![
                        StmtKind::Assign(
                            this.element(&copy, index),
                            this.element(section, index).load(),
                        )
                        .at(span),
                    ]
                });
                match initial {
                    Initial::Carried => {
                        prologue.extend(fill);
                        carried.push(copy.var);
                    }
                    _ => drop(body.splice(0..0, fill)),
                }
            }
        }
        (prologue, carried)
    }

    /// The partition, with the statements that implement its clauses. The threads of `scope` run
    /// them.
    pub(super) fn with_clauses(
        &mut self,
        mut partition: Partition,
        clauses: &LoopClauses,
        scope: ThreadScope,
        span: &Span,
    ) -> Block {
        let mut privates = clauses.privates.clone();
        for counter in partition.axes.iter_mut().flat_map(|axis| &mut axis.counters) {
            let copy = self.module.duplicate(counter.var);
            privates.retain(|private| private.section.var != counter.var);
            rename(&mut partition.body, std::mem::replace(&mut counter.var, copy), copy);
            // Each thread steps its own counter, but what a pointer leads to is shared by all that run the iteration.
            if partition.scope != ThreadScope::Lane
                && used(&partition.body, &[Use::Escape]).contains(&copy)
            {
                let shared = self.module.duplicate(copy);
                rename(&mut partition.body, copy, shared);
                let assignment = self.module.assign(shared, self.module.load(copy), span);
                partition.body.splice(0..0, [StmtKind::Declare(shared).at(span), assignment]);
            }
            partition.prologue.push(StmtKind::Declare(copy).at(span));
        }
        // Which iterations share a thread is open, so none may count on what another has left.
        let (afresh, privates): (Vec<_>, Vec<_>) = privates.into_iter().partition(|private| {
            self.goal == SchedulingGoal::ExposeRaces && private.initial == Initial::Nothing
        });
        let (declarations, _) = self.privatize(&afresh, &mut partition.body, span);
        partition.body.splice(0..0, declarations);
        let (prologue, carried) = self.privatize(&privates, &mut partition.body, span);
        partition.carried = carried;
        partition.prologue.extend(prologue);

        let spans_gangs = partition.axes.iter().any(|axis| axis.spread.gangs.is_some());
        let mut epilogue = Block::new();
        for reduction in &clauses.reductions {
            let Reduction { op, section } = reduction;
            let accumulator = self.accumulator(reduction, &mut partition.prologue, span);
            rename(&mut partition.body, section.var, accumulator.var);
            let target = match spans_gangs && self.shared_by_gangs.contains(&section.var) {
                true => self.across_gangs(reduction, span),
                false => section.clone(),
            };
            let parts = partition.scope;
            epilogue.extend(self.for_each(section, span, |this, index| {
                let places = [&target, &accumulator].map(|section| this.element(section, index));
                this.for_each_number(places, span, &|this, [target, accumulator]| {
                    this.fold_into(target, *op, accumulator.load(), (parts, scope), span)
                })
            }));
        }
        [vec![StmtKind::Partition(Box::new(partition)).at(span)], epilogue].concat()
    }

    /// Gives each gang an accumulator, which reaches the variable when the kernel ends.
    pub(super) fn across_gangs(&mut self, reduction: &Reduction, span: &Span) -> Section {
        let Reduction { op, section } = reduction;
        let mut prologue = std::mem::take(&mut self.prologue);
        let accumulator = self.accumulator(reduction, &mut prologue, span);
        self.prologue = prologue;

        let (ty, count) = (self.element(section, &Expr::long(0)).ty, self.count(section));
        let partials =
            self.module.add_variable("partials", ty.clone().array(Extent::Unknown), span.clone());
        let size = self.module.size_expr(&ty).expect("what is reduced has a size");
        self.per_gang.push((partials, count.clone().binary(BinaryOp::Mul, size)));
        let partial = |this: &Self, gang: Expr, index: &Expr| {
            let offset =
                gang.binary(BinaryOp::Mul, count.clone()).binary(BinaryOp::Add, index.clone());
            this.module.load(partials).index(offset)
        };
        let publish = self.for_each(section, span, |this, index| {
            let slot = partial(this, Expr::new(ExprKind::Gang, Type::LONG), index);
            vec![StmtKind::Assign(slot, this.element(&accumulator, index).load()).at(span)]
        });
        let collect = self.for_each(section, span, |this, index| {
            let gang = this.module.add_variable("gang", Type::LONG, span.clone());
            let places =
                [this.element(section, index), partial(this, this.module.load(gang), index)];
            this.for_each_number(places, span, &|this, [target, partial]| {
                let sum = this.module.add_variable("", target.ty.clone(), span.clone());
                let start = vec![
                    StmtKind::Declare(gang).at(span),
                    StmtKind::Declare(sum).at(span),
                    this.module.assign(sum, op.identity(&target.ty), span),
                ];
                let next = op.combine(this.module.load(sum), partial.load());
                let gangs = Counter::upto(gang, Expr::new(ExprKind::Gangs, Type::LONG));
                let sweep = across_gang_threads(
                    gangs,
                    start,
                    vec![this.module.assign(sum, next, span)],
                    span,
                );
                let total = this.module.load(sum);
                let fold = this.fold_into(
                    target,
                    *op,
                    total,
                    (ThreadScope::Lane, ThreadScope::Gang),
                    span,
                );
                [vec![sweep], fold].concat()
            })
        });
        self.epilogue.extend(publish);
        self.in_last_gang.extend(collect);
        accumulator
    }

    /// Folds into `target` the `value` of each of the `parts` that make up `scope`.
    fn fold_into(
        &mut self,
        target: Place,
        op: ReductionOp,
        mut value: Expr,
        (parts, scope): (ThreadScope, ThreadScope),
        span: &Span,
    ) -> Block {
        let mut block = Block::new();
        if parts != scope {
            let [result, other] = ["total", "other"]
                .map(|name| self.module.add_variable(name, value.ty.clone(), span.clone()));
            block.extend([result, other].map(|var| StmtKind::Declare(var).at(span)));
            block.push(StmtKind::Reduce { scope, parts, op, value, result, other }.at(span));
            value = self.module.load(result);
        }
        block.push(StmtKind::Assign(target.clone(), op.combine(target.load(), value)).at(span));
        block
    }

    fn accumulator(
        &mut self,
        Reduction { op, section }: &Reduction,
        prologue: &mut Block,
        span: &Span,
    ) -> Section {
        let accumulator = self.copy_of(section, prologue, span);
        prologue.extend(self.for_each(section, span, |this, index| {
            this.for_each_number([this.element(&accumulator, index)], span, &|_, [place]| {
                vec![StmtKind::Assign(place.clone(), op.identity(&place.ty)).at(span)]
            })
        }));
        accumulator
    }

    /// Declares a variable that can stand in for the section's.
    fn copy_of(&mut self, section: &Section, prologue: &mut Block, span: &Span) -> Section {
        let var = self.module.duplicate(section.var);
        prologue.push(StmtKind::Declare(var).at(span));
        if let (Type::Pointer(element), Some((start, length))) =
            (self.module[var].ty.clone(), &section.range)
        {
            let extent = length
                .constant()
                .map_or(Extent::Unknown, |length| Extent::Fixed(length.max(1) as u64));
            let name = self.module[var].name.clone();
            let storage =
                self.module.add_variable(&name, Type::Array(element.clone(), extent), span.clone());
            let size = self
                .module
                .size_expr(&element)
                .map(|size| size.binary(BinaryOp::Mul, length.clone()));
            self.sizes.extend(size.map(|size| (storage, size)));
            let origin =
                self.module.load(storage).index(start.clone().unary(UnaryOp::Negate)).address();
            prologue.extend([
                StmtKind::Declare(storage).at(span),
                self.module.assign(var, origin, span),
            ]);
        }
        Section { var, range: section.range.clone() }
    }

    /// How many values that are not arrays the section holds.
    fn count(&self, section: &Section) -> Expr {
        let ty = &self.module[section.var].ty;
        let count = match (&section.range, ty.element()) {
            (Some((_, length)), Some(row)) => {
                row.count().map(|row| row.binary(BinaryOp::Mul, length.clone()))
            }
            _ => ty.count(),
        };
        count.unwrap_or(Expr::long(0))
    }

    /// The value at `index` among the [`count`](Self::count) that the section holds.
    fn element(&self, section: &Section, index: &Expr) -> Place {
        let whole = self.module.place(section.var);
        let mut first = match &section.range {
            Some((start, _)) => whole.load().index(start.clone()),
            None if whole.ty.is_array() => whole,
            None => return whole,
        };
        while first.ty.is_array() {
            first = first.load().index(Expr::long(0));
        }
        first.address().index(index.clone())
    }

    /// Repeats `body` for each of the [`count`](Self::count) values that the section holds.
    fn for_each(
        &mut self,
        section: &Section,
        span: &Span,
        body: impl FnOnce(&mut Self, &Expr) -> Block,
    ) -> Block {
        self.repeat(self.count(section), span, body)
    }
}

/// A loop that all threads of a gang share.
fn across_gang_threads(counter: Counter, prologue: Block, body: Block, span: &Span) -> Stmt {
    let axes = vec![Axis {
        counters: vec![counter],
        spread: Spread { gangs: None, workers: true, lanes: true },
    }];
    StmtKind::Partition(Box::new(Partition {
        axes,
        directives: Vec::new(),
        carried: Vec::new(),
        scope: ThreadScope::Lane,
        prologue,
        body,
        unroll: false,
    }))
    .at(span)
}
