//! Tells an agent's own words from what it quotes or puts in a code block.

/// The lines that are the agent's own words: neither quoted nor in a code block.
pub fn own_lines(message: &str) -> impl Iterator<Item = &str> {
    let mut open_fence: Option<&str> = None;
    message.lines().filter(move |line| {
        let line = line.trim();
        if let Some(opener) = open_fence {
            if closes(opener, line) {
                open_fence = None;
            }
            return false;
        }
        open_fence = fence(without_list_marker(line));
        open_fence.is_none() && !line.starts_with('>')
    })
}

/// The run of backticks or tildes with which this line opens or closes a code block.
pub fn fence(line: &str) -> Option<&str> {
    let mark = line.chars().next()?;
    if !matches!(mark, '`' | '~') {
        return None;
    }
    let language = line.trim_start_matches(mark);
    let run = &line[..line.len() - language.len()];
    (run.len() >= 3 && !language.contains('`')).then_some(run)
}

/// A closing fence stands alone on its line, and is at least as long as the one that opened the block.
fn closes(opener: &str, line: &str) -> bool {
    fence(line) == Some(line) && line.starts_with(opener)
}

fn without_list_marker(line: &str) -> &str {
    line.trim_start_matches(|char: char| "-*. ".contains(char) || char.is_ascii_digit())
}
