//! Masking secrets in text, and in a stream whose pieces may split one.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use memchr::memmem;

use super::unscrubbed::Unscrubbed;

/// Masking anything shorter would ruin ordinary words, and hide nothing worth hiding.
const MIN_LENGTH: usize = 6;

/// Finds secrets as they are, and as URLs, JSON and Base64 spell them.
#[derive(Default)]
pub struct Redactor {
    spellings: Vec<String>,
}

impl Redactor {
    pub fn add(&mut self, secret: &str) {
        if secret.len() < MIN_LENGTH || self.spellings.iter().any(|known| known == secret) {
            return;
        }
        let json = serde_json::Value::from(secret).to_string();
        let json = &json[1..json.len() - 1];
        let mut spellings = vec![
            secret.to_owned(),
            json.to_owned(),
            json.replace('/', "\\/"),
            url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
        ];
        // Inside longer Base64 text the secret starts at one of three alignments.
        spellings.extend((0..3).map(|skip| {
            let rest = &secret.as_bytes()[skip..];
            STANDARD_NO_PAD.encode(&rest[..rest.len() / 3 * 3])
        }));
        spellings.dedup();
        self.spellings.extend(spellings.into_iter().filter(|text| text.len() >= MIN_LENGTH));
    }

    /// Outside text without terminal codes, the known secrets, or anything shaped like one.
    pub fn scrub(&self, text: impl Into<Unscrubbed>) -> String {
        // A colour code could hide where a secret starts, so those go first.
        let plain = anstream::adapter::strip_str(&text.into().0).to_string();
        super::shapes::mask(&self.text(&plain))
    }

    pub fn text(&self, text: &str) -> String {
        let mut bytes = text.as_bytes().to_vec();
        self.mask(&mut bytes);
        String::from_utf8(bytes).expect("whole characters were replaced")
    }

    fn mask(&self, bytes: &mut [u8]) {
        // All are found before any is masked, because one secret may hold another.
        let mut found = Vec::new();
        // Preparing to find them all is costly, and most texts are short and hold none.
        for spelling in
            self.spellings.iter().filter(|text| memmem::find(bytes, text.as_bytes()).is_some())
        {
            found.extend(memmem::find_iter(bytes, spelling).map(|at| at..at + spelling.len()));
        }
        found.into_iter().for_each(|range| bytes[range].fill(b'*'));
    }

    /// How many bytes at the end could be the start of a secret.
    fn undecided(&self, bytes: &[u8]) -> usize {
        let longest_start = |spelling: &[u8]| {
            let tail = &bytes[bytes.len().saturating_sub(spelling.len() - 1)..];
            let mut starts = memchr::memchr_iter(spelling[0], tail);
            starts.find(|&at| spelling.starts_with(&tail[at..])).map(|at| tail.len() - at)
        };
        self.spellings.iter().filter_map(|text| longest_start(text.as_bytes())).max().unwrap_or(0)
    }
}

/// Holds back only what might be a secret's start, so an open event stream is not stalled.
pub struct StreamRedactor {
    redactor: Arc<Redactor>,
    held: Vec<u8>,
}

impl StreamRedactor {
    pub fn new(redactor: Arc<Redactor>) -> Self {
        Self { redactor, held: Vec::new() }
    }

    /// Takes the next piece, and gives what is now safe to pass on.
    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend_from_slice(piece);
        self.redactor.mask(&mut bytes);
        self.held = bytes.split_off(bytes.len() - self.redactor.undecided(&bytes));
        bytes
    }

    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.held)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn redactor(secret: &str) -> Redactor {
        let mut redactor = Redactor::default();
        redactor.add(secret);
        redactor
    }

    #[test]
    fn encoded_spellings_are_masked() {
        let redactor = redactor("key/with+signs");
        assert_eq!(redactor.text("?k=key%2Fwith%2Bsigns&x"), "?k=******************&x");
        assert_eq!(redactor.text(r#""key\/with+signs""#), r#""***************""#);
        for user in ["", "a", "ab"] {
            let basic = STANDARD_NO_PAD.encode(format!("{user}:key/with+signs"));
            assert!(redactor.text(&basic).contains(&"*".repeat(16)), "{user}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_secret_is_masked_wherever_the_stream_is_cut(
            secret in "[a-c]{6,12}",
            before in "[d-f ]{0,20}",
            after in "[d-f ]{1,20}[a-c]{0,5}",
            size in 1_usize..9,
        ) {
            let mut stream = StreamRedactor::new(Arc::new(redactor(&secret)));
            let body = format!("{before}{secret}{after}");
            let mut seen: Vec<u8> = body.as_bytes().chunks(size).flat_map(|p| stream.push(p)).collect();
            seen.extend(stream.finish());
            let masked = format!("{before}{}{after}", "*".repeat(secret.len()));
            prop_assert_eq!(String::from_utf8(seen).unwrap(), masked);
        }
    }
}
