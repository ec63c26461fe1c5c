//! Takes corrected code from a reply, which may also quote the error, a command, an excerpt or a first try.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path};

use super::blocks::{Block, blocks, has_outer_fence};
use super::{Edits, Program, runner};
use crate::model::text;
use crate::proof::silencing::is_same_code;

/// Below this likeness to a file, text is taken for its code only if the reply plainly says so.
const LEAST_LIKENESS: f32 = 0.3;
/// A block that replaces a file on the strength of a sentence must be more like it still.
const MENTIONED_LIKENESS: f32 = 0.6;

/// `current`, with the reply's code in place. An error says why the reply is of no use.
pub fn edits(reply: &str, program: &Program, current: &Edits) -> Result<Edits, String> {
    // Local models bring their runner's spinner, and their own thinking.
    let reply = if reply.contains('\x1b') { text::clean(reply) } else { reply.into() };
    let reply =
        reply.trim_start().strip_prefix("<think>").and_then(|it| it.split_once("</think>")).map_or(&*reply, |it| it.1);
    let (blocks, mut edits) = (blocks(reply), current.clone());
    if let Some(main) = &program.main {
        let code = whole_program(reply, &blocks, program.version(current, main));
        edits.insert(main.clone(), code.ok_or("the reply held no whole program")?);
        return Ok(edits);
    }
    let mut named = BTreeMap::<_, Vec<_>>::new();
    for (name, block) in blocks.iter().filter_map(|block| Some((name_of(block, program, current)?, block))) {
        named.entry(name).or_default().push(block);
    }
    if named.is_empty() {
        return Err("the reply held no code block that names its file".into());
    }
    for (name, blocks) in named {
        let inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
            && !name.contains(['\\', '~', ':']);
        if !inside || !program.may_write(name) {
            return Err(format!("{name} is not a source file inside the program's folder"));
        }
        edits.extend(final_version(&blocks, program.version(current, name)).map(|code| (name.into(), code)));
    }
    Ok(edits)
}

fn whole_program(reply: &str, blocks: &[Block], old: &str) -> Option<String> {
    let is_aside = |block: &Block| {
        let is_snippet = says(block, &["replace", "change"]) && block.code.lines().count() * 2 < old.lines().count();
        is_snippet || is_diff(block) || (is_about_running(block) && likeness(old, &block.code) < LEAST_LIKENESS)
    };
    let fenced = final_version(&blocks.iter().filter(|block| !is_aside(block)).collect::<Vec<_>>(), old);
    // A program given without a fence can have one inside it.
    let bare = Some(without_prose(reply, old)).filter(|it| likeness(old, it) >= LEAST_LIKENESS && !has_outer_fence(it));
    [fenced, bare].into_iter().flatten().max_by(|a, b| likeness(old, a).total_cmp(&likeness(old, b)))
}

/// The last block that is about as whole a version of `old` as any.
fn final_version(blocks: &[&Block], old: &str) -> Option<String> {
    let any_changed = blocks.iter().any(|block| !is_same_code(old, &block.code));
    let codes = blocks.iter().map(|block| &block.code).filter(|code| !any_changed || !is_same_code(old, code));
    let scored: Vec<_> = codes.map(|code| (code, likeness(old, code))).collect();
    let (closest, most) = *scored.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let is_whole = |code: &str| code.lines().count() * 5 >= closest.lines().count() * 4;
    scored.iter().rfind(|(code, score)| *score >= most * 0.75 && is_whole(code)).map(|(code, _)| (*code).clone())
}

/// `reply` less the sentences before and after its code.
fn without_prose(reply: &str, old: &str) -> String {
    let is_prose = |line: &str| {
        let is_sentence = line.starts_with(char::is_uppercase) && line.ends_with(['.', ':', '!']) && line.contains(' ');
        line.trim().is_empty() || (is_sentence && !line.contains(" = ") && !old.contains(line))
    };
    let lines: Vec<_> = reply.lines().skip_while(|line| is_prose(line)).collect();
    let end = lines.iter().rposition(|line| !is_prose(line)).map_or(0, |last| last + 1);
    lines[..end].join("\n") + "\n"
}

fn likeness(old: &str, new: &str) -> f32 {
    // By words, or by letters where there are too few words to tell.
    let mut diff = similar::TextDiff::configure();
    diff.timeout(std::time::Duration::from_secs(1));
    if old.len() < 200 { diff.diff_chars(old, new).ratio() } else { diff.diff_words(old, new).ratio() }
}

fn says(block: &Block, words: &[&str]) -> bool {
    block.above.to_lowercase().split([' ', ':', ',']).any(|word| words.contains(&word))
}

fn is_diff(block: &Block) -> bool {
    ["diff", "patch"].contains(&block.info.as_str())
}

fn is_about_running(block: &Block) -> bool {
    ["text", "console", "output"].contains(&block.info.as_str())
        || says(block, &["run", "running", "execute", "output", "usage", "prints", "check", "try"])
}

