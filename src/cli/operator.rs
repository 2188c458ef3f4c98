//! `hotplate operator`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::prelude::*;

use super::cluster::{self, duration};
use crate::controller::{self, Election, OperatorConfig, Tls};
use crate::openstack::{AddressPolicy, Options};

/// Runs the controllers.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hotplate operator --guest-listen 0.0.0.0:8080 --guest-url http://hotplate.example.org:8080"
)]
pub struct Args {
    /// Serve the guest endpoint here.
    #[arg(long, value_name = "ADDR")]
    guest_listen: Option<SocketAddr>,
    /// Where servers reach the guest endpoint. Without it they use Swift.
    #[arg(long, value_name = "URL", value_parser = http_url)]
    guest_url: Option<String>,
    /// Serve the guest endpoint over TLS with this certificate chain, in PEM.
    #[arg(long, value_name = "FILE", requires_all = ["guest_tls_key", "guest_listen"])]
    guest_tls_cert: Option<PathBuf>,
    /// The certificate's key, in PEM.
    #[arg(long, value_name = "FILE", requires = "guest_tls_cert")]
    guest_tls_key: Option<PathBuf>,
    /// A CA, in PEM, that Hotplate's agent is to trust at the guest URL.
    #[arg(long, value_name = "FILE")]
    guest_ca: Option<PathBuf>,
    /// Serve /metrics, /healthz and /readyz here.
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,
    /// Run the controllers without holding a Lease. Only for a single process.
    #[arg(long)]
    no_leader_elect: bool,
    /// Where the Lease is kept [default: the operator's own namespace].
    #[arg(long, value_name = "NAMESPACE")]
    lease_namespace: Option<String>,
    /// How long after its last renewal another process may take the Lease.
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration)]
    lease_duration: Duration,
    /// Handle the objects labelled hotplate.dev/shard=KEY [default: those without that label].
    #[arg(long, value_name = "KEY", value_parser = shard)]
    shard: Option<String>,
    /// Watch only this namespace. Repeats.
    #[arg(long = "watch-namespace", value_name = "NAMESPACE", value_delimiter = ',')]
    namespaces: Vec<String>,
    /// How long to wait for a create call with an unknown end to show its result, before making it again.
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    settle_time: Duration,
    /// How long to wait for the answer to one cloud call.
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration)]
    cloud_timeout: Duration,
    /// Calls in flight for each cloud login.
    #[arg(long, value_name = "N", default_value_t = Options::CONCURRENCY, value_parser = clap::value_parser!(u16).range(1..))]
    cloud_concurrency: u16,
    /// The memory that large Stacks in progress share. One that finds too little waits for it.
    #[arg(long, value_name = "MIB", default_value = "160", value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    run_memory: u32,
    /// Connect to clouds and servers only within this range. Repeats. Link-local addresses are always refused.
    #[arg(long = "allow-cidr", value_name = "CIDR", value_delimiter = ',')]
    allowed: Vec<ipnet::IpNet>,
    /// The format of the log. RUST_LOG sets its level.
    #[arg(long, default_value = "text", value_parser = ["text", "json"])]
    log_format: String,
}

fn http_url(text: &str) -> Result<String, String> {
    let url = url::Url::parse(text).map_err(|error| error.to_string())?;
    let plain = matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none();
    plain.then(|| text.to_owned()).ok_or_else(|| "it must be an http or https URL without a query".to_owned())
}

fn shard(text: &str) -> Result<String, String> {
    let allowed = text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    let valid = allowed && (1..=63).contains(&text.len()) && text.trim_matches('-') == text;
    valid
        .then(|| text.to_owned())
        .ok_or_else(|| "it must be lower-case letters and digits, with `-` between".to_owned())
}

/// Below a warning, libraries log URLs and bodies, which hold secrets. kube's client does so at any level.
fn may_be_logged(line: &tracing::Metadata<'_>) -> bool {
    let is_from = |name| line.target().split("::").next() == Some(name);
    is_from("hotplate") || *line.level() <= tracing::Level::WARN && !is_from("kube_client")
}

fn start_logging(format: &str) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,hotplate=info"));
    let logs = tracing_subscriber::registry().with(filter).with(filter_fn(may_be_logged));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let has_colour = anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never;
    match format {
        "json" => logs.with(lines.json().flatten_event(true).with_span_list(false)).init(),
        _ => logs.with(lines.with_ansi(has_colour)).init(),
    }
    // The text of a panic may quote any value.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(place = panic.location().map(ToString::to_string), "crashed");
    }));
}

pub fn run(args: Args) -> Result<()> {
    start_logging(&args.log_format);
    let read = |path: &PathBuf| {
        let content = std::fs::read(path).map_err(|error| anyhow!("{}: {error}", path.display()))?;
        crate::template::yaml::text(&content).map_err(|_| anyhow!("{}: this is not text", path.display()))
    };
    let guest_ca = args.guest_ca.as_ref().map(read).transpose()?;
    cluster::block_on(async {
        let client = cluster::connect().await?;
        let election = (!args.no_leader_elect).then(|| Election {
            namespace: args.lease_namespace.unwrap_or_else(|| client.default_namespace().to_owned()),
            name: args
                .shard
                .as_ref()
                .map_or_else(|| "hotplate".to_owned(), |shard| format!("hotplate-{shard}")),
            duration: args.lease_duration,
        });
        let config = OperatorConfig {
            guest_listen: args.guest_listen,
            guest_url: args.guest_url,
            guest_tls: args.guest_tls_cert.zip(args.guest_tls_key).map(|(cert, key)| Tls { cert, key }),
            guest_ca,
            metrics_listen: args.metrics_listen,
            election,
            shard: args.shard,
            namespaces: args.namespaces,
            settle: args.settle_time,
            run_memory: args.run_memory,
            cloud: Options {
                addresses: AddressPolicy { allowed: args.allowed },
                concurrency: args.cloud_concurrency.into(),
                timeout: args.cloud_timeout,
                on_call: None,
            },
        };
        Ok(controller::run(client, config).await?)
    })
}
