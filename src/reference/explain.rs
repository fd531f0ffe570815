//! One rank's calls and bounds in one case, as text.

use std::rc::Rc;

use crate::plan::{Arg, Awaited, Buffer, Case, Effect, Expect, ExpectedError, Op, Word};
use crate::problem::Result;
use crate::spec::Expectation;
use crate::world::Script;

/// A line for each of the first `most` calls and for each bound, with its line in the spec.
pub fn explain(case: &Rc<Case>, rank: usize, most: usize) -> Result<Vec<String>> {
    let (mut script, mut lines) = (Script::new(case.clone(), rank, 0)?, Vec::new());
    while let Some(op) = script.next_op()? {
        if lines.len() >= most && op.function.is_some() {
            lines.push(format!("        ... only the first {most} calls are shown"));
            break;
        }
        describe(case, &op, &script.position(), 0, &mut lines);
    }
    for expectation in &case.phase().watch.expectations {
        lines.extend(bounds(case, expectation, rank)?);
    }
    Ok(lines)
}

/// One line, or one for each peer. What depends on another counter stays a formula.
fn bounds(case: &Case, expectation: &Expectation, rank: usize) -> Result<Vec<String>> {
    let Expectation { bounds, peer, element, others, .. } = expectation;
    let (line, values) =
        (case.spec.excerpt(expectation.span.clone()).line, &mut case.phase_values(Some(rank))?);
    let start =
        format!("{line:>6}  expect {}", case.phase().watch.counters[expectation.counter].name);
    if !others.is_empty() || bounds.user_of(*element).is_some() {
        return Ok(vec![format!("{start} {}", bounds.describe(values))]);
    }
    let (is_per_peer, mut lines) = (bounds.user_of(*peer).is_some(), Vec::new());
    for index in 0..if is_per_peer { case.size } else { 1 } {
        values[*peer] = index.into();
        if bounds.applies(values)? {
            let range = match bounds.interval(values)? {
                [least, most] if least == most => format!("== {least}"),
                [least, f64::INFINITY] => format!(">= {least}"),
                [f64::NEG_INFINITY, most] => format!("<= {most}"),
                [least, most] => format!("from {least} to {most}"),
            };
            let place = if is_per_peer { format!("[{index}]") } else { String::new() };
            lines.push(format!("{start}{place} {range}"));
        }
    }
    Ok(lines)
}

fn describe(case: &Case, op: &Op, position: &str, depth: usize, lines: &mut Vec<String>) {
    let Some(function) = op.function else { return };
    let work = if let Effect::Transfer(work, _) = &op.effect { Some(&**work) } else { None };
    let buffer = |name: &str, buffer: Option<&Buffer>| match buffer
        .map(|buffer| &buffer.layout.blocks[..])
    {
        Some([only]) if only.datatype.as_predefined().is_none() => format!("{name} /* {only} */"),
        _ => name.to_owned(),
    };
    let mut args: Vec<String> = (op.args.iter())
        .map(|arg| match arg {
            Arg::Word(word) => word.to_string(),
            Arg::Array(_, words) => list(words.iter().map(Word::to_string)),
            Arg::Text(text) => format!("{text:?}"),
            Arg::SendBuffer => buffer("sendbuf", work.and_then(|work| work.send.as_ref())),
            Arg::RecvBuffer => buffer("recvbuf", work.and_then(|work| work.recv.as_ref())),
            Arg::Variable { var, .. } => format!("&{}", Word::Var(*var)),
            Arg::Out { name, expect, .. } => match &expect[..] {
                [one] => format!("&{name} -> {one}"),
                several => format!("{name} -> {}", list(several.iter().map(Expect::to_string))),
            },
            Arg::OutText { name, allowed, .. } if allowed.is_empty() => (*name).to_owned(),
            Arg::OutText { name, allowed, .. } => {
                format!("{name} -> \"{}\"", allowed.join("\" or \""))
            }
            Arg::InOut { initial, allowed, .. } => {
                let allowed: Vec<_> = allowed.iter().map(|items| format!("{items:?}")).collect();
                format!("{initial:?} -> {}", allowed.join(" or "))
            }
            Arg::Unordered { name, expect, .. } => format!("{name} -> {expect:?} in any order"),
            Arg::Status => "&status".to_owned(),
            Arg::Function(_) => "function".to_owned(),
        })
        .collect();
    if let Effect::Complete(completion) = &op.effect {
        args.push(list(completion.requests.iter().map(|request| match (request, request.var()) {
            (Awaited::Pending(var), _) => format!("{} (not yet)", Word::Var(*var)),
            (_, Some(var)) => Word::Var(var).to_string(),
            (_, None) => "MPI_REQUEST_NULL".to_owned(),
        })));
    }
    let error = match &op.error {
        ExpectedError::None => String::new(),
        expected => format!(" -> {expected}"),
    };
    let position = if position.is_empty() { String::new() } else { format!("   [{position}]") };
    let (line, indent) = (case.spec.excerpt(op.span.clone()).line, "  ".repeat(depth));
    lines.push(format!("{line:>6}  {indent}{function}({}){error}{position}", args.join(", ")));
    for nested in op.callbacks.expected.iter().flat_map(|callback| &callback.ops) {
        describe(case, nested, "", depth + 1, lines);
    }
}

fn list(items: impl ExactSizeIterator<Item = String>) -> String {
    const SHOWN: usize = 16;
    let more = (items.len() > SHOWN).then(|| format!("... {} in all", items.len()));
    format!("{{{}}}", items.take(SHOWN).chain(more).collect::<Vec<_>>().join(", "))
}
