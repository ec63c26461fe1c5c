//! Loads settings from files and environment variables. Each source is a layer of validated values that overrides the
//! layers before it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use clap::ValueEnum;
use serde_json::{Map, Value};
use toml::Spanned;

use super::files;
use super::user_dir::UserDir;
use crate::model::agent_choice::AgentKind;
use crate::model::settings::Settings;
use crate::model::text;

pub type SettingsLayer = Map<String, Value>;

const PREFIX: &str = "DAVELOOP_";
/// Variables that a run sets. They are not settings, although some look like a typo for one.
const SET_BY_A_RUN: [&str; 3] = ["run", "role", "attempt"];
/// Pairs of settings that exclude each other. The one that is set in the higher layer wins.
const MUTUALLY_EXCLUSIVE: [[&str; 2]; 4] =
    [["suite", "no_suite"], ["verbose", "quiet"], ["agent", "agent_command"], ["commit", "no_git"]];

/// A settings file, from the disk or from a commit.
pub struct TomlSettingsFile {
    /// The file's name in error messages.
    pub name: String,
    /// The file's location, against which relative paths in it are resolved.
    pub path: PathBuf,
    pub text: String,
}

impl TomlSettingsFile {
    fn read(path: PathBuf) -> Result<Self> {
        Ok(Self { name: path.display().to_string(), text: files::read_text(&path)?, path })
    }

    /// The 1-based line number of a byte offset.
    fn line_at(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
    }
}

fn users_path() -> Option<PathBuf> {
    let path = UserDir::Config.path().ok()?.join("config.toml");
    path.exists().then_some(path)
}

pub fn users_file() -> Result<Option<TomlSettingsFile>> {
    users_path().map(TomlSettingsFile::read).transpose()
}

/// The possible paths of a project's settings files, lowest priority first: in the repository's root, and in `dir`.
pub fn project_files(root: &Path, dir: &Path) -> Vec<PathBuf> {
    let mut paths = vec![root.join("daveloop.toml"), dir.join("daveloop.toml")];
    paths.dedup();
    paths
}

/// The settings files that apply in `dir`, lowest priority first.
pub fn files_for(root: &Path, dir: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(users_path());
    paths.extend(project_files(root, dir).into_iter().filter(|path| path.exists()));
    paths
}

/// Overrides `base` with the files that apply in `dir`, then the environment variables, then the flags.
pub fn load(base: &Settings, root: &Path, dir: &Path, flags: SettingsLayer) -> Result<Settings> {
    let files: Vec<_> = files_for(root, dir).into_iter().map(TomlSettingsFile::read).collect::<Result<_>>()?;
    load_from(base, &files, flags)
}

/// Overrides `base` with `files`, then the environment variables, then the flags.
pub fn load_from(base: &Settings, files: &[TomlSettingsFile], flags: SettingsLayer) -> Result<Settings> {
    let mut layers = Vec::new();
    for file in files {
        layers.push(from_file(file)?);
    }
    layers.push(from_variables()?);
    layers.push(flags);
    overlay(base, layers)
}

pub fn overlay(base: &Settings, layers: impl IntoIterator<Item = SettingsLayer>) -> Result<Settings> {
    let defaults = defaults();
    let mut merged = as_layer(base);
    for layer in layers {
        for [first, second] in MUTUALLY_EXCLUSIVE {
            for (winner, loser) in [(first, second), (second, first)] {
                if layer.get(winner).is_some_and(|value| *value != false) {
                    merged.insert(loser.into(), defaults[loser].clone());
                }
            }
        }
        merged.extend(layer);
    }
    Ok(serde_json::from_value(merged.into())?)
}

/// The settings among a command's parsed flags. Those that were not given are left out.
pub fn from_flags(flags: &impl serde::Serialize) -> Result<SettingsLayer> {
    let defaults = defaults();
    let mut layer: SettingsLayer = serde_json::from_value(serde_json::to_value(flags)?)?;
    layer.retain(|key, value| defaults.contains_key(key) && flag_was_given(value));
    Ok(layer)
}

fn flag_was_given(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        _ => true,
    }
}

/// Every settings key with its default value, which also shows its type.
fn defaults() -> SettingsLayer {
    as_layer(&Settings::default())
}

fn as_layer(settings: &Settings) -> SettingsLayer {
    match serde_json::to_value(settings) {
        Ok(Value::Object(layer)) => layer,
        _ => SettingsLayer::new(),
    }
}

