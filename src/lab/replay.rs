//! Writes the shell command that runs a check under a condition again.

use std::env;

use crate::model::provocation::Condition;
use crate::model::settings::{CommandLine, Settings};
use crate::store::files;

/// The command names everything that it needs, because `daveloop provoke --under` reads no settings.
pub fn command(condition: &Condition, line: &CommandLine, settings: &Settings) -> String {
    let mut words = vec![own_name(), "provoke".into(), "--under".into(), condition.as_argument()];
    words.extend(settings.arguments_to_run(line));
    shell_words::join(words)
}

/// `daveloop` if that is how the shell finds this program, and otherwise its full path.
fn own_name() -> String {
    const NAME: &str = "daveloop";
    let Ok(own) = env::current_exe().and_then(|own| files::real_path(&own)) else { return NAME.into() };
    let is_on_path = which::which(NAME).is_ok_and(|found| files::real_path(&found).is_ok_and(|found| found == own));
    if is_on_path { NAME.into() } else { own.display().to_string() }
}
