//! Where the commands find a kubeconfig.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use poolwright_cluster::{Access, Kubeconfig, PodIdentity};

/// The files that `--kubeconfig` names: one, or a list as `KUBECONFIG` takes it.
pub(crate) fn named(argument: &Path) -> Result<Vec<PathBuf>> {
    // Do not split an existing file's name, which may contain the separator, as an EKS cluster's ARN does.
    let paths = if argument.exists() { vec![argument.to_owned()] } else { split(argument.as_os_str()) };
    ensure!(!paths.is_empty(), "--kubeconfig names no file");
    Ok(paths)
}

fn split(list: &OsStr) -> Vec<PathBuf> {
    env::split_paths(list).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// The named files, or else `KUBECONFIG`, or else `~/.kube/config`, or else the service account of our own pod.
pub(crate) fn as_kubectl_finds(named: Vec<PathBuf>, context: Option<String>) -> Access {
    let listed = if named.is_empty() { split(&env::var_os("KUBECONFIG").unwrap_or_default()) } else { named };
    let usual = env::home_dir().unwrap_or_default().join(".kube/config");
    let in_cluster = PodIdentity::from_env();
    let kubeconfig = if !listed.is_empty() {
        Kubeconfig::Files(listed)
    } else if in_cluster.is_some() && context.is_none() && !usual.exists() {
        Kubeconfig::None
    } else {
        Kubeconfig::Files(vec![usual])
    };
    Access { kubeconfig, context, in_cluster, ..Access::default() }
}
