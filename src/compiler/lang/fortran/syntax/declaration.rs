//! The statements that declare names, and the headers of procedures.

use super::expr::Expr;
use super::expr_parser::{expr, exprs};
use super::text::{is_name, items, name, number, parenthesized, split, split_once};

#[derive(Clone, Debug, PartialEq)]
pub enum TypeSpec {
    /// With its kind, if that is not the default.
    Intrinsic(Category, Option<Expr>),
    /// With its length.
    Character(Expr),
    /// The name is `*` in `class(*)` and `type(*)`.
    Derived { name: String, is_polymorphic: bool },
    /// With the name of its interface, which may be empty.
    Procedure(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Category {
    Integer,
    Real,
    Double,
    Complex,
    DoubleComplex,
    Logical,
}

/// A word such as `pointer` or `intent(in)`, with the text in its parentheses.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub name: String,
    pub argument: String,
}

/// A type declaration, or a statement that gives names one attribute.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub ty: Option<TypeSpec>,
    pub attributes: Vec<Attribute>,
    pub entities: Vec<Entity>,
}

#[derive(Clone, Debug)]
pub struct Entity {
    /// A name, or a generic such as `operator(+)`.
    pub name: String,
    /// The entity's own, or else those of the `dimension` attribute.
    pub dimensions: Vec<Expr>,
    /// The length after `*`.
    pub length: Option<Expr>,
    /// The expression after `=` or `=>`.
    pub initial: Option<Expr>,
}

/// The first statement of a subroutine or a function.
#[derive(Clone, Debug, Default)]
pub struct ProcedureHeader {
    pub name: String,
    pub dummies: Vec<String>,
    /// The name of a function's result.
    pub result: Option<String>,
    pub ty: Option<TypeSpec>,
    pub is_elemental: bool,
    pub is_pure: bool,
    /// It has the prefix `module`, so a submodule defines it.
    pub is_separate: bool,
    /// The name that `bind(c)` gives it.
    pub c_name: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Use {
    pub module: String,
    pub is_only: bool,
    /// Each local name, with the name that the module gives it.
    pub names: Vec<(String, String)>,
}

/// The attributes that are statements too.
const STATEMENTS: [&str; 17] = [
    "dimension",
    "allocatable",
    "pointer",
    "target",
    "optional",
    "save",
    "value",
    "volatile",
    "contiguous",
    "external",
    "intrinsic",
    "private",
    "public",
    "protected",
    "asynchronous",
    "intent",
    "enumerator",
];

const CATEGORIES: [(&str, Category); 6] = [
    ("integer", Category::Integer),
    ("real", Category::Real),
    ("doubleprecision", Category::Double),
    ("complex", Category::Complex),
    ("doublecomplex", Category::DoubleComplex),
    ("logical", Category::Logical),
];

impl TypeSpec {
    /// Reads the type that starts `text`, and returns the text after it.
    pub fn parse(text: &str) -> Option<(Self, &str)> {
        for (keyword, is_polymorphic) in [("type", false), ("class", true)] {
            if let Some((name, rest)) = text.strip_prefix(keyword).and_then(parenthesized) {
                let intrinsic = Self::parse(name).filter(|(_, rest)| rest.is_empty());
                let derived = Self::Derived { name: name.into(), is_polymorphic };
                return Some((intrinsic.map_or(derived, |(ty, _)| ty), rest));
            }
        }
        if let Some(rest) = text.strip_prefix("procedure") {
            let (interface, rest) = parenthesized(rest).unwrap_or(("", rest));
            return Some((Self::Procedure(interface.into()), rest));
        }
        if let Some(rest) = text.strip_prefix("byte") {
            return Some((Self::Intrinsic(Category::Integer, Some(Expr::integer(1))), rest));
        }
        if let Some(rest) = text.strip_prefix("character") {
            let (length, rest) = selector(rest, "len");
            return Some((Self::Character(length.unwrap_or(Expr::integer(1))), rest));
        }
        let strip = |&(keyword, category)| Some((category, text.strip_prefix::<&str>(keyword)?));
        let (category, rest) = CATEGORIES.iter().find_map(strip)?;
        let (kind, rest) = match rest.strip_prefix('*').and_then(number) {
            Some((bytes, rest)) if category == Category::Complex => {
                (Some(Expr::integer(bytes / 2)), rest)
            }
            _ => selector(rest, "kind"),
        };
        Some((Self::Intrinsic(category, kind), rest))
    }
}

/// Reads `*8`, `*(n)`, `(8)` or `(keyword=8)`.
fn selector<'a>(text: &'a str, keyword: &str) -> (Option<Expr>, &'a str) {
    if let Some((value, rest)) = text.strip_prefix('*').and_then(number) {
        return (Some(Expr::integer(value)), rest);
    }
    let Some((list, rest)) = parenthesized(text.strip_prefix('*').unwrap_or(text)) else {
        return (None, text);
    };
    let value = exprs(list).into_iter().find_map(|item| match item {
        Expr::Keyword(name, value) => (name == keyword).then_some(*value),
        item => Some(item),
    });
    (value, rest)
}

impl Attribute {
    pub fn parse(text: &str) -> Option<Self> {
        let (name, rest) = name(text)?;
        Some(Self { name: name.into(), argument: parenthesized(rest).unwrap_or_default().0.into() })
    }

    pub fn find<'a>(attributes: &'a [Self], name: &str) -> Option<&'a str> {
        attributes.iter().find(|it| it.name == name).map(|it| it.argument.as_str())
    }
}

