//! The nodes that pods may be placed on: the live ones, under their positions in the snapshot, and then the new ones.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use crate::aftermath::{Aftermath, Draining, Outlook};
use crate::index::{Catalog, Domains, NodeSet};
use crate::new_node::{NewNode, Source};
use crate::snapshot::Node;
use crate::{Autoscaler, Snapshot};

/// How sure a place is. Pods try the tiers in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Tier {
    /// There before the pod is evicted.
    Ready,
    /// Added by the change, after the pod is evicted.
    Late,
    Autoscaled,
    /// Made for the pod by Karpenter or node auto-provisioning.
    Provisioned,
    /// Its size is not known, or whether anything would add it.
    Doubtful,
    /// Takes no pod.
    Draining,
}

impl Tier {
    pub const OPEN: [Self; 5] = [Self::Ready, Self::Late, Self::Autoscaled, Self::Provisioned, Self::Doubtful];
}

#[derive(Clone, Copy)]
struct NewSite<'a> {
    new: &'a NewNode,
    node: &'a Node,
    /// For a node that an autoscaler would add, its pool's position in the aftermath's headroom.
    pool: Option<usize>,
}

/// The sites that pass some filter on nodes, by its number in [`Sites`]. Equal sets share one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Selection(usize);

pub(crate) struct Sites<'a> {
    snapshot: &'a Snapshot,
    /// The live nodes that the change edits, drains or removes.
    pub touched: NodeSet,
    /// Those of them that are still there, as they have become.
    edited: BTreeMap<usize, &'a Node>,
    new: Vec<NewSite<'a>>,
    /// Of the edited sites and of the new ones, without the copies.
    catalog: Catalog,
    tiers: [NodeSet; 6],
    /// The new sites whose room is estimated, without the copies.
    pub estimated: NodeSet,
    /// The new sites that a provisioner would taint for some pod's sake, without the copies.
    pub separated: NodeSet,
    /// The sites that are part of the cluster.
    pub present: NodeSet,
    /// The node that an autoscaler would add next to each zone of each pool. A pool's zones take turns, as the next
    /// node of the zone that grew last has the highest number.
    pub spares: NodeSet,
    /// How many spares have become part of the cluster.
    pub grown: usize,
    /// By pool: how many more nodes it may have, and its spares.
    headroom: Vec<(usize, Vec<usize>)>,
    /// Each spare that was made to follow another, with that other. The two pass the same filters.
    copies: Vec<(usize, usize)>,
    /// Each with the number of copies that it knows of.
    selections: Vec<(Rc<NodeSet>, usize)>,
    selection_of: HashMap<Rc<NodeSet>, Selection>,
}

impl<'a> Sites<'a> {
    pub fn new(snapshot: &'a Snapshot, aftermath: &'a Aftermath<'a>) -> Self {
        let (touched, edited, new, catalog, tiers, present, spares, grown) = Default::default();
        let (estimated, separated, headroom, copies, selections, selection_of) = Default::default();
        let mut this = Self {
            snapshot,
            touched,
            edited,
            new,
            catalog,
            tiers,
            estimated,
            separated,
            present,
            spares,
            grown,
            headroom,
            copies,
            selections,
            selection_of,
        };
        this.tiers[Tier::Ready as usize] = NodeSet::first_n(snapshot.nodes.len());
        for (&position, outlook) in &aftermath.nodes {
            this.touched.insert(position);
            match outlook {
                Outlook::Stays(node) | Outlook::Emptied(node) => _ = this.edited.insert(position, node),
                Outlook::Goes { .. } => this.tiers[Tier::Ready as usize].remove(position),
            }
        }
        for added in &aftermath.added {
            this.add(&added.new, None, if added.late { Tier::Late } else { Tier::Ready });
        }
        for (pool, headroom) in aftermath.headroom.iter().enumerate() {
            let is_sure = headroom.autoscaler == Autoscaler::Known || aftermath.counts_on_autoscaler;
            let tier = if is_sure { Tier::Autoscaled } else { Tier::Doubtful };
            let spares: Vec<_> = headroom.kinds.iter().map(|new| this.add(new, Some(pool), tier)).collect();
            spares.iter().for_each(|spare| this.spares.insert(*spare));
            this.headroom.push((headroom.nodes, spares));
        }
        for draining in &aftermath.draining {
            match draining {
                Draining::Old(position, node) => {
                    this.edited.insert(*position, node);
                    this.tiers[Tier::Draining as usize].insert(*position);
                }
                Draining::Temporary(new, node) => _ = this.push(NewSite { new, node, pool: None }, Tier::Draining),
            }
        }
        this.tiers.iter().for_each(|tier| this.present.unite(tier));
        this.present.subtract(&this.spares);
        this.catalog = Catalog::of(this.edited.keys().copied().chain(this.new_sites()).map(|it| (it, this.node(it))));
        this
    }

