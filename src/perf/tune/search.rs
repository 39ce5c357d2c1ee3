//! Tunes one region: tries candidates in the order that a method asks for, and offers one only if it
//! beats the default in runs that take turns with it.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::model::GaussianProcess;
use super::{Method, Options, optacc};
use crate::model::recording::Fix;
use crate::model::recording::tuning::{ConfirmedCandidate, Event, Point, Search, Space, Trial};

/// How many candidates the model tries at least, unless `--points` says otherwise.
const POINTS: usize = 24;
/// A smaller speed-up is not worth a clause.
const LEAST_GAIN: f64 = 1.01;
/// A candidate that takes this many times the leader's time is not timed again.
const RETIME_LIMIT: f64 = 1.25;

/// Where candidates run. `None` stands for the region as written, and a time is in nanoseconds.
pub trait Bench {
    /// Runs a candidate for the first time, and compares its results with the default's.
    fn verify(&mut self, point: Point) -> Result<f64, TrialFailure>;
    fn time(&mut self, point: Option<Point>) -> Result<f64, TrialFailure>;
    fn emit_event(&mut self, event: Event);

    fn times(&mut self, points: &[Option<Point>]) -> Result<Vec<f64>, TrialFailure> {
        points.iter().map(|&point| self.time(point)).collect()
    }
    /// Whether a request has a long round trip, so that times are best asked for in batches.
    fn is_remote(&self) -> bool {
        false
    }
    /// How many identical devices it has.
    fn width(&self) -> usize {
        1
    }
    /// Runs `job` on `count` of its devices in parallel, and passes it each device's number.
    fn share<T: Send>(
        &mut self,
        count: usize,
        job: impl Fn(&mut dyn Bench, usize) -> T + Sync,
    ) -> Vec<T>
    where
        Self: Sized,
    {
        (0..count).map(|number| job(self, number)).collect()
    }
}

#[derive(Debug)]
pub enum TrialFailure {
    /// The candidate is of no use, for this reason.
    Dropped(String),
    /// The search cannot go on.
    Fatal(anyhow::Error),
}

impl From<anyhow::Error> for TrialFailure {
    fn from(error: anyhow::Error) -> Self {
        Self::Fatal(error)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub point: Point,
    /// The gangs, workers and lanes that it will run with, if those are known.
    pub shape: Option<[u64; 3]>,
}

/// How often a bench can afford to repeat a run.
#[derive(Clone, Copy)]
pub struct TimingBudget {
    /// How often a candidate that comes near the leader is timed again. With 0, its first run is its
    /// time, and nothing is offered before the end.
    pub repeats: usize,
    /// How many of the fastest candidates are timed again at the end.
    pub finalists: usize,
    /// The rounds of timing for the finalists, and for a [`paired_timing`].
    pub rounds: usize,
    /// For how long the model may go on past its usual number of candidates.
    pub spare: Duration,
}

/// Makes the fix that writes a point into the source.
type FixBuilder<'a> = &'a dyn Fn(Point, &Space) -> Fix;

/// Why a method stops early.
enum Stop {
    OutOfPoints,
    Failed(TrialFailure),
}

struct Searcher<'a, B> {
    region: usize,
    fix: FixBuilder<'a>,
    candidates: &'a [Candidate],
    budget: TimingBudget,
    bench: &'a mut B,
    state: Search,
    /// The trials of earlier runs, whose dropped candidates are not run again.
    known: &'a [Trial],
    /// How many more candidates may be tried.
    points: usize,
}

/// Tunes one region. Fails with [`TrialFailure::Dropped`] if the region cannot run as it is written.
pub fn search(
    (region, fix): (usize, FixBuilder),
    (space, candidates): (Space, &[Candidate]),
    options: &Options,
    budget: TimingBudget,
    bench: &mut impl Bench,
) -> Result<(), TrialFailure> {
    let default_ns = median(time_on_all_devices(bench, &[None], budget.repeats + 1)?.remove(0));
    bench.emit_event(Event::Began(region, space.clone(), default_ns));
    let mut searcher = Searcher {
        region,
        fix,
        candidates,
        budget,
        bench,
        state: Search { space, default_ns, ..Search::default() },
        known: options.earlier.searches.get(&region).map_or(&[], |earlier| &earlier.trials),
        points: options.points.unwrap_or(usize::MAX),
    };
    if let Err(Stop::Failed(failure)) = searcher.explore(options) {
        return Err(failure);
    }
    searcher.conclude()
}

