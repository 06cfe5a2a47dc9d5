//! The nodes that a provisioner would make for some pods. These are only proposals: the scheduler still applies every
//! filter to them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use poolwright_model::{Taint, TaintEffect};

use super::locations::{Location, is_location_label};
use super::machine_keys::{MachineKey, current_key};
use super::machines::Machines;
use super::{CAPACITY_TYPE, NodeClaim, Offer, Provisioner};
use crate::estimate::Bound;
use crate::labels::{NodeSelector, Operator, Requirement, Text};
use crate::new_node::{NewNode, RoomSource};
use crate::snapshot::{Node, Pod};
use crate::{Snapshot, Tolerations};

/// A cap on the combinations of node selector terms, which grow exponentially with the number of selectors.
const MAX_ALTERNATIVES: usize = 64;

/// Everything about a pod that decides which nodes are proposed for it.
#[derive(PartialEq, Eq, Hash)]
struct PodNeeds<'a> {
    selectors: Vec<&'a NodeSelector>,
    tolerations: &'a Tolerations,
    /// A pod's spread or affinity needs these labels, and may need a node for each of their values.
    topology_keys: BTreeSet<&'a str>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Proposal {
    location: Location,
    taints: Vec<Taint>,
}

/// `number` is the provisioner's position in the simulated cluster.
pub(crate) fn nodes_for(
    snapshot: &Snapshot,
    pods: &[&Pod],
    provisioner: &Provisioner,
    number: usize,
    bound: Bound,
) -> Vec<Rc<NewNode>> {
    let name: Text = format!("new in {}", provisioner.name).into();
    let selectors = pods.iter().flat_map(|pod| snapshot.selectors_of(pod).chain(snapshot.volume_affinity_of(pod)));
    let wanted = selectors.flat_map(|selector| &selector.terms).flat_map(|term| &term.labels);
    let locations = provisioner.locations(snapshot, &name, wanted, bound);
    let (mut handled, mut proposed, mut nodes) = (HashSet::new(), HashSet::new(), Vec::new());
    let mut machines_by_requirements = HashMap::new();
    for needs in pods.iter().map(|pod| PodNeeds::of(snapshot, pod)) {
        if handled.contains(&needs) {
            continue;
        }
        for requirements in needs.alternatives() {
            let asked = requirements.iter().copied().filter(|it| MachineKey::of(&it.key).is_some());
            let asked: Vec<_> = asked.cloned().collect();
            let machines = machines_by_requirements.entry(asked.clone());
            let machines = machines.or_insert_with(|| Rc::new(Machines::of(snapshot, provisioner, &asked, bound)));
            for proposal in provisioner.propose(&locations, &needs, &requirements, bound) {
                if proposed.insert((proposal.clone(), asked.clone())) {
                    let Proposal { location: Location { labels, is_zone_known }, taints } = proposal;
                    let (allocatable, is_separated) = (machines.room.clone(), taints.len() > provisioner.taints.len());
                    let (machines, asked) = (Rc::clone(machines), asked.clone());
                    let claim = NodeClaim { provisioner: number, machines, asked, is_separated, is_zone_known };
                    nodes.push(Rc::new(NewNode {
                        node: Node { name: name.clone(), labels, taints, allocatable, ..Node::default() },
                        pool: provisioner.name.clone(),
                        downtime: Text::default(),
                        source: RoomSource::Provisioner(Rc::new(claim)),
                        sibling: None,
                    }));
                }
            }
        }
        handled.insert(needs);
    }
    nodes
}

impl<'a> PodNeeds<'a> {
    fn of(snapshot: &'a Snapshot, pod: &'a Pod) -> Self {
        let template = &snapshot.templates[pod.template];
        let terms = template.affinity.iter().chain(template.spread.iter().map(|spread| &spread.term));
        Self {
            selectors: snapshot.selectors_of(pod).chain(snapshot.volume_affinity_of(pod)).collect(),
            tolerations: &snapshot.node_rules[template.node_rules].tolerations,
            topology_keys: terms.map(|term| &*term.topology_key).collect(),
        }
    }

    /// Each way to take one term from every selector.
    fn alternatives(&self) -> Vec<Vec<&'a Requirement>> {
        self.selectors.iter().fold(vec![Vec::new()], |so_far, selector| {
            let with_term = |taken: &Vec<_>, term: &'a [_]| taken.iter().copied().chain(term).collect();
            let all = so_far.iter().flat_map(|taken| selector.terms.iter().map(move |it| with_term(taken, &it.labels)));
            all.take(MAX_ALTERNATIVES).collect()
        })
    }

    /// The taint that keeps other pods off a node with this label, if the pod tolerates one by its key.
    fn separating_taint(&self, key: &str, value: &str) -> Option<Taint> {
        let is_named = self.tolerations.keys_and_values().any(|(tolerated, _)| tolerated == Some(key));
        let taint = |effect| Taint { key: key.to_owned(), value: value.to_owned(), effect };
        let mut taints = [TaintEffect::NoSchedule, TaintEffect::NoExecute].map(taint).into_iter();
        taints.find(|taint| is_named && self.tolerations.tolerate(taint))
    }
}

/// Values that have a chance to meet the requirement.
fn suggested_by(requirement: &Requirement) -> Vec<Text> {
    let next_to = |step: i64| {
        let number = requirement.values.first().and_then(|value| value.parse::<i64>().ok());
        Vec::from_iter(number.map(|number| number.saturating_add(step).to_string().into()))
    };
    match requirement.operator {
        Operator::In => requirement.values.clone(),
        Operator::Gt => next_to(1),
        Operator::Lt => next_to(-1),
        Operator::NotIn | Operator::Exists | Operator::DoesNotExist => Vec::new(),
    }
}

