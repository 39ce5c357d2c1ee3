//! Builds one kernel from one piece of a region.

use std::collections::BTreeMap;

use super::barriers;
use super::facts::{RegionFacts, SchedulingGoal, size_unknown};
use super::pieces::Guard;
use crate::base::source::Diagnostic;
use crate::model::ir::{
    Block, Expr, GangMode, Initial, Kernel, Module, Parameter, Passing, Private, Region, Section,
    Sharing, Sizes, StmtKind, ThreadScope, Type, Use, VarId, VarSet, changed, debug_validate,
    declared, mentioned, rename, statements, used,
};

/// The threads that no enclosing loop has taken at some point of a kernel.
#[derive(Clone, Copy)]
pub struct FreeThreads {
    /// How many dimensions of the gangs are free, from the first.
    pub gang_dimensions: usize,
    /// The kernel is one loop nest, which may therefore shape the grid as it likes.
    pub grid: bool,
    pub scope: ThreadScope,
}

pub struct KernelBuilder<'a> {
    pub goal: SchedulingGoal,
    pub module: &'a mut Module,
    pub region: &'a Region,
    pub facts: &'a RegionFacts,
    pub kernel: Kernel,
    /// The variables that all gangs share.
    pub shared_by_gangs: VarSet,
    /// Whether each gang writes private arrays or structs.
    pub has_gang_storage: bool,
    /// The statements that each gang runs first and last, and those that the last gang runs after
    /// that.
    pub prologue: Block,
    pub epilogue: Block,
    pub in_last_gang: Block,
    /// The arrays with a part for each gang, and the size of a part.
    pub per_gang: Vec<(VarId, Expr)>,
    /// The sizes of arrays whose types have none.
    pub sizes: BTreeMap<VarId, Expr>,
}

impl<'a> KernelBuilder<'a> {
    /// `in_memory` are the variables that all of the region's kernels find in device memory.
    pub fn build(
        module: &'a mut Module,
        region: &'a Region,
        facts: &'a RegionFacts,
        (piece, guards): (Block, &[Guard]),
        in_memory: &VarSet,
        (free, goal): (FreeThreads, SchedulingGoal),
    ) -> Result<Kernel, Diagnostic> {
        let pointers = region
            .captures
            .iter()
            .filter(|capture| capture.sharing == Sharing::Pointer)
            .map(|capture| capture.var);
        let reduced: VarSet =
            region.reductions.iter().map(|reduction| reduction.section.var).collect();
        let gang_level = piece.iter().filter_map(|stmt| {
            if let StmtKind::Declare(var) = stmt.kind { Some(Section::whole(var)) } else { None }
        });
        let mut gang_level =
            gang_level.chain(region.privates.iter().map(|private| private.section.clone()));
        let builder = KernelBuilder {
            goal,
            shared_by_gangs: &(in_memory | &pointers.collect()) - &reduced,
            has_gang_storage: gang_level.any(|section| {
                facts.written.contains(&section.var)
                    && (section.range.is_some() || !module[section.var].ty.is_scalar())
            }),
            module,
            region,
            facts,
            kernel: Kernel {
                parameters: Vec::new(),
                body: Block::new(),
                axes: Vec::new(),
                sizes: Sizes::default(),
                counts_gangs: region.counts_gangs,
                syncs_workers: false,
                assumptions: Vec::new(),
            },
            prologue: Block::new(),
            epilogue: Block::new(),
            in_last_gang: Block::new(),
            per_gang: Vec::new(),
            sizes: BTreeMap::new(),
        };
        builder.finish((piece, guards), in_memory, free)
    }

    /// Whether the gangs have the dimensions that the user names. Otherwise all gang loops share the first.
    pub(super) fn has_gang_dimensions(&self) -> bool {
        self.region.counts_gangs && self.region.policy.gangs == GangMode::Redundant
    }

    fn finish(
        mut self,
        (piece, guards): (Block, &[Guard]),
        in_memory: &VarSet,
        free: FreeThreads,
    ) -> Result<Kernel, Diagnostic> {
        let span = &self.region.span;
        let mut body = self.distribute(piece, free);
        debug_validate(self.module, "distribution", |validator| validator.block(&body));
        for reduction in
            self.region.reductions.iter().filter(|_| self.region.policy.gangs != GangMode::Single)
        {
            let accumulator = self.across_gangs(reduction, span);
            rename(&mut body, reduction.section.var, accumulator.var);
        }
        // The checks would mistake the added loads and stores for the user's.
        if free.gang_dimensions == 0 && self.goal == SchedulingGoal::Speed {
            self.keep_in_registers(&mut body, in_memory);
        }
        let privates = self.gang_privates(&body, in_memory);
        let (prologue, _) = self.privatize(&privates, &mut body, span);
        let mut body = [
            std::mem::take(&mut self.prologue),
            prologue,
            body,
            std::mem::take(&mut self.epilogue),
        ]
        .concat();
        if !self.in_last_gang.is_empty() {
            let last = self.module.add_variable("last", Type::Bool, span.clone());
            let collect = StmtKind::If(
                self.module.load(last),
                std::mem::take(&mut self.in_last_gang),
                Block::new(),
            );
            body.extend(
                [StmtKind::Declare(last), StmtKind::LastGang(last), collect]
                    .map(|kind| kind.at(span)),
            );
        }

        debug_validate(self.module, "privatization", |validator| validator.block(&body));

        // Code between parallel nests must run once, and not once in each gang.
        let is_shared = self.kernel.axes.iter().any(|(spread, _)| spread.gangs.is_some());
        if self.region.policy.gangs == GangMode::PerNest && !is_shared {
            self.kernel.sizes.gangs = Some(Expr::long(1));
        }

        let threaded = self.kernel.axes.iter().any(|(spread, _)| spread.workers || spread.lanes);
        let mut by_address = in_memory.clone();
        by_address
            .extend(self.facts.captured.iter().filter(|&&var| !self.module[var].ty.is_scalar()));
        let partials: VarSet = self.per_gang.iter().map(|(var, _)| *var).collect();
        let scratch =
            barriers::synchronize(self.module, &mut body, &by_address | &partials, threaded);
        guards.iter().rev().for_each(|guard| self.guard(&mut body, guard));
        self.kernel.parameters = self.parameters(&body, &by_address, scratch)?;
        self.kernel.syncs_workers = statements(&body).any(|stmt| {
            matches!(
                stmt.kind,
                StmtKind::Barrier(ThreadScope::Worker)
                    | StmtKind::Single { scope: ThreadScope::Worker, .. }
                    | StmtKind::Reduce { scope: ThreadScope::Worker, .. }
            )
        });
        Ok(Kernel { body, ..self.kernel })
    }

