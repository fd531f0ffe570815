//! `runner job FOLDER`: one rank of a job that `runner test` has launched.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use mpispec::diagnostic::Diagnostic;

use crate::job::folder::{Ending, Folder};
use crate::job::guard::{Guard, Start};
use crate::job::launched::Launched;
use crate::job::orders::{LAST_LINE, ORDERS, Orders, RECEIPT, REFUSAL};
use crate::job::worker::Work;
use crate::mpi;

#[derive(clap::Args)]
pub struct Args {
    folder: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let folder = Folder(args.folder);
    let orders: Orders = folder.get(ORDERS).with_context(|| {
        format!("cannot read {}: every host must see this folder", folder.0.display())
    })?;
    let refuse = |reason: Diagnostic| folder.put(REFUSAL, &reason).map(|()| ExitCode::from(2));
    let (own, wanted) = (mpi::identify(), &orders.library);
    if own != *wanted {
        return refuse(Diagnostic::new(format!("a rank has loaded {own}, and not {wanted}")));
    }
    folder.put(RECEIPT, &())?;
    let mut guard = Guard::spawn(&Work::Ordered { orders: &orders, folder: &folder })?;
    let ending = match guard.start(Some(&folder)) {
        Start::Seated(seat) => guard.watch(&seat, || {}),
        Start::Refused { reason, .. } => return refuse(reason),
        Start::Failed(ending) => {
            folder.put_ending(Launched::get().rank, ending, &guard.position);
            folder.stop();
            ending
        }
    };
    if ending == Ending::Finished {
        guard.exit(0);
    }
    // The launcher kills the other guards as soon as this one exits.
    folder.await_endings(orders.size, Duration::from_millis(500));
    eprintln!("{LAST_LINE}");
    if orders.conduct.is_excused {
        // Its last output is not worth the wait that a failure's is.
        guard.exit(1);
    }
    Ok(ExitCode::FAILURE)
}
