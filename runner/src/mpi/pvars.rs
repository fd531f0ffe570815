//! The binding to MPI_T's performance variables.

use std::ffi::{c_int, c_void};

use mpispec::model::Number;
use mpispec::spec::CLASSES;

use super::library::text_of;

#[repr(C)]
struct Description {
    name: [u8; 256],
    description: [u8; 1024],
    class: c_int,
    ctype: c_int,
    binding: c_int,
    continuous: c_int,
}

unsafe extern "C" {
    safe fn mpispec_pvar_count(count: &mut c_int) -> c_int;
    safe fn mpispec_pvar_describe(index: c_int, description: &mut Description) -> c_int;
    fn mpispec_pvar_open(
        index: c_int,
        object: *mut i64,
        start: c_int,
        handle: &mut *mut c_void,
        length: &mut c_int,
    ) -> c_int;
    fn mpispec_pvar_read(handle: *mut c_void, values: *mut u64) -> c_int;
    fn mpispec_pvar_close(handle: *mut c_void);
    safe fn mpispec_progress();
}

#[derive(Clone, Copy)]
enum Encoding {
    Signed(usize),
    Unsigned(usize),
    Double,
}

/// In the order of pvars.c, like `BINDINGS`.
const TYPES: [(&str, Encoding); 14] = [
    ("int", Encoding::Signed(4)),
    ("unsigned", Encoding::Unsigned(4)),
    ("long", Encoding::Signed(8)),
    ("unsigned_long", Encoding::Unsigned(8)),
    ("long_long", Encoding::Signed(8)),
    ("unsigned_long_long", Encoding::Unsigned(8)),
    ("count", Encoding::Signed(8)),
    ("int32_t", Encoding::Signed(4)),
    ("uint32_t", Encoding::Unsigned(4)),
    ("int64_t", Encoding::Signed(8)),
    ("uint64_t", Encoding::Unsigned(8)),
    ("char", Encoding::Unsigned(1)),
    ("c_bool", Encoding::Unsigned(1)),
    ("double", Encoding::Double),
];

const BINDINGS: [&str; 10] = [
    "a communicator",
    "a datatype",
    "an error handler",
    "a file",
    "a group",
    "an operation",
    "a request",
    "a window",
    "a matched message",
    "an info object",
];

pub struct Variable {
    index: c_int,
    pub name: String,
    pub description: String,
    pub class: &'static str,
    ctype: Option<(&'static str, Encoding)>,
    /// The kind of object that it counts for: `a communicator`.
    pub binding: Option<&'static str>,
    continuous: bool,
}

pub struct Handle {
    raw: *mut c_void,
    encoding: Encoding,
    length: usize,
    /// The library may keep this address.
    _object: Box<i64>,
}

/// Those that are valid now. Open MPI keeps the indices of components that it has unloaded.
pub fn variables() -> Result<Vec<Variable>, String> {
    let mut count = 0;
    check("starting MPI_T", mpispec_pvar_count(&mut count))?;
    Ok((0..count).filter_map(describe).collect())
}

fn describe(index: c_int) -> Option<Variable> {
    let (name, description) = ([0; _], [0; _]);
    let mut raw = Description { name, description, class: 0, ctype: 0, binding: 0, continuous: 0 };
    (mpispec_pvar_describe(index, &mut raw) == 0).then(|| Variable {
        index,
        name: text_of(&raw.name),
        description: text_of(&raw.description),
        class: CLASSES.get(raw.class as usize).unwrap_or(&"generic"),
        ctype: TYPES.get(raw.ctype as usize).copied(),
        binding: (raw.binding != 0)
            .then(|| *BINDINGS.get((raw.binding - 1) as usize).unwrap_or(&"an unknown object")),
        continuous: raw.continuous != 0,
    })
}

impl Variable {
    pub fn type_name(&self) -> &'static str {
        self.ctype.map_or("an unknown type", |ctype| ctype.0)
    }

    /// `object` is a living handle of the kind that `binding` names, if that is one.
    pub fn open(&self, object: i64) -> Result<Handle, String> {
        let (_, encoding) = self.ctype.ok_or("its type is none that MPI_T allows")?;
        let (mut object, mut raw, mut length) = (Box::new(object), std::ptr::null_mut(), 0);
        let start = c_int::from(!self.continuous);
        // SAFETY: `object` holds a handle in its low bytes, and outlives the variable's handle.
        let code =
            unsafe { mpispec_pvar_open(self.index, &mut *object, start, &mut raw, &mut length) };
        check("MPI_T_pvar_handle_alloc or MPI_T_pvar_start", code)?;
        Ok(Handle { raw, encoding, length: length.max(0) as usize, _object: object })
    }
}

impl Handle {
    pub fn read(&self) -> Result<Vec<Number>, String> {
        let mut words = vec![0u64; self.length.max(1)];
        // SAFETY: the handle is open, and no type in `TYPES` is wider than a word.
        check("MPI_T_pvar_read", unsafe { mpispec_pvar_read(self.raw, words.as_mut_ptr()) })?;
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let width = match self.encoding {
            Encoding::Signed(width) | Encoding::Unsigned(width) => width,
            Encoding::Double => 8,
        };
        let number = |item: &[u8]| {
            let bits = item.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
            let unused = 64 - 8 * width;
            match self.encoding {
                Encoding::Signed(_) => Number::Int(((bits << unused) as i64 >> unused).into()),
                Encoding::Unsigned(_) => Number::Int(bits.into()),
                Encoding::Double => Number::Float(f64::from_bits(bits)),
            }
        };
        Ok(bytes.chunks_exact(width).take(self.length).map(number).collect())
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and is not used again.
        unsafe { mpispec_pvar_close(self.raw) }
    }
}

/// Call it only between `MPI_Init` and `MPI_Finalize`.
pub fn progress() {
    mpispec_progress();
}

/// MPI_T's codes differ between libraries, and `MPI_Error_string` need not know them.
fn check(what: &str, code: c_int) -> Result<(), String> {
    if code == 0 { Ok(()) } else { Err(format!("{what} failed")) }
}
