//! Whether an edit worked, from the findings of the runs before and after it.
//!
//! It did if its own findings are gone, the program got at least as far, and every error is either
//! an old one or one that a fixed fault kept from being seen. `proof` then verifies the results.

use anyhow::{Result, bail, ensure};

use crate::base::source::Span;
use crate::compiler::edit::Edit;
use crate::model::recording::{Finding, Kind, Outcome, Recording, Region, Severity, Verdict};

/// The error says why the edit is no fix of these findings. An edit for speed has none.
pub fn verify(
    edit: &Edit,
    fixed: &[&Finding],
    before: &Recording,
    after: &Recording,
) -> Result<()> {
    let trial = Trial { edit, before, after };
    if let Some(Outcome::Failed(errors)) = &after.outcome {
        let reason = errors.first().map_or("", |error| &error.message);
        bail!("the program cannot be checked: {reason}");
    }
    let remains = |finding: &&Finding| survivor(edit, finding, before, after).is_some();
    ensure!(!fixed.iter().any(remains), "the finding remains");
    let errors = after.findings.iter().filter(|found| found.severity == Severity::Error);
    let mut unknown =
        errors.filter(|error| !before.all_places().any(|old| trial.is_same(old, error)));
    // What one fix does to its own variable is not excused by the fix of another.
    let was_masked = |error: &Finding| {
        let is_touched = fixed.iter().any(|finding| finding.variable == error.variable);
        let mut causes =
            fixed.iter().filter(|finding| !is_touched || finding.variable == error.variable);
        causes.any(|cause| trial.masked(cause, error))
    };
    if let Some(error) = unknown.find(|error| !was_masked(error)) {
        bail!("a new error comes: {}", error.message);
    }
    trial.ends_no_worse()?;
    trial.reaches_as_far(fixed.is_empty())
}

/// The finding as it is after the edit, if it is still there.
pub fn survivor<'a>(
    edit: &Edit,
    finding: &Finding,
    before: &Recording,
    after: &'a Recording,
) -> Option<&'a Finding> {
    let trial = Trial { edit, before, after };
    after.all_places().find(|new| trial.is_same(finding, new))
}

struct Trial<'a> {
    edit: &'a Edit,
    before: &'a Recording,
    after: &'a Recording,
}

