//! The script adapter, and the adapters' conformance suite. `providers` covers the others in use.

mod conformance;
mod script;
