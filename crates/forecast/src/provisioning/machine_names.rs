//! What can be inferred from the names of Azure's and Amazon's machine types and families, without a catalogue.

use crate::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum MachineClass {
    /// Burstable or entry-level. The family may end at 8 CPUs.
    Small,
    General,
    /// With 8 GiB for each CPU.
    Memory,
    /// Any other, such as one with GPUs. Even its smallest machine may be large.
    Special,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct MachineName {
    pub class: MachineClass,
    pub cpus: Option<Span>,
    /// A lower bound on allocatable memory.
    pub free_mib: u64,
    pub is_x86: bool,
}

/// A lower bound on allocatable memory. Machines with 2 or more CPUs have at least 2 GiB for each, of which the kubelet
/// reserves a share.
pub(super) const FREE_MIB_PER_CPU: u64 = 1400;

fn split_while(text: &str, holds: fn(&char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|letter| !holds(&letter)).unwrap_or(text.len()))
}

pub(super) fn azure_class(family: &str) -> MachineClass {
    match family.chars().next().map(|letter| letter.to_ascii_lowercase()) {
        Some('a' | 'b') => MachineClass::Small,
        Some('d' | 'f') => MachineClass::General,
        Some('e') => MachineClass::Memory,
        _ => MachineClass::Special,
    }
}

/// Takes a category or a family: `m` or `m6g`.
pub(super) fn amazon_class(family: &str) -> MachineClass {
    match split_while(family, char::is_ascii_alphabetic).0 {
        "a" | "t" => MachineClass::Small,
        "c" | "m" => MachineClass::General,
        "r" => MachineClass::Memory,
        _ => MachineClass::Special,
    }
}

pub(super) fn is_amazon_x86(family: &str) -> bool {
    let (category, rest) = split_while(family, char::is_ascii_alphabetic);
    let (generation, features) = split_while(rest, char::is_ascii_digit);
    !generation.is_empty() && !matches!(category, "a" | "mac") && !features.starts_with('g')
}

impl MachineName {
    const UNKNOWN: Self = Self { class: MachineClass::Special, cpus: None, free_mib: 1024, is_x86: false };

    /// Takes `Standard_D4s_v5`, `m5.xlarge`, or a size alone: `xlarge`.
    pub(super) fn parse(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let found = match (name.strip_prefix("standard_"), name.split_once('.')) {
            (Some(name), _) => Self::on_azure(name),
            // HPC instance sizes count cores, while all others count threads.
            (_, Some((family, _))) if family.starts_with("hpc") => None,
            (_, Some((family, size))) => {
                Self::of_size(size).map(|it| Self { class: amazon_class(family), is_x86: is_amazon_x86(family), ..it })
            }
            _ => Self::of_size(&name),
        };
        found.unwrap_or(Self::UNKNOWN)
    }

    fn of_size(size: &str) -> Option<Self> {
        let exactly = |cpus: u64| (Span::exactly(cpus), cpus * FREE_MIB_PER_CPU);
        let (cpus, free_mib) = match size {
            "nano" | "micro" => (Span::between(1, 2), 200),
            "small" | "medium" => (Span::between(1, 2), 1024),
            "large" => exactly(2),
            "xlarge" => exactly(4),
            _ => exactly(4 * u64::from(size.strip_suffix("xlarge")?.parse::<u16>().ok()?)),
        };
        Some(Self { class: MachineClass::General, cpus: Some(cpus), free_mib, is_x86: false })
    }

    fn on_azure(name: &str) -> Option<Self> {
        let (model, series) = name.split_once('_').unwrap_or((name, ""));
        let (family, rest) = split_while(model, char::is_ascii_alphabetic);
        let (number, features) = split_while(rest, char::is_ascii_digit);
        let (class, number) = (azure_class(family), u64::from(number.parse::<u16>().ok()?));
        // The oldest sizes are merely numbered, and a constrained one has fewer CPUs than its number.
        let is_numbered = matches!(family, "d" | "ds" | "g" | "gs") && (series.is_empty() || series.starts_with("v2"));
        let cpus = (!is_numbered && !features.contains('-')).then_some(number);
        let free_mib =
            cpus.filter(|cpus| class != MachineClass::Small || *cpus >= 4).map_or(1024, |it| it * FREE_MIB_PER_CPU);
        Some(Self { class, cpus: cpus.map(Span::exactly), free_mib, is_x86: !features.contains('p') })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_the_cpus_only_where_it_counts_them() {
        let cpus = |name| MachineName::parse(name).cpus.map(|cpus| cpus.most);
        assert_eq!(["Standard_D16s_v5", "Standard_F16s_v2", "m5.4xlarge", "4xlarge"].map(cpus), [Some(16); 4]);
        let others = ["Standard_DS4_v2", "Standard_E32-8s_v5", "m5.metal", "99999999xlarge", "Standard_", "é.é", ""];
        assert_eq!(others.map(cpus), [None; 7]);
    }
}
