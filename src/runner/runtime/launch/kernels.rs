//! Loads kernels on a device, and works out the arguments of their calls.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;

use super::Launch;
use crate::compiler::analysis::{Capacity, Shape};
use crate::compiler::codegen::{Flavor, KernelText, Message, Site};
use crate::device::{Argument, Device, KernelId};
use crate::model::ir::{Expr, Kernel, Parameter, Passing, VarId};
use crate::model::plan::Translated;

pub struct CompiledModule {
    /// By the number of their region.
    pub kernels: HashMap<usize, Vec<(KernelId, Capacity)>>,
    pub flavor: Flavor,
    pub sites: Vec<Site>,
    pub(super) variables: Vec<VarId>,
    pub(super) messages: Vec<Message>,
    pub(super) synchronizes: bool,
}

/// A region's kernels, ready to launch.
pub struct KernelCalls {
    pub compiled: Arc<CompiledModule>,
    pub list: Vec<KernelCall>,
    /// The memory of the variables that last only for the launch.
    pub temporaries: Vec<(VarId, Range<u64>)>,
}

pub struct KernelCall {
    pub kernel: KernelId,
    pub shape: Shape,
    pub arguments: Vec<Argument>,
}

pub type ShapedKernel = (KernelId, Shape);

impl Translated {
    pub fn kernels(&self, flavor: Flavor) -> &[Kernel] {
        if flavor == Flavor::Checked {
            &self.schedule.checked_kernels
        } else {
            &self.schedule.kernels
        }
    }
}

impl CompiledModule {
    /// Loads kernel text. `names` has the region number and name of each kernel in it.
    pub fn load(
        device: &mut dyn Device,
        KernelText { text, flavor, messages, sites, variables, synchronizes, .. }: KernelText,
        names: impl Iterator<Item = (usize, String)>,
        fused: bool,
    ) -> Result<Arc<Self>> {
        let module = device.load(&text, fused)?;
        let mut kernels: HashMap<usize, Vec<_>> = HashMap::new();
        for (number, name) in names {
            kernels.entry(number).or_default().push(device.kernel(module, &name)?);
        }
        Ok(Arc::new(Self { kernels, flavor, messages, sites, variables, synchronizes }))
    }

    /// A region's `kernels` in the `shapes` of another variant's, if the device runs all their threads at once.
    pub fn if_resident(
        &self,
        region: usize,
        kernels: &[Kernel],
        shapes: &[ShapedKernel],
    ) -> Option<Vec<ShapedKernel>> {
        let all = self.kernels.get(&region)?.iter().zip(kernels).zip(shapes);
        all.map(|((&(id, room), kernel), (_, shape))| Some((id, shape.resident(kernel, room)?)))
            .collect()
    }
}

impl KernelCalls {
    /// Works out the arguments of `kernels` in these shapes. `state` is the address of their
    /// `acc_state`, and `allocate` gives the memory for their temporaries.
    pub fn arrange(
        launch: &Launch,
        compiled: Arc<CompiledModule>,
        (kernels, shapes): (&[Kernel], Vec<ShapedKernel>),
        state: u64,
        mut allocate: impl FnMut(u64) -> Result<u64>,
    ) -> Result<Self> {
        let mut calls = Self { compiled, list: Vec::new(), temporaries: Vec::new() };
        let mut temporary = |var: VarId, bytes: &Expr, instances: u64| -> Result<Argument> {
            let size = launch.size_of(bytes).unwrap_or(0).saturating_mul(instances);
            let address = allocate(size)?;
            calls.temporaries.push((var, address..address + size));
            Ok(address.into())
        };
        let mut locals = HashMap::new();
        for (var, bytes) in &launch.translated.schedule.locals {
            locals.insert(*var, temporary(*var, bytes, 1)?);
        }
        for (kernel, (id, shape)) in kernels.iter().zip(shapes) {
            // The checked and traced variants add one more.
            let mut arguments = Vec::with_capacity(kernel.parameters.len() + 2);
            arguments.push(Argument::from(state));
            for Parameter { var, passing, .. } in &kernel.parameters {
                arguments.push(match passing {
                    Passing::Scratch { per, bytes } => temporary(*var, bytes, shape.count(*per))?,
                    Passing::PerGang { bytes } => temporary(*var, bytes, shape.gang_count())?,
                    Passing::Value | Passing::Address => launch
                        .argument(*var)
                        .or_else(|| locals.get(var))
                        .copied()
                        .unwrap_or_default(),
                });
            }
            calls.list.push(KernelCall { kernel: id, shape, arguments });
        }
        Ok(calls)
    }
}
