//! daveloop on an emulated terminal of 80 columns.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};
use regex::Regex;

use super::lab::{BINARY, Lab};
use super::waiting::eventually;

/// So many that nothing scrolls away.
const ROWS: u16 = 200;
const COLUMNS: u16 = 80;

/// Kills daveloop when dropped, so that a failing test leaves nothing running.
pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

pub struct Finished {
    pub status: u32,
    /// All that was written, escape sequences included.
    pub output: Vec<u8>,
}

impl Terminal {
    pub fn start(lab: &Lab, args: &[&str]) -> Self {
        let mut command = CommandBuilder::new(BINARY);
        command.args(args);
        command.cwd(&lab.project);
        command.env_clear();
        for (name, value) in &lab.env {
            command.env(name, value);
        }
        let size = PtySize { rows: ROWS, cols: COLUMNS, pixel_width: 0, pixel_height: 0 };
        let pty = native_pty_system().openpty(size).unwrap();
        let child = pty.slave.spawn_command(command).unwrap();
        let output = Arc::new(Mutex::new(Vec::new()));
        let reader = collect_in_background(pty.master.try_clone_reader().unwrap(), output.clone());
        Self { child, keyboard: pty.master.take_writer().unwrap(), output, reader }
    }

    fn screen(&self) -> String {
        let output = self.output.lock().unwrap().clone();
        render(&output)
    }

    /// Waits until the text is on the screen.
    #[track_caller]
    pub fn shows(&self, text: &str) {
        eventually(text, || self.screen().contains(text));
    }

    /// Waits until the pattern is on the screen, and returns what its first group matched.
    #[track_caller]
    pub fn shows_match(&self, pattern: &str) -> String {
        let regex = Regex::new(pattern).unwrap();
        let mut group = None;
        eventually(pattern, || {
            group = regex.captures(&self.screen()).map(|groups| groups[1].to_owned());
            group.is_some()
        });
        group.unwrap()
    }

    pub fn types(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Waits until daveloop has exited and all its output is read.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        eventually("daveloop leaves the terminal", || self.reader.is_finished());
        let status = self.child.wait().unwrap().exit_code();
        Finished { status, output: self.output.lock().unwrap().clone() }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}

impl Finished {
    /// What is left on the screen.
    pub fn screen(&self) -> String {
        render(&self.output)
    }
}

fn collect_in_background(mut source: Box<dyn Read + Send>, output: Arc<Mutex<Vec<u8>>>) -> JoinHandle<()> {
    thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = source.read(&mut buffer) {
            output.lock().unwrap().extend_from_slice(&buffer[..count]);
        }
    })
}

fn render(output: &[u8]) -> String {
    let mut parser = vt100::Parser::new(ROWS.try_into().unwrap(), COLUMNS.try_into().unwrap(), 0);
    parser.process(output);
    let rows: Vec<_> = parser.screen().rows(0, COLUMNS).map(|row| row.trim_end().to_owned()).collect();
    rows.join("\n").trim_end().into()
}
