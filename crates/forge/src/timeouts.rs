//! How long to wait: for an answer, for a rate limit to pass, and for work that a forge does in the background.

use std::time::{Duration, Instant};

use reqwest::header::HeaderMap;

#[derive(Debug, Clone)]
pub struct Timeouts {
    /// The limit for one answer.
    pub answer: Duration,
    /// The total wait for rate limits in one request. A limit that lasts longer is an error at once.
    pub rate_limit: Duration,
    /// The wait for a fork to be ready.
    pub fork: Duration,
    /// The wait for a pull request to show a commit that was just pushed.
    pub push: Duration,
    /// The wait for the forge to work out whether a pull request can be merged.
    pub merge: Duration,
    /// The pause before asking again, which doubles each time.
    pub pause: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            answer: Duration::from_mins(1),
            rate_limit: Duration::from_mins(5),
            fork: Duration::from_mins(5),
            push: Duration::from_secs(10),
            merge: Duration::from_secs(30),
            pause: Duration::from_millis(500),
        }
    }
}

/// Growing pauses, up to a deadline.
pub(crate) struct Backoff {
    next: Duration,
    began: Instant,
    limit: Duration,
}

impl Backoff {
    pub fn new(first: Duration, limit: Duration) -> Self {
        Self { next: first, began: Instant::now(), limit }
    }

    /// Pauses, and returns false once the time is up.
    pub async fn pause(&mut self) -> bool {
        let Some(left) = self.limit.checked_sub(self.began.elapsed()) else { return false };
        tokio::time::sleep(self.next.min(left)).await;
        self.next = self.next.saturating_mul(2).min(Duration::from_secs(8));
        true
    }
}

/// The seconds to wait, if the answer is a rate limit. `now` counts from the epoch, and `earlier` is how many limits
/// this request has met.
pub(crate) fn rate_limit(status: u16, headers: &HeaderMap, said: &str, now: u64, earlier: u32) -> Option<u64> {
    if !matches!(status, 403 | 429) {
        return None;
    }
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<u64>().ok();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    let unstated = (status == 429 || said.to_lowercase().contains("rate limit")).then(|| 60 << earlier.min(6));
    // At least a second, growing, so that a clock that runs ahead does not make a busy loop.
    let stated = number("retry-after").or(reset.map(|reset| reset.saturating_sub(now)));
    stated.map(|seconds| seconds.max(1 << earlier.min(6))).or(unstated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_told_from_a_refusal_and_says_how_long_to_wait() {
        let check = |status, headers: &[(&'static str, &str)], said, earlier| {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            rate_limit(status, &headers, said, 1000, earlier)
        };
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1090")];
        assert_eq!(check(403, &spent, "", 0), Some(90));
        assert_eq!(check(404, &spent, "", 0), None);
        assert_eq!(check(403, &[spent[0], spent[1], ("retry-after", "7")], "", 0), Some(7));
        assert_eq!(check(403, &[spent[0], ("x-ratelimit-reset", "5")], "", 2), Some(4));
        assert_eq!(check(403, &[("x-ratelimit-remaining", "9"), spent[1]], "Resource not accessible", 0), None);
        assert_eq!(check(403, &[], "You have exceeded a secondary rate limit", 1), Some(120));
        assert_eq!(check(429, &[("retry-after", "soon")], "", 0), Some(60));
    }
}
