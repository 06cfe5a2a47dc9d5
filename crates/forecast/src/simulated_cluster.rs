//! The simulated cluster state: the snapshot's nodes with the changes applied, plus the nodes that they add.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use crate::estimate::Bound;
use crate::labels::{INSTANCE_TYPE, Text, ZONE};
use crate::new_node::{NewNode, NodeTemplate, PoolChange};
use crate::provisioning::{self, Provisioner};
use crate::reference_node::ReferenceNode;
use crate::resources::{CPU, MEMORY};
use crate::snapshot::{Node, Pod};
use crate::summary::counted;
use crate::{
    AutoscalerKind, ClusterChange, Controller, DrainMode, Method, NodeUpdate, Pool, Pools, Shape, Snapshot, autoscaler,
};

/// The size of the largest supported cluster, and so a cap on any pool.
const MAX_NODES: usize = 65_000;

/// Which pool stands in for a rotated one: the temporary pool, or the recreated pool at the end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RotationPhase {
    Temporary,
    Final,
}

/// What becomes of a node that a change touches.
pub(crate) enum NodeOutcome {
    Edited(Node),
    /// Cordoned and drained, but not deleted.
    Drained(Node),
    Removed {
        drain: DrainMode,
        /// The position in [`SimulatedCluster::added`] of the node that replaces this one.
        successor: Option<usize>,
    },
}

pub(crate) struct AddedNode {
    pub new: Rc<NewNode>,
    /// The node is created only after the old nodes are deleted.
    pub late: bool,
}

/// A cordoned node that a rotation is emptying. Its daemons still run, and topology spread still counts it.
pub(crate) enum DrainingNode {
    /// A node of the old pool, with its position in the snapshot.
    Old(usize, Node),
    /// A node of the temporary pool, and its cordoned copy.
    Temporary(Rc<NewNode>, Node),
}

impl DrainingNode {
    fn position(&self) -> Option<usize> {
        if let Self::Old(position, _) = self { Some(*position) } else { None }
    }
}

/// The nodes that an autoscaler may still add to a pool.
pub(crate) struct Headroom {
    pub nodes: usize,
    /// One template node for each zone, or for each kind of node that a provisioner would make.
    pub template_nodes: Vec<Rc<NewNode>>,
    pub autoscaler: AutoscalerKind,
}

pub(crate) struct SimulatedCluster<'s> {
    /// By position in the snapshot. The other nodes stay as they are.
    pub nodes: BTreeMap<usize, NodeOutcome>,
    pub added: Vec<AddedNode>,
    pub headroom: Vec<Headroom>,
    pub draining: Vec<DrainingNode>,
    /// Empty until [`Self::provision`].
    pub provisioners: Vec<Provisioner<'s>>,
    /// Some pool grows only through a self-managed cluster-autoscaler, and one is running.
    pub counts_on_autoscaler: bool,
    pub bound: Bound,
    pub notes: Vec<String>,
    /// The positions in `added` of the temporary pools' nodes.
    temporary: Vec<usize>,
    snapshot: &'s Snapshot,
    pools: &'s Pools,
    /// The positions of each pool's live nodes.
    members: HashMap<&'s str, Vec<usize>>,
}

fn members_by_pool<'s>(snapshot: &'s Snapshot, pool_labels: &[String]) -> HashMap<&'s str, Vec<usize>> {
    let mut members = HashMap::<_, Vec<_>>::new();
    // The kube provider passes no pool labels. It makes a forecast for each taint, so skip the scan of all nodes.
    if !pool_labels.is_empty() {
        for (position, node) in snapshot.nodes.iter().enumerate() {
            if let Some(pool) = pool_labels.iter().find_map(|key| node.labels.get(key)) {
                members.entry(pool).or_default().push(position);
            }
        }
    }
    members
}

fn pools_named_by(change: &ClusterChange) -> [Option<&str>; 2] {
    match change {
        ClusterChange::CreatePool(created) => [created.name.as_deref(), None],
        ClusterChange::DeletePool { name, .. } => [Some(name), None],
        ClusterChange::UpdatePool { before, after, .. } => [before.name.as_deref(), after.name.as_deref()],
        ClusterChange::EditNode { .. }
        | ClusterChange::DrainNode(_)
        | ClusterChange::UncordonPool(_)
        | ClusterChange::DeleteCluster => [None; 2],
    }
}

