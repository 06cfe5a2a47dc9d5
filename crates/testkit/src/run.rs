//! One run of an engine, and its output.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::{ACCESS_TOKEN, AWS_SECRET_ACCESS_KEY, CLIENT_SECRET, Exchange, Sandbox};
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use tempfile::TempDir;

use crate::tolerated;

/// Only a hang takes this long, however busy the machine.
const TIME_LIMIT: Duration = Duration::from_secs(600);
/// Secrets that no message may show. The last is the start of every presigned EKS token.
const SECRETS: [&str; 4] = [CLIENT_SECRET, ACCESS_TOKEN, AWS_SECRET_ACCESS_KEY, "k8s-aws-v1.aHR0"];

/// What a plan does to a resource, as the engine's `-json` output names it.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// A new object is created.
    Create,
    /// The object is changed in place.
    Update,
    /// The object is destroyed and created, in either order.
    Replace,
    /// The object is destroyed.
    Delete,
    /// Imported, and not changed. An import or a move that comes with a change shows as that change.
    Import,
    /// Moved to another address, and not changed.
    Move,
    /// Dropped from the state by a `removed` block.
    #[serde(alias = "remove")]
    Forget,
    /// A data source is read during the apply. Never in [`Run::actions`].
    Read,
    /// Nothing changes. Never in [`Run::actions`].
    Noop,
}

/// An error or a warning from the engine's `-json` output.
#[derive(Clone, Debug, Deserialize)]
pub struct Diagnostic {
    /// `error` or `warning`.
    pub severity: String,
    /// The one-line heading.
    pub summary: String,
    /// The text below the heading, which may be empty.
    pub detail: String,
    /// The resource that it is about, if any.
    pub address: Option<String>,
    snippet: Option<Snippet>,
}

#[derive(Clone, Debug, Deserialize)]
struct Snippet {
    code: String,
}

/// The summary, the detail, the resource, and the line of configuration that the engine points at.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.summary, self.detail)?;
        self.address.iter().try_for_each(|address| write!(f, "\n  with {address}"))?;
        self.snippet.iter().try_for_each(|snippet| write!(f, "\n  at {}", snippet.code.trim()))
    }
}

/// A line of the engine's `-json` output.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Event {
    PlannedChange { change: ResourceChange },
    Diagnostic { diagnostic: Diagnostic },
}

/// The output of `validate -json`.
#[derive(Deserialize)]
struct Validation {
    diagnostics: Vec<Diagnostic>,
}

#[derive(Deserialize)]
struct ResourceChange {
    resource: Resource,
    action: Action,
}

#[derive(Deserialize)]
struct Resource {
    addr: String,
}

/// The result of a command that has ended.
#[derive(Debug, Default)]
pub struct Run {
    /// None if a signal ended it.
    pub code: Option<i32>,
    /// Everything that the command wrote to standard output.
    pub stdout: String,
    /// Everything that the command wrote to standard error.
    pub stderr: String,
    /// The engine's log: its own warnings, and more if the test set `TF_LOG_CORE` or `TF_LOG_PROVIDER`.
    pub log: String,
    /// What `-json` showed as planned, by address. Data sources are left out.
    pub actions: BTreeMap<String, Action>,
    /// The errors and warnings, in order. Empty unless the command had `-json`.
    pub diagnostics: Vec<Diagnostic>,
    /// The requests that the sandbox's clouds received since the previous run.
    pub requests: Vec<Exchange>,
}

impl Run {
    /// The diagnostics of severity `error`.
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity == "error")
    }

    /// The diagnostics of severity `warning`.
    pub fn warnings(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.severity == "warning")
    }

    /// The requests that asked a cloud for a change, accepted or not.
    pub fn writes(&self) -> impl Iterator<Item = &Exchange> {
        self.requests.iter().filter(|request| request.write)
    }

    /// This run, if it succeeded.
    pub fn ok(self) -> Result<Self> {
        ensure!(self.code == Some(0), "the command failed\n{}", self.report());
        Ok(self)
    }

    /// The exit code, output, diagnostics and writes, for the message of a failed test.
    pub fn report(&self) -> String {
        let mut report = format!("exit code: {:?}\nactions: {:?}\n{}", self.code, self.actions, self.stderr);
        if !self.stdout.starts_with('{') {
            report += &self.stdout;
        }
        for diagnostic in &self.diagnostics {
            let _ = writeln!(report, "{}: {diagnostic}", diagnostic.severity);
        }
        for request in self.writes() {
            let _ = writeln!(report, "{} {} -> {:?} {}", request.method, request.path, request.status, request.body);
        }
        report
    }

    fn read_events(&mut self) {
        if let Ok(Validation { diagnostics }) = serde_json::from_str(&self.stdout) {
            self.diagnostics = diagnostics;
        }
        for event in self.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()) {
            match event {
                Event::PlannedChange { change } if !matches!(change.action, Action::Read | Action::Noop) => {
                    self.actions.insert(change.resource.addr, change.action);
                }
                Event::PlannedChange { .. } => {}
                Event::Diagnostic { diagnostic } => self.diagnostics.push(diagnostic),
            }
        }
    }
}

