//! Reads test results from what runners print.

use super::unittest::Unittest;
use crate::model::results::{MOST_TESTS, Results, Status, Tally};

/// One runner's way of printing.
pub trait Format {
    fn line(&mut self, line: &str, found: &mut Found);

    fn end(&mut self, _found: &mut Found) {}
}

#[derive(Default)]
pub struct Found {
    pub results: Results,
    /// The runner's own frame was seen. Without it, lines that look like results are a coincidence.
    pub framed: bool,
    /// Tests named since the last summary line.
    named: Tally,
}

impl Found {
    pub fn record(&mut self, id: &str, status: Status) {
        self.named.count(status);
        self.results.record(id, status);
    }

    /// A summary line. What it counts beyond the tests named so far ran without a name.
    pub fn summary(&mut self, total: Tally) {
        self.framed = true;
        self.results.unnamed = self.results.unnamed.plus(total.minus(std::mem::take(&mut self.named)));
    }
}

pub struct Console(Vec<(Box<dyn Format>, Found)>);

impl Default for Console {
    fn default() -> Self {
        let formats: [Box<dyn Format>; 7] = [
            Box::new(Pytest),
            Box::<Unittest>::default(),
            Box::<Cargo>::default(),
            Box::<Go>::default(),
            Box::<Tap>::default(),
            Box::<NodeSpec>::default(),
            Box::new(Sympy),
        ];
        Self(formats.into_iter().map(|format| (format, Found::default())).collect())
    }
}

impl Console {
    pub fn line(&mut self, line: &str) {
        self.0.iter_mut().for_each(|(format, found)| format.line(line, found));
    }

    /// The results of every runner that took part, together.
    pub fn finish(mut self) -> Option<Results> {
        self.0.iter_mut().for_each(|(format, found)| format.end(found));
        self.0.into_iter().filter(|(_, found)| found.framed).map(|(_, found)| found.results).reduce(|mut all, more| {
            more.exact.iter().for_each(|(id, status)| all.record(id, *status));
            Results { unnamed: all.unnamed.plus(more.unnamed), cut_short: all.cut_short || more.cut_short, ..all }
        })
    }
}

/// The number before `word`, as in "3 passed".
fn counted(line: &str, word: &str) -> u32 {
    let words: Vec<_> = line.split([' ', ',', ';']).collect();
    words.windows(2).find(|pair| pair[1] == word).and_then(|pair| pair[0].parse().ok()).unwrap_or(0)
}

/// For a pytest that the environment does not reach, as in a container.
struct Pytest;

impl Format for Pytest {
    fn line(&mut self, line: &str, found: &mut Found) {
        if let Some(id) = line.strip_prefix("FAILED ").filter(|id| id.contains("::")) {
            return found.record(id.split(" - ").next().unwrap_or(id), Status::Failed);
        }
        let bare = line.trim_matches(['=', ' ']);
        let is_summary = bare.starts_with(|char: char| char.is_ascii_digit())
            && bare
                .split(' ')
                .nth(1)
                .is_some_and(|word| ["passed", "failed", "skipped"].contains(&word.trim_end_matches(',')))
            && bare.split_once(" in ").is_some_and(|(_, time)| {
                time.split(' ').next().is_some_and(|it| it.contains('.') && it.ends_with('s'))
            });
        if is_summary {
            let skipped = counted(bare, "skipped").saturating_add(counted(bare, "xfailed"));
            found.summary(Tally { passed: counted(bare, "passed"), failed: counted(bare, "failed"), skipped });
        }
    }
}

#[derive(Default)]
struct Cargo {
    /// A test binary has begun and not given its summary.
    running: bool,
    /// Past `failures:`, where the tests' own output is repeated.
    replaying: bool,
}

impl Format for Cargo {
    fn line(&mut self, line: &str, found: &mut Found) {
        let begins = |line: &str| {
            line.strip_prefix("running ")?.trim_end_matches('s').strip_suffix(" test")?.parse::<u32>().ok()
        };
        // A binary that exits early never gives its summary, so cargo's own words must do as the frame.
        found.framed |= line.starts_with("     Running ") && line.contains("deps") && line.ends_with(')');
        if line.starts_with("test result: ") {
            *self = Self::default();
            found.summary(Tally {
                passed: counted(line, "passed"),
                failed: counted(line, "failed"),
                skipped: counted(line, "ignored"),
            });
        } else if begins(line).is_some() && !self.replaying {
            found.results.cut_short |= std::mem::replace(&mut self.running, true);
        } else if self.running && !self.replaying {
            self.test_line(line, found);
        }
    }

    fn end(&mut self, found: &mut Found) {
        found.results.cut_short |= self.running;
    }
}

impl Cargo {
    fn test_line(&mut self, line: &str, found: &mut Found) {
        if line == "failures:" {
            self.replaying = true;
        } else if let Some(name) = line.strip_suffix(" --- FAILED") {
            found.record(name, Status::Failed);
        } else if let Some((name, verdict)) = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... ")) {
            let name = name.trim_end_matches(" - should panic");
            match verdict.split([',', ' ']).next() {
                Some("ok") => found.record(name, Status::Passed),
                Some("FAILED") => found.record(name, Status::Failed),
                Some("ignored") => found.record(name, Status::Skipped),
                _ => {}
            }
        }
    }
}

