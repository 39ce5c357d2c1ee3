//! The interface of a module that comes with no source, from gfortran's module file.
//!
//! It declares the module's constants, variables and derived types in full. Device code cannot call
//! its procedures, so they are only named. `module.cc` in GCC defines the format, of which this reads
//! versions 15 and 16.

mod constant;
mod list;

use std::collections::{BTreeMap, BTreeSet};

use self::list::Item;

const C_BINDING: &str = "__iso_c_binding";

/// The interface of the module `name`, whose file has `text` once it is decompressed.
pub fn interface_of(name: &str, text: &str) -> Option<String> {
    let (heading, body) = text.split_once('\n')?;
    let version = heading.strip_prefix("GFORTRAN module version '")?.split('\'').next()?;
    let sections = list::parse(body).filter(|_| ["15", "16"].contains(&version))?;
    let [_, _, generics, .., symbols, names] = &sections[..] else { return None };
    let symbols = symbols.items().as_chunks().0.iter();
    let symbols = symbols.filter_map(|[number, name, module, _label, _namespace, fields]| {
        Some((number.text(), Symbol::new(name.text(), module.text(), fields.items())?))
    });
    let names = names.items().as_chunks().0.iter();
    let names = names.map(|[name, _is_ambiguous, number]| (name.text(), number.text()));
    let module = Module {
        symbols: symbols.collect(),
        names: names.filter(|(name, _)| is_visible(name)).collect(),
    };
    let generics = generics.items().iter().filter_map(|generic| Some(generic.get(0)?.text()));
    Some(format!("module {name}\n{}\nend module\n", module.declarations(generics).join("\n")))
}

/// The compiler's own names start with `_` or `@`.
fn is_visible(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
}

struct Module<'a> {
    /// By their numbers.
    symbols: BTreeMap<&'a str, Symbol<'a>>,
    /// The names that the module offers, each with its symbol's number. A type's is capitalised, to
    /// set it apart from its constructor's.
    names: Vec<(&'a str, &'a str)>,
}

struct Symbol<'a> {
    name: &'a str,
    module: &'a str,
    /// What it is, such as `VARIABLE`.
    flavor: &'a str,
    attributes: &'a Item,
    components: &'a [Item],
    ty: &'a Item,
    value: Option<&'a Item>,
    shape: &'a Item,
}

impl<'a> Symbol<'a> {
    fn new(name: &'a str, module: &'a str, fields: &'a [Item]) -> Option<Self> {
        let [attributes, components, rest @ ..] = fields else { return None };
        let (flavor, components) = (attributes.get(0)?.text(), components.items());
        // Any components are followed by their accessibility.
        let [ty, _, _, _dummies, rest @ ..] = rest.get(usize::from(!components.is_empty())..)?
        else {
            return None;
        };
        let value = rest.first().filter(|_| flavor == "PARAMETER");
        let shape = rest.get(usize::from(value.is_some()))?;
        Some(Self { name, module, flavor, attributes, components, ty, value, shape })
    }
}

/// A variable, a constant or a component.
struct Entity<'a> {
    ty: &'a Item,
    shape: &'a Item,
    attributes: &'a Item,
}

/// A component's name and declaration, and its default value.
fn component(item: &Item) -> Option<(&str, Entity<'_>, Option<&Item>)> {
    let [_, name, ty, shape, _, _, attributes, _access, rest @ ..] = item.items() else {
        return None;
    };
    Some((name.text(), Entity { ty, shape, attributes }, rest.first()))
}

impl<'a> Module<'a> {
    fn declarations(&self, generics: impl Iterator<Item = &'a str>) -> Vec<String> {
        let (mut types, mut entities) = (Vec::new(), Vec::new());
        let mut defined = BTreeSet::new();
        let mut declared: BTreeSet<String> = (self.names.iter())
            .filter(|(name, _)| name.starts_with(char::is_uppercase))
            .map(|(name, _)| name.to_lowercase())
            .collect();
        for &(name, number) in &self.names {
            let Some(symbol) = self.symbols.get(number) else { continue };
            if symbol.flavor == "DERIVED" {
                self.define(number, &mut defined, &mut types);
            } else if declared.insert(name.into()) {
                self.define_type_of(symbol.ty, &mut defined, &mut types);
                entities.extend(self.declare(name, symbol));
            }
        }
        let generics =
            generics.filter(|name| is_visible(name) && declared.insert(name.to_string()));
        entities.extend(generics.map(|name| format!("external :: {name}")));
        [types, entities].concat()
    }

    fn declare(&self, name: &str, symbol: &Symbol) -> Option<String> {
        let Symbol { ty, shape, attributes, .. } = *symbol;
        match symbol.flavor {
            "PROCEDURE" if symbol.module == "(intrinsic)" || attributes.has("INTRINSIC") => None,
            "PROCEDURE" => Some(match self.type_text(ty).filter(|_| !attributes.has("GENERIC")) {
                Some(result) => format!("{result}, external :: {name}"),
                None => format!("external :: {name}"),
            }),
            "PARAMETER" | "VARIABLE" => {
                let declaration = self.entity(&Entity { ty, shape, attributes })?;
                Some(match symbol.value.and_then(|value| self.constant(value)) {
                    Some(value) => format!("{declaration}, parameter :: {name} = {value}"),
                    None => format!("{declaration} :: {name}"),
                })
            }
            _ => None,
        }
    }

