//! The HTML that the scripts fill, with the main facts for a reader that runs none.

use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::listing::listed;
use crate::server::apps::time_text;
use crate::server::web::API;
use crate::server::web::call::Call;
use crate::server::web::refusal::Answer;
use crate::server::web::shapes::name;

/// With Trusted Types and no policy for them, the browser refuses to turn any string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'; \
                      trusted-types 'none'";

/// How many applications are listed without script.
const NEWEST: usize = 100;

pub(super) async fn cluster(call: Call) -> Answer {
    call.build(|call, view| {
        let (manager, share, all) = (&call.manager, view.root().share(), listed(call, view));
        let newest =
            all.iter().rev().take(NEWEST).map(|it| manager.app_reports.report(&call.who, it, view));
        let content = html! {
            p {
                "Running nodes: " (view.node_counts().num_active_nms) ". "
                "Applications under way: " (view.root().apps) ". "
                "Allocated in the default partition: "
                (share.used.memory_mb()) " of " (share.maximum.memory_mb()) " MiB."
            }
            p {
                "As JSON:"
                @for route in ["metrics", "scheduler", "apps", "nodes"] {
                    " " a href=(link(call, &format!("{API}/{route}"))) { (route) }
                }
            }
            table {
                caption { "The newest " (all.len().min(NEWEST)) " of " (all.len()) " applications" }
                tr { @for title in ["Id", "Name", "User", "Queue", "State"] { th { (title) } } }
                @for app in newest {
                    @let id = app.application_id;
                    tr {
                        td { a href=(link(call, &format!("/cluster/app/{id}"))) { (id) } }
                        td { (app.name) }
                        td { (app.user) }
                        td { (app.queue) }
                        td { (name(app.yarn_application_state())) }
                    }
                }
            }
        };
        Ok(document("Cluster", &content))
    })
    .await
}

pub(super) async fn app(call: Call) -> Answer {
    let (app, view) = (call.app()?, call.manager.view().await?);
    let (id, report) = (app.id, call.manager.app_reports.report(&call.who, &app, &view));
    let facts = [
        ("Name", &report.name),
        ("Type", &report.application_type),
        ("User", &report.user),
        ("Queue", &report.queue),
        ("State", &name(report.yarn_application_state())),
        ("Final status", &name(report.final_application_status())),
        ("Submitted", &time_text(report.submit_time)),
    ];
    let content = html! {
        table { @for (title, fact) in facts { tr { th { (title) } td { (fact) } } } }
        h2 { "Diagnostics" }
        pre { (report.diagnostics) }
        p {
            a href=(link(&call, &format!("/proxy/{id}/"))) { "Its own page" } " · "
            a href=(link(&call, &format!("{API}/apps/{id}"))) { "As JSON" } " · "
            a href=(link(&call, "/cluster")) { "Cluster" }
        }
    };
    Ok(document(&id.to_string(), &content))
}

/// One that keeps the caller's name.
fn link(call: &Call, path: &str) -> String {
    match call.query.text("user.name") {
        Some(user) => format!("{path}?user.name={}", utf8_percent_encode(user, NON_ALPHANUMERIC)),
        None => path.into(),
    }
}

fn document(title: &str, without_script: &Markup) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Heddle" }
                link rel="icon" href="/cluster/assets/icon.svg";
                @for sheet in ["theme", "layout", "widgets"] {
                    link rel="stylesheet" href={ "/cluster/assets/" (sheet) ".css" };
                }
                script type="module" src="/cluster/assets/main.js" {}
            }
            body {
                div #page {}
                noscript { main { section.panel { h1 { (title) } (without_script) } } }
            }
        }
    };
    ([(CONTENT_SECURITY_POLICY, POLICY)], Html(document.into_string())).into_response()
}
