//! The positions of tests and module ends in a file, in a form that is the same for every language.

use std::ops::Range;

/// The position of a test or of a module's end. Offsets are in bytes.
pub enum Marker {
    /// A test, or a setting that decides which tests run.
    Test { module: ModulePath, span: Range<usize> },
    /// The end of a module, where tests can be inserted. The top module needs none, because it ends with the text.
    ModuleEnd { module: ModulePath, at: usize },
}

impl Marker {
    pub fn top_level_test(span: Range<usize>) -> Self {
        Self::Test { module: ModulePath::top(), span }
    }

    pub fn span(&self) -> Range<usize> {
        match self {
            Self::Test { span, .. } => span.clone(),
            Self::ModuleEnd { at, .. } => *at..*at,
        }
    }
}

/// The path of a part of a file that tests must stay inside: an inline module in Rust, or a table in a manifest.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModulePath(Vec<String>);

impl ModulePath {
    /// The file itself.
    pub fn top() -> Self {
        Self(Vec::new())
    }

    pub fn child(&self, name: &str) -> Self {
        let Self(mut path) = self.clone();
        path.push(name.into());
        Self(path)
    }

    pub fn depth(&self) -> usize {
        let Self(path) = self;
        path.len()
    }
}
