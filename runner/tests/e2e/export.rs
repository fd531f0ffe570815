//! `runner export`: the C program compiles cleanly, and agrees with the runner.

use std::collections::BTreeSet;
use std::rc::Rc;

use mpispec::calls::{self, Needs};
use mpispec::limits::Limits;
use mpispec::plan::{Case, cases_on};
use mpispec::report::event::Library;
use mpispec::spec::{Spec, find_files};
use mpispec::world::{Thoroughness, check_case};

use crate::support::{Project, RUNNER, Ran, fault_layer, library, repository, setting};

/// An exported program, compiled.
struct Program<'a> {
    project: &'a Project,
    ranks: usize,
    source: String,
    notes: String,
}

#[track_caller]
fn export<'a>(project: &'a Project, ranks: usize, args: &[&str]) -> Program<'a> {
    let mut command = project.command(RUNNER);
    let output = command.args(["export", "-n", &ranks.to_string()]).args(args).output().unwrap();
    let [source, notes] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{notes}");
    project.write("reproducer.c", &source);
    let flags = ["-Wall", "-Werror", "-o", "reproducer", "reproducer.c", "-lm"];
    Ran::from(project.command(&setting("MPICC")).args(flags)).exits(0);
    Program { project, ranks, source, notes }
}

impl Program<'_> {
    /// With the environment of its launch line.
    fn launch(&self, seconds: u32, before: &[&str]) -> Ran {
        let line = self.source.lines().find_map(|line| line.strip_suffix(" ./reproducer"));
        let (env, _) = line.unwrap().trim_start_matches([' ', '*']).split_once("mpirun").unwrap();
        let script = format!("{env} timeout -k 5 {seconds} \"$MPIRUN\" -n {} \"$@\"", self.ranks);
        let mut command = self.project.command("bash");
        Ran::from(command.args(["-c", &script, "bash"]).args(before).arg("./reproducer"))
    }

    fn run(&self) -> Ran {
        self.launch(200, &[])
    }

    fn run_with_fault(&self, fault: &str) -> Ran {
        let preload = format!("LD_PRELOAD={}", fault_layer().display());
        self.launch(60, &["env", &preload, &format!("MPISPEC_FAULT={fault}")])
    }
}

#[track_caller]
fn fails(ran: &Ran) -> &Ran {
    assert_ne!(ran.code, Some(0), "{}", ran.output);
    ran
}

fn examples() -> Project {
    let mut seen = BTreeSet::new();
    let mut calls: Vec<_> = calls::all().filter(|call| seen.insert(call.example)).collect();
    calls.sort_by_key(|call| call.needs.has(Needs::FINALIZE));
    let phase = |call: &&calls::Call| {
        format!("[[phase]]\nname = \"{}\"\nsteps = [\n{}\n]\n", call.name, call.example)
    };
    Project::with_spec(&calls.iter().map(phase).collect::<String>())
}

#[test]
fn the_example_of_every_call_passes_as_c() {
    export(&examples(), 2, &["specs"]).run().exits(0);
}

const MESSAGE: &str = r#"
    { call = "send", dest = 1, tag = 3, type = "int", count = 400, if = "rank == 0" },
    { call = "recv", source = 0, tag = 3, type = "int", count = 400, if = "rank == 1" },"#;

#[test]
fn the_program_fails_on_a_wrong_library() {
    let project = Project::with_steps(&format!(
        r#"{MESSAGE}
        {{ call = "bcast", root = 0, type = "int", count = 4 }},
        {{ call = "allreduce", op = "sum", type = "int", count = 1, data = "rank + 20" }},
        {{ call = "win_create", type = "int", count = 2, as = "w" }},
        {{ call = "win_fence", win = "w" }},
        {{ call = "put", win = "w", target = 1, type = "int", count = 2, if = "rank == 0" }},
        {{ call = "win_fence", win = "w" }},"#
    ));
    let program = export(&project, 2, &["specs"]);
    program.run().exits(0);
    for (fault, call, message) in [
        ("bcast_flips_byte", "rank 1, MPI_Bcast", "element 0"),
        ("recv_flips_byte", "rank 1, MPI_Recv", "element 0"),
        ("recv_overruns", "rank 1, MPI_Recv", "byte 1600 of the receive buffer"),
        ("send_modifies_buffer", "rank 0, MPI_Send", "byte 0 of the send buffer"),
        ("recv_wrong_status_tag", "rank 1, MPI_Recv", "status tag: expected 3, got 4"),
        ("allreduce_off_by_one", "MPI_Allreduce", "expected 41, got 42"),
        ("bcast_returns_error", "MPI_Bcast", "expected success"),
        ("put_dropped", "rank 1, MPI_Win_free", "element 0"),
    ] {
        fails(&program.run_with_fault(fault)).says(call).says(message);
    }
}

#[test]
fn a_long_loop_stays_a_loop_and_text_stays_text() {
    let project = Project::with_spec(&format!(
        r#"description = "*/ #error /* ??/"
        [env]
        NOTE = "\"*/ $(false) %s"
        [[phase]]
        name = "\" */ %n \\"
        for = "while in 0..4000000"
        steps = [{MESSAGE}]"#
    ));
    let source = export(&project, 2, &["specs"]).source;
    assert!(source.contains("for (int while_ = 0; while_ < 4000000; while_++) {"), "{source}");
    assert_eq!(source.matches("MPI_Send(").count(), 1);
}

