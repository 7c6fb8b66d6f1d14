//! `report --by process` and `--by thread`.

mod cases;
mod seeded;
mod simulation;
