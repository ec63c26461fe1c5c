//! Masks text that arrives in pieces, where a secret may lie across two of them.

use super::Secrets;

/// Limits buffering, because a secret such as `aaaaaaaa` keeps overlapping itself while the text repeats.
const MAX_HELD_BYTES: usize = 64 << 10;

pub struct StreamMask {
    secrets: Secrets,
    /// The end of the input so far, held back because it may be the start of a secret.
    held: Vec<u8>,
}

impl StreamMask {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, held: Vec::new() }
    }

    /// Adds a piece, and passes `emit` the masked text that cannot be part of an incomplete secret.
    pub fn push(&mut self, piece: &[u8], emit: impl FnOnce(&[u8])) {
        if self.secrets.is_empty() {
            return emit(piece);
        }
        self.held.extend_from_slice(piece);
        let safe_length = self.safe_length();
        emit(&self.secrets.mask_bytes(&self.held[..safe_length]));
        self.held.drain(..safe_length);
    }

    /// Ends the stream and returns the remaining text, masked.
    pub fn finish(&mut self) -> Vec<u8> {
        self.secrets.mask_bytes(&std::mem::take(&mut self.held)).into_owned()
    }

    /// How many bytes of `held` can be emitted without splitting a secret, or the possible start of one.
    fn safe_length(&self) -> usize {
        let mut cut = self.held.len();
        while self.held.len() - cut < MAX_HELD_BYTES
            && let Some(start) = self.secrets.masks.iter().find_map(|mask| self.start_across(mask.form.needle(), cut))
        {
            cut = start;
        }
        cut
    }

    /// The start of a match of `secret` that spans `cut`. The match may be incomplete at the end of `held`.
    fn start_across(&self, secret: &[u8], cut: usize) -> Option<usize> {
        let earliest = cut.saturating_sub(secret.len() - 1);
        (earliest..cut).find(|start| self.held[*start..].iter().zip(secret).all(|(held, wanted)| held == wanted))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::secrets_of;
    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn masking_does_not_depend_on_how_the_text_arrives(text in "(abababab|ab|c|d| ){0,20}", size in 1..12usize) {
            let secrets = secrets_of(&[("A_TOKEN", "abababab"), ("B_TOKEN", "ababababcd")]);
            let mut stream = StreamMask::new(secrets.clone());
            let mut masked = Vec::new();
            for piece in text.as_bytes().chunks(size) {
                stream.push(piece, |safe| masked.extend_from_slice(safe));
            }
            masked.extend(stream.finish());
            prop_assert_eq!(String::from_utf8(masked).unwrap(), secrets.mask(&text));
        }
    }
}
