//! How far a build has come, for a progress line.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::sync::lock;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum BuildStep {
    Preprocessing,
    Translating,
    CompilingHost,
    Linking,
    CompilingKernels,
}

/// A step, and how many of its files or kernels are done.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BuildProgress {
    pub step: BuildStep,
    pub done: usize,
    pub total: usize,
}

/// Is told of a build's progress, from any thread.
pub type BuildObserver<'a> = &'a (dyn Fn(BuildProgress) + Sync);

/// Counts what one step has done, and tells an observer each time.
pub struct StepCounter<'a> {
    progress: Mutex<BuildProgress>,
    observer: BuildObserver<'a>,
}

impl<'a> StepCounter<'a> {
    pub fn begin(step: BuildStep, total: usize, observer: BuildObserver<'a>) -> Self {
        let progress = BuildProgress { step, done: 0, total };
        observer(progress);
        Self { progress: progress.into(), observer }
    }

    pub fn add(&self, done: usize) {
        let mut progress = lock(&self.progress);
        progress.done += done;
        (self.observer)(*progress);
    }
}
