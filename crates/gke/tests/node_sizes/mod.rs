//! The estimate of a new node's allocatable resources, against what real nodes report.

use poolwright_forecast::Span;
use poolwright_gke::FAMILY;
use serde_json::json;

use super::shared;

#[test]
fn estimated_room_is_within_two_percent_of_real_nodes() {
    let table = shared("preflight/node-sizes.tsv");
    let rows: Vec<Vec<_>> =
        table.lines().filter(|it| it.starts_with("gke\t")).map(|it| it.split('\t').collect()).collect();
    assert!(rows.len() >= 10);
    for row in rows {
        let (machine, millicpus, memory_mib) = (row[1], row[3].parse().unwrap(), row[5].parse::<u64>().unwrap());
        let pool = json!({
            "version": "1.33", "maxPodsConstraint": {"maxPodsPerNode": "110"}, "config": {"machineType": machine},
        });
        let room = (FAMILY.pool.format.describe)(&pool).shape.allocatable.unwrap();
        let Span { least, most } = room.memory_mib;
        let error = least.midpoint(most).abs_diff(memory_mib) as f64 / memory_mib as f64;
        println!("{machine}: {least} to {most} MiB, off by {:.3}%", error * 100.0);
        assert_eq!(room.millicpus, Span::exactly(millicpus), "{machine}");
        assert!(error < 0.02 && (least..=most).contains(&memory_mib), "{machine}");
    }
}
