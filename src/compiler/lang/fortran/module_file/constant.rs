//! Writes the constants of a module file as Fortran.

use super::Module;
use super::list::Item;

impl Module<'_> {
    /// An expression is `(FORM type rank value...)`. None unless it is a constant.
    pub(super) fn constant(&self, expression: &Item) -> Option<String> {
        let [form, ty, _rank, value, rest @ ..] = expression.items() else { return None };
        // Each element of a constructor comes with an empty iterator.
        let elements = || -> Option<String> {
            let elements = value.items().iter().map(|element| self.constant(element.get(0)?));
            Some(elements.collect::<Option<Vec<_>>>()?.join(", "))
        };
        let kind = ty.get(1)?.text();
        Some(match (form.text(), ty.get(0)?.text()) {
            ("ARRAY", _) => match rest.first()?.items() {
                [] | [_] => format!("[{}]", elements()?),
                shape => {
                    let extents: Vec<&str> = shape.iter().map(Item::text).collect();
                    format!("reshape([{}], [{}])", elements()?, extents.join(", "))
                }
            },
            ("STRUCTURE", _) => format!("{}({})", self.type_name(kind)?, elements()?),
            ("CONSTANT", "INTEGER") => format!("{}_{kind}", value.text()),
            ("CONSTANT", "LOGICAL") => format!(".{}._{kind}", value.text() != "0"),
            ("CONSTANT", "REAL") => real(value.text(), kind)?,
            ("CONSTANT", "COMPLEX") => {
                format!("({}, {})", real(value.text(), kind)?, real(rest.first()?.text(), kind)?)
            }
            ("CONSTANT", "CHARACTER") => {
                let text = Some(rest.first()?.text()).filter(|text| !text.contains('\\'))?;
                format!("'{}'", text.replace('\'', "''"))
            }
            _ => return None,
        })
    }
}

/// Reads a number such as `-0.3243f6@1`, whose digits and exponent are of base 16. None if an `f64`
/// cannot hold it.
fn real(text: &str, kind: &str) -> Option<String> {
    let (sign, text) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (digits, exponent) = text.strip_prefix("0.")?.split_once('@')?;
    let digits = digits.trim_end_matches('0');
    let whole = u64::from_str_radix(&format!("0{digits}"), 16).ok()?;
    let power = (i32::from(exponent.parse::<i16>().ok()?) - digits.len() as i32) * 4;
    // One factor could be out of range where the product is not.
    let value = whole as f64 * 2_f64.powi(power / 2) * 2_f64.powi(power - power / 2);
    let is_exact =
        whole as f64 as u64 == whole && value.is_finite() && (value > 0.0) == (whole > 0);
    is_exact.then(|| format!("{sign}{value:e}_{kind}"))
}

#[cfg(test)]
mod tests {
    use super::real;

    #[test]
    fn reals_are_exact_or_refused() {
        assert_eq!(real("0.3243f6a8885a30@1", "8").unwrap(), "3.141592653589793e0_8");
        assert_eq!(real("-0.8000000@0", "4").unwrap(), "-5e-1_4");
        assert_eq!(real("0.0000000@0", "4").unwrap(), "0e0_4");
        assert_eq!(real("0.fffffffffffff8@256", "8").unwrap(), format!("{:e}_8", f64::MAX));
        assert_eq!(real("0.3243f6a8885a308d313198a2e037@1", "16"), None);
        assert_eq!(real("@Inf@", "8"), None);
    }
}
