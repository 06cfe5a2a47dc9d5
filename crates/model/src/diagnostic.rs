//! Errors and warnings, as the user will read them.

use std::fmt;

use serde::Serialize;

use crate::Path;

/// Ordered with the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Stops the plan or fails the apply.
    Error,
    /// Is shown, and stops nothing.
    Warning,
    /// Only `poolwright check` gives one. It fails a run only if the user asks for that.
    Note,
}

/// A message that an engine shows to the user.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    /// Whether it stops the engine.
    pub severity: Severity,
    /// One line. The engines fold warnings whose summaries are equal, so it names its subject.
    pub summary: String,
    /// The cause and the cure.
    pub detail: String,
    /// The argument at fault, so that the engine shows its line. Empty for the resource as a whole.
    pub path: Path,
}

/// Problems add up: a caller reports all that it finds.
pub type Diagnostics = Vec<Diagnostic>;

impl Diagnostic {
    /// An error about the resource as a whole.
    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { severity: Severity::Error, summary: summary.into(), detail: detail.into(), path: Path::default() }
    }

    /// A warning about the resource as a whole.
    pub fn warning(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(summary, detail) }
    }

    /// Points the message at an argument.
    pub fn at(self, path: Path) -> Self {
        Self { path, ..self }
    }

    /// Whether it stops the engine.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.summary, self.detail)
    }
}

impl std::error::Error for Diagnostic {}
