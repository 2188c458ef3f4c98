//! Files that a template names by URL.

use std::time::Duration;

use crate::template::limits;

const TIMEOUT: Duration = Duration::from_secs(60);

pub fn fetch(url: &str) -> Result<Vec<u8>, String> {
    if !url.starts_with("http://") && !url.starts_with("https://") {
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
