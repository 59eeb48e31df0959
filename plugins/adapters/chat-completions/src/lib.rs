//! The adapter for the Chat Completions API and its dialects.
