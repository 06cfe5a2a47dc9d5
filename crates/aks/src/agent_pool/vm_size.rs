//! Derives CPUs, memory and GPUs from a VM size's name, by the figures that Azure publishes for its family.

use poolwright_pool::MachineSize;

/// A name such as `Standard_E32-8ads_v5` or `Standard_NC4as_T4_v3`, in lower case.
#[derive(Clone, Debug)]
pub(super) struct VmSize {
    family: String,
    /// The vCPUs, except in the oldest D sizes.
    number: u32,
    /// The vCPUs that a constrained size leaves active.
    pub active_cpus: Option<u32>,
    /// One letter for each feature, such as `d` for a local disk.
    features: String,
    /// The GPU's model if the name has one, and the version: `t4_v3`.
    series: String,
}

fn split_while(text: &str, holds: fn(&char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|letter| !holds(&letter)).unwrap_or(text.len()))
}

impl VmSize {
    pub(super) fn parse(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let (_tier, name) = name.split_once('_')?;
        let (model, series) = name.split_once('_').unwrap_or((name, ""));
        let (family, rest) = split_while(model, char::is_ascii_alphabetic);
        let (number, rest) = split_while(rest, char::is_ascii_digit);
        let (active, features) = rest.strip_prefix('-').map_or(("", rest), |it| split_while(it, char::is_ascii_digit));
        Some(Self {
            family: family.to_owned(),
            number: number.parse().ok()?,
            active_cpus: active.parse().ok(),
            features: features.to_owned(),
            series: series.to_owned(),
        })
    }

    pub(super) fn is_arm(&self) -> bool {
        self.features.contains('p')
    }

    pub(super) fn is_gpu_family(&self) -> bool {
        self.family.starts_with('n')
    }

    pub(super) fn takes_premium_disks(&self) -> bool {
        self.features.contains('s') || self.family == "ds"
    }

    /// `None` for an unknown family or size. The CPUs are those that the node sees.
    pub(super) fn published(&self) -> Option<MachineSize> {
        let (cpus, memory_mib, gpus) = match &*self.family {
            "d" | "ds" if matches!(&*self.series, "" | "v2") && self.features.is_empty() => {
                let (cpus, memory_mib) = numbered_d_size(self.number)?;
                (cpus, memory_mib, 0)
            }
            "b" if self.features.contains('t') && (self.number, &*self.series) == (2, "v2") => (2, 1024, 0),
            _ if self.is_gpu_family() => self.with_gpus().map(|(gib, gpus)| (self.number, gib * 1024, gpus))?,
            _ => (self.number, self.memory_gib()? * 1024, 0),
        };
        let cpus = self.active_cpus.unwrap_or(cpus).min(cpus);
        (cpus > 0).then_some(MachineSize { cpus, memory_mib, gpus: Some(gpus), max_data_disks: None })
    }

    fn memory_gib(&self) -> Option<u64> {
        let (cpus, features, series) = (self.number, &*self.features, &*self.series);
        let has = |letter| features.contains(letter);
        let has_only = |letters: &str| features.chars().all(|letter| letters.contains(letter));
        // The largest size of a series is often a whole host, and has less memory than its share.
        let (per_cpu, largest) = match (&*self.family, series) {
            ("a", "v2") if has_only("m") => (if has('m') { 8 } else { 2 }, 8),
            ("b", "") => {
                return match (cpus, features) {
                    (1, "s") => Some(1),
                    (1, "ms") => Some(2),
                    (2, "s") => Some(4),
                    (2 | 4 | 8 | 12 | 16 | 20, "ms") => Some(4 * u64::from(cpus)),
                    _ => None,
                };
            }
            ("b", "v2") if has_only("alps") => (if has('l') { 2 } else { 4 }, 32),
            ("d", "v5") if cpus == 64 && matches!(features, "ps" | "pds") => return Some(208),
            ("d", "v3" | "v4" | "v5" | "v6" | "v7") if has_only("adlps") => (if has('l') { 2 } else { 4 }, 192),
            ("e", "v3" | "v4" | "v5" | "v6" | "v7") if has_only("abdips") => match (cpus, series) {
                (64, "v3") => return Some(432),
                (64 | 80, "v4") if !has('a') => return Some(504),
                (32, "v5") if has('p') => return Some(208),
                (96 | 104 | 112, "v4" | "v5") => return Some(672),
                (96, "v6") if has('a') || has('p') => return Some(672),
                (_, "v6") if !has('b') && !has('i') => (8, 128),
                (_, "v7") if has('a') && !has('i') => (8, 160),
                _ => (8, 64),
            },
            ("f", "" | "v2") if has_only("s") => (2, 72),
            ("f", "v6" | "v7") if has('a') && has_only("adlms") => match (has('l'), has('m')) {
                (true, _) => (2, 80),
                (_, true) => (8, 80),
                _ => (4, 80),
            },
            ("l", "" | "v2" | "v3" | "v4") if has_only("aos") => (8, 96),
            _ => return None,
        };
        (cpus <= largest).then(|| per_cpu * u64::from(cpus))
    }

