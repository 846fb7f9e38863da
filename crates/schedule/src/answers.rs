//! The few words that have a fixed meaning when a person answers with them.

/// Whether the answer is a plain yes.
pub fn is_consent(text: &str) -> bool {
    let words = ["y", "yes", "ok", "okay", "approve", "approved", "accept", "lgtm", "looks good", "go", "go ahead"];
    words.contains(&normalised(text).as_str())
}

pub(crate) fn is_refusal(text: &str) -> bool {
    matches!(normalised(text).as_str(), "n" | "no")
}

/// Whether the answer gives a step up.
pub(crate) fn is_skip(text: &str) -> bool {
    text.trim().eq_ignore_ascii_case("skip")
}

fn normalised(text: &str) -> String {
    text.trim().trim_end_matches(['.', '!']).to_lowercase()
}
