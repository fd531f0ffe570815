//! The spec's QMPI tools. Each counts the calls that it hooks and forwards them to the next.
//!
//! QMPI's functions are looked up by name, so that the runner builds on a library without them.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock};

use mpispec::spec::tools::{MOST_NAMES, Tool};

/// The members of this library's `enum QMPI_Functions_enum`, in order. See build.rs.
const FUNCTIONS: &str = env!("MPISPEC_QMPI_FUNCTIONS");

type W = i64;
/// The context, the tool's id, and enough words for any call's own arguments. See `Frame`.
type Hook = unsafe extern "C" fn(W, c_int, W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
type Start = extern "C" fn(c_int);

struct Api {
    register_name: unsafe extern "C" fn(*const c_char, Start) -> c_int,
    register_storage: unsafe extern "C" fn(c_int, *const Instance) -> c_int,
    register_function: unsafe extern "C" fn(c_int, c_int, Hook) -> c_int,
    next_function: unsafe extern "C" fn(c_int, c_int, &mut Option<Hook>, &mut c_int) -> c_int,
    /// A `QMPI_Context` is one pointer, and is passed like one.
    storage: unsafe extern "C" fn(W, c_int, &mut *const Instance) -> c_int,
}

/// One link of the chain. Its address is the tool's storage.
pub struct Instance {
    tool: Tool,
    /// `logger:2` for the second instance of `logger`.
    pub label: String,
    /// From the library. 0 until it has started the instance.
    id: AtomicI32,
}

pub struct HookedCall {
    pub name: String,
    function: c_int,
    /// The instances that hook it, in the chain's order, and how often each has counted it.
    pub hooks: Vec<(usize, AtomicU64)>,
    /// How many hooks are entered and not yet left, and how many were ever entered.
    depth: AtomicUsize,
    entries: AtomicUsize,
}

pub struct Chain {
    api: Api,
    names: Vec<CString>,
    pub instances: Vec<Instance>,
    pub calls: Vec<HookedCall>,
}

static CHAIN: OnceLock<Chain> = OnceLock::new();
static REFUSAL: OnceLock<String> = OnceLock::new();
static TROUBLE: Mutex<Option<String>> = Mutex::new(None);
/// The runner's own calls pass through the chain too, and must not count.
static COUNTING: AtomicBool = AtomicBool::new(false);

/// `[f::<0>, f::<1>, ...]`: C calls these with nothing that says which tool or call is meant.
macro_rules! numbered {
    ($f:ident as $type:ty) => { numbered!($f, $type, 0 1 2 3 4 5 6 7) };
    ($f:ident, $type:ty, $($row:literal)*) => {
        [$(numbered!($f, $type, $row; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*]
    };
    ($f:ident, $type:ty, $row:literal; $($column:literal)*) => {
        [$($f::<{ 16 * $row + $column }> as $type),*]
    };
}
const STARTS: [[Start; 16]; MOST_NAMES / 16] = numbered!(start as Start);
const HOOKS: [[Hook; 16]; MOST_NAMES / 16] = numbered!(hook as Hook);

/// Registers the job's tools, if it has any. It must come before `MPI_Init`.
pub fn register() {
    let tools = Tool::from_environment();
    if !tools.is_empty()
        && let Err(why) = Chain::new(tools).and_then(|new| CHAIN.get_or_init(|| new).register())
    {
        REFUSAL.get_or_init(|| why);
    }
}

pub fn chain() -> Result<&'static Chain, String> {
    REFUSAL.get().map_or(Ok(()), |why| Err(why.clone()))?;
    CHAIN.get().ok_or_else(|| "there is no QMPI tool: declare one with `[[tool]]`".to_owned())
}

pub fn count(on: bool) {
    COUNTING.store(on, Relaxed);
}

/// The first thing that the library did wrong since the last call of this.
pub fn take_trouble() -> Option<String> {
    let unstarted = chain().ok()?.instances.iter().find(|it| it.id.load(Relaxed) == 0);
    let unstarted =
        unstarted.map(|it| format!("the library never started the tool `{}`", it.label));
    TROUBLE.lock().ok()?.take().or(unstarted)
}

#[cold]
fn trouble(text: String) {
    if let Ok(mut first) = TROUBLE.lock() {
        first.get_or_insert(text);
    }
}

const NO_QMPI: &str = "this library has no working QMPI; use MPICH configured with --enable-qmpi";

impl Chain {
    fn new(tools: Vec<Tool>) -> Result<Self, String> {
        /// `F` must be the pointer type of the function with this name.
        unsafe fn find<F>(name: &CStr) -> Result<F, String> {
            // SAFETY: `name` ends in a NUL, and `RTLD_DEFAULT` is always a valid handle.
            let address: *mut c_void = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
            // SAFETY: the caller's promise.
            let cast = || unsafe { std::mem::transmute_copy(&address) };
            (!address.is_null()).then(cast).ok_or_else(|| NO_QMPI.to_owned())
        }
        // SAFETY: `Api` has the signatures of MPICH's mpi.h.
        let api = unsafe {
            Api {
                register_name: find(c"QMPI_Register_tool_name")?,
                register_storage: find(c"QMPI_Register_tool_storage")?,
                register_function: find(c"QMPI_Register_function")?,
                next_function: find(c"QMPI_Get_function")?,
                storage: find(c"QMPI_Get_tool_storage")?,
            }
        };
        let mut chain = Self { api, names: Vec::new(), instances: Vec::new(), calls: Vec::new() };
        tools.into_iter().try_for_each(|tool| chain.add(tool))?;
        match chain.names.len().max(chain.calls.len()) <= MOST_NAMES {
            true => Ok(chain),
            false => Err("the environment names too many QMPI tools or hooks".to_owned()),
        }
    }

    fn add(&mut self, tool: Tool) -> Result<(), String> {
        for name in &tool.hooks {
            if !self.calls.iter().any(|call| call.name == *name) {
                let member = format!("MPI_{}_T", name.to_uppercase());
                let function = FUNCTIONS.split(',').position(|known| known == member);
                let function =
                    function.ok_or(format!("this library's QMPI cannot hook `{name}`"))?;
                let (hooks, depth, entries) = Default::default();
                let (name, function) = (name.clone(), function as c_int);
                self.calls.push(HookedCall { name, function, hooks, depth, entries });
            }
            let call = self.calls.iter_mut().find(|call| call.name == *name);
            call.expect("it was just added").hooks.push((self.instances.len(), AtomicU64::new(0)));
        }
        let earlier = self.instances.iter().filter(|it| it.tool.name == tool.name).count();
        if earlier == 0 {
            self.names.push(CString::new(&*tool.name).map_err(|error| error.to_string())?);
        }
        let label = format!("{}:{}", tool.name, earlier + 1);
        self.instances.push(Instance { tool, label, id: AtomicI32::new(0) });
        Ok(())
    }

    fn register(&'static self) -> Result<(), String> {
        for (name, start) in self.names.iter().zip(STARTS.as_flattened()) {
            // SAFETY: the name ends in a NUL and lives as long as the process.
            if unsafe { (self.api.register_name)(name.as_ptr(), *start) } != 0 {
                return Err(NO_QMPI.to_owned());
            }
        }
        Ok(())
    }

    /// MPICH starts the outermost instance first.
    fn start(&'static self, name: &CStr, id: c_int) {
        let is_next =
            |it: &Instance| it.tool.name.as_bytes() == name.to_bytes() && it.id.load(Relaxed) == 0;
        let Some(position) = self.instances.iter().position(is_next) else {
            return trouble(format!("the library started the tool {name:?} too often"));
        };
        let instance = &self.instances[position];
        instance.id.store(id, Relaxed);
        // SAFETY: the id is the library's, and the instance lives as long as the process.
        let mut failed = unsafe { (self.api.register_storage)(id, instance) } != 0;
        for (call, hook) in self.calls.iter().zip(HOOKS.as_flattened()) {
            if call.hooks.iter().any(|(own, _)| *own == position) {
                // SAFETY: `function` is of this library's enum, and `Hook` fits every function.
                failed |= unsafe { (self.api.register_function)(id, call.function, *hook) } != 0;
            }
        }
        if failed {
            trouble(format!("QMPI refused the storage or a hook of the tool `{}`", instance.label));
        }
    }

    /// Checks one hook's place in the chain, and counts it. `forward` calls the next function.
    fn intercept(
        &self,
        call: &HookedCall,
        context: W,
        id: c_int,
        forward: impl Fn(Hook, c_int) -> W,
    ) -> W {
        let (name, mut storage) = (&call.name, std::ptr::null());
        // SAFETY: the context and the id are the library's.
        unsafe { (self.api.storage)(context, id, &mut storage) };
        let own = self.instances.iter().find(|it| it.id.load(Relaxed) == id);
        let label = own.map_or("?", |own| &own.label);
        if !own.is_some_and(|own| std::ptr::eq(own, storage)) {
            trouble(format!("`{name}` gave the tool `{label}` storage that is not its own"));
        }
        // A callback can make the same call again, but only once the whole chain is entered.
        let depth = call.depth.fetch_add(1, Relaxed);
        let (place, entries) = (depth % call.hooks.len(), call.entries.fetch_add(1, Relaxed) + 1);
        let (due, count) = &call.hooks[place];
        let due = &self.instances[*due].label;
        if due != label {
            trouble(format!("`{name}` entered the tool `{label}` where `{due}` was due"));
        } else if COUNTING.load(Relaxed) || name == "init_thread" {
            count.fetch_add(1, Relaxed);
        }

        let (mut next, mut next_id) = (None, 0);
        // SAFETY: both are places for what the function returns.
        unsafe { (self.api.next_function)(id, call.function, &mut next, &mut next_id) };
        let code = next.map_or(-1, |next| forward(next, next_id));

        let inner = call.hooks.len() - 1 - place;
        let is_unwound = call.depth.swap(depth, Relaxed) == depth + 1;
        if next.is_none() || !is_unwound || call.entries.load(Relaxed) < entries + inner {
            trouble(format!(
                "`{name}` left the tool `{label}` without passing all that follows it"
            ));
        }
        code
    }
}

extern "C" fn start<const NAME: usize>(id: c_int) {
    if let Some(chain) = CHAIN.get() {
        chain.start(&chain.names[NAME], id);
    }
}

#[rustfmt::skip]
unsafe extern "C" fn hook<const CALL: usize>(
    context: W, id: c_int,
    a: W, b: W, c: W, d: W, e: W, f: W, g: W, h: W, i: W, j: W, k: W, l: W, m: W, n: W,
) -> W {
    let chain = CHAIN.get().expect("only the chain registers hooks");
    chain.intercept(&chain.calls[CALL], context, id, |next, id| {
        // SAFETY: `next` has this call's signature, and gets the words that this hook got. Those
        // past the call's own are the caller's registers and stack, and nothing looks at them.
        unsafe { next(context, id, a, b, c, d, e, f, g, h, i, j, k, l, m, n) }
    })
}
