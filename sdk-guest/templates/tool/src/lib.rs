//! A tool that counts the words in a file. It needs the grant `workspace = "read"`.

use oda_guest::tool::{Tool, ToolSettings, ToolSpec};
use serde_json::{Value, json};

oda_guest::export_tool!(WordCount);

struct WordCount;

impl Tool for WordCount {
    fn describe(_settings: &ToolSettings) -> Result<Vec<ToolSpec>, String> {
        let parameters = json!({
            "type": "object",
            "properties": { "path": { "type": "string", "description": "A file in the workspace" } },
            "required": ["path"],
        });
        Ok(vec![ToolSpec::new("word_count", "Count the words in a text file.", parameters)])
    }

    // The host has checked the arguments against the schema.
    fn call(_settings: &ToolSettings, _name: &str, arguments: Value) -> Result<String, String> {
        let path = arguments["path"].as_str().unwrap_or_default();
        let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read {path}: {error}"))?;
        Ok(format!("{path} has {} words", text.split_whitespace().count()))
    }
}
