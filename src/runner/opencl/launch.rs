//! Launches of kernels. The program's own device runs each one, unless that could do harm.

use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;

use super::api::{self, Api, Word, cl, granted};
use super::buffers::{Buffer, overlap};
use super::commands::{Command, Queue, wait_list};
use super::hazards::Use;
use super::link::{Call, Order};
use super::programs::{Given, Kernel, Routine};
use super::sides::Real;
use crate::check::{Checked, Sides};
use crate::recording::{Finding, Kind};
use crate::runner::Server;
use crate::runtime::Launch;
use crate::runtime::ndrange::{Access, NdRange, Value};

/// A launch that the program asks for.
pub struct Request {
    pub routine: Rc<Routine>,
    pub arguments: Vec<Given>,
    pub queue: Queue,
    pub range: NdRange,
    /// The arguments that are buffers, each with its position and its handle.
    pub buffers: Vec<(usize, u64, Buffer)>,
}

pub fn is_launch(call: &Call) -> bool {
    matches!(&*call.name, "clEnqueueNDRangeKernel" | "clEnqueueTask")
}

impl Request {
    pub fn items(&self) -> u64 {
        self.range.global.into_iter().fold(1, u64::saturating_mul)
    }

    /// The arguments, with each buffer at the addresses that `place` gives it.
    pub fn values(
        &self,
        place: impl Fn(&Buffer) -> Option<Range<u64>>,
    ) -> Result<Vec<Value>, &'static str> {
        let value = |(position, given): (usize, &Given)| match given {
            Given::Bytes(bytes) => Ok(Value::Bytes(bytes.clone())),
            Given::Nothing(_) if self.routine.buffers.contains(&position) => Ok(Value::Null),
            Given::Nothing(size) => Ok(Value::Local(*size)),
            Given::SharedVirtualMemory => Err("it uses shared virtual memory"),
            Given::Buffer(..) => {
                let found = self.buffers.iter().find(|(own, ..)| *own == position);
                let (.., buffer) = found.ok_or("one of its buffers has been released")?;
                let range =
                    place(buffer).ok_or("the device has no room for copies of its buffers")?;
                Ok(Value::Buffer { range, access: buffer.access })
            }
        };
        self.arguments.iter().enumerate().map(value).collect()
    }
}

impl<'a> Server<'a> {
    /// None if the runtime is sure to refuse it, or if its range is empty, which OpenCL 2.1 allows.
    pub(super) fn request(&mut self, call: &Call) -> Result<Option<Request>> {
        let mut range =
            NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
        if call.name == "clEnqueueNDRangeKernel" {
            let (dimensions @ 1..=3, 1..) = (call.small(2), call[4]) else { return Ok(None) };
            let mut sizes = |position: usize, rest: u64| -> Result<[u64; 3]> {
                let given = self.link().words(call[position], dimensions)?;
                Ok(std::array::from_fn(|d| given.get(d).copied().unwrap_or(rest)))
            };
            let (offset, global, local) = (sizes(3, 0)?, sizes(4, 1)?, sizes(5, 1)?);
            let local = (call[5] != 0).then_some(local);
            range = NdRange { dimensions: dimensions as usize, offset, global, local };
        }
        let super::State { programs, queues, buffers, .. } = &self.opencl;
        let known = || {
            let Kernel { routine, arguments } = programs.kernels.get(&call[1])?.clone();
            let arguments: Vec<Given> = arguments.into_iter().collect::<Option<_>>()?;
            let live = arguments.iter().enumerate().filter_map(|(position, given)| {
                let Given::Buffer(handle, store) = given else { return None };
                let buffer = buffers.handles.get(handle).filter(|own| own.store == *store)?;
                Some((position, *handle, buffer.clone()))
            });
            let (buffers, queue) = (live.collect(), queues.handles.get(&call[0])?.clone());
            Some(Request { routine, arguments, queue, range, buffers })
        };
        Ok(known().filter(|request| request.items() > 0))
    }

