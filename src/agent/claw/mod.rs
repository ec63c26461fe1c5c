//! The claw CLI: one process per turn. It reports the turn only when it exits, and keeps no conversation between turns.

mod doctor;
mod report;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use super::discovery::AgentProgram;
use super::driver::{Abilities, Access, Agent, Decoder, Launch, TempFolders};
use super::probe::AgentProbe;
use crate::model::settings::Settings;
use crate::model::turn::Payer;
use crate::process::{Command, PathMapping};

pub(super) use report::ClawDecoder;

const PROGRAM: AgentProgram = AgentProgram {
    name: "claw",
    title: "claw",
    variable: "CLAW_CLI_PATH",
    install: "build it from https://github.com/ultraworkers/claw-code",
};
/// A file that marks a folder as created by daveloop, so that a later run can remove the folder after a crash.
const MARKER: &str = ".made-by-daveloop";

pub struct Claw {
    program: PathBuf,
    settings: Settings,
}

impl Claw {
    pub fn find(settings: &Settings) -> Result<Self> {
        Ok(Self { program: PROGRAM.find()?, settings: settings.clone() })
    }

    fn json_command(&self) -> Command {
        Command::new(&self.program).args(["--output-format", "json"])
    }
}

impl Agent for Claw {
    fn name(&self) -> &str {
        "claw"
    }

    fn abilities(&self) -> Abilities {
        Abilities { report_cost: true, read_only: true, ..Abilities::default() }
    }

    fn payer(&self) -> Option<Payer> {
        Some(Payer::ApiKey)
    }

    fn command(&self, launch: &Launch) -> Result<Command> {
        // In claw's default mode, every command waits for approval, which an unattended run cannot give.
        let mode = match launch.access {
            Access::Edit => "danger-full-access",
            Access::ReadOnly => "read-only",
        };
        let tools = match launch.access {
            Access::Edit => "bash,read_file,write_file,edit_file,glob_search,grep_search",
            Access::ReadOnly => "read_file,glob_search,grep_search",
        };
        Ok(self
            .json_command()
            .args(["--permission-mode", mode, "--allowedTools", tools])
            .option("--model", self.settings.model.as_ref())
            .args(&self.settings.agent_arg)
            // Anything after `prompt` would become part of the prompt.
            .arg("prompt"))
    }

    fn decoder(&self, launch: &Launch) -> Box<dyn Decoder> {
        Box::new(ClawDecoder::new(&launch.dir_as_seen()))
    }

    fn prepare(&self, launch: &Launch) -> Result<TempFolders> {
        let mut temp_folders = TempFolders::default();
        for name in [".claw", ".claw/sessions", ".sandbox-home", ".sandbox-tmp"] {
            let folder = launch.dir.join(name);
            if !folder.exists() || is_marked(&folder) {
                create_marked(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
                temp_folders.remove_always.push(folder);
            }
        }
        write_profile(&launch.dir.join(".sandbox-home"), &launch.path_mapping)?;
        Ok(temp_folders)
    }

    fn probes(&self) -> Vec<AgentProbe> {
        vec![
            AgentProbe::version(&self.program, doctor::diagnose_version),
            AgentProbe {
                subject: "doctor",
                command: self.json_command().arg("doctor"),
                diagnose: doctor::diagnose_checks,
            },
            AgentProbe {
                subject: "sandbox",
                command: self.json_command().arg("sandbox"),
                diagnose: doctor::diagnose_sandbox,
            },
        ]
    }
}

fn is_marked(folder: &Path) -> bool {
    folder.join(MARKER).exists()
}

fn create_marked(folder: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join(MARKER), "")
}

/// Writes a `.profile` that restores the real HOME, PATH and TMPDIR, because claw runs commands in a login shell with
/// its own HOME.
fn write_profile(sandbox_home: &Path, path_mapping: &PathMapping) -> Result<()> {
    let path = sandbox_home.join(".profile");
    let belongs_to_user = path.exists() && !is_marked(sandbox_home);
    if belongs_to_user {
        return Ok(());
    }
    let mut profile = String::new();
    for name in ["HOME", "PATH"] {
        if let Some(value) = env::var_os(name) {
            profile += &export_line(name, &value);
        }
    }
    profile += &export_line("TMPDIR", env::temp_dir().as_os_str());
    fs::write(&path, path_mapping.rewrite_paths(&profile)).with_context(|| format!("cannot write {}", path.display()))
}

fn export_line(name: &str, value: &OsStr) -> String {
    format!("export {name}={}\n", shell_words::quote(&value.to_string_lossy()))
}
