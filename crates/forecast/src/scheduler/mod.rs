//! Finds each replacement pod a place as the default scheduler's filters would, with all competing for the room.

mod eligibility;
mod neighbours;
mod reasons;
mod sites;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use self::eligibility::{Class, Eligibility};
use self::neighbours::{Clash, Demand, Neighbours};
use self::sites::{Distinctions, Sites, Tier};
use crate::aftermath::{Aftermath, Draining, Outlook};
use crate::new_node::NewNode;
use crate::resources::Amounts;
use crate::snapshot::{Distinct, Node, Pod, Template};
use crate::{Controller, NodeSelector, Quantity, Snapshot};

/// A pod that needs a place, or that is asked whether it could find one.
pub(crate) struct Seeker<'a> {
    pub pod: &'a Pod,
    /// Its node's position in the snapshot.
    pub origin: usize,
    pub place: Option<usize>,
    template: &'a Template,
    class: usize,
    requests: Cow<'a, Amounts>,
    /// The furthest that it got with any node at its last try.
    misfit: Misfit<'a>,
    stamp: Option<usize>,
}

#[derive(Clone, Copy)]
enum Misfit<'a> {
    Room,
    Port(u16),
    Neighbour(Clash<'a>),
}

/// The node that an autoscaler would add next to one zone of a pool.
struct Spare<'a> {
    pool: usize,
    new: &'a NewNode,
    site: usize,
}

pub(crate) struct Scheduler<'a> {
    snapshot: &'a Snapshot,
    aftermath: &'a Aftermath<'a>,
    sites: Sites<'a>,
    neighbours: Neighbours<'a>,
    classes: Distinct<Class<'a>>,
    eligibility: Vec<Eligibility<'a>>,
    /// By position in the snapshot: the node's own site, or if it goes, its successor's.
    homes: Vec<Option<usize>>,
    /// One pod of each DaemonSet, and the static pods of each node.
    daemons: Vec<&'a Pod>,
    static_pods: HashMap<usize, Vec<&'a Pod>>,
    spares: Vec<Spare<'a>>,
    headroom: Vec<usize>,
    /// By group and priority: the most that a pod could get by preempting, and the most that was free to begin with.
    reclaimable: HashMap<(usize, i32), Option<Amounts>>,
    most_free: HashMap<usize, (Amounts, Amounts)>,
}

