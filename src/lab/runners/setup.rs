//! Lets each runner's entry adjust a command, so that the runner reports each test.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::junit_files::JunitFiles;
use super::script::script;
use super::steps::{ShellStep, steps};
use crate::lab::paths::file_name;
use crate::model::settings::CommandLine;
use crate::process::{BusyProcessors, Command, PathMapping};

/// The folder in which the hooks write what they observe, beside the folders of reports.
pub const OBSERVATIONS: &str = "observations";

/// A command that is being prepared, with the arguments and variables that runners have added.
pub struct RunnerSetup {
    /// The command, with the added arguments.
    line: CommandLine,
    /// Where the command runs.
    pub dir: PathBuf,
    /// A temporary folder for this run of the command. It has a folder of reports for each runner.
    folder: PathBuf,
    path_mapping: PathMapping,
    variables: BTreeMap<String, String>,
    on_one_processor: bool,
    /// Keeps the processors busy for as long as this setup lasts.
    busy_processors: Option<BusyProcessors>,
    /// The steps that the command runs, including those inside scripts.
    pub script: Vec<ShellStep>,
    /// Reports that runners leave in the project, by the runner's name.
    pub(super) own_reports: BTreeMap<&'static str, JunitFiles>,
}

impl RunnerSetup {
    pub fn new(line: &CommandLine, dir: &Path, folder: &Path, path_mapping: &PathMapping) -> Self {
        Self {
            line: line.clone(),
            dir: dir.into(),
            folder: folder.into(),
            path_mapping: path_mapping.clone(),
            variables: BTreeMap::new(),
            on_one_processor: false,
            busy_processors: None,
            script: script(line, dir),
            own_reports: BTreeMap::new(),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The path under which the command sees its folder, which can differ from the path on disk.
    pub fn dir_as_seen(&self) -> PathBuf {
        self.path_mapping.path_for_commands(&self.dir)
    }

    /// Where daveloop finds a file that the command sees at `path`.
    pub fn on_disk(&self, path: &Path) -> PathBuf {
        self.path_mapping.on_disk(&path.to_string_lossy()).into()
    }

    /// Whether any word of the command or its scripts, without its folder, is one of `programs`.
    pub fn mentions(&self, programs: &[&str]) -> bool {
        let words = self.line.words();
        let mut all_words = self.script.iter().flat_map(ShellStep::texts).chain(words.iter().map(String::as_str));
        all_words.any(|word| programs.contains(&file_name(word)))
    }

    /// Whether a step of the command or its scripts starts one of `commands`.
    pub fn starts_any(&self, commands: &[&str]) -> bool {
        self.script.iter().any(|step| step.starts_any(commands))
    }

    /// The text of a file in the command's folder. Empty if there is none.
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.dir.join(file)).unwrap_or_default()
    }

    /// Watches for JUnit files that match `pattern`. Those that the command writes are read as reports of `runner`.
    pub fn watch(&mut self, runner: &'static str, pattern: &str) -> Result<()> {
        self.own_reports.insert(runner, JunitFiles::watch(&self.dir, pattern)?);
        Ok(())
    }

    /// Whether the command runs in or below a folder that has this file.
    pub fn is_below(&self, manifest: &str) -> bool {
        self.dir.ancestors().any(|folder| folder.join(manifest).exists())
    }

    /// Creates and returns the folder whose files are read as reports of `runner`.
    pub fn report_folder(&self, runner: &str) -> Result<PathBuf> {
        let folder = self.folder.join(runner);
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(folder)
    }

