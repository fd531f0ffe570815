//! From the command line to specs, and from specs to the cases that are wanted.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Result, ensure};
use mpispec::limits::Limits;
use mpispec::plan::{Case, cases, cases_on};
use mpispec::spec::Spec;

#[derive(clap::Args, Clone, Debug)]
pub struct Selection {
    /// Spec files, or folders to search for them
    #[arg(value_name = "SPEC|DIR", required = true)]
    pub paths: Vec<PathBuf>,
    /// Run only the cases with this tag, this phase, this text in their spec's path, or these
    /// values: 'phase[t=int]'. Several filters add up
    #[arg(long, value_name = "TEXT")]
    pub filter: Vec<String>,
    /// The longest spec file
    #[arg(long, value_name = "BYTES", default_value_t = Limits::DEFAULT.file_bytes, help_heading = "Limits")]
    pub max_file_bytes: u64,
    /// The most cases of one spec at one size
    #[arg(long, value_name = "N", default_value_t = Limits::DEFAULT.cases, help_heading = "Limits")]
    pub max_cases: u64,
    /// The most loop iterations of one rank in one case
    #[arg(long, value_name = "N", default_value_t = Limits::DEFAULT.steps, help_heading = "Limits")]
    pub max_steps: u64,
    /// The largest buffer, and the most in a rank's open requests
    #[arg(long, value_name = "BYTES", default_value_t = Limits::DEFAULT.bytes, help_heading = "Limits")]
    pub max_bytes: u64,
    /// How deep tables, formulas, lists and datatypes may nest; 1000 at most
    #[arg(long, value_name = "N", default_value_t = Limits::DEFAULT.nesting, help_heading = "Limits",
        value_parser = clap::value_parser!(u64).range(1..=Limits::DEEPEST_NESTING))]
    pub max_nesting: u64,
    /// The most items in a list, and the most that one formula goes through
    #[arg(long, value_name = "N", default_value_t = Limits::DEFAULT.items, help_heading = "Limits")]
    pub max_items: u64,
    /// Whether to keep the cases of specs whose `library` is another.
    #[arg(skip)]
    pub any_library: bool,
}

/// One spec at one size.
pub struct Chosen {
    pub spec: Rc<Spec>,
    /// How many cases it has without a filter.
    pub total: u64,
    pub cases: Vec<Rc<Case>>,
}

impl Selection {
    pub fn limits(&self) -> Limits {
        Limits {
            file_bytes: self.max_file_bytes,
            cases: self.max_cases,
            steps: self.max_steps,
            bytes: self.max_bytes,
            nesting: self.max_nesting,
            items: self.max_items,
        }
    }

    /// The options that a rerun of any one case may need.
    pub fn raised_limits(&self) -> impl Iterator<Item = String> {
        let (own, usual) = (self.limits(), Limits::DEFAULT);
        let limits = [
            ("file-bytes", own.file_bytes, usual.file_bytes),
            ("cases", own.cases, usual.cases),
            ("steps", own.steps, usual.steps),
            ("bytes", own.bytes, usual.bytes),
            ("nesting", own.nesting, usual.nesting),
            ("items", own.items, usual.items),
        ];
        let raised = limits.into_iter().filter(|(_, own, usual)| own > usual);
        raised.map(|(name, own, _)| format!("--max-{name}={own}"))
    }

    /// In the order given, a folder's files by name, and none twice.
    pub fn load(&self) -> Result<Vec<Rc<Spec>>> {
        let mut seen = std::collections::HashSet::new();
        let mut specs = Vec::new();
        for path in &self.paths {
            for file in mpispec::spec::find_files(path)? {
                if seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                    specs.push(Spec::load(&file, self.limits())?);
                }
            }
        }
        Ok(specs)
    }

    /// The specs that have a wanted case at this size.
    pub fn choose(&self, specs: &[Rc<Spec>], size: usize) -> Result<Vec<Chosen>> {
        let mut chosen = Vec::new();
        for spec in specs {
            let all = match self.any_library {
                true => cases(spec, size),
                false => cases_on(spec, size, &crate::mpi::identify()),
            };
            let all = all.map_err(|p| spec.explain(p.note(format!("at world size {size}"))))?;
            let total = all.len() as u64;
            let wanted = |case: &Case| {
                self.filter.is_empty() || self.filter.iter().any(|text| case.matches(text))
            };
            let cases: Vec<_> = all.into_iter().filter(wanted).map(Rc::new).collect();
            chosen.extend((!cases.is_empty()).then(|| Chosen { spec: spec.clone(), total, cases }));
        }
        Ok(chosen)
    }

    /// A filter that selects nothing is a mistake, and must not look like a pass.
    pub fn ensure_any(&self, found: bool) -> Result<()> {
        ensure!(found, "no case matches the filter `{}`", self.filter.join("`, `"));
        Ok(())
    }
}
