//! From what the checked variant has seen to findings that name the cause and its cure.
//!
//! Each kind has a file with one function of type [`Rule`], and a line in [`RULES`].

mod access;
mod barrier;
mod bounds;
mod carried;
mod queue;
mod race;
mod recursion;
mod relaunch;
mod scalars;
mod validity;

pub use self::recursion::blame_recursion;
pub use self::scalars::scalars;
use super::view::{View, views};
use super::{Tolerances, blanks};
use crate::codegen::{DEPTH, Site};
use crate::recording::{Finding, Kind, Writer};
use crate::runtime::{Launch, Mapping, Observations, Problem, Report, Runtime};

/// Returns a finding if the report is of its kind.
type Rule = fn(&Scene, &Report) -> Option<Finding>;

/// A cause comes before what it may lead to.
const RULES: [Rule; 11] = [
    barrier::divergence,
    bounds::not_present,
    bounds::out_of_bounds,
    bounds::past_dimension,
    access::misaligned,
    access::forbidden,
    queue::missing_wait,
    validity::uninitialized,
    validity::stale_device,
    race::race,
    carried::carried,
];

/// All that is known of one launch.
pub struct Scene<'a> {
    runtime: &'a Runtime<'a>,
    launch: &'a Launch<'a>,
    seen: &'a Observations,
    /// Of all that it reaches, written or not.
    views: Vec<View>,
}

/// One finding for each kind, line and variable.
pub fn findings(runtime: &Runtime, launch: &Launch, seen: &Observations) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    if seen.reports.is_empty() {
        return findings;
    }
    let mut views = views(launch, &runtime.seat.present, &Tolerances::default(), false);
    for Report { area, .. } in seen.reports.iter().filter(|_| launch.work_item().is_some()) {
        views.extend(area.temporary.map(|var| View::of_instance(launch, var, area.range.clone())));
    }
    let scene = Scene { runtime, launch, seen, views };
    let mut reports: Vec<&Report> = seen.reports.iter().collect();
    // The order in which threads got there says nothing.
    reports.sort_by_key(|report| (report.problem, report.site.min(report.other_site), report.site));
    for rule in RULES {
        for finding in reports.iter().filter_map(|report| rule(&scene, report)) {
            let finding = Finding { region: Some(launch.number), ..finding };
            // Whatever a variable's first fault of a kind is, the others in this region go with it.
            match findings
                .iter_mut()
                .find(|known| (known.kind, &known.variable) == (finding.kind, &finding.variable))
            {
                Some(known)
                    if (known.severity, &finding.span) < (finding.severity, &known.span) =>
                {
                    *known = finding
                }
                Some(_) => {}
                None => findings.push(finding),
            }
        }
    }
    if launch.work_item().is_some() && is_harmful(launch, seen) {
        let note = "The launch is kept from the device. The program goes on with the results of the \
                    checked run.";
        findings.iter_mut().for_each(|finding| finding.notes.push(note.into()));
    }
    findings
}

/// Whether a run that nothing guards may crash or hang. What the checked variant finds in a
/// work-item's unset memory, and may use as an index, is not what its own device would find.
pub fn is_harmful(launch: &Launch, seen: &Observations) -> bool {
    seen.reports.iter().any(|report| match report.problem {
        Problem::Outside | Problem::Unmapped | Problem::Diverged | Problem::Misaligned => true,
        Problem::Unset if seen.ignores_blanks && blanks::is_read(launch, report) => false,
        Problem::Unset => launch.work_item().is_some() && report.area.temporary.is_some(),
        _ => false,
    })
}

impl Scene<'_> {
    fn site(&self, number: usize) -> &Site {
        &self.seen.sites()[number]
    }

    fn view(&self, report: &Report) -> Option<&View> {
        let own = report.area.temporary.or(self.site(report.site).root);
        let name = own.map(|var| &self.launch.module[var].name);
        let covering = self.views.iter().filter(|view| {
            view.range.start < report.area.range.end && report.area.range.start < view.range.end
        });
        covering.max_by_key(|view| Some(&view.variable) == name)
    }

    /// The region's own name for the memory, also when a routine or a local pointer reaches it.
    fn variable(&self, report: &Report) -> String {
        let own =
            report.area.temporary.filter(|_| report.address != 0).or(self.site(report.site).root);
        let viewed =
            self.view(report).filter(|_| report.address != 0).map(|view| view.variable.clone());
        viewed.or(own.map(|var| self.launch.module[var].name.clone())).unwrap_or_default()
    }

    /// The element by its indices, or else as the access is written.
    fn element(&self, report: &Report) -> String {
        self.view(report)
            .and_then(|view| view.name_at(report.address))
            .unwrap_or(self.site(report.site).text.clone())
    }

    fn mapping(&self, report: &Report) -> Option<&Mapping> {
        self.runtime.seat.present.at_device(report.area.range.start)
    }

    fn finding(&self, kind: Kind, report: &Report, message: String) -> Finding {
        Finding {
            variable: Some(self.variable(report)),
            parties: vec![party(self.site(report.site), Some(report.iteration))],
            ..Finding::new(kind, self.site(report.site).span.clone(), message)
        }
    }
}

fn party(site: &Site, values: Option<[i64; DEPTH]>) -> Writer {
    let counters = site.loops.iter().map(|own| own.counter.clone());
    Writer {
        span: site.span.clone(),
        iteration: counters.zip(values.into_iter().flatten()).collect(),
    }
}

/// "iteration j = 1, i = 2" or "work-item 2,1", for a sentence.
fn iteration(site: &Site, values: Option<[i64; DEPTH]>) -> String {
    let pairs =
        party(site, values).iteration.into_iter().map(|(name, value)| format!("{name} = {value}"));
    match (&site.loops[..], values) {
        ([], _) => "code outside any parallel loop".to_owned(),
        (_, None) if site.in_work_item => "another work-item".to_owned(),
        (_, None) => "another iteration".to_owned(),
        (ids, Some(values)) if site.in_work_item => {
            let values: Vec<String> = values[..ids.len()].iter().map(i64::to_string).collect();
            format!("work-item {}", values.join(","))
        }
        _ => format!("iteration {}", pairs.collect::<Vec<_>>().join(", ")),
    }
}

fn verb(site: &Site) -> &'static str {
    if site.writes { "writes" } else { "reads" }
}
