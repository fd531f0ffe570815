//! The binding to PAPI, which is loaded at run time.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};

use libloading::Library;

/// The path of a `libpapi.so` that the loader would not find.
pub const VARIABLE: &str = "MPISPEC_PAPI";

/// From papi.h.
const NO_SET: c_int = -1;
const NATIVE: c_int = 0x4000_0000;
const PRESET: c_int = c_int::MIN;
const NEXT: c_int = 0;
const FIRST: c_int = 1;
const NEXT_AVAILABLE: c_int = 2;
/// Offsets that PAPI 5 to 7 agree on, in `PAPI_component_info_t` and `PAPI_event_info_t`.
const DISABLED_REASON: usize = 512;
const SYMBOL: usize = 4;
const LONG_DESCRIPTION: usize = 1092;

#[derive(Clone, Copy)]
pub struct Papi(&'static Library);

pub struct Component {
    pub name: String,
    /// Empty if it is enabled.
    pub disabled: String,
}

#[derive(Clone)]
pub struct Event {
    code: c_int,
    pub name: String,
    pub description: String,
    pub component: usize,
}

/// Calls a function of PAPI's, whose signature the arguments' types spell out.
macro_rules! call {
    ($papi:expr, $name:ident($($value:expr => $type:ty),*) -> $result:ty) => {{
        let name = concat!(stringify!($name), "\0").as_bytes();
        // SAFETY: each use has the signature of papi.h, and pointers to as much as it asks for.
        unsafe {
            let function = $papi.0.get::<unsafe extern "C" fn($($type),*) -> $result>(name);
            function.map(|function| function($($value),*)).map_err(|error| error.to_string())
        }
    }};
}

/// The same, for a function that returns an error code.
macro_rules! checked {
    ($papi:expr, $name:ident($($arguments:tt)*)) => {
        call!($papi, $name($($arguments)*) -> c_int).and_then(|code| $papi.check(code))
    };
}

fn text_at(start: *const c_char, offset: usize) -> String {
    // SAFETY: callers pass one of PAPI's texts or records, which has a C string at this offset.
    unsafe { CStr::from_ptr(start.add(offset)) }.to_string_lossy().trim().to_owned()
}

impl Papi {
    pub fn load() -> Result<Self, String> {
        let versions = || (5..=9).rev().flat_map(|major| (0..=9).map(move |minor| (major, minor)));
        // Without the development package there is only a file with the version in its name.
        let usual = versions().map(|(major, minor)| format!("libpapi.so.{major}.{minor}").into());
        let files: Vec<std::ffi::OsString> = match std::env::var_os(VARIABLE) {
            Some(path) => vec![path],
            None => ["libpapi.so".into()].into_iter().chain(usual).collect(),
        };
        // SAFETY: loading runs the initialisers of a library that the user installed or named.
        let library = files.iter().find_map(|file| unsafe { Library::new(file) }.ok());
        let missing =
            || format!("PAPI cannot be loaded: install it, or set {VARIABLE} to its libpapi.so");
        let papi = Self(Box::leak(Box::new(library.ok_or_else(missing)?)));
        // It accepts only its own version, and has no way to tell it beforehand.
        let starts =
            |version| call!(papi, PAPI_library_init(version => c_int) -> c_int) == Ok(version);
        match versions().any(|(major, minor)| starts(major << 24 | minor << 16)) {
            true => Ok(papi),
            false => Err("PAPI_library_init failed".to_owned()),
        }
    }

    fn check(self, code: c_int) -> Result<usize, String> {
        code.try_into().or_else(|_| {
            let text = call!(self, PAPI_strerror(code => c_int) -> *const c_char)?;
            Err(if text.is_null() { "PAPI failed".to_owned() } else { text_at(text, 0) })
        })
    }

    /// Ask after `native_events`: some components only start then.
    pub fn component(self, index: usize) -> Option<Component> {
        let info = call!(self, PAPI_get_component_info(index as c_int => c_int) -> *const c_char);
        let info = info.ok().filter(|info| !info.is_null())?;
        Some(Component { name: text_at(info, 0), disabled: text_at(info, DISABLED_REASON) })
    }

    pub fn components(self) -> usize {
        checked!(self, PAPI_num_components()).unwrap_or(0)
    }

    pub fn native_events(self, component: usize) -> Vec<Event> {
        let step = |mut code: c_int, how| {
            let component = component as c_int;
            checked!(self, PAPI_enum_cmp_event(&mut code => *mut c_int, how => c_int, component => c_int))
                .ok()
                .map(|_| code)
        };
        let codes = std::iter::successors(step(NATIVE, FIRST), |code| step(*code, NEXT));
        codes.filter_map(|code| self.describe(code)).collect()
    }

    /// Those that this machine has.
    pub fn preset_events(self) -> Vec<Event> {
        let step = |mut code: c_int, how| {
            checked!(self, PAPI_enum_event(&mut code => *mut c_int, how => c_int))
                .ok()
                .map(|_| code)
        };
        let codes = std::iter::successors(step(PRESET, FIRST), |code| step(*code, NEXT_AVAILABLE));
        let exists = |code: &c_int| checked!(self, PAPI_query_event(*code => c_int)).is_ok();
        codes.filter(exists).filter_map(|code| self.describe(code)).collect()
    }

    /// Also one that no list has, such as an event with qualifiers.
    pub fn event_named(self, name: &str) -> Option<Event> {
        let (text, mut code) = (CString::new(name).ok()?, 0);
        checked!(self, PAPI_event_name_to_code(text.as_ptr() => *const c_char, &mut code => *mut c_int))
            .ok()?;
        Some(Event { name: name.to_owned(), ..self.describe(code)? })
    }

    fn describe(self, code: c_int) -> Option<Event> {
        // Four times the size of PAPI 7's record.
        let mut record = vec![0u64; 4096];
        checked!(self, PAPI_get_event_info(code => c_int, record.as_mut_ptr() => *mut u64)).ok()?;
        Some(Event {
            code,
            name: text_at(record.as_ptr().cast(), SYMBOL),
            description: text_at(record.as_ptr().cast(), LONG_DESCRIPTION),
            component: checked!(self, PAPI_get_event_component(code => c_int)).ok()?,
        })
    }
}

/// Events of one component. PAPI lets a thread run one such set at a time.
pub struct EventSet {
    papi: Papi,
    id: c_int,
    codes: Vec<c_int>,
    is_running: bool,
}

impl EventSet {
    pub fn new(papi: Papi) -> Result<Self, String> {
        let mut id = NO_SET;
        checked!(papi, PAPI_create_eventset(&mut id => *mut c_int))?;
        Ok(Self { papi, id, codes: Vec::new(), is_running: false })
    }

    /// Returns the event's place in `read`. One that cannot be added or started is left out.
    pub fn add(&mut self, event: &Event) -> Result<usize, String> {
        if let Some(place) = self.codes.iter().position(|code| *code == event.code) {
            return Ok(place);
        }
        self.stop();
        checked!(self.papi, PAPI_add_event(self.id => c_int, event.code => c_int))?;
        self.codes.push(event.code);
        if let Err(why) = self.read() {
            self.stop();
            checked!(self.papi, PAPI_remove_event(self.id => c_int, event.code => c_int))?;
            self.codes.pop();
            return Err(why);
        }
        Ok(self.codes.len() - 1)
    }

    pub fn read(&mut self) -> Result<Vec<i64>, String> {
        if !self.is_running {
            checked!(self.papi, PAPI_start(self.id => c_int))?;
            self.is_running = true;
        }
        let mut values = vec![0; self.codes.len()];
        checked!(self.papi, PAPI_read(self.id => c_int, values.as_mut_ptr() => *mut i64))?;
        Ok(values)
    }

    fn stop(&mut self) {
        if std::mem::take(&mut self.is_running) {
            let mut values = vec![0; self.codes.len()];
            checked!(self.papi, PAPI_stop(self.id => c_int, values.as_mut_ptr() => *mut i64)).ok();
        }
    }
}

impl Drop for EventSet {
    fn drop(&mut self) {
        self.stop();
        checked!(self.papi, PAPI_cleanup_eventset(self.id => c_int)).ok();
        checked!(self.papi, PAPI_destroy_eventset(&mut self.id => *mut c_int)).ok();
    }
}
