//! Extracts the corrected code from a reply, which may also contain the error, a command, an excerpt or a first draft.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use super::block_name;
use super::blocks::{ReplyBlock, blocks, has_outer_fence};
use super::edits::EditedFiles;
use super::program::ScriptProgram;
use super::silencing::is_same_code;
use super::similarity::similarity;
use crate::model::text;

/// Text that is less similar to a file than this counts as its code only if the reply clearly presents it as code.
const MIN_SIMILARITY: f32 = 0.3;

/// Returns `current` updated with the code in the reply, or the reason why the reply cannot be used.
pub fn edits(reply: &str, program: &ScriptProgram, current: &EditedFiles) -> Result<EditedFiles, String> {
    // A local model's output can include its runner's spinner and the model's reasoning.
    let reply = if reply.contains('\x1b') { text::clean(reply) } else { reply.into() };
    let reply = without_thinking(&reply);

    let mut edits = current.clone();
    match &program.main {
        Some(main) => {
            let code = whole_program(reply, program.version(current, main))
                .ok_or("the reply did not contain the whole program")?;
            edits.insert(main.clone(), code);
        }
        None => edits.extend(named_files(reply, program, current)?),
    }
    Ok(edits)
}

fn without_thinking(reply: &str) -> &str {
    if let Some(thinking) = reply.trim_start().strip_prefix("<think>")
        && let Some((_, answer)) = thinking.split_once("</think>")
    {
        return answer;
    }
    reply
}

/// Returns the new version of each file that a block in the reply names. Used when a folder is being repaired.
fn named_files(reply: &str, program: &ScriptProgram, current: &EditedFiles) -> Result<EditedFiles, String> {
    let blocks = blocks(reply);
    let mut codes_by_file = BTreeMap::<&str, Vec<&str>>::new();
    for block in &blocks {
        if let Some(name) = block_name::file_for(block, program, current) {
            codes_by_file.entry(name).or_default().push(&block.code);
        }
    }
    if codes_by_file.is_empty() {
        return Err("the reply did not contain a code block labelled with a file name".into());
    }

    let mut edits = EditedFiles::new();
    for (name, codes) in codes_by_file {
        if !stays_inside_folder(name) || !program.may_write(name) {
            return Err(format!("{name} is not a source file inside the program's folder"));
        }
        if let Some(version) = final_version(codes, program.version(current, name)) {
            edits.insert(name.into(), version.code.into());
        }
    }
    Ok(edits)
}

fn stays_inside_folder(name: &str) -> bool {
    let only_descends = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
    only_descends && !name.contains(['\\', '~', ':'])
}

/// Text that may be the new version of a file.
#[derive(Clone, Copy)]
struct CandidateCode<'a> {
    code: &'a str,
    /// The similarity to the file's old version.
    similarity: f32,
}

impl<'a> CandidateCode<'a> {
    fn new(code: &'a str, old: &str) -> Self {
        Self { code, similarity: similarity(old, code) }
    }

    /// Whether this candidate is at least nearly as similar to the old version as `other` is, and nearly as long.
    fn is_comparable_to(&self, other: &Self) -> bool {
        self.similarity >= other.similarity * 0.75 && self.code.lines().count() * 5 >= other.code.lines().count() * 4
    }
}

/// The new version of a single file: one of the reply's blocks, or the reply itself.
fn whole_program(reply: &str, old: &str) -> Option<String> {
    let blocks = blocks(reply);
    let codes = blocks.iter().filter(|block| !is_not_a_program(block, old)).map(|block| block.code.as_str()).collect();
    let fenced = final_version(codes, old);

    // An unfenced program can contain a fence, so the whole reply is a candidate too.
    let bare_code = without_prose(reply, old);
    let bare = CandidateCode::new(&bare_code, old);
    let bare_is_code = bare.similarity >= MIN_SIMILARITY && !has_outer_fence(bare.code);
    if bare_is_code && fenced.is_none_or(|fenced| bare.similarity >= fenced.similarity) {
        return Some(bare_code);
    }
    fenced.map(|fenced| fenced.code.to_owned())
}

/// Whether the block is a snippet, a diff, a command or output, rather than a version of the program.
fn is_not_a_program(block: &ReplyBlock, old: &str) -> bool {
    let is_short = block.code.lines().count() * 2 < old.lines().count();
    let is_snippet = is_short && block.is_introduced_with(&["replace", "change"]);
    is_snippet || block.is_diff() || (block.is_command_or_output() && similarity(old, &block.code) < MIN_SIMILARITY)
}

/// Returns the last of `codes` that is comparable to the one most similar to `old`. This skips drafts and excerpts.
fn final_version<'a>(mut codes: Vec<&'a str>, old: &str) -> Option<CandidateCode<'a>> {
    // If any block has changes, the unchanged blocks only quote the old version.
    if codes.iter().any(|code| !is_same_code(old, code)) {
        codes.retain(|code| !is_same_code(old, code));
    }
    let candidates: Vec<_> = codes.into_iter().map(|code| CandidateCode::new(code, old)).collect();
    let closest = candidates.iter().max_by(|first, second| first.similarity.total_cmp(&second.similarity))?;
    candidates.iter().rfind(|candidate| candidate.is_comparable_to(closest)).copied()
}

