//! One of everything that NVTX can carry, in a fixed order.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{future, thread};

use annotate::{Domain, Event, annotate, counter, mark, scope};
use annotate_tests::on_thread;

static NET: Domain = Domain::new("net");

pub(crate) fn tour() {
    scope!("warm up" => ());
    run();
    scope!("cool down" => ());
}

#[annotate(domain = "app")]
fn run() {
    Model.forward(2);
    on_thread("loader", || load(u64::MAX));
    on_thread("unnamed", || {
        annotate::name_thread(format_args!("pool {}", 1));
        load(7);
    });
    cross_domains();
    sample();
    serve();
}

struct Model;

#[annotate(domain = "model", category = "math")]
impl Model {
    #[annotate(color = "#76B900", payload = layers)]
    fn forward(&self, layers: i32) {
        (0..layers).for_each(|i| self.layer(i));
    }

    #[annotate(name = format_args!("层 {i}"), payload = -i)]
    fn layer(&self, i: i32) {
        load(1);
        mark!("loss", domain = "model", color = "red", payload = 0.25);
    }
}

#[annotate(domain = "io", category = "disk", payload = bytes)]
fn load(bytes: u64) {}

/// The first range ends while the second is open.
fn cross_domains() {
    NET.push(Event::new("connect").color(0x0000FF).category("tcp"));
    annotate::push("wait");
    NET.pop();
    mark!("connected");
    annotate::pop();
}

fn sample() {
    counter!("queue", 3_usize, domain = "io");
    counter!("queue", -4, domain = "io");
    counter!("queue", 2.5, domain = "io");
    counter!("queue", u64::MAX, domain = "io");
    counter!("balance", i64::MIN + 1);
}

/// Begins a request on one thread, and finishes it on another 30 ms later.
fn serve() {
    let mut request = pin!(request(9));
    for (name, is_done) in [("first poller", false), ("second poller", true)] {
        thread::sleep(Duration::from_millis(30));
        on_thread(name, || {
            mark!("poll");
            let poll = request
                .as_mut()
                .poll(&mut Context::from_waker(Waker::noop()));
            assert_eq!(poll.is_ready(), is_done);
            mark!("polled");
        });
    }
}

#[annotate(domain = "net", polls, payload = id)]
async fn request(id: u32) {
    let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
    future::poll_fn(|_| scope!("launch", domain = "net" => polls.next().unwrap())).await;
}