    pub(super) fn before_launch(&mut self, call: &Call) -> Result<Order> {
        let Some(mut request) = self.request(call)? else { return Ok(Order::Proceed) };
        let region = request.routine.region;
        let is_checked = self.is_checked(region, self.tallies[region].launches + 1);
        let is_mirrored =
            (is_checked || self.replayer.is_some()) && request.routine.directive.is_ok();
        if !is_mirrored && !self.wants_sample(&request) {
            return Ok(Order::Proceed);
        }
        if !self.opencl.queues.gates.is_empty() {
            return Ok(self.pass_over(&request, "it may have to wait for a user event"));
        }
        if let Some(queue) = self.next_to_drain(call)? {
            return Ok(Order::Drain(queue));
        }
        if !self.fits_device(call, &mut request)? {
            return Ok(self.pass_over(&request, "its groups do not suit the device"));
        }
        if !is_mirrored {
            return self.take_sample(call, &request).map(|()| Order::Proceed);
        }
        let values = match request.values(|buffer| self.opencl.buffers.mirror(buffer)) {
            Ok(values) => values,
            Err(reason) => return Ok(self.pass_over(&request, reason)),
        };
        for (_, handle, _) in &request.buffers {
            if granted(self.fetch(call[0], *handle))?.is_err() {
                return Ok(self.pass_over(&request, "its buffers cannot be read"));
            }
        }
        match self.runtime.begin_ndrange(region, &request.range, &values)? {
            Ok(launch) => self.launch_mirrored(call, &request, launch, is_checked),
            Err(finding) => {
                self.opencl.excuse = Some(finding);
                Ok(Order::Proceed)
            }
        }
    }

    /// The reason is told only if the runtime takes the launch.
    fn pass_over(&mut self, request: &Request, reason: &str) -> Order {
        let region = request.routine.region;
        let message = format!("this launch is not checked, because {reason}");
        let finding =
            Finding::new(Kind::Skipped, self.opencl.regions[region].span.clone(), message);
        self.opencl.excuse = Some(Finding { region: Some(region), ..finding });
        Order::Proceed
    }

    /// It also fills in the size of group that the kernel requires, if the program has left that out.
    fn fits_device(&mut self, call: &Call, request: &mut Request) -> Result<bool> {
        let (device, mut link) = (request.queue.device_handle, self.link());
        let question = [call[1], device, cl::KERNEL_COMPILE_WORK_GROUP_SIZE];
        let Ok(required) = granted(link.info("clGetKernelWorkGroupInfo", &question))? else {
            return Ok(false);
        };
        let required = api::words(&required).as_array().copied().filter(|sizes| *sizes != [0; 3]);
        request.range.local = request.range.local.or(required);
        let most = link.number("clGetDeviceInfo", &[device, cl::DEVICE_MAX_WORK_GROUP_SIZE])?;
        Ok(request.range.local.is_none_or(|local| {
            local.into_iter().fold(1, u64::saturating_mul) <= most
                && required.is_none_or(|own| own == local)
        }))
    }

