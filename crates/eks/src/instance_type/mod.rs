//! Derives CPUs, memory, GPUs and the limit on pods from an EC2 instance type's name.

mod families;

use self::families::{InstanceFamily, step};

pub(crate) const DEFAULT_INSTANCE_TYPE: &str = "t3.medium";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct InstanceType {
    pub cpus: u32,
    pub memory_mib: u64,
    /// The number of NVIDIA GPUs. Other vendors' are not counted.
    pub gpus: u32,
    /// How many pods its network interfaces have addresses for, one address each.
    pub pods: u32,
    pub is_arm: bool,
    /// Whether it is in the A, C, M, R or T series, where few attachment slots go to local disks, accelerators and
    /// interfaces, so more are left for volumes.
    pub is_general: bool,
}

/// No family that is known has a larger size.
const MOST_CPUS: u32 = 384;

impl InstanceType {
    /// `None` for a family or a size whose shape is not known.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let (family, size) = name.split_once('.')?;
        let (cpus, memory_mib, gpus, pods) = match (family, size) {
            ("t2" | "t3" | "t3a" | "t4g" | "t8i" | "t9g", _) => burstable(family, size)?,
            ("c4", "8xlarge") => (36, 60 * 1024, 0, 234),
            ("c5n", "9xlarge") => (36, 96 * 1024, 0, 234),
            ("c5n", "18xlarge" | "metal") => (72, 192 * 1024, 0, 737),
            ("p5", "4xlarge") => (16, 256 * 1024, 1, 118),
            ("p5" | "p5e", "48xlarge") => (192, 2048 * 1024, 8, 100),
            ("p5en" | "p6-b200", "48xlarge") => (192, 2048 * 1024, 8, 198),
            _ => regular(InstanceFamily::named(family)?, size)?,
        };
        let features = family.trim_start_matches(|letter: char| !letter.is_ascii_digit());
        let is_arm = family == "a1" || features.get(1..2) == Some("g");
        let is_general = family.split(|letter: char| letter.is_ascii_digit()).next().is_some_and(is_general_series);
        Some(Self { cpus, memory_mib, gpus, pods, is_arm, is_general })
    }
}

fn is_general_series(series: &str) -> bool {
    matches!(series, "a" | "c" | "m" | "r" | "t")
}

/// vCPUs, memory, GPUs and pods.
type Figures = (u32, u64, u32, u32);

fn regular(family: InstanceFamily, size: &str) -> Option<Figures> {
    let cpus = match size {
        "medium" => 1,
        "large" => 2,
        "xlarge" => 4,
        "metal" => family.metal?,
        _ => {
            let multiple = size.strip_suffix("xlarge").or_else(|| size.strip_prefix("metal-")?.strip_suffix("xl"))?;
            multiple.parse::<u32>().ok()?.checked_mul(4).filter(|cpus| (8..=MOST_CPUS).contains(cpus))?
        }
    };
    Some((cpus, u64::from(cpus) * family.mib_per_cpu, step(family.gpus, cpus).unwrap_or(0), step(family.pods, cpus)?))
}

/// Memory doubles from size to size, while the small ones all have the same vCPUs.
fn burstable(family: &str, size: &str) -> Option<Figures> {
    let sizes = ["nano", "micro", "small", "medium", "large", "xlarge", "2xlarge"];
    let rank = sizes.iter().position(|known| *known == size)?;
    let (cpus, pods) = match (family, size) {
        ("t8i" | "t9g", _) if rank > 3 => return None,
        ("t2", "nano" | "micro") => (1, 4),
        ("t2", "small") => (1, 11),
        ("t2", "xlarge") => (4, 44),
        ("t2", "2xlarge") => (8, 44),
        ("t3a", "small") => (2, 8),
        _ => [(2, 4), (2, 4), (2, 11), (2, 17), (2, 35), (4, 58), (8, 58)][rank],
    };
    Some((cpus, 512 << rank, 0, pods))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figures_are_those_that_ec2_publishes() {
        for (name, cpus, gib, gpus, pods, is_arm) in [
            ("t2.small", 1, 2, 0, 11, false),
            ("t3.medium", 2, 4, 0, 17, false),
            ("t3a.small", 2, 2, 0, 8, false),
            ("t4g.2xlarge", 8, 32, 0, 58, true),
            ("m5.large", 2, 8, 0, 29, false),
            ("m5.metal", 96, 384, 0, 737, false),
            ("m6g.medium", 1, 4, 0, 8, true),
            ("m7i-flex.4xlarge", 16, 64, 0, 234, false),
            ("m8i.large", 2, 8, 0, 59, false),
            ("c5.9xlarge", 36, 72, 0, 234, false),
            ("c5n.18xlarge", 72, 192, 0, 737, false),
            ("c7i.metal-24xl", 96, 192, 0, 737, false),
            ("r6a.metal", 192, 1536, 0, 737, false),
            ("r4.xlarge", 4, 30, 0, 58, false),
            ("is4gen.large", 2, 12, 0, 29, true),
            ("g4dn.12xlarge", 48, 192, 4, 234, false),
            ("g4dn.16xlarge", 64, 256, 1, 58, false),
            ("g5g.xlarge", 4, 8, 1, 58, true),
            ("p5.48xlarge", 192, 2048, 8, 100, false),
        ] {
            let it = InstanceType::named(name).unwrap();
            assert_eq!((it.cpus, it.memory_mib >> 10, it.gpus, it.pods, it.is_arm), (cpus, gib, gpus, pods, is_arm));
        }
    }

    #[test]
    fn what_follows_no_known_pattern_is_unknown() {
        let names = ["", ".", "m5", "m5.", "é5.large", "m42i.large", "m5.0xlarge", "m5.4294967295xlarge", "m7i.metal"];
        for name in names.into_iter().chain(["t3.4xlarge", "hpc7a.12xlarge", "mac2.metal", "g6f.large", "M5.LARGE"]) {
            assert_eq!(InstanceType::named(name), None, "{name}");
        }
    }
}
