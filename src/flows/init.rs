//! `init`: writes a sweep's four prompts, tailored by an agent that may only read.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::run::{Briefing, Run};
use super::{Order, Project, Session, sweep};
use crate::agent::Access;
use crate::checkout::CACHES;
use crate::model::event::Sink;
use crate::model::outcome::{Ending, Halt};
use crate::model::settings::Task;
use crate::model::sweep::Phase;
use crate::model::{account, text};
use crate::store::{files, prompts};
use crate::view::View;

pub fn path(project: &Project, phase: Phase) -> PathBuf {
    project.dir.join(sweep::FOLDER).join(phase.file())
}

/// The agent's notes on the project.
pub async fn study(session: &mut Session, order: &Order, view: &mut dyn View) -> Result<String> {
    let ticket = session.enrol(order, vec![Task::Init])?.remove(0);
    let mut run = Run::open(session, ticket, view)?;
    let ending = ask(&mut run).await.map_or_else(Ending::from, |()| Ending::Clean);
    let state = run.finish(ending.clone()).await;
    let notes = text::clean(&account::prose(state.last_message())).into_owned();
    match ending {
        Ending::Clean if notes.is_empty() => bail!("the agent gave no answer"),
        Ending::Clean => Ok(text::excerpt(&notes, 16 << 10).into_owned()),
        _ => bail!(Halt(ending)),
    }
}

async fn ask(run: &mut Run<'_>) -> Result<()> {
    run.begin()?;
    run.guard_tree("nothing checks that the agent only reads")?;
    run.mark()?;
    run.note("Do not edit the project meanwhile: whatever changes is taken back.".into());
    let briefing = Briefing::once(run.header.dir.clone(), Access::ReadOnly);
    let taken = run.turn(1, &briefing, |state, _| prompts::render(&state.header.prompts, "init.md", ())).await;
    run.revert_readers_changes("agent")?;
    taken
}

/// What can be said of a project without an agent.
pub fn detect(dir: &Path) -> String {
    const MOST_ENTRIES: usize = 20_000;
    let (mut endings, mut folders, mut seen) = (BTreeMap::<String, usize>::new(), vec![dir.to_owned()], 0);
    let mut top = Vec::new();
    while let Some(folder) = folders.pop().filter(|_| seen < MOST_ENTRIES) {
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with('.')
                || CACHES.contains(&name.as_str())
                || [sweep::FOLDER, "target"].contains(&name.as_str())
            {
                continue;
            }
            seen += 1;
            match name.rsplit_once('.') {
                _ if entry.file_type().is_ok_and(|kind| kind.is_dir()) => folders.push(entry.path()),
                Some((_, ending)) => *endings.entry(ending.into()).or_default() += 1,
                None => {}
            }
            top.extend((folder == dir).then_some(name));
        }
    }
    let mut endings: Vec<_> = endings.into_iter().collect();
    endings.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let endings: Vec<_> = endings.iter().take(6).map(|(ending, count)| format!(".{ending} ({count})")).collect();
    top.sort();
    let suite = crate::lab::detect_suite(dir).map_or("none was found".into(), |suite| format!("`{suite}`"));
    format!(
        "- At its top level: {}\n- Its most common files: {}\n- Its test suite: {suite}",
        text::list(&top, 30),
        endings.join(", ")
    )
}

pub fn write(project: &Project, phase: Phase, notes: &str) -> Result<()> {
    files::write_ordinary(
        &path(project, phase),
        sweep::built_in_role(&prompts::overrides(&project.dir)?, phase, notes)? + "\n",
    )
}
