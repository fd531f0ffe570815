//! The library's own counters: MPI_T performance variables.

use mpispec::judge::Reach;
use mpispec::model::Number;
use mpispec::spec::Source;

use super::{Gauge, Info, Object, Provider};
use crate::mpi::{self, pvars};

const MONITORING: &str = "OMPI_MCA_pml_monitoring_enable";

pub struct Variables {
    found: Result<(Vec<pvars::Variable>, Vec<Info>), String>,
}

impl Variables {
    pub fn new() -> Self {
        let found = pvars::variables().map(|all| {
            let catalogue = all.iter().map(info).collect();
            (all, catalogue)
        });
        Self { found }
    }
}

fn info(variable: &pvars::Variable) -> Info {
    let binding = variable.binding.map_or(String::new(), |noun| format!(", of {noun}"));
    Info {
        name: variable.name.clone(),
        description: variable.description.clone(),
        details: format!("{}, {}{binding}", variable.class, variable.type_name()),
        class: variable.class,
        reach: Reach::Process,
        noisy: variable.class == "timer" || variable.type_name() == "double",
        only_by_name: false,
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

    fn open(&self, position: usize, object: Object) -> Result<Box<dyn Gauge>, String> {
        let variable = &self.found.as_ref()?.0[position];
        match variable.binding {
            Some(noun) if noun != object.kind.noun() => {
                Err(format!("it counts for {noun}; name one with `bind`"))
            }
            _ => Ok(Box::new(variable.open(object.handle)?)),
        }
    }

    fn advice(&self, source: &Source) -> Option<String> {
        let (family, _) = source.name.split_once("_monitoring_")?;
        let has = |prefix: &str| {
            self.catalogue().is_ok_and(|all| all.iter().any(|info| info.name.starts_with(prefix)))
        };
        let library = mpi::identify();
        Some(if has(&format!("{family}_monitoring_messages")) {
            return None;
        } else if library.name != "Open MPI" {
            "the monitoring variables are Open MPI's".to_owned()
        } else if std::env::var(MONITORING).ok().is_none_or(|value| value == "0") {
            format!("turn monitoring on with `{MONITORING} = 2` in the spec's `[env]`")
        } else if family == "pml" && library.version.starts_with("4.") {
            "Open MPI 4 loses its PML monitoring variables in MPI_Init \
             (https://github.com/open-mpi/ompi/issues/9260); use Open MPI 5"
                .to_owned()
        } else {
            format!(
                "Open MPI has not loaded its {family} monitoring component; a list such as \
                 `--mca {family} NAME` keeps it out"
            )
        })
    }
}

impl Gauge for pvars::Handle {
    fn read(&self) -> Result<Vec<Number>, String> {
        self.read()
    }
}
