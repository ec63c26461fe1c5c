//! What `--dry-run` shows in place of a run.

/// One thing that the agent would be given, such as a prompt.
pub struct PreviewPart {
    pub title: String,
    pub text: String,
}
