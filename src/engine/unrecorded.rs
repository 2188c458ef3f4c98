//! Resources that carry a stack's marker although its record does not know them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::run::Run;
use super::{Failure, Reason};
use crate::plan::{Entry, Marker, Preview, Role};
use crate::resources::{Error, Found};
use crate::template::Node;

/// By type name.
#[derive(Debug, Default)]
pub(super) struct Strays(Vec<(String, Found)>);

impl Run {
    /// Asks the cloud for each type that the plan or the record has.
    pub async fn find_strays(self: &Arc<Self>, preview: &Preview) -> Result<Strays, Failure> {
        let mut samples = BTreeMap::new();
        for (node, _) in preview
            .work
            .iter()
            .filter(|(node, _)| node.existing.as_ref().is_none_or(|it| it.create_if_missing))
        {
            let sample = || Entry::for_node(self.new_marker(&node.path), node, Role::Own);
            samples.entry((node.type_name.to_owned(), node.region.clone())).or_insert_with(sample);
        }
        for entry in self.ledger().snapshot().iter().filter(|entry| entry.role == Role::Own) {
            samples.entry((entry.type_name.clone(), entry.region.clone())).or_insert_with(|| entry.clone());
        }
        let search = async |sample: &Entry| {
            let (kind, cx) = (self.kind(&sample.type_name)?, self.context(sample));
            let found = self.retry(&cx, || kind.find_marked(&cx)).await?;
            Ok::<_, Error>(
                found.into_iter().map(|found| (sample.type_name.clone(), found)).collect::<Vec<_>>(),
            )
        };
        let samples = samples.values().filter(|sample| self.is_in_cloud(sample));
        let found = futures::future::try_join_all(samples.map(search)).await?;
        let ours = Marker::prefix_of_stack(&self.setting.stack_name);
        let stray = |(_, found): &(String, Found)| {
            found.marker.stack() == ours
                && self.ledger().read(|all| all.get(&found.marker).or(all.by_reference(&found.id)).is_none())
        };
        Ok(Strays(found.into_iter().flatten().filter(stray).collect()))
    }
}

impl Strays {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn refusal(&self, stack_name: &str) -> Failure {
        let listed: Vec<_> =
            self.0.iter().take(5).map(|(kind, found)| format!("{kind} {}", found.id)).collect();
        let message = format!(
            "the cloud has {} resources marked with the stackName {stack_name} that the record lacks ({}). \
             Restore the record, or annotate with hotplate.dev/unrecorded=Adopt to take them over or =Ignore \
             to leave them and build beside them",
            self.0.len(),
            listed.join(", ")
        );
        Failure::new(Reason::RecordUnusable, message)
    }

    /// The stray that was made for this node, under its path or one that `renames` leads from.
    pub fn of(
        &self,
        stack_name: &str,
        node: &Node,
        renames: &BTreeMap<String, String>,
    ) -> Result<Option<&Found>, Error> {
        let former = renames.iter().filter_map(|(old, new)| {
            let rest = node
                .path
                .strip_prefix(new.as_str())
                .filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
            Some(format!("{old}{rest}"))
        });
        let prefixes: Vec<_> =
            former.chain([node.path.clone()]).map(|path| Marker::prefix_of_path(stack_name, &path)).collect();
        let fits = |(kind, found): &&(String, Found)| {
            kind == node.type_name && prefixes.iter().any(|prefix| found.marker.as_str().starts_with(prefix))
        };
        let all: Vec<&Found> = self.0.iter().filter(fits).map(|(_, found)| found).collect();
        if all.len() > 1 {
            let ids = all.iter().map(|found| found.id.as_str()).collect::<Vec<_>>().join(", ");
            return Err(Error::invalid(format!(
                "more than one resource is marked as this one ({ids}); delete all but one"
            )));
        }
        Ok(all.first().copied())
    }
}
