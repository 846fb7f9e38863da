//! The protocol's framing: headers, a blank line, and as many bytes of JSON as `Content-Length` says.

use serde_json::Value;

use crate::unavailable::Fault;

const MAX_HEADER_BYTES: usize = 1024;
const MAX_MESSAGE_BYTES: usize = 8 << 20;
const BLANK_LINE: &[u8] = b"\r\n\r\n";

pub(crate) fn frame(message: &Value) -> Vec<u8> {
    let body = message.to_string();
    format!("Content-Length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

/// Takes the first message off what was read, if all of it is there. A message is always an object.
pub(crate) fn take(unread: &mut Vec<u8>) -> Result<Option<Value>, Fault> {
    let head = &unread[..unread.len().min(MAX_HEADER_BYTES)];
    let Some(blank) = head.windows(BLANK_LINE.len()).position(|window| window == BLANK_LINE) else {
        return if head.len() < MAX_HEADER_BYTES { Ok(None) } else { Err(Fault::BadMessage) };
    };
    let length = content_length(&String::from_utf8_lossy(&head[..blank])).ok_or(Fault::BadMessage)?;
    if length > MAX_MESSAGE_BYTES {
        return Err(Fault::TooMuchOutput);
    }
    let start = blank + BLANK_LINE.len();
    let Some(body) = unread.get(start..start + length) else { return Ok(None) };
    let message = serde_json::from_slice(body).ok().filter(Value::is_object).ok_or(Fault::BadMessage)?;
    unread.drain(..start + length);
    Ok(Some(message))
}

/// Other lines are passed over, and with them the greeting of a script that wraps the server.
fn content_length(headers: &str) -> Option<usize> {
    let mut fields = headers.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(name, _)| name.eq_ignore_ascii_case("content-length"))?.1.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The messages in a stream that arrives in pieces of random size, and the fault that ended it.
    fn read(mut stream: &[u8], random: &mut fastrand::Rng) -> (Vec<Value>, Option<Fault>) {
        let mut unread = Vec::new();
        let mut messages = Vec::new();
        while let Some(piece) =
            stream.split_off(..random.usize(1..80).min(stream.len())).filter(|piece| !piece.is_empty())
        {
            unread.extend(piece);
            loop {
                match take(&mut unread) {
                    Ok(Some(message)) => messages.push(message),
                    Ok(None) => break,
                    Err(fault) => return (messages, Some(fault)),
                }
            }
        }
        (messages, None)
    }

    #[test]
    fn messages_survive_any_cutting_and_damage_spares_those_before_it() {
        let parts = ["\r\n\r\n", "Content-Length: 3", "é", "😀", "\"", "}", "\0", "a"];
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut text = || (0..random.usize(..20)).map(|_| parts[random.usize(..parts.len())]).collect::<String>();
            let messages: Vec<_> = (0..4).map(|id| json!({"id": id, "result": text()})).collect();
            let mut stream: Vec<_> = messages.iter().flat_map(frame).collect();
            assert_eq!(read(&stream, &mut random), (messages.clone(), None), "seed {seed}");

            let place = random.usize(frame(&messages[0]).len()..stream.len());
            stream[place] = random.u8(..);
            let damaged = read(&stream, &mut random);
            assert_eq!(damaged.0.first(), messages.first(), "seed {seed}");
            assert_eq!(damaged, read(&stream, &mut random), "seed {seed}");
        }
    }

    #[test]
    fn odd_headers_are_read_and_bad_ones_refused() {
        for (stream, expected) in [
            ("content-length:2\r\nContent-Type: a; b\r\n\r\n{}", Ok(Some(json!({})))),
            ("Now using node 20\nContent-Length: 2\r\n\r\n{}", Ok(Some(json!({})))),
            ("Content-Length: 8388608\r\n\r\n{}", Ok(None)),
            ("Content-Length: 8388609\r\n\r\n", Err(Fault::TooMuchOutput)),
            ("Content-Length: 99999999999999999999999\r\n\r\n", Err(Fault::BadMessage)),
            ("Content-Length: -2\r\n\r\n{}", Err(Fault::BadMessage)),
            ("Content-Length: 2\r\n\r\n[]", Err(Fault::BadMessage)),
            ("Content-Length: 0\r\n\r\n", Err(Fault::BadMessage)),
            ("\r\n\r\n{}", Err(Fault::BadMessage)),
            (&"y\n".repeat(512), Err(Fault::BadMessage)),
        ] {
            assert_eq!(take(&mut stream.into()), expected, "{stream:?}");
        }
    }
}
