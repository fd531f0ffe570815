//! The reference manual's examples run.

use std::collections::BTreeMap;

use mpispec::calls::{self, Needs};

use crate::support::Project;

#[test]
fn every_example_passes_or_names_a_missing_function() {
    let mut examples = BTreeMap::new();
    for call in calls::all() {
        examples.entry(call.example).or_insert(call);
    }
    let mut calls: Vec<_> = examples.into_values().collect();
    calls.sort_by_key(|call| call.needs.has(Needs::FINALIZE));
    let phase = |call: &&calls::Call| {
        format!("[[phase]]\nname = \"{}\"\nsteps = [\n{}\n]\n", call.name, call.example)
    };
    let project = Project::with_spec(&calls.iter().map(phase).collect::<String>());
    let ran = project.mpirun(2, &["specs", "--snapshots", "off", "--json", "report.json"]);
    ran.exits(0);
    let report: serde_json::Value =
        serde_json::from_slice(&std::fs::read(project.path("report.json")).unwrap()).unwrap();
    let count = |verdict: &str| report["summary"][verdict].as_u64().unwrap() as usize;
    assert_eq!(count("pass") + count("skip"), calls.len());
    if count("skip") > 0 {
        ran.says("this library has no MPI_");
    }
}
