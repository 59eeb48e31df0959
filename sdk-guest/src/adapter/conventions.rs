//! Small facts that more than one format needs.

use oda_events::Digest;

use super::AdapterSettings;

/// Whether an effort level asks for no reasoning at all. Providers have two words for that.
pub fn is_off(effort: &str) -> bool {
    matches!(effort, "off" | "none")
}

/// The tokens of reasoning that an effort level stands for, with a model that takes a budget in place of a level.
pub fn thinking_budget(effort: &str) -> Result<u64, String> {
    match effort {
        _ if is_off(effort) => Ok(0),
        "minimal" => Ok(1024),
        "low" => Ok(2048),
        "medium" => Ok(8192),
        "high" => Ok(16_384),
        "xhigh" | "max" => Ok(24_576),
        _ => effort.parse().map_err(|_| {
            format!(
                "the effort {effort:?} is no budget; use off, minimal, low, medium, high, max or a number of tokens"
            )
        }),
    }
}

/// A short name for the session, by which a provider can route its requests to one cache. It does not give away the
/// id, which a client may have chosen.
pub fn cache_key(settings: &AdapterSettings) -> String {
    format!("oda-{:016x}", Digest::of(&settings.session_id).0)
}

/// What Gemini takes, in any format, in place of the signature on a call that another model made.
pub const GEMINI_STAND_IN: &str = "skip_thought_signature_validator";
