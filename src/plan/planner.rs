//! Walks one case for one rank, a call at a time, so that no loop is ever unrolled in memory.

use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use super::handles::Handles;
use super::replay::Replay;
use super::{Case, Context, Effect, Fuel, Mark, Op};
use crate::calls::State;
use crate::diagnostic::Span;
use crate::formula::Value;
use crate::problem::{Problem, Result, refuse};
use crate::spec::{Action, Node, Step};

pub enum Next {
    Op(Rc<Op>),
    /// The rank cannot go on until `answer` is called.
    Ask(Question),
    Done,
}

/// A step's wish to see what other ranks give to the same call.
#[derive(Debug)]
pub struct Question {
    pub span: Span,
    pub key: u64,
    pub parties: usize,
    pub value: Value,
}

/// Each party's value, by its rank in the world.
pub type Answer = Rc<rustc_hash::FxHashMap<usize, Value>>;

/// Where a rank is in one of the spec's loops.
#[derive(Clone)]
pub struct Iteration {
    pub node: Rc<Node>,
    /// Which of the node's loops it is.
    pub depth: usize,
    /// How many of its iterations have begun.
    pub begun: usize,
    pub length: usize,
    /// The start of its range; 0 for a list.
    pub first: i64,
}

pub(super) enum Frame {
    Loop {
        node: Rc<Node>,
        depth: usize,
        over: Value,
        next: usize,
        length: usize,
        outer: u64,
        /// How many of its iterations have been tried for a replay.
        tries: u8,
    },
    Group {
        node: Rc<Node>,
        next: usize,
    },
    /// A step that waits for an answer.
    Retry(Rc<Step>),
}

/// The calls that a step made last time, which it would make again if nothing has changed.
struct Memo {
    version: u64,
    inputs: Vec<Value>,
    ops: Vec<Rc<Op>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Fresh,
    Steps,
    CleanUp,
}

pub struct Planner {
    pub(super) case: Rc<Case>,
    pub(super) rank: usize,
    pub(super) values: Vec<Value>,
    pub(super) state: State,
    pub(super) handles: Handles,
    /// Counts the changes to `state` and `handles`.
    pub(super) version: u64,
    /// Counts those of them that only opened or closed an epoch of a window.
    pub(super) epoch_changes: u64,
    pub(super) ready: VecDeque<Rc<Op>>,
    pub(super) question: Option<Question>,
    pub(super) answers: Vec<Answer>,
    pub(super) fuel: Fuel,
    pub(super) watched: Vec<super::watch::Watched>,
    /// The copies of `values` that steps for a callback hold.
    pub(super) captures: Vec<Weak<[Value]>>,
    pub(super) is_in_callback: bool,
    pub(super) frames: Vec<Frame>,
    memos: Vec<Option<Memo>>,
    /// The product of the lengths of the open loops.
    repeats: u64,
    iterations: u64,
    stage: Stage,
    pub(super) replay: Replay,
}

impl Planner {
    pub fn new(case: Rc<Case>, rank: usize, fuel: Fuel) -> Result<Self> {
        Ok(Self {
            values: case.initial_values(Some(rank)).map_err(|p| case.locate(p, Some(rank)))?,
            case,
            rank,
            state: State::default(),
            handles: Handles::default(),
            version: 0,
            epoch_changes: 0,
            ready: VecDeque::new(),
            question: None,
            answers: Vec::new(),
            fuel,
            watched: Vec::new(),
            captures: Vec::new(),
            is_in_callback: false,
            frames: Vec::new(),
            memos: Vec::new(),
            repeats: 1,
            iterations: 0,
            stage: Stage::Fresh,
            replay: Replay::default(),
        })
    }

    #[inline]
    pub fn advance(&mut self) -> Result<Next> {
        loop {
            if let Some(op) = self.ready.pop_front() {
                return Ok(Next::Op(op));
            }
            if let Some(question) = self.question.take() {
                return Ok(Next::Ask(question));
            }
            let moved =
                if self.frames.is_empty() { self.next_stage() } else { self.step().map(|()| true) };
            if !moved.map_err(|problem| self.locate(problem))? {
                return Ok(Next::Done);
            }
        }
    }

