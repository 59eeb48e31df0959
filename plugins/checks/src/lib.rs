//! The invariant checks of Oda's own parts.
