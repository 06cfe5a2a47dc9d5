//! Compares a run with what its step expects.

use anyhow::{Context, Result, ensure};
use poolwright_sandbox::Exchange;
use serde_json::json;

use super::format::{ExpectedRequest, ExpectedText, Step};
use crate::{Diagnostic, Run, check};

pub(super) fn check_run(step: &Step, run: &Run) -> Result<()> {
    if step.kill_after_write.is_none() && step.interrupt_after_write.is_none() {
        expect_only("error", &step.errors, run.errors())?;
        ensure!((run.code == Some(0)) == step.errors.is_empty(), "the exit code is {:?}", run.code);
    } else {
        expect_each("error", &step.errors, run.errors())?;
    }
    if let Some(warnings) = &step.warnings {
        expect_each("warning", warnings, run.warnings())?;
        ensure!(!warnings.is_empty() || run.warnings().next().is_none(), "expected no warning");
    }
    for words in &step.never_says {
        ensure!(!run.diagnostics.iter().any(|it| it.to_string().contains(words)), "a message says {words:?}");
    }
    if let Some(actions) = &step.actions {
        ensure!(&run.actions == actions, "expected the actions {actions:?}");
    }
    requests(step, run)
}

/// Every expected diagnostic must appear, and no other.
fn expect_only<'a>(
    kind: &str,
    expected: &[ExpectedText],
    diagnostics: impl Iterator<Item = &'a Diagnostic>,
) -> Result<()> {
    let diagnostics: Vec<_> = diagnostics.collect();
    expect_each(kind, expected, diagnostics.iter().copied())?;
    for message in diagnostics {
        ensure!(expected.iter().any(|words| words.is_in(message)), "unexpected {kind}: {}", message.summary);
    }
    Ok(())
}

fn expect_each<'a>(
    kind: &str,
    expected: &[ExpectedText],
    diagnostics: impl Iterator<Item = &'a Diagnostic>,
) -> Result<()> {
    let diagnostics: Vec<_> = diagnostics.collect();
    for words in expected {
        ensure!(diagnostics.iter().any(|message| words.is_in(message)), "no {kind} says {:?}", words.parts());
    }
    Ok(())
}

impl ExpectedText {
    fn parts(&self) -> &[String] {
        match self {
            Self::One(part) => std::slice::from_ref(part),
            Self::All(parts) => parts,
        }
    }

    fn is_in(&self, message: &Diagnostic) -> bool {
        let text = message.to_string();
        self.parts().iter().all(|part| text.contains(part))
    }
}

fn requests(step: &Step, run: &Run) -> Result<()> {
    if let Some(expected) = &step.writes {
        let expected: Vec<_> = expected.iter().flat_map(|it| std::iter::repeat_n(it, it.times.unwrap_or(1))).collect();
        let count = run.writes().count();
        ensure!(count == expected.len(), "expected {} writes, and there were {count}", expected.len());
        for (number, (expected, write)) in (1..).zip(expected.iter().zip(run.writes())) {
            expected.check(write).with_context(|| format!("write {number}"))?;
        }
    }
    let count =
        |expected: &ExpectedRequest| run.requests.iter().filter(|request| expected.check(request).is_ok()).count();
    for expected in &step.sent {
        let count = count(expected);
        ensure!(expected.times.map_or(count > 0, |times| count == times), "sent {count} times: {expected:?}");
    }
    for expected in &step.not_sent {
        ensure!(count(expected) == 0, "must not be sent: {expected:?}");
    }
    if let Some(limit) = step.max_requests {
        let all: Vec<_> = run.requests.iter().map(|request| format!("{} {}", request.method, request.path)).collect();
        ensure!(all.len() <= limit, "expected at most {limit} requests:\n{}", all.join("\n"));
    }
    Ok(())
}

impl ExpectedRequest {
    fn check(&self, request: &Exchange) -> Result<()> {
        if let Some(to) = &self.to {
            let (method, end) = to.split_once(' ').unwrap_or((to, ""));
            let fits = request.method == method && request.path.to_lowercase().ends_with(&end.to_lowercase());
            ensure!(fits, "it is {} {}, expected {to}", request.method, request.path);
        }
        if let Some(words) = &self.mentions {
            ensure!(request.body.to_string().contains(words), "its body does not mention {words:?}");
        }
        ensure!(self.status.is_none() || self.status == request.status, "it was answered {:?}", request.status);
        self.body.iter().try_for_each(|pattern| check(pattern, &request.body)).context("body")?;
        self.query.iter().try_for_each(|pattern| check(pattern, &json!(request.query))).context("query")?;
        self.headers.iter().try_for_each(|pattern| check(pattern, &json!(request.headers))).context("headers")
    }
}
