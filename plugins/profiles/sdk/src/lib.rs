//! The profiles that speak the SDK protocol.
