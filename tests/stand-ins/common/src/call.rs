//! One line of the log.

use std::fmt;

/// What a tool was asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The library was loaded.
    Load,
    /// A range was opened on the thread's stack.
    Push,
    /// The top of the thread's stack was closed.
    Pop,
    /// A range with an id was opened.
    Start,
    /// A range was closed by its id.
    End,
    /// An instant.
    Mark,
    /// A named value of the range or mark before it, where the tool has those.
    Field,
    /// A counter's sample.
    Counter,
    /// The calling thread was named.
    Name,
    /// Collection was paused.
    Pause,
    /// Collection was resumed.
    Resume,
    /// Something that the real tool would not have put up with.
    Fault,
}

const KINDS: [Kind; 12] = {
    use Kind::*;
    [
        Load, Push, Pop, Start, End, Mark, Field, Counter, Name, Pause, Resume, Fault,
    ]
};

/// One call to a tool. A pop or an end bears the domain and text of the range that it closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The stand-in's name.
    pub tool: String,
    /// The calling process.
    pub process: u32,
    /// The calling thread, as the kernel numbers it.
    pub thread: u32,
    /// What was asked.
    pub kind: Kind,
    /// Empty for the vendor's default domain, and where it has no domains.
    pub domain: String,
    /// The message.
    pub text: String,
    /// What else came with the call: a stream, a payload, a counter's value.
    pub detail: String,
}

const ESCAPES: [(&str, &str); 3] = [("%", "%25"), ("\t", "%09"), ("\n", "%0A")];

fn escape(text: &str) -> String {
    ESCAPES
        .iter()
        .fold(text.to_owned(), |text, (plain, escaped)| {
            text.replace(plain, escaped)
        })
}

fn unescape(text: &str) -> String {
    ESCAPES
        .iter()
        .rfold(text.to_owned(), |text, (plain, escaped)| {
            text.replace(escaped, plain)
        })
}

impl Call {
    pub(crate) fn to_line(&self) -> String {
        let Self {
            tool,
            process,
            thread,
            kind,
            ..
        } = self;
        let [domain, text, detail] =
            [&self.domain, &self.text, &self.detail].map(|field| escape(field));
        format!("{tool}\t{process}\t{thread}\t{kind:?}\t{domain}\t{text}\t{detail}\n")
    }

    /// Reads a line of the log, without its line feed.
    pub fn from_line(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.split('\t').collect();
        let [tool, process, thread, kind, domain, text, detail] = fields[..] else {
            return None;
        };
        Some(Self {
            tool: tool.to_owned(),
            process: process.parse().ok()?,
            thread: thread.parse().ok()?,
            kind: KINDS
                .into_iter()
                .find(|known| format!("{known:?}") == kind)?,
            domain: unescape(domain),
            text: unescape(text),
            detail: unescape(detail),
        })
    }
}

/// The form in which tests spell a call: `push io/read (stream 0x10)`.
impl fmt::Display for Call {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{:?}", self.kind).to_lowercase())?;
        match (self.domain.as_str(), self.text.as_str()) {
            ("", "") => {}
            ("", text) => write!(out, " {text}")?,
            (domain, text) => write!(out, " {domain}/{text}")?,
        }
        match self.detail.as_str() {
            "" => Ok(()),
            detail => write!(out, " ({detail})"),
        }
    }
}
