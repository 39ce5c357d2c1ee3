//! Accesses in the checked variant, each of which goes through a hook of `c/access.h`.

use std::ops::Range;

use crate::compiler::codegen::writer::KernelWriter;
use crate::model::ir::{Expr, ExprKind, Extent, Field, Intrinsic, Place, PlaceKind, Type};

/// The flags that the hooks take.
const WRITES: u32 = 1;
const ATOMIC: u32 = 2;
const AGGREGATE: u32 = 4;
const UNRACED: u32 = 8;
const BIT_FIELD: u32 = 16;
const DEPENDENT: u32 = 32;
const ALIGNMENT_SHIFT: u32 = 8;

/// How a place is accessed.
#[derive(Clone, Copy)]
pub struct AccessKind<'a> {
    pub writes: bool,
    pub atomic: bool,
    /// The hash of the value to be stored. For an atomic, whether it uses the old value.
    pub hash: &'a str,
    /// The `acc_source` of a value that is only copied.
    pub source: Option<&'a str>,
}

impl AccessKind<'_> {
    pub const READ: Self = Self { writes: false, atomic: false, hash: "0", source: None };
    /// A write of a value that is taken to differ from thread to thread.
    pub const WRITE: Self =
        Self { writes: true, hash: "acc_hash(&acc_ctx->thread, 8)", ..Self::READ };
}

