//! What the ranks settle before the first case: that they have the same specs, and their folder.

use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use mpispec::diagnostic::Diagnostic;
use mpispec::spec::Spec;

use super::Coordinator;
use super::folder::{Folder, Seat};
use super::launched::Launched;
use super::plan::Setting;
use super::worker::Work;

/// What a worker tells its guard once MPI has started.
pub type Greeting = Result<Seat, Diagnostic>;

impl Work<'_> {
    /// An error is the same on every rank.
    pub(super) fn find_seat(&self, coordinator: &Coordinator) -> Result<Greeting> {
        let (rank, size) = (coordinator.rank(), coordinator.size());
        let (wanted, seat) = match self {
            Self::Ordered { orders, folder } => {
                (orders.size, Seat { rank, size, folder: (*folder).clone(), is_shared: true })
            }
            Self::Direct { loaded, .. } => {
                if let Some(error) = disagreement(coordinator, loaded)? {
                    return Ok(Err(error));
                }
                let wanted = if size == 1 { Launched::get().size } else { size };
                if let Err(error) = Launched::check_world(size, wanted) {
                    return Ok(Err(error));
                }
                let (folder, is_shared) = match shared_folder(coordinator)? {
                    Some(folder) => (Ok(folder), true),
                    None => (Folder::create_in(&std::env::temp_dir()), false),
                };
                if let Some(error) = first_error(coordinator, folder.as_ref().err())? {
                    return Ok(Err(error));
                }
                (size, Seat { rank, size, folder: folder?, is_shared })
            }
        };
        if let Err(error) = Launched::check_world(size, wanted) {
            return Ok(Err(error));
        }
        Ok(first_error(coordinator, seat.take().err().as_ref())?.map_or(Ok(seat), Err))
    }
}

fn first_error(
    coordinator: &Coordinator,
    own: Option<&anyhow::Error>,
) -> Result<Option<Diagnostic>> {
    let errors = coordinator.share(own.map(|error| format!("{error:#}")))?;
    Ok(errors.into_iter().next().map(|(_, text)| Diagnostic::new(text)))
}

/// Ranks that had read different specs would blame the library for it.
fn disagreement(
    coordinator: &Coordinator,
    loaded: &Result<(Vec<Rc<Spec>>, Setting), Diagnostic>,
) -> Result<Option<Diagnostic>> {
    let own = loaded.as_ref().map_err(Clone::clone).map(|(specs, _)| {
        let mut sum = crc32fast::Hasher::new();
        specs.iter().for_each(|spec| sum.update(spec.source.as_bytes()));
        sum.finalize()
    });
    let first = coordinator.broadcast(own.clone().ok())?;
    let error = match own {
        Ok(sum) if Some(sum) == first => None,
        Ok(_) => Some(Diagnostic::new("the specs are not the same as on rank 0")),
        Err(error) => Some(error),
    };
    let error = coordinator.gather(error)?.into_iter().next().map(|(rank, error)| match rank {
        0 => error,
        _ => error.note(format!("on rank {rank}; every rank must be able to read the same specs")),
    });
    coordinator.broadcast(error)
}

/// A new folder that every rank sees, if there is a place for one.
fn shared_folder(coordinator: &Coordinator) -> Result<Option<Folder>> {
    for parent in [&std::env::temp_dir(), Path::new(".")] {
        let made = (coordinator.rank() == 0).then(|| Folder::create_in(parent).ok()).flatten();
        let Some(folder) = coordinator.broadcast(made.clone())? else { continue };
        if coordinator.share((!folder.exists()).then_some(()))?.is_empty() {
            return Ok(Some(folder));
        }
        made.inspect(Folder::remove);
    }
    Ok(None)
}
