//! Decides which resources move to Poolwright, and which provider configurations must follow them.
//!
//! Each upstream provider configuration that a moved resource uses gets a *counterpart*: a configuration of our
//! provider that is declared, copied, passed and inherited wherever the original is. So every resource keeps its
//! credentials.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use poolwright_hcl::{MergedBlock, Module, ModuleTree, ProviderRef};

use super::coverage::Coverage;
use super::eligibility::{self, Mentions, Unsupported};
use super::previous_run::PreviousRun;
use super::upstream::{Destination, ProviderConfig, ProviderPair, moved};

/// What is to be done in one module.
#[derive(Default)]
pub(crate) struct Routing<'a> {
    pub resources: Vec<ResourceRoute<'a>>,
    /// The provider configurations for which its resources, or the modules that it calls, need a counterpart.
    pub needs: BTreeSet<ProviderConfig>,
    /// By the name of a module call, its complete `providers` map, if that gains an entry.
    pub calls: BTreeMap<&'a str, BTreeMap<ProviderRef, ProviderRef>>,
}

pub(crate) struct ResourceRoute<'a> {
    pub type_name: &'a str,
    pub name: &'a str,
    pub block: MergedBlock<'a>,
    /// Our provider for its type.
    pub destination: Destination,
    pub decision: Decision,
}

pub(crate) enum Decision {
    Routed(ProviderRef),
    /// The user's own block already names Poolwright.
    Ours,
    /// It could be routed, but the adoption does not cover its provider.
    Uncovered,
    /// It stays with its present provider, for this reason.
    Stays(String),
    /// A previous run routed it, and it can no longer be routed, for this reason.
    WouldFallBack(String),
}

/// The provider configurations that can have no counterpart, each with the reason.
type Obstacles = BTreeMap<ProviderConfig, String>;

/// One routing for each module of the tree.
pub(crate) fn route<'a>(
    providers: &[Destination],
    tree: &'a ModuleTree,
    coverage: &Coverage,
    unsupported: Unsupported,
) -> Result<Vec<Routing<'a>>> {
    let calls: Vec<_> = tree.modules.iter().map(Module::calls).collect();
    let obstacles = obstacles(providers, tree, &calls)?;
    let modules = tree.modules.iter().zip(&obstacles);
    let mut routings = modules
        .map(|(module, obstacles)| route_resources(providers, module, obstacles, coverage, unsupported))
        .collect::<Result<Vec<_>>>()?;

    for call in &tree.calls {
        let (caller, callee) = (&tree.modules[call.caller], &tree.modules[call.callee]);
        let Some((&name, block)) = calls[call.caller].get_key_value(&*call.name) else { continue };
        let passed = block.passed_providers()?;
        for inner in routings[call.callee].needs.clone() {
            let Some(outer) = caller_config(providers, &inner, callee, caller, &passed) else { continue };
            let routing = &mut routings[call.caller];
            let counterpart = inner.counterpart(callee, "");
            // Only a configuration with no alias is inherited, and a counterpart may have an alias that its original
            // lacks.
            if outer.is_passed || counterpart.alias.is_some() {
                let map = routing.calls.entry(name).or_insert_with(|| passed.iter().cloned().collect());
                map.entry(counterpart).or_insert(outer.configuration.counterpart(caller, &outer.instance));
            }
            routing.needs.insert(outer.configuration);
        }
    }
    Ok(routings)
}

/// The caller's provider configuration that a called module receives, by inheritance or through `providers`.
struct CallerConfig {
    configuration: ProviderConfig,
    instance: String,
    is_passed: bool,
}

/// `None` if the called module has its own block for `inner`, or is passed a provider that is not upstream's.
fn caller_config(
    providers: &[Destination],
    inner: &ProviderConfig,
    callee: &Module,
    caller: &Module,
    passed: &[(ProviderRef, ProviderRef)],
) -> Option<CallerConfig> {
    match passed.iter().find(|(name, _)| ProviderConfig::named(providers, callee, name).as_ref() == Some(inner)) {
        Some((_, outer)) => {
            let configuration = ProviderConfig::named(providers, caller, outer)?;
            Some(CallerConfig { configuration, instance: outer.instance.clone(), is_passed: true })
        }
        None if inner.block(callee).is_some() => None,
        None => Some(CallerConfig { configuration: inner.clone(), instance: String::new(), is_passed: false }),
    }
}

