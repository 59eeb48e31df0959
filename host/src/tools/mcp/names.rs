//! Names for servers' tools that every provider accepts.

use std::collections::{BTreeMap, HashMap};

use oda_events::tool::ToolSpec;
use sha2::{Digest, Sha256};

const HASH_DIGITS: usize = 8;
/// Of a name that must be shortened, this much is kept for the server, and the rest for the tool.
const SERVER_CHARS: usize = 20;

/// Names each tool `mcp__SERVER__TOOL`, or a hashed form of that if it is invalid or not unique. `identify` gives
/// a tool's server and own name. The result does not depend on the order of `tools`.
pub fn assign<T>(tools: Vec<T>, identify: impl Fn(&T) -> (String, String)) -> BTreeMap<String, T> {
    let tools: BTreeMap<(String, String), T> = tools.into_iter().map(|tool| (identify(&tool), tool)).collect();
    let plain = |(server, tool): &(String, String)| format!("mcp__{server}__{tool}");
    let mut claims: HashMap<String, usize> = HashMap::new();
    for identity in tools.keys() {
        *claims.entry(plain(identity)).or_default() += 1;
    }

    let mut named = BTreeMap::new();
    for (identity, tool) in tools {
        let mut name = plain(&identity);
        if !ToolSpec::is_valid_name(&name) || claims[&name] > 1 {
            let mut attempt = 0;
            while claims.contains_key(&name) || named.contains_key(&name) {
                name = hashed(&identity, attempt);
                attempt += 1;
            }
        }
        named.insert(name, tool);
    }
    named
}

fn hashed((server, tool): &(String, String), attempt: u32) -> String {
    let server_part: String = server.chars().take(SERVER_CHARS).collect();
    let stem: String = format!("mcp__{server_part}__{tool}")
        .chars()
        .map(|letter| if letter.is_ascii_alphanumeric() || letter == '-' { letter } else { '_' })
        .take(ToolSpec::MAX_NAME_BYTES - HASH_DIGITS - 1)
        .collect();
    let hash = hex::encode(Sha256::digest(format!("{server}\0{tool}\0{attempt}")));
    format!("{stem}_{}", &hash[..HASH_DIGITS])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_cannot_take_the_hashed_name_of_another() {
        let dotted = ("s".to_owned(), "a.b".to_owned());
        let squatter = ("s".to_owned(), hashed(&dotted, 0)["mcp__s__".len()..].to_owned());
        let named = assign(vec![dotted.clone(), squatter.clone()], Clone::clone);
        assert_eq!(named, BTreeMap::from([(hashed(&dotted, 0), squatter), (hashed(&dotted, 1), dotted)]));
    }
}
