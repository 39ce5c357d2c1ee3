//! Launches that are kept, to be tried in other ways once the program has ended.

use anyhow::Result;

use super::launch::Request;
use super::link::Call;
use crate::runner::Server;
use crate::tune;

#[derive(Default)]
pub struct Trials {}

impl Trials {
    pub fn new(_advises: bool, _tune: Option<tune::Options>) -> Self {
        Self {}
    }
}

impl Server<'_> {
    pub(super) fn wants_sample(&self, _request: &Request) -> bool {
        false
    }
    pub(super) fn take_sample(&mut self, _call: &Call, _request: &Request) -> Result<()> {
        Ok(())
    }
    pub(super) fn count_for_trials(&mut self, _request: &Request) {}
    pub(super) fn run_trials(&mut self) -> Result<()> {
        Ok(())
    }
}
