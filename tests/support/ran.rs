//! What a finished process left, with assertions that can be chained.

use std::process::Output;

use serde_json::Value;

#[derive(Debug)]
pub struct Ran {
    /// -1 if a signal ended the process.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks that the text is on stdout or on stderr.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(said, "never says {text:?}:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks that the text is neither on stdout nor on stderr.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        let said = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(!said, "says {text:?}:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks the `--json` line and the exit status against "outcome" or "outcome/proof", and returns that line.
    #[track_caller]
    pub fn ends(self, wanted: &str, iterations: u32) -> Value {
        let result = self.lines().pop().unwrap_or_default();
        let outcome = result["outcome"].as_str().unwrap_or_default();
        let ending = match result["proof"].as_str() {
            Some(proof) => format!("{outcome}/{proof}"),
            None => outcome.to_owned(),
        };
        assert_eq!(ending, wanted, "{}", self.stderr);
        assert_eq!(result["iterations"], iterations, "{}", self.stderr);
        self.exits(if outcome == "resolved" { 0 } else { 1 });
        result
    }

    /// Reads stdout as lines of JSON.
    pub fn lines(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The outcome of each `--json` line.
pub fn outcomes(results: &[Value]) -> Vec<&str> {
    results.iter().map(|result| result["outcome"].as_str().unwrap()).collect()
}

/// A field of a JSON object. Indexing gives `null` for a missing field, so use this to check that a field is `null`.
#[track_caller]
pub fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    let Some(value) = object.get(name) else { panic!("there is no field {name:?} in {object}") };
    value
}

/// The values of these fields, as a JSON array. Each field must exist.
#[track_caller]
pub fn fields(object: &Value, names: &[&str]) -> Value {
    let mut values = Vec::new();
    for name in names {
        values.push(field(object, name).clone());
    }
    values.into()
}
