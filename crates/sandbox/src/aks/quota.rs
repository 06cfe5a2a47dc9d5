//! Compute's quotas in a region.

use serde_json::json;

use super::demand::Demand;
use super::errors::aks;
use super::routes::list;
use super::sizes::MachineSize;
use super::{Answer, Azure};
use crate::fields::Fields;
use crate::limits::{self, AzureLimits};
use crate::message::Reply;
use crate::resource_totals::ResourceTotals;

/// A quota of Compute. Quotas are checked in the order of these variants.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Usage {
    /// The vCPUs of a VM family, whose name is in lower case.
    Family(String),
    Cores,
    SpotCores,
    Machines,
    ScaleSets,
}

impl Usage {
    fn named(name: &str) -> Self {
        match name.to_lowercase().as_str() {
            "cores" => Self::Cores,
            "lowprioritycores" => Self::SpotCores,
            "virtualmachines" => Self::Machines,
            "virtualmachinescalesets" => Self::ScaleSets,
            family => Self::Family(family.to_owned()),
        }
    }

    /// The quota's title in the usage list, and its title in a refusal. None for a family, which goes by its name.
    fn titles(&self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Family(_) => None,
            Self::Cores => Some(("Total Regional vCPUs", "Total Regional Cores")),
            Self::SpotCores => Some(("Total Regional Low-priority vCPUs", "LowPriorityCores")),
            Self::Machines => Some(("Virtual Machines", "Virtual Machines")),
            Self::ScaleSets => Some(("Virtual Machine Scale Sets", "Virtual Machine Scale Sets")),
        }
    }
}

impl Azure {
    pub(super) fn list_usages(&self, region: &str, limits: &AzureLimits) -> Reply {
        let own = self.usage_in(region, limits);
        list(limits.quotas.iter().map(|(name, quota)| {
            let usage = Usage::named(name);
            let title = usage.titles().map_or_else(|| format!("{name} vCPUs"), |(title, _)| title.to_owned());
            json!({
                "limit": quota.limit, "unit": "Count", "currentValue": quota.usage(own.get(&usage)),
                "name": {"value": name, "localizedValue": title},
            })
        }))
    }

    pub(super) fn check_quota(
        &self,
        region: &str,
        current: &[Demand],
        wanted: &[Demand],
        limits: &AzureLimits,
    ) -> Answer<()> {
        let own = self.usage_in(region, limits);
        for (usage, more) in totals(wanted, limits).growth(&totals(current, limits)) {
            let Some((name, quota)) = limits.quotas.iter().find(|(name, _)| Usage::named(name) == *usage) else {
                continue;
            };
            let (used, free) = (quota.usage(own.get(usage)), quota.free(own.get(usage)));
            if more <= free {
                continue;
            }
            let Some((_, title)) = usage.titles() else {
                let message = format!(
                    "Insufficient vcpu quota requested {more}, remaining {free} for family {name} for region {region}."
                );
                return Err(aks(400, "ErrCode_InsufficientVCPUQuota", message));
            };
            let (limit, needed) = (quota.limit, used.saturating_add(more));
            let message = format!(
                "Operation could not be completed as it results in exceeding approved {title} quota. \
                 Additional details - Deployment Model: Resource Manager, Location: {region}, Current Limit: {limit}, \
                 Current Usage: {used}, Additional Required: {more}, (Minimum) New Limit Required: {needed}."
            );
            return Err(aks(400, "QuotaExceeded", message));
        }
        Ok(())
    }

    fn usage_in(&self, region: &str, limits: &AzureLimits) -> ResourceTotals<Usage> {
        let clusters = self.clusters.values().filter(|cluster| cluster.region() == region);
        totals(&Vec::from_iter(clusters.flat_map(Demand::current)), limits)
    }
}

fn totals(demands: &[Demand], limits: &AzureLimits) -> ResourceTotals<Usage> {
    let mut totals = ResourceTotals::default();
    for demand in demands {
        totals.add(Usage::Machines, demand.nodes());
        totals.add(Usage::ScaleSets, (demand.pool.properties.text("type") != "VirtualMachines").into());
        for (name, machines) in ResourceTotals::from_iter(demand.sizes.iter().map(|name| (*name, 1))) {
            let listed = limits::find(&limits.sizes, name).map(|(_, size)| size);
            let implied = || MachineSize::of(name, limits).cpus.unsigned_abs();
            let cpus = machines * listed.map_or_else(implied, |size| size.vcpus.get().into());
            totals.add(if demand.is_spot() { Usage::SpotCores } else { Usage::Cores }, cpus);
            if let Some(size) = listed.filter(|_| !demand.is_spot()) {
                totals.add(Usage::Family(size.family.to_lowercase()), cpus);
            }
        }
    }
    totals
}
