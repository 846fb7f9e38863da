//! Follows a PDF page's drawing. A PDF only places glyphs, so spaces and line ends are told from where they land.

use std::collections::HashMap;
use std::time::Instant;

use lopdf::content::{Content, Operation};
use lopdf::{DecompressError, Dictionary, Document, Object, ObjectId};

use super::MAX_TEXT_BYTES;
use super::pdf_font::{Font, number};

const MAX_STREAM_BYTES: usize = 8 << 20;
const MAX_UNPACKED_BYTES: usize = 128 << 20;
const MAX_FORM_DEPTH: usize = 8;
const MAX_SAVED_STATES: usize = 256;
const MAX_FONTS: usize = 2000;

type Matrix = [f32; 6];
const IDENTITY: Matrix = [1.0, 0.0, 0.0, 1.0, 0.0, 0.0];

#[derive(PartialEq, Eq)]
pub(super) enum Stop {
    Damaged,
    Limit,
}

pub(super) struct Line {
    pub text: String,
    /// The size of the line's smallest type.
    pub size: f32,
    /// Whether the line starts a paragraph.
    pub starts_paragraph: bool,
}

pub(super) struct Pages<'a> {
    pub lines: Vec<Line>,
    pub text_bytes: usize,
    /// How many glyphs had no known text.
    pub unknown: usize,
    pdf: &'a Document,
    deadline: Instant,
    unpacked: usize,
    fonts: HashMap<*const Dictionary, Font<'a>>,
    /// Where the last glyph ended.
    pen: Option<(f32, f32)>,
}

#[derive(Clone, Copy)]
struct State<'a> {
    page: Matrix,
    text: Matrix,
    line: Matrix,
    font: Option<&'a Dictionary>,
    size: f32,
    leading: f32,
    letter_spacing: f32,
    word_spacing: f32,
    stretch: f32,
}

impl Stop {
    pub fn of(error: &lopdf::Error) -> Self {
        match error {
            lopdf::Error::Decompress(DecompressError::MemoryLimitExceeded { .. }) => Self::Limit,
            _ => Self::Damaged,
        }
    }
}

impl<'a> Pages<'a> {
    pub fn new(pdf: &'a Document, deadline: Instant) -> Self {
        Self {
            lines: Vec::new(),
            text_bytes: 0,
            unknown: 0,
            pdf,
            deadline,
            unpacked: 0,
            fonts: HashMap::new(),
            pen: None,
        }
    }

    pub fn read(&mut self, page: ObjectId) -> Result<(), Stop> {
        let content = self.pdf.get_page_content_with_limit(page, MAX_STREAM_BYTES).map_err(|error| Stop::of(&error))?;
        let (own, inherited) = self.pdf.get_page_resources(page).map_err(|_| Stop::Damaged)?;
        let inherited = inherited.into_iter().filter_map(|id| self.pdf.get_dictionary(id).ok());
        let resources: Vec<_> = own.into_iter().chain(inherited).collect();
        self.pen = None;
        self.draw(&content, &resources, State::START, 0)
    }

