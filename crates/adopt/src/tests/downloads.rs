//! Downloaded modules, and the files that earlier releases wrote.

use std::fs;
use std::path::Path;

use super::{Folder, GUARD, OVERRIDES, TAINT};

const MANIFEST: &str = ".terraform/modules/modules.json";

#[test]
fn the_guard_lists_each_folder_that_has_an_override_file() {
    let call = |name: &str, source: &str| format!("module \"{name}\" {{ source = \"{source}\" }}\n");
    let downloads = ["pools", "plain"]
        .map(|key| serde_json::json!({"Key": key, "Dir": format!(".terraform/modules/{key}/${{x}}")}));
    let folder = Folder::with(&[
        ("prod/main.tf", call("shared", "../shared") + &call("plain", "a/plain/b") + &call("pools", "a/pools/b")),
        ("shared/main.tf", TAINT.into()),
        ("prod/.terraform/modules/plain/${x}/main.tf", String::new()),
        ("prod/.terraform/modules/pools/${x}/main.tf", TAINT.into()),
        (&format!("prod/{MANIFEST}"), serde_json::json!({"Modules": downloads}).to_string()),
    ]);
    let before = folder.files();
    folder.run_in("prod", &[]).unwrap();
    let guard = folder.text(&format!("prod/{GUARD}"));
    let listed: Vec<_> = guard.lines().filter_map(|line| line.trim().strip_suffix(',')).collect();
    let expected = [
        format!(r#"["../shared/{OVERRIDES}", "../shared/main.tf"]"#),
        format!(r#"[".terraform/modules/pools/$${{x}}/{OVERRIDES}", "{MANIFEST}"]"#),
        format!(r#"["{OVERRIDES}", "main.tf"]"#),
    ];
    assert_eq!(listed, expected);
    assert!(guard.contains("length([module.pools])"), "{guard}");

    fs::remove_file(folder.0.path().join("shared").join(OVERRIDES)).unwrap();
    folder.run_in("prod", &["--undo"]).unwrap();
    assert!(folder.files() == before);
}

/// The configuration in `tests/adopt`. Its folder `released` holds what 0.1.0 and 0.2.0 write for it, and
/// must never be regenerated.
fn fixture(layers: &[&str]) -> Folder {
    fn copy(from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let (from, to) = (entry.path(), to.join(entry.file_name()));
            if from.is_dir() { copy(&from, &to) } else { fs::write(to, fs::read(from).unwrap()).unwrap() }
        }
    }
    let folder = Folder::with(&[(MANIFEST, r#"{"Modules": [{"Key": "platform", "Dir": ".terraform/modules/p"}]}"#)]);
    for layer in layers.iter().map(|layer| Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/adopt").join(layer))
    {
        copy(&layer.join("root"), folder.0.path());
        copy(&layer.join("platform"), &folder.0.path().join(".terraform/modules/p"));
    }
    folder
}

#[test]
fn the_files_of_earlier_releases_pass_the_check_and_are_undone_or_upgraded() {
    let contents = |folder: &Folder| Vec::from_iter(folder.files().into_values());
    let released = fixture(&[".", "released"]);
    assert!(released.is_up_to_date());
    assert!(released.run(&["--check"]).contains("Note: poolwright_guard.tf is missing."));
    assert!(released.run(&["--check", "--undo"]).contains("is left over"));
    released.run(&["--undo"]);
    assert!(contents(&released) == contents(&fixture(&["."])));

    let (upgraded, fresh) = (fixture(&[".", "released"]), fixture(&["."]));
    upgraded.run(&["--with=eks"]);
    fresh.run(&[]);
    assert!(
        contents(&upgraded) == contents(&fresh)
            && contents(&fresh).len() == contents(&fixture(&[".", "released"])).len() + 1
    );
    assert_eq!(upgraded.run(&["--check"]), "Every file is up to date.\n");
}
