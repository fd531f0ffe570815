//! Whether a case calls a function that the library lacks.

use std::rc::Rc;

use mpispec::plan::{Case, Function};
use mpispec::world::Script;

use crate::mpi::Functions;

pub fn lacks(function: Function) -> String {
    format!("this library has no {function}")
}

pub fn has_every_function(case: &Case, functions: &mut Functions) -> bool {
    case.phase().traits.functions.iter().all(|function| functions.find(*function).is_some())
}

/// Of the functions that one rank calls. A problem with the spec will come up in the run itself.
pub fn first_missing(
    case: &Rc<Case>,
    rank: usize,
    seed: u64,
    functions: &mut Functions,
) -> Option<Function> {
    let mut script = Script::new(case.clone(), rank, seed).ok()?;
    std::iter::from_fn(|| script.next_op().ok()?).find_map(|op| {
        op.functions().into_iter().find(|function| functions.find(*function).is_none())
    })
}
