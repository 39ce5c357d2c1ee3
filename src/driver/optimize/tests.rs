//! The search, on a made-up program. Each of its edits appends a letter to its one file.

use anyhow::ensure;

use super::search::{Candidate, Workbench};
use super::timing::RegionTiming;
use super::*;
use crate::base::source::Span;
use crate::compiler::edit::Edit;
use crate::model::recording::{Change, Event, Fix};

#[derive(Default)]
struct Program {
    /// The letter of each piece of advice, the share of the time that it leaves, and a letter that it needs.
    advice: Vec<(char, f64, Option<char>)>,
    /// The saving that each piece of advice promises.
    saving_ns: Option<u64>,
    /// For some letters, the factors by which they change the launches of the program's two regions. The
    /// time follows the first region's.
    launches: Vec<(char, [f64; 2])>,
    /// The letters that make the region at their own line take far longer.
    slowing: &'static str,
    wrong: &'static str,
    /// The letters that make the user's build slower, if there is one.
    slower_elsewhere: Option<&'static str>,
    /// Each run takes a second.
    runs: u64,
    verifications: usize,
}

fn letters(edit: &Edit) -> String {
    let text = edit.files.values().next().map(|file| String::from_utf8_lossy(&file.after));
    text.unwrap_or_default().chars().filter(char::is_ascii_uppercase).collect()
}

fn make(edit: &Edit, fix: &Fix) -> Result<Edit> {
    let original = "#pragma acc loop\n".repeat(26).into_bytes();
    let mut recording = Recording::default();
    let text = edit.files.values().next().map_or(original, |file| file.after.clone());
    recording.apply(Event::Source("main.c".into(), text));
    Edit::new(fix, &recording)
}

fn candidate(edit: &Edit, kind: &'static str, letter: char) -> Candidate {
    let span = Span { file: "main.c".into(), line: letter as u32 - 'A' as u32 + 1 };
    let kind = if letter == 'K' { "other advice" } else { kind };
    let clause = format!("private({letter})");
    let fix = Fix::new(letter.to_string(), [Change::AddClause { directive: span.clone(), clause }]);
    Candidate { kind, span, region: None, edit: make(edit, &fix).unwrap(), fix, saving_ns: None }
}

fn timing(share: f64, work: [f64; 2]) -> Timing {
    let region = |(line, work): (u32, f64)| RegionTiming {
        span: Span { file: "main.c".into(), line },
        last_line: line,
        launches: (1000.0 * work).round() as u64,
        time_ns: 1,
    };
    let regions = (1..).zip(work).map(region).collect();
    Timing { total_ns: (1000.0 * share * work[0]) as u64, regions, ..Timing::default() }
}

impl Workbench for Program {
    fn time(&mut self, edit: &Edit) -> Result<Timing> {
        self.runs += 1;
        ensure!(!letters(edit).contains('X'), "the program crashed");
        let made = self.advice.iter().filter(|(letter, ..)| letters(edit).contains(*letter));
        let tuned = if letters(edit).contains('T') { 0.5 } else { 1.0 };
        let changes = self.launches.iter().filter(|(letter, _)| letters(edit).contains(*letter));
        let work = [0, 1].map(|region| changes.clone().map(|(_, it)| it[region]).product());
        let mut run = timing(tuned * made.map(|(_, share, _)| share).product::<f64>(), work);
        for letter in self.slowing.chars().filter(|letter| letters(edit).contains(*letter)) {
            run.regions[letter as usize - 'A' as usize].time_ns = 50_000_000;
        }
        Ok(run)
    }

    fn advice(&mut self, edit: &Edit) -> Vec<Candidate> {
        let has = |letter| letters(edit).contains(letter);
        let due = self.advice.iter().filter(|(it, _, needs)| !has(*it) && needs.is_none_or(has));
        let saving_ns = self.saving_ns;
        due.map(|(letter, ..)| Candidate { saving_ns, ..candidate(edit, "advice", *letter) })
            .collect()
    }

    fn clauses(&mut self, edit: &Edit, _: Duration) -> Vec<Candidate> {
        vec![candidate(edit, "tuning", 'T'), candidate(edit, "tuning", 'U')]
    }

    fn schedules(&mut self, edit: &Edit) -> Vec<Candidate> {
        Vec::from_iter(self.slower_elsewhere.map(|_| candidate(edit, "slow-schedule", 'Z')))
    }

    fn join(&self, edit: &Edit, batch: &[Candidate]) -> Result<Edit> {
        make(edit, &Fix::joined(batch.iter().map(|it| &it.fix)))
    }

    fn judge_clauses(&mut self, _: &Edit, batch: &[Candidate]) -> Vec<Option<String>> {
        let is_slower =
            |it: &Candidate| self.slower_elsewhere.unwrap_or("").contains(&it.fix.title);
        batch.iter().map(|it| is_slower(it).then(|| "its region is slower".into())).collect()
    }

    fn confirm(&mut self, _: &Edit, after: &Edit) -> Result<Option<[u64; 2]>> {
        let slower = self.slower_elsewhere;
        ensure!(!letters(after).contains(|it| slower.unwrap_or("").contains(it)), "it is slower");
        Ok(slower.map(|_| [2, 1]))
    }

    fn verify(&mut self, edit: &Edit) -> Result<bool> {
        self.verifications += 1;
        ensure!(!letters(edit).contains(|it| self.wrong.contains(it)), "wrong results");
        Ok(false)
    }

    fn elapsed(&self) -> Duration {
        Duration::from_secs(self.runs)
    }

    fn is_interrupted(&self) -> bool {
        false
    }

    fn show(&mut self, _: &Search) {}
}

