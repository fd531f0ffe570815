//! Cases as one standalone C program.
//!
//! Each rank's ops become statements with holes (`rank`, `code`). Statements of the same shape in
//! different ranks and iterations are then folded into one (`fold`), with an expression in each
//! hole (`fit`). The support code is cut down to what those use (`support`).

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
use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use tera::{Context, Tera};

use super::text::shell_word;
use crate::calls::Needs;
use crate::diagnostic::Diagnostic;
use crate::plan::{CFunction, Case, Function};
use crate::world::{each_op, transcribe};
use code::Item;
use fold::Folder;
use rank::{CallbackSteps, Company};
use shared::Shared;

/// In the order in which they may use each other.
const SUPPORT: [&str; 8] = [
    include_str!("templates/checks.c"),
    include_str!("templates/arithmetic.c"),
    include_str!("templates/buffers.c"),
    include_str!("templates/data.c"),
    include_str!("templates/callbacks.c"),
    include_str!("templates/messages.c"),
    include_str!("templates/windows.c"),
    include_str!("templates/counters.c"),
];

/// Words that a loop's variable cannot be, besides the names that the support code defines.
const RESERVED: &str = "alignas alignof asm auto bool break case char const constexpr continue \
    default do double else enum errno extern false float for goto got if in inline int intptr_t \
    linux long malloc math_errhandling memcpy memset nullptr out register restrict return \
    sched_priority sched_yield short signed since sizeof static static_assert stderr stdin stdout \
    struct switch thread_local true turn typedef typeof union unix unsigned void volatile while";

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

fn render(template: &str, values: &Value) -> Result<String, tera::Error> {
    let mut tera = Tera::new();
    tera.add_raw_templates([("part.c", template)])?;
    tera.render("part.c", &Context::from_serialize(values)?)
}

fn declare(ctype: &str, name: &str) -> String {
    format!("{ctype}{}{name}", if ctype.ends_with('*') { "" } else { " " })
}

/// All the support code, whether it is needed or not.
fn definitions(shared: &Shared, several: bool) -> Result<String, tera::Error> {
    let types: Vec<_> = shared.types.values().map(|(_, definition)| definition.as_str()).collect();
    let requests = shared.arrays.get("request").map_or(1, |(_, length)| *length);
    let values = json!({
        "several": several,
        "optional": shared.arrays.contains_key("absent"),
        "types": types.join("\n\n"),
        "derived": shared.has_derived_types,
        "two_parts": shared.has_two_part_types,
        "wildcards": shared.has_wildcards,
        "large": shared.has_large_statuses,
        "requests": requests,
        "error_handlers": CFunction::ERROR_HANDLERS,
        "statuses": shared.longest_list.max(1),
        "world": text::integer(data::world_lane().into()),
        "operations": operations::all(shared.user_operations.iter()),
    });
    render(&SUPPORT.join("\n"), &values)
}

/// The cases' functions, after the variables and tables that they use.
fn functions(written: &[Written], shared: &Shared, definitions: &str) -> (String, Vec<String>) {
    let defined = definitions.split("\n\n").filter_map(support::defined);
    let taken: FxHashSet<String> = defined
        .chain(RESERVED.split(' ').map(str::to_owned))
        .chain(shared.arrays.keys().cloned())
        .collect();
    let is_taken = |name: &str| taken.contains(name);
    let (mut tables, mut functions) = (IndexSet::new(), Vec::new());
    let mut function = |head: String, first: &str, size, names: &[&str], all: &[fold::Instance]| {
        let names = names.iter().map(|name| name.to_string()).collect();
        let body = Folder { size, names, is_taken: &is_taken, tables: &mut tables }.block(all, 1);
        let used = text::names(&body);
        let buffers = ["out", "in"].into_iter().filter(|name| used.iter().any(|own| own == name));
        let buffers: Vec<_> = buffers.map(|name| format!("*{name} = NULL")).collect();
        let mut start = first.to_owned();
        if !buffers.is_empty() {
            start.insert_str(0, &format!("    struct buffer {};\n", buffers.join(", ")));
        }
        start += if start.is_empty() { "" } else { "\n" };
        functions.push(format!("{head}\n{{\n{start}{body}}}\n"));
    };
    for (index, Written { case, ranks, callbacks, seed }) in written.iter().enumerate() {
        for (at, bodies) in callbacks.iter().enumerate() {
            let all: Vec<_> =
                bodies.iter().map(|(point, body)| (point.clone(), &body[..])).collect();
            let head = format!("static void callback_{}_{}(int turn)", index + 1, at + 1);
            function(head, "", case.size, &["rank", "turn"], &all);
        }
        let all: Vec<_> = (0..).zip(ranks).map(|(rank, body)| (vec![rank], &body[..])).collect();
        let head =
            format!("/* {} */\nstatic void case_{}(void)", text::comment(&case.label()), index + 1);
        let first = seed.map_or(String::new(), |seed| format!("    use_seed({seed:#x}u);\n"));
        function(head, &first, case.size, &["rank"], &all);
    }
    let mut variables = Vec::new();
    for (name, (ctype, length)) in shared.arrays.iter().filter(|array| array.0 != "request") {
        variables.push(format!("static {}[{length}];", declare(ctype, name)));
    }
    let members = shared.outputs.iter().map(|(name, (ctype, length))| {
        let length = length.as_ref().map_or(String::new(), |length| format!("[{length}]"));
        format!("    {}{length};\n", declare(ctype, name))
    });
    variables.push(format!("static struct {{\n{}}} got;", members.collect::<String>()));
    for (at, (ctype, rest)) in tables.iter().enumerate() {
        variables.push(text::line(
            0,
            &format!("static {}{rest};", declare(ctype, &format!("table{at}"))),
        ));
    }
    for (index, written) in written.iter().enumerate() {
        let declaration = |at| format!("static void callback_{}_{}(int turn);", index + 1, at + 1);
        variables.extend((0..written.callbacks.len()).skip(1).map(declaration));
    }
    (support::needed(&variables.join("\n\n"), &functions.concat()), functions)
}

