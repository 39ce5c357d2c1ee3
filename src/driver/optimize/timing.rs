//! Compares the times of two runs for equal work.
//!
//! An edit that reorders a sum changes how many iterations a solver needs by some percent, either way. That
//! is chance, and differs with the next input, so it counts as neither a gain nor a loss.

use std::ops::RangeInclusive;

use crate::base::source::Span;
use crate::compiler::edit::Edit;
use crate::model::recording::Recording;

/// A region is costly if it has this share of the kernels' time.
const COSTLY_SHARE: f64 = 0.03;
/// The changes in a count of launches that can be chance, and how closely the regions must agree on one.
const CHANCE: RangeInclusive<f64> = 0.8..=1.25;
const AGREEMENT: f64 = 0.02;
/// A transfer with fewer copies than this is taken to be outside the program's iterations.
const FEW_COPIES: u64 = 8;
/// Kernels are clearly slower if they take this many times their time, and this share of the program's more.
const SLOWER: f64 = 1.1;
const NOTICEABLE: f64 = 0.003;
/// A launch's time may be off by this much, as when it has moved to a queue.
const UNCERTAIN_NS: f64 = 6000.0;

/// The times of one run.
#[derive(Clone, Default)]
pub struct Timing {
    /// The time in directives and in waiting for the device.
    pub total_ns: u64,
    /// The part of `total_ns` that more iterations would not add to.
    pub setup_ns: u64,
    /// The bytes that are copied in that time.
    pub setup_bytes: u64,
    pub regions: Vec<RegionTiming>,
}

#[derive(Clone)]
pub struct RegionTiming {
    pub span: Span,
    pub last_line: u32,
    pub launches: u64,
    pub time_ns: u64,
}

impl Timing {
    /// `None` if the device takes no times.
    pub fn of(run: &Recording) -> Option<Self> {
        let total_ns = run.profile.totals?.in_directives_ns();
        let rare = run.profile.transfers.iter().filter(|it| it.copies < FEW_COPIES);
        let regions = run.profile.regions.iter().map(|(&number, profile)| RegionTiming {
            span: run.regions[number].span.clone(),
            last_line: run.regions[number].last_line,
            launches: profile.launches,
            time_ns: profile.times.map_or(0, |times| times.total_ns),
        });
        let setup_ns = rare.clone().filter_map(|it| it.time_ns).sum::<u64>().min(total_ns);
        let setup_bytes = rare.map(|it| it.bytes).sum();
        Some(Self { total_ns, setup_ns, setup_bytes, regions: regions.collect() })
    }

    /// The time that this run would take if it did not do `work` times as many iterations as the `first` run.
    /// Copies into fresh pages vary by much, so a setup that copies as much as the first run's has that one's time.
    pub fn scaled_ns(&self, work: f64, first: &Self) -> u64 {
        let is_alike = self.setup_bytes.abs_diff(first.setup_bytes) <= first.setup_bytes / 100;
        let setup_ns = if is_alike { first.setup_ns } else { self.setup_ns };
        setup_ns + ((self.total_ns - self.setup_ns) as f64 / work).round() as u64
    }

    /// How many times as many iterations this run does as `before`, which is without the `edit`. That is 1
    /// unless the launches of all costly regions that the edit leaves in place have changed alike.
    pub fn work_against(&self, before: &Self, edit: &Edit) -> f64 {
        let kernels_ns: u64 = before.regions.iter().map(|it| it.time_ns).sum();
        let costly = (before.regions.iter())
            .filter(|it| it.launches > 0 && it.time_ns as f64 >= COSTLY_SHARE * kernels_ns as f64);
        let factors = Vec::from_iter(costly.filter_map(|region| {
            let line = |line| edit.follow(&Span { line, ..region.span.clone() });
            (region.span.line..=region.last_line).all(|it| line(it).is_some()).then_some(())?;
            let launches = self.launches_at(&line(region.span.line)?);
            (launches > 0).then(|| launches as f64 / before.launches_at(&region.span) as f64)
        }));
        let mean = factors.iter().sum::<f64>() / factors.len() as f64;
        let agree = factors.iter().all(|factor| (factor / mean - 1.0).abs() <= AGREEMENT);
        if agree && CHANCE.contains(&mean) { mean } else { 1.0 }
    }

    /// Whether the regions at some `lines` of the program `before` an `edit` take clearly longer in this run, which
    /// does `work` times as many iterations.
    pub fn is_slower_at(
        &self,
        before: &Self,
        edit: &Edit,
        lines: &[(&str, RangeInclusive<u32>)],
        work: f64,
    ) -> bool {
        let time = |run: &Self, edit: &Edit| {
            let is_there = |region: &&RegionTiming| {
                let origin = |line| edit.origin(&Span { line, ..region.span.clone() }).line;
                lines.iter().any(|(file, lines)| {
                    **file == *region.span.file
                        && origin(region.span.line) <= *lines.end()
                        && *lines.start() <= origin(region.last_line)
                })
            };
            run.regions.iter().filter(is_there).fold([0.0; 2], |[time, launches], it| {
                [time + it.time_ns as f64, launches + it.launches as f64]
            })
        };
        let ([new_ns, launches], [old_ns, _]) = (time(self, edit), time(before, &Edit::default()));
        (new_ns - launches * UNCERTAIN_NS) / work
            > SLOWER * old_ns + NOTICEABLE * before.total_ns as f64
    }

    /// The launches of a directive, in all instances of its template.
    fn launches_at(&self, directive: &Span) -> u64 {
        self.regions.iter().filter(|it| it.span == *directive).map(|it| it.launches).sum()
    }
}
