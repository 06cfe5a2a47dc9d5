//! Rules on labels, taints and tags.

use poolwright_model::Severity::{Error, Warning};
use poolwright_model::Stage::{Plan, Validate};
use poolwright_model::predicates::{any_at_fault, at_fault, either, naming, when};
use poolwright_model::{Rule, Subject, Taint, Value};

use super::predicates::{as_written, is_first_plan_of_replacement, lacks_template};
use super::sources::{REFERENCE, SPECIFICATION};
use crate::ami::CUSTOM;

const LONGEST: usize = 63;
const MOST_TAINTS: usize = 50;
const MOST_TAGS: usize = 50;
const TAGS: [&str; 2] = ["tags", "tags_all"];
const RESERVED_PREFIXES: [&str; 3] = ["kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"];
const TAINT_GUIDE: &str = "The EKS user guide, on taints of managed node groups";
const LABEL_REPORT: &str = "https://github.com/aws-controllers-k8s/community/issues/2208";

pub(crate) const KUBELET_LABEL: Rule = Rule {
    code: "eks/label-kubelet",
    severity: Error,
    stage: Plan,
    arguments: &["labels"],
    reason: "A kubelet may not give its own Node this label. EKS accepts it, and then no new node joins.",
    cure: "Use a key under node.kubernetes.io, or under a domain of your own.",
    source: "https://github.com/terraform-aws-modules/terraform-aws-eks/issues/3346",
    check: |s| {
        // With an image of the user's own, EKS labels the Node itself.
        let has_usual_image =
            || lacks_template(s.planned) || s.planned.at("ami_type").text().is_some_and(|it| it != CUSTOM);
        new_labels(s, |key, _| kubelet_refuses(key)).filter(|_| has_usual_image())
    },
};

pub(crate) const RESERVED_LABEL: Rule = Rule {
    code: "eks/label-reserved",
    severity: Error,
    stage: Plan,
    arguments: &["labels"],
    reason: "A new group's labels cannot start with kubernetes.io/, k8s.io/ or eks.amazonaws.com/.",
    cure: "Use a key under a domain of your own.",
    source: "https://github.com/aws/containers-roadmap/issues/1451",
    check: |s| new_labels(s, |key, _| is_reserved(key) && s.prior.is_null() && !is_first_plan_of_replacement(s)),
};

pub(crate) const GROUP: &[Rule] = &[
    KUBELET_LABEL,
    Rule {
        code: "eks/label-empty-value",
        severity: Error,
        stage: Plan,
        arguments: &["labels"],
        reason: "EKS takes no label with an empty value, although Kubernetes does.",
        cure: "Give it a value, such as \"true\".",
        source: LABEL_REPORT,
        check: |s| new_labels(s, |_, value| value.as_str() == Some("")),
    },
    Rule {
        code: "eks/label-syntax",
        severity: Error,
        stage: Plan,
        arguments: &["labels"],
        reason: "A label's key or value is not in Kubernetes's syntax.",
        cure: SYNTAX,
        source: LABEL_REPORT,
        check: |s| new_labels(s, |key, value| is_bad_key(key) || value.text().is_some_and(is_bad_value)),
    },
    Rule {
        code: "eks/label-length",
        severity: Error,
        stage: Plan,
        arguments: &["labels"],
        reason: "A label's value, and its key after any prefix, can have 63 characters.",
        cure: "Shorten it.",
        source: SPECIFICATION,
        check: |s| new_labels(s, |key, value| is_long(unprefixed(key)) || value.text().is_some_and(is_long)),
    },
    Rule {
        code: "eks/label-prefix-length",
        severity: Warning,
        stage: Plan,
        arguments: &["labels"],
        reason: "EKS documents 63 characters for a label's key with its prefix, although Kubernetes takes more.",
        cure: "Shorten the key.",
        source: SPECIFICATION,
        check: |s| new_labels(s, |key, _| is_long(key) && !is_long(unprefixed(key))),
    },
    RESERVED_LABEL,
    Rule {
        code: "eks/label-reserved-update",
        severity: Warning,
        stage: Plan,
        arguments: &["labels"],
        reason: "EKS reserves labels that start with kubernetes.io/, k8s.io/ or eks.amazonaws.com/. If a running group \
                 takes one, it still cannot be created again with it.",
        cure: "Use a key under a domain of your own.",
        source: "https://github.com/aws/containers-roadmap/issues/1451",
        check: |s| new_labels(s, |key, _| is_reserved(key) && !s.prior.is_null()),
    },
    Rule {
        code: "eks/taint-syntax",
        severity: Error,
        stage: Plan,
        arguments: &["taint"],
        reason: "A taint's key or value is not in Kubernetes's syntax.",
        cure: SYNTAX,
        source: TAINT_GUIDE,
        check: |s| new_taints(s, |key| !is_long(key) && is_bad_key(key), is_bad_value),
    },
    Rule {
        code: "eks/taint-length",
        severity: Error,
        stage: Plan,
        arguments: &["taint"],
        reason: "A taint's value, and its key with any prefix, can have 63 characters.",
        cure: "Shorten it.",
        source: SPECIFICATION,
        check: |s| new_taints(s, is_long, is_long),
    },
    Rule {
        code: "eks/taint-count",
        severity: Error,
        stage: Plan,
        arguments: &["taint"],
        reason: "A group can have 50 taints.",
        cure: "Remove some.",
        source: TAINT_GUIDE,
        check: |s| when(s.planned.at("taint").items().len() > MOST_TAINTS),
    },
    Rule {
        code: "eks/tag-limits",
        severity: Error,
        stage: Plan,
        arguments: &TAGS,
        reason: "A group can have 50 tags, `default_tags` included. A key has 1 to 128 characters, and a value \
                 up to 256.",
        cure: "Remove or shorten some.",
        source: SPECIFICATION,
        check: |s| {
            let length = |text: &str| text.chars().count();
            let count = |map: &&str| s.planned.at(map).entries().filter(|(_, value)| !value.is_null()).count();
            if any_at_fault(TAGS, |map| count(map) > MOST_TAGS) {
                return Some("It would have more.".to_owned());
            }
            new_tags(s, |key, value| {
                !(1..=128).contains(&length(key)) || value.text().is_some_and(|it| length(it) > 256)
            })
        },
    },
    Rule {
        code: "eks/tag-reserved",
        severity: Warning,
        stage: Plan,
        arguments: &TAGS,
        reason: "Only AWS can set a tag whose key starts with `aws:`, in any case.",
        cure: "Choose another key.",
        source: REFERENCE,
        check: |s| new_tags(s, |key, _| key.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("aws:"))),
    },
    Rule {
        code: "eks/tags-all",
        severity: Warning,
        stage: Validate,
        arguments: &["tags_all"],
        reason: "`tags_all` is worked out from `tags` and `default_tags`, so what is written here has no effect.",
        cure: "Move these tags to `tags`.",
        source: "Poolwright's own",
        check: |s| when(!as_written(s)?.at("tags_all").is_empty()),
    },
];

