//! Launches of kernels. The program's own device runs each one, unless that could do harm.

use std::ops::Range;

use anyhow::Result;

use super::api::{self, Api, Word, cl, granted};
use super::call::{Call, Order, wait_list};
use super::commands::Command;
use super::hazards::Use;
use super::request::Request;
use super::sides::Real;
use crate::check::{Checked, Sides};
use crate::ranges::overlap;
use crate::runner::Server;
use crate::runtime::Launch;
use crate::runtime::ndrange::{Access, unchecked};

impl<'a> Server<'a> {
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
        self.opencl.excuse = Some(unchecked(region, &self.opencl.regions[region].span, reason));
        Order::Proceed
    }

    /// It also fills in the size of group that the kernel requires, if the program has left that out.
    fn fits_device(&mut self, call: &Call, request: &mut Request) -> Result<bool> {
        let (device, mut api) = (request.queue.device_handle, self.api());
        let question = [call[1], device, cl::KERNEL_COMPILE_WORK_GROUP_SIZE];
        let Ok(required) = granted(api.info("clGetKernelWorkGroupInfo", &question))? else {
            return Ok(false);
        };
        let required = api::words(&required).as_array().copied().filter(|sizes| *sizes != [0; 3]);
        request.range.local = request.range.local.or(required);
        let most = api.number("clGetDeviceInfo", &[device, cl::DEVICE_MAX_WORK_GROUP_SIZE])?;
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
            self.api().write([call[0], *handle, 0], &bytes)?;
        }
        if let Some(at) = wait_list(&call.name).filter(|_| withheld) {
            let arguments = [call[0], 0, 0, call[at + 2]];
            self.api().order("clEnqueueMarkerWithWaitList", &mut arguments.map(Word))?;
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
