//! Writes statements out in either source form, with random case, blanks and continuations.

use super::grammar::Random;

/// `statements` has one statement or directive on each line, and no character constant with a letter.
pub fn render(statements: &str, is_fixed: bool, random: &mut Random) -> String {
    let (mut text, mut may_join) = (String::new(), false);
    for statement in statements.lines().map(str::trim).filter(|line| !line.starts_with("! ")) {
        let statement = match random.below(4) {
            0 => statement.to_uppercase(),
            1 => statement
                .chars()
                .map(|it| if random.one_in(2) { it.to_ascii_uppercase() } else { it })
                .collect(),
            _ => statement.to_owned(),
        };
        let (label, code) =
            statement.split_at(statement.bytes().take_while(u8::is_ascii_digit).count());
        let lines = match is_fixed {
            _ if code.starts_with('!') => directive(code, is_fixed, random),
            true => fixed(label, code.trim(), random),
            false => free(label, code.trim(), random),
        };
        let is_short = code.contains(" = ") && label.is_empty() && lines.len() < 40 && !is_fixed;
        let joins = std::mem::replace(&mut may_join, is_short) && is_short && random.one_in(2);
        may_join &= !joins;
        text += if joins { ";" } else { "\n" };
        text += &lines;
    }
    (text + "\n").replace('\n', if random.one_in(3) { "\r\n" } else { "\n" })
}

/// Cuts `text` anywhere, into pieces of at most `longest` bytes.
fn pieces<'a>(mut text: &'a str, longest: usize, random: &mut Random) -> Vec<&'a str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let length = if random.one_in(4) { 1 + random.below(longest) } else { longest };
        let (piece, rest) = text.split_at(length.min(text.len()));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

fn free(label: &str, code: &str, random: &mut Random) -> String {
    let code = code
        .replace(", ", random.pick(&[", ", ",", " ,\t"]))
        .replace(" * ", random.pick(&["*", "  * "]));
    let joint = random.pick(&["&\n&", "&  \n\t  &", "& ! it's; so\n\n! more &\n  &"]);
    let joint = if code.contains('\'') { "&\n&" } else { joint };
    format!(
        "{label}{}{}",
        random.pick(&[" ", "\t", "    "]),
        pieces(&code, 100, random).join(joint)
    )
}

fn fixed(label: &str, code: &str, random: &mut Random) -> String {
    let has_constant = code.contains('\'');
    let code: String = match random.below(3) {
        0 if !has_constant => code
            .chars()
            .flat_map(|it| random.one_in(6).then_some(' ').into_iter().chain([it]))
            .collect(),
        1 => code.replace(' ', ""),
        _ => code.into(),
    };
    // A character constant that is cut short of column 72 would take in the blanks up to there.
    let pieces = match has_constant {
        true => code.as_bytes().chunks(66).map(|it| str::from_utf8(it).unwrap()).collect(),
        false => pieces(&code, 66, random),
    };
    let pieces = pieces.into_iter().filter(|piece| !piece.trim().is_empty());
    let lines = pieces.enumerate().map(|(at, piece)| match (at, random.below(5)) {
        (0, 0) if !has_constant && piece.starts_with(char::is_alphabetic) => {
            format!("{label}\t{piece}")
        }
        (0, 1) => format!("{label:>5}0{piece:66}SEQ;0'10"),
        (0, _) => format!("{label:5} {piece}"),
        (_, 0) if !has_constant => format!("\t1{piece}"),
        (_, 1) => format!("C it's a comment\n     !{piece}"),
        _ => format!("     {}{piece}", random.pick(&['&', '$', '*', '2'])),
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn directive(text: &str, is_fixed: bool, random: &mut Random) -> String {
    let (sentinel, words) = text.split_once(' ').unwrap();
    let sentinel = match is_fixed {
        true => sentinel.replace('!', random.pick(&["!", "c", "C", "*"])),
        false => format!("{}{sentinel}", random.pick(&["", "  ", "\t"])),
    };
    let (mut text, mut length) = (sentinel.clone(), 0);
    for word in words.split(' ') {
        if length > 45 || (length > 20 && random.one_in(8)) {
            let (end, mark) =
                if is_fixed { ("", "&") } else { (" &", random.pick(&["", "&", " &"])) };
            text += &format!("{end}\n{sentinel}{mark}");
            length = 0;
        }
        text += &format!(" {word}");
        length += word.len() + 1;
    }
    text
}
