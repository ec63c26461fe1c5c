//! What a person sees, on an emulated terminal of 80 columns.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::sweep::{SIGN, clear, finds, fixes};
use crate::support::*;

struct Terminal {
    child: Box<dyn portable_pty::Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Arc<Mutex<Vec<u8>>>,
    reader: std::thread::JoinHandle<()>,
}

impl Terminal {
    fn start(lab: &Lab, args: &[&str]) -> Self {
        let size = portable_pty::PtySize { rows: 200, cols: 80, pixel_width: 0, pixel_height: 0 };
        let (pty, mut command) =
            (portable_pty::native_pty_system().openpty(size).unwrap(), portable_pty::CommandBuilder::new(BINARY));
        command.env_clear();
        lab.env.iter().for_each(|(name, value)| command.env(name, value));
        command.args(args);
        command.cwd(&lab.project);
        let (child, mut from) = (pty.slave.spawn_command(command).unwrap(), pty.master.try_clone_reader().unwrap());
        let output = Arc::new(Mutex::new(Vec::<u8>::new()));
        let (into, mut buffer) = (output.clone(), [0; 4096]);
        let reader = std::thread::spawn(move || {
            while let Ok(count @ 1..) = from.read(&mut buffer) {
                into.lock().unwrap().extend_from_slice(&buffer[..count]);
            }
        });
        Self { child, keyboard: pty.master.take_writer().unwrap(), output, reader }
    }

    fn shows(&self, text: &str) {
        eventually(text, || render(&self.output.lock().unwrap()).contains(text));
    }

    fn types(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// The exit status, and all that was written.
    fn finish(mut self) -> (u32, Vec<u8>) {
        let status = self.child.wait().unwrap().exit_code();
        self.reader.join().unwrap();
        (status, self.output.lock().unwrap().clone())
    }
}

fn render(output: &[u8]) -> String {
    let mut parser = vt100::Parser::new(200.try_into().unwrap(), 80.try_into().unwrap(), 0);
    parser.process(output);
    parser.screen().rows(0, 80).map(|row| row.trim_end().to_owned() + "\n").collect::<String>().trim_end().into()
}

fn snapshot(name: &str, lab: &Lab, args: &[&str]) {
    let screen = render(&Terminal::start(lab, args).finish().1);
    let changing = [
        (r"\d{8}_\d{6}", "YYYYMMDD_HHMMSS"),
        (r"(Directory +).*", "$1/project"),
        (r"\b\d+(\.\d)?s\b( +│)?", "1.0s"),
        (r"Committed \w+", "Committed 1234567"),
        (r"(Committed  +)\w+", "${1}1234567890"),
        (r"daveloop \d\S+", "daveloop VERSION"),
    ];
    insta::with_settings!({filters => changing.to_vec(), prepend_module_to_snapshot => false}, { insta::assert_snapshot!(name, screen) });
}

#[test]
fn a_refused_claim_and_a_proven_one() {
    let reasoning = say(
        "=== DAVELOOP REASONING ===\nKNOWN: 2 and 3 give -1\nUNKNOWN: why\nHYPOTHESIS: the operator is wrong, \
        which is a theory long enough that it has to be wrapped onto a second line\nNEXT ACTION: look\nWHY: cheap\n=====",
    );
    let first = vec![reasoning, sh("echo '# hm' >> calc.sh; echo oops; false"), say("[DAVELOOP:RESOLVED]"), cost(0.25)];
    let lab = Lab::new(&[first, solve()]);
    snapshot("fix", &lab, &[BUG, CHECK[0], CHECK[1]]);
}

#[test]
fn a_sweeps_dashboard() {
    let lab = Lab::new(&[finds(SIGN), fixes("REPRO: sh check.sh"), clear()]);
    snapshot("sweep", &lab, &["sweep"]);
}

#[test]
fn the_status_line_shows_progress_and_a_typed_line_steers_the_turn() {
    let lab = Lab::new(&[
        [vec![sh("until [ -e ../go ]; do sleep 0.1; done"), json!({"listen": "../heard"})], solve()].concat()
    ]);
    let mut terminal = Terminal::start(&lab, &[BUG]);
    terminal.shows("1/20 · 1s · $0.00 · Bash until [ -e ../go ]");
    terminal.types("try the minus\n");
    terminal.shows("You: try the minus");
    lab.write("../go", "");
    let (status, output) = terminal.finish();
    assert_eq!(
        (status, render(&output).matches("try the minus").count(), render(&output).contains("1/20 ·")),
        (0, 1, false)
    );
    contains(lab.read("../heard"), "try the minus");
}

#[test]
fn a_question_is_asked_at_the_terminal() {
    for (keys, status) in [("Zloty.\n", 0), ("\x04", 1), ("\x03", 130)] {
        let lab = Lab::new(&[ask(), solve()]);
        let mut terminal = Terminal::start(&lab, &[BUG]);
        terminal.shows("type your answer");
        terminal.types(keys);
        assert_eq!(terminal.finish().0, status);
        assert_eq!(lab.read("../script.json.log").contains("Zloty."), status == 0);
    }
}

#[test]
fn a_usage_limit_shows_a_countdown() {
    let lab = Lab::new(&[super::failures::usage_limit(1800)]);
    let mut terminal = Terminal::start(&lab, &[BUG]);
    terminal.shows("trying again in 29m");
    terminal.types("\x03");
    assert_eq!(terminal.finish().0, 130);
}

#[test]
fn outside_text_cannot_drive_the_terminal_and_no_color_is_honoured() {
    let escapes = "\x1b]0;owned\x07\x1b[31m\u{9b}77;77H";
    let mut lab =
        Lab::new(&[vec![say(escapes), write("note", escapes), say(&format!("{escapes}?\n[DAVELOOP:BLOCKED]"))]]);
    lab.set("NO_COLOR", "1");
    for args in [&[BUG, "-v", "--json", "--events"][..], &["show"], &["diff"], &["list", "--json"]] {
        let output = String::from_utf8(Terminal::start(&lab, args).finish().1).unwrap();
        ["\x1b]", "\u{9b}", "\x1b[3"].iter().for_each(|escape| lacks(&output, escape));
    }
    lacks(lab.run(&[BUG]).stdout, "\x1b");
    contains(lab.run(&[BUG, "--color", "always"]).stdout, "\x1b[");
}
