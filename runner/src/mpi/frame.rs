//! The arguments of one call, and the call itself.
//!
//! Every parameter of MPI's C functions is an integer, a handle or a pointer. The supported
//! calling conventions give each of those a 64-bit register or stack slot and let the caller clean
//! up, so one signature with enough words serves them all.

use std::ffi::c_int;

use mpispec::plan::CType;

use super::Entry;

unsafe extern "C" {
    safe static mpispec_handle_bytes: usize;
    safe static mpispec_status_bytes: usize;
    safe static mpispec_status_offsets: [usize; 3];
}

/// `MPI_Rget_accumulate` has 13.
pub const MOST_ARGUMENTS: usize = 14;
/// In outputs before the call, and in the guard after each cell.
const POISON: u64 = 0xa5a5_a5a5_a5a5_a5a5;
const GUARD_WORDS: usize = 2;

#[derive(Default)]
pub struct Frame {
    words: [i64; MOST_ARGUMENTS],
    length: usize,
    /// What pointer arguments point to. It does not move when the frame does.
    cells: Vec<Vec<u64>>,
}

/// An array in a frame.
#[derive(Clone, Copy)]
pub struct Cell {
    index: usize,
    /// The bytes of one item.
    width: usize,
    items: usize,
}

#[inline]
pub(super) fn width(ctype: CType) -> usize {
    match ctype {
        CType::Int => 4,
        CType::Aint | CType::Count | CType::Pointer => 8,
        CType::Handle(name) if name.starts_with("MPI_T_") => 8,
        CType::Handle(_) => mpispec_handle_bytes,
    }
}

impl Frame {
    #[inline]
    pub fn push(&mut self, word: i64) {
        self.words[self.length] = word;
        self.length += 1;
    }

    /// Passes the address of poisoned room for `items` of `width` bytes.
    #[inline]
    fn push_room(&mut self, width: usize, items: usize) -> Cell {
        self.cells.push(vec![POISON; (width * items).div_ceil(8) + GUARD_WORDS]);
        let cell = Cell { index: self.cells.len() - 1, width, items };
        self.push_item(cell, 0);
        cell
    }

    #[inline]
    pub fn push_output(&mut self, ctype: CType, items: usize) -> Cell {
        self.push_room(width(ctype), items)
    }

    #[inline]
    pub fn push_array(&mut self, ctype: CType, values: impl ExactSizeIterator<Item = i64>) -> Cell {
        let cell = self.push_output(ctype, values.len());
        for (item, value) in self.bytes_mut(cell).chunks_exact_mut(cell.width).zip(values) {
            item.copy_from_slice(&value.to_le_bytes()[..cell.width]);
        }
        cell
    }

    #[inline]
    pub fn push_statuses(&mut self, items: usize) -> Cell {
        self.push_room(mpispec_status_bytes, items)
    }

    /// A C string, or with an empty `text` room for one.
    pub fn push_text(&mut self, text: &str, capacity: usize) -> Cell {
        let cell = self.push_room(1, capacity.max(text.len() + 1));
        if capacity == 0 {
            self.bytes_mut(cell).copy_from_slice(&[text.as_bytes(), b"\0"].concat());
        }
        cell
    }

    /// Replaces the last argument, the address of `cell`, with its first item.
    pub fn pass_last_by_value(&mut self, cell: Cell) {
        self.words[self.length - 1] = self.read(cell, 0);
    }

    #[inline]
    fn push_item(&mut self, cell: Cell, item: usize) {
        let address = self.address(cell, item);
        self.push(address);
    }

    /// Valid for as long as this frame lives.
    #[inline]
    pub fn address(&mut self, cell: Cell, item: usize) -> i64 {
        (self.cells[cell.index].as_mut_ptr().expose_provenance() + item * cell.width) as i64
    }

    #[inline]
    fn all_bytes(&self, cell: Cell) -> &[u8] {
        let words = &self.cells[cell.index];
        // SAFETY: the words are initialised, and any of their bytes is a valid `u8`.
        unsafe { std::slice::from_raw_parts(words.as_ptr().cast(), 8 * words.len()) }
    }

