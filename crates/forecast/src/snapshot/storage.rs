//! Volume claims and the volumes that they are bound to. Each gets a number when any list first names it, so that a
//! pod finds its volumes without looking up a name.

use std::collections::HashMap;
use std::sync::Arc;

use super::Interner;
use crate::labels::{NodeSelector, Text};
use crate::resources::ResourceIndex;

#[derive(Debug)]
pub(crate) struct Volume {
    /// The volume's node affinity. A node must match every selector.
    pub affinity: Arc<Vec<NodeSelector>>,
    pub attachments: Option<ResourceIndex>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim(usize);

#[derive(Debug, Default)]
pub(super) struct Storage {
    /// By namespace and name.
    claims: HashMap<Text, HashMap<Box<str>, Claim>>,
    /// By claim: the number of its volume.
    bound: Vec<Option<usize>>,
    volume_numbers: HashMap<Box<str>, usize>,
    volumes: Vec<Option<Volume>>,
    affinities: Interner<Vec<NodeSelector>>,
}

impl Storage {
    pub(super) fn claim(&mut self, namespace: &Text, name: &str) -> Claim {
        *self.claims.entry(namespace.clone()).or_default().entry(name.into()).or_insert_with(|| {
            self.bound.push(None);
            Claim(self.bound.len() - 1)
        })
    }

    fn volume_number(&mut self, name: &str) -> usize {
        *self.volume_numbers.entry(name.into()).or_insert_with(|| {
            self.volumes.push(None);
            self.volumes.len() - 1
        })
    }

    pub(super) fn bind(&mut self, namespace: &Text, claim: &str, volume: &str) {
        let Claim(claim) = self.claim(namespace, claim);
        self.bound[claim] = Some(self.volume_number(volume));
    }

    pub(super) fn add_volume(&mut self, name: &str, affinity: Vec<NodeSelector>, attachments: Option<ResourceIndex>) {
        let (number, affinity) = (self.volume_number(name), self.affinities.add(affinity));
        self.volumes[number] = Some(Volume { affinity: Arc::clone(&self.affinities.items[affinity]), attachments });
    }

    pub(super) fn forget_claims(&mut self) {
        self.bound.fill(None);
    }

    pub(super) fn forget_volumes(&mut self) {
        self.volumes.fill_with(|| None);
    }

    /// `None` if the claim or its volume was not read.
    pub(super) fn volume_of(&self, Claim(claim): Claim) -> Option<&Volume> {
        self.volumes[self.bound[claim]?].as_ref()
    }
}
