//! `runner shrink`: reduces a failing case to a minimal spec.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anstream::eprintln;
use anyhow::{Context, Result, bail};
use mpispec::plan::Case;
use mpispec::report::text::{counted, printable};
use mpispec::shrink::{Draft, Shrinker};
use serde_json::Value;

use crate::selection::Selection;

/// How many of the cases that fail among others are tried alone.
const FIRST_TRIES: usize = 5;

/// What tells one kind of failure from another, the most telling first.
const KINDS: [&str; 9] = [
    "a mistake in the spec",
    "`result`",
    "got success",
    "expected success",
    "send buffer",
    "overwritten",
    "status",
    "callback",
    "element",
];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The world sizes at which to look for a failure
    #[arg(short = 'n', value_name = "RANKS", value_delimiter = ',', default_value = "1,2,4", value_parser = super::world_size)]
    sizes: Vec<usize>,
    /// As for `runner test`
    #[arg(long, value_name = "COMMAND")]
    launcher: Option<String>,
    /// How long a case may take before it counts as a hang
    #[arg(long, value_name = "SECONDS", default_value = "10")]
    timeout: String,
    /// What default data is made from
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The most candidates to run
    #[arg(long, value_name = "N", default_value = "200", help_heading = "Limits")]
    max_launches: NonZeroUsize,
}

#[derive(PartialEq)]
struct Symptom {
    verdict: String,
    /// Of the step that fails.
    call: Option<String>,
    kind: Option<&'static str>,
    misses_bound: bool,
}

impl Symptom {
    fn of(case: &Value) -> Option<Self> {
        let verdict =
            case["verdict"].as_str().filter(|it| ["fail", "crash", "hang"].contains(it))?;
        let (finding, mut bounds) =
            (&case["findings"][0], case["bounds"].as_array().into_iter().flatten());
        let message = finding["message"].as_str().filter(|_| verdict == "fail").unwrap_or_default();
        let step = finding["at"]["text"].as_str().and_then(|line| line.split_once("call = \""));
        Some(Self {
            verdict: verdict.to_owned(),
            call: step.and_then(|(_, rest)| rest.split('"').next()).map(str::to_owned),
            kind: KINDS.into_iter().find(|kind| message.contains(kind)),
            misses_bound: bounds.any(|bound| bound["verdict"] == "fail"),
        })
    }

    /// Whether only the spec's author, and not the model, says that it is wrong.
    fn rests_on_a_claim(&self) -> bool {
        self.misses_bound || self.kind.is_some_and(|kind| KINDS[..3].contains(&kind))
    }
}

impl Args {
    /// The reported cases of `runner test`.
    fn test(
        &self,
        folder: &Path,
        size: usize,
        add: impl FnOnce(&mut Command),
    ) -> Result<Vec<Value>> {
        let report = tempfile::NamedTempFile::new_in(folder)?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args([
            "test",
            "--snapshots=off",
            "-n",
            &size.to_string(),
            "--timeout",
            &self.timeout,
        ]);
        command.args(["--seed", &self.seed.to_string(), "--json"]).arg(report.path());
        command.args(self.launcher.iter().map(|launcher| format!("--launcher={launcher}")));
        add(command.args(self.selection.raised_limits()));
        let output = command.stdin(Stdio::null()).output()?;
        if !matches!(output.status.code(), Some(0 | 1)) {
            let said = String::from_utf8_lossy(&output.stderr);
            bail!("{}", said.trim().trim_start_matches("error: "));
        }
        let mut report: Value = serde_json::from_slice(&std::fs::read(report.path())?)?;
        serde_json::from_value(report["specs"][0]["cases"].take()).context("no case was run")
    }

    fn run_alone(&self, folder: &Path, draft: &Draft) -> Result<Option<Symptom>> {
        let path = folder.join("candidate.toml");
        std::fs::write(&path, draft.text())?;
        let cases = self.test(folder, draft.size, |command| _ = command.arg(&path))?;
        Ok(cases.first().and_then(Symptom::of))
    }

    fn first_failure(&self, folder: &Path) -> Result<(Draft, Symptom)> {
        let (specs, mut found) = (self.selection.load()?, false);
        for size in &self.sizes {
            for chosen in self.selection.choose(&specs, *size)? {
                found = true;
                let mut suspects = chosen.cases;
                suspects.retain(|case| case.skip.is_none());
                if suspects.len() > 1 {
                    let filters = self.selection.filter.iter().map(|it| format!("--filter={it}"));
                    let add = |command: &mut Command| {
                        _ = command.args(filters).arg("--").arg(&chosen.spec.path)
                    };
                    let reported = self.test(folder, *size, add)?;
                    suspects.retain(|case| reported.iter().any(|it| has_failed(case, it)));
                }
                for case in suspects.iter().take(FIRST_TRIES) {
                    let draft = Draft::of(case);
                    if let Some(symptom) = self.run_alone(folder, &draft)? {
                        let (label, ranks) = (printable(&case.label()), counted(size, "rank"));
                        eprintln!("shrinking `{label}`, a {} on {ranks}", symptom.verdict);
                        return Ok((draft, symptom));
                    }
                }
            }
        }
        self.selection.ensure_any(found)?;
        bail!("no case fails alone in a fresh job, so there is nothing to shrink")
    }
}

fn has_failed(case: &Case, reported: &Value) -> bool {
    reported["phase"] == case.phase().name.as_str()
        && case
            .parameters()
            .iter()
            .all(|(name, value)| reported["parameters"][name] == value.as_str())
        && !["pass", "skip", "fixed"].iter().any(|verdict| reported["verdict"] == *verdict)
}

pub fn run(args: Args) -> Result<ExitCode> {
    let folder = tempfile::tempdir()?;
    let (draft, symptom) = args.first_failure(folder.path())?;
    let (most, mut launches) = (args.max_launches.get(), 0);
    let mut shrinker = Shrinker::new(draft, args.selection.limits(), |draft: &Draft| {
        if launches == most {
            bail!("that was the last of {most} candidates; `--max-launches` allows more");
        }
        launches += 1;
        let is_same = args.run_alone(folder.path(), draft)?.is_some_and(|it| it == symptom);
        let (ranks, outcome) =
            (counted(draft.size, "rank"), if is_same { "kept" } else { "rejected" });
        eprintln!("{launches:>4}  {ranks}, {}: {outcome}", counted(draft.text().len(), "byte"));
        Ok(is_same)
    });
    let outcome = if symptom.rests_on_a_claim() {
        eprintln!(
            "note: the steps stay, since what fails is a bound, `result` or `error` about them"
        );
        shrinker.tidy()
    } else {
        shrinker.shrink()
    };
    if let Err(error) = outcome {
        eprintln!("note: the spec may not be minimal: {error:#}");
    }
    let (size, text) = (shrinker.best.size, shrinker.best.text());
    let (library, seed) = (crate::mpi::identify(), format!(" --seed {}", args.seed));
    let command = format!("runner test SPEC -n {size}{}", if args.seed == 0 { "" } else { &seed });
    write!(std::io::stdout(), "# A {} on {library}: {command}\n{text}", symptom.verdict)?;
    Ok(ExitCode::SUCCESS)
}
