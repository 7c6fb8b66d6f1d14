//! A file without the zeros that follow its data when its machine went down while it was written.

use std::io::{self, Read};

use super::input::Input;

pub(super) struct WithoutPadding<R> {
    input: Input<R>,
    /// Zeros that have been taken from the input, but not yet passed on.
    zeros: usize,
}

impl<R: Read> WithoutPadding<R> {
    /// No format ends in as many zeros.
    const LEAST_PADDING: usize = 16;

    pub(super) fn new(reader: R) -> Self {
        Self {
            input: Input::new(reader, 0),
            zeros: 0,
        }
    }
}

impl<R: Read> Read for WithoutPadding<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.input.peek(1)?.iter().all(|&byte| byte == 0) {
            let zeros = self.input.window().len();
            if zeros == 0 {
                self.zeros *= usize::from(self.zeros < Self::LEAST_PADDING);
                break;
            }
            self.zeros += zeros;
            self.input.consume(zeros);
        }
        if self.zeros > 0 {
            let bytes = io::repeat(0).take(self.zeros as u64).read(buffer)?;
            self.zeros -= bytes;
            return Ok(bytes);
        }
        let data = self
            .input
            .window()
            .iter()
            .rposition(|&byte| byte != 0)
            .map_or(0, |at| at + 1);
        self.input.by_ref().take(data as u64).read(buffer)
    }
}
