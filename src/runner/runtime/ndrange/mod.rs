//! OpenCL kernels as regions of the plan, and their NDRanges as launches.
//!
//! The program's own device runs the kernel itself. What runs here is its translation, on copies of
//! the buffers that the caller keeps in device memory.

mod program;
#[cfg(test)]
mod tests;
mod uses;

use std::ops::Range;

use anyhow::Result;

pub use self::program::KernelEntry;
pub use self::uses::UsedBytes;
pub use super::launch::Access;
use super::launch::Bound;
use super::{Launch, Runtime};
use crate::base::source::Span;
use crate::compiler::analysis::Shape;
pub use crate::compiler::lang::opencl::KernelSource;
use crate::device::Argument;
use crate::model::ir::{KernelInput, Passing, Sizes, VarId, WorkItem};
use crate::model::ndrange::{NdRange, volume};
use crate::model::plan::Translated;
use crate::model::recording::{DeviceKind, Finding, Kind};

/// The most work-items that a group gets when the program leaves that open.
const DEFAULT_GROUP_SIZE: u64 = 256;

/// What `clSetKernelArg` was given.
#[derive(Clone, Debug)]
pub enum Value {
    Bytes(Vec<u8>),
    /// A buffer, with the device memory that mirrors it.
    Buffer {
        range: Range<u64>,
        access: Access,
    },
    Null,
    /// This many bytes of local memory.
    Local(u64),
}

impl NdRange {
    /// The size of a work-group. The error says why the launch cannot run as gangs.
    fn choose_group(&self, largest: u64) -> Result<[u64; 3], String> {
        let mut room = DEFAULT_GROUP_SIZE;
        let local = self.local.unwrap_or(self.global.map(|size| {
            let extent = (1..=room).rfind(|&extent| size.is_multiple_of(extent)).unwrap_or(1);
            room /= extent;
            extent
        }));
        let (size, items) = (volume(local), self.work_items());
        match () {
            _ if size == 0 || items == 0 => Err("it has no work-items".into()),
            _ if size > largest => Err(format!("its groups have over {largest} work-items")),
            _ if volume(self.groups(local)) > i32::MAX as u64 => {
                Err("it has too many groups".into())
            }
            _ => Ok(local),
        }
    }
}

/// The warning for a launch that runs with no checks.
pub fn unchecked(region: usize, span: &Span, reason: &str) -> Finding {
    let message = format!("this launch is not checked, because {reason}");
    Finding { region: Some(region), ..Finding::new(Kind::Skipped, span.clone(), message) }
}

impl Translated {
    /// Whether its result can depend on how work-items are grouped.
    pub fn observes_groups(&self) -> bool {
        self.region.work_item().is_some_and(|item| item.observes_groups)
    }

    /// The position of each parameter that takes a buffer, and whether the kernel may write that buffer.
    pub fn buffer_parameters(&self) -> impl Iterator<Item = (usize, bool)> {
        let inputs = self.region.work_item().into_iter().flat_map(|item| &item.inputs);
        inputs.zip(&self.schedule.bindings).filter_map(|(input, binding)| match input {
            KernelInput::Buffer(position) => Some((*position, binding.written)),
            _ => None,
        })
    }
}

impl<'p> Launch<'p> {
    pub fn work_item(&self) -> Option<&'p WorkItem> {
        self.translated.region.work_item()
    }

    fn bound_inputs(&self) -> impl Iterator<Item = (&KernelInput, &Bound)> {
        self.work_item().into_iter().flat_map(|item| &item.inputs).zip(&self.bound)
    }

    /// The size of its groups, if the result can depend on that.
    pub fn group_size(&self) -> Option<[u64; 3]> {
        let size =
            |d: usize| self.bound_inputs().find(|(input, _)| **input == KernelInput::LocalSize(d));
        let sizes = [0, 1, 2].map(|d| size(d).map_or(1, |(_, bound)| bound.argument.word()));
        self.translated.observes_groups().then_some(sizes)
    }

    /// The device memory of the buffer that is the argument at `position`.
    pub fn buffer_memory(&self, position: usize) -> Option<Range<u64>> {
        self.bound_inputs()
            .find(|(input, _)| **input == KernelInput::Buffer(position))?
            .1
            .memory
            .clone()
    }

    /// The size of what the parameter at `position` points to, or 1.
    pub fn element_size(&self, position: usize) -> u64 {
        let inputs = self.work_item().into_iter().flat_map(|item| &item.inputs);
        let mut captures = inputs.zip(&self.translated.region.captures);
        let capture = captures.find(|(input, _)| **input == KernelInput::Buffer(position));
        let element = capture.and_then(|(_, capture)| self.module[capture.var].ty.element());
        element.and_then(|ty| self.module.size(ty)).unwrap_or(1).max(1)
    }

    pub(super) fn groups(&self) -> Shape {
        let [gangs, lanes] =
            [self.sizes.gangs, self.sizes.lanes].map(|size| size.unwrap_or(1) as u32);
        Shape { gangs: [gangs, 1, 1], workers: 1, lanes }
    }

    /// The one instance of local memory that the CPU has, since it runs a group at a time.
    pub fn local_memory(&self) -> impl Iterator<Item = Range<u64>> {
        self.bound_inputs()
            .filter(|(input, _)| **input == KernelInput::Local)
            .flat_map(|(_, bound)| bound.memory.clone())
    }

    /// How far apart the groups' instances of a variable in local memory are, and their size.
    pub fn local_instances(&self, var: VarId) -> Option<(u64, u64)> {
        self.work_item()?;
        let mut parameters =
            self.translated.schedule.checked_kernels.iter().flat_map(|kernel| &kernel.parameters);
        match &parameters.find(|parameter| parameter.var == var)?.passing {
            Passing::Scratch { bytes, .. } => {
                Some((self.size_of(bytes)?, self.size(&self.module[var].ty)))
            }
            _ => None,
        }
    }
}

