//! What is looked for in a file, whatever its language.

use std::ops::Range;

/// A place in a text. Positions are in bytes.
pub enum Landmark {
    /// A test, or a setting that decides which tests run.
    Test { module: Module, span: Range<usize> },
    /// Where a module can be given more tests. The top module needs none: it ends where the text does.
    ModuleEnd { module: Module, at: usize },
}

impl Landmark {
    pub fn top_level_test(span: Range<usize>) -> Self {
        Self::Test { module: Module::top(), span }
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
pub struct Module(Vec<String>);

impl Module {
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
