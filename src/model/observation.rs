//! What daveloop's hooks see inside a command while it runs. A hook writes each observation as a line of JSON.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
pub enum Observation {
    Uses {
        runtime: Runtime,
    },
    /// A test has ended. The tests of one process are in the order in which they ran.
    Test {
        id: String,
        failed: bool,
    },
    /// How many of the passing and of the failing tests ran one line.
    Line {
        function: FunctionPlace,
        line: u32,
        passed: u32,
        failed: u32,
    },
    /// One call of a function in a failing test.
    Call(RecordedCall),
}

/// Something that a command uses, and that a hook can act on.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runtime {
    Python,
    PythonThreads,
    /// pytest or unittest.
    PythonTests,
    Node,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct FunctionPlace {
    /// The absolute path at which the command saw the file.
    pub file: PathBuf,
    pub line: u32,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct RecordedCall {
    pub function: FunctionPlace,
    pub arguments: Vec<(String, RecordedValue)>,
    /// `None` if the call did not return.
    pub result: Option<RecordedValue>,
    #[serde(default)]
    pub raised: bool,
}

/// A value of the running program. It is unmasked, and may be a secret.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub enum RecordedValue {
    /// A number or a similar value, as the program's language writes it.
    Literal {
        literal: String,
    },
    Text {
        text: String,
        is_bytes: bool,
    },
    /// The first items of a list or a set that has `length` of them.
    Items {
        #[serde(rename = "type")]
        type_name: String,
        items: Vec<Self>,
        length: usize,
    },
    /// The first entries of a dictionary, or attributes of an object, that has `length` of them.
    Fields {
        #[serde(rename = "type")]
        type_name: String,
        fields: Vec<(Self, Self)>,
        length: usize,
    },
}
