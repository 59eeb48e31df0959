//! Ids.

use std::{fmt, str::FromStr};

use oda_events::{Failure, code};

/// A session's id. It matches `[A-Za-z0-9_][A-Za-z0-9._-]{0,127}`, so it is safe as a folder's name.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct SessionId(String);

impl SessionId {
    /// The id.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for SessionId {
    type Err = Failure;

    fn from_str(id: &str) -> Result<Self, Failure> {
        let is_valid = (1..=128).contains(&id.len())
            && !id.starts_with(['.', '-'])
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
        if !is_valid {
            let shown: String = id.chars().take(160).collect();
            let rule = "use 1 to 128 letters, digits, '_', '.' or '-', starting with neither of the last two";
            return Err(Failure::new(code::INVALID_ARGUMENT, format!("{shown:?} is not a session id; {rule}")));
        }
        Ok(Self(id.to_owned()))
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// A random UUID.
pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
