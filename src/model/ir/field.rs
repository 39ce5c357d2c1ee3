//! The conversions that a [print statement](super::StmtKind::Print) has beyond those of `printf`.
//! They are fields of a fixed width, as edit descriptors define them.

use serde::{Deserialize, Serialize};

/// In a format it is written as `%` and a JSON object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OutputField {
    pub style: FieldStyle,
    /// A value that does not fit is shown as stars. A width of 0 fits any.
    pub width: usize,
    /// An integer's least digits, a real's decimals, or its significant digits in the general style.
    pub digits: Option<usize>,
    pub exponent_digits: Option<usize>,
    /// The power of ten that a real's digits are multiplied by.
    pub scale: i32,
    pub shows_plus: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum FieldStyle {
    #[default]
    Decimal,
    Binary,
    Octal,
    Hexadecimal,
    /// `T` or `F`.
    Logical,
    /// `123.4`.
    Fixed,
    /// `0.1234E+03`, with this letter.
    Exponential(char),
    /// `1.234E+02`.
    Scientific,
    /// `123.4E+00`.
    Engineering,
    /// Fixed if the digits reach to the point, and otherwise exponential.
    General,
    /// General, but with a digit before the point in the exponential form.
    Listed,
    /// Two arguments in parentheses, each in the general style with a scale of 1.
    ListedPair,
    /// Shows nothing. In a fatal message, it is the status with which the program asks to exit.
    ExitStatus,
}

impl OutputField {
    pub fn conversion(&self) -> String {
        format!("%{}", serde_json::to_string(self).expect("a field is plain data"))
    }

    /// Reads the field that starts `format`, after its `%`, and returns the text that follows.
    pub fn parse(format: &[u8]) -> Option<(Self, &[u8])> {
        format.starts_with(b"{").then_some(())?;
        let (object, rest) = {
            let mut objects = serde_json::Deserializer::from_slice(format).into_iter();
            (objects.next()?, &format[objects.byte_offset()..])
        };
        Some((object.ok()?, rest))
    }

    pub fn arguments(&self) -> usize {
        1 + usize::from(self.style == FieldStyle::ListedPair)
    }
}
