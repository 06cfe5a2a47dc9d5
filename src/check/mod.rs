//! `poolwright check`: the providers' rules and the forecast, for a saved plan from any provider.

mod broken_rules;
mod clusters;
mod disruption;
mod input;
mod intent;
mod judge;
mod outlook;
mod references;
mod render;
mod report;
mod resource;
mod secrets;
mod sources;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;

use anyhow::Result;
use poolwright_model::Severity;

use self::outlook::Live;
use self::render::Format;
pub use self::render::severity_name;
pub use self::report::WARNINGS;
use self::report::{INCOMPLETE, Judged, Report};
use self::resource::Doing;
use crate::adopt::tree::Tree;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if there is no error, 1 if there is one, and 2 if the input cannot be used.\n\
                        POOLWRIGHT_ALLOW=code,code waives rules; `poolwright rules` lists them.")]
pub struct Args {
    /// What `terraform show -json` or `tofu show -json` wrote for a saved plan, or `-` for standard input
    #[arg(default_value = "-", value_name = "PLAN.json")]
    plan: PathBuf,
    /// Read this cluster, and say what the plan does to its pods
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, if not its current one
    #[arg(long, requires = "kubeconfig", value_name = "NAME")]
    context: Option<String>,
    /// How to show the result
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// The folder that was planned, for each finding's file and line [default: this folder, or else the plan's]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Where `terraform init` keeps modules, from that folder
    #[arg(long, env = "TF_DATA_DIR", default_value = ".terraform", value_name = "DIR")]
    data_dir: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let live = args.kubeconfig.as_deref().map(|path| Live::open(path, args.context.clone())).transpose()?;
    let named_sources = args.dir.as_deref().map(|dir| Tree::load(dir, &args.data_dir)).transpose()?;
    let bytes = input::read(&args.plan)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let document = input::parse(&text)?;
    let resources = resource::all(&document, 0)?;
    let clusters = clusters::sort(&resources);

    let forecasts = outlook::all(&resources, &clusters, live.as_ref());
    let Judged { mut findings, undecided } = judge::all(&resources, &clusters);
    findings.extend(forecasts.iter().flat_map(|forecast| forecast.findings()));
    findings.extend(document.errored.then(|| INCOMPLETE.for_the_plan()));
    let waivers = crate::rules::waivers();
    findings.retain(|finding| !waivers.allows(&finding.code));
    findings.sort_by(|a, b| (a.severity, a.address()).cmp(&(b.severity, b.address())));

    let nearby =
        || [Path::new(".")].into_iter().chain(args.plan.parent()).find_map(|dir| Tree::load(dir, &args.data_dir).ok());
    if !findings.is_empty()
        && let Some(tree) = named_sources.or_else(nearby)
    {
        sources::locate(&mut findings, &tree);
    }
    let checked = resources.iter().filter(|resource| resource.doing != Doing::Nothing).count();
    let report = Report { findings, undecided, forecasts, checked };
    let mut shown = Vec::new();
    args.format.write(&report, &mut shown)?;
    print(&shown)?;

    let fails = report.count(Severity::Error) > 0 || (args.strict && !report.findings.is_empty());
    // Returning would first free a large plan, value by value.
    std::process::exit(fails.into())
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