impl<'p> Runtime<'p> {
    /// Binds a launch's arguments. The finding says why it cannot be checked. The region must be translated.
    pub fn begin_ndrange(
        &mut self,
        region: usize,
        range: &NdRange,
        values: &[Value],
    ) -> Result<Result<Launch<'p>, Finding>> {
        let translated = self.plan.regions[region].as_ref().expect("it has been translated");
        let item = translated.region.work_item().expect("it is an OpenCL kernel");
        let skipped = |reason: &str| Ok(Err(unchecked(region, &translated.region.span, reason)));
        // `ACC_FIBRES` is enough for PoCL's largest groups.
        let is_emulated = self.context.memory.device.info().kind == DeviceKind::Emulator;
        let local = match range.choose_group(if is_emulated { 4096 } else { 1024 }) {
            Ok(local) => local,
            Err(reason) => return skipped(&reason),
        };
        let (gangs, lanes) = (volume(range.groups(local)), volume(local));
        let mut launch = Launch {
            descriptors: Default::default(),
            device: self.device_number(),
            number: region,
            module: &self.plan.modules[translated.module],
            translated,
            bound: Vec::new(),
            written: Vec::new(),
            reached: Vec::new(),
            is_confined: false,
            words: vec![0; item.inputs.len()],
            sizes: Sizes { gangs: Some(gangs), workers: Some(1), lanes: Some(lanes) },
            aliased: false,
            dangling: Vec::new(),
            held: Vec::new(),
            copies: Vec::new(),
        };
        let range = NdRange { local: Some(local), ..*range };
        for (input, capture) in item.inputs.iter().zip(&translated.region.captures) {
            let Some(bound) = self.bind_input(&mut launch, capture.var, input, &range, values)?
            else {
                self.end_ndrange(launch);
                return skipped(
                    "its arguments are not of the kinds and sizes that accscope expects",
                );
            };
            launch.bound.push(bound);
        }
        let reached = |written: bool| {
            let wanted = launch.captures().filter(|(_, binding, _)| binding.written || !written);
            merged(wanted.filter_map(|(.., bound)| bound.memory.clone()).collect())
        };
        (launch.reached, launch.written) = (reached(false), reached(true));
        // Where arguments overlap, all of them count as written.
        let is_written =
            |whole: &&Range<u64>| launch.written.iter().any(|range| whole.contains(&range.start));
        launch.written = launch.reached.iter().filter(is_written).cloned().collect();
        Ok(Ok(launch))
    }

    /// Called when another process has taken over the channel.
    pub fn begin_process(&mut self) {
        self.context.memory.is_image_mapped = false;
    }

    pub fn end_ndrange(&mut self, launch: Launch) {
        launch.copies.into_iter().for_each(|copy| self.context.memory.free(copy));
    }

    /// Binds one of the kernel's inputs. None if the argument does not suit the parameter.
    fn bind_input(
        &mut self,
        launch: &mut Launch,
        var: VarId,
        input: &KernelInput,
        range: &NdRange,
        values: &[Value],
    ) -> Result<Option<Bound>> {
        let ty = &launch.module[var].ty;
        let (size, is_scalar) = (launch.size(ty), ty.is_scalar());
        let word = |word: u64| Bound { argument: word.into(), ..Bound::default() };
        let mut memory = |bytes: &[u8]| -> Result<Bound> {
            let start = self.context.memory.allocate_data(size)?;
            launch.copies.push(start);
            self.context.memory.upload(start, bytes)?;
            Ok(Bound { memory: Some(start..start + size), ..word(start) })
        };
        Ok(Some(match *input {
            KernelInput::Dimensions => word(range.dimensions as u64),
            KernelInput::Offset(d) => word(range.offset[d]),
            KernelInput::GlobalSize(d) => word(range.global[d]),
            KernelInput::LocalSize(d) => word(range.local.map_or(1, |local| local[d])),
            KernelInput::Local => memory(&[])?,
            KernelInput::Constant(ref bytes) => memory(bytes)?,
            KernelInput::Value(position) => match values.get(position) {
                Some(Value::Bytes(bytes)) if bytes.len() as u64 == size && is_scalar => {
                    let mut argument = Argument::default();
                    argument.0[..bytes.len()].copy_from_slice(bytes);
                    Bound { argument, ..Bound::default() }
                }
                Some(Value::Bytes(bytes)) if bytes.len() as u64 == size => memory(bytes)?,
                _ => return Ok(None),
            },
            KernelInput::Buffer(position) => match values.get(position) {
                Some(Value::Buffer { range, access }) => {
                    Bound { memory: Some(range.clone()), access: *access, ..word(range.start) }
                }
                Some(Value::Null) => word(0),
                Some(Value::Bytes(bytes)) if bytes[..] == [0; 8] => word(0),
                _ => return Ok(None),
            },
            KernelInput::LocalCount(position, unit) => match values.get(position) {
                Some(Value::Local(bytes)) => word(bytes / unit.max(1)),
                _ => return Ok(None),
            },
        }))
    }
}

/// Sorts ranges, and joins those that overlap. Ranges that only touch stay apart, unlike in a `RangeSet`.
fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let overlaps = next.start < last.end;
        last.end = if overlaps { last.end.max(next.end) } else { last.end };
        overlaps
    });
    ranges
}
