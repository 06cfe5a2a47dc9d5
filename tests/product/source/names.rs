//! Every argument name in a provider's source is one that its tables declare.

use std::collections::BTreeSet;

use poolwright_model::table::rows;
use poolwright_model::testing::dangling_references;
use poolwright_model::{Arg, Spec, Table, Type};
use poolwright_testkit::{Result, ensure};

use super::literals::{self, Literal, Usage};
use crate::providers::{PROVIDERS, Provider};

/// The functions that take an argument's name. Text with an underscore counts as a name wherever it stands.
const READERS: &[&str] = &[
    "at",
    "at_mut",
    "attribute",
    "cluster",
    "config",
    "get",
    "has",
    "ignores",
    "is_set",
    "number",
    "prior",
    "reported",
    "root",
];

/// The code that reads credentials, profiles and OAuth scopes, whose keys are in snake case too.
const OTHER_FORMATS: &[&str] = &["aks/src/sign_in/", "gke/src/sign_in/", "gke/src/scopes.rs", "eks/src/aws/source.rs"];

/// Text that looks like an argument's name and is none.
const OTHER_WORDS: &[&str] = &[
    // Azure's machine sizes, a default pool's name, and keys of replies.
    "a10_v5 a100_v4 h100_v5 nd96asr_v4 t4_v3 agentpool sizes subcode vm_family",
    // Parts from which names are put together.
    "cloud_billing iam_beta resource_manager service_usage ipv4_cidr_block secondary_range_name",
    "net.ipv4.tcp_ net.netfilter.nf_conntrack_ net.netfilter.nf_conntrack_tcp_timeout_ vm.dirty_",
    // Keys of an AWS profile.
    "endpoint_url ignore_configured_endpoint_urls max_attempts services sso_oidc",
    // Resources of hashicorp/aws that a node group names, and their arguments.
    "aws_iam_role assume_role_policy aws_subnet map_public_ip_on_launch",
    "aws_launch_template default_version latest_version update_default_version image_id user_data",
    "instance_type instance_requirements instance_market_options.market_type instance_initiated_shutdown_behavior",
    "hibernation_options.configured iam_instance_profile vpc_security_group_ids",
    "network_interfaces associate_public_ip_address security_groups subnet_id",
    // Values, files and keys of our own.
    "create_first delete_first google_beta node_group.tf node_pool.tf poolwright_desired_size snake_case",
];

fn other_words() -> impl Iterator<Item = &'static str> {
    OTHER_WORDS.iter().flat_map(|line| line.split(' '))
}

/// Each run of names in the path of an argument, as code reads from any block: `a.b.c` gives `b`, `b.c` and so on.
fn declared(provider: &Provider) -> BTreeSet<String> {
    let specs = Vec::from_iter(provider.specs().chain(provider.family.map(|family| family.cluster.spec)));
    let mut names = BTreeSet::new();
    for row in specs.iter().map(|spec| spec.args).chain([provider.settings]).flat_map(rows) {
        for name in row.arg.names() {
            let mut steps = Vec::from_iter(row.argument.split('.'));
            steps.pop();
            steps.push(name);
            names.extend((0..steps.len()).map(|start| steps[start..].join(".")));
        }
    }
    for spec in specs {
        let identity = spec.identity.into_iter().flat_map(|identity| [identity.required, identity.optional].concat());
        names.extend(identity.chain([spec.type_name]).map(str::to_owned));
    }
    names
}

fn is_name(Literal { file, text, usage }: &Literal) -> bool {
    let is_snake_case = text.starts_with(|first: char| first.is_ascii_lowercase())
        && text.chars().all(|letter| matches!(letter, 'a'..='z' | '0'..='9' | '_' | '.'));
    let is_read = matches!(usage, Usage::Call(function) if READERS.contains(&&**function));
    is_snake_case && (is_read || text.contains('_')) && !OTHER_FORMATS.iter().any(|start| file.starts_with(start))
}

/// Each crate's names, with those that it may use.
fn crates() -> Result<Vec<(Vec<Literal>, BTreeSet<String>)>> {
    let own = PROVIDERS.iter().map(|provider| (provider.name, declared(provider)));
    let crates = own.chain([("pool", PROVIDERS.iter().flat_map(declared).collect())]);
    crates.map(|(name, known)| Ok((literals::in_crate(name)?.into_iter().filter(is_name).collect(), known))).collect()
}

fn is_undeclared(literal: &Literal, declared: &BTreeSet<String>) -> bool {
    is_name(literal) && !declared.contains(&literal.text)
}

fn is_other_word(literal: &Literal) -> bool {
    other_words().any(|word| word == literal.text)
}

pub(super) fn in_code() -> Result<()> {
    let mut undeclared = Vec::new();
    for (literals, declared) in crates()? {
        undeclared.extend(literals.into_iter().filter(|literal| is_undeclared(literal, &declared)));
    }
    let stray = undeclared.iter().filter(|it| !is_other_word(it)).map(|it| format!("{}: {}", it.file, it.text));
    let stray = Vec::from_iter(stray).join("\n");
    ensure!(stray.is_empty(), "no table declares these; correct them, or list them in OTHER_WORDS:\n{stray}");
    let unused = Vec::from_iter(other_words().filter(|word| undeclared.iter().all(|it| it.text != *word)));
    ensure!(unused.is_empty(), "take these out of OTHER_WORDS: {unused:?}");
    Ok(())
}

pub(super) fn in_rows_and_rules() -> Result<()> {
    let mut dangling = Vec::from_iter(PROVIDERS.iter().flat_map(Provider::specs).flat_map(dangling_references));
    // AKS's default pool shares its rows with other pools, but is always Linux and so has no `os_type`.
    dangling.retain(|it| !(it.contains(": default_node_pool.") && it.ends_with(" names os_type")));
    ensure!(dangling.is_empty(), "these name no argument:\n{}", dangling.join("\n"));
    Ok(())
}

/// Misspells each name of the real source in turn, and then each kind of reference from one row to another.
pub(super) fn misspellings_are_found() -> Result<()> {
    let mut tried = 0;
    for (literals, declared) in crates()? {
        for literal in literals {
            let misspelt = Literal { text: format!("x{}", literal.text), ..literal };
            let is_found = is_undeclared(&misspelt, &declared) && !is_other_word(&misspelt);
            ensure!(is_found, "{}: {} would pass", misspelt.file, misspelt.text);
            tried += 1;
        }
    }
    ensure!(tried > 2_000, "only {tried} names were found");

    const fn text(name: &'static str) -> Arg {
        Arg::local(name, Type::Text, "")
    }
    const DISK: Table = &[text("size").follows(&["zone", "kind", "disk.kind", "*"]), text("kind").follows(&["zones"])];
    const TABLE: Table = &[
        text("zone").derived_from(&["disk.size", "size"]),
        Arg::local("disk", Type::Blocks(DISK), "").keyed_by(&["kind", "zone"]),
    ];
    let found = dangling_references(&Spec::new("test", "vm", 0, TABLE, ""));
    ensure!(found == ["vm: zone names size", "vm: disk names zone", "vm: disk.kind names zones"], "{found:?}");
    Ok(())
}
