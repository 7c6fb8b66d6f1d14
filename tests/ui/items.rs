use annotate::annotate;

#[annotate]
pub const fn constant() -> u8 {
    1
}

#[annotate]
#[derive(Default)]
pub struct Model;

#[annotate]
const LIMIT: u8 = constant();

#[annotate]
#[unsafe(naked)]
extern "C" fn bare() {
    std::arch::naked_asm!("ret")
}

trait Shape {
    #[annotate]
    fn area(&self);
}

fn main() {
    let _ = (Model::default(), LIMIT, bare, <dyn Shape>::area);
}
