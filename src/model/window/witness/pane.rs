//! One window's contents and locks, as the accesses so far have left them.

use crate::model::random::mix;
use crate::model::window::{Access, Bytes, Lock, element};
use crate::model::{Operation, Predefined};

/// What the target saw of a window.
pub struct Exposure {
    pub initial: Vec<u8>,
    pub last: Vec<u8>,
    /// The time of day of `last`.
    pub closed: u64,
}

pub struct Pane {
    now: Vec<u8>,
    last: Vec<u8>,
    /// By byte, from the first write of a type with padding on.
    uses: Vec<Use>,
    is_written: bool,
    pub closed: u64,
    /// By origin.
    holders: Vec<Holder>,
    /// How many origins are known to be within a shared, and within an exclusive epoch.
    within: [usize; 2],
    /// The turn of the last access under any lock, and under an exclusive one.
    latest: [u64; 2],
}

/// How a byte has been written. A library may leave anything in one that is only padding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Never,
    Padding,
    Value,
}

/// An origin's last access under a lock.
#[derive(Clone, Copy, Default)]
struct Holder {
    lock: Option<Lock>,
    turn: u64,
    /// Its next access is in the same epoch.
    goes_on: bool,
}

/// What an access and the `expect` after it may replace.
pub struct Memento {
    bytes: Bytes,
    holder: Holder,
    within: [usize; 2],
    latest: [u64; 2],
}

/// The bytes that an admitted access writes.
fn written(access: &Access) -> impl Iterator<Item = usize> {
    let runs = access.runs.iter().filter(|_| access.changes());
    runs.flat_map(|run| run.displacement as usize..run.displacement as usize + run.bytes())
}

impl Pane {
    pub fn new(Exposure { initial, last, closed }: Exposure, origins: usize) -> Self {
        let holders = vec![Holder::default(); origins];
        let (uses, is_written, within, latest) = Default::default();
        Self { now: initial, last, uses, is_written, closed, holders, within, latest }
    }

    /// What it holds now, and at the end.
    pub fn contents(&self) -> [&[u8]; 2] {
        [&self.now, &self.last]
    }

    pub fn is_final(&self) -> bool {
        let is_right =
            |(at, used): (usize, &Use)| *used == Use::Padding || self.now[at] == self.last[at];
        self.now == self.last || !self.uses.is_empty() && self.uses.iter().enumerate().all(is_right)
    }

    /// Notes the lock of an origin's next access.
    pub fn expect(&mut self, origin: usize, lock: Option<Lock>) {
        let holder = &mut self.holders[origin];
        if let Some(lock) = lock.filter(|_| lock == holder.lock && !holder.goes_on) {
            holder.goes_on = true;
            self.within[usize::from(lock.exclusive)] += 1;
        }
    }

    /// Whether the access could come now.
    pub fn admits(&self, origin: usize, access: &Access) -> bool {
        let [shared, exclusive] = self.within;
        let is_locked_out = |lock: Lock| exclusive > 0 || (lock.exclusive && shared > 0);
        if !self.holders[origin].goes_on && access.lock.is_some_and(is_locked_out) {
            return false;
        }
        let mut fetched = &access.fetched[..];
        access.runs.iter().all(|run| {
            let start = usize::try_from(run.displacement).ok();
            let Some(held) = start.and_then(|start| self.now.get(start..start + run.bytes()))
            else {
                return false;
            };
            let is_alike = |got: &[u8]| {
                got == held
                    || element::has_padding(run.basic)
                        && element::values_of(run).all(|bytes| got[bytes.clone()] == held[bytes])
            };
            !access.action.reads() || fetched.split_off(..run.bytes()).is_some_and(is_alike)
        })
    }

    /// Makes an access that it admits. False if another's lock has come within its epoch.
    pub fn apply(&mut self, origin: usize, access: &Access, turn: u64) -> bool {
        if access.changes() {
            self.write(access);
        }
        let Some(lock) = access.lock else { return true };
        let new = Holder { lock: Some(lock), turn, goes_on: false };
        let old = std::mem::replace(&mut self.holders[origin], new);
        if let (true, Some(held)) = (old.goes_on, old.lock) {
            self.within[usize::from(held.exclusive)] -= 1;
        }
        let [any, exclusive] = self.latest;
        self.latest = [turn, if lock.exclusive { turn } else { exclusive }];
        old.lock != new.lock || old.turn >= if lock.exclusive { any } else { exclusive }
    }

    pub fn memento(&self, access: &Access) -> Memento {
        let (bytes, holder) =
            (written(access).map(|at| self.now[at]), self.holders[access.origin()]);
        Memento { bytes: bytes.collect(), holder, within: self.within, latest: self.latest }
    }

    /// Takes back the last access. Which bytes have been padding stays known.
    pub fn restore(&mut self, access: &Access, memento: &Memento) {
        written(access).zip(&memento.bytes).for_each(|(at, byte)| self.now[at] = *byte);
        self.holders[access.origin()] = memento.holder;
        (self.within, self.latest) = (memento.within, memento.latest);
    }

    /// What the last access has added to a hash of the contents: 0 if it has changed nothing.
    pub fn change_since(&self, access: &Access, memento: &Memento, salt: u64) -> u64 {
        let hash = |at: usize, byte: u8| mix(mix(salt, at as u64), byte.into());
        let changes = written(access).zip(&memento.bytes);
        let changes = changes.map(|(at, old)| hash(at, self.now[at]).wrapping_sub(hash(at, *old)));
        changes.fold(0, u64::wrapping_add)
    }

    fn write(&mut self, access: &Access) {
        let mut offset = 0;
        for run in access.runs.iter() {
            let bytes = run.displacement as usize..run.displacement as usize + run.bytes();
            let (target, mut result) = (&mut self.now[bytes.clone()], Bytes::new());
            let operand = &access.operand[offset..][..run.bytes()];
            let new = match access.action.operation() {
                None | Some(Predefined::Replace) => operand,
                Some(operation) => {
                    result.extend_from_slice(operand);
                    let combined =
                        Operation::Predefined(operation).combine(run.basic, target, &mut result);
                    combined.expect("only a user's operation can fail");
                    &result
                }
            };
            if element::has_padding(run.basic) {
                // Nothing says which bytes the earlier writes had, so all count as theirs.
                let so_far = if self.is_written { Use::Value } else { Use::Never };
                self.uses.resize(self.last.len(), so_far);
                let uses = &mut self.uses[bytes];
                uses.iter_mut().for_each(|used| *used = Use::Padding.max(*used));
                for value in element::values_of(run) {
                    target[value.clone()].copy_from_slice(&new[value.clone()]);
                    uses[value].fill(Use::Value);
                }
            } else {
                target.copy_from_slice(new);
                self.uses.get_mut(bytes).unwrap_or_default().fill(Use::Value);
            }
            self.is_written = true;
            offset += run.bytes();
        }
    }
}
