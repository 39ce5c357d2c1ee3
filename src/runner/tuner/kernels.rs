//! A region's kernels and launch shapes under other clauses, chosen as the runtime would choose them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::discriminant;
use std::sync::Arc;

use super::sample::LaunchSample;
use crate::compiler::analysis::{Capacity, Shape, gains_from_registers};
use crate::compiler::codegen::{self, Flavor, KernelText};
use crate::model::ir::{Expr, Kernel, Sizes, StmtKind, statements};
use crate::model::plan::Schedule;
use crate::model::recording::tuning::{Point, Space};
use crate::perf::tune::{Candidate, RegionVariant, TrialFailure, TunableRegion, points};
use crate::runner::runtime::{CompiledModule, KernelCalls, Launch, Memory, ShapedKernel};

/// What [`TunableRegion::key`] gives: the points with the same key have the same kernels.
type VariantKey = (usize, bool);

pub struct CandidateKernels<'a> {
    tunable: &'a TunableRegion<'a>,
    region: usize,
    /// The address of the kernels' `acc_state`.
    state: u64,
    /// The variants that can run with the data as the runtime has bound it.
    variants: BTreeMap<VariantKey, RegionVariant>,
    compiled: HashMap<(VariantKey, Flavor), Arc<CompiledModule>>,
}

impl<'a> CandidateKernels<'a> {
    pub fn new(tunable: &'a TunableRegion, space: &Space, launch: &Launch, state: u64) -> Self {
        let keys = (0..space.layouts.len()).flat_map(|layout| [(layout, false), (layout, true)]);
        let variants = keys.filter_map(|key| Some((key, tunable.variant(key).ok()?)));
        let variants = variants
            .filter(|(_, variant)| binds_alike(&variant.schedule, &launch.translated.schedule));
        Self {
            tunable,
            region: launch.number,
            state,
            variants: variants.collect(),
            compiled: HashMap::new(),
        }
    }

    fn variant(&self, point: Option<Point>) -> &RegionVariant {
        &self.variants[&self.tunable.key(point)]
    }

    /// Whether the order of the region's floating-point sums depends on the clauses.
    pub fn reorders(&self) -> bool {
        let kernels = self.variants.values().flat_map(|variant| &variant.schedule.kernels);
        kernels.flat_map(|kernel| statements(&kernel.body)).any(|stmt| {
            use StmtKind::{Atomic, LastGang, Reduce};
            matches!(stmt.kind, Reduce { .. } | Atomic { .. } | LastGang(_))
        })
    }

    fn sizes(&self, point: Option<Point>, launch: &Launch) -> Sizes<u64> {
        point.map_or(launch.sizes, |point| self.tunable.sizes(point, launch.sizes))
    }

    /// The points to try. `thin` leaves out those that run just as an earlier one does, or that
    /// have more gangs than iterations. `capacity` is a guess, so that nothing need be compiled.
    pub fn candidates(
        &self,
        space: &Space,
        samples: &[&LaunchSample],
        capacity: Capacity,
        thin: bool,
    ) -> Vec<Candidate> {
        let texts: BTreeMap<VariantKey, String> =
            self.variants.keys().map(|&key| (key, self.text(key, Flavor::Fast).text)).collect();
        let shapes = |point: Option<Point>, change: fn(Sizes<u64>) -> Sizes<u64>, capacity| {
            let of = |sample: &&LaunchSample| {
                let sizes = change(self.sizes(point, &sample.launch));
                let choose = |kernel| shape(kernel, sizes, capacity, &sample.launch);
                self.variant(point).schedule.kernels.iter().map(choose).collect::<Vec<_>>()
            };
            let numbers =
                |shape: Shape| [shape.gang_count(), shape.workers.into(), shape.lanes.into()];
            samples.iter().flat_map(of).map(numbers).collect::<Vec<[u64; 3]>>()
        };
        let configuration =
            |point| (&texts[&self.tunable.key(point)], shapes(point, |sizes| sizes, capacity));
        let unlimited = Capacity { resident_threads: 1 << 40, cheap_gangs: true, ..capacity };

        let mut seen = HashSet::from([configuration(None)]);
        let variant = |point| self.variants.get(&self.tunable.key(Some(point)));
        let mut candidates = Vec::new();
        for point in points(space, |point| variant(point).is_some_and(RegionVariant::has_workers)) {
            if variant(point).is_none() {
                continue;
            }
            let (text, used) = configuration(Some(point));
            let needed = shapes(Some(point), |sizes| Sizes { gangs: None, ..sizes }, unlimited);
            let is_busy = point.gangs.is_none()
                || used.iter().zip(needed).any(|(used, needed)| used[0] <= needed[0]);
            let shape = used.iter().copied().max_by_key(|shape| shape.iter().product::<u64>());
            if !thin || (is_busy && seen.insert((text, used))) {
                candidates.push(Candidate { point, shape });
            }
        }
        candidates
    }