    /// Whether the last step has ops left.
    pub fn is_within_step(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn answer(&mut self, answer: Answer) {
        self.answers.push(answer);
    }

    /// The loop variables now: `round = 3, shift = 1`.
    pub fn position(&self) -> String {
        self.position_within(0..self.replay.level.unwrap_or(self.frames.len()))
    }

    pub(super) fn position_within(&self, frames: std::ops::Range<usize>) -> String {
        let shown = self.frames[frames].iter().filter_map(|frame| {
            let Frame::Loop { node, depth, over, next, .. } = frame else { return None };
            Some(format!("{} = {}", node.loops[*depth].name, over.item(next.checked_sub(1)?)))
        });
        shown.collect::<Vec<_>>().join(", ")
    }

    /// The open loops, outermost first.
    pub fn iterations(&self) -> impl Iterator<Item = Iteration> {
        self.frames.iter().filter_map(|frame| {
            let &Frame::Loop { ref node, depth, ref over, next, length, .. } = frame else {
                return None;
            };
            let first = if let Value::Range(first, _) = over { *first } else { 0 };
            Some(Iteration { node: node.clone(), depth, begun: next, length, first })
        })
    }

    /// Makes this iteration the last of one of the open loops.
    pub fn end_loop(&mut self, level: usize) {
        let mut loops = self.frames.iter_mut().filter(|frame| matches!(frame, Frame::Loop { .. }));
        if let Some(Frame::Loop { next, length, .. }) = loops.nth(level) {
            *next = *length;
        }
    }

    #[cold]
    pub(super) fn locate(&self, problem: Problem) -> Problem {
        let problem = self.case.locate(problem, Some(self.rank));
        match self.position() {
            none if none.is_empty() => problem,
            position => problem.note(format!("with {position}")),
        }
    }

    fn next_stage(&mut self) -> Result<bool> {
        let case = self.case.clone();
        let phase = case.phase();
        let mark =
            |mark| Rc::new(Op::new(phase.span.clone(), None, Vec::new(), Effect::Mark(mark)));
        match self.stage {
            Stage::Fresh => {
                self.stage = Stage::Steps;
                Context::outside_steps(self, phase.span.clone()).make_shapes()?;
                Context::outside_steps(self, phase.span.clone()).watch_objects(0)?;
                self.ready.push_back(mark(Mark::Begin));
                self.enter(&phase.body, 0)?;
            }
            Stage::Steps => {
                self.stage = Stage::CleanUp;
                self.ready.push_back(mark(Mark::End));
            }
            Stage::CleanUp => return self.clean_up_one(),
        }
        Ok(true)
    }

    /// Frees the newest object that is left, if any.
    fn clean_up_one(&mut self) -> Result<bool> {
        let Some(cleanup) = self.handles.take_cleanup() else { return Ok(false) };
        let span = cleanup.span.clone();
        (cleanup.free)(&mut Context::outside_steps(self, span.clone())).map_err(|p| p.at(&span))?;
        Ok(true)
    }

    /// Plans a callback's steps to their end, apart from the calls around it.
    pub(super) fn nested(&mut self, node: &Rc<Node>) -> Result<Vec<Rc<Op>>> {
        const DEEPEST: usize = 200;
        if self.frames.len() > DEEPEST {
            refuse!("callbacks and groups may nest {DEEPEST} deep at most");
        }
        let (outer, floor) = (std::mem::take(&mut self.ready), self.frames.len());
        self.frames.push(Frame::Group { node: node.clone(), next: 0 });
        while self.frames.len() > floor {
            self.step()?;
            if let Some(question) = self.question.take() {
                return Err(Problem::new("a callback cannot make this call").at(&question.span));
            }
        }
        Ok(std::mem::replace(&mut self.ready, outer).into())
    }

    #[inline]
    pub(super) fn step(&mut self) -> Result<()> {
        match self.frames.last_mut().expect("the caller saw a frame") {
            Frame::Loop { node, depth, over, next, length, outer, .. } => {
                if next == length {
                    self.repeats = *outer;
                    self.frames.pop();
                    return Ok(());
                }
                self.values[node.loops[*depth].slot] = over.item(*next);
                *next += 1;
                let (node, depth) = (node.clone(), *depth + 1);
                self.fuel.spend(1)?;
                self.enter(&node, depth)
            }
            Frame::Group { node, next } => {
                let Action::Group(children) = &node.action else { unreachable!("not a group") };
                let Some(child) = children.get(*next).cloned() else {
                    self.frames.pop();
                    return Ok(());
                };
                *next += 1;
                self.enter(&child, 0)
            }
            Frame::Retry(step) => {
                let step = step.clone();
                self.frames.pop();
                self.lower(&step)
            }
        }
    }

    /// Goes into `node`, whose first `depth` loops are open.
    #[inline]
    fn enter(&mut self, node: &Rc<Node>, depth: usize) -> Result<()> {
        if depth < node.loops.len() {
            return self.open_loop(node, depth);
        }
        for binding in &node.lets {
            self.values[binding.slot] = binding.formula.eval(&mut self.values)?;
        }
        if let Some(condition) = &node.condition
            && !condition.get(&mut self.values, Value::truth)?
        {
            return Ok(());
        }
        match &node.action {
            Action::Call(step) => self.call(step),
            // Spares the tightest loops a frame for each iteration.
            Action::Group(children) if children.len() == 1 => self.enter(&children[0], 0),
            Action::Group(_) => {
                self.frames.push(Frame::Group { node: node.clone(), next: 0 });
                Ok(())
            }
        }
    }

    fn open_loop(&mut self, node: &Rc<Node>, depth: usize) -> Result<()> {
        let formula = &node.loops[depth].formula;
        let over = formula.eval(&mut self.values)?;
        let length = over.length().map_err(|problem| problem.at(&formula.span))?;
        let (outer, limit) = (self.repeats, self.case.spec.limits.steps);
        self.repeats = outer.saturating_mul(length as u64);
        self.iterations = self.iterations.saturating_add(length as u64);
        if self.repeats.max(self.iterations) > limit {
            return Err(Problem::new(format!("a rank's loops would run more than {limit} times"))
                .at(&formula.span)
                .hint("raise the limit with `--max-steps`"));
        }
        self.frames.push(Frame::Loop {
            node: node.clone(),
            depth,
            over,
            next: 0,
            length,
            outer,
            tries: 0,
        });
        Ok(())
    }

    #[inline]
    fn call(&mut self, step: &Rc<Step>) -> Result<()> {
        if let Some(Some(memo)) = self.memos.get(step.index)
            && memo.version == self.version
            && step.uses.iter().zip(&memo.inputs).all(|(slot, input)| self.values[*slot] == *input)
        {
            memo.ops.iter().for_each(|op| self.ready.push_back(op.clone()));
            return Ok(());
        }
        self.lower(step)
    }

    fn lower(&mut self, step: &Rc<Step>) -> Result<()> {
        let (version, first) = (self.version, self.ready.len());
        Context::lower(self, step).map_err(|problem| problem.at(&step.span))?;
        if self.question.is_some() {
            self.frames.push(Frame::Retry(step.clone()));
            return Ok(());
        }
        self.answers.clear();
        if !self.watched.is_empty() && self.version != version {
            Context::outside_steps(self, step.span.clone()).watch_objects(first)?;
        }
        let reads_buffer =
            || step.uses.iter().any(|slot| matches!(self.values[*slot], Value::Buffer(_)));
        if self.repeats > 1 && self.version == version && !reads_buffer() {
            self.memos.resize_with(self.case.phase().traits.steps, || None);
            let empty = || Memo { version, inputs: Vec::new(), ops: Vec::new() };
            let memo = self.memos[step.index].get_or_insert_with(empty);
            memo.version = version;
            memo.inputs.clear();
            memo.inputs.extend(step.uses.iter().map(|slot| self.values[*slot].clone()));
            memo.ops.clear();
            memo.ops.extend(self.ready.range(first..).cloned());
        }
        Ok(())
    }
}
