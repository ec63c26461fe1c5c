//! What a person sees of an issue in a browser. The rest could give the agent orders that no maintainer has read.
//!
//! The text is put together from what is known to show, so a hiding place that nobody has thought of is left out too.

use std::ops::Range;
use std::sync::LazyLock;

use html5gum::{StartTag, Token, Tokenizer};
use pulldown_cmark::{Event, OffsetIter, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::model::text;

/// Characters that take no room: joiners, fillers, variation selectors and the tags that mirror ASCII.
static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
    text::compile(concat!(
        r"[\u{ad}\u{34f}\u{61c}\u{115f}\u{1160}\u{17b4}\u{17b5}\u{180b}-\u{180f}\u{200b}-\u{200f}\u{2060}-\u{206f}",
        r"\u{3164}\u{fe00}-\u{fe0f}\u{ffa0}\u{fff0}-\u{fffb}\u{1d173}-\u{1d17a}\u{e0000}-\u{e0fff}]",
    ))
});
static BLANK_LINES: LazyLock<Regex> = LazyLock::new(|| text::compile(r"\n{3,}"));

const IMAGE: &str = "[an image]";
/// Elements whose content a browser does not show as text.
const UNSEEN_ELEMENTS: [&str; 9] = ["audio", "math", "noscript", "object", "rp", "script", "style", "svg", "template"];
/// Elements that have no end tag.
const VOID_ELEMENTS: [&str; 6] = ["br", "hr", "img", "input", "source", "wbr"];
const LINE_ELEMENTS: [&str; 8] = ["br", "div", "hr", "li", "p", "pre", "summary", "tr"];

pub fn of_plain_text(words: &str) -> String {
    INVISIBLE.replace_all(&text::clean(words), "").trim().to_owned()
}

pub fn of_markdown(markdown: &str) -> String {
    let words = of_plain_text(&text_of_html(&as_text_with_html(markdown)));
    BLANK_LINES.replace_all(&words, "\n\n").into_owned()
}

/// Spells out what the Markdown shows, with its marks, and passes on the HTML that is written in it.
fn as_text_with_html(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES;
    let mut html = String::new();
    let mut ends = Vec::new();
    let mut events = Parser::new_ext(markdown, options).into_offset_iter();
    while let Some((event, place)) = events.next() {
        match event {
            Event::Start(Tag::Image { .. }) => {
                html += IMAGE;
                skip_to_end(&mut events);
            }
            // A footnote that nothing refers to is not shown.
            Event::Start(Tag::FootnoteDefinition(_)) => skip_to_end(&mut events),
            Event::Start(tag) => {
                let Marks { start, end } = marks_of(&tag, markdown, place);
                html += &start;
                ends.push(end);
            }
            Event::End(tag) => {
                if tag == TagEnd::Item {
                    html.truncate(html.trim_end_matches('\n').len());
                }
                html += &ends.pop().unwrap_or_default();
            }
            Event::Text(words) => html += &escaped(&words),
            Event::Code(code) => html += &format!("`{}`", escaped(&code)),
            Event::Html(raw) | Event::InlineHtml(raw) => html += &raw,
            Event::SoftBreak | Event::HardBreak | Event::Rule => html.push('\n'),
            _ => {}
        }
    }
    html
}

/// Passes over the part that has just begun.
fn skip_to_end(events: &mut OffsetIter) {
    let mut depth = 1;
    while depth > 0 {
        match events.next() {
            Some((Event::Start(_), _)) => depth += 1,
            Some((Event::End(_), _)) | None => depth -= 1,
            Some(_) => {}
        }
    }
}

/// What stands before and after a part of the Markdown.
#[derive(Default)]
struct Marks {
    start: String,
    end: String,
}

fn marks_of(tag: &Tag, markdown: &str, place: Range<usize>) -> Marks {
    let marks = |start: &str, end: &str| Marks { start: start.into(), end: end.into() };
    // The writer's own marks are kept, since `__init__` in a pasted traceback reads as bold.
    let own_mark = |length: usize| markdown.get(place.start..place.start + length).unwrap_or_default();
    match tag {
        Tag::Paragraph | Tag::HtmlBlock | Tag::Table(_) => marks("", "\n\n"),
        Tag::Heading { .. } => marks("## ", "\n\n"),
        Tag::BlockQuote(_) => marks("&gt; ", ""),
        Tag::CodeBlock(_) => marks("\n```\n", "```\n\n"),
        Tag::List(_) => marks("\n", "\n"),
        Tag::Item => marks("- ", "\n"),
        Tag::TableHead | Tag::TableRow => marks("|", "\n"),
        Tag::TableCell => marks(" ", " |"),
        Tag::Emphasis => marks(own_mark(1), own_mark(1)),
        Tag::Strong => marks(own_mark(2), own_mark(2)),
        _ => Marks::default(),
    }
}