    /// Has the kernel return at once unless `guard` lets it run. A launch then starts few threads.
    fn guard(&mut self, body: &mut Block, Guard { condition, holds, span }: &Guard) {
        let leave = vec![StmtKind::Return(None).at(span)];
        let (then, otherwise) = if *holds { (Block::new(), leave) } else { (leave, Block::new()) };
        body.insert(0, StmtKind::If(condition.clone(), then, otherwise).at(span));
        let Some(condition) = self.facts.at_launch(condition) else { return };
        for trips in self.kernel.axes.iter_mut().flat_map(|(_, trips)| trips) {
            let (full, none) = (trips.clone(), Expr::int(0, trips.ty.clone()));
            let (then, otherwise) = if *holds { (full, none) } else { (none, full) };
            *trips = condition.clone().select(then, otherwise);
        }
    }

    /// A kernel with one gang can work on its scalars in registers, and store them at its end.
    fn keep_in_registers(&mut self, body: &mut Block, in_memory: &VarSet) {
        let span = &self.region.span;
        let pinned =
            &used(body, &[Use::Escape, Use::Atomic]) | &self.module.globals_of_callees(body);
        for var in &(&changed(body) & in_memory) - &(&pinned | &self.region.aliased_scalars) {
            if self.module[var].ty.is_scalar() {
                let register = self.module.duplicate(var);
                rename(body, var, register);
                body.splice(
                    0..0,
                    [
                        StmtKind::Declare(register).at(span),
                        self.module.assign(register, self.module.load(var), span),
                    ],
                );
                body.push(self.module.assign(var, self.module.load(register), span));
            }
        }
    }

    /// The variables that each gang needs a copy of: the region's privates, and the parameters that
    /// it changes.
    fn gang_privates(&self, body: &Block, in_memory: &VarSet) -> Vec<Private> {
        let (changed, mentioned) = (changed(body), mentioned(body));
        let mut privates = self.region.privates.clone();
        privates.retain(|Private { section, initial }| {
            // The checks must see a read of a copy that has no value.
            let starts_unset =
                self.goal == SchedulingGoal::ExposeRaces && *initial == Initial::Nothing;
            let is_written = !self.is_scalar(section) && self.facts.written.contains(&section.var);
            mentioned.contains(&section.var) && (starts_unset || is_written)
        });
        let mut parameters = &(&self.facts.captured - in_memory) - &declared(body);
        parameters.retain(|var| privates.iter().all(|private| private.section.var != *var));
        let scalars =
            (&changed & &parameters).into_iter().filter(|&var| self.module[var].ty.is_scalar());
        privates.extend(
            scalars.map(|var| Private { section: Section::whole(var), initial: Initial::Original }),
        );
        privates
    }

    fn parameters(
        &self,
        body: &Block,
        by_address: &VarSet,
        scratch: Vec<(VarId, ThreadScope)>,
    ) -> Result<Vec<Parameter>, Diagnostic> {
        let bytes = |var: VarId, size: Option<Expr>| {
            size.and_then(|size| self.facts.at_launch(&size))
                .ok_or_else(|| size_unknown(self.module, var))
        };
        let communicates = statements(body)
            .any(|stmt| matches!(stmt.kind, StmtKind::Barrier(_) | StmtKind::Atomic { .. }));
        let mut outside =
            &(&mentioned(body) | &self.module.globals_of_callees(body)) - &declared(body);
        let mut parameters = Vec::new();
        for (var, size) in &self.per_gang {
            outside.remove(var);
            parameters.push(Parameter {
                var: *var,
                passing: Passing::PerGang { bytes: bytes(*var, Some(size.clone()))? },
                unaliased: false,
                is_exchanged: false,
            });
        }
        for (var, per) in scratch {
            let size = self
                .sizes
                .get(&var)
                .cloned()
                .or_else(|| self.module.size_expr(&self.module[var].ty));
            let bytes = bytes(var, size)?;
            outside.extend(bytes.variables());
            parameters.push(Parameter {
                var,
                passing: Passing::Scratch { per, bytes },
                unaliased: false,
                is_exchanged: false,
            });
        }
        for var in outside {
            let passing = if by_address.contains(&var) { Passing::Address } else { Passing::Value };
            let is_pointer = by_address.contains(&var) || self.module[var].ty.is_pointer();
            let unaliased = is_pointer && self.facts.direct;
            let is_exchanged = communicates && self.facts.written.contains(&var);
            parameters.push(Parameter { var, passing, unaliased, is_exchanged });
        }
        Ok(parameters)
    }
}
