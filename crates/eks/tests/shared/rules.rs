//! The rules against the list of EKS's known refusals.

use poolwright_eks::NODE_GROUP;
use poolwright_model::catalogue;

use super::shared;

#[test]
fn every_known_refusal_has_a_rule() {
    let (rules, refusals) = (catalogue([&NODE_GROUP]), shared("eks/rules.tsv"));
    let ids = refusals.lines().skip(1).filter_map(|row| row.split('\t').next());
    let (covered, missing): (Vec<_>, Vec<_>) =
        ids.partition(|id| rules.iter().any(|it| it.code == format!("eks/{id}")));
    assert_eq!(missing, [""; 0]);
    assert!(covered.len() > 50, "only {} were read", covered.len());
}
