//! The candidate nodes, by number: the live ones at their positions in the snapshot, and then the new ones.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use crate::index::{NodeIndex, NodeSet, TopologyDomains};
use crate::new_node::{NewNode, RoomSource};
use crate::simulated_cluster::{DrainingNode, NodeOutcome, SimulatedCluster};
use crate::snapshot::Node;
use crate::{AutoscalerKind, Snapshot};

/// How certain it is that a node will be there. Pods try the tiers in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Tier {
    /// Exists before the pod is evicted.
    Ready,
    /// Added by the change, after the pod is evicted.
    Late,
    Autoscaled,
    /// Made for the pod by Karpenter or node auto-provisioning.
    Provisioned,
    /// The node's size is not known, or no autoscaler is known to add it.
    Doubtful,
    /// Takes no pod.
    Draining,
}

impl Tier {
    pub(crate) const OPEN: [Self; 5] = [Self::Ready, Self::Late, Self::Autoscaled, Self::Provisioned, Self::Doubtful];
}

#[derive(Clone, Copy)]
struct NewCandidate<'a> {
    new: &'a NewNode,
    node: &'a Node,
    /// For a node that an autoscaler would add, its pool's position in [`SimulatedCluster::headroom`].
    pool: Option<usize>,
}

/// The id of a set of nodes that is stored in [`CandidateNodes`]. Equal sets share an id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Selection(usize);

pub(crate) struct CandidateNodes<'a> {
    snapshot: &'a Snapshot,
    /// The live nodes that the change edits, drains or removes.
    pub touched: NodeSet,
    /// The touched nodes that still exist, with the changes applied.
    edited: BTreeMap<usize, &'a Node>,
    new: Vec<NewCandidate<'a>>,
    /// An index of the edited nodes and the new ones, without `copies`.
    node_index: NodeIndex,
    tiers: [NodeSet; 6],
    /// The new nodes whose room is estimated, without `copies`.
    pub estimated: NodeSet,
    /// The new nodes that a provisioner would taint for workload separation, without `copies`.
    pub separated: NodeSet,
    /// The nodes that are in the cluster, which leaves out `scale_up_nodes`.
    pub present: NodeSet,
    /// The node that an autoscaler would add next to each zone of each pool. A pool's zones take turns, as the next
    /// node of the zone that grew last has the highest number.
    pub scale_up_nodes: NodeSet,
    /// How many scale-up nodes have joined the cluster.
    pub scale_ups: usize,
    /// By pool: how many more nodes it may have, and its scale-up nodes.
    headroom: Vec<(usize, Vec<usize>)>,
    /// Each scale-up node that follows one that joined, with that original. The two pass the same filters.
    copies: Vec<(usize, usize)>,
    /// Each stored set, with the number of entries of `copies` that it has been updated for.
    selections: Vec<(Rc<NodeSet>, usize)>,
    selection_of: HashMap<Rc<NodeSet>, Selection>,
}

