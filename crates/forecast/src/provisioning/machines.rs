//! The machines that meet some requirements: how much room the largest has, and which one some pods would get.

use super::Provisioner;
use super::machine_keys::{MachineKey, are_compatible, current_key};
use super::machine_names::{FREE_MIB_PER_CPU, MachineClass, MachineName, amazon_class, azure_class};
use crate::estimate::Bound;
use crate::labels::{Operator, Requirement};
use crate::resources::{Amounts, CPU, GPU, MEBIBYTE, MEMORY, ResourceIndex, WHOLE};
use crate::snapshot::Node;
use crate::{Snapshot, Span};

/// The worst-case size of the smallest machine, when nothing gives its size.
const UNKNOWN_CPUS: u64 = 128;
const UNKNOWN_GPUS: i64 = 8;

pub(crate) struct Machines {
    /// The room on the largest machine.
    pub room: Amounts,
    /// The part of `room` that follows from the requirements alone, without a live node as evidence.
    sure_room: Amounts,
    /// The allocatable and the capacity of each kind of live node that meets the requirements, smallest first.
    live_sizes: Vec<(Amounts, Amounts)>,
    sizes: Sizes,
    gpus: Option<ResourceIndex>,
    bound: Bound,
}

/// What requirements tell of a machine's size, at one [`Bound`].
struct Sizes {
    cpus: Span,
    memory_mib: Span,
    /// The most memory that pods are sure to find, where machines are named.
    free_mib: Option<u64>,
    /// The numbers of CPUs that each list of sizes allows, in order.
    steps: Vec<Vec<u64>>,
    mib_per_cpu: u64,
    is_special: bool,
}

fn thousandths(amount: u64, unit: i64) -> i64 {
    Span::exactly(amount).at(Bound::Most, unit)
}

/// Machine sizes double within a family, so there is always one at a power of two.
fn doubled_up(amount: u64) -> u64 {
    amount.checked_next_power_of_two().unwrap_or(u64::MAX)
}

fn doubled_down(amount: u64) -> u64 {
    amount.checked_ilog2().map_or(0, |power| 1 << power)
}

fn narrow(span: &mut Span, least: u64, most: u64) {
    *span = Span { least: span.least.max(least), most: span.most.min(most) };
}

impl Sizes {
    fn of(snapshot: &Snapshot, requirements: &[&Requirement], bound: Bound) -> Self {
        let (cpus, memory_mib, steps) = (Span::UNKNOWN, Span::UNKNOWN, Vec::new());
        let mut this = Self { cpus, memory_mib, free_mib: None, steps, mib_per_cpu: 4096, is_special: false };
        for requirement in requirements {
            let on_its_key = requirements.iter().filter(|it| current_key(&it.key) == current_key(&requirement.key));
            let listed = requirement.values.iter().map(|value| &**value);
            let listed = listed.filter(|value| on_its_key.clone().all(|it| it.accepts(Some(value))));
            match (MachineKey::of(&requirement.key), requirement.operator) {
                (Some(key @ (MachineKey::Cpus | MachineKey::MemoryMib)), _) => {
                    this.add_numbers(key, requirement, listed.filter_map(|it| it.parse().ok()).collect(), bound);
                }
                (Some(MachineKey::Name), Operator::In) => this.add_names(snapshot, listed.collect(), bound),
                (Some(MachineKey::AzureFamily | MachineKey::AzureSeries), Operator::In) => {
                    this.add_families(&Vec::from_iter(listed.map(azure_class)), bound);
                }
                (Some(MachineKey::AmazonCategory | MachineKey::AmazonFamily), Operator::In) => {
                    this.add_families(&Vec::from_iter(listed.map(amazon_class)), bound);
                }
                (Some(MachineKey::Accelerator), _) if !requirement.accepts(None) && !requirement.accepts(Some("0")) => {
                    this.add_families(&[MachineClass::Special], bound);
                }
                (Some(MachineKey::Accelerator), Operator::Exists) => this.add_families(&[MachineClass::Special], bound),
                _ => {}
            }
        }
        this
    }