impl<'s> SimulatedCluster<'s> {
    pub(crate) fn of(
        snapshot: &'s Snapshot,
        pools: &'s Pools,
        changes: &[ClusterChange],
        phase: RotationPhase,
        bound: Bound,
    ) -> Self {
        let (nodes, added, headroom, draining, provisioners, counts_on_autoscaler, notes, temporary) =
            Default::default();
        let members = members_by_pool(snapshot, &pools.labels);
        let mut this = Self {
            nodes,
            added,
            headroom,
            draining,
            provisioners,
            counts_on_autoscaler,
            bound,
            notes,
            temporary,
            snapshot,
            pools,
            members,
        };
        for change in changes {
            match change {
                ClusterChange::EditNode { node, edit } => {
                    this.find(node).into_iter().for_each(|it| this.edit(it, edit))
                }
                ClusterChange::DrainNode(node) => this.find(node).into_iter().for_each(|it| this.drain(it)),
                ClusterChange::CreatePool(pool) => {
                    let node_template = this.node_template(&[], PoolChange::none(pool));
                    this.resize(&node_template, pool, Vec::new(), pool.nodes.unwrap_or(0) as usize, false);
                }
                ClusterChange::UpdatePool { before, after, method, drain } => {
                    this.update(before, after, method, *drain, phase)
                }
                ClusterChange::DeletePool { name, drain } => this.remove(&this.members(name), *drain),
                ClusterChange::UncordonPool(name) => this.uncordon(name),
                ClusterChange::DeleteCluster => {}
            }
        }
        let changed: HashSet<_> = changes.iter().flat_map(pools_named_by).flatten().collect();
        let autoscaled = pools.pools.iter().filter(|pool| pool.max_nodes.is_some());
        let named = autoscaled.filter_map(|pool| Some((pool, pool.name.as_deref()?)));
        for (pool, name) in named.filter(|(_, name)| !changed.contains(name)) {
            let members = this.members(name);
            let node_template = this.node_template(&members, PoolChange::none(pool));
            this.resize(&node_template, pool, this.zones(&members), members.len(), false);
        }
        let needs_autoscaler = this.headroom.iter().any(|headroom| headroom.autoscaler == AutoscalerKind::Workload);
        this.counts_on_autoscaler = needs_autoscaler && autoscaler::ready_pods(snapshot) > 0;
        this
    }

    /// The final state during a rotation's second drain, when the temporary pool's nodes still exist, cordoned.
    pub(crate) fn while_draining(mut self, temporary_phase: &Self) -> Self {
        let temporary = temporary_phase.temporary.iter().map(|position| &temporary_phase.added[*position].new);
        self.draining.extend(temporary.map(|new| DrainingNode::Temporary(Rc::clone(new), new.node.cordoned_copy())));
        self
    }

    /// Whether the room of any new node of a pool is estimated.
    pub(crate) fn has_estimates(&self) -> bool {
        let scale_up_nodes = self.headroom.iter().flat_map(|headroom| &headroom.template_nodes);
        self.added.iter().map(|added| &added.new).chain(scale_up_nodes).any(|new| new.is_estimated())
    }

    /// The nodes that exist while the pods move. Poolwright's own drain deletes a pool only once its pods are back.
    pub(crate) fn running_nodes(&self) -> impl Iterator<Item = &Node> {
        let is_rotated: HashSet<_> = self.draining.iter().filter_map(DrainingNode::position).collect();
        let live = self.snapshot.nodes.iter().enumerate().filter(move |(position, _)| match self.nodes.get(position) {
            Some(NodeOutcome::Removed { drain, successor }) => {
                is_rotated.contains(position) || (*drain == DrainMode::HonoursAnnotations && successor.is_none())
            }
            _ => true,
        });
        let temporary = self.draining.iter().filter_map(|draining| match draining {
            DrainingNode::Old(..) => None,
            DrainingNode::Temporary(_, node) => Some(node),
        });
        live.map(|(_, node)| node).chain(temporary).chain(self.added.iter().map(|added| &added.new.node))
    }

    /// Adds the nodes that the provisioners would make for these pods. Returns whether there are any.
    pub(crate) fn provision(&mut self, provisioners: Vec<Provisioner<'s>>, pods: &[&Pod]) -> bool {
        let pools = self.headroom.len();
        for (number, provisioner) in provisioners.iter().enumerate() {
            let template_nodes = provisioning::nodes_for(self.snapshot, pods, provisioner, number, self.bound);
            let headroom = Headroom { nodes: MAX_NODES, template_nodes, autoscaler: AutoscalerKind::Known };
            self.headroom.extend((!headroom.template_nodes.is_empty()).then_some(headroom));
        }
        self.provisioners = provisioners;
        self.headroom.len() > pools
    }

