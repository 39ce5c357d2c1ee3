//! Compiles the plan's kernels in batches, each of consecutive regions of one file.
//!
//! Batches compile side by side, and an edit changes only the text of its own.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::{CompiledModule, Launch, TranslationKey};
use crate::base::parallel::in_parallel;
use crate::base::progress::{BuildObserver, BuildStep, StepCounter};
use crate::compiler::codegen::{self, Flavor, KernelText};
use crate::device::Device;
use crate::model::ir::Module;
use crate::model::plan::{Plan, Translated};
use crate::model::recording::DeviceKind;
use crate::runner::runtime::Memory;

/// Each text starts with the same library. The C compiler takes as long for that as for several
/// regions, and a remote device must be sent it. NVRTC takes ten times as long for one region.
fn regions_in_batch(device: &dyn Device) -> usize {
    if device.info().kind == DeviceKind::Cuda && !device.is_remote() { 1 } else { 8 }
}

/// Whether the regions that gain from registers are also compiled as [`Flavor::FewThreads`]. A check
/// would gain too little by that.
pub fn has_few_threads_variants(memory: &Memory) -> bool {
    !memory.tracks_validity
}

/// One way to compile the kernels of one batch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ModuleVariant {
    pub batch: usize,
    pub flavor: Flavor,
    /// Whether multiplications may be fused with additions.
    pub fused: bool,
}

struct Batch {
    module: usize,
    regions: Vec<usize>,
}

struct ModuleSource {
    text: KernelText,
    /// The region number and name of each kernel in the text.
    names: Vec<(usize, String)>,
}

/// The modules that one device has loaded, or is compiling.
pub struct KernelCache {
    /// The number of regions in a batch.
    size: usize,
    batches: Vec<Batch>,
    /// The batch of each region so far. It means nothing for a region that has no translation.
    of_region: Vec<usize>,
    /// Each translation for aliased scalars has a batch to itself.
    of_aliased: HashMap<TranslationKey, usize>,
    pending: HashMap<ModuleVariant, ModuleSource>,
    loaded: HashMap<ModuleVariant, Arc<CompiledModule>>,
    /// Whether any unfused variant has been needed.
    has_unfused: bool,
}

impl Batch {
    fn source(&self, plan: &Plan, flavor: Flavor) -> ModuleSource {
        let regions = self.regions.iter().filter_map(|&it| Some((it, plan.regions[it].as_ref()?)));
        ModuleSource::new(&plan.modules[self.module], regions, flavor)
    }
}

impl ModuleSource {
    /// `regions` come with their numbers.
    fn new<'a>(
        module: &Module,
        regions: impl Iterator<Item = (usize, &'a Translated)>,
        flavor: Flavor,
    ) -> Self {
        let (mut names, mut named) = (Vec::new(), Vec::new());
        // A kernel is named by its place in the batch, which no other file's regions can shift.
        for (place, (region, translated)) in regions.enumerate() {
            for (position, kernel) in translated.kernels(flavor).iter().enumerate() {
                let name = codegen::kernel_name(place, position);
                names.push((region, name.clone()));
                named.push((name, kernel));
            }
        }
        Self { text: codegen::kernels(module, &named, flavor), names }
    }
}

fn texts(sources: &[(ModuleVariant, ModuleSource)]) -> Vec<&str> {
    sources.iter().map(|(_, source)| &*source.text.text).collect()
}

impl KernelCache {
    pub fn new(device: &dyn Device) -> Self {
        Self {
            size: regions_in_batch(device),
            batches: Vec::new(),
            of_region: Vec::new(),
            of_aliased: HashMap::new(),
            pending: HashMap::new(),
            loaded: HashMap::new(),
            has_unfused: false,
        }
    }

    pub(super) fn batch_of(&mut self, plan: &Plan, launch: &Launch) -> usize {
        if launch.number >= self.of_region.len() {
            self.add_batches(plan);
        }
        if !launch.has_aliased_scalars() {
            return self.of_region[launch.number];
        }
        *self.of_aliased.entry(launch.translation_key()).or_insert_with(|| {
            self.batches.push(Batch { module: launch.translated.module, regions: Vec::new() });
            self.batches.len() - 1
        })
    }

