//! Assertions on text, which show the whole text when they fail.

#[track_caller]
pub fn contains(haystack: impl ToString, needle: &str) {
    let haystack = haystack.to_string();
    assert!(haystack.contains(needle), "{needle:?} is not in:\n{haystack}");
}

/// Also fails on an empty text and on the `null` of a missing JSON field, because those lack everything.
/// For the output of a process, which may well be empty, use `Ran::never_says`.
#[track_caller]
pub fn lacks(haystack: impl ToString, needle: &str) {
    let haystack = haystack.to_string();
    assert!(!matches!(haystack.trim(), "" | "null"), "there is no text to search for {needle:?}: got {haystack:?}");
    assert!(!haystack.contains(needle), "{needle:?} is in:\n{haystack}");
}
