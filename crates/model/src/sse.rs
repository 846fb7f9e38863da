//! Splits a response body into server-sent events, wherever its chunks happen to end.

use std::mem::take;

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    Data(String),
    /// The data of an event named `error`.
    Error(String),
    /// The text that belonged to no event, given last. It is the whole body if the server did not stream.
    Bare(String),
}

#[derive(Default)]
pub struct Decoder {
    /// The line is kept as bytes, because a chunk can end inside a character.
    line: Vec<u8>,
    after_carriage_return: bool,
    is_error: bool,
    data: String,
    bare: String,
}

impl Decoder {
    /// The events that this chunk completes.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for piece in chunk.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let ends_crlf = self.after_carriage_return && piece == b"\n";
            self.after_carriage_return = piece.ends_with(b"\r");
            match piece {
                _ if ends_crlf => {}
                [text @ .., b'\r' | b'\n'] => {
                    self.line.extend_from_slice(text);
                    events.extend(self.end_line());
                }
                text => self.line.extend_from_slice(text),
            }
        }
        events
    }

    /// The events that are left at the end of the body. Some servers leave out the last blank line.
    pub fn finish(mut self) -> Vec<Event> {
        let last = self.end_line().or_else(|| self.end_event());
        last.into_iter().chain((!self.bare.trim().is_empty()).then_some(Event::Bare(self.bare))).collect()
    }

    /// How many bytes wait for the end of their event.
    pub fn held(&self) -> usize {
        self.line.len() + self.data.len() + self.bare.len()
    }

    fn end_line(&mut self) -> Option<Event> {
        let bytes = take(&mut self.line);
        let line = String::from_utf8_lossy(&bytes);
        let line = line.trim_start_matches(BYTE_ORDER_MARK);
        if line.is_empty() {
            return self.end_event();
        }
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "" | "id" | "retry" => {}
            "event" => self.is_error = value == "error",
            // Older builds of llama.cpp send their errors in a field of that name.
            "data" | "error" => {
                self.is_error |= field == "error";
                self.data.extend([value, "\n"]);
            }
            _ => self.bare.extend([line, "\n"]),
        }
        None
    }

    fn end_event(&mut self) -> Option<Event> {
        let is_error = take(&mut self.is_error);
        let mut data = take(&mut self.data);
        data.pop()?;
        Some(if is_error { Event::Error(data) } else { Event::Data(data) })
    }
}
