//! What authors read and use: the manual's specs, the generated pages, `--explain`.

use std::fs;

use crate::support::{Project, library, repository};

#[test]
fn the_generated_pages_are_current() {
    for (page, args) in
        [("reference", &["reference"][..]), ("coverage", &["reference", "--coverage"])]
    {
        let committed = fs::read_to_string(repository().join(format!("docs/{page}.md"))).unwrap();
        let printed = Project::new().runner(args).exits(0).output.clone();
        assert!(committed == printed, "run: runner {} > docs/{page}.md", args.join(" "));
    }
}

#[test]
fn each_whole_spec_in_the_guides_passes() {
    let project = Project::new();
    for page in ["docs/tutorial.md", "docs/language.md"] {
        let text = fs::read_to_string(repository().join(page)).unwrap();
        let blocks = text.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        for (index, spec) in blocks.filter(|block| block.contains("[[phase]]")).enumerate() {
            project.write(&format!("specs/{page}-{index}.toml"), spec);
        }
    }
    project.mpirun(2, &["specs", "--snapshots", "off"]).exits(0).says("of 4 specs");
}

#[test]
fn explain_prints_one_ranks_calls() {
    let project = Project::with_steps(
        r#"{ for = "r in 0..size", call = "gatherv", root = "r", type = "int", count = "peer + 1" }"#,
    );
    project
        .runner(&["check", "specs", "-n", "2", "--explain", "--rank", "1"])
        .exits(0)
        .says("4  MPI_Gatherv(sendbuf, 2, MPI_INT, NULL, NULL, NULL, MPI_INT, 0, MPI_COMM_WORLD)   [r = 0]")
        .says("4  MPI_Gatherv(sendbuf, 2, MPI_INT, recvbuf, {1, 2}, {0, 1}, MPI_INT, 1, MPI_COMM_WORLD)   [r = 1]");
}

#[test]
fn explain_evaluates_the_bounds() {
    let spec = repository().join("specs/monitoring.toml");
    Project::new()
        .runner(&["check", spec.to_str().unwrap(), "-n", "3", "--explain", "--rank", "1"])
        .exits(0)
        .says("expect pml_monitoring_messages_size[1] == 0")
        .says("expect pml_monitoring_messages_size[2] >= 39")
        .says("expect coll_monitoring_o2a_size >= 52");
}

#[test]
fn every_shipped_spec_is_valid() {
    let specs = repository().join("specs");
    Project::new().runner(&["check", specs.to_str().unwrap(), "-n", "2"]).exits(0);
}

#[test]
fn the_main_job_matches_its_snapshots() {
    let project = Project::new();
    project.runner(&["init"]).exits(0);
    // The user's own library has no committed snapshot.
    let mode = if library() == "own" { "off" } else { "check" };
    for spec in ["specs/monitoring.toml", "specs/finalize-attributes.toml"] {
        project.mpirun(4, &[spec, "--snapshots", mode]).exits(0);
    }
}

#[test]
fn a_snapshot_is_new_then_matches_then_differs() {
    let spec = "[[phase]]\nname = 'p'\nsweep = { k = '0..2' }\nsteps = [{ call = 'barrier' }]";
    let project = Project::with_spec(spec);
    project.mpirun(2, &["specs", "--snapshots", "check"]).exits(1);
    project.mpirun(2, &["specs"]).exits(0).says("snapshot new: ");
    project.runner(&["review", "--accept"]).exits(0);
    project.mpirun(2, &["specs", "--snapshots", "check"]).exits(0);
    project.write("specs/test.toml", &spec.replace("0..2", "0..3"));
    project.mpirun(2, &["specs"]).exits(1).says("2 pass").says("3 pass");
}

#[test]
fn the_schema_knows_each_calls_fields() {
    let schema: serde_json::Value =
        serde_json::from_str(&Project::new().runner(&["schema"]).exits(0).output).unwrap();
    let rules = schema["definitions"]["step"]["allOf"].as_array().unwrap();
    let step = &rules
        .iter()
        .find(|rule| rule["if"]["properties"]["call"]["enum"][1] == "MPI_Ibcast")
        .unwrap()["then"];
    assert_eq!(step["required"], serde_json::json!(["root", "type", "count"]));
    assert!(step["properties"]["as"].is_object() && step["properties"]["dest"].is_null());
}

#[test]
fn the_man_page_and_the_completions_have_the_subcommands() {
    Project::new().runner(&["man"]).exits(0).says(".SH \"runner check\"").says("\\-\\-explain");
    Project::new().runner(&["completions", "bash"]).exits(0).says("--snapshots");
}

#[test]
fn the_version_names_the_library() {
    let ran = Project::new().runner(&["--version"]);
    let squeezed = ran.exits(0).output.to_lowercase().replace(' ', "");
    assert!(library() == "own" || squeezed.contains(&library().replace('-', "")), "{squeezed}");
}

#[test]
fn init_writes_the_shipped_files_and_overwrites_nothing() {
    let project = Project::new();
    project.write("specs/monitoring.toml", "mine");
    project.runner(&["init"]).exits(0).says("kept your specs/monitoring.toml");
    assert_eq!(fs::read_to_string(project.path("specs/monitoring.toml")).unwrap(), "mine");
    for file in ["specs/finalize-attributes.toml", "snapshots/mpich-4.0.2/monitoring@4.snap"] {
        assert_eq!(
            fs::read(project.path(file)).unwrap(),
            fs::read(repository().join(file)).unwrap()
        );
    }
    project.runner(&["init"]).exits(0).says("Wrote 0 files");
}