fn from_file(file: &TomlSettingsFile) -> Result<SettingsLayer> {
    let table: BTreeMap<Spanned<String>, Value> =
        toml::from_str(&file.text).map_err(|error| syntax_error(file, &error))?;
    let defaults = defaults();
    let mut layer = SettingsLayer::new();
    for (written, value) in table {
        let location = format!("{}, line {}", file.name, file.line_at(written.span().start));
        let written = written.get_ref();
        let key = written.replace('-', "_");
        let Some(default) = defaults.get(&key) else {
            bail!("{location}: unknown key `{written}`; {}", advice_on_unknown_key(&key, &defaults));
        };
        let value = match (key.as_str(), value) {
            ("instructions" | "log_dir", Value::String(name)) => {
                resolve_path(&file.path, &name).to_string_lossy().into()
            }
            (_, Value::String(only)) if default.is_array() => vec![only].into(),
            (_, value) => value,
        };
        check(&key, &value).map_err(|problem| anyhow!("{location}: bad value for `{written}`: {problem}"))?;
        ensure!(layer.insert(key, value).is_none(), "{location}: `{written}` is set twice; remove one of them");
    }
    Ok(layer)
}

fn syntax_error(file: &TomlSettingsFile, error: &toml::de::Error) -> anyhow::Error {
    let line = file.line_at(error.span().map_or(0, |span| span.start));
    let quoted = text::headline(file.text.lines().nth(line - 1).unwrap_or_default(), 60);
    let problem = if quoted.contains(['\u{a0}', '“', '”', '‘', '’']) {
        "it contains no-break spaces or curly quotes, perhaps pasted from a web page; retype the line"
    } else {
        error.message()
    };
    anyhow!("{}, line {line}: `{quoted}` is not valid TOML: {problem}", file.name)
}

fn advice_on_unknown_key(key: &str, defaults: &SettingsLayer) -> String {
    let keys: Vec<_> = defaults.keys().map(String::as_str).collect();
    match text::nearest(key, keys.iter().copied()) {
        Some(suggestion) => format!("did you mean `{suggestion}`?"),
        None => format!("the valid keys are {}", keys.join(", ")),
    }
}

/// Resolves a path in a settings file. It is relative to the file's folder, or to the home folder if it starts with
/// `~/`.
fn resolve_path(file: &Path, name: &str) -> PathBuf {
    if let Some(rest) = name.strip_prefix("~/")
        && let Some(home) = std::env::home_dir()
    {
        return home.join(rest);
    }
    file.parent().unwrap_or(file).join(name)
}

fn from_variables() -> Result<SettingsLayer> {
    let defaults = defaults();
    let mut layer = SettingsLayer::new();
    for (name, text) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let text = text.to_string_lossy();
        let Some(key) = name.strip_prefix(PREFIX).map(str::to_lowercase) else { continue };
        if text.is_empty() || SET_BY_A_RUN.contains(&key.as_str()) {
            continue;
        }
        let Some(default) = defaults.get(&key) else {
            // Other tools may use the prefix too, so only a likely typo is an error.
            if let Some(suggestion) = text::nearest(&key, defaults.keys().map(String::as_str)) {
                bail!("unknown variable {name}; did you mean {PREFIX}{}?", suggestion.to_uppercase());
            }
            continue;
        };
        let value = match (default, text.to_lowercase().as_str()) {
            (Value::Bool(_), "1" | "true" | "yes" | "on") => true.into(),
            (Value::Bool(_), "0" | "false" | "no" | "off") => false.into(),
            (Value::Array(_), _) => shell_words::split(&text).map_err(|error| anyhow!("{name}: {error}"))?.into(),
            _ => Value::from(text),
        };
        check(&key, &value).map_err(|problem| anyhow!("bad value in the variable {name}: {problem}"))?;
        layer.insert(key, value);
    }
    Ok(layer)
}

fn check(key: &str, value: &Value) -> Result<()> {
    if key == "agent" {
        // A journal may also name the demo's agent, which users cannot select.
        let can_be_chosen = value.as_str().is_some_and(|name| AgentKind::from_str(name, false).is_ok());
        ensure!(can_be_chosen, "must be claude, codex or claw");
    }
    let alone = SettingsLayer::from_iter([(key.to_owned(), value.clone())]);
    let settings: Settings = serde_json::from_value(alone.into())?;
    for glob in &settings.protect {
        globset::Glob::new(glob)?;
    }
    ensure!(settings.check.is_none_or(|check| !check.words().is_empty()), "must name a program");
    ensure!(settings.instructions.is_none_or(|file| file.exists()), "there is no such file");
    Ok(())
}