    fn add_numbers(&mut self, key: MachineKey, requirement: &Requirement, mut listed: Vec<u64>, bound: Bound) {
        listed.sort_unstable();
        let limit = requirement.values.first().and_then(|value| value.parse::<u64>().ok());
        let span = if key == MachineKey::Cpus { &mut self.cpus } else { &mut self.memory_mib };
        match (requirement.operator, limit, bound) {
            (Operator::In, ..) => {
                narrow(span, listed.first().copied().unwrap_or(0), listed.last().copied().unwrap_or(0));
                self.steps.extend((key == MachineKey::Cpus).then_some(listed));
            }
            (Operator::Gt, Some(limit), _) => narrow(span, limit.saturating_add(1), u64::MAX),
            (Operator::Lt, Some(limit), Bound::Most) => narrow(span, 0, limit.saturating_sub(1)),
            (Operator::Lt, Some(limit), Bound::Least) => narrow(span, 0, doubled_down(limit.saturating_sub(1))),
            _ => {}
        }
    }

    fn add_names(&mut self, snapshot: &Snapshot, names: Vec<&str>, bound: Bound) {
        // A live node of the type tells its size, though not what this provisioner's nodes reserve.
        let memory_of = |node: &Node| (node.capacity.memory.0 / MEBIBYTE).unsigned_abs();
        let live = |name| snapshot.node_of_machine_type(name).filter(|it| it.capacity.cpu.0 > 0 && memory_of(it) > 0);
        let machines = names.iter().map(|name| match live(name) {
            Some(node) => {
                let cpus = Some(Span::exactly((node.capacity.cpu.0 / WHOLE).unsigned_abs()));
                MachineName { cpus, free_mib: memory_of(node) / 3 * 2, ..MachineName::parse(name) }
            }
            None => MachineName::parse(name),
        });
        let machines: Vec<_> = machines.collect();
        let known = || machines.iter().filter_map(|machine| machine.cpus);
        // The fewer CPUs a machine has, the less it takes of a limit.
        let mut steps: Vec<_> = known().map(|cpus| if bound == Bound::Most { cpus.least } else { cpus.most }).collect();
        steps.sort_unstable();
        if bound == Bound::Least {
            self.add_classes(&Vec::from_iter(machines.iter().map(|machine| machine.class)));
            self.is_special |= steps.is_empty();
            let free_mib = machines.iter().map(|machine| machine.free_mib).max();
            self.free_mib = self.free_mib.into_iter().chain(free_mib).min();
            narrow(&mut self.cpus, 0, known().map(|cpus| cpus.least).max().unwrap_or(1));
        } else if steps.len() == names.len() {
            narrow(&mut self.cpus, 0, known().map(|cpus| cpus.most).max().unwrap_or(0));
            let memory = names.iter().map(|name| live(name).map_or(Span::UNKNOWN, |it| Span::exactly(memory_of(it))));
            let least = memory.clone().map(|it| it.least).min().unwrap_or(0);
            narrow(&mut self.memory_mib, least, memory.map(|it| it.most).max().unwrap_or(0));
        } else {
            return;
        }
        self.steps.extend((!steps.is_empty()).then_some(steps));
    }

    fn add_families(&mut self, classes: &[MachineClass], bound: Bound) {
        if bound == Bound::Least {
            self.add_classes(classes);
            if !classes.iter().any(|class| matches!(class, MachineClass::General | MachineClass::Memory)) {
                narrow(&mut self.cpus, 0, if classes.contains(&MachineClass::Small) { 8 } else { 4 });
            }
        }
    }

    fn add_classes(&mut self, classes: &[MachineClass]) {
        self.is_special |= classes.iter().all(|class| *class == MachineClass::Special);
        if !classes.iter().any(|class| matches!(class, MachineClass::Small | MachineClass::General)) {
            self.mib_per_cpu = 8192;
        }
    }

    /// The kubelet keeps a share of a machine's CPUs and memory.
    fn cap(&self, room: &mut Amounts, bound: Bound) {
        let (cpus, mib) = (self.cpus.most, self.memory_mib.most);
        let (millicpus, mib) = match bound {
            Bound::Most => (cpus.saturating_mul(1000), mib),
            Bound::Least => {
                // A name says more of the memory than its number of CPUs does.
                let by_cpus = self.free_mib.unwrap_or(cpus.saturating_mul(FREE_MIB_PER_CPU));
                (cpus.saturating_mul(900).min(mib.saturating_mul(900) / self.mib_per_cpu), by_cpus.min(mib / 10 * 7))
            }
        };
        room.set(CPU, room.get(CPU).min(thousandths(millicpus, 1)));
        room.set(MEMORY, room.get(MEMORY).min(thousandths(mib, MEBIBYTE)));
    }

