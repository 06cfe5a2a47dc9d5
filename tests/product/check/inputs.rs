//! Plans as people save them, and the other things that they pass by mistake.

use std::fs::{self, File};

use poolwright_testkit::{Engine, ProviderSet, Result, Trial, Workspace, ensure, kit, test};
use serde_json::Value;

use super::{PLAN, check, refuses, save_plan, saved_forms};

pub(super) fn tests() -> [Trial; 2] {
    [test("check::reads_a_plan_however_it_is_saved", however_saved), test("check::refuses_other_files", other_files)]
}

fn planned() -> Result<(Workspace, String)> {
    let workspace = Workspace::new(Engine::Tofu)?;
    workspace.serve_with(ProviderSet::OldUpstream);
    workspace.write("main.tf", include_str!("former_names.tf"))?;
    workspace.write("data.tf", "resource \"terraform_data\" \"note\" {\n  input = \"Zürich\"\n}\n")?;
    save_plan(&workspace, &[])?;
    let plan = fs::read_to_string(workspace.dir().join(PLAN))?;
    Ok((workspace, plan))
}

fn however_saved() -> Result<()> {
    let (workspace, plan) = planned()?;
    let expected = check(&workspace, &[PLAN], 1)?.stdout;
    for (name, bytes) in saved_forms(&format!("{:#}\n", serde_json::from_str::<Value>(&plan)?)) {
        workspace.write(name, bytes)?;
        let found = check(&workspace, &[name], 1)?.stdout;
        ensure!(found == expected, "{name} gives\n{found}");
    }
    let input = File::open(workspace.dir().join(PLAN))?;
    let piped = workspace.command(&kit().binary).args(["check", "-"]).stdin(input).output()?;
    ensure!(piped.stdout == expected.as_bytes(), "standard input gives {piped:?}");
    Ok(())
}

fn other_files() -> Result<()> {
    let (workspace, plan) = planned()?;
    let events = workspace.plan()?.ok()?.stdout;
    let text = workspace.run(&["show", "tfplan"])?.ok()?.stdout;
    workspace.run(&["apply", "-auto-approve", "-target=terraform_data.note"])?.ok()?;
    let shown_state = workspace.run(&["show", "-json"])?.ok()?.stdout;
    let deep = plan.replace("\"min_count\":4", &format!("\"min_count\":{}{}", "[".repeat(9999), "]".repeat(9999)));
    let newer = plan.replace("\"format_version\":\"1.", "\"format_version\":\"2.");
    for (name, contents) in
        [("events", &*events), ("text", &text), ("shown", &shown_state), ("deep", &deep), ("newer", &newer)]
    {
        workspace.write(name, contents)?;
    }
    workspace.write("cut", &plan.as_bytes()[..plan.len() / 2])?;
    // A console with a double-byte code page reads a letter's last byte and the quote after it as one character.
    let garbled = format!("\u{feff}{}", plan.replace("Zürich\"", "Z眉rich\u{8305}"));
    workspace.write("garbled", Vec::from_iter(garbled.encode_utf16().flat_map(u16::to_le_bytes)))?;
    workspace.write("empty", "")?;
    File::create(workspace.dir().join("huge"))?.set_len(513 << 20)?;

    const HOW: &str = "show -json";
    let refusals = [
        ("tfplan", ["binary plan", HOW]),
        ("events", ["event stream", HOW]),
        ("text", ["not a plan in JSON", HOW]),
        ("terraform.tfstate", ["a state", HOW]),
        ("shown", ["a state", HOW]),
        ("cut", ["cut short", HOW]),
        ("garbled", ["console's encoding", "[Console]::OutputEncoding"]),
        ("empty", ["empty", HOW]),
        ("huge", ["512 MiB", "-target"]),
        ("deep", ["nests", "128"]),
        ("newer", ["format version 2", "Upgrade"]),
        ("missing", ["missing", "cannot be read"]),
    ];
    refusals.into_iter().try_for_each(|(name, words)| refuses(&workspace, &["check", name], &words))?;
    refuses(&workspace, &["check", PLAN, "cut"], &["cut: the plan is cut short"])
}
