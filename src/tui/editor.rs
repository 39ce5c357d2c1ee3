//! The edits made from the interface: writes them, judges them by the next run, and takes them back.

use anyhow::Context;

use super::notice::Notice;
use crate::edit::{Edit, disk, verify};
use crate::recording::{Finding, Recording};
use crate::report::entry::Advice;
use crate::session::Options;

pub struct Editor {
    /// For the files as they now are.
    pub options: Options,
    /// The latest last.
    history: Vec<Step>,
    /// The finding that the latest edit is for and the run that found it, until it is judged.
    on_trial: Option<(Finding, Recording)>,
}

struct Step {
    title: String,
    edit: Edit,
    /// As they were before it.
    options: Options,
}

impl Editor {
    pub fn new(options: Options) -> Self {
        Self { options, history: Vec::new(), on_trial: None }
    }

    pub fn apply(
        &mut self,
        recording: &Recording,
        finding: usize,
        cure: usize,
    ) -> anyhow::Result<Notice> {
        let finding = &recording.findings[finding];
        let Advice { title, edit } = Advice::new(&finding.cures[cure], recording);
        let edit = edit.map_err(anyhow::Error::msg).context("make this change by hand")?;
        disk::apply(&edit)?;
        let notice = Notice::plain(format!("Applied: {title}. Running again to verify it."));
        let options = self.options.clone();
        self.options = options.clone().following(&edit);
        self.history.push(Step { title, edit, options });
        self.on_trial = Some((finding.clone(), recording.clone()));
        Ok(notice)
    }

    pub fn can_undo(&self) -> bool {
        !self.history.is_empty()
    }

    pub fn undo(&mut self) -> anyhow::Result<Notice> {
        let step = self.history.last().context("there is no edit to undo")?;
        disk::undo(&step.edit)?;
        let notice = Notice::plain(format!("Undone: {}.", step.title));
        self.options = step.options.clone();
        self.history.pop();
        self.on_trial = None;
        Ok(notice)
    }

    /// What a run that has just ended says of the edit before it, if there was one.
    pub fn judge(&mut self, after: &Recording) -> Option<Notice> {
        let (finding, before) = self.on_trial.take()?;
        let Step { title, edit, .. } = self.history.last()?;
        Some(match verify(edit, &finding, &before, after) {
            Ok(()) => Notice::good(format!("Verified: {title}.")),
            Err(reason) => Notice::bad(format!("Not verified, and u undoes it: {reason:#}.")),
        })
    }
}
