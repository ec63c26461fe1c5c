//! Determines which file in a folder a code block belongs to.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use super::blocks::ReplyBlock;
use super::edits::EditedFiles;
use super::languages;
use super::program::ScriptProgram;
use super::similarity::similarity;

/// If a file is only mentioned in a sentence, a block must be at least this similar to the file to replace it.
const MIN_SIMILARITY_IF_MENTIONED: f32 = 0.6;
/// A line of at most this many words above a block is a label, such as `a.py (fixed)`, rather than a sentence.
const MAX_LABEL_WORDS: usize = 3;

/// Returns the file that a block belongs to. The name can follow the fence's language, or be on the line above the
/// block or in its first line.
pub fn file_for<'a>(block: &'a ReplyBlock, program: &ScriptProgram, current: &EditedFiles) -> Option<&'a str> {
    let finder = FileNameFinder { block, program, current };
    // Try the most reliable places first.
    if let Some(name) = finder.after_fence() {
        return Some(name);
    }
    if let Some(name) = finder.alone_above() {
        return Some(name);
    }
    if let Some(name) = finder.in_first_line() {
        return Some(name);
    }
    finder.in_sentence_above()
}

struct FileNameFinder<'block, 'program> {
    block: &'block ReplyBlock,
    program: &'program ScriptProgram,
    current: &'program EditedFiles,
}

impl<'block> FileNameFinder<'block, '_> {
    /// Finds a name after the fence, as in `python a.py`, `python:a.py` or `python title="a.py"`.
    fn after_fence(&self) -> Option<&'block str> {
        let info = &self.block.info;
        // The name of a file that exists may have spaces in it.
        if let Some((_language, rest)) = info.split_once(' ')
            && self.exists(self.as_name(rest))
        {
            return Some(self.as_name(rest));
        }
        info.split([' ', ':']).map(|word| self.as_name(word)).find(|name| self.could_be_file(name))
    }

    fn alone_above(&self) -> Option<&'block str> {
        match self.words_above()[..] {
            [name] if self.could_be_file(name) => Some(name),
            _ => None,
        }
    }

    /// Finds a name in a comment on the first line, as in `# a.py` or `// a.js`.
    fn in_first_line(&self) -> Option<&'block str> {
        let name = self.block.code.lines().next()?.trim_start_matches(['#', '/', ' ']);
        self.exists(name).then_some(name)
    }

    /// Finds a name in the sentence above: a new file at its end, or else the mentioned file most similar to the block.
    fn in_sentence_above(&self) -> Option<&'block str> {
        if self.block.is_diff() || self.block.is_command_or_output() {
            return None;
        }
        let words = self.words_above();
        if let Some(&last) = words.last()
            && !self.exists(last)
            && languages::is_code(last)
        {
            return Some(last);
        }
        // A sentence may mention a file in passing, and the block may be only an excerpt.
        let is_label = words.len() <= MAX_LABEL_WORDS;
        words
            .into_iter()
            .filter(|name| self.exists(name) && !self.only_quotes(name))
            .filter(|name| is_label || self.similarity_to(name) >= MIN_SIMILARITY_IF_MENTIONED)
            .max_by(|first, second| self.similarity_to(first).total_cmp(&self.similarity_to(second)))
    }

    fn words_above(&self) -> Vec<&'block str> {
        self.block.above.split_whitespace().map(|word| self.as_name(word)).filter(|word| !word.is_empty()).collect()
    }

    /// Converts `word` to a path relative to the program's folder. The model may have prefixed the folder's own name.
    fn as_name(&self, word: &'block str) -> &'block str {
        let name = strip_markup(word);
        let folder = self.program.folder.as_deref().and_then(Path::file_name).and_then(OsStr::to_str);
        if let Some(rest) = name.strip_prefix(folder.unwrap_or_default())
            && let Some(below) = rest.strip_prefix('/')
            && self.exists(below)
            && !self.exists(name)
        {
            return below;
        }
        name
    }

    fn exists(&self, name: &str) -> bool {
        self.program.has_text_in(name)
    }

    fn could_be_file(&self, word: &str) -> bool {
        let has_extension =
            word.rsplit_once('.').is_some_and(|(_, extension)| extension.starts_with(char::is_alphabetic));
        self.exists(word) || word.contains('/') || has_extension
    }

    /// Whether every line of the block is in the file already.
    fn only_quotes(&self, name: &str) -> bool {
        let lines_in_file: HashSet<_> = self.program.version(self.current, name).lines().collect();
        self.block.code.lines().all(|line| lines_in_file.contains(line))
    }

    fn similarity_to(&self, name: &str) -> f32 {
        similarity(self.program.version(self.current, name), &self.block.code)
    }
}

/// Strips a `key=` prefix, and the quotes, Markdown and punctuation around a name.
fn strip_markup(word: &str) -> &str {
    let value = word.rsplit('=').next().unwrap_or(word);
    value
        .trim_start_matches(['`', '*', '"', '\'', '#', '('])
        .trim_end_matches(['`', '*', '"', '\'', ':', ',', ')', '.'])
        .trim_start_matches("./")
}
