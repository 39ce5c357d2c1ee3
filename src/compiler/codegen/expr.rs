//! Expressions in kernel text. Each is written so that it can stand anywhere without parentheses.

use super::checked::AccessKind;
use super::types::{is_flexible, suffix};
use super::writer::KernelWriter;
use crate::model::ir::{
    BinaryOp, Expr, ExprKind, Float, Intrinsic, Place, PlaceKind, Procedure, Type, UnaryOp,
};

/// The suffix by which the C library tells single precision, if one of `arguments` has that.
fn precision(arguments: &[Expr]) -> &'static str {
    if arguments.iter().any(|argument| argument.ty.float() == Some(Float::Single)) {
        "f"
    } else {
        ""
    }
}

/// The function of the C library, or of the headers in `c/`, that computes an intrinsic.
pub(super) fn intrinsic_name(function: Intrinsic, arguments: &[Expr], result: &Type) -> String {
    let is_complex = arguments.iter().any(|argument| matches!(argument.ty, Type::Complex(_)));
    match function {
        Intrinsic::Popcount => "acc_popcount".into(),
        Intrinsic::FloatToBits => format!("acc_bits_of_{}", suffix(&arguments[0].ty)),
        Intrinsic::BitsToFloat => format!("acc_{}_of_bits", suffix(result)),
        Intrinsic::Approximate => "acc_within".into(),
        Intrinsic::LocalId => "acc_item".into(),
        Intrinsic::CheckedSubscript => "acc_checked_subscript".into(),
        Intrinsic::CheckedOffset => "acc_checked_offset".into(),
        Intrinsic::Abs if is_complex => format!("acc_cabs{}", precision(arguments)),
        _ if is_complex => format!("acc_c{}{}", function.name(), precision(arguments)),
        _ => format!("{}{}", function.name(), precision(arguments)),
    }
}

