//! Tells a [squeezed](super::text) statement's kind by its keyword, and cuts it into expressions.
//!
//! Fortran reserves no word, so anything with the shape of an assignment is one. Few other readings
//! depend on what surrounds the statement, which a [`Context`] tells.

use super::declaration::{
    Attribute, Declaration, ProcedureHeader, TypeSpec, Use, common_groups, entities, implicit_rules,
};
use super::expr::{Expr, LoopControl};
use super::expr_parser::{expr, exprs};
use super::statement::{Concurrent, DoControl, Statement};
use super::text::{is_designator, is_name, items, name, number, parenthesized, split, split_once};

#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    /// Outside any program unit.
    File,
    /// After `contains` in a program unit.
    Contained,
    Interface,
    SelectType,
    Where,
    Other,
}

const IO: [&str; 10] = [
    "read",
    "write",
    "open",
    "close",
    "inquire",
    "rewind",
    "backspace",
    "flush",
    "wait",
    "endfile",
];

const OTHER_SPECIFICATIONS: [&str; 5] = ["import", "namelist", "sequence", "bind(", "final"];

/// Splits `name:` off a statement that opens a construct.
pub fn construct_name(text: &str) -> (Option<&str>, &str) {
    match name(text).and_then(|(name, rest)| Some((name, rest.strip_prefix(':')?))) {
        Some((name, rest)) if !rest.starts_with(':') => (Some(name), rest),
        _ => (None, text),
    }
}

pub fn statement(text: &str, context: Context) -> Statement {
    (assignment(text).or_else(|| unit(text, context)))
        .or_else(|| construct(text, context))
        .or_else(|| action(text))
        .or_else(|| specification(text))
        .unwrap_or(Statement::Unknown)
}

fn assignment(text: &str) -> Option<Statement> {
    let (left, right) = split_once(text, "=").filter(|(left, _)| is_designator(left))?;
    split_once(right, ",").is_none().then(|| match right.strip_prefix('>') {
        Some(target) => Statement::PointerAssignment(expr(left), expr(target)),
        None => Statement::Assignment(expr(left), expr(right)),
    })
}

/// The contents of the parenthesis after `keyword`, and the text after it.
fn after<'a>(text: &'a str, keyword: &str) -> Option<(&'a str, &'a str)> {
    parenthesized(text.strip_prefix(keyword)?)
}

fn unit(text: &str, context: Context) -> Option<Statement> {
    let named =
        |keyword| text.strip_prefix::<&str>(keyword).filter(|it| is_name(it)).map(Into::into);
    match context {
        Context::File if let Some(name) = named("module") => Some(Statement::Module(name)),
        Context::File if let Some(name) = named("program") => Some(Statement::Program(name)),
        Context::File if text.starts_with("blockdata") => Some(Statement::BlockData),
        Context::File if let Some((parents, name)) = after(text, "submodule") => {
            let mut parents = parents.split(':').map(String::from);
            let (ancestor, parent) = (parents.next()?, parents.next());
            Some(Statement::Submodule { ancestor, parent, name: name.into() })
        }
        Context::Contained if let Some(name) = named("moduleprocedure") => {
            Some(Statement::SeparateProcedure(name))
        }
        Context::Interface if text.starts_with("moduleprocedure") => {
            Declaration::parse(&text["module".len()..]).map(Statement::Declaration)
        }
        Context::File | Context::Contained | Context::Interface => {
            ProcedureHeader::parse(text).map(Statement::Procedure)
        }
        _ => None,
    }
}

