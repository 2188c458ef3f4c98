//! Writes YAML for cloud-init, which reads version 1.1: there a bare `no`, `0644` or `1:30` is not a string.
//!
//! The layout is Heat's (sorted keys, block style), except that long strings are not folded.

use std::sync::LazyLock;

use regex::Regex;

use crate::template::{Map, Value};

/// YAML allows no longer key without a `?` in front.
const LONGEST_SIMPLE_KEY: usize = 1000;

pub(super) fn document(map: &Map) -> String {
    lines(&Value::Object(map.clone())).into_iter().map(|line| line + "\n").collect()
}

fn lines(value: &Value) -> Vec<String> {
    match value {
        Value::Object(map) if !map.is_empty() => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|(key, _)| *key);
            entries.into_iter().flat_map(|(key, value)| entry(&string(key), value)).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().flat_map(|item| led_by("- ", item)).collect()
        }
        Value::String(text) => vec![string(text)],
        // Without a dot, YAML 1.1 takes `1e+30` for a string.
        Value::Number(number) if !number.to_string().contains('.') => {
            vec![number.to_string().replace('e', ".0e")]
        }
        other => vec![other.to_string()],
    }
}

fn entry(key: &str, value: &Value) -> Vec<String> {
    let (head, rest) = match value {
        _ if key.len() > LONGEST_SIMPLE_KEY => (format!("? {key}"), led_by(": ", value)),
        Value::Object(map) if !map.is_empty() => (format!("{key}:"), led_by("  ", value)),
        Value::Array(items) if !items.is_empty() => (format!("{key}:"), lines(value)),
        _ => return led_by(&format!("{key}: "), value),
    };
    [head].into_iter().chain(rest).collect()
}

fn led_by(lead: &str, value: &Value) -> Vec<String> {
    let leads = [lead].into_iter().chain(std::iter::repeat("  "));
    leads.zip(lines(value)).map(|(lead, line)| format!("{lead}{line}")).collect()
}

fn string(text: &str) -> String {
    static NEEDS_QUOTES: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let syntax = r#"^[ #,\[\]{}&*!|>'"%@`]|^[-?]( |$)|^---|^\.\.\.|:( |$)| #| $"#;
        let words = "(?i:|~|=|<<|null|true|false|yes|no|on|off|[-+]?\\.(inf|nan))";
        let numbers =
            r"[-+]?(0x[0-9a-fA-F_]+|0b[01_]+|[0-9_:]*\.?[0-9_]*([eE][-+][0-9]+)?)|\d{4}-\d\d?-\d\d?.*";
        Regex::new(&format!("{syntax}|^({words}|{numbers})$")).ok()
    });
    if !text.chars().all(is_printable) {
        format!("\"{}\"", text.chars().map(escape).collect::<String>())
    } else if NEEDS_QUOTES.as_ref().is_none_or(|pattern| pattern.is_match(text)) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        text.to_owned()
    }
}

fn is_printable(character: char) -> bool {
    matches!(character, ' '..='~')
}

fn escape(character: char) -> String {
    match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' => "\\n".into(),
        '\t' => "\\t".into(),
        _ if is_printable(character) => character.into(),
        '\0'..='\u{ff}' => format!("\\x{:02X}", u32::from(character)),
        '\u{100}'..='\u{ffff}' => format!("\\u{:04X}", u32::from(character)),
        _ => format!("\\U{:08X}", u32::from(character)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn collections_are_sorted_blocks() {
        let value =
            json!({"b": [{"y": 1, "x": [true, null]}, ["p", "q"]], "a": {"c": {}, "d": [], "e": 1.5}});
        let expected = "a:\n  c: {}\n  d: []\n  e: 1.5\nb:\n- x:\n  - true\n  - null\n  y: 1\n- - p\n  - q\n";
        assert_eq!(document(value.as_object().unwrap()), expected);
    }

    #[test]
    fn strings_stay_strings() {
        for text in ["", "no", "0644", "1:30", "1.10", "~", "2024-01-01", "a: b", "a #b", "- a", "*", "a "] {
            assert_eq!(string(text), format!("'{text}'"));
        }
        for text in ["nginx", "10.0.0.1", "echo 'a' > /b", "http://localhost:80/", "-x"] {
            assert_eq!(string(text), text);
        }
        assert_eq!(string("'a'"), "'''a'''");
        assert_eq!(string("\"ü\\\n€😀"), r#""\"\xFC\\\n\u20AC\U0001F600""#);
    }
}
