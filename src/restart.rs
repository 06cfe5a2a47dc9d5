//! Starts this program again, in the same process, if its libraries would misread the variables for roots or proxies.
//!
//! The TLS library and some sign-in libraries read the environment by themselves, and safe Rust cannot change the
//! environment of a running process.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use poolwright_net::{restate_proxies, restate_roots};

use crate::output::print_to_stderr;
use crate::providers::Served;

/// Returns only if no variable needs to change, or if the restart failed.
pub(crate) fn with_restated_variables(provider: Option<&Served>) {
    let variables = |name: &str| std::env::var(name).ok();
    let mut changes = Vec::from_iter(restate_roots(&variables, Path::exists).filter(|_| cfg!(target_os = "linux")));
    if provider.is_some_and(|provider| provider.replacement.has_foreign_clients) {
        changes.extend(restate_proxies(&variables));
    }
    if changes.is_empty() {
        return;
    }
    let mut arguments = std::env::args_os();
    let (Ok(program), Some(name)) = (std::env::current_exe(), arguments.next()) else { return };
    let mut command = Command::new(program);
    for (variable, value) in changes {
        match value {
            Some(value) => command.env(variable, value),
            None => command.env_remove(variable),
        };
    }
    let error = command.arg0(name).args(arguments).exec();
    print_to_stderr(&format!(
        "warning: the variables for proxies and trusted roots may be misread, as a restart failed: {error}"
    ));
}
