//! The estimate of a new node's allocatable resources, against real nodes and Azure's catalogue.

use poolwright_aks::FAMILY;
use poolwright_forecast::{Allocatable, Span};
use serde_json::json;

use super::{read, shared};

fn estimate(size: &str, version: &str) -> Option<Allocatable> {
    let pool = json!({"vmSize": size, "orchestratorVersion": version, "maxPods": 110});
    (FAMILY.pool.format.describe)(&pool).shape.allocatable
}

#[test]
fn estimated_room_is_within_two_percent_of_real_nodes() {
    let table = std::fs::read_to_string(shared("../preflight/node-sizes.tsv")).unwrap();
    let rows: Vec<Vec<_>> =
        table.lines().filter(|it| it.starts_with("aks\t")).map(|it| it.split('\t').collect()).collect();
    assert!(rows.len() >= 4);
    for row in rows {
        let (size, millicpus, memory_mib) = (row[1], row[3].parse().unwrap(), row[5].parse::<u64>().unwrap());
        // The table's sources say which formula each row is from.
        let room = estimate(size, if size == "Standard_E2_v4" { "1.29" } else { "1.28" }).unwrap();
        let Span { least, most } = room.memory_mib;
        let error = least.midpoint(most).abs_diff(memory_mib) as f64 / memory_mib as f64;
        println!("{size}: {least} to {most} MiB, off by {:.3}%", error * 100.0);
        assert_eq!(room.millicpus, Span::exactly(millicpus), "{size}");
        assert!(error < 0.02 && (least..=most).contains(&memory_mib), "{size}");
    }
}

#[test]
fn a_name_says_what_the_catalogue_does() {
    let mut compared = 0;
    for sku in read(shared("../preflight/azure-skus.json"))[0]["response"]["value"].as_array().unwrap() {
        let Some(room) = estimate(sku["name"].as_str().unwrap(), "1.33") else { continue };
        let capability = |name: &str| {
            let found = sku["capabilities"].as_array().unwrap().iter().find(|it| it["name"] == name);
            found.map_or(0, |it| it["value"].as_str().unwrap().parse::<u64>().unwrap())
        };
        let estimated = [room.machine_cpus.into(), room.machine_memory_mib / 1024, room.gpus.most];
        assert_eq!(estimated, ["vCPUsAvailable", "MemoryGB", "GPUs"].map(capability), "{}", sku["name"]);
        assert!((room.disks.least..=room.disks.most).contains(&capability("MaxDataDiskCount")), "{}", sku["name"]);
        compared += 1;
    }
    assert!(compared >= 6);
}
