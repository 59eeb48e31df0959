//! Rules about the repository itself.

mod layers;
mod usual_runs;
