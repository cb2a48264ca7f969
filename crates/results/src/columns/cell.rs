//! One cell: how a number is written, and how any value is read after a trip through a spreadsheet.

use lazy_regex::regex;
use serde_json::Value;
use std::fmt::Display;
use std::str::FromStr;
use system::text::excerpt;
use system::units::Bytes;

/// A measured number, without the digits that are only noise.
pub fn rounded(value: Option<f64>) -> Value {
    match value.filter(|value| value.is_finite()) {
        Some(value) if (1e5..1e15).contains(&value.abs()) => (value.round() as i64).into(),
        Some(value) => format!("{value:.4e}").parse::<f64>().ok().into(),
        None => Value::Null,
    }
}

/// Bytes per second are whole.
pub fn speed(value: Option<f64>) -> Value {
    value.map(|value| value.round() as u64).into()
}

/// A cell that is not empty.
pub struct CsvCell<'a> {
    text: &'a str,
    /// The file's decimal separator, in a column of fractions. Anywhere else a separator groups thousands.
    decimal: Option<char>,
}

impl<'a> CsvCell<'a> {
    pub fn new(text: &'a str, decimal: Option<char>) -> Option<Self> {
        // A leading apostrophe is how text that looks like a formula was kept text.
        let text = text.trim();
        let text = text
            .strip_prefix('\'')
            .filter(|rest| system::text::looks_like_formula(rest))
            .unwrap_or(text);

        (!text.is_empty()).then_some(Self { text, decimal })
    }

    pub fn text(&self) -> Result<Option<String>, String> {
        Ok(Some(self.text.into()))
    }

    pub fn word<T: FromStr<Err: Display>>(&self) -> Result<Option<T>, String> {
        self.text
            .to_lowercase()
            .parse()
            .map(Some)
            .map_err(|why: T::Err| why.to_string())
    }

    /// A number in which `%` is only the column's unit.
    pub fn percent(&self) -> Result<Option<f64>, String> {
        if regex!(r"(?i)^(?:#?n/?a|null|none|-)$").is_match(self.text) {
            return Ok(None);
        }

        let digits = self
            .text
            .trim_end_matches('%')
            .replace([' ', '\'', '’'], "");
        let grouped =
            regex!(r"^[1-9][0-9]{0,2}(?:(?:,[0-9]{3})+(?:\.[0-9]+)?|(?:\.[0-9]{3})+(?:,[0-9]+)?)$")
                .is_match(&digits);
        let lone_decimal = digits.matches(['.', ',']).count() == 1
            && self.decimal.is_some_and(|decimal| digits.contains(decimal));
        let plain = match digits.chars().find(|c| matches!(c, '.' | ',')) {
            Some(group) if grouped && !lone_decimal => digits.replace(group, "").replace(',', "."),
            _ => digits.replace(',', "."),
        };

        let number = plain
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_finite() && *number >= 0.0);
        number
            .map(Some)
            .ok_or_else(|| format!("`{}` is not a number", excerpt(self.text)))
    }

    pub fn number(&self) -> Result<Option<f64>, String> {
        let per = if self.text.ends_with('%') { 100.0 } else { 1.0 };
        Ok(self.percent()?.map(|number| number / per))
    }

    pub fn whole<T: From<u32>>(&self) -> Result<Option<T>, String> {
        match self.percent()? {
            Some(number) if number.fract() != 0.0 || number > f64::from(u32::MAX) => {
                Err(format!("{number} is not a count"))
            }
            number => Ok(number.map(|number| T::from(number as u32))),
        }
    }

    pub fn bytes(&self) -> Result<Option<Bytes>, String> {
        Ok(self.number()?.map(|number| Bytes(number as u64)))
    }

    pub fn is_set(&self) -> Result<bool, String> {
        match self.text.to_lowercase().as_str() {
            "false" | "0" | "no" | "falsch" | "faux" | "falso" => Ok(false),
            "true" | "1" | "yes" | "wahr" | "vrai" | "vero" | "verdadero" => Ok(true),
            other => Err(format!("`{}` is neither true nor false", excerpt(other))),
        }
    }

    pub(crate) fn lowercase(&self) -> Result<String, String> {
        Ok(self.text.to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_too_large_for_an_integer_keeps_its_value() {
        assert_eq!(rounded(Some(123_456.7)), 123_457);
        assert_eq!(rounded(Some(2.5e30)), 2.5e30);
    }
}