    /// The name that a derived type has in the module. One that the module does not offer gets a name
    /// that hides none of the user's.
    fn type_name(&self, number: &str) -> Option<String> {
        let symbol = self.symbols.get(number).filter(|symbol| is_visible(symbol.name))?;
        let offered = self.names.iter().find(|(_, named)| *named == number);
        let hidden = || format!("accscope_{}_{number}", symbol.name);
        Some(offered.map_or_else(hidden, |(name, _)| name.to_string()).to_lowercase())
    }

    /// A polymorphic entity has a type of the compiler's, whose first component describes it.
    fn class_data(&self, ty: &Item) -> Option<Entity<'a>> {
        let class = self
            .symbols
            .get(ty.get(1)?.text())
            .filter(|_| ty.get(0).map(Item::text) == Some("CLASS"))?;
        Some(component(class.components.first()?)?.1)
    }

    /// A type is `(CATEGORY kind ...)`. A derived one has its symbol's number for a kind.
    fn type_text(&self, ty: &Item) -> Option<String> {
        let (category, kind) = (ty.get(0)?.text(), ty.get(1)?.text());
        match category {
            "INTEGER" | "REAL" | "COMPLEX" | "LOGICAL" => {
                Some(format!("{}({kind})", category.to_lowercase()))
            }
            "CHARACTER" => {
                let length = ty.get(6)?.get(0).and_then(|length| self.constant(length));
                Some(format!("character(len={}, kind={kind})", length.as_deref().unwrap_or(":")))
            }
            "DERIVED" => Some(format!("type({})", self.type_name(kind)?)),
            _ => None,
        }
    }

    /// An entity's type and attributes.
    fn entity(&self, entity: &Entity) -> Option<String> {
        if entity.attributes.has("PROC_POINTER") {
            return Some("procedure(), pointer, nopass".into());
        }
        let data = self.class_data(entity.ty);
        let Entity { ty, shape, attributes } = data.as_ref().unwrap_or(entity);
        let mut text = match &data {
            Some(_) if self.symbols.get(ty.get(1)?.text())?.attributes.has("UNLIMITED_POLY") => {
                "class(*)".into()
            }
            Some(_) => self.type_text(ty)?.replacen("type", "class", 1),
            None => self.type_text(ty)?,
        };
        if let [_rank, _corank, form, bounds @ ..] = shape.items() {
            let dimension = |[lower, upper]: &[Item; 2]| match form.text() {
                "EXPLICIT" => Some(format!("{}:{}", self.constant(lower)?, self.constant(upper)?)),
                _ => Some(":".into()),
            };
            let dimensions: Option<Vec<_>> = bounds.as_chunks().0.iter().map(dimension).collect();
            text += &format!(", dimension({})", dimensions?.join(", "));
        }
        let kept = ["ALLOCATABLE", "POINTER", "TARGET"].into_iter().find(|it| attributes.has(it));
        text.extend(kept.map(|attribute| format!(", {}", attribute.to_lowercase())));
        Some(text)
    }

    fn define_type_of(
        &self,
        ty: &'a Item,
        defined: &mut BTreeSet<&'a str>,
        lines: &mut Vec<String>,
    ) {
        if let [category, number, ..] = self.class_data(ty).map_or(ty, |data| data.ty).items()
            && category.text() == "DERIVED"
        {
            self.define(number.text(), defined, lines);
        }
    }

    /// Writes a derived type, after those of its components.
    fn define(&self, number: &'a str, defined: &mut BTreeSet<&'a str>, lines: &mut Vec<String>) {
        let Some(symbol) = self.symbols.get(number) else { return };
        if symbol.attributes.has("UNLIMITED_POLY") || !defined.insert(number) {
            return;
        }
        if let Some(name) = self.type_name(number).filter(|_| symbol.module == C_BINDING) {
            let original = symbol.name.to_lowercase();
            return lines.insert(0, format!("use iso_c_binding, only: {name} => {original}"));
        }
        let components: Vec<_> = symbol.components.iter().filter_map(component).collect();
        components.iter().for_each(|(_, entity, _)| self.define_type_of(entity.ty, defined, lines));
        let definition = || {
            // An extended type's first component is its parent.
            let extends = symbol.attributes.get(6)?.text() != "0";
            let (parent, own) = components.split_at_checked(extends.into())?;
            let parent = match parent {
                [(_, parent, _)] => {
                    format!(", extends({})", self.type_name(parent.ty.get(1)?.text())?)
                }
                _ => String::new(),
            };
            let mut lines = vec![format!("type{parent} :: {}", self.type_name(number)?)];
            for (name, entity, default) in own.iter().filter(|(name, ..)| is_visible(name)) {
                let default = default.and_then(|value| self.constant(value));
                let default = default.map_or(String::new(), |value| format!(" = {value}"));
                lines.push(format!("{} :: {name}{default}", self.entity(entity)?));
            }
            Some([lines, vec!["end type".into()]].concat())
        };
        lines.extend(definition().unwrap_or_default());
    }
}
