//! The families of EC2 instance types whose sizes follow a pattern, as EC2 publishes them.

/// A step function: each pair is a number of vCPUs, and the figure that applies from there on.
pub(super) type Steps = &'static [(u32, u32)];

#[derive(Clone, Copy)]
pub(super) struct InstanceFamily {
    names: &'static str,
    pub mib_per_cpu: u64,
    /// How many pods the network interfaces have addresses for.
    pub pods: Steps,
    /// The vCPUs of the size that is called just `metal`.
    pub metal: Option<u32>,
    /// The number of NVIDIA GPUs. Other vendors' are not counted.
    pub gpus: Steps,
}

const fn family(names: &'static str, mib_per_cpu: u64, pods: Steps) -> InstanceFamily {
    InstanceFamily { names, mib_per_cpu, pods, metal: None, gpus: &[] }
}

/// Families that come as `c`, `m` and `r`, which differ only in memory.
const fn trio(suffixes: &'static str, pods: Steps) -> InstanceFamily {
    family(suffixes, 0, pods)
}

impl InstanceFamily {
    const fn metal(self, cpus: u32) -> Self {
        Self { metal: Some(cpus), ..self }
    }

    const fn gpus(self, gpus: Steps) -> Self {
        Self { gpus, ..self }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        let find = |all: &[Self], name: &str| all.iter().find(|it| it.names.split(' ').any(|own| own == name)).copied();
        find(SINGLES, name).or_else(|| {
            let (_, gib) = [('c', 2), ('m', 4), ('r', 8)].into_iter().find(|(letter, _)| name.starts_with(*letter))?;
            Some(Self { mib_per_cpu: gib * GIB, ..find(TRIOS, name.get(1..)?)? })
        })
    }
}

pub(super) fn step(steps: Steps, cpus: u32) -> Option<u32> {
    steps.iter().rev().find(|(from, _)| *from <= cpus).map(|(_, figure)| *figure)
}

const GIB: u64 = 1024;
const USUAL: Steps = &[(1, 8), (2, 29), (4, 58), (12, 234), (64, 737)];
const LARGE_FROM_48: Steps = &[(2, 29), (4, 58), (12, 234), (48, 737)];
const INTEL_8: Steps = &[(2, 59), (4, 118), (16, 394), (32, 492), (48, 590), (64, 1010), (128, 1514)];
const INTEL_8_NETWORK: Steps = &[(2, 78), (4, 118), (16, 394), (48, 590), (64, 1010), (192, 1514), (384, 758)];
const AMD_8: Steps = &[(1, 8), (2, 59), (4, 78), (8, 158), (16, 314), (32, 392), (48, 758), (64, 1010), (192, 1514)];
const AMD_8_FAST: Steps = &[(1, 11), (2, 78), (12, 314), (48, 1010)];
const GRAVITON_8_NETWORK: Steps =
    &[(1, 8), (2, 29), (4, 58), (16, 234), (32, 292), (48, 350), (64, 786), (96, 1178), (192, 590)];
const GRAVITON_9: Steps = &[(1, 40), (2, 59), (4, 118), (16, 394), (32, 492), (48, 590), (64, 1010), (96, 1514)];
const G5_AND_G6_GPUS: Steps = &[(4, 1), (48, 4), (64, 1), (96, 4), (192, 8)];

const TRIOS: &[InstanceFamily] = &[
    trio("5 5b 5d 5dn 5n", USUAL).metal(96),
    trio("5a 5ad 7a 7i 7i-flex 7iz 8g 8gd", USUAL),
    trio("6a", USUAL).metal(192),
    trio("6g 6gd 6gn 7g 7gd 7gn", USUAL).metal(64),
    trio("6i 6id", USUAL).metal(128),
    trio("6in 6idn", &[(2, 29), (4, 58), (16, 234), (64, 737), (128, 394)]).metal(128),
    trio("8a", AMD_8),
    trio("8gb 8gn", GRAVITON_8_NETWORK),
    trio("8i 8id 8i-flex", INTEL_8),
    trio("8ib 8idb 8idn 8in 8ine", INTEL_8_NETWORK),
    trio("9g 9gd", GRAVITON_9),
];

const SINGLES: &[InstanceFamily] = &[
    family("a1", 2 * GIB, USUAL).metal(16),
    family("c4", 1920, USUAL),
    family("c5n", 2688, USUAL).metal(72),
    family("d3", 8 * GIB, &[(4, 10), (8, 18), (16, 38), (32, 59)]),
    family("d3en", 4 * GIB, &[(4, 10), (8, 18), (16, 38), (24, 58), (32, 78), (48, 89)]),
    family("g4ad", 4 * GIB, &[(4, 8), (16, 29), (32, 58), (64, 234)]),
    family("g4dn", 4 * GIB, &[(4, 29), (32, 58), (48, 234), (64, 58), (96, 737)]).metal(96).gpus(&[
        (4, 1),
        (48, 4),
        (64, 1),
        (96, 8),
    ]),
    family("g5", 4 * GIB, &[(4, 58), (16, 234), (48, 737), (64, 234), (96, 737), (192, 345)]).gpus(G5_AND_G6_GPUS),
    family("g5g", 2 * GIB, USUAL).metal(64).gpus(&[(4, 1), (64, 2)]),
    family("g6", 4 * GIB, USUAL).gpus(G5_AND_G6_GPUS),
    family("g6e", 8 * GIB, &[(4, 58), (16, 234), (48, 292), (64, 737), (96, 492)]).gpus(G5_AND_G6_GPUS),
    family("gr6", 8 * GIB, USUAL).gpus(&[(16, 1)]),
    family("i3 r4", 7808, USUAL),
    family("i3en", 8 * GIB, &[(2, 29), (4, 58), (24, 234), (96, 737)]).metal(96),
    family("i4g i7i i8g", 8 * GIB, USUAL),
    family("i4i", 8 * GIB, &[(2, 29), (4, 58), (16, 234), (64, 737), (96, 437), (128, 737)]).metal(128),
    family("i7ie", 8 * GIB, &[(2, 29), (4, 58), (24, 234), (48, 394), (72, 737), (192, 394)]),
    family("im4gn inf2", 4 * GIB, USUAL),
    family("inf1", 2 * GIB, &[(4, 38), (24, 234), (96, 321)]),
    family("is4gen", 6 * GIB, USUAL),
    family("m4", 4 * GIB, &[(2, 20), (4, 58), (16, 234)]),
    family("m5zn", 4 * GIB, LARGE_FROM_48).metal(48),
    family("m8azn", 4 * GIB, AMD_8_FAST),
    family("p3dn", 8 * GIB, USUAL).gpus(&[(96, 8)]),
    family("p4d p4de", 12 * GIB, USUAL).gpus(&[(96, 8)]),
    family("trn1 trn1n", 4 * GIB, &[(8, 58), (128, 247)]),
    family("x2gd x8g", 16 * GIB, USUAL).metal(64),
    family("x2idn", 16 * GIB, USUAL).metal(128),
    family("x2iedn", 32 * GIB, USUAL).metal(128),
    family("x2iezn", 32 * GIB, LARGE_FROM_48).metal(48),
    family("x8aedz", 32 * GIB, AMD_8_FAST),
    family("x8i", 16 * GIB, INTEL_8),
    family("z1d", 8 * GIB, LARGE_FROM_48).metal(48),
];
