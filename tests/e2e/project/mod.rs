//! Rules about the repository itself.

mod layers;
