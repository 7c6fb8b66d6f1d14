use annotate::annotate;

struct Model;

#[annotate]
impl Model {
    fn forward(&self) -> u8 {
        let x = ;
    }
}

#[annotate]
fn step() {
    Model.
}

fn main() {
    Model.forward();
    step();
}
