//! Template nodes: what a node that does not exist yet will look like, worked out from the live ones.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use poolwright_model::Taint;

use crate::estimate::Bound;
use crate::labels::{ARCH, HOSTNAME, INSTANCE_TYPE, OS, REGION, Text, UnknownLabels, ZONE, is_zone};
use crate::provisioning::NodeClaim;
use crate::reference_node::ReferenceNode;
use crate::resources::{Amounts, GPU, PODS, WHOLE};
use crate::snapshot::Node;
use crate::{Allocatable, CloudLabel, Method, NodeUpdate, Pool, Quantity, Shape, Snapshot, Span, is_startup_taint};

const FORMER_INSTANCE_TYPE: &str = "beta.kubernetes.io/instance-type";

#[derive(Clone)]
pub(crate) struct NewNode {
    pub node: Node,
    /// The pool, as it is worded in a pod's reason: "pool batch".
    pub pool: Text,
    /// The reason to give for a pod that has to wait for this node, as the old nodes are deleted first.
    pub downtime: Text,
    pub source: RoomSource,
    /// A live node of the same pool, whose static pods it will have too.
    pub sibling: Option<usize>,
}

/// Where the figures for a new node's room come from.
#[derive(Clone)]
pub(crate) enum RoomSource {
    LiveNode,
    Estimate {
        machine: Text,
        /// The lower bound of the estimate.
        least: Amounts,
    },
    /// A provisioner sizes the node to fit its pods.
    Provisioner(Rc<NodeClaim>),
    /// The node is assumed to have room for anything. Holds the reason to give for a pod that lands there.
    Unknown(Text),
}

pub(crate) struct NodeTemplate {
    base: NewNode,
    /// Each zone with its template node. Never empty.
    pub zones: Vec<(Option<Text>, Rc<NewNode>)>,
}

/// The change to the pool whose new nodes are predicted.
#[derive(Clone, Copy)]
pub(crate) struct PoolChange<'a> {
    /// The name of the pool that the nodes join, if it is known.
    pub name: Option<&'a str>,
    pub before: &'a Shape,
    pub after: &'a Shape,
    pub method: &'a Method,
}

impl<'a> PoolChange<'a> {
    pub(crate) fn none(pool: &'a Pool) -> Self {
        Self { name: pool.name.as_deref(), before: &pool.shape, after: &pool.shape, method: &Method::InPlace }
    }

    fn downtime(&self) -> String {
        let until = match self.name {
            Some(name) => format!("is down until the new pool {name} has been created"),
            None => "is down until the new pool has been created".to_owned(),
        };
        let may_create_first = *self.method == Method::ReplaceInUnknownOrder;
        if may_create_first { format!("{until}, unless the resource has `create_before_destroy`") } else { until }
    }

    /// Gives a new node the labels that its cloud derives, and records which of the cloud's labels stay unknown.
    fn derive_labels(&self, node: &mut Node, has_live_nodes: bool, pool_labels: &[String]) {
        let mut known: BTreeSet<String> = pool_labels.iter().chain(self.after.labels.keys()).cloned().collect();
        known.extend(self.before.labels.keys().cloned());
        for (key, label) in &self.after.cloud_labels {
            match label {
                // While the setting is unchanged, the live nodes' value is more reliable than the derived one.
                _ if has_live_nodes && self.before.cloud_labels.get(key) == Some(label) => {}
                CloudLabel::Is(value) => node.labels.set(key, value),
                CloudLabel::Absent => node.labels.retain(|other| other != *key),
                CloudLabel::Follows(_) => continue,
            }
            known.insert((*key).to_owned());
        }
        if *self.method != Method::InPlace || !has_live_nodes {
            node.unknown_labels = Some(Arc::new(UnknownLabels { domains: self.after.cloud_domains, except: known }));
        }
    }

    /// The device plugin decides how many GPUs a node advertises, and it may be missing or share each GPU. So the
    /// estimate's GPUs count only if the pool's settings give them, or its live nodes match their own estimate.
    fn estimate(&self, snapshot: &Snapshot, sibling: Option<&Node>) -> Option<Allocatable> {
        let estimate = self.after.allocatable.clone()?;
        let offered = sibling.zip(snapshot.resources.find(GPU)).map(|(node, gpus)| node.allocatable.get(gpus));
        let expected = self.before.allocatable.as_ref().map(|before| before.gpus.at(Bound::Most, WHOLE));
        let is_confirmed = offered.is_some_and(|offered| offered > 0) && offered == expected;
        let is_sure = estimate.gpus.most == 0 || is_confirmed || self.after.devices.contains_key(GPU);
        Some(if is_sure { estimate } else { Allocatable { gpus: Span::UNKNOWN, ..estimate } })
    }

