//! A spec file, read into a typed tree with its formulas parsed.

mod bounds;
mod counters;
mod expect;
pub mod keys;
mod known;
mod read;
mod step;
pub mod table;
pub mod tools;

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

pub use bounds::{BOUND_FIELDS, Bounds};
pub use counters::{CLASSES, Origin, Source};
pub use expect::{Counter, Expectation, Grade, Probe, Watch};
pub use known::{Known, LibraryPattern, add_site_list};
pub use step::{Given, Piece, Step};

use crate::calls::Needs;
use crate::diagnostic::{Diagnostic, Excerpt, Span};
use crate::formula::{Formula, Scope, Slot};
use crate::limits::Limits;
use crate::plan::Function;
use crate::problem::Problem;

#[derive(Debug)]
pub struct Spec {
    /// As the user gave it.
    pub path: String,
    pub source: Arc<str>,
    pub description: String,
    pub tags: Vec<String>,
    /// The libraries that it is for. Empty: all.
    pub libraries: Vec<LibraryPattern>,
    pub requires: Option<Formula>,
    pub env: Vec<EnvVariable>,
    pub lets: Vec<Binding>,
    pub phases: Vec<Phase>,
    pub scope: Scope,
    pub limits: Limits,
}

/// More than one value makes a sweep. Formulas see the variable under its own name.
#[derive(Debug)]
pub struct EnvVariable {
    pub name: String,
    pub values: Vec<String>,
    pub slot: Slot,
    /// The lists of one `[env.GROUP]` advance together, and the shorter ones start again.
    pub group: Option<String>,
}

/// A name from `let`, `for` or `sweep`.
#[derive(Debug)]
pub struct Binding {
    pub name: String,
    pub slot: Slot,
    pub formula: Formula,
}

#[derive(Debug)]
pub struct Phase {
    pub name: String,
    /// The name's place.
    pub span: Span,
    pub requires: Option<Formula>,
    pub sweep: Vec<Binding>,
    /// Over how many consecutive world sizes the sweep's combinations are shared out.
    pub spread: Option<Formula>,
    pub body: Rc<Node>,
    pub known: Vec<Known>,
    pub watch: Watch,
    pub traits: Traits,
    /// The names that the phase adds to the spec's.
    pub names: Vec<(String, Slot)>,
}

/// What can be told of a phase without running it.
#[derive(Debug, Default)]
pub struct Traits {
    pub needs: Needs,
    /// The `Shape`s that its steps name, a bit for each.
    pub shapes: u8,
    /// The function of each step, in each form that the step can take.
    pub functions: Vec<Function>,
    pub steps: usize,
    /// Whether a step has a `comm`, and so may use another than the world.
    pub names_comm: bool,
    /// The slots of the names from `as`.
    pub outputs: Vec<Slot>,
    uses: rustc_hash::FxHashSet<Slot>,
}

impl Traits {
    fn note(&mut self, formula: &Formula) {
        self.shapes |= formula.shapes;
        self.uses.extend(&formula.uses);
    }
}

/// A phase's body, a group or a step: `for` applies first, then `let`, then `if`.
#[derive(Debug)]
pub struct Node {
    pub loops: Vec<Binding>,
    pub lets: Vec<Binding>,
    pub condition: Option<Formula>,
    pub action: Action,
}

impl Node {
    /// Whether anything in it may read this name.
    pub fn reads(&self, slot: Slot) -> bool {
        let formulas = self.loops.iter().chain(&self.lets).map(|binding| &binding.formula);
        let in_callback =
            |(_, given): &(_, Given)| matches!(given, Given::Steps(node, _) if node.reads(slot));
        formulas.chain(&self.condition).any(|formula| formula.uses.contains(&slot))
            || match &self.action {
                Action::Group(children) => children.iter().any(|child| child.reads(slot)),
                Action::Call(step) => {
                    step.uses.contains(&slot) || step.fields.iter().any(in_callback)
                }
            }
    }
}

#[derive(Debug)]
pub enum Action {
    Group(Vec<Rc<Node>>),
    Call(Rc<Step>),
}

impl Spec {
    pub fn load(path: &Path, limits: Limits) -> Result<Rc<Self>, Diagnostic> {
        Self::parse(&path.to_string_lossy(), &read_text(path, limits)?, limits).map(Rc::new)
    }

    pub fn parse(path: &str, source: &str, limits: Limits) -> Result<Self, Diagnostic> {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        limits.enforce();
        read::spec(path, source, limits).map_err(|problem| problem.in_file(path, source))
    }

    pub fn explain(&self, problem: Problem) -> Diagnostic {
        problem.in_file(&self.path, &self.source)
    }

    pub fn excerpt(&self, span: Span) -> Excerpt {
        Excerpt::new(&self.path, &self.source, span)
    }

    /// Where the standard is silent, a failure is only a warning.
    pub fn is_advisory(&self) -> bool {
        self.tags.iter().any(|tag| tag.eq_ignore_ascii_case("advisory"))
    }
}

/// A UTF-8 file within the size limit.
pub fn read_text(path: &Path, limits: Limits) -> Result<String, Diagnostic> {
    use std::io::Read;
    let unreadable = |error: &dyn std::fmt::Display| {
        Diagnostic::new(format!("cannot read {}: {error}", path.display()))
    };
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(limits.file_bytes.saturating_add(1)).read_to_end(&mut bytes))
        .map_err(|error| unreadable(&error))?;
    if bytes.len() as u64 > limits.file_bytes {
        let error = format!("it is longer than {} bytes", limits.file_bytes);
        return Err(unreadable(&error).hint("raise the limit with `--max-file-bytes`"));
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|byte| *byte == b'\n').count();
        unreadable(&format!("line {line} is not UTF-8")).hint("save the file as UTF-8")
    })
}

/// A file itself, or the `.toml` files in and below a folder, by name. Hidden ones are left out.
pub fn find_files(path: &Path) -> Result<Vec<std::path::PathBuf>, Diagnostic> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_shown)
    {
        let entry = entry.map_err(|error| Diagnostic::new(error.to_string()))?;
        let is_toml = entry
            .path()
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        files.extend((is_toml && entry.file_type().is_file()).then(|| entry.into_path()));
    }
    if files.is_empty() {
        return Err(Diagnostic::new(format!("there is no .toml file in {}", path.display())));
    }
    Ok(files)
}
