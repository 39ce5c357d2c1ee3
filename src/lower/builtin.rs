//! The parts of the C library, and of the compilers' own functions, that device code can call.

use super::expr::nothing;
use super::operator::{common_type, promoted};
use super::{Lowerer, Result};
use crate::ir::{BinaryOp, Callee, Expr, Float, StmtKind, Type, UnaryOp};
use crate::syntax::{Children, Node};

/// The functions that come in each precision, by signature: the result, then the parameters.
/// `r` is real, `c` complex, `i` int, `l` long and `v` void; a capital is a pointer.
const FAMILIES: [(&str, &str); 14] = [
    (
        "rr",
        "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs \
         floor j0 j1 lgamma log log10 log1p log2 logb nearbyint rint round sin sinh sqrt tan tanh \
         tgamma trunc y0 y1",
    ),
    ("rrr", "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder"),
    ("rrrr", "fma"),
    ("rri", "ldexp scalbn"),
    ("rir", "jn yn"),
    ("ir", "ilogb"),
    ("lr", "lrint lround llrint llround"),
    ("rrI", "frexp"),
    ("rrR", "modf"),
    ("rrrI", "remquo"),
    ("vrRR", "sincos"),
    ("rc", "cabs carg cimag creal"),
    ("cc", "ccos ccosh cexp clog conj csin csinh csqrt ctan ctanh"),
    ("ccc", "cpow"),
];

fn family(base: &str) -> Option<&'static str> {
    FAMILIES
        .iter()
        .find(|(_, names)| names.split(' ').any(|name| name == base))
        .map(|(signature, _)| *signature)
}

/// Splits `sqrtf` into `sqrt` and its precision.
fn precision(name: &str, known: impl Fn(&str) -> bool) -> Option<(&str, Float)> {
    [("", Float::Double), ("f", Float::Single), ("l", Float::Extended)].into_iter().find_map(
        |(suffix, float)| {
            name.strip_suffix(suffix).filter(|base| known(base)).map(|base| (base, float))
        },
    )
}

pub fn is_mathematics(name: &str) -> bool {
    precision(name, |base| family(base).is_some()).is_some()
}

