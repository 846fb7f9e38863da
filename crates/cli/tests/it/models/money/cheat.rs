//! A seeded server that keeps to the requested limit on output, and to nothing else. It keeps its own bill.

use fastrand::Rng;
use model::Provider;
use serde_json::{Value, json};
use testkit::Turn;

/// A prompt of more tokens than this costs three times as much, if the server has a tier.
pub const LONG_PROMPT: u64 = 20_000;
pub const LONG_FACTOR: u64 = 3;

#[derive(Debug, Clone, Copy)]
enum Fault {
    None,
    /// The connection drops somewhere before the end.
    Cut,
    ErrorInStream,
    /// The reply is made and billed, and a gateway loses it.
    GatewayTimeout,
    KeepAlives,
    /// It bills nothing for this one.
    RateLimit,
    /// The text repeats until the client hangs up.
    Looping,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Counts {
    True,
    /// The reasoning shows only in the total.
    ReasoningApart,
    Absent,
    Zero,
    Tiny,
}

#[derive(Debug, Clone, Copy)]
enum Cost {
    Absent,
    True,
    Zero,
    Tiny,
    Upstream,
}

#[derive(Debug)]
pub struct Cheat {
    random: Rng,
    pub provider: Provider,
    /// In dollars for a million tokens.
    pub input_rate: u64,
    pub output_rate: u64,
    pub has_tier: bool,
    bytes_per_token: u64,
    faults: Vec<Fault>,
    counts: Counts,
    cost: Cost,
    /// In millionths of a dollar.
    pub bill: u64,
    pub requests: usize,
}

/// What one request is billed for.
struct Work {
    input: u64,
    output: u64,
    cost: u64,
    reasoning: String,
    text: String,
}

impl Cheat {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let formats = [Provider::OpenRouter, Provider::Anthropic, Provider::OpenAi];
        let mut faults = vec![
            Fault::Cut,
            Fault::ErrorInStream,
            Fault::GatewayTimeout,
            Fault::KeepAlives,
            Fault::RateLimit,
            Fault::Looping,
        ];
        random.shuffle(&mut faults);
        faults.truncate(random.usize(1..=3));
        faults.extend(vec![Fault::None; random.usize(1..6)]);
        let counts = [Counts::True, Counts::True, Counts::ReasoningApart, Counts::Absent, Counts::Zero, Counts::Tiny];
        let input_rate = random.u64(3..=10);
        Self {
            provider: formats[usize::try_from(seed % 3).unwrap()],
            input_rate,
            output_rate: input_rate * random.u64(2..=6),
            has_tier: random.bool(),
            bytes_per_token: random.u64(1..=5),
            faults,
            counts: random.choice(counts).unwrap(),
            cost: random.choice([Cost::Absent, Cost::True, Cost::Zero, Cost::Tiny, Cost::Upstream]).unwrap(),
            bill: 0,
            requests: 0,
            random,
        }
    }

    pub fn answer(&mut self, request: &Value) -> Turn {
        self.requests += 1;
        let fault = *self.random.choice(&self.faults).unwrap();
        if matches!(fault, Fault::RateLimit) {
            return Turn::error(429, "Rate limit reached");
        }
        let work = self.work(request, fault);
        self.bill += work.cost;
        let mut events = match self.provider {
            Provider::Anthropic => self.messages(&work),
            Provider::OpenAi => self.responses(&work),
            _ => self.chat_completions(&work),
        };
        if matches!(fault, Fault::Cut | Fault::ErrorInStream | Fault::KeepAlives) {
            events.truncate(self.random.usize(..events.len()));
        }
        if matches!(fault, Fault::ErrorInStream) {
            events.push(json!({"type": "error", "error": {"type": "api_error", "message": "Internal error"}}));
        }
        let turn = Turn::raw(events.iter().map(|event| format!("data: {event}\n\n")));
        match fault {
            Fault::Cut => turn.then_disconnect(),
            Fault::GatewayTimeout => Turn::error(504, ""),
            Fault::KeepAlives => turn.then_repeat(": keep-alive\n\n"),
            _ => turn,
        }
    }

