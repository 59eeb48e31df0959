//! The adapter for the OpenAI Responses API.
