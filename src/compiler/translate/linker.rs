//! Copies a file's regions into a new module, with all the routines that they reach.
//!
//! Routines and globals meet by name, as in the system's linker. Records meet by name and layout.
//! Each file gets its own copy of what it needs, so no kernel refers to another module.

use std::collections::{HashMap, HashSet};

use crate::base::source::Diagnostic;
use crate::compiler::lang::{INCOMPLETE_TYPE, Linkage};
use crate::model::ir::{
    Field, Function, FunctionId, Module, Place, Record, RecordId, Renaming, Type, VarId, Variable,
};

/// The parts of a unit that other units link against.
pub struct LinkInput {
    pub module: Module,
    pub linkage: Linkage,
    /// The key under which the program reports the address of the linkage's first global.
    pub first_address: u64,
}

/// Why a function has no body.
pub enum MissingBody {
    Undefined,
    Unsupported(Diagnostic),
}

pub struct Linker<'a> {
    pub objects: &'a [LinkInput],
    pub module: Module,
    pub missing_bodies: HashMap<FunctionId, MissingBody>,
    /// The key of each global's address, if a file reports it.
    pub addresses: HashMap<VarId, u64>,
    /// The object whose identifiers are being renamed.
    from: usize,
    vars: HashMap<(usize, VarId), VarId>,
    records: HashMap<(usize, RecordId), RecordId>,
    functions: HashMap<(usize, FunctionId), FunctionId>,
    serials: HashMap<(usize, u32), u32>,
    /// The objects whose constants have been copied.
    visited: HashSet<usize>,
    /// The globals that all files share.
    shared: HashMap<(&'a str, &'a str), VarId>,
}

impl<'a> Linker<'a> {
    pub fn new(objects: &'a [LinkInput], home: usize) -> Self {
        let mut linker = Self {
            objects,
            module: Module::default(),
            missing_bodies: HashMap::new(),
            addresses: HashMap::new(),
            from: home,
            vars: HashMap::new(),
            records: HashMap::new(),
            functions: HashMap::new(),
            serials: HashMap::new(),
            visited: HashSet::from([home]),
            shared: HashMap::new(),
        };
        // The debugger names the host's variables too.
        let original = &objects[home].module;
        linker.module.constants = original.constants.clone();
        linker.module.local_constants = original.local_constants.clone();
        (0..original.variables.len()).for_each(|var| _ = linker.var(VarId(var)));
        linker
    }

    fn object(&self) -> &'a LinkInput {
        &self.objects[self.from]
    }

    fn within<T>(&mut self, object: usize, rename: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.from, object);
        let result = rename(self);
        self.from = outer;
        result
    }

    /// The first file for which `find` has an answer, and that answer.
    fn search<T>(&self, find: impl Fn(&'a LinkInput) -> Option<T>) -> Option<(usize, T)> {
        self.objects.iter().enumerate().find_map(|(at, object)| Some((at, find(object)?)))
    }

    fn copy_variable(&mut self, variable: &'a Variable) -> VarId {
        let (name, object) = (variable.name.as_str(), self.object());
        let is_shared =
            variable.global && !name.is_empty() && !object.linkage.internal.contains(name);
        if is_shared
            && object.module.size_expr(&variable.ty).is_none()
            && let Some((object, sized)) = self.search(|object| object.sized_global(name))
        {
            return self.within(object, |this| this.var(sized));
        }
        let copy = self.declaration(variable);
        match self.shared.get(&(&variable.namespace, name)) {
            Some(&known) if is_shared && self.module[known].ty == copy.ty => known,
            _ => {
                let var = VarId(self.module.variables.len());
                self.module.variables.push(copy);
                self.shared.extend(is_shared.then_some(((&*variable.namespace, name), var)));
                var
            }
        }
    }

    /// Whether `theirs`, of the current object, is the record `ours` that has been copied. An
    /// incomplete record matches any of its name.
    fn is_same(&self, theirs: &Record, ours: &Record) -> bool {
        let same_field = |(a, b): (&Field, &Field)| {
            (&a.name, a.offset, a.bits) == (&b.name, b.offset, b.bits)
                && self.is_same_type(&a.ty, &b.ty, true)
        };
        let is_incomplete = |why: &String| why.starts_with(INCOMPLETE_TYPE);
        theirs.name == ours.name
            && match (&theirs.layout, &ours.layout) {
                (Ok(a), Ok(b)) => {
                    (a.size, a.align, a.fields.len()) == (b.size, b.align, b.fields.len())
                        && a.fields.iter().zip(&b.fields).all(same_field)
                }
                (a, b) => {
                    a.as_ref().is_err_and(is_incomplete) || b.as_ref().is_err_and(is_incomplete)
                }
            }
    }

    /// Behind a pointer, a record goes by its name alone, which ends the comparison of a list.
    fn is_same_type(&self, theirs: &Type, ours: &Type, by_layout: bool) -> bool {
        match (theirs, ours) {
            (Type::Pointer(a), Type::Pointer(b)) => self.is_same_type(a, b, false),
            (Type::Array(a, m), Type::Array(b, n)) => m == n && self.is_same_type(a, b, by_layout),
            (Type::Record(a), Type::Record(b)) => {
                let (a, b) = (&self.object().module[*a], &self.module[*b]);
                if by_layout { self.is_same(a, b) } else { a.name == b.name }
            }
            _ => theirs == ours,
        }
    }
}