/// For each module, the obstacles in its own provider blocks and in those that reach it from any caller.
fn obstacles(
    providers: &[Destination],
    tree: &ModuleTree,
    calls: &[BTreeMap<&str, MergedBlock>],
) -> Result<Vec<Obstacles>> {
    let mut all: Vec<Obstacles> = tree.modules.iter().map(|module| own_obstacles(providers, module)).collect();
    for call in tree.calls.iter().rev() {
        let (caller, callee) = (&tree.modules[call.caller], &tree.modules[call.callee]);
        let Some(block) = calls[call.caller].get(&*call.name) else { continue };
        let passed = block.passed_providers()?;
        let named = passed.iter().filter_map(|(name, _)| ProviderConfig::named(providers, callee, name));
        for inner in named.chain(ProviderConfig::defaults(providers)) {
            let outer = caller_config(providers, &inner, callee, caller, &passed);
            if let Some(reason) = outer.and_then(|outer| all[call.caller].get(&outer.configuration).cloned()) {
                all[call.callee].entry(inner).or_insert(reason);
            }
        }
    }
    Ok(all)
}

fn own_obstacles(providers: &[Destination], module: &Module) -> Obstacles {
    let configurations =
        ProviderConfig::declared(providers, module).into_keys().chain(ProviderConfig::defaults(providers));
    let obstacle = |configuration: ProviderConfig| {
        Some((configuration.clone(), eligibility::of_provider(module, &configuration)?))
    };
    configurations.filter_map(obstacle).collect()
}

fn route_resources<'a>(
    providers: &[Destination],
    module: &'a Module,
    obstacles: &Obstacles,
    coverage: &Coverage,
    unsupported: Unsupported,
) -> Result<Routing<'a>> {
    let (mut routing, previous) = (Routing::default(), PreviousRun::load(module));
    // A resource that has been deleted from the configuration needs its provider block until it is destroyed.
    let is_kept = |it: &ProviderConfig| previous.declares(&it.counterpart(module, "")) && !obstacles.contains_key(it);
    routing.needs.extend(ProviderConfig::declared(providers, module).into_keys().filter(is_kept));
    let (routed, mentions) = (previous.routed(), Mentions::find(providers, module));
    for ((type_name, name), block) in module.resources() {
        let Some((spec, destination)) = moved(providers, type_name) else { continue };
        let reference = block.provider()?.unwrap_or_else(|| {
            let implied = type_name.split('_').next().unwrap_or_default();
            ProviderRef { local_name: implied.into(), alias: None, instance: String::new() }
        });
        let source = module.source_of(&reference.local_name);
        let decision = match ProviderConfig::named(providers, module, &reference) {
            None if ProviderPair::is_ours(&source) => Decision::Ours,
            None => Decision::Stays(format!("its provider is {source:?}, for which Poolwright does not stand in")),
            Some(configuration) => {
                match obstacles
                    .get(&configuration)
                    .cloned()
                    .or_else(|| eligibility::of_resource(&mentions, spec, name, &block, unsupported))
                {
                    Some(reason) if routed.contains(&(type_name, name)) => Decision::WouldFallBack(reason),
                    Some(reason) => Decision::Stays(reason),
                    None if !coverage.covers(destination) && routed.contains(&(type_name, name)) => {
                        Decision::WouldFallBack(format!("`--without {}` leaves it out", destination.name))
                    }
                    None if !coverage.covers(destination) => Decision::Uncovered,
                    None => {
                        let counterpart = configuration.counterpart(module, &reference.instance);
                        routing.needs.insert(configuration);
                        Decision::Routed(counterpart)
                    }
                }
            }
        };
        routing.resources.push(ResourceRoute { type_name, name, block, destination, decision });
    }
    Ok(routing)
}
