// edition: 2018 2024
// ranges: Model::train@outer=1, Model::inner_train=0, Model::own@own=1, Model::own=1, Model::inner_own=0, Model::skipped=0, nested@outer=1, merged@outer=1, renamed=0, left_out=0, constant=0, versioned=0
// A block times the members as they were written, whatever other macros then make of them.
#![deny(warnings)]

#[annotate::annotate(domain = "outer")]
mod model {
    use annotate::annotate as timed;
    use stand_in_macros::{const_fn, const_fn as attr, nest_body, rename_methods};

    pub struct Model;

    #[rename_methods]
    impl Model {
        fn train(&self) {}

        #[timed(domain = "own")]
        fn own(&self) {}

        #[annotate::annotate(skip)]
        fn skipped(&self) {}
    }

    #[nest_body]
    pub fn nested() {}

    #[nest_body]
    #[timed(name = "merged")]
    pub fn renamed() {}

    #[nest_body]
    #[timed(skip)]
    pub fn left_out() {}

    #[const_fn]
    pub fn constant() {}

    #[attr(since(1.46), const)]
    pub fn versioned() {}
}

fn main() {
    model::Model.train();
    model::Model.own();
    model::Model.skipped();
    model::nested();
    model::renamed();
    model::left_out();
    const { model::constant() };
    const { model::versioned() };
}
