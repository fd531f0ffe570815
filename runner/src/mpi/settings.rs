//! The library's control variables, as MPI_T shows them.

use std::ffi::{CStr, CString, c_char, c_int};

unsafe extern "C" {
    fn mpispec_read_setting(
        name: *const c_char,
        number: *mut i64,
        text: *mut c_char,
        capacity: c_int,
    ) -> c_int;
}

pub enum Reading {
    Absent,
    Unreadable,
    /// With its name, which may be empty.
    Number(i64, String),
    Text(String),
}

pub fn read(name: &str) -> Reading {
    let Ok(name) = CString::new(name) else { return Reading::Absent };
    let (mut number, mut text) = (0, [0u8; 1024]);
    // SAFETY: `name` ends in a NUL, `number` is a place for one, and `text` has that capacity.
    let kind = unsafe {
        mpispec_read_setting(name.as_ptr(), &mut number, text.as_mut_ptr().cast(), text.len() as _)
    };
    let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into_owned();
    match kind {
        0 => Reading::Absent,
        2 => Reading::Number(number, text),
        3 => Reading::Text(text),
        _ => Reading::Unreadable,
    }
}
