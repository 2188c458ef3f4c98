//! Recognises credentials, so that a hidden parameter can stand in for them.

use crate::template::Value;

/// Whether a key or parameter of this name holds a secret. `private_key_path` and the like do not.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let letters = name.replace(['_', '-'], "");
    let endings = [
        "password",
        "passwd",
        "passphrase",
        "secret",
        "token",
        "apikey",
        "secretkey",
        "accesskey",
        "privatekey",
    ];
    endings.iter().any(|ending| letters.ends_with(ending))
        || name.ends_with("_pass")
        || name.ends_with("_pwd")
}

fn is_secret(name: &str, value: &Value) -> bool {
    match value {
        Value::String(text) => is_secret_name(name) && !text.is_empty() || is_private_key(text),
        other => other.is_number() && is_secret_name(name),
    }
}

fn is_private_key(text: &str) -> bool {
    text.trim_start().starts_with("-----BEGIN") && text.contains("PRIVATE KEY-----")
}

/// Replaces each secret within `value` by what `stand_in` gives for its key.
pub fn conceal(name: &str, value: &mut Value, stand_in: &mut dyn FnMut(&str) -> Value) {
    match value {
        Value::Object(map) => map.iter_mut().for_each(|(key, value)| conceal(key, value, stand_in)),
        Value::Array(items) => items.iter_mut().for_each(|item| conceal(name, item, stand_in)),
        _ if is_secret(name, value) => *value = stand_in(name),
        _ => {}
    }
}

pub fn holds_secret(name: &str, value: &Value) -> bool {
    let mut found = false;
    conceal(name, &mut value.clone(), &mut |_| {
        found = true;
        Value::Null
    });
    found
}