    fn add(&mut self, new: &'a NewNode, pool: Option<usize>, tier: Tier) -> usize {
        let tier = match new.source {
            Source::LiveNode | Source::Estimate { .. } => tier,
            Source::Provisioner(_) => Tier::Provisioned,
            Source::Unknown(_) => Tier::Doubtful,
        };
        let site = self.push(NewSite { new, node: &new.node, pool }, tier);
        self.estimated.set(site, new.is_estimated());
        self.separated.set(site, new.order().is_some_and(|order| order.is_separated));
        site
    }

    fn push(&mut self, site: NewSite<'a>, tier: Tier) -> usize {
        let number = self.new_sites().end;
        self.new.push(site);
        self.tiers[tier as usize].insert(number);
        number
    }

    /// The aftermath's added nodes come first, in their order.
    pub fn new_sites(&self) -> std::ops::Range<usize> {
        self.snapshot.nodes.len()..self.snapshot.nodes.len() + self.new.len()
    }

    fn new_site(&self, site: usize) -> Option<NewSite<'a>> {
        self.new.get(site.checked_sub(self.snapshot.nodes.len())?).copied()
    }

    pub fn new_node(&self, site: usize) -> Option<&'a NewNode> {
        self.new_site(site).map(|it| it.new)
    }

    pub fn node(&self, site: usize) -> &'a Node {
        let changed = self.new_site(site).map(|it| it.node).or_else(|| self.edited.get(&site).copied());
        changed.unwrap_or_else(|| &self.snapshot.nodes[site])
    }

    pub fn in_tier(&self, tier: Tier) -> &NodeSet {
        &self.tiers[tier as usize]
    }

    pub fn tier(&self, site: usize) -> Tier {
        Tier::OPEN.into_iter().find(|tier| self.in_tier(*tier).contains(site)).unwrap_or(Tier::Draining)
    }

    /// Makes a spare part of the cluster. Returns the spare that follows it, unless its pool is then at its ceiling.
    pub fn grow(&mut self, spare: usize) -> Option<usize> {
        let site = self.new_site(spare)?;
        let pool = site.pool?;
        self.grown += 1;
        self.present.insert(spare);
        self.spares.remove(spare);
        let (nodes, spares) = &mut self.headroom[pool];
        *nodes -= 1;
        if *nodes == 0 {
            spares.iter().for_each(|spare| self.spares.remove(*spare));
            return None;
        }
        let next = self.push(site, self.tier(spare));
        self.spares.insert(next);
        self.headroom[pool].1.push(next);
        self.copies.push((next, spare));
        Some(next)
    }

    /// Asks the live nodes' catalog, and then that of the nodes that differ. The answer leaves out the copies.
    pub fn look_up<const N: usize>(&self, ask: impl Fn(&Catalog) -> [NodeSet; N]) -> [NodeSet; N] {
        let mut answers = ask(self.snapshot.catalog());
        for (live, changed) in answers.iter_mut().zip(ask(&self.catalog)) {
            live.subtract(&self.touched);
            live.unite(&changed);
        }
        answers
    }

    /// Keeps a set that was made of [`Self::look_up`]'s answers.
    pub fn select(&mut self, sites: NodeSet) -> Selection {
        *self.selection_of.entry(Rc::new(sites.trimmed())).or_insert_with_key(|sites| {
            self.selections.push((Rc::clone(sites), 0));
            Selection(self.selections.len() - 1)
        })
    }

    /// With the copies of its sites that have been made since.
    pub fn selected(&mut self, selection: Selection) -> Rc<NodeSet> {
        let (sites, known) = &mut self.selections[selection.0];
        for &(copy, original) in &self.copies[*known..] {
            if sites.contains(original) {
                Rc::make_mut(sites).insert(copy);
            }
        }
        *known = self.copies.len();
        Rc::clone(sites)
    }

    /// The live nodes' domains, or none to start again from if the change moves a node to another.
    pub fn relabel(&self, live: &'a Domains) -> Cow<'a, Domains> {
        let differs = |key: &str| {
            self.edited.iter().any(|(site, node)| node.labels.get(key) != self.snapshot.nodes[*site].labels.get(key))
        };
        let is_stale = live.key().is_some_and(|key| differs(key));
        if is_stale { Cow::Owned(Domains::new(live.key().cloned())) } else { Cow::Borrowed(live) }
    }

    /// Adds the sites that the domains do not know of yet.
    pub fn complete(&self, domains: &mut Cow<'a, Domains>) {
        for site in domains.nodes()..self.new_sites().end {
            domains.to_mut().push(self.node(site), self.new_sites().contains(&site));
        }
    }
}
