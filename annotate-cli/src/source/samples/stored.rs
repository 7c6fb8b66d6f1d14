//! A sample's stack as a trace holds it, where no frame and no stack is spelt out twice.
//!
//! It is a text. The first line is the number of a known stack, or 0. Each further line puts a frame on that, which
//! makes the process's next stack. Such a line is the number of a known frame, or else its next frame: `own` or
//! `library`, the line, the file and the function, with tabs between them. Both kinds of number count from 1.

use std::sync::Arc;

use annotate_trace::model::{Details, FieldValue, Number};
use annotate_trace::text::{cut, for_terminal};
use foldhash::HashMap;

use super::{Frame, NANOS, STACK, Sample, StackId, Stacks, details};

/// With these limits a stack fits one field. Of a deeper one, the innermost frames are kept.
pub(super) const MOST_FRAMES: usize = 128;
const MOST_FUNCTION_BYTES: usize = 280;
const MOST_FILE_BYTES: usize = 200;

/// For one process.
#[derive(Default)]
pub(crate) struct StackWriter {
    stacks: HashMap<StackId, usize>,
    frames: HashMap<Arc<Frame>, usize>,
}

impl StackWriter {
    /// What a file is to have as the sample's details.
    pub(crate) fn details(&mut self, sample: Sample, stacks: &Stacks) -> Details {
        let mut new = Vec::from_iter(stacks.outwards(sample.stack));
        let known = new.iter().position(|it| self.stacks.contains_key(&it.0));
        let mut text = known.map_or(0, |at| self.stacks[&new[at].0]).to_string();
        new.truncate(known.unwrap_or(new.len()));
        for (id, frame) in new.into_iter().rev() {
            self.stacks.insert(id, self.stacks.len() + 1);
            text.push('\n');
            match self.frames.get(frame) {
                Some(number) => text += &number.to_string(),
                None => {
                    self.frames.insert(Arc::clone(frame), self.frames.len() + 1);
                    text += &spelt_out(frame);
                }
            }
        }
        details(FieldValue::Text(&text), sample.nanos)
    }
}

fn spelt_out(frame: &Frame) -> String {
    let kind = if frame.is_library { "library" } else { "own" };
    let (file, function) = (for_terminal(&frame.file), for_terminal(&frame.function));
    let (file, function) = (
        cut(&file, MOST_FILE_BYTES),
        cut(&function, MOST_FUNCTION_BYTES),
    );
    format!("{kind}\t{}\t{file}\t{function}", frame.line)
}

/// For one process.
#[derive(Default)]
pub(in crate::source) struct StackReader {
    pub(in crate::source) stacks: Stacks,
    ids: Vec<StackId>,
    frames: Vec<Arc<Frame>>,
}

impl StackReader {
    /// What sinks get in place of the `stored` details. `None` if those are damaged.
    pub(in crate::source) fn details(&mut self, stored: &Details) -> Option<Details> {
        let (FieldValue::Text(text), FieldValue::Number(Number::Unsigned(nanos))) =
            (stored.fields.get(STACK)?, stored.fields.get(NANOS)?)
        else {
            return None;
        };
        let mut lines = text.split('\n');
        let mut stack = match lines.next()?.parse::<usize>().ok()? {
            0 => StackId::default(),
            number => *self.ids.get(number - 1)?,
        };
        for line in lines {
            let number = match line.parse::<usize>() {
                Ok(number) => number,
                Err(_) => {
                    self.frames.push(parse_frame(line)?.into());
                    self.frames.len()
                }
            };
            stack = self
                .stacks
                .add(stack, self.frames.get(number.checked_sub(1)?)?);
            self.ids.push(stack);
        }
        Some(stack.details(nanos))
    }

    pub(in crate::source) fn count(&self) -> usize {
        self.ids.len()
    }
}

fn parse_frame(line: &str) -> Option<Frame> {
    let mut words = line.splitn(4, '\t');
    Some(Frame {
        is_library: words.next()? == "library",
        line: words.next()?.parse().ok()?,
        file: words.next()?.to_owned(),
        function: words.next()?.to_owned(),
    })
}
