//! Rejects commands that cannot start, and settings under which no test could run.

use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};

use super::project::Project;
use crate::lab::{self, Protected};
use crate::model::settings::{CommandLine, Settings};
use crate::process::{self, Sandbox};

/// Validates the settings that daveloop uses to run tests.
pub fn check_testing(project: &Project, settings: &Settings) -> Result<()> {
    process::find_shell()?;
    if let Some(check) = &settings.check {
        check_command(check, "check", &project.dir)?;
    }
    check_setup_commands(project, settings)?;
    if settings.sandbox {
        Sandbox::find().context("cannot use --sandbox")?;
    }
    Protected::new(&settings.protect, &project.root, &project.dir, &[])?;
    Ok(())
}

/// Fails if the user has named a suite whose program cannot be found.
pub fn check_suite(project: &Project, settings: &Settings) -> Result<()> {
    match &settings.suite {
        Some(line) if !settings.no_suite => check_command(&CommandLine::Shell(line.clone()), "suite", &project.dir),
        _ => Ok(()),
    }
}

fn check_setup_commands(project: &Project, settings: &Settings) -> Result<()> {
    if let Some(line) = &settings.build {
        check_command(&CommandLine::Shell(line.clone()), "--build command", &project.dir)?;
    }
    if let Some(line) = &settings.reset {
        check_command(&CommandLine::Shell(line.clone()), "--reset command", &project.dir)?;
    }
    let Some(line) = &settings.serve else {
        ensure!(
            settings.ready.is_none(),
            "--ready needs a server to wait for; add --serve with the command that starts it"
        );
        return Ok(());
    };
    ensure!(
        !settings.sandbox,
        "--sandbox blocks the network, so the tests cannot reach the --serve server; remove one of the two options"
    );
    check_command(&CommandLine::Shell(line.clone()), "--serve command", &project.dir)
}

/// Fails if the command is empty or its program cannot be found. `what` names the command in the error.
pub fn check_command(line: &CommandLine, what: &str, dir: &Path) -> Result<()> {
    ensure!(!line.words().is_empty(), "the {what} is empty, or names no program; give a command");
    let Some(program) = lab::missing_program(line, dir) else { return Ok(()) };
    let remedy = if program.contains(' ') {
        "remove the quotes around the command after --, or use --check"
    } else {
        "correct the command or your PATH"
    };
    bail!("the {what} cannot start: {program} not found, or not executable; {remedy}");
}
