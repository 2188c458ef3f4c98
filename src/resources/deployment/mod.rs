//! Software deployments, and the side of a server that faces its guest.

mod control;
mod deletion;
mod deployed_server;
pub mod guest;
pub(super) mod mailbox_handle;
mod next_runs;
mod outstanding;
mod poll;
mod push;
mod pushed_delete;
mod rebuilds;
mod run;
mod run_state;
mod software_deployment;
mod standing;
mod state;
mod whereabouts;

pub use control::Retry;
pub use deletion::{SKIP_DELETE, SKIP_DELETE_ACTIONS};
pub use next_runs::next_runs;
pub use outstanding::{collect_report, may_have_run};
pub use pushed_delete::PushedDelete;
pub use run_state::{RunPhase, RunState};
pub use standing::{MemberGoal, Precedence, Standing};
pub use state::{DeploymentState, RUNS_KEPT};

use super::{Context, Resource, Result};

/// Ends the latest run of the deployment.
pub async fn cancel(cx: &Context) -> Result<()> {
    run::Runner::load(cx)?.cancel().await
}

pub fn is_deployment(type_name: &str) -> bool {
    matches!(type_name, "OS::Heat::SoftwareDeployment" | "OS::Heat::StructuredDeployment")
}

pub(super) fn types() -> Vec<Box<dyn Resource>> {
    vec![
        Box::new(software_deployment::plain()),
        Box::new(software_deployment::structured()),
        Box::new(deployed_server::deployed_server()),
    ]
}
