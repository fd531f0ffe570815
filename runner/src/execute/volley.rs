//! Small collective calls that follow each other in a loop that does not repeat itself.
//!
//! Where ranks share cores, whatever follows a call runs from a cold cache. So the data of many is
//! made at once, and only a comparison is left for after each.

use std::rc::Rc;

use mpispec::plan::{Flow, Op};

use super::{Executor, Progress};
use crate::job::position::Board;

/// Fewer calls do not make up for their second set of buffers.
const FEWEST: usize = 8;
const MOST: usize = 64;
/// The bytes of their buffers.
const ROOM: usize = 256 << 10;

impl Executor<'_> {
    /// Makes the first of these ops, if they are a volley, and says how many. Each comes with the
    /// variables of its loops.
    pub(super) fn volley(&mut self, ops: &[(Rc<Op>, Rc<str>)]) -> Progress<usize> {
        let is_collective = |op: &Op| {
            self.small_transfer(op).is_some_and(|it| matches!(it.0.flow, Flow::Collective(_)))
        };
        let length = ops.iter().take(MOST).take_while(|(op, _)| is_collective(op)).count();
        if length < FEWEST {
            return Ok(0);
        }
        let (mut routines, mut stations, mut room) = (Vec::new(), Vec::new(), ROOM);
        for (op, _) in &ops[..length] {
            let Some(routine) = self.routine(op, &mut stations, &mut room)? else { break };
            routine.load(&mut stations[routine.station]);
            routines.push(routine);
        }
        let board = Board::get();
        for (routine, (op, loops)) in routines.iter_mut().zip(ops) {
            let station = &mut stations[routine.station];
            if let Err(code) = routine.call(station, board) {
                self.inner_loops = Some(loops.clone());
                self.judge_routine(op, routine, station, code)?;
            }
        }
        Ok(routines.len())
    }
}
