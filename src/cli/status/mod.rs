//! `hotplate status`.

mod canvas;
mod group;
mod picture;
mod readiness;
mod watch;

use std::time::Duration;

use anyhow::{Result, bail};

pub(super) use self::picture::span;
use self::readiness::{Readiness, as_json};
use super::cluster::{self, ClusterArgs};
use super::output::{self, Format};
use super::terminal;

/// Shows a Stack and its resources, or a SoftwareDeploymentGroup and its servers. Exits with 1 if it has failed.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hotplate status web
  hotplate status softwaredeploymentgroup/patch --watch
  kubectl apply -f web.yaml && hotplate status web --watch --timeout 20m")]
pub struct Args {
    /// A Stack, or else a group. If both have the name, put `softwaredeploymentgroup/` before it for the group.
    #[arg(value_parser = subject)]
    name: Subject,
    /// Follow it until it is Ready or deleted (exit 0), or can get no further by itself (exit 1).
    #[arg(short, long)]
    watch: bool,
    /// Stop watching after this long, with exit 1.
    #[arg(long, value_name = "DURATION", requires = "watch", value_parser = cluster::duration)]
    timeout: Option<Duration>,
    /// The output format. When watching, JSON is one line for each change.
    #[arg(short, long, default_value = "text")]
    output: Format,
    #[command(flatten)]
    target: ClusterArgs,
}

#[derive(Clone)]
struct Subject {
    name: String,
    may_be_stack: bool,
    may_be_group: bool,
}

/// Also as `kubectl get -o name` prints it.
fn subject(text: &str) -> Result<Subject, String> {
    let kinds =
        ["softwaredeploymentgroup/", "softwaredeploymentgroups/", "softwaredeploymentgroup.hotplate.dev/"];
    match kinds.iter().find_map(|kind| text.strip_prefix(kind)) {
        Some(name) => {
            Ok(Subject { name: cluster::object_name(name)?, may_be_stack: false, may_be_group: true })
        }
        None => Ok(Subject {
            name: cluster::stack_name(text)?,
            may_be_stack: true,
            may_be_group: !text.contains('/'),
        }),
    }
}

pub fn run(args: Args) -> Result<()> {
    cluster::block_on(async {
        let (client, Subject { name, may_be_stack, may_be_group }) =
            (args.target.connect().await?, &args.name);
        let owner = cluster::owner(&client, name);
        let stack = if *may_be_stack { cluster::find_stack(&client, &owner).await? } else { None };
        let Some(stack) = stack else {
            let no_stack = format!("there is no Stack {name} in the namespace {}", owner.namespace);
            let group = if *may_be_group { group::find(&client, name).await } else { Ok(None) };
            // A user who may read only Stacks must still learn that the Stack is missing.
            match group
                .map_err(|error| if *may_be_stack { error.context(no_stack.clone()) } else { error })?
            {
                Some(found) if args.watch => {
                    return group::follow(&client, found, args.output, args.timeout).await;
                }
                Some(found) => return group::show(&found, args.output),
                None if !may_be_stack => {
                    bail!("there is no SoftwareDeploymentGroup {name} in the namespace {}", owner.namespace)
                }
                None => bail!(no_stack),
            }
        };
        if args.watch {
            return watch::follow(client, stack, args.output, args.timeout).await;
        }
        match args.output {
            Format::Json => output::json(&as_json(&stack))?,
            Format::Text => terminal::print(picture::whole(&stack, &Default::default()))?,
        }
        Readiness::of(&stack).exit()
    })
}