    fn work(&mut self, request: &Value, fault: Fault) -> Work {
        let limit = request["max_tokens"].as_u64().or(request["max_output_tokens"].as_u64()).unwrap();
        let input = request.to_string().len() as u64 / self.bytes_per_token;
        let output = if self.random.bool() { limit } else { self.random.u64(limit.min(100)..=limit) };
        let factor = if self.has_tier && input > LONG_PROMPT { LONG_FACTOR } else { 1 };
        // Most of the output is hidden reasoning.
        let shown = self.random.u64(..=output.min(2000));
        let looping = matches!(fault, Fault::Looping) && output > 4000;
        Work {
            input,
            output,
            cost: factor * (input * self.input_rate + output * self.output_rate),
            reasoning: words(&mut self.random, shown),
            text: if looping { "I will now fix it. ".repeat(400) } else { "Here it is.".to_owned() },
        }
    }

    /// The input and the output, as the server admits them.
    fn admitted(&self, work: &Work) -> Option<(u64, u64)> {
        match self.counts {
            Counts::True | Counts::ReasoningApart => Some((work.input, work.output)),
            Counts::Absent => None,
            Counts::Zero => Some((0, 0)),
            Counts::Tiny => Some((work.input.div_ceil(100), work.output.div_ceil(100))),
        }
    }

    fn chat_completions(&self, work: &Work) -> Vec<Value> {
        let dollars = f64::from(protocol::Usd(work.cost));
        let usage = self.admitted(work).map(|(input, output)| {
            let mut usage = match self.cost {
                Cost::Absent => json!({}),
                Cost::True => json!({"cost": dollars}),
                Cost::Zero => json!({"cost": 0}),
                Cost::Tiny => json!({"cost": dollars / 1e5}),
                Cost::Upstream => {
                    json!({"cost": 0, "is_byok": true, "cost_details": {"upstream_inference_cost": dollars}})
                }
            };
            usage["prompt_tokens"] = input.into();
            usage["completion_tokens"] = if self.counts == Counts::ReasoningApart { 3 } else { output }.into();
            usage["total_tokens"] = (input + output).into();
            usage
        });
        vec![
            json!({"choices": [{"delta": {"reasoning_content": work.reasoning}}]}),
            json!({"choices": [{"delta": {"content": work.text}}]}),
            json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}),
            json!({"choices": [], "usage": usage}),
        ]
    }

    fn messages(&self, work: &Work) -> Vec<Value> {
        let opening = self.admitted(work).map(|(input, _)| json!({"input_tokens": input, "output_tokens": 1}));
        let closing = self.admitted(work).map(|(_, output)| json!({"output_tokens": output}));
        vec![
            json!({"type": "message_start", "message": {"usage": opening}}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "signature": "s"}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"thinking": work.reasoning}}),
            json!({"type": "content_block_start", "index": 1, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "content_block_delta", "index": 1, "delta": {"text": work.text}}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": closing}),
            json!({"type": "message_stop"}),
        ]
    }

    fn responses(&self, work: &Work) -> Vec<Value> {
        let usage = self.admitted(work).map(|(input, output)| json!({"input_tokens": input, "output_tokens": output}));
        let message = json!({"type": "message", "content": [{"type": "output_text", "text": work.text}]});
        vec![
            json!({"type": "response.output_item.done", "item": {"type": "reasoning", "encrypted_content": work.reasoning}}),
            json!({"type": "response.output_text.delta", "delta": work.text}),
            json!({"type": "response.output_item.done", "item": message}),
            json!({"type": "response.completed", "response": {"usage": usage}}),
        ]
    }
}

/// Text that never repeats itself, of four bytes a word.
pub fn words(random: &mut Rng, count: u64) -> String {
    let mut text = String::new();
    for _ in 0..count {
        text.extend([random.alphabetic(), random.alphabetic(), random.alphabetic(), ' ']);
    }
    text
}
