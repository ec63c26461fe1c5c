//! Prompt templates: built in, and replaced by a project's files of the same name in `.daveloop/prompts/`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::files;
use crate::model::text;

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../prompts/", $name)))),*] };
}

const BUILT_IN: [(&str, &str); 11] = built_in!(
    "debug.md",
    "task.md",
    "feedback.md",
    "script.md",
    "init.md",
    "sweep.md",
    "SCAN.md",
    "ETCH.md",
    "BREAK.md",
    "RUN.md",
    "skill.md"
);

/// The project's replacements, by file name. They are checked now, before a run costs anything.
pub fn overrides(project: &Path) -> Result<BTreeMap<String, String>> {
    let mut found = BTreeMap::new();
    for file in std::fs::read_dir(project.join(".daveloop/prompts")).into_iter().flatten().flatten() {
        let (name, path) = (file.file_name().to_string_lossy().into_owned(), file.path());
        if BUILT_IN.iter().any(|(known, _)| *known == name) {
            let source = files::read_text(&path)?;
            environment()?.template_from_named_str(&name, &source).map_err(|it| anyhow!("{}: {it}", path.display()))?;
            found.insert(name, source);
        } else if name.ends_with(".md") {
            let names = BUILT_IN.map(|(name, _)| name).join(", ");
            bail!("{} replaces no prompt; the names are {names}", path.display());
        }
    }
    Ok(found)
}

/// Values are inserted as they are, never read as templates themselves.
pub fn render(overrides: &BTreeMap<String, String>, name: &str, values: impl Serialize) -> Result<String> {
    let built_in = || BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, source)| *source);
    let source =
        overrides.get(name).map(String::as_str).or_else(built_in).with_context(|| format!("no prompt {name}"))?;
    let rendered = environment()?.render_named_str(name, source, Serde(values));
    Ok(rendered.with_context(|| format!("cannot fill in the prompt {name}"))?.trim().to_owned())
}

fn environment<'a>() -> Result<Environment<'a>> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment
        .add_filter("fenced", |text: &str, language: Option<&str>| text::fenced(text, language.unwrap_or("text")));
    Ok(environment)
}
