//! What a plan says about a pool: the steps of its rotation, and the fate of its pods.

use poolwright_forecast::{Change, Drain, Edit, Fate, Method};
use poolwright_model::{Action, Diagnostic, Diagnostics, Job, Json, Path, Plan, Update, Value};

use crate::rotation::names;
use crate::settings::{STATUS, Settings};
use crate::steps::{Found, Situation, Step};
use crate::{Cloud, Dialect, Freshness, Host, Outlook, PoolEdit, Steward, Sweep};

impl Steward {
    /// Call from `Remote::review` for every plan but a create. It keeps a diff open while a rotation is unfinished,
    /// and makes no request unless a change could disturb a pod.
    pub async fn review(
        &self,
        host: &Host,
        cloud: &dyn Cloud,
        plan: &mut Plan,
        forecasts: bool,
        job: &Job,
    ) -> Diagnostics {
        plan_the_finish(host, plan);
        if matches!(plan.action(), Action::Keep | Action::Create) {
            return Diagnostics::new();
        }
        let review = Review { steward: self, host, cloud, plan, forecasts, job };
        let cluster = plan.prior.get("name").as_str().unwrap_or_default();
        if host.deletes_cluster(plan) {
            let verb = if plan.planned.is_null() { "Deleting" } else { "Replacing" };
            let outlook = review.outlook(&[], &[Change::DeleteCluster]).await;
            return outlook.warning(&format!("{verb} cluster {cluster}")).into_iter().collect();
        }
        let mut diagnostics = Diagnostics::new();
        for edit in host.edits(plan) {
            diagnostics.extend(review.pool(&edit).await);
        }
        if let Some(sweep) = host.sweep(plan).filter(|_| forecasts) {
            let subject = format!("Changing {} of cluster {cluster}", sweep.argument);
            diagnostics.extend(review.all_pools(&sweep).await.warning(&subject));
        }
        diagnostics
    }
}

/// Plans `rotation_status` as empty, which is a change for as long as a temporary pool exists.
fn plan_the_finish(host: &Host, plan: &mut Plan) {
    let bodies = match host.block.map(|block| plan.planned.at_mut(block)) {
        None => std::slice::from_mut(&mut plan.planned),
        Some(Some(Value::List(bodies))) => bodies,
        Some(_) => return,
    };
    for body in bodies.iter_mut().filter(|body| body.get(STATUS).text().is_some()) {
        body.set(STATUS, "");
    }
}

struct Review<'a> {
    steward: &'a Steward,
    host: &'a Host,
    cloud: &'a dyn Cloud,
    plan: &'a Plan,
    forecasts: bool,
    job: &'a Job,
}

