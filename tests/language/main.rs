//! The language and the model, without any MPI library.

mod communicators;
mod expectations;
mod formulas;
mod long_loops;
mod objects;
mod one_sided;
mod properties;
mod reading;
#[path = "../support/seeded.rs"]
mod seeded;
mod settings;
mod support;
mod validity;