impl<'t> Lowerer<'t> {
    /// `None` if `name` is not one of them.
    pub(super) fn builtin(
        &mut self,
        callee: Node<'t>,
        name: &str,
        nodes: &[Node<'t>],
    ) -> Result<Option<Expr>> {
        let name = name.trim_start_matches("__builtin_");
        if let Some((base, float)) = precision(name, |base| family(base).is_some()) {
            return self.math(callee, base, float, nodes).map(Some);
        }
        if let Some((base, float)) =
            precision(name, |base| ["huge_val", "inf", "nan"].contains(&base))
        {
            let value = if base == "nan" { f64::NAN } else { f64::INFINITY };
            return Ok(Some(Expr::float(value, Type::Float(float))));
        }
        let bytes = Type::Void.pointer();
        Ok(Some(match (name, nodes) {
            ("abs" | "labs" | "llabs", _) => {
                let ty = if name == "abs" { Type::INT } else { Type::LONG };
                let x = self.arguments(callee, nodes, std::slice::from_ref(&ty))?.remove(0);
                x.clone()
                    .binary(BinaryOp::Lt, Expr::int(0, ty))
                    .select(x.clone().unary(UnaryOp::Negate), x)
            }
            ("isnan" | "isinf" | "isinf_sign" | "isfinite" | "isnormal" | "signbit", &[x]) => {
                classify(name, self.real(x)?).convert(&Type::INT)
            }
            ("popcount" | "popcountl" | "popcountll", _) => {
                let ty = Type::Int { bytes: if name == "popcount" { 4 } else { 8 }, signed: false };
                let x = self.arguments(callee, nodes, &[ty])?.remove(0);
                Expr::math("acc_popcount", vec![x.convert(&Type::SIZE)], Type::INT)
            }
            ("memcpy" | "memset", _) => {
                let source = if name == "memcpy" { bytes.clone() } else { Type::INT };
                let arguments =
                    self.arguments(callee, nodes, &[bytes.clone(), source, Type::SIZE])?;
                self.emit_call(Callee::Library(name.into()), arguments, bytes)
            }
            ("expect", &[value, _]) | ("assume_aligned", &[value, ..]) => self.value(value)?,
            ("prefetch" | "unreachable", _) => {
                nodes.iter().try_for_each(|&node| self.effect(node))?;
                nothing()
            }
            ("fpclassify", &[nan, infinite, normal, subnormal, zero, x]) => {
                let x = self.real(x)?;
                let is_zero = x.0.clone().binary(BinaryOp::Eq, Expr::float(0.0, Type::DOUBLE));
                let mut class = is_zero.select(self.integer(zero)?, self.integer(subnormal)?);
                for (test, node) in [("isnormal", normal), ("isinf", infinite), ("isnan", nan)] {
                    class = classify(test, x.clone()).select(self.integer(node)?, class);
                }
                class
            }
            (
                "isgreater" | "isgreaterequal" | "isless" | "islessequal" | "islessgreater"
                | "isunordered",
                &[a, b],
            ) => {
                let (a, b) = (self.real(a)?, self.real(b)?);
                let is = |op| a.0.clone().binary(op, b.0.clone());
                let truth = match name {
                    "isgreater" => is(BinaryOp::Gt),
                    "isgreaterequal" => is(BinaryOp::Ge),
                    "isless" => is(BinaryOp::Lt),
                    "islessequal" => is(BinaryOp::Le),
                    "islessgreater" => is(BinaryOp::Lt).binary(BinaryOp::Or, is(BinaryOp::Gt)),
                    _ => classify("isnan", a).binary(BinaryOp::Or, classify("isnan", b)),
                };
                truth.convert(&Type::INT)
            }
            ("complex", &[real, imaginary]) => {
                let ty = self.type_of(real)?;
                let (Type::Float(float), part) = (&ty, ty.computed()) else { return Ok(None) };
                let mut parts =
                    self.arguments(callee, &[real, imaginary], &[part.clone(), part])?;
                Expr::complex(parts.remove(0), parts.remove(0)).convert(&Type::Complex(*float))
            }
            // GCC's <tgmath.h> passes every function of a family, and then the arguments.
            ("tgmath", &[first, ..]) => {
                let first = self.text(first);
                self.type_generic(callee, first.strip_suffix('f').unwrap_or(&first), nodes)?
            }
            // Clang's asks this for the type of each argument, and then calls an overloaded function.
            ("__tg_promote", &[x]) => {
                let x = self.value(x)?;
                if x.ty.is_integer() { x.convert(&Type::DOUBLE) } else { x }
            }
            _ if name.strip_prefix("__tg_").is_some_and(|base| family(base).is_some()) => {
                self.type_generic(callee, &name["__tg_".len()..], nodes)?
            }
            ("offsetof", &[record, member]) => {
                let ty = self.type_of(record)?;
                let Some(field) =
                    self.module.fields(&ty).iter().find(|field| field.name == self.text(member))
                else {
                    return Ok(None);
                };
                Expr::int(field.offset as i64, Type::SIZE)
            }
            ("acc_on_device", &[kind]) => {
                // The numbers of `acc_device_not_host` and `acc_device_nvidia` in our openacc.h.
                let kind = self.integer(kind)?.convert(&Type::INT);
                let is =
                    |number: i64| kind.clone().binary(BinaryOp::Eq, Expr::int(number, Type::INT));
                is(4).binary(BinaryOp::Or, is(5)).convert(&Type::INT)
            }
            ("printf", [format, rest @ ..]) | ("__printf_chk", [_, format, rest @ ..]) => {
                self.print(*format, rest)?
            }
            ("puts", [_]) => self.output(b"%s\n", nodes, false)?,
            ("putchar", [_]) => self.output(b"%c", nodes, false)?,
            ("__assert_fail", [_, ..]) => {
                self.output(b"the assertion `%s` failed", &nodes[..1], true).map(|_| nothing())?
            }
            ("abort" | "trap", []) => {
                self.output(b"`abort` was called", &[], true).map(|_| nothing())?
            }
            ("exit" | "_Exit" | "_exit", [_]) => {
                self.output(b"`exit(%d)` was called", nodes, true).map(|_| nothing())?
            }
            _ => return Ok(None),
        }))
    }

    fn math(
        &mut self,
        callee: Node<'t>,
        base: &str,
        float: Float,
        nodes: &[Node<'t>],
    ) -> Result<Expr> {
        let signature =
            family(base).ok_or_else(|| self.unsupported(callee, format!("`{base}`")))?;
        let mut types = signature.chars().map(|code| match code {
            'r' => Type::Float(float),
            'c' => Type::Complex(float),
            'i' => Type::INT,
            'l' => Type::LONG,
            'R' => Type::Float(float).pointer(),
            'I' => Type::INT.pointer(),
            _ => Type::Void,
        });
        let result = types.next().unwrap_or(Type::Void);
        if float == Float::Extended && signature.contains('R') {
            return Err(self.unsupported(callee, format!("`{base}l`")));
        }
        let parameters: Vec<Type> = types.map(|ty| ty.computed()).collect();
        let mut arguments = self.arguments(callee, nodes, &parameters)?;
        let prefix = if signature.contains('c') { "acc_" } else { "" };
        let name = format!("{prefix}{base}{}", if float == Float::Single { "f" } else { "" });
        let value = match base {
            "creal" => arguments.remove(0).unary(UnaryOp::Real),
            "cimag" => arguments.remove(0).unary(UnaryOp::Imaginary),
            "conj" => self.conjugate(arguments.remove(0)),
            _ if signature.contains(['R', 'I']) => {
                self.emit_call(Callee::Library(name.into()), arguments, result.computed())
            }
            _ => Expr::math(&name, arguments, result.computed()),
        };
        Ok(value.convert(&result))
    }

    /// A call through <tgmath.h>, whose arguments are the last of `nodes`.
    fn type_generic(&mut self, callee: Node<'t>, base: &str, nodes: &[Node<'t>]) -> Result<Expr> {
        let parameters = &family(base).unwrap_or("rr")[1..];
        let arguments = &nodes[nodes.len().saturating_sub(parameters.len())..];
        let mut ty = Type::Float(Float::Single);
        let generic =
            arguments.iter().zip(parameters.chars()).filter(|(_, code)| "rc".contains(*code));
        for (&argument, _) in generic {
            let own = self.type_of(argument)?;
            ty = common_type(&ty, if own.is_integer() { &Type::DOUBLE } else { &own });
        }
        let base = match ty {
            Type::Complex(_) if base == "fabs" => "cabs".to_owned(),
            Type::Complex(_) if family(&format!("c{base}")).is_some() => format!("c{base}"),
            _ => base.to_owned(),
        };
        self.math(callee, &base, ty.float().unwrap_or(Float::Double), arguments)
    }

    /// A real number as a `double`, and the least normal number of its own type.
    fn real(&mut self, node: Node<'t>) -> Result<(Expr, f64)> {
        let value = self.value(node)?;
        let is_single = value.ty == Type::Float(Float::Single);
        let least = if is_single { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        Ok((self.converted(node, value, &Type::DOUBLE)?, least))
    }

    fn print(&mut self, format: Node<'t>, nodes: &[Node<'t>]) -> Result<Expr> {
        if format.unwrapped().kind() != "string_literal" {
            return Err(
                self.unsupported(format, "a `printf` whose format is not a string constant")
            );
        }
        self.output(&self.string(format.unwrapped())?, nodes, false)
    }

    fn output(&mut self, format: &[u8], nodes: &[Node<'t>], fatal: bool) -> Result<Expr> {
        let mut arguments = Vec::new();
        for &node in nodes {
            let value = self.value(node)?;
            let ty = if value.ty.float().is_some() { Type::DOUBLE } else { promoted(&value.ty) };
            if !ty.is_scalar() {
                return Err(self.unsupported(node, "printing a struct"));
            }
            arguments.push(value.convert(&ty));
        }
        self.emit(StmtKind::Print { format: format.to_vec(), arguments, fatal });
        Ok(Expr::int(0, Type::INT))
    }
}

/// `least` is the least normal number.
fn classify(test: &str, (x, least): (Expr, f64)) -> Expr {
    let number = |value: f64| Expr::float(value, Type::DOUBLE);
    let size = |op: BinaryOp, bound: f64| {
        Expr::math("fabs", vec![x.clone()], Type::DOUBLE).binary(op, number(bound))
    };
    let sign = Expr::math("copysign", vec![number(1.0), x.clone()], Type::DOUBLE);
    match test {
        "isnan" => x.clone().binary(BinaryOp::Ne, x),
        "isinf" => size(BinaryOp::Eq, f64::INFINITY),
        "isinf_sign" => size(BinaryOp::Eq, f64::INFINITY).select(sign, number(0.0)),
        "isfinite" => size(BinaryOp::Lt, f64::INFINITY),
        "isnormal" => {
            size(BinaryOp::Lt, f64::INFINITY).binary(BinaryOp::And, size(BinaryOp::Ge, least))
        }
        _ => sign.binary(BinaryOp::Lt, number(0.0)),
    }
}
