//! The text of the program: its heading, the support code, the variables and the cases.

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use tera::{Context, Tera};

use super::fold::{self, Folder};
use super::shared::Shared;
use super::{Written, data, operations, support, text};
use crate::calls::Needs;
use crate::plan::{CFunction, Case};
use crate::report::text::shell_word;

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

pub(super) fn assemble(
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
