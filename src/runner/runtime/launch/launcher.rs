//! Runs a launch's kernels on the selected device.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::batches::{ModuleVariant, has_few_threads_variants};
use super::{CompiledModule, KernelCache, KernelCalls, Launch, LaunchId, ShapedKernel, output};
use crate::base::progress::BuildObserver;
use crate::compiler::analysis::Shape;
use crate::compiler::codegen::Flavor;
use crate::model::ir::{Expr, Kernel, LaunchCondition};
use crate::model::plan::Plan;
use crate::model::recording::{Finding, Kind};
use crate::runner::runtime::location::Location;
use crate::runner::runtime::queues::{Queues, Task};
use crate::runner::runtime::{PresentTable, ProfileRecorder};

/// Why a region's kernels are being run.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The program has asked for it.
    Real,
    /// To see whether they give the same result again. They print nothing.
    Repeat,
    /// Like `Repeat`, but each product is rounded before it is added.
    Unfused,
}

/// The view through which kernels are compiled and run.
pub struct Launcher<'a> {
    pub(in crate::runner::runtime) plan: &'a Plan,
    pub(in crate::runner::runtime) cache: &'a mut KernelCache,
    pub(in crate::runner::runtime) present: &'a PresentTable,
    pub(in crate::runner::runtime) profile: &'a mut Option<ProfileRecorder>,
    pub(in crate::runner::runtime) location: &'a Location<'a>,
    pub(in crate::runner::runtime) findings: &'a mut Vec<Finding>,
    pub(in crate::runner::runtime) queues: Queues<'a>,
}

