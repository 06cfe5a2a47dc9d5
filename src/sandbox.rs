//! `poolwright sandbox`: runs a command against a local AKS, EKS and GKE.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::Permissions;
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use poolwright_sandbox::{Conditions, Controls, Limits, Options, Programs, Sandbox};
use tempfile::TempDir;
use tokio::time::{Instant, sleep};

use crate::output::print_to_stderr;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Keep the clusters and other objects here between runs [default: forget them]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// How long each cloud operation takes
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = seconds)]
    operation_seconds: Duration,
    /// A TOML file of machine sizes, quotas, subnets, versions and forbidden reads [default: no limits]
    #[arg(long, value_name = "FILE")]
    limits: Option<PathBuf>,
    /// Make an EKS cluster of this name in us-east-1, unless it is there; can be repeated
    #[arg(long, value_name = "NAME")]
    eks_cluster: Vec<String>,
    /// Give clusters no Kubernetes API, even if etcd and kube-apiserver are on PATH
    #[arg(long)]
    no_control_planes: bool,
    /// The program to run, and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    conditions: ConditionArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Conditions in the clusters, which need control planes")]
struct ConditionArgs {
    /// How long a pod takes to become Ready [default: 0]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    pod_start_seconds: Option<Duration>,
    /// How long a deleted pod stays Terminating, at most its grace period [default: 0]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    pod_stop_seconds: Option<Duration>,
    /// Pods cannot pull their images on Nodes with this label; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    broken_nodes: Vec<(String, String)>,
    /// How long after a cloud operation ends its new Nodes register [default: 0]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    node_join_seconds: Option<Duration>,
    /// Nodes with this label are NotReady; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    not_ready_nodes: Vec<(String, String)>,
    /// Add and remove the nodes of pools that have autoscaling switched on
    #[arg(long)]
    autoscaler: bool,
    /// How long a Node must be empty before the autoscaler removes it [default: 600]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true, requires = "autoscaler")]
    scale_down_seconds: Option<Duration>,
    /// Take the Kubernetes APIs away for SECONDS, START seconds after the command starts; can be repeated
    #[arg(long, value_name = "START:SECONDS", value_parser = outage)]
    api_outage: Vec<Range<Duration>>,
}

impl ConditionArgs {
    /// Refuses a flag that would have no effect with these programs.
    fn check(&self, programs: Option<&Programs>, no_control_planes: bool) -> Result<()> {
        let flags = [
            ("--pod-start-seconds", self.pod_start_seconds.is_some()),
            ("--pod-stop-seconds", self.pod_stop_seconds.is_some()),
            ("--broken-nodes", !self.broken_nodes.is_empty()),
            ("--node-join-seconds", self.node_join_seconds.is_some()),
            ("--not-ready-nodes", !self.not_ready_nodes.is_empty()),
            ("--autoscaler", self.autoscaler),
            ("--api-outage", !self.api_outage.is_empty()),
        ];
        let Some((flag, _)) = flags.into_iter().find(|(_, is_given)| *is_given) else { return Ok(()) };
        ensure!(!no_control_planes, "{flag} needs control planes: leave out either it or --no-control-planes");
        let Some(programs) = programs else {
            bail!("{flag} needs control planes: put etcd and kube-apiserver on PATH");
        };
        ensure!(!self.autoscaler || programs.has_scheduler(), "--autoscaler needs kube-scheduler: put it on PATH");
        Ok(())
    }

    fn conditions(&self) -> Conditions {
        let default = Conditions::default();
        Conditions {
            pod_start: self.pod_start_seconds.unwrap_or(default.pod_start),
            pod_stop: self.pod_stop_seconds.unwrap_or(default.pod_stop),
            broken_nodes: self.broken_nodes.clone(),
            node_join: self.node_join_seconds.unwrap_or(default.node_join),
            not_ready_nodes: self.not_ready_nodes.clone(),
            autoscaler: self.autoscaler,
            scale_down_after: self.scale_down_seconds.unwrap_or(default.scale_down_after),
        }
    }
}

/// The longest duration that a flag takes, far below what would overflow a clock.
const MAX_DURATION: Duration = Duration::from_secs(1_000_000_000);

fn seconds(text: &str) -> Result<Duration> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = time.context("expected a number of seconds that is not negative, such as 3 or 0.5")?;
    ensure!(time <= MAX_DURATION, "expected at most {} seconds", MAX_DURATION.as_secs());
    Ok(time)
}

/// Parses one Node label. A selector with `!=` or a list is refused, as it would silently match nothing.
fn label(text: &str) -> Result<(String, String)> {
    let consists_of = |text: &str, marks: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it));
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() && consists_of(key, "-_./") && consists_of(value, "-_.") => {
            Ok((key.to_owned(), value.to_owned()))
        }
        _ => bail!("expected one Node label, such as agentpool=web"),
    }
}

/// The times at which an outage begins and ends, counted from the start of the command.
fn outage(text: &str) -> Result<Range<Duration>> {
    let times = text.split_once(':').and_then(|(start, length)| seconds(start).ok().zip(seconds(length).ok()));
    let (start, length) = times.context("expected two numbers of seconds, such as 10:5 for 5 seconds after 10")?;
    ensure!(!length.is_zero(), "an outage must last longer than 0 seconds");
    Ok(start..start.saturating_add(length))
}