    /// Runs the launch for the program, with the checks and the debugger around it.
    fn launch_mirrored(
        &mut self,
        call: &Call,
        request: &Request,
        launch: Launch<'a>,
        is_checked: bool,
    ) -> Result<Order> {
        let region = launch.number;
        self.count(region, Some(region), |tally| tally.launches += 1);
        let ordinal = self.tallies[region].launches;
        self.publish();
        if let (Some(replayer), Ok(directive)) = (&mut self.replayer, &request.routine.directive) {
            replayer.before_directive(&mut self.runtime, *directive)?;
            replayer.before_launch(&mut self.runtime, &launch, ordinal)?;
        }
        let mirrors = request.buffers.iter().filter_map(|(_, handle, buffer)| {
            let mirror = self.opencl.buffers.mirror(buffer)?;
            launch.written.iter().any(|own| overlap(own, &mirror)).then_some((*handle, mirror))
        });
        let mut sides = Real {
            written: mirrors.collect(),
            call,
            request,
            far: self.opencl.far.clone(),
            reference: self.reference(&request.queue.device),
            status: None,
            changed: Vec::new(),
            seeks_changes: self.opencl.schedule.is_concurrent && is_checked,
        };
        let checked = if is_checked {
            self.checker.check_on(&mut sides, &mut self.runtime, &launch, ordinal)?
        } else {
            Checked { time: sides.on_device(&mut self.runtime, &launch)?, ..Checked::default() }
        };
        let Real { written, status, changed, .. } = sides;
        if let Some(Err(refusal)) = status {
            self.count(region, None, |tally| tally.launches -= 1);
            self.refused(call, refusal)?;
            self.replayer
                .iter_mut()
                .try_for_each(|own| own.after_launch(&mut self.runtime, None))?;
            self.may_have_written(request)?;
            self.runtime.end_ndrange(launch);
            return Ok(Order::Done(refusal.0));
        }
        let goes_on_from_cpu =
            self.checks.as_ref().is_some_and(|own| own.options.continue_from_cpu);
        let withheld = is_checked && !checked.ran;
        if withheld || (goes_on_from_cpu && !checked.findings.is_empty()) {
            self.write_back(call, &written, withheld)?;
        }
        let command = self.enqueued(call)?;
        self.touch_arguments(&command, request, &written, &changed);
        if !is_checked {
            self.may_have_written(request)?;
        }
        self.conclude(&launch, ordinal, is_checked, checked)?;
        self.runtime.end_ndrange(launch);
        if let Some(event) = command.event.filter(|_| self.is_own_event(call)) {
            self.on_object("clReleaseEvent", event)?;
        }
        Ok(Order::Done(0))
    }

    /// Gives the real buffers what the mirrors hold. A launch that was `withheld` still needs an event.
    fn write_back(
        &mut self,
        call: &Call,
        written: &[(u64, Range<u64>)],
        withheld: bool,
    ) -> Result<()> {
        for (handle, mirror) in written {
            let mut bytes = vec![0; (mirror.end - mirror.start) as usize];
            self.runtime.seat.memory.device.download(mirror.start, &mut bytes)?;
            self.link().write([call[0], *handle, 0], &bytes)?;
        }
        if let Some(at) = wait_list(&call.name).filter(|_| withheld) {
            let arguments = [call[0], 0, 0, call[at + 2]];
            self.link().order("clEnqueueMarkerWithWaitList", &mut arguments.map(Word))?;
        }
        Ok(())
    }

    fn touch_arguments(
        &mut self,
        command: &Command,
        request: &Request,
        written: &[(u64, Range<u64>)],
        changed: &[(u64, Range<u64>)],
    ) {
        for (_, handle, buffer) in &request.buffers {
            let part = changed.iter().find(|(own, _)| own == handle);
            match part.and_then(|(_, part)| buffer.part(part.start, part.end - part.start)) {
                Some(part) => self.touch(command, buffer, part, Use::Write),
                None => self.touch(command, buffer, buffer.range.clone(), Use::KernelRead),
            }
            if written.iter().any(|(own, _)| own == handle) {
                self.opencl.buffers.store(buffer).known.clear();
            }
        }
    }

    fn may_have_written(&mut self, request: &Request) -> Result<()> {
        let mut writable =
            request.buffers.iter().filter(|(.., own)| own.access != Access::ReadOnly);
        writable.try_for_each(|(.., buffer)| self.overwritten(buffer, buffer.range.clone()))
    }

    /// The runtime has taken a launch that the program made itself.
    pub(super) fn launched(&mut self, command: &Command, call: &Call) -> Result<()> {
        let Some(request) = self.request(call)? else {
            let own = command.event.filter(|_| self.is_own_event(call));
            return own.map_or(Ok(()), |event| self.on_object("clReleaseEvent", event));
        };
        self.count(request.routine.region, None, |tally| tally.launches += 1);
        let excuse = request.routine.directive.clone().err().or(self.opencl.excuse.take());
        self.runtime.findings.extend(excuse.filter(|_| self.checks.is_some()));
        self.may_have_written(&request)?;
        self.count_for_trials(&request);
        self.meter_launch(command, call, &request)
    }
}
