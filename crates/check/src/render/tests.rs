use std::collections::HashMap;

use poolwright_forecast::{Fate, Forecast, Outage, PodFate};
use poolwright_model::Severity;

use super::Format;
use crate::cluster_forecast::{ClusterForecast, ForecastStatus};
use crate::report::{Checked, Origin, Report, ReportedFinding};
use crate::resource_types::ResourceTypes;

fn pod(workload: &str, fate: Fate, reason: &str) -> PodFate {
    PodFate {
        namespace: "shop".into(),
        name: workload.into(),
        node: "node".into(),
        fate,
        reason: reason.into(),
        workload: workload.into(),
        workload_number: 0,
        workload_size: 2,
        is_late: false,
        merely_moves: fate == Fate::Moves,
    }
}

fn cluster(name: &str, forecast: Forecast) -> ClusterForecast {
    ClusterForecast {
        subject: "Changing pool".into(),
        cluster: Some(name.into()),
        context: None,
        causes: Vec::new(),
        causes_by_node: HashMap::new(),
        status: ForecastStatus::Known(forecast),
    }
}

fn shown(format: Format, findings: Vec<ReportedFinding>, forecasts: Vec<ClusterForecast>) -> String {
    let (allowed, undecided, policies, lacks_gated_forecast, notices) = Default::default();
    let checked = Checked::Plans { names: vec!["plan.json".into()], changes: 1 };
    let report = Report { checked, findings, allowed, undecided, forecasts, policies, lacks_gated_forecast, notices };
    String::from_utf8(format.render(&report, &ResourceTypes::default()).unwrap()).unwrap()
}

fn left_out(markdown: &str, noun: &str) -> usize {
    let counts = markdown.split("Left out for length: ").nth(1).unwrap_or_default().split(['.', ',']);
    counts
        .filter(|count| count.contains(noun))
        .map(|it| it.split_whitespace().next().unwrap().parse().unwrap_or(0))
        .sum()
}

#[test]
fn markdown_of_any_size_fits_a_comment_and_counts_the_rest() {
    for (findings, clusters, workloads) in [(3, 1, 5), (5_000, 0, 0), (0, 1, 20_000), (2_000, 3, 3_000), (20, 400, 30)]
    {
        let finding = |number| {
            let origin = Origin { address: format!("pool.p{number}"), ..Origin::default() };
            ReportedFinding::about(origin, "aks/rule".into(), Severity::Error, format!("Ünïcödé {number} is wrong."))
        };
        let pods = || (0..workloads).map(|n| pod(&format!("w{n}"), [Fate::Stranded, Fate::Moves][n % 2], "no room"));
        let forecast =
            |number| cluster(&format!("c{number}"), Forecast { pods: pods().collect(), ..Forecast::default() });
        let markdown =
            shown(Format::Markdown, (0..findings).map(finding).collect(), (0..clusters).map(forecast).collect());

        assert!(markdown.len() < 65_536, "{}", markdown.len());
        assert_eq!(markdown.matches("is wrong").count() + left_out(&markdown, "finding"), findings);
        assert_eq!(markdown.matches("#### ").count() + left_out(&markdown, "cluster"), clusters);
        assert_eq!(markdown.matches("`shop/w").count() + left_out(&markdown, "workload"), clusters * workloads);
        assert_eq!(markdown.matches("<details>").count(), markdown.matches("</details>").count());
        assert!(clusters == 0 || markdown.contains("#### Cluster c0"));
    }
}

#[test]
fn text_and_markdown_put_the_worst_first_and_name_each_workload_once() {
    let pods = vec![
        pod("a-moves", Fate::Moves, "fits"),
        pod("b-scales", Fate::Scales, "needs a node"),
        pod("c-down", Fate::Moves, "fits"),
        pod("d-stranded", Fate::Moves, "fits"),
        pod("d-stranded", Fate::Stranded, "no room"),
    ];
    let outages = vec![Outage { namespace: "shop".into(), workload: "c-down".into(), reason: "all go" }];
    for format in [Format::Text, Format::Markdown] {
        let forecast = Forecast { pods: pods.clone(), outages: outages.clone(), ..Forecast::default() };
        let text = shown(format, Vec::new(), vec![cluster("main", forecast)]);
        let named: Vec<_> = text.split("shop/").skip(1).map(|rest| &rest[..1]).collect();
        assert_eq!(named, ["d", "c", "b", "a"], "{text}");
    }
}

#[test]
fn a_cell_keeps_hostile_text_as_text() {
    let pods = vec![pod("a", Fate::Stranded, "needs a|b \\| </details> @all [x](y)\n# z")];
    let markdown = shown(Format::Markdown, Vec::new(), vec![cluster("main", Forecast { pods, ..Forecast::default() })]);
    let row = markdown.lines().find(|line| line.contains("shop/a")).unwrap();
    assert_eq!(row, "| `shop/a` | 1 of 2 stranded | needs `a\\|b` `＼\\|` `</details>` `@all` `[x](y)\u{fffd}#` z |");
}

#[test]
fn budgets_that_could_not_be_listed_are_a_concern() {
    let codes = |lacks_budgets| {
        let entry = cluster(
            "main",
            Forecast { pods: vec![pod("a", Fate::Moves, "fits")], lacks_budgets, ..Forecast::default() },
        );
        Vec::from_iter(entry.concerns().iter().map(|concern| concern.code.code))
    };
    assert_eq!([codes(false), codes(true)], [vec![], vec!["forecast/uncertain"]]);
}
