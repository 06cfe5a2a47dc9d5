//! Finding and running the programs of a control plane.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context as _, Result, bail};

/// A script that runs the program and kills it when standard input closes, which happens even if the sandbox is killed.
const WATCHDOG_SCRIPT: &str = r#"exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@""#;

/// Where etcd and kube-apiserver are, and the scheduler and controller manager if they are wanted.
#[derive(Clone, Debug)]
pub struct Programs {
    pub(super) etcd: PathBuf,
    pub(super) api_server: PathBuf,
    pub(super) scheduler: Option<PathBuf>,
    pub(super) controllers: Option<PathBuf>,
}

impl Programs {
    /// Finds the programs in one folder. Fails if etcd or kube-apiserver is not there.
    pub fn find_in(dir: &Path) -> Result<Self> {
        Self::search(&[dir.to_owned()]).with_context(|| format!("{} lacks etcd or kube-apiserver", dir.display()))
    }

    /// Finds the programs on `PATH`. None if etcd or kube-apiserver is not there.
    pub fn on_path() -> Option<Self> {
        Self::search(&std::env::split_paths(&std::env::var_os("PATH")?).collect::<Vec<_>>())
    }

    /// Drops the scheduler and controller manager. That starts faster, but nothing schedules, replaces or evicts pods.
    pub fn without_controllers(self) -> Self {
        Self { scheduler: None, controllers: None, ..self }
    }

    /// Whether pods get scheduled, or marked Unschedulable.
    pub fn has_scheduler(&self) -> bool {
        self.scheduler.is_some()
    }

    fn search(dirs: &[PathBuf]) -> Option<Self> {
        let find = |name| std::path::absolute(dirs.iter().map(|dir| dir.join(name)).find(|path| path.is_file())?).ok();
        Some(Self {
            etcd: find("etcd")?,
            api_server: find("kube-apiserver")?,
            scheduler: find("kube-scheduler"),
            controllers: find("kube-controller-manager"),
        })
    }
}

/// A program that ends when this is dropped.
pub(super) struct Process {
    child: Child,
    program: PathBuf,
    log: PathBuf,
}

impl Process {
    /// Runs in `dir`, where its output goes to a log. `arguments` are separated by white space.
    pub(super) fn spawn(program: &Path, dir: &Path, arguments: &str) -> Result<Self> {
        let log = dir.join(program.file_name().unwrap_or_default()).with_extension("log");
        let output = File::create(&log).with_context(|| format!("cannot write {}", log.display()))?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG_SCRIPT, "sh"]).arg(program).args(arguments.split_whitespace());
        command.current_dir(dir).env_clear().stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output);
        // The watchdog kills this process group. A separate group also keeps Ctrl-C from ending the cluster early.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let child = command.spawn().with_context(|| format!("cannot start {}", program.display()))?;
        Ok(Self { child, program: program.to_owned(), log })
    }

    pub(super) fn check_running(&mut self) -> Result<()> {
        if let Some(status) = self.child.try_wait()? {
            let log = std::fs::read_to_string(&self.log).unwrap_or_default();
            bail!("{} ended with {status}: {}", self.program.display(), log.lines().last().unwrap_or("no output"));
        }
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
