//! Files that a template names by URL.

use std::time::Duration;

use crate::cli::Failure;
use crate::template::{Sources, files, limits};

const TIMEOUT: Duration = Duration::from_secs(60);

pub fn fetch(url: &str) -> Result<Vec<u8>, String> {
    if !is_remote(url) {
        return Err("only http and https URLs are fetched".into());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| error.to_string())?.block_on(download(url)).map_err(|error| {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        causes.last().map(ToString::to_string).unwrap_or_default()
    })?
}

async fn download(url: &str) -> reqwest::Result<Result<Vec<u8>, String>> {
    let client = reqwest::Client::builder().timeout(TIMEOUT).https_only(url.starts_with("https:")).build()?;
    let mut response = client.get(url).send().await?.error_for_status()?;
    let mut content = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        content.extend_from_slice(&chunk);
        if content.len() > limits::FILE_BYTES {
            return Ok(Err(format!("it is larger than the limit of {} MiB", limits::FILE_BYTES >> 20)));
        }
    }
    Ok(Ok(content))
}

fn is_remote(key: &str) -> bool {
    key.starts_with("http://") || key.starts_with("https://")
}

/// Somebody else's template must not get a file of this machine into a manifest, and from there to a server.
pub fn refuse_local_reads(sources: &Sources) -> Result<(), Failure> {
    let (remote, local): (Vec<_>, Vec<_>) = sources.files.iter().partition(|(key, _)| is_remote(key));
    let Some((fetched, _)) = remote.iter().find(|(_, file)| files::may_be_template(&file.content)) else {
        return Ok(());
    };
    let named = local.iter().flat_map(|(key, file)| {
        files::named_by_template(key, &file.content)
            .into_iter()
            .chain(files::named_by_environment(key, &file.content))
    });
    let named: Vec<_> = named.map(|reference| reference.key).collect();
    match local.iter().find(|(key, _)| files::is_url(key) && !named.contains(key)) {
        Some((key, _)) => Err(Failure::Message(format!(
            "{key} is a local file that only a fetched template, such as {fetched}, names"
        ))),
        None => Ok(()),
    }
}