    fn text(&self, key: VariantKey, flavor: Flavor) -> KernelText {
        let RegionVariant { module, schedule } = &self.variants[&key];
        let named: Vec<_> = self.names().zip(&schedule.kernels).collect();
        codegen::kernels(module, &named, flavor)
    }

    fn names(&self) -> impl Iterator<Item = String> {
        (0..).map(|position| codegen::kernel_name(self.region, position))
    }

    pub fn compiled(
        &mut self,
        memory: &mut Memory,
        point: Option<Point>,
        flavor: Flavor,
    ) -> Result<Arc<CompiledModule>, TrialFailure> {
        let key = self.tunable.key(point);
        if !self.compiled.contains_key(&(key, flavor)) {
            let names = self.names().take(self.variant(point).schedule.kernels.len());
            let compiled = CompiledModule::load(
                &mut *memory.device,
                self.text(key, flavor),
                names.map(|name| (self.region, name)),
                true,
            )
            .map_err(|error| TrialFailure::Dropped(format!("it does not compile: {error:#}")))?;
            self.compiled.insert((key, flavor), compiled);
        }
        Ok(self.compiled[&(key, flavor)].clone())
    }

    /// The kernels that suit a launch, each with its shape.
    pub fn shapes(
        &mut self,
        memory: &mut Memory,
        point: Option<Point>,
        launch: &Launch,
    ) -> Result<(Arc<CompiledModule>, Vec<ShapedKernel>), TrialFailure> {
        let mut flavor = if launch.aliased { Flavor::General } else { Flavor::Fast };
        let (compiled, shapes): (_, Vec<_>) = loop {
            let compiled = self.compiled(memory, point, flavor)?;
            let kernels = self.variant(point).schedule.kernels.iter();
            let shaped =
                kernels.zip(&compiled.kernels[&self.region]).map(|(kernel, &(id, room))| {
                    let shape = shape(kernel, self.sizes(point, launch), room, launch);
                    let covers = shape.covers(kernel, &|expr| launch.size_of(expr));
                    (flavor != Flavor::Fast || !room.cheap_gangs || covers).then_some((id, shape))
                });
            match shaped.collect() {
                Some(shapes) => break (compiled, shapes),
                None => flavor = Flavor::General,
            }
        };
        let gains = self.variant(point).schedule.kernels.iter().any(gains_from_registers);
        if flavor == Flavor::Fast && gains {
            let few = self.compiled(memory, point, Flavor::FewThreads)?;
            if let Some(shapes) =
                few.if_resident(self.region, &self.variant(point).schedule.kernels, &shapes)
            {
                return Ok((few, shapes));
            }
        }
        Ok((compiled, shapes))
    }

    pub fn calls(
        &mut self,
        memory: &mut Memory,
        point: Option<Point>,
        launch: &Launch,
    ) -> Result<KernelCalls, TrialFailure> {
        let (compiled, shapes) = self.shapes(memory, point, launch)?;
        let kernels = (&self.variant(point).schedule.kernels[..], shapes);
        KernelCalls::arrange(launch, compiled, kernels, self.state, |size| memory.allocate(size))
            .map_err(|error| TrialFailure::Dropped(format!("it fails to launch: {error:#}")))
    }
}

fn shape(kernel: &Kernel, sizes: Sizes<u64>, capacity: Capacity, launch: &Launch) -> Shape {
    launch.with_outer_gangs(Shape::choose(kernel, sizes, capacity, &|expr: &Expr| {
        launch.size_of(expr)
    }))
}

fn binds_alike(a: &Schedule, b: &Schedule) -> bool {
    let needs = |schedule: &Schedule| -> Vec<_> {
        schedule
            .bindings
            .iter()
            .map(|binding| (discriminant(&binding.need), binding.written))
            .collect()
    };
    a.locals == b.locals && needs(a) == needs(b)
}
