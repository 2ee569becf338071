//! Every request that one of the evaluator's programs takes.

use hushgate_protocol::route::Route;
use serde::Deserialize;

use crate::{ring, target};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(tag = "route", rename_all = "snake_case")]
pub enum AnyRoute {
    Ring {
        request: ring::Request,
    },
    #[serde(untagged)]
    Core(Route),
}

impl AnyRoute {
    pub fn parse(method: &str, target: &str) -> Result<Self, String> {
        let Some(request) = ring::Request::parse(method, target) else {
            return Route::parse(method, target).map(Self::Core);
        };
        request.check_names().map(|()| request.into())
    }

    pub fn method_and_target(&self) -> (&'static str, String) {
        match self {
            Self::Ring { request } => request.method_and_target(),
            Self::Core(route) => target::method_and_target(route),
        }
    }

    pub(crate) fn check_names(&self) -> Result<(), String> {
        match self {
            Self::Ring { request } => request.check_names(),
            Self::Core(route) => target::check_names(route),
        }
    }
}

impl From<Route> for AnyRoute {
    fn from(route: Route) -> Self {
        Self::Core(route)
    }
}

impl From<ring::Request> for AnyRoute {
    fn from(request: ring::Request) -> Self {
        Self::Ring { request }
    }
}
