//! What to tell the user of a create that went wrong.

use poolwright_model::{Diagnostic, Json, Spec, Unfinished};

use crate::Error;

/// The error for a create whose name is taken. `subject` is such as "node pool batch", and `id` is the import id.
pub fn already_exists(spec: &Spec, subject: &str, id: &dyn ToString) -> Diagnostic {
    let type_name = spec.type_name;
    let id = Json::from(id.to_string()).to_string().replace("${", "$${").replace("%{", "%%{");
    Diagnostic::error(
        format!("The {subject} already exists"),
        format!(
            "It is not in the state: someone else made it, or an apply that was creating it was killed. To manage it, \
             add this block with the resource's own name, and apply again:\n\n  import {{\n    \
             to = {type_name}.NAME\n    id = {id}\n  }}\n\nIf the resource has a `provider` line, give the block \
             the same one."
        ),
    )
}

/// The outcome of a create that went wrong. `left` is the object's document, if the cloud accepted the create. The
/// resource is tainted only if the cloud reports [`Error::OperationFailed`], and not if we merely lost track of it.
pub fn unfinished(subject: &str, error: &Error, left: Option<Json>) -> Unfinished {
    match left {
        Some(left) if !matches!(error, Error::OperationFailed(_)) => not_ready(subject, error, left),
        left => Unfinished { diagnostic: error.diagnostic(format!("Could not create {subject}")), left },
    }
}

/// A warning for an object that was created but may not be ready. It is not tainted, as replacing it would not help.
pub fn not_ready(subject: &str, error: &Error, left: Json) -> Unfinished {
    let detail = format!(
        "{error}\n\nThe cloud had accepted the create, so it is in the state. The next plan shows what is left to do."
    );
    Unfinished { diagnostic: Diagnostic::warning(format!("The {subject} may not be ready"), detail), left: Some(left) }
}
