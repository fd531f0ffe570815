//! Binds the runner to the MPI library that `MPICC` names, and embeds the shipped files.

use std::process::{Command, exit};

fn main() {
    pack_shipped_files().expect("the shipped specs and snapshots can be read");
    bind();
}

/// Packs what `runner init` writes into one block, which needs no relocation when a rank starts.
/// `shipped/` links to the repository's folders, which puts them into the packaged crate too.
fn pack_shipped_files() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=shipped");
    let (root, mut files) = (std::env::current_dir()?.join("shipped"), Vec::new());
    for entry in walkdir::WalkDir::new(&root).follow_links(true).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "toml" || extension == "snap") {
            files.push((path.strip_prefix(&root)?.to_owned(), std::fs::read_to_string(&path)?));
        }
    }
    let packed = format!("{}/shipped", std::env::var("OUT_DIR")?);
    Ok(std::fs::write(packed, postcard::to_stdvec(&files)?)?)
}

fn bind() {
    // A bare `mpicc` can become another library's through PATH, as after `module load`.
    let wrapper = std::env::var("MPICC").ok().filter(|name| !name.is_empty());
    let wrapper = wrapper.unwrap_or_else(|| "mpicc".to_owned());
    println!("cargo::rerun-if-env-changed=MPICC");
    match wrapper.contains('/') {
        true => println!("cargo::rerun-if-changed={wrapper}"),
        false => println!("cargo::rerun-if-env-changed=PATH"),
    }
    println!("cargo::rerun-if-changed=src/mpi/shim.c");
    println!("cargo::rerun-if-changed=src/mpi/idle.c");
    println!("cargo::rerun-if-changed=src/mpi/settings.c");
    println!("cargo::rerun-if-changed=src/mpi/pvars.c");

    let shown = Command::new(&wrapper).arg("-show").output();
    let Some(shown) = shown.ok().filter(|shown| shown.status.success()) else {
        eprintln!("`{wrapper} -show` failed. Set MPICC to your MPI library's C compiler wrapper.");
        exit(1);
    };
    // `runner test` looks for the library's launcher beside it.
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut places = std::env::split_paths(&folders).map(|folder| folder.join(&wrapper));
    let place = places.find(|place| place.is_file()).unwrap_or_else(|| wrapper.into());
    println!("cargo::rustc-env=MPISPEC_MPICC={}", place.display());
    let flags = String::from_utf8_lossy(&shown.stdout).replace('"', "");
    let flags: Vec<&str> = flags.split_whitespace().skip(1).collect();

    let mut shim = cc::Build::new();
    for flag in flags.iter().filter(|flag| flag.starts_with("-I") || flag.starts_with("-D")) {
        shim.flag(flag);
    }
    let header = shim.clone().file("src/mpi/pvars.c").expand();
    println!("cargo::rustc-env=MPISPEC_QMPI_FUNCTIONS={}", qmpi_functions(&header));
    shim.files(["src/mpi/shim.c", "src/mpi/idle.c", "src/mpi/settings.c", "src/mpi/pvars.c"])
        .warnings_into_errors(true)
        .compile("shim");

    for flag in flags {
        if let Some(folder) = flag.strip_prefix("-L") {
            println!("cargo::rustc-link-search=native={folder}");
            // Without this, the loader would take the system's library of the same name.
            println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
        } else if let Some(library) = flag.strip_prefix("-l") {
            println!("cargo::rustc-link-lib={library}");
        } else if flag.starts_with("-Wl,") {
            println!("cargo::rustc-link-arg={flag}");
        }
    }
}

/// The members of QMPI's enum of functions, which differ between versions. Empty without QMPI.
fn qmpi_functions(preprocessed: &[u8]) -> String {
    let text = String::from_utf8_lossy(preprocessed);
    let members = text.split_once("enum QMPI_Functions_enum {").map_or("", |(_, rest)| rest);
    let lines = members.split('}').next().unwrap_or("").lines();
    lines.filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace).collect()
}
