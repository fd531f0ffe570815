//! `runner review`: accept or reject the snapshots that runs have proposed.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use mpispec::report::snapshot::{Pending, shown};
use mpispec::report::text::counted;

#[derive(clap::Args)]
pub struct Args {
    /// Folders to search, or single snapshots
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Accept them all without asking
    #[arg(long, conflicts_with = "reject")]
    accept: bool,
    /// Reject them all without asking
    #[arg(long)]
    reject: bool,
}

#[derive(Clone, Copy)]
enum Choice {
    Accept,
    Reject,
    Skip,
    Quit,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    review(&args, &mut io::stdin().lock(), &mut anstream::stdout())?;
    Ok(ExitCode::SUCCESS)
}

fn review(args: &Args, input: &mut dyn BufRead, out: &mut dyn Write) -> anyhow::Result<()> {
    let mut pending = Vec::new();
    for path in &args.paths {
        let found = std::path::absolute(path).and_then(|path| Pending::find(&path));
        pending.extend(found.with_context(|| format!("cannot search {}", path.display()))?);
    }
    pending.sort();
    pending.dedup();
    if pending.is_empty() {
        return Ok(writeln!(out, "No snapshots to review.")?);
    }

    let for_all = args.accept.then_some(Choice::Accept).or(args.reject.then_some(Choice::Reject));
    let (mut accepted, mut rejected) = (0, 0);
    for (position, snapshot) in pending.iter().enumerate() {
        let cannot = |verb: &str| format!("cannot {verb} {}.new", shown(&snapshot.target()));
        let description = snapshot.describe().with_context(|| cannot("read"))?;
        writeln!(out, "[{}/{}] {description}", position + 1, pending.len())?;
        match for_all.map_or_else(|| ask(input, out), Ok)? {
            Choice::Accept => {
                snapshot.accept().with_context(|| cannot("accept"))?;
                accepted += 1;
            }
            Choice::Reject => {
                snapshot.reject().with_context(|| cannot("remove"))?;
                rejected += 1;
            }
            Choice::Skip => {}
            Choice::Quit => break,
        }
    }
    let left = pending.len() - accepted - rejected;
    let all = counted(pending.len(), "snapshot");
    Ok(writeln!(out, "{all}: {accepted} accepted, {rejected} rejected, {left} still pending")?)
}

fn ask(input: &mut dyn BufRead, out: &mut dyn Write) -> io::Result<Choice> {
    loop {
        write!(out, "[a]ccept, [r]eject, [s]kip or [q]uit? ")?;
        out.flush()?;
        let mut answer = String::new();
        if input.read_line(&mut answer)? == 0 {
            writeln!(out, "\nNo answer; --accept and --reject decide without asking.")?;
            return Ok(Choice::Quit);
        }
        match answer.trim().to_lowercase().as_str() {
            "a" | "accept" | "y" | "yes" => return Ok(Choice::Accept),
            "r" | "reject" => return Ok(Choice::Reject),
            "s" | "skip" => return Ok(Choice::Skip),
            "q" | "quit" => return Ok(Choice::Quit),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// The files that are left of three proposals and one that is not ours.
    fn left_after(answers: &str, accept: bool, reject: bool) -> String {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a@2", "b@2", "c@2", "unit"] {
            fs::write(folder.path().join(format!("{name}.snap.new")), "---\n---\nbody\n").unwrap();
        }
        let args = Args { paths: vec![folder.path().into(); 2], accept, reject };
        review(&args, &mut answers.as_bytes(), &mut io::sink()).unwrap();
        let name = |entry: io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
        let mut names: Vec<_> = folder.path().read_dir().unwrap().flat_map(name).collect();
        names.sort();
        assert_eq!(names.pop().unwrap(), "unit.snap.new");
        names.join(" ")
    }

    #[test]
    fn each_answer_decides_one_snapshot() {
        assert_eq!(left_after("what?\nA\r\nr\ns\n", false, false), "a@2.snap c@2.snap.new");
        assert_eq!(left_after("r\nq\na\n", false, false), "b@2.snap.new c@2.snap.new");
        assert_eq!(left_after("", false, false), "a@2.snap.new b@2.snap.new c@2.snap.new");
    }

    #[test]
    fn the_flags_decide_them_all() {
        assert_eq!(left_after("", true, false), "a@2.snap b@2.snap c@2.snap");
        assert_eq!(left_after("", false, true), "");
    }
}