    /// A GPU size's memory in GiB and its number of NVIDIA GPUs. A partial GPU counts as one.
    fn with_gpus(&self) -> Option<(u64, u32)> {
        let sizes: &[(u32, u64, u32)] = match (&*self.family, &*self.features, &*self.series) {
            ("nc", "as", "t4_v3") => &[(4, 28, 1), (8, 56, 1), (16, 110, 1), (64, 440, 4)],
            ("nc", "s" | "rs", "v3") => &[(6, 112, 1), (12, 224, 2), (24, 448, 4)],
            ("nc", "ads", "a100_v4") => &[(24, 220, 1), (48, 440, 2), (96, 880, 4)],
            ("nc", "ads" | "adis", "h100_v5") => &[(40, 320, 1), (80, 640, 2)],
            ("nd", "rs", "v2") => &[(40, 672, 8)],
            ("nd", "asr", "v4") => &[(96, 900, 8)],
            ("nd", "isr", "h100_v5") => &[(96, 1900, 8)],
            ("nv", "s", "v3") => &[(12, 112, 1), (24, 224, 2), (48, 448, 4)],
            ("nv", "ads", "a10_v5") => &[(6, 55, 1), (12, 110, 1), (18, 220, 1), (36, 440, 1), (72, 880, 2)],
            ("nv", "adms", "a10_v5") => &[(36, 880, 1)],
            _ => &[],
        };
        sizes.iter().find(|(cpus, ..)| *cpus == self.number).map(|(_, gib, gpus)| (*gib, *gpus))
    }
}

/// The CPUs and the memory in MiB of a D size from before v3, whose number only ranks it.
fn numbered_d_size(number: u32) -> Option<(u32, u64)> {
    let (cpus, mib_per_cpu) = match number {
        1..=5 => (1 << (number - 1), 3584),
        11..=14 => (2 << (number - 11), 7168),
        15 => (20, 7168),
        _ => return None,
    };
    Some((cpus, u64::from(cpus) * mib_per_cpu))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(name: &str) -> Option<(u32, u64, u32)> {
        let size = VmSize::parse(name)?.published()?;
        Some((size.cpus, size.memory_mib / 1024, size.gpus?))
    }

    #[test]
    fn a_name_gives_the_published_shape() {
        for (name, expected) in [
            ("Standard_A4m_v2", (4, 32, 0)),
            ("Standard_B2s", (2, 4, 0)),
            ("Standard_B2ats_v2", (2, 1, 0)),
            ("Standard_B8als_v2", (8, 16, 0)),
            ("Standard_DS2_v2", (2, 7, 0)),
            ("Standard_D4_v2", (8, 28, 0)),
            ("Standard_DS13-4_v2", (4, 56, 0)),
            ("standard_d8ds_v5", (8, 32, 0)),
            ("Standard_D64ps_v5", (64, 208, 0)),
            ("Standard_D64pls_v6", (64, 128, 0)),
            ("Standard_E32-8s_v5", (8, 256, 0)),
            ("Standard_E64s_v3", (64, 432, 0)),
            ("Standard_E64as_v4", (64, 512, 0)),
            ("Standard_E96-24ads_v5", (24, 672, 0)),
            ("Standard_F16s_v2", (16, 32, 0)),
            ("Standard_F4ams_v6", (4, 32, 0)),
            ("Standard_L8s_v3", (8, 64, 0)),
            ("Standard_NC64as_T4_v3", (64, 440, 4)),
        ] {
            assert_eq!(shape(name), Some(expected), "{name}");
        }
    }

    #[test]
    fn any_other_name_gives_none() {
        let families =
            ["Standard_M128ms", "Standard_DC4s_v3", "Standard_NV8as_v4", "Standard_D4s_v9", "Standard_D4xs_v5"];
        let sizes = ["Standard_E192is_v6", "Standard_D0s_v5", "Standard_D4294967295s_v5", "Standard_D99999999999s_v5"];
        for name in families.into_iter().chain(sizes).chain(["", "_", "Standard_é4", "Standard_E8-0s_v5"]) {
            assert_eq!(shape(name), None, "{name}");
        }
    }
}
