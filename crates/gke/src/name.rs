//! The names of clusters and pools, as ids and as paths of the API.

use std::fmt;

use poolwright_cloud::segment;

pub(crate) const DEFAULT_POOL: &str = "default-pool";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ClusterName {
    pub project: String,
    pub location: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PoolName {
    pub cluster: ClusterName,
    pub name: String,
}

impl ClusterName {
    /// Reads an id or a self link.
    pub(crate) fn parse(id: &str) -> Option<Self> {
        match id.split('/').collect::<Vec<_>>()[..] {
            [.., "projects", project, "locations" | "zones", location, "clusters", name] => {
                Self::new(project, location, name)
            }
            _ => None,
        }
    }

    /// Also reads `project/location/name`, and `location/name` in the provider's project.
    pub(crate) fn parse_import(id: &str, default_project: Option<&str>) -> Option<Self> {
        match id.split('/').collect::<Vec<_>>()[..] {
            [project, location, name] => Self::new(project, location, name),
            [location, name] => Self::new(default_project?, location, name),
            _ => Self::parse(id),
        }
    }

    pub(crate) fn new(project: &str, location: &str, name: &str) -> Option<Self> {
        let complete = [project, location, name].iter().all(|part| !part.is_empty());
        complete.then(|| Self { project: project.into(), location: location.into(), name: name.into() })
    }

    pub(crate) fn pool(&self, name: &str) -> PoolName {
        PoolName { cluster: self.clone(), name: name.to_owned() }
    }

    /// A zone has one more part than its region: `us-central1-a`.
    pub(crate) fn is_zonal(&self) -> bool {
        is_zone(&self.location)
    }

    pub(crate) fn region(&self) -> &str {
        region(&self.location)
    }

    pub(crate) fn location_path(&self) -> String {
        format!("projects/{}/locations/{}", segment(&self.project), segment(&self.location))
    }

    pub(crate) fn path(&self) -> String {
        format!("{}/clusters/{}", self.location_path(), segment(&self.name))
    }
}

impl PoolName {
    pub(crate) fn parse(id: &str) -> Option<Self> {
        let (cluster, name) = id.rsplit_once("/nodePools/")?;
        Some(ClusterName::parse(cluster)?.pool(name)).filter(|_| !name.is_empty() && !name.contains('/'))
    }

    /// Also reads a cluster's short import id followed by `/name`.
    pub(crate) fn parse_import(id: &str, default_project: Option<&str>) -> Option<Self> {
        Self::parse(id).or_else(|| {
            let (cluster, name) = id.rsplit_once('/').filter(|(_, name)| !name.is_empty())?;
            Some(ClusterName::parse_import(cluster, default_project)?.pool(name))
        })
    }

    pub(crate) fn path(&self) -> String {
        format!("{}/nodePools/{}", self.cluster.path(), segment(&self.name))
    }
}

impl fmt::Display for ClusterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "projects/{}/locations/{}/clusters/{}", self.project, self.location, self.name)
    }
}

impl fmt::Display for PoolName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/nodePools/{}", self.cluster, self.name)
    }
}

/// The name of a region or zone, which may be given as a link.
pub(crate) fn location(given: &str) -> &str {
    given.rsplit('/').next().unwrap_or(given)
}

pub(crate) fn is_project_number(project: &str) -> bool {
    project.bytes().all(|byte| byte.is_ascii_digit())
}

pub(crate) fn is_zone(given: &str) -> bool {
    location(given).matches('-').count() == 2
}

pub(crate) fn region(given: &str) -> &str {
    let location = location(given);
    location.rsplit_once('-').filter(|_| is_zone(location)).map_or(location, |(region, _)| region)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_import_form_names_the_same_pool() {
        let id = "projects/p/locations/us-east1-b/clusters/c/nodePools/n";
        let link = "https://container.googleapis.com/v1/projects/p/zones/us-east1-b/clusters/c/nodePools/n";
        for form in [id, link, "p/us-east1-b/c/n", "us-east1-b/c/n"] {
            assert_eq!(PoolName::parse_import(form, Some("p")).unwrap().to_string(), id);
        }
        for form in ["", "n", "c/n", "us-east1-b/c/", "p//c/n", "a/b/c/d/e"] {
            assert_eq!(PoolName::parse_import(form, Some("p")), None, "{form}");
        }
        assert_eq!(PoolName::parse_import("us-east1-b/c/n", None), None);
    }

    #[test]
    fn a_name_stays_one_segment_of_the_path() {
        let pool = ClusterName::new("p", "us-east1", "a/b").unwrap().pool("n:setSize?x");
        assert_eq!(pool.path(), "projects/p/locations/us-east1/clusters/a%2Fb/nodePools/n%3AsetSize%3Fx");
    }
}