impl Trial<'_> {
    fn leads_to(&self, old: &Span, new: &Span) -> bool {
        self.edit
            .follow(old)
            .is_some_and(|old| old.line == new.line && is_same_file(&old.file, &new.file))
    }

    fn is_same(&self, old: &Finding, new: &Finding) -> bool {
        let same_region = || match (old.region, new.region) {
            (Some(old), Some(new)) => self.successors(old).any(|part| part == new),
            _ => true,
        };
        (old.kind, old.severity, &old.variable) == (new.kind, new.severity, &new.variable)
            && self.leads_to(&old.span, &new.span)
            && same_region()
    }

    /// The regions that one has become: itself, or its parts.
    fn successors(&self, region: usize) -> impl Iterator<Item = usize> {
        let is_part = move |new: &Region| {
            self.before.regions.get(region).is_some_and(|old| {
                let origin = self.edit.origin(&Span { line: new.span.line, ..old.span.clone() });
                is_same_file(&old.span.file, &new.span.file)
                    && (old.span.line..=old.last_line).contains(&origin.line)
            })
        };
        (0..self.after.regions.len()).filter(move |&index| is_part(&self.after.regions[index]))
    }

    /// Whether a finding that is now fixed may have kept an error from being seen.
    fn masked(&self, finding: &Finding, error: &Finding) -> bool {
        let Self { before, after, .. } = *self;
        if finding.severity != Severity::Error || self.is_on_new_line(error) {
            return false;
        }
        let mut parts = finding.region.into_iter().flat_map(|region| self.successors(region));
        let shares_region = parts.any(|part| error.region == Some(part));
        match error.kind {
            // The finding may be gone only because its check was not made.
            Kind::Skipped if shares_region => false,
            _ if !before.ran_to_its_end() => true,
            Kind::Skipped => finding.region.is_none() && before.nothing_checked().is_some(),
            // Wrong values with no other cause in sight are how a wrong fix shows.
            Kind::Mismatch => after.all_places().any(|other| {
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

    /// A finding is also absent from code that never ran, and from a loop that ran no times. An edit
    /// for speed may move a region's lines into another, which only the results can judge.
    fn reaches_as_far(&self, is_for_speed: bool) -> Result<()> {
        let ran = |run: &Recording, region| run.verdict(region) != Verdict::NotRun;
        for (index, Region { span, last_line, tally, .. }) in self.before.regions.iter().enumerate()
        {
            let is_removed = |line| self.edit.follow(&Span { line, ..span.clone() }).is_none();
            if is_for_speed && (span.line..=*last_line).any(is_removed) {
                continue;
            }
            let parts: Vec<usize> = self.successors(index).collect();
            let runs_again = parts.iter().any(|&part| ran(self.after, part));
            ensure!(runs_again || !ran(self.before, index), "the region at {span} does not run");
            let iterates = parts.iter().any(|&part| self.after.regions[part].tally.iterations > 0);
            ensure!(iterates || tally.iterations == 0, "the loops at {span} run no times");
        }
        Ok(())
    }
}

/// A trial finds the headers of the current folder through `.`, which shows in their names.
pub(super) fn is_same_file(a: &str, b: &str) -> bool {
    a.trim_start_matches("./") == b.trim_start_matches("./")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::recording::{Change, Event, Fix, Tally};

    fn at(line: u32) -> Span {
        Span { file: "a.c".into(), line }
    }

    fn found(kind: Kind, line: u32, variable: &str) -> Finding {
        let finding = Finding::new(kind, at(line), kind.name());
        Finding { region: Some(0), variable: Some(variable.into()), ..finding }
    }

    fn run(findings: Vec<Finding>, outcome: Outcome) -> Recording {
        let tally = Tally { launches: 1, checked: 1, ..Tally::default() };
        let (construct, function) = Default::default();
        let regions = vec![Region { span: at(1), last_line: 5, construct, function, tally }];
        let mut run = Recording { regions, findings, outcome: Some(outcome), ..Default::default() };
        run.apply(Event::Source(
            "a.c".into(),
            "#pragma acc parallel\n{\nx++;\ny++;\n}\nz;\n".into(),
        ));
        run
    }

    /// Verifies an `atomic` for the race on `x`, which moves the lines from 3 on down by one.
    fn verdict_of(others: &[Finding], ended: Outcome, after: &Recording) -> String {
        let race = found(Kind::Race, 3, "x");
        let before = run([std::slice::from_ref(&race), others].concat(), ended);
        let changes = vec![Change::InsertBefore { statement: at(3), text: "atomic".into() }];
        let edit = Edit::new(&Fix { title: String::new(), changes, cost: None }, &before).unwrap();
        verify(&edit, &[&race], &before, after)
            .map_or_else(|error| error.to_string(), |()| "ok".into())
    }

    #[test]
    fn only_old_and_hidden_errors_may_remain() {
        let (well, stale) = (Outcome::Exited(0), |line| Finding {
            region: None,
            ..found(Kind::StaleHost, line, "z")
        });
        for (others, ended, after, verdict) in [
            (vec![], &well, found(Kind::Race, 4, "x"), "the finding remains"),
            (vec![], &well, found(Kind::Race, 5, "y"), "ok"),
            (vec![], &well, found(Kind::Mismatch, 1, "y"), "a new error comes: mismatch"),
            (vec![], &well, found(Kind::Uninitialized, 4, "x"), "a new error comes: uninitialized"),
            (vec![], &Outcome::Aborted, found(Kind::Skipped, 1, ""), "a new error comes: skipped"),
            (vec![], &well, stale(7), "a new error comes: stale-host"),
            (vec![stale(6)], &well, stale(7), "ok"),
            (vec![], &Outcome::Aborted, stale(7), "ok"),
            (vec![], &Outcome::Aborted, stale(3), "a new error comes: stale-host"),
        ] {
            assert_eq!(
                verdict_of(&others, ended.clone(), &run(vec![after], well.clone())),
                verdict
            );
        }
    }

    #[test]
    fn the_program_must_end_no_worse() {
        let verdict_of = |before, after| verdict_of(&[], before, &run(Vec::new(), after));
        assert_eq!(verdict_of(Outcome::Exited(1), Outcome::Exited(1)), "ok");
        assert_eq!(
            verdict_of(Outcome::Exited(0), Outcome::Exited(1)),
            "the program exits with status 1"
        );
        assert_eq!(
            verdict_of(Outcome::Exited(1), Outcome::Killed(11)),
            "the program no longer finishes"
        );
    }
}
