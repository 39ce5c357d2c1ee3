//! Expressions as they are written. `a(i)` may still be an element or a call.

use std::fmt;

/// An expression, or another item of a list in parentheses.
#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    /// The digits of a number, and the kind after its underscore.
    Number(String, Option<Box<Expr>>),
    Logical(bool),
    /// A character constant, with its quotes.
    String(String),
    Complex(Box<Expr>, Box<Expr>),
    Name(String),
    Apply(Box<Expr>, Vec<Expr>),
    Member(Box<Expr>, String),
    /// Operators are spelt as in Fortran 90: `<` for `.lt.`.
    Unary(String, Box<Expr>),
    Binary(String, Box<Expr>, Box<Expr>),
    Parenthesized(Box<Expr>),
    /// An array constructor, with the text of its type if it has one.
    Constructor(Option<String>, Vec<Expr>),
    ImpliedDo(Vec<Expr>, Box<LoopControl>),
    /// `lower:upper:step`.
    Triplet(Box<[Option<Expr>; 3]>),
    Keyword(String, Box<Expr>),
    Star,
    /// Text that is none of the above.
    Invalid(String),
}

/// `counter = start, end, step`.
#[derive(Clone, Debug, PartialEq)]
pub struct LoopControl {
    pub counter: String,
    pub start: Expr,
    pub end: Expr,
    pub step: Option<Expr>,
}

impl LoopControl {
    pub fn bounds(&self) -> impl Iterator<Item = &Expr> {
        [&self.start, &self.end].into_iter().chain(&self.step)
    }
}

impl Expr {
    pub fn integer(value: u32) -> Self {
        Self::Number(value.to_string(), None)
    }

    pub fn as_name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }

    /// The name that a designator starts with.
    pub fn root(&self) -> Option<&str> {
        match self {
            Self::Apply(outer, _) | Self::Member(outer, _) => outer.root(),
            _ => self.as_name(),
        }
    }

    /// A designator without its last subscripts, and those subscripts.
    pub fn subscripted(&self) -> (&Self, &[Self]) {
        if let Self::Apply(array, subscripts) = self { (array, subscripts) } else { (self, &[]) }
    }

    /// An argument's keyword, if it has one, and its value.
    pub fn keyword_and_value(&self) -> (Option<String>, &Self) {
        if let Self::Keyword(name, value) = self {
            (Some(name.clone()), value)
        } else {
            (None, self)
        }
    }

    pub fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Complex(a, b) | Self::Binary(_, a, b) => vec![a, b],
            Self::Apply(outer, arguments) => [&**outer].into_iter().chain(arguments).collect(),
            Self::Member(a, _)
            | Self::Unary(_, a)
            | Self::Parenthesized(a)
            | Self::Keyword(_, a) => vec![a],
            Self::Constructor(_, items) => items.iter().collect(),
            Self::ImpliedDo(items, control) => items.iter().chain(control.bounds()).collect(),
            Self::Triplet(parts) => parts.iter().flatten().collect(),
            _ => Vec::new(),
        }
    }

    /// This expression and all under it.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let expr = pending.pop()?;
            pending.extend(expr.operands().into_iter().rev());
            Some(expr)
        })
    }

    /// The names in the expression, but for those of components, keywords and kinds.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.descendants().filter_map(Self::as_name)
    }
}

fn list(items: &[Expr]) -> String {
    items.iter().map(Expr::to_string).collect::<Vec<_>>().join(",")
}

/// Writes Fortran with the same meaning, and no blanks.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(digits, Some(kind)) => write!(f, "{digits}_{kind}"),
            Self::Number(text, None) | Self::String(text) => f.write_str(text),
            Self::Name(text) | Self::Invalid(text) => f.write_str(text),
            Self::Logical(value) => write!(f, ".{value}."),
            Self::Complex(real, imaginary) => write!(f, "({real},{imaginary})"),
            Self::Apply(outer, arguments) => write!(f, "{outer}({})", list(arguments)),
            Self::Member(outer, name) => write!(f, "{outer}%{name}"),
            Self::Unary(operator, operand) => write!(f, "{operator}{operand}"),
            Self::Binary(operator, left, right) => write!(f, "{left}{operator}{right}"),
            Self::Parenthesized(inner) => write!(f, "({inner})"),
            Self::Constructor(Some(ty), items) => write!(f, "[{ty}::{}]", list(items)),
            Self::Constructor(None, items) => write!(f, "[{}]", list(items)),
            Self::ImpliedDo(items, control) => {
                let bounds: Vec<Self> = control.bounds().cloned().collect();
                write!(f, "({},{}={})", list(items), control.counter, list(&bounds))
            }
            Self::Triplet(parts) => {
                let [lower, upper, step] =
                    parts.each_ref().map(|part| part.as_ref().map(Self::to_string));
                write!(f, "{}:{}", lower.unwrap_or_default(), upper.unwrap_or_default())?;
                step.map_or(Ok(()), |step| write!(f, ":{step}"))
            }
            Self::Keyword(name, value) => write!(f, "{name}={value}"),
            Self::Star => f.write_str("*"),
        }
    }
}