impl Provisioner<'_> {
    pub(super) fn requirements_for<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a Requirement> + Clone {
        self.requirements.iter().filter(move |it| current_key(&it.key) == key)
    }

    /// The labels whose value follows from whether the capacity type is Spot.
    fn spot_labels(&self, capacity_type: Option<&str>) -> impl Iterator<Item = (&'static str, &'static str)> {
        let is_spot = capacity_type == Some("spot");
        self.offers.iter().copied().flatten().filter_map(move |(key, offer)| match offer {
            Offer::SpotOr(other) => Some((*key, if is_spot { "spot" } else { *other })),
            _ => None,
        })
    }

    fn propose(
        &self,
        locations: &[Location],
        needs: &PodNeeds,
        wanted: &[&Requirement],
        bound: Bound,
    ) -> Vec<Proposal> {
        let is_in_wanted_location =
            |location: &&Location| wanted.iter().all(|it| !is_location_label(&it.key) || it.matches(&location.labels));
        let untouched = |location: &Location| Proposal { location: location.clone(), taints: self.taints.to_vec() };
        let mut proposals: Vec<_> = locations.iter().filter(is_in_wanted_location).map(untouched).collect();
        let has_default = |(_, offer): &&(&str, Offer)| matches!(offer, Offer::OneOf(_) | Offer::Usually(_));
        let defaults = self.offers.iter().copied().flatten().filter(has_default).map(|(key, _)| *key);
        let all = wanted.iter().copied().chain(&self.requirements);
        let named = all.clone().map(|it| &*it.key);
        let keys: BTreeSet<&str> = named.chain(defaults).chain(needs.topology_keys.iter().copied()).collect();
        let is_spot_label = |key: &str| matches!(self.offer(key), Some(Offer::SpotOr(_)));
        for key in keys.into_iter().filter(|key| !is_location_label(key) && !is_spot_label(key)) {
            let mut values = self.values(current_key(key), needs, wanted, bound);
            let spot_labels = |value: &Option<Text>| {
                Vec::from_iter(self.spot_labels(value.as_deref()).filter(|_| key == CAPACITY_TYPE))
            };
            let is_accepted =
                |(key, value): &(&str, &str)| all.clone().all(|it| *it.key != **key || it.accepts(Some(value)));
            values.retain(|value| spot_labels(value).iter().all(is_accepted));
            if !needs.topology_keys.iter().any(|it| *it == key || (key == CAPACITY_TYPE && is_spot_label(it))) {
                values.truncate(1);
            }
            let labelled = values.iter().flat_map(|value| proposals.iter().map(move |it| (it.clone(), value)));
            let labelled = labelled.take(MAX_ALTERNATIVES).map(|(mut proposal, value)| {
                spot_labels(value).into_iter().for_each(|(key, value)| proposal.location.labels.set(key, value));
                if let Some(value) = value {
                    proposal.location.labels.set(key, value);
                    if self.offer_for(current_key(key)) == Offer::WithTaint {
                        proposal.taints.extend(needs.separating_taint(key, value));
                    }
                }
                proposal
            });
            proposals = labelled.collect();
        }
        proposals
    }

    /// The provisioner's own requirements decide for a label that is not well known, and for one that has an `In`.
    fn offer_for(&self, key: &str) -> Offer {
        let mut own = self.requirements_for(key);
        match self.offer(key) {
            _ if own.clone().any(|it| it.operator == Operator::In) => Offer::Any,
            None if own.next().is_some() => Offer::Any,
            offer => offer.unwrap_or(self.otherwise),
        }
    }

    /// The values of one label that the provisioner and the pod both accept, best first. `None` means no such label.
    fn values(&self, key: &str, needs: &PodNeeds, wanted: &[&Requirement], bound: Bound) -> Vec<Option<Text>> {
        let wanted = wanted.iter().copied().filter(|it| current_key(&it.key) == key);
        let all = self.requirements_for(key).chain(wanted);
        let seen = || self.live_nodes.iter().filter_map(|node| node.labels.text(key).cloned());
        let asked = || all.clone().flat_map(suggested_by).chain(seen());
        let any = || asked().chain(["any".into()]).map(Some).chain([None]);
        let mut values: Vec<Option<Text>> = match (self.offer_for(key), bound) {
            (Offer::OneOf(values), _) => values.iter().map(|value| Some((*value).into())).collect(),
            (Offer::Usually(value), Bound::Least) => [value.into()].into_iter().chain(seen()).map(Some).collect(),
            (Offer::Usually(value), Bound::Most) => [Some(value.into())].into_iter().chain(any()).collect(),
            (Offer::Perhaps, Bound::Least) => seen().map(Some).chain([None]).collect(),
            (Offer::AtLeast(values), Bound::Least) => values.iter().map(|value| Some((*value).into())).collect(),
            (Offer::Any | Offer::AtLeast(_) | Offer::Perhaps, _) => any().collect(),
            (Offer::WithTaint, _) => {
                let tolerated = asked().filter(|value| needs.separating_taint(key, value).is_some());
                tolerated.map(Some).chain([None]).collect()
            }
            (Offer::Never | Offer::SpotOr(_), _) => vec![None],
        };
        let mut distinct = HashSet::new();
        values.retain(|value| all.clone().all(|it| it.accepts(value.as_deref())) && distinct.insert(value.clone()));
        values
    }
}