impl<B: Bench> Searcher<'_, B> {
    fn explore(&mut self, options: &Options) -> Result<(), Stop> {
        let (candidates, width) = (self.candidates, self.bench.width());
        match options.method {
            Method::Grid => candidates.chunks(width).try_for_each(|batch| self.trials(batch)),
            Method::NelderMead => optacc::nelder_mead(|position| self.trial_at(position)),
            Method::Coordinate => optacc::coordinate(|position| self.trial_at(position)),
            Method::Model => {
                let mut model = GaussianProcess::new(candidates, options.seed);
                let started = Instant::now();
                loop {
                    let is_late =
                        options.points.is_none() && started.elapsed() >= self.budget.spare;
                    let left = if is_late {
                        POINTS.saturating_sub(self.state.trials.len())
                    } else {
                        width
                    };
                    let next: Vec<usize> =
                        std::iter::from_fn(|| model.next()).take(width.min(left)).collect();
                    if next.is_empty() {
                        return Ok(());
                    }
                    self.trials(
                        &next.iter().map(|&position| candidates[position]).collect::<Vec<_>>(),
                    )?;
                    next.iter().for_each(|&position| {
                        model.observe(position, self.time_of(&candidates[position]))
                    });
                }
            }
        }
    }

    /// The time of the candidate with these sizes. A size that is not searched matches any value.
    fn trial_at(&mut self, [gangs, lanes]: [f64; 2]) -> Result<f64, Stop> {
        let is = |size: Option<u32>, value: f64| size.is_none_or(|size| f64::from(size) == value);
        let mut all = self.candidates.iter();
        let found = all
            .find(|candidate| is(candidate.point.gangs, gangs) && is(candidate.point.lanes, lanes));
        found.map_or(Ok(f64::INFINITY), |candidate| {
            self.trials(&[*candidate]).map(|()| self.time_of(candidate))
        })
    }

    /// A tried candidate's time, which is infinite if it was dropped.
    fn time_of(&self, candidate: &Candidate) -> f64 {
        let timed = self.state.times().find(|(point, _)| *point == candidate.point);
        timed.map_or(f64::INFINITY, |(_, time)| time)
    }

    /// Tries the candidates that are new, each on a device of its own.
    fn trials(&mut self, candidates: &[Candidate]) -> Result<(), Stop> {
        let is_new = |new: &&Candidate| self.state.trials.iter().all(|old| old.point != new.point);
        let mut new: Vec<&Candidate> = candidates.iter().filter(is_new).collect();
        let is_cut = new.len() > self.points;
        new.truncate(self.points);
        self.points -= new.len();

        let (leader, known, repeats) = (self.leader(), self.known, self.budget.repeats);
        let results = self.bench.share(new.len(), |bench, number| {
            let point = new[number].point;
            match known.iter().find(|trial| trial.point == point).map(|trial| &trial.result) {
                Some(Err(reason)) => Err(TrialFailure::Dropped(reason.clone())),
                _ => measure(bench, point, leader, repeats),
            }
        });
        for (&&Candidate { point, shape }, result) in new.iter().zip(results) {
            let result = match result {
                Ok(time) => Ok(time),
                Err(TrialFailure::Dropped(reason)) => Err(reason),
                Err(fatal) => return Err(Stop::Failed(fatal)),
            };
            let trial = Trial { point, result, shape };
            self.bench.emit_event(Event::Tried(self.region, trial.clone()));
            self.state.trials.push(trial);
        }

        // So that an interrupted search has something to show.
        let best = new.into_iter().min_by(|a, b| self.time_of(a).total_cmp(&self.time_of(b)));
        if let Some(best) =
            best.filter(|best| repeats > 0 && self.time_of(best) * LEAST_GAIN < leader.1)
        {
            let offer =
                self.confirm(best.point, self.budget.rounds.min(7)).map_err(Stop::Failed)?;
            offer.into_iter().for_each(|offer| self.offer(Some(offer)));
        }
        if is_cut { Err(Stop::OutOfPoints) } else { Ok(()) }
    }

    /// The fastest confirmed point, or else None for the default, with its time.
    fn leader(&self) -> (Option<Point>, f64) {
        let offered = self.state.offer.as_ref().map(|offer| offer.point);
        let timed = self.state.times().find(|(point, _)| Some(*point) == offered);
        timed.map_or((None, self.state.default_ns), |(point, time)| (Some(point), time))
    }

    /// Times the finalists, and offers the winner. It may have been lucky, so it is timed afresh
    /// against the default.
    fn conclude(&mut self) -> Result<(), TrialFailure> {
        let mut ranking: Vec<_> = self.state.times().collect();
        ranking.retain(|(_, time)| *time < self.state.default_ns);
        ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranking.truncate(self.budget.finalists);
        if ranking.len() > 1 {
            let points: Vec<_> = ranking.iter().map(|(point, _)| Some(*point)).collect();
            let times = time_on_all_devices(self.bench, &points, self.budget.rounds)?;
            ranking.iter_mut().zip(times).for_each(|(entry, times)| entry.1 = median(times));
            ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
        }
        let winner = ranking.first().map(|&(point, _)| self.confirm(point, self.budget.rounds));
        self.offer(winner.transpose()?.flatten());
        Ok(())
    }

    fn confirm(
        &mut self,
        point: Point,
        rounds: usize,
    ) -> Result<Option<ConfirmedCandidate>, TrialFailure> {
        let sides = [Some(point), None];
        let ahead = if self.bench.is_remote() { rounds } else { 0 };
        let mut taken = time_on_all_devices(self.bench, &sides, ahead)?;
        let ([time_ns, default_ns], has_won) = paired_timing(rounds, |is_default| {
            let side = usize::from(is_default);
            taken[side].pop().map_or_else(|| self.bench.time(sides[side]), Ok)
        })?;
        let fix = (self.fix)(point, &self.state.space);
        Ok(has_won.then_some(ConfirmedCandidate { point, time_ns, default_ns, fix }))
    }

    fn offer(&mut self, offer: Option<ConfirmedCandidate>) {
        self.state.offer = offer.clone();
        self.bench.emit_event(Event::Offered(self.region, offer));
    }
}