/// The file that a block is for, named after its language, on the line above or in its first line.
fn name_of<'a>(block: &'a Block, program: &Program, current: &Edits) -> Option<&'a str> {
    let unmarked = |word: &'a str| {
        let word = word.rsplit('=').next().unwrap_or(word).trim_start_matches(['`', '*', '"', '\'', '#', '(']);
        word.trim_end_matches(['`', '*', '"', '\'', ':', ',', ')', '.']).trim_start_matches("./")
    };
    // The model may count from the folder above.
    let own = program.folder.as_ref().and_then(|folder| folder.file_name()?.to_str()).unwrap_or_default();
    let exists = |word: &&str| !program.original(word).is_empty();
    let bare = |word: &'a str| {
        let word = unmarked(word);
        word.strip_prefix(own)
            .and_then(|rest| rest.strip_prefix('/'))
            .filter(|rest| exists(rest) && !exists(&word))
            .unwrap_or(word)
    };
    let is_path = |word: &&str| {
        word.contains('/') || word.rsplit_once('.').is_some_and(|(_, ending)| ending.starts_with(char::is_alphabetic))
    };
    let with_spaces = block.info.split_once(' ').map(|(_, rest)| bare(rest)).filter(exists);
    let in_info = with_spaces.or(block.info.split([' ', ':']).map(bare).find(|word| exists(word) || is_path(word)));
    let words: Vec<_> = block.above.split_whitespace().map(bare).filter(|word| !word.is_empty()).collect();
    let alone = words.first().copied().filter(|word| words.len() == 1 && (exists(word) || is_path(word)));
    // In a sentence, a name may be only a mention, and the block only an excerpt.
    let fit = |name: &&str| likeness(program.version(current, name), &block.code);
    let is_rewritten = |name: &&str| {
        let lines: HashSet<_> = program.version(current, name).lines().collect();
        (words.len() <= 3 || fit(name) >= MENTIONED_LIKENESS) && !block.code.lines().all(|line| lines.contains(line))
    };
    let mentioned = words.iter().copied().filter(exists).filter(is_rewritten).max_by(|a, b| fit(a).total_cmp(&fit(b)));
    let is_new = |name: &&str| !exists(name) && runner::known(name).is_some();
    let introduced = words.last().copied().filter(is_new);
    let in_comment = block.code.lines().next().map(|line| line.trim_start_matches(['#', '/', ' '])).filter(exists);
    let in_prose = introduced.or(mentioned).filter(|_| !is_diff(block) && !is_about_running(block));
    in_info.or(alone).or(in_comment).or(in_prose)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "import math\nprint(math.pie)\n";
    const NEW: &str = "import math\nprint(math.pi)\n";

    fn taken(reply: &str) -> Result<String, String> {
        edits(reply, &Program::from_stdin(OLD.into()).unwrap(), &Edits::new()).map(|edits| edits["program"].clone())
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
            assert_eq!(taken(&reply).as_deref(), Ok(NEW), "{reply}");
        }
    }

    #[test]
    fn a_fence_inside_the_code_does_not_end_it() {
        for inner in ["```sh", "```"] {
            let code = format!("\"\"\"Usage:\n{inner}\nrun\n```\n\"\"\"\n{NEW}");
            assert_eq!(taken(&format!("```python\n{code}```\nDone.")).as_ref(), Ok(&code));
            assert_eq!(taken(&code), Ok(code));
        }
    }

    #[test]
    fn a_sentence_names_a_file_unless_it_says_how_to_run_it() {
        let folder = tempfile::tempdir().unwrap();
        ["a.py", "main.sh"].iter().for_each(|name| std::fs::write(folder.path().join(name), OLD).unwrap());
        let program = Program::open(folder.path()).unwrap();
        let from_above = format!("{}/a.py", folder.path().file_name().unwrap().display());
        for label in [
            "Here is the corrected `a.py` file:",
            "**a.py** (fixed)",
            "In `a.py`, use `math.pi`:",
            "Here is the new a.py.",
            &from_above,
        ] {
            let reply = format!("{label}\n```python\n{NEW}```\nTo check, run main.sh:\n```sh\nsh main.sh\n```");
            assert_eq!(edits(&reply, &program, &Edits::new()), Ok([("a.py".into(), NEW.into())].into()), "{label}");
        }
    }

    #[test]
    fn prose_is_not_run() {
        assert!(taken("Sorry, but I would need to know a good deal more before I could help you with that.").is_err());
    }

    #[test]
    fn a_mention_of_a_file_does_not_overwrite_it() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("a.py"), OLD).unwrap();
        std::fs::write(folder.path().join("data.csv"), "x\n1\n2\n").unwrap();
        let program = Program::open(folder.path()).unwrap();
        for (above, quoted) in [
            ("The first rows of `data.csv` are fine:", "x\n1"),
            ("The key change is using `math.pi`:", "print(math.pi)"),
            ("Now `python a.py` prints:", "3.14"),
            ("The error comes from `a.py`:", "AttributeError: module math has no attribute pie"),
            ("So a.py now ends with:", "print(math.pi)"),
        ] {
            let reply = format!("```python a.py\n{NEW}```\n{above}\n```\n{quoted}\n```");
            assert_eq!(edits(&reply, &program, &Edits::new()), Ok([("a.py".into(), NEW.into())].into()), "{above}");
        }
    }
}
