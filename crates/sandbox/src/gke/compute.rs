//! Compute's instance group managers, the only API that shows a pool's current size.

use serde_json::{Value, json};

use super::PROJECT;
use super::container::Container;
use super::pool::Group;
use super::refusal::{Refusal, Result};
use super::routes::listing;
use crate::fields::Fields;

fn groups<'a>(container: &'a Container, zone: &str) -> impl Iterator<Item = &'a Group> {
    let pools = container.clusters().flat_map(|cluster| &cluster.pools);
    pools.flat_map(|pool| &pool.groups).filter(move |group| group.zone == zone)
}

pub(super) fn list(container: &Container, zone: &str) -> Value {
    let mut list = listing("items", groups(container, zone).map(view));
    list.put("kind", "compute#instanceGroupManagerList");
    list
}

pub(super) fn get(container: &Container, zone: &str, name: &str) -> Result<Value> {
    groups(container, zone).find(|group| group.name() == name).map(view).ok_or_else(|| {
        let path = format!("projects/{PROJECT}/zones/{zone}/instanceGroupManagers/{name}");
        Refusal::new(404, format!("The resource '{path}' was not found"))
    })
}

pub(super) fn view(group: &Group) -> Value {
    let zone = format!("https://www.googleapis.com/compute/v1/projects/{PROJECT}/zones/{}", group.zone);
    json!({
        "baseInstanceName": group.base_name,
        "instanceGroup": format!("{zone}/instanceGroups/{}", group.name()),
        "kind": "compute#instanceGroupManager",
        "name": group.name(),
        "selfLink": group.url(),
        "status": {"isStable": true},
        "targetSize": group.size,
        "zone": zone,
    })
}
