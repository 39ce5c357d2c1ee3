//! The checked variant: kernels in which every access goes through a hook that looks for faults.
//!
//! This file has the hooks for a whole text, a kernel, a loop and a statement. A *site* is a
//! numbered place in the source that can be reported, and an *area* is a range of device memory
//! that a launch may reach.

mod access;
mod bounds;
mod calls;
mod copying;
mod flows;
mod locals;
mod non_finite;
mod ordering;
mod redundant;
mod site;
mod subobjects;
mod work_item;

use std::collections::BTreeMap;

pub use self::access::AccessKind;
use self::flows::{Body, ValueFlows};
use self::locals::{TrackedLocals, is_redeclared};
use self::ordering::OrderingFeatures;
use self::redundant::EarlierChecks;
pub use self::site::{ParallelLoop, Site};
use super::COMPILE_QUICKLY;
use super::kernel::scope_name;
use super::writer::{KernelWriter, Variant};
use crate::base::source::Span;
use crate::compiler::analysis::update_operator;
use crate::model::ir::origins::Origins;
use crate::model::ir::{
    BinaryOp, Expr, ExprKind, Kernel, Module, Parameter, Partition, Passing, Place, ReductionOp,
    Stmt, StmtKind, ThreadScope, VarId, VarSet, WorkItem,
};

/// How many parallel loops' counters a report holds: `ACC_DEPTH` in `c/check_log.h`.
pub const DEPTH: usize = 4;
/// Past this many sites in one text, inlining their checks costs more to compile than it saves.
const INLINED_SITES: usize = 600;
/// Past this many, so does optimising the text in full.
const OPTIMIZED_SITES: usize = 32;

/// The writer's state in the checked variant.
#[derive(Default)]
pub struct Checker {
    pub sites: Vec<Site>,
    flows: ValueFlows,
    origins: Origins,
    /// The pointers that kernels are given, each of which stands for what it leads to.
    given: VarSet,
    is_work_item: bool,
    ordering: OrderingFeatures,
    /// Whether a pointer may lead to a string constant.
    has_strings: bool,

    /// The position among the kernel's parameters of each variable that has a separate area.
    areas: BTreeMap<VarId, usize>,
    /// The area of each variable in scratch memory that is declared repeatedly, and the scope that
    /// shares an instance.
    redeclared: BTreeMap<VarId, (usize, ThreadScope)>,
    syncs_workers: bool,
    privates: TrackedLocals,
    loops: Vec<ParallelLoop>,
    /// The region's statement that is being written. None in a routine.
    outermost: Option<Span>,
    /// As the fields of a [`Site`] in the text that is being written.
    routine: Option<String>,
    inlined_at: Vec<(Option<String>, Span)>,
    /// How many calls the routines make.
    nested_calls: usize,
    statement: Option<CurrentStatement>,
    /// The number of the current kernel's first site.
    first_site: usize,
    earlier: EarlierChecks,
    /// The scalars that an iteration should write before it reads them.
    carried: Vec<VarId>,
    /// Whether the last gang is combining the gangs' results, which no other access can race with.
    is_race_free: bool,
}

/// The statement that is being written.
struct CurrentStatement {
    span: Span,
    update: Option<ReductionOp>,
    compares: bool,
}

impl Checker {
    pub fn new(module: &Module, kernels: &[&Kernel]) -> Self {
        let all: Vec<Stmt> = kernels.iter().flat_map(|kernel| kernel.body.clone()).collect();
        let routines = module.callees(&all).into_iter().map(|id| (Some(id), &module[id].body[..]));
        let bodies: Vec<Body> = [(None, &all[..])].into_iter().chain(routines).collect();
        let parameters = |by_value: bool| {
            let all = kernels.iter().flat_map(|kernel| &kernel.parameters);
            let chosen = all
                .filter(move |parameter| matches!(parameter.passing, Passing::Value) == by_value);
            chosen.map(|parameter| parameter.var)
        };
        let is_pointer = |var: &VarId| module[*var].ty.is_pointer();
        let given: VarSet = parameters(true).filter(is_pointer).collect();
        let stored = parameters(false).filter(is_pointer);
        let is_work_item = WorkItem::of(&all).is_some();
        let values =
            module.reachable(&all).filter(|stmt| !matches!(stmt.kind, StmtKind::Print { .. }));
        let values = values.flat_map(|stmt| {
            let parts = stmt.parts();
            parts.exprs.into_iter().chain(parts.place.into_iter().flat_map(Place::inputs))
        });
        Self {
            flows: ValueFlows::new(module, &bodies, parameters(false).collect()),
            origins: Origins::new(module, &all, given.iter().copied(), stored),
            given,
            is_work_item,
            ordering: OrderingFeatures::new(&bodies),
            has_strings: values
                .flat_map(Expr::descendants)
                .any(|expr| matches!(expr.kind, ExprKind::String(_))),
            ..Self::default()
        }
    }

