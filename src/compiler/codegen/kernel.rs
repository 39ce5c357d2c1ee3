//! Kernels, and the statements in them that involve several threads.

mod work_item;

pub use self::work_item::WorkItemInfo;
use super::checked::{Checker, Site};
use super::message::{Message, OUTPUT_WORDS, TEXT_WORDS};
use super::source_map::SourceMap;
use super::writer::{KernelWriter, Variant};
use crate::base::source::Span;
use crate::compiler::analysis::ScalarReplacement;
use crate::model::ir::{
    Axis, Kernel, Module, Parameter, Partition, Passing, Stmt, StmtKind, ThreadScope, Type, VarId,
    WorkItem, statements,
};

#[derive(Default)]
pub struct KernelText {
    pub text: String,
    pub flavor: Flavor,
    pub source_map: SourceMap,
    /// The messages that the kernels print, by their numbers in the text.
    pub messages: Vec<Message>,
    /// The accesses that checked kernels report on, by their numbers.
    pub sites: Vec<Site>,
    /// The variables, by the numbers that the checked kernels report them by.
    pub variables: Vec<VarId>,
    /// The checked kernels' atomics can order other accesses, for which their log needs clocks.
    pub synchronizes: bool,
}

/// What the text of a kernel may assume, and whether it is checked.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Flavor {
    /// Assumes that no mappings alias, and that a GPU gives a thread to each iteration [where it
    /// can](Kernel::can_cover).
    Fast,
    /// As `Fast`, for gangs of at most 256 threads, which may take all of a GPU's registers and
    /// start their loads early.
    FewThreads,
    #[default]
    General,
    /// General, and with every access checked. Each kernel takes its log as a last parameter.
    Checked,
}

pub fn kernel_name(region: usize, position: usize) -> String {
    format!("region{region}_kernel{position}")
}

pub fn kernels(module: &Module, kernels: &[(String, &Kernel)], flavor: Flavor) -> KernelText {
    let all: Vec<&Kernel> = kernels.iter().map(|(_, kernel)| *kernel).collect();
    let variant = match flavor {
        Flavor::Checked => Variant::Checked(Box::new(Checker::new(module, &all))),
        _ => Variant::Plain,
    };
    let mut writer = KernelWriter::new(module, variant);
    // A work-item's routines serve only one kernel, and so can refer to its areas by number.
    if let [(_, only)] = kernels
        && WorkItem::of(&only.body).is_some()
    {
        writer.number_areas(only);
    }
    writer.routines(kernels.iter().map(|(_, kernel)| kernel.body.as_slice()));
    for (name, kernel) in kernels {
        let is_general = matches!(flavor, Flavor::General | Flavor::Checked);
        writer.replacement =
            (flavor == Flavor::FewThreads).then(|| ScalarReplacement::new(module, kernel).into());
        writer.kernel(name, kernel, is_general, |writer| writer.check_kernel(kernel));
    }
    let checker = writer.checker().map(std::mem::take);
    let hooks = match flavor {
        Flavor::FewThreads => "#undef ACC_KERNEL\n#define ACC_KERNEL ACC_FEW_THREADS\n".into(),
        _ => checker.as_ref().map(Checker::hooks).unwrap_or_default(),
    };
    let text = writer.finish(&library(&hooks));
    let synchronizes = checker.as_ref().is_some_and(Checker::synchronizes);
    let sites = checker.map(|checker| checker.sites).unwrap_or_default();
    let variables = writer.numbers.variables.ids().into_iter().map(VarId).collect();
    let KernelWriter { source_map, messages, .. } = writer;
    KernelText { text, flavor, source_map, messages, sites, variables, synchronizes }
}

/// The C that all kernels use, followed by a variant's `hooks`.
pub(super) fn library(hooks: &str) -> String {
    let sizes =
        format!("#define ACC_OUTPUT_WORDS {OUTPUT_WORDS}\n#define ACC_TEXT_WORDS {TEXT_WORDS}\n");
    [&sizes, include_str!("c/threads.h"), hooks].concat()
}

