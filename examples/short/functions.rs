//! Ranges on a function, an impl block and an expression. The program has no set-up call:
//! `ANNOTATE_SUMMARY=1 cargo run --example functions` prints them.

use annotate::{annotate, scope};

#[annotate(domain = "io")]
fn load(text: &str) -> Model {
    Model(text.split(' ').flat_map(str::parse).collect())
}

struct Model(Vec<f32>);

#[annotate(domain = "model")] // a range for each method
impl Model {
    fn forward(&self, x: f32) -> f32 {
        let y = (0..self.0.len()).fold(x, |x, i| self.layer(i, x));
        scope!("activate", domain = "model" => y.max(0.0))
    }

    #[annotate(payload = i)] // added to the block's keys
    fn layer(&self, i: usize, x: f32) -> f32 {
        self.0[i] * x
    }
}

fn main() {
    println!("forward(1) = {}", load("2 3 7").forward(1.0));
    if annotate::backends().is_empty() {
        println!("Nothing listened. Set ANNOTATE_SUMMARY=1 or ANNOTATE_TRACE=app.pftrace.");
    }
}
