//! The input of the advice rules: each region that ran, with its code, its sizes and its times.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Advice;
use crate::base::parallel::in_parallel;
use crate::base::ranges::overlap;
use crate::base::source::Span;
use crate::compiler::edit::structure::{Rewriter, rewrite};
use crate::model::ir::{
    Action, DataClause, Directive, Expr, HostCode, HostPlace, LaunchCondition, Module, Region,
    Sharing, VarId, VarSet, changed,
};
use crate::model::plan::{Plan, Translated};
use crate::model::recording::profile::{Rates, RegionProfile, Transfer};
use crate::model::recording::{Change, Kind, Recording};

/// A region is worth changing only if that could save this share of its time.
const LEAST_SHARE: f64 = 0.15;

/// An empty kernel runs for about a quarter of the time that its launch and the wait for it take.
const STARTS_IN_A_LAUNCH: u64 = 4;

/// A recording, joined with the plan of its program.
pub struct ProfiledRun<'a> {
    pub recording: &'a Recording,
    pub plan: &'a Plan,
    /// In source order.
    pub regions: Vec<ProfiledRegion<'a>>,
}

/// A region that ran on the device.
pub struct ProfiledRegion<'a> {
    pub number: usize,
    pub directive: &'a Directive,
    pub module: &'a Module,
    pub translated: &'a Translated,
    pub region: &'a Region,
    pub profile: &'a RegionProfile,
    pub rates: Option<Rates>,
    /// What the region's directive copies, the results of reductions among it.
    pub transfers: Vec<&'a Transfer>,
    /// The pairs of its function's parameters for which some call has the same argument. The profile has the
    /// memory of only one launch.
    passed_alike: Vec<[&'a str; 2]>,
}

/// The device memory of one of a region's variables.
pub struct CapturedMemory<'a> {
    pub var: VarId,
    pub memory: &'a Range<u64>,
    pub written: bool,
}

/// A loop in host code that contains directives.
pub struct HostLoop<'a> {
    pub span: &'a Span,
    pub code: &'a HostCode,
    /// All the directives inside it, also within nested loops.
    pub directives: Vec<&'a Directive>,
}

