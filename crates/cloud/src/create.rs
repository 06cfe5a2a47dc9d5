//! What to tell the user of a create that went wrong.

use poolwright_model::{Diagnostic, Json, Spec, Unfinished};

use crate::Error;

/// `subject` is such as "node pool batch", and `id` is what an import takes.
pub fn already_exists(spec: &Spec, subject: &str, id: &dyn ToString) -> Diagnostic {
    let type_name = spec.type_name;
    let id = Json::from(id.to_string()).to_string().replace("${", "$${").replace("%{", "%%{");
    Diagnostic::error(
        format!("The {subject} already exists"),
        format!(
            "It is not in the state: someone else made it, or an apply that was creating it was killed. To manage it, \
             add this block with the resource's own name, and apply again:\n\n  import {{\n    to = {type_name}.NAME\n    \
             id = {id}\n  }}\n\nIf the resource has a `provider` line, give the block the same one."
        ),
    )
}

/// `left` is the object's document, if the cloud accepted the create. Only the cloud's own verdict, an
/// [`Error::OperationFailed`], taints the object: losing sight of it does not.
pub fn unfinished(subject: &str, error: &Error, left: Option<Json>) -> Unfinished {
    match left {
        Some(left) if !matches!(error, Error::OperationFailed(_)) => not_ready(subject, error, left),
        left => Unfinished { diagnostic: error.diagnostic(format!("Could not create {subject}")), left },
    }
}

/// For an object that exists, and that a replacement would not make any better.
pub fn not_ready(subject: &str, error: &Error, left: Json) -> Unfinished {
    let detail = format!(
        "{error}\n\nThe cloud had accepted the create, so it is in the state. The next plan shows what is left to do."
    );
    Unfinished { diagnostic: Diagnostic::warning(format!("The {subject} may not be ready"), detail), left: Some(left) }
}