pub(super) fn scope_name(scope: ThreadScope) -> &'static str {
    match scope {
        ThreadScope::Lane => "ACC_LANE",
        ThreadScope::Worker => "ACC_WORKER",
        ThreadScope::Gang => "ACC_GANG",
    }
}

impl KernelWriter<'_> {
    /// Writes a kernel. `start` writes what a variant does before the body.
    pub(super) fn kernel(
        &mut self,
        name: &str,
        kernel: &Kernel,
        general: bool,
        start: impl FnOnce(&mut Self),
    ) {
        let by_address = |parameter: &Parameter| !matches!(parameter.passing, Passing::Value);
        self.indirect = kernel
            .parameters
            .iter()
            .filter(|parameter| by_address(parameter))
            .map(|parameter| parameter.var)
            .collect();
        self.covered = kernel
            .axes
            .iter()
            .map(|(spread, _)| *spread)
            .filter(|&spread| !general && kernel.can_cover(spread))
            .collect();
        let mut parameters = Vec::new();
        for parameter in &kernel.parameters {
            let qualifier =
                if parameter.is_restricted() && !general { "__restrict__ " } else { "" };
            parameters.push((
                self.parameter_type(parameter.var, by_address(parameter)),
                qualifier,
                self.name(parameter.var),
            ));
        }
        parameters.extend(
            self.has_context().then(|| ("acc_log *".to_owned(), "", "acc_checks".to_owned())),
        );
        self.entry(name, &parameters, |this| {
            this.locals(
                &kernel.body,
                &kernel.parameters.iter().map(|parameter| parameter.var).collect(),
            );
            start(this);
            for (Parameter { passing, .. }, (ty, _, name)) in
                kernel.parameters.iter().zip(&parameters)
            {
                if let Passing::Scratch { per, bytes } = passing {
                    let offset =
                        format!("acc_instance({}) * {}", scope_name(*per), this.expr(bytes));
                    this.line(format!("{name} = ({ty})((char *){name} + {offset});"));
                }
            }
            kernel.body.iter().for_each(|stmt| this.outermost(stmt));
        });
    }

    pub(super) fn collective(&mut self, Stmt { kind, span }: &Stmt) {
        match kind {
            StmtKind::Partition(partition) => {
                self.braces("", |this| this.partition(partition, span))
            }
            StmtKind::Single { scope, body, results } => {
                let scope = scope_name(*scope);
                self.braces(format!("if (acc_rank({scope}) == 0)"), |this| this.block(body));
                self.broadcast_assigned(scope, body);
                for &var in results {
                    let beside =
                        [self.validity_of(var), self.subobject_name(var)].into_iter().flatten();
                    for name in [self.name(var)].into_iter().chain(beside) {
                        self.line(format!("acc_broadcast({scope}, &{name}, sizeof {name});"));
                    }
                }
            }
            StmtKind::Barrier(scope) => {
                self.line(format!("acc_barrier({});", scope_name(*scope)));
                self.check_barrier(*scope);
            }
            StmtKind::Reduce { scope, parts, op, value, result, other } => {
                let (partial, identity) = (self.expr(value), self.expr(&op.identity(&value.ty)));
                let combined =
                    self.expr(&op.combine(self.module.load(*result), self.module.load(*other)));
                let (ty, result, other) =
                    (self.type_name(&value.ty), self.name(*result), self.name(*other));
                self.line(format!(
                    "{result} = acc_rank({}) == 0 ? {partial} : {identity};",
                    scope_name(*parts)
                ));
                self.line(format!(
                    "ACC_REDUCE({}, {ty}, {result}, {other}, {combined});",
                    scope_name(*scope)
                ));
                self.check_barrier(*scope);
            }
            StmtKind::LastGang(last) => {
                self.line(format!("{} = acc_is_last_gang(acc);", self.name(*last)))
            }
            StmtKind::WorkItem(item) => self.work_item(item, span),
            StmtKind::GroupBarrier(fences) => self.group_barrier(Some(fences), span),
            _ => unreachable!("the statement involves one thread"),
        }
    }

    fn partition(&mut self, partition: &Partition, span: &Span) {
        let mut limits = Vec::new();
        for counter in partition.axes.iter().flat_map(|axis| &axis.counters) {
            let names = ["start", "step", "trips"].map(|stem| self.fresh(stem));
            let values =
                [counter.start.clone().convert(&Type::LONG), counter.step.clone(), counter.trips()];
            for (name, value) in names.iter().zip(self.list(&values)) {
                self.line(format!("const long long {name} = {value};"));
            }
            limits.push(names);
        }
        self.block(&partition.prologue);
        let axes = |this: &mut Self, body: &dyn Fn(&mut Self)| {
            this.axes(partition, &partition.axes, &limits, body)
        };
        match self.variant {
            Variant::Traced(_) => self.traced_partition(partition, span, axes),
            Variant::Checked(_) => self.checked_partition(partition, axes),
            _ => axes(self, &|this| this.block(&partition.body)),
        }
    }

    /// Writes the loops of `axes` around `body`. `limits` name the start, step and trip count of
    /// each counter.
    fn axes(
        &mut self,
        partition: &Partition,
        axes: &[Axis],
        limits: &[[String; 3]],
        body: &dyn Fn(&mut Self),
    ) {
        let Some((Axis { counters, spread }, inner)) = axes.split_first() else {
            return body(self);
        };
        let (axis_limits, limits) = limits.split_at(counters.len());
        // Fewer than 2^31 threads share a loop, so 32 bits can count the trips of an `int`.
        let narrow = matches!(&counters[..], [only] if matches!(only.start.ty, Type::Int { bytes: ..=4, signed: true }));
        let ty = if narrow { "unsigned" } else { "unsigned long long" };
        let threads = format!(
            "{}, {}, {}",
            spread.gangs.map_or(-1, |dimension| dimension as i32),
            u8::from(spread.workers),
            u8::from(spread.lanes)
        );
        let trips: Vec<&str> = axis_limits.iter().map(|[_, _, trips]| trips.as_str()).collect();
        let trip = self.fresh("trip");
        let is_leaf = !self.covered.contains(spread)
            && inner.iter().all(|axis| self.covered.contains(&axis.spread))
            && statements(&partition.body).all(|stmt| {
                !matches!(stmt.kind, StmtKind::Partition(_) | StmtKind::For(_) | StmtKind::Loop(_))
            });
        let (first, stride, total) = (
            format!("acc_first({threads})"),
            format!("acc_stride({threads})"),
            format!("({ty})({})", trips.join(" * ")),
        );
        let head = if partition.unroll && is_leaf && self.tracer().is_none() {
            // A compiler overlaps the loads of several iterations only if it can count them.
            let left = self.fresh("left");
            let count = format!("{first} < {total} ? ({total} - {first} - 1) / {stride} + 1 : 0");
            format!(
                "ACC_UNROLLED for ({ty} {trip} = {first}, {left} = {count}; {left}; {left}--, {trip} += {stride})"
            )
        } else {
            format!("ACC_ROLLED for ({ty} {trip} = {first}; {trip} < {total}; {trip} += {stride})")
        };
        self.braces(head, |this| {
            let mut rest = trip;
            for (position, (counter, [start, step, trips])) in
                counters.iter().zip(axis_limits).enumerate().rev()
            {
                let number = if position == 0 { rest.clone() } else { format!("{rest} % {trips}") };
                let value = this.cast(
                    &counter.start.ty,
                    &format!("({start} + (long long)({number}) * {step})"),
                );
                let line = format!("{} = {value};", this.variable(counter.var));
                this.line(line);
                rest = format!("{rest} / {trips}");
            }
            this.axes(partition, inner, limits, body);
            if this.covered.contains(spread) {
                this.line("if (ACC_COVERS) break;");
            }
        });
    }
}
