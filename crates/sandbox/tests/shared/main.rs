//! The sandbox against the clouds' specifications and recorded traffic, which are kept outside this repository.

#![cfg(test)]

mod aks;
mod eks;
mod gke;
mod limits;

use std::path::{Path, PathBuf};

use serde_json::Value;

fn shared(path: &str) -> PathBuf {
    let beside_repository = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    std::env::var_os("POOLWRIGHT_SHARED").map_or_else(beside_repository, PathBuf::from).join(path)
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path)
        .unwrap_or_else(|error| panic!("cannot read {}: {error}. Set POOLWRIGHT_SHARED.", path.display()))
}

fn read_json(path: &str) -> Value {
    serde_json::from_str(&read(&shared(path))).unwrap()
}
