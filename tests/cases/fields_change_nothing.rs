// edition: 2018 2024
// ranges: borrows=1, generic=1, Job::run=1, later=1, polled=1, returned=1, in macro=1, shadowed=1, block=1, items=1, named=1
// Fields borrow what they use, and neither they nor `bind` change a value, a drop or a trait.
#![deny(warnings)]
use annotate::{annotate, record, scope, wrap, Payload, RangeId};
use std::cell::RefCell;
use std::fmt::{self, Debug, Display};
use std::future::Future;
use std::rc::Rc;

thread_local!(static DROPS: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

#[derive(Debug)]
struct Noisy(u8);

impl Drop for Noisy {
    fn drop(&mut self) {
        DROPS.with(|drops| drops.borrow_mut().push(self.0));
    }
}

/// Its `Display` fails halfway.
struct Broken;

impl Display for Broken {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("half")?;
        Err(fmt::Error)
    }
}

#[annotate(fields(text, ?first, second = ?second, count = *count, broken = %Broken, commas = pick::<u8, u16>(1, 2)))]
fn borrows(text: String, first: Noisy, second: Noisy, count: &mut u8) -> String {
    *count += 1;
    text
}

fn pick<A, B>(_: A, second: B) -> B {
    second
}

#[annotate(fields(number, text, ?any, slice = ?*slice, is_one = any_count == 1))]
fn generic(number: impl Payload, text: impl AsRef<str>, any: impl Debug, slice: &[u8], any_count: u8) {}

#[derive(Debug)]
struct Job(Box<str>);

#[annotate]
impl Job {
    #[annotate(bind = this, fields(?self, title = self.0))]
    fn run(self) -> Box<str> {
        let title = self.0;
        record!(this, title);
        title
    }
}

// Neither the `Rc` nor the formatted text is kept across the `.await`.
#[annotate(bind = this, fields(shared = %Rc::new(id), text = format_args!("{id}")))]
async fn later(id: u8) -> u8 {
    record!(this, local = ?Rc::new(1));
    std::future::ready(id).await
}

#[annotate(polls, parent = parent, bind = this, fields(?noisy))]
async fn polled(noisy: Noisy, parent: RangeId) -> RangeId {
    std::future::ready(()).await;
    this
}

#[annotate(bind = this, fields(id))]
fn returned(id: u8) -> impl Future<Output = u8> {
    let doubled = id * 2;
    async move {
        record!(this, doubled);
        doubled
    }
}

macro_rules! define {
    ($name:ident, $this:ident, $value:expr) => {
        #[annotate(name = "in macro", bind = $this, fields($name, tripled = $value * 3))]
        fn in_macro($name: u8) -> u8 {
            record!($this, $name, again = $value * 3);
            scope!("inner", fields($name) => $value * 3)
        }
    };
}
define!(input, id, 1 + 1);

// The variable is an ordinary one, and the body may hide it.
#[annotate(bind = this)]
fn shadowed(__annotate_keys: u8) -> u8 {
    record!(this, __annotate_keys);
    let this = __annotate_keys;
    this + 1
}

fn run<F: Future + Send>(future: F) -> F::Output {
    futures::executor::block_on(future)
}

fn is_static<T: 'static>(value: T) -> T {
    value
}

fn main() {
    let mut count = 0;
    assert_eq!(borrows("text".into(), Noisy(1), Noisy(2), &mut count), "text");
    generic(1.5, "text", (), &[1], count);
    assert_eq!(&*Job("job".into()).run(), "job");
    assert_eq!(run(later(3)), 3);
    let _: RangeId = run(polled(Noisy(3), annotate::current()));
    assert_eq!(run(returned(4)), 8);
    assert_eq!((in_macro(1), shadowed(1)), (6, 2));
    assert_eq!(DROPS.with(RefCell::take), [2, 1, 3]);

    let (text, list) = (String::from("text"), vec![1, 2]);
    assert_eq!(scope!("block", fields(%text, ?list,), => { text.len() }), 4);
    // The key borrows `list` before the wrapper takes it.
    let items = is_static(wrap!("items", fields(%text, length = list.len()) => list.into_iter()));
    assert_eq!(run(is_static(wrap!("named", fields(text) => async move { items.sum::<u8>() }))), 3);
}
