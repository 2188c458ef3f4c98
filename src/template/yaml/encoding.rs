//! Text files as editors save them.

use super::{Position, Problem};

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark, and turns CRLF into LF.
pub fn decode(content: &[u8]) -> Result<String, Problem> {
    let text = match content {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            return Err(Problem::new(Position::START, "the file is UTF-32; save it as UTF-8"));
        }
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, _, 0, ..] => utf16(content, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, 0, _, ..] => utf16(content, u16::from_be_bytes)?,
        _ => String::from_utf8(content.to_vec()).map_err(|error| {
            let good = String::from_utf8_lossy(&content[..error.utf8_error().valid_up_to()]);
            let message = "this is not UTF-8, but maybe Latin-1 or Windows-1252; save the file as UTF-8";
            Problem::new(Position::after(&good), message)
        })?,
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn utf16(content: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Problem> {
    let broken = |text: &str| Problem::new(Position::after(text), "broken UTF-16; save the file as UTF-8");
    let (units, rest) = content.as_chunks();
    let mut text = String::with_capacity(units.len());
    for character in char::decode_utf16(units.iter().copied().map(unit)) {
        text.push(character.map_err(|_| broken(&text))?);
    }
    if rest.is_empty() { Ok(text) } else { Err(broken(&text)) }
}
