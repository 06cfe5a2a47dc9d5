//! The CPUs, memory and GPUs that Google publishes for a machine type, worked out from its name.

use poolwright_pool::MachineSize;

/// `None` for a series or a size whose shape is not known.
pub(super) fn published(name: &str) -> Option<MachineSize> {
    let name = name.strip_suffix("-lssd").or(name.strip_suffix("-ext")).unwrap_or(name);
    let number = |text: &str| text.parse::<u32>().ok().filter(|number| *number > 0);
    let (cpus, memory_mib, gpus) = match Vec::from_iter(name.split('-'))[..] {
        ["e2", "micro"] => (2, 1024, 0),
        ["e2", "small"] => (2, 2048, 0),
        ["e2", "medium"] => (2, 4096, 0),
        ["e2", "custom", "micro" | "small" | "medium", mib] => (2, number(mib)?.into(), 0),
        ["custom", cpus, mib] | ["e2" | "n1" | "n2" | "n2d" | "n4" | "n4a" | "n4d", "custom", cpus, mib] => {
            (number(cpus)?, number(mib)?.into(), 0)
        }
        ["g2", "custom", cpus, mib] => (number(cpus)?, number(mib)?.into(), g2_gpus(number(cpus)?)?),
        ["g2", "standard", cpus] => (number(cpus)?, u64::from(number(cpus)?) * 4096, g2_gpus(number(cpus)?)?),
        ["a2", class, gpus] => {
            let gpus = number(gpus.strip_suffix('g')?)?;
            let gib_per_gpu = match (class, gpus) {
                ("highgpu", 1 | 2 | 4 | 8) | ("megagpu", 16) => 85,
                ("ultragpu", 1 | 2 | 4 | 8) => 170,
                _ => return None,
            };
            ((12 * gpus).min(96), u64::from(gpus) * gib_per_gpu * 1024, gpus)
        }
        [series, class, cpus] => (number(cpus)?, memory_mib(series, class, number(cpus)?.into())?, 0),
        _ => return None,
    };
    Some(MachineSize { cpus, memory_mib, gpus: Some(gpus), max_data_disks: None })
}

/// Whether the machine shows two CPUs, and has only a part of their time.
pub(super) fn has_shared_cores(name: &str) -> bool {
    name.starts_with("e2-") && name.split('-').any(|part| matches!(part, "micro" | "small" | "medium"))
}

fn g2_gpus(cpus: u32) -> Option<u32> {
    match cpus {
        4 | 8 | 12 | 16 | 32 => Some(1),
        24 | 48 | 96 => Some(cpus / 12),
        _ => None,
    }
}

fn memory_mib(series: &str, class: &str, cpus: u64) -> Option<u64> {
    // MiB for each CPU of `highcpu`, `standard` and `highmem`, then the most CPUs.
    let ([highcpu, standard, highmem], largest) = match series {
        "n1" => ([922, 3840, 6656], 96),
        "e2" => ([1024, 4096, 8192], 32),
        "n2" => ([1024, 4096, 8192], 128),
        "n2d" => ([1024, 4096, 8192], 224),
        "c2" | "t2a" | "t2d" if class == "standard" => ([4096; 3], 60),
        "c2d" | "c3" | "c4a" | "n4" | "n4a" | "n4d" => ([2048, 4096, 8192], 176),
        "c3d" => ([2048, 4096, 8192], 360),
        "c4" => ([2048, 3840, 7936], 288),
        "c4d" => ([1920, 3968, 8064], 384),
        _ => return None,
    };
    let memory_mib = match (series, class, cpus) {
        _ if cpus > largest => return None,
        ("n2", "highmem", 128) => 864 * 1024,
        ("c3d", "highcpu", 30..) => cpus * 59 * 1024 / 30,
        (_, "highcpu", _) => cpus * highcpu,
        (_, "standard", _) => cpus * standard,
        (_, "highmem", _) => cpus * highmem,
        _ => return None,
    };
    // Only N1 has memory sizes that are not whole GiB.
    Some(if series == "n1" { memory_mib } else { memory_mib / 1024 * 1024 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_the_published_shape() {
        for (name, cpus, gib, gpus) in [
            ("e2-medium", 2, 4, 0),
            ("e2-custom-small-3072", 2, 3, 0),
            ("custom-6-20480", 6, 20, 0),
            ("n2-custom-4-65536-ext", 4, 64, 0),
            ("n1-standard-4", 4, 15, 0),
            ("n2-highcpu-8", 8, 8, 0),
            ("n2-highmem-128", 128, 864, 0),
            ("n4-highcpu-8", 8, 16, 0),
            ("t2a-standard-1", 1, 4, 0),
            ("c3-standard-22-lssd", 22, 88, 0),
            ("c3d-highcpu-90", 90, 177, 0),
            ("c4-standard-2", 2, 7, 0),
            ("c4d-highmem-4", 4, 31, 0),
            ("g2-standard-32", 32, 128, 1),
            ("g2-standard-48", 48, 192, 4),
            ("a2-megagpu-16g", 96, 1360, 16),
        ] {
            let expected = MachineSize { cpus, memory_mib: gib * 1024, gpus: Some(gpus), max_data_disks: None };
            assert_eq!(published(name), Some(expected), "{name}");
        }
    }

    #[test]
    fn any_other_name_gives_none() {
        let series = ["m3-ultramem-32", "n1-ultramem-40", "c3-highcpu-192-metal", "a3-highgpu-8g", "t2d-highmem-4"];
        let sizes = ["", "e2-standard-0", "e2-standard-4294967295", "a2-highgpu-4294967295g", "custom-2-x"];
        for name in series.into_iter().chain(sizes) {
            assert_eq!(published(name), None, "{name}");
        }
    }
}
