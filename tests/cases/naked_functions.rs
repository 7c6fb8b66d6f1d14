// edition: 2024
// ranges: bare=0, conditional=0, ordinary=1
// A block passes over naked functions, whose body may hold nothing but the assembly.
#![deny(warnings)]
use annotate::annotate;

#[annotate]
mod routines {
    #[unsafe(naked)]
    pub extern "C" fn bare() {
        std::arch::naked_asm!("ret")
    }

    #[cfg_attr(true, unsafe(naked))]
    pub extern "C" fn conditional() {
        std::arch::naked_asm!("ret")
    }

    pub fn ordinary() {
        bare();
        conditional();
    }
}

fn main() {
    routines::ordinary();
}
