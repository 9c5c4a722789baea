//! The places that the report speaks of. The sites of one source line, such as the jumps of a `switch`, are one place.

use std::collections::BTreeMap;

use s2e_core::run::History;
use s2e_core::solver::Timed;

use super::code::Code;

pub struct Place {
    /// Its function and source line, as far as those are known.
    pub name: Option<String>,
    /// That of its first site, with the module.
    pub address: String,
    pub sites: u64,
    pub solver: Timed,
}

pub struct Places {
    /// In the order of their addresses, so that it does not depend on the search.
    pub all: Vec<Place>,
    /// The position among those of each of the history's sites.
    pub of_site: Vec<usize>,
}

impl Places {
    pub fn of(history: &History, code: &Code) -> Self {
        let mut sites = Vec::from_iter(history.sites.iter().enumerate());
        sites.sort_by_key(|(_, (site, _))| (site.module, site.address));
        let (mut all, mut of_site, mut known) = (Vec::<Place>::new(), vec![0; sites.len()], BTreeMap::new());
        for (position, &(site, timed)) in sites {
            let name = code.name(site);
            let key = (site.module, name.function.clone(), name.line.ok_or(site.address));
            of_site[position] = *known.entry(key).or_insert_with(|| {
                let line = name.line.map(|(file, line)| format!("{}:{line}", file.rsplit('/').next().unwrap_or(file)));
                let (address, name) = (name.address, name.function.into_iter().chain(line).reduce(|a, b| a + " " + &b));
                all.push(Place { name, address, sites: 0, solver: Timed::default() });
                all.len() - 1
            });
            let place = &mut all[of_site[position]];
            place.sites += 1;
            place.solver += timed;
        }
        Self { all, of_site }
    }
}