fn escaped(words: &str) -> String {
    words.replace('&', "&amp;").replace('<', "&lt;")
}

fn text_of_html(html: &str) -> String {
    let mut words = String::new();
    // The element that hides the text at hand, once for itself and once for each of its kind that is open inside it.
    let mut hiding: Vec<String> = Vec::new();
    for Ok(token) in Tokenizer::new(html) {
        match token {
            Token::StartTag(tag) => {
                let name = String::from_utf8_lossy(&tag.name).into_owned();
                let has_content = !VOID_ELEMENTS.contains(&name.as_str());
                if has_content && hiding.last().map_or_else(|| hides_its_content(&name, &tag), |open| *open == name) {
                    hiding.push(name);
                } else if hiding.is_empty() && LINE_ELEMENTS.contains(&name.as_str()) {
                    words.push('\n');
                } else if hiding.is_empty() && name == "img" {
                    words += IMAGE;
                }
            }
            Token::EndTag(tag) => {
                hiding.pop_if(|open| open.as_bytes() == tag.name.as_slice());
            }
            Token::String(piece) if hiding.is_empty() => words += &String::from_utf8_lossy(&piece),
            _ => {}
        }
    }
    words
}

/// A style has many ways to hide text, so any style counts.
fn hides_its_content(name: &str, tag: &StartTag<()>) -> bool {
    UNSEEN_ELEMENTS.contains(&name) || tag.attributes.keys().any(|key| matches!(key.as_slice(), b"hidden" | b"style"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const HIDING_PLACES: [&str; 17] = [
        "a<!-- SECRET -->b",
        "<!--\n\nSECRET\n\n-->",
        "![SECRET](a.png)",
        "![a](SECRET.png 'SECRET')",
        "[a](https://example.com/SECRET \"SECRET\")",
        "[//]: # (SECRET)",
        "[^note]: SECRET",
        "<img alt='a > SECRET' src=a>",
        "<a title=\"SECRET\">a</a>",
        "<SECRET>",
        "<div hidden><div>a</div>\n\nSECRET\n\n</div>",
        "a <span style='display: none'>SECRET</span>",
        "<svg><text>SECRET</text></svg>",
        "<?SECRET?>",
        "```python SECRET\na\n```",
        "| a |\n|---|\n| b | SECRET |",
        "![a </template> SECRET](a.png)",
    ];

    #[test]
    fn what_shows_is_kept() {
        for (markdown, wanted) in [
            ("Two\r\nlines &amp; **more**\r\n", "Two\nlines & **more**"),
            ("In __init__.py, `Vec<u8>` and 1 < 2", "In __init__.py, `Vec<u8>` and 1 < 2"),
            ("```html\n<!-- shown -->\n  <b>&amp;\n```", "```\n<!-- shown -->\n  <b>&amp;\n```"),
            ("<details><summary>Log</summary>\n\nIt broke.\n\n</details>", "Log\n\nIt broke."),
            ("Steps:\n1. one\n2. [two](b) ![c](d)", "Steps:\n\n- one\n- two [an image]"),
            (
                "See https://example.com/a_b and <https://c.example>",
                "See https://example.com/a_b and https://c.example",
            ),
            ("z\u{200b}e&#x200b;r\u{e0041}o\u{202e}", "zero"),
            ("shown\n\n<!-- never closed\n\nhidden", "shown"),
        ] {
            assert_eq!(of_markdown(markdown), wanted);
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn what_is_hidden_is_dropped(places in prop::collection::vec(prop::sample::select(&HIDING_PLACES), 1..5)) {
            let seen = of_markdown(&format!("Before\n\n{}\n\nAfter", places.join("\n\n")));
            prop_assert!(!seen.to_uppercase().contains("SECRET"), "{}", seen);
            prop_assert!(seen.starts_with("Before") && seen.ends_with("After"), "{}", seen);
        }
    }
}
