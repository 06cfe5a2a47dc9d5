//! The cluster's nodes as the changes leave them.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use crate::labels::{Text, ZONE};
use crate::new_node::{Blueprint, NewNode, PoolChange};
use crate::resources::{CPU, MEMORY};
use crate::snapshot::{Node, Pod};
use crate::summary::counted;
use crate::{Change, Controller, Drain, Edit, Method, Pool, Pools, Snapshot};

/// No cluster has more nodes, so no pool is taken to be larger.
const MAX_NODES: usize = 65_000;

/// Whether a rotated pool is taken to be the temporary one, or as it is at the end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    Transit,
    Final,
}

pub(crate) enum Outlook<'s> {
    /// Owned if a change edits it.
    Stays(Cow<'s, Node>),
    Goes {
        drain: Drain,
        /// The added node that takes its place.
        successor: Option<usize>,
    },
}

pub(crate) struct Added {
    pub new: NewNode,
    /// It comes only after the old nodes have gone.
    pub late: bool,
}

/// A cordoned node that a rotation is emptying. Its daemons still run, and topology spread still counts it.
pub(crate) enum Draining {
    /// With its position in the snapshot.
    Old(usize, Node),
    Temporary(NewNode),
}

/// The nodes that an autoscaler may still add to a pool.
pub(crate) struct Headroom {
    pub nodes: usize,
    /// One for each zone.
    pub kinds: Vec<NewNode>,
}

/// The live nodes and what runs on each, by position in the snapshot.
pub(crate) struct Residents<'s> {
    by_name: HashMap<&'s str, usize>,
    pub pods: Vec<Vec<&'s Pod>>,
}

impl<'s> Residents<'s> {
    pub fn of(snapshot: &'s Snapshot) -> Self {
        let by_name: HashMap<_, _> = snapshot.nodes.iter().map(|node| &*node.name).zip(0..).collect();
        let positions: Vec<_> = snapshot.node_names.items.iter().map(|name| by_name.get(&***name)).collect();
        let mut pods = vec![Vec::new(); snapshot.nodes.len()];
        for pod in &snapshot.pods {
            if let Some(position) = positions[pod.node_name] {
                pods[*position].push(pod);
            }
        }
        Self { by_name, pods }
    }
}

pub(crate) struct Aftermath<'s> {
    /// By position in the snapshot.
    pub nodes: Vec<Outlook<'s>>,
    pub added: Vec<Added>,
    pub headroom: Vec<Headroom>,
    pub draining: Vec<Draining>,
    /// The positions of the nodes that are drained and stay.
    pub emptied: HashSet<usize>,
    pub notes: Vec<String>,
    /// The positions in `added` of the temporary pools' nodes.
    temporary: Vec<usize>,
    snapshot: &'s Snapshot,
    residents: &'s Residents<'s>,
    pool_labels: &'s [String],
}

impl<'s> Aftermath<'s> {
    pub fn of(
        snapshot: &'s Snapshot,
        residents: &'s Residents<'s>,
        pools: &'s Pools,
        changes: &[Change],
        stage: Stage,
    ) -> Self {
        let nodes = snapshot.nodes.iter().map(|node| Outlook::Stays(Cow::Borrowed(node))).collect();
        let (added, headroom, draining, emptied, notes, temporary) = Default::default();
        let mut this = Self {
            nodes,
            added,
            headroom,
            draining,
            emptied,
            notes,
            temporary,
            snapshot,
            residents,
            pool_labels: &pools.labels,
        };
        for change in changes {
            match change {
                Change::EditNode { node, edit } => this.find(node).into_iter().for_each(|it| this.edit(it, edit)),
                Change::DrainNode(node) => this.find(node).into_iter().for_each(|it| this.drain(it)),
                Change::CreatePool(pool) => {
                    let blueprint = this.blueprint(&[], PoolChange::none(pool));
                    this.resize(&blueprint, pool, Vec::new(), pool.nodes.unwrap_or(0) as usize, false);
                }
                Change::UpdatePool { before, after, method, drain } => {
                    this.update(before, after, method, *drain, stage)
                }
                Change::DeletePool { name, drain } => this.remove(&this.members(name), *drain),
                Change::UncordonPool(name) => this.uncordon(name),
                Change::DeleteCluster => {}
            }
        }
        let named = pools.pools.iter().filter_map(|pool| Some((pool, pool.name.as_deref()?)));
        for (pool, name) in named.filter(|(_, name)| !changes.iter().any(|change| change.names_pool(name))) {
            let members = this.members(name);
            let blueprint = this.blueprint(&members, PoolChange::none(pool));
            this.resize(&blueprint, pool, this.zones(&members), members.len(), false);
        }
        this
    }

    /// The final cluster as it is while the pods move back, with the temporary pools of `transit` still there.
    pub fn while_draining(mut self, transit: &Self) -> Self {
        let temporary = transit.temporary.iter().map(|position| &transit.added[*position].new);
        let cordoned = temporary.map(|new| NewNode { node: new.node.cordoned_copy(), ..new.clone() });
        self.draining.extend(cordoned.map(Draining::Temporary));
        self
    }

    fn find(&mut self, node: &str) -> Option<usize> {
        let position = self.residents.by_name.get(node).copied();
        self.notes.extend(position.is_none().then(|| format!("The cluster has no node named {node}.")));
        position
    }

    fn drain(&mut self, position: usize) {
        if let Outlook::Stays(node) = &mut self.nodes[position] {
            *node = Cow::Owned(node.cordoned_copy());
            self.emptied.insert(position);
        }
    }

    fn members(&self, pool: &str) -> Vec<usize> {
        let is_member = |node: &Node| self.pool_labels.iter().find_map(|key| node.labels.get(key)) == Some(pool);
        (0..self.nodes.len()).filter(|position| is_member(&self.snapshot.nodes[*position])).collect()
    }

