//! EKS groups, and adoptions that were made before there was a provider for them.

use std::fs;

use super::{Folder, GUARD, OVERRIDES, PROVIDERS, TAINT};

const GROUP: &str = "resource \"aws_eks_node_group\" \"g\" {}\n";

/// A folder as releases up to 0.5.0 left it: they did not route the node group.
fn adopted_earlier() -> Folder {
    let folder = Folder::with(&[("main.tf", TAINT)]);
    folder.run(&[]);
    let guard = fs::read_to_string(folder.0.path().join(GUARD)).unwrap();
    folder.write(GUARD, guard.replace("# This adoption covers: aks, eks, gke, kube\n", ""));
    folder.write("nodes.tf", GROUP);
    folder
}

#[test]
fn only_groups_are_routed_and_their_provider_blocks_are_copied() {
    let settings = "region = \"eu-west-1\"\n  assume_role {\n    role_arn = var.first\n  }\n  \
                    assume_role {\n    role_arn = var.second\n  }\n  \
                    default_tags {\n    tags = { team = \"a\" }\n  }\n  \
                    endpoints {\n    eks = var.url\n    s3  = var.url\n  }\n";
    let main = format!(
        "provider \"aws\" {{\n  {settings}}}\nprovider \"aws\" {{\n  alias = \"west\"\n}}\n{GROUP}\
         resource \"aws_eks_node_group\" \"w\" {{ provider = aws.west }}\n\
         resource \"aws_eks_cluster\" \"c\" {{}}\nresource \"aws_launch_template\" \"t\" {{}}\n"
    );
    let folder = Folder::with(&[("main.tf", main)]);
    let report = folder.run(&[]);
    assert!(report.contains(") to eks.\n") && report.contains(") to eks.west.\n"), "{report}");
    assert_eq!(folder.text(OVERRIDES).matches("resource ").count(), 2);
    let copies = format!("provider \"eks\" {{\n  {settings}}}\n\nprovider \"eks\" {{\n  alias = \"west\"\n}}\n");
    assert_eq!(folder.text(PROVIDERS), copies);
}

#[test]
fn an_earlier_adoption_leaves_groups_alone_until_it_is_asked() {
    let folder = adopted_earlier();
    let before = folder.files();
    let note = "Note: aws_eks_node_group.g (nodes.tf:1) can be adopted too. `poolwright adopt --with eks` routes it.\n";
    assert!(folder.is_up_to_date());
    assert_eq!(folder.run(&["--check"]), format!("{note}Every file is up to date.\n"));
    assert!(folder.run(&[]).contains(note) && folder.files() == before);

    folder.write("more.tf", TAINT.replace("\"t\"", "\"u\""));
    assert!(!folder.is_up_to_date());
    assert!(folder.run(&[]).contains(note) && folder.is_up_to_date());

    assert!(folder.run(&["--with=eks"]).contains("Routed aws_eks_node_group.g"));
    assert_eq!(folder.run(&["--check"]), "Every file is up to date.\n");
}

#[test]
fn an_earlier_guard_alone_keeps_a_fresh_checkout_as_it_was() {
    let folder = adopted_earlier();
    let before = folder.files();
    fs::remove_file(folder.0.path().join(OVERRIDES)).unwrap();
    folder.run(&[]);
    assert!(folder.files() == before);
}

#[test]
fn an_undo_says_that_the_next_adoption_will_cover_more() {
    let folder = adopted_earlier();
    let before = folder.files();
    assert!(folder.run(&["--undo"]).contains("unless it is given `--without eks`"));
    folder.run(&["--without=eks"]);
    assert!(folder.files() == before);
    folder.run(&["--undo"]);
    assert!(folder.run(&[]).contains("Routed aws_eks_node_group.g"));
}

#[test]
fn an_adoption_of_this_release_fails_the_check_for_its_first_group() {
    let folder = Folder::with(&[("main.tf", TAINT)]);
    folder.run(&[]);
    folder.write("nodes.tf", GROUP);
    assert!(!folder.is_up_to_date());
    assert!(folder.run(&[]).contains("Routed aws_eks_node_group.g"));
}

#[test]
fn a_routed_group_is_not_handed_back_by_a_lost_guard_or_a_flag() {
    let folder = Folder::with(&[("main.tf", GROUP)]);
    folder.run(&[]);
    let adopted = folder.files();
    fs::remove_file(folder.0.path().join(GUARD)).unwrap();
    folder.run(&[]);
    assert!(folder.files() == adopted);
    let refusal = folder.run_in("", &["--without=eks"]).unwrap_err().to_string();
    assert!(refusal.contains("would now fall back") && folder.files() == adopted, "{refusal}");
}

#[test]
fn going_back_warns_of_a_template_version_that_upstream_never_settles() {
    let undone = |version: &str| {
        let template = format!("{{\n launch_template {{ version = {version} }}\n}}");
        let folder = Folder::with(&[("main.tf", GROUP.replace("{}", &template))]);
        folder.run(&[]);
        folder.run(&["--undo"]).contains("Upstream plans an upgrade on every run")
    };
    assert!(undone("\"$Latest\"") && !undone("aws_launch_template.t.latest_version"));
}

#[test]
fn flags_that_contradict_each_other_are_refused() {
    let folder = Folder::with(&[("main.tf", GROUP)]);
    for flags in [["--with=eks", "--without=eks"], ["--undo", "--without=eks"]] {
        assert!(folder.run_in("", &flags).is_err() && folder.files().len() == 1, "{flags:?}");
    }
}
