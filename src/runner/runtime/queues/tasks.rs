//! Gives queues to tasks, which have dependences on data in their place.
//!
//! Each deferred task gets the next of a few queues, so two with no dependence between them are unordered unless
//! that many others have started meanwhile.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;

use super::SYNCHRONOUS;
use crate::model::api::TaskScope;
use crate::model::recording::profile::FIRST_TASK_QUEUE;
use crate::model::recording::{Finding, Kind};
use crate::runner::runtime::Runtime;
use crate::runner::runtime::channel::HostTask;
use crate::runner::runtime::location::Location;

const QUEUES: i32 = 32;

/// A device's number, and a queue on it.
type TaskId = (usize, i32);

#[derive(Default)]
pub struct Tasks {
    /// The position of the next task's queue.
    next: i32,
    /// The host's tasks that have started the work on each queue.
    unfinished: BTreeMap<TaskId, BTreeSet<HostTask>>,
    /// By the id of their parent and the address that their dependences name, since those order only siblings.
    users: HashMap<(u64, u64), Users>,
}

#[derive(Default)]
struct Users {
    writer: Option<TaskId>,
    /// Those that have started since.
    readers: BTreeSet<TaskId>,
}

impl Tasks {
    /// The tasks that must end before a child of `parent` with these dependences starts. Each is an address, and
    /// whether the task writes there.
    fn predecessors(&self, parent: HostTask, dependences: &[(u64, bool)]) -> BTreeSet<TaskId> {
        let known = dependences.iter().filter_map(|(address, writes)| {
            Some((self.users.get(&(parent.id, *address))?, *writes))
        });
        known
            .flat_map(|(users, writes)| {
                users.readers.iter().filter(move |_| writes).chain(&users.writer)
            })
            .copied()
            .collect()
    }

    fn defer(&mut self, parent: HostTask, device: usize, dependences: &[(u64, bool)]) -> i32 {
        let task = (device, FIRST_TASK_QUEUE + self.next);
        self.next = (self.next + 1) % QUEUES;
        self.unfinished.entry(task).or_default().insert(parent);
        for &(address, writes) in dependences {
            let users = self.users.entry((parent.id, address)).or_default();
            if writes {
                *users = Users { writer: Some(task), readers: BTreeSet::new() };
            } else {
                users.readers.insert(task);
            }
        }
        task.1
    }
}

/// Starts an operation on the selected device, after the tasks that it depends on.
pub fn begin_task(
    runtime: &mut Runtime,
    dependences: &[(u64, bool)],
    is_deferred: bool,
) -> Result<i32> {
    let (device, parent) = (runtime.device_number(), runtime.channel.origin().task);
    let before = runtime.environment.tasks.predecessors(parent, dependences).into_iter();
    let (here, elsewhere): (BTreeSet<_>, _) = before.partition(|task| task.0 == device);
    wait(runtime, elsewhere)?;
    let queue = if is_deferred {
        runtime.environment.tasks.defer(parent, device, dependences)
    } else {
        SYNCHRONOUS
    };
    let waits = Vec::from_iter(here.into_iter().map(|(_, queue)| queue));
    super::enqueue(runtime, queue, Some(&waits[..]).filter(|it| !it.is_empty())).map(|()| queue)
}

/// Makes the host wait for the tasks that one with this dependence follows.
pub fn await_dependence(runtime: &mut Runtime, dependence: (u64, bool)) -> Result<()> {
    let parent = runtime.channel.origin().task;
    wait(runtime, runtime.environment.tasks.predecessors(parent, &[dependence]))
}

pub fn await_tasks(runtime: &mut Runtime, scope: TaskScope) -> Result<()> {
    let waiter = runtime.channel.origin().task;
    let is_covered = |parent: &HostTask| match scope {
        TaskScope::Children => parent.id == waiter.id,
        TaskScope::Group => parent.group == waiter.group,
        TaskScope::Phase => (parent.team, parent.phase) == (waiter.team, waiter.phase),
        TaskScope::Team => parent.team == waiter.team,
    };
    let tasks = &mut runtime.environment.tasks;
    let awaited = tasks.unfinished.extract_if(.., |_, parents| parents.iter().any(is_covered));
    let awaited = awaited.map(|(task, _)| task).collect();
    if tasks.unfinished.is_empty() {
        *tasks = Tasks::default();
    }
    wait(runtime, awaited)
}

fn wait(runtime: &mut Runtime, tasks: BTreeSet<TaskId>) -> Result<()> {
    Vec::from_iter(tasks).chunk_by(|a, b| a.0 == b.0).try_for_each(|of_device| {
        let queues = Vec::from_iter(of_device.iter().map(|(_, queue)| *queue));
        runtime.on_device(of_device[0].0, |runtime| {
            super::enqueue(runtime, SYNCHRONOUS, Some(&queues))
        })
    })
}

/// The finding for a `nowait` at which the shim has made the host wait, since it would miss the program's own waits.
pub fn undeferred(location: &Location) -> Finding {
    let message = "the host has waited here despite `nowait`, so a missing wait is not checked";
    let note =
        "accscope sees the host's waits only in code that is compiled and linked with `-fopenmp`.";
    Finding { region: None, notes: vec![note.into()], ..location.finding(Kind::Skipped, message) }
}
