//! Names that the host makes up: for content, and for files.

use sha2::{Digest, Sha256};

/// A short name that stands for some content, and does not reveal it.
pub fn fingerprint(content: impl AsRef<[u8]>) -> String {
    let mut digest = format!("{:x}", Sha256::digest(content));
    digest.truncate(32);
    digest
}

/// Text as part of a file's name. Two texts never give the same.
pub fn for_file(text: &str) -> String {
    let safe: String = text
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() || "-_".contains(c) { c } else { '_' })
        .take(60)
        .collect();
    if safe == text { safe } else { format!("{safe}-{:.8}", fingerprint(text)) }
}

/// The fingerprint, in the form of a UUID.
pub fn uuid_of(content: impl AsRef<[u8]>) -> String {
    let hex = fingerprint(content);
    format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

pub fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}
