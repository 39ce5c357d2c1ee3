//! The searches on made-up times, and the edits against the kernels that were timed.

use std::collections::HashMap;
use std::time::Duration;

use super::*;
use crate::compiler::analysis::schedule;
use crate::compiler::codegen::{self, Flavor};
use crate::compiler::edit::Edit;
use crate::compiler::lang::c::unit_of;
use crate::model::ir::{Module, Region, Sizes};
use crate::model::plan::Schedule;
use crate::model::recording::tuning::{Event, Point, Search, Space, Trial};
use crate::model::recording::{self, Recording};

const FLAT: &str = "#pragma acc parallel loop
    for (int i = 0; i < n; i++) a[i] = 1;";
const SQUARE: &str = "#pragma acc parallel loop reduction(+:sum) num_gangs(n)
    for (int j = 0; j < n; j++) {
        #pragma acc loop vector(64) reduction(+:sum)
        for (int i = 1; i < n; i++) sum += a[j * n + i];
    }";
const CUBE: &str = "#pragma acc kernels vector_length(64)
    #pragma acc loop independent collapse(2) gang
    for (int k = 0; k < n; k++)
        for (int j = 0; j < n; j++)
            #pragma acc loop independent
            for (int i = 0; i < n; i++) a[(k * n + j) * n + i] = 1;";
const TRIANGLE: &str = "#pragma acc parallel loop
    for (int j = 0; j < n; j++)
        #pragma acc loop
        for (int i = 0; i < j; i++) a[j * n + i] = 1;";

/// A region in a function of its own, translated.
struct Fixture {
    source: String,
    module: Module,
    region: Region,
    schedule: Schedule,
}

impl Fixture {
    fn new(region: &str) -> Self {
        Self::of(format!(
            "double f(int n, double *a) {{\ndouble sum = 0;\n{region}\nreturn sum;\n}}\n"
        ))
    }

    fn of(source: String) -> Self {
        let mut lowered = unit_of(&source).unwrap_or_else(|errors| panic!("{errors:?}\n{source}"));
        let region = lowered.regions.remove(0).region.unwrap();
        let (schedule, _) = schedule(&mut lowered.module, &region).unwrap();
        Self { source, module: lowered.module, region, schedule }
    }

    fn tunable(&self, written: Sizes<u64>, options: &Options) -> Result<TunableRegion<'_>, String> {
        TunableRegion::new(&self.module, (&self.region, &self.schedule), written, options)
    }

    fn space(&self, written: Sizes<u64>) -> Space {
        let options = Options::default();
        self.tunable(written, &options).unwrap().space(1024, &options)
    }
}

/// Kernel text, with the numbers in its names replaced by their order of appearance.
fn text(module: &Module, schedule: &Schedule) -> String {
    let named: Vec<_> = schedule.kernels.iter().map(|kernel| ("k".to_owned(), kernel)).collect();
    let text = codegen::kernels(module, &named, Flavor::Fast).text;
    let mut names = HashMap::new();
    let words = text.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_').map(|word| {
        let (name, end) = word.split_at(word.len() - 1);
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let next = names.len();
        match stem.is_empty() || stem == name {
            true => word.to_owned(),
            false => format!("{stem}{}{end}", names.entry(name).or_insert(next)),
        }
    });
    words.collect()
}

#[test]
fn the_written_clauses_give_the_kernels_that_were_timed() {
    for region in [FLAT, SQUARE, CUBE, TRIANGLE] {
        let fixture = Fixture::new(region);
        let tunable = fixture.tunable(Sizes::default(), &Options::default()).unwrap();
        let space = fixture.space(Sizes::default());
        let mut recording = Recording::default();
        recording.apply(recording::Event::Source("a.c".into(), fixture.source.clone().into()));
        for (layout, gangs) in
            (0..space.layouts.len()).flat_map(|layout| [(layout, None), (layout, Some(9))])
        {
            let point = Point { layout, gangs, workers: None, lanes: Some(32) };
            let edit = Edit::new(&tunable.fix(point, &space), &recording).unwrap();
            let written = Fixture::of(String::from_utf8(edit.files["a.c"].after.clone()).unwrap());
            let timed = tunable.variant(tunable.key(Some(point))).unwrap();
            let [written_text, timed_text] =
                [text(&written.module, &written.schedule), text(&timed.module, &timed.schedule)];
            assert!(written_text == timed_text, "{}", written.source);
            assert_eq!(written.source.matches("vector_length").count(), 1);
        }
    }
}

#[test]
fn no_more_gangs_are_offered_than_gcc_can_launch() {
    let gangs = Fixture::new(FLAT).space(Sizes::default()).gangs;
    assert!(gangs.ends_with(&[Some(16384), Some(65535)]), "{gangs:?}");
}

#[test]
fn only_legal_layouts_are_offered() {
    let layouts =
        |region: &str| Fixture::new(region).space(Sizes::default()).layouts[1..].join("; ");
    assert_eq!(
        layouts(SQUARE),
        "collapse(2); gang vector / seq; gang worker; collapse(2) gang vector"
    );
    assert_eq!(layouts(TRIANGLE), "gang vector / seq; gang worker / vector; tile(1024) / seq");
    // Lanes would share the array, and the second loop may need all of the first.
    let private = "double t[4];\n#pragma acc parallel private(t)\n#pragma acc loop gang
        for (int i = 0; i < n; i++) { t[0] = a[i]; a[i] = t[0] * t[0]; }";
    let within_a_gang = "#pragma acc parallel\n{
        #pragma acc loop vector\nfor (int i = 0; i < n; i++) a[i] = i;
        #pragma acc loop vector\nfor (int i = 0; i < n; i++) a[n + i] = a[n - 1 - i];\n}";
    assert_eq!([layouts(private), layouts(within_a_gang)], ["", ""]);
    assert_eq!(Fixture::new(within_a_gang).space(Sizes::default()).gangs, [None]);
}

