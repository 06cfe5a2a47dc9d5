//! The labels that describe a node's machine. Which values go together depends on the cloud's catalogue of machine
//! types, which the forecast does not have.

use super::machine_names::{MachineName, is_amazon_x86};
use crate::labels::{ARCH, INSTANCE_TYPE, OS, Operator, Requirement};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MachineKey {
    Architecture,
    /// A machine type, or a size such as `xlarge`.
    Name,
    Cpus,
    MemoryMib,
    AzureFamily,
    AzureSeries,
    AmazonCategory,
    AmazonFamily,
    Generation,
    Accelerator,
    Other,
}

/// Maps a deprecated label key to the one that replaced it.
pub(super) fn current_key(key: &str) -> &str {
    match key {
        "beta.kubernetes.io/instance-type" => INSTANCE_TYPE,
        "beta.kubernetes.io/arch" => ARCH,
        "beta.kubernetes.io/os" => OS,
        _ => key,
    }
}

impl MachineKey {
    pub(super) fn of(key: &str) -> Option<Self> {
        let name = match current_key(key) {
            ARCH => return Some(Self::Architecture),
            INSTANCE_TYPE => return Some(Self::Name),
            key => match key.split_once('/')? {
                ("karpenter.azure.com" | "kubernetes.azure.com", name) if name.starts_with("sku-") => name,
                ("karpenter.k8s.aws" | "eks.amazonaws.com", name) if name.starts_with("instance-") => name,
                _ => return None,
            },
        };
        Some(match name {
            "sku-name" | "instance-size" => Self::Name,
            "sku-cpu" | "instance-cpu" => Self::Cpus,
            "sku-memory" | "instance-memory" => Self::MemoryMib,
            "sku-family" => Self::AzureFamily,
            "sku-series" => Self::AzureSeries,
            "instance-category" => Self::AmazonCategory,
            "instance-family" => Self::AmazonFamily,
            "sku-version" | "instance-generation" => Self::Generation,
            _ if name.contains("-gpu-") || name.contains("-accelerator") => Self::Accelerator,
            _ => Self::Other,
        })
    }
}

/// Whether some machine is sure to meet both what a pod asks and what the provisioner demands, if any meets each.
pub(super) fn are_compatible(asked: &[Requirement], own: &[Requirement]) -> bool {
    let own = own.iter().filter(|it| MachineKey::of(&it.key).is_some());
    let is_same = |a: &Requirement, b: &Requirement| current_key(&a.key) == current_key(&b.key);
    let implies = |own: &Requirement, asked: &Requirement| {
        let accepts_all = || own.operator == Operator::In && own.values.iter().all(|it| asked.accepts(Some(it)));
        own == asked || (is_same(own, asked) && accepts_all())
    };
    let mut narrowing = asked.iter().filter(|asked| !own.clone().any(|own| implies(own, asked)));
    narrowing.all(|a| asked.iter().chain(own.clone()).all(|b| is_same(a, b) || leaves_free(a, b) || leaves_free(b, a)))
}

/// Whether `one` holds for some machine of whatever kind `other` asks for.
fn leaves_free(one: &Requirement, other: &Requirement) -> bool {
    use MachineKey::*;
    let is_broad = other.operator != Operator::In;
    match (MachineKey::of(&one.key), MachineKey::of(&other.key)) {
        (Some(Architecture), Some(key)) if one.accepts(Some("amd64")) => match key {
            Name => {
                is_broad
                    || other
                        .values
                        .iter()
                        .all(|name| MachineName::parse(name).is_x86 || name.ends_with("large") && !name.contains('.'))
            }
            AmazonFamily => is_broad || other.values.iter().all(|family| is_amazon_x86(family)),
            AzureSeries | Other => is_broad,
            _ => true,
        },
        (Some(Generation), Some(AmazonCategory | AzureFamily)) => {
            let is_current = |family: &str| matches!(family, "c" | "m" | "r" | "D" | "E");
            one.operator == Operator::Gt && !is_broad && other.values.iter().all(|family| is_current(family))
        }
        _ => false,
    }
}