impl KernelWriter<'_> {
    pub fn library_call(&mut self, procedure: Procedure, arguments: &[Expr]) -> String {
        use Procedure::*;
        let (prefix, suffix) = match procedure {
            Frexp | Modf | Remquo | Sincos | Memcpy | Memset => ("", precision(arguments)),
            Fence | MemoryFence | Print | BeginCopy | Await => ("acc_", ""),
        };
        format!("{prefix}{}{suffix}({})", procedure.name(), self.list(arguments).join(", "))
    }

    pub fn expr(&mut self, expr: &Expr) -> String {
        self.rounded(expr).unwrap_or_else(|| self.exact(expr))
    }

    pub fn list(&mut self, exprs: &[Expr]) -> Vec<String> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// The expression with no error injected into its outermost operation.
    pub fn exact(&mut self, expr: &Expr) -> String {
        let single = |ty: &Type| if ty.float() == Some(Float::Single) { "f" } else { "" };
        match &expr.kind {
            ExprKind::Int(value) => self.integer(*value, &expr.ty),
            ExprKind::Float(value) if value.is_finite() => match expr.ty {
                Type::Float(Float::Single) => format!("({:?}f)", *value as f32),
                _ => format!("({value:?})"),
            },
            ExprKind::Float(value) => {
                let name = if value.is_nan() {
                    "ACC_NAN"
                } else if *value > 0.0 {
                    "ACC_INFINITY"
                } else {
                    "-ACC_INFINITY"
                };
                self.cast(&expr.ty, name)
            }
            ExprKind::String(bytes) => {
                let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b' ';
                let escaped = bytes.iter().map(|&byte| {
                    if plain(byte) { char::from(byte).into() } else { format!("\\{byte:03o}") }
                });
                let text = format!("\"{}\"", escaped.collect::<String>());
                let text = self.traced_string(text, bytes.len());
                self.cast(&expr.ty, &text)
            }
            ExprKind::Load(place) if let Some(name) = self.register(place) => name,
            ExprKind::Load(place) => {
                match (self.check_of_use(place), self.reached(place, AccessKind::READ)) {
                    (Some(check), value) => format!("({check}, {value})"),
                    (None, value) => value,
                }
            }
            ExprKind::Address(place) => self.address(place),
            ExprKind::Unary(op, operand) => {
                let text = self.expr(operand);
                match (op, &operand.ty) {
                    (UnaryOp::Negate, Type::Complex(_)) => {
                        format!("acc_cneg{}({text})", single(&expr.ty))
                    }
                    (UnaryOp::Negate, _) => format!("(-{text})"),
                    (UnaryOp::Not, _) => format!("(!{text})"),
                    (UnaryOp::Complement, _) => format!("(~{text})"),
                    (UnaryOp::Real, _) => format!("{text}.re"),
                    (UnaryOp::Imaginary, _) => format!("{text}.im"),
                }
            }
            ExprKind::Binary(op, left, right) => {
                let (a, mut b) = (self.expr(left), self.expr(right));
                if matches!(op, BinaryOp::Div | BinaryOp::Rem) {
                    b = self.divisor(right, b);
                }
                Self::binary(*op, &left.ty, &a, &b)
            }
            ExprKind::Select(condition, then, otherwise) => {
                format!(
                    "({} ? {} : {})",
                    self.expr(condition),
                    self.expr(then),
                    self.expr(otherwise)
                )
            }
            ExprKind::Cast(operand) => {
                let text = self.expr(operand);
                self.conversion(&operand.ty, &expr.ty, &text)
            }
            ExprKind::Complex(real, imaginary) => {
                format!(
                    "acc_complex{}({}, {})",
                    single(&expr.ty),
                    self.expr(real),
                    self.expr(imaginary)
                )
            }
            ExprKind::Intrinsic(function, arguments) => {
                let name = intrinsic_name(*function, arguments, &expr.ty);
                format!("{name}({})", self.list(arguments).join(", "))
            }
            ExprKind::Gang => "acc_gang()".into(),
            ExprKind::Gangs => "acc_gangs()".into(),
            ExprKind::Vector(components) => {
                format!("{}_of({})", self.type_name(&expr.ty), self.list(components).join(", "))
            }
        }
    }

    /// An operation on the texts `a` and `b`, the first of which has the type `ty`.
    pub(super) fn binary(op: BinaryOp, ty: &Type, a: &str, b: &str) -> String {
        let Type::Complex(float) = ty else { return format!("({a} {} {b})", op.symbol()) };
        let precision = if *float == Float::Single { "f" } else { "" };
        format!("acc_c{}{precision}({a}, {b})", format!("{op:?}").to_lowercase())
    }

    /// Converts `text`, which has the type `from`.
    pub fn conversion(&mut self, from: &Type, to: &Type, text: &str) -> String {
        let is_struct = |ty: &Type| matches!(ty, Type::Complex(_) | Type::Float(Float::Extended));
        if is_struct(to) || is_struct(from) {
            format!("acc_{}_from_{}({text})", suffix(to), suffix(from))
        } else if to.is_pointer() != from.is_pointer() {
            self.cast(to, &format!("(long long){text}"))
        } else {
            self.cast(to, text)
        }
    }

    pub fn cast(&mut self, ty: &Type, text: &str) -> String {
        format!("(({}){text})", self.type_name(ty))
    }

    fn integer(&mut self, value: i64, ty: &Type) -> String {
        match *ty {
            Type::INT if value >= 0 => value.to_string(),
            Type::LONG if value >= 0 => format!("{value}ll"),
            _ if value >= 0 => self.cast(ty, &format!("{value}ll")),
            _ => self.cast(ty, &format!("({}ll - 1)", value + 1)),
        }
    }

    /// The text of a place. For an array, it is a pointer to the first innermost element.
    pub fn place(&mut self, place: &Place) -> String {
        match &place.kind {
            PlaceKind::Var(var) if self.indirect.contains(var) && !place.ty.is_array() => {
                format!("(*{})", self.name(*var))
            }
            PlaceKind::Var(var) => self.name(*var),
            // An array of no size is left out of its struct, since C++ does not allow one.
            PlaceKind::Field(record, position) if is_flexible(&place.ty) => {
                let offset = self.module.fields(&record.ty)[*position].offset;
                let address = format!("((char *){} + {offset})", self.address(record));
                self.cast(&place.ty.clone().pointer(), &address)
            }
            PlaceKind::Field(record, position) => {
                format!("{}.{}", self.place(record), self.field_name(&record.ty, *position))
            }
            PlaceKind::Index(array, index) if let Some(stride) = array.byte_stride() => {
                let offset = index.clone().convert(&Type::LONG).binary(BinaryOp::Mul, stride);
                let address = format!("((char *){} + {})", self.expr(array), self.expr(&offset));
                let pointer = self.cast(&array.ty, &address);
                if place.ty.is_array() { pointer } else { format!("(*{pointer})") }
            }
            PlaceKind::Index(pointer, index) if place.ty.is_array() => {
                let row = place.ty.count().unwrap_or(Expr::long(0));
                let offset = index.clone().convert(&Type::LONG).binary(BinaryOp::Mul, row);
                format!("({} + {})", self.expr(pointer), self.expr(&offset))
            }
            PlaceKind::Index(pointer, index) => {
                format!("{}[{}]", self.expr(pointer), self.expr(index))
            }
        }
    }

    /// The text of a place, at the address that `hook` returns for it. A bit-field has no address,
    /// so the hook gets its record.
    pub fn through(
        &mut self,
        place: &Place,
        hook: impl FnOnce(&mut Self, &Place) -> String,
    ) -> String {
        let (whole, member) = match self.module.bit_field(place) {
            Some((record, position)) => {
                (record, format!(".{}", self.field_name(&record.ty, position)))
            }
            None => (place, String::new()),
        };
        let address = hook(self, whole);
        let pointer = self.cast(&whole.ty.clone().pointer(), &address);
        if whole.ty.is_array() { pointer } else { format!("(*{pointer}){member}") }
    }

    pub fn address(&mut self, place: &Place) -> String {
        let text = self.place(place);
        if place.ty.is_array() { text } else { format!("(&{text})") }
    }

    pub fn size_of(&mut self, ty: &Type) -> String {
        let size = self.module.size_expr(ty).unwrap_or(Expr::long(0));
        self.expr(&size)
    }
}
