//! The provider against what is known of EKS, which is kept outside this repository.

#![cfg(test)]

mod recordings;
mod rules;
mod spec;

use std::path::{Path, PathBuf};

fn shared(path: &str) -> String {
    let beside_repository = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    let path = std::env::var_os("POOLWRIGHT_SHARED").map_or_else(beside_repository, PathBuf::from).join(path);
    std::fs::read_to_string(&path)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}. Set POOLWRIGHT_SHARED.", path.display()))
}