/// The statements that open, divide and end constructs.
fn construct(text: &str, context: Context) -> Option<Statement> {
    use Statement::*;
    let governed = |rest: &str| (!rest.is_empty()).then(|| action_or_unknown(rest).into());
    let association = |text: &str| {
        let (name, selector) = split_once(text, "=>").unwrap_or((text, text));
        (name.to_owned(), expr(selector))
    };
    Some(match text {
        "contains" => Contains,
        "block" | "critical" => Block,
        _ if let Some(rest) = text.strip_prefix("end") => {
            return (!rest.starts_with("file")).then_some(End);
        }
        _ if let Some((condition, rest)) = after(text, "if") => match rest {
            "then" => If(expr(condition)),
            _ if number(rest).is_some() => ArithmeticIf(expr(condition), labels(rest)?),
            _ => LogicalIf(expr(condition), governed(rest)?),
        },
        _ if let Some((condition, _)) = after(text, "elseif") => Else(Some(expr(condition))),
        _ if let (Some(rest), Context::Where) = (text.strip_prefix("elsewhere"), context) => {
            ElseWhere(parenthesized(rest).map(|(mask, _)| expr(mask)))
        }
        _ if text.starts_with("else") => Else(None),
        _ if let Some(header) = text.strip_prefix("do").and_then(do_statement) => header,
        _ if let Some((selector, _)) = after(text, "selectcase") => SelectCase(expr(selector)),
        _ if let Some((list, _)) = after(text, "case") => Case(exprs(list)),
        _ if text.starts_with("casedefault") => Case(Vec::new()),
        _ if let Some((it, _)) = after(text, "selecttype").or(after(text, "selectrank")) => {
            let (name, selector) = association(it);
            SelectType(name, selector)
        }
        _ if let (Some(guard), Context::SelectType) = (guard(text), context) => guard,
        _ if let Some((mask, rest)) = after(text, "where") => Where(expr(mask), governed(rest)),
        _ if let Some((list, rest)) = after(text, "forall") => {
            Forall(concurrent(list, "")?, governed(rest))
        }
        _ if let Some((list, _)) = after(text, "associate") => {
            Associate(items(list).map(association).collect())
        }
        _ if after(text, "changeteam").is_some() => Block,
        _ => return None,
    })
}

/// The statement that another governs on the same line. It is never an `if`, so nesting is bounded.
fn action_or_unknown(text: &str) -> Statement {
    let masked = |(mask, rest): (&str, &str)| {
        Some(Statement::Where(expr(mask), Some(assignment(rest)?.into())))
    };
    let indexed = |(list, rest): (&str, &str)| {
        Some(Statement::Forall(concurrent(list, "")?, Some(assignment(rest)?.into())))
    };
    (assignment(text).or_else(|| action(text)))
        .or_else(|| after(text, "where").and_then(masked))
        .or_else(|| after(text, "forall").and_then(indexed))
        .unwrap_or(Statement::Unknown)
}

fn guard(text: &str) -> Option<Statement> {
    let selected = |(name, is_polymorphic): (&str, bool)| {
        let intrinsic = TypeSpec::parse(name).filter(|(_, rest)| rest.is_empty());
        intrinsic.map_or(TypeSpec::Derived { name: name.into(), is_polymorphic }, |(ty, _)| ty)
    };
    let exact = after(text, "typeis").map(|(name, _)| (name, false));
    let ty = exact.or(after(text, "classis").map(|(name, _)| (name, true))).map(selected);
    (ty.is_some() || text.starts_with("classdefault") || text.starts_with("rank"))
        .then_some(Statement::Guard(ty))
}

/// `text` follows the `do`.
fn do_statement(text: &str) -> Option<Statement> {
    let (label, rest) = number(text).map_or((None, text), |(label, rest)| (Some(label), rest));
    let rest = rest.trim_start_matches(',');
    let control = match rest {
        "" => DoControl::Endless,
        _ if let Some((condition, "")) = after(rest, "while") => DoControl::While(expr(condition)),
        _ if let Some((list, locality)) = after(rest, "concurrent") => {
            DoControl::Concurrent(concurrent(list, locality)?)
        }
        _ => DoControl::Counted(loop_control(rest, b',')?),
    };
    Some(Statement::Do(label, control))
}

fn loop_control(text: &str, separator: u8) -> Option<LoopControl> {
    let (counter, bounds) = split_once(text, "=").filter(|(counter, _)| is_name(counter))?;
    let mut bounds = split(bounds, separator).into_iter().map(expr);
    let (start, end) = (bounds.next()?, bounds.next()?);
    Some(LoopControl { counter: counter.into(), start, end, step: bounds.next() })
}

fn concurrent(list: &str, mut rest: &str) -> Option<Concurrent> {
    let typed = split_once(list, "::").and_then(|(ty, list)| Some((TypeSpec::parse(ty)?.0, list)));
    let (ty, list) = typed.map_or((None, list), |(ty, list)| (Some(ty), list));
    let mut header = Concurrent { ty, indices: Vec::new(), mask: None, locality: Vec::new() };
    for item in items(list) {
        match loop_control(item, b':') {
            Some(index) => header.indices.push(index),
            None => header.mask = Some(expr(item)),
        }
    }
    while let Some((_, arguments)) = name(rest) {
        header.locality.extend(Attribute::parse(rest));
        rest = parenthesized(arguments)?.1;
    }
    Some(header)
}

fn labels(list: &str) -> Option<Vec<u32>> {
    items(list).map(|label| label.parse().ok()).collect()
}