/// Returns `reply` without the sentences before and after its code.
fn without_prose(reply: &str, old: &str) -> String {
    let mut lines: Vec<_> = reply.lines().skip_while(|line| is_prose(line, old)).collect();
    while lines.last().is_some_and(|line| is_prose(line, old)) {
        lines.pop();
    }
    lines.join("\n") + "\n"
}

/// Whether the line is blank, or reads as a sentence and is neither an assignment nor from the old program.
fn is_prose(line: &str, old: &str) -> bool {
    let is_sentence = line.starts_with(char::is_uppercase) && line.ends_with(['.', ':', '!']) && line.contains(' ');
    line.trim().is_empty() || (is_sentence && !line.contains(" = ") && !old.contains(line))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "import math\nprint(math.pie)\n";
    const NEW: &str = "import math\nprint(math.pi)\n";

    fn extracted(reply: &str) -> Result<String, String> {
        edits(reply, &ScriptProgram::from_stdin(OLD.into()).unwrap(), &EditedFiles::new())
            .map(|edits| edits["program"].clone())
    }

    #[test]
    fn the_program_is_found_among_other_blocks() {
        for reply in [
            format!("The error:\n```\nAttributeError\n```\nFixed:\n```py\n{NEW}```\nRun it:\n```sh\npython a.py\n```"),
            format!("Before:\n```\n{OLD}```\nAfter:\n~~~\n{NEW}~~~"),
            format!("1. Use this:\n   ```python\n   {}```", NEW.replace('\n', "\n   ")),
            format!("```python\n{NEW}"),
            NEW.into(),
            format!("The name was wrong.\n\n{NEW}\nThat should do it."),
            format!("```python\n{}```\nNo. Final version:\n```python\n{NEW}```", OLD.replace("pie", "pies")),
            format!("```diff\n import math\n-print(math.pie)\n+print(math.pi)\n```\n```python\n{NEW}```"),
            format!("```python\n{NEW}```\nThe key line:\n```python\nprint(math.pi)\n```"),
            format!("<think>\nA typo.\n</think>\nHere is the program:\n\n{NEW}"),
            format!("\x1b[?25lHere it is: ```python\n{}```", NEW.trim_end()),
            format!("```\n{}  # typo\n```\nFixed:\n```\n{NEW}```", OLD.trim_end()),
        ] {
            assert_eq!(extracted(&reply).as_deref(), Ok(NEW), "{reply}");
        }
    }

    #[test]
    fn a_fence_inside_the_code_does_not_end_it() {
        for inner in ["```sh", "```"] {
            let code = format!("\"\"\"Usage:\n{inner}\nrun\n```\n\"\"\"\n{NEW}");
            assert_eq!(extracted(&format!("```python\n{code}```\nDone.")).as_ref(), Ok(&code));
            assert_eq!(extracted(&code), Ok(code));
        }
    }

    #[test]
    fn a_sentence_names_a_file_unless_it_says_how_to_run_it() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a.py", "main.sh"] {
            std::fs::write(folder.path().join(name), OLD).unwrap();
        }
        let program = ScriptProgram::open(folder.path()).unwrap();
        let from_above = format!("{}/a.py", folder.path().file_name().unwrap().display());
        for label in [
            "Here is the corrected `a.py` file:",
            "**a.py** (fixed)",
            "In `a.py`, use `math.pi`:",
            "Here is the new a.py.",
            &from_above,
        ] {
            let reply = format!("{label}\n```python\n{NEW}```\nTo check, run main.sh:\n```sh\nsh main.sh\n```");
            assert_eq!(
                edits(&reply, &program, &EditedFiles::new()),
                Ok([("a.py".into(), NEW.into())].into()),
                "{label}"
            );
        }
    }

    #[test]
    fn prose_is_not_run() {
        assert!(
            extracted("Sorry, but I would need to know a good deal more before I could help you with that.").is_err()
        );
    }

    #[test]
    fn a_mention_of_a_file_does_not_overwrite_it() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.py"), OLD).unwrap();
        std::fs::write(folder.path().join("data.csv"), "x\n1\n2\n").unwrap();
        let program = ScriptProgram::open(folder.path()).unwrap();
        for (above, quoted) in [
            ("The first rows of `data.csv` are fine:", "x\n1"),
            ("The key change is using `math.pi`:", "print(math.pi)"),
            ("Now `python a.py` prints:", "3.14"),
            ("The error comes from `a.py`:", "AttributeError: module math has no attribute pie"),
            ("So a.py now ends with:", "print(math.pi)"),
        ] {
            let reply = format!("```python a.py\n{NEW}```\n{above}\n```\n{quoted}\n```");
            assert_eq!(
                edits(&reply, &program, &EditedFiles::new()),
                Ok([("a.py".into(), NEW.into())].into()),
                "{above}"
            );
        }
    }
}
