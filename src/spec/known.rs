//! `[[known]]`: failures that are the library's, and on record.

use std::cmp::Ordering;
use std::path::Path;
use std::rc::Rc;

use super::table::{Item, Table, parse_document};
use super::{Spec, keys, read_text};
use crate::diagnostic::{Diagnostic, Excerpt, did_you_mean};
use crate::formula::Formula;
use crate::limits::Limits;
use crate::problem::Result;
use crate::report::event::Library;

#[derive(Debug)]
pub struct Known {
    pub libraries: Vec<LibraryPattern>,
    pub condition: Option<Formula>,
    pub reason: String,
    /// It depends on timing or on the CPU, so a pass does not mean that it is fixed.
    pub intermittent: bool,
    /// The failure is a hang, which is not worth waiting for.
    pub hangs: bool,
    /// `site.toml:12`, for an entry from another file than its spec's.
    pub origin: Option<String>,
}

/// `MPICH`, `MPICH 4.0`, `Open MPI < 5` or `Open MPI >= 4.1, < 5`.
#[derive(Clone, Debug)]
pub struct LibraryPattern {
    /// As it was written.
    pub text: String,
    name: String,
    /// A version, and how the library's may compare with it, digit for digit.
    limits: Vec<(Vec<u64>, &'static [Ordering])>,
}

/// Adds an entry to the phases that it names, or to all.
pub fn add(spec: &mut Spec, table: Table, origin: Option<&str>) -> Result<()> {
    let what = "`[[known]]`";
    let libraries = LibraryPattern::read_all(table.require("library", what)?)?;
    let reason = table.require("reason", what)?.text()?.trim();
    let flag = |key| table.get(key).map_or(Ok(false), Item::boolean);
    let (intermittent, hangs) = (flag("intermittent")?, flag("hangs")?);
    let mut wanted = Vec::new();
    for item in table.items("phase") {
        let (name, names) = (item.text()?, || spec.phases.iter().map(|phase| &phase.name));
        if !names().any(|known| known == name) {
            let problem = item.problem(format!(
                "{} has no phase `{name}`",
                origin.map_or("this spec", |_| &spec.path)
            ));
            return Err(problem.maybe_hint(did_you_mean(name, names())));
        }
        wanted.push(name);
    }
    let is_wanted = |name: &str| table.get("phase").is_none() || wanted.contains(&name);
    for phase in spec.phases.iter_mut().filter(|phase| is_wanted(&phase.name)) {
        let mark = spec.scope.enter();
        phase.names.iter().try_for_each(|(name, slot)| spec.scope.reveal(name, *slot))?;
        let condition = table.formula("if", &mut spec.scope)?;
        spec.scope.leave(mark);
        let (libraries, reason) = (libraries.clone(), reason.to_owned());
        let origin = origin.map(str::to_owned);
        phase.known.push(Known { libraries, condition, reason, intermittent, hangs, origin });
    }
    Ok(())
}

/// Adds a site's own entries to specs that were just loaded. An entry's `spec` is the end of a
/// spec's path, or of a folder above it. It need not name any spec of this run.
pub fn add_site_list(
    specs: &mut [Rc<Spec>],
    path: &Path,
    limits: Limits,
) -> Result<(), Diagnostic> {
    let (text, name) = (read_text(path, limits)?, path.to_string_lossy());
    let source = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let mut add_all = || -> Result<()> {
        let (document, what) = (parse_document(source)?, "`[[known]]`");
        let top = Item { value: &document, source }.table()?;
        let allowed = [&["spec"][..], &keys::names(&[keys::KNOWN])].concat();
        for item in top.allow(&["known"], "a list of known failures")?.items("known") {
            let table = item.table()?.allow(&allowed, what)?;
            table.require("reason", what)?.text()?;
            for library in table.require("library", what)?.items() {
                LibraryPattern::read(library)?;
            }
            let origin = format!("{name}:{}", Excerpt::new(&name, source, table.span()).line);
            for item in table.require("spec", what)?.items() {
                let wanted = Path::new(item.text()?.trim_start_matches("./"));
                if wanted.file_name().is_none() {
                    return Err(item.problem("this names no spec or folder"));
                }
                let is_named = |spec: &&mut Spec| {
                    let path = std::path::absolute(&spec.path).unwrap_or_default();
                    path.ancestors().any(|path| path.ends_with(wanted))
                };
                for spec in specs.iter_mut().filter_map(Rc::get_mut).filter(is_named) {
                    add(spec, table, Some(&origin))?;
                }
            }
        }
        Ok(())
    };
    add_all().map_err(|problem| problem.in_file(&name, source))
}

impl LibraryPattern {
    /// One pattern, or a list of them.
    pub fn read_all(item: Item) -> Result<Vec<Self>> {
        if item.items().is_empty() {
            return Err(item.problem("this list names no library"));
        }
        item.items().into_iter().map(Self::read).collect()
    }

    pub fn read(item: Item) -> Result<Self> {
        Self::parse(item.text()?).ok_or_else(|| {
            item.problem("this names no library and version").hint(
                "write `MPICH`, a version prefix as in `MPICH 4.0`, or a range as in \
                 `Open MPI >= 4.1, < 5`",
            )
        })
    }

    pub fn parse(text: &str) -> Option<Self> {
        use Ordering::*;
        const RELATIONS: [(&str, &[Ordering]); 7] = [
            ("<=", &[Less, Equal]),
            (">=", &[Greater, Equal]),
            ("==", &[Equal]),
            ("<", &[Less]),
            (">", &[Greater]),
            ("=", &[Equal]),
            ("", &[Equal]),
        ];
        let starts_version = |&(at, c): &(usize, char)| {
            "<>=".contains(c) || (c.is_ascii_digit() && text[..at].ends_with([' ', '-']))
        };
        let split = text.char_indices().find(starts_version).map_or(text.len(), |found| found.0);
        let (name, limits) = text.split_at(split);
        let limit = |limit: &str| {
            let (version, allowed) = RELATIONS
                .iter()
                .find_map(|(sign, allowed)| Some((limit.trim().strip_prefix(sign)?, *allowed)))?;
            let digits = version.trim().split('.').map(|number| number.parse().ok());
            Some((digits.collect::<Option<_>>()?, allowed))
        };
        let limits = limits.split_terminator(',').map(limit).collect::<Option<_>>()?;
        Some(Self { text: text.trim().to_owned(), name: squeezed(name), limits })
            .filter(|pattern| !pattern.name.is_empty())
    }

    pub fn matches(&self, library: &Library) -> bool {
        let numbers = library.version.split(|c: char| !c.is_ascii_digit() && c != '.').next();
        let numbers = || numbers.unwrap_or("").split('.').map(|number| number.parse().unwrap_or(0));
        let holds = |(version, allowed): &(Vec<u64>, &[Ordering])| {
            let own = numbers().chain(std::iter::repeat(0)).take(version.len());
            allowed.contains(&own.cmp(version.iter().copied()))
        };
        squeezed(&library.name) == self.name && self.limits.iter().all(holds)
    }
}

/// `Open MPI`, `OpenMPI` and `open-mpi` are one name.
fn squeezed(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}
