//! Cases as one standalone C program.
//!
//! Each rank's ops become statements with holes (`rank`, `code`). Statements of the same shape in
//! different ranks and iterations are then folded into one (`fold`), with an expression in each
//! hole (`fit`). The support code is cut down to what those use (`support`).

mod assembly;
mod calls;
mod candidates;
mod code;
mod counters;
mod data;
mod fit;
mod fold;
mod mail;
mod messages;
mod operations;
mod rank;
mod shared;
mod support;
mod text;
mod transfers;
mod windows;

use std::rc::Rc;

use indexmap::IndexSet;

use crate::calls::Needs;
use crate::diagnostic::Diagnostic;
use crate::plan::{Case, Function};
use crate::world::{each_op, transcribe};
use assembly::assemble;
use code::Item;
use rank::{CallbackSteps, Company};
use shared::Shared;

pub struct Options<'a> {
    pub seed: u64,
    /// Why a case that calls this function must be skipped, if it must.
    pub lacks: &'a mut dyn FnMut(Function) -> Option<String>,
}

pub struct Program {
    pub source: String,
    /// What the runner would do and the program does not. Its first comment says the same.
    pub gaps: Vec<String>,
}

/// The statements of one case.
struct Written<'a> {
    case: &'a Case,
    ranks: Vec<Vec<Item>>,
    callbacks: Vec<CallbackSteps>,
    seed: Option<u64>,
}

/// The cases have the same size and environment, and there is at least one.
pub fn program(cases: &[Rc<Case>], options: Options) -> Result<Program, Diagnostic> {
    let mut cases: Vec<&Rc<Case>> = cases.iter().collect();
    cases.sort_by_key(|case| case.phase().traits.needs.has(Needs::FINALIZE));
    let (mut shared, mut written, mut skips) = (Shared::default(), Vec::new(), Vec::new());
    for case in &cases {
        let number = written.len() + 1;
        let outcome = write_case(case, number, options.seed, options.lacks, &mut shared);
        match outcome.map_err(|problem| case.spec.explain(problem))? {
            Ok(case) => written.push(case),
            Err(reason) => skips.push(format!("skip {}: {reason}", case.label())),
        }
    }
    let source = assemble(&cases, &written, &skips, &shared)
        .map_err(|error| Diagnostic::new(format!("cannot write the C program: {error}")))?;
    Ok(Program { source, gaps: skips.into_iter().chain(shared.gaps).collect() })
}

/// The inner error is the reason for a skip.
fn write_case<'a>(
    case: &'a Rc<Case>,
    number: usize,
    seed: u64,
    lacks: &mut dyn FnMut(Function) -> Option<String>,
    shared: &mut Shared,
) -> crate::problem::Result<Result<Written<'a>, String>> {
    let (key, mut abridge) = (case.key(seed), true);
    if let Some(reason) = &case.skip {
        return Ok(Err(reason.to_string()));
    }
    loop {
        let mut transcript = transcribe(case, seed, abridge)?;
        let mut functions = IndexSet::new();
        for ops in &transcript.ranks {
            each_op(ops, &mut |op, _, _| functions.extend(op.function));
        }
        if let Some(reason) = functions.into_iter().find_map(&mut *lacks) {
            return Ok(Err(reason));
        }
        let watch = &case.phase().watch;
        shared.gaps.extend(watch.expectations.iter().filter_map(|expectation| {
            let (name, why) = (
                &watch.counters[expectation.counter].name,
                counters::obstacle(watch, expectation)?,
            );
            Some(format!("the bound on `{name}` has no plain C form: {why}"))
        }));
        let forecast = windows::Forecast::new(&mut transcript, key, shared)?;
        let (mail, callbacks) = (mail::Mail::new(&transcript.ranks, key), Default::default());
        let mut all =
            Company { case: case.clone(), shared, mail, forecast, key, number, callbacks };
        let ranks = transcript.ranks.iter().enumerate();
        let ranks: Result<_, _> =
            ranks.map(|(rank, ops)| rank::write(&mut all, rank, ops)).collect();
        if all.mail.is_muddled && std::mem::take(&mut abridge) {
            continue;
        }
        let (callbacks, seed) =
            (all.callbacks.into_values().collect(), all.mail.generates.then_some(key));
        return Ok(Ok(Written { case, ranks: ranks?, callbacks, seed }));
    }
}
