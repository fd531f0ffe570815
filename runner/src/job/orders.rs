//! What `runner test` tells a job to do. It holds the specs' text, so ranks read no other file.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use mpispec::limits::Limits;
use mpispec::plan::cases;
use mpispec::report::event::Library;
use mpispec::spec::Spec;
use serde::{Deserialize, Serialize};

use super::options::Conduct;
use super::plan::{Setting, Task};

/// What a guard prints before it exits. The launcher's complaints about that are of no interest.
pub const LAST_LINE: &str = "mpispec: this rank has stopped";

/// Names in the job's folder: the orders, a sign that a rank has read them, and why it cannot
/// follow them.
pub const ORDERS: &str = "orders";
pub const RECEIPT: &str = "receipt";
pub const REFUSAL: &str = "refusal";
/// The shared memory of rank 0, which MPICH 5 leaves behind when a job ends early.
pub const SEGMENTS: &str = "segments";

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub library: Library,
    pub size: usize,
    pub setting: Setting,
    pub conduct: Conduct,
    parts: Vec<Part>,
}

/// Cases of one spec that follow each other.
#[derive(Serialize, Deserialize)]
struct Part {
    path: String,
    source: String,
    limits: Limits,
    /// Each case's index and timeout.
    cases: Vec<(u64, Duration)>,
}

impl Orders {
    /// The tasks share their size and their setting, and there is at least one.
    pub fn new(tasks: &[Task], conduct: Conduct, library: Library) -> Self {
        let part = |tasks: &[Task]| {
            let spec = &tasks[0].case.spec;
            Part {
                path: spec.path.clone(),
                source: spec.source.to_string(),
                limits: spec.limits,
                cases: tasks.iter().map(|task| (task.case.index, task.timeout)).collect(),
            }
        };
        let parts = tasks.chunk_by(|a, b| Rc::ptr_eq(&a.case.spec, &b.case.spec)).map(part);
        let (size, setting) = (tasks[0].case.size, tasks[0].case.env().to_vec());
        Self { library, size, setting, conduct, parts: parts.collect() }
    }

    /// Each spec is only read when its turn comes.
    pub fn tasks(&self) -> impl Iterator<Item = Result<Vec<Task>>> {
        self.parts.iter().map(|part| {
            let spec = Rc::new(Spec::parse(&part.path, &part.source, part.limits)?);
            let all = cases(&spec, self.size).map_err(|problem| spec.explain(problem))?;
            let task = |&(index, timeout): &(u64, Duration)| {
                let case = all.get(index as usize).context("the ranks run another runner")?;
                Ok(Task { case: Rc::new(case.clone()), timeout })
            };
            part.cases.iter().map(task).collect()
        })
    }
}
