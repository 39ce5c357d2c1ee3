//! Seeded random input and huge input for the parser and the translation, which may neither panic nor
//! take more than linear time. Debug builds also validate the IR.

use std::path::Path;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use rustix::time::{ClockId, clock_gettime};

use super::Fortran;
use crate::base::limits::STACK;
use crate::base::source::Diagnostic;
use crate::compiler::codegen::{self, Flavor};
use crate::compiler::lang::{Frontend, SourceFile, TranslateOptions, Unit};
use crate::compiler::translate::link;

const PROGRAMS: [&str; 6] =
    ["array_syntax.f90", "arrays.f90", "control.f90", "legacy.f", "routines.f90", "types.f90"];

const WORDS: &str = "a b z l i n x%p 0 1 -1 2 3 2147483648 9223372036854775807 1.5 1d0 1_3 .true. 'a' '(i3)' \" \
    ( ) ( ) , , : :: = => == < + - * / ** // % .and. .not. .op. [ ] (/ /) ; & ! # é \t \r \n \n \n \
    do end if then else select case where forall concurrent while block associate exit cycle goto 10 \
    continue call print write format stop return data common integer real character type class dimension \
    parameter use module contains subroutine function interface implicit entry !$acc loop kernels atomic";

const INTRINSICS: &str = "abs all any atan cmplx count cshift dim dot_product eoshift findloc huge ibits \
    ieee_value int ishftc kind lbound leadz matmul max maxloc maxval merge mod modulo nearest nint norm2 \
    pack present real reshape scale shape sign sind size spacing spread sum tan transfer transpose unpack";

/// Of any type and rank, so that most uses are wrong.
const ATOMS: &str = "a b z l i n x x%p b(:,1) a(2:n) a(::0) a(i) a(n:1:-1) l(1) 0 1 2 -1 8 2.5 9223372036854775807 \
    .true. 'a' [1,2] [2,n] [integer::] (1,2) dim=1 dim=i mask=l kind=8 : *";

const DECLARATIONS: &str =
    "type t\nreal p(2)\nend type\ntype(t) x\nreal a(9), b(3, 3)\ncomplex z\nlogical l(9)\n";

fn unit_of(name: &str, text: &str) -> Result<Unit, Vec<Diagnostic>> {
    let options = TranslateOptions {
        file: name.into(),
        instrumentation: None,
        answers: &mut Default::default(),
        check_claims: &|_| Ok(Default::default()),
        interface: &|_| None,
    };
    let file = SourceFile { path: Path::new(name), flags: &[] };
    let parsed =
        Fortran.parse(file, format!("# 1 \"{name}\"\n{text}").into()).map_err(|it| vec![it])?;
    parsed.interfaces();
    parsed.translate(options).map(|(unit, _)| unit)
}

/// Takes a file as far as it goes towards the text of its kernels. Returns the CPU time of that, and
/// whether all of it was translated.
fn compile(name: &str, text: &str) -> (Duration, bool) {
    let work = || {
        let is_translated = match unit_of(name, text) {
            Err(errors) => {
                assert!(errors.iter().all(|error| error.span.is_some()), "{errors:?}");
                false
            }
            Ok(unit) => {
                let plan = link(vec![unit]).plan;
                for kernel in plan.regions.iter().flatten().flat_map(|it| &it.schedule.kernels) {
                    codegen::kernels(&plan.modules[0], &[("k".into(), kernel)], Flavor::Fast);
                }
                plan.regions.iter().flatten().count() == plan.regions.len()
            }
        };
        (clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap(), is_translated)
    };
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(STACK)
            .spawn_scoped(scope, work)
            .unwrap()
            .join()
            .unwrap()
    })
}

fn region(construct: &str, body: &str) -> String {
    format!("{DECLARATIONS}!$acc {construct}\n{body}\n!$acc end {construct}\nend\n")
}

fn word(words: &'static str) -> impl Strategy<Value = String> {
    select(Vec::from_iter(words.split(' ').filter(|it| !it.is_empty()))).prop_map(str::to_owned)
}

fn expression() -> impl Strategy<Value = String> {
    word(ATOMS).prop_recursive(3, 10, 3, |inner| {
        let operator = word("+ - * / ** == < .and. .eqv. //");
        prop_oneof![
            3 => (word(INTRINSICS), vec(inner.clone(), 1..4)).prop_map(|(name, list)| format!("{name}({})", list.join(","))),
            1 => (inner.clone(), operator, inner.clone()).prop_map(|(a, operator, b)| format!("({a}{operator}{b})")),
            1 => (word("a(#) b(#,:) a(:#) [#,#] [(#,i=1,#)] (-#)"), inner).prop_map(|(form, it)| form.replace('#', &it)),
        ]
    })
}

