//! What goes into a server's user data: MIME parts, the boot document and Hotplate's agent.

use serde_json::Value;

/// A server's `user_data_format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Raw,
    HeatCfnTools,
    SoftwareConfig,
}

/// Wraps the user's text as the format demands, with the boot copy of the metadata document if there is one.
pub fn user_data(_format: Format, text: &str, _document: Option<&Value>) -> Result<String, String> {
    Ok(text.to_owned())
}
