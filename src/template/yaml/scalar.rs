//! What a scalar's text stands for in YAML 1.1.

use std::sync::LazyLock;

use base64::Engine;
use regex::RegexSet;
use serde_json::Number;

use super::Data;

static NUMBERS: LazyLock<RegexSet> = LazyLock::new(|| {
    let integer = r"^[-+]?(0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(:[0-5]?[0-9])*)$";
    let float = concat!(
        r"^(([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?",
        r"|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*)$"
    );
    RegexSet::new([integer, float]).unwrap_or_default()
});

/// An unquoted scalar without a tag. A number that JSON cannot hold, such as `.inf`, stays text.
pub fn plain(text: &str) -> Data {
    let number = || match NUMBERS.matches(text).into_iter().next()? {
        0 => integer(text),
        _ => float(text),
    };
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Data::Null,
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Data::Bool(true),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Data::Bool(false),
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => {
            number().map_or_else(|| Data::Text(text.into()), Data::Number)
        }
        _ => Data::Text(text.into()),
    }
}

/// An unquoted scalar of a JSON text, where `1e3` is a number.
pub fn json(text: &str) -> Data {
    match plain(text) {
        Data::Text(text) => text.parse().map_or(Data::Text(text), Data::Number),
        data => data,
    }
}

/// A scalar under one of YAML's own tags, such as `int` for `!!int`.
pub fn tagged(name: &str, text: &str) -> Option<Data> {
    match name {
        "str" | "timestamp" => Some(Data::Text(text.into())),
        "null" => Some(Data::Null),
        "bool" => Some(plain(&text.to_lowercase())).filter(|data| matches!(data, Data::Bool(_))),
        "int" => integer(text.trim()).map(Data::Number),
        "float" => float(text.trim()).map(Data::Number),
        "binary" => {
            let packed: String = text.split_whitespace().collect();
            let bytes = base64::engine::general_purpose::STANDARD.decode(packed).ok()?;
            Some(Data::Text(String::from_utf8(bytes).ok()?.into()))
        }
        _ => None,
    }
}

fn unsigned(text: &str) -> (bool, String) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text).replace('_', ""))
}

fn integer(text: &str) -> Option<Number> {
    let (negative, digits) = unsigned(text);
    let size = if let Some(bits) = digits.strip_prefix("0b") {
        i128::from_str_radix(bits, 2).ok()?
    } else if let Some(hex) = digits.strip_prefix("0x") {
        i128::from_str_radix(hex, 16).ok()?
    } else if digits.starts_with('0') {
        i128::from_str_radix(&digits, 8).ok()?
    } else {
        digits
            .split(':')
            .try_fold(0_i128, |sum, part| sum.checked_mul(60)?.checked_add(part.parse().ok()?))?
    };
    Number::from_i128(if negative { size.checked_neg()? } else { size })
}

fn float(text: &str) -> Option<Number> {
    let (negative, digits) = unsigned(text);
    let size = digits.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))?;
    Number::from_f64(if negative { -size } else { size })
}