fn assemble(
    cases: &[&Rc<Case>],
    written: &[Written],
    skips: &[String],
    shared: &Shared,
) -> Result<String, tera::Error> {
    let (first, several) = (cases[0], written.len() > 1);
    let definitions = definitions(shared, several)?;
    let (variables, functions) = functions(written, shared, &definitions);
    let calls = written.iter().enumerate().map(|(index, written)| {
        json!({ "name": text::string(&written.case.label()), "function": format!("case_{}", index + 1) })
    });
    let env = first
        .env()
        .iter()
        .map(|(name, value)| format!("{}, {}", text::string(name), text::string(value)));
    let test = json!({
        "variables": variables,
        "functions": functions,
        "env": env.collect::<Vec<_>>(),
        "size": first.size,
        "skips": skips.iter().map(|skip| text::string(skip)).collect::<Vec<_>>(),
        "cases": calls.collect::<Vec<_>>(),
        "several": several,
        "finalizes": written.iter().any(|written| written.case.phase().traits.needs.has(Needs::FINALIZE)),
    });
    let test = render(include_str!("templates/test.c"), &test)?;
    // The members of `got` are no uses of the support code's names.
    let outputs = test.find("static struct {\n").zip(test.find("\n} got;"));
    let users = outputs.map_or(test.clone(), |(from, to)| test[..from].to_owned() + &test[to..]);
    let support = support::needed(&definitions, &users);
    let used: FxHashSet<String> =
        text::names(&test).into_iter().chain(text::names(&support)).collect();
    let uses = |names: &[&str]| names.iter().any(|name| used.contains(*name));
    let headers = [("fnmatch", "fnmatch.h"), ("sched_yield", "sched.h")];
    let headers = headers.into_iter().filter(|(name, _)| used.contains(*name));
    let program = json!({
        "heading": heading(cases, shared, uses(&["floor", "pow", "log2", "sqrt", "ceil", "round"])),
        "headers": headers.map(|(_, header)| header).collect::<Vec<_>>(),
        "special_addresses": uses(&["MPI_STATUSES_IGNORE", "MPI_UNWEIGHTED", "MPI_WEIGHTS_EMPTY"]),
        "support": support,
        "test": test.trim_end(),
    });
    render(include_str!("templates/program.c"), &program)
        .map(|text| text.trim_end().to_owned() + "\n")
}

fn heading(cases: &[&Rc<Case>], shared: &Shared, needs_math: bool) -> Vec<String> {
    let (first, mut lines) = (cases[0], Vec::new());
    let mut specs: Vec<_> = cases.iter().map(|case| &case.spec).collect();
    specs.dedup_by(|a, b| Rc::ptr_eq(a, b));
    for spec in specs {
        lines.push(format!("Exported by mpispec from {}", spec.path));
        lines.extend(spec.description.lines().map(str::to_owned));
    }
    let env = first.env().iter().map(|(name, value)| format!("{name}={} ", shell_word(value)));
    lines.extend([
        String::new(),
        format!("    mpicc -o reproducer reproducer.c{}", if needs_math { " -lm" } else { "" }),
        format!("    {}mpirun -n {} ./reproducer", env.collect::<String>(), first.size),
        String::new(),
        "It exits with 0 if the library is right. The test itself is at the end.".to_owned(),
    ]);
    lines.extend(shared.gaps.iter().map(|gap| format!("Note: {gap}.")));
    lines.iter().map(|line| text::comment(line)).collect()
}