impl Review<'_> {
    async fn outlook(&self, pools: &[Json], changes: &[Change]) -> Outlook {
        let changes = if self.forecasts { changes } else { &[] };
        let (id, pools) = (self.cloud.cluster_id(), self.host.dialect.pools(pools));
        self.steward.forecaster.outlook(&id, self.cloud.kubernetes(self.job), &pools, changes, self.job).await
    }

    async fn all_pools(&self, sweep: &Sweep<'_>) -> Outlook {
        if sweep.is_unknown {
            return unknown_until_apply(&sweep.argument);
        }
        match self.cloud.pools(Freshness::Shared, self.job).await {
            Ok(pools) => self.outlook(&pools, &Vec::from_iter(pools.iter().map(|pool| sweep.change(pool)))).await,
            Err(failure) => Outlook::Unknown(failure.detail),
        }
    }

    async fn pool(&self, edit: &PoolEdit) -> Diagnostics {
        let dialect = self.host.dialect;
        let change = |pools: &[Json]| edit.change(dialect, edit.method(dialect, pools), Drain::HonoursBudgets);
        let is_rotated = edit.update == Update::Rotate && edit.before.is_some() && edit.after.is_some();
        let is_forecast =
            self.forecasts && edit.before.is_some() && (edit.unknown.is_some() || change(&[]).is_disruptive());
        let mut diagnostics =
            Diagnostics::from_iter((edit.is_resumed && edit.after.is_some()).then(|| resumption(edit)));
        if !is_rotated && !is_forecast {
            return diagnostics;
        }

        let pools = self.cloud.pools(Freshness::Shared, self.job).await;
        if is_rotated {
            match self.announce(edit, pools.as_deref().unwrap_or_default()) {
                Ok(_) if edit.is_resumed => {}
                Ok(warning) => diagnostics.push(warning),
                Err(refusal) => return vec![refusal],
            }
        }
        if !is_forecast {
            return diagnostics;
        }
        let change = change(pools.as_deref().unwrap_or_default());
        let subject = format!("{} pool {}", verb(&change, is_rotated), edit.name());
        let outlook = match (&edit.unknown, pools) {
            (Some(argument), _) => unknown_until_apply(argument),
            (None, Err(failure)) => Outlook::Unknown(failure.detail),
            (None, Ok(pools)) => self.outlook(&pools, &[change]).await,
        };
        let strands =
            matches!(&outlook, Outlook::Known(forecast) if forecast.with_fate(Fate::Stranded).next().is_some());
        // A rotation that is under way has to end, one way or the other.
        let is_refused = strands && is_rotated && !edit.is_resumed && !Settings::of(&edit.values).allows_stranded;
        diagnostics.extend(
            outlook.warning(&subject).map(|warning| if is_refused { refuse_stranding(warning) } else { warning }),
        );
        diagnostics
    }

    /// The warning that names a rotation's cause and steps, or the reason why there can be none.
    fn announce(&self, edit: &PoolEdit, pools: &[Json]) -> Result<Diagnostic, Diagnostic> {
        let (dialect, settings): (&Dialect, _) = (self.host.dialect, Settings::of(&edit.values));
        let (name, arguments, goal) =
            (edit.name(), edit.arguments.join(", "), edit.after.as_ref().unwrap_or(&Json::Null));
        let refuse = |detail: &str, path: Path| {
            Err(Diagnostic::error(format!("Pool {name} cannot be rotated"), detail).at(path))
        };
        if self.plan.planned.get("deletion_policy").as_str() == Some("PREVENT") && !edit.is_resumed {
            let detail = format!(
                "Changing {arguments} rebuilds the pool, which `deletion_policy = \"PREVENT\"` forbids. Take the change \
                 back, or set the policy to \"DELETE\"."
            );
            return refuse(&detail, Path::root("deletion_policy"));
        }
        if settings.deletes_first && !(dialect.may_be_empty)(goal) {
            let detail = "This pool must have nodes at all times, so it cannot be deleted first. Remove `strategy`.";
            return refuse(detail, edit.path.attribute("rotation"));
        }

        // A name that another rotation is using will be free again when this one's turn comes.
        let lasting: Vec<Json> = pools.iter().filter(|pool| !dialect.is_temporary(pool)).cloned().collect();
        let names = names(dialect, if edit.is_resumed { pools } else { &lasting }, name, goal, &settings)?;
        let situation = Situation {
            pool: Found::Outdated,
            temporary: Found::Absent,
            renamed: Found::Absent,
            has_abandoned: false,
            deletes_first: settings.deletes_first,
        };
        let steps = situation.steps().into_iter().filter(|step| !matches!(step, Step::Open(_) | Step::Release(_)));
        let steps: Vec<_> =
            steps.zip(1..).map(|(step, number)| format!("  {number}. {}", names.describe(step))).collect();
        let cost = match settings.deletes_first {
            true => "The temporary pool has no nodes, so there are none for this pool's pods until step 4.",
            false => "This needs quota for a second set of nodes, and the pods move twice.",
        };
        let guards = match self.host.spec.args.iter().any(|arg| arg.name == "deletion_policy") {
            true => "`prevent_destroy` does not stop a rotation; `deletion_policy = \"PREVENT\"` does.",
            false => "`prevent_destroy` does not stop a rotation.",
        };
        Ok(Diagnostic::warning(
            format!("Changing {arguments} rotates pool {name}"),
            format!(
                "The cloud cannot change this on a pool that exists, so the apply will:\n{}\n\n{cost} {guards}",
                steps.join("\n")
            ),
        ))
    }
}

fn unknown_until_apply(argument: &str) -> Outlook {
    Outlook::Unknown(format!("`{argument}` is not known until apply"))
}

fn resumption(edit: &PoolEdit) -> Diagnostic {
    Diagnostic::warning(
        format!("An earlier rotation of pool {} is unfinished", edit.name()),
        "The apply will bring the pool to the present configuration, move the pods back and delete the temporary pool.",
    )
}

fn refuse_stranding(warning: Diagnostic) -> Diagnostic {
    let cure = "Give these pods somewhere to run, or accept their outage with `rotation { allow_stranded = true }`.";
    Diagnostic::error(warning.summary, format!("{}\n\n{cure}", warning.detail))
}

fn verb(change: &Change, is_rotated: bool) -> &'static str {
    let Change::UpdatePool { before, after, method, .. } = change else { return "Deleting" };
    let edit = Edit::between(&before.shape, &after.shape);
    match method {
        _ if is_rotated => "Rotating",
        Method::Replace | Method::ReplaceInUnknownOrder | Method::Rotate { .. } => "Replacing",
        Method::Recreate => "Recreating the nodes of",
        Method::InPlace if !edit.add_taints.is_empty() => "Tainting",
        Method::InPlace if before.shape.labels != after.shape.labels => "Relabelling",
        Method::InPlace => "Shrinking",
    }
}
