//! A contributor's requests to the finisher.

use hushgate_client::AnyRoute;
use hushgate_core::work::{Outcome, until};
use hushgate_link::{
    calls::{Body, Calls},
    http::Response,
};
use hushgate_protocol::messages::Code;

/// The request is under way at once. Dropping the reply abandons it.
pub fn call(
    link: &mut Calls,
    route: &AnyRoute,
    body: Body,
) -> impl Future<Output = Outcome<Response>> + use<> {
    let (method, target) = route.method_and_target();
    let call = link.call(method, &target, body);
    async move {
        until(|_| call.poll())
            .await
            .map_err(|cause| Code::Busy.because(format!("busy, retry: {cause}")))
    }
}

/// The message in a reply that holds no secret, or else the finisher's refusal.
pub fn message<T: serde::de::DeserializeOwned>(response: &Response) -> Outcome<T> {
    let read = match response.status {
        200 => serde_json::from_slice(&response.bytes()).map(Ok),
        _ => serde_json::from_slice(&response.bytes()).map(Err),
    };
    read.unwrap_or_else(|_| Err(Code::Failed.because("the finishing enclave gave a garbled reply")))
}
