//! `daveloop skill`

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use super::flags;
use crate::store::{files, prompts};
use crate::view::PrintTarget;

#[derive(clap::Args)]
pub struct SkillArgs {
    #[command(subcommand)]
    action: SkillAction,
}

#[derive(clap::Subcommand)]
enum SkillAction {
    /// Install the Claude Code skill
    Install(SkillScope),
    /// Remove the Claude Code skill
    Uninstall(SkillScope),
}

#[derive(clap::Args)]
struct SkillScope {
    /// Use this project's .claude/skills instead of your user's skills folder
    #[arg(long)]
    project: bool,
    #[command(flatten)]
    location: flags::ProjectFlags,
}

/// The skill's path inside a Claude Code configuration folder.
const SKILL_FILE: &str = "skills/daveloop/SKILL.md";

pub fn run(args: &SkillArgs) -> Result<u8> {
    let (SkillAction::Install(scope) | SkillAction::Uninstall(scope)) = &args.action;
    let path = if scope.project { project_path(&scope.location.project()?.dir) } else { user_path()? };
    let skill = contents()?;
    let existing = fs::read(&path).ok();

    let mut report = Vec::new();
    if existing.as_ref().is_some_and(|existing| existing != skill.as_bytes()) {
        let backup = move_aside(&path)?;
        report.push(format!("The existing skill differs from this version's, so it was kept as {}", backup.display()));
    }
    match args.action {
        SkillAction::Install(_) => {
            files::write_user_file(&path, skill)?;
            report.push(format!("Wrote {}", path.display()));
            report.push("In Claude Code, say \"daveloop this\".".into());
        }
        SkillAction::Uninstall(_) if existing.is_none() => {
            report.push(format!("There is no skill at {}", path.display()))
        }
        SkillAction::Uninstall(_) => {
            remove(&path)?;
            report.push(format!("Removed {}", path.display()));
        }
    }
    PrintTarget::Stdout.write_line(&report.join("\n"));
    Ok(0)
}

/// The skill that a chat in `dir` would use: the project's, or else the user's.
pub fn find_installed(dir: &Path) -> Option<PathBuf> {
    let in_project = project_path(dir);
    if in_project.exists() {
        return Some(in_project);
    }
    user_path().ok().filter(|path| path.exists())
}

fn project_path(dir: &Path) -> PathBuf {
    dir.join(".claude").join(SKILL_FILE)
}

fn user_path() -> Result<PathBuf> {
    if let Some(configured) = env::var_os("CLAUDE_CONFIG_DIR")
        && !configured.is_empty()
    {
        return Ok(Path::new(&configured).join(SKILL_FILE));
    }
    let home = env::home_dir().context("cannot find your home folder; set HOME, or use --project")?;
    Ok(home.join(".claude").join(SKILL_FILE))
}

/// Renames the file to the first free backup name, and returns that name.
fn move_aside(path: &Path) -> Result<PathBuf> {
    let mut names = (1..).map(|number| path.with_extension(format!("md.{number}.bak")));
    let backup = names.find(|name| !name.exists()).unwrap_or_default();
    fs::rename(path, &backup).with_context(|| format!("cannot move {} aside", path.display()))?;
    Ok(backup)
}

fn remove(path: &Path) -> Result<()> {
    // The file is gone already if it was moved aside.
    if path.exists() {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    if let Some(folder) = path.parent() {
        // A folder that still holds something, such as a backup, stays.
        let _ = fs::remove_dir(folder);
    }
    Ok(())
}

fn contents() -> Result<String> {
    let variables = serde_json::json!({"program": program()?});
    Ok(prompts::render(&Default::default(), "skill.md", variables)? + "\n")
}

/// The command that the skill uses to start daveloop: the bare name if `PATH` resolves it to this binary, and the full
/// path otherwise.
fn program() -> Result<String> {
    let this_binary = files::real_path(&env::current_exe()?)?;
    if let Ok(on_path) = which::which("daveloop")
        && files::real_path(&on_path).is_ok_and(|found| found == this_binary)
    {
        return Ok("daveloop".into());
    }
    Ok(shell_words::quote(&this_binary.to_string_lossy()).into_owned())
}
