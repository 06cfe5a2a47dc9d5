//! Hand-over leaves no trace. Upstream applies every argument of the tables in every spelling, and our first plan
//! must be empty, warn of nothing, and keep each value in an output of the whole resource.

pub(crate) mod resource_config;
pub(crate) mod spelling;
mod traces;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use poolwright_model::{Json, Spec};
use poolwright_testkit::{
    Context, Engine, ProviderSet, Result, Trial, UPSTREAMS, Upstream, Workspace, ensure, folders, test,
};

use self::resource_config::ResourceConfig;
use self::spelling::{Slot, Spelling, fill_blank_blocks, respell, slots};
use crate::differences::{Difference, Differences};
use crate::repository;

/// The upstream providers spend most of their time sleeping between polls.
const PARALLELISM: &str = "-parallelism=100";
/// How deep the tables' blocks nest.
const DEEPEST: usize = 7;
/// Arguments that identify or protect an object, and keep their values from the parity cases.
const IDENTIFYING: [&str; 5] = ["name", "node_group_name", "project", "location", "deletion_protection"];

pub(crate) fn tests() -> impl IntoIterator<Item = Trial> {
    let clouds = [
        (&UPSTREAMS[0], poolwright_aks::RESOURCES),
        (&UPSTREAMS[1], poolwright_gke::RESOURCES),
        (&UPSTREAMS[3], poolwright_eks::RESOURCES),
    ];
    clouds.map(|(upstream, specs)| {
        test(&format!("hand_over::tables::{}", upstream.ours), move || hand_over(upstream, specs))
    })
}

/// The generated configuration.
#[derive(Default)]
struct Batch {
    /// Each generated resource, with its original configuration from the parity case.
    resources: Vec<(ResourceConfig, Json)>,
    /// The arguments that upstream has. The parity cases set every one of them.
    arguments: BTreeSet<String>,
    /// The spellings that upstream or the cloud rejects, each with its argument.
    refused: BTreeSet<(String, Spelling)>,
}

