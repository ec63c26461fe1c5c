//! Settings from files and variables. Each source is a layer of checked values, laid over the ones before it.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use clap::ValueEnum;
use serde_json::{Map, Value};
use toml::Spanned;

use super::files::{self, UserDir};
use crate::model::settings::{AgentKind, Settings};
use crate::model::text;

pub type Layer = Map<String, Value>;

const PREFIX: &str = "DAVELOOP_";
/// Of each pair, the one set in the higher layer wins.
const RIVALS: [(&str, &str); 4] =
    [("suite", "no_suite"), ("verbose", "quiet"), ("agent", "agent_command"), ("commit", "no_git")];

/// The files that apply in `dir`, weakest first: the user's, the repository's, the folder's.
pub fn files_for(root: &Path, dir: &Path) -> Vec<PathBuf> {
    let user = UserDir::Config.path().ok().map(|folder| folder.join("config.toml"));
    let mut files: Vec<_> = user.into_iter().chain([root, dir].map(|folder| folder.join("daveloop.toml"))).collect();
    files.dedup();
    files.retain(|file| file.exists());
    files
}

/// `base`, under the files, the variables and the flags.
pub fn load(base: &Settings, root: &Path, dir: &Path, flags: Layer) -> Result<Settings> {
    let mut layers = files_for(root, dir).iter().map(|file| from_file(file)).collect::<Result<Vec<_>>>()?;
    let variables = std::env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()));
    layers.extend([from_variables(variables)?, flags]);
    overlay(base, layers)
}

pub fn overlay(base: &Settings, layers: impl IntoIterator<Item = Layer>) -> Result<Settings> {
    let (defaults, mut merged) = (as_layer(&Settings::default()), as_layer(base));
    for layer in layers {
        for (winner, loser) in RIVALS.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
            if layer.get(winner).is_some_and(|value| *value != false) {
                merged.insert(loser.into(), defaults[loser].clone());
            }
        }
        merged.extend(layer);
    }
    Ok(serde_json::from_value(merged.into())?)
}

/// The settings among a command's parsed flags. Those that were not given are left out.
pub fn from_flags(flags: &impl serde::Serialize) -> Result<Layer> {
    let (known, mut layer): (_, Layer) =
        (as_layer(&Settings::default()), serde_json::from_value(serde_json::to_value(flags)?)?);
    let given =
        |value: &Value| !value.is_null() && *value != false && value.as_array().is_none_or(|items| !items.is_empty());
    layer.retain(|key, value| known.contains_key(key) && given(value));
    Ok(layer)
}

fn as_layer(settings: &Settings) -> Layer {
    serde_json::to_value(settings).ok().and_then(|value| value.as_object().cloned()).unwrap_or_default()
}

fn from_file(path: &Path) -> Result<Layer> {
    let source = files::read_text(path)?;
    let line_of = |offset: usize| source.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
    let table: std::collections::BTreeMap<Spanned<String>, Value> = toml::from_str(&source).map_err(|error| {
        let line = line_of(error.span().map_or(0, |span| span.start));
        let quoted = text::headline(source.lines().nth(line - 1).unwrap_or_default(), 60);
        let problem = match quoted.contains(['\u{a0}', '“', '”', '‘', '’']) {
            true => "it has no-break spaces or curly quotes, as from a web page; type it again",
            false => error.message(),
        };
        anyhow!("{}, line {line}: `{quoted}` is not valid TOML: {problem}", path.display())
    })?;
    let (defaults, mut layer) = (as_layer(&Settings::default()), Layer::new());
    for (written, value) in table {
        let place = format!("{}, line {}", path.display(), line_of(written.span().start));
        let (written, key) = (written.get_ref(), written.get_ref().replace('-', "_"));
        if !defaults.contains_key(&key) {
            let advice = match text::nearest(&key, defaults.keys().map(String::as_str)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("the keys are {}", defaults.keys().map(String::as_str).collect::<Vec<_>>().join(", ")),
            };
            bail!("{place}: unknown key `{written}`; {advice}");
        }
        let value = match (key.as_str(), value) {
            ("instructions" | "log_dir", Value::String(name)) => beside(path, &name).to_string_lossy().into(),
            (_, Value::String(only)) if defaults[&key].is_array() => vec![only].into(),
            (_, value) => value,
        };
        check(&key, &value).map_err(|problem| anyhow!("{place}: bad value for `{written}`: {problem}"))?;
        ensure!(layer.insert(key, value).is_none(), "{place}: `{written}` is set twice; keep one");
    }
    Ok(layer)
}

/// A path in a settings file starts from that file, or from `~/`.
fn beside(file: &Path, name: &str) -> PathBuf {
    let at_home = name.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    at_home.unwrap_or_else(|| file.parent().unwrap_or(file).join(name))
}

fn from_variables(variables: impl Iterator<Item = (String, String)>) -> Result<Layer> {
    let (defaults, mut layer) = (as_layer(&Settings::default()), Layer::new());
    for (name, text) in variables.filter(|(_, text)| !text.is_empty()) {
        let Some(key) = name.strip_prefix(PREFIX).map(str::to_lowercase).filter(|key| key != "run") else { continue };
        let value = match (defaults.get(&key), text.to_lowercase().as_str()) {
            (Some(Value::Bool(_)), "1" | "true" | "yes" | "on") => true.into(),
            (Some(Value::Bool(_)), "0" | "false" | "no" | "off") => false.into(),
            (Some(Value::Array(_)), _) => shell_words::split(&text).map_err(|error| anyhow!("{name}: {error}"))?.into(),
            (Some(_), _) => Value::from(text),
            // Other tools may use the prefix too, so only a likely slip is an error.
            (None, _) => match text::nearest(&key, defaults.keys().map(String::as_str)) {
                Some(meant) => bail!("unknown variable {name}; did you mean {PREFIX}{}?", meant.to_uppercase()),
                None => continue,
            },
        };
        check(&key, &value).map_err(|problem| anyhow!("bad value in the variable {name}: {problem}"))?;
        layer.insert(key, value);
    }
    Ok(layer)
}

fn check(key: &str, value: &Value) -> Result<()> {
    // A journal may also name the demo's agent, which is not for choosing.
    ensure!(
        key != "agent" || value.as_str().is_some_and(|it| AgentKind::from_str(it, false).is_ok()),
        "must be claude, codex or claw"
    );
    let settings: Settings = serde_json::from_value(Layer::from_iter([(key.to_owned(), value.clone())]).into())?;
    settings.protect.iter().try_for_each(|glob| globset::Glob::new(glob).map(drop))?;
    ensure!(settings.check.is_none_or(|check| !check.words().is_empty()), "must name a program");
    ensure!(settings.instructions.is_none_or(|file| file.exists()), "there is no such file");
    Ok(())
}
