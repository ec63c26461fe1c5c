//! Assertions on text, which show the whole text when they fail.

#[track_caller]
pub fn contains(haystack: impl ToString, needle: &str) {
    let haystack = haystack.to_string();
    assert!(haystack.contains(needle), "{needle:?} is not in:\n{haystack}");
}

#[track_caller]
pub fn lacks(haystack: impl ToString, needle: &str) {
    let haystack = haystack.to_string();
    assert!(!haystack.contains(needle), "{needle:?} is in:\n{haystack}");
}
