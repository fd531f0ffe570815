//! The names that a formula can see.

use super::Value;
use crate::problem::{Problem, Result, refuse};

/// An index into the values that formulas are evaluated with.
pub type Slot = usize;

pub const RANK: Slot = 0;
pub const SIZE: Slot = 1;

#[derive(Clone, Debug)]
pub struct Scope {
    /// Innermost last.
    visible: Vec<(String, Slot)>,
    next: Slot,
    /// The most that were ever in use.
    slots: usize,
}

impl Default for Scope {
    fn default() -> Self {
        Self { visible: vec![("rank".into(), RANK), ("size".into(), SIZE)], next: 2, slots: 2 }
    }
}

impl Scope {
    /// Gives `name` a new slot, hiding any earlier meaning.
    pub fn bind(&mut self, name: &str) -> Result<Slot> {
        let slot = self.reserve();
        self.reveal(name, slot)?;
        Ok(slot)
    }

    /// A slot with no name yet.
    pub fn reserve(&mut self) -> Slot {
        self.next += 1;
        self.slots = self.slots.max(self.next);
        self.next - 1
    }

    /// Reads alternatives that never run together, such as phases, into the same slots.
    pub fn alternatives<I, T>(
        &mut self,
        items: impl IntoIterator<Item = I>,
        mut read: impl FnMut(I, &mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let first = self.next;
        let each = |item| {
            self.next = first;
            read(item, self)
        };
        let all = items.into_iter().map(each).collect();
        self.next = self.slots;
        all
    }

    pub fn reveal(&mut self, name: &str, slot: Slot) -> Result<()> {
        if matches!(name, "rank" | "size" | "for" | "in" | "if" | "true" | "false") {
            refuse!("`{name}` has a fixed meaning, so it cannot name something else");
        }
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word || !name.starts_with(|c: char| !c.is_ascii_digit()) {
            return Err(Problem::new(format!("`{name}` cannot be a name"))
                .hint("a name is letters, digits and `_`, and starts with no digit"));
        }
        self.visible.push((name.to_owned(), slot));
        Ok(())
    }

    pub fn find(&self, name: &str) -> Option<Slot> {
        self.visible.iter().rev().find(|(visible, _)| visible == name).map(|(_, slot)| *slot)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.visible.iter().map(|(name, _)| name.as_str())
    }

    /// A mark for `leave`.
    pub fn enter(&self) -> usize {
        self.visible.len()
    }

    /// Hides the names bound since `mark`. Their slots are not used again.
    pub fn leave(&mut self, mark: usize) {
        self.visible.truncate(mark);
    }

    /// The names bound since `mark`.
    pub fn since(&self, mark: usize) -> &[(String, Slot)] {
        &self.visible[mark..]
    }

    /// A place for each slot so far, with only `size` and perhaps `rank` set.
    pub fn values(&self, rank: Option<usize>, size: usize) -> Vec<Value> {
        let mut values = vec![Value::Unset; self.slots];
        values[RANK] = rank.map_or(Value::Unset, Value::from);
        values[SIZE] = size.into();
        values
    }
}