    fn zone(&self, position: usize) -> Option<&'s str> {
        self.snapshot.nodes[position].labels.get(ZONE)
    }

    fn zones(&self, positions: &[usize]) -> Vec<Option<Text>> {
        positions.iter().map(|position| self.zone(*position).map(Text::from)).collect()
    }

    fn blueprint(&self, members: &[usize], change: PoolChange<'_>) -> Blueprint {
        Blueprint::new(self.snapshot, members, self.pool_labels, change)
    }

    fn uncordon(&mut self, pool: &str) {
        for position in self.members(pool) {
            match &mut self.nodes[position] {
                Outlook::Stays(node) if node.cordoned_by_us => node.to_mut().uncordon(),
                _ => {}
            }
        }
    }

    fn edit(&mut self, position: usize, edit: &Edit) {
        if let Outlook::Stays(node) = &mut self.nodes[position] {
            node.to_mut().apply(edit);
        }
    }

    fn remove(&mut self, positions: &[usize], drain: Drain) {
        positions.iter().for_each(|position| self.nodes[*position] = Outlook::Goes { drain, successor: None });
    }

    fn update(&mut self, before: &Pool, after: &Pool, method: &Method, drain: Drain, stage: Stage) {
        let pool = before.name.as_deref().unwrap_or_default();
        let members = self.members(pool);
        let temporary = match method {
            Method::Rotate { temporary } if stage == Stage::Transit => Some(temporary),
            _ => None,
        };
        let name = temporary.or(after.name.as_ref()).map(String::as_str);
        let blueprint =
            self.blueprint(&members, PoolChange { name, before: &before.shape, after: &after.shape, method });
        let keeps_zone = |position: &usize| {
            before.shape.zones == after.shape.zones || self.zone(*position).is_none_or(|it| after.shape.allows_zone(it))
        };
        let (mut kept, displaced): (Vec<_>, Vec<_>) = members.iter().copied().partition(keeps_zone);
        self.remove(&displaced, drain);

        // A count or a ceiling that the change leaves alone does not resize the pool, whatever size it has reached.
        let is_new = matches!(method, Method::Replace | Method::ReplaceInUnknownOrder);
        let count = after.nodes.filter(|_| is_new || after.nodes != before.nodes);
        let ceiling = after.max_nodes.filter(|_| is_new || after.max_nodes != before.max_nodes);
        let unchanged = if *method == Method::InPlace { kept.len() } else { members.len() };
        let mut size = count.map_or(unchanged, |n| n as usize);
        if temporary.is_some() {
            size = size.max(members.len());
            let cordoned = |&position: &usize| Draining::Old(position, self.snapshot.nodes[position].cordoned_copy());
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

        let edit = Edit::between(&before.shape, &after.shape);
        let first_added = self.added.len();
        for &position in &kept {
            if *method != Method::InPlace {
                self.nodes[position] = Outlook::Goes { drain, successor: Some(self.added.len()) };
                self.added.push(Added { new: blueprint.node(self.zone(position)), late: is_new });
            } else if edit != Edit::default() {
                self.edit(position, &edit);
            }
        }
        self.resize(&blueprint, after, self.zones(&kept), size, is_new);
        if temporary.is_some() {
            self.temporary.extend(first_added..self.added.len());
        }
    }

    /// Adds nodes to the emptiest zones until the pool has `size`, and records how many more it could have.
    fn resize(&mut self, blueprint: &Blueprint, pool: &Pool, present: Vec<Option<Text>>, size: usize, late: bool) {
        let count_in = |zone: &Option<Text>| present.iter().filter(|it| *it == zone).count();
        let mut zones: Vec<_> = blueprint.zones.iter().map(|zone| (count_in(zone), zone.as_deref())).collect();
        for _ in present.len()..size.min(MAX_NODES) {
            if let Some((count, zone)) = zones.iter_mut().min() {
                *count += 1;
                self.added.push(Added { new: blueprint.node(*zone), late });
            }
        }
        let nodes = (pool.max_nodes.unwrap_or(0) as usize).saturating_sub(size);
        if nodes > 0 {
            self.headroom
                .push(Headroom { nodes, kinds: zones.iter().map(|(_, zone)| blueprint.node(*zone)).collect() });
        }
    }

    /// Pods that cannot move count first, then those that a volume restricts, then how much must be found room for.
    fn cost_of_losing(&self, position: usize) -> (usize, usize, i64, i64, usize) {
        let snapshot = self.snapshot;
        let is_tied = |pod: &Pod| {
            let template = &snapshot.templates[pod.template];
            snapshot.workloads[pod.workload].controller == Controller::None
                || template.names_its_node
                || snapshot.node_rules[template.node_rules].selectors.iter().any(|it| it.picks_by_name())
                || snapshot.volumes_of(pod).flatten().flat_map(|volume| &volume.reach).any(|it| it.picks_by_name())
        };
        let is_restricted = |pod: &Pod| snapshot.volumes_of(pod).flatten().any(|volume| !volume.reach.is_empty());
        let movers = self.residents.pods[position].iter().filter(|pod| !snapshot.is_part_of_node(pod));
        movers.fold((0, 0, 0, 0, 0), |(tied, restricted, cpu, memory, count), pod| {
            let requests = &snapshot.templates[pod.template].requests;
            let sum = |total: i64, resource| total.saturating_add(requests.get(resource));
            let (tied, restricted) = (tied + usize::from(is_tied(pod)), restricted + usize::from(is_restricted(pod)));
            (tied, restricted, sum(cpu, CPU), sum(memory, MEMORY), count + 1)
        })
    }
}
