//! Determines the command that runs a program's copy, from `--run`, a `#!` line or the file extension.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::languages;
use super::program::ScriptProgram;
use crate::lab::find_program;
use crate::model::settings::CommandLine;
use crate::store::files;

/// Returns the command that runs `program`. `run` is the value of `--run`.
pub fn for_program(program: &ScriptProgram, run: Option<&str>) -> Result<CommandLine> {
    match (&program.main, run) {
        (Some(file), Some(run)) => given_for_file(program, file, run),
        (Some(file), None) => detected_for_file(program, file),
        (None, Some(run)) => Ok(CommandLine::Shell(with_paths_in_copy(run, program))),
        (None, None) => bail!("{} is a folder; use --run to set the command that runs it", program.name),
    }
}

/// Builds the command for a single file from `--run`, in which `{}` stands for the file.
fn given_for_file(program: &ScriptProgram, file: &str, run: &str) -> Result<CommandLine> {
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

fn detected_for_file(program: &ScriptProgram, file: &str) -> Result<CommandLine> {
    let mut candidates = Vec::new();
    if let Some(command) = shebang_command(program.original(file)) {
        candidates.push(command);
    }
    if let Some(language) = languages::of_file(file) {
        candidates.extend(language.commands);
    }
    // If none is installed, choose the first, so that the error tells the user to install it.
    let chosen = candidates.iter().find(|command| is_installed(command)).or(candidates.first()).with_context(|| {
        format!("cannot determine how to run {}; add a #! line, or set the command with --run", program.name)
    })?;
    let mut words: Vec<_> = chosen.split_whitespace().map(str::to_owned).collect();
    words.push(as_argument(file));
    Ok(CommandLine::Argv(words))
}

/// Prefixes `./` to a name that starts with a dash, so that it is not parsed as a flag.
fn as_argument(file: &str) -> String {
    if file.starts_with('-') { format!("./{file}") } else { file.to_owned() }
}

fn shebang_command(code: &str) -> Option<&str> {
    let line = code.lines().next()?.strip_prefix("#!")?;
    let command = line.trim().trim_start_matches("/usr/bin/env ").trim_start_matches("-S ").trim_start();
    if is_installed(command) {
        return Some(command);
    }
    // A `#!` line written for another machine may have a path that does not exist here, so keep only the name.
    let path = command.split(' ').next()?;
    path.rsplit('/').next()
}

fn is_installed(command: &str) -> bool {
    command.split_whitespace().next().is_some_and(|program| find_program(program).is_some())
}

/// Makes absolute paths to source files relative. Otherwise the command would run the unfixed original, not the copy.
fn with_paths_in_copy(run: &str, program: &ScriptProgram) -> String {
    let words: Vec<_> = run.split(' ').map(|word| path_in_copy(word, program).unwrap_or_else(|| word.into())).collect();
    words.join(" ")
}

/// If `word` is the absolute path of one of the program's sources, returns its relative path.
fn path_in_copy(word: &str, program: &ScriptProgram) -> Option<String> {
    if !Path::new(word).is_absolute() {
        return None;
    }
    let path = files::real_path(Path::new(word)).ok()?;
    let name = path.strip_prefix(program.folder.as_ref()?).ok()?.to_str()?;
    program.has_text_in(name).then(|| format!("./{name}"))
}

/// Whether `run` is an interpreter with no file argument. Such a command would read an empty program from standard
/// input and succeed.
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
