//! Carries out each kind of directive, up to its launch if it has one.

mod fallback;

use std::collections::HashMap;

use anyhow::Result;

pub use self::fallback::HostFallback;
use super::data::{self, BlockKey, Count, Item};
use super::location::Location;
use super::queues::tasks::{self, Tasks};
use super::queues::{self, SYNCHRONOUS};
use super::watch::ExposedWindows;
use super::{Runtime, Step, launch, portability};
use crate::compiler::directive::openacc;
use crate::model::ir::{Action, DataClause, Directive};

/// The choices and declarations that the program makes for all its threads and devices.
pub struct Environment {
    /// Whether the current device is the host, which runs regions in its own memory.
    pub is_on_host: bool,
    /// The address of each global that other files' regions use, by its key.
    pub exported: HashMap<u64, u64>,
    pub windows: ExposedWindows,
    pub tasks: Tasks,
}

impl Environment {
    pub fn new() -> Self {
        Self {
            is_on_host: openacc::api::starts_on_host(),
            exported: HashMap::new(),
            windows: ExposedWindows::default(),
            tasks: Tasks::default(),
        }
    }

    /// Whether a directive acts on the device.
    fn enables(&self, directive: &Directive, operands: &[u64]) -> bool {
        directive.condition.is_none_or(|condition| operands[condition.0] != 0)
            && (!self.is_on_host || matches!(directive.action, Action::Set { .. }))
    }
}

/// Makes the host the current device, or ends that.
pub fn set_on_host(runtime: &mut Runtime, is_on_host: bool) {
    runtime.environment.is_on_host = is_on_host;
    if let Some(tracker) = &mut runtime.tracker {
        // What a region does on the host is not watched.
        tracker.has_gaps |= is_on_host;
    }
}

pub fn execute<'p>(
    runtime: &mut Runtime<'p>,
    number: usize,
    mut operands: Vec<u64>,
) -> Result<Step<'p>> {
    let plan = runtime.plan;
    let directive = &plan.directives[number];
    runtime.location = Location::at(directive);
    let mut is_enabled = runtime.environment.enables(directive, &operands);
    if let Some(target) = directive.target.filter(|_| is_enabled) {
        is_enabled = runtime.select_target(operands[target.0])?;
    }
    let items = match is_enabled {
        true if let Some(items) = runtime.data_blocks.take_items(number, &operands) => items,
        true => data::evaluate_items(runtime, &directive.items, &operands)?,
        false => Vec::new(),
    };
    portability::check_sections(runtime, &directive.items, &items, &operands);
    let queue = directive.queue.filter(|_| is_enabled);
    let mut queue = queue.map_or(SYNCHRONOUS, |queue| operands[queue.0] as i32);
    // A region that its `if` clause keeps on the host still runs, and so still waits first.
    let takes_effect = is_enabled
        || matches!(directive.action, Action::Compute { .. }) && !runtime.environment.is_on_host;
    let mut waits: Option<Vec<i32>> = (directive.waits.as_ref().filter(|_| takes_effect))
        .map(|queues| queues.iter().map(|queue| operands[queue.0] as i32).collect());
    let named_device = directive.device.filter(|_| takes_effect).map(|number| operands[number.0]);
    let device = named_device.map_or(runtime.device_number(), |it| runtime.devices.resolve(it));
    if let Some(waits) = waits.take_if(|_| device != runtime.device_number()) {
        runtime.on_device(device, |runtime| queues::enqueue(runtime, SYNCHRONOUS, Some(&waits)))?;
    }
    if directive.deferral.is_some() || !directive.dependences.is_empty() {
        let dependences =
            directive.dependences.iter().map(|(address, writes)| (operands[address.0], *writes));
        let is_deferred = is_enabled && directive.deferral.is_some_and(|it| operands[it.0] != 0);
        if is_enabled && directive.deferral.is_some() && !is_deferred && runtime.tracker.is_some() {
            runtime.findings.push(tasks::undeferred(&runtime.location));
        }
        queue = tasks::begin_task(runtime, &Vec::from_iter(dependences), is_deferred)?;
    } else {
        queues::enqueue_or_retry(runtime, queue, waits.as_deref())?;
    }

    let mut answer = 0;
    match directive.action {
        Action::Compute { region, sizes } => {
            if let (Some(translated), true) = (&plan.regions[region], is_enabled) {
                let sizes = sizes.and_then(|size| Some((operands[size.0] as i64).max(1) as u64));
                let members = data::evaluate_items(runtime, &directive.members, &operands)?;
                let implicit =
                    data::evaluate_implicit_items(runtime, &directive.implicit, &operands)?;
                let items = [items, members, implicit];
                let launch = launch::begin(runtime, region, translated, items, operands, sizes)?;
                return Ok(Step::Launch(Box::new(launch)));
            }
            // The host does at once what was to come after the work in a queue.
            runtime.queues().wait_for(&[])?;
            runtime.queues().select(None)?;
            if is_enabled && !runtime.is_serial {
                HostFallback::begin(runtime, number, items)?;
            }
            runtime.answer(1, &[])?;
            return Ok(Step::OnHost(region));
        }
        Action::Data if items.iter().all(|item| item.clause != DataClause::UseDevice) => {
            let key = BlockKey::of(number, directive, std::mem::take(&mut operands));
            answer =
                data::enter_block(runtime, directive, queue, items, key.filter(|_| is_enabled))?;
        }
        Action::Data => {
            let mapped = items.iter().filter(|item| item.clause != DataClause::UseDevice);
            answer = data::enter_block(runtime, directive, queue, mapped.cloned().collect(), None)?;
            use_device_addresses(runtime, directive, &items, &mut operands)?
        }
        Action::EnterData => drop(data::enter(runtime, items, Count::Dynamic)?),
        Action::ExitData => data::exit(runtime, &items, Count::dynamic(directive.finalize))?,
        Action::Update => data::update(runtime, &items, directive.if_present)?,
        Action::HostData => use_device_addresses(runtime, directive, &items, &mut operands)?,
        Action::Set { queue, on_host } if is_enabled => {
            if let Some(number) = named_device {
                runtime.choose_device(number)?;
            }
            runtime.select_threads_device();
            if let Some(queue) = queue {
                runtime.context.queues.names.set_default(operands[queue.0] as i32);
            }
            if let Some(on_host) = on_host {
                set_on_host(runtime, on_host);
            }
        }
        Action::Shutdown if is_enabled => runtime.on_device(device, data::shut_down)?,
        Action::Set { .. } | Action::Shutdown | Action::Nothing => {}
    }
    runtime.answer(answer, &operands)?;
    Ok(Step::Done)
}

/// Replaces the host addresses among the `operands` of a `host_data` construct by the device's.
fn use_device_addresses(
    runtime: &mut Runtime,
    directive: &Directive,
    items: &[Item],
    operands: &mut [u64],
) -> Result<()> {
    let is_used =
        |(item, _): &(&Item, _)| item.clause == DataClause::UseDevice && !runtime.is_serial;
    for (item, written) in items.iter().zip(&directive.items).filter(is_used) {
        let base = &mut operands[written.base.0];
        match runtime.present().pointed_to(*base) {
            Some(mapping) => *base = mapping.translate(*base),
            None if directive.if_present
                || *base == 0
                || runtime.memory().allocation(*base).is_some() => {}
            None => return Err(data::not_present(runtime, item)),
        }
    }
    Ok(())
}
