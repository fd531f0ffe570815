//! Long loops whose iterations make the same calls, at nearly the speed of C.
//!
//! Small calls keep their arguments and buffers. They still get fresh data and have every byte
//! checked; one that is not exactly as expected is judged like any other call.

use mpispec::plan::Tape;

use super::batch::Batch;
use super::routine::{Routine, Station};
use super::{Executor, Progress};
use crate::job::position::{self, Board};

/// The bytes of the buffers that one loop keeps.
const ROOM: usize = 4 << 20;

/// How the op at an index of the tape is made.
enum Way {
    Routine(usize, Routine),
    /// With those after it.
    Batch(Batch),
    InFull(usize),
}

impl Executor<'_> {
    pub(super) fn play(&mut self, tape: Tape) {
        if tape.repeats { self.repeat(&tape) } else { self.play_once(tape) }.ok();
        self.inner_loops = None;
    }

    /// Each op goes once it is made, since it may hold one of the few user operations.
    fn play_once(&mut self, tape: Tape) -> Progress {
        let mut left = Vec::from_iter(tape.ops.into_iter().zip(tape.positions)).into_iter();
        while let [(op, loops), ..] = left.as_slice() {
            let made = self.volley(left.as_slice())?;
            if made == 0 {
                position::count_op();
                self.inner_loops = Some(loops.clone());
                self.run(op)?;
            }
            left.nth(made.max(1) - 1);
        }
        Ok(())
    }

    fn repeat(&mut self, tape: &Tape) -> Progress {
        let (mut stations, board) = (Vec::new(), Board::get());
        let mut ways = self.ways(tape, &mut stations)?;
        loop {
            for way in &mut ways {
                match way {
                    Way::Routine(index, routine) => {
                        let station = &mut stations[routine.station];
                        routine.load(station);
                        if let Err(code) = routine.call(station, board) {
                            self.locate_at(tape, *index);
                            self.judge_routine(&tape.ops[*index], routine, station, code)?;
                        }
                    }
                    Way::Batch(batch) => self.run_batch(batch, tape)?,
                    Way::InFull(index) => self.run_taped(tape, *index)?,
                }
            }
            if !self.script.next_iteration() {
                return Ok(());
            }
        }
    }

    fn ways(&mut self, tape: &Tape, stations: &mut Vec<Station>) -> Progress<Vec<Way>> {
        let (mut ways, mut index, mut room) = (Vec::with_capacity(tape.ops.len()), 0, ROOM);
        while let Some(op) = tape.ops.get(index) {
            if let Some(batch) = self.batch(tape, index, &mut room)? {
                index = batch.ops.end;
                ways.push(Way::Batch(batch));
                continue;
            }
            let routine = self.routine(op, stations, &mut room)?;
            ways.push(routine.map_or(Way::InFull(index), |routine| Way::Routine(index, routine)));
            index += 1;
        }
        Ok(ways)
    }

    pub(super) fn run_taped(&mut self, tape: &Tape, index: usize) -> Progress {
        position::count_op();
        self.locate_at(tape, index);
        self.run(&tape.ops[index])
    }

    /// A failure from now on is at this op's place in the loops that the tape has unrolled.
    pub(super) fn locate_at(&mut self, tape: &Tape, index: usize) {
        self.inner_loops = Some(tape.positions[index].clone());
    }
}