impl KernelWriter<'_> {
    /// The place, reached through its hook if it needs one and this is the checked variant.
    pub(in crate::compiler::codegen) fn accessed(
        &mut self,
        place: &Place,
        access: AccessKind,
    ) -> String {
        if self.checker().is_none() || (self.is_local(place) && !self.is_described(place)) {
            return self.place(place);
        }
        self.checked_once(place, access, |this| this.hooked(place, access))
    }

    fn hooked(&mut self, place: &Place, access: AccessKind) -> String {
        let Some(site) = self.site(place, access.writes, access.atomic) else {
            return self.place(place);
        };
        let how = self.flags(place, access);
        let subscripted = self.with_subscript_checks(place, site, how);
        let field = self.module.bit_field(place);
        let run = field.map(|(record, position)| bit_run(self.module.fields(&record.ty), position));
        self.through(&subscripted, |this, whole| {
            let address = this.address(whole);
            let address = this.in_subobject(place, address, site, how);
            let (Some(Range { start, end }), Some((_, position))) = (run, field) else {
                let size = this.size_of(&whole.ty);
                return this.hook(place, [&address, &size], (site, how), access);
            };
            // Equal values in two fields of a run are not the same write.
            let hash = format!("{} + {position} * 0x9e3779b9u", access.hash);
            let bytes = [&format!("((char *){address} + {start})"), &(end - start).to_string()];
            let run = this.hook(place, bytes, (site, how), AccessKind { hash: &hash, ..access });
            format!("acc_record_of(acc_ctx, {run}, {start})")
        })
    }

    /// Whether `size` bytes at `pointer` may be accessed, as a condition.
    pub(super) fn may_access(&mut self, pointer: &Expr, size: &Expr, access: AccessKind) -> String {
        let target = pointer.clone().index(Expr::long(0));
        let Some(site) = self.site(&target, access.writes, false) else { return "1".into() };
        let how = self.flags(&target, access) & !(u32::MAX << ALIGNMENT_SHIFT) | AGGREGATE;
        let (address, size) = (self.expr(pointer), self.expr(size));
        let hook = self.hook(&target, [&address, &size], (site, how), access);
        format!("{hook} == (void *){address}")
    }

    fn flags(&mut self, place: &Place, access: AccessKind) -> u32 {
        let (is_bit_field, alignment) =
            (self.module.bit_field(place).is_some(), self.alignment(place));
        let Some(checker) = self.checker() else { return 0 };
        let flags = [
            (access.writes, WRITES),
            (access.atomic, ATOMIC),
            (!place.ty.is_scalar(), AGGREGATE),
            (checker.is_race_free, UNRACED),
            (is_bit_field, BIT_FIELD),
            (place.inputs().into_iter().any(|input| checker.flows.is_dependent(input)), DEPENDENT),
            (!is_bit_field, (alignment - 1) << ALIGNMENT_SHIFT),
        ];
        flags.into_iter().filter(|(holds, _)| *holds).map(|(_, flag)| flag).sum()
    }

    /// The call of the hook that suits what is known of the place's memory.
    fn hook(
        &mut self,
        place: &Place,
        [address, size]: [&String; 2],
        (site, how): (usize, u32),
        AccessKind { hash, source, .. }: AccessKind,
    ) -> String {
        let described =
            place.owner().filter(|_| self.is_described(place)).map(|var| self.name(var));
        let Some(checker) = self.checker() else { return address.clone() };
        let origin = checker.origins.of(place).only();
        let is_private =
            |var| checker.flows.escaped.contains(var) && !checker.flows.in_memory.contains(var);
        let (hook, memory) = match (described, origin) {
            (Some(name), _) => ("acc_local_access", format!("&{name}_descriptor")),
            (_, Some(var)) if let Some(area) = checker.areas.get(&var) => {
                ("acc_access", area.to_string())
            }
            (_, Some(var)) if is_private(&var) && !checker.given.contains(&var) => {
                ("acc_private_access", self.numbers.variables.of(var.0).to_string())
            }
            _ => ("acc_check_access", "-1".into()),
        };
        let source = source.map_or("0".into(), |source| format!("&{source}"));
        format!(
            "{hook}(acc_ctx, (void *){address}, {size}, {site}, {memory}, {how}, {hash}, {source})"
        )
    }

    /// The alignment to check for a work-item's access, or 1 if it is not in doubt. The access to a
    /// vector's first component checks that of the vector.
    fn alignment(&self, place: &Place) -> u32 {
        let whole = match &place.kind {
            PlaceKind::Field(vector, 0) if self.module.vector(&vector.ty).is_some() => vector,
            _ => place,
        };
        let is_in_doubt = self.item.as_ref().is_some_and(|item| item.casts_pointers);
        self.module.align(&whole.ty).filter(|_| is_in_doubt).unwrap_or(1) as u32
    }

    /// The same place, with a check of each subscript of an array that is part of another array or
    /// of a struct. A member with one element is not checked, since it may stand for a flexible
    /// array.
    fn with_subscript_checks(&mut self, place: &Place, site: usize, how: u32) -> Place {
        let bounded = self.with_bounds(place, site, how);
        bounded.unwrap_or_else(|| self.with_subscript_checks_inside(place, site, how))
    }

    /// [`Self::with_subscript_checks`] for a place that is no element of an array with a shape.
    pub(super) fn with_subscript_checks_inside(
        &mut self,
        place: &Place,
        site: usize,
        how: u32,
    ) -> Place {
        let module = self.module;
        let inner = |this: &mut Self, place| Box::new(this.with_subscript_checks(place, site, how));
        let kind = match &place.kind {
            PlaceKind::Field(record, position) => PlaceKind::Field(inner(self, record), *position),
            PlaceKind::Index(Expr { kind: ExprKind::Address(array), ty }, index)
                if let Type::Array(element, extent) = &array.ty
                    && **element == place.ty =>
            {
                let length = match (&array.kind, *extent) {
                    (_, Extent::Strided { length, .. }) => Some(module.load(length)),
                    (PlaceKind::Var(_), _)
                    | (PlaceKind::Field(..), Extent::Fixed(..=1))
                    | (_, Extent::Unknown) => None,
                    (_, Extent::Runtime(var)) => Some(module.load(var)),
                    (_, Extent::Fixed(length)) => Some(Expr::long(length as i64))
                        .filter(|_| index.constant().is_none_or(|index| index as u64 >= length)),
                };
                let length = length.filter(|length| {
                    self.checker().is_some_and(|checker| checker.needs_check(index, length))
                });
                let checked = length.map_or(index.clone(), |length| {
                    let [site, how] = [site as i64, how.into()].map(Expr::long);
                    let arguments = vec![index.clone().convert(&Type::LONG), length, site, how];
                    Expr::intrinsic(Intrinsic::CheckedSubscript, arguments, Type::LONG)
                });
                PlaceKind::Index(
                    Expr::new(ExprKind::Address(inner(self, array)), ty.clone()),
                    checked,
                )
            }
            other => other.clone(),
        };
        Place { kind, ty: place.ty.clone() }
    }
}

/// The bytes of the adjacent bit-fields around the one at `position`. To C they are one memory location.
fn bit_run(fields: &[Field], position: usize) -> Range<u64> {
    let bytes = |field: &Field| {
        let bits = field.bits.filter(|bits| bits.width > 0)?;
        let (first, width) = (field.offset * 8 + u64::from(bits.shift), u64::from(bits.width));
        Some(first / 8..(first + width).div_ceil(8))
    };
    let before = fields[..position].iter().rev().map_while(bytes);
    let run = before.chain(fields[position..].iter().map_while(bytes));
    run.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}
