//! The sites of a cluster file, and the links between them.

use smpi_coordinator::network::SiteLinkSpec;

use super::table::{Result, Table};
use super::values::{Kind, Rate, Time, count, pair, parsed};
use crate::TopologyFlag;

const MAX_SITES: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub name: String,
    pub nodes: u32,
    pub topology: Option<TopologyFlag>,
}

pub(super) fn read(file: &Table) -> Result<(Vec<Site>, Vec<SiteLinkSpec>)> {
    let tables = file.tables("site")?;
    if let Some(table) = tables.get(MAX_SITES) {
        return Err(table.error("", format!("a file may have at most {MAX_SITES} sites")));
    }
    let mut sites = Vec::new();
    for table in &tables {
        sites.push(read_site(table, &sites)?);
    }
    let mut links = Vec::new();
    for table in file.tables("link")? {
        links.push(read_link(&table, &sites, &links)?);
    }

    // Each site gets the lowest number of any site that it can reach.
    let mut group: Vec<usize> = (0..sites.len()).collect();
    for SiteLinkSpec { ends, .. } in &links {
        let [a, b] = ends.map(|end| group[end]);
        let joined = group.iter_mut().filter(|group| **group == a.max(b));
        joined.for_each(|group| *group = a.min(b));
    }
    match group.iter().position(|&group| group != 0) {
        Some(apart) => Err(tables[apart].error(
            "name",
            format!(
                "no [[link]] leads from `{}` to `{}`",
                sites[0].name, sites[apart].name
            ),
        )),
        None => Ok((sites, links)),
    }
}

fn read_site(table: &Table, earlier: &[Site]) -> Result<Site> {
    table.allow(&["name", "nodes", "topology"])?;
    let name: String = (table.get("name", parsed)?).ok_or_else(|| table.missing("name"))?;
    if name.is_empty()
        || !name
            .chars()
            .all(|c| c.is_alphanumeric() || "_-.".contains(c))
    {
        return Err(table.error(
            "name",
            format!("a site's name is letters, digits, `_`, `-` and `.`, unlike `{name}`"),
        ));
    }
    if earlier
        .iter()
        .any(|site| site.name.eq_ignore_ascii_case(&name))
    {
        return Err(table.error("name", format!("two sites are called `{name}`")));
    }
    let nodes = (table.get("nodes", count)?).ok_or_else(|| table.missing("nodes"))?;
    Ok(Site {
        name,
        nodes,
        topology: read_topology(table, Some(nodes))?,
    })
}

pub(super) fn read_topology(table: &Table, nodes: Option<u32>) -> Result<Option<TopologyFlag>> {
    let topology: Option<TopologyFlag> = table.get("topology", parsed)?;
    if let (Some(topology), Some(nodes)) = (&topology, nodes) {
        let places = topology.build(nodes).hosts();
        if places < nodes.into() {
            return Err(table.error(
                "topology",
                format!("{topology} has room for {places} nodes, not {nodes}"),
            ));
        }
    }
    Ok(topology)
}

fn read_link(table: &Table, sites: &[Site], earlier: &[SiteLinkSpec]) -> Result<SiteLinkSpec> {
    table.allow(&["between", "latency", "bandwidth"])?;
    let names = table.get("between", |value| {
        pair(value, r#"["east", "west"]"#, parsed::<String>, parsed)
    })?;
    let names: [String; 2] = names.ok_or_else(|| table.missing("between"))?.into();
    let number = |name: &String| {
        let site = sites
            .iter()
            .position(|site| site.name.eq_ignore_ascii_case(name));
        site.ok_or_else(|| table.error("between", format!("no [[site]] is called `{name}`")))
    };
    let [a, b] = [number(&names[0])?, number(&names[1])?];
    if a == b {
        return Err(table.error("between", "a link joins two different sites"));
    }
    if (earlier.iter()).any(|link| link.ends == [a, b] || link.ends == [b, a]) {
        return Err(table.error("between", "these sites already have a link"));
    }
    Ok(SiteLinkSpec {
        ends: [a, b],
        latency: (table.get("latency", Time::read)?).ok_or_else(|| table.missing("latency"))?,
        bandwidth: (table.get("bandwidth", Rate::read)?)
            .ok_or_else(|| table.missing("bandwidth"))?,
    })
}