    /// Whether the kernels' atomics can order other accesses, so that the log needs clocks.
    pub fn synchronizes(&self) -> bool {
        self.ordering.synchronizes()
    }

    /// The C that the sites call.
    pub fn hooks(&self) -> String {
        let settings = [
            ("WORK_ITEM", usize::from(self.is_work_item)),
            ("SYNCHRONIZES", self.synchronizes().into()),
            ("COPIES", self.ordering.copy_capacity()),
            ("STRINGS", self.has_strings.into()),
        ];
        let parts = [
            (self.sites.len() > OPTIMIZED_SITES, COMPILE_QUICKLY),
            (self.sites.len() > INLINED_SITES, "#undef ACC_HOOK\n#define ACC_HOOK ACC_COLD\n"),
            (true, include_str!("../c/check_log.h")),
            (true, include_str!("../c/races.h")),
            (self.synchronizes(), include_str!("../c/synchronization.h")),
            (true, include_str!("../c/validity.h")),
            (true, include_str!("../c/queues.h")),
            (self.ordering.copy_capacity() > 0, include_str!("../c/async_copies.h")),
            (true, include_str!("../c/access.h")),
            (true, include_str!("../c/non_finite.h")),
            (true, include_str!("../c/subobjects.h")),
            (true, include_str!("../c/barriers.h")),
        ];
        let mut text =
            settings.map(|(name, value)| format!("#define ACC_{name} {value}\n")).concat();
        text.extend(parts.into_iter().filter(|(is_needed, _)| *is_needed).map(|(_, part)| part));
        text
    }
}

fn compares(stmt: &Stmt) -> bool {
    let StmtKind::Atomic { value: Some(value), .. } = &stmt.kind else { return false };
    matches!(&value.kind, ExprKind::Select(test, ..) if matches!(test.kind, ExprKind::Binary(BinaryOp::Eq, ..)))
}

