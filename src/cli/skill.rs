//! `daveloop skill`

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use super::flags;
use crate::store::{files, prompts};
use crate::view::Stream;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the skill
    Install(Scope),
    /// Remove it
    Uninstall(Scope),
}

#[derive(clap::Args)]
struct Scope {
    /// For this project only, in .claude/skills, instead of for your user
    #[arg(long)]
    project: bool,
    #[command(flatten)]
    place: flags::Place,
}

/// The project's skill file if there is a `project`, and otherwise the user's.
pub fn path(project: Option<&Path>) -> Result<PathBuf> {
    let configured = || env::var_os("CLAUDE_CONFIG_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let folder =
        project.map(|dir| dir.join(".claude")).or_else(configured).or_else(|| Some(env::home_dir()?.join(".claude")));
    Ok(folder.context("cannot find your home folder; set HOME, or use --project")?.join("skills/daveloop/SKILL.md"))
}

pub fn run(args: &Args) -> Result<u8> {
    let (Action::Install(scope) | Action::Uninstall(scope)) = &args.action;
    let project = scope.project.then(|| scope.place.project()).transpose()?;
    let path = path(project.as_ref().map(|project| project.dir.as_path()))?;
    let (skill, old) = (contents()?, fs::read(&path).ok());
    let mut said = String::new();
    if old.as_ref().is_some_and(|old| old != skill.as_bytes()) {
        let mut names = (1..).map(|number| path.with_extension(format!("md.{number}.bak")));
        let backup = names.find(|name| !name.exists()).unwrap_or_default();
        fs::rename(&path, &backup).with_context(|| format!("cannot move {} aside", path.display()))?;
        said = format!("The skill that was there differs from this version's, and is kept as {}\n", backup.display());
    }
    said += &match args.action {
        Action::Install(_) => {
            files::write_ordinary(&path, skill)?;
            format!("Wrote {}\nIn Claude Code, say \"daveloop this\".\n", path.display())
        }
        Action::Uninstall(_) if old.is_none() => format!("There is no skill at {}\n", path.display()),
        Action::Uninstall(_) => {
            path.exists()
                .then(|| fs::remove_file(&path))
                .transpose()
                .with_context(|| format!("cannot remove {}", path.display()))?;
            let _ = path.parent().map(fs::remove_dir);
            format!("Removed {}\n", path.display())
        }
    };
    Stream::Stdout.write(said.as_bytes());
    Ok(0)
}

/// The chat gets the whole path, unless the bare name finds this very binary.
fn contents() -> Result<String> {
    let me = files::real_path(&env::current_exe()?)?;
    let on_path = which::which("daveloop").is_ok_and(|found| files::real_path(&found).is_ok_and(|found| found == me));
    let program = if on_path { "daveloop".into() } else { shell_words::quote(&me.to_string_lossy()).into_owned() };
    Ok(prompts::render(&Default::default(), "skill.md", serde_json::json!({"program": program}))? + "\n")
}