impl Batch {
    fn generate(upstream: &Upstream, specs: &[&'static Spec], unwritable: &[Difference]) -> Result<Self> {
        let mut batch = Self::default();
        let mut cases = Vec::new();
        for (_, folder) in folders(&repository().join("tests/parity").join(upstream.ours))? {
            cases.push([resource_config::read(&folder, specs, false)?, resource_config::read(&folder, specs, true)?]);
        }
        for resource in cases.iter().flatten().flatten() {
            let set = slots(resource).into_iter().filter(|slot| slot.is_set);
            batch.arguments.extend(set.map(|slot| slot.argument));
        }
        for [created, updated] in &cases {
            batch.add(created, Spelling::Other, |_| false, unwritable);
            batch.add(updated, Spelling::Other, |_| false, unwritable);
            let is_leaf = |slot: &Slot| slot.arg.ty.table().is_none();
            for spelling in [Spelling::Omitted, Spelling::Zero, Spelling::Default] {
                batch.add(updated, spelling, |slot| is_leaf(slot) && slot.is_set, unwritable);
            }
            // Modules also pass zeros and defaults for the arguments that they do not use.
            for spelling in [Spelling::Zero, Spelling::Default] {
                batch.add(created, spelling, is_leaf, unwritable);
            }
            for depth in 1..=DEEPEST {
                let is_due = |slot: &Slot| slot.arg.ty.table().is_some() && slot.depth() == depth;
                batch.add(updated, Spelling::Omitted, is_due, unwritable);
            }
        }
        Ok(batch)
    }

    /// Adds a respelt copy of a case, under names of its own. A resource that shows nothing new is left out.
    fn add(
        &mut self,
        case: &[ResourceConfig],
        spelling: Spelling,
        is_due: impl Fn(&Slot) -> bool,
        unwritable: &[Difference],
    ) {
        let suffix = self.resources.len();
        let mut known = self.written();
        let mut copies = Vec::new();
        for original in case {
            let mut copy = ResourceConfig { label: format!("{}{suffix}", original.label), ..original.clone() };
            let mut text = copy.config.to_string();
            for other in case {
                text = text.replace(&format!("{}.", other.address()), &format!("{}{suffix}.", other.address()));
            }
            copy.config = serde_json::from_str(&text).unwrap_or_default();
            for key in ["name", "account_id", "node_group_name"] {
                if let Some(name) = copy.config[key].as_str().filter(|_| !copy.spec.type_name.ends_with("node_pool")) {
                    copy.config[key] = format!("{name}{suffix}").into();
                }
            }
            let base = copy.config.clone();
            let is_listed = |slot: &Slot| {
                unwritable.iter().any(|it| it.covers(&format!("{}.{spelling:?}", slot.argument).to_lowercase()))
            };
            let listed = slots(&copy).into_iter().filter(is_listed).map(|slot| slot.argument).collect::<Vec<_>>();
            let refused = respell(&mut copy, spelling, |slot| {
                let is_identifying = slot.depth() == 1 && IDENTIFYING.contains(&slot.arg.name);
                // GKE's default machine type takes no GPU.
                let carries_gpus = slot.arg.name == "machine_type"
                    && base.pointer(&format!("{}/guest_accelerator", slot.body)).is_some();
                is_due(slot)
                    && !is_identifying
                    && !carries_gpus
                    && !is_listed(slot)
                    && self.arguments.contains(&slot.argument)
            });
            let crashes = |block: &str| unwritable.iter().any(|it| it.covers(&format!("{block}.empty")));
            let restored = fill_blank_blocks(&mut copy, &base, crashes).into_iter().map(|slot| slot.argument);
            self.refused.extend(refused.into_iter().chain(listed).chain(restored).map(|argument| (argument, spelling)));
            let before = known.len();
            known.extend(spellings(&copy));
            let is_wanted = known.len() > before || matches!(spelling, Spelling::Zero | Spelling::Default);
            copies.push((copy, base, is_wanted));
        }
        let needed = String::from_iter(copies.iter().filter(|it| it.2).map(|it| it.0.config.to_string()));
        let copies = copies.into_iter().filter(|(copy, _, is_wanted)| *is_wanted || needed.contains(&copy.address()));
        self.resources.extend(copies.map(|(copy, base, _)| (copy, base)));
    }

    fn written(&self) -> BTreeSet<(String, Spelling)> {
        self.resources.iter().flat_map(|(resource, _)| spellings(resource)).collect()
    }

    /// Reverts each spelling that upstream's `validate` rejects, until it rejects none.
    fn fit_to_upstream(&mut self, workspace: &Workspace) -> Result<()> {
        let mut suspects = self.hcl(|_| true);
        loop {
            workspace.write("main.tf", suspects)?;
            let run = workspace.run(&["validate", "-json"])?;
            let errors = Vec::from_iter(run.errors().map(ToString::to_string));
            if errors.is_empty() {
                run.ok()?;
                return workspace.write("main.tf", self.hcl(|_| true));
            }
            let reverted = errors.iter().filter(|error| self.revert_rejected(error)).count();
            let errors = errors.join("\n");
            ensure!(reverted > 0, "upstream refuses what the parity cases have:\n{errors}");
            // The engine skips a pool whose cluster has an error.
            let is_named = |it: &&(ResourceConfig, Json)| errors.contains(&format!("# {} ", it.0.address()));
            let named = Vec::from_iter(self.resources.iter().filter(is_named).map(|it| it.0.address()));
            suspects = self.hcl(|resource| {
                let text = resource.hcl();
                named.iter().any(|address| *address == resource.address() || text.contains(&format!("{address}.")))
            });
        }
    }

    /// The resources that `is_due` picks, and the clusters of those that are pools.
    fn hcl(&self, is_due: impl Fn(&ResourceConfig) -> bool) -> String {
        let all = || self.resources.iter().map(|(resource, _)| resource);
        let due = String::from_iter(all().filter(|it| is_due(it)).map(ResourceConfig::hcl));
        let named = all().filter(|it| !is_due(it) && due.contains(&format!("{}.", it.address())));
        String::from_iter(named.map(ResourceConfig::hcl)) + &due
    }

    /// Restores the argument that an error points at, else those that it names, else those in its block. Returns
    /// whether there were any.
    fn revert_rejected(&mut self, error: &str) -> bool {
        let comment = error.rsplit_once("# ").map_or("", |(_, comment)| comment);
        let (address, pointer) = comment.split_once(' ').unwrap_or((comment, ""));
        let Some((resource, base)) = self.resources.iter_mut().find(|it| it.0.address() == address) else {
            return false;
        };
        let mut edited = slots(resource);
        edited.retain(|slot| match slot.arg.ty.table() {
            Some(_) => slot.get(&resource.config).is_null() && !slot.get(base).is_null(),
            None => slot.get(&resource.config) != slot.get(base),
        });
        let words = Vec::from_iter(error.split(|c: char| !(c.is_alphanumeric() || "_.".contains(c))));
        let clues: [&dyn Fn(&Slot) -> bool; 4] = [
            &|slot| slot.pointer() == pointer,
            &|slot| words.contains(&&slot.pointer().replace('/', ".")[1..]),
            &|slot| slot.body.trim_end_matches("/0") == pointer && words.contains(&slot.arg.name),
            &|slot| !pointer.is_empty() && slot.body.starts_with(pointer),
        ];
        let Some(clue) = clues.into_iter().find(|clue| edited.iter().any(clue)) else { return false };
        edited.retain(clue);
        for slot in &edited {
            self.refused.extend(slot.spellings(&resource.config).into_iter().map(|it| (slot.argument.clone(), it)));
            slot.set(&mut resource.config, slot.get(base).clone());
        }
        true
    }

    /// The spellings that are neither written nor refused.
    fn gaps(&self) -> BTreeSet<String> {
        let written = self.written();
        let all = self.resources.iter().flat_map(|(resource, _)| slots(resource));
        let due = all.filter(|slot| self.arguments.contains(&slot.argument));
        let due = due.filter(|slot| slot.depth() > 1 || !IDENTIFYING.contains(&slot.arg.name));
        let pairs = due.flat_map(|slot| {
            let possible = [Spelling::Omitted, Spelling::Zero, Spelling::Default].into_iter();
            possible.filter(|it| slot.spelt(*it).is_some()).map(|it| (slot.argument.clone(), it)).collect::<Vec<_>>()
        });
        let missing = pairs.filter(|pair| !written.contains(pair) && !self.refused.contains(pair));
        missing.map(|(argument, spelling)| format!("{argument} as {spelling:?}")).collect()
    }
}

fn spellings(resource: &ResourceConfig) -> Vec<(String, Spelling)> {
    let of = |slot: Slot| slot.spellings(&resource.config).into_iter().map(move |it| (slot.argument.clone(), it));
    slots(resource).into_iter().flat_map(of).collect()
}

fn hand_over(upstream: &Upstream, specs: &[&'static Spec]) -> Result<()> {
    let allowed = Differences::of(upstream.ours)?;
    let workspace = Workspace::new(Engine::Tofu)?;
    crate::parity::add_prerequisites(&workspace.sandbox)?;
    workspace.serve_with(ProviderSet::Upstream);
    let mut batch = Batch::generate(upstream, specs, &allowed.unwritable)?;
    batch.fit_to_upstream(&workspace)?;
    let gaps = batch.gaps();
    ensure!(gaps.is_empty(), "never written:\n{}", Vec::from_iter(gaps).join("\n"));
    let written = batch.written().into_iter().filter(|(argument, _)| batch.arguments.contains(argument)).count();
    let (resources, arguments) = (batch.resources.len(), batch.arguments.len());
    eprintln!("{}: {resources} resources hold {written} spellings of {arguments} arguments", upstream.ours);

    let state_file = workspace.dir().join("terraform.tfstate");
    let applied = workspace.run(&["apply", "-auto-approve", "-json", PARALLELISM])?;
    let errors = Vec::from_iter(applied.errors().map(ToString::to_string));
    ensure!(errors.is_empty(), "upstream could not apply:\n{}\n{}", applied.stderr, errors.join("\n"));
    let after_apply = fs::read(&state_file)?;
    workspace.run(&["apply", "-refresh-only", "-auto-approve", "-json", PARALLELISM])?.ok()?;
    let after_refresh = fs::read(&state_file)?;

    workspace.serve_with(ProviderSet::Ours);
    let mut report = BTreeMap::new();
    for (when, state) in [("applied", after_apply), ("refreshed", after_refresh)] {
        fs::write(&state_file, state)?;
        for (argument, trace) in traces::of_first_plan(&workspace, specs).context(when)? {
            report.entry(argument).or_insert(format!("{trace}, once upstream had {when}"));
        }
    }
    let listed = Vec::from_iter(allowed.hand_over.iter().flat_map(|listed| &listed.paths));
    let stale = Vec::from_iter(listed.iter().filter(|path| !report.keys().any(|argument| argument.ends_with(**path))));
    report.retain(|argument, _| !listed.iter().any(|path| argument.ends_with(*path)));
    let lines = Vec::from_iter(report.iter().map(|(argument, trace)| format!("{argument}: {trace}")));
    ensure!(lines.is_empty(), "{}", lines.join("\n"));
    ensure!(stale.is_empty(), "these exceptions are not needed: {stale:?}");
    Ok(())
}
