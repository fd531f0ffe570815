//! What the library calls back: attribute callbacks, error handlers and reduction operations.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::ptr::NonNull;
use std::rc::{Rc, Weak};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use mpispec::judge::Fault;
use mpispec::model::{Block, Datatype, Operation, UserOperation};
use mpispec::plan::{CFunction, CType, CallbackKind};
use rustc_hash::FxHashMap;

use super::Frame;
use super::frame::width;

/// The arguments of a callback. An error handler has its code for a `value`, and its number for
/// `extra_state`.
pub struct Invocation {
    pub kind: CallbackKind,
    pub object: i64,
    pub keyval: i64,
    pub value: i64,
    pub extra_state: i64,
}

pub struct Reply {
    pub code: i64,
    /// From a copy callback, the new object's attribute.
    pub copied: Option<i64>,
}

type Handler<'a> = dyn FnMut(Invocation) -> Reply + 'a;

/// C gives a reduction function no argument of ours, so each live operation needs its own.
pub const MOST_OPERATIONS: usize = 16;

thread_local! {
    static HANDLER: Cell<Option<NonNull<Handler<'static>>>> = const { Cell::new(None) };
    static OPERATIONS: RefCell<[Weak<UserOperation>; MOST_OPERATIONS]> = RefCell::default();
    static TYPES: RefCell<FxHashMap<i64, Rc<Datatype>>> = RefCell::default();
}
static TROUBLE: Mutex<Option<&'static str>> = Mutex::new(None);
static HAS_TROUBLE: AtomicBool = AtomicBool::new(false);

fn complain(text: &'static str) {
    TROUBLE.lock().map(|mut trouble| *trouble = trouble.or(Some(text))).ok();
    HAS_TROUBLE.store(true, Ordering::Relaxed);
}

/// What went wrong in a callback since the last time this was asked.
#[inline]
pub fn take_trouble() -> Option<Fault> {
    if !HAS_TROUBLE.load(Ordering::Relaxed) {
        return None;
    }
    HAS_TROUBLE.store(false, Ordering::Relaxed);
    let text = TROUBLE.lock().ok()?.take()?;
    Some(Fault::Library(text.to_owned()))
}

/// Sends the attribute callbacks that run during `call` to `handler`.
pub fn handling<T>(handler: &mut Handler, call: impl FnOnce() -> T) -> T {
    // SAFETY: only the lifetime changes. The pointer is removed below while `handler` still lives,
    // and a panic in between aborts the process when it reaches the library's frames.
    let erased = unsafe {
        std::mem::transmute::<NonNull<Handler>, NonNull<Handler<'static>>>(handler.into())
    };
    let outer = HANDLER.replace(Some(erased));
    let result = call();
    HANDLER.set(outer);
    result
}

fn dispatch(kind: CallbackKind, object: i64, keyval: c_int, value: i64, extra_state: i64) -> Reply {
    let Some(mut handler) = HANDLER.take() else {
        complain(match kind {
            CallbackKind::Error => "an error handler ran that should not",
            _ => "an attribute's callback ran in a call that has none to run",
        });
        return Reply { code: 0, copied: None };
    };
    let object = if width(CType::COMM) == 4 { (object as i32).into() } else { object };
    // SAFETY: `handling` keeps it alive, and it is out of `HANDLER` while it runs, so this is the
    // only reference.
    let reply = unsafe { handler.as_mut() }(Invocation {
        kind,
        object,
        keyval: keyval.into(),
        value,
        extra_state,
    });
    HANDLER.set(Some(handler));
    reply
}

extern "C" fn delete(object: i64, keyval: c_int, value: i64, extra_state: i64) -> c_int {
    dispatch(CallbackKind::Delete, object, keyval, value, extra_state).code as c_int
}

