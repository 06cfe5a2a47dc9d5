//! The steps of a rotation, worked out from what the cloud holds. Each is safe to repeat.

/// The pools that take part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The pool as it was.
    Old,
    Temporary,
    /// The pool as planned. Unless it is renamed, it has the old one's name.
    New,
    /// The pool under a new name that an earlier run gave it, and that the configuration no longer has.
    Abandoned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Create(Role),
    /// Waits for Ready nodes, undoes our cordons, lets the autoscaler add nodes, and keeps it from removing idle ones.
    Open(Role),
    /// Switches the autoscaler off, cordons the nodes and evicts their pods.
    Drain(Role),
    /// Lets the autoscaler remove idle nodes again.
    Release(Role),
    Delete(Role),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Found {
    Absent,
    Failed,
    /// It runs, but it is not what the configuration asks for, and the API cannot change that.
    Outdated,
    Fit,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Situation {
    /// The pool under its present name.
    pub pool: Found,
    pub temporary: Found,
    /// The pool under the name that it is renamed to, which an earlier run may have created.
    pub renamed: Found,
    pub has_abandoned: bool,
    /// The temporary pool then has no nodes, and only records the rotation.
    pub deletes_first: bool,
}

impl Situation {
    /// The temporary pool is created first and deleted last, so it exists exactly while there is work left.
    pub fn steps(self) -> Vec<Step> {
        use Found::{Absent, Failed, Fit, Outdated};
        use Role::{Abandoned, New, Old, Temporary};
        use Step::{Create, Delete, Drain, Open, Release};
        let retire_temporary = |to| [Open(to), Drain(Temporary), Release(to), Delete(Temporary)];

        let mut steps = Vec::new();
        match (self.pool, self.temporary) {
            (Absent | Fit, Absent) => return steps,
            (Fit, _) => return retire_temporary(New).to_vec(),
            (_, Absent) => steps.push(Create(Temporary)),
            (Outdated, Failed | Outdated) | (Failed, Failed) => {
                // A failed pool may have no Ready nodes to wait for, but it has no fewer than its stand-in.
                steps.extend(retire_temporary(Old).into_iter().skip(usize::from(self.pool == Failed)));
                steps.push(Create(Temporary));
            }
            _ => {}
        }
        if self.pool != Absent {
            steps.extend((!self.deletes_first).then_some(Open(Temporary)));
            steps.extend([Drain(Old), Delete(Old)]);
        }
        if self.has_abandoned {
            steps.extend([Open(Temporary), Drain(Abandoned), Delete(Abandoned)]);
        }
        if matches!(self.renamed, Failed | Outdated) {
            steps.extend([Open(Temporary), Drain(New), Delete(New)]);
        }
        if self.renamed != Fit {
            steps.push(Create(New));
        }
        steps.extend(retire_temporary(New));
        steps
    }
}

/// What each role is called in one rotation.
#[derive(Clone, Debug)]
pub(crate) struct Names {
    pub old: String,
    pub temporary: String,
    pub new: String,
    pub abandoned: Option<String>,
}

impl Names {
    pub fn of(&self, role: Role) -> &str {
        match role {
            Role::Old => &self.old,
            Role::Temporary => &self.temporary,
            Role::New => &self.new,
            Role::Abandoned => self.abandoned.as_deref().unwrap_or_default(),
        }
    }

    pub fn describe(&self, step: Step) -> String {
        match step {
            Step::Create(Role::Temporary) => format!("create the temporary pool {}", self.temporary),
            Step::Create(role) => format!("create {} as planned", self.of(role)),
            Step::Open(role) => format!("wait for the nodes of {}", self.of(role)),
            Step::Drain(role) => format!("drain {}", self.of(role)),
            Step::Release(role) => format!("hand {} back to the autoscaler", self.of(role)),
            Step::Delete(role) => format!("delete {}", self.of(role)),
        }
    }
}
