//! Amounts of CPU, memory and whatever else nodes offer and pods ask for.

use std::collections::HashMap;

use serde::Deserialize;

use crate::Quantity;
use crate::labels::Text;

pub(crate) type ResourceIndex = usize;

pub(crate) const CPU: ResourceIndex = 0;
pub(crate) const MEMORY: ResourceIndex = 1;
pub(crate) const PODS: ResourceIndex = 2;

pub(crate) const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
pub(crate) const GPU: &str = "nvidia.com/gpu";

/// One unit, in the thousandths that [`Amounts`] holds.
pub(crate) const WHOLE: i64 = 1000;
pub(crate) const MEBIBYTE: i64 = WHOLE << 20;

/// A CSI driver's limit on attached volumes is counted like a resource of this name and the driver's.
const ATTACHMENTS: &str = "attachments of ";

/// Numbers the resources that a cluster knows.
#[derive(Debug)]
pub(crate) struct ResourceNames {
    names: Vec<Text>,
    numbers: HashMap<Text, ResourceIndex>,
}

impl Default for ResourceNames {
    fn default() -> Self {
        let names: Vec<Text> = ["cpu", "memory", "pods"].map(Text::from).into();
        Self { numbers: names.iter().cloned().zip(0..).collect(), names }
    }
}

impl ResourceNames {
    pub(crate) fn add(&mut self, name: &str) -> ResourceIndex {
        self.find(name).unwrap_or_else(|| {
            self.names.push(name.into());
            self.numbers.insert(name.into(), self.names.len() - 1);
            self.names.len() - 1
        })
    }

    pub(crate) fn add_attachments(&mut self, driver: &str) -> ResourceIndex {
        self.add(&format!("{ATTACHMENTS}{driver}"))
    }

    pub(crate) fn find(&self, name: &str) -> Option<ResourceIndex> {
        self.numbers.get(name).copied()
    }

    pub(crate) fn find_attachments(&self, driver: &str) -> Option<ResourceIndex> {
        self.find(&format!("{ATTACHMENTS}{driver}"))
    }

    pub(crate) fn count(&self) -> usize {
        self.names.len()
    }

    /// A node's room before its allocatable is added: no resources, and no limit on volumes.
    pub(crate) fn nothing(&self) -> Amounts {
        Amounts(self.names.iter().map(|name| if name.starts_with(ATTACHMENTS) { i64::MAX } else { 0 }).collect())
    }

    /// No limit on anything.
    pub(crate) fn everything(&self) -> Amounts {
        Amounts(vec![i64::MAX; self.names.len()])
    }

    pub(crate) fn describe(&self, resource: ResourceIndex, amount: i64) -> String {
        let (name, amount) = (&self.names[resource], Quantity(amount));
        match &**name {
            "pods" => "one more pod".to_owned(),
            "memory" | EPHEMERAL_STORAGE => format!("{} of {name}", amount.in_binary_units()),
            _ => match name.strip_prefix(ATTACHMENTS) {
                Some(driver) => format!("{amount} more {driver} volume(s)"),
                None => format!("{amount} {name}"),
            },
        }
    }
}

/// A node's `status.capacity`, which is what limits on a cluster's size count.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Capacity {
    pub cpu: Quantity,
    pub memory: Quantity,
}

impl Capacity {
    pub(crate) fn of(self, resource: ResourceIndex) -> i64 {
        match resource {
            CPU => self.cpu.0,
            MEMORY => self.memory.0,
            _ => 0,
        }
    }
}

/// Thousandths of each resource, by its number. What is past the end is 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Amounts(Vec<i64>);

impl Amounts {
    pub(crate) const NONE: &Self = &Self(Vec::new());

    pub(crate) fn get(&self, resource: ResourceIndex) -> i64 {
        self.0.get(resource).copied().unwrap_or(0)
    }

    pub(crate) fn set(&mut self, resource: ResourceIndex, amount: i64) {
        if self.0.len() <= resource {
            self.0.resize(resource + 1, 0);
        }
        self.0[resource] = amount;
    }

    /// A key that sorts as the amounts do, with the first three inline so that few comparisons follow a pointer.
    pub(crate) fn sort_key(&self) -> ([i64; 3], &[i64]) {
        ([CPU, MEMORY, PODS].map(|resource| self.get(resource)), self.0.get(PODS + 1..).unwrap_or_default())
    }

    /// The amounts that are not 0.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (ResourceIndex, i64)> {
        self.0.iter().copied().enumerate().filter(|(_, amount)| *amount != 0)
    }

    fn merge(&mut self, other: &Self, combine: fn(i64, i64) -> i64) {
        other.iter().for_each(|(resource, amount)| self.set(resource, combine(self.get(resource), amount)));
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.merge(other, i64::saturating_add);
    }

    pub(crate) fn subtract(&mut self, other: &Self) {
        self.merge(other, i64::saturating_sub);
    }

    pub(crate) fn raise_to(&mut self, other: &Self) {
        self.merge(other, i64::max);
    }

    /// Whether there is at least as much here of everything that `wanted` asks for.
    pub(crate) fn covers(&self, wanted: &Self) -> bool {
        wanted.iter().all(|(resource, amount)| amount <= self.get(resource))
    }
}
