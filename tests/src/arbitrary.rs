//! Seeded events whose text and numbers are as awkward as can be.

use fastrand::Rng;

use crate::trace::{Kind, Number};

const PIECES: &[&str] = &[
    "\"",
    "\\",
    "\\u0041",
    "\\\"",
    "'",
    ",",
    ";",
    "{",
    "}",
    "[",
    "]",
    "},\n{",
    "%s",
    "%n",
    "\0",
    "\n",
    "\r",
    "\r\n",
    "\t",
    "\x08",
    "\x1b[2J",
    "\x1b]0;title\x07",
    "\x7f",
    "\u{9b}",
    "\u{2028}",
    "\u{202e}",
    "\u{feff}",
    "\u{fffd}",
    "\u{10ffff}",
    "=SUM(A1)",
    "+1",
    "-1",
    "@cell",
    " ",
    "é",
    "e\u{301}",
    "前向き",
    "😀",
    "👩‍🔬",
    "NaN",
    "null",
    "name",
];

const INTEGERS: &[i128] = &[
    0,
    -1,
    (1 << 53) - 1,
    1 << 53,
    (1 << 53) + 1,
    -(1 << 53) - 1,
    i64::MIN as i128,
    i64::MAX as i128,
    i64::MAX as i128 + 1,
    u64::MAX as i128,
];

const FLOATS: &[f64] = &[
    f64::NAN,
    f64::INFINITY,
    f64::NEG_INFINITY,
    f64::MAX,
    f64::MIN,
    f64::MIN_POSITIVE,
    5e-324,
    -0.0,
    0.1,
    1e19,
    1e21,
];

/// One range or mark.
#[derive(Debug)]
#[expect(missing_docs, reason = "the fields are those of a slice")]
pub struct Event {
    pub kind: Kind,
    pub name: String,
    pub domain: String,
    pub category: Option<String>,
    pub payload: Option<Number>,
}

/// The events of a seed. The first has a name beyond the limit of 4,096 bytes, as do a few more.
pub fn events(seed: u64) -> Vec<Event> {
    let random = &mut Rng::with_seed(seed);
    let domains: Vec<_> = (0..8).map(|_| text(random, 1)).collect();
    let event = |number| {
        let least_bytes = match number % 64 {
            0 => random.usize(4097..9000),
            1 => random.usize(4080..4097),
            2 => 0,
            _ => 1,
        };
        Event {
            kind: [Kind::PushPop, Kind::StartEnd, Kind::Mark][random.usize(..3)],
            name: text(random, least_bytes),
            domain: random.choice(&domains).unwrap().clone(),
            category: random.bool().then(|| text(random, 1)),
            payload: payload(random),
        }
    };
    (0..400).map(event).collect()
}

fn text(random: &mut Rng, least_bytes: usize) -> String {
    let mut text = String::new();
    while text.len() < least_bytes || (least_bytes == 1 && random.u8(..4) > 0) {
        match random.u8(..8) {
            0 => text.push(random.char(..)),
            1 => text.push(random.char('\0'..='\u{ff}')),
            _ => text.push_str(random.choice(PIECES).unwrap()),
        }
    }
    text
}

fn payload(random: &mut Rng) -> Option<Number> {
    Some(match random.u8(..6) {
        0 => Number::Integer(*random.choice(INTEGERS)?),
        1 => Number::Integer((random.i64(..) >> random.u32(..64)).into()),
        2 => Number::Integer(random.u64(..).into()),
        3 => Number::Float(*random.choice(FLOATS)?),
        4 => Number::Float(f64::from_bits(random.u64(..))),
        _ => return None,
    })
}
