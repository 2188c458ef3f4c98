//! User data for Ignition, which takes one JSON document and no MIME.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const PATHS: [&str; 2] = ["/var/lib/heat-cfntools/cfn-init-data", "/var/lib/cloud/data/cfn-init-data"];

/// The text as an Ignition config, if it is one.
pub(super) fn parse(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(|config| version(config).is_some())
}

fn version(config: &Value) -> Option<&str> {
    config.pointer("/ignition/version")?.as_str()
}

/// Adds the files that hold the boot document.
pub(super) fn with_document(mut config: Value, document: &Value) -> Result<String, String> {
    let source = format!("data:,{}", utf8_percent_encode(&document.to_string(), NON_ALPHANUMERIC));
    // Version 2 demands the name of a file system, and version 3 has no such field.
    let names_filesystem = version(&config).is_some_and(|version| version.starts_with('2'));
    let files = config
        .as_object_mut()
        .and_then(|config| config.entry("storage").or_insert(json!({})).as_object_mut())
        .and_then(|storage| storage.entry("files").or_insert(json!([])).as_array_mut())
        .ok_or("user_data is an Ignition config, so `storage` must be a map and `storage.files` a list")?;
    for path in PATHS {
        let mut file = json!({"path": path, "mode": 0o600, "contents": {"source": source}});
        if names_filesystem {
            file["filesystem"] = json!("root");
        }
        files.push(file);
    }
    Ok(config.to_string())
}