    /// The smallest CPU count from `cpus` up that every list reaches. A list that ends lower gives its last. `None`
    /// without a list.
    fn step_from(&self, cpus: u64) -> Option<u64> {
        self.steps.iter().filter_map(|steps| steps.iter().find(|it| **it >= cpus).or(steps.last())).max().copied()
    }
}

impl Machines {
    /// `asked` is what a pod asks of the machine.
    pub(crate) fn of(snapshot: &Snapshot, provisioner: &Provisioner, asked: &[Requirement], bound: Bound) -> Self {
        let sizes = Sizes::of(snapshot, &Vec::from_iter(provisioner.requirements.iter().chain(asked)), bound);
        let mut room = Amounts::default();
        if bound == Bound::Most || are_compatible(asked, &provisioner.requirements) {
            room = provisioner.room.clone();
            sizes.cap(&mut room, bound);
        }
        let room_with =
            |allocatable: &Amounts| snapshot.room_of(&Node { allocatable: allocatable.clone(), ..Node::default() });
        let sure_room = room_with(&room);
        let mut live_sizes = Vec::new();
        for node in provisioner.live_nodes.iter().filter(|node| asked.iter().all(|it| it.matches(&node.labels))) {
            room.raise_to(&node.allocatable);
            let mut whole = node.allocatable.clone();
            [CPU, MEMORY].into_iter().for_each(|it| whole.set(it, whole.get(it).max(node.capacity.of(it))));
            live_sizes.push((room_with(&node.allocatable), whole));
        }
        live_sizes.sort_unstable();
        live_sizes.dedup();
        Self { room, sure_room, live_sizes, sizes, gpus: snapshot.resources.find(GPU), bound }
    }

    /// The capacity of the machine that these requests, DaemonSet pods included, would get. `None` if none fits.
    pub(crate) fn needed_for(&self, requests: &Amounts) -> Option<Amounts> {
        let (sizes, mut machine) = (&self.sizes, requests.clone());
        let millicpus = requests.get(CPU).max(0).unsigned_abs();
        if self.bound == Bound::Most {
            let cpus = sizes.step_from(millicpus.div_ceil(1000)).unwrap_or(1).max(sizes.cpus.least);
            machine.set(CPU, requests.get(CPU).max(thousandths(cpus, WHOLE)));
            machine.set(MEMORY, requests.get(MEMORY).max(thousandths(sizes.memory_mib.least, MEBIBYTE)));
            return Some(machine);
        }
        let live_sizes = self.live_sizes.iter().find(|(room, _)| room.covers(requests));
        if !self.sure_room.covers(requests) || (sizes.is_special && live_sizes.is_some()) {
            return live_sizes.map(|(_, whole)| whole.clone());
        }
        // The next general-purpose size, of which the kubelet leaves nine tenths of the CPUs and most of the memory.
        let mib = (requests.get(MEMORY).max(0) / MEBIBYTE).unsigned_abs();
        let cpus = (millicpus / 900).max(mib / (4096 / 5 * 4)).max(1) + 1;
        // A floor on memory may be met by a family with as little as 2 GiB for each CPU.
        let cpus = cpus.max(sizes.cpus.least).max(sizes.memory_mib.least.div_ceil(2048));
        let unlisted = doubled_up(if sizes.is_special { cpus.max(UNKNOWN_CPUS) } else { cpus });
        let cpus = sizes.step_from(cpus).unwrap_or(unlisted);
        machine.set(CPU, thousandths(cpus, WHOLE));
        machine.set(MEMORY, thousandths(cpus.saturating_mul(sizes.mib_per_cpu), MEBIBYTE).max(requests.get(MEMORY)));
        self.gpus.filter(|_| sizes.is_special).into_iter().for_each(|gpus| machine.set(gpus, UNKNOWN_GPUS * WHOLE));
        Some(machine)
    }
}
