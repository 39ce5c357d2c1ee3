//! `print`, `write` and `stop`, as the formats of `printf` that come closest to gfortran's output.

use super::types::{is_integer, kind_of};
use super::{Lowerer, Result, ast};
use crate::compiler::lang::fortran::syntax::Statement;
use crate::compiler::lang::fortran::syntax::text::{name, number, parenthesized, split};
use crate::model::ir::{Expr, ExprKind, Float, StmtKind, Type, UnaryOp};

/// The most edit descriptors that a format may expand to.
const LONGEST: usize = 1000;

#[derive(Clone)]
enum Item {
    Text(String),
    Value(Expr),
}

#[derive(Clone)]
enum Descriptor {
    Text(String),
    /// Its letters, its width and its digits.
    Data(String, u32, Option<u32>),
}

#[derive(Default)]
struct Message {
    format: String,
    arguments: Vec<Expr>,
}

fn unquoted(constant: &str) -> Option<String> {
    let quote = constant.get(..1).filter(|quote| ["'", "\""].contains(quote))?;
    Some(constant[1..].strip_suffix(quote)?.replace(&quote.repeat(2), quote))
}

/// Expands the text inside a format's parentheses. None if it has a descriptor that is not supported.
fn descriptors(list: &str, depth: usize) -> Option<Vec<Descriptor>> {
    let mut found = Vec::new();
    for (position, record) in split(list, b'/').into_iter().enumerate() {
        found.extend((position > 0).then(|| Descriptor::Text("\n".into())));
        for text in split(record, b',').into_iter().filter(|text| !text.is_empty()) {
            let (count, text) = number(text).unwrap_or((1, text));
            let once = match (unquoted(text), parenthesized(text)) {
                (Some(text), _) => vec![Descriptor::Text(text)],
                (_, Some((group, ""))) if depth < 8 => descriptors(group, depth + 1)?,
                _ if text == "x" => vec![Descriptor::Text(" ".into())],
                _ => {
                    let letters = name(text)?.0.trim_end_matches(|c: char| c.is_ascii_digit());
                    let (width, rest) = number(&text[letters.len()..]).unwrap_or_default();
                    let digits = rest.strip_prefix('.').and_then(number).map(|(digits, _)| digits);
                    vec![Descriptor::Data(
                        letters.into(),
                        width.min(200),
                        digits.map(|it| it.min(100)),
                    )]
                }
            };
            found.extend(std::iter::repeat_n(once, count as usize).flatten().take(LONGEST));
            (found.len() < LONGEST).then_some(())?;
        }
    }
    Some(found)
}

impl Message {
    fn text(&mut self, text: &str) {
        self.format += &text.replace('%', "%%");
    }

    fn value(&mut self, conversion: &str, value: Expr) {
        let string = |text: &str| Expr::new(ExprKind::String(text.into()), Type::CHAR.pointer());
        self.format += conversion;
        self.arguments.push(match value.ty {
            Type::Bool => value.select(string("T"), string("F")),
            Type::Float(_) => value.convert(&Type::DOUBLE),
            _ => value.convert(&Type::LONG),
        });
    }

    fn list_directed(items: Vec<Item>) -> Option<Self> {
        let (mut message, mut follows_text) = (Self::default(), false);
        for item in items {
            let is_text = matches!(item, Item::Text(_));
            message.text(if is_text && follows_text { "" } else { " " });
            follows_text = is_text;
            match item {
                Item::Text(text) => message.text(&text),
                Item::Value(value) => message.listed(value)?,
            }
        }
        Some(message)
    }

    fn listed(&mut self, value: Expr) -> Option<()> {
        match value.ty {
            Type::Bool => self.value("%s", value),
            Type::Float(Float::Single) => self.value("%#12.9G    ", value),
            Type::Float(_) => self.value("%#20.17G     ", value),
            Type::Complex(float) => {
                let digits = if float == Float::Single { 9 } else { 17 };
                self.value(&format!("(%#.{digits}G,"), value.clone().unary(UnaryOp::Real));
                self.value(&format!("%#.{digits}G)"), value.unary(UnaryOp::Imaginary));
            }
            _ => self.value(
                &format!("%{}lld", [4, 6, 11, 20][kind_of(&value.ty)?.ilog2() as usize]),
                value,
            ),
        }
        Some(())
    }

