// edition: 2018 2024
// ranges: first=1, job=1, 2 of 3=1, sum=1, later=1, Job::run=1, 7=1, {braces}=1
// Keys borrow what they use, and what only they use is not reported as unused.
#![deny(warnings)]
use annotate::annotate;

#[annotate(name = label, payload = only_here)]
fn consume(label: String, only_here: u8) -> String {
    label
}

struct Job {
    title: Box<str>,
}

#[annotate]
impl Job {
    #[annotate(name = *self.title)]
    fn into_title(self) -> Box<str> {
        self.title
    }

    #[annotate(payload = Self::pick::<u8, u16>(1, 2))]
    fn run(&mut self) {}

    #[annotate(skip)]
    fn pick<A, B>(_: A, second: B) -> B {
        second
    }
}

#[annotate(name = format_args!("{done} of {}", N))]
fn generic<const N: usize>(done: usize) {}

#[annotate(name = "sum", payload = values.iter().fold(0, |sum, value| sum + value * 2))]
fn with_commas(values: Vec<u32>) -> Vec<u32> {
    values
}

#[annotate(name = format_args!("{label}"))]
async fn later(label: &str) {
    std::future::ready(()).await;
}

#[annotate(name = "{braces}", capture)]
fn flag_after_braces() {}

fn send<T: Send>(value: T) -> T {
    value
}

fn main() {
    assert_eq!(consume("first".into(), 1), "first");
    let mut job = Job {
        title: "job".into(),
    };
    job.run();
    assert_eq!(&*job.into_title(), "job");
    generic::<3>(2);
    assert_eq!(with_commas(vec![1]), [1]);
    futures::executor::block_on(send(later("later")));

    let (a, b, c) = (1, 2, 3);
    annotate::scope!(a);
    annotate::scope!(7);
    annotate::mark!("mark", payload = b);
    annotate::counter!("counter", c);
    flag_after_braces();
}