fn read_limits(file: &Path) -> Result<Limits> {
    let text = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    toml::from_str(text).map_err(|mut error| {
        // With its input set, the error quotes one line, which may lack the key. Without, it gives the key's path.
        let line = error.span().and_then(|span| text.get(..span.start)).map(|before| before.split('\n').count());
        error.set_input(None);
        let location = line.map(|line| format!(", line {line}")).unwrap_or_default();
        anyhow!("{}{location}: {}", file.display(), error.to_string().trim_end().replace('\n', " "))
    })
}

/// Outages that overlap make one longer outage.
async fn play_outages(mut outages: Vec<Range<Duration>>, controls: Controls) {
    outages.sort_by_key(|outage| outage.start);
    let (started, mut end) = (Instant::now(), Duration::ZERO);
    for outage in outages {
        sleep(outage.start.saturating_sub(started.elapsed())).await;
        end = end.max(outage.end);
        controls.start_api_outage(end - outage.start);
    }
}

#[tokio::main]
pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let (program, arguments) = args.command.split_first().context("no command was given")?;
    let mut signals = signals::Signals::catch()?;
    let programs = Programs::on_path().filter(|_| !args.no_control_planes);
    args.conditions.check(programs.as_ref(), args.no_control_planes)?;
    let options = Options {
        dir: args.dir,
        operation_time: args.operation_seconds,
        programs,
        limits: args.limits.as_deref().map(read_limits).transpose()?.unwrap_or_default(),
        conditions: args.conditions.conditions(),
        ..Options::default()
    };
    let start = async {
        let sandbox = Sandbox::start(options).await?;
        args.eks_cluster.iter().try_for_each(|name| sandbox.add_eks_cluster(name)).context("--eks-cluster")?;
        sandbox.settle().await.map(|()| sandbox)
    };
    let sandbox = tokio::select! {
        sandbox = start => sandbox?,
        code = signals.any() => return Ok(code),
    };

    tokio::spawn(play_outages(args.conditions.api_outage, sandbox.controls()));
    let mut command = Command::new(program);
    sandbox.configure(command.args(arguments));
    let kubeconfigs = write_kubeconfigs(&sandbox, &args.eks_cluster)?;
    command.envs(kubeconfigs.as_ref().map(|folder| ("POOLWRIGHT_KUBECONFIGS", folder.path())));
    let child = match tokio::process::Command::from(command).spawn() {
        Ok(child) => child,
        Err(error) => {
            print_to_stderr(&format!("error: cannot run {program:?}: {error}"));
            // The exit codes that shells use.
            return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    let status = signals.wait_for(child).await?;
    if !status.success() {
        report_refusals(&sandbox);
    }
    Ok(exit_code(status))
}

/// Writes a kubeconfig for each EKS cluster, as no resource exports one and `aws eks update-kubeconfig` needs the CLI.
fn write_kubeconfigs(sandbox: &Sandbox, clusters: &[String]) -> Result<Option<TempDir>> {
    let reachable = Vec::from_iter(clusters.iter().filter_map(|name| Some((name, sandbox.eks_access(name)?))));
    if reachable.is_empty() {
        return Ok(None);
    }
    let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
    for (name, access) in reachable {
        std::fs::write(folder.path().join(name), access.kubeconfig())?;
    }
    Ok(Some(folder))
}

/// Lists the requests that the sandbox's proxy refused, as the command itself reports little more than "Forbidden".
fn report_refusals(sandbox: &Sandbox) {
    for request in BTreeSet::from_iter(sandbox.fence().refused()) {
        print_to_stderr(&format!(
            "note: the sandbox lets nothing leave this machine, and refused {}",
            request.escape_debug()
        ));
    }
}

fn exit_code(status: ExitStatus) -> ExitCode {
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return signals::killed_by(signal);
    }
    status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}

/// Catches signals so that the sandbox outlives the command, which may still call it while it shuts down.
mod signals {
    use std::io::Result;
    use std::process::{ExitCode, ExitStatus};

    use rustix::process::{Pid, Signal, kill_process};
    use tokio::process::Child;
    use tokio::signal::unix::{self, SignalKind, signal};

    pub(super) struct Signals([unix::Signal; 3]);

    impl Signals {
        pub(super) fn catch() -> Result<Self> {
            Ok(Self([
                signal(SignalKind::interrupt())?,
                signal(SignalKind::terminate())?,
                signal(SignalKind::hangup())?,
            ]))
        }

        pub(super) async fn any(&mut self) -> ExitCode {
            killed_by(self.next().await.as_raw())
        }

        pub(super) async fn wait_for(&mut self, mut child: Child) -> Result<ExitStatus> {
            loop {
                let signal = tokio::select! {
                    status = child.wait() => return status,
                    signal = self.next() => signal,
                };
                // The terminal sends Ctrl-C to the command too, and a second one would make an engine abandon its work.
                if signal != Signal::INT
                    && let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed()))
                {
                    kill_process(pid, signal).ok();
                }
            }
        }

        async fn next(&mut self) -> Signal {
            let [interrupt, terminate, hangup] = &mut self.0;
            tokio::select! {
                _ = interrupt.recv() => Signal::INT,
                _ = terminate.recv() => Signal::TERM,
                _ = hangup.recv() => Signal::HUP,
            }
        }
    }

    pub(super) fn killed_by(signal: i32) -> ExitCode {
        u8::try_from(128 + signal).map_or(ExitCode::FAILURE, ExitCode::from)
    }
}
