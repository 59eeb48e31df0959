//! `oda login` and `oda logout`: the keys in `credentials.toml`. No message ever repeats a key.

use std::{
    env,
    io::{self, IsTerminal, Read, Write},
};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    config::{Auth, Config, Credentials, ProviderSettings, Secret},
    serve::console,
};

const MAX_KEY_BYTES: usize = 64 << 10;

/// Stores a key for `provider`, or for the one that the user then chooses.
pub fn login(provider: Option<String>, config: &Config) -> Result<()> {
    let providers: Vec<&str> =
        config.providers.iter().filter(|(_, entry)| entry.auth != Auth::None).map(|(name, _)| &**name).collect();
    let name = provider.map_or_else(|| choose(&providers), Ok)?;
    let Some(entry) = config.providers.get(&name) else {
        // People paste their key where the name belongs.
        bail!("there is no such provider; use one of {}, or add yours to config.toml", providers.join(", "));
    };
    ensure!(entry.auth != Auth::None, "{name} takes no key, since its `auth` is \"none\"");

    Credentials::new(&config.home).set(&name, &read_key(&name)?)?;
    console::diagnostic(&format!("stored the key of {name} in {}", config.home.credentials().display()));
    if let Some(other) = other_source(entry) {
        console::diagnostic(&format!("{other} is set, and is used in preference to this key"));
    }
    Ok(())
}

/// Removes the stored key of `provider`, which need not be configured any more.
pub fn logout(provider: &str, config: &Config) -> Result<()> {
    let was_stored = Credentials::new(&config.home).remove(provider)?;
    ensure!(was_stored, "no key is stored for {provider:?}; `oda models` shows where each key comes from");
    console::diagnostic(&format!("removed the key of {provider}"));
    if let Some(other) = config.providers.get(provider).and_then(other_source) {
        console::diagnostic(&format!("{other} is still set, and gives {provider} a key"));
    }
    Ok(())
}

/// The variable or the setting that comes before a stored key.
fn other_source(entry: &ProviderSettings) -> Option<&str> {
    let variable = entry.api_key_env.as_deref().filter(|name| env::var(name).is_ok_and(|key| !key.trim().is_empty()));
    variable.or(entry.api_key_command.as_ref().map(|_| "api_key_command"))
}

fn choose(providers: &[&str]) -> Result<String> {
    ensure!(
        io::stdin().is_terminal(),
        "name the provider, as in: oda login PROVIDER < KEY_FILE ({})",
        providers.join(", ")
    );
    let menu: String = providers.iter().zip(1..).map(|(name, number)| format!("{number:3}  {name}\n")).collect();
    write!(io::stderr(), "{}Provider (name or number): ", console::printable(&menu))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    let numbered = answer.trim().parse::<usize>().ok().and_then(|number| providers.get(number.checked_sub(1)?));
    Ok(numbered.map_or(answer.trim(), |name| name).to_owned())
}

fn read_key(provider: &str) -> Result<Secret> {
    let text = if io::stdin().is_terminal() {
        rpassword::prompt_password(format!("Key for {} (hidden): ", console::one_line(provider)))
    } else {
        io::read_to_string(io::stdin().take(MAX_KEY_BYTES as u64 + 1))
    };
    let text = text.context("cannot read the key")?;
    ensure!(text.len() <= MAX_KEY_BYTES, "the key is longer than {} KiB; nothing was stored", MAX_KEY_BYTES >> 10);
    let key = text.trim_start_matches('\u{feff}').trim();
    ensure!(!key.is_empty(), "the key is empty; nothing was stored");
    ensure!(
        key.bytes().all(|byte| byte == b' ' || byte.is_ascii_graphic()),
        "a key is one line of printable ASCII, and this is not; nothing was stored"
    );
    Ok(Secret::new(key))
}
