//! Every form of the attribute and the macros, and every call that needs no `std`.

#![no_std]

use annotate::{
    Capture, Domain, Event, Payload, Range, Scope, Stream, annotate, counter, mark, record, scope,
    start, wrap,
};

const DSP: &str = "dsp";

/// The attribute with no keys.
#[annotate]
pub fn plain() {}

/// The attribute with every key of a synchronous function.
#[annotate(
    domain = DSP,
    name = format_args!("gain {sample}"),
    color = "teal",
    category = "filters",
    payload = sample,
    stream = stream,
    fields(sample, kind = "gain", %DSP, ?stream),
    parent = annotate::current(),
    bind = this,
    capture,
    crate = ::annotate
)]
pub fn gain(sample: u32, stream: Stream) -> u32 {
    record!(this, doubled = true);
    sample.wrapping_mul(2)
}

/// An `async fn`.
#[annotate(name = const { DSP })]
pub async fn wait(ready: impl Future<Output = u32>) -> u32 {
    ready.await
}

/// A returned block.
#[annotate(polls, payload = offset)]
pub fn later(ready: impl Future<Output = u32>, offset: u32) -> impl Future<Output = u32> {
    let ready = wait(ready);
    async move { ready.await + offset }
}

/// A module, with an impl block and a trait inside.
#[annotate(domain = DSP, polls, skip(inline))]
pub mod filters {
    use annotate::annotate;

    /// Multiplies.
    #[derive(Debug)]
    pub struct Gain(pub u32);

    #[annotate(name = "gain")]
    impl Gain {
        /// A member with keys of its own.
        #[annotate(payload = self.0)]
        pub async fn apply(&self, sample: impl Future<Output = u32>) -> u32 {
            sample.await * self.factor()
        }

        #[annotate(skip)]
        fn factor(&self) -> u32 {
            self.0
        }
    }

    /// Has a default method.
    pub trait Filter {
        /// Does nothing.
        fn reset(&mut self) {}
    }
}

impl filters::Filter for filters::Gain {
    #[annotate]
    fn reset(&mut self) {
        self.0 = 1;
    }
}

/// The macros.
pub fn sum(samples: &[u32], stream: Stream) -> Option<u32> {
    scope!("sum", domain = DSP, color = 0x76B900, category = "loops");
    let range: Range = start!("samples", payload = samples.len(), stream = stream);
    let first = scope!(format_args!("first of {}", samples.len()) => *samples.first()?);
    mark!("first", payload = Some(first));
    counter!("length", samples.len(), domain = DSP);
    range.end();
    Some(wrap!("items" => samples.iter()).sum())
}

/// The default stream of CUDA.
pub fn default_stream() -> Stream {
    // SAFETY: null is a default stream.
    unsafe { Stream::cuda(core::ptr::null_mut()) }
}

/// The calls on a domain.
pub fn by_hand(payload: impl Payload + Copy, stream: Stream) -> bool {
    static DOMAIN: Domain = Domain::new(DSP);

    let event = Event::new(DOMAIN.name()).color(0x76B900).category("loops");
    let _scope: Scope = DOMAIN.scope(event.payload(payload).stream(stream));
    DOMAIN.push("push");
    DOMAIN.mark(format_args!("{DOMAIN:?}"));
    DOMAIN.pop();
    DOMAIN.start(event).end();
    DOMAIN.counter("counter", payload);
    DOMAIN.set_enabled(true);
    annotate::push("default");
    annotate::pop();
    DOMAIN.is_enabled()
}

/// The calls that choose what is heard.
pub fn control() -> Capture {
    annotate::name_thread("core 0");
    annotate::pause();
    annotate::resume();
    annotate::pause_thread();
    annotate::resume_thread();
    annotate::capture()
}