    /// Puts the regions that are new in batches. The plan grows when an OpenCL program is built.
    fn add_batches(&mut self, plan: &Plan) {
        let new = plan.regions.iter().enumerate().skip(self.of_region.len());
        let new =
            Vec::from_iter(new.filter_map(|(at, region)| Some((at, region.as_ref()?.module))));
        self.of_region.resize(plan.regions.len(), 0);
        for mut file in new.chunk_by(|(_, one), (_, other)| one == other) {
            while let [(_, module), ..] = *file {
                // A file's last batch also takes the remainder.
                let size = if file.len() < 2 * self.size { file.len() } else { self.size };
                let regions = Vec::from_iter(file[..size].iter().map(|&(region, _)| region));
                regions.iter().for_each(|&region| self.of_region[region] = self.batches.len());
                self.batches.push(Batch { module, regions });
                file = &file[size..];
            }
        }
    }

    pub(super) fn get(&self, variant: ModuleVariant) -> Option<Arc<CompiledModule>> {
        self.loaded.get(&variant).cloned()
    }

    /// Writes the text of a variant for a launch with aliased scalars, whose kernels the plan lacks.
    pub(super) fn add_source(&mut self, launch: &Launch, variant: ModuleVariant) {
        let regions = [(launch.number, launch.translated)].into_iter();
        self.pending.insert(variant, ModuleSource::new(launch.module, regions, variant.flavor));
    }

    /// Loads a variant. It is compiled now, unless the device has been at work on it.
    pub(super) fn compile(
        &mut self,
        plan: &Plan,
        memory: &mut Memory,
        variant: ModuleVariant,
    ) -> Result<Arc<CompiledModule>> {
        if !variant.fused && !std::mem::replace(&mut self.has_unfused, true) {
            self.precompile_unfused(plan, memory);
        }
        let generate = || self.batches[variant.batch].source(plan, variant.flavor);
        let ModuleSource { text, names } = self.pending.remove(&variant).unwrap_or_else(generate);
        let compiled =
            CompiledModule::load(&mut *memory.device, text, names.into_iter(), variant.fused)?;
        Ok(self.loaded.entry(variant).or_insert(compiled).clone())
    }

    /// Once fusing has changed one region's results, it tends to change those of all that round.
    fn precompile_unfused(&mut self, plan: &Plan, memory: &mut Memory) {
        let rounds = |&region: &usize| plan.regions[region].as_ref().is_some_and(|it| it.rounds);
        let batches =
            (0..self.batches.len()).filter(|&it| self.batches[it].regions.iter().any(rounds));
        let variants =
            batches.map(|batch| ModuleVariant { batch, flavor: Flavor::Fast, fused: false });
        let sources = self.sources(plan, variants.collect());
        memory.device.precompile_unfused(texts(&sources));
        self.pending.extend(sources);
    }

    fn sources(
        &self,
        plan: &Plan,
        variants: Vec<ModuleVariant>,
    ) -> Vec<(ModuleVariant, ModuleSource)> {
        let sources = in_parallel(variants, |variant: ModuleVariant| {
            Ok((variant, self.batches[variant.batch].source(plan, variant.flavor)))
        });
        // Without threads, each text is written when it is loaded.
        sources.unwrap_or_default()
    }

    /// Has the device compile the variants that most launches need, and waits for all of them or for
    /// the first batch. The rest go on in the background.
    pub(super) fn precompile(
        &mut self,
        plan: &Plan,
        memory: &mut Memory,
        awaits_all: bool,
        observer: BuildObserver,
    ) -> Result<()> {
        self.add_batches(plan);
        let awaited = self.batches.iter().take(if awaits_all { usize::MAX } else { 1 });
        let sizes = Vec::from_iter(awaited.map(|batch| batch.regions.len()));
        let counter = StepCounter::begin(BuildStep::CompilingKernels, sizes.iter().sum(), observer);

        let checked = memory.tracks_validity.then_some(Flavor::Checked);
        let few_threads = Vec::from_iter(self.batches.iter().map(|batch| {
            let mut regions = batch.regions.iter().filter_map(|&it| plan.regions[it].as_ref());
            let module = &plan.modules[batch.module];
            (has_few_threads_variants(memory)
                && regions.any(|it| it.facts(module).gains_from_registers))
            .then_some(Flavor::FewThreads)
        }));
        let variants = |batch: usize| {
            let flavors = checked.into_iter().chain([Flavor::Fast]).chain(few_threads[batch]);
            flavors.map(move |flavor| ModuleVariant { batch, flavor, fused: true })
        };
        let sources = self.sources(plan, (0..self.batches.len()).flat_map(variants).collect());
        memory.device.precompile(texts(&sources));
        self.pending.extend(sources);

        for (batch, regions) in sizes.into_iter().enumerate() {
            variants(batch)
                .try_for_each(|variant| self.compile(plan, memory, variant).map(drop))?;
            counter.add(regions);
        }
        Ok(())
    }
}
