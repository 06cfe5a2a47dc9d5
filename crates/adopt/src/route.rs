//! Deciding which resources move to Poolwright, and which provider configurations must follow them.
//!
//! Each upstream configuration that a moved resource uses gets a twin, which is declared, copied, passed and inherited
//! wherever the original is. So every resource keeps the credentials that it has today.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use poolwright_hcl::{Merged, Module, Reference, Tree};

use super::earlier::Earlier;
use super::fitness::{self, Mentions, Unsupported};
use super::scope::Scope;
use super::upstream::{Configuration, Destination, Upstream, moved};

/// What is to be done in one module.
#[derive(Default)]
pub struct Routing<'a> {
    pub resources: Vec<Resource<'a>>,
    /// The configurations that its resources or its callees need a twin of.
    pub needs: BTreeSet<Configuration>,
    /// The `providers` maps that gain an entry, whole, by the name of the call.
    pub calls: BTreeMap<&'a str, BTreeMap<Reference, Reference>>,
}

pub struct Resource<'a> {
    pub type_name: &'a str,
    pub name: &'a str,
    pub block: Merged<'a>,
    /// The provider of ours that has its type.
    pub destination: Destination,
    pub verdict: Verdict,
}

pub enum Verdict {
    Routed(Reference),
    /// Its own text already names Poolwright.
    Ours,
    /// It could be routed, but the adoption does not cover its provider.
    Uncovered,
    /// It stays where it is, for this reason.
    Left(String),
    /// An earlier run routed it, and now it cannot be, for this reason.
    Slipping(String),
}

/// The configurations that can have no twin, and why.
type Obstacles = BTreeMap<Configuration, String>;

/// One routing for each module of the tree.
pub fn route<'a>(
    providers: &[Destination],
    tree: &'a Tree,
    scope: &Scope,
    unsupported: Unsupported,
) -> Result<Vec<Routing<'a>>> {
    let calls: Vec<_> = tree.modules.iter().map(Module::calls).collect();
    let obstacles = obstacles(providers, tree, &calls)?;
    let modules = tree.modules.iter().zip(&obstacles);
    let mut routings = modules
        .map(|(module, obstacles)| route_resources(providers, module, obstacles, scope, unsupported))
        .collect::<Result<Vec<_>>>()?;

    for call in &tree.calls {
        let (caller, callee) = (&tree.modules[call.caller], &tree.modules[call.callee]);
        let Some((&name, block)) = calls[call.caller].get_key_value(&*call.name) else { continue };
        let passed = block.passed_providers()?;
        for inner in routings[call.callee].needs.clone() {
            let Some(outer) = supply(providers, &inner, callee, caller, &passed) else { continue };
            let routing = &mut routings[call.caller];
            let twin = inner.twin(callee, "");
            // Only a configuration with no alias is inherited, and a twin may have one that its original lacks.
            if outer.is_passed || twin.alias.is_some() {
                let map = routing.calls.entry(name).or_insert_with(|| passed.iter().cloned().collect());
                map.entry(twin).or_insert(outer.configuration.twin(caller, &outer.instance));
            }
            routing.needs.insert(outer.configuration);
        }
    }
    Ok(routings)
}

/// Where a callee gets one of its configurations from.
struct Supply {
    configuration: Configuration,
    instance: String,
    is_passed: bool,
}

/// `None` if the callee configures it itself.
fn supply(
    providers: &[Destination],
    inner: &Configuration,
    callee: &Module,
    caller: &Module,
    passed: &[(Reference, Reference)],
) -> Option<Supply> {
    match passed.iter().find(|(name, _)| Configuration::named(providers, callee, name).as_ref() == Some(inner)) {
        Some((_, outer)) => {
            let configuration = Configuration::named(providers, caller, outer)?;
            Some(Supply { configuration, instance: outer.instance.clone(), is_passed: true })
        }
        None if inner.block(callee).is_some() => None,
        None => Some(Supply { configuration: inner.clone(), instance: String::new(), is_passed: false }),
    }
}

/// For each module, the obstacles in its own provider blocks and in those that reach it from any caller.
fn obstacles(providers: &[Destination], tree: &Tree, calls: &[BTreeMap<&str, Merged>]) -> Result<Vec<Obstacles>> {
    let mut all: Vec<Obstacles> = tree.modules.iter().map(|module| own_obstacles(providers, module)).collect();
    for call in tree.calls.iter().rev() {
        let (caller, callee) = (&tree.modules[call.caller], &tree.modules[call.callee]);
        let Some(block) = calls[call.caller].get(&*call.name) else { continue };
        let passed = block.passed_providers()?;
        let named = passed.iter().filter_map(|(name, _)| Configuration::named(providers, callee, name));
        for inner in named.chain(Configuration::defaults(providers)) {
            let outer = supply(providers, &inner, callee, caller, &passed);
            if let Some(reason) = outer.and_then(|outer| all[call.caller].get(&outer.configuration).cloned()) {
                all[call.callee].entry(inner).or_insert(reason);
            }
        }
    }
    Ok(all)
}

fn own_obstacles(providers: &[Destination], module: &Module) -> Obstacles {
    let configurations =
        Configuration::declared(providers, module).into_keys().chain(Configuration::defaults(providers));
    let obstacle =
        |configuration: Configuration| Some((configuration.clone(), fitness::of_provider(module, &configuration)?));
    configurations.filter_map(obstacle).collect()
}

fn route_resources<'a>(
    providers: &[Destination],
    module: &'a Module,
    obstacles: &Obstacles,
    scope: &Scope,
    unsupported: Unsupported,
) -> Result<Routing<'a>> {
    let (mut routing, earlier) = (Routing::default(), Earlier::load(module));
    // A resource that has been deleted from the configuration needs its provider block until it is destroyed.
    let is_kept = |it: &Configuration| earlier.declares(&it.twin(module, "")) && !obstacles.contains_key(it);
    routing.needs.extend(Configuration::declared(providers, module).into_keys().filter(is_kept));
    let (routed, mentions) = (earlier.routed(), Mentions::find(providers, module));
    for ((type_name, name), block) in module.resources() {
        let Some((spec, destination)) = moved(providers, type_name) else { continue };
        let reference = block.provider()?.unwrap_or_else(|| {
            let implied = type_name.split('_').next().unwrap_or_default();
            Reference { local_name: implied.into(), alias: None, instance: String::new() }
        });
        let source = module.source_of(&reference.local_name);
        let verdict = match Configuration::named(providers, module, &reference) {
            None if Upstream::is_ours(&source) => Verdict::Ours,
            None => Verdict::Left(format!("its provider is {source:?}, for which Poolwright does not stand in")),
            Some(configuration) => {
                match obstacles
                    .get(&configuration)
                    .cloned()
                    .or_else(|| fitness::of_resource(&mentions, spec, name, &block, unsupported))
                {
                    Some(reason) if routed.contains(&(type_name, name)) => Verdict::Slipping(reason),
                    Some(reason) => Verdict::Left(reason),
                    None if !scope.covers(destination) && routed.contains(&(type_name, name)) => {
                        Verdict::Slipping(format!("`--without {}` leaves it out", destination.name))
                    }
                    None if !scope.covers(destination) => Verdict::Uncovered,
                    None => {
                        let twin = configuration.twin(module, &reference.instance);
                        routing.needs.insert(configuration);
                        Verdict::Routed(twin)
                    }
                }
            }
        };
        routing.resources.push(Resource { type_name, name, block, destination, verdict });
    }
    Ok(routing)
}
