//! Types in kernel text. Arrays of several dimensions are flat there, so that a variable-length one
//! needs nothing that C++ lacks.

use std::collections::BTreeSet;

use super::writer::{KernelWriter, identifier};
use crate::model::ir::{Extent, Float, RecordId, Type};

/// The suffix of the library functions for a number type.
pub fn suffix(ty: &Type) -> String {
    match *ty {
        Type::Int { bytes, signed } => format!("{}{}", if signed { 'i' } else { 'u' }, bytes * 8),
        Type::Float(float) => format!("f{}", float.bytes() * 8),
        Type::Complex(float) => format!("c{}", float.bytes() * 8),
        _ => unreachable!("only numbers have library functions"),
    }
}

pub fn is_flexible(ty: &Type) -> bool {
    matches!(ty, Type::Array(_, Extent::Unknown | Extent::Fixed(0)))
}

impl KernelWriter<'_> {
    /// The C name of a type. For an array, it is that of the innermost elements.
    pub fn type_name(&mut self, ty: &Type) -> String {
        match ty {
            Type::Void => "void".into(),
            Type::Bool => "acc_bool".into(),
            Type::Int { bytes, signed } => {
                let name = ["char", "short", "int", "long long"][bytes.ilog2() as usize];
                let sign = if !signed {
                    "unsigned "
                } else if *bytes == 1 {
                    "signed "
                } else {
                    ""
                };
                format!("{sign}{name}")
            }
            Type::Float(Float::Single) => "float".into(),
            Type::Float(Float::Double) => "double".into(),
            Type::Float(Float::Extended) | Type::Complex(_) => format!("acc_{}", suffix(ty)),
            Type::Pointer(target) if **target == Type::Void => "char *".into(),
            Type::Pointer(target) => format!("{} *", self.type_name(target)).replace("* *", "**"),
            Type::Array(element, _) => self.type_name(element),
            Type::Record(id) => {
                self.records.insert(*id);
                self.record_name(*id)
            }
            Type::Opaque(_) => "char".into(),
        }
    }

    pub fn declaration(&mut self, ty: &Type, name: &str) -> String {
        let length = match (ty, ty.count().and_then(|count| count.constant())) {
            (Type::Array(..), Some(count)) => format!("[{count}]"),
            _ => String::new(),
        };
        format!("{} {name}{length}", self.type_name(ty))
    }

    pub fn field_name(&self, record: &Type, position: usize) -> String {
        format!("{}_{position}", identifier(&self.module.fields(record)[position].name))
    }

    /// Defines the records named so far, and those that they lead to.
    pub fn define_records(&mut self) {
        let mut pending: Vec<RecordId> = self.records.iter().copied().collect();
        while let Some(id) = pending.pop() {
            for field in self.module.fields(&Type::Record(id)) {
                if let Some(Type::Record(inner)) =
                    std::iter::successors(Some(&field.ty), |ty| ty.element()).last()
                    && self.records.insert(*inner)
                {
                    pending.push(*inner);
                }
            }
        }
        let all = self.records.clone();
        for &id in &all {
            self.line(format!("typedef {0} {1} {1};", self.keyword(id), self.record_name(id)));
        }
        let mut defined = BTreeSet::new();
        all.into_iter().for_each(|id| self.define(id, &mut defined));
    }

    fn keyword(&self, id: RecordId) -> &'static str {
        if self.module[id].union { "union" } else { "struct" }
    }

    fn define(&mut self, id: RecordId, defined: &mut BTreeSet<RecordId>) {
        let Ok(layout) = &self.module[id].layout else { return };
        if !defined.insert(id) {
            return;
        }
        for field in &layout.fields {
            if let Type::Record(inner) = field.ty.innermost() {
                self.define(*inner, defined);
            }
        }
        // Vectors get their alignment from gaps alone, so that no compiler counts on it.
        let record = Type::Record(id);
        let is_loose = self.holds_vector(&record);
        let implied = |align: u64| if is_loose { 1 } else { align };
        let fields = layout.fields.iter().enumerate().filter(|(_, field)| !is_flexible(&field.ty));
        let natural = fields.clone().filter_map(|(_, field)| self.module.align(&field.ty)).max();
        let is_raised = layout.align > natural.unwrap_or(1) && !is_loose;
        let raised =
            if is_raised { format!("ACC_ALIGNED({}) ", layout.align) } else { String::new() };
        let record_name = self.record_name(id);
        self.line(format!("{} {raised}{record_name} {{", self.keyword(id)));
        let mut end: u64 = 0;
        for (position, field) in fields {
            let align = self.module.align(&field.ty).unwrap_or(1);
            if field.offset > end.next_multiple_of(implied(align)) {
                self.line(format!("    char acc_gap{position}[{}];", field.offset - end));
            }
            if !self.module[id].union {
                end = field.offset + self.module.size(&field.ty).unwrap_or(0);
            }
            let is_padding = field.bits.is_some() && field.name.is_empty();
            let name = if is_padding {
                String::new()
            } else {
                self.field_name(&Type::Record(id), position)
            };
            let width = field.bits.map_or(String::new(), |bits| format!(" : {}", bits.width));
            let declaration = self.declaration(&field.ty, &name);
            self.line(format!("    {declaration}{width};"));
        }
        let needs_gap = is_loose || !self.module[id].union;
        if needs_gap && layout.size > end.next_multiple_of(implied(layout.align)) {
            self.line(format!("    char acc_gap[{}];", layout.size - end));
        }
        self.line("};");
        // A compiler that ignored the request would give wrong results, and no error.
        if is_raised {
            let holds = format!("sizeof({record_name}) % {} == 0", layout.align);
            self.line(format!("typedef char acc_{record_name}_is_aligned[{holds} ? 1 : -1];"));
        }
        if let Some((component, length)) = self.module.vector(&record) {
            let (name, component) = (self.type_name(&record), self.type_name(component));
            let values: Vec<String> = (0..length).map(|position| format!("s{position}")).collect();
            let parameters = format!("{component} {}", values.join(&format!(", {component} ")));
            let body = format!("{name} vector = {{{}}}; return vector;", values.join(", "));
            self.line(format!("ACC_DEVICE {name} {name}_of({parameters}) {{ {body} }}"));
        }
    }

    fn holds_vector(&self, ty: &Type) -> bool {
        let mut fields = self.module.fields(ty).iter();
        self.module.vector(ty).is_some()
            || fields.any(|field| self.holds_vector(field.ty.innermost()))
    }
}
