//! The statements of host code that write an array, and the sections of it that they write.

use crate::compiler::lang::notation::{self, SectionRange};
use crate::model::ir::{HostCounter, HostPlace, Mention, Role, compact};
use crate::model::recording::Change;

/// A statement of host code, and its name for the data.
#[derive(Clone)]
pub struct HostUse<'a> {
    pub place: HostPlace<'a>,
    pub name: String,
}

/// Neighbouring statements that write the data called `name`, and make no use of the device.
pub struct HostWrites<'a> {
    pub statements: Vec<HostPlace<'a>>,
    pub name: String,
}

impl<'a> HostWrites<'a> {
    /// The loop or statement that makes a write, and its neighbours up to the others that write the data.
    pub fn around(HostUse { place, name }: &HostUse<'a>) -> Self {
        let anchor = hoisted(*place);
        let siblings = anchor.siblings();
        let mut runs = siblings.split(|sibling| sibling.uses_device && *sibling != anchor);
        let run = runs.find(|run| run.contains(&anchor)).unwrap_or_default();
        let takes_part = |place: &HostPlace| *place == anchor || assigns(*place, name);
        let (first, last) = (run.iter().position(takes_part), run.iter().rposition(takes_part));
        let statements =
            first.zip(last).map_or(vec![anchor], |(first, last)| run[first..=last].into());
        Self { statements, name: name.clone() }
    }

    /// The first statement and the last.
    pub fn ends(&self) -> [HostPlace<'a>; 2] {
        [self.statements[0], self.statements[self.statements.len() - 1]]
    }

    /// `items` in the names of `outer`, if that is just one call, which is sure to run these statements.
    pub fn at_caller(&self, items: &str, outer: &Self) -> Option<String> {
        let first = self.statements[0];
        first.ancestors().all(|place| place.role == Role::Block).then_some(())?;
        let (caller, call) = first.callers().find(|(caller, _)| outer.statements == [*caller])?;
        first.in_caller(items, caller, call)
    }

    /// The sections that the statements write, if they are sure to write all of each.
    pub fn written_items(&self) -> Option<Vec<String>> {
        let inside =
            || self.statements.iter().flat_map(|place| place.subtree()).map(HostPlace::statement);
        let assigned = inside().flat_map(|stmt| &stmt.mentions).filter(|mention| mention.writes);
        let declared = inside().flat_map(|stmt| &stmt.declares).map(|variable| &*variable.name);
        let changing: Vec<&str> = assigned.map(|mention| &*mention.name).chain(declared).collect();
        let is_fixed = |text: &str| {
            let place = self.statements[0];
            let mut members = changing.iter().filter(|name| place.is_member(name));
            place.identifiers(text).all(|name| !changing.contains(&name))
                && members.all(|member| !compact(text).contains(member))
        };
        let mut items = Vec::new();
        for &outer in &self.statements {
            for (place, Mention { subscripts, has_gaps, .. }) in writes(outer, &self.name) {
                let around: Vec<_> =
                    place.ancestors().take_while(|ancestor| outer.holds(*ancestor)).collect();
                let is_conditional = around.iter().any(|ancestor| ancestor.role == Role::Branch);
                (!is_conditional && !has_gaps).then_some(())?;
                let mut ranges = Vec::new();
                for subscript in subscripts {
                    let counter = around.iter().find_map(|place| match &place.statement().role {
                        Role::Loop(Some(counter)) if counter.name == *subscript => Some(counter),
                        _ => None,
                    });
                    // A range in an outer dimension would leave gaps between the rows.
                    let is_last = ranges.len() + 1 == subscripts.len();
                    ranges.push(match counter {
                        None if is_fixed(subscript) => SectionRange::Subscript(subscript),
                        Some(counter @ HostCounter { start, bound, .. })
                            if is_last && is_fixed(start) && is_fixed(bound) =>
                        {
                            SectionRange::Counter(counter)
                        }
                        _ => return None,
                    });
                }
                let item = notation::of_file(&place.span.file).show_section(&self.name, &ranges);
                items.extend(Some(item).filter(|item| !items.contains(item)));
            }
        }
        (!items.is_empty()).then_some(items)
    }
}

/// Whether a statement, or one inside it, assigns to the data called `name`.
pub fn assigns(place: HostPlace, name: &str) -> bool {
    writes(place, name).next().is_some()
}

fn writes<'a>(
    outer: HostPlace<'a>,
    name: &str,
) -> impl Iterator<Item = (HostPlace<'a>, &'a Mention)> {
    mentions(outer.subtree()).filter(move |(place, mention)| {
        // To assign a pointer changes none of its data.
        let is_data =
            || !mention.subscripts.is_empty() || place.is_whole(name) || place.is_member(name);
        mention.writes && mention.name == name && is_data()
    })
}

/// Each use of a variable in these statements, with its statement.
pub fn mentions<'a>(
    places: impl IntoIterator<Item = HostPlace<'a>>,
) -> impl Iterator<Item = (HostPlace<'a>, &'a Mention)> {
    places
        .into_iter()
        .flat_map(|place| place.statement().mentions.iter().map(move |mention| (place, mention)))
}

/// The outermost loop around a statement that makes no use of the device, or else the statement.
pub fn hoisted(place: HostPlace) -> HostPlace {
    let on_host = place.ancestors().take_while(|outer| !outer.uses_device);
    on_host.filter(|outer| outer.is_loop()).last().unwrap_or(place)
}

/// The statement, or the one around it that starts its line.
pub fn whole_line(place: HostPlace) -> HostPlace {
    let on_line = place.ancestors().take_while(|outer| outer.span == place.span);
    on_line.filter(|outer| outer.role != Role::Block).last().unwrap_or(place)
}

/// Keeps the macros of a statement in the text that a fix takes from it.
pub fn quote_macros(place: HostPlace) -> Change {
    let (expanded, last_line) = place.head.clone();
    Change::QuoteMacros { statement: place.span.clone(), last_line, expanded }
}
