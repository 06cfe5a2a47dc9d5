//! `poolwright sandbox`: runs a command against a local AKS and GKE.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result};
use poolwright_sandbox::{Options, Programs, Sandbox};

#[derive(clap::Args)]
pub struct Args {
    /// Keep the clusters and other objects here between runs [default: forget them]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// How long each cloud operation takes
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    operation_seconds: u16,
    /// Give clusters no Kubernetes API, even if etcd and kube-apiserver are on PATH
    #[arg(long)]
    no_control_planes: bool,
    /// The program to run, and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[tokio::main]
pub async fn run(args: Args) -> Result<ExitCode> {
    let (program, arguments) = args.command.split_first().context("no command was given")?;
    let mut signals = signals::Signals::catch()?;
    let options = Options {
        dir: args.dir,
        operation_time: Duration::from_secs(args.operation_seconds.into()),
        programs: Programs::on_path().filter(|_| !args.no_control_planes),
        ..Options::default()
    };
    let sandbox = tokio::select! {
        sandbox = Sandbox::start(options) => sandbox?,
        code = signals.any() => return Ok(code),
    };

    let mut command = Command::new(program);
    sandbox.configure(command.args(arguments));
    let child = match tokio::process::Command::from(command).spawn() {
        Ok(child) => child,
        Err(error) => {
            eprintln!("error: cannot run {program:?}: {error}");
            // As shells do.
            return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    let status = signals.wait_for(child).await?;
    if !status.success() {
        report_refusals(&sandbox);
    }
    Ok(exit_code(status))
}

/// A command that needed the network fails with little more than "Forbidden".
fn report_refusals(sandbox: &Sandbox) {
    for request in BTreeSet::from_iter(sandbox.fence().refused()) {
        eprintln!("note: the sandbox lets nothing leave this machine, and refused {}", request.escape_debug());
    }
}

fn exit_code(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return signals::killed_by(signal);
    }
    status.code().and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}

/// The sandbox must outlive the command, which may need it to stop cleanly.
#[cfg(unix)]
mod signals {
    use std::io::Result;
    use std::process::{ExitCode, ExitStatus};

    use rustix::process::{Pid, Signal, kill_process};
    use tokio::process::Child;
    use tokio::signal::unix::{self, SignalKind, signal};

    pub struct Signals([unix::Signal; 3]);

    impl Signals {
        pub fn catch() -> Result<Self> {
            Ok(Self([
                signal(SignalKind::interrupt())?,
                signal(SignalKind::terminate())?,
                signal(SignalKind::hangup())?,
            ]))
        }

        pub async fn any(&mut self) -> ExitCode {
            killed_by(self.next().await.as_raw())
        }

        pub async fn wait_for(&mut self, mut child: Child) -> Result<ExitStatus> {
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

    pub fn killed_by(signal: i32) -> ExitCode {
        u8::try_from(128 + signal).map_or(ExitCode::FAILURE, ExitCode::from)
    }
}

#[cfg(windows)]
mod signals {
    use std::io::Result;
    use std::process::{ExitCode, ExitStatus};

    pub struct Signals(tokio::signal::windows::CtrlC);

    impl Signals {
        pub fn catch() -> Result<Self> {
            tokio::signal::windows::ctrl_c().map(Self)
        }

        pub async fn any(&mut self) -> ExitCode {
            self.0.recv().await;
            ExitCode::FAILURE
        }

        pub async fn wait_for(&mut self, mut child: tokio::process::Child) -> Result<ExitStatus> {
            child.wait().await
        }
    }
}