impl<'a> Scheduler<'a> {
    /// `residents` are all pods and `staying` those that keep their place, both by node.
    pub fn new(
        snapshot: &'a Snapshot,
        aftermath: &'a Aftermath<'a>,
        residents: &[Vec<&'a Pod>],
        staying: &[Vec<&'a Pod>],
        seeking: &[(&'a Pod, usize)],
    ) -> (Self, Vec<Seeker<'a>>) {
        let mut classes = Distinct::default();
        let seekers = seeking.iter().map(|&(pod, origin)| Seeker {
            pod,
            origin,
            place: None,
            template: &snapshot.templates[pod.template],
            class: classes.add(Class::of(snapshot, pod)),
            requests: requests(snapshot, pod),
            misfit: Misfit::Room,
            stamp: None,
        });
        let seekers: Vec<_> = seekers.collect();
        let mut distinctions = Distinctions::default();
        for class in &classes.items {
            let selectors = snapshot.node_rules[class.node_rules].selectors.iter();
            selectors.chain(class.volume_reach.iter().copied()).for_each(|selector| distinctions.add(selector));
        }
        let mut templates = HashSet::new();
        let distinct = seekers.iter().filter(|seeker| templates.insert(seeker.pod.template));
        let neighbours = Neighbours::new(snapshot, distinct.map(|seeker| seeker.template));
        let sites = Sites::new(distinctions, neighbours.topology_keys());

        let (eligibility, homes, daemons, static_pods, spares, headroom, reclaimable, most_free) = Default::default();
        let mut this = Self {
            snapshot,
            aftermath,
            sites,
            neighbours,
            classes,
            eligibility,
            homes,
            daemons,
            static_pods,
            spares,
            headroom,
            reclaimable,
            most_free,
        };
        this.find_daemons(residents);
        this.add_sites(staying);
        this.add_draining(residents);
        this.eligibility = this.classes.items.iter().map(|it| it.eligibility(snapshot, &this.sites.groups)).collect();
        (this, seekers)
    }

    fn find_daemons(&mut self, residents: &[Vec<&'a Pod>]) {
        let mut seen = HashSet::new();
        for (position, pods) in residents.iter().enumerate() {
            for &pod in pods {
                match self.snapshot.workloads[pod.workload].controller {
                    Controller::DaemonSet if seen.insert(pod.workload) => self.daemons.push(pod),
                    Controller::Kubelet => self.static_pods.entry(position).or_default().push(pod),
                    _ => {}
                }
            }
        }
        self.daemons.extend(self.snapshot.idle_daemons.iter().filter(|pod| seen.insert(pod.workload)));
    }

    fn add_sites(&mut self, staying: &[Vec<&'a Pod>]) {
        let aftermath = self.aftermath;
        let added = aftermath.added.iter().map(|added| {
            let site = self.add_new(&added.new, if added.late { Tier::Late } else { Tier::Ready });
            self.open(site);
            site
        });
        let added: Vec<_> = added.collect();
        for (outlook, pods) in aftermath.nodes.iter().zip(staying) {
            let home = match outlook {
                Outlook::Goes { successor, .. } => successor.map(|successor| added[successor]),
                Outlook::Stays(node) => {
                    let site = self.sites.add(node, None, self.room(node), Tier::Ready, matches!(node, Cow::Owned(_)));
                    for pod in pods {
                        self.settle(pod, site);
                        self.neighbours.record(pod, site, 1);
                    }
                    self.open(site);
                    Some(site)
                }
            };
            self.homes.push(home);
        }
        for (pool, headroom) in aftermath.headroom.iter().enumerate() {
            self.headroom.push(headroom.nodes);
            for new in &headroom.kinds {
                let site = self.add_new(new, Tier::Autoscaled);
                self.spares.push(Spare { pool, new, site });
            }
        }
    }

    fn add_draining(&mut self, residents: &[Vec<&'a Pod>]) {
        for draining in &self.aftermath.draining {
            let (node, new, daemons) = match draining {
                Draining::Old(position, node) => {
                    let daemons = residents[*position].iter().filter(|pod| self.snapshot.is_part_of_node(pod));
                    (node, None, daemons.copied().collect())
                }
                Draining::Temporary(new) => {
                    let mut uncordoned = new.clone();
                    uncordoned.node.uncordon();
                    (&new.node, Some(new), self.daemons_on(&uncordoned))
                }
            };
            let site = self.sites.add(node, new, Amounts::default(), Tier::Draining, true);
            self.neighbours.add_node(site);
            daemons.into_iter().for_each(|pod| self.neighbours.record(pod, site, 1));
        }
    }

    fn room(&self, node: &Node) -> Amounts {
        let mut room = self.snapshot.resources.nothing();
        let limits = self.snapshot.volume_limits.get(&node.limits_as).into_iter().flat_map(Amounts::iter);
        node.allocatable.iter().chain(limits).for_each(|(resource, amount)| room.set(resource, amount));
        room
    }

    fn settle(&mut self, pod: &'a Pod, site: usize) {
        let (template, site): (&'a Template, _) = (&self.snapshot.templates[pod.template], &mut self.sites.sites[site]);
        site.free.subtract(&requests(self.snapshot, pod));
        site.ports.extend(&template.host_ports);
        site.residents.push((template.priority, &template.requests));
    }

    /// The pods that a new node gets before any other.
    fn daemons_on(&self, new: &NewNode) -> Vec<&'a Pod> {
        let (snapshot, node) = (self.snapshot, &new.node);
        let runs_there = |pod: &&&Pod| {
            let rules = &snapshot.node_rules[snapshot.templates[pod.template].node_rules];
            // With no pod of its own to go by, a DaemonSet counts only where it is sure to run.
            let is_doubtful = snapshot.node_names[pod.node_name].is_empty()
                && snapshot.selectors_of(pod).flat_map(NodeSelector::keys).any(|key| node.has_unknown_label(key));
            !is_doubtful
                && rules.tolerations.barred_by(&node.taints).is_none()
                && snapshot.selectors_of(pod).all(|selector| selector.matches(&node.name, &node.labels))
        };
        let static_pods = new.sibling.and_then(|sibling| self.static_pods.get(&sibling)).into_iter().flatten();
        self.daemons.iter().filter(runs_there).chain(static_pods).copied().collect()
    }

    fn add_new(&mut self, new: &'a NewNode, tier: Tier) -> usize {
        let tier = if new.unknown_size.is_some() { Tier::UnknownSize } else { tier };
        let site = self.sites.add(&new.node, Some(new), self.room(&new.node), tier, true);
        self.daemons_on(new).into_iter().for_each(|pod| self.settle(pod, site));
        site
    }

    /// Makes a site part of the cluster.
    fn open(&mut self, site: usize) {
        self.sites.open(site);
        self.neighbours.add_node(site);
        let daemons = self.sites.sites[site].new.map(|new| self.daemons_on(new));
        daemons.into_iter().flatten().for_each(|pod| self.neighbours.record(pod, site, 1));
    }

    /// Places as many as can be placed.
    pub fn place_all(&mut self, seekers: &mut [Seeker<'a>]) {
        for group in 0..self.sites.groups.len() {
            let now = self.most_free_in(group);
            self.most_free.entry(group).or_insert_with(|| (now.clone(), now));
        }
        // Within a priority the real order is chance. Letting the small and the undemanding take their room first
        // is the order most likely to leave someone out, so what fits here will very likely fit there.
        let mut waiting: Vec<_> = seekers.iter_mut().collect();
        let choice = |seeker: &Seeker| Reverse(self.eligibility[seeker.class].nodes);
        waiting.sort_by(|a, b| {
            (Reverse(a.template.priority), choice(a), &a.requests).cmp(&(
                Reverse(b.template.priority),
                choice(b),
                &b.requests,
            ))
        });
        for tier in Tier::OPEN {
            // A node's successor takes its pods first, as it would in a rolling upgrade.
            self.place_each(&mut waiting, |this, seeker, demands| this.try_successor(seeker, demands, tier));
            self.place_each(&mut waiting, |this, seeker, demands| this.find(seeker, demands, tier));
        }
        for group in 0..self.sites.groups.len() {
            let now = self.most_free_in(group);
            self.most_free.entry(group).and_modify(|(_, left)| *left = now);
        }
    }

    /// Goes round again while pods that are placed open a way for those with affinity or spread.
    fn place_each(
        &mut self,
        waiting: &mut Vec<&mut Seeker<'a>>,
        find: impl Fn(&mut Self, &mut Seeker<'a>, &[Demand<'a>]) -> Option<usize>,
    ) {
        waiting.iter_mut().for_each(|seeker| seeker.stamp = None);
        let mut round: Vec<usize> = (0..waiting.len()).collect();
        while !round.is_empty() {
            let mut placed_any = false;
            round.retain(|position| {
                let seeker = &mut *waiting[*position];
                let demands = self.neighbours.demands(&self.sites, seeker.pod);
                let stamp = Some(self.neighbours.stamp(&demands));
                if std::mem::replace(&mut seeker.stamp, stamp) != stamp
                    && let Some(site) = find(self, seeker, &demands)
                {
                    self.bind(seeker, site);
                    placed_any = true;
                }
                seeker.place.is_none() && !(seeker.template.affinity.is_empty() && seeker.template.spread.is_empty())
            });
            if !placed_any {
                break;
            }
        }
        waiting.retain(|seeker| seeker.place.is_none());
    }

    fn bind(&mut self, seeker: &mut Seeker<'a>, site: usize) {
        if let Some(spare) = self.spares.iter().position(|spare| spare.site == site) {
            self.open(site);
            self.headroom[self.spares[spare].pool] -= 1;
            // The zone goes to the back of the queue, so that a pool grows evenly.
            let used = self.spares.remove(spare);
            let site = self.add_new(used.new, Tier::Autoscaled);
            self.spares.push(Spare { site, ..used });
        }
        self.sites.occupy(site, &seeker.requests, &seeker.template.host_ports);
        self.neighbours.record(seeker.pod, site, 1);
        seeker.place = Some(site);
    }

    /// Why a node that the pod is eligible for cannot take it, and whether the same is true of the node's whole group.
    fn misfit(&self, seeker: &Seeker, demands: &[Demand<'a>], site: usize) -> Option<(Misfit<'a>, bool)> {
        let site = &self.sites.sites[site];
        if !site.free.covers(&seeker.requests) {
            return Some((Misfit::Room, false));
        }
        let mut ports = seeker.template.host_ports.iter();
        if let Some(wanted) = ports.find(|wanted| site.ports.iter().any(|used| used.clashes_with(wanted))) {
            return Some((Misfit::Port(wanted.port), false));
        }
        let unmet = demands.iter().filter(|demand| !self.neighbours.meets(demand, site));
        unmet.max_by_key(|demand| demand.is_groupwide).map(|it| (Misfit::Neighbour(it.clash), it.is_groupwide))
    }

    fn fits(&self, seeker: &mut Seeker<'a>, demands: &[Demand<'a>], site: usize, tier: Tier) -> bool {
        if self.sites.tier(site) > tier
            || !self.eligibility[seeker.class].groups.contains(&self.sites.sites[site].group)
        {
            return false;
        }
        let misfit = self.misfit(seeker, demands, site);
        if let Some((misfit @ (Misfit::Port(_) | Misfit::Neighbour(_)), _)) = misfit {
            seeker.misfit = misfit;
        }
        misfit.is_none()
    }

    fn try_successor(&self, seeker: &mut Seeker<'a>, demands: &[Demand<'a>], tier: Tier) -> Option<usize> {
        self.homes[seeker.origin].filter(|home| self.fits(seeker, demands, *home, tier))
    }

    /// The emptiest node of the surest tier that can take the pod, else one that an autoscaler would add.
    fn find(&mut self, seeker: &mut Seeker<'a>, demands: &[Demand<'a>], tier: Tier) -> Option<usize> {
        seeker.misfit = Misfit::Room;
        let mut best = None;
        for &number in &self.eligibility[seeker.class].groups {
            let group = &self.sites.groups[number];
            if group.tier > tier || group.too_big.iter().any(|refused| seeker.requests.covers(refused)) {
                continue;
            }
            let mut has_room = false;
            for &(emptiness, site) in &group.open {
                let rank = (group.tier, emptiness, site);
                let verdict = if best.is_some_and(|best| best < rank) {
                    Some((seeker.misfit, true))
                } else {
                    self.misfit(seeker, demands, site)
                };
                match verdict {
                    Some((Misfit::Room, false)) => continue,
                    Some((misfit, _)) => seeker.misfit = misfit,
                    None => best = Some(rank),
                }
                has_room = true;
                if verdict.is_none_or(|(_, is_final)| is_final) {
                    break;
                }
            }
            if !has_room {
                self.sites.groups[number].too_big.push(seeker.requests.clone().into_owned());
            }
        }
        best.map(|(.., site)| site).or_else(|| {
            let mut spares = self.spares.iter().filter(|spare| self.headroom[spare.pool] > 0).map(|spare| spare.site);
            spares.find(|site| self.fits(seeker, demands, *site, tier))
        })
    }

    /// Whether any node passes the pod's selectors and tolerations, and can reach its volumes.
    pub fn has_candidates(&self, seeker: &Seeker) -> bool {
        !self.eligibility[seeker.class].groups.is_empty()
    }

    /// Whether the pod's place comes only once the old nodes have gone.
    pub fn is_placed_late(&self, seeker: &Seeker) -> bool {
        seeker.place.is_some_and(|site| self.sites.tier(site) == Tier::Late)
    }

    /// Whether a pod that keeps running would find a place if it alone were restarted.
    pub fn could_restart(&mut self, seeker: &mut Seeker<'a>) -> bool {
        let Some(home) = self.homes[seeker.origin] else { return false };
        self.neighbours.record(seeker.pod, home, -1);
        let demands = self.neighbours.demands(&self.sites, seeker.pod);
        let found = self.find(seeker, &demands, Tier::UnknownSize);
        self.neighbours.record(seeker.pod, home, 1);
        found.is_some()
    }

    /// Whether the scheduler might make room for the pod by evicting others of lower priority.
    pub fn could_preempt(&mut self, seeker: &Seeker) -> bool {
        let priority = seeker.template.priority;
        let Sites { sites, groups, .. } = &self.sites;
        seeker.template.preempts
            && self.eligibility[seeker.class].groups.iter().any(|&group| {
                let reclaimable = self.reclaimable.entry((group, priority)).or_insert_with(|| {
                    let live = groups[group].members.iter().map(|site| &sites[*site]).filter(|site| site.new.is_none());
                    let with_victims = live.filter(|site| site.residents.iter().any(|(other, _)| *other < priority));
                    let room = with_victims.map(|site| {
                        let mut room = site.free.clone();
                        site.residents
                            .iter()
                            .filter(|(other, _)| *other < priority)
                            .for_each(|(_, held)| room.add(held));
                        room
                    });
                    room.reduce(Amounts::max_each)
                });
                reclaimable.as_ref().is_some_and(|room| room.covers(&seeker.template.requests))
            })
    }

    fn most_free_in(&self, group: usize) -> Amounts {
        let members = self.sites.groups[group].members.iter();
        members.map(|site| self.sites.sites[*site].free.clone()).fold(Amounts::default(), Amounts::max_each)
    }
}

/// A pod's requests, with the volumes that must be attached to its node.
fn requests<'a>(snapshot: &'a Snapshot, pod: &'a Pod) -> Cow<'a, Amounts> {
    let mut requests = Cow::Borrowed(&snapshot.templates[pod.template].requests);
    for driver in snapshot.volumes_of(pod).flatten().filter_map(|volume| volume.attachments) {
        let attached = requests.get(driver);
        requests.to_mut().set(driver, attached + Quantity::whole(1).0);
    }
    requests
}
