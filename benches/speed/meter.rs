//! Measures a run's CPU time and memory. The benchmark wraps each provider process, to tell its cost from the engine's.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use poolwright_testkit::{Context, Result, Workspace, ensure, kit};
use wait4::Wait4;

pub(crate) const FLAG: &str = "--meter";
const LOG: &str = "POOLWRIGHT_METER_LOG";

/// Times are in seconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    pub wall: f64,
    pub core_cpu: f64,
    pub provider_cpu: f64,
    pub provider_megabytes: f64,
    pub requests: f64,
}

impl Cost {
    pub(crate) fn median(runs: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> f64| {
            let mut figures: Vec<_> = runs.iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures.get(figures.len() / 2).copied().unwrap_or_default()
        };
        Self {
            wall: median(|run| run.wall),
            core_cpu: median(|run| run.core_cpu),
            provider_cpu: median(|run| run.provider_cpu),
            provider_megabytes: median(|run| run.provider_megabytes),
            requests: median(|run| run.requests),
        }
    }

    pub(crate) fn then(self, next: Self) -> Self {
        Self {
            wall: self.wall + next.wall,
            core_cpu: self.core_cpu + next.core_cpu,
            provider_cpu: self.provider_cpu + next.provider_cpu,
            provider_megabytes: self.provider_megabytes.max(next.provider_megabytes),
            requests: self.requests + next.requests,
        }
    }
}

/// Runs a provider for the engine, and notes its CPU time and peak memory.
pub(crate) fn run_provider(program: &str) -> Result<ExitCode> {
    let usage = Command::new(program).spawn()?.wait4()?.rusage;
    if let Some(log) = std::env::var_os(LOG) {
        let line = format!("{} {}\n", (usage.utime + usage.stime).as_secs_f64(), usage.maxrss);
        OpenOptions::new().append(true).open(log)?.write_all(line.as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs the engine as a user would: with TLS, no log and Go's default GC. Counts only requests to the clouds.
pub(crate) fn measure(workspace: &Workspace, args: &[&str]) -> Result<Cost> {
    let (log, errors) = (tempfile::NamedTempFile::new()?, tempfile::NamedTempFile::new()?);
    let mut command = workspace.command(&kit().program(workspace.engine.name()));
    command.env_remove("TF_DISABLE_PLUGIN_TLS").env_remove("TF_LOG_CORE").env_remove("GOGC").env(LOG, log.path());
    command.args(args).stdout(Stdio::null()).stderr(errors.reopen()?);

    workspace.sandbox.take_requests();
    let started = Instant::now();
    let ended = command.spawn()?.wait4()?;
    let wall = started.elapsed().as_secs_f64();
    ensure!(ended.status.success(), "{args:?} ended with {}\n{}", ended.status, fs::read_to_string(&errors)?);

    let (provider_cpu, peak) = providers(log.path())?;
    Ok(Cost {
        wall,
        core_cpu: (ended.rusage.utime + ended.rusage.stime).as_secs_f64() - provider_cpu,
        provider_cpu,
        provider_megabytes: peak / 1e6,
        requests: workspace.sandbox.take_requests().len() as f64,
    })
}

/// The CPU time of all launches, and the memory of the largest.
fn providers(log: &Path) -> Result<(f64, f64)> {
    let log = fs::read_to_string(log)?;
    ensure!(!log.is_empty(), "no provider was measured");
    log.lines().try_fold((0.0, 0.0), |(cpu, peak): (f64, f64), line| {
        let (seconds, bytes) = line.split_once(' ').context("a line of the meter's log is cut short")?;
        Ok((cpu + seconds.parse::<f64>()?, peak.max(bytes.parse()?)))
    })
}
