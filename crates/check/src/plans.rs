//! The steps of `poolwright check`, from the plans' files to the report.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use poolwright_hcl::display_path;

use super::codes::INCOMPLETE;
use super::configuration::FolderSearch;
use super::contexts::Contexts;
use super::gate::{Gate, GateOptions};
use super::policy::Policy;
use super::report::{Assessment, Checked, Report};
use super::resource::{self, PlannedAction};
use super::resource_types::ResourceTypes;
use super::{across_plans, assess, clusters, forecasts, input, locations};

/// The arguments of `poolwright check`. Error messages refer to them by their flags.
pub struct CheckOptions {
    /// Files with the output of `show -json`. `-` is standard input.
    pub plans: Vec<PathBuf>,
    /// The kubeconfig files, to be merged. With `None`, no cluster is read and nothing is forecast.
    pub kubeconfig: Option<Vec<PathBuf>>,
    /// The only context to read. With `None`, each cluster's own is looked for.
    pub context: Option<String>,
    /// The folder that was planned. With `None`, it is looked for around each plan.
    pub dir: Option<PathBuf>,
    /// `TF_DATA_DIR`, relative to that folder.
    pub data_dir: PathBuf,
    /// The names of generated configuration files, which no finding should point into.
    pub ignored_files: &'static [&'static str],
    /// Which findings fail, and which are waived.
    pub gate: GateOptions,
}

/// Checks the plans, and returns what `finish` makes of the report.
///
/// `finish` runs while the plans are still in memory, so that a command can exit there: freeing a large plan value by
/// value takes noticeable time.
pub fn check_plans<T>(
    options: &CheckOptions,
    types: &ResourceTypes,
    finish: impl FnOnce(&Report) -> Result<T>,
) -> Result<T> {
    // Globs that overlap name a plan twice.
    let mut seen = HashSet::new();
    let is_new = |path: &&Path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_path_buf()));
    let paths: Vec<&Path> = options.plans.iter().map(PathBuf::as_path).filter(is_new).collect();
    let files = for_each_plan(&paths, |plan| input::read(paths[plan]))?;
    let texts: Vec<_> = files.iter().map(|bytes| encoding_rs::UTF_8.decode(bytes)).collect();
    let documents = for_each_plan(&paths, |plan| input::parse(&texts[plan].0, texts[plan].1 != encoding_rs::UTF_8))?;
    let resources = for_each_plan(&paths, |plan| resource::all(types, &documents[plan], plan))?;

    let searches = paths.iter().zip(&resources).map(|(path, it)| FolderSearch::new(path, options, it));
    let searches: Vec<_> = searches.collect::<Result<_>>()?;
    let policies =
        searches.iter().map(|it| Policy::load(options.gate.policy.clone().or_else(|| it.policy_file()), types));
    let gate = Gate::new(&options.gate, types, policies.collect::<Result<_>>()?)?;
    let open = |files| Contexts::open(files, options.context.clone(), &gate.policies, &resources);
    let contexts = options.kubeconfig.as_deref().map(open).transpose()?;

    let clusters: Vec<_> = resources.iter().map(|resources| clusters::group(resources)).collect();
    let mut assessment: Assessment =
        resources.iter().zip(&clusters).map(|(all, clusters)| assess::all(all, clusters)).collect();
    let errored = documents.iter().zip(0..).filter(|(document, _)| document.errored);
    assessment.findings.extend(errored.map(|(_, plan)| INCOMPLETE.for_the_plan(plan)));
    let clusters = across_plans::join(clusters.into_iter().flatten());
    let forecasts = forecasts::all(resources.iter().flatten(), &clusters, contexts.as_ref());

    let changes = resources.iter().flatten().filter(|resource| resource.action != PlannedAction::NoOp).count();
    let checked = Checked::Plans { names: paths.iter().map(|path| display_path(path)).collect(), changes };
    let mut report = gate.report(checked, assessment, forecasts);
    for (plan, search) in searches.iter().enumerate() {
        let all = report.findings.iter_mut().chain(report.allowed.iter_mut().map(|allowed| &mut allowed.finding));
        let own: Vec<_> = all.filter(|finding| finding.origin.plan == plan).collect();
        if !own.is_empty() {
            locations::locate(own, search.planned_folder());
        }
    }
    finish(&report)
}

/// Where there are several plans, an error names the one that it is about.
fn for_each_plan<T>(paths: &[&Path], step: impl Fn(usize) -> Result<T>) -> Result<Vec<T>> {
    let name = |plan: usize, error: anyhow::Error| {
        if paths.len() > 1 { error.context(display_path(paths[plan])) } else { error }
    };
    (0..paths.len()).map(|plan| step(plan).map_err(|error| name(plan, error))).collect()
}