    fn formatted(format: &[Descriptor], items: Vec<Item>) -> Option<Self> {
        let (mut message, mut items) = (Self::default(), items.into_iter().peekable());
        loop {
            let left = items.len();
            for descriptor in format {
                match descriptor {
                    Descriptor::Text(text) => message.text(text),
                    Descriptor::Data(..) if items.peek().is_none() => return Some(message),
                    Descriptor::Data(letters, width, digits) => {
                        message.edited((letters, *width as usize, *digits), items.next()?)?
                    }
                }
            }
            match items.len() {
                0 => return Some(message),
                stuck if stuck == left => return None,
                _ => message.text("\n"),
            }
        }
    }

    fn edited(
        &mut self,
        (letters, width, digits): (&str, usize, Option<u32>),
        item: Item,
    ) -> Option<()> {
        let value = match item {
            Item::Text(text) if width > 0 => {
                return Some(self.text(&format!("{text:>width$.width$}")));
            }
            Item::Text(text) => return Some(self.text(&text)),
            Item::Value(value) => value,
        };
        let conversion = match (letters, &value.ty, digits) {
            ("l" | "g", Type::Bool, _) => "s".to_owned(),
            ("i" | "g", ty, _) if is_integer(ty) => {
                format!(".{}lld", digits.filter(|_| letters == "i").unwrap_or(1))
            }
            ("f", Type::Float(_), Some(digits)) => format!(".{digits}f"),
            ("es", Type::Float(_), Some(digits)) => format!(".{digits}E"),
            ("e" | "d", Type::Float(_), Some(digits)) => format!(".{}E", digits.saturating_sub(1)),
            ("g", Type::Float(_), _) => format!(".{}G", digits.unwrap_or(17)),
            _ => return None,
        };
        self.value(&format!("%{}{conversion}", width.max(1)), value);
        Some(())
    }
}

impl Lowerer<'_> {
    pub fn write(&mut self, control: &[ast::Expr], list: &[ast::Expr]) -> Result<()> {
        let control = super::procedure::in_order(
            &["unit", "fmt"],
            control.iter().map(ast::Expr::keyword_and_value),
        );
        let Some([Some(unit), Some(format)]) = control.as_deref() else {
            return Err(self.unsupported("this form of `write`"));
        };
        if **unit != ast::Expr::Star && !matches!(self.constant(unit), Some(0 | 6)) {
            return Err(self.unsupported("output to a file"));
        }
        let items = self.output_items(list)?;
        let message = match format {
            ast::Expr::Star => Message::list_directed(items),
            _ => self.format(format).and_then(|format| Message::formatted(&format, items)),
        };
        let Message { format, arguments } =
            message.ok_or_else(|| self.unsupported("this format"))?;
        self.ir.emit(StmtKind::Print { format: (format + "\n").into(), arguments, fatal: false });
        Ok(())
    }

    fn format(&self, format: &ast::Expr) -> Option<Vec<Descriptor>> {
        let text = match format {
            ast::Expr::String(text) => ast::text::squeeze(unquoted(text)?.as_bytes()),
            _ => {
                let (label, unit) = (
                    format.to_string().parse().ok(),
                    self.body.scope.outwards().find(|it| it.is_unit())?,
                );
                let mut nodes = unit.node.body.iter().flat_map(|node| node.descendants());
                let Statement::Format(text) = &nodes.find(|node| node.label == label)?.statement
                else {
                    return None;
                };
                text.clone()
            }
        };
        descriptors(parenthesized(&text)?.0, 0)
    }

    fn output_items(&mut self, list: &[ast::Expr]) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for item in list {
            if let ast::Expr::String(text) = item {
                items.extend(unquoted(text).map(Item::Text));
            } else {
                let values = self.constructor(None, std::slice::from_ref(item))?;
                items.extend(self.items(&values)?.into_iter().map(Item::Value));
            }
        }
        Ok(items)
    }

    pub fn stop(&mut self, is_error: bool, code: Option<&ast::Expr>) -> Result<()> {
        let mut items = vec![Item::Text(if is_error { "ERROR STOP " } else { "STOP " }.into())];
        items.extend(self.output_items(&Vec::from_iter(code.cloned()))?);
        let format = vec![Descriptor::Data("g".into(), 0, None); 2];
        let Message { format, arguments } =
            Message::formatted(&format, items).ok_or_else(|| self.unsupported("this `stop`"))?;
        self.ir.emit(StmtKind::Print {
            format: format!("{}\n", format.trim_end()).into(),
            arguments,
            fatal: true,
        });
        Ok(())
    }
}
