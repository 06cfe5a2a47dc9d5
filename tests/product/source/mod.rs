//! Checks of the source text, for mistakes that compile: a misspelt name in a string just reads as null.

mod grafts;
mod literals;
mod names;

use std::fs;
use std::path::{Path, PathBuf};

use poolwright_testkit::{Result, Trial, ensure, test};

use crate::repository;

const MAX_COLUMNS: usize = 120;

pub(crate) fn tests() -> [Trial; 5] {
    [
        test("source::rows_and_rules_name_declared_arguments", names::in_rows_and_rules),
        test("source::code_names_declared_arguments", names::in_code),
        test("source::grafts_are_spelt_alike", grafts::are_spelt_alike),
        test("source::misspellings_are_found", || {
            names::misspellings_are_found().and(grafts::misspellings_are_found())
        }),
        test("source::lines_fit", lines_fit),
    ]
}

fn rust_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(rust_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    Ok(files)
}

/// rustfmt leaves comments, strings, macros and the tables as they are.
fn lines_fit() -> Result<()> {
    let mut long = Vec::new();
    for folder in ["benches", "crates", "src", "tests", "xtask/src"] {
        for file in rust_files(&repository().join(folder))? {
            let text = fs::read_to_string(&file)?;
            let lines = (1..).zip(text.lines()).filter(|(_, line)| line.chars().count() > MAX_COLUMNS);
            long.extend(lines.map(|(number, _)| format!("{}:{number}", file.display())));
        }
    }
    ensure!(long.is_empty(), "these lines have more than {MAX_COLUMNS} columns:\n{}", long.join("\n"));
    Ok(())
}
