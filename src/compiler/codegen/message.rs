//! `printf` on the device. A kernel only stores its arguments, and the runtime formats them later.
//! So output is the same on every device, and a launch can be repeated in silence.

use super::writer::KernelWriter;
use crate::base::source::Span;
use crate::model::ir::{Expr, FieldStyle, OutputField, Type};

/// How many 8-byte words one launch can print.
pub const OUTPUT_WORDS: usize = 1 << 20;
/// How many words a printed string takes. Longer strings are cut short.
pub const TEXT_WORDS: usize = 16;

pub struct Message {
    pub parts: Vec<Part>,
    pub fatal: bool,
    pub span: Span,
}

pub enum Part {
    Literal(Vec<u8>),
    Conversion(Conversion),
    Field(OutputField),
}

pub struct Conversion {
    /// The flags, width and precision. Each `*` among them takes a word before the value.
    pub options: String,
    /// The integer type that the length modifier names.
    pub bytes: u8,
    pub letter: char,
}

impl Message {
    pub fn words(&self) -> usize {
        self.parts.iter().map(Part::words).sum()
    }
}

impl Part {
    pub fn words(&self) -> usize {
        self.letters().into_iter().map(|letter| if letter == 's' { TEXT_WORDS } else { 1 }).sum()
    }

    pub fn is_exit_status(&self) -> bool {
        matches!(self, Self::Field(field) if field.style == FieldStyle::ExitStatus)
    }

    /// The conversion letter for each of its arguments. Any but `s` stands for a number.
    fn letters(&self) -> Vec<char> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Conversion(it) => {
                std::iter::repeat_n('d', it.stars()).chain([it.letter]).collect()
            }
            Self::Field(field) => vec!['d'; field.arguments()],
        }
    }
}

impl Conversion {
    pub fn stars(&self) -> usize {
        self.options.matches('*').count()
    }
}

/// Splits a `printf` format. An unknown conversion is printed as it stands.
fn parse(mut format: &[u8]) -> Vec<Part> {
    let mut parts = Vec::new();
    while let Some(percent) = format.iter().position(|&byte| byte == b'%') {
        parts.push(Part::Literal(format[..percent].to_vec()));
        let rest = &format[percent + 1..];
        let span = |from: usize, set: &[u8]| {
            from + rest[from..].iter().take_while(|byte| set.contains(byte)).count()
        };
        if let Some((field, rest)) = OutputField::parse(rest) {
            parts.push(Part::Field(field));
            format = rest;
            continue;
        }
        let options = span(0, b"-+ #0123456789.*");
        let end = span(options, b"hlLjzt");
        match rest.get(end) {
            Some(&letter) if b"diouxXcfFeEgGaAsp".contains(&letter) => {
                let bytes = match &rest[options..end] {
                    b"hh" => 1,
                    b"h" => 2,
                    b"" => 4,
                    _ => 8,
                };
                let options = String::from_utf8_lossy(&rest[..options]).into_owned();
                parts.push(Part::Conversion(Conversion { options, bytes, letter: letter.into() }));
                format = &rest[end + 1..];
            }
            _ => {
                parts.push(Part::Literal(b"%".to_vec()));
                format = rest.strip_prefix(b"%").unwrap_or(rest);
            }
        }
    }
    parts.push(Part::Literal(format.to_vec()));
    parts
}

impl KernelWriter<'_> {
    pub(super) fn print(&mut self, format: &[u8], arguments: &[Expr], fatal: bool, span: &Span) {
        let message = Message { parts: parse(format), fatal, span: span.clone() };
        let letters = message.parts.iter().flat_map(Part::letters);
        self.braces("", |this| {
            this.line(format!(
                "unsigned long long *acc_words = acc_message(acc, {}, {});",
                this.messages.len(),
                message.words()
            ));
            this.braces("if (acc_words)", |this| {
                let mut at = 0;
                for (letter, argument) in letters.zip(arguments) {
                    let value = this.expr(argument);
                    this.line(match (letter, &argument.ty) {
                        ('s', Type::Pointer(_)) => {
                            format!("acc_put_text(acc_words + {at}, (const char *){value});")
                        }
                        (_, Type::Float(_)) => format!("acc_put_real(acc_words + {at}, {value});"),
                        _ => format!("acc_words[{at}] = (unsigned long long){value};"),
                    });
                    at += if letter == 's' { TEXT_WORDS } else { 1 };
                }
            });
        });
        if message.parts.iter().any(Part::is_exit_status) {
            // A thread that shares its gang goes on, since the others may wait for it.
            self.line("if (acc_lanes * acc_workers == 1) ACC_QUIT();");
        }
        self.messages.push(message);
    }
}
