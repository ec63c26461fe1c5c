//! Tells which file of a folder a code block is for.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use super::blocks::Block;
use super::edits::Edits;
use super::languages;
use super::likeness::likeness;
use super::program::Program;

/// A block that replaces a file on the strength of a sentence must be this much like it.
const MENTIONED_LIKENESS: f32 = 0.6;
/// So few words above a block are a label, such as `a.py (fixed)`, and not a sentence.
const LONGEST_LABEL: usize = 3;

/// The file that a block is for, named after its language, on the line above or in its first line.
pub fn file_for<'a>(block: &'a Block, program: &Program, current: &Edits) -> Option<&'a str> {
    let clues = Clues { block, program, current };
    // The surer clues come first.
    if let Some(name) = clues.after_fence() {
        return Some(name);
    }
    if let Some(name) = clues.alone_above() {
        return Some(name);
    }
    if let Some(name) = clues.in_first_line() {
        return Some(name);
    }
    clues.in_sentence_above()
}

struct Clues<'block, 'program> {
    block: &'block Block,
    program: &'program Program,
    current: &'program Edits,
}

impl<'block> Clues<'block, '_> {
    /// As in `python a.py`, `python:a.py` or `python title="a.py"`.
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

    /// As in `# a.py` or `// a.js`.
    fn in_first_line(&self) -> Option<&'block str> {
        let name = self.block.code.lines().next()?.trim_start_matches(['#', '/', ' ']);
        self.exists(name).then_some(name)
    }

    /// A new file at the end of the sentence, or else the mentioned file that the block is most like.
    fn in_sentence_above(&self) -> Option<&'block str> {
        if self.block.is_diff() || self.block.is_about_running() {
            return None;
        }
        let words = self.words_above();
        if let Some(&last) = words.last()
            && !self.exists(last)
            && languages::is_code(last)
        {
            return Some(last);
        }
        // In a sentence, a name may be only a mention, and the block only an excerpt.
        let is_label = words.len() <= LONGEST_LABEL;
        words
            .into_iter()
            .filter(|name| self.exists(name) && !self.only_quotes(name))
            .filter(|name| is_label || self.likeness_to(name) >= MENTIONED_LIKENESS)
            .max_by(|first, second| self.likeness_to(first).total_cmp(&self.likeness_to(second)))
    }

    fn words_above(&self) -> Vec<&'block str> {
        self.block.above.split_whitespace().map(|word| self.as_name(word)).filter(|word| !word.is_empty()).collect()
    }

    /// `word` as a path from the program's folder, though the model may count from the folder above.
    fn as_name(&self, word: &'block str) -> &'block str {
        let name = without_marks(word);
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
        let has_ending = word.rsplit_once('.').is_some_and(|(_, ending)| ending.starts_with(char::is_alphabetic));
        self.exists(word) || word.contains('/') || has_ending
    }

    /// Whether every line of the block is in the file already.
    fn only_quotes(&self, name: &str) -> bool {
        let lines_in_file: HashSet<_> = self.program.version(self.current, name).lines().collect();
        self.block.code.lines().all(|line| lines_in_file.contains(line))
    }

    fn likeness_to(&self, name: &str) -> f32 {
        likeness(self.program.version(self.current, name), &self.block.code)
    }
}

/// Takes off a `key=`, and the quotes, Markdown and punctuation around a name.
fn without_marks(word: &str) -> &str {
    let value = word.rsplit('=').next().unwrap_or(word);
    value
        .trim_start_matches(['`', '*', '"', '\'', '#', '('])
        .trim_end_matches(['`', '*', '"', '\'', ':', ',', ')', '.'])
        .trim_start_matches("./")
}
