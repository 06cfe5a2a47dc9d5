//! The table against EKS's own description of its API.

use poolwright_eks::NODE_GROUP;
use poolwright_model::table::{Kind, rows};
use poolwright_model::{Json, Limit, Type, Update};

use crate::shared;

struct Shapes(Json);

impl Shapes {
    fn read() -> Self {
        Self(serde_json::from_str::<Json>(&shared("eks/spec/eks-2017-11-01.json")).unwrap()["shapes"].take())
    }

    fn of(&self, member: &Json) -> Option<&Json> {
        self.0.get(member["shape"].as_str()?)
    }

    /// The shape at a dotted path, and that of its items.
    fn at(&self, root: &str, path: &str) -> Option<(&Json, &Json)> {
        path.split('.').try_fold((&self.0[root], &self.0[root]), |(_, parent), name| {
            let whole = self.of(&parent["members"][name])?;
            Some((whole, self.of(&whole["member"]).or(self.of(&whole["value"])).unwrap_or(whole)))
        })
    }
}

#[test]
fn every_path_is_a_field_of_the_same_type_with_the_same_values() {
    let (shapes, mut checked) = (Shapes::read(), 0);
    for row in rows(NODE_GROUP.args) {
        let Some(path) = row.field.filter(|path| !path.contains('@')) else { continue };
        let (whole, item) = shapes.at("Nodegroup", &path).unwrap_or_else(|| panic!("there is no {path}"));
        let expected = match row.arg.ty {
            Type::Bool => ["boolean"; 2],
            Type::Int => ["integer"; 2],
            Type::Block(_) => ["structure"; 2],
            Type::Map(_) => ["map", "string"],
            Type::List(_) | Type::Set(_) => ["list", "string"],
            ty if ty.is_repeated() => ["list", "structure"],
            _ => ["string"; 2],
        };
        assert_eq!([&whole["type"], &item["type"]], expected, "{path}");
        if let Some(Limit::OneOf(ours)) = row.arg.requirement.map(|must| must.limit) {
            let theirs = item["enum"].as_array().unwrap();
            assert!(ours.len() == theirs.len() && ours.iter().all(|it| theirs.contains(&(*it).into())), "{path}");
        }
        checked += 1;
    }
    assert!(checked > 40, "only {checked} paths were checked");
}

#[test]
fn an_argument_rotates_exactly_if_no_update_takes_it() {
    let shapes = Shapes::read();
    for arg in NODE_GROUP.args.iter().filter(|arg| !matches!(arg.kind, Kind::Output)) {
        let takes = |request| shapes.at(request, arg.path).is_some();
        // The names only say which group is meant, and an upgrade takes only the version of a template.
        if arg.path.is_empty() || arg.path.contains('@') || arg.update == Update::Replace {
            continue;
        }
        let expected = match () {
            () if takes("UpdateNodegroupConfigRequest") => Update::InPlace,
            () if takes("UpdateNodegroupVersionRequest") && arg.name != "launch_template" => Update::RecreatesNodes,
            () => Update::Rotate,
        };
        assert!(takes("CreateNodegroupRequest") && arg.update == expected, "{}", arg.name);
    }
}
