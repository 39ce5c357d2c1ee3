use super::expr_parser::expr;
use super::text::squeeze;
use super::*;
use crate::compiler::lang::fortran::settings::Form;

fn settings(form: Form) -> Settings {
    Settings {
        form,
        line_length: if form == Form::Fixed { 72 } else { 132 },
        ..Settings::default()
    }
}

/// Each logical line as `first-last label text`.
fn read(form: Form, text: &str) -> Vec<String> {
    let show = |line: Line| {
        let label = line.label.map_or(String::new(), |label| format!("{label}:"));
        format!("{}-{} {label}{}", line.span.line, line.last_line, squeeze(&line.text))
    };
    logical_lines(format!("# 1 \"a\"\n{text}").as_bytes(), &settings(form))
        .into_iter()
        .map(show)
        .collect()
}

#[test]
fn free_form_is_joined_and_split() {
    let text = "10 A = 'x!;&\r\n  ! it's\r\n &Y' ; 20 b=& ! c\n\n!$omp x\n\t2\n  !$ACC data &\n!$acc& copy(a) ! b\n!$ c=1\n";
    assert_eq!(read(Form::Free, text), ["1-6 10:a='x!;Y'", "1-6 20:b=2", "7-8 accdatacopy(a)"]);
}

#[test]
fn fixed_form_goes_by_columns() {
    let text = format!(
        "C a=1\n 1 0 0a = 1{:61}9\n*\n     !2\n20\tb = 'x\n\t1y'\nc$acc data\n*$ACC&copy(a)\n   ! c\n",
        ""
    );
    let padded = format!("5-6 20:b='x{:60}y'", "");
    assert_eq!(read(Form::Fixed, &text), ["2-4 10:a=12", &padded, "7-8 accdatacopy(a)"]);
}

fn grouped(expr: &Expr) -> String {
    match expr {
        Expr::Unary(operator, operand) => format!("({operator}{})", grouped(operand)),
        Expr::Binary(operator, a, b) => format!("({}{operator}{})", grouped(a), grouped(b)),
        Expr::Invalid(_) => "invalid".into(),
        other => other.to_string(),
    }
}

#[test]
fn operators_group_as_in_gfortran() {
    for (text, expected) in [
        ("a-b-c*d/e", "((a-b)-((c*d)/e))"),
        ("-a**b**c*d+e", "((-((a**(b**c))*d))+e)"),
        ("a/-b*c", "((a/(-b))*c)"),
        ("a**-b**c*d", "((a**(-(b**c)))*d)"),
        ("a--b*c-d", "((a-(-(b*c)))-d)"),
        ("1.eq.2.and.3..lt.-.4e1", "((1==2).and.(3.<(-.4e1)))"),
        (".not.a==b.and.c.or.d", "(((.not.(a==b)).and.c).or.d)"),
        ("a.or.b.xor.c.and..not.d.eqv.e", "(((a.or.b).xor.(c.and.(.not.d))).eqv.e)"),
        (".inv.a**b.cross.c.eqv.d", "(((.inv.a)**b).cross.(c.eqv.d))"),
        ("a//b==c//'d'", "((a//b)==(c//'d'))"),
        ("a+", "invalid"),
    ] {
        assert_eq!(grouped(&expr(text)), expected);
    }
}

#[test]
fn no_name_is_reserved() {
    let names = "if do end call real type data stop print write read format null kind len block where \
                 select case result value integer function concurrent else then exit out in only";
    for name in names.split(' ') {
        for form in
            ["#+1", "#(1)", "a(#,#:#)", "#%#(2)", "f(#=#)", "[#,#(1)]", "(#)", "[(#,#=1,#)]", "1_#"]
        {
            let text = form.replace('#', name);
            let parsed = expr(&text);
            assert!(
                !matches!(parsed, Expr::Invalid(_)) && parsed.to_string() == text,
                "{text}: {parsed:?}"
            );
        }
    }
}

fn parsed(text: &str) -> Source {
    Source::new(format!("# 1 \"a\"\n{text}").into(), Settings::default()).unwrap()
}

fn kind(statement: &Statement) -> String {
    format!("{statement:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

#[test]
fn a_statement_is_told_by_its_shape() {
    for (text, expected) in [
        ("do 10 i = 1.5", "Assignment"),
        ("do 10 i = 1,5", "Do"),
        ("if (i) = 1", "Assignment"),
        ("if (i) then = 1", "LogicalIf"),
        ("if (i) 1, 2, 3", "ArithmeticIf"),
        ("end file 3", "Io"),
        ("real function(3)", "Declaration"),
        ("double precision x, y", "Declaration"),
        ("type(t) x", "Declaration"),
        ("type, extends(t) :: u", "TypeDefinition"),
        ("p(1:) => a", "PointerAssignment"),
        ("go to (1, 2) i", "ComputedGoto"),
        ("data a(1), b /2*0/", "Data"),
        ("nullify(p, q)", "Nullify"),
        ("a b c", "Unknown"),
    ] {
        let source = parsed(&format!("program p\n{text}"));
        assert_eq!(kind(&source.tree.units[0].body[0].statement), expected, "{text}");
    }
}

fn outline(node: &Node) -> String {
    let inner: Vec<String> = node.body.iter().chain(&node.arms).map(|it| outline(it)).collect();
    kind(&node.statement)
        + &if inner.is_empty() { String::new() } else { format!("({})", inner.join(" ")) }
}

#[test]
fn constructs_nest() {
    let source = parsed(
        "!$acc parallel loop\ndo 1 i = 1, 2\n!$acc loop\ndo 1 j = 1, 2\n1 a = 0\n!$acc end parallel\n\
         if (l) then\n!$acc atomic capture\na = 1\nb = a\nelse\nstop\nend if\ncontains\nsubroutine s\nend\nend",
    );
    assert!(source.tree.errors.is_empty());
    assert_eq!(
        outline(&source.tree.units[0]),
        "Program(Directive(Do(Directive(Do(Assignment)))) If(Directive(Assignment Assignment) Else(Stop)) Contains(Procedure))"
    );
}

#[test]
fn a_directive_that_does_not_nest_is_an_error_at_its_line() {
    let errors = parsed("do\n!$acc data copy(a)\nend do\nend").tree.errors;
    assert_eq!(errors[0].message, "this `data` has no `end data` in the same block");
    assert_eq!(errors[0].span.as_ref().unwrap().line, 2);
}

#[test]
fn near_misses_are_told_from_comments() {
    let help = |form, line: &str| near_misses(line.as_bytes(), form).pop().map(|(_, it)| it.help);
    for line in ["! $acc loop", "  !ACC loop gang &", "$!acc loop", "!$ acc loop", "!#acc loop"] {
        assert_eq!(help(Form::Free, line).unwrap(), "begin it with `!$acc loop`", "{line}");
    }
    for line in ["      !$acc loop", "c $acc loop", "C$ ACC LOOP", "cacc loop"] {
        assert_eq!(
            help(Form::Fixed, line).unwrap(),
            "begin it with `!$acc loop`, in column 1",
            "{line}"
        );
    }
    let comments = "!$acc loop;!!$acc loop;! !$acc loop;!!$ acc loop;! acc loop;!acc data is copied here;\
                    !$ accumulate = 1;! $acc;acc = 1;c$acc loop;c!$acc loop;cc$acc loop;!$acc&copy(a)";
    for line in comments.split(';') {
        assert_eq!((help(Form::Free, line), help(Form::Fixed, line)), (None, None), "{line}");
    }
}
