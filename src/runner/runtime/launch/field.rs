//! Writes a number in an [`OutputField`], to the letter as gfortran's library does.

use crate::model::ir::{FieldStyle, OutputField};

/// `words` holds the bits of the field's arguments.
pub fn text(field: &OutputField, words: &[u64]) -> String {
    let (word, least) = (words[0], field.digits.unwrap_or(1));
    let digits = |text: String| format!("{:0>least$}", text.trim_start_matches('0'));
    let text = match field.style {
        FieldStyle::Decimal if word == 0 && least == 0 => " ".into(),
        FieldStyle::Decimal => {
            let value = word as i64;
            format!("{}{}", sign(field, value < 0), digits(value.unsigned_abs().to_string()))
        }
        FieldStyle::Binary => digits(format!("{word:b}")),
        FieldStyle::Octal => digits(format!("{word:o}")),
        FieldStyle::Hexadecimal => digits(format!("{word:X}")),
        FieldStyle::Logical => if word == 0 { "F" } else { "T" }.into(),
        FieldStyle::ExitStatus => String::new(),
        FieldStyle::ListedPair => {
            let part = OutputField {
                style: FieldStyle::General,
                width: field.width / 2,
                scale: 1,
                ..*field
            };
            format!("({},{})", text(&part, words).trim(), text(&part, &words[1..]).trim())
        }
        _ => real(field, f64::from_bits(word)),
    };
    justified(text, field.width)
}

fn justified(text: String, width: usize) -> String {
    if width > 0 && text.len() > width { "*".repeat(width) } else { format!("{text:>width$}") }
}

fn sign(field: &OutputField, is_negative: bool) -> &'static str {
    match (is_negative, field.shows_plus) {
        (true, _) => "-",
        (false, true) => "+",
        (false, false) => "",
    }
}

fn real(field: &OutputField, value: f64) -> String {
    let digits = field.digits.unwrap_or(0);
    let sign = sign(field, value.is_sign_negative());
    match field.style {
        _ if value.is_nan() => "NaN".into(),
        _ if value.is_infinite() => {
            format!("{sign}{}", if field.width >= 8 + sign.len() { "Infinity" } else { "Inf" })
        }
        FieldStyle::Fixed => {
            let scaled = value.abs() * 10_f64.powi(field.scale);
            signed(sign, &fixed(scaled, digits), field.width)
        }
        FieldStyle::Exponential(letter) => exponential(field, value, letter),
        FieldStyle::Scientific => exponential(&OutputField { scale: 1, ..*field }, value, 'E'),
        FieldStyle::Engineering => engineering(field, value),
        _ => general(field, value),
    }
}

fn fixed(magnitude: f64, decimals: usize) -> String {
    format!("{magnitude:.decimals$}{}", if decimals == 0 { "." } else { "" })
}

/// Joins a sign and a number, whose leading zero is left out unless the `width` has room for it.
fn signed(sign: &str, number: &str, width: usize) -> String {
    let has_room = sign.len() + number.len() <= width || number == "0.";
    format!("{sign}{}", number.strip_prefix('0').filter(|_| !has_room).unwrap_or(number))
}

/// The first `count` digits, rounded, and how many digits come before the point.
fn significant(value: f64, count: usize) -> (String, i32) {
    let text = format!("{:.*e}", count.max(1) - 1, value.abs());
    let (digits, exponent) = text.split_once('e').expect("the number is finite");
    (digits.replace('.', ""), exponent.parse::<i32>().expect("an exponent is an integer") + 1)
}

