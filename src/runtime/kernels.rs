//! Compiling a region's kernels, and running them.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;

use super::{Halt, Launch, Runtime};
use crate::analysis::{Capacity, Shape};
use crate::codegen::{self, KernelText, Message};
use crate::device::{Argument, KernelFault, KernelId};
use crate::ir::{Claim, Expr, Kernel, Passing, VarId};
use crate::recording::{Finding, Kind};

/// One way to compile the kernels of one source file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Build {
    module: usize,
    general: bool,
    fused: bool,
}

pub struct Compiled {
    /// By the number of their region.
    kernels: HashMap<usize, Vec<(KernelId, Capacity)>>,
    messages: Vec<Message>,
}

type Shaped = (KernelId, Shape);

/// Why a region's kernels are being run.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The program asked for it.
    Real,
    /// To see whether they give the same result again. They print nothing.
    Repeat,
    /// The same, with each multiplication rounded before it is added.
    Unfused,
}

impl Runtime<'_> {
    /// Compiles what most launches will need, which can be done while the host code is being built.
    pub fn prepare(&mut self) -> Result<()> {
        for module in self.plan.regions.iter().flatten().map(|translated| translated.module) {
            self.compiled(Build { module, general: false, fused: true })?;
        }
        Ok(())
    }

    fn compiled(&mut self, build: Build) -> Result<Rc<Compiled>> {
        if let Some(compiled) = self.compiled.get(&build) {
            return Ok(compiled.clone());
        }
        let (mut regions, mut named) = (Vec::new(), Vec::new());
        for (number, translated) in self.plan.regions.iter().enumerate() {
            for (position, kernel) in translated
                .iter()
                .filter(|own| own.module == build.module)
                .flat_map(|own| &own.schedule.kernels)
                .enumerate()
            {
                regions.push(number);
                named.push((codegen::kernel_name(number, position), kernel));
            }
        }
        let KernelText { text, messages } =
            codegen::kernels(&self.plan.modules[build.module], &named, build.general);
        let module = self.memory.device.load(&text, build.fused)?;
        let mut kernels: HashMap<usize, Vec<_>> = HashMap::new();
        for (number, (name, _)) in regions.into_iter().zip(named) {
            kernels.entry(number).or_default().push(self.memory.device.kernel(module, &name)?);
        }
        Ok(self.compiled.entry(build).or_insert(Rc::new(Compiled { kernels, messages })).clone())
    }

    /// Returns the kernels' time, if this is a real launch on a GPU.
    pub fn execute(&mut self, launch: &Launch, purpose: Purpose) -> Result<Option<Duration>> {
        let schedule = &launch.translated.schedule;
        let size = |expr: &Expr| launch.size_of(expr);
        let build = Build {
            module: launch.translated.module,
            general: launch.aliased,
            fused: purpose != Purpose::Unfused,
        };
        let (compiled, shapes) = self.shapes(launch, build)?;
        let mut temporaries = Vec::new();
        let mut values: Vec<(VarId, Argument)> =
            launch.captures().map(|(capture, _, bound)| (capture.var, bound.argument)).collect();
        for (var, bytes) in &schedule.locals {
            let address = self.memory.allocate(size(bytes).unwrap_or(0))?;
            temporaries.push(address);
            values.push((*var, address.into()));
        }
        let mut calls = Vec::new();
        for (kernel, (id, shape)) in schedule.kernels.iter().zip(shapes) {
            let mut arguments = vec![Argument::from(self.state)];
            for parameter in &kernel.parameters {
                let (instances, bytes) = match &parameter.passing {
                    Passing::Scratch { per, bytes } => (shape.count(*per), bytes),
                    Passing::PerGang { bytes } => (shape.gang_count(), bytes),
                    Passing::Value | Passing::Address => {
                        arguments.push(
                            values
                                .iter()
                                .find(|(var, _)| *var == parameter.var)
                                .map(|(_, value)| *value)
                                .unwrap_or_default(),
                        );
                        continue;
                    }
                };
                let address =
                    self.memory.allocate(size(bytes).unwrap_or(0).saturating_mul(instances))?;
                temporaries.push(address);
                arguments.push(address.into());
            }
            calls.push((id, shape, arguments));
        }

        let device = &mut self.memory.device;
        if purpose == Purpose::Real && self.timed {
            device.start_clock()?;
        }
        let launched = calls
            .iter_mut()
            .try_for_each(|(id, shape, arguments)| device.launch(*id, *shape, arguments));
        let time =
            launched.and_then(|()| device.finish()).map_err(|error| self.faulted(launch, error))?;
        temporaries.into_iter().for_each(|address| self.memory.free(address));
        if launch.translated.prints {
            self.collect_output(&compiled.messages, purpose == Purpose::Real)?;
        }
        Ok(time)
    }

    /// The shape for each kernel, in `build` if that suits them all and otherwise in the general one.
    fn shapes(&mut self, launch: &Launch, build: Build) -> Result<(Rc<Compiled>, Vec<Shaped>)> {
        let compiled = self.compiled(build)?;
        let size = |expr: &Expr| launch.size_of(expr);
        let mut shapes = Vec::new();
        for (kernel, &(id, capacity)) in launch
            .translated
            .schedule
            .kernels
            .iter()
            .zip(compiled.kernels.get(&launch.number).into_iter().flatten())
        {
            let shape = match self.assumptions_hold(launch, kernel) {
                true => Shape::choose(kernel, launch.sizes, capacity, &size),
                false => Shape::SERIAL,
            };
            if !build.general
                && capacity.cheap_gangs
                && kernel.is_coverable()
                && !shape.covers(kernel, &size)
            {
                return self.shapes(launch, Build { general: true, ..build });
            }
            shapes.push((id, shape));
        }
        Ok((compiled, shapes))
    }

    fn assumptions_hold(&mut self, launch: &Launch, kernel: &Kernel) -> bool {
        let broken = kernel.assumptions.iter().find(|assumption| match &assumption.claim {
            Claim::Unaliased => launch.aliased,
            Claim::NonNegative(room) => launch.evaluate(room).is_none_or(|room| room < 0),
        });
        let Some(assumption) = broken else { return true };
        let reason = match assumption.claim {
            Claim::Unaliased => "an array that it writes can also be reached by another name",
            Claim::NonNegative(_) => "the rows that its iterations work on overlap",
        };
        let finding = Finding::new(
            Kind::SequentialLoop,
            assumption.span.clone(),
            format!("this loop runs on one thread, because {reason}"),
        );
        let finding = Finding { region: Some(launch.number), ..finding };
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
        false
    }

    fn faulted(&self, launch: &Launch, error: anyhow::Error) -> anyhow::Error {
        let Some(KernelFault(fault)) = error.downcast_ref() else { return error };
        let Some(&var) = launch.dangling.first() else {
            let Halt(mut finding) =
                self.halt(Kind::Crash, format!("the region's kernel failed: {fault}"));
            finding.notes.push("An index may be out of bounds, or a pointer inside copied data may still lead to the host.".into());
            return Halt(finding).into();
        };
        let name = &launch.module[var].name;
        let Halt(mut finding) = self.halt(
            Kind::NotPresent,
            format!("`{name}` points to data that is not present on the device"),
        );
        finding.variable = Some(name.clone());
        finding.notes = vec![
            format!("The kernel failed: {fault}."),
            format!("Map the data with a clause such as `copy({name}[0:n])`."),
        ];
        Halt(finding).into()
    }
}
