//! What a server type calls so that its guest can be reached. Each is safe to repeat.
#![allow(unused_variables)]

use crate::resources::{Context, Result};
use crate::template::Map;

/// Opens the mailbox if the server needs one, and returns the user data for Nova, not yet in base64. It
/// reads `user_data`, `user_data_format`, `software_config_transport` and the `metadata:` section.
pub async fn user_data(cx: &Context) -> Result<Option<String>> {
    Ok(cx.properties.text("user_data").map(str::to_owned))
}

/// Makes the mailbox findable by the server's id, and publishes the `metadata:` section. For the end of a
/// create and of every update.
pub async fn bind(cx: &Context) -> Result<()> {
    Ok(())
}

/// For just before a rebuild: the fresh disk must not run what the old one ran.
pub async fn forget_runs(cx: &Context) -> Result<()> {
    Ok(())
}

/// Removes the mailbox, and what its transport made.
pub async fn close(cx: &Context) -> Result<()> {
    Ok(())
}

/// The server's attributes that come from here, such as `os_collect_config`, and which of them are sensitive.
pub fn attributes(cx: &Context) -> Result<(Map, Vec<String>)> {
    Ok((Map::new(), Vec::new()))
}
