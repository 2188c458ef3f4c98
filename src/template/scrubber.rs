//! Keeping sensitive values out of text that comes from elsewhere, such as a cloud's error that quotes its input.
//!
//! A cloud escapes what it echoes, folds it onto one line, and cuts it anywhere. So the secret and the text are both
//! brought into one plain form, and every piece of the text that is also a piece of the secret is masked.

use std::collections::HashSet;
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::{Properties, Value};

pub const MASK: &str = "(sensitive)";

/// Anything shorter is masked only where it is quoted. Elsewhere that would mostly hit ordinary words and numbers, and so give
/// the value away.
const SHORTEST: usize = 4;
/// The length of the pieces that are looked for. A shorter secret is looked for as a whole.
const PIECE: usize = 8;
/// Far into a long secret, only pieces of this length are looked for, one every [`PIECE`] bytes. That takes less memory.
const LONG_PIECE: usize = 2 * PIECE;
/// How far into a secret the short pieces go.
const HEAD_OF_SECRET: usize = 4 << 10;
/// The same for a property. Most of a script with a password in it is words that a message may have too.
const HEAD_OF_PROPERTY: usize = 64;
/// This much Base64 is masked unread. It may be packed, and tells a reader nothing.
const LONG_BASE64: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct Scrubber {
    /// Their hashes. A collision only masks a little too much.
    pieces: HashSet<u32>,
}

impl Scrubber {
    /// For the sensitive ones among these properties.
    pub fn of(properties: &Properties) -> Self {
        let mut scrubber = Self::default();
        scrubber.add_properties(properties);
        scrubber
    }

    pub fn add_properties(&mut self, properties: &Properties) {
        // Schemas name their fields so, and messages need those names.
        let is_field = |key: &str| key.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
        for value in properties.secrets() {
            self.add_within(value, HEAD_OF_PROPERTY, &|key| !is_field(key));
        }
    }

    pub fn add_value(&mut self, secret: &Value) {
        self.add_within(secret, HEAD_OF_SECRET, &|_| true);
    }

    pub fn add_text(&mut self, secret: &str) {
        self.add(secret, HEAD_OF_SECRET);
    }

