//! What a name means at a statement, and how another function would spell an expression.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Declared, HostCall, HostPlace};

/// How many calls an expression is carried across.
const CALLS: usize = 3;

/// What a language writes between a record and its member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum MemberSyntax {
    #[default]
    DotOrArrow,
    Percent,
}

#[derive(PartialEq)]
enum Meaning {
    /// A local variable, by the index of the statement that declares it. A parameter has that of
    /// the body.
    Local(usize),
    Global,
    /// A keyword, a type, a constant, or nothing at all.
    Other,
}

impl<'a> HostPlace<'a> {
    fn declaration(self, name: &str) -> (Meaning, Option<&'a Declared>) {
        let find = |all: &'a [Declared]| all.iter().find(|declared| declared.name == name);
        let statements = &self.function.statements;
        for index in (0..=self.index).rev() {
            let Some(declared) = find(&statements[index].declares) else { continue };
            // What the head of a loop declares ends with the loop.
            let place = self.at(index);
            let scope = place.parent().filter(|_| !place.is_loop()).unwrap_or(place);
            if scope.holds(self) {
                return (Meaning::Local(index), Some(declared));
            }
        }
        let scopes = self.function.scopes.iter().map(|&scope| &self.outline.scopes[scope]);
        match scopes.chain([&self.outline.globals[self.function.unit]]).find_map(|all| find(all)) {
            _ if self.function.parameters.iter().any(|parameter| parameter == name) => {
                (Meaning::Local(0), None)
            }
            None => (Meaning::Other, None),
            declared => (Meaning::Global, declared),
        }
    }

    /// Whether the name alone stands for all of a variable's data here.
    pub fn is_whole(self, name: &str) -> bool {
        let owner = self.identifiers(name).next().filter(|_| self.is_member(name));
        let declared = self.declaration(owner.unwrap_or(name)).1;
        declared.is_some_and(|it| if owner.is_some() { it.has_whole_members } else { it.is_whole })
    }

    pub fn identifiers(self, text: &str) -> impl Iterator<Item = &str> {
        self.function.members.identifiers(text)
    }

    /// Whether `name` is that of a record's member, and not of a variable.
    pub fn is_member(self, name: &str) -> bool {
        self.function.members.operators().iter().any(|operator| name.contains(operator))
    }

    pub fn is_in_scope(self, name: &str) -> bool {
        self.identifiers(name).all(|word| self.declaration(word).0 != Meaning::Other)
    }

    /// Whether `name` is a variable that ends with the function.
    pub fn is_local(self, name: &str) -> bool {
        matches!(self.declaration(name).0, Meaning::Local(1..))
    }

    /// Whether each name in `text` means at `other` what it means here.
    pub fn agrees_on(self, text: &str, other: Self) -> bool {
        self.identifiers(text).all(|name| {
            let meaning = self.declaration(name).0;
            meaning == other.declaration(name).0
                && (self.shares_function(other) || !matches!(meaning, Meaning::Local(_)))
        })
    }

    /// `text` as the statement `caller` would write it, which makes `call` to this function.
    pub fn in_caller(self, text: &str, caller: Self, call: &HostCall) -> Option<String> {
        self.function.members.rename(text, |name| {
            let is_parameter = self.function.parameters.iter().any(|parameter| parameter == name);
            if !is_parameter || self.declaration(name).0 != Meaning::Local(0) {
                return self.agrees_on(name, caller).then(|| name.to_owned());
            }
            let (argument, _) =
                call.bindings(self.function).find(|(_, parameter)| *parameter == name)?;
            Some(caller.function.members.operand(argument))
        })
    }

    /// `text` as the function that this statement's `call` names would write it.
    fn in_callee(self, text: &str, call: &HostCall) -> Option<(Self, String)> {
        let body = self.callee(call)?;
        let text = self.function.members.rename(text, |name| {
            match call.bindings(body.function).find(|(argument, _)| *argument == name) {
                Some((_, parameter)) => Some(parameter.clone()),
                None => self.agrees_on(name, body).then(|| name.to_owned()),
            }
        })?;
        Some((body, text))
    }

    /// Rewrites an expression of this statement in names that are in scope at `to`.
    pub fn carry(self, text: &str, to: Self) -> Option<String> {
        let mut level = vec![(self, text.to_owned())];
        let mut seen = vec![self.body()];
        for _ in 0..=CALLS {
            if let Some((_, text)) = level.iter().find(|(from, text)| from.agrees_on(text, to)) {
                return Some(text.clone());
            }
            let mut next = Vec::new();
            for (from, text) in &level {
                for (caller, call) in from.callers() {
                    next.extend(from.in_caller(text, caller, call).map(|text| (caller, text)));
                }
                for caller in from.body().subtree().filter(|place| !place.calls.is_empty()) {
                    let calls = caller.calls.iter().filter(|_| from.agrees_on(text, caller));
                    next.extend(calls.filter_map(|call| caller.in_callee(text, call)));
                }
            }
            next.retain(|(place, _)| {
                let is_new = !seen.contains(&place.body());
                seen.extend(is_new.then(|| place.body()));
                is_new
            });
            level = next;
        }
        None
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || "_$".contains(character) || !character.is_ascii()
}

impl MemberSyntax {
    fn operators(self) -> &'static [&'static str] {
        match self {
            Self::DotOrArrow => &[".", "->"],
            Self::Percent => &["%"],
        }
    }

    /// Where the identifiers of an expression are, but for its members' names.
    fn positions(self, text: &str) -> impl Iterator<Item = Range<usize>> {
        let words = text.split(|c| !is_in_word(c)).filter(|word| !word.is_empty());
        words.filter_map(move |word| {
            let start = word.as_ptr() as usize - text.as_ptr() as usize;
            let before = text[..start].trim_end();
            let is_member = self.operators().iter().any(|operator| before.ends_with(operator));
            (!is_member && !word.starts_with(|c: char| c.is_ascii_digit()))
                .then_some(start..start + word.len())
        })
    }

    pub fn identifiers(self, text: &str) -> impl Iterator<Item = &str> {
        self.positions(text).map(|range| &text[range])
    }

    fn rename(self, text: &str, rename: impl Fn(&str) -> Option<String>) -> Option<String> {
        let (mut renamed, mut copied) = (String::new(), 0);
        for range in self.positions(text) {
            renamed += &text[copied..range.start];
            renamed += &rename(&text[range.clone()])?;
            copied = range.end;
        }
        Some(renamed + &text[copied..])
    }

    /// An expression in brackets, unless it is a name, a member or a number.
    pub fn operand(self, text: &str) -> String {
        let joined = self.operators().iter().fold(text.to_owned(), |text, it| text.replace(it, ""));
        if joined.chars().all(is_in_word) { text.to_owned() } else { format!("({text})") }
    }
}

/// An expression with no spaces, for comparing.
pub fn compact(text: &str) -> String {
    text.split_whitespace().collect()
}
