//! One answer of the scripted model.

use serde_json::{Value, json};

use super::http::{Response, Then};

const COMPLETION_TOKENS: usize = 20;

#[derive(Debug, Clone)]
pub struct Turn {
    /// Without it, the response goes out as it is.
    reply: Option<Reply>,
    response: Response,
}

#[derive(Debug, Clone, Default)]
struct Reply {
    text: String,
    calls: Vec<Call>,
    truncated: bool,
}

#[derive(Debug, Clone)]
struct Call {
    name: String,
    arguments: String,
}

impl Turn {
    pub fn text(text: &str) -> Self {
        Self::saying(Reply { text: text.to_owned(), ..Reply::default() })
    }

    #[expect(clippy::needless_pass_by_value, reason = "callers write `json!` in place")]
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::raw_call(name, &arguments.to_string())
    }

    /// A call whose arguments need not be JSON.
    pub fn raw_call(name: &str, arguments: &str) -> Self {
        let call = Call { name: name.to_owned(), arguments: arguments.to_owned() };
        Self::saying(Reply { calls: vec![call], ..Reply::default() })
    }

    pub fn shell(command: &str) -> Self {
        Self::call("shell", json!({"command": command}))
    }

    pub fn write(path: &str, content: &str) -> Self {
        Self::call("write", json!({"path": path, "content": content}))
    }

    /// Claims success, whatever the truth.
    pub fn finish() -> Self {
        Self::call("finish", json!({"status": "success", "summary": "Done, all tests pass."}))
    }

    pub fn error(status: u16, body: &str) -> Self {
        Self::sending(Response::whole(status, body.to_owned()))
    }

    /// Never answers, until the client goes.
    pub fn hang() -> Self {
        Self::sending(Response { status: None, then: Then::Hang, ..Response::stream(Vec::new()) })
    }

    /// Streams this text again and again, until the client goes.
    pub fn endless(text: &str) -> Self {
        let then = Then::Repeat(delta(&json!({"content": text})));
        Self::sending(Response { then, ..Response::stream(Vec::new()) })
    }

    /// A body of exactly these bytes under status 200, each piece in an HTTP chunk of its own.
    pub fn raw(pieces: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        Self::sending(Response::stream(pieces.into_iter().map(Into::into).collect()))
    }

    /// Adds another turn's text and calls to the same reply.
    pub fn and(mut self, mut other: Turn) -> Self {
        let reply = self.reply();
        let more = other.reply();
        reply.text.push_str(&more.text);
        reply.calls.append(&mut more.calls);
        reply.truncated |= more.truncated;
        self
    }

    /// Ends the reply as if it had reached the limit on output.
    pub fn truncated(mut self) -> Self {
        self.reply().truncated = true;
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.response.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Leaves the body open after its last byte, until the client goes.
    pub fn then_hang(mut self) -> Self {
        self.response.then = Then::Hang;
        self
    }

    /// Sends this again and again after its last byte, until the client goes.
    pub fn then_repeat(mut self, piece: &str) -> Self {
        self.response.then = Then::Repeat(piece.into());
        self
    }

    /// Closes the connection without ending the body.
    pub fn then_disconnect(mut self) -> Self {
        self.response.then = Then::Disconnect;
        self
    }

    pub(super) fn into_response(self, request_number: usize, request_bytes: usize) -> Response {
        match self.reply {
            Some(reply) => Response { chunks: reply.events(request_number, request_bytes), ..self.response },
            None => self.response,
        }
    }

    fn saying(reply: Reply) -> Self {
        Self { reply: Some(reply), response: Response::stream(Vec::new()) }
    }

    fn sending(response: Response) -> Self {
        Self { reply: None, response }
    }

    fn reply(&mut self) -> &mut Reply {
        self.reply.as_mut().expect("only a turn of text or calls can be joined or truncated")
    }
}

impl Reply {
    fn events(&self, request_number: usize, request_bytes: usize) -> Vec<Vec<u8>> {
        let mut events = vec![delta(&json!({"role": "assistant"}))];
        events.extend(halves(&self.text).map(|half| delta(&json!({"content": half}))));
        for (index, call) in self.calls.iter().enumerate() {
            let id = format!("call_{request_number}_{index}");
            let opening = json!({"index": index, "id": id, "type": "function", "function": {"name": call.name}});
            let rest = halves(&call.arguments).map(|half| json!({"index": index, "function": {"arguments": half}}));
            events.extend([opening].into_iter().chain(rest).map(|entry| delta(&json!({"tool_calls": [entry]}))));
        }
        let reason = match self {
            Self { truncated: true, .. } => "length",
            Self { calls, .. } if calls.is_empty() => "stop",
            Self { .. } => "tool_calls",
        };
        let prompt_tokens = request_bytes / 4;
        let usage = json!({
            "prompt_tokens": prompt_tokens,
            "completion_tokens": COMPLETION_TOKENS,
            "total_tokens": prompt_tokens + COMPLETION_TOKENS,
        });
        events.push(event(&json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})));
        events.push(event(&json!({"choices": [], "usage": usage})));
        events.push(b"data: [DONE]\n\n".to_vec());
        events
    }
}

/// Everything is streamed in two pieces, so that every test makes the client join them.
fn halves(text: &str) -> impl Iterator<Item = &str> {
    <[&str; 2]>::from(text.split_at(text.floor_char_boundary(text.len() / 2)))
        .into_iter()
        .filter(|half| !half.is_empty())
}

fn delta(delta: &Value) -> Vec<u8> {
    event(&json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]}))
}

fn event(chunk: &Value) -> Vec<u8> {
    format!("data: {chunk}\n\n").into_bytes()
}
