//! `poolwright check`: the providers' rules and the forecast, for saved plans from any provider.

mod across_plans;
mod broken_rules;
mod cluster_forecast;
mod clusters;
mod codes;
mod companions;
mod configuration;
mod contexts;
mod disruption;
mod gate;
mod input;
mod intent;
mod judge;
mod outlook;
mod pattern;
mod pod_ranges;
mod policy;
mod recognition;
mod references;
mod render;
mod report;
mod resource;
mod secrets;
mod sources;
mod with_companions;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;

use anyhow::Result;

pub use self::cluster_forecast::{ClusterForecast, Status};
pub use self::codes::CODES;
use self::codes::INCOMPLETE;
use self::configuration::Search;
use self::contexts::Contexts;
pub use self::contexts::read_snapshot;
pub use self::gate::GateOptions;
pub use self::policy::Policy;
pub use self::render::severity_name;
pub use self::report::{Judged, Origin, Scope};
use self::resource::Doing;
use crate::adopt::syntax::shown;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if nothing fails, 1 if a finding does, and 2 if the input cannot be used.\n\
                        `poolwright rules` lists the codes. The policy or POOLWRIGHT_ALLOW=code,code waives them.")]
pub struct Args {
    /// What `terraform show -json` or `tofu show -json` wrote for each saved plan, or `-` for standard input
    #[arg(default_value = "-", value_name = "PLAN.json")]
    plans: Vec<PathBuf>,
    /// Say what the plans do to the pods. It takes a list of files, as KUBECONFIG does
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The only context to read [default: for each cluster, the one with its server, or else the current one]
    #[arg(long, requires = "kubeconfig", value_name = "NAME")]
    context: Option<String>,
    #[command(flatten)]
    gate: GateOptions,
    /// The folder that was planned, for its policy and each finding's line [default: the plan's folder, or this one]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Where `terraform init` keeps modules, from that folder
    #[arg(long, env = "TF_DATA_DIR", default_value = ".terraform", value_name = "DIR")]
    data_dir: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // Globs that overlap name a plan twice.
    let mut seen = HashSet::new();
    let is_new = |path: &&Path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_path_buf()));
    let paths: Vec<&Path> = args.plans.iter().map(PathBuf::as_path).filter(is_new).collect();
    args.gate.spare(&seen)?;
    let files = for_each_plan(&paths, |plan| input::read(paths[plan]))?;
    let texts: Vec<_> = files.iter().map(|bytes| encoding_rs::UTF_8.decode(bytes)).collect();
    let documents = for_each_plan(&paths, |plan| input::parse(&texts[plan].0, texts[plan].1 != encoding_rs::UTF_8))?;
    let resources = for_each_plan(&paths, |plan| resource::all(&documents[plan], plan))?;

    let searches =
        paths.iter().zip(&resources).map(|(path, it)| Search::new(path, args.dir.as_deref(), &args.data_dir, it));
    let searches: Vec<_> = searches.collect::<Result<_>>()?;
    let policies = searches.iter().map(|it| Policy::load(args.gate.policy.clone().or_else(|| it.policy_file())));
    let gate = args.gate.with_policies(policies.collect::<Result<_>>()?)?;
    let open = |path| Contexts::open(path, args.context.clone(), &gate.policies, &resources);
    let contexts = args.kubeconfig.as_deref().map(open).transpose()?;

    let clusters: Vec<_> = resources.iter().map(|resources| clusters::sort(resources)).collect();
    let mut judged: Judged = resources.iter().zip(&clusters).map(|(all, clusters)| judge::all(all, clusters)).collect();
    let errored = documents.iter().zip(0..).filter(|(document, _)| document.errored);
    judged.findings.extend(errored.map(|(_, plan)| INCOMPLETE.for_the_plan(plan)));
    let clusters = across_plans::join(clusters.into_iter().flatten());
    let forecasts = outlook::all(resources.iter().flatten(), &clusters, contexts.as_ref());

    let changes = resources.iter().flatten().filter(|resource| resource.doing != Doing::Nothing).count();
    let scope = Scope::Plans { names: paths.iter().map(|path| shown(path)).collect(), changes };
    let mut report = gate.report(scope, judged, forecasts);
    for (plan, search) in searches.iter().enumerate() {
        let all = report.findings.iter_mut().chain(report.allowed.iter_mut().map(|allowed| &mut allowed.finding));
        let own: Vec<_> = all.filter(|finding| finding.origin.plan == plan).collect();
        if !own.is_empty() {
            sources::locate(own, search.configuration());
        }
    }
    gate.publish(&report)
}

/// Where there are several plans, an error names the one that it is about.
fn for_each_plan<T>(paths: &[&Path], step: impl Fn(usize) -> Result<T>) -> Result<Vec<T>> {
    let name =
        |plan: usize, error: anyhow::Error| if paths.len() > 1 { error.context(shown(paths[plan])) } else { error };
    (0..paths.len()).map(|plan| step(plan).map_err(|error| name(plan, error))).collect()
}

/// Drops colours unless the output is a terminal. A reader that stops early, as `head` does, is no error.
pub fn print(text: &[u8]) -> io::Result<()> {
    let mut out = anstream::stdout();
    match out.write_all(text).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Maps in order, on every core if there is enough to share out.
fn in_parallel<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    const FEW: usize = 64;
    if items.len() <= FEW {
        return items.iter().map(work).collect();
    }
    let share = items.len().div_ceil(thread::available_parallelism().map_or(1, usize::from)).max(FEW);
    thread::scope(|scope| {
        let workers = items.chunks(share).map(|chunk| scope.spawn(|| chunk.iter().map(&work).collect::<Vec<_>>()));
        let workers: Vec<_> = workers.collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|it| std::panic::resume_unwind(it)))
            .collect()
    })
}
