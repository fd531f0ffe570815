//! Whether a job's `[env]` has taken effect. A library ignores a name or value that it does not
//! know, and the case would pass without having tested what it was written for.

use mpispec::plan::Case;
use mpispec::report::event::Library;

use crate::mpi::settings::{Reading, read};

#[derive(serde::Serialize, serde::Deserialize, Clone)]
enum Doubt {
    /// The library has no such variable, perhaps because the part that owns it is not in use.
    Absent,
    Instead(String),
}

/// The variables of the job's setting that did not take effect.
#[derive(serde::Serialize, serde::Deserialize, Clone, Default)]
pub struct Doubts(Vec<(String, Doubt)>);

/// The control variable's name, if the environment variable is one of this library's.
fn control_variable<'a>(name: &'a str, library: &Library) -> Option<&'a str> {
    match library.name.as_str() {
        "Open MPI" => name.strip_prefix("OMPI_MCA_"),
        // MPI_T does not show it, and the tools notice by themselves if they are not started.
        _ if name == mpispec::spec::tools::LIST => None,
        _ => name.starts_with("MPIR_CVAR_").then_some(name),
    }
}

/// Where the two cannot be compared, as `64k` with 65536, there is no doubt.
fn doubt(wanted: &str, reading: Reading) -> Option<Doubt> {
    let wanted = wanted.trim();
    let (number, name) = match reading {
        Reading::Absent => return Some(Doubt::Absent),
        Reading::Unreadable => return None,
        Reading::Text(text) => return (text.trim() != wanted).then_some(Doubt::Instead(text)),
        Reading::Number(number, name) => (number, name),
    };
    let truth = match wanted.to_lowercase().as_str() {
        "true" | "yes" | "on" | "enabled" => Some(true),
        "false" | "no" | "off" | "disabled" => Some(false),
        _ => None,
    };
    let agrees = match (wanted.parse::<i64>(), truth) {
        (Ok(wanted), _) => wanted == number || (wanted != 0 && name == "true"),
        (_, Some(truth)) => truth == (number != 0),
        _ => name.is_empty() || name.eq_ignore_ascii_case(wanted),
    };
    (!agrees).then(|| Doubt::Instead(if name.is_empty() { number.to_string() } else { name }))
}

impl Doubts {
    /// Call it after `MPI_Init`.
    pub fn of(setting: &[(String, String)], library: &Library) -> Option<Self> {
        let doubts = setting.iter().filter_map(|(name, wanted)| {
            Some((name.clone(), doubt(wanted, read(control_variable(name, library)?))?))
        });
        Some(Self(doubts.collect())).filter(|doubts| !doubts.0.is_empty())
    }

    /// An absent variable only rules out the cases that sweep it. The others still check data.
    pub fn reason_to_skip(&self, case: &Case) -> Option<String> {
        self.0.iter().find_map(|(name, doubt)| {
            let variable = case.spec.env.iter().find(|variable| variable.name == *name)?;
            match doubt {
                Doubt::Instead(value) => {
                    Some(format!("{name} did not take effect: it is `{value}`"))
                }
                Doubt::Absent => (variable.values.len() > 1)
                    .then(|| format!("{name} did not take effect: MPI_T knows no such variable")),
            }
        })
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let absent = self.0.iter().filter(|(_, doubt)| matches!(doubt, Doubt::Absent));
        absent.map(|(name, _)| format!("{name} may have no effect: MPI_T knows no such variable"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_compared_by_number_name_or_truth() {
        for (wanted, number, name, agrees) in [
            ("3", 3, "ring", true),
            ("RING", 3, "ring", true),
            ("99", 0, "ignore", false),
            ("rong", 0, "ignore", false),
            ("true", 1, "", true),
            ("true", 0, "false", false),
            ("2", 1, "true", true),
            ("64k", 65536, "", true),
        ] {
            let doubt = doubt(wanted, Reading::Number(number, name.to_owned()));
            assert_eq!(doubt.is_none(), agrees, "{wanted}");
        }
        assert!(doubt("self,tcp", Reading::Text("self".into())).is_some());
    }
}
