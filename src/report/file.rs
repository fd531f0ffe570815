//! Files that are whole or absent, whatever happens while they are written.

use std::fs::Permissions;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// A file that can be renamed to `path`, and that is removed if it is not.
pub fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().unwrap_or(Path::new("."));
    // The umask decides, as it does for any other new file.
    let permissions = Permissions::from_mode(0o666);
    let draft =
        tempfile::Builder::new().prefix(".mpispec-").permissions(permissions).tempfile_in(folder);
    // The error's own text would name the draft, which means nothing to the user.
    draft.map_err(|error| error.kind().into())
}

pub fn write_atomically(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let draft = draft_beside(path)?;
    write_buffered(draft.as_file(), fill)?;
    // A network file system may tell of a full disk only now.
    draft.as_file().sync_data()?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

pub fn write_buffered(
    file: impl Write,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::new(file);
    fill(&mut out)?;
    out.flush()
}
