//! Works out the command that runs a program's copy: from `--run`, a `#!` line or the file's ending.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::languages;
use super::program::Program;
use crate::model::settings::CommandLine;
use crate::store::files;

/// `run` is what the user gave with `--run`.
pub fn for_program(program: &Program, run: Option<&str>) -> Result<CommandLine> {
    match (&program.main, run) {
        (Some(file), Some(run)) => given_for_file(program, file, run),
        (Some(file), None) => detected_for_file(program, file),
        (None, Some(run)) => Ok(CommandLine::Shell(with_paths_in_copy(run, program))),
        (None, None) => bail!("{} is a folder; use --run to set the command that runs it", program.name),
    }
}

/// In `run`, `{}` stands for the file.
fn given_for_file(program: &Program, file: &str, run: &str) -> Result<CommandLine> {
    let argument = as_argument(file);
    let mut run = with_paths_in_copy(run, program);
    if is_interpreter_alone(&run) {
        run = format!("{} {{}}", run.trim_end_matches(" -"));
    }

    let name = &program.name;
    let as_given = name.trim_start_matches("./");
    let is_from_another_folder = as_given != argument && !Path::new(name).is_absolute();
    let is_in_run = run.split_whitespace().any(|word| word.trim_start_matches("./") == as_given);
    ensure!(
        !(is_from_another_folder && is_in_run),
        "the --run command starts in a copy of the file's folder, where the path {name} does not exist; \
         write {{}} for the file instead"
    );

    let unquoted = run.replace("\"{}\"", "{}").replace("'{}'", "{}");
    Ok(CommandLine::Shell(unquoted.replace("{}", &shell_words::quote(&argument))))
}

fn detected_for_file(program: &Program, file: &str) -> Result<CommandLine> {
    let mut candidates = Vec::new();
    if let Some(command) = shebang_command(program.original(file)) {
        candidates.push(command);
    }
    if let Some(language) = languages::of_file(file) {
        candidates.extend(language.commands);
    }
    // If none is installed, the first is the one that the user is told to install.
    let chosen = candidates.iter().find(|command| is_installed(command)).or(candidates.first()).with_context(|| {
        format!("cannot determine how to run {}; add a #! line, or set the command with --run", program.name)
    })?;
    let mut words: Vec<_> = chosen.split_whitespace().map(str::to_owned).collect();
    words.push(as_argument(file));
    Ok(CommandLine::Argv(words))
}

/// A name that starts with a dash would be taken for a flag.
fn as_argument(file: &str) -> String {
    if file.starts_with('-') { format!("./{file}") } else { file.to_owned() }
}

fn shebang_command(code: &str) -> Option<&str> {
    let line = code.lines().next()?.strip_prefix("#!")?;
    let command = line.trim().trim_start_matches("/usr/bin/env ").trim_start_matches("-S ").trim_start();
    if is_installed(command) {
        return Some(command);
    }
    // A line that was written for another machine may name a folder that is not here, so only the name is kept.
    let path = command.split(' ').next()?;
    path.rsplit('/').next()
}

fn is_installed(command: &str) -> bool {
    command.split_whitespace().next().is_some_and(|program| which::which(program).is_ok())
}

/// Makes the absolute paths of sources relative, since they would lead to the original, which no fix reaches.
fn with_paths_in_copy(run: &str, program: &Program) -> String {
    let words: Vec<_> = run.split(' ').map(|word| path_in_copy(word, program).unwrap_or_else(|| word.into())).collect();
    words.join(" ")
}

/// `None` unless `word` is the absolute path of one of the program's sources.
fn path_in_copy(word: &str, program: &Program) -> Option<String> {
    if !Path::new(word).is_absolute() {
        return None;
    }
    let path = files::real_path(Path::new(word)).ok()?;
    let name = path.strip_prefix(program.folder.as_ref()?).ok()?.to_str()?;
    program.has_text_in(name).then(|| format!("./{name}"))
}

/// An interpreter on its own would wait for a program on its input, and find none wrong.
fn is_interpreter_alone(run: &str) -> bool {
    let mut words = run.split_whitespace().skip_while(|word| *word == "env" || word.contains('='));
    if !words.next().is_some_and(languages::is_interpreter) {
        return false;
    }
    while let Some(word) = words.next() {
        match word {
            // The word after these flags is their value.
            "-X" | "-W" | "-o" => _ = words.next(),
            // `node --test` finds its own files.
            "--test" => return false,
            _ if word.starts_with('-') => {}
            _ => return false,
        }
    }
    true
}
