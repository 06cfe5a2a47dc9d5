//! Telling code from text, keeping copies private, and large files.

use super::{Folder, OVERRIDES, PROVIDERS, TAINT};

#[test]
fn brackets_in_text_are_not_nesting() {
    let colours = "\\e[32mok\\e[0m\n".repeat(100);
    let open = "([{".repeat(100);
    let native = format!("{TAINT}# {open}\n/* {open} */\nlocals {{\n a = <<EOT\n{colours}EOT\n b = \"{open}\"\n}}\n");
    let json = serde_json::json!({"locals": {"c": colours, "d": format!("\"{open}")}}).to_string();
    assert!(Folder::with(&[("main.tf", native), ("more.tf.json", json)]).run(&[]).starts_with("Routed"));
}

#[test]
fn only_an_expression_reads_an_attribute() {
    const READ: &str = "kubernetes_node_taint.t.novel";
    let report = |name: &str, text: String| Folder::with(&[("main.tf", TAINT.to_owned()), (name, text)]).run(&[]);
    let text = format!(
        "/*\n{READ}\n*/\nlocals {{\n a = 1 # {READ}\n b = \"see {READ}, $${{{READ}}}\"\n c = <<EOT\n{READ}\nEOT\n \
         d = data.{READ}\n}}\n"
    );
    assert!(report("a.tf", text).starts_with("Routed"));
    assert!(report("a.tf.json", format!(r#"{{"locals": {{"a": "see {READ}"}}}}"#)).starts_with("Routed"));

    for (name, text) in [
        ("a.tf", format!("locals {{\n a = <<-EOT\n  # ${{{READ}}}\n  EOT\n}}")),
        ("a.tf", "locals {\n\n a = f(kubernetes_node_taint.t[var.k[0]].metadata.*.novel)\n}".to_owned()),
        ("a.tf", format!("locals {{\n\n a = var.map[{READ}]\n}}")),
        ("a.tf.json", format!("{{\n\"locals\":\n{{\"a\": [\"${{{READ}}}\"]}}}}")),
    ] {
        let report = report(name, text);
        assert!(report.contains(&format!("{name}:3 reads \"novel\"")), "{report}");
    }
}

#[test]
fn spaces_count_inside_a_string_and_not_around_it() {
    let block = |value: &str| format!("provider \"kubernetes\" {{\n  token = {value}\n}}\n");
    let json = |value: &str| format!(r#"{{"provider": {{"kubernetes": {{"token": "{value}"}}}}}}"#);
    for (name, before, after) in [
        ("p.tf", block("\"a b\""), block("\"a  b\"")),
        ("p.tf", block("\"${var.a} b\""), block("\"${var.a}\tb\"")),
        ("p.tf", block("<<EOT\na\nb\nEOT"), block("<<EOT\na\n b\nEOT")),
        ("p.tf", block("<<-EOT\n a\n b\n EOT"), block("<<-EOT\n a b\n EOT")),
        ("p.tf", block("f({ k = [\"a b\"] })"), block("f({ k = [\"a  b\"] })")),
        ("p.tf.json", json("a b"), json("a  b")),
    ] {
        let folder = Folder::with(&[("main.tf", TAINT), (name, &before)]);
        folder.run(&[]);
        folder.write(name, before.replace(" = ", "   =  ").replace("\": ", "\":   "));
        assert!(folder.is_up_to_date(), "{before}");
        folder.write(name, &after);
        assert!(folder.run(&["--check"]).contains("is out of date"), "{after}");
    }

    let with_counterpart = |setting: &str| {
        let counterpart = format!(
            "terraform {{\n required_providers {{ k = {{ source = \"terraform.local/poolwright/kube\" }} }}\n}}\n\
             provider \"k\" {{ {setting} }}\n"
        );
        Folder::with(&[("main.tf", block("\"a b\"") + TAINT + &counterpart)]).run(&[])
    };
    assert!(with_counterpart("token=\"a b\"").starts_with("Routed"));
    assert!(with_counterpart("token = \"ab\"").contains("differs from upstream's"));
}

#[cfg(unix)]
#[test]
fn a_copy_is_no_more_readable_than_any_of_its_originals() {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    let folder = Folder::with(&[
        ("a.tf", format!("provider \"kubernetes\" {{}}\n{TAINT}")),
        ("b.tf", "provider \"kubernetes\" {\n alias = \"b\"\n token = \"secret\"\n}".into()),
        ("c.tf", "resource \"kubernetes_node_taint\" \"u\" { provider = kubernetes.b }".into()),
    ]);
    let set = |name: &str, mode| fs::set_permissions(folder.0.path().join(name), Permissions::from_mode(mode)).unwrap();
    let mode = |name: &str| fs::metadata(folder.0.path().join(name)).unwrap().permissions().mode() & 0o777;
    set("a.tf", 0o644);
    set("b.tf", 0o640);
    folder.run(&[]);
    assert_eq!([PROVIDERS, OVERRIDES].map(mode), [0o640, 0o644]);

    set("b.tf", 0o600);
    assert!(folder.is_up_to_date() && folder.run(&["--check"]).contains("Note: poolwright_providers.tf is more"));
    assert!(folder.run(&[]).contains("Restricted the readers of poolwright_providers.tf"));
    assert_eq!(mode(PROVIDERS), 0o600);

    set("b.tf", 0o644);
    assert!(folder.run(&[]).contains("No file needed to change.") && mode(PROVIDERS) == 0o600);
}

/// At this size, work that grows with the square of any of these blocks takes many minutes.
#[test]
fn a_file_with_thousands_of_pools_imports_reads_and_calls_is_routed() {
    const COUNT: usize = 8_000;
    let blocks = (0..COUNT).map(|n| {
        let pool = format!("google_container_node_pool.p{n}");
        format!(
            "resource \"google_container_node_pool\" \"p{n}\" {{}}\nimport {{ to = {pool} }}\n\
             output \"o{n}\" {{ value = {pool}.name }}\nmodule \"m{n}\" {{ source = \"./m\" }}\n"
        )
    });
    let report = Folder::with(&[("main.tf", blocks.collect::<String>()), ("m/main.tf", TAINT.into())]).run(&[]);
    assert_eq!(report.matches("Routed google").count(), COUNT);
    assert!(report.contains(&format!("p{} (main.tf:{}) to gke.", COUNT - 1, 4 * COUNT - 3)));
}
