//! Connects a session to the terminal, the keyboard and signals, and turns its runs into an exit status.

use std::io::{self, BufRead, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;

use super::detach;
use super::flags::Output;
use crate::flows::{self, Budget, Project, Session, Ticket, queue};
use crate::model::outcome::{EXIT_FAILED, Ending};
use crate::model::settings::{Color, Settings};
use crate::model::state::State;
use crate::model::text;
use crate::process::{self, Stop};
use crate::store::files;
use crate::view::{Detail, Json, Screen, Stream, Terminal, Tone, View, tables};

pub fn screen(stream: Stream, color: Color) -> Screen {
    Screen::new(stream, color, flows::secrets())
}

/// The user's folder, from which paths are shown.
pub fn here() -> PathBuf {
    files::real_path(".".as_ref()).unwrap_or_default()
}

pub fn print_results(runs: &[State]) {
    let mut json = Json::new(true, false, flows::secrets());
    runs.iter().for_each(|run| json.finish(run));
}

/// What `--dry-run` prints: texts under their titles.
pub fn preview(settings: &Settings, parts: impl IntoIterator<Item = (String, String)>) {
    let screen = screen(Stream::Stdout, settings.color);
    for (title, text) in parts {
        screen.line(&[(Tone::Strong, &format!("==== {title} ====\n")), (Tone::Plain, &text), (Tone::Plain, "\n")]);
    }
}

pub struct Console {
    pub screen: Screen,
    pub view: Vec<Box<dyn View>>,
}

impl Console {
    /// With `stdout_taken`, people read stderr even without `--json`.
    pub fn new(settings: &Settings, output: &Output, stdout_taken: bool) -> Self {
        if detach::is_detached() {
            return Self { screen: screen(Stream::Nowhere, settings.color), view: Vec::new() };
        }
        let screen = screen(
            if output.json || output.events || stdout_taken { Stream::Stderr } else { Stream::Stdout },
            settings.color,
        );
        let detail = [(settings.quiet, Detail::Quiet), (settings.verbose, Detail::Verbose)].into_iter().find(|it| it.0);
        let terminal = Terminal::new(screen.clone(), detail.map_or(Detail::Normal, |it| it.1), &here());
        Self {
            screen,
            view: vec![Box::new(terminal), Box::new(Json::new(output.json, output.events, flows::secrets()))],
        }
    }

    pub fn open_session(&self, project: Project, settings: &Settings) -> Result<Session> {
        Stop::on_signals()?;
        let mut session =
            Session::open(project, Stop::after(settings.max_time.map(|time| time.0)), Budget::new(settings, 1))?;
        if io::stdin().is_terminal() && process::owns_terminal() && !detach::is_detached() {
            let (keyboard, screen) = (session.attach_keyboard(), self.screen.clone());
            std::thread::spawn(move || {
                while let Some(line) = typed_line() {
                    screen.echoed(&line);
                    Some(text::clean(line.trim())).filter(|line| !line.is_empty()).inspect(|line| keyboard.typed(line));
                }
            });
        }
        Ok(session)
    }

    /// Carries out fixes or sweeps.
    pub fn work_through(mut self, mut session: Session, tickets: Vec<Ticket>) -> Result<u8> {
        detach::announce(tickets.iter().map(|ticket| ticket.id.as_str()));
        let ended = flows::block_on(queue::work_through(&mut session, tickets, &mut self.view))??;
        if ended.len() > 1 {
            tables::runs(&self.screen, &ended);
            self.screen.flush();
        }
        Ok(exit_status(&ended))
    }
}

/// `None` after Ctrl-D.
fn typed_line() -> Option<String> {
    process::await_typing();
    let mut line = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut line).ok().filter(|count| *count > 0)?;
    Some(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).into())
}

/// 0 only if every run succeeded.
pub fn exit_status(runs: &[State]) -> u8 {
    runs.iter().map(|run| run.ending.as_ref().map_or(EXIT_FAILED, Ending::exit_status)).max().unwrap_or(0)
}