impl<'a> ProfiledRun<'a> {
    pub fn of(recording: &'a Recording) -> Option<Self> {
        let plan = recording.plan.as_deref()?;
        let profiled = |directive: &'a Directive| {
            let Action::Compute { region: number, .. } = directive.action else { return None };
            // OpenCL's kernels have rules of their own.
            let translated = plan.regions[number].as_ref();
            let translated =
                translated.filter(|translated| translated.region.work_item().is_none())?;
            Some(ProfiledRegion {
                number,
                directive,
                module: &plan.modules[translated.module],
                translated,
                region: &translated.region,
                profile: recording
                    .profile
                    .regions
                    .get(&number)
                    .filter(|profile| profile.launches > 0)?,
                rates: recording.profile.rates,
                transfers: recording.profile.transfers_of(number).collect(),
                passed_alike: plan
                    .outline
                    .directive(&directive.span)
                    .map_or(Vec::new(), HostPlace::passed_alike),
            })
        };
        Some(Self {
            recording,
            plan,
            regions: plan.directives.iter().filter_map(profiled).collect(),
        })
    }

    /// The time of the regions, and of the other copies that are made more than once. Setup is left
    /// out, since it matters less in a longer run.
    pub fn steady_ns(&self) -> f64 {
        let regions = self
            .regions
            .iter()
            .filter_map(|profiled| Some(profiled.time_ns()? + profiled.overhead_ns()?));
        let copies = self.recording.profile.transfers.iter();
        let repeated = copies.filter(|copy| copy.region.is_none() && copy.copies > 1);
        regions.sum::<f64>() + repeated.filter_map(|copy| copy.time_ns).sum::<u64>() as f64
    }

    /// The advice that a `rule` has for each region. Such a rule schedules the region anew, so they run side by side.
    pub fn for_each_region(
        &self,
        rule: impl Fn(&ProfiledRegion) -> Option<Advice> + Sync,
    ) -> Vec<Advice> {
        let found = in_parallel(self.regions.iter().collect(), |profiled| Ok(rule(profiled)));
        found
            .unwrap_or_else(|_| self.regions.iter().map(&rule).collect())
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn region_at(&self, directive: &Directive) -> Option<&ProfiledRegion<'a>> {
        self.regions.iter().find(|profiled| std::ptr::eq(profiled.directive, directive))
    }

    pub fn transfers_at(&self, span: &Span) -> impl Iterator<Item = &'a Transfer> {
        self.recording.profile.transfers.iter().filter(move |transfer| transfer.span == *span)
    }

    /// The directive that always comes next, if the host only works on scalars in between.
    pub fn neighbour(&self, directive: &'a Directive) -> Option<(&'a Directive, &'a HostCode)> {
        let (span, between) = directive.host_context.next.as_ref()?;
        let later =
            self.plan.directives.iter().skip_while(|&earlier| !std::ptr::eq(earlier, directive));
        let next = later.skip(1).find(|later| later.span == *span)?;
        (!between.is_indirect && !between.is_opaque && !between.skips).then_some((next, between))
    }

    /// The region that always comes next, if the host only works on scalars in between.
    pub fn next_region(
        &self,
        profiled: &ProfiledRegion<'a>,
    ) -> Option<(&ProfiledRegion<'a>, &'a HostCode)> {
        let (next, between) = self.neighbour(profiled.directive)?;
        Some((self.region_at(next)?, between))
    }

    /// The changes that `edit` makes around the line `at`, for the sake of a region. None if the region's text is
    /// translated more than once, as a template's is.
    pub fn rewrite(
        &self,
        profiled: &ProfiledRegion,
        at: &Span,
        edit: impl FnOnce(&mut Rewriter) -> Option<()>,
    ) -> Option<Vec<Change>> {
        let copies = self.plan.directives.iter().filter(|it| it.span == profiled.directive.span);
        (copies.count() == 1).then(|| rewrite(self.recording, at, edit))?
    }

    /// Whether the loop at a line was found to be one that cannot run in parallel.
    pub fn is_sequential(&self, line: &Span) -> bool {
        self.recording.findings.iter().any(|it| it.kind == Kind::SequentialLoop && it.span == *line)
    }

    /// The host loops with directives, each before the loops inside it.
    pub fn host_loops(&self) -> Vec<HostLoop<'a>> {
        let directives = &self.plan.directives;
        let heads = directives.iter().filter_map(|directive| {
            directive.repeated_by.as_ref().zip(directive.host_context.repetition.as_ref())
        });
        let whole = |(span, (last, code)): (&'a Span, &'a (u32, HostCode))| {
            let is_inside = |directive: &&Directive| {
                directive.span.file == span.file
                    && directive.repeated_by.is_some()
                    && (span.line..=*last).contains(&directive.span.line)
            };
            HostLoop { span, code, directives: directives.iter().filter(is_inside).collect() }
        };
        heads.collect::<BTreeMap<_, _>>().into_iter().map(whole).collect()
    }
}

