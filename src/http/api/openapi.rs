//! Adds to the generated OpenAPI document what all operations share: sign-in and errors.

use crate::http::problem::ProblemDocument;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Ref, RefOr, ResponseBuilder, Schema};

/// Durable jobs of declared tasks. A token is needed, except for public tasks and their anonymous jobs.
#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Towpath"),
    components(schemas(ProblemDocument, crate::model::Span, crate::model::Phase, crate::model::ItemState))
)]
struct Shared;

pub(super) fn complete(operations: utoipa::openapi::OpenApi) -> utoipa::openapi::OpenApi {
    let mut document = <Shared as utoipa::OpenApi>::openapi().merge_from(operations);
    let components = document.components.get_or_insert_default();
    let mut ways_in = Vec::new();
    for (name, scheme) in [("bearer", HttpAuthScheme::Bearer), ("basic", HttpAuthScheme::Basic)] {
        components.add_security_scheme(name, SecurityScheme::Http(Http::new(scheme)));
        ways_in.push(SecurityRequirement::new(name, [""; 0]));
    }
    ways_in.push(SecurityRequirement::default());
    document.security = Some(ways_in);
    // A submission holds a policy's settings among its own fields.
    if let Some(RefOr::T(Schema::Object(policy))) = components.schemas.get_mut("Policy") {
        policy.additional_properties = None;
    }

    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let problem = ResponseBuilder::new().description("What went wrong.").content("application/problem+json", problem);
    let problem = problem.build();
    for (path, mut item) in std::mem::take(&mut document.paths.paths) {
        for operation in
            [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete].into_iter().flatten()
        {
            operation.responses.responses.extend(["4XX", "5XX"].map(|class| (class.into(), problem.clone().into())));
        }
        // OpenAPI has no spelling for a parameter that may hold slashes.
        document.paths.paths.insert(path.replace("{*", "{"), item);
    }
    document
}
