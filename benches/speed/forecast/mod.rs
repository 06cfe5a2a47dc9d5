//! Times the forecast on 500 nodes and on Kubernetes' limit of 5,000. Each run is its own process, to measure its peak
//! memory.

mod cluster;
mod shapes;

use std::process::{Command, ExitCode, Stdio};
use std::{env, io};

use anyhow::{Context, Result, ensure};
use poolwright_forecast::{Fate, Kind, Snapshot, forecast};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use wait4::Wait4;

use self::shapes::SHAPES;

pub(crate) const FLAG: &str = "--forecast";

/// Times are CPU seconds.
#[derive(Default, Serialize, Deserialize)]
struct Run {
    parsing: f64,
    forecasting: f64,
    affected: usize,
    without_place: usize,
    megabytes: f64,
}

/// Each row's name is "forecast: " and its shape's.
pub(crate) fn table(is_wanted: impl Fn(&str) -> bool, runs: u8) -> Result<()> {
    let names: Vec<_> =
        SHAPES.iter().map(|(name, _)| *name).filter(|it| is_wanted(&format!("forecast: {it}"))).collect();
    if !names.is_empty() {
        println!(
            "\n| shape | 500 nodes, s | 5,000 nodes, s | ratio | parsing, s | memory, MB | pods affected \
             | with no place |"
        );
        println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |");
    }
    for name in names {
        let small = median(name, 500, runs)?.forecasting;
        let Run { parsing, forecasting: large, affected, without_place, megabytes } = median(name, 5000, runs)?;
        let ratio = large / small;
        println!(
            "| {name} | {small:.4} | {large:.3} | {ratio:.1} | {parsing:.2} | {megabytes:.0} | {affected} \
             | {without_place} |"
        );
    }
    Ok(())
}

fn median(shape: &str, nodes: usize, runs: u8) -> Result<Run> {
    let mut runs = (0..runs).map(|_| in_own_process(shape, nodes)).collect::<Result<Vec<_>>>()?;
    runs.sort_by(|a, b| a.forecasting.total_cmp(&b.forecasting));
    Ok(runs.swap_remove(runs.len() / 2))
}

fn in_own_process(shape: &str, nodes: usize) -> Result<Run> {
    let mut command = Command::new(env::current_exe()?);
    let mut child = command.args([FLAG, shape, &nodes.to_string()]).stdout(Stdio::piped()).spawn()?;
    let run = io::read_to_string(child.stdout.take().context("the child has no output")?)?;
    let ended = child.wait4()?;
    ensure!(ended.status.success(), "the forecast of {shape} on {nodes} nodes ended with {}", ended.status);
    Ok(Run { megabytes: ended.rusage.maxrss as f64 / 1e6, ..serde_json::from_str(&run)? })
}

fn timed<T>(seconds: &mut f64, work: impl FnOnce() -> T) -> T {
    let before = clock_gettime(ClockId::ProcessCPUTime);
    let result = work();
    let spent = clock_gettime(ClockId::ProcessCPUTime) - before;
    *seconds += spent.tv_sec as f64 + spent.tv_nsec as f64 / 1e9;
    result
}

/// Reads one cluster, makes its forecasts and their summaries, and prints a [`Run`].
pub(crate) fn run(shape: &str, nodes: usize) -> Result<ExitCode> {
    let (_, shape) = SHAPES.iter().find(|(name, _)| *name == shape).context("there is no such shape")?;
    let (cluster, mut snapshot, mut run) = (shape(nodes), Snapshot::default(), Run::default());
    for kind in Kind::ALL {
        for page in cluster.pages(kind) {
            timed(&mut run.parsing, || snapshot.add_page(kind, page.as_bytes()))?;
        }
    }
    for changes in &cluster.forecasts {
        let found = timed(&mut run.forecasting, || {
            let found = forecast(&snapshot, &cluster.pools, changes);
            std::hint::black_box(found.summary("The change"));
            found
        });
        run.affected += found.pods.len();
        run.without_place += found.pods.iter().filter(|pod| !matches!(pod.fate, Fate::Moves | Fate::Scales)).count();
    }
    println!("{}", serde_json::to_string(&run)?);
    Ok(ExitCode::SUCCESS)
}