    fn find(&mut self, node: &str) -> Option<usize> {
        let position = self.snapshot.node_position(node);
        self.notes.extend(position.is_none().then(|| format!("The cluster has no node named {node}.")));
        position
    }

    /// An editable copy of the node. `None` if an earlier change removes it.
    fn touch(&mut self, position: usize) -> Option<&mut Node> {
        match self.nodes.entry(position).or_insert_with(|| NodeOutcome::Edited(self.snapshot.nodes[position].clone())) {
            NodeOutcome::Edited(node) | NodeOutcome::Drained(node) => Some(node),
            NodeOutcome::Removed { .. } => None,
        }
    }

    fn drain(&mut self, position: usize) {
        if let Some(cordoned) = self.touch(position).map(|node| node.cordoned_copy()) {
            self.nodes.insert(position, NodeOutcome::Drained(cordoned));
        }
    }

    fn members(&self, pool: &str) -> Vec<usize> {
        self.members.get(pool).cloned().unwrap_or_default()
    }

    fn zone(&self, position: usize) -> Option<&'s str> {
        self.snapshot.nodes[position].labels.get(ZONE)
    }

    fn zones(&self, positions: &[usize]) -> Vec<Option<Text>> {
        positions.iter().map(|position| self.zone(*position).map(Text::from)).collect()
    }

    fn node_template(&self, members: &[usize], change: PoolChange<'_>) -> NodeTemplate {
        let needs_reference = members.is_empty() || change.before.machine != change.after.machine;
        let alike = needs_reference.then(|| self.reference(change.after)).flatten();
        NodeTemplate::new(self.snapshot, members, &self.pools.labels, alike, change, self.bound)
    }

    /// The live node of the shape's machine type whose settings are most like the shape's.
    fn reference(&self, shape: &Shape) -> Option<ReferenceNode<'s>> {
        let (snapshot, machine) = (self.snapshot, shape.machine.as_deref()?);
        let any = ReferenceNode { node: snapshot.node_of_machine_type(machine)?, shape: None };
        let known = self.pools.pools.iter().filter_map(|pool| {
            let node = &snapshot.nodes[*self.members.get(pool.name.as_deref()?)?.first()?];
            let is_alike = node.labels.get(INSTANCE_TYPE)?.eq_ignore_ascii_case(machine);
            is_alike.then_some(ReferenceNode { node, shape: Some(&pool.shape) })
        });
        Some(known.max_by_key(|reference| reference.same_reservations(shape)).unwrap_or(any))
    }

    fn uncordon(&mut self, pool: &str) {
        for position in self.members(pool) {
            if self.snapshot.nodes[position].cordoned_by_us {
                self.touch(position).into_iter().for_each(Node::uncordon);
            }
        }
    }

    fn edit(&mut self, position: usize, edit: &NodeUpdate) {
        self.touch(position).into_iter().for_each(|node| node.apply(edit));
    }

    fn remove(&mut self, positions: &[usize], drain: DrainMode) {
        self.nodes
            .extend(positions.iter().map(|position| (*position, NodeOutcome::Removed { drain, successor: None })));
    }

    fn update(&mut self, before: &Pool, after: &Pool, method: &Method, drain: DrainMode, phase: RotationPhase) {
        let pool = before.name.as_deref().unwrap_or_default();
        let members = self.members(pool);
        let temporary = match method {
            Method::Rotate { temporary } if phase == RotationPhase::Temporary => Some(temporary),
            _ => None,
        };
        let name = temporary.or(after.name.as_ref()).map(String::as_str);
        let node_template =
            self.node_template(&members, PoolChange { name, before: &before.shape, after: &after.shape, method });
        let keeps_zone = |position: &usize| {
            before.shape.zones == after.shape.zones || self.zone(*position).is_none_or(|it| after.shape.allows_zone(it))
        };
        let (mut kept, displaced): (Vec<_>, Vec<_>) = members.iter().copied().partition(keeps_zone);
        self.remove(&displaced, drain);

        // An unchanged count or maximum does not resize the pool, even if the pool has drifted from it.
        let is_new = matches!(method, Method::Replace | Method::ReplaceInUnknownOrder);
        let count = after.nodes.filter(|_| is_new || after.nodes != before.nodes);
        let ceiling = after.max_nodes.filter(|_| is_new || after.max_nodes != before.max_nodes);
        let unchanged = if *method == Method::InPlace { kept.len() } else { members.len() };
        let mut size = count.map_or(unchanged, |n| n as usize);
        if temporary.is_some() {
            size = size.max(members.len());
            let cordoned =
                |&position: &usize| DrainingNode::Old(position, self.snapshot.nodes[position].cordoned_copy());
            self.draining.extend(members.iter().map(cordoned));
        }
        let size = size.min(ceiling.map_or(usize::MAX, |n| n as usize));

        if size < kept.len() {
            kept.sort_by_cached_key(|position| Reverse(self.cost_of_losing(*position)));
            let surplus: Vec<_> = kept.drain(..kept.len() - size).collect();
            self.remove(&surplus, drain);
            if *method == Method::InPlace && size > 0 {
                let nodes = counted(surplus.len(), "node");
                self.notes.push(format!("The cloud picks the {nodes} that pool {pool} loses; this assumes the worst."));
            }
        }

        let edit = NodeUpdate::between(&before.shape, &after.shape);
        let first_added = self.added.len();
        for &position in &kept {
            if *method != Method::InPlace {
                self.nodes.insert(position, NodeOutcome::Removed { drain, successor: Some(self.added.len()) });
                self.added.push(AddedNode { new: node_template.node(self.zone(position)), late: is_new });
            } else if edit != NodeUpdate::default() {
                self.edit(position, &edit);
            }
        }
        self.resize(&node_template, after, self.zones(&kept), size, is_new);
        if temporary.is_some() {
            self.temporary.extend(first_added..self.added.len());
        }
    }

    /// Adds nodes to the emptiest zones until the pool has `size`, and records how many more it could have.
    fn resize(
        &mut self,
        node_template: &NodeTemplate,
        pool: &Pool,
        present: Vec<Option<Text>>,
        size: usize,
        late: bool,
    ) {
        let count_in = |zone: &Option<Text>| present.iter().filter(|it| *it == zone).count();
        let mut zones: Vec<_> = node_template.zones.iter().map(|(zone, _)| (count_in(zone), zone.as_deref())).collect();
        for _ in present.len()..size.min(MAX_NODES) {
            if let Some((count, zone)) = zones.iter_mut().min() {
                *count += 1;
                self.added.push(AddedNode { new: node_template.node(*zone), late });
            }
        }
        let nodes = (pool.max_nodes.unwrap_or(0) as usize).saturating_sub(size);
        if nodes > 0 {
            let template_nodes = zones.iter().map(|(_, zone)| node_template.node(*zone)).collect();
            self.headroom.push(Headroom { nodes, template_nodes, autoscaler: pool.autoscaler });
        }
    }

    /// Ranks a node by the harm of removing it: first its pods that cannot move, then those that a volume restricts,
    /// then the CPU, memory and number of pods to reschedule.
    fn cost_of_losing(&self, position: usize) -> (usize, usize, i64, i64, usize) {
        let snapshot = self.snapshot;
        let is_tied = |pod: &Pod| {
            let template = &snapshot.templates[pod.template];
            snapshot.workloads[pod.workload].controller == Controller::None
                || template.sets_node_name
                || snapshot.node_rules[template.node_rules].selectors.iter().any(|it| it.picks_by_name())
                || snapshot.volume_affinity_of(pod).any(|it| it.picks_by_name())
        };
        let is_restricted = |pod: &Pod| snapshot.volumes_of(pod).flatten().any(|volume| !volume.affinity.is_empty());
        let movers = snapshot.pods_on(position).filter(|pod| !snapshot.is_part_of_node(pod));
        movers.fold((0, 0, 0, 0, 0), |(tied, restricted, cpu, memory, count), pod| {
            let requests = &snapshot.templates[pod.template].requests;
            let sum = |total: i64, resource| total.saturating_add(requests.get(resource));
            let (tied, restricted) = (tied + usize::from(is_tied(pod)), restricted + usize::from(is_restricted(pod)));
            (tied, restricted, sum(cpu, CPU), sum(memory, MEMORY), count + 1)
        })
    }
}
