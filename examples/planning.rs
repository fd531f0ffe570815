//! Shows that planning one rank costs time for its own calls, not for the whole job's.

use std::error::Error;
use std::path::Path;
use std::rc::Rc;
use std::time::Instant;

use mpispec::limits::Limits;
use mpispec::plan::{Case, cases};
use mpispec::spec::Spec;
use mpispec::world::{Script, check_case};

type Outcome<T> = Result<T, Box<dyn Error>>;

fn expand(path: &str, size: usize) -> Outcome<Vec<Rc<Case>>> {
    let spec = Spec::load(Path::new(path), Limits::DEFAULT)?;
    Ok(cases(&spec, size)
        .map_err(|problem| spec.explain(problem))?
        .into_iter()
        .map(Rc::new)
        .collect())
}

fn plan_last_rank(path: &str, size: usize) -> Outcome<()> {
    let (began, mut calls) = (Instant::now(), 0u64);
    for case in expand(path, size)? {
        let explain = |problem| case.spec.explain(problem);
        let mut script = Script::new(case.clone(), size - 1, 0).map_err(explain)?;
        while let Some(op) = script.next_op().map_err(explain)? {
            calls += u64::from(op.function.is_some());
        }
    }
    let seconds = began.elapsed().as_secs_f64();
    let each = seconds * 1e6 / calls as f64;
    println!(
        "planning one rank of {size}, {path}: {calls} calls, {seconds:.4} s, {each:.2} us a call"
    );
    Ok(())
}

fn main() -> Outcome<()> {
    plan_last_rank("specs/monitoring.toml", 100)?;
    plan_last_rank("specs/monitoring.toml", 1000)?;
    plan_last_rank("bench/ring.toml", 100)?;
    plan_last_rank("bench/ring.toml", 100_000)?;
    let began = Instant::now();
    for case in expand("bench/ring.toml", 100_000)? {
        check_case(&case, u64::MAX).map_err(|problem| case.spec.explain(problem))?;
    }
    println!(
        "checking all ranks of 100000, bench/ring.toml: {:.2} s",
        began.elapsed().as_secs_f64()
    );
    Ok(())
}