proptest! {
    #![proptest_config(crate::fuzz::config())]

    #[test]
    fn mutated_programs(name in select(&PROGRAMS[..]), edits in vec((any::<Index>(), any::<Index>(), word(WORDS), 0..5), 1..4)) {
        let text = std::fs::read_to_string(Path::new("tests/cli/fortran/programs").join(name)).unwrap();
        let mut tokens: Vec<&str> = text.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
        for (at, other, word, edit) in &edits {
            let (at, other) = (at.index(tokens.len()), *other.get(&tokens));
            match edit {
                0 => drop(tokens.remove(at)),
                1 => tokens.insert(at, word),
                2 => tokens[at] = word,
                _ => tokens[at] = other,
            }
        }
        compile(name, &tokens.concat());
    }

    #[test]
    fn token_soup(words in vec(word(WORDS), 1..30), is_fixed: bool, is_in_region: bool) {
        let text = if is_in_region { region("serial", &words.join(" ")) } else { words.join(" ") };
        match is_fixed {
            true => compile("a.f", &format!("\n{text}").replace('\n', "\n      ").replace("      !$", "!$")),
            false => compile("a.f90", &text),
        };
    }

    #[test]
    fn expressions_of_any_type_and_rank(value in expression(), construct in word("serial kernels")) {
        for statement in ["i=#", "a=#", "print*,#", "where(#)a(#)=z"] {
            compile("a.f90", &region(&construct, &statement.replace('#', &value)));
        }
    }

    #[test]
    fn formats(words in vec(word("( ) , , 0 2 999 4294967295 * / : $ x t tr p - sp i f e es g a l . \"a\" \""), 1..12)) {
        compile("a.f90", &region("serial", &format!("print '({})', i, a, z, l(1), 'a'", words.concat())));
    }
}

#[test]
fn cost_is_linear() {
    let serial = |body: String| region("serial", &body);
    let numbered = |count: usize, line: &str| {
        String::from_iter((1..=count).map(|at| line.replace('#', &at.to_string())))
    };
    type Writer<'a> = &'a dyn Fn(usize) -> String;
    let inputs: [(&str, usize, Writer); 14] = [
        ("host statements", 4000, &|n| {
            "i = 1\n".repeat(n) + &serial("i = 1".into()).replace(DECLARATIONS, "")
        }),
        ("procedures", 500, &|n| numbered(n, "subroutine s#\nend\n") + &serial("i = 1".into())),
        ("regions", 50, &|n| "!$acc serial\ni = 1\n!$acc end serial\n".repeat(n) + "end"),
        ("device statements", 300, &|n| serial("a(i) = a(n) + 1\n".repeat(n))),
        ("labels", 200, &|n| serial(numbered(n, "if (i > n) goto #\n# i = i + 1\n"))),
        ("cases", 200, &|n| {
            serial(format!("select case (i)\n{}end select", numbered(n, "case (#)\nn = #\n")))
        }),
        ("terms", 500, &|n| serial(format!("a(1) = 1{}", " &\n+ a(i)".repeat(n)))),
        ("array terms", 200, &|n| serial(format!("a = 1{}", " &\n+ a".repeat(n)))),
        ("semicolons", 1000, &|n| "i = 1; &\n".repeat(n) + "end"),
        ("data", 5000, &|n| format!("real a({n})\ndata a /{}1/\nend", "1.5, &\n".repeat(n))),
        ("constructor", 300, &|n| serial(format!("i = sum([{}n])", numbered(n, "#, &\n")))),
        ("nested calls", 10, &|n| {
            serial(format!("i = {}n{}", "abs(modulo(".repeat(n), ", 3))".repeat(n)))
        }),
        ("nested array calls", 4, &|n| {
            serial(format!("b = {}b{}", "cshift(matmul(b, ".repeat(n), "), 1)".repeat(n)))
        }),
        ("nested blocks", 50, &|n| {
            serial("if (i > n) then\n".repeat(n) + "i = 1\n" + &"end if\n".repeat(n))
        }),
    ];
    for (name, size, input) in inputs {
        let [(small, _), (large, is_translated)] =
            [size, 4 * size].map(|size| compile("a.f90", &input(size)));
        assert!(is_translated, "{name}");
        assert!(
            large < 9 * small + Duration::from_millis(100),
            "{name}: {small:?}, then {large:?}"
        );
    }
}

#[test]
fn nesting_beyond_the_limits_is_refused() {
    for body in [
        format!("i = {}1{}", "(".repeat(20_000), ")".repeat(20_000)),
        format!("i = 1{}", "+1".repeat(20_000)),
        format!("i = {}1", "-".repeat(20_000)),
        "do\n".repeat(20_000),
    ] {
        assert!(!compile("a.f90", &region("serial", &body)).1);
    }
}
