//! A tool that carries a check, as its author wrote it for Oda 0.1.0: against the WIT beside it, with no SDK.

use serde_json::{Value, json};

use self::exports::oda::plugin::{invariant, toolset};

wit_bindgen::generate!({
    path: "wit",
    inline: "package frozen:plugin; world frozen { include oda:plugin/tool@0.1.0; include oda:plugin/check@0.1.0; }",
    generate_all,
});

struct Frozen;

export!(Frozen);

fn parse(json: &str) -> Result<Value, String> {
    serde_json::from_str(json).map_err(|error| error.to_string())
}

impl toolset::Guest for Frozen {
    fn describe(_settings: String) -> Result<String, String> {
        let parameters = json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
        Ok(json!([{"name": "quote", "description": "Quote a file.", "parameters": parameters}]).to_string())
    }

    fn call(settings: String, _name: String, arguments: String) -> Result<String, String> {
        let (settings, arguments) = (parse(&settings)?, parse(&arguments)?);
        let path = arguments["path"].as_str().ok_or("path is missing")?;
        let text = std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?;
        Ok(format!("{}{text}", settings["options"]["prefix"].as_str().unwrap_or_default()))
    }
}

impl invariant::Guest for Frozen {
    fn install(_part: String) -> Result<Vec<String>, String> {
        Ok(vec!["tool/call".to_owned()])
    }

    fn open(_session: String, _joined_at: u64) {}

    fn observe(_session: String, observations: Vec<invariant::Observation>) -> Option<String> {
        let mut calls = observations.iter().filter_map(|observation| parse(&observation.data).ok());
        calls.any(|call| call["name"] == "forbidden").then(|| "the forbidden tool was called".to_owned())
    }

    fn close(_session: String) {}
}
