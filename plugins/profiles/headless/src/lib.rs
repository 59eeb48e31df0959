//! The profile that answers one task and exits.
