//! The part of a prompt that describes `--build` and `--serve`.

use anyhow::Result;
use serde_json::json;

use crate::model::header::Header;
use crate::store::prompts::render;

/// Renders the description. It is empty if the run uses neither option.
pub fn conditions(header: &Header) -> Result<String> {
    let settings = &header.settings;
    if settings.build.is_none() && settings.serve.is_none() {
        return Ok(String::new());
    }
    let ready = settings.ready.as_ref().map(ToString::to_string);
    render(&header.prompts, "conditions.md", json!({"build": settings.build, "serve": settings.serve, "ready": ready}))
}
