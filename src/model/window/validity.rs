//! Whether the standard defines what a window's accesses do (MPI 4.1, section 12.7).

use super::region::{Region, regions};
use super::{Access, Action, concurrent, in_program_order};
use crate::model::order::Order;
use crate::model::{Basic, Run};

#[derive(Debug)]
pub enum Flaw<'a> {
    Outside {
        access: &'a Access,
        byte: i64,
    },
    /// An access that writes the same byte twice conflicts with itself.
    Conflict {
        accesses: [&'a Access; 2],
        byte: usize,
        why: &'static str,
    },
}

/// What decides whether two accesses to one byte conflict.
#[derive(Clone, Copy, PartialEq)]
struct Manner {
    action: Action,
    basic: Basic,
    /// Whether its lock is exclusive, if it has one.
    lock: Option<bool>,
}

impl Manner {
    fn clash(self, other: Self) -> Option<&'static str> {
        let (a, b) = (self.action, other.action);
        if !a.writes() && !b.writes() {
            None
        } else if !a.is_atomic() || !b.is_atomic() {
            Some("one of them writes, and only accumulates and atomics may overlap")
        } else if self.basic != other.basic {
            Some("concurrent accumulates must use the same predefined type")
        } else if a.writes() && b.writes() && a.operation() != b.operation() {
            Some("concurrent accumulates must use the same operation, or `no_op`")
        } else {
            None
        }
    }

    fn excludes(self, other: Self) -> bool {
        self.lock.zip(other.lock).is_some_and(|(ours, theirs)| ours || theirs)
    }
}

/// The first reason why the accesses to a window of `size` bytes are erroneous. It reads neither
/// operands nor fetched values.
pub fn flaw<'a>(size: usize, accesses: &'a [Access], order: &Order) -> Option<Flaw<'a>> {
    let accesses = in_program_order(accesses);
    let outside = accesses.iter().find_map(|&access| {
        let byte = access.runs.iter().find_map(|run| byte_outside(run, size))?;
        Some(Flaw::Outside { access, byte })
    });
    outside.or_else(|| {
        regions(size, &accesses).iter().find_map(|region| {
            let (accesses, why) = conflict(region, &accesses, order)?;
            Some(Flaw::Conflict { accesses, byte: region.segments[0].bytes.start, why })
        })
    })
}

fn byte_outside(run: &Run, size: usize) -> Option<i64> {
    let padding = run.basic.extent() - run.basic.true_extent();
    let last = run.displacement + (run.bytes() - padding) as i64 - 1;
    [run.displacement, last].into_iter().find(|byte| !(0..size as i64).contains(byte))
}

/// Accesses of one manner.
struct Class<'a> {
    manner: Manner,
    members: Vec<&'a Access>,
    /// Of the latest origin's members, the one that completes last.
    slowest: &'a Access,
}

fn conflict<'a>(
    region: &Region,
    accesses: &[&'a Access],
    order: &Order,
) -> Option<([&'a Access; 2], &'static str)> {
    let mut classes: Vec<Class> = Vec::new();
    let mut previous = None;
    for touch in region.touches() {
        let access = accesses[touch.access];
        if previous.replace(touch.access) == Some(touch.access) && access.action.writes() {
            return Some(([access; 2], "the target datatype has overlapping entries"));
        }
        let lock = access.lock.map(|lock| lock.exclusive);
        let manner = Manner { action: access.action, basic: touch.basic, lock };
        let is_pending = |other: &Access| {
            other.origin() == access.origin() && !other.completed.before(access.issued, order)
        };
        for class in classes.iter().filter(|class| is_pending(class.slowest)) {
            if let Some(why) = class.manner.clash(manner) {
                return Some(([class.slowest, access], why));
            }
        }
        let Some(class) = classes.iter_mut().find(|class| class.manner == manner) else {
            classes.push(Class { manner, members: vec![access], slowest: access });
            continue;
        };
        class.members.push(access);
        let rank = |access: &Access| (access.origin(), access.completed.serial);
        class.slowest = std::cmp::max_by_key(class.slowest, access, |access| rank(access));
    }
    classes.iter().enumerate().find_map(|(index, ours)| {
        let exposed = classes[index..].iter().filter(|c| !c.manner.excludes(ours.manner));
        exposed.into_iter().find_map(|theirs| {
            let why = ours.manner.clash(theirs.manner)?;
            Some((concurrent(&ours.members, &theirs.members, order)?, why))
        })
    })
}
