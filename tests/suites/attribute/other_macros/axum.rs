#![deny(warnings)]
use annotate::annotate;
use axum::debug_handler;
use axum::extract::Request;
use axum::handler::Handler;

#[annotate]
#[debug_handler]
async fn above() {}

#[debug_handler]
#[annotate]
async fn below() {}

#[annotate(domain = "module", polls)]
mod routes {
    #[axum::debug_handler]
    pub async fn inner(_: axum::http::Method) {}
}

fn main() {
    futures::executor::block_on(async {
        assert_eq!(above.call(Request::default(), ()).await.status(), 200);
        assert_eq!(below.call(Request::default(), ()).await.status(), 200);
        let response = routes::inner.call(Request::default(), ()).await;
        assert_eq!(response.status(), 200);
    });
}
