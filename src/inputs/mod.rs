//! From an object and all that it names to a request for the engine. The operator and the commands both read
//! through here, so they arrive at the same revision.

mod deployment;
mod fleet;
mod forecast;
mod generated;
mod group;
mod neighbours;
mod operations;
mod reader;
mod recorded_stacks;
mod servers;
mod source;
mod source_values;
mod stack;

pub use deployment::DeploymentInputs;
pub use fleet::{ANY_STACK, KnownStacks};
pub use forecast::{Forecasts, StackForecast};
pub use generated::{attempt, run_timeout};
pub use group::GroupInputs;
pub use neighbours::{ClusterNeighbours, KnownObjects};
pub use operations::releases_of;
pub use reader::{CredentialsSecret, Overrides, SourceReader};
pub use servers::Servers;
pub use source::{SourceRef, SourceWatcher, missing};
pub use source_values::SourceValues;
pub use stack::{StackInputs, environment_of};
