//! The SoftwareDeployment objects that show a Stack's own deployments and a group's members. The operator reads nothing back
//! from them.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams};
use kube::{Api, Client, Resource, ResourceExt};
use parking_lot::Mutex;

use super::status::{settle, write};
use crate::api::{
    Condition, ManagedBy, ManagerKind, SHARD_LABEL, SoftwareDeployment, SoftwareDeploymentSpec,
    SoftwareDeploymentStatus,
};
use crate::controller::conditions::ObjectState;
use crate::engine::Failure;
use crate::resources::deployment::DeploymentState;
use crate::software::{fingerprint, fingerprint_of};
use crate::store::{Owner, OwnerKind, kubernetes_failure, unless_gone};

/// Between two status writes. More would leave the status stale, and take the API server from the run.
pub const VIEW_WRITES: usize = 40;
const AT_ONCE: usize = 8;
const PAGE: u32 = 250;
const LONGEST_NAME: usize = 240;

type ByPath = HashMap<String, KnownView>;
/// A path, with what its view is to say unless that is to go.
type Due = (String, Option<ViewContent>);

/// No more of a view than the next write needs, since a group may have thousands.
struct KnownView {
    name: String,
    uid: Option<String>,
    generation: i64,
    conditions: Vec<Condition>,
    status_digest: String,
}

impl KnownView {
    fn of(view: SoftwareDeployment) -> Self {
        let status = view.status.unwrap_or_default();
        Self {
            name: view.metadata.name.unwrap_or_default(),
            uid: view.metadata.uid,
            generation: view.metadata.generation.unwrap_or_default(),
            status_digest: fingerprint_of(&status),
            conditions: status.conditions,
        }
    }

    /// The status to write, unless it has that already.
    fn next_status(&self, wanted: &ViewContent) -> Option<SoftwareDeploymentStatus> {
        let status = settle(self.generation, &self.conditions, &wanted.state, wanted.saved.as_ref());
        (fingerprint_of(&status) != self.status_digest).then_some(status)
    }
}

pub struct Views {
    api: Api<SoftwareDeployment>,
    owner: Owner,
    reference: Option<OwnerReference>,
    shard: Option<String>,
    is_deleting: bool,
    /// As the API server has them. `None` when that has to be asked.
    known: Mutex<Option<ByPath>>,
}

impl Views {
    pub fn new(client: Client, kind: OwnerKind, object: &impl Resource<DynamicType = ()>) -> Self {
        let owner = Owner::new(kind, &object.namespace().unwrap_or_default(), &object.name_any());
        Self {
            api: Api::namespaced(client, &owner.namespace),
            owner,
            reference: object.controller_owner_ref(&()),
            shard: object.labels().get(SHARD_LABEL).cloned(),
            is_deleting: object.meta().deletion_timestamp.is_some(),
            known: Mutex::new(None),
        }
    }

    pub fn is_listed(&self) -> bool {
        self.known.lock().is_some()
    }

    /// Writes what differs, in the order of `shown`, and takes no more of that than it can write. Returns false if
    /// `most_writes` were too few or a call failed. Nothing depends on views, so a failure is only logged.
    pub async fn sync(
        &self,
        shown: impl Iterator<Item = (String, ViewContent)> + Send,
        most_writes: usize,
    ) -> bool {
        let known = self.known.lock().take();
        let written = self.write(known, shown, most_writes).await;
        written.inspect_err(|failure| tracing::warn!("{failure}")).unwrap_or(false)
    }

    async fn write(
        &self,
        known: Option<ByPath>,
        mut shown: impl Iterator<Item = (String, ViewContent)> + Send,
        most_writes: usize,
    ) -> Result<bool, Failure> {
        let mut known = match known {
            Some(known) => known,
            None => self.list().await?,
        };
        let (mut wanted, mut room) = (HashSet::new(), most_writes);
        let is_complete = loop {
            // With no room left, one more tells whether anything is left.
            let due = self.next_due(&known, &mut shown, &mut wanted, room.clamp(1, VIEW_WRITES));
            if due.is_empty() || room == 0 {
                break due.is_empty();
            }
            room -= due.len();
            let work: Vec<_> = due.into_iter().map(|due| (known.remove(&due.0), due)).collect();
            let written =
                stream::iter(work).map(|(view, due)| self.show(due, view)).buffer_unordered(AT_ONCE);
            known.extend(written.try_collect::<Vec<_>>().await?.into_iter().flatten());
        };
        *self.known.lock() = Some(known);
        Ok(is_complete)
    }