    #[inline]
    pub fn bytes(&self, cell: Cell) -> &[u8] {
        &self.all_bytes(cell)[..cell.width * cell.items]
    }

    #[inline]
    fn bytes_mut(&mut self, cell: Cell) -> &mut [u8] {
        // SAFETY: `push_room` made the cell at least this long, and any bytes are a valid `u64`.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.cells[cell.index].as_mut_ptr().cast(),
                cell.width * cell.items,
            )
        }
    }

    /// The length of the C string in the argument before this one.
    pub fn text_length_before(&self, cell: Cell) -> usize {
        let bytes = self.all_bytes(Cell { index: cell.index - 1, ..cell });
        bytes.iter().take_while(|byte| **byte != 0).count()
    }

    /// Of a cell with one status: all of it, since the shim refuses a longer one.
    #[inline]
    pub fn first_words(&self, cell: Cell) -> [u64; 4] {
        *self.cells[cell.index].first_chunk().expect("a status and its guard")
    }

    /// Makes those words as they were before the first call.
    #[inline]
    pub fn poison(&mut self, cell: Cell) {
        self.cells[cell.index][..4].fill(POISON);
    }

    /// Whether the library wrote past the end of a cell.
    pub fn overran(&self, cell: Cell) -> bool {
        self.all_bytes(cell)[cell.width * cell.items..].iter().any(|byte| *byte != POISON as u8)
    }

    /// An `int` or a 32-bit handle is sign-extended, like the constants.
    #[inline]
    pub fn read(&self, cell: Cell, item: usize) -> i64 {
        integer(&self.bytes(cell)[item * cell.width..][..cell.width])
    }

    pub fn is_unwritten(&self, cell: Cell, item: usize) -> bool {
        self.bytes(cell)[item * cell.width..][..cell.width].iter().all(|byte| *byte == POISON as u8)
    }

    /// `MPI_SOURCE`, `MPI_TAG` and `MPI_ERROR`.
    #[inline]
    pub fn status_fields(&self, cell: Cell, item: usize) -> [i64; 3] {
        let status = &self.bytes(cell)[item * cell.width..];
        mpispec_status_offsets.map(|offset| integer(&status[offset..offset + 4]))
    }

    /// Makes the call, and returns its error code.
    #[inline]
    pub fn call(&mut self, entry: Entry) -> i64 {
        entry.call(&self.words)
    }

    pub fn words(&self) -> [i64; MOST_ARGUMENTS] {
        self.words
    }

    /// Makes a call whose last argument is its only output, and returns its code and that output.
    #[inline]
    pub fn call_for(&mut self, entry: Entry, ctype: CType) -> (i64, i64) {
        let mut output = POISON;
        self.push((&raw mut output).expose_provenance() as i64);
        let code = self.call(entry);
        (code, integer(&output.to_le_bytes()[..width(ctype)]))
    }

    /// The value at an address that the library has returned as that of such a value.
    pub fn follow(address: i64, ctype: CType) -> i64 {
        let pointer = std::ptr::with_exposed_provenance::<u8>(address as usize);
        // SAFETY: only as safe as the library is right; a wrong address is reported as its crash.
        integer(unsafe { std::slice::from_raw_parts(pointer, width(ctype)) })
    }
}

impl Entry {
    /// Returns the error code. The words past the function's last parameter may be anything.
    #[inline]
    pub fn call(self, words: &[i64; MOST_ARGUMENTS]) -> i64 {
        type W = i64;
        type Signature = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> c_int;
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = *words;
        // SAFETY: the signature fits every MPI function, as the module explains. That the words fit
        // this function is the planner's part: it lists them in the standard's order, and sizes each
        // buffer from the very count and type that it passes. The executor keeps buffers and frames
        // alive until their request is complete, and leaks them if it cannot tell.
        unsafe {
            let function: Signature = std::mem::transmute(self.0);
            function(a, b, c, d, e, f, g, h, i, j, k, l, m, n).into()
        }
    }
}

#[inline]
fn integer(bytes: &[u8]) -> i64 {
    match bytes.first_chunk::<8>() {
        Some(long) => i64::from_le_bytes(*long),
        None => i32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]).into(),
    }
}
