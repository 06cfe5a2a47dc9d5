//! Azure: sign-in, Resource Manager and AKS.

mod addresses;
mod admission;
mod checks;
mod cluster;
mod combinations;
mod credentials;
mod defaults;
mod demand;
mod errors;
mod ids;
mod kind;
mod merge;
mod neighbours;
mod nodes;
mod operations;
mod permissions;
mod pool;
mod quota;
mod resources;
mod routes;
mod sign_in;
mod sizes;
mod skus;
#[cfg(test)]
mod tests;
mod throttle;
mod version_lists;
mod versions;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::cluster::Cluster;
use self::ids::Target;
pub(crate) use self::kind::KIND;
use self::operations::{OperationKind, Operations};
use self::resources::Resources;
use self::throttle::Buckets;
use crate::cloud::{Context, InjectedError, SimulatedCloud};
use crate::fields::Fields;
use crate::limits::Limits;
use crate::message::{Call, Reply};
use crate::plane::{ClusterShape, Resize};

pub(crate) const TENANT: &str = "5a4d0000-0000-4000-8000-000000000001";
/// The id of the only Azure subscription. Any other gets a 403.
pub const SUBSCRIPTION: &str = "5a4d0000-0000-4000-8000-000000000002";
pub(crate) const CLIENT_ID: &str = "5a4d0000-0000-4000-8000-000000000003";
/// The secret of the only service principal, as in `ARM_CLIENT_SECRET`.
pub const CLIENT_SECRET: &str = "sandbox-secret";

/// The error is the reply that refuses the request, so that `?` can return it.
type Answer<T = Reply> = Result<T, Reply>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Azure {
    /// By id in lower case.
    clusters: BTreeMap<String, Cluster>,
    resources: Resources,
    operations: Operations,
    #[serde(skip)]
    buckets: Buckets,
}

impl SimulatedCloud for Azure {
    fn serve(&mut self, call: &Call, context: &Context) -> Reply {
        let answer = match call.is_sign_in() {
            true => sign_in::serve(call, context.url),
            false => self.route(call, context).map(|reply| self.operations.with_network_state(reply)),
        };
        answer.unwrap_or_else(|refusal| refusal)
    }

    fn finish_due_operations(&mut self, context: &Context) -> bool {
        self.operations.finish_due_operations(&mut self.clusters, context)
    }

    fn refuse(&self, call: &Call, refusal: InjectedError) -> Reply {
        errors::injected(call, refusal)
    }

    fn get(&self, id: &str, _: &Context) -> Option<Value> {
        match Target::parse(id) {
            Target::Cluster(cluster) => Some(self.clusters.get(&cluster.key())?.view()),
            Target::Pool(cluster, name) => self.clusters.get(&cluster.key())?.pool_view(name),
            Target::Maintenance(cluster, name) => self.clusters.get(&cluster.key())?.maintenance.get(name).cloned(),
            _ => self.resources.get(id).cloned(),
        }
    }

    fn edit(&mut self, id: &str, change: &mut dyn FnMut(&mut Value)) -> serde_json::Result<bool> {
        let edited = match Target::parse(id) {
            Target::Cluster(id) => self.clusters.get_mut(&id.key()).map(|cluster| cluster.edit(change)),
            Target::Pool(id, name) => {
                self.clusters.get_mut(&id.key()).and_then(|cluster| cluster.pool_mut(name)).map(|pool| {
                    let mut view = serde_json::json!({"properties": pool.properties});
                    change(&mut view);
                    pool.properties = view.at("properties").clone();
                    pool.touch();
                })
            }
            Target::Maintenance(id, name) => {
                self.clusters.get_mut(&id.key()).and_then(|cluster| cluster.maintenance.get_mut(name)).map(change)
            }
            _ => self.resources.get_mut(id).map(change),
        };
        Ok(edited.is_some())
    }

    fn touch(&mut self, call: &Call) {
        self.edit(&call.path, &mut |_| {}).ok();
    }

    fn occupy(&mut self, id: &str, context: &Context) -> bool {
        let (id, pool) = match Target::parse(id) {
            Target::Cluster(id) => (id, None),
            Target::Pool(id, name) => (id, Some(name)),
            _ => return false,
        };
        match self.clusters.get_mut(&id.key()) {
            Some(cluster) if pool.is_none_or(|name| cluster.pool(name).is_some()) => {
                self.operations.start(cluster, pool, OperationKind::Updating, context);
                true
            }
            _ => false,
        }
    }

    fn clusters(&self, limits: &Limits) -> Vec<ClusterShape> {
        self.clusters.values().map(|cluster| nodes::shape(cluster, self, &limits.azure)).collect()
    }

    fn resize(&mut self, cluster: &str, pool: &str, resize: &Resize) -> bool {
        let pool = self.clusters.get_mut(cluster).and_then(|cluster| cluster.pool_mut(pool));
        pool.and_then(|pool| nodes::resize(pool, resize)).is_some()
    }
}
