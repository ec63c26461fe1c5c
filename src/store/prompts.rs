//! The built-in prompt templates. A project can override one with a file of the same name in `.daveloop/prompts/`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::files;
use crate::model::text;

struct Template {
    name: &'static str,
    source: &'static str,
}

macro_rules! templates {
    ($($name:literal),*) => {
        &[$(Template { name: $name, source: include_str!(concat!("../../prompts/", $name)) }),*]
    };
}

const BUILT_IN: &[Template] = templates!(
    "debug.md",
    "task.md",
    "feedback.md",
    "reproduction.md",
    "old_tests.md",
    "review.md",
    "regression.md",
    "provoked.md",
    "suspects.md",
    "conditions.md",
    "copy.md",
    "script.md",
    "init.md",
    "sweep.md",
    "SCAN.md",
    "ETCH.md",
    "BREAK.md",
    "RUN.md",
    "skill.md"
);

pub fn folder_in(project: &Path) -> PathBuf {
    project.join(".daveloop").join("prompts")
}

/// Reads the project's overrides, keyed by file name. Their syntax is checked here, before a run costs anything.
pub fn overrides(project: &Path) -> Result<BTreeMap<String, String>> {
    let mut found = BTreeMap::new();
    for file in files::entries_in(&folder_in(project)) {
        let name = file.file_name().to_string_lossy().into_owned();
        let path = file.path();
        if built_in(&name).is_some() {
            let source = files::read_text(&path)?;
            if let Err(error) = environment()?.template_from_named_str(&name, &source) {
                bail!("{}: {error}", path.display());
            }
            found.insert(name, source);
        } else if name.ends_with(".md") {
            let names: Vec<_> = BUILT_IN.iter().map(|template| template.name).collect();
            bail!("{} does not match a built-in prompt; the valid names are {}", path.display(), names.join(", "));
        }
    }
    Ok(found)
}

/// Renders the prompt `name`. Values are inserted literally, and are never evaluated as templates.
pub fn render(overrides: &BTreeMap<String, String>, name: &str, values: impl Serialize) -> Result<String> {
    let source = match overrides.get(name) {
        Some(source) => source,
        None => built_in(name).with_context(|| format!("there is no prompt named {name}"))?.source,
    };
    let rendered = environment()?
        .render_named_str(name, source, Serde(values))
        .with_context(|| format!("cannot render the prompt {name}"))?;
    Ok(rendered.trim().to_owned())
}

fn built_in(name: &str) -> Option<&'static Template> {
    BUILT_IN.iter().find(|template| template.name == name)
}

fn environment<'a>() -> Result<Environment<'a>> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment
        .add_filter("fenced", |text: &str, language: Option<&str>| text::fenced(text, language.unwrap_or("text")));
    Ok(environment)
}