/// A candidate's time. Clocks drift as a device warms up, so a close one is timed against the leader.
fn measure(
    bench: &mut dyn Bench,
    point: Point,
    (leader, leading): (Option<Point>, f64),
    repeats: usize,
) -> Result<f64, TrialFailure> {
    let cold = bench.verify(point)?;
    if repeats == 0 {
        return Ok(cold);
    }
    let warm = bench.time(Some(point))?.min(cold);
    if warm > RETIME_LIMIT * leading {
        return Ok(warm);
    }
    let times = time_interleaved(bench, &[Some(point), leader], 0..repeats)?;
    Ok(leading
        * median(times[0].iter().zip(&times[1]).map(|(time, leading)| time / leading).collect()))
}

/// Each point's times. Every round starts with another, so that none always follows the same one.
fn time_interleaved(
    bench: &mut dyn Bench,
    points: &[Option<Point>],
    rounds: Range<usize>,
) -> Result<Vec<Vec<f64>>, TrialFailure> {
    let turns = rounds.flat_map(|round| (round..).take(points.len()));
    let order: Vec<usize> = turns.map(|turn| turn % points.len()).collect();
    let taken = bench.times(&order.iter().map(|&position| points[position]).collect::<Vec<_>>())?;
    let mut times = vec![Vec::new(); points.len()];
    order.into_iter().zip(taken).for_each(|(position, time)| times[position].push(time));
    Ok(times)
}

/// [`time_interleaved`] with the rounds divided among the bench's devices. Each round is on one device.
fn time_on_all_devices(
    bench: &mut impl Bench,
    points: &[Option<Point>],
    rounds: usize,
) -> Result<Vec<Vec<f64>>, TrialFailure> {
    let count = bench.width().min(rounds);
    let parts = bench.share(count, |bench, number| {
        time_interleaved(bench, points, number * rounds / count..(number + 1) * rounds / count)
    });
    let mut times = vec![Vec::new(); points.len()];
    for part in parts {
        times.iter_mut().zip(part?).for_each(|(all, times_of_part)| all.extend(times_of_part));
    }
    Ok(times)
}

/// Times a challenger and the default in turns. Gives their medians, and whether the challenger is
/// faster beyond the noise: it may lose one round in ten, which of 11 rounds chance does once in 170. Of many
/// rounds it may lose as many as leave it 3.7 standard deviations from chance.
pub fn paired_timing<E>(
    rounds: usize,
    mut time: impl FnMut(bool) -> Result<f64, E>,
) -> Result<([f64; 2], bool), E> {
    let mut times = [Vec::new(), Vec::new()];
    let (mut gains, mut losses) = (Vec::new(), 0);
    let allowed = (rounds / 10).max((rounds as f64 / 2.0 - 1.85 * (rounds as f64).sqrt()) as usize);
    while gains.len() < rounds && losses <= allowed {
        let round = gains.len();
        for side in [round % 2, 1 - round % 2] {
            times[side].push(time(side == 1)?);
        }
        gains.push(times[1][round] / times[0][round]);
        losses += usize::from(times[1][round] <= times[0][round]);
    }
    Ok((times.map(median), losses <= allowed && median(gains) >= LEAST_GAIN))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
