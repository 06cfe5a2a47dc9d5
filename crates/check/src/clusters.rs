//! Groups a plan's cluster and pool resources by the cluster that they belong to.

use std::collections::HashMap;

use poolwright_model::Value;
use poolwright_pool::{ClusterKey, Family};

use super::resource::{PlannedAction, PlannedResource};

#[derive(Clone)]
pub(crate) struct PlannedCluster<'a> {
    pub family: &'static Family,
    /// `None` if the cluster's name is unknown until apply.
    pub key: Option<ClusterKey>,
    /// `None` if the plan has only pools, as another configuration manages the cluster.
    pub resource: Option<&'a PlannedResource<'a>>,
    pub pools: Vec<&'a PlannedResource<'a>>,
}

impl<'a> PlannedCluster<'a> {
    pub(crate) fn members(&self) -> impl Iterator<Item = &'a PlannedResource<'a>> {
        self.resource.into_iter().chain(self.pools.iter().copied())
    }

    /// The host and port of each address of its API server that the state holds.
    pub(crate) fn servers(&self) -> Vec<String> {
        let state = self.resource.map(|resource| &resource.prior.state);
        self.family.addresses.iter().filter_map(|attribute| state?.at(attribute).text()).map(authority).collect()
    }

    /// Whether the pool's replacement is to be in another cluster.
    pub(crate) fn is_left_by(&self, pool: &PlannedResource) -> bool {
        matches!(pool.action, PlannedAction::Replace { .. })
            && match (&self.key, (self.family.cluster_of)(&pool.intent.most)) {
                (Some(own), Some(wanted)) => !own.may_be(&wanted),
                _ => !self.resource.is_some_and(PlannedResource::is_destroyed),
            }
    }

    /// The cluster's values once its own change is applied, which is before its pools' changes are.
    pub(crate) fn values(&self) -> Option<Value> {
        let resource = self.resource?;
        let mut values = match resource.action {
            PlannedAction::NoOp | PlannedAction::Delete => resource.prior.state.clone(),
            PlannedAction::Update => resource.as_planned().planned,
            _ => resource.spec.plan(&Default::default(), &resource.intent.most, Default::default()).planned,
        };
        // If two pools change, the cluster's own list of pools is stale by the second, so treat it as unknown.
        let list =
            resource.spec.args.iter().find(|arg| Some(arg.name) == self.family.cluster.block && arg.ty.is_repeated());
        if let Some(list) =
            list.filter(|_| self.pools.iter().filter(|pool| pool.action != PlannedAction::NoOp).nth(1).is_some())
        {
            values.set(list.name, Value::Unknown);
        }
        Some(values)
    }
}

/// An API server's host and port, normalized for comparison.
pub(crate) fn authority(address: &str) -> String {
    address.to_lowercase().trim_start_matches("https://").trim_end_matches('/').trim_end_matches(":443").to_owned()
}

/// The clusters that are in the plan, by the ways in which a pool can name one.
#[derive(Default)]
struct Directory<'a> {
    by_name: HashMap<String, Vec<usize>>,
    by_declaration: HashMap<(&'a str, String), Vec<usize>>,
    new_by_type: HashMap<&'a str, Vec<usize>>,
}

pub(crate) fn sole(mut candidates: impl Iterator<Item = usize>) -> Option<usize> {
    candidates.next().filter(|_| candidates.next().is_none())
}

impl<'a> Directory<'a> {
    fn find(
        &self,
        clusters: &[PlannedCluster],
        family: &Family,
        key: Option<&ClusterKey>,
        pool: &'a PlannedResource,
    ) -> Option<usize> {
        if let Some(key) = key {
            let fits = |it: &PlannedCluster| {
                std::ptr::eq(it.family, family) && it.key.as_ref().is_some_and(|own| own.may_be(key))
            };
            return sole(self.by_name.get(&key.name)?.iter().copied().filter(|position| fits(&clusters[*position])));
        }
        let module = &*pool.entry.module_address;
        let referred = pool.link_references.iter().find_map(|name| self.by_declaration.get(&(module, name.clone())));
        let follows_key = pool.link_references.iter().any(|name| name == "each.key" || name == "count.index");
        match referred.map(Vec::as_slice) {
            Some([only]) => Some(*only),
            Some(instances) => sole(instances.iter().copied().filter(|position| {
                clusters[*position].resource.is_some_and(|cluster| match follows_key {
                    true => cluster.entry.index == pool.entry.index,
                    false => pool.link_references.iter().any(|name| cluster.entry.address.ends_with(name)),
                })
            })),
            None if pool.link_references.iter().any(|name| name.starts_with("data.")) => None,
            // The id came through variables or outputs. As it is unknown, it belongs to a cluster that this plan
            // creates.
            None => sole(self.new_by_type.get(family.cluster.spec.type_name)?.iter().copied()),
        }
    }
}

pub(crate) fn group<'a>(resources: &'a [PlannedResource<'a>]) -> Vec<PlannedCluster<'a>> {
    let (mut clusters, mut directory) = (Vec::new(), Directory::default());
    let members = resources.iter().filter_map(|resource| Some((resource, resource.family?)));
    let (own, pools): (Vec<_>, Vec<_>) = members.partition(|(resource, _)| resource.is_cluster());
    for (resource, family) in own.into_iter().chain(pools) {
        let (entry, key) = (resource.entry, (family.cluster_of)(resource.identity()));
        let found =
            if resource.is_cluster() { None } else { directory.find(&clusters, family, key.as_ref(), resource) };
        let position = found.unwrap_or_else(|| {
            key.iter().for_each(|key| directory.by_name.entry(key.name.clone()).or_default().push(clusters.len()));
            clusters.push(PlannedCluster { family, key, resource: None, pools: Vec::new() });
            clusters.len() - 1
        });
        if !resource.is_cluster() {
            clusters[position].pools.push(resource);
            continue;
        }
        clusters[position].resource = Some(resource);
        let declaration = (&*entry.module_address, format!("{}.{}", entry.type_name, entry.name));
        directory.by_declaration.entry(declaration).or_default().push(position);
        if matches!(resource.action, PlannedAction::Create | PlannedAction::Replace { .. }) {
            directory.new_by_type.entry(&entry.type_name).or_default().push(position);
        }
    }
    clusters
}
