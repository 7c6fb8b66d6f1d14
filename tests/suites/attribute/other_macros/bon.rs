#![deny(warnings)]
use annotate::{annotate, mark};
use bon::{bon, builder};

#[annotate(domain = "module")]
mod model {
    pub struct Model;

    #[bon::bon]
    impl Model {
        #[builder]
        pub fn new(_width: u32) -> Self {
            Self
        }

        #[builder]
        #[annotate::annotate(payload = steps)]
        pub fn train(&self, steps: u32) {
            annotate::mark!("body", domain = "module");
        }
    }

    #[bon::builder]
    pub fn load(_path: &str) {
        annotate::mark!("body", domain = "module");
    }
}

struct Above;

#[annotate]
#[bon]
impl Above {
    #[builder]
    fn run(&self) {
        mark!("body");
    }
}

struct Below;

#[bon]
#[annotate]
impl Below {
    #[builder]
    fn run(&self) {
        mark!("body");
    }
}

#[annotate]
#[builder]
fn above() {
    mark!("body");
}

fn main() {
    let model = model::Model::builder().width(2).build();
    model.train().steps(3).call();
    model::load().path("weights").call();
    Above.run().call();
    above().call();
    Below.run().call();
}
