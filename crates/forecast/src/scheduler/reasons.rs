//! Says where a pod found a place, or why it found none.

use super::eligibility::Refusal;
use super::neighbours::Clash;
use super::{Scheduler, Seeker, Tier};
use crate::estimate::Bound;
use crate::new_node::Source;
use crate::resources::{Amounts, PODS, Resource, WHOLE};
use crate::snapshot::PodTerm;
use crate::{Fate, NodeSelector};

const NO_AUTOSCALER: &str = "no cluster-autoscaler is known to be there to grow it";

fn pods_of(term: &PodTerm) -> String {
    match &term.pods.selector {
        Some(selector) if !selector.0.is_empty() => format!("pods with {selector}"),
        _ => "other pods".to_owned(),
    }
}

impl Seeker<'_> {
    pub fn may_bounce(&self) -> bool {
        matches!(self.eligibility.nearest_miss, Some(Refusal::Bounces(..)))
    }
}

impl<'a> Scheduler<'a> {
    pub fn fate_at(&self, seeker: &Seeker, site: usize) -> (Fate, String) {
        let new = self.sites.new_node(site);
        let pool = new.map_or("", |new| &new.pool);
        let mut selected = self.snapshot.selectors_of(seeker.pod).flat_map(NodeSelector::keys);
        if let Some(key) = selected.find(|key| self.sites.node(site).has_unknown_label(key)) {
            return (Fate::Uncertain, format!("selects {key}, whose value on new nodes of {pool} is not known"));
        }
        if let Some(key) = self.topology_of(seeker).find(|key| self.sites.node(site).has_unknown_label(key)) {
            return (Fate::Uncertain, format!("depends on {key}, whose value on new nodes of {pool} is not known"));
        }
        let (fate, mut reason) = match self.sites.tier(site) {
            Tier::Ready if new.is_none() => (Fate::Moves, "fits on another node".to_owned()),
            Tier::Ready => (Fate::Moves, format!("fits on a new node of {pool}")),
            Tier::Late => (Fate::Moves, new.map_or("", |new| &new.downtime).to_owned()),
            Tier::Autoscaled => (Fate::Scales, format!("fits once {pool} grows")),
            Tier::Provisioned => (Fate::Scales, format!("fits once {pool} adds a node")),
            Tier::Doubtful | Tier::Draining => match new.map(|new| &new.source) {
                Some(Source::Unknown(reason)) => (Fate::Uncertain, reason.to_string()),
                _ => (Fate::Uncertain, format!("fits only if {pool} grows, and {NO_AUTOSCALER}")),
            },
        };
        // Of this pass, a place is reported only for a pod that the other pass left without one.
        if self.aftermath.bound == Bound::Most && fate != Fate::Uncertain {
            reason = self.why_in_doubt(seeker, site);
        }
        if let Some(Refusal::Bounces(taint, seconds)) = seeker.eligibility.nearest_miss {
            reason += &format!(", but may be put on a node with {taint} and evicted again every {seconds} s");
        }
        (fate, reason)
    }

    /// The node labels that the pod's volumes and its rules about other pods go by.
    fn topology_of<'p>(&'p self, seeker: &'p Seeker) -> impl Iterator<Item = &'p str> {
        let template = &self.snapshot.templates[seeker.pod.template];
        let spread = template.spread.iter().map(|spread| &spread.term);
        let terms = template.affinity.iter().chain(&template.anti_affinity).chain(spread);
        let volumes = self.snapshot.volume_reach_of(seeker.pod).flat_map(NodeSelector::keys);
        volumes.chain(terms.map(|term| &*term.topology_key))
    }

    fn why_in_doubt(&self, seeker: &Seeker, site: usize) -> String {
        match self.sites.new_node(site).map(|new| (&new.source, &new.pool, &new.node.allocatable)) {
            Some((Source::Estimate { machine, least }, pool, most)) => {
                let is_unknown = |(it, amount): &(Resource, i64)| {
                    *amount > least.get(*it) && (least.get(*it) < WHOLE || most.get(*it) == i64::MAX)
                };
                match seeker.requests.iter().find(is_unknown) {
                    Some((resource, amount)) => {
                        let needed = self.snapshot.resources.describe(resource, amount);
                        format!("needs room for {needed}, which new {machine} nodes of {pool} are not known to have")
                    }
                    None => format!("fits on new nodes of {pool} only within the margin of the estimate for {machine}"),
                }
            }
            Some((Source::Provisioner(order), name, _)) => {
                let has_limits = self.aftermath.provisioners[order.provisioner].has_limits();
                let within = if has_limits { " within its limits" } else { "" };
                format!("fits only if {name} can make a node that suits it{within}, which is not known")
            }
            _ => "has a place only if other pods fit on new nodes, whose room is not known exactly".to_owned(),
        }
    }

    /// `changed` names the nodes that the change is to, with its verb: "this pool has".
    pub fn why_unplaced(&mut self, seeker: &Seeker<'a>, changed: &str) -> String {
        if !seeker.has_candidates() {
            return self.why_ineligible(seeker, changed);
        }
        match self.last_clash(seeker) {
            None => {
                self.why_no_provisioning(seeker).unwrap_or_else(|| self.why_no_room(seeker) + &self.estimate(seeker))
            }
            Some(Clash::Port(port)) => format!("host port {port} is taken on every node with room"),
            Some(Clash::Affinity(term)) => {
                format!("must share a {} with {}, and no node with room does", term.topology_key, pods_of(term))
            }
            Some(Clash::AntiAffinity(term)) => {
                format!("must not share a {} with {}, and the nodes with room do", term.topology_key, pods_of(term))
            }
            Some(Clash::Shunned) => "other pods' anti-affinity keeps it off the nodes with room".to_owned(),
            Some(Clash::Spread(spread)) => {
                let counts_barred =
                    !spread.honours_taints && matches!(seeker.eligibility.nearest_miss, Some(Refusal::Taint(_)));
                let hint = if counts_barred { "; tainted nodes count unless nodeTaintsPolicy is Honor" } else { "" };
                format!("its spread over {} would pass maxSkew {}{hint}", spread.term.topology_key, spread.max_skew)
            }
        }
    }

