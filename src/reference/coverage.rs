//! Which of the standard's functions a spec can reach.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::example_spec;
use crate::calls::{self, Needs};
use crate::diagnostic::Diagnostic;
use crate::limits::Limits;
use crate::model::datatype::{Definition, derived_family};
use crate::model::{BASICS, Datatype};
use crate::plan::{Function, cases};
use crate::spec::Spec;
use crate::world::Script;

/// The C functions of MPI 4.1 by topic, without `MPI_`.
const STANDARD: &str = include_str!("standard.txt");

/// The runner calls these by itself, so no op names them.
const IMPLICIT: &[&str] =
    &["get_count", "get_elements", "test_cancelled", "error_class", "init_thread"];

/// The type constructors, each call in each of its forms, and all else that the examples lead to.
fn reachable() -> Result<BTreeSet<String>, Diagnostic> {
    let mut functions: Vec<Function> = IMPLICIT.iter().map(|name| Function::from(*name)).collect();
    let family = derived_family(100, 0, &[Datatype::predefined(BASICS[0])]).unwrap_or_default();
    functions.extend(family.iter().filter_map(|datatype| match &datatype.definition {
        Definition::Derived(constructor) => Some(Function::from(constructor.function())),
        Definition::Predefined(_) => None,
    }));
    for call in calls::all() {
        let forms = call.forms.iter().filter(|_| !call.needs.has(Needs::NO_FUNCTION));
        functions.extend(forms.map(|form| Function { name: call.name, form: *form, large: false }));
        let spec = Rc::new(Spec::parse(call.name, &example_spec(call), Limits::DEFAULT)?);
        let explain = |problem| spec.explain(problem);
        let case = Rc::new(cases(&spec, 2).map_err(explain)?.remove(0));
        for rank in 0..2 {
            let mut script = Script::new(case.clone(), rank, 0).map_err(explain)?;
            while let Some(op) = script.next_op().map_err(explain)? {
                functions.extend(op.functions());
            }
        }
    }
    Ok(functions
        .into_iter()
        .map(|function| Function { large: false, ..function }.to_string())
        .collect())
}

/// A Markdown page.
pub fn coverage() -> Result<String, Diagnostic> {
    let reachable = reachable()?;
    let (mut rows, mut covered, mut all) = (String::new(), 0, 0);
    for (topic, names) in STANDARD.lines().filter_map(|line| line.split_once(": ")) {
        let (has, lacks): (Vec<&str>, Vec<&str>) =
            names.split(' ').partition(|name| reachable.contains(&format!("MPI_{name}")));
        let missing = match (has.len(), lacks.len()) {
            (0, _) => "all".to_owned(),
            (_, 0) => String::new(),
            _ => format!("`{}`", lacks.join("` `")),
        };
        rows +=
            &format!("| {topic} | {} of {} | {missing} |\n", has.len(), has.len() + lacks.len());
        (covered, all) = (covered + has.len(), all + has.len() + lacks.len());
    }
    Ok(format!(
        "# Coverage of the standard\n\nA spec can reach **{covered}** of the {all} C functions of MPI 4.1. A large-count \
         variant (`_c`) is not\ncounted apart, and handle conversions for Fortran are left out. `runner reference \
         --coverage`\nprints this page: it counts the type constructors, each form of each call, and every other function that planning the\n\
         reference's examples leads to.\n\nAll calls come from one thread, under `MPI_THREAD_SINGLE`. There are no Fortran or C++ datatypes.\n\n\
         | topic | reached | missing |\n|---|---|---|\n{rows}"
    ))
}