/// Test names repeat between packages, and the package is named only after its tests.
#[derive(Default)]
struct Go(Vec<(String, Status)>);

impl Format for Go {
    fn line(&mut self, line: &str, found: &mut Found) {
        if line.starts_with("{\"Time\"") {
            let event: serde_json::Value = serde_json::from_str(line).unwrap_or_default();
            return event["Output"].as_str().into_iter().for_each(|output| self.line(output.trim_end(), found));
        }
        if let Some((verdict, rest)) = line.trim_start().strip_prefix("--- ").and_then(|rest| rest.split_once(": ")) {
            let status = [("PASS", Status::Passed), ("FAIL", Status::Failed), ("SKIP", Status::Skipped)]
                .into_iter()
                .find(|it| it.0 == verdict);
            let name = rest.rsplit_once(" (").map_or(rest, |(name, _)| name);
            self.0.extend(status.filter(|_| self.0.len() < MOST_TESTS).map(|(_, status)| (name.to_owned(), status)));
        } else if let Some(rest) = line.strip_prefix("ok  \t").or_else(|| line.strip_prefix("FAIL\t")) {
            let package = rest.split_whitespace().next().unwrap_or_default();
            // A package that says only "ok" was not run verbosely, so nothing is known of its tests.
            found.framed |= !self.0.is_empty() || rest.contains("[no tests to run]") || rest.contains("[build failed]");
            self.0.drain(..).for_each(|(name, status)| found.record(&format!("{package}::{name}"), status));
        }
    }
}

/// node counts a file as a test when it fails to load, has no tests, or exits early.
pub fn is_file(name: &str) -> bool {
    let is_script = [".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"].iter().any(|ending| name.ends_with(ending));
    is_script && (!name.contains(' ') || std::path::Path::new(name).is_absolute())
}

/// TAP, which is also what `node --test` prints into a pipe up to version 22.
#[derive(Default)]
struct Tap {
    /// Held back until it is clear that it is a test and not a group of them.
    last: Option<(String, Status)>,
}

impl Format for Tap {
    fn line(&mut self, line: &str, found: &mut Found) {
        let bare = line.trim_start();
        let is_plan = line.strip_prefix("1..").is_some_and(|count| count.parse::<u32>().is_ok());
        found.framed |= is_plan || line.starts_with("TAP version ");
        if bare == "type: 'suite'" {
            self.last = None;
        }
        let (rest, status) = match (bare.strip_prefix("ok "), bare.strip_prefix("not ok ")) {
            (Some(rest), _) => (rest, Status::Passed),
            (_, Some(rest)) => (rest, Status::Failed),
            _ => return,
        };
        if rest.starts_with(|char: char| char.is_ascii_digit()) {
            self.end(found);
            let (name, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
            let name = name.split_once(' ').map_or(name, |(_, name)| name.trim_start_matches("- "));
            let skipped = ["SKIP", "TODO"].iter().any(|word| directive.to_uppercase().starts_with(word));
            self.last = (!is_file(name)).then(|| (name.into(), if skipped { Status::Skipped } else { status }));
        }
    }

    fn end(&mut self, found: &mut Found) {
        self.last.take().into_iter().for_each(|(name, status)| found.record(&name, status));
    }
}

/// `node --test` from version 23, and with `--test-reporter=spec`.
#[derive(Default)]
struct NodeSpec {
    /// Groups that have opened; each closes with a line like a test's.
    groups: Vec<String>,
}

impl Format for NodeSpec {
    fn line(&mut self, line: &str, found: &mut Found) {
        let bare = line.trim_start();
        // After the summary, failures are only repeated.
        if bare.is_ascii() || found.framed {
            return;
        }
        found.framed = line.starts_with("ℹ tests ");
        let Some((mark, rest)) = bare.split_once(' ') else { return };
        let (name, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
        let name = name.rsplit_once(" (").filter(|(_, time)| time.ends_with("ms)")).map_or(name, |(name, _)| name);
        match mark {
            _ if self.groups.pop_if(|group| group == name).is_some() || is_file(name) => {}
            "▶" if self.groups.len() < 64 => self.groups.push(name.into()),
            "✔" | "✖" | "﹣" | "⚠" if !directive.is_empty() => found.record(name, Status::Skipped),
            "✔" => found.record(name, Status::Passed),
            "✖" => found.record(name, Status::Failed),
            _ => {}
        }
    }
}

/// SymPy's own `bin/test --verbose`, which its SWE-bench tasks use.
struct Sympy;

impl Format for Sympy {
    fn line(&mut self, line: &str, found: &mut Found) {
        found.framed |= line.starts_with('=') && line.contains(" test process starts ");
        let mut words = line.split_whitespace();
        let Some(name) = words.next().filter(|name| found.framed && name.starts_with("test_")) else { return };
        match words.next() {
            Some("ok" | "X") => found.record(name, Status::Passed),
            Some("F" | "E") => found.record(name, Status::Failed),
            Some("f") => found.record(name, Status::Expected),
            _ => found.record(name, Status::Skipped),
        }
    }
}