fn this_library() -> Library {
    let version = Project::new().runner(&["--version"]).output;
    let name = if library().starts_with("openmpi") { "Open MPI" } else { "MPICH" };
    let after = version.split_once(name).unwrap().1.trim_start();
    Library {
        name: name.to_owned(),
        version: after.split([' ', ')', '\n']).next().unwrap().to_owned(),
    }
}

/// Every shipped spec on one library, and every fourth on the others.
fn shipped() -> Vec<Rc<Spec>> {
    let files = find_files(&repository().join("specs")).unwrap();
    let sample = files.iter().step_by(if library() == "openmpi-5" { 1 } else { 4 });
    sample.map(|path| Spec::load(path, Limits::DEFAULT).unwrap()).collect()
}

/// The first case that is `wanted` and quick to check, from the middle of the spec's list on.
fn pick(spec: &Rc<Spec>, library: &Library, wanted: impl Fn(&Case) -> bool) -> Option<Rc<Case>> {
    [2, 4].into_iter().find_map(|size| {
        let mut all = cases_on(spec, size, library).unwrap();
        let middle = all.len() / 2;
        all.rotate_left(middle);
        all.into_iter()
            .filter(|case| case.skip.is_none() && wanted(case))
            .map(Rc::new)
            .find(is_quick)
    })
}

fn is_quick(case: &Rc<Case>) -> bool {
    check_case(case, 5000).unwrap() != Thoroughness::Unfinished
}

fn export_cases<'a>(project: &'a Project, batch: &[Rc<Case>]) -> Program<'a> {
    let args = batch
        .iter()
        .flat_map(|case| [case.spec.path.clone(), format!("--filter={}", case.label())]);
    export(
        project,
        batch[0].size,
        &args.collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>(),
    )
}

#[test]
fn a_case_of_every_shipped_spec_passes_as_c() {
    let (library, mut batches) = (this_library(), Vec::<Vec<Rc<Case>>>::new());
    let passes = |case: &Case| case.known(Some(&library)).unwrap().is_none();
    let binding = shipped().into_iter().filter(|spec| !spec.is_advisory());
    for case in binding.filter_map(|spec| pick(&spec, &library, passes)) {
        // A filter applies to all the specs of a command, so it must select nothing in the others.
        let selects = |case: &Case, other: &Case| {
            let phases = other.spec.phases.iter().map(|phase| &phase.name);
            let mut texts = phases.chain(&other.spec.tags).chain([&other.spec.path]);
            texts.any(|text| text.to_lowercase().contains(&case.phase().name.to_lowercase()))
        };
        let fits = |other: &Rc<Case>| {
            (other.size, other.env()) == (case.size, case.env())
                && ![other, &case].iter().all(|it| it.phase().traits.needs.has(Needs::FINALIZE))
                && !selects(&case, other)
                && !selects(other, &case)
        };
        match batches.iter_mut().find(|batch| batch.iter().all(fits)) {
            Some(batch) => batch.push(case),
            None => batches.push(vec![case]),
        }
    }
    assert!(!batches.is_empty());
    for batch in batches {
        export_cases(&Project::new(), &batch).run().exits(0);
    }
}

#[test]
fn known_failures_fail_as_c_too() {
    let (library, project) = (this_library(), Project::new());
    let is_sure =
        |case: &Case| case.known(Some(&library)).unwrap().is_some_and(|it| !it.intermittent);
    for case in shipped().iter().filter_map(|spec| pick(spec, &library, is_sure)) {
        let program = export_cases(&project, std::slice::from_ref(&case));
        let ran = program.launch(3, &[]);
        let says_why = !program.notes.is_empty() || ran.output.contains("skip: ");
        assert!(
            ran.code != Some(0) || says_why,
            "{}: {} passes as C",
            case.spec.path,
            case.label()
        );
    }
}

/// Nothing says beforehand how an advisory case ends, so the runner is asked.
#[test]
fn advisory_cases_end_as_in_the_runner() {
    let (library, project) = (this_library(), Project::new());
    let is_steady =
        |case: &Case| case.known(Some(&library)).unwrap().is_none_or(|it| !it.intermittent);
    let advisory = shipped().into_iter().filter(|spec| spec.is_advisory());
    for case in advisory.filter_map(|spec| pick(&spec, &library, is_steady)) {
        let (size, label) = (case.size.to_string(), case.label());
        let options = ["--snapshots=off", "--json=report.json", "--timeout=20"];
        let args =
            [&["test", &case.spec.path, "-n", &size, "--filter", &label], &options[..]].concat();
        project.runner(&args).exits(0);
        let ran = export_cases(&project, std::slice::from_ref(&case)).launch(20, &[]);
        let is_wrong = matches!(&*project.tally(), "1 warn" | "1 known");
        assert_eq!(ran.code != Some(0), is_wrong, "{}, {label}: {}", case.spec.path, ran.output);
    }
}
