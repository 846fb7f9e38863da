//! How many tokens a request has, judged by its bytes and by what the server counted last time.

use protocol::{Message, Reply};

use crate::Request;

/// Code takes more tokens than prose, and it is safer to guess too many.
pub(crate) const FEW_BYTES_PER_TOKEN: u64 = 3;
const USUAL_BYTES_PER_TOKEN: u64 = 4;
/// No tokenizer does better than this on a whole conversation, so a lower count is not believed.
const MAX_BYTES_PER_TOKEN: u64 = 6;
const TOKENS_PER_IMAGE: u64 = 2500;
const BYTES_AROUND_TOOL: usize = 40;
/// In a shorter prompt, the server's own template hides how dense the text is.
const MIN_CALIBRATION_TOKENS: u64 = 1000;

pub(crate) fn usual_tokens(bytes: u64) -> u64 {
    bytes.div_ceil(USUAL_BYTES_PER_TOKEN)
}

pub(crate) fn least_tokens(bytes: u64) -> u64 {
    bytes / MAX_BYTES_PER_TOKEN
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Size {
    text_bytes: u64,
    /// Reasoning that is sent back. Some servers count it, and others drop it.
    reasoning_bytes: u64,
    images: u64,
    image_bytes: u64,
}

impl Size {
    pub fn of(request: &Request<'_>) -> Self {
        let mut size = Self::default();
        for message in request.messages {
            match message {
                Message::System { text } | Message::User { text } | Message::Tool { text, .. } => {
                    size.text_bytes += text.len() as u64;
                }
                Message::Image { base64, .. } => {
                    size.images += 1;
                    size.image_bytes += base64.len() as u64;
                }
                Message::Assistant(reply) => size.add_reply(reply),
            }
        }
        for tool in request.tools {
            size.text_bytes += (tool.description.len() + tool.parameters.to_string().len() + BYTES_AROUND_TOOL) as u64;
        }
        size
    }

    fn add_reply(&mut self, reply: &Reply) {
        let argument_bytes: usize = reply.calls.iter().map(|call| call.arguments.len()).sum();
        let visible_bytes = reply.text.len() + argument_bytes;
        self.text_bytes += visible_bytes as u64;
        for (field, value) in reply.calls.iter().flat_map(|call| &call.echo).chain(&reply.echo) {
            // A format's own echo is the whole reply, whose text and calls are counted already.
            let counted = if field.starts_with('_') { visible_bytes } else { 0 };
            self.reasoning_bytes += value.to_string().len().saturating_sub(counted) as u64;
        }
    }

    /// A guess that errs on the high side.
    pub fn tokens(self) -> u64 {
        (self.text_bytes + self.reasoning_bytes) / FEW_BYTES_PER_TOKEN + self.images * TOKENS_PER_IMAGE
    }

    pub fn least_tokens(self) -> u64 {
        least_tokens(self.text_bytes)
    }

    /// The likeliest count for the body that the request was written as.
    pub fn tokens_in_body(self, body: &str) -> u64 {
        usual_tokens(self.bytes_without_images(body)) + self.images * TOKENS_PER_IMAGE
    }

    /// The count for that body if every byte of its text is a token, as digits can be.
    pub fn most_tokens_in_body(self, body: &str) -> u64 {
        self.bytes_without_images(body) + self.images * TOKENS_PER_IMAGE
    }

    fn bytes_without_images(self, body: &str) -> u64 {
        (body.len() as u64).saturating_sub(self.image_bytes)
    }
}

/// The guess for the last request that was answered, beside the server's own count of it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Calibration {
    pub guessed: u64,
    pub counted: u64,
}

impl Calibration {
    /// Raises a guess if the last one was too low. It never lowers one.
    pub fn correct(self, guess: u64) -> u64 {
        if self.counted <= self.guessed {
            return guess;
        }
        let scale = |tokens: u64| {
            if self.guessed < MIN_CALIBRATION_TOKENS {
                return tokens;
            }
            // No token is shorter than a byte.
            (tokens.saturating_mul(self.counted) / self.guessed).min(tokens * FEW_BYTES_PER_TOKEN)
        };
        match guess.checked_sub(self.guessed) {
            Some(growth) => self.counted.saturating_add(scale(growth)),
            None => scale(guess),
        }
    }
}