fn action(text: &str) -> Option<Statement> {
    use Statement::*;
    let optional = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let stop = |is_error, rest: &str| Stop { is_error, code: exprs(rest).into_iter().next() };
    let objects = |list: &str| exprs(split_once(list, "::").map_or(list, |(_, objects)| objects));
    let io = |keyword: &&'static str| Some((*keyword, text.strip_prefix(keyword)?));
    Some(match text {
        "continue" => Continue,
        _ if let Some(callee) = text.strip_prefix("call") => Call(expr(callee)),
        _ if let Some(name) = text.strip_prefix("exit") => Exit(optional(name)),
        _ if let Some(name) = text.strip_prefix("cycle") => Cycle(optional(name)),
        _ if let Some((list, index)) = after(text, "goto") => {
            ComputedGoto(labels(list)?, expr(index.trim_start_matches(',')))
        }
        _ if let Some(label) = text.strip_prefix("goto") => Goto(label.parse().ok()?),
        _ if text.starts_with("return") => Return,
        _ if let Some(code) = text.strip_prefix("stop") => stop(false, code),
        _ if let Some(code) = text.strip_prefix("errorstop") => stop(true, code),
        _ if let Some((list, "")) = after(text, "allocate") => Allocate(objects(list)),
        _ if let Some((list, "")) = after(text, "deallocate") => Deallocate(objects(list)),
        _ if let Some((list, "")) = after(text, "nullify") => Nullify(exprs(list)),
        _ if let Some(rest) = text.strip_prefix("print") => formatted_io("write", rest),
        _ => match IO.iter().find_map(io)? {
            (keyword, rest) if let Some((control, list)) = parenthesized(rest) => {
                Io { keyword, control: exprs(control), items: exprs(list) }
            }
            (keyword, rest) => formatted_io(keyword, rest),
        },
    })
}

/// Reads the `format, items` of a `print`, or of a `read` with no unit.
fn formatted_io(keyword: &'static str, text: &str) -> Statement {
    let (format, list) = split_once(text, ",").unwrap_or((text, ""));
    Statement::Io { keyword, control: vec![Expr::Star, expr(format)], items: exprs(list) }
}

fn specification(text: &str) -> Option<Statement> {
    use Statement::*;
    Some(match text {
        _ if let Some(rest) = text.strip_prefix("use") => Use(self::Use::parse(rest)?),
        "implicitnone(external)" => OtherSpecification,
        _ if text.starts_with("implicitnone") => Implicit(Vec::new()),
        _ if let Some(rules) = text.strip_prefix("implicit") => Implicit(implicit_rules(rules)?),
        _ if let Some(name) = text.strip_prefix("interface") => Interface(name.into()),
        "abstractinterface" => Interface(String::new()),
        _ if text.starts_with("enum,") => Enum,
        _ if text.starts_with("entry") => Entry,
        _ if text.starts_with("format(") => Format(text["format".len()..].into()),
        _ if text.starts_with("pointer(") => {
            let pair = |text: &str| {
                let (address, pointee) = split_once(parenthesized(text)?.0, ",")?;
                Some((address.to_owned(), entities(pointee, &[]).pop()?))
            };
            CrayPointers(items(&text["pointer".len()..]).map(pair).collect::<Option<_>>()?)
        }
        _ if let Some(groups) = text.strip_prefix("common") => Common(common_groups(groups)),
        _ if let Some(sets) = text.strip_prefix("equivalence") => Equivalence(
            items(sets).filter_map(parenthesized).flat_map(|(set, _)| exprs(set)).collect(),
        ),
        _ if let Some(groups) = text.strip_prefix("data") => {
            let pieces = split(groups, b'/');
            let groups = pieces.as_chunks().0.iter();
            Data(groups.map(|[objects, values]| (exprs(objects), values.to_string())).collect())
        }
        _ if let Some(rest) = text.strip_prefix("generic") => {
            let (name, targets) = split_once(split_once(rest, "::")?.1, "=>")?;
            GenericBinding(name.into(), items(targets).map(Into::into).collect())
        }
        _ if let Some(rest) = text.strip_prefix("type").filter(|rest| !rest.starts_with('(')) => {
            let (attributes, rest) = split_once(rest, "::").unwrap_or(("", rest));
            let attributes = items(attributes).filter_map(Attribute::parse).collect();
            TypeDefinition { name: name(rest)?.0.into(), attributes }
        }
        _ if OTHER_SPECIFICATIONS.iter().any(|word| text.starts_with(word)) => OtherSpecification,
        _ => Declaration(self::Declaration::parse(text)?),
    })
}