    /// Writes a file for the runner to load, such as a hook, beside the folders of reports.
    pub fn write_helper(&self, name: &str, contents: &str) -> Result<PathBuf> {
        let path = self.folder.join(name);
        fs::write(&path, contents).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// The value that the command would get for a variable: the user's, with any additions. Empty if it is unset.
    pub fn variable(&self, name: &str) -> String {
        match self.variables.get(name) {
            Some(value) => value.clone(),
            None => self.path_mapping.variable(name).unwrap_or_default().to_string_lossy().into_owned(),
        }
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    /// Sets a variable, unless it already has a value.
    pub fn set_default_variable(&mut self, name: &str, value: &str) {
        if self.variable(name).is_empty() {
            self.set_variable(name, value);
        }
    }

    /// Appends `options` to a variable's value.
    pub fn add_options(&mut self, name: &str, options: &str) {
        let value = format!("{} {options}", self.variable(name));
        self.set_variable(name, value.trim());
    }

    /// Puts `first` at the start of a variable that holds a list, also where the command line itself sets it.
    pub fn prepend_to_variable(&mut self, name: &str, first: &str, separator: &str) {
        let rest = self.variable(name);
        self.set_variable(name, &if rest.is_empty() { first.into() } else { format!("{first}{separator}{rest}") });

        let (assignment, addition) = (format!("{name}="), format!("{first}{separator}"));
        // Go backwards, so that the offsets of earlier words stay valid.
        for word in steps(&self.line).iter().flat_map(|step| &step.words).rev() {
            match &mut self.line {
                CommandLine::Shell(line) if line[word.start..].starts_with(&assignment) => {
                    line.insert_str(word.start + assignment.len(), &shell_words::quote(&addition));
                }
                CommandLine::Argv(words) if word.text.starts_with(&assignment) => {
                    words[word.start].insert_str(assignment.len(), &addition);
                }
                _ => {}
            }
        }
    }

    pub fn keep_processors_busy(&mut self) -> Result<()> {
        self.busy_processors = Some(BusyProcessors::start().context("cannot start a thread")?);
        Ok(())
    }

    pub fn use_one_processor(&mut self) {
        self.on_one_processor = true;
    }

    /// Inserts arguments directly after `command`, such as `dotnet test`, in each step that starts it. `arguments` is
    /// given the step and its index, so that it can skip a step or name a separate report for each.
    pub fn add_arguments(&mut self, command: &str, arguments: impl Fn(&ShellStep, usize) -> Vec<String>) {
        self.insert_arguments(|step| step.find(command), arguments);
    }

    /// Adds arguments at the end of each step that starts `command`.
    pub fn append_arguments(&mut self, command: &str, arguments: impl Fn(&ShellStep) -> Vec<String>) {
        self.insert_arguments(|step| step.find(command).map(|_| step.words.len() - 1), |step, _| arguments(step));
    }

    /// Inserts arguments into each step, after the word whose index `after` gives.
    fn insert_arguments(
        &mut self,
        after: impl Fn(&ShellStep) -> Option<usize>,
        arguments: impl Fn(&ShellStep, usize) -> Vec<String>,
    ) {
        // Go backwards, so that the offsets of earlier steps stay valid.
        for (number, step) in steps(&self.line).iter().enumerate().rev() {
            let Some(word) = after(step) else { continue };
            let place = step.words[word].end;
            for argument in arguments(step, number).into_iter().rev() {
                match &mut self.line {
                    CommandLine::Shell(line) => line.insert_str(place, &format!(" {}", shell_words::quote(&argument))),
                    CommandLine::Argv(words) => words.insert(place, argument),
                }
            }
        }
    }

    /// The command to run, with all that has been added to it.
    pub fn command(&self) -> Command {
        let mut command = Command::from_line(&self.line).without_env(|name, _| name == "PYTEST_CURRENT_TEST");
        if self.on_one_processor {
            command = command.on_one_processor();
        }
        for (name, value) in &self.variables {
            command = command.env(name, value);
        }
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_paths_that_are_added_to_a_shell_line_keep_their_backslashes() {
        let line = CommandLine::Shell("PYTHONPATH=src gradle test".into());
        let folder = tempfile::tempdir().unwrap();
        let mut setup = RunnerSetup::new(&line, folder.path(), folder.path(), &PathMapping::default());
        setup.prepend_to_variable("PYTHONPATH", r"C:\Temp\hooks", ";");
        setup.add_arguments("gradle", |_, _| vec![r"C:\Temp\tests.gradle".into()]);
        assert_eq!(setup.line.to_string(), r"PYTHONPATH='C:\Temp\hooks;'src gradle 'C:\Temp\tests.gradle' test");
    }
}