impl Program {
    fn mixed() -> Self {
        let advice = vec![
            ('B', 0.5, Some('A')),
            ('S', 1.5, None),
            ('X', 0.1, None),
            ('A', 0.8, None),
            ('N', 0.99, None),
            ('C', 0.5, Some('T')),
        ];
        Self { advice, ..Self::default() }
    }

    fn search(&mut self, seconds: u64) -> Search {
        Searcher::run(self, timing(1.0, [1.0; 2]), Duration::from_secs(seconds), true).unwrap()
    }
}

/// Each trial's letters, with its time or the reason why it was refused.
fn trials(search: &Search) -> Vec<String> {
    let trials = search.trials.iter().map(|trial| {
        let letters = String::from_iter(trial.fixes.iter().map(|fix| fix.title.as_str()));
        let result = trial.result.clone().unwrap();
        format!("{letters}: {}", result.map_or_else(|it| it, |gain| gain.own_ns[1].to_string()))
    });
    trials.collect()
}

#[test]
fn only_edits_that_gain_are_kept_and_each_is_tried_once() {
    let mut program = Program::mixed();
    let search = program.search(100);
    let refused = ["S: a run took 1.50x the time", "X: the program crashed"];
    let later = ["A: 800", "B: 400", "N: a run took 0.99x the time", "TU: 200", "C: 100"];
    assert_eq!(trials(&search), [&refused[..], &later].concat());
    assert_eq!((letters(&search.edit()), program.verifications), ("ABCTU".into(), 1));
}

#[test]
fn nothing_is_kept_from_the_first_wrong_edit_on() {
    for (wrong, kept) in [("A", ""), ("B", "A"), ("TU", "AB"), ("C", "ABTU")] {
        let search = Program { wrong, ..Program::mixed() }.search(100);
        assert_eq!(letters(&search.edit()), kept);
        assert!(trials(&search).contains(&format!("{wrong}: not verified: wrong results")));
    }
}

#[test]
fn the_users_build_refuses_what_slows_it_and_alone_judges_schedules() {
    let search = Program { slower_elsewhere: Some("BU"), ..Program::mixed() }.search(100);
    assert_eq!(letters(&search.edit()), "ACTZ");
    for refusal in ["B: it is slower", "U: its region is slower"] {
        assert!(trials(&search).contains(&refusal.into()), "{:?}", trials(&search));
    }
}

#[test]
fn small_edits_are_tried_together_and_negligible_ones_not_at_all() {
    let advice =
        || vec![('A', 0.985, None), ('B', 0.985, None), ('C', 0.985, None), ('S', 1.5, None)];
    let search =
        Program { advice: advice(), saving_ns: Some(15), ..Program::default() }.search(100);
    assert_eq!(trials(&search)[..2], ["ABCS: a run took 1.43x the time", "AB: 970"]);
    let search = Program { advice: advice(), saving_ns: Some(1), ..Program::default() }.search(100);
    assert_eq!(trials(&search), ["TU: 500"]);
}

#[test]
fn a_chance_change_in_iterations_neither_hides_nor_fakes_a_gain() {
    let advice = vec![('A', 0.9, None), ('B', 1.0, None), ('C', 1.0, None), ('D', 1.0, None)];
    let launches = vec![('A', [1.2; 2]), ('B', [0.9; 2]), ('C', [0.5; 2]), ('D', [0.9, 1.0])];
    let search = Program { advice, launches, ..Program::default() }.search(100);
    // Only changes that are small and alike in all regions count as chance.
    assert_eq!(
        trials(&search)[..4],
        ["A: 900", "B: a run took 1.00x the time", "C: 450", "D: 405"]
    );
}

#[test]
fn more_iterations_do_not_scale_the_time_of_setting_up() {
    let run = |setup_ns, setup_bytes| Timing {
        total_ns: 550 + setup_ns,
        setup_ns,
        setup_bytes,
        regions: Vec::new(),
    };
    assert_eq!(run(550, 800).scaled_ns(1.1, &run(300, 400)), 1050);
    assert_eq!(run(550, 400).scaled_ns(1.1, &run(300, 400)), 800);
}

#[test]
fn edits_that_each_gain_too_little_are_tried_together_at_the_end() {
    let advice = vec![('A', 0.985, None), ('S', 1.01, None), ('K', 0.985, None)];
    let search = Program { advice, ..Program::default() }.search(100);
    assert_eq!(trials(&search)[3..], ["TU: 500", "AK: 485"]);
    assert_eq!(search.trials[4].kind(), "small edits");
    let made = search.trials[..3].iter().map(|trial| search.has_made(trial));
    assert_eq!(Vec::from_iter(made), [true, false, true]);
}

#[test]
fn no_trial_starts_after_the_budget_and_the_steps_so_far_are_verified() {
    let advice = Vec::from_iter(('A'..='M').map(|letter| (letter, 0.8, None)));
    let mut program = Program { advice, ..Program::default() };
    let search = program.search(10);
    assert_eq!((letters(&search.edit()), search.untried), ("ABCDTU".into(), 9));
    assert_eq!((program.runs, program.verifications), (12, 1));
}

#[test]
fn an_edit_that_slows_its_region_does_not_hide_in_a_batch_that_gains() {
    let advice = vec![('A', 0.5, None), ('B', 1.2, None)];
    let mut program = Program { advice, saving_ns: Some(30), slowing: "B", ..Program::default() };
    let search = program.search(100);
    assert!(letters(&search.edit()).contains('A') && !letters(&search.edit()).contains('B'));
    let reason = search.trials[0].result.clone().unwrap().err();
    assert_eq!(reason.as_deref(), Some("the regions of 1 of these edits became slower"));
}
