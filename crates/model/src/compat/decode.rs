//! Builds a reply from the events of a Chat Completions response, streamed or not.

use std::collections::BTreeMap;

use protocol::{Ending, Reply, Usage, Usd};
use serde_json::{Map, Value, json};

use super::calls::{Calls, keep_unknown};
use crate::billing::Receipt;
use crate::failure::{Failure, Kind, error_in};
use crate::sse::Event;
use crate::streamed_text::StreamedText;
use crate::{Cut, Request};

/// Past either limit a reply is cut off as truncated. Only size bounds arguments: a file may repeat itself.
const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_CALLS: usize = 256;
const REASONING: [&str; 2] = ["reasoning_content", "reasoning"];
const KNOWN: &[&str] =
    &["role", "content", "refusal", "tool_calls", "function_call", "annotations", REASONING[0], REASONING[1]];

pub enum Step {
    More,
    /// The server has finished.
    Done,
    /// The server would go on, but the reply is already complete enough.
    HangUp,
}

pub struct PartialReply {
    pub text: StreamedText,
    /// The reasoning, by the field that it came in and must go back in.
    reasoning: BTreeMap<&'static str, StreamedText>,
    calls: Calls,
    echo: Map<String, Value>,
    refused: bool,
    ending: Option<Ending>,
    usage: Usage,
    cost: Option<Usd>,
    turn: usize,
    has_begun: bool,
    has_hung_up: bool,
    output_bytes: usize,
    echo_bytes: usize,
}

impl PartialReply {
    pub fn new(request: &Request<'_>) -> Self {
        Self {
            text: StreamedText::answer(request),
            reasoning: REASONING.map(|field| (field, StreamedText::reasoning(request))).into(),
            calls: Calls::default(),
            echo: Map::new(),
            refused: false,
            ending: None,
            usage: Usage::default(),
            cost: None,
            turn: request.messages.len(),
            has_begun: false,
            has_hung_up: false,
            output_bytes: 0,
            echo_bytes: 0,
        }
    }

    /// Whether the server has said that the reply is over.
    pub fn is_whole(&self) -> bool {
        self.ending.is_some()
    }

    /// A value that changes whenever the reply grows or ends.
    pub fn progress(&self) -> (usize, bool) {
        (self.output_bytes + self.echo_bytes, self.is_whole())
    }

    pub fn receipt(&self) -> Receipt {
        Receipt {
            usage: self.usage,
            reported_cost: self.cost,
            output_bytes: self.output_bytes as u64,
            has_begun: self.has_begun,
            is_final: !self.has_hung_up,
        }
    }

    pub fn add(&mut self, event: Event) -> Result<Step, Failure> {
        match event {
            Event::Error(body) => Err(Failure::reported(None, &body)),
            Event::Data(data) if data.trim() == "[DONE]" => Ok(self.close()),
            Event::Data(data) => match serde_json::from_str(&data) {
                Ok(chunk) => self.add_chunk(&chunk),
                // Skipping a damaged chunk could silently drop part of a file. Other text is a keep-alive.
                Err(error) if data.trim_start().starts_with('{') && !self.is_whole() => {
                    Err(Failure::new(Kind::Broken, format!("an event is not valid JSON ({error})")))
                }
                Err(_) => Ok(Step::More),
            },
            Event::Bare(body) => self.add_body(body.trim()),
        }
    }

    pub fn finish(mut self) -> Result<Reply, Failure> {
        let ending = self.ending.ok_or_else(|| Failure::new(Kind::Broken, "the stream ended before the reply did"))?;
        let ending = match self.text.end() {
            _ if self.refused => Ending::Refused,
            Some(cut) => self.ending_after(cut),
            None => ending,
        };
        for (field, reasoning) in self.reasoning.into_iter().filter(|(_, reasoning)| !reasoning.is_empty()) {
            self.echo.insert(field.to_owned(), reasoning.into_text().into());
        }
        Ok(Reply { text: self.text.into_text(), calls: self.calls.finish(self.turn), ending, echo: self.echo })
    }

    /// Some servers give no finish reason. Their last word is believed if what came before it looks whole.
    fn close(&mut self) -> Step {
        if self.output_bytes > 0 && self.calls.are_whole() {
            self.ending.get_or_insert(Ending::Complete);
        }
        Step::Done
    }

    fn add_body(&mut self, body: &str) -> Result<Step, Failure> {
        let streamed = self.output_bytes > 0 || self.is_whole();
        match serde_json::from_str::<Value>(body) {
            Ok(json) if error_in(&json).is_some() => Err(Failure::reported(None, body)),
            _ if streamed => Ok(Step::Done),
            Ok(json) if json["choices"].is_array() => self.add_chunk(&json).map(|_| self.close()),
            // The body broke off, in the middle of a JSON reply or of the very first field name.
            Err(error) if error.is_eof() || "data".starts_with(body) => Ok(Step::Done),
            _ => Err(Failure::new(Kind::WrongAddress, "its answer is not in the Chat Completions format")),
        }
    }

