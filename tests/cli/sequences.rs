//! Through any sequence of runs, edits, undos and resumes, each line that the user wrote is in the tree or in a copy
//! that a result has named.

use std::collections::BTreeSet;

use crate::support::*;

const FILES: [&str; 3] = ["a", "dir/b", "dir/new"];
const LINES: usize = 6;

struct World {
    lab: Lab,
    random: fastrand::Rng,
    /// How many lines have been written, by anybody. It makes each one unique.
    written: usize,
    /// All that daveloop has printed.
    said: String,
    history: Vec<String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let mut lab = Lab::new(&[]);
        let text: String = (1..=LINES).map(|number| format!("line {number}\n")).collect();
        lab.commit(&[("a", &text), ("dir/b", &text)]).write("../mine", "");
        lab.set("DAVELOOP_AGENT_COMMAND", "sh ../agent");
        Self { lab, random: fastrand::Rng::with_seed(seed), written: 0, said: String::new(), history: Vec::new() }
    }

    /// A line of shell that replaces a line of some file, or adds one. Nobody replaces a line of the user's.
    fn edit_by(&mut self, author: &str) -> String {
        self.written += 1;
        let text = format!("{author}-{}.", self.written);
        let file = self.random.choice(FILES).unwrap();
        let line = self.random.usize(1..=LINES);
        let change = if self.random.bool() { "print text; if (/^mine/) print" } else { "print; print text" };
        let program = format!("NR == {line} {{ {change}; next }} {{ print }} END {{ if (NR < {line}) print text }}");
        let note = if author == "mine" { format!("; echo {text} >> ../mine") } else { String::new() };
        format!("touch {file}; awk -v text={text} '{program}' {file} > ../new; cat ../new > {file}{note}")
    }

    /// Has the agent edit two lines, and perhaps has the user save once while its reproduction runs.
    fn prepare_turn(&mut self) {
        let edits = format!("{}; {}", self.edit_by("agent"), self.edit_by("agent"));
        let is_fixed = format!("grep -rq agent-{}. a dir", self.written);
        let save = self.edit_by("mine");
        let moment = self.random.choice(["false".into(), is_fixed.clone(), format!("! {is_fixed}")]).unwrap();
        let save_once = format!("if {moment} && rm ../may-save; then {save}; fi; {is_fixed}");
        let signal = self.random.choice(["RESOLVED", "RESOLVED", "BLOCKED"]).unwrap();
        self.lab.write("../may-save", "").write("../repro", save_once);
        self.lab.write("../agent", format!("{edits}; echo 'REPRO: sh ../repro'; echo '[DAVELOOP:{signal}]'"));
    }

    fn run(&mut self, args: &[&str]) {
        let ran = self.lab.run(args);
        self.history.push(format!("{args:?} -> {}", ran.code));
        self.said += &(ran.stdout + &ran.stderr);
    }

    fn some_run(&mut self) -> String {
        let runs = self.lab.run(&["list", "--json"]).lines();
        self.random.choice(&runs).unwrap()["id"].as_str().unwrap().to_owned()
    }

    fn take_step(&mut self) {
        match self.random.u32(0..7) {
            0 => self.fix(&["a bug", "-m", "1"]),
            1 => self.fix(&["a bug", "another bug", "-m", "1"]),
            2 | 3 => {
                let edit = self.edit_by("mine");
                self.lab.sh(&edit).exits(0);
                self.history.push(edit);
            }
            4 => {
                let id = self.some_run();
                self.fix(&["resume", &id, "-m", "3"]);
            }
            choice => {
                let id = self.some_run();
                self.run(&["undo", &id, "--force"][..if choice == 5 { 2 } else { 3 }]);
            }
        }
    }

    fn fix(&mut self, args: &[&str]) {
        self.prepare_turn();
        self.run(args);
    }

    fn check(&self, seed: u64) {
        let words = self.said.split_whitespace().map(|word| word.trim_end_matches(['.', ',']));
        let named: BTreeSet<_> = words.filter(|word| word.contains("/replaced")).collect();
        let places = Vec::from_iter(named).join(" ");
        let found = self.lab.sh(&format!("grep -rh mine a dir {places}")).stdout;
        for line in self.lab.read("../mine").lines() {
            assert!(found.contains(line), "seed {seed} lost {line}:\n{}\n{}", self.history.join("\n"), self.said);
        }
    }
}

#[test]
fn no_line_of_the_users_is_ever_lost() {
    for seed in 0..16 {
        let mut world = World::new(seed);
        world.fix(&["a bug", "-m", "1"]);
        for _ in 0..14 {
            world.take_step();
            world.check(seed);
        }
        assert_ne!(world.lab.read("../mine"), "", "with seed {seed}, the user wrote no line that could be lost");
    }
}