impl Launcher<'_> {
    /// Compiles what most launches will need. That can be done while the host code is being built.
    /// Unless this `awaits_all`, it goes on in the background, and a launch waits for its own kernels.
    pub fn precompile(&mut self, awaits_all: bool, observer: BuildObserver) -> Result<()> {
        self.cache.precompile(self.plan, self.queues.memory, awaits_all, observer)
    }

    /// Runs the plain kernels. Returns their time, if this is a real launch on a GPU in a checked run.
    /// An asynchronous launch may still be running, but comes before all that its directive does next.
    pub fn execute(&mut self, launch: &Launch, purpose: Purpose) -> Result<Option<Duration>> {
        let is_real = purpose == Purpose::Real;
        let calls = self.calls(launch, launch.plain_flavor(), purpose != Purpose::Unfused);
        let time = calls.and_then(|mut calls| {
            let time = self.run(launch, &mut calls, is_real)?;
            self.finish_calls(launch, calls, is_real).map(|()| time)
        });
        time.map_err(|error| self.blame(Some(launch), error))
    }

    fn run(
        &mut self,
        launch: &Launch,
        calls: &mut KernelCalls,
        is_real: bool,
    ) -> Result<Option<Duration>> {
        let profile = self.profile.as_mut().filter(|_| is_real);
        let begun = profile.map(|it| it.begin_launch(&mut self.queues, launch)).transpose()?;
        let memory = &mut *self.queues.memory;
        if is_real && memory.tracks_validity {
            memory.device.start_clock()?;
        }
        for call in &mut calls.list {
            memory.device.launch(call.kernel, call.shape, &mut call.arguments)?;
        }
        if let (Some(begun), Some(profile)) = (begun, &mut self.profile) {
            profile.record_launch(&mut self.queues, begun, launch, calls)?;
        }
        // There is one buffer for what kernels print, so a launch that prints is waited for.
        if is_real && self.queues.leaves_running() && !launch.translated.prints {
            self.queues.push(Task::Launch(LaunchId::of(launch)))?;
            return Ok(None);
        }
        let time = self.queues.memory.device.finish();
        self.profile.iter_mut().for_each(|profile| profile.end_wait(launch.device));
        time
    }

    /// The launch's kernels, in the shapes that suit it. Pass them to [`Self::finish_calls`] after use.
    pub fn calls(&mut self, launch: &Launch, flavor: Flavor, fused: bool) -> Result<KernelCalls> {
        let variant =
            ModuleVariant { batch: self.cache.batch_of(self.plan, launch), flavor, fused };
        let (compiled, shapes) = self.shapes(launch, variant)?;
        let state = self.queues.state.streams.kernel_state().filter(|_| !launch.translated.prints);
        let state = state.unwrap_or(self.queues.memory.kernel_state);
        let kernels = (launch.translated.kernels(flavor), shapes);
        KernelCalls::arrange(launch, compiled, kernels, state, |size| {
            self.queues.allocate_with(|memory| memory.allocate(size))
        })
    }

    /// Frees the temporaries of `calls`. What the kernels have printed is `shown`, or else dropped.
    pub fn finish_calls(&mut self, launch: &Launch, calls: KernelCalls, shown: bool) -> Result<()> {
        for (_, memory) in calls.temporaries {
            self.queues.free_when_idle(memory.start)?;
        }
        let Queues { memory, channel, .. } = &mut self.queues;
        match (launch.translated.prints, shown) {
            (false, _) => Ok(()),
            (true, false) => memory.discard_output(memory.kernel_state),
            (true, true) => output::print(memory, channel, self.location, &calls.compiled.messages),
        }
    }

    /// The shapes in which [`Self::execute`] runs the kernels.
    pub fn plain_shapes(&mut self, launch: &Launch) -> Result<Vec<ShapedKernel>> {
        let (batch, flavor) = (self.cache.batch_of(self.plan, launch), launch.plain_flavor());
        Ok(self.shapes(launch, ModuleVariant { batch, flavor, fused: true })?.1)
    }

    /// The shape for each kernel, in `variant` if that suits them all and otherwise in the general one.
    fn shapes(
        &mut self,
        launch: &Launch,
        variant: ModuleVariant,
    ) -> Result<(Arc<CompiledModule>, Vec<ShapedKernel>)> {
        let compiled = self.compiled(launch, variant)?;
        let size = |expr: &Expr| launch.size_of(expr);
        let loaded = compiled.kernels.get(&launch.number).into_iter().flatten();
        let mut shapes = Vec::new();
        for (kernel, &(id, capacity)) in
            launch.translated.kernels(variant.flavor).iter().zip(loaded)
        {
            let shape = match self.assumptions_hold(launch, kernel) {
                _ if launch.work_item().is_some() => launch.groups(),
                true if variant.flavor == Flavor::Checked => {
                    launch.with_outer_gangs(Shape::exposing(kernel, launch.sizes, capacity, &size))
                }
                true => {
                    launch.with_outer_gangs(Shape::choose(kernel, launch.sizes, capacity, &size))
                }
                false => Shape::SERIAL,
            };
            if variant.flavor == Flavor::Fast
                && capacity.cheap_gangs
                && !shape.covers(kernel, &size)
            {
                return self.shapes(launch, ModuleVariant { flavor: Flavor::General, ..variant });
            }
            shapes.push((id, shape));
        }
        if variant.flavor == Flavor::Fast
            && launch.facts().gains_from_registers
            && has_few_threads_variants(self.queues.memory)
        {
            let few =
                self.compiled(launch, ModuleVariant { flavor: Flavor::FewThreads, ..variant })?;
            if let Some(shapes) =
                few.if_resident(launch.number, &launch.translated.schedule.kernels, &shapes)
            {
                return Ok((few, shapes));
            }
        }
        Ok((compiled, shapes))
    }

    /// Compiles a variant on first use, which is no part of the program's time in a profile.
    fn compiled(&mut self, launch: &Launch, variant: ModuleVariant) -> Result<Arc<CompiledModule>> {
        if let Some(compiled) = self.cache.get(variant) {
            return Ok(compiled);
        }
        if self.profile.is_some() {
            // Work that ran on meanwhile would have no place on the timeline.
            self.queues.drain()?;
        }
        let started = Instant::now();
        if launch.has_aliased_scalars() {
            self.cache.add_source(launch, variant);
        }
        let compiled = self.cache.compile(self.plan, self.queues.memory, variant);
        if let Some(profile) = self.profile {
            profile.exclude(started.elapsed());
        }
        compiled
    }

    /// Whether the launch's values let `kernel` run in parallel. If not, a finding says why.
    pub fn assumptions_hold(&mut self, launch: &Launch, kernel: &Kernel) -> bool {
        let broken = kernel.assumptions.iter().find(|assumption| match &assumption.condition {
            LaunchCondition::Unaliased => launch.aliased,
            LaunchCondition::NonNegative(room) => launch.evaluate(room).is_none_or(|room| room < 0),
        });
        let Some(assumption) = broken else { return true };
        let reason = match assumption.condition {
            LaunchCondition::Unaliased => {
                "an array that it writes can also be reached by another name"
            }
            LaunchCondition::NonNegative(_) => "the rows that its iterations work on overlap",
        };
        let message = format!("this loop runs on one thread, because {reason}");
        let finding = Finding::new(Kind::SequentialLoop, assumption.span.clone(), message);
        let finding = Finding { region: Some(launch.number), ..finding };
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
        false
    }
}