    /// The pod limit, if the machine type decides it. A live node with the default limit shows that the cluster's
    /// network settings do not raise it.
    fn machine_pods(&self, sibling: Option<&Node>) -> Option<Span> {
        let (before, after) = (self.before.machine_pods, self.after.machine_pods?);
        let live = sibling.and_then(|node| u64::try_from(node.allocatable.get(PODS) / WHOLE).ok());
        Some(match before.zip(live) {
            Some((before, live)) if before == after => Span::exactly(live),
            Some((before, live)) if live == before.least && live < before.most => Span::exactly(after.least),
            Some((before, live)) if live < before.least => Span { least: live.min(after.least), ..after },
            _ => after,
        })
    }

    /// Whether a declared taint is a startup taint, which an agent removes from each node once that is set up.
    fn is_removed_at_startup(&self, taint: &Taint, live: &[&Node]) -> bool {
        let is_on_no_node = !live.is_empty() && live.iter().all(|node| !node.taints.contains(taint));
        is_startup_taint(taint) || (self.before.taints.contains(taint) && is_on_no_node)
    }
}

/// Whether the taint reports a temporary condition of one node, which a new node will not have.
fn is_transient(taint: &Taint) -> bool {
    (taint.key.starts_with("node.kubernetes.io/") && taint.key != "node.kubernetes.io/os")
        || taint.key.starts_with("node.cloudprovider.kubernetes.io/")
        || taint.key.ends_with("ClusterAutoscaler")
}

/// The labels and taints that all of a pool's nodes share. The rest were set by hand, so a new node lacks them.
fn common_to(first: &Node, all: &[&Node]) -> Node {
    let mut node = first.clone();
    let agrees = |key: &str, other: &Node| match other.labels.get(key) {
        Some(_) if is_zone(key) => true,
        value => value == first.labels.get(key),
    };
    node.labels.retain(|key| all.iter().all(|other| agrees(key, other)));
    node.taints.retain(|taint| !is_transient(taint) && all.iter().all(|other| other.taints.contains(taint)));
    node
}

/// The starting point for a pool with no live nodes: the cluster's region, zone and architecture labels.
fn like_the_cluster(snapshot: &Snapshot) -> Node {
    let mut labels = snapshot.nodes.first().map(|node| node.labels.clone()).unwrap_or_default();
    labels.retain(|key| key == REGION || key == ARCH || is_zone(key));
    labels.set(OS, "linux");
    Node { labels, ..Node::default() }
}