    fn add_chunk(&mut self, chunk: &Value) -> Result<Step, Failure> {
        let choice = &chunk["choices"][0];
        if let Some(error) = error_in(chunk).or_else(|| error_in(choice)) {
            return Err(Failure::reported(None, &error.to_string()));
        }
        self.has_begun = true;
        if chunk["usage"].is_object() {
            self.usage = usage_of(chunk);
            self.cost = cost_of(&chunk["usage"]);
        }
        let is_stream = choice["delta"].is_object();
        if let Some(cut) = self.add_delta(&choice[if is_stream { "delta" } else { "message" }]) {
            self.ending = Some(self.ending_after(cut));
            // A reply that came in one piece has its whole usage with it.
            self.has_hung_up = is_stream;
            return Ok(Step::HangUp);
        }
        if self.output_bytes + self.echo_bytes > MAX_REPLY_BYTES || self.calls.count() > MAX_CALLS {
            self.ending = Some(Ending::Truncated);
            self.has_hung_up = is_stream;
            return Ok(Step::HangUp);
        }
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            let ending = ending_for(reason)?;
            // A second reason never takes back a first one that was bad.
            self.ending = self.ending.filter(|&first| first != Ending::Complete).or(Some(ending));
        }
        Ok(Step::More)
    }

    fn add_delta(&mut self, delta: &Value) -> Option<Cut> {
        self.echo_bytes += keep_unknown(&mut self.echo, delta, KNOWN);
        for entry in delta["tool_calls"].as_array().into_iter().flatten().take(MAX_CALLS + 1) {
            self.output_bytes += self.calls.add(entry);
        }
        if delta["function_call"].is_object() {
            self.output_bytes += self.calls.add(&json!({"function": delta["function_call"]}));
        }
        let mut cut = None;
        let mut reasoning_bytes = 0;
        for (&field, reasoning) in &mut self.reasoning {
            let more = delta[field].as_str().unwrap_or_default();
            // Some servers send the same text in both fields.
            reasoning_bytes = reasoning_bytes.max(more.len());
            cut = cut.or(reasoning.push(more));
        }
        self.output_bytes += reasoning_bytes;
        let refusal = delta["refusal"].as_str().unwrap_or_default();
        self.refused |= !refusal.is_empty();
        let more = text_of(&delta["content"]) + refusal;
        self.output_bytes += more.len();
        self.text.push(&more).or(cut)
    }

    fn ending_after(&mut self, cut: Cut) -> Ending {
        match cut {
            Cut::Repeating => Ending::Repeating,
            Cut::BlockClosed(_) => {
                // The block is the whole answer, and a call begun beside it may be half written.
                self.calls = Calls::default();
                Ending::Complete
            }
        }
    }
}

fn text_of(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        text => text.as_str().unwrap_or_default().to_owned(),
    }
}

fn ending_for(reason: &str) -> Result<Ending, Failure> {
    match reason.to_ascii_lowercase().as_str() {
        "length" | "max_tokens" | "model_length" => Ok(Ending::Truncated),
        "content_filter" | "refusal" => Ok(Ending::Refused),
        "error" | "abort" | "insufficient_system_resource" => {
            Err(Failure::new(Kind::Busy, format!("it stopped with the reason `{reason}`")))
        }
        _ => Ok(Ending::Complete),
    }
}

/// With the user's own key for the provider, OpenRouter's `cost` is only its fee, and the provider's bill stands apart.
fn cost_of(usage: &Value) -> Option<Usd> {
    let own = usage["cost"].as_f64()?;
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().unwrap_or_default();
    let dollars = if usage["is_byok"] == true { own + upstream } else { own.max(upstream) };
    dollars.try_into().ok()
}

fn usage_of(chunk: &Value) -> Usage {
    let count = |pointers: &[&str]| pointers.iter().find_map(|at| chunk.pointer(at)?.as_u64()).unwrap_or(0);
    let input_tokens = count(&["/usage/prompt_tokens"]);
    // Gemini and others count their reasoning in the total alone.
    let rest_of_total = if input_tokens > 0 { count(&["/usage/total_tokens"]).saturating_sub(input_tokens) } else { 0 };
    Usage {
        input_tokens,
        output_tokens: count(&["/usage/completion_tokens"]).max(rest_of_total),
        cache_write_tokens: count(&["/usage/prompt_tokens_details/cache_write_tokens"]),
        cached_tokens: count(&[
            "/usage/prompt_tokens_details/cached_tokens",
            "/usage/prompt_cache_hit_tokens",
            "/timings/cache_n",
        ]),
    }
}