impl LinkInput {
    fn sized_global(&self, name: &str) -> Option<VarId> {
        let is_sized = |var: &VarId| {
            self.module[*var].name == name && self.module.size_expr(&self.module[*var].ty).is_some()
        };
        let mut reported = self.linkage.globals.iter().copied();
        reported.find(is_sized).filter(|_| !self.linkage.internal.contains(name))
    }
}

impl Renaming for Linker<'_> {
    fn var(&mut self, var: VarId) -> VarId {
        if let Some(&known) = self.vars.get(&(self.from, var)) {
            return known;
        }
        let LinkInput { module, linkage, first_address } = self.object();
        let copy = self.copy_variable(&module[var]);
        let mut keys = (*first_address..).zip(&linkage.globals);
        self.addresses.extend(keys.find(|(_, global)| **global == var).map(|(key, _)| (copy, key)));
        self.vars.insert((self.from, var), copy);
        copy
    }

    /// A global that this file declares without a size takes its type from the file that defines it.
    fn replacement(&mut self, place: &Place) -> Option<Place> {
        let var = self.var(place.as_variable()?);
        Some(self.module.place(var))
    }

    fn record(&mut self, id: RecordId) -> RecordId {
        if let Some(&known) = self.records.get(&(self.from, id)) {
            return known;
        }
        let record = &self.object().module[id];
        let known = self.module.records.iter().position(|ours| self.is_same(record, ours));
        let copy = RecordId(known.unwrap_or(self.module.records.len()));
        self.records.insert((self.from, id), copy);
        if known.is_none() {
            // Its fields still have the other file's identifiers, so nothing may match it yet.
            self.module.records.push(Record { layout: Err(String::new()), ..record.clone() });
        }
        if known.is_none() || (self.module[copy].layout.is_err() && record.layout.is_ok()) {
            let mut layout = record.layout.clone();
            let fields = layout.iter_mut().flat_map(|layout| &mut layout.fields);
            fields.for_each(|field| field.ty = self.ty(&field.ty));
            self.module[copy].layout = layout;
        }
        copy
    }

    fn function(&mut self, id: FunctionId) -> FunctionId {
        if let Some(&known) = self.functions.get(&(self.from, id)) {
            return known;
        }
        let LinkInput { module, linkage, .. } = self.object();
        let function @ Function { name, parameters, result, body, .. } = &module[id];
        let is_import = linkage.imports.contains(&id);
        if is_import
            && let Some((object, &id)) = self.search(|object| object.linkage.exports.get(name))
        {
            return self.within(object, |this| this.function(id));
        }
        let copy = self.module.add_function(name);
        self.functions.insert((self.from, id), copy);
        let failure = linkage.failures.get(&id).cloned().map(MissingBody::Unsupported);
        self.missing_bodies
            .extend(failure.or(is_import.then_some(MissingBody::Undefined)).map(|why| (copy, why)));
        if self.visited.insert(self.from) {
            // The debugger takes the last constant of a name, which should be the home file's.
            self.module.constants.splice(0..0, module.constants.iter().cloned());
            self.module.local_constants.extend(module.local_constants.iter().cloned());
        }
        let parameters = parameters.iter().map(|&var| self.var(var)).collect();
        let (result, mut body) = (self.ty(result), body.clone());
        self.block(&mut body);
        self.module[copy] = Function { name: name.clone(), parameters, result, body, ..*function };
        copy
    }

    fn label_or_loop(&mut self, number: u32) -> u32 {
        *self.serials.entry((self.from, number)).or_insert_with(|| self.module.new_label().0)
    }
}
