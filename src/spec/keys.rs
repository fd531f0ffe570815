//! The keys of a spec's own tables. The reference and the JSON Schema print them.

use super::counters::SOURCE_FIELDS;
use super::expect::EXPECT_FIELDS;
use super::tools::TOOL_FIELDS;
use crate::calls::Field;

const fn key(name: &'static str, doc: &'static str) -> Field {
    Field::new(name, doc)
}

pub const SPEC: &[Field] = &[
    key("description", "What the spec tests."),
    key("tags", "Words for `--filter`. With `advisory`, a failure is only a `warn`."),
    key(
        "library",
        "The libraries that it is for, written as in `[[known]]`. On others it is a `skip`.",
    ),
    key("requires", "A formula of `size`. Where it is false the spec is a `skip`."),
    key(
        "env",
        "Environment variables to set before `MPI_Init`. A list of values is a sweep. The lists in a table `[env.NAME]` advance together, the shorter ones start again, and `NAME` numbers the settings from 1.",
    ),
    key("let", "Names for formulas. Each sees those before it."),
    key(
        "counters",
        "Names for counters. Each has one counter, or a list of which the first that exists is used.",
    ),
    key("tool", "A chain of QMPI tools, outermost first."),
    key("phase", "The phases, which run in order.").required(),
    key("known", "Failures that are the library's, and on record."),
];

pub const PHASE: &[Field] = &[
    key("name", "Its name in reports and filters.").required(),
    key("description", "What the phase tests."),
    key(
        "requires",
        "A formula of `size` and the swept names. Where it is false the case is a `skip`.",
    ),
    key("sweep", "Names, each with a list or a range. Every combination is a case of its own."),
    key(
        "spread",
        "A formula of `size`. With N, each combination of the sweep runs at just one of N consecutive world sizes.",
    ),
    key("steps", "Steps and groups, in order.").required(),
    key("expect", "Bounds on how counters change during a case."),
];

/// On a phase, a group or a step.
pub const CONTROL: &[Field] = &[
    key("for", "`NAME in VALUES`, or a list of those for nested loops. It applies first."),
    key("let", "Names for formulas. They apply second."),
    key(
        "if",
        "A formula. It applies last. On a phase, a combination that it rules out for all ranks is no case.",
    ),
];

pub const KNOWN: &[Field] = &[
    key("library", "`MPICH`, a version prefix as in `MPICH 4.0`, a range as in `Open MPI >= 4.1, < 5`, or a list of those.").required(),
    key("phase", "A phase's name, or a list. By default, every phase."),
    key("if", "A formula of `size`, the swept names and the `[env]` variables."),
    key("reason", "What goes wrong, or where it is reported.").required(),
    key("intermittent", "It depends on timing or on the CPU, so a pass is not `fixed`."),
    key("hangs", "The failure is a hang, so the case is stopped after half a second without a new call, at the default `--timeout`."),
];

/// Each table below the top level: its key, its header in a file, and its own keys.
pub const TABLES: &[(&str, &str, &[&[Field]])] = &[
    ("phase", "[[phase]]", &[PHASE]),
    ("expect", "[[phase.expect]]", EXPECT_FIELDS),
    ("counters", "[counters]", &[SOURCE_FIELDS]),
    ("tool", "[[tool]]", &[TOOL_FIELDS]),
    ("known", "[[known]]", &[KNOWN]),
];

pub fn names(tables: &[&[Field]]) -> Vec<&'static str> {
    tables.iter().copied().flatten().map(|key| key.name).collect()
}