const SYNTAX: &str = "Use letters, digits, `-`, `_` and `.`, with a letter or a digit at each end. A key may start \
                      with a lower-case DNS name and `/`.";

/// The keys at fault among the entries that a map gains or changes. EKS has accepted the others.
fn new_entries<'a>(s: &Subject<'a>, map: &str, is_at_fault: impl Fn(&str, &Value) -> bool) -> Vec<&'a str> {
    let held = s.prior.at(map);
    let new = s.planned.at(map).entries().filter(|(key, value)| !value.is_null() && held.get(key) != *value);
    at_fault(new, |(key, value)| is_at_fault(key, value)).into_iter().map(|(key, _)| key).collect()
}

fn new_labels(s: &Subject<'_>, is_at_fault: impl Fn(&str, &Value) -> bool) -> Option<String> {
    naming(new_entries(s, "labels", is_at_fault))
}

fn new_tags(s: &Subject<'_>, is_at_fault: impl Fn(&str, &Value) -> bool) -> Option<String> {
    let faulty = at_fault(TAGS, |map| !new_entries(s, map, &is_at_fault).is_empty());
    naming(new_entries(s, faulty.last()?, &is_at_fault))
}

fn new_taints(s: &Subject<'_>, key: impl Fn(&str) -> bool, value: impl Fn(&str) -> bool) -> Option<String> {
    let new = s.planned.at("taint").items().iter().filter(|taint| !s.prior.at("taint").items().contains(taint));
    let faulty = at_fault(new, |taint| {
        either(|| taint.get("key").as_str().is_some_and(&key), || taint.get("value").text().is_some_and(&value))
    });
    naming(faulty.iter().map(|taint| taint.get("key").as_str().unwrap_or_default()))
}

fn unprefixed(key: &str) -> &str {
    key.split_once('/').map_or(key, |(_, name)| name)
}

fn is_long(text: &str) -> bool {
    text.len() > LONGEST
}

/// Ignores keys that are too long, which another rule reports.
fn is_bad_key(key: &str) -> bool {
    !is_long(unprefixed(key)) && Taint::check_key(key).is_err()
}

fn is_bad_value(value: &str) -> bool {
    !is_long(value) && Taint::check_value(value).is_err()
}

pub(crate) fn is_reserved(key: &str) -> bool {
    RESERVED_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// Whether a key is under a subdomain of Kubernetes's own that a kubelet has no right to.
pub(crate) fn kubelet_refuses(key: &str) -> bool {
    let Some((domain, name)) = key.split_once('/') else { return false };
    let Some(subdomain) = domain.strip_suffix(".kubernetes.io") else { return domain.ends_with(".k8s.io") };
    let is_allowed = match subdomain {
        "topology" | "failure-domain.beta" => ["region", "zone"].contains(&name),
        "beta" => ["arch", "instance-type", "os"].contains(&name),
        _ => matches!(subdomain.rsplit('.').next(), Some("node" | "kubelet")),
    };
    !is_allowed
}
