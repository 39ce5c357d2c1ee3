//! Tests of Fortran's notation. Those of its expressions are the debugger's.

use crate::compiler::lang::fortran::Fortran;
use crate::compiler::lang::notation::{Highlight, Notation, Selector};

/// The coloured parts of a text, each after the first letter of its colour. A comment's is `!`.
fn coloured(file: &str, text: &str) -> String {
    let mut colours = Fortran.highlight(file, text);
    colours.sort_by_key(|(range, _)| range.start);
    let shown = colours.into_iter().map(|(range, colour)| {
        let mark = match colour {
            Highlight::Keyword => 'K',
            Highlight::Directive => 'D',
            Highlight::Type => 'T',
            Highlight::Constant => 'C',
            Highlight::Comment => '!',
        };
        format!("{mark}<{}>", text[range].trim())
    });
    Vec::from_iter(shown).join(" ")
}

#[test]
fn a_word_is_a_keyword_only_where_a_statement_has_one() {
    for (text, expected) in [
        ("REAL(8), save :: value ! é\n", "T<REAL> C<8> K<save> !<! é>"),
        ("if (1.eq.n) data(2) = real(n); EndDo\n", "K<if> C<1> K<.eq.> C<2> K<EndDo>"),
        ("do i = 1, n\nx = 1.5d-3 + &\n  .5_dp\n", "K<do> C<1> C<1.5d-3> C<.5_dp>"),
        ("print *, 'a!é', .true.\n", "K<print> C<'a!é'> C<.true.>"),
        ("  !$ACC loop & ! why\n  !$acc& gang\n", "D<!$ACC loop &> !<! why> D<!$acc& gang>"),
        ("#define N 3\n! end\n", "D<#define N 3> !<! end>"),
    ] {
        assert_eq!(coloured("a.f90", text), expected, "{text}");
    }
}

#[test]
fn fixed_form_has_its_own_comments_and_directives() {
    let card = format!("{:72}HEAT0010\n", "     1   GO TO 10");
    let text = format!("CALL ME\nC$ACC KERNELS\n      IF (X)\n{card}");
    let expected = "!<CALL ME> D<C$ACC KERNELS> K<IF> K<GO> K<TO> C<10> !<HEAT0010>";
    assert_eq!(coloured("a.f", &text), expected);
}

#[test]
fn adjacent_subscripts_share_their_parentheses() {
    use Selector::*;
    let path = [Index(3), Index(-1), Member("cell"), Target, Member("u"), Index(2)];
    assert_eq!(Fortran.show_part("a", &path), "a(3,-1)%cell%u(2)");
}
