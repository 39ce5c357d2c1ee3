//! What all of the `clEnqueue` functions share: queues, events, and what the host waits for.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use anyhow::Result;

use super::api::{Api, Device, cl};
use super::call::{Call, blocks, wait_list};
use super::order::{Clock, Role, Stamp};
use crate::recording::{DeviceInfo, DeviceKind, Event};
use crate::runner::Server;
use crate::source::Span;

#[derive(Default)]
pub struct Queues {
    pub handles: HashMap<u64, Queue>,
    /// Those that may have work left. The runner holds a reference to each.
    pub busy: BTreeSet<u64>,
    made: i32,
    /// The user events that have no status yet, so that waiting for a queue could take for ever.
    pub gates: BTreeSet<u64>,
    pub has_had_gates: bool,
}

#[derive(Clone)]
pub struct Queue {
    /// From 1.
    pub number: i32,
    pub device: Rc<Device>,
    pub device_handle: u64,
}

/// A command that the runtime has taken.
pub struct Command {
    pub queue: u64,
    pub span: Span,
    pub stamp: Stamp,
    /// All that has ended once it has.
    pub clock: Clock,
    pub event: Option<u64>,
    pub blocks: bool,
}

impl Server<'_> {
    /// Has a queue that is about to be made take times.
    pub(super) fn ask_for_times(&mut self, call: &mut Call) -> Result<()> {
        if call.name == "clCreateCommandQueue" {
            call.set(2, call[2] | cl::QUEUE_PROFILING);
            return Ok(());
        }
        let (mut link, mut list) = (self.link(), vec![cl::QUEUE_PROPERTIES, cl::QUEUE_PROFILING]);
        for address in (call[2]..).step_by(16).take(if call[2] == 0 { 0 } else { 32 }) {
            let Some(key @ 1..) = link.word(address)? else { break };
            match link.word(address + 8)?.unwrap_or(0) {
                value if key == cl::QUEUE_PROPERTIES => list[1] |= value,
                value => list.extend([key, value]),
            }
        }
        list.push(0);
        call.set(2, link.leave(&list));
        Ok(())
    }

    pub(super) fn queue_made(&mut self, call: &Call) -> Result<()> {
        let (handle, mut api) = (call.result(), self.api());
        let device = Rc::new(api.device(call[1])?);
        let properties = api.number("clGetCommandQueueInfo", &[handle, cl::QUEUE_PROPERTIES])?;
        self.opencl.loader = self.link().locate(0)?.0;
        if !std::mem::replace(&mut self.opencl.has_device, true) {
            let (name, kind) = (device.name.clone(), DeviceKind::OpenCl);
            self.tell(Event::Device(DeviceInfo {
                kind,
                name,
                fallback: None,
                host: self.far_host(),
            }));
        }
        let queues = &mut self.opencl.queues;
        queues.made += 1;
        queues
            .handles
            .insert(handle, Queue { number: queues.made, device, device_handle: call[1] });
        self.opencl.schedule.open(handle, properties & cl::QUEUE_OUT_OF_ORDER != 0);
        Ok(())
    }

    /// The runner lets go too, if no work is left that it would have to wait for.
    pub(super) fn queue_released(&mut self, queue: u64) -> Result<()> {
        let is_done = self.opencl.schedule.is_idle(queue) && self.opencl.queues.busy.remove(&queue);
        if is_done { self.on_object("clReleaseCommandQueue", queue) } else { Ok(()) }
    }

    /// Places a command among the others.
    pub(super) fn enqueued(&mut self, call: &Call) -> Result<Command> {
        let (queue, span, position) = (call[0], self.site(call)?, wait_list(&call.name));
        let mut link = self.link();
        let waits = position.map(|at| link.words(call[at + 1], call.small(at))).transpose()?;
        let (role, event) = match &call.name["clEnqueue".len()..] {
            "Marker" => (Role::Marker, call[1]),
            "Barrier" | "WaitForEvents" => (Role::Barrier, 0),
            "MarkerWithWaitList" => (Role::Marker, call[3]),
            "BarrierWithWaitList" => (Role::Barrier, call[3]),
            _ => (Role::Plain, position.map_or(0, |at| call[at + 2])),
        };
        let (event, blocks) = (link.word(event)?, blocks(call));
        let schedule = &mut self.opencl.schedule;
        let (stamp, clock) = schedule.enqueue(queue, role, &waits.unwrap_or_default());
        event.into_iter().for_each(|event| schedule.name(event, clock.clone()));
        if blocks {
            schedule.host_saw(&clock);
        } else if self.opencl.queues.busy.insert(queue) {
            self.on_object("clRetainCommandQueue", queue)?;
        }
        Ok(Command { queue, span, stamp, clock, event, blocks })
    }

    /// Notes what a call that is no command tells the host.
    pub(super) fn host_learns(&mut self, call: &Call) -> Result<()> {
        let events = match &*call.name {
            "clFinish" => {
                self.opencl.schedule.host_saw_queue(call[0]);
                Vec::new()
            }
            "clWaitForEvents" => self.link().words(call[1], call.small(0))?,
            "clGetEventInfo" => {
                let is_status = call.small(1) == cl::EVENT_COMMAND_EXECUTION_STATUS;
                let is_complete = is_status && self.link().bytes(call[3], 4)? == [0; 4];
                Vec::from_iter(is_complete.then_some(call[0]))
            }
            // An event has times once it is complete. When a callback comes is not followed.
            _ => vec![call[0]],
        };
        events.into_iter().for_each(|event| self.opencl.schedule.host_saw_event(event));
        self.release_host_memory()?;
        self.collect_times()
    }

    /// A queue that must be drained before the runner can read buffers, if any is left.
    pub(super) fn next_to_drain(&mut self, call: &Call) -> Result<Option<u64>> {
        if let Some(drained) = self.opencl.draining.remove(&call.event_room()) {
            self.on_object("clReleaseCommandQueue", drained)?;
        }
        let next = self.opencl.queues.busy.pop_first();
        self.opencl.draining.extend(next.map(|queue| (call.event_room(), queue)));
        Ok(next)
    }
}
