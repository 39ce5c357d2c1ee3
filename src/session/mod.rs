//! One run of one program, as the front process sees it.

use std::sync::mpsc::Receiver;

use crate::recording::Event;

/// A run in progress. Dropping it ends the run and waits until its processes are gone.
pub struct Session {
    pub events: Receiver<Event>,
}

impl Session {
    /// Asks the run to end. An [`Event::Ended`] follows.
    pub fn interrupt(&self) {}
}
