//! What a Stack's run may ask of the index.

use super::Operator;
use crate::inputs::KnownObjects;
use crate::record::Marker;
use crate::store::{Owner, OwnerKind};

impl KnownObjects for Operator {
    fn possible_owners(&self, markers: &[Marker]) -> Vec<Owner> {
        let is_marked = |name: &String| markers.iter().any(|it| it.stack() == Marker::prefix_of_stack(name));
        self.index.select(|owner, summary| {
            (summary.imports || summary.stack_name.as_ref().is_some_and(is_marked)).then(|| owner.clone())
        })
    }

    fn deployers_to(&self, stack: &Owner) -> Vec<Owner> {
        let labels = self.index.get(stack).unwrap_or_default().labels;
        self.index.select(|owner, summary| {
            // Only the record of a Stack shows whether its template has such an action.
            let may_have_one = summary.pushes_delete || owner.kind == OwnerKind::Stack;
            let reaches = summary.producers.contains(&stack.name)
                || summary.fleet.as_ref().is_some_and(|fleet| fleet.has(stack, &labels));
            (owner.namespace == stack.namespace && may_have_one && reaches).then(|| owner.clone())
        })
    }
}