fn exponential(field: &OutputField, value: f64, letter: char) -> String {
    let (decimals, scale) = (field.digits.unwrap_or(0) as i32, field.scale);
    let count = if scale > 0 { (decimals + 1).max(scale) } else { decimals + scale };
    let (digits, magnitude) = significant(value, count.max(1) as usize);
    let number = match usize::try_from(scale) {
        Ok(whole @ 1..) => format!("{}.{}", &digits[..whole], &digits[whole..]),
        _ => format!("0.{}{digits}", "0".repeat(scale.unsigned_abs() as usize)),
    };
    let number =
        number + &exponent(field, letter, if value == 0.0 { 0 } else { magnitude - scale });
    let sign = sign(field, value.is_sign_negative());
    signed(sign, &number, if scale > 0 || field.width == 0 { usize::MAX } else { field.width })
}

fn engineering(field: &OutputField, value: f64) -> String {
    let whole = |magnitude: i32| (magnitude - 1).rem_euclid(3) + 1;
    let decimals = field.digits.unwrap_or(0);
    // Rounding may carry into the next power of ten.
    let (_, magnitude) = significant(value, decimals + whole(significant(value, 40).1) as usize);
    let (digits, rounded) = significant(value, decimals + whole(magnitude) as usize);
    let count = decimals + whole(magnitude) as usize;
    let digits = if rounded == magnitude { digits } else { format!("{:0<count$}", 1) };
    let (before, after) = digits.split_at(whole(magnitude) as usize);
    let exponent = exponent(field, 'E', magnitude - whole(magnitude));
    format!("{}{before}.{after}{exponent}", sign(field, value.is_sign_negative()))
}

fn exponent(field: &OutputField, letter: char, value: i32) -> String {
    let (sign, size) = (if value < 0 { '-' } else { '+' }, value.unsigned_abs());
    match field.exponent_digits {
        None if field.width == 0 && value == 0 => String::new(),
        None if field.width == 0 => format!("{letter}{sign}{size}"),
        None if size < 100 => format!("{letter}{sign}{size:02}"),
        None => format!("{sign}{size}"),
        Some(count) if field.width > 0 && count > 0 && size.to_string().len() > count => {
            "*".repeat(field.width)
        }
        Some(count) => format!("{letter}{sign}{size:0count$}"),
    }
}

fn general(field: &OutputField, value: f64) -> String {
    let count = field.digits.unwrap_or(0);
    let (_, magnitude) = significant(value, count);
    let Some(decimals) = usize::try_from(magnitude).ok().and_then(|whole| count.checked_sub(whole))
    else {
        let listed = OutputField { digits: Some(count.saturating_sub(1)), scale: 1, ..*field };
        return exponential(
            if field.style == FieldStyle::Listed { &listed } else { field },
            value,
            'E',
        );
    };
    let (sign, number) = (sign(field, value.is_sign_negative()), fixed(value.abs(), decimals));
    if field.width == 0 {
        return format!("{sign}{number}");
    }
    // Blanks stand where the exponent would.
    let blanks = field.exponent_digits.unwrap_or(2) + 2;
    signed(sign, &number, field.width.saturating_sub(blanks)) + &" ".repeat(blanks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reals_are_written_as_gfortran_writes_them() {
        use FieldStyle::*;
        for (style, width, digits, value, expected) in [
            (Fixed, 7, 2, -0.125, "  -0.12"),
            (Fixed, 4, 2, -0.5, "-.50"),
            (Fixed, 4, 2, 10.0, "****"),
            (Fixed, 0, 1, 0.25, ".2"),
            (Fixed, 9, 1, f64::NEG_INFINITY, "-Infinity"),
            (Exponential('D'), 11, 3, 1234.5, "  0.123D+04"),
            (Scientific, 10, 2, 1e-120, "  1.00-120"),
            (Engineering, 11, 1, 999.96, "    1.0E+03"),
            (General, 11, 3, 99.96, "   100.    "),
            (General, 11, 3, 999.6, "  0.100E+04"),
            (Listed, 16, 9, 1e10, "  1.00000000E+10"),
        ] {
            let field = OutputField { style, width, digits: Some(digits), ..Default::default() };
            assert_eq!(text(&field, &[f64::to_bits(value)]), expected);
        }
    }
}