/// Signals a running engine from elsewhere, such as a [`Sandbox::after_write`] hook.
#[derive(Clone, Copy, Debug)]
pub struct Signaller(Pid);

impl Signaller {
    /// Sends the engine `kill -9`. Its providers must notice by themselves that it is gone.
    pub fn kill(self) {
        let _ = kill_process(self.0, Signal::KILL);
    }

    /// Sends the engine one Ctrl-C.
    pub fn interrupt(self) {
        let _ = kill_process(self.0, Signal::INT);
    }
}

/// A command that has started. Dropping it kills it.
pub struct Running<'a> {
    child: Child,
    sandbox: &'a Sandbox,
    output: TempDir,
    /// Where each provider keeps a socket for as long as it runs.
    sockets: TempDir,
    /// The working folder, if it was made for this command alone.
    own_folder: Option<TempDir>,
}

impl<'a> Running<'a> {
    pub(crate) fn start(mut command: Command, sandbox: &'a Sandbox) -> Result<Self> {
        let (output, sockets) = (tempfile::tempdir()?, tempfile::tempdir()?);
        command
            .stdin(Stdio::null())
            .env("TF_LOG_PATH", output.path().join("log"))
            .env("PLUGIN_UNIX_SOCKET_DIR", sockets.path());
        command.stdout(File::create(output.path().join("stdout"))?).stderr(File::create(output.path().join("stderr"))?);
        let child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Self { child, sandbox, output, sockets, own_folder: None })
    }

    /// Removes `folder` once the command has ended.
    pub(crate) fn owning(mut self, folder: TempDir) -> Self {
        self.own_folder = Some(folder);
        self
    }

    /// The engine's log so far. It has the providers' lines if the test set `TF_LOG_PROVIDER` before the start.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output.path().join("log")).unwrap_or_default()).into_owned()
    }

    /// Waits until [`Self::log`] contains `text`. It is an error if the command ends first.
    pub fn wait_for_log(&mut self, text: &str) -> Result<()> {
        eventually(|| Ok(self.child.try_wait()?.is_some() || self.log().contains(text)))?;
        let log = self.log();
        ensure!(log.contains(text), "the log never said {text:?}\n{log}");
        Ok(())
    }

    /// A handle for signalling the command from another thread.
    pub fn signaller(&self) -> Signaller {
        Signaller(Pid::from_child(&self.child))
    }

    /// Kills the engine as the cloud carries out its `nth` write from now. The provider never gets that write's reply.
    pub fn kill_after_write(&self, nth: usize) {
        let (engine, sockets) = (self.signaller(), self.sockets.path().to_owned());
        self.sandbox.after_write(nth, move || {
            engine.kill();
            let _ = eventually(|| is_empty(&sockets));
        });
    }

    /// Sends one Ctrl-C as the cloud carries out its `nth` write from now. The reply waits for the engine to react.
    pub(crate) fn interrupt_after_write(&self, nth: usize) {
        let (engine, stdout) = (self.signaller(), self.output.path().join("stdout"));
        self.sandbox.after_write(nth, move || {
            engine.interrupt();
            let _ = eventually(|| Ok(fs::read_to_string(&stdout)?.contains("Stopping operation")));
        });
    }

    /// Waits for the end, and makes the checks that every run must pass. A failed command is not an error.
    pub fn wait(mut self) -> Result<Run> {
        let ended = eventually(|| Ok(self.child.try_wait()?.is_some()))?;
        if !ended {
            self.child.kill()?;
        }
        let code = self.child.wait()?.code();
        let providers_left = code.is_some() || eventually(|| is_empty(self.sockets.path()))?;

        let read = |name| fs::read_to_string(self.output.path().join(name)).unwrap_or_default();
        let requests = self.sandbox.take_requests();
        let mut run =
            Run { code, stdout: read("stdout"), stderr: read("stderr"), log: read("log"), requests, ..Run::default() };
        run.read_events();

        ensure!(ended, "the command did not end within {TIME_LIMIT:?}\n{}", run.report());
        ensure!(providers_left, "a provider outlived its engine");
        let refused = self.sandbox.fence().refused();
        ensure!(refused.is_empty(), "the fence refused {refused:?}\n{}", run.report());
        let faults = tolerated::faults(&run.log);
        ensure!(faults.is_empty(), "the engine tolerated:\n{}\n{}", faults.join("\n"), run.report());
        let says = |secret| run.diagnostics.iter().any(|it| it.summary.contains(secret) || it.detail.contains(secret));
        ensure!(!SECRETS.into_iter().any(says), "a message shows a credential\n{}", run.report());
        Ok(run)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn is_empty(folder: &Path) -> Result<bool> {
    Ok(fs::read_dir(folder)?.next().is_none())
}

/// Whether the condition came true within the time limit.
fn eventually(mut condition: impl FnMut() -> Result<bool>) -> Result<bool> {
    let started = Instant::now();
    while !condition()? {
        if started.elapsed() > TIME_LIMIT {
            return Ok(false);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(true)
}