extern "C" fn copy(
    object: i64,
    keyval: c_int,
    extra_state: i64,
    value: i64,
    out: *mut i64,
    flag: *mut c_int,
) -> c_int {
    let reply = dispatch(CallbackKind::Copy(None), object, keyval, value, extra_state);
    // SAFETY: the standard has the library pass the addresses of a pointer and of an `int`.
    unsafe {
        reply.copied.inspect(|copied| out.write(*copied));
        flag.write(reply.copied.is_some().into());
    }
    reply.code as c_int
}

/// C declares it with further arguments, which only a library's own handlers read.
extern "C" fn handle_error<const NUMBER: i64>(object: i64, code: i64) {
    let (object, code) = (Frame::follow(object, CType::COMM), Frame::follow(code, CType::Int));
    dispatch(CallbackKind::Error, object, 0, code, NUMBER);
}

/// Tells reduction functions what the type with this handle is.
pub fn describe_type(handle: i64, datatype: &Rc<Datatype>) {
    TYPES.with_borrow_mut(|types| types.insert(handle, datatype.clone()));
}

extern "C" fn reduce<const SLOT: usize, const LARGE: bool>(
    left: *const u8,
    right: *mut u8,
    length: usize,
    datatype: usize,
) {
    let count = Frame::follow(length as i64, if LARGE { CType::Count } else { CType::Int });
    apply(SLOT, left, right, count, Frame::follow(datatype as i64, CType::DATATYPE));
}

fn apply(slot: usize, left: *const u8, right: *mut u8, count: i64, handle: i64) {
    let operation = OPERATIONS.with_borrow(|operations| operations[slot].upgrade());
    let block = TYPES.with_borrow(|types| Block::new(0, count, types.get(&handle)?.clone()).ok());
    let (Some(operation), Some(block)) = (operation.map(Operation::User), block) else {
        return complain(
            "the operation was called on another thread, or with a type that the call was not given",
        );
    };
    block.for_each_run(|run, _| {
        let (at, extent) = (run.displacement as isize, run.basic.extent());
        for start in (0..run.bytes()).step_by(extent).map(|offset| at + offset as isize) {
            let (mut a, mut b, used) = ([0; 32], [0; 32], run.basic.true_extent());
            // SAFETY: the library passes `count` elements of the type in each buffer, and these
            // are the bytes of one of them.
            unsafe {
                left.wrapping_offset(start).copy_to_nonoverlapping(a.as_mut_ptr(), used);
                right.wrapping_offset(start).copy_to_nonoverlapping(b.as_mut_ptr(), used);
            }
            // The operands are the library's, and may be garbage. The check of the result tells: it
            // blames the spec only if the formula also fails on the true inputs.
            if operation.combine(run.basic, &a[..extent], &mut b[..extent]).is_err() {
                continue;
            }
            // SAFETY: as above, and the second buffer is the one to write.
            unsafe { right.wrapping_offset(start).copy_from_nonoverlapping(b.as_ptr(), used) };
        }
    });
}

/// The address to pass. `None` if too many operations are alive.
pub fn address(function: &CFunction, large: bool) -> Option<i64> {
    macro_rules! each_slot {
        ($($slot:literal)*) => {
            [$([reduce::<$slot, false> as *const (), reduce::<$slot, true> as *const ()]),*]
        };
    }
    let pointer = match function {
        CFunction::Copy => copy as *const (),
        CFunction::Delete => delete as *const (),
        CFunction::ErrorHandler(number) => {
            let functions: [_; CFunction::ERROR_HANDLERS] =
                [handle_error::<0>, handle_error::<1>, handle_error::<2>, handle_error::<3>];
            functions[*number as usize] as *const ()
        }
        CFunction::Reduction(operation) => {
            let functions: [_; MOST_OPERATIONS] = each_slot!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
            let slot = OPERATIONS.with_borrow_mut(|operations| {
                let slot = operations.iter().position(|taken| taken.strong_count() == 0)?;
                operations[slot] = Rc::downgrade(operation);
                Some(slot)
            })?;
            functions[slot][usize::from(large)]
        }
    };
    Some(pointer.expose_provenance() as i64)
}
