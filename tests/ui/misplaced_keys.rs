use annotate::annotate;

#[annotate(polls)]
fn synchronous() {}

struct Model;

#[annotate(payload = 1)]
impl Model {
    fn forward() {}
}

#[annotate(capture)]
trait Shape {}

#[annotate(name = "prefix")]
mod module {}

const PREFIX: &str = "prefix";

#[annotate(name = PREFIX)]
impl Model {}

#[annotate(domain = "model")]
impl Model {
    #[annotate(polls)]
    fn backward() {}

    #[annotate]
    const fn new() {}
}

fn main() {
    synchronous();
    Model::forward();
    Model::backward();
    Model::new();
}