impl NodeTemplate {
    /// `alike` is a live node of the planned machine type, for a pool that has none of its own.
    pub(crate) fn new(
        snapshot: &Snapshot,
        members: &[usize],
        pool_labels: &[String],
        alike: Option<ReferenceNode<'_>>,
        change: PoolChange<'_>,
        bound: Bound,
    ) -> Self {
        let PoolChange { name, before, after, .. } = change;
        let pool = name.map_or_else(|| "the new pool".to_owned(), |name| format!("pool {name}"));
        let live: Vec<&Node> = members.iter().map(|position| &snapshot.nodes[*position]).collect();
        let mut node = live.first().map_or_else(|| like_the_cluster(snapshot), |first| common_to(first, &live));
        node.cordoned = false;
        // A real name has no space, so no selector can pick this one.
        node.name = format!("new in {pool}").into();
        node.labels.set(HOSTNAME, &node.name.clone());
        pool_labels.iter().for_each(|key| node.labels.set(key, name.unwrap_or(&pool)));

        let keeps_machine = !live.is_empty() && before.machine == after.machine;
        let (machine, sibling) = (after.machine.as_deref(), live.first().copied());
        let reference =
            if keeps_machine { sibling.map(|node| ReferenceNode { node, shape: Some(before) }) } else { alike };
        let reference = reference.filter(|_| !after.mixes_sizes);
        if !keeps_machine {
            for (key, machine) in [INSTANCE_TYPE, FORMER_INSTANCE_TYPE].into_iter().zip(machine.into_iter().cycle()) {
                node.labels.set(key, machine);
            }
            reference.and_then(|it| it.node.labels.get(ARCH)).into_iter().for_each(|arch| node.labels.set(ARCH, arch));
        }
        let pods = match reference.filter(|it| it.same_reservations(after)[0]) {
            Some(alike) => after.machine_pods.map(|_| [alike.node.allocatable.get(PODS); 2]),
            None => change.machine_pods(sibling).map(|pods| [Bound::Least, Bound::Most].map(|it| pods.at(it, WHOLE))),
        };
        // The pool's own settings override a reference node and an estimate.
        let with_settings = |mut room: Amounts, has_devices: bool, bound| {
            sibling.into_iter().for_each(|sibling| room.set(PODS, sibling.allocatable.get(PODS)));
            if let Some([least, most]) = pods {
                room.set(PODS, if bound == Bound::Least { least } else { most });
            }
            if let Some(limit) = after.max_pods.filter(|_| !keeps_machine || before.max_pods != after.max_pods) {
                room.set(PODS, Quantity::whole(limit).0);
            }
            if (!keeps_machine || before.devices != after.devices) && !has_devices {
                let removed = before.devices.keys().map(|device| (device, &0));
                for (device, count) in removed.chain(&after.devices) {
                    let resource = snapshot.resources.find(device);
                    resource.into_iter().for_each(|resource| room.set(resource, Quantity::whole(*count).0));
                }
            }
            room
        };
        let estimated = |node: &Node, allocatable| RoomSource::Estimate {
            machine: machine.unwrap_or_default().into(),
            least: snapshot.room_of(&Node {
                allocatable,
                volume_limits_from: node.volume_limits_from.clone(),
                ..Node::default()
            }),
        };
        let source = if let Some(reference) = reference.filter(|it| it.is_usable_for(after)) {
            let room = |bound| with_settings(reference.room_for(snapshot, after, bound), false, bound);
            (node.allocatable, node.capacity, node.volume_limits_from) =
                (room(bound), reference.node.capacity, reference.node.volume_limits_from.clone());
            if reference.same_reservations(after) == [true; 2] {
                RoomSource::LiveNode
            } else {
                estimated(&node, room(Bound::Least))
            }
        } else if let Some(estimate) = machine.and(change.estimate(snapshot, sibling)) {
            let room = |bound| with_settings(estimate.amounts(snapshot, sibling, bound), true, bound);
            (node.allocatable, node.capacity, node.volume_limits_from) =
                (room(bound), estimate.capacity(), Text::default());
            estimated(&node, room(Bound::Least))
        } else {
            node.allocatable = with_settings(snapshot.resources.everything(), false, Bound::Most);
            node.volume_limits_from = Text::default();
            let size = match machine {
                Some(machine) if reference.is_some() => format!("room on {machine} with these settings is"),
                Some(machine) => format!("size, {machine}, is"),
                None => "size is".to_owned(),
            };
            RoomSource::Unknown(format!("fits only on new nodes of {pool}, whose {size} not known").into())
        };
        node.apply(&NodeUpdate::between(before, after));
        node.apply(&NodeUpdate::between(&Shape::default(), after));
        node.taints.retain(|taint| !change.is_removed_at_startup(taint, &live));
        change.derive_labels(&mut node, !live.is_empty(), pool_labels);

        let zones_of = |nodes: &mut dyn Iterator<Item = &Node>| -> BTreeSet<_> {
            nodes.map(|node| node.labels.get(ZONE).map(Text::from)).collect()
        };
        let mut zones: BTreeSet<_> = after.zones.iter().map(|zone| Some(Text::from(&**zone))).collect();
        if zones.is_empty() {
            zones = zones_of(&mut live.iter().copied().chain(live.is_empty().then_some(&node)));
        }
        let downtime = change.downtime().into();
        let base = NewNode { node, pool: pool.into(), downtime, source, sibling: members.first().copied() };
        let zones = zones.into_iter().map(|zone| (zone.clone(), Rc::new(base.in_zone(zone.as_deref())))).collect();
        Self { base, zones }
    }

    pub(crate) fn node(&self, zone: Option<&str>) -> Rc<NewNode> {
        let made = self.zones.iter().find(|(other, _)| other.as_deref() == zone);
        made.map_or_else(|| Rc::new(self.base.in_zone(zone)), |(_, new)| Rc::clone(new))
    }
}

impl NewNode {
    pub(crate) fn is_estimated(&self) -> bool {
        matches!(self.source, RoomSource::Estimate { .. })
    }

    pub(crate) fn node_claim(&self) -> Option<&NodeClaim> {
        if let RoomSource::Provisioner(claim) = &self.source { Some(claim) } else { None }
    }

    fn in_zone(&self, zone: Option<&str>) -> Self {
        let mut new = self.clone();
        if let Some(zone) = zone {
            let keys = self.node.labels.iter().map(|(key, _)| key).filter(|key| is_zone(key));
            keys.chain([ZONE]).for_each(|key| new.node.labels.set(key, zone));
        }
        new
    }
}
