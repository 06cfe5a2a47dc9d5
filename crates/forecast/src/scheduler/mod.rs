//! Finds each replacement pod a place as the default scheduler's filters would, with all competing for the room.
//! Each filter narrows a set of nodes, so no pod is tried against one node after another.

mod counts;
mod daemons;
mod eligibility;
mod neighbours;
mod preemption;
mod queue;
mod reasons;
mod sites;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use self::daemons::Daemons;
use self::eligibility::{Eligibilities, Eligibility};
use self::neighbours::{Demand, Neighbours};
use self::queue::Queue;
pub(crate) use self::sites::Tier;
use self::sites::{Selection, Sites};
use crate::Snapshot;
use crate::aftermath::{Aftermath, Draining, Outlook};
use crate::estimate::Bound;
use crate::index::{NodeSet, Room};
use crate::provisioning::Limits;
use crate::resources::{Amounts, Resource};
use crate::snapshot::{Pod, Template};

/// The pods that keep their place on each node that the change touches and that stays.
pub(crate) type Staying<'a> = BTreeMap<usize, Vec<&'a Pod>>;

/// A pod that needs a place, or that is asked whether it could find one.
pub(crate) struct Seeker<'a> {
    pub pod: &'a Pod,
    /// Its node's position in the snapshot.
    pub origin: usize,
    pub place: Option<usize>,
    template: &'a Template,
    eligibility: Eligibility<'a>,
    requests: Cow<'a, Amounts>,
}

/// What keeps a pod from a place for now, and would keep any other pod with the same obstacle.
#[derive(PartialEq, Eq, Hash)]
struct Obstacle<'a> {
    template: usize,
    /// The queries that pick the pod.
    matching: &'a [usize],
    cause: Cause,
}

#[derive(PartialEq, Eq, Hash)]
enum Cause {
    /// The demand at this position, in this domain.
    Demand(usize, Option<usize>),
    /// None of these sites takes a pod with these requests.
    NoSite(Selection, Amounts),
}

enum Attempt {
    Fits(usize),
    /// It may fit once one of these tallies has progressed.
    Waits(Cause, Vec<usize>),
    Fails,
}

pub(crate) struct Scheduler<'a> {
    snapshot: &'a Snapshot,
    aftermath: &'a Aftermath<'a>,
    staying: &'a Staying<'a>,
    sites: Sites<'a>,
    room: Room<'a>,
    neighbours: Neighbours<'a>,
    eligibilities: Eligibilities<'a>,
    daemons: Daemons<'a>,
    limits: Limits<'a>,
    /// The cluster's sites and their room before any pod is placed.
    at_first: (NodeSet, Room<'a>),
    spares_at_first: NodeSet,
    /// The most that any of some sites had free at first, and has once all pods are placed.
    most_free: HashMap<(Selection, Resource), [i64; 2]>,
}

impl Seeker<'_> {
    /// Whether any node passes the pod's selectors and tolerations, and can reach its volumes.
    pub fn has_candidates(&self) -> bool {
        self.eligibility.has_candidates
    }
}

impl<'a> Scheduler<'a> {
    pub fn new(snapshot: &'a Snapshot, aftermath: &'a Aftermath<'a>, staying: &'a Staying<'a>) -> Self {
        let (sites, room) = (Sites::new(snapshot, aftermath), Room::new(snapshot.live_room()));
        let mut this = Self {
            snapshot,
            aftermath,
            staying,
            neighbours: Neighbours::new(snapshot),
            eligibilities: Eligibilities::new(snapshot, &sites),
            daemons: Daemons::of(snapshot, sites.new_sites().filter_map(|site| sites.new_node(site))),
            limits: Limits::new(snapshot, &aftermath.provisioners),
            at_first: (sites.present.clone(), room.clone()),
            spares_at_first: sites.spares.clone(),
            most_free: HashMap::new(),
            sites,
            room,
        };
        for (&site, pods) in staying {
            this.settle(site, pods);
        }
        for site in this.sites.new_sites() {
            this.start_daemons(site);
        }
        for draining in &aftermath.draining {
            if let Draining::Old(site, _) = *draining {
                let daemons = snapshot.pods_on(site).filter(|pod| snapshot.is_part_of_node(pod));
                daemons.for_each(|pod| this.neighbours.add(pod, site));
            }
        }
        this.at_first.1 = this.room.clone();
        this
    }

