//! The part of a prompt that describes `--build`, `--reset` and `--serve`.

use anyhow::Result;
use serde_json::json;

use crate::model::header::Header;
use crate::store::prompts::render;

/// Renders the description. It is empty if the run uses none of those options.
pub fn describe_setup(header: &Header) -> Result<String> {
    let settings = &header.settings;
    if settings.setup_commands().next().is_none() {
        return Ok(String::new());
    }
    let ready = settings.ready.as_ref().map(ToString::to_string);
    let values = json!({"build": settings.build, "reset": settings.reset, "serve": settings.serve, "ready": ready});
    render(&header.prompts, "conditions.md", values)
}