    /// `wanted` gathers the paths of `shown`. Once that has run out, the other views are due to be deleted.
    fn next_due(
        &self,
        known: &ByPath,
        shown: &mut impl Iterator<Item = (String, ViewContent)>,
        wanted: &mut HashSet<String>,
        most: usize,
    ) -> Vec<Due> {
        let is_outdated = |(path, content): &(String, ViewContent)| {
            wanted.insert(path.clone())
                && known.get(path).map_or(!self.is_deleting, |view| view.next_status(content).is_some())
        };
        let mut due: Vec<Due> =
            shown.filter(is_outdated).take(most).map(|(path, content)| (path, Some(content))).collect();
        let unwanted = known.keys().filter(|path| !wanted.contains(*path));
        due.extend(unwanted.take(most - due.len()).map(|path| (path.clone(), None)));
        due
    }

    fn by_path(&self, view: SoftwareDeployment) -> Option<(String, KnownView)> {
        let place = view.spec.managed_by.as_ref().filter(|place| place.name == self.owner.name)?;
        Some((place.resource.clone(), KnownView::of(view)))
    }

    async fn list(&self) -> Result<ByPath, Failure> {
        let (mut all, mut page) =
            (ByPath::new(), ListParams::default().labels(&self.owner.selector()).limit(PAGE));
        loop {
            let listed = self.api.list(&page).await;
            let listed =
                listed.map_err(|error| kubernetes_failure("listing the views of deployments", &error))?;
            all.extend(listed.items.into_iter().filter_map(|view| self.by_path(view)));
            match listed.metadata.continue_.filter(|token| !token.is_empty()) {
                Some(token) => page = page.continue_token(&token),
                None => return Ok(all),
            }
        }
    }

    /// Returns the view as it is afterwards.
    async fn show(
        &self,
        (path, wanted): Due,
        view: Option<KnownView>,
    ) -> Result<Option<(String, KnownView)>, Failure> {
        let view = match view {
            None => {
                let created = self.create(&path).await;
                created.map_err(|error| kubernetes_failure("creating a view", &error))?.map(KnownView::of)
            }
            view => view,
        };
        let Some(mut view) = view else { return Ok(None) };
        let Some(wanted) = wanted else {
            let deleted = unless_gone(self.api.delete(&view.name, &DeleteParams::default()).await);
            return deleted.map(|_| None).map_err(|error| kubernetes_failure("deleting a view", &error));
        };
        if let Some(status) = view.next_status(&wanted) {
            let metadata = ObjectMeta {
                namespace: Some(self.owner.namespace.clone()),
                name: Some(view.name.clone()),
                uid: view.uid.clone(),
                ..ObjectMeta::default()
            };
            write(&self.api.clone().into_client(), &metadata, &status).await?;
            (view.status_digest, view.conditions) = (fingerprint_of(&status), status.conditions);
        }
        Ok(Some((path, view)))
    }

    /// An object that is not this view is never written to, so the view may get its second name, or none.
    async fn create(&self, path: &str) -> Result<Option<SoftwareDeployment>, kube::Error> {
        let kind = (self.owner.kind == OwnerKind::Group).then_some(ManagerKind::SoftwareDeploymentGroup);
        let managed_by = Some(ManagedBy { kind, name: self.owner.name.clone(), resource: path.to_owned() });
        let mut labels = self.owner.labels("view");
        labels.extend(self.shard.clone().map(|shard| (SHARD_LABEL.to_owned(), shard)));
        for name in names(&self.owner.name, path) {
            let spec = SoftwareDeploymentSpec { managed_by: managed_by.clone(), ..Default::default() };
            let mut view = SoftwareDeployment::new(&name, spec);
            view.metadata.labels = Some(labels.clone());
            view.metadata.owner_references = self.reference.clone().map(|owner| vec![owner]);
            match self.api.create(&PostParams::default(), &view).await {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                result => return result.map(Some),
            }
            if let Some(view) =
                self.api.get_opt(&name).await?.filter(|view| view.spec.managed_by == managed_by)
            {
                return Ok(Some(view));
            }
        }
        Ok(None)
    }
}

/// What the view of one deployment is to say.
pub struct ViewContent {
    pub state: ObjectState,
    pub saved: Option<DeploymentState>,
}

/// `OWNER.PATH` as far as a name can spell it, and the same with a digest.
fn names(stack: &str, path: &str) -> [String; 2] {
    let whole = format!("{stack}/{path}");
    let spelled =
        whole.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && !"/.".contains(c), "-");
    let parts =
        spelled[..spelled.len().min(LONGEST_NAME)].split(['/', '.']).map(|part| part.trim_matches('-'));
    let plain = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
    let unique = format!("{plain}-{}", &fingerprint(&whole)[..8]);
    [plain, unique]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_gives_valid_names() {
        assert_eq!(names("web", "Group/0/_install_app")[0], "web.group.0.install-app");
        assert_ne!(names("web", "a_b")[1], names("web", "a-b")[1]);
        assert!(
            names("web", &"é.x".repeat(300)).iter().all(|name| name.len() <= 253 && !name.contains(".-"))
        );
    }
}
