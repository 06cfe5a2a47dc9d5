//! The nodes that pods may be placed on, in groups that no selector or toleration can tell apart.
//! A pod is checked against each group, not each node, which keeps a forecast linear in the cluster's size.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use poolwright_model::Taint;

use crate::labels::{HOSTNAME, NodeSelector, Operator, UnknownLabels};
use crate::new_node::NewNode;
use crate::resources::{Amounts, CPU, MEMORY, PODS};
use crate::snapshot::{Distinct, HostPort, Node};

/// How sure a place is. Pods try the tiers in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Tier {
    /// There before the pod is evicted.
    Ready,
    /// Added by the change, after the pod is evicted.
    Late,
    Autoscaled,
    UnknownSize,
    /// Takes no pod.
    Draining,
}

impl Tier {
    pub const OPEN: [Self; 4] = [Self::Ready, Self::Late, Self::Autoscaled, Self::UnknownSize];
}

pub(crate) struct Site<'a> {
    pub node: &'a Node,
    pub new: Option<&'a NewNode>,
    pub group: usize,
    pub free: Amounts,
    pub ports: Vec<&'a HostPort>,
    /// The priority and the requests of each pod that was there before the placing began.
    pub residents: Vec<(i32, &'a Amounts)>,
    /// For each topology key, a number for the node's value.
    pub domains: Vec<Option<usize>>,
}

impl Site<'_> {
    /// The share of its scarcer resource that is free. Like the scheduler, we prefer the emptiest node.
    pub fn emptiness(&self) -> i64 {
        let share = |resource| self.free.get(resource) / (self.node.allocatable.get(resource) / 1000).max(1);
        share(CPU).min(share(MEMORY))
    }
}

pub(crate) struct Group<'a> {
    pub example: &'a Node,
    pub tier: Tier,
    /// Whether the change edits or adds these nodes.
    pub changed: bool,
    pub members: Vec<usize>,
    /// The members that can take another pod, emptiest first.
    pub open: BTreeSet<(Reverse<i64>, usize)>,
    /// Requests that no member had room for. Room only shrinks, so no larger one need be tried.
    pub too_big: Vec<Amounts>,
}

#[derive(PartialEq, Eq, Hash)]
struct Likeness<'a> {
    tier: Tier,
    changed: bool,
    cordoned: bool,
    taints: &'a [Taint],
    unknown_labels: Option<&'a UnknownLabels>,
    name: Option<&'a str>,
    /// For each key that matters: absent, present with a value that nothing names, or the value.
    labels: Vec<Option<Option<&'a str>>>,
}

/// The label keys and values that some pod asks about.
#[derive(Default)]
pub(crate) struct Distinctions<'a> {
    /// `None` where every value matters.
    labels: BTreeMap<&'a str, Option<HashSet<&'a str>>>,
    names: HashSet<&'a str>,
}

impl<'a> Distinctions<'a> {
    pub fn add(&mut self, selector: &'a NodeSelector) {
        for term in &selector.terms {
            self.names.extend(term.name.iter().flat_map(|it| &it.values).map(|name| &**name));
            for requirement in &term.labels {
                let values = self.labels.entry(&requirement.key).or_insert_with(|| Some(HashSet::new()));
                match (requirement.operator, &mut *values) {
                    (Operator::Gt | Operator::Lt, _) => *values = None,
                    (_, Some(values)) => values.extend(requirement.values.iter().map(|value| &**value)),
                    (_, None) => {}
                }
            }
        }
    }
}

pub(crate) struct Sites<'a> {
    pub sites: Vec<Site<'a>>,
    pub groups: Vec<Group<'a>>,
    likenesses: HashMap<Likeness<'a>, usize>,
    distinctions: Distinctions<'a>,
    topology_keys: Vec<&'a str>,
    /// A value, and for a new node's hostname its site, as those all have the same placeholder.
    domains: Distinct<(&'a str, Option<usize>)>,
}

impl<'a> Sites<'a> {
    /// A group lies within one domain of each topology key but the hostname.
    pub fn new(mut distinctions: Distinctions<'a>, topology_keys: Vec<&'a str>) -> Self {
        for &key in &topology_keys {
            if key == HOSTNAME {
                distinctions.labels.entry(key).or_insert_with(|| Some(HashSet::new()));
            } else {
                distinctions.labels.insert(key, None);
            }
        }
        let (sites, groups, likenesses, domains) = Default::default();
        Self { sites, groups, likenesses, distinctions, topology_keys, domains }
    }

    /// The site takes no pod until it is opened.
    pub fn add(&mut self, node: &'a Node, new: Option<&'a NewNode>, free: Amounts, tier: Tier, changed: bool) -> usize {
        let Distinctions { labels, names } = &self.distinctions;
        let labels = labels.iter().map(|(key, named)| {
            let value = node.labels.get(key)?;
            Some(named.as_ref().is_none_or(|named| named.contains(value)).then_some(value))
        });
        let name = names.contains(&*node.name).then_some(&*node.name);
        let likeness = Likeness {
            tier,
            changed,
            cordoned: node.cordoned,
            taints: &node.taints,
            unknown_labels: node.unknown_labels.as_deref(),
            name,
            labels: labels.collect(),
        };
        let group = *self.likenesses.entry(likeness).or_insert_with(|| {
            let (members, open, too_big) = Default::default();
            self.groups.push(Group { example: node, tier, changed, members, open, too_big });
            self.groups.len() - 1
        });

        let site = self.sites.len();
        let domains = self.topology_keys.iter().map(|&key| {
            Some(self.domains.add((node.labels.get(key)?, (new.is_some() && key == HOSTNAME).then_some(site))))
        });
        let domains = domains.collect();
        self.sites.push(Site { node, new, group, free, ports: Vec::new(), residents: Vec::new(), domains });
        site
    }

    pub fn open(&mut self, site: usize) {
        let group = &mut self.groups[self.sites[site].group];
        group.members.push(site);
        group.too_big.clear();
        group.open.insert((Reverse(self.sites[site].emptiness()), site));
    }

    pub fn occupy(&mut self, position: usize, requests: &Amounts, ports: &'a [HostPort]) {
        let site = &mut self.sites[position];
        let open = &mut self.groups[site.group].open;
        let was_open = open.remove(&(Reverse(site.emptiness()), position));
        site.free.subtract(requests);
        site.ports.extend(ports);
        if was_open && site.free.get(PODS) > 0 {
            open.insert((Reverse(site.emptiness()), position));
        }
    }

    pub fn tier(&self, site: usize) -> Tier {
        self.groups[self.sites[site].group].tier
    }
}