impl Declaration {
    pub fn parse(text: &str) -> Option<Self> {
        let bare = |name: &str, argument: &str| {
            vec![Attribute { name: name.into(), argument: argument.into() }]
        };
        let keyword = |word: &&'static str| Some((*word, text.strip_prefix(word)?));
        let (ty, attributes, list) = if let Some((ty, rest)) = TypeSpec::parse(text) {
            let (attributes, list) = split_once(rest, "::").unwrap_or(("", rest));
            (Some(ty), items(attributes).filter_map(Attribute::parse).collect(), list)
        } else if let Some((list, "")) = text.strip_prefix("parameter").and_then(parenthesized) {
            (None, bare("parameter", ""), list)
        } else {
            let (word, rest) = STATEMENTS.iter().find_map(keyword)?;
            let (argument, rest) = parenthesized(rest).unwrap_or(("", rest));
            (None, bare(word, argument), rest.trim_start_matches("::"))
        };
        let shared = Attribute::find(&attributes, "dimension").map(exprs).unwrap_or_default();
        Some(Self { ty, entities: entities(list, &shared), attributes })
    }
}

pub fn entities(list: &str, shared_dimensions: &[Expr]) -> Vec<Entity> {
    let entity = |text: &str| {
        let (declarator, initial) = match split_once(text, "=") {
            Some((left, right)) => (left, Some(expr(right.trim_start_matches('>')))),
            None => (text, None),
        };
        let (mut name, rest) = name(declarator)?;
        let (mut dimensions, rest) = parenthesized(rest).unwrap_or(("", rest));
        if matches!(name, "operator" | "assignment")
            && !dimensions.starts_with(char::is_alphanumeric)
        {
            (name, dimensions) = (declarator, "");
        }
        let (length, rest) = selector(rest, "len");
        Some(Entity {
            name: name.into(),
            dimensions: if dimensions.is_empty() {
                shared_dimensions.into()
            } else {
                exprs(dimensions)
            },
            length,
            initial: initial.or(rest.starts_with('/').then(|| Expr::Invalid(rest.into()))),
        })
    };
    items(list).filter_map(entity).collect()
}

/// Reads the groups of a `common` statement, each with the name of its block.
pub fn common_groups(text: &str) -> Vec<(String, Vec<Entity>)> {
    let pieces: Vec<&str> = [""].into_iter().chain(split(text, b'/')).collect();
    pieces
        .as_chunks()
        .0
        .iter()
        .map(|[block, list]| (block.to_string(), entities(list, &[])))
        .collect()
}

/// Reads the rules of an `implicit` statement, each a type with its initial letters.
pub fn implicit_rules(text: &str) -> Option<Vec<(TypeSpec, Vec<u8>)>> {
    let rule = |text: &str| {
        let (ty, ranges) = text.strip_suffix(')')?.rsplit_once('(')?;
        let letters = items(ranges).flat_map(|range| {
            let bytes = range.as_bytes();
            bytes[0]..=bytes[bytes.len() - 1]
        });
        Some((TypeSpec::parse(ty)?.0, letters.collect()))
    };
    items(text).map(rule).collect()
}

impl ProcedureHeader {
    pub fn parse(mut text: &str) -> Option<Self> {
        const PREFIXES: [&str; 6] =
            ["pure", "impure", "elemental", "recursive", "non_recursive", "module"];
        let mut header = Self::default();
        while !text.starts_with("function") && !text.starts_with("subroutine") {
            if let Some(prefix) = PREFIXES.iter().find(|prefix| text.starts_with(*prefix)) {
                header.is_elemental |= *prefix == "elemental";
                header.is_pure |= ["pure", "elemental"].contains(prefix);
                header.is_separate |= *prefix == "module";
                text = &text[prefix.len()..];
            } else {
                let (ty, rest) = TypeSpec::parse(text).filter(|_| header.ty.is_none())?;
                (header.ty, text) = (Some(ty), rest);
            }
        }
        let function = text.strip_prefix("function");
        let (procedure, rest) = name(function.or(text.strip_prefix("subroutine"))?)?;
        let (dummies, mut rest) = parenthesized(selector_after_name(rest)).unwrap_or_default();
        header.name = procedure.into();
        header.dummies = items(dummies).map(Into::into).collect();
        header.result = function.map(|_| procedure.into());
        while let Some((keyword, after)) = name(rest) {
            let (argument, after) = parenthesized(after)?;
            match (keyword, argument.split_once("name=")) {
                ("result", _) => header.result = Some(argument.into()),
                (_, label) => {
                    let label = label.map(|(_, label)| label.trim_matches(['"', '\'']));
                    header.c_name = Some(label.unwrap_or(procedure).into());
                }
            }
            rest = after;
        }
        Some(header)
    }
}

/// Skips the `*8` that old code puts between a function's name and its dummies.
fn selector_after_name(text: &str) -> &str {
    text.strip_prefix('*').and_then(number).map_or(text, |(_, rest)| rest)
}

impl Use {
    /// `text` follows the keyword.
    pub fn parse(text: &str) -> Option<Self> {
        let (module, list) = name(split_once(text, "::").map_or(text, |(_, rest)| rest))?;
        let only = list.strip_prefix(",only:");
        let pair = |item: &str| {
            let (local, original) = split_once(item, "=>").unwrap_or((item, item));
            (local.to_owned(), original.to_owned())
        };
        let names = items(only.unwrap_or(list)).map(pair).collect();
        is_name(module).then(|| Self { module: module.into(), is_only: only.is_some(), names })
    }
}