impl<'a> CandidateNodes<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, cluster: &'a SimulatedCluster<'a>) -> Self {
        let (touched, edited, new, node_index, tiers, present, scale_up_nodes, scale_ups) = Default::default();
        let (estimated, separated, headroom, copies, selections, selection_of) = Default::default();
        let mut this = Self {
            snapshot,
            touched,
            edited,
            new,
            node_index,
            tiers,
            estimated,
            separated,
            present,
            scale_up_nodes,
            scale_ups,
            headroom,
            copies,
            selections,
            selection_of,
        };
        this.tiers[Tier::Ready as usize] = NodeSet::first_n(snapshot.nodes.len());
        for (&position, node_outcome) in &cluster.nodes {
            this.touched.insert(position);
            match node_outcome {
                NodeOutcome::Edited(node) | NodeOutcome::Drained(node) => _ = this.edited.insert(position, node),
                NodeOutcome::Removed { .. } => this.tiers[Tier::Ready as usize].remove(position),
            }
        }
        for added in &cluster.added {
            this.add(&added.new, None, if added.late { Tier::Late } else { Tier::Ready });
        }
        for (pool, headroom) in cluster.headroom.iter().enumerate() {
            let is_sure = headroom.autoscaler == AutoscalerKind::Known || cluster.counts_on_autoscaler;
            let tier = if is_sure { Tier::Autoscaled } else { Tier::Doubtful };
            let scale_up_nodes: Vec<_> =
                headroom.template_nodes.iter().map(|new| this.add(new, Some(pool), tier)).collect();
            scale_up_nodes.iter().for_each(|scale_up_node| this.scale_up_nodes.insert(*scale_up_node));
            this.headroom.push((headroom.nodes, scale_up_nodes));
        }
        for draining in &cluster.draining {
            match draining {
                DrainingNode::Old(position, node) => {
                    this.edited.insert(*position, node);
                    this.tiers[Tier::Draining as usize].insert(*position);
                }
                DrainingNode::Temporary(new, node) => {
                    _ = this.push(NewCandidate { new, node, pool: None }, Tier::Draining)
                }
            }
        }
        this.tiers.iter().for_each(|tier| this.present.unite(tier));
        this.present.subtract(&this.scale_up_nodes);
        this.node_index =
            NodeIndex::of(this.edited.keys().copied().chain(this.new_ids()).map(|it| (it, this.node(it))));
        this
    }

    fn add(&mut self, new: &'a NewNode, pool: Option<usize>, tier: Tier) -> usize {
        let tier = match new.source {
            RoomSource::LiveNode | RoomSource::Estimate { .. } => tier,
            RoomSource::Provisioner(_) => Tier::Provisioned,
            RoomSource::Unknown(_) => Tier::Doubtful,
        };
        let node_id = self.push(NewCandidate { new, node: &new.node, pool }, tier);
        self.estimated.set(node_id, new.is_estimated());
        self.separated.set(node_id, new.node_claim().is_some_and(|claim| claim.is_separated));
        node_id
    }

    fn push(&mut self, node_id: NewCandidate<'a>, tier: Tier) -> usize {
        let number = self.new_ids().end;
        self.new.push(node_id);
        self.tiers[tier as usize].insert(number);
        number
    }

    /// The numbers of the new nodes. Those of [`SimulatedCluster::added`] come first, in their order.
    pub(super) fn new_ids(&self) -> std::ops::Range<usize> {
        self.snapshot.nodes.len()..self.snapshot.nodes.len() + self.new.len()
    }

    fn new_candidate(&self, node_id: usize) -> Option<NewCandidate<'a>> {
        self.new.get(node_id.checked_sub(self.snapshot.nodes.len())?).copied()
    }

    pub(super) fn new_node(&self, node_id: usize) -> Option<&'a NewNode> {
        self.new_candidate(node_id).map(|it| it.new)
    }

    pub(super) fn node(&self, node_id: usize) -> &'a Node {
        let changed = self.new_candidate(node_id).map(|it| it.node).or_else(|| self.edited.get(&node_id).copied());
        changed.unwrap_or_else(|| &self.snapshot.nodes[node_id])
    }

    pub(super) fn in_tier(&self, tier: Tier) -> &NodeSet {
        &self.tiers[tier as usize]
    }

    pub(super) fn tier(&self, node_id: usize) -> Tier {
        Tier::OPEN.into_iter().find(|tier| self.in_tier(*tier).contains(node_id)).unwrap_or(Tier::Draining)
    }

    /// Adds a scale-up node to the cluster. Returns the next one, unless the pool is now at its maximum size.
    pub(super) fn grow(&mut self, scale_up_node: usize) -> Option<usize> {
        let node_id = self.new_candidate(scale_up_node)?;
        let pool = node_id.pool?;
        self.scale_ups += 1;
        self.present.insert(scale_up_node);
        self.scale_up_nodes.remove(scale_up_node);
        let (nodes, scale_up_nodes) = &mut self.headroom[pool];
        *nodes -= 1;
        if *nodes == 0 {
            scale_up_nodes.iter().for_each(|scale_up_node| self.scale_up_nodes.remove(*scale_up_node));
            return None;
        }
        let next = self.push(node_id, self.tier(scale_up_node));
        self.scale_up_nodes.insert(next);
        self.headroom[pool].1.push(next);
        self.copies.push((next, scale_up_node));
        Some(next)
    }

    /// Queries the live nodes' index, and overlays that of the edited and new nodes. The result leaves out `copies`.
    pub(super) fn look_up<const N: usize>(&self, ask: impl Fn(&NodeIndex) -> [NodeSet; N]) -> [NodeSet; N] {
        let mut answers = ask(self.snapshot.node_index());
        for (live, changed) in answers.iter_mut().zip(ask(&self.node_index)) {
            live.subtract(&self.touched);
            live.unite(&changed);
        }
        answers
    }

    /// Stores a set that was built from results of [`Self::look_up`].
    pub(super) fn select(&mut self, candidates: NodeSet) -> Selection {
        *self.selection_of.entry(Rc::new(candidates.trimmed())).or_insert_with_key(|candidates| {
            self.selections.push((Rc::clone(candidates), 0));
            Selection(self.selections.len() - 1)
        })
    }

    /// A stored set, extended with the copies of its nodes that have been made since.
    pub(super) fn selected(&mut self, selection: Selection) -> Rc<NodeSet> {
        let (candidates, known) = &mut self.selections[selection.0];
        for &(copy, original) in &self.copies[*known..] {
            if candidates.contains(original) {
                Rc::make_mut(candidates).insert(copy);
            }
        }
        *known = self.copies.len();
        Rc::clone(candidates)
    }

    /// The live nodes' domains. If the change moves a node to another domain, an empty set of domains to rebuild.
    pub(super) fn relabel(&self, live: &'a TopologyDomains) -> Cow<'a, TopologyDomains> {
        let differs = |key: &str| {
            self.edited
                .iter()
                .any(|(node_id, node)| node.labels.get(key) != self.snapshot.nodes[*node_id].labels.get(key))
        };
        let is_stale = live.key().is_some_and(|key| differs(key));
        if is_stale { Cow::Owned(TopologyDomains::new(live.key().cloned())) } else { Cow::Borrowed(live) }
    }

    /// Adds the nodes that `domains` does not have yet.
    pub(super) fn complete(&self, domains: &mut Cow<'a, TopologyDomains>) {
        for node_id in domains.nodes()..self.new_ids().end {
            domains.to_mut().push(self.node(node_id), self.new_ids().contains(&node_id));
        }
    }
}