    /// `origin` is the position of the pod's node. All seekers must be made before any is placed.
    pub fn seeker(&mut self, pod: &'a Pod, origin: usize) -> Seeker<'a> {
        let (template, requests) = (&self.snapshot.templates[pod.template], self.snapshot.requests_of(pod));
        Seeker {
            pod,
            origin,
            place: None,
            template,
            eligibility: self.eligibilities.of(&mut self.sites, pod),
            requests,
        }
    }

    /// Gives a site the pods that it has before any is placed.
    fn settle(&mut self, site: usize, pods: &[&Pod]) {
        let node = self.sites.node(site);
        let mut free = self.snapshot.room_of(node);
        for pod in pods {
            free.subtract(&self.snapshot.requests_of(pod));
            if self.sites.spares.contains(site) {
                self.neighbours.reserve_ports(pod, site);
            } else {
                self.neighbours.add(pod, site);
            }
        }
        self.room.set(site, node, free);
    }

    fn start_daemons(&mut self, site: usize) {
        if let Some(new) = self.sites.new_node(site) {
            self.settle(site, &self.daemons.on(new));
        }
    }

    /// Places as many as can be placed.
    pub fn place_all(&mut self, seekers: &mut [Seeker<'a>]) {
        // Within a priority the real order is chance. Letting the small and the undemanding take their room first
        // is the order most likely to leave someone out, so what fits here will very likely fit there.
        let order = seekers.iter().enumerate().filter(|(_, seeker)| seeker.has_candidates()).map(|(number, it)| {
            (Reverse((it.template.priority, it.eligibility.nodes)), it.requests.sort_key(), it.origin, number)
        });
        let mut order: Vec<_> = order.collect();
        order.sort_unstable();
        let mut waiting = order.into_iter().map(|(.., number)| number).collect();
        for tier in Tier::OPEN {
            if !self.sites.in_tier(tier).is_empty() {
                // A node's successor takes its pods first, as it would in a rolling upgrade.
                self.place_each(seekers, &mut waiting, |this, seeker| this.try_successor(seeker, tier));
                self.place_each(seekers, &mut waiting, |this, seeker| this.try_all(seeker, tier));
            }
        }
    }

    /// `waiting` are positions in `seekers`.
    fn place_each(
        &mut self,
        seekers: &mut [Seeker<'a>],
        waiting: &mut Vec<usize>,
        attempt: impl Fn(&mut Self, &Seeker<'a>) -> Attempt,
    ) {
        let rosters = self.snapshot.rosters();
        let mut queue = Queue::of(waiting.len());
        while let Some(position) = queue.next() {
            let seeker = &mut seekers[waiting[position]];
            match attempt(self, seeker) {
                Attempt::Fits(site) => {
                    let started = self.bind(seeker, site);
                    for roster in started.iter().chain([&seeker.pod]).flat_map(|pod| rosters.matching(pod)) {
                        queue.wake(*roster, |tally| self.neighbours.progress(&mut self.sites, tally));
                    }
                }
                Attempt::Waits(cause, tallies) => {
                    let tallies = tallies.into_iter().map(|tally| {
                        (self.neighbours.roster_of(tally), tally, self.neighbours.progress(&mut self.sites, tally))
                    });
                    let (template, matching) = (seeker.pod.template, rosters.matching(seeker.pod));
                    queue.wait(Obstacle { template, matching, cause }, tallies);
                }
                Attempt::Fails => {}
            }
        }
        waiting.retain(|number| seekers[*number].place.is_none());
    }

    /// Returns the daemons that start with the site, if an autoscaler has to add it.
    fn bind(&mut self, seeker: &mut Seeker<'a>, site: usize) -> Vec<&'a Pod> {
        let mut started = Vec::new();
        let cost = self.cost_at(seeker, site);
        cost.iter().for_each(|(provisioner, cost)| self.limits.charge(*provisioner, cost));
        if let Some(new) = self.sites.new_node(site).filter(|_| self.sites.spares.contains(site)) {
            if cost.is_none() {
                self.limits.charge_cluster(&new.node);
            }
            started = self.daemons.on(new).to_vec();
            self.sites.grow(site).into_iter().for_each(|next| self.start_daemons(next));
        }
        let mut free = self.room.free(site).clone();
        free.subtract(&seeker.requests);
        self.room.set(site, self.sites.node(site), free);
        started.iter().chain([&seeker.pod]).for_each(|pod| self.neighbours.add(pod, site));
        seeker.place = Some(site);
        started
    }

    /// The provisioner that makes the site, if one does, and what the pod would take of its limits there.
    fn cost_at(&self, seeker: &Seeker, site: usize) -> Option<(usize, Amounts)> {
        let new = self.sites.new_node(site)?;
        let order = new.order()?;
        let mut used = self.snapshot.room_of(&new.node);
        used.subtract(self.room.free(site));
        Some((order.provisioner, self.limits.cost(order, &used, !self.sites.spares.contains(site), &seeker.requests)?))
    }

    /// Whether the site's provisioner, if it has one, would give it to the pod.
    fn is_provided(&self, seeker: &Seeker, site: usize) -> bool {
        let Some(order) = self.sites.new_node(site).and_then(|new| new.order()) else { return true };
        (self.aftermath.bound == Bound::Most || order.is_sure_for(self.snapshot, seeker.pod, self.sites.node(site)))
            && self.cost_at(seeker, site).is_some_and(|(provisioner, cost)| self.limits.allow(provisioner, &cost))
    }

    fn demands(&mut self, seeker: &Seeker<'a>) -> Vec<Demand<'a>> {
        self.neighbours.demands(&mut self.sites, &mut self.eligibilities, seeker.pod)
    }

    /// Tries the node that takes the place of the pod's, or that node itself if it stays.
    fn try_successor(&mut self, seeker: &Seeker<'a>, tier: Tier) -> Attempt {
        let home = match self.aftermath.nodes.get(&seeker.origin) {
            Some(Outlook::Goes { successor: Some(successor), .. }) => self.sites.new_sites().start + successor,
            Some(Outlook::Goes { successor: None, .. }) => return Attempt::Fails,
            _ => seeker.origin,
        };
        if self.sites.tier(home) > tier
            || !self.sites.selected(seeker.eligibility.sites).contains(home)
            || !self.room.free(home).covers(&seeker.requests)
        {
            return Attempt::Fails;
        }
        let demands = self.demands(seeker);
        match demands.iter().enumerate().find(|(_, demand)| !self.neighbours.meets(demand, home)) {
            None => Attempt::Fits(home),
            Some((position, demand)) if demand.may_ease() => {
                Attempt::Waits(Cause::Demand(position, self.neighbours.domain(demand, home)), vec![demand.tally])
            }
            Some(_) => Attempt::Fails,
        }
    }

    fn try_all(&mut self, seeker: &Seeker<'a>, tier: Tier) -> Attempt {
        let demands = self.demands(seeker);
        if let Some(site) = self.find(seeker, &demands, tier) {
            return Attempt::Fits(site);
        }
        let tallies: Vec<_> = demands.iter().filter(|demand| demand.may_ease()).map(|demand| demand.tally).collect();
        if tallies.is_empty() {
            return Attempt::Fails;
        }
        Attempt::Waits(Cause::NoSite(seeker.eligibility.sites, seeker.requests.clone().into_owned()), tallies)
    }

    /// The emptiest node of the surest tier that can take the pod, else one that an autoscaler would add.
    fn find(&mut self, seeker: &Seeker, demands: &[Demand], last_tier: Tier) -> Option<usize> {
        let mut allowed = NodeSet::clone(&self.sites.selected(seeker.eligibility.sites));
        demands.iter().for_each(|demand| self.neighbours.keep_meeting(demand, &mut allowed));
        let tiers =
            Tier::OPEN.into_iter().filter(|tier| *tier <= last_tier).map(|tier| (tier, self.sites.in_tier(tier)));
        for (tier, members) in tiers.clone().filter(|(_, members)| members.intersects(&allowed)) {
            let mut sites = allowed.intersection(members);
            sites.intersect(&self.sites.present);
            // A provisioner fills each node before it makes the next.
            let found = if tier == Tier::Provisioned {
                self.room.keep_fitting(&mut sites, &seeker.requests);
                sites.iter().find(|site| self.is_provided(seeker, *site))
            } else {
                self.room.emptiest_fitting(sites, &seeker.requests)
            };
            if found.is_some() {
                return found;
            }
        }
        allowed.intersect(&self.sites.spares);
        if allowed.is_empty() {
            return None;
        }
        self.room.keep_fitting(&mut allowed, &seeker.requests);
        let first_of = |members| allowed.intersection(members).iter().find(|it| self.is_provided(seeker, *it));
        tiers.filter_map(|(_, members)| first_of(members)).min()
    }

    /// How sure the pod's place is, if it has one.
    pub fn tier_of(&self, seeker: &Seeker) -> Option<Tier> {
        seeker.place.map(|site| self.sites.tier(site))
    }

    /// Why a pod that keeps running would find no place if it alone were restarted. `None` if it would find one.
    pub fn why_no_restart(&mut self, seeker: &Seeker<'a>, changed: &str) -> Option<String> {
        self.neighbours.remove(seeker.pod, seeker.origin);
        let demands = self.demands(seeker);
        let is_stuck = self.find(seeker, &demands, Tier::Doubtful).is_none();
        let reason = is_stuck.then(|| self.why_unplaced(seeker, changed));
        self.neighbours.add(seeker.pod, seeker.origin);
        reason
    }
}
