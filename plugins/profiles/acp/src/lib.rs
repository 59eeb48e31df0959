//! The profile that speaks the Agent Client Protocol.
