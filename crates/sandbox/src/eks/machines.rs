//! Infers an instance type's hardware from its name.

use std::collections::BTreeMap;

pub(super) const DEFAULT_TYPE: &str = "t3.medium";

pub(super) struct Machine {
    cpus: u64,
    memory_mib: u64,
    gpus: u64,
    /// The pod limit: the addresses of the machine's network interfaces, up to the cap for managed node groups.
    pods: u64,
    pub arm: bool,
}

impl Machine {
    /// None unless the name has the form of `m6g.2xlarge`, with a series that EC2 has.
    pub(super) fn of(instance_type: &str) -> Option<Self> {
        let (family, size) = instance_type.split_once('.')?;
        let (series, rest) = family.split_at(family.find(|letter: char| letter.is_ascii_digit())?);
        let options = rest.trim_start_matches(|digit: char| digit.is_ascii_digit());
        if family.len() > 16 || !options.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-') {
            return None;
        }
        let gib_per_cpu = match series {
            "a" | "c" | "inf" => 2,
            "m" | "t" | "g" | "d" | "h" | "im" | "trn" | "hpc" => 4,
            "r" | "i" | "is" | "z" | "p" | "gr" | "dl" | "f" => 8,
            "x" => 16,
            _ => return None,
        };
        let (cpus, gib_halves, pods) = match (series, size) {
            ("t", "nano") => (2, 1, 4),
            ("t", "micro") => (2, 2, 4),
            ("t", "small") => (2, 4, 11),
            ("t", "medium") => (2, 8, 17),
            ("t", "large") => (2, 16, 35),
            _ => {
                let cpus = match size {
                    "medium" => 1,
                    "large" => 2,
                    "xlarge" => 4,
                    "metal" => 96,
                    _ => {
                        let metal = || size.strip_prefix("metal-")?.strip_suffix("xl");
                        let times = size.strip_suffix("xlarge").or_else(metal);
                        4 * u64::from(times?.parse::<std::num::NonZeroU8>().ok()?.get())
                    }
                };
                (cpus, 2 * cpus * gib_per_cpu, max_pods(cpus))
            }
        };
        let gpus = match (series, cpus) {
            ("g" | "gr", 48 | 96) => 4,
            ("g" | "gr", 192) => 8,
            ("g" | "gr", _) => 1,
            ("p", _) => (cpus / 8).clamp(1, 8),
            _ => 0,
        };
        let arm = series == "a" || options.starts_with('g');
        Some(Self { cpus, memory_mib: gib_halves * 512, gpus, pods, arm })
    }

    /// The machine's capacity, less the system and kubelet reservations and the eviction threshold.
    pub(super) fn allocatable(&self) -> BTreeMap<String, String> {
        let reserved_millicpus = match self.cpus {
            1 => 60,
            2 => 70,
            cpus => 80 + (cpus - 4) * 5 / 2,
        };
        let capacity_mib = self.memory_mib * 965 / 1000 - (self.memory_mib / 32).min(150);
        let memory_mib = capacity_mib.saturating_sub(255 + 11 * self.pods + 100);
        let mut allocatable = BTreeMap::from([
            ("cpu".to_owned(), format!("{}m", self.cpus * 1000 - reserved_millicpus)),
            ("memory".to_owned(), format!("{}Ki", memory_mib * 1024)),
            ("pods".to_owned(), self.pods.to_string()),
        ]);
        allocatable.extend((self.gpus > 0).then(|| ("nvidia.com/gpu".to_owned(), self.gpus.to_string())));
        allocatable
    }
}

fn max_pods(cpus: u64) -> u64 {
    match cpus {
        1 => 8,
        2 => 29,
        3..16 => 58,
        16..30 => 110,
        30..64 => 234,
        _ => 250,
    }
}
