//! Loads and stores in a window's memory, which the library may own and other ranks may share.

use std::ptr;

pub fn load(address: usize, into: &mut [u8]) {
    if !into.is_empty() {
        // SAFETY: the planner keeps every load within a window that is alive, and the checker
        // refuses one that races with a write. A wrong address from the library is its crash.
        unsafe { ptr::copy(ptr::with_exposed_provenance(address), into.as_mut_ptr(), into.len()) }
    }
}

pub fn store(address: usize, bytes: &[u8]) {
    if !bytes.is_empty() {
        // SAFETY: as for `load`. No reference to a window's bytes lives across this call.
        unsafe { ptr::copy(bytes.as_ptr(), ptr::with_exposed_provenance_mut(address), bytes.len()) }
    }
}
