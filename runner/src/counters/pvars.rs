//! The library's own counters: MPI_T performance variables.

use mpispec::judge::Reach;
use mpispec::model::Number;
use mpispec::spec::Source;

use super::{Gauge, Info, Object, Provider};
use crate::mpi::{self, pvars};

pub const MONITORING: &str = "OMPI_MCA_pml_monitoring_enable";

const MONITORED: [&str; 3] = ["pml", "coll", "osc"];

pub struct Variables {
    found: Result<(Vec<pvars::Variable>, Vec<Info>), String>,
}

impl Variables {
    pub fn new() -> Self {
        let found = pvars::variables().map(|all| {
            let catalogue = all.iter().enumerate().map(info).collect();
            (all, catalogue)
        });
        Self { found }
    }
}

fn info((position, variable): (usize, &pvars::Variable)) -> Info {
    let binding = variable.binding.map_or(String::new(), |noun| format!(", of {noun}"));
    Info {
        details: format!("{}, {}{binding}", variable.class, variable.type_name()),
        class: variable.class,
        noisy: variable.class == "timer" || variable.type_name() == "double",
        ..Info::new(position, variable.name.clone(), &variable.description, Reach::Process)
    }
}

impl Provider for Variables {
    fn catalogue(&self) -> Result<&[Info], String> {
        match self.found.as_ref()? {
            (_, catalogue) if catalogue.is_empty() => Err("this library has no MPI_T performance \
                variables; MPICH and its kin have some if configured with --enable-mpit-pvars=all, \
                and the monitoring ones are Open MPI's"
                .to_owned()),
            (_, catalogue) => Ok(catalogue),
        }
    }

    fn open(&self, info: &Info, object: Object) -> Result<Box<dyn Gauge>, String> {
        let variable = &self.found.as_ref()?.0[info.position];
        match variable.binding {
            Some(noun) if noun != object.kind.noun() => {
                Err(format!("it counts for {noun}; name one with `bind`"))
            }
            _ => Ok(Box::new(variable.open(object.handle)?)),
        }
    }

    fn advice(&self, source: &Source) -> Option<String> {
        self.lack_of_monitoring(source.name.split_once("_monitoring_")?.0)
    }

    fn remarks(&self) -> Vec<String> {
        if !is_open_mpi() {
            return Vec::new();
        }
        let lacks = MONITORED.into_iter().filter_map(|family| self.lack_of_monitoring(family));
        let needed =
            format!("the monitoring variables need `{MONITORING} = 2` in a spec's `[env]`");
        [needed].into_iter().chain(lacks).collect()
    }
}

fn is_open_mpi() -> bool {
    mpi::identify().name == "Open MPI"
}

impl Variables {
    /// Why the monitoring variables of `pml`, `coll` or `osc` are missing, if they are.
    fn lack_of_monitoring(&self, family: &str) -> Option<String> {
        let prefix = format!("{family}_monitoring_messages");
        let has_them = self.catalogue().ok()?.iter().any(|info| info.name.starts_with(&prefix));
        Some(if has_them || !MONITORED.contains(&family) {
            return None;
        } else if !is_open_mpi() {
            "the monitoring variables are Open MPI's".to_owned()
        } else if std::env::var(MONITORING).ok().is_none_or(|value| value == "0") {
            format!("turn monitoring on with `{MONITORING} = 2` in the spec's `[env]`")
        } else if family == "pml" && mpi::identify().version.starts_with("4.") {
            "Open MPI 4 loses its PML monitoring variables in MPI_Init \
             (https://github.com/open-mpi/ompi/issues/9260); use Open MPI 5"
                .to_owned()
        } else {
            format!(
                "Open MPI has not loaded its {family} monitoring; a list such as `--mca pml ob1` \
                 keeps it out"
            )
        })
    }
}

impl Gauge for pvars::Handle {
    fn read(&self) -> Result<Vec<Number>, String> {
        self.read()
    }
}
