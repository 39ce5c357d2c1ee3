//! Whether an edit worked, from the runs before and after it.
//!
//! It did if its own finding is gone, the program got at least as far, and every error is either
//! an old one or one that the mended fault kept from being seen.

use anyhow::{Result, bail, ensure};

use super::Edit;
use crate::recording::{Finding, Kind, Outcome, Recording, Severity, Verdict};
use crate::source::Span;

/// The error says why the edit is no cure.
pub fn verify(edit: &Edit, finding: &Finding, before: &Recording, after: &Recording) -> Result<()> {
    let trial = Trial { edit, finding, before, after };
    if let Some(Outcome::Failed(errors)) = &after.outcome {
        let reason = errors.first().map_or("", |error| &error.message);
        bail!("the program cannot be checked: {reason}");
    }
    ensure!(!trial.survives(finding), "the finding remains");
    let errors = after.findings.iter().filter(|found| found.severity == Severity::Error);
    let mut unknown =
        errors.filter(|error| !before.findings.iter().any(|old| trial.is_same(old, error)));
    if let Some(error) = unknown.find(|error| !trial.was_hidden(error)) {
        bail!("a new error comes: {}", error.message);
    }
    trial.ends_no_worse()?;
    trial.reaches_as_far()
}

struct Trial<'a> {
    edit: &'a Edit,
    finding: &'a Finding,
    before: &'a Recording,
    after: &'a Recording,
}

impl Trial<'_> {
    fn leads_to(&self, old: &Span, new: &Span) -> bool {
        // A trial finds the headers of the current folder through `.`, which shows in their names.
        self.edit.follow(old).is_some_and(|old| {
            old.line == new.line
                && old.file.trim_start_matches("./") == new.file.trim_start_matches("./")
        })
    }

    fn is_same(&self, old: &Finding, new: &Finding) -> bool {
        let same_region = match (old.region, new.region) {
            (Some(old), Some(_)) => self.successor(old) == new.region || self.is_split(),
            _ => true,
        };
        (old.kind, old.severity, &old.variable) == (new.kind, new.severity, &new.variable)
            && self.leads_to(&old.span, &new.span)
            && same_region
    }

    fn is_split(&self) -> bool {
        self.after.regions.len() != self.before.regions.len()
    }

    fn survives(&self, old: &Finding) -> bool {
        self.after.findings.iter().any(|new| self.is_same(old, new))
    }

    /// The index that a region has after the edit.
    fn successor(&self, region: usize) -> Option<usize> {
        let old = &self.before.regions.get(region)?.span;
        self.after.regions.iter().position(|new| self.leads_to(old, &new.span))
    }

    fn was_hidden(&self, error: &Finding) -> bool {
        let Self { finding, before, after, .. } = *self;
        if finding.severity != Severity::Error || self.is_on_new_line(error) {
            return false;
        }
        if !before.ran_to_its_end() {
            return true;
        }
        let region = finding.region.and_then(|region| before.regions.get(region));
        let within = |span: &Span| {
            region.is_some_and(|region| {
                let file = &region.span.file;
                (region.span.line..=region.last_line)
                    .any(|line| self.leads_to(&Span { file: file.clone(), line }, span))
            })
        };
        let shares_region = error.region.is_some()
            && (error.region == finding.region.and_then(|region| self.successor(region))
                || within(&error.span));
        match error.kind {
            // Wrong values with no other cause in sight are how a wrong cure shows.
            Kind::Mismatch => after.findings.iter().any(|other| {
                (other.region, other.severity) == (error.region, Severity::Error)
                    && other.kind != Kind::Mismatch
            }),
            Kind::Crash | Kind::Unsupported => false,
            // Only the first read of a stale or unset value need have been reported.
            _ if (error.kind, &error.variable) == (finding.kind, &finding.variable) => true,
            // Another kind of fault in the variable that the edit touched is the edit's own doing,
            // unless the accesses were not made before.
            _ if error.variable == finding.variable => {
                shares_region && matches!(finding.kind, Kind::OutOfBounds | Kind::NotPresent)
            }
            _ => shares_region,
        }
    }

    fn is_on_new_line(&self, error: &Finding) -> bool {
        !self.leads_to(&self.edit.origin(&error.span), &error.span)
    }

    fn ends_no_worse(&self) -> Result<()> {
        use Outcome::*;
        match (&self.before.outcome, &self.after.outcome) {
            (_, None | Some(Interrupted { .. })) => bail!("the run was interrupted"),
            (Some(TimedOut { .. }), Some(TimedOut { .. })) => Ok(()),
            (_, Some(TimedOut { seconds, .. })) => {
                bail!("the program runs for over {seconds:.0} s")
            }
            (Some(Exited(0)), Some(Exited(code @ 1..))) => {
                bail!("the program exits with status {code}")
            }
            (Some(Exited(_)), Some(Killed(_) | Aborted)) => bail!("the program no longer finishes"),
            _ => Ok(()),
        }
    }

    /// A finding is also absent from code that never ran, as when the program needs its input.
    fn reaches_as_far(&self) -> Result<()> {
        let ran = |run: &Recording, region| run.verdict(region) != Verdict::NotRun;
        for (index, region) in self.before.regions.iter().enumerate() {
            let runs_again = self.successor(index).is_some_and(|index| ran(self.after, index));
            ensure!(
                runs_again || !ran(self.before, index),
                "the region at {} does not run, perhaps because a trial has no standard input",
                region.span
            );
        }
        Ok(())
    }
}
