//! `do` loops of all kinds, and `forall`.

use std::rc::Rc;

use super::types::is_integer;
use super::value::non_negative;
use super::{Lowerer, Result, ast};
use crate::compiler::directive::Violation;
use crate::compiler::lang::fortran::syntax::{Concurrent, DoControl, LoopControl, Node, Statement};
use crate::model::ir::BinaryOp::{Add, Div, Ge, Le, Mul, Ne, Sub};
use crate::model::ir::{
    Block, Counter, Expr, For, LoopClauses, LoopMode, Place, Stmt, StmtKind, Type, UnaryOp, Use,
    VarId, changed, jumps_out, statements,
};

impl Lowerer<'_> {
    pub fn do_loop(&mut self, node: &Rc<Node>, clauses: Option<LoopClauses>) -> Result<()> {
        let Statement::Do(_, control) = &node.statement else {
            return Err(self.unsupported("this loop"));
        };
        self.ir.span = node.span.clone();
        self.construct(node, true, |this| match control {
            DoControl::Counted(control) => this.counted_loop(node, control, clauses),
            DoControl::Concurrent(header) => this.concurrent_loop(node, header, clauses),
            _ if clauses.is_some_and(|clauses| clauses.mode == LoopMode::Independent) => {
                Err(this.unsupported("a parallel loop that is not of the form `do i = a, b`"))
            }
            _ => {
                let mut body = this.block(|this| {
                    let DoControl::While(condition) = control else { return Ok(()) };
                    let is_over = this.condition(condition)?.unary(UnaryOp::Not);
                    let exit = this.block(Self::exit_loop)?;
                    this.ir.emit(StmtKind::If(is_over, exit, Block::new()));
                    Ok(())
                })?;
                body.extend(this.loop_body(node)?);
                this.ir.emit(StmtKind::Loop(body));
                Ok(())
            }
        })
    }

    fn counted_loop(
        &mut self,
        node: &Node,
        control: &LoopControl,
        clauses: Option<LoopClauses>,
    ) -> Result<()> {
        let name = &control.counter;
        let place = self.named(name).and_then(|counter| self.place(&counter, &[]))?;
        if !is_integer(&place.ty) {
            return Err(self.unsupported(format!("the counter `{name}`, which is no integer,")));
        }
        // A counter that is a reference gets the values of one that is not.
        let var = place.as_variable().unwrap_or_else(|| self.ir.temporary(place.ty.clone()));
        let value = self.ir.module.load(var);
        let publish = Vec::from_iter(
            place.as_variable().is_none().then(|| StmtKind::Assign(place, value).at(&node.span)),
        );
        let counter = self.counter(var, control)?;
        self.body.uses.counters.insert(var);
        self.body.open_counters.push(name.clone());
        let body = self.loop_body(node);
        self.body.open_counters.pop();
        let counted = self.counted(counter, clauses, [publish.clone(), body?].concat())?;
        self.ir.block.extend([counted].into_iter().chain(publish));
        Ok(())
    }

    fn counter(&mut self, var: VarId, control: &LoopControl) -> Result<Counter> {
        let ty = self.ir.module[var].ty.clone();
        let mut bound = |expr| self.loop_bound(expr).and_then(|value| self.converted(value, &ty));
        let (start, end) = (bound(&control.start)?, bound(&control.end)?);
        let step = control.step.as_ref().map_or(Ok(Expr::long(1)), bound)?.convert(&Type::LONG);
        let (test, bound) = match step.constant() {
            Some(0) => return Err(self.unsupported("a loop with a step of 0")),
            Some(step) => (if step > 0 { Le } else { Ge }, end),
            // The direction is unknown, but the counter's last value is not.
            None => {
                let first = start.clone().convert(&Type::LONG);
                let distance = end.convert(&Type::LONG).binary(Sub, first.clone());
                let trips =
                    non_negative(distance.binary(Add, step.clone()).binary(Div, step.clone()));
                (Ne, trips.binary(Mul, step.clone()).binary(Add, first))
            }
        };
        Ok(Counter { var, start, test, bound, step })
    }

    /// The loop. Fortran evaluates its bound and step once, so this first saves any that may change.
    fn counted(
        &mut self,
        mut counter: Counter,
        mut clauses: Option<LoopClauses>,
        body: Block,
    ) -> Result<Stmt> {
        if let Some(clauses) =
            clauses.as_mut().filter(|it| it.mode == LoopMode::Independent && jumps_out(&body))
        {
            clauses.mode = LoopMode::Sequential;
            let violation = Violation {
                message: "a jump may not leave a parallel loop".into(),
                help: "accscope runs this loop in order, and another compiler may refuse it".into(),
                label: None,
            };
            self.warn(violation, self.ir.span.clone());
        }
        for limit in [&mut counter.bound, &mut counter.step] {
            if limit.variables().any(|var| var == counter.var) || self.may_be_changed(limit, &body)
            {
                *limit = self.ir.spill(limit.clone());
            }
        }
        let counted = For { id: self.ir.module.new_loop(), counter, clauses, body };
        Ok(StmtKind::For(counted.into()).at(&self.ir.span))
    }

    fn may_be_changed(&self, value: &Expr, body: &[Stmt]) -> bool {
        let module = &self.ir.module;
        let in_routines = module.callees(body).into_iter().flat_map(|id| changed(&module[id].body));
        let scalars = &changed(body) | &in_routines.collect();
        let uses = || statements(body).flat_map(Stmt::uses).filter(|(_, how)| *how != Use::Read);
        let is_changed = |read: &Place| match read.as_variable() {
            Some(var) => scalars.contains(&var),
            None => uses().any(|(written, _)| {
                written.owner() == read.owner()
                    && (written.ty == read.ty || !written.ty.is_scalar())
            }),
        };
        value.uses().any(|(read, _)| is_changed(read))
    }

    fn concurrent_loop(
        &mut self,
        node: &Node,
        header: &Concurrent,
        clauses: Option<LoopClauses>,
    ) -> Result<()> {
        let mode =
            if self.body.finds_parallelism { LoopMode::Independent } else { LoopMode::Sequential };
        let mut clauses = clauses.unwrap_or(LoopClauses { mode, ..LoopClauses::default() });
        // A `collapse` clause may count the indices, and loops inside after them.
        clauses.collapsed = clauses.collapsed.max(header.indices.len().saturating_sub(1));
        self.with_locality(&header.locality, clauses, |this, clauses| {
            this.index_space(node, header, clauses, |this| this.loop_body(node))
        })
    }

    /// Emits a loop for each of the header's indices, the first innermost.
    fn index_space(
        &mut self,
        node: &Node,
        header: &Concurrent,
        clauses: LoopClauses,
        body: impl FnOnce(&mut Self) -> Result<Block>,
    ) -> Result<()> {
        let (mut counters, mut bindings) = (Vec::new(), Vec::new());
        for index in &header.indices {
            let ty = match &header.ty {
                Some(spec) => self.element_type(&self.body.scope.clone(), spec),
                None => self.index_type(&index.counter)?,
            };
            if !is_integer(&ty) {
                return Err(self.unsupported("an index that is no integer"));
            }
            let var = self.ir.module.add_variable(&index.counter, ty, node.span.clone());
            self.ir.module[var].last_line = Some(node.last_span().line);
            counters.push(self.counter(var, index)?);
            bindings.push((index.counter.clone(), self.variable(var)));
        }
        let mut nest = self.block(|this| {
            this.with_bindings(bindings, |this| {
                let mask = header.mask.as_ref().map(|mask| this.value(mask)).transpose()?;
                this.masked(mask.as_ref(), &[], |this| {
                    body(this).map(|code| this.ir.block.extend(code))
                })
            })
        })?;
        let (outermost, is_sequential) = (counters.len(), clauses.mode == LoopMode::Sequential);
        for (count, counter) in (1..).zip(counters) {
            let inner = is_sequential
                .then(|| LoopClauses { mode: LoopMode::Sequential, ..LoopClauses::default() });
            let declaration = StmtKind::Declare(counter.var).at(&node.span);
            let own = if count == outermost { Some(clauses.clone()) } else { inner };
            nest = vec![declaration, self.counted(counter, own, nest)?];
        }
        self.ir.block.extend(nest);
        Ok(())
    }

    /// Lowers each assignment as a `do concurrent`, which it is unless it reads what it assigns elsewhere.
    pub fn forall(
        &mut self,
        node: &Node,
        header: &Concurrent,
        action: Option<&Statement>,
    ) -> Result<()> {
        let inner = node.code().map(|inner| (&inner.span, &inner.statement));
        let assignments: Vec<_> =
            action.map(|action| (&node.span, action)).into_iter().chain(inner).collect();
        for &(span, statement) in &assignments {
            self.ir.span = span.clone();
            let Statement::Assignment(left, right) = statement else {
                return Err(self.unsupported("this statement in a `forall`"));
            };
            let count = |expr: &ast::Expr, is_counted: &dyn Fn(&ast::Expr) -> bool| {
                expr.descendants().filter(|it| is_counted(it)).count()
            };
            let mentions = |expr: &ast::Expr| count(expr, &|it| it.as_name() == left.root());
            let reads_others = |expr: &ast::Expr| mentions(expr) > count(expr, &|it| it == left);
            let moves_mask =
                assignments.len() > 1 && header.mask.iter().any(|mask| mentions(mask) > 0);
            if moves_mask
                || mentions(left) > 1
                || reads_others(right)
                || header.mask.iter().any(reads_others)
            {
                return Err(
                    self.unsupported("a `forall` that reads other elements of what it assigns")
                );
            }
            let mode = if self.body.finds_parallelism {
                LoopMode::Independent
            } else {
                LoopMode::Sequential
            };
            let clauses = LoopClauses {
                mode,
                collapsed: header.indices.len().saturating_sub(1),
                ..LoopClauses::default()
            };
            self.index_space(node, header, clauses, |this| {
                this.block(|this| this.assignment(left, right, None))
            })?;
        }
        Ok(())
    }
}