    /// For a pod that no filter keeps off the nodes with room: only a limit can then keep a provisioner from making one.
    fn why_no_provisioning(&mut self, seeker: &Seeker) -> Option<String> {
        let mut sites =
            self.sites.selected(seeker.eligibility.sites).intersection(self.sites.in_tier(Tier::Provisioned));
        sites.first()?;
        self.room.keep_fitting(&mut sites, &seeker.requests);
        let name = &self.sites.new_node(sites.first()?)?.pool;
        Some(format!("needs a new node, and {name} would pass its limits"))
    }

    /// A clause to add if the room of a node that the pod may use is estimated.
    fn estimate(&mut self, seeker: &Seeker) -> String {
        let site = self.sites.selected(seeker.eligibility.sites).intersection(&self.sites.estimated).first();
        match site.and_then(|site| self.sites.new_node(site)).map(|new| &new.source) {
            Some(Source::Estimate { machine, .. }) => format!("; the room of a new {machine} node is estimated"),
            _ => String::new(),
        }
    }

    /// The filter that refuses the last of the nodes that have room. `None` if there are no such nodes.
    fn last_clash(&mut self, seeker: &Seeker<'a>) -> Option<Clash<'a>> {
        let mut sites = self.sites.present.clone();
        sites.unite(&self.sites.spares);
        sites.intersect(&self.sites.selected(seeker.eligibility.sites));
        self.room.keep_fitting(&mut sites, &seeker.requests);
        if sites.is_empty() {
            return None;
        }
        self.demands(seeker).into_iter().find_map(|demand| {
            self.neighbours.keep_meeting(&demand, &mut sites);
            sites.is_empty().then_some(demand.clash)
        })
    }

    fn why_ineligible(&self, seeker: &Seeker, changed: &str) -> String {
        let (eligibility, volume_reach) =
            (seeker.eligibility, self.snapshot.volume_reach_of(seeker.pod).collect::<Vec<_>>());
        let selectors = &self.snapshot.node_rules[seeker.template.node_rules].selectors;
        let needs = selectors.iter().map(ToString::to_string).collect::<Vec<_>>().join(" and ");
        let home = &self.snapshot.nodes[seeker.origin];
        let home_matched = selectors.iter().all(|selector| selector.matches(&home.name, &home.labels));
        let nodes = if needs.is_empty() { "every other node".to_owned() } else { format!("every node with {needs}") };
        match eligibility.nearest_miss {
            None => "no node is left".to_owned(),
            Some(Refusal::Bounces(taint, seconds)) => {
                format!("fits only on nodes with {taint}, which evicts it again every {seconds} s")
            }
            Some(Refusal::Volume(position)) => {
                format!("its volume needs {}, which no node that it may use has", volume_reach[position])
            }
            Some(miss) if !needs.is_empty() && home_matched && !eligibility.selects_unchanged => match miss {
                Refusal::Taint(taint) => format!("needs {needs}, which only {changed}, and does not tolerate {taint}"),
                _ => format!("needs {needs}, which only {changed}"),
            },
            Some(Refusal::Selector) => format!("needs {needs}, which no node has"),
            Some(Refusal::Taint(taint)) => {
                let nodes = if volume_reach.is_empty() { &nodes } else { "every node that its volume can reach" };
                format!("{nodes} has a taint that it does not tolerate, such as {taint}")
            }
            Some(Refusal::Cordon) => "every node that it may use is cordoned".to_owned(),
        }
    }

    /// The most that a node which the pod may use had free at first, and has now that all pods are placed.
    fn most_free(&mut self, seeker: &Seeker, resource: Resource) -> [i64; 2] {
        *self.most_free.entry((seeker.eligibility.sites, resource)).or_insert_with(|| {
            let eligible = self.sites.selected(seeker.eligibility.sites);
            let at_first = (&self.at_first.0, &self.spares_at_first, &self.at_first.1);
            [at_first, (&self.sites.present, &self.sites.spares, &self.room)].map(|(present, spares, room)| {
                let mut sites = present.clone();
                sites.unite(spares);
                room.most_free(eligible.intersection(&sites), resource)
            })
        })
    }

    fn why_no_room(&mut self, seeker: &Seeker) -> String {
        let (mut at_first, mut left) = (Amounts::default(), Amounts::default());
        for (resource, _) in seeker.requests.iter() {
            let [before, after] = self.most_free(seeker, resource);
            at_first.set(resource, before);
            left.set(resource, after);
        }
        let competed = at_first.covers(&seeker.requests) && at_first != left;
        let room = if competed { left } else { at_first };
        let mut lacking: Vec<_> = seeker.requests.iter().filter(|(it, amount)| *amount > room.get(*it)).collect();
        if lacking.is_empty() {
            // Each resource is free somewhere, but not all on one node.
            lacking.extend(seeker.requests.iter().filter(|(resource, _)| *resource != PODS));
        }
        let lacking: Vec<_> =
            lacking.iter().map(|(it, amount)| self.snapshot.resources.describe(*it, *amount)).collect();
        let after = if competed { " once the other evicted pods are placed" } else { "" };
        format!("no node that it may use has room for {}{after}", lacking.join(" and "))
    }
}
