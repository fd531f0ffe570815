//! Where a spec's snapshot lives.

use std::path::{Component, Path, PathBuf};

use crate::report::event::{Library, SpecInfo};

const SPECS: &str = "specs";
const SNAPSHOTS: &str = "snapshots";

pub struct Location {
    pub snapshot: PathBuf,
    /// The spec's path from the folder that holds `snapshots`.
    pub source: String,
}

impl Location {
    pub fn of(spec: &SpecInfo, library: &Library) -> Self {
        let path = resolved(Path::new(&spec.path));
        let folder = path.parent().unwrap_or(&path);
        let specs = folder.ancestors().find(|above| above.ends_with(SPECS));
        let home = specs.and_then(Path::parent).unwrap_or(folder);
        let below = |base: &Path| -> PathBuf {
            let parts = path.strip_prefix(base).unwrap_or(&path).components();
            parts.filter(|part| matches!(part, Component::Normal(_))).collect()
        };
        let mut name = below(specs.unwrap_or(folder));
        if name.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) {
            name.set_extension("");
        }
        name.as_mut_os_string().push(format!("@{}.snap", spec.ranks));
        Self {
            snapshot: home.join(SNAPSHOTS).join(folder_of(library)).join(name),
            source: below(home).to_string_lossy().into_owned(),
        }
    }
}

/// Absolute, and without `..`. Links are followed only as far as a `..` needs, so a `specs` that
/// is a link keeps its name.
fn resolved(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if part == Component::ParentDir {
            resolved = resolved.canonicalize().unwrap_or(resolved);
            resolved.pop();
        } else {
            resolved.push(part);
        }
    }
    resolved
}

/// `openmpi-4.1.4`. The name holds no dash, so the first one ends it.
fn folder_of(library: &Library) -> String {
    let name = library.name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
    let is_odd = |c: char| !c.is_ascii_alphanumeric() && !".-+".contains(c);
    format!("{name}-{}", library.version.replace(is_odd, "_"))
}

/// The same snapshot of the newest older version of its library that has one.
pub fn predecessor(snapshot: &Path) -> Option<PathBuf> {
    let snapshot = resolved(snapshot);
    snapshot.ancestors().skip(1).find_map(|folder| {
        let root = folder.parent().filter(|root| root.ends_with(SNAPSHOTS))?;
        let (name, version) = release(folder)?;
        let within = snapshot.strip_prefix(folder).ok()?;
        let older = root.read_dir().ok()?.flatten().filter_map(|entry| {
            let (other_name, other) = release(&entry.path())?;
            let file = entry.path().join(within);
            (other_name == name && other < version && file.is_file()).then_some((other, file))
        });
        older.max().map(|(_, file)| file)
    })
}

/// One dotted part of a version: its number, whether it is final (`0`, not `0rc1`), and the rest.
type VersionPart = (u64, bool, String);

fn release(folder: &Path) -> Option<(String, Vec<VersionPart>)> {
    let (name, version) = folder.file_name()?.to_str()?.split_once('-')?;
    let part = |part: &str| {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = part[..part.len() - rest.len()].parse().unwrap_or(0);
        (number, !rest.starts_with(['a', 'b', 'r']), rest.to_owned())
    };
    Some((name.to_owned(), version.split('.').map(part).collect()))
}
