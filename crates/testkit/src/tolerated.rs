//! Finds the inconsistencies that an engine only logs, and does not refuse, for a provider with the legacy type system.

/// The inconsistencies that our providers need the legacy type system for. Any other would surprise a user.
const ALLOWED_IN_A_PLAN: [&str; 5] = [
    "for a non-computed attribute",
    "disagrees with count in config (0)",
    "nested block must not be unknown itself",
    // A block that means "off", where upstream's state has none.
    "block count in plan (0)",
    // Whether a configured value applies depends on an unknown.
    "planned value cty.UnknownVal(",
];

/// A configured zero, where upstream's state has null.
const ZEROS: [&str; 4] = ["ValEmpty(", "cty.StringVal(\"\")", "cty.False", "cty.NumberIntVal(0)"];

/// The inconsistencies of our providers that are not allowed, from an engine's core log at level WARN.
pub fn faults(log: &str) -> Vec<String> {
    let mut faults = Vec::new();
    let mut heading = None;
    for line in log.lines() {
        if !line.starts_with(char::is_whitespace) {
            let is_ours = line.contains("terraform.local/poolwright/") && line.contains("but we are tolerating it");
            heading =
                line.split_once(" produced ").filter(|_| is_ours).and_then(|(_, what)| what.split(", but we").next());
        } else if let (Some(heading), Some(problem)) = (heading, line.trim_start().strip_prefix("- "))
            && !(heading.starts_with("an invalid plan") && is_allowed(problem))
        {
            faults.push(format!("{heading}: {problem}"));
        }
    }
    faults
}

fn is_allowed(problem: &str) -> bool {
    let is_list_of_objects = problem.contains("does not match config value") && problem.contains("cty.Object");
    let is_unset = problem.split_once(" does not match config value ").is_some_and(|(planned, configured)| {
        planned.contains("planned value cty.NullVal(") && ZEROS.iter().any(|zero| configured.contains(zero))
    });
    is_list_of_objects || is_unset || ALLOWED_IN_A_PLAN.iter().any(|allowed| problem.contains(allowed))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(source: &str, what: &str, problem: &str) -> String {
        format!(
            "2030-01-01T00:00:00Z [WARN]  Provider \"{source}\" produced {what} for a.b, \
             but we are tolerating it because...\n    \
             The following problems may be the cause:\n      - .x: {problem}\n"
        )
    }

    #[test]
    fn only_our_own_faults_outside_the_list_count() {
        let ours = "terraform.local/poolwright/aks";
        let log = [
            entry(ours, "an invalid plan", "planned value cty.False for a non-computed attribute"),
            entry(ours, "an invalid plan", "planned value cty.True does not match config value cty.False"),
            entry("host.example/hashicorp/azurerm", "an unexpected new value", "was null, but now cty.False"),
            entry(ours, "an unexpected new value", "was null, but now cty.True"),
        ];
        assert_eq!(
            faults(&log.concat()),
            [
                "an invalid plan for a.b: .x: planned value cty.True does not match config value cty.False",
                "an unexpected new value for a.b: .x: was null, but now cty.True"
            ]
        );
    }
}