impl KernelWriter<'_> {
    pub(super) fn checker(&mut self) -> Option<&mut Checker> {
        if let Variant::Checked(checker) = &mut self.variant { Some(checker) } else { None }
    }

    pub(super) fn number_areas(&mut self, kernel: &Kernel) {
        let module = self.module;
        let Some(checker) = self.checker() else { return };
        // A pointer that is itself in memory has that memory for its area, and not its target.
        let with_area = kernel.parameters.iter().enumerate().filter(|(_, parameter)| {
            matches!(parameter.passing, Passing::Value) == module[parameter.var].ty.is_pointer()
        });
        checker.areas = with_area.map(|(position, parameter)| (parameter.var, position)).collect();
    }

    pub(super) fn check_kernel(&mut self, kernel: &Kernel) {
        self.number_areas(kernel);
        let Some(checker) = self.checker() else { return };
        (checker.is_race_free, checker.syncs_workers) = (false, kernel.syncs_workers);
        (checker.routine, checker.first_site) = (None, checker.sites.len());
        let is_redeclared = is_redeclared(&kernel.body, kernel.syncs_workers);
        let instances = |(area, Parameter { var, passing, .. }): (usize, &Parameter)| match passing
        {
            Passing::Scratch { per, .. } if is_redeclared(*var, *per) => Some((*var, (area, *per))),
            _ => None,
        };
        checker.redeclared = kernel.parameters.iter().enumerate().filter_map(instances).collect();
        self.line("acc_context acc_context_storage, *acc_ctx = &acc_context_storage;");
        self.line("acc_init_context(acc_ctx, acc_checks);");
        let parameters: Vec<VarId> =
            kernel.parameters.iter().map(|parameter| parameter.var).collect();
        self.describe_locals(&kernel.body, &parameters);
    }

    /// Writes one of the outermost statements of a kernel.
    pub(super) fn outermost(&mut self, stmt: &Stmt) {
        if let Some(checker) = self.checker() {
            let directive = match &stmt.kind {
                StmtKind::Partition(partition) => partition.directives.first().cloned().flatten(),
                _ => None,
            };
            checker.outermost = Some(directive.unwrap_or(stmt.span.clone()));
            checker.is_race_free |= matches!(stmt.kind, StmtKind::LastGang(_));
        }
        self.block(std::slice::from_ref(stmt));
    }

    /// Puts the sites that are numbered from now on at the line `span`.
    fn set_site_line(&mut self, span: &Span) {
        if let Some(checker) = self.checker() {
            checker.statement =
                Some(CurrentStatement { span: span.clone(), update: None, compares: false });
        }
    }

    pub(super) fn check_statement(&mut self, stmt: &Stmt) {
        let Some(checker) = self.checker() else { return };
        let update = match &stmt.kind {
            StmtKind::Assign(place, value) => update_operator(place, value),
            _ => None,
        };
        checker.statement =
            Some(CurrentStatement { span: stmt.span.clone(), update, compares: compares(stmt) });
        checker.begin_statement(stmt);
        self.before_statement(stmt);
    }

    /// Call at each end of a block, where control may come from elsewhere.
    pub(super) fn forget_checks(&mut self) {
        self.checker().into_iter().for_each(|it| it.earlier = EarlierChecks::default());
    }

    pub(super) fn check_barrier(&mut self, scope: ThreadScope) {
        if let Some(syncs_workers) = self.checker().map(|checker| u8::from(checker.syncs_workers)) {
            self.line(format!(
                "acc_after_barrier(acc_ctx, {}, {syncs_workers});",
                scope_name(scope)
            ));
        }
    }

    /// Writes a partition's loops by `axes`, around a body that knows its iteration and its round.
    pub(super) fn checked_partition(
        &mut self,
        partition: &Partition,
        axes: impl FnOnce(&mut Self, &dyn Fn(&mut Self)),
    ) {
        let spreads = partition.axes.iter().map(|axis| axis.spread);
        let levels = spreads.flat_map(|spread| spread.scopes());
        let scopes = levels.fold(0, |scopes, scope| scopes | 1 << scope as u8);
        let round = self.fresh("round");
        self.line(format!("acc_word {round} = 0;"));
        axes(self, &|this| {
            this.line(format!("acc_start_round(acc_ctx, {scopes}, {round}++);"));
            this.iteration(partition);
        });
        self.line(format!("if ({round} > 1) acc_start_round(acc_ctx, {scopes}, 0);"));
    }

    fn iteration(&mut self, partition: &Partition) {
        let module = self.module;
        let Some(checker) = self.checker() else { return };
        let (depth, carried) = (checker.loops.len(), checker.carried.len());
        let counters: Vec<_> = partition
            .axes
            .iter()
            .flat_map(|axis| axis.counters.iter().map(|counter| (counter.var, axis.spread)))
            .collect();
        for ((var, spread), directive) in counters.iter().zip(&partition.directives) {
            checker.loops.push(ParallelLoop {
                var: *var,
                counter: module[*var].name.clone(),
                directive: directive.clone(),
                across_gangs: spread.gangs.is_some(),
            });
        }
        checker.carried.extend(&partition.carried);
        for (position, (var, _)) in (depth..DEPTH).zip(counters) {
            let line = format!("acc_ctx->iteration[{position}] = {};", self.variable(var));
            self.line(line);
        }
        for &var in &partition.carried {
            self.line(format!("acc_bool {}_set = 0;", self.name(var)));
        }
        self.block(&partition.body);
        if let Some(checker) = self.checker() {
            checker.loops.truncate(depth);
            checker.carried.truncate(carried);
        }
    }

    /// An expression to evaluate at each use of a scalar that may carry a value between iterations.
    fn carried(&mut self, place: &Place, writes: bool) -> Option<String> {
        let var = place
            .as_variable()
            .filter(|var| self.checker().is_some_and(|checker| checker.carried.contains(var)))?;
        let (site, set) = (self.site(place, writes, false)?, format!("{}_set", self.name(var)));
        let problem = if writes { "ACC_CARRIED_OUT" } else { "ACC_CARRIED_IN" };
        let note =
            format!("{set} ? (void)0 : acc_add_report(acc_ctx, {problem}, {site}, 0, 0, 0, 0)");
        Some(if writes { format!("({note}), {set} = 1") } else { format!("({note})") })
    }
}
