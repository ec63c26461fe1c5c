//! The functions that coverage points at as the likely place of a bug.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// The result of one search for suspects. `functions` is empty if the search failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Suspects {
    /// The most suspect function comes first.
    pub functions: Vec<Suspect>,
    pub failing_tests: u32,
    pub passing_tests: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspect {
    pub name: String,
    /// The path from the root of the working tree.
    pub file: String,
    /// The function's most suspect line.
    pub line: u32,
    /// How many of the failing tests run that line.
    pub failing: u32,
    /// How many of the passing tests run that line.
    pub passing: u32,
    /// Some of its calls in a failing test, such as `add(a=2, b=3) returned -1`, with secrets masked.
    pub calls: Vec<String>,
}

impl Display for Suspect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({}:{})", self.name, self.file, self.line)
    }
}
