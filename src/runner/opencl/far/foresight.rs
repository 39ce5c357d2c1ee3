//! What spares a call its round trip.
//!
//! References are counted here, and only the last release is sent. Answers that cannot change are
//! kept. A command that is like one that has succeeded is sent with no wait for its status.

use std::collections::HashMap;

use anyhow::Result;
use serde_bytes::ByteBuf;

use super::api::{self, cl};
use super::arguments::Errand;
use super::{Trip, Words};
use crate::device::opencl::{Argument, Call};

/// The far side holds on to commands until it can tell of their end. So after this many calls or
/// bytes, one is answered in any case.
const AHEAD: (u64, u64) = (4096, 256 << 20);
const REMEMBERED: usize = 4096;

#[derive(Default)]
pub struct Foresight {
    references: HashMap<u64, u64>,
    times: HashMap<u64, [u64; 4]>,
    /// The outputs of calls that have succeeded, by their names and what decides that.
    precedents: HashMap<(String, Vec<u64>), Vec<ByteBuf>>,
    ahead: (u64, u64),
}

impl Foresight {
    pub fn count(&mut self, object: u64, references: u64) {
        self.references.insert(object, references);
    }

    pub fn is_alive(&self, object: u64) -> bool {
        self.references.contains_key(&object)
    }

    pub fn note_times(&mut self, event: u64, times: Option<[u64; 4]>) {
        self.times.extend(times.filter(|_| self.is_alive(event)).map(|times| (event, times)));
    }

    pub fn forget(&mut self, object: u64) {
        self.references.remove(&object);
        self.times.remove(&object);
        if object.is_multiple_of(2) {
            self.precedents.retain(|(_, words), _| !words.contains(&object));
        }
    }

    /// What decides whether a call succeeds, if that is known here. Lists of events have been checked.
    fn essence(&self, Errand { name, words, arguments, .. }: &Errand) -> Option<Vec<u64>> {
        let small = |at: usize| u64::from(words[at] as u32);
        let given = |at: usize| match &arguments[at] {
            Argument::In(bytes) => api::words(bytes),
            _ => Vec::new(),
        };
        let is_set = |at: usize| u64::from(words[at] != 0);
        let mut essence = match name.strip_prefix("cl")? {
            "GetPlatformInfo" | "GetDeviceInfo" => {
                vec![words[0], small(1), words[2], is_set(3), is_set(4)]
            }
            "GetMemObjectInfo" if small(1) == cl::MEM_SIZE => {
                vec![words[0], words[2], is_set(3), is_set(4)]
            }
            "GetKernelWorkGroupInfo" if small(2) == cl::KERNEL_COMPILE_WORK_GROUP_SIZE => {
                vec![words[0], words[1], words[3], is_set(4), is_set(5)]
            }
            "Flush" | "EnqueueMarkerWithWaitList" | "EnqueueBarrierWithWaitList" => vec![words[0]],
            "SetKernelArg" => {
                // A parameter that takes an object has never taken any other word.
                let kind =
                    given(3).first().map(|&word| if self.is_alive(word) { 2 } else { word.min(1) });
                [words[0], small(1), words[2], is_set(3)].into_iter().chain(kind).collect()
            }
            "EnqueueNDRangeKernel" => {
                let (global, local) = (given(4), given(5));
                let fits = |(d, &size): (usize, &u64)| {
                    (1..1 << 16).contains(&size.div_ceil(local.get(d).map_or(1, |&own| own.max(1))))
                        && local.get(d).is_some_and(|&own| size.is_multiple_of(own))
                };
                let is_plain = !global.is_empty() && global.iter().enumerate().all(fits);
                let global = if is_plain { vec![u64::MAX] } else { global };
                [vec![words[0], words[1], small(2), is_set(3), is_set(4), is_set(5)], local, global]
                    .concat()
            }
            "EnqueueTask" => words[..2].to_vec(),
            // Their bounds have been checked.
            "EnqueueReadBuffer" if small(2) == 0 => vec![words[0], words[1], is_set(4), is_set(5)],
            "EnqueueWriteBuffer" => vec![words[0], words[1], is_set(4), is_set(5)],
            "EnqueueCopyBuffer" => words[..6].to_vec(),
            "EnqueueFillBuffer" => [&words[..2], &[is_set(2)], &words[3..6]].concat(),
            _ => return None,
        };
        let list = super::wait_list(name);
        essence.extend(list.map(|at| u64::from((small(at) == 0) == (words[at + 1] == 0))));
        Some(essence)
    }
}

impl Trip<'_> {
    /// Whether the call has been answered here.
    pub(super) fn recall(&mut self, name: &str, words: &Words) -> Result<bool> {
        let Foresight { references, times, .. } = &mut self.state.foresight;
        match references.get_mut(&words[0]) {
            Some(count) if name.starts_with("clRetain") => *count += 1,
            Some(count @ 2..) if name.starts_with("clRelease") => *count -= 1,
            Some(_) if name == "clGetEventProfilingInfo" && words[2] >= 8 => {
                let which = (words[1] as u32).wrapping_sub(cl::PROFILING_QUEUED as u32);
                let time = times.get(&words[0]).and_then(|times| times.get(which as usize));
                let Some(&time) = time else { return Ok(false) };
                self.write(words[3], &time.to_ne_bytes())?;
                self.write(words[4], &8_u64.to_ne_bytes())?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Gives a call's result and outputs, by the shortest way.
    pub(super) fn dispatch(&mut self, errand: &mut Errand) -> Result<(u64, Vec<ByteBuf>)> {
        let Errand { name, words, .. } = *errand;
        let is_idle = self.state.host.arriving.is_empty() && self.state.gates.is_empty();
        let own = &mut self.state.foresight;
        let key = own.essence(errand).map(|essence| (name.to_owned(), essence));
        let precedent = key.as_ref().and_then(|key| own.precedents.get(key));
        if let Some(outputs) = precedent.filter(|_| name.starts_with("clGet")) {
            return Ok((0, outputs.clone()));
        }
        let is_release = name.starts_with("clRelease");
        let is_sure = precedent.is_some() || (is_release && own.is_alive(words[0]));
        // The end of a write that blocks tells the program that earlier reads have ended.
        let tells = name == "clEnqueueWriteBuffer" && !errand.lingers() && !is_idle;
        own.ahead.0 += 1;
        own.ahead.1 += if errand.lingers() { errand.size() } else { 0 };
        let is_answered = !is_sure || tells || own.ahead.0 > AHEAD.0 || own.ahead.1 > AHEAD.1;
        if is_answered {
            own.ahead = (0, 0);
        }
        if is_release {
            self.state.forget(words[0]);
        }
        let arguments = std::mem::take(&mut errand.arguments);
        let (result, outputs) = self.send(Call { name: name.into(), arguments, is_answered })?;
        let precedents = &mut self.state.foresight.precedents;
        if let Some(key) = key.filter(|_| is_answered && result as i32 == 0) {
            if precedents.len() == REMEMBERED {
                precedents.clear();
            }
            precedents.insert(key, outputs.clone());
        }
        Ok((result, outputs))
    }
}
