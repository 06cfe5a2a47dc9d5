//! How many pods of a pod set each topology domain has, kept up to date pod by pod.

use crate::index::{NodeSet, TopologyDomains};

/// Up to this many domains are looked at one by one, which takes less memory than a set of all their nodes.
const FEW: usize = 8;

pub(crate) enum Counts {
    /// Each domain that has a pod, with its count.
    Few(Vec<(usize, usize)>),
    Many {
        /// Level `n` holds the domains with more than `n` pods.
        levels: Vec<Level>,
        /// How many entries of [`TopologyDomains::joined`] the levels include.
        joined: usize,
    },
}

#[derive(Default)]
pub(crate) struct Level {
    nodes: NodeSet,
    domains: usize,
}

fn count_in(levels: &[Level], domain: usize) -> usize {
    levels.partition_point(|level| level.nodes.contains(domain))
}

impl Default for Counts {
    fn default() -> Self {
        Self::Few(Vec::new())
    }
}

impl Counts {
    /// Gives the nodes that were added since the last call the counts of their domains.
    pub(super) fn follow(&mut self, domains: &TopologyDomains) {
        let Self::Many { levels, joined } = self else { return };
        for &(node, domain) in &domains.joined[*joined..] {
            let count = count_in(levels, domain);
            levels[..count].iter_mut().for_each(|level| level.nodes.insert(node));
        }
        *joined = domains.joined.len();
    }

    pub(super) fn add(&mut self, domains: &TopologyDomains, domain: usize) {
        match self {
            Self::Few(counts) => match counts.iter().position(|(other, _)| *other == domain) {
                Some(position) => counts[position].1 += 1,
                None if counts.len() < FEW => counts.push((domain, 1)),
                None => {
                    let pods =
                        std::mem::take(counts).into_iter().flat_map(|(it, count)| std::iter::repeat_n(it, count));
                    *self = Self::Many { levels: Vec::new(), joined: domains.joined.len() };
                    pods.chain([domain]).for_each(|domain| self.add(domains, domain));
                }
            },
            Self::Many { levels, .. } => {
                let count = count_in(levels, domain);
                if count == levels.len() {
                    levels.push(Level::default());
                }
                domains.set(domain, &mut levels[count].nodes, true);
                levels[count].domains += 1;
            }
        }
    }

    pub(super) fn remove(&mut self, domains: &TopologyDomains, domain: usize) {
        match self {
            Self::Few(counts) => counts.retain_mut(|(other, count)| {
                *count -= usize::from(*other == domain);
                *count > 0
            }),
            Self::Many { levels, .. } => {
                if let Some(top) = count_in(levels, domain).checked_sub(1) {
                    domains.set(domain, &mut levels[top].nodes, false);
                    levels[top].domains -= 1;
                }
            }
        }
    }

    pub(super) fn of(&self, domain: usize) -> usize {
        match self {
            Self::Few(counts) => counts.iter().find(|(other, _)| *other == domain).map_or(0, |(_, count)| *count),
            Self::Many { levels, .. } => count_in(levels, domain),
        }
    }

    /// How many domains have a pod.
    pub(super) fn occupied(&self) -> usize {
        match self {
            Self::Few(counts) => counts.len(),
            Self::Many { levels, .. } => levels.first().map_or(0, |level| level.domains),
        }
    }

    pub(super) fn occupied_domains(&self, domains: &TopologyDomains) -> Vec<usize> {
        match self {
            Self::Few(counts) => counts.iter().map(|(domain, _)| *domain).collect(),
            Self::Many { levels, .. } => {
                let nodes = levels.first().into_iter().flat_map(|level| level.nodes.iter());
                nodes.filter(|node| domains.of(*node) == Some(*node)).collect()
            }
        }
    }

    /// The lowest count in any domain. `domains` is the number of domains, empty ones included.
    pub(super) fn fewest(&self, domains: usize) -> usize {
        match self {
            _ if self.occupied() < domains.max(1) => 0,
            Self::Few(counts) => counts.iter().map(|(_, count)| *count).min().unwrap_or(0),
            Self::Many { levels, .. } => levels.partition_point(|level| level.domains == self.occupied()),
        }
    }

    /// Takes out the nodes whose domains have more pods than `most`.
    pub(super) fn remove_over(&self, domains: &TopologyDomains, most: usize, nodes: &mut NodeSet) {
        match self {
            Self::Few(counts) => {
                let over = counts.iter().filter(|(_, count)| *count > most);
                over.for_each(|(domain, _)| domains.set(*domain, nodes, false));
            }
            Self::Many { levels, .. } => levels.get(most).into_iter().for_each(|level| nodes.subtract(&level.nodes)),
        }
    }
}