    fn draw(
        &mut self,
        content: &[u8],
        resources: &[&'a Dictionary],
        mut state: State<'a>,
        depth: usize,
    ) -> Result<(), Stop> {
        self.unpacked += content.len();
        let mut saved = Vec::new();
        for operation in Content::decode_iter(content) {
            if self.unpacked > MAX_UNPACKED_BYTES || self.text_bytes > MAX_TEXT_BYTES || Instant::now() > self.deadline
            {
                return Err(Stop::Limit);
            }
            let Operation { operator, operands } = operation.map_err(|_| Stop::Damaged)?;
            state.apply(&operator, &operands.iter().filter_map(number).collect::<Vec<_>>());
            match (operator.as_str(), operands.as_slice()) {
                ("q", _) if saved.len() < MAX_SAVED_STATES => saved.push(state),
                ("Q", _) => state = saved.pop().unwrap_or(state),
                ("Tf", [Object::Name(name), _]) => {
                    state.font = self.resource(resources, b"Font", name).and_then(|font| font.as_dict().ok());
                }
                ("Tj" | "'" | "\"", [.., Object::String(codes, _)]) => self.show(codes, &mut state),
                ("TJ", [Object::Array(parts)]) => {
                    for part in parts {
                        match part {
                            Object::String(codes, _) => self.show(codes, &mut state),
                            _ => state.advance(number(part).unwrap_or(0.0) / -1000.0 * state.size),
                        }
                    }
                }
                ("Do", [Object::Name(name)]) if depth < MAX_FORM_DEPTH => self.form(name, resources, state, depth)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn form(&mut self, name: &[u8], outer: &[&'a Dictionary], mut state: State<'a>, depth: usize) -> Result<(), Stop> {
        let Some(Object::Stream(form)) = self.resource(outer, b"XObject", name) else { return Ok(()) };
        if !form.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|kind| kind == b"Form") {
            return Ok(());
        }
        let content = form.get_plain_content_with_limit(MAX_STREAM_BYTES).map_err(|error| Stop::of(&error))?;
        let own = self.pdf.get_dict_in_dict(&form.dict, b"Resources").ok();
        let resources: Vec<_> = own.into_iter().chain(outer.iter().copied()).collect();
        let matrix = form.dict.get(b"Matrix").and_then(Object::as_array).into_iter().flatten();
        state.apply("cm", &matrix.filter_map(number).collect::<Vec<_>>());
        self.draw(&content, &resources, state, depth + 1)
    }

    fn resource(&self, resources: &[&'a Dictionary], kind: &[u8], name: &[u8]) -> Option<&'a Object> {
        let pdf = self.pdf;
        resources.iter().find_map(|&owner| pdf.get_dict_in_dict(owner, kind).ok()?.get_deref(name, pdf).ok())
    }

    fn show(&mut self, codes: &[u8], state: &mut State<'a>) {
        let Some(font) = state.font else { return };
        if self.fonts.len() == MAX_FONTS {
            self.fonts.clear();
        }
        let font = self.fonts.entry(std::ptr::from_ref(font)).or_insert_with(|| Font::new(self.pdf, font));
        let start = multiply(state.text, state.page);
        let mut text = String::new();
        for code in codes.chunks(font.code_bytes) {
            let (letters, width) = font.glyph(code);
            self.unknown += usize::from(letters.is_empty());
            if self.text_bytes + text.len() <= MAX_TEXT_BYTES {
                text += letters;
            }
            state.advance(
                width * state.size + state.letter_spacing + if code == b" " { state.word_spacing } else { 0.0 },
            );
        }
        if !text.is_empty() {
            self.place(&text, start, state.size);
            let [.., x, y] = multiply(state.text, state.page);
            self.pen = Some((x, y));
        }
    }

    fn place(&mut self, text: &str, [right_x, right_y, up_x, up_y, x, y]: Matrix, size: f32) {
        self.text_bytes += text.len();
        let size = (size * up_x.hypot(up_y)).abs();
        // Measured along the text's own direction, since a page may be turned or flipped.
        let (along, across) = self.pen.map_or((0.0, f32::INFINITY), |(from_x, from_y)| {
            let dx = x - from_x;
            let dy = y - from_y;
            let length = right_x.hypot(right_y);
            ((dx * right_x + dy * right_y) / length, ((dy * right_x - dx * right_y) / length).abs())
        });
        match self.lines.last_mut() {
            Some(line) if across < 0.6 * size.max(line.size) => {
                if (along > 0.15 * size || along < -2.0 * size) && !line.text.ends_with(' ') && !text.starts_with(' ') {
                    line.text.push(' ');
                }
                line.text += text;
                line.size = line.size.min(size);
            }
            _ => self.lines.push(Line { text: text.into(), size, starts_paragraph: across > 1.6 * size }),
        }
    }
}

impl State<'_> {
    const START: Self = Self {
        page: IDENTITY,
        text: IDENTITY,
        line: IDENTITY,
        font: None,
        size: 0.0,
        leading: 0.0,
        letter_spacing: 0.0,
        word_spacing: 0.0,
        stretch: 1.0,
    };

    fn apply(&mut self, operator: &str, numbers: &[f32]) {
        match (operator, numbers) {
            ("cm", _) => self.page = multiply(numbers.try_into().unwrap_or(IDENTITY), self.page),
            ("BT" | "Tm", _) => {
                self.line = numbers.try_into().unwrap_or(IDENTITY);
                self.text = self.line;
            }
            ("Td", &[x, y]) => self.next_line(x, y),
            ("TD", &[x, y]) => {
                self.leading = -y;
                self.next_line(x, y);
            }
            ("T*" | "'" | "\"", _) => self.next_line(0.0, -self.leading),
            ("Tf", &[size]) => self.size = size,
            ("TL", &[leading]) => self.leading = leading,
            ("Tc", &[spacing]) => self.letter_spacing = spacing,
            ("Tw", &[spacing]) => self.word_spacing = spacing,
            ("Tz", &[percent]) => self.stretch = percent / 100.0,
            _ => {}
        }
    }

    fn next_line(&mut self, x: f32, y: f32) {
        self.line = multiply([1.0, 0.0, 0.0, 1.0, x, y], self.line);
        self.text = self.line;
    }

    fn advance(&mut self, distance: f32) {
        self.text = multiply([1.0, 0.0, 0.0, 1.0, distance * self.stretch, 0.0], self.text);
    }
}

fn multiply(first: Matrix, then: Matrix) -> Matrix {
    let row = |at: usize, column: usize| first[at] * then[column] + first[at + 1] * then[column + 2];
    [row(0, 0), row(0, 1), row(2, 0), row(2, 1), row(4, 0) + then[4], row(4, 1) + then[5]]
}