impl<'a> ProfiledRegion<'a> {
    pub fn name(&self, var: VarId) -> &'a str {
        &self.module[var].name
    }

    /// The host's variables that it uses.
    pub fn captured(&self) -> VarSet {
        self.region.captures.iter().map(|capture| capture.var).collect()
    }

    /// Whether it may leave a new value in a variable of the host.
    pub fn assigns_shared(&self, var: VarId) -> bool {
        self.region.captures.iter().any(|it| it.var == var && it.sharing == Sharing::Mapped)
            && changed(&self.region.body).contains(&var)
    }

    /// Whether the launch with the most work met a condition of a proof. [`Self::has_no_aliases_in`] is the test of aliases.
    pub fn meets(&self, condition: &LaunchCondition) -> bool {
        match condition {
            LaunchCondition::Unaliased => true,
            LaunchCondition::NonNegative(room) => self.evaluate(room) >= Some(0),
        }
    }

    /// Whether no memory that either region writes has one name here, and another in `other`.
    pub fn has_no_aliases_in(&self, other: &Self) -> bool {
        self.arrays().zip(other.arrays()).is_some_and(|(own, others)| {
            own.iter().all(|a| {
                let mut aliases = others.iter().filter(|b| {
                    let names = [self.name(a.var), other.name(b.var)];
                    a.var != b.var
                        && (overlap(a.memory, b.memory) || self.passed_alike.contains(&names))
                });
                aliases.all(|b| !a.written && !b.written)
            })
        })
    }

    /// The value of an expression in the launch with the most work.
    pub fn evaluate(&self, expr: &Expr) -> Option<i64> {
        expr.evaluate(&|var| {
            let position = self.region.captures.iter().position(|capture| capture.var == var)?;
            Some(self.profile.captures.get(position)?.value)
        })
    }

    pub fn size_of(&self, expr: &Expr) -> Option<u64> {
        self.evaluate(expr).map(|value| value.max(0) as u64)
    }

    /// The memory of its variables. None if it follows pointers that are kept in memory, and so may
    /// reach anything.
    pub fn captured_memory(&self) -> Option<Vec<CapturedMemory<'a>>> {
        let bindings = &self.translated.schedule.bindings;
        let all = self.region.captures.iter().zip(bindings).zip(&self.profile.captures);
        let captured_memory = all.filter_map(|((capture, binding), captured)| {
            let memory = captured.memory.as_ref()?;
            Some(CapturedMemory { var: capture.var, memory, written: binding.written })
        });
        bindings.iter().all(|binding| !binding.deep).then(|| captured_memory.collect())
    }

    /// [`Self::captured_memory`] without the scalars, whose short-lived mappings reuse one address.
    pub fn arrays(&self) -> Option<Vec<CapturedMemory<'a>>> {
        let mut captured_memory = self.captured_memory()?;
        captured_memory.retain(|captured| !self.module[captured.var].ty.is_arithmetic());
        Some(captured_memory)
    }

    /// Whether its data clauses map nothing.
    pub fn only_asserts_presence(&self) -> bool {
        let mut items = self.directive.items.iter();
        items.all(|item| item.clause == DataClause::Present || item.modifiers.must_be_present)
    }

    /// Whether the host waits for the region only because it is not marked asynchronous.
    pub fn can_be_async(&self) -> bool {
        is_plain(self.directive) && self.transfers.is_empty() && !self.translated.prints
    }

    /// The time of its kernels, over all launches.
    pub fn time_ns(&self) -> Option<f64> {
        Some(self.profile.times?.total_ns as f64)
    }

    /// How long the host waited for the region, beyond the time of its kernels.
    pub fn overhead_ns(&self) -> Option<f64> {
        Some((self.profile.held_ns as f64 - self.time_ns()?).max(0.0))
    }

    /// The time that it takes to move some bytes in each launch, unless the cache holds the region's data.
    pub fn traffic_ns(&self, bytes: f64) -> Option<f64> {
        let (rates, launches) = (self.rates?, self.profile.launches);
        let is_cached = self.profile.work.bytes / launches < rates.cache_bytes / 2;
        Some(if is_cached { 0.0 } else { 1e9 * bytes * launches as f64 / rates.bandwidth })
    }

    /// The least time that memory and arithmetic allow.
    fn roofline_ns(&self) -> Option<f64> {
        let (rates, work) = (self.rates?, self.profile.work);
        Some(rates.memory_ns(work).max(rates.arithmetic_ns(work)))
    }

    /// The time of its kernels beyond the roofline and the time that any kernel takes.
    pub fn excess_ns(&self) -> Option<f64> {
        let launching = (self.profile.launches * self.rates?.launch_ns / STARTS_IN_A_LAUNCH) as f64;
        Some((self.time_ns()? - self.roofline_ns()? - launching).max(0.0))
    }

    /// Advice on its kernels, unless they were measured to have little to gain.
    pub fn advice(&self, span: &Span, message: String, saving_ns: Option<f64>) -> Option<Advice> {
        let mut advice =
            Advice { region: Some(self.number), ..Advice::new(span, message, saving_ns) };
        if let (Some(time), Some(least)) = (self.time_ns(), self.roofline_ns()) {
            let share = 100.0 * least / time;
            advice.evidence.push(format!("The region reaches {share:.0}% of its roofline."));
        }
        saving_ns
            .zip(self.time_ns())
            .is_none_or(|(saving, time)| saving >= LEAST_SHARE * time)
            .then_some(advice)
    }
}

/// Whether a directive is unconditional and synchronous, acts on the default device, and waits for no queue or task.
pub fn is_plain(directive: &Directive) -> bool {
    !directive.is_asynchronous()
        && !directive.may_wait()
        && directive.condition.is_none()
        && !directive.names_target
}
