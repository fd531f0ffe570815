//! `mpirun runner SPEC...`: runs specs in the job that this process is a rank of.

use std::process::ExitCode;

use anyhow::Result;
use mpispec::calls::Needs;
use mpispec::diagnostic::Diagnostic;
use mpispec::report::event::{Event, RunInfo, SpecInfo};
use mpispec::world::check_case;

use crate::job::{After, Coordinator, Job};
use crate::mpi::{self, Session};
use crate::reporting::{ReportArgs, Reporter};
use crate::selection::{Chosen, Selection};

/// How many calls of one case are simulated before it runs, over all ranks.
const CHECK_WORK: u64 = 200_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    report: ReportArgs,
    /// What default data is made from
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Make MPICH give up its core while it waits, for more ranks than cores
    #[arg(long = "yield", env = "MPISPEC_YIELD", value_parser = clap::builder::FalseyValueParser::new())]
    yields: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let specs = args.selection.load()?;
    let env = specs.iter().flat_map(|spec| &spec.env);
    let env: Vec<_> =
        env.map(|variable| (variable.name.clone(), variable.values[0].clone())).collect();
    let coordinator = Coordinator { session: Session::start(&env, args.yields)? };
    let (rank, size, library) = (coordinator.rank(), coordinator.size(), mpi::identify());
    let chosen = args.selection.choose(&specs, size)?;
    args.selection.ensure_any(!chosen.is_empty())?;
    let mut cases: Vec<_> = chosen.iter().flat_map(|chosen| &chosen.cases).collect();
    cases.sort_by_key(|case| case.phase().traits.needs.has(Needs::FINALIZE));

    let mut own_share = cases.iter().skip(rank).step_by(size);
    let invalid =
        own_share.find_map(|case| check_case(case, CHECK_WORK).err().map(|p| case.spec.explain(p)));
    if let Some((_, invalid)) = coordinator.share::<Diagnostic>(invalid)?.into_iter().next() {
        coordinator.session.finalize()?;
        return if rank == 0 { Err(invalid.into()) } else { Ok(ExitCode::from(2)) };
    }

    let mut reporter = (rank == 0).then(|| Reporter::new(&args.report)).transpose()?;
    let mut tell = |event| reporter.iter_mut().next().map(|reporter| reporter.event(event));
    tell(Event::Started(RunInfo {
        library: library.clone(),
        host: String::new(),
        seed: args.seed,
        settings: Vec::new(),
        rerun: ["mpirun", "-n", "{ranks}", "runner"].map(String::from).into(),
        cases: cases.len() as u64,
    }));
    for Chosen { spec, total, .. } in &chosen {
        tell(Event::Spec(SpecInfo {
            path: spec.path.clone(),
            ranks: size,
            description: spec.description.clone(),
            tags: spec.tags.clone(),
            phases: spec.phases.iter().map(|phase| phase.name.clone()).collect(),
            cases: *total,
        }));
    }
    let mut job = Job { coordinator, seed: args.seed, shop: Default::default() };
    let (mut after, mut failed) = (After::GoOn, false);
    for case in cases {
        let mut result;
        (result, after) = job.run_case(case)?;
        result.weigh(case, &library);
        failed |= result.verdict.is_failure();
        tell(Event::Case(Box::new(result)));
        if after != After::GoOn {
            break;
        }
    }
    failed |= reporter.map(Reporter::finish).transpose()? == Some(false);
    if after != After::Finalized {
        job.coordinator.share::<()>(None)?;
        job.coordinator.session.finalize()?;
    }
    Ok(ExitCode::from(u8::from(failed)))
}