    fn add_within(&mut self, value: &Value, head: usize, is_secret_key: &dyn Fn(&str) -> bool) {
        match value {
            Value::String(text) => self.add(text, head),
            Value::Number(number) => self.add(&number.to_string(), head),
            Value::Array(items) => items.iter().for_each(|item| self.add_within(item, head, is_secret_key)),
            Value::Object(map) => {
                for (key, item) in map {
                    // Short keys are such as `name` and `port`.
                    if key.len() >= PIECE && is_secret_key(key) {
                        self.add(key, head);
                    }
                    self.add_within(item, head, is_secret_key);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn add(&mut self, secret: &str, head: usize) {
        // The frame of a PEM block is no secret, and messages need words such as "private".
        let is_frame = |line: &&str| {
            ["-----BEGIN ", "-----END "].iter().any(|start| line.starts_with(start))
                && line.len() < 48
                && line.trim_end().ends_with("-----")
        };
        let unframed: String = secret.split_inclusive('\n').filter(|line| !is_frame(line)).collect();
        let plain = Plain::of(unframed.as_bytes(), false);
        let secret = plain.bytes.trim_ascii();
        if (1..PIECE).contains(&secret.len()) {
            self.pieces.insert(hash(secret));
        }
        let (head, rest) = secret.split_at(secret.len().min(head));
        self.pieces.extend(head.windows(PIECE).map(hash));
        if !rest.is_empty() {
            self.pieces.extend(secret.windows(LONG_PIECE).step_by(PIECE).map(hash));
        }
    }

    pub fn scrub(&self, text: &str) -> String {
        Self::scrub_with(&[self], text)
    }

    /// Masks what any of them knows.
    pub fn scrub_with(all: &[&Self], text: &str) -> String {
        let knows = |piece: &[u8]| all.iter().any(|scrubber| scrubber.pieces.contains(&hash(piece)));
        let mut found = matches(text.as_bytes(), &knows);
        for run in base64_runs(text) {
            let digits = &text.as_bytes()[run.clone()];
            let is_mixed =
                digits.iter().any(u8::is_ascii_uppercase) && digits.iter().any(u8::is_ascii_lowercase);
            // The cloud may have cut it anywhere, so each of the four alignments is tried.
            let holds_secret = |missing: usize| {
                let mut whole = [&b"AAA"[..missing], digits].concat();
                whole.resize(whole.len().next_multiple_of(4), b'A');
                STANDARD_NO_PAD.decode(whole).is_ok_and(|bytes| !matches(&bytes, &knows).is_empty())
            };
            if digits.len() >= LONG_BASE64 && is_mixed && !is_path(digits) || (0..4).any(holds_secret) {
                found.push(run);
            }
        }
        masked(text, found)
    }

    /// Masks only what stands between backquotes or double quotes, for a message whose other words are Hotplate's.
    pub(super) fn scrub_quoted(&self, message: &str) -> String {
        let Some((start, end)) = message.find(['`', '"']).zip(message.rfind(['`', '"'])) else {
            return message.to_owned();
        };
        let found = matches(&message.as_bytes()[start..=end], &|piece| self.pieces.contains(&hash(piece)));
        masked(message, found.into_iter().map(|range| start + range.start..start + range.end).collect())
    }
}

fn hash(piece: &[u8]) -> u32 {
    let mixed = piece.iter().fold(0_u64, |hash, byte| {
        (hash.rotate_left(23) ^ u64::from(*byte)).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    });
    (mixed >> 32) as u32
}

/// The parts of the text that are pieces of a secret.
fn matches(text: &[u8], knows: &impl Fn(&[u8]) -> bool) -> Vec<Range<usize>> {
    let plain = Plain::of(text, true);
    let mut found = Vec::new();
    for length in (1..=PIECE).chain([LONG_PIECE]) {
        // The secret may begin and end between two long pieces.
        let margin = if length == LONG_PIECE { PIECE - 1 } else { 0 };
        let counts = |at: usize| length >= SHORTEST || is_quoted(&plain.bytes, at..at + length);
        for (at, _) in plain.bytes.windows(length).enumerate().filter(|(at, it)| counts(*at) && knows(it)) {
            let is_in_word = |byte: &&u8| **byte != b' ';
            let first = at - plain.bytes[..at].iter().rev().take(margin).take_while(is_in_word).count();
            let last = at + length - 1
                + plain.bytes[at + length..].iter().take(margin).take_while(is_in_word).count();
            // A piece may begin or end with the space beside a word, which stays.
            let first = first + usize::from(plain.bytes[first] == b' ');
            let last = last - usize::from(plain.bytes[last] == b' ');
            found.push(plain.origins[first].start as usize..plain.origins[last].end as usize);
        }
    }
    found
}

/// Whether this part of a plain text stands alone between quotes, or after the `Value: ` of Nova's and Cinder's refusals.
fn is_quoted(text: &[u8], part: Range<usize>) -> bool {
    match (&text[..part.start], &text[part.end..]) {
        ([.., open], [close, ..]) if open == close && b"'\"`".contains(open) => true,
        (before, [] | [b'.'] | [b'.', b' ', ..]) => before.ends_with(b"value: "),
        _ => false,
    }
}

fn masked(text: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_unstable_by_key(|range| range.start);
    let (mut shown, mut end) = (String::new(), None);
    for range in ranges {
        let (start, kept) = (text.floor_char_boundary(range.start), end.unwrap_or(0));
        if end.is_none() || start > kept {
            shown.extend([&text[kept..start], MASK]);
        }
        end = Some(kept.max(text.ceil_char_boundary(range.end)));
    }
    shown + &text[end.unwrap_or(0)..]
}

fn base64_runs(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    let runs = text.as_bytes().split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte)).map(
        move |run| {
            let range = start..start + run.len();
            start = range.end + 1;
            range
        },
    );
    runs.filter(|run| run.len() >= PIECE)
}

/// The path of a call has the same characters as Base64. It starts with a slash, and has several.
fn is_path(run: &[u8]) -> bool {
    run.starts_with(b"/") && run.split(|byte| *byte == b'/').all(|segment| segment.len() <= 32)
}

/// A text without its escapes, in lower case, with one space for any white space.
struct Plain {
    bytes: Vec<u8>,
    /// For each byte, what it was made of. A secret needs none.
    origins: Vec<Range<u32>>,
}

impl Plain {
    /// Escapes are nested as deep as in a URL within Python's repr within JSON.
    const ROUNDS: usize = 3;

    fn of(text: &[u8], with_origins: bool) -> Self {
        let traced = if with_origins { text.len() as u32 } else { 0 };
        let mut plain = Self { bytes: text.to_vec(), origins: (0..traced).map(|at| at..at + 1).collect() };
        for _ in 0..Self::ROUNDS {
            if plain.bytes.iter().any(|byte| b"\\%&".contains(byte)) {
                plain = plain.rewritten(|rest, out| {
                    unescape(rest, out).unwrap_or_else(|| {
                        out.push(rest[0]);
                        1
                    })
                });
            }
        }
        plain.rewritten(|rest, out| {
            match rest[0] {
                b'\\' => {}
                // A form has a plus for a space.
                ..=b' ' | b'+' | 0x7f => out.extend((out.last() != Some(&b' ')).then_some(b' ')),
                // Header names and host names come back with hyphens.
                b'_' => out.push(b'-'),
                byte => out.push(byte.to_ascii_lowercase()),
            }
            1
        })
    }

    /// `step` adds the bytes for the start of the rest, and returns how many it has read.
    fn rewritten(self, step: impl Fn(&[u8], &mut Vec<u8>) -> usize) -> Self {
        let (mut new, mut at) = (Self { bytes: Vec::new(), origins: Vec::new() }, 0);
        while at < self.bytes.len() {
            let read = step(&self.bytes[at..], &mut new.bytes);
            if let Some([first, .., last] | [first @ last]) = self.origins.get(at..at + read) {
                new.origins.resize(new.bytes.len(), first.start..last.end);
            }
            at += read;
        }
        new
    }
}

/// Reads an escape of JSON, Python, a URL or HTML, if the text starts with one.
fn unescape(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    const ENTITIES: [(&str, u8); 7] = [
        ("&amp;", b'&'),
        ("&lt;", b'<'),
        ("&gt;", b'>'),
        ("&quot;", b'"'),
        ("&#34;", b'"'),
        ("&#39;", b'\''),
        ("&#x27;", b'\''),
    ];
    let hex = |digits: Range<usize>| {
        text.get(digits)?
            .iter()
            .try_fold(0, |sum: u32, digit| Some(sum * 16 + char::from(*digit).to_digit(16)?))
    };
    let mut character = |code: u32, length| {
        out.extend(char::from_u32(code)?.encode_utf8(&mut [0; 4]).bytes());
        Some(length)
    };
    let (byte, length) = match text {
        [b'%', ..] => (hex(1..3)? as u8, 3),
        [b'\\', b'x', ..] => (hex(2..4)? as u8, 4),
        [b'\\', b'U', ..] => return character(hex(2..10)?, 10),
        [b'\\', b'u', ..] => {
            return match hex(2..6)? {
                high @ 0xd800..0xdc00 => {
                    character(0x10000 + ((high - 0xd800) << 10 | hex(8..12)? & 0x3ff), 12)
                }
                code => character(code, 6),
            };
        }
        [b'\\', b'n' | b'r' | b't' | b'b' | b'f', ..] => (b' ', 2),
        [b'\\', b'\\', ..] => (b'\\', 2),
        [b'&', ..] => ENTITIES
            .iter()
            .find(|(name, _)| text.starts_with(name.as_bytes()))
            .map(|(name, byte)| (*byte, name.len()))?,
        _ => return None,
    };
    out.push(byte);
    Some(length)
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use serde_json::json;

    use super::super::python;
    use super::*;

    fn knowing(secret: &str) -> Scrubber {
        let mut scrubber = Scrubber::default();
        scrubber.add_text(secret);
        scrubber
    }

    #[test]
    fn a_secret_is_masked_in_every_form_and_cut_anywhere() {
        let secret = "Zq7\"k'w9 é😀x\n\tR2\\nv%41&d<j5>h8+Lp_0";
        let json = |text: &str| python::json(&text.into(), false);
        let url = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let folded = secret.split_whitespace().collect::<Vec<_>>().join(" ");
        let html =
            secret.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;").replace('\'', "&#x27;");
        let forms = [
            secret.to_owned(),
            secret.to_uppercase().replace('É', "é"),
            json(secret),
            json(&python::quoted(secret)),
            url(secret),
            url(secret).replace("%20", "+"),
            STANDARD_NO_PAD.encode(format!("x{secret}")),
            folded,
            html,
        ];
        for form in forms {
            for cut in [form.len(), form.floor_char_boundary(form.len() * 2 / 3)] {
                let shown = knowing(secret).scrub(&format!("bad value: {} (sorry)", &form[..cut]));
                let left = shown.replace(MASK, "");
                let left =
                    left.strip_prefix("bad value: ").and_then(|it| it.strip_suffix(" (sorry)")).unwrap();
                assert!(left.len() < PIECE, "{form} gives {shown}");
            }
        }
    }

    #[test]
    fn other_words_stay() {
        let text = "compute POST /v3/projects/0123456789abcdef0123456789abcdef/users/0123456789abcdef0123456789ABCDEF: a \
                    create stack failed";
        assert_eq!(knowing("test").scrub(text), text);
        assert_eq!(knowing("a").scrub(text), text);
        let key = knowing("-----BEGIN PRIVATE KEY-----\nMIIEvQ-93hf7sk2\n-----END PRIVATE KEY-----\n");
        assert_eq!(key.scrub("no private key is MIIEvQ-93hf7sk2"), "no private key is (sensitive)");
        assert_eq!(knowing("hunter2").scrub("not hunter2, é"), "not (sensitive), é");
    }

    #[test]
    fn a_short_secret_is_masked_only_where_it_is_quoted() {
        let shown = knowing("1").scrub("run 1 failed: Value: 1. '1' is not \"10\", nor is `1`");
        assert_eq!(
            shown,
            "run 1 failed: Value: (sensitive). '(sensitive)' is not \"10\", nor is `(sensitive)`"
        );
    }

    #[test]
    fn a_long_property_is_masked_where_it_is_quoted_and_not_for_a_word() {
        let script =
            format!("#!/bin/sh\n{}echo instance pw-93hf7sk2 > /etc/secret\n", "# filler\n".repeat(20));
        let values = json!({"p": {"private_key": script, "Key-8f3ka91": 1}}).as_object().unwrap().clone();
        let scrubber =
            Scrubber::of(&Properties { values, sensitive: ["p".to_owned()].into(), ..Default::default() });
        assert_eq!(scrubber.scrub("no instance has a private_key"), "no instance has a private_key");
        assert!(!scrubber.scrub("near 'echo instance pw-93hf7sk2 > /etc/sec'").contains("93hf"));
        assert_eq!(scrubber.scrub("no key-8f3ka91"), "no (sensitive)");
    }

    #[test]
    fn of_a_login_only_the_key_is_masked() {
        let login =
            json!({"ssh": {"user": "debian", "address_type": "Public", "private_key": "k3y-93hf7sk2"}});
        let values = login.as_object().unwrap().clone();
        let scrubber =
            Scrubber::of(&Properties { values, sensitive: ["ssh".to_owned()].into(), ..Default::default() });
        assert_eq!(scrubber.scrub("debian, public, k3y-93hf7sk2"), "debian, public, (sensitive)");
    }

    #[test]
    fn any_text_can_be_scrubbed() {
        let mut random = fastrand::Rng::with_seed(1);
        let parts = ["\\", "u", "d83d", "%", "4", "é", "&amp;", " ", "x", "U", "QUJD", "/", "+"];
        for _ in 0..2000 {
            let text: String = (0..random.usize(..40)).map(|_| parts[random.usize(..parts.len())]).collect();
            let plain = Plain::of(text.as_bytes(), false).bytes;
            assert_eq!(
                knowing(&text).scrub(&text).contains(MASK),
                plain.trim_ascii().len() >= SHORTEST,
                "{text}"
            );
        }
    }
}
