//! What the loaded library has: its name, its constants and its functions.

use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::LazyLock;

use mpispec::diagnostic::Diagnostic;
use mpispec::model::{Constant, Kind};
use mpispec::plan::Function;
use mpispec::report::event::Library;
use rustc_hash::FxHashMap;

unsafe extern "C" {
    fn mpispec_constant(name: *const c_char, value: *mut isize) -> c_int;
    fn mpispec_library_version(text: *mut c_char, capacity: usize);
    safe fn mpispec_header_version() -> *const c_char;
    fn mpispec_explain(code: c_int, text: *mut c_char) -> c_int;
}

fn look_up(constant: Constant) -> Option<i64> {
    let (name, mut value) = (CString::new(constant.c_name()).ok()?, 0);
    // SAFETY: `name` ends in a NUL, and `value` is a place for one `intptr_t`.
    let found = unsafe { mpispec_constant(name.as_ptr(), &mut value) };
    (found != 0).then_some(value as i64)
}

/// A constant's value in this library. The keyword `null` is 0.
#[inline]
pub fn constant(constant: Constant) -> i64 {
    static VALUES: LazyLock<Vec<i64>> =
        LazyLock::new(|| Constant::all().map(|constant| look_up(constant).unwrap_or(0)).collect());
    VALUES[constant.index()]
}

pub(super) fn text_of(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

/// The library that is loaded. It needs no `MPI_Init`.
pub fn identify() -> Library {
    let mut text = [0u8; 256];
    // SAFETY: `text` holds an empty string, and the shim writes no more than its length.
    unsafe { mpispec_library_version(text.as_mut_ptr().cast(), text.len()) };
    parse_version(&text_of(&text))
}

/// Refuses a library other than the one whose headers gave the runner its constants and sizes.
pub fn check_headers() -> Result<(), Diagnostic> {
    // SAFETY: the shim returns a string literal.
    let headers = unsafe { CStr::from_ptr(mpispec_header_version()) }.to_string_lossy();
    let (headers, loaded) = (parse_version(&headers), identify());
    if fits(&headers, &loaded) {
        return Ok(());
    }
    Err(Diagnostic::new(format!("this runner was built for {headers}, but has loaded {loaded}"))
        .hint("check LD_LIBRARY_PATH and LD_PRELOAD, or build it again with that library's MPICC"))
}

fn fits(headers: &Library, loaded: &Library) -> bool {
    // A library derived from one of these keeps its macros, so its headers say nothing about it.
    let is_original = |library: &Library| ["MPICH", "Open MPI"].contains(&library.name.as_str());
    // Open MPI's headers leave out an `rc1`.
    let suffix = loaded.version.strip_prefix(&headers.version);
    let is_same =
        suffix.is_some_and(|it| !it.starts_with(|c: char| c.is_ascii_digit() || c == '.'));
    !is_original(headers) || !is_original(loaded) || (headers.name == loaded.name && is_same)
}

/// From `Open MPI v4.1.4, package: ...`, `MPICH Version:\t4.0.2` and the like.
fn parse_version(text: &str) -> Library {
    let words = text.lines().next().unwrap_or("").split([' ', '\t', ',', ':']);
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let is_version =
        |word: &&str| word.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    let at = words.iter().position(is_version).unwrap_or(words.len());
    let name = words[..at].iter().copied().filter(|word| !word.eq_ignore_ascii_case("version"));
    Library {
        name: name.collect::<Vec<_>>().join(" "),
        version: words.get(at).map_or("unknown", |word| word.trim_start_matches('v')).to_owned(),
    }
}

/// The address of one of the library's functions, or of a profiler's wrapper around it.
#[derive(Clone, Copy)]
pub struct Entry(pub(super) std::ptr::NonNull<std::ffi::c_void>);

/// Finds functions by name, so that one that the library lacks is a skip and no link error.
#[derive(Default)]
pub struct Functions {
    /// By the address of the name, which is quicker to hash than its text.
    found: FxHashMap<(usize, usize, u8, bool), Option<Entry>>,
}

impl Functions {
    #[inline]
    pub fn find(&mut self, function: Function) -> Option<Entry> {
        let Function { name, form, large } = function;
        *self.found.entry((name.as_ptr().addr(), name.len(), form as u8, large)).or_insert_with(
            || {
                let name = CString::new(function.to_string()).ok()?;
                // SAFETY: `name` ends in a NUL, and `RTLD_DEFAULT` is always a valid handle.
                std::ptr::NonNull::new(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
                    .map(Entry)
            },
        )
    }
}

/// What a call returned, other than success. Codes differ between libraries, and classes do not.
pub struct ErrorCode {
    pub class: Option<Constant>,
    text: String,
}

impl ErrorCode {
    #[inline]
    pub fn of(code: i64) -> Option<Self> {
        (code != 0).then(|| Self::explain(code as c_int))
    }

    #[cold]
    fn explain(code: c_int) -> Self {
        let mut text = [0u8; 1025];
        // SAFETY: the shim writes at most 1024 bytes.
        let class = i64::from(unsafe { mpispec_explain(code, text.as_mut_ptr().cast()) });
        let class = Constant::all().find(|c| c.kind() == Kind::ErrorClass && constant(*c) == class);
        Self { class, text: text_of(&text).lines().next().unwrap_or("").to_owned() }
    }
}

impl std::fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let class = self.class.map_or("an error of no standard class".to_owned(), Constant::c_name);
        let text = self.text.trim_start_matches(&class).trim_start_matches([':', ' ']);
        write!(f, "{class} ({})", text.trim_end_matches(", error stack:"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shim_has_every_constant_of_the_model() {
        let missing =
            Constant::all().filter(|c| c.kind() != Kind::Keyword && look_up(*c).is_none());
        assert_eq!(missing.collect::<Vec<_>>(), []);
    }

    #[test]
    fn only_another_original_is_refused() {
        for (headers, loaded, expected) in [
            ("MPICH 4.1", "MVAPICH Version: 4.1", true),
            ("Open MPI 5.0.0", "Open MPI v5.0.0rc1", true),
            ("", "MPICH 4.1", true),
            ("MPICH 4.1", "MPICH 4.1.2", false),
            ("MPICH 4.1", "Open MPI v4.1", false),
        ] {
            assert_eq!(fits(&parse_version(headers), &parse_version(loaded)), expected, "{loaded}");
        }
    }

    #[test]
    fn version_strings_give_name_and_version() {
        for (text, expected) in [
            ("Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4", "Open MPI 4.1.4"),
            ("MPICH Version:\t4.0.2\nMPICH Release date:\tThu Apr  7", "MPICH 4.0.2"),
            ("MVAPICH Version:      4.1\n", "MVAPICH 4.1"),
            ("Odd", "Odd unknown"),
        ] {
            assert_eq!(parse_version(text).to_string(), expected);
        }
    }
}
