//! Every change, in both source forms.

use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::base::source::Span;
use crate::compiler::edit::Edit;
use crate::model::recording::{Event, Fix, Recording};

/// A source file's name, which gives its form.
#[derive(Clone, Copy)]
struct File(&'static str);

const FREE: File = File("a.F90");
const FIXED: File = File("a.f");

/// A change of any file.
type Step = Box<dyn Fn(&dyn Fn(u32) -> Span) -> Change>;

fn add(line: u32, clause: &str) -> Step {
    let clause = clause.to_owned();
    Box::new(move |at| Change::AddClause { directive: at(line), clause: clause.clone() })
}

fn remove(name: &'static str) -> Step {
    Box::new(|at| Change::RemoveClauses { directive: at(1), names: vec![name.into()] })
}

fn shift(variable: &'static str, from: &'static str, to: Option<&'static str>) -> Step {
    Box::new(move |at| {
        let (variable, from, to) = (variable.into(), from.into(), to.map(Into::into));
        Change::MoveItem { directive: at(1), variable, from, to }
    })
}

fn resize() -> Step {
    Box::new(|at| Change::Resize {
        directive: at(1),
        variable: "a".into(),
        section: "(:,0:m)".into(),
    })
}

fn erase(line: u32) -> Step {
    Box::new(move |at| Change::Remove { directive: at(line) })
}

fn before(line: u32, text: &str) -> Step {
    let text = text.to_owned();
    Box::new(move |at| Change::InsertBefore { statement: at(line), text: text.clone() })
}

fn after(line: u32) -> Step {
    Box::new(move |at| Change::InsertAfter { statement: at(line), text: "wait".into() })
}

fn later(past: u32) -> Step {
    Box::new(move |at| Change::InsertLater {
        statement: at(2),
        past: at(past),
        text: "wait".into(),
    })
}

/// An atomic directive before the write of `x`, or a wait after it.
fn at_write(line: u32, is_after: bool) -> Step {
    let text = if is_after { "wait" } else { "atomic" };
    Box::new(move |at| Change::InsertAtWrite {
        statement: at(line),
        variable: "x".into(),
        text: text.into(),
        is_after,
    })
}

fn split(line: u32) -> Step {
    Box::new(move |at| Change::SplitRegion { directive: at(2), at: at(line) })
}

fn dissolve(line: u32) -> Step {
    Box::new(move |at| Change::Dissolve { directive: at(2), loops: vec![at(line)] })
}

impl File {
    fn at(self, line: u32) -> Span {
        Span { file: self.0.into(), line }
    }

    fn edit(self, source: &[u8], steps: &[Step]) -> Result<Edit> {
        let mut recording = Recording::default();
        recording.apply(Event::Source(self.0.into(), source.into()));
        let changes = steps.iter().map(|step| step(&|line| self.at(line)));
        Edit::new(&Fix::new("", changes), &recording)
    }

    /// Also in CRLF, with a BOM, and with a Latin-1 byte for each `~`.
    #[track_caller]
    fn check(self, source: &str, steps: &[Step], expected: &str) {
        let forms: [fn(&str) -> Vec<u8>; 4] = [
            |text| text.into(),
            |text| text.replace('\n', "\r\n").into(),
            |text| format!("\u{feff}{text}").into(),
            |text| text.bytes().map(|byte| if byte == b'~' { 0xe9 } else { byte }).collect(),
        ];
        for form in forms {
            let edited = &self.edit(&form(source), steps).unwrap().files[self.0].after;
            assert_eq!(
                edited.escape_ascii().to_string(),
                form(expected).escape_ascii().to_string()
            );
        }
    }

    /// Checks the statements of a procedure, which start at line 2.
    #[track_caller]
    fn check_body(self, body: &str, steps: &[Step], expected: &str) {
        let unit = |body| format!("      subroutine s\n{body}\n      end\n");
        self.check(&unit(body), steps, &unit(expected));
    }

    #[track_caller]
    fn refuses(self, body: &str, step: Step, reason: &str) {
        let source = format!("      subroutine s\n{body}\n      end\n");
        let refusal = self.edit(source.as_bytes(), &[step]).unwrap_err().to_string();
        assert!(refusal.contains(reason), "{refusal}");
    }
}

#[test]
fn a_clause_is_added_in_the_case_of_its_directive_and_its_names() {
    let sum = [add(1, "reduction(max:top)")];
    FREE.check(
        "!$ACC LOOP ! caf~ (\nToP = 1\n",
        &sum,
        "!$ACC LOOP REDUCTION(MAX:ToP) ! caf~ (\nToP = 1\n",
    );
    FREE.check(
        "\t!$acc loop &\n! why\n\t!$acc& gang",
        &sum,
        "\t!$acc loop &\n! why\n\t!$acc& gang reduction(max:top)",
    );
    FIXED.check("*$Acc Loop\n", &[add(1, "seq")], "*$Acc Loop Seq\n");
    let optional =
        |first| format!("!$acc loop{first} &\n#if A\n!$acc gang\n#else\n!$acc\n#endif\n");
    FREE.check(&optional(""), &[add(1, "seq")], &optional(" seq"));
}

#[test]
fn a_directive_that_grows_is_continued_as_the_file_does_it() {
    let long = |width: usize| format!("loop private({})", "t".repeat(width - 20));
    let step = [add(1, "vector")];
    let (fits, full) = (long(125), long(126));
    FREE.check(&format!("!$acc {fits}\n"), &step, &format!("!$acc {fits} vector\n"));
    FREE.check(&format!("!$acc {full}\n"), &step, &format!("!$acc {full} &\n!$acc& vector\n"));
    let model = "!$acc wait &\n!$acc   async\n";
    FREE.check(
        &format!("!$acc {full} ! ~\n{model}"),
        &step,
        &format!("!$acc {full} & ! ~\n!$acc   vector\n{model}"),
    );
    let wide = format!("x = {}\n", "1".repeat(140));
    FREE.check(&format!("!$acc {full}\n{wide}"), &step, &format!("!$acc {full} vector\n{wide}"));

    let full = long(66);
    FIXED.check(&format!("c$acc {full}\n"), &step, &format!("c$acc {full}\nc$acc& vector\n"));
    let model = "c$acc wait\nc$acc+async\n";
    FIXED.check(
        &format!("c$acc {full}\n{model}"),
        &step,
        &format!("c$acc {full}\nc$acc+vector\n{model}"),
    );
    let card = |code: &str| format!("{code:72}MAIN0010\n");
    FIXED.check(&card("c$acc loop"), &step, &card("c$acc loop vector"));
}

#[test]
fn a_long_new_directive_is_broken_between_its_items() {
    let [a, b] = ["a", "b"].map(|letter| letter.repeat(30));
    FIXED.check_body(
        "      x = 1",
        &[before(2, &format!("update self({a}(1:n,j), {b}(1:n,j))"))],
        &format!("!$acc update\n!$acc& self({a}(1:n,j),\n!$acc& {b}(1:n,j))\n      x = 1"),
    );
}

#[test]
fn a_row_that_is_left_empty_goes_with_its_mark() {
    let gang = [remove("gang")];
    FREE.check("!$acc loop &\n!$acc& GANG\n", &gang, "!$acc loop\n");
    FREE.check("!$acc loop & ! a\n  !$acc gang ! ~\n", &gang, "!$acc loop ! a\n  ! ~\n");
    FREE.check("!$acc loop&\n!$acc gang&\n!$acc tile(2)\n", &gang, "!$acc loop&\n!$acc tile(2)\n");
    FREE.check("!$acc loop gang  &\n!$acc tile(2)\n", &gang, "!$acc loop       &\n!$acc tile(2)\n");
    FIXED.check("C$ACC LOOP\nC$ACC1 GANG\nC$ACC2 SEQ\n", &gang, "C$ACC LOOP\nC$ACC2 SEQ\n");
    let source = "!$acc loop &\n#ifdef A\n!$acc gang &\n#endif\n!$acc seq\n";
    let refusal = FREE.edit(source.as_bytes(), &gang).unwrap_err();
    assert!(refusal.to_string().contains("`#if`"));
}

#[test]
fn an_item_moves_with_its_section() {
    let to_copy = [shift("s%a", "copyout", Some("copy"))];
    FREE.check("!$ACC DATA PCOPYOUT(S % A(1:N))\n", &to_copy, "!$ACC DATA COPY(S % A(1:N))\n");
    FREE.check(
        "!$acc data copyout(b, &\n!$acc s%a(:, &\n!$acc 1:f(1,2)))\n",
        &to_copy,
        "!$acc data copyout(b) &\n!$acc copy(s%a(:, 1:f(1,2)))\n",
    );
}

#[test]
fn only_the_last_dimension_is_resized() {
    let source = |last| format!("!$acc data copy(ab(1:n), A(:, {last})) if(a(1))\nM = 1\n");
    FREE.check(&source("1:f(1,2)"), &[resize()], &source("0:M"));
}

#[test]
fn a_construct_goes_with_its_end() {
    let body = "!$acc data copy(b) MORE\nx = 1\n!$acc end data\n";
    let source = format!("!$acc data &\n!$acc copy(a)\n{body}!$acc end data ! ~\n");
    let check = |steps: &[Step]| {
        FREE.check_body(source.trim_end(), steps, &format!("{body}! ~"));
    };
    check(&[erase(2)]);
    check(&[Box::new(|at| Change::MoveItem {
        directive: at(2),
        variable: "a".into(),
        from: "copy".into(),
        to: None,
    })]);
    FIXED.check_body("c$acc atomic\n      x = 1\nc$acc end atomic", &[erase(2)], "      x = 1");
    FREE.refuses("!$acc data copy(a)\nEND_DATA", erase(2), "hidden by a macro");
    FREE.refuses("PARALLEL_LOOP", add(2, "seq"), "macro");
}

#[test]
fn a_new_directive_is_laid_out_like_its_neighbours() {
    let wait = [before(3, "wait")];
    FREE.check_body("y = 1\n\tx = 1", &wait, "y = 1\n\t!$acc wait\n\tx = 1");
    FREE.check_body("!$ACC WAIT\n  x = 1", &wait, "!$ACC WAIT\n!$ACC WAIT\n  x = 1");
    FIXED.check_body("c$acc wait\n         x = 1", &wait, "c$acc wait\nc$acc wait\n         x = 1");
    FIXED.check_body("*$acc  wait\n\t  x = 1", &wait, "*$acc  wait\n*$acc   wait\n\t  x = 1");
    FREE.check("X = 1\nEND", &[after(1)], "X = 1\n!$ACC WAIT\nEND");
}

#[test]
fn a_statement_is_followed_to_its_end() {
    for statement in [
        "x = f('!;&', &\n  ! why\n  & 1) ! ~",
        "if (a) then\nx = 1\nelse if (b) then\ny = 1\nendif",
        "outer: do; do i = 1, n; exit outer; end do\nend do outer",
        "x = 1; y = 2",
        "where (a > 0)\na = 1\nelsewhere\na = 2\nend where",
        "do 10 j = 1, n\ndo 10 i = 1, n\n10 x = 1",
        "do i = 1, n\n#ifdef A\ndo j = 1, n\n#else\ndo j = 1, m\n#endif\nend do\nend do",
    ] {
        let expected = format!("{statement}\n!$acc wait\ny = 1");
        FREE.check_body(&format!("{statement}\ny = 1"), &[after(2)], &expected);
    }
}

#[test]
fn nothing_comes_between_a_loop_and_its_directives() {
    for (head, tail) in [
        ("!$acc parallel loop", ""),
        ("!$acc parallel loop CLAUSES(1)", "\n!$acc end parallel loop"),
        ("!$acc kernels", "\n!$acc end kernels"),
        ("!$omp parallel do", "\n!$omp end parallel do"),
        ("!DIR$ IVDEP", ""),
    ] {
        let all = format!("{head}\ndo i = 1, n\nend do{tail}");
        FREE.check_body(&all, &[before(3, "wait")], &format!("!$acc wait\n{all}"));
        let wrapped = format!("!$acc data copy(i)\n{all}\n!$acc end data");
        FREE.check_body(&all, &[before(3, "data copy(i)")], &wrapped);
    }
}

#[test]
fn a_label_keeps_its_meaning() {
    let (head, last) = ("      do 10 i = 1, n\n", "   10 x = x + 1");
    let (source, moved) = (format!("{head}{last}"), "      x = x + 1\n");
    FIXED.check_body(&source, &[before(3, "wait")], &format!("{head}!$acc wait\n{last}"));
    FIXED.check_body(&source, &[after(3)], &format!("{head}{moved}!$acc wait\n   10 continue"));
    let atomic = format!("{head}!$acc atomic\n{moved}   10 continue");
    FIXED.check_body(&source, &[at_write(3, false)], &atomic);
    FIXED.check_body(last, &[before(2, "wait")], "   10 continue\n!$acc wait\n      x = x + 1");
    FIXED.check_body(
        &format!("{head}   10 if (c) x = 1"),
        &[at_write(3, true)],
        &format!(
            "{head}      if (c) then\n        x = 1\n!$acc wait\n      end if\n   10 continue"
        ),
    );
    FIXED.refuses(&format!("{head}      goto 10\n{last}"), after(4), "target of a jump");
    FIXED.refuses(&format!("{head}{head}{last}"), after(3), "shares its end");

    let edit = FREE.edit(b"10 x = 1\nend\n", &[before(1, "wait")]).unwrap();
    assert_eq!(edit.follow(&FREE.at(1)), Some(FREE.at(3)));
}

#[test]
fn a_write_that_shares_its_line_gets_one_of_its_own() {
    for (is_after, line, expected) in [
        (false, "IF (f(')')) x = x + 1 ! ~", "IF (f(')')) THEN\n  @\n  x = x + 1 ! ~\nEND IF"),
        (false, "if (c) &\n  x(i) = 1", "if (c) then\n  @\n  x(i) = 1\nend if"),
        (true, "if (c) x = 1; y = 2", "if (c) then\n  x = 1\n  @\nend if\ny = 2"),
        (false, "y = 2; x = 1", "y = 2\n@\nx = 1"),
        (true, "x = 1; y = 2", "x = 1\n@\ny = 2"),
        (false, "do i = 1, n; x = 1; end do", "do i = 1, n\n  @\n  x = 1; end do"),
    ] {
        let expected = expected.replace('@', if is_after { "!$acc wait" } else { "!$acc atomic" });
        let unit = |line| format!("{line}\nend\n");
        FREE.check(&unit(line), &[at_write(1, is_after)], &unit(&expected));
    }
    FREE.refuses("x = 1; x = 2", at_write(2, false), "line to itself");
    FREE.refuses("where (a > 0) x = 1", at_write(2, false), "no plain assignment");
    FREE.refuses("if (c) & ! why\nx = 1", at_write(2, false), "a comment");
    let long = format!("      if ({})\n     &  x = 1", "c".repeat(60));
    FIXED.refuses(&long, at_write(2, false), "pass column 72");
    FIXED.refuses(&format!("{:72}00000010", "      if (c) x = 1"), at_write(2, false), "sequence");
}

#[test]
fn a_region_splits_between_its_own_statements() {
    let (head, end) = ("!$acc parallel &\n!$acc copy(a)\n", "!$acc end parallel");
    let (first, second) = ("do\nx = 1\nend do\n", "!$acc loop\ndo\nend do\n");
    let source = format!("{head}{first}{second}{end}");
    for line in [7, 8] {
        FREE.check_body(
            &source,
            &[split(line)],
            &format!("{head}{first}{end}\n{head}{second}{end}"),
        );
    }
    FREE.refuses(&source, split(4), "not between");
    FREE.refuses(&source, split(5), "not between");
}

#[test]
fn a_region_leaves_its_data_behind_and_its_sizes_to_its_loops() {
    let body = |directive| format!("do\n!$ACC {directive} GANG\ndo\nend do\nend do");
    let region = |clauses| format!("!$ACC PARALLEL{clauses}\n{}\n!$ACC END PARALLEL", body("LOOP"));
    FREE.check_body(&region(""), &[dissolve(4)], &body("PARALLEL LOOP"));
    let data =
        format!("!$ACC DATA COPY(a)\n{}\n!$ACC END DATA", body("PARALLEL LOOP NUM_GANGS(n)"));
    FREE.check_body(&region(" NUM_GANGS(n) COPY(a)"), &[dissolve(4)], &data);
    let combined = format!("!$ACC PARALLEL LOOP SEQ NUM_GANGS(n) COPY(a)\n{}", body("LOOP"));
    FREE.check_body(&combined, &[dissolve(4)], &data);
    FREE.refuses(&region(" ASYNC"), dissolve(4), "`async` clause");
}

#[test]
fn a_new_line_stays_among_the_executable_statements_of_its_block() {
    let (head, tail) = ("!$acc enter data copyin(a)\nif (a) then\nx = 1\nend if\n", "y = 1");
    let source = format!("{head}{tail}");
    FREE.check_body(&source, &[later(4)], &format!("{head}!$acc wait\n{tail}"));
    FREE.refuses(&source, later(1), "outside");
    FREE.refuses("!$acc declare create(a)\nreal a", after(2), "no executable statement");
    FREE.refuses("if (a) then; x = 1\nend if; y = 1", before(2, "serial"), "does not end its line");
    FREE.refuses("#if A\ndo i = 1, n\n#endif\nend do", before(3, "serial"), "different `#if`s");
}

#[test]
fn a_section_keeps_the_macros_of_the_code_that_it_comes_from() {
    let quote: Step = Box::new(|at| Change::QuoteMacros {
        statement: at(2),
        last_line: 2,
        expanded: "do i = 1, (8) + k".into(),
    });
    let source = "do i = 1, Size + K\nend do";
    let steps = [quote, before(2, "update device(a(1:(8)+k))")];
    FREE.check_body(source, &steps, &format!("!$acc update device(a(1:Size+K))\n{source}"));

    let quote: Step = Box::new(|at| Change::Quote {
        directive: at(2),
        variable: "a".into(),
        item: "a(1:8)".into(),
    });
    let source = "!$acc enter data copyin(A(1 : N))\n";
    let steps = [quote, before(3, "update self(a(1:8))")];
    let expected = format!("{source}!$acc update self(A(1 : N))\nx = 1");
    FREE.check_body(&format!("{source}x = 1"), &steps, &expected);
}

#[test]
fn the_text_tells_a_form_that_flags_have_chosen() {
    FIXED.check_body("x = 1 + &\n  2", &[after(2)], "x = 1 + &\n  2\n!$acc wait");
    let source = "c$acc wait\n      x = 1\n     1 + 2";
    FREE.check_body(source, &[after(3)], &format!("{source}\nc$acc wait"));
}

proptest! {
    #[test]
    fn no_text_causes_a_panic(pieces in prop::collection::vec(any::<Index>(), 0..30), line in 0..6u32) {
        const PIECES: &str = "\n|\n|\n!$acc |\nc$acc|\n     &|\n      |data |end |loop |copy(|a|x = |,|(|)|&|;|:|if (c) |then|else|do 10 |10 |!|'| |\t|\r|é|\n#if A\n|\n#else\n|\n#endif\n";
        let all: Vec<_> = PIECES.split('|').collect();
        let rest: String = pieces.iter().map(|piece| *piece.get(&all)).collect();
        let steps = [
            add(line, "seq"), remove("copy"), shift("a", "copy", None), shift("a", "copy", Some("x")),
            resize(), erase(line), before(line, "wait"), before(line, "serial"), after(line), split(line),
            later(line), dissolve(line), at_write(line, true), at_write(line, false),
        ];
        for head in ["", "!$acc data copy(a", "      x = 1\n!$acc parallel\n"] {
            for (file, step) in [FREE, FIXED].iter().flat_map(|file| steps.iter().map(move |it| (file, it))) {
                let _ = file.edit(format!("{head}{rest}").as_bytes(), std::slice::from_ref(step));
            }
        }
    }
}
