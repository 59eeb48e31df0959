//! The adapter for the Anthropic Messages API.
