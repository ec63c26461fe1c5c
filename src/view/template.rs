//! Keeps the headings of a project's template in a pull request, since bots close those that lack them.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use crate::model::text;

static COMMENT: LazyLock<Regex> = LazyLock::new(|| text::compile(r"(?s)<!--.*?-->"));

/// The sections of `template` whose headings `body` lacks. They keep their text and checklists, but not their comments.
pub fn missing_sections(template: &str, body: &str) -> Vec<String> {
    let template = COMMENT.replace_all(template, "").replace("\r\n", "\n");
    let present: Vec<_> = sections(body).iter().filter_map(|section| section.lines().next()).collect();
    let mut missing = Vec::new();
    for section in sections(&template) {
        let (heading, text) = section.split_once('\n').unwrap_or((section, ""));
        if !present.contains(&heading.trim_end()) {
            missing.push(if text.trim().is_empty() { format!("{heading}\n\nSee above.") } else { section.into() });
        }
    }
    missing
}

/// Each heading with the text that follows it, up to the next heading.
fn sections(markdown: &str) -> Vec<&str> {
    let headings = Parser::new(markdown)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })));
    let starts: Vec<_> = headings.map(|(_, range)| range.start).chain([markdown.len()]).collect();
    starts.array_windows().map(|[start, end]| markdown[*start..*end].trim()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_sections_that_the_body_lacks_are_added() {
        let template = "<!--\r\n# Read this\r\n-->\r\n## Fix\r\n\
                        ### Release note\r\n<!-- Required. -->\r\n## Checklist\r\n- [ ] Tests\r\n";
        let wanted = ["### Release note\n\nSee above.", "## Checklist\n- [ ] Tests"];
        assert_eq!(missing_sections(template, "## Fix\n\nThe sign."), wanted);
    }
}