#[test]
fn a_size_of_one_is_kept() {
    let space = Fixture::new(FLAT).space(Sizes { gangs: Some(1), ..Sizes::default() });
    assert!(space.gangs == [None] && space.lanes.len() > 1);
    let serial = Fixture::new(&FLAT.replace("parallel", "serial"));
    assert!(serial.tunable(Sizes::default(), &Options::default()).is_err());
}

/// A bench whose times are a function of the point and of the number of the run.
struct Formula<F> {
    time: F,
    runs: u64,
    tuning: Tuning,
}

impl<F: Fn(Option<Point>, u64) -> Option<f64>> Bench for Formula<F> {
    fn verify(&mut self, point: Point) -> Result<f64, TrialFailure> {
        self.time(Some(point))
    }

    fn time(&mut self, point: Option<Point>) -> Result<f64, TrialFailure> {
        self.runs += 1;
        (self.time)(point, self.runs).ok_or(TrialFailure::Dropped("wrong".into()))
    }

    fn emit_event(&mut self, event: Event) {
        self.tuning.apply(event);
    }
}

fn tune(options: Options, time: impl Fn(Option<Point>, u64) -> Option<f64>) -> Search {
    let fixture = Fixture::new(FLAT);
    let options = Options { sizes_only: true, ..options };
    let tunable = fixture.tunable(Sizes::default(), &options).unwrap();
    let space = tunable.space(1024, &options);
    let candidates: Vec<_> = points(&space, |_| false)
        .into_iter()
        .map(|point| Candidate { point, shape: None })
        .collect();
    let mut bench = Formula { time, runs: 0, tuning: Tuning::default() };
    let budget = TimingBudget { repeats: 3, finalists: 4, rounds: 21, spare: Duration::ZERO };
    let fix = |point, space: &_| tunable.fix(point, space);
    search((0, &fix), (space, &candidates), &options, budget, &mut bench).unwrap();
    bench.tuning.searches.remove(&0).unwrap()
}

/// Least for 600 gangs of 300 lanes.
fn bowl(point: Option<Point>) -> f64 {
    let Some(Point { gangs: Some(gangs), lanes: Some(lanes), .. }) = point else { return 9.0 };
    1.0 + (f64::from(gangs) / 600.0).log2().powi(2) + (f64::from(lanes) / 300.0).log2().powi(2)
}

fn sizes(point: Point) -> (u32, u32) {
    (point.gangs.unwrap(), point.lanes.unwrap())
}

/// Between 1 and 1.1, with no pattern.
fn noise(run: u64) -> f64 {
    1.0 + ((run as f64 * 12.9898).sin() * 43758.5453).fract().abs() / 10.0
}

/// The lists are what OptACC's own code tries on the same function.
#[test]
fn optaccs_searches_take_its_steps() {
    let steps = |method: Method| {
        let search = tune(Options { method, ..Options::default() }, |point, _| Some(bowl(point)));
        let steps = search.trials.iter().map(|trial| sizes(trial.point));
        steps.map(|(gangs, lanes)| format!("{gangs}x{lanes}")).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        steps(Method::NelderMead),
        "256x128 224x64 224x128 256x256 288x512 288x256 320x256 320x512 384x512 384x256 416x128 \
         352x128 352x256 416x512"
    );
    assert_eq!(
        steps(Method::Coordinate),
        "256x128 512x128 768x128 512x512 768x512 512x1024 512x256 768x256 256x256 704x256 512x64 \
         320x256"
    );
}

#[test]
fn the_model_finds_the_grids_best_through_noise_and_drift() {
    let time = |point, run| Some(bowl(point) * noise(run) * (1.0 + run as f64 / 2000.0));
    let grid = tune(Options { method: Method::Grid, ..Options::default() }, time);
    let model = tune(Options::default(), time);
    assert_eq!((grid.trials.len(), model.trials.len()), (56, 24));
    assert_eq!([grid, model].map(|search| sizes(search.offer.unwrap().point)), [(512, 256); 2]);
}

#[test]
fn a_gain_within_the_noise_is_never_offered() {
    for seed in 0..40 {
        let search = tune(Options::default(), |_, run| Some(noise(1000 * seed + run)));
        assert_eq!(search.offer, None, "{seed}");
    }
    let steady =
        tune(Options::default(), |point, _| Some(if point.is_some() { 0.995 } else { 1.0 }));
    assert_eq!(steady.offer, None);
}

#[test]
fn a_dropped_candidate_is_never_offered_or_run_again() {
    let hung = Point { gangs: Some(512), lanes: Some(512), ..Point::default() };
    let mut options = Options { method: Method::Grid, ..Options::default() };
    let trial = Trial { point: hung, result: Err("it hung".into()), shape: None };
    options.earlier.apply(Event::Tried(0, trial.clone()));
    let search = tune(options, |point, _| {
        assert_ne!(point, Some(hung));
        point.is_none_or(|point| point.lanes != Some(256)).then(|| bowl(point))
    });
    assert!(search.trials.contains(&trial));
    assert_eq!(sizes(search.offer.unwrap().point), (1024, 512));
}
